//! What amdil asks of the CUDA driver, and what it does when that fails, on the mock in `mock/libcuda.c`.
//!
//! This shows nothing of what a GPU would compute.
#![cfg(all(target_os = "linux", target_env = "gnu"))]

mod adoption;
mod failures;
mod order;

use std::process::Command;

use amdil::kernel;

use crate::in_child;
use crate::support::skip;

const MOCK: &str = include_str!("../mock/libcuda.c");

kernel! {
    /// It has a check that can fail.
    fn count(x: &mut [u32]) { STORE(x) GID.x, GID.x }
}

const NOTHING_LEFT: &str = "left: 0 buffers, 0 modules, 0 events, 0 graphs";

/// Begins a part of a child's output.
fn step(name: &str) {
    println!("\nstep {name}");
}

/// The calls from the step `name` to the next, joined by commas.
fn calls(said: &str, name: &str) -> String {
    let lines = said.lines().skip_while(|line| *line != format!("step {name}")).skip(1);
    let own = lines.take_while(|line| !line.starts_with("step "));
    own.filter_map(|line| line.strip_prefix("call ")).collect::<Vec<_>>().join(", ")
}

/// A folder with a `libcuda.so.1` in it.
struct Driver(tempfile::TempDir);

impl Driver {
    /// Builds the mock, or says why the test is skipped.
    fn mock() -> Option<Driver> {
        Driver::from(MOCK)
    }

    fn from(source: &str) -> Option<Driver> {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("mock.c"), source).unwrap();
        let mut cc = Command::new("cc");
        let built = cc.current_dir(&folder).args(["-shared", "-fPIC", "mock.c", "-o", "libcuda.so.1"]).status();
        assert!(built.inspect_err(|_| skip("`cc` is not on the path")).ok()?.success());
        Some(Driver(folder))
    }

    fn folder(&self) -> &str {
        self.0.path().to_str().unwrap()
    }

    /// Runs the ignored test `name` with this driver and no OpenCL, and returns what it printed.
    fn run(&self, name: &str, variables: &[(&str, &str)]) -> String {
        let own = [("LD_LIBRARY_PATH", self.folder()), ("OPENCL_DYLIB_PATH", "libm.so.6")];
        let said = in_child(name, &[&own, variables].concat());
        assert!(said.contains("1 passed"), "{said}");
        said
    }
}
