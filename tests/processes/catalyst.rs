//! A mock of AMD's Catalyst driver. It shows what amdil hands over, and nothing of what a real one makes of that.
#![cfg(all(target_os = "linux", target_env = "gnu"))]

use amdil::{Device, Target, kernel};

use crate::in_child;
use crate::old_driver::loader;

/// It renames the real driver's platform and device, keeps the binary that it is given, and refuses it.
const MOCK: &str = r#"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
typedef int Query(void *, unsigned, size_t, void *, size_t *);
static int answer(const char *text, size_t room, void *value, size_t *size) {
    if (size) *size = strlen(text) + 1;
    if (value) strncpy(value, text, room);
    return 0;
}
int clGetPlatformInfo(void *platform, unsigned what, size_t room, void *value, size_t *size) {
    if (what == 0x0902) return answer("AMD Accelerated Parallel Processing", room, value, size);
    return ((Query *)real("clGetPlatformInfo"))(platform, what, room, value, size);
}
int clGetDeviceInfo(void *device, unsigned what, size_t room, void *value, size_t *size) {
    if (what == 0x102B) return answer(getenv("CHIP_NAME"), room, value, size);
    if (what == 0x100D && value) return *(unsigned *)value = atoi(getenv("CHIP_BITS")), 0;
    return ((Query *)real("clGetDeviceInfo"))(device, what, room, value, size);
}
void * clCreateProgramWithBinary(void *context, unsigned count, void *devices, size_t *sizes, char **binaries, int *each, int *status) {
    FILE *kept = fopen(getenv("KEPT_BINARY"), "wb");
    fwrite(binaries[0], 1, sizes[0], kept);
    fclose(kept);
    *status = -42;
    return 0;
}
"#;

kernel! {
    fn count(x: &mut [u32]) { STORE(x) GID.x, GID.x }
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
    let Some(folder) = loader(MOCK) else { return };
    let (library, kept) = (folder.path().join("loader.so"), folder.path().join("kept.bin"));
    let mock = [
        ("OPENCL_DYLIB_PATH", library.to_str().unwrap()),
        ("KEPT_BINARY", kept.to_str().unwrap()),
        ("CHIP_NAME", "Pitcairn"),
        ("CHIP_BITS", "64"),
        ("AMDIL_DEVICE", "cpu"),
    ];
    assert!(in_child("catalyst::launch", &mock).contains("route opencl-c) says Ok(())"));
    let said = in_child("catalyst::launch", &[&mock[..], &[("AMDIL_ROUTE", "amd-il")]].concat());
    assert!(
        said.contains("route amd-il for pitcairn64) says Err(the driver of Pitcairn could not build kernel `count`"),
        "{said}"
    );
    let target = Target::AmdIl("pitcairn64".parse().unwrap());
    assert_eq!(std::fs::read(&kept).unwrap(), count_description().unwrap().binary(target).unwrap());

    let cayman = [("CHIP_NAME", "Cayman"), ("CHIP_BITS", "32"), ("AMDIL_ROUTE", "vliw")];
    let said = in_child("catalyst::launch", &[&mock[..2], &cayman].concat());
    assert!(said.contains("route vliw for cayman) says Err(the driver of Cayman could not build"), "{said}");
    let target = Target::Vliw("cayman".parse().unwrap());
    assert_eq!(std::fs::read(&kept).unwrap(), count_description().unwrap().binary(target).unwrap());
}
