//! A child made by `fork` has no use of its parent's driver, and is told so.
#![cfg(all(target_os = "linux", target_env = "gnu"))]
#![expect(unsafe_code, reason = "Rust's library has no `fork`")]

use amdil::{Device, Result, kernel};

use crate::exhaustion::has_cpu;
use crate::in_child;

unsafe extern "C" {
    fn fork() -> i32;
    fn waitpid(child: i32, status: *mut i32, options: i32) -> i32;
    safe fn alarm(seconds: u32) -> u32;
    safe fn _exit(status: i32) -> !;
}

kernel! {
    fn count(x: &mut [u32]) { STORE(x) GID.x, GID.x }
}

fn counts(device: &Device) -> Result<bool> {
    let mut x = device.zeros(2)?;
    count(device, 2, &mut x)?;
    Ok(x.to_vec()? == [0, 1])
}

#[test]
#[ignore = "another test runs it in a child process"]
fn fork_after_use() -> Result<()> {
    let device = Device::best()?;
    let (mut x, pinned) = (device.zeros(2)?, device.pinned::<u32>(2)?);
    assert!(counts(&device)?);
    // SAFETY: the other threads are idle and hold no lock, and the child leaves by `_exit`.
    let child = unsafe { fork() };
    if child == 0 {
        // A child that hangs is killed.
        alarm(60);
        let errors = [
            count(&device, 2, &mut x).err(),
            x.to_vec().err(),
            x.write(&[1, 2]).err(),
            device.zeros::<u32>(1).err(),
            device.time(|| Ok(())).err(),
            device.take_fault().err(),
            device.finish().err(),
            Device::best().err(),
        ];
        let are_explained = errors.iter().all(|error| format!("{error:?}").contains("made by `fork`"));
        drop((x, pinned, device));
        _exit(if are_explained && matches!(counts(&Device::simulator()), Ok(true)) { 0 } else { 1 });
    }
    let mut status = -1;
    // SAFETY: `status` outlives the call.
    unsafe { waitpid(child, &raw mut status, 0) };
    assert_eq!(status, 0);
    assert!(counts(&device)?);
    Ok(())
}

#[test]
fn a_child_gets_an_error_and_keeps_the_simulator() {
    if has_cpu() {
        assert!(in_child("forking::fork_after_use", &[("AMDIL_DEVICE", "cpu")]).contains("1 passed"));
    }
}
