//! What amdil hands to AMD's Catalyst driver.
#![cfg(all(target_os = "linux", target_env = "gnu"))]

use amdil::{Device, Target, kernel};
use opencl3::device::{CL_DEVICE_ADDRESS_BITS, CL_DEVICE_NAME};

use crate::mock::{KEEP_PROGRAMS, Loader, Mock};

kernel! {
    fn count(x: &mut [u32]) { STORE(x) GID.x, GID.x }
}

fn catalyst(chip: &str, address_bits: u32) -> Option<Loader> {
    Mock::default()
        .platform_name("AMD Accelerated Parallel Processing")
        .device_text(CL_DEVICE_NAME, chip)
        .device(CL_DEVICE_ADDRESS_BITS, address_bits.to_ne_bytes())
        .with(KEEP_PROGRAMS)
        .build()
}

#[test]
#[ignore = "another test runs it in a child process"]
fn launch() -> amdil::Result<()> {
    let device = Device::best()?;
    println!("{device:?} says {:?}", count(&device, 2, &mut device.zeros(2)?).map(drop));
    Ok(())
}

#[test]
fn its_own_chip_is_given_the_elf_only_on_request() {
    let binary = |target| count_description().unwrap().binary(target).unwrap();
    let Some(pitcairn) = catalyst("Pitcairn", 64) else { return };
    assert!(pitcairn.run("catalyst::launch", &[]).contains("route opencl-c) says Ok(())"));
    assert!(pitcairn.programs()[0].starts_with(b"#pragma OPENCL"));
    let said = pitcairn.run("catalyst::launch", &[("AMDIL_ROUTE", "amd-il")]);
    assert!(said.contains("route amd-il for pitcairn64) says Ok(())"), "{said}");
    assert_eq!(pitcairn.programs(), [binary(Target::AmdIl("pitcairn64".parse().unwrap()))]);

    let Some(cayman) = catalyst("Cayman", 32) else { return };
    let said = cayman.run("catalyst::launch", &[("AMDIL_ROUTE", "vliw")]);
    assert!(said.contains("route vliw for cayman) says Ok(())"), "{said}");
    assert_eq!(cayman.programs(), [binary(Target::Vliw("cayman".parse().unwrap()))]);
}

#[test]
fn a_binary_that_it_refuses_is_an_error() {
    let mock = Mock::default().platform_name("AMD Accelerated Parallel Processing");
    let mock = mock.device_text(CL_DEVICE_NAME, "Cayman").device(CL_DEVICE_ADDRESS_BITS, 32u32.to_ne_bytes());
    let Some(cayman) = mock.with(crate::nvidia::REFUSE_BINARIES).build() else { return };
    for route in ["amd-il", "vliw"] {
        let said = cayman.run("catalyst::launch", &[("AMDIL_ROUTE", route)]);
        assert!(said.contains("says Err(the driver of Cayman could not build kernel `count`"), "{said}");
    }
}
