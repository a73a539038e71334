//! Machine code for AMD's current GPUs, from the compiler and the libraries that ROCm's OpenCL driver uses.

use std::process::Command;

use super::skip;

/// The assembly text of the OpenCL C in `source` for `chip`, such as `gfx1100`, or `None` if a tool is missing.
pub fn compile(source: &str, chip: &str, language: &str) -> Option<String> {
    let Some(libraries) = std::env::var_os("AMDIL_ROCM_LIBRARIES") else {
        skip("`AMDIL_ROCM_LIBRARIES` does not name the folder with ROCm's `opencl.bc`");
        return None;
    };
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("kernel.cl"), source).unwrap();
    let mut clang = Command::new("clang-19");
    clang.current_dir(&folder).args(["--target=amdgcn-amd-amdhsa", "-O3", "-S", "-w", "-o", "-", "kernel.cl"]);
    clang.args([format!("-mcpu={chip}"), format!("-cl-std={language}")]);
    clang.arg(format!("--rocm-device-lib-path={}", libraries.display()));
    let Ok(output) = clang.output() else {
        skip("`clang-19` is not on the path");
        return None;
    };
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Some(String::from_utf8(output.stdout).unwrap())
}
