//! A stand-in for the OpenCL loader, with which this machine's driver plays another.
//!
//! It is C, built when a test asks. It changes the answers that the test names, has any entry points that the test
//! writes, and passes the rest of OpenCL 1.2 on to the real loader. It shows what amdil asks of a driver, and nothing of
//! what the real one of that name would do.
#![cfg(all(target_os = "linux", target_env = "gnu"))]

use std::path::Path;
use std::process::Command;

use crate::in_child;
use crate::support::skip;

/// The entry points that are passed on. The mock has no others.
const ENTRY_POINTS: &str = "GetPlatformIDs GetDeviceIDs CreateContext ReleaseContext CreateCommandQueue \
    ReleaseCommandQueue CreateBuffer CreateImage ReleaseMemObject CreateProgramWithSource CreateProgramWithBinary \
    BuildProgram GetProgramBuildInfo ReleaseProgram CreateKernel ReleaseKernel SetKernelArg EnqueueNDRangeKernel \
    EnqueueReadBuffer EnqueueWriteBuffer EnqueueCopyBuffer EnqueueFillBuffer Flush Finish WaitForEvents \
    GetEventProfilingInfo ReleaseEvent EnqueueMarkerWithWaitList EnqueueBarrierWithWaitList GetEventInfo";

/// Keeps each program that amdil hands over, as the files `0.txt` and on, and neither builds nor runs it.
pub const KEEP_PROGRAMS: &str = include_str!("mock/keep_programs.c");

#[derive(Default)]
pub struct Mock {
    /// A line of C for each answer that is changed.
    device_answers: String,
    platform_answers: String,
    functions: String,
}

/// A mock that has been built.
pub struct Loader(tempfile::TempDir);

fn answer(question: u32, bytes: &[u8]) -> String {
    let escaped: String = bytes.iter().map(|byte| format!("\\x{byte:02x}")).collect();
    format!("if (what == {question}) return answer(\"{escaped}\", {}, room, value, size); ", bytes.len())
}

impl Mock {
    /// A GPU of the vendor with this PCI number, whose driver has only OpenCL C 1.2 and no extensions.
    pub fn gpu(vendor: u32) -> Mock {
        use opencl3::device::*;
        Mock::default()
            .device(CL_DEVICE_TYPE, CL_DEVICE_TYPE_GPU.to_ne_bytes())
            .device(CL_DEVICE_VENDOR_ID, vendor.to_ne_bytes())
            .device_text(CL_DEVICE_OPENCL_C_VERSION, "OpenCL C 1.2")
            .device_text(CL_DEVICE_EXTENSIONS, "")
            .device(CL_DEVICE_OPENCL_C_FEATURES, [])
    }

    /// Answers `question` about every device with `bytes`. A later answer hides an earlier one.
    pub fn device(mut self, question: u32, bytes: impl AsRef<[u8]>) -> Mock {
        self.device_answers.insert_str(0, &answer(question, bytes.as_ref()));
        self
    }

    pub fn device_text(self, question: u32, text: &str) -> Mock {
        self.device(question, format!("{text}\0"))
    }

    pub fn platform_name(mut self, name: &str) -> Mock {
        const CL_PLATFORM_NAME: u32 = 0x0902;
        self.platform_answers += &answer(CL_PLATFORM_NAME, format!("{name}\0").as_bytes());
        self
    }

    /// Adds entry points in C. They can use what `mock/queries.c` defines.
    pub fn with(mut self, functions: &str) -> Mock {
        self.functions += functions;
        self
    }

    /// Builds it, or says why the test is skipped.
    pub fn build(self) -> Option<Loader> {
        static HAS_DRIVER: std::sync::LazyLock<bool> =
            std::sync::LazyLock::new(|| !in_child("choice::print_best", &[]).contains("chose amdil simulator"));
        // With no real loader to find, `dlsym` would give each function itself to call.
        if !*HAS_DRIVER {
            skip("there is no OpenCL driver to stand behind a mock loader");
            return None;
        }
        let Mock { device_answers, platform_answers, functions } = self;
        let mut text =
            format!("#define DEVICE_ANSWERS {device_answers}\n#define PLATFORM_ANSWERS {platform_answers}\n");
        text += include_str!("mock/queries.c");
        text += &functions;
        for name in ENTRY_POINTS.split(' ').filter(|name| !functions.contains(&format!(" cl{name}("))) {
            text += &format!("\nPASS_ON(cl{name})");
        }
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("loader.c"), text).unwrap();
        let mut cc = Command::new("cc");
        let built = cc.current_dir(&folder).args(["-shared", "-fPIC", "loader.c", "-o", "loader.so"]).status();
        assert!(built.inspect_err(|_| skip("`cc` is not on the path")).ok()?.success());
        Some(Loader(folder))
    }
}

impl Loader {
    /// Where the mock keeps files.
    pub fn folder(&self) -> &Path {
        self.0.path()
    }

    /// Runs the ignored test `name` on this loader, and returns what it printed.
    pub fn run(&self, name: &str, variables: &[(&str, &str)]) -> String {
        let library = self.folder().join("loader.so");
        let own = [("OPENCL_DYLIB_PATH", library.to_str().unwrap()), ("MOCK_FOLDER", self.folder().to_str().unwrap())];
        // A real GPU would otherwise be used through CUDA.
        in_child(name, &[&own[..], &[("CUDA_VISIBLE_DEVICES", "")], variables].concat())
    }

    /// What [`KEEP_PROGRAMS`] kept.
    pub fn programs(&self) -> Vec<Vec<u8>> {
        (0..).map_while(|number| std::fs::read(self.folder().join(format!("{number}.txt"))).ok()).collect()
    }
}
