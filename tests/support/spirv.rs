//! Khronos's validator of SPIR-V.

use std::process::Command;

use amdil::{Error, Kernel, SpirvOptions, Target};

use super::skip;

/// All that a device can offer, with subgroups of `size`.
pub fn with_everything(size: u32) -> SpirvOptions {
    let mut options = SpirvOptions::PORTABLE;
    (options.push_bytes, options.subgroup_size, options.matrix_shape) = (256, Some(size), Some([16; 3]));
    (options.has_reconvergence, options.has_lds_layout, options.has_float_atomics) = (true, true, true);
    (options.has_dot4, options.keeps_f32_subnormals, options.keeps_f64_subnormals) = (true, true, true);
    (options.has_visibility_chains, options.has_rounding_modes) = (true, true);
    options
}

/// Panics with the validator's words unless it takes `kernel` with these `options`.
pub fn validate_with(kernel: &Kernel, options: SpirvOptions) {
    let binary = match kernel.binary(Target::Spirv(options)) {
        Err(Error::Unsupported { reason, .. })
            if reason.contains("64-bit atomics in LDS") && !options.has_lds_layout =>
        {
            return;
        }
        outcome => outcome.unwrap(),
    };
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, binary).unwrap();
    let Ok(output) = Command::new("spirv-val").args(["--target-env", "vulkan1.3"]).arg(file.path()).output() else {
        return skip("`spirv-val` is not on the path");
    };
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "spirv-val refused `{}` with {options:?}:\n{said}", kernel.name());
}

/// The same for a device that has everything. `AMDIL_ALL_WIDTHS` adds one with subgroups of 64, and one with nothing.
pub fn validate(kernel: &Kernel) {
    let all = [with_everything(32), with_everything(64), SpirvOptions::PORTABLE];
    let count = if std::env::var_os("AMDIL_ALL_WIDTHS").is_some() { all.len() } else { 1 };
    all.into_iter().take(count).for_each(|options| validate_with(kernel, options));
}
