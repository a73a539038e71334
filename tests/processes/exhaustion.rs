//! Memory that runs out is an error, and a queue that is never waited for does not use it up.
#![cfg(all(target_os = "linux", target_env = "gnu"))]

use amdil::{Device, Error, Result, kernel};

use crate::support::skip;
use crate::{child, in_child, output_of};

/// Whether there is a CPU's driver, whose buffers are in the process's own memory.
pub fn has_cpu() -> bool {
    let has_cpu = in_child("choice::print_best", &[]).contains("found cpu");
    if !has_cpu {
        skip("there is no OpenCL driver for the CPU");
    }
    has_cpu
}

#[test]
#[ignore = "another test runs it in a child process"]
fn use_it_all() -> Result<()> {
    let device = Device::best()?;
    // Reading these takes a second copy, of bytes.
    let flags = device.zeros::<bool>(36 << 20)?;
    let broadcast = ndarray::array![1u8];
    let taken = crate::sanitizer_memory::leave_only(52);
    for (what, outcome) in [
        ("zeros", device.zeros::<u8>(256 << 20).and_then(|_buffer| device.finish())),
        ("an image", device.blank_image::<[f32; 4]>(4096, 4096).map(drop)),
        ("an image's zeros", device.blank_image::<[f32; 4]>(2048, 1100).map(drop)),
        ("pinned memory", device.pinned::<u8>(256 << 20).map(drop)),
        ("an array", device.upload_array(&broadcast.broadcast(256 << 20).unwrap()).map(drop)),
        ("flags", flags.to_vec().map(drop)),
    ] {
        assert!(matches!(outcome, Err(Error::OutOfMemory(_))), "{what}: {outcome:?}");
    }
    drop(taken);
    assert_eq!(device.upload(&[7])?.to_vec()?, [7]);
    Ok(())
}

#[test]
fn memory_that_runs_out_is_an_error() {
    for device in ["sim"].into_iter().chain(has_cpu().then_some("cpu")) {
        let mut command = child("exhaustion::use_it_all", Some(2000 << 20));
        // Each thread of a driver would otherwise reserve addresses of its own.
        command.env("AMDIL_DEVICE", device).env("MALLOC_ARENA_MAX", "1");
        assert!(output_of(command).contains("1 passed"));
    }
}

kernel! {
    fn churn(rounds: u32, x: &mut [u32]) {
        LOAD(x) R0.x, GID.x
        FOR i IN 0..rounds {
            SHR R0.y, R0.x, 7
            MAD R0.x, R0.x, 1664525, R0.y
        }
        STORE(x) GID.x, R0.x
    }
}

/// The most memory that the process has had, in MiB.
fn peak() -> usize {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let kibibytes = status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap();
    kibibytes.parse::<usize>().unwrap() >> 10
}

#[test]
#[ignore = "another test runs it in a child process"]
fn never_wait() -> Result<()> {
    let device = Device::best()?;
    let mut small = device.zeros(64)?;
    churn(&device, 64, 1, &mut small)?.wait()?;
    let before = peak();
    for _ in 0..150 {
        churn(&device, 64, 200_000, &mut device.zeros(4 << 20)?)?;
    }
    // These wait behind a long launch.
    churn(&device, 64, 30_000_000, &mut small)?;
    for _ in 0..200_000 {
        churn(&device, 1, 1, &mut small)?;
    }
    device.finish()?;
    assert!(peak() - before < 256, "it grew by {} MiB", peak() - before);
    Ok(())
}

#[test]
fn a_queue_holds_a_bounded_amount() {
    if has_cpu() {
        assert!(in_child("exhaustion::never_wait", &[("AMDIL_DEVICE", "cpu")]).contains("1 passed"));
    }
}
