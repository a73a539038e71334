//! A driver with nothing newer than OpenCL 1.2.
#![cfg(all(target_os = "linux", target_env = "gnu"))]

use amdil::{Device, kernel};

use crate::in_child;
use crate::mock::Mock;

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
    let Some(loader) = Mock::default().build() else { return };
    let got = |output: String| output.split(['\n', '.']).find(|line| line.contains("got ")).map(str::to_owned);
    let expected = got(in_child("old_driver::use_everything", &[])).unwrap();
    assert!(expected.contains("got [0, 1]"));
    assert_eq!(got(loader.run("old_driver::use_everything", &[])), Some(expected));
}
