//! A driver with nothing newer than OpenCL 1.2.
#![cfg(all(target_os = "linux", target_env = "gnu"))]

use amdil::{Device, kernel};

use crate::in_child;
use crate::support::skip;

/// The 1.2 entry points that the stand-in for the loader passes on. It has no others.
const ENTRY_POINTS: &str = "GetPlatformIDs GetPlatformInfo GetDeviceIDs GetDeviceInfo CreateContext ReleaseContext \
    CreateCommandQueue ReleaseCommandQueue CreateBuffer ReleaseMemObject CreateProgramWithSource CreateProgramWithBinary \
    BuildProgram GetProgramBuildInfo ReleaseProgram CreateKernel ReleaseKernel SetKernelArg EnqueueNDRangeKernel \
    EnqueueReadBuffer EnqueueWriteBuffer EnqueueCopyBuffer EnqueueFillBuffer Finish WaitForEvents GetEventProfilingInfo \
    ReleaseEvent";

#[test]
#[ignore = "another test runs it in a child process"]
fn use_everything() -> amdil::Result<()> {
    kernel! {
        fn count(x: &mut [u32]) { STORE(x) GID.x, GID.x }
    }
    let device = Device::best()?;
    let (mut x, mut y) = (device.zeros(2)?, device.upload(&[7, 7])?);
    device.time(|| count(&device, 2, &mut x))?;
    count(&device, 3, &mut x)?;
    assert!(device.take_fault()?.is_some());
    y.copy_from(&x)?;
    println!("got {:?} on a {}.", y.to_vec()?, device.kind());
    Ok(())
}

#[test]
fn version_1_2_is_enough() {
    let got = |variables: &[_]| {
        in_child("old_driver::use_everything", variables)
            .split(['\n', '.'])
            .find(|line| line.contains("got "))
            .map(str::to_owned)
    };
    let Some(loader) = loader("") else { return };
    let expected = got(&[]).unwrap();
    assert!(expected.contains("got [0, 1]"));
    assert_eq!(got(&[("OPENCL_DYLIB_PATH", loader.path().join("loader.so").to_str().unwrap())]), Some(expected));
}

/// A folder with `loader.so`, which has the C functions in `own` and passes the other 1.2 entry points on.
pub fn loader(own: &str) -> Option<tempfile::TempDir> {
    // With no real loader to find, `dlsym` would give each function itself to call.
    if in_child("old_driver::use_everything", &[]).contains("on a sim.") {
        skip("there is no OpenCL driver to stand behind a mock loader");
        return None;
    }
    let forward = |name| {
        format!(
            "static void *find{name}(void) {{ return real(\"cl{name}\"); }}\nvoid cl{name}(void) __attribute__((ifunc(\"find{name}\")));\n"
        )
    };
    let forwards: String =
        ENTRY_POINTS.split(' ').filter(|name| !own.contains(&format!(" cl{name}("))).map(forward).collect();
    let head = "#include <dlfcn.h>\nstatic void *real(const char *name) { return dlsym(dlopen(\"libOpenCL.so.1\", RTLD_NOW), name); }";
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("loader.c"), format!("{head}\n{own}\n{forwards}")).unwrap();
    let mut cc = std::process::Command::new("cc");
    let built = cc.current_dir(&folder).args(["-shared", "-fPIC", "loader.c", "-o", "loader.so"]).status();
    assert!(built.inspect_err(|_| skip("`cc` is not on the path")).ok()?.success());
    Some(folder)
}
