//! Saying that a check did not run.

use std::collections::BTreeSet;
use std::io::Write;
use std::sync::Mutex;

use amdil::{Device, Route};

/// Writes `line` where the test runner does not hide it, unless this process has done so before.
pub fn say_once(line: String) {
    static SAID: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let mut said = SAID.lock().unwrap();
    if !said.contains(&line) {
        _ = writeln!(std::io::stderr(), "{line}");
        said.insert(line);
    }
}

/// For a tool or a driver that is missing. It fails if `AMDIL_REQUIRE_TOOLS` is set, as it is in CI.
pub fn skip(what: &str) {
    assert!(std::env::var_os("AMDIL_REQUIRE_TOOLS").is_none(), "{what}");
    say_once(format!("skipped: {what}"));
}

/// Gives back `has_it`. If that is false, it says that checks of `what` are skipped on `device`.
pub fn offers(device: &Device, has_it: bool, what: &str) -> bool {
    if !has_it {
        say_once(format!("skipped: {what}, on {device:?}"));
    }
    has_it
}

pub fn has_f64(device: &Device) -> bool {
    offers(device, device.limits().has_f64, "`f64`")
}

pub fn has_64_bit_atomics(device: &Device) -> bool {
    offers(device, device.limits().has_64_bit_atomics, "64-bit atomics")
}

/// Oclgrind knows of no order between groups, and calls every hand-off a race.
pub fn orders_groups(device: &Device) -> bool {
    offers(device, !device.name().contains("Oclgrind"), "hand-offs between groups")
}

pub fn is_catalyst(device: &Device) -> bool {
    matches!(device.route(), Route::AmdIl(_) | Route::Vliw(_))
}

/// Whether a kernel that is slow to build on a CPU's driver, and has a like one that is always tried, is tried on `device`.
pub fn takes_slow_builds(device: &Device) -> bool {
    let is_wanted = device.kind() != amdil::DeviceKind::Cpu || std::env::var_os("AMDIL_ALL_WIDTHS").is_some();
    offers(device, is_wanted, "kernels that are slow to build, which `AMDIL_ALL_WIDTHS=1` adds")
}
