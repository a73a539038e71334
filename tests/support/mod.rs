//! What the test programs share: devices, outside tools, and buffers whose type is chosen at run time.
#![allow(dead_code, reason = "each test program uses a part")]

pub mod column;

use std::io::Write;
use std::process::{Command, Stdio};

use amdil::{Device, DeviceKind, Fault, Kernel, Result, Route, Target};

/// Says that a check did not run, or fails if `AMDIL_REQUIRE_TOOLS` is set, as it is in CI.
pub fn skip(what: &str) {
    assert!(std::env::var_os("AMDIL_REQUIRE_TOOLS").is_none(), "{what}");
    // The test runner hides `eprintln!`, but not this.
    _ = writeln!(std::io::stderr(), "skipped: {what}");
}

/// IL for a VLIW chip and for a GCN chip with each width of pointer, and machine code for five slots and for four.
pub fn round_trips() -> [Route; 5] {
    let [cypress, cayman, tahiti, tahiti64] =
        ["cypress", "cayman", "tahiti", "tahiti64"].map(|chip| chip.parse().unwrap());
    [Route::AmdIl(cypress), Route::AmdIl(tahiti), Route::AmdIl(tahiti64), Route::Vliw(cypress), Route::Vliw(cayman)]
}

/// Every device, or the one that `AMDIL_DEVICE` names, by its own routes. The simulator is last.
pub fn native_devices() -> Vec<Device> {
    let routes = [Route::Ptx, Route::OpenClC, Route::Simulator];
    let mut all = Device::all().unwrap();
    if std::env::var_os("AMDIL_DEVICE").is_some() {
        let chosen = Device::best().unwrap();
        all.retain(|device| device.name() == chosen.name() || device.kind() == DeviceKind::Simulator);
    }
    static REPORTED: std::sync::Once = std::sync::Once::new();
    if all.len() == 1 {
        assert!(std::env::var_os("AMDIL_REQUIRE_TOOLS").is_none(), "no OpenCL device was found");
        REPORTED.call_once(|| skip("no OpenCL device was found or chosen, so only the simulator is tested"));
    }
    all.iter().flat_map(|device| routes.map(|route| device.with_route(route))).flatten().collect()
}

/// Those and the simulator's round trips through AMD's binaries, or else the one that `AMDIL_ROUTE` picks. The simulator's
/// own route is last in either case.
pub fn devices() -> Vec<Device> {
    let devices = match std::env::var_os("AMDIL_ROUTE") {
        Some(_) => vec![Device::best().unwrap(), Device::simulator()],
        None => {
            let mut devices = native_devices();
            let last = devices.len() - 1;
            devices.splice(last..last, round_trips().map(|route| Device::simulator().with_route(route).unwrap()));
            devices
        }
    };
    static REPORTED: std::sync::Once = std::sync::Once::new();
    REPORTED.call_once(|| _ = writeln!(std::io::stderr(), "devices: {devices:?}"));
    devices
}

/// Runs `test` on every device, and then has `ptxas` assemble every kernel that it launched.
pub fn on_every_device(test: impl Fn(&Device) -> Result<()>) {
    for device in devices().iter().rev() {
        println!("on {device:?}");
        test(device).and_then(|()| device.finish()).unwrap_or_else(|error| panic!("on {device:?}: {error}"));
        if device.route() == Route::Simulator {
            device.simulated_kernels().iter().for_each(assemble);
        }
    }
}

pub fn assemble(kernel: &Kernel) {
    static HAS_PTXAS: std::sync::OnceLock<bool> = std::sync::OnceLock::new();
    let find =
        || Command::new("ptxas").arg("--version").output().inspect_err(|_| skip("`ptxas` is not on the path")).is_ok();
    if !HAS_PTXAS.get_or_init(find) {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("kernel.ptx"), kernel.listing(Target::Ptx).unwrap()).unwrap();
    let mut ptxas = Command::new("ptxas");
    // Unlike the driver, it links no more LDS than this.
    ptxas.args((kernel.program().lds_bytes() > 48 << 10).then_some("--compile-only"));
    let output =
        ptxas.current_dir(&folder).args(["-arch=sm_90a", "-O0", "kernel.ptx"]).stdin(Stdio::null()).output().unwrap();
    assert!(output.status.success(), "ptxas refused `{}`:\n{}", kernel.name(), String::from_utf8_lossy(&output.stderr));
}

/// The kernel `k` in `text`.
#[track_caller]
pub fn compile(text: &str) -> Kernel {
    Kernel::from_text("test.kernel", text, "k", 0).unwrap_or_else(|error| panic!("{error}"))
}

/// The fault that the device must have.
#[track_caller]
pub fn fault(device: &Device) -> Fault {
    device.take_fault().unwrap().expect("the kernel should have faulted")
}
