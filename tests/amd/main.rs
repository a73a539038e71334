//! AMD IL, VLIW machine code and AMD's binaries: against files made by AMD's tools, and against
//! what the formats are known to mean.
//!
//! The round trip of amdil's own kernels is part of the conformance suite.

mod arguments;
mod cal;
mod containers;
mod front_end;
mod images;
mod instructions;
mod published;
mod replacing;
mod rewriting;
mod samples;
#[path = "../support/mod.rs"]
mod support;
mod target;
mod tokens;
mod vliw;

use std::io::Write;

use amdil::{Argument, Device, Kernel, Module, Result, Route, Sanitizer};

/// A file made by AMD's tools, from one of the folders that `AMDIL_SAMPLES` lists. They are not part of the project.
fn sample(name: &str) -> Option<Vec<u8>> {
    let folders = std::env::var_os("AMDIL_SAMPLES").unwrap_or_default();
    let found = std::env::split_paths(&folders).find_map(|folder| std::fs::read(folder.join(name)).ok());
    if found.is_none() {
        // The test runner hides `eprintln!`, but not this.
        _ = writeln!(std::io::stderr(), "skipped: `{name}` is in no folder of AMDIL_SAMPLES");
    }
    found
}

/// A program for Cypress whose main part is `body`, with `records` in its metadata. Its body starts on line 2.
fn program(records: &str, body: &str) -> String {
    let records: String = records.split_whitespace().map(|record| format!(";{record}\n")).collect();
    format!(
        "il_cs_2_0\n{body}\n;ARGSTART:__OpenCL_k_kernel\n;version:3:1:104\n;device:cypress\n{records};ARGEND:__OpenCL_k_kernel\nend\n"
    )
}

fn lift(records: &str, body: &str) -> Result<Kernel> {
    Module::from_il(&program(records, body))?.kernel("k")
}

/// One buffer of words, `x`, in UAV 11.
const ONE_BUFFER: &str = "pointer:x:u32:1:1:0:uav:11:4:RW:0:0";

/// `kernel` as `amdil lift` prints it.
#[track_caller]
fn rewritten(kernel: &Kernel) -> Kernel {
    let source = kernel.rewritten().unwrap_or_else(|error| panic!("{error}"));
    let module = Module::compile(&source).unwrap();
    module.kernel(&module.names()[0]).unwrap()
}

/// What `x` holds once `kernel` has run on it. The kernel's source must leave the same.
fn run(device: &Device, kernel: &Kernel, items: usize, x: &[u32]) -> Result<Vec<u32>> {
    let result = |device: &Device, kernel: &Kernel| {
        let mut x = device.upload(x)?;
        kernel.launch(device, &[items], &[Argument::write(&mut x)])?;
        x.to_vec()
    };
    let found = result(device, kernel)?;
    if device.route() == Route::Simulator {
        let device = Device::simulator();
        if kernel.program().slots.iter().any(|slot| slot.is_written_in_parts) {
            device.set_sanitizer(Sanitizer::OFF);
        }
        assert_eq!(result(&device, &rewritten(kernel)).unwrap(), found, "{}", kernel.rewritten()?);
    }
    Ok(found)
}

/// Runs `test` on `kernel` as [`natively`] does, and on its source in the simulator.
fn with_its_source(kernel: &Kernel, test: impl Fn(&Device, &Kernel) -> Result<()>) {
    natively(|device| test(device, kernel));
    println!("{}", kernel.rewritten().unwrap());
    test(&Device::simulator(), &rewritten(kernel)).unwrap_or_else(|error| panic!("as source: {error}"));
}

/// Runs `test` on every device by its own routes.
fn natively(test: impl Fn(&Device) -> Result<()>) {
    for device in support::native_devices().iter().rev() {
        test(device).and_then(|()| device.finish()).unwrap_or_else(|error| panic!("on {device:?}: {error}"));
    }
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: Result<T, impl std::fmt::Display>, says: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(says), "{message}");
}
