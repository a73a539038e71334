//! The devices and routes that a test runs on. If the best does not open the test fails, and of any other it says so.

use amdil::{Device, DeviceKind, Route};

use super::skips::{say_once, skip};

/// One chip's IL and another's machine code. With `AMDIL_ALL_CHIPS` also the IL of a GCN chip with each width of pointer,
/// and machine code for five slots beside that for four.
pub fn round_trips() -> Vec<Route> {
    let [cypress, cayman, tahiti, tahiti64] =
        ["cypress", "cayman", "tahiti", "tahiti64"].map(|chip| chip.parse().unwrap());
    let mut routes = vec![Route::AmdIl(cypress), Route::Vliw(cayman)];
    match std::env::var_os("AMDIL_ALL_CHIPS") {
        Some(_) => routes.extend([Route::AmdIl(tahiti), Route::AmdIl(tahiti64), Route::Vliw(cypress)]),
        None => {
            say_once("skipped: three more round trips through AMD's binaries, which `AMDIL_ALL_CHIPS=1` adds".into())
        }
    }
    routes
}

/// `device` through each of its drivers, or the one that `AMDIL_DRIVER` names, with each target of that driver.
/// These are asked for by name, so that none can stand in for another.
pub fn by_each_route(device: &Device) -> Vec<Device> {
    if device.kind() == DeviceKind::Simulator {
        return vec![Device::simulator()];
    }
    let drivers =
        if std::env::var_os("AMDIL_DRIVER").is_some() { vec![device.driver_kind()] } else { device.drivers() };
    let mut opened = Vec::new();
    for driver in drivers {
        let device = device.with_driver(driver).unwrap_or_else(|error| panic!("{device:?} by {driver}: {error}"));
        let open =
            |target| device.with_target(target).unwrap_or_else(|error| panic!("{device:?} as {target}: {error}"));
        opened.extend(device.targets().into_iter().map(open));
    }
    opened
}

/// Names each device that OpenCL lists and that is not among `opened`.
fn say_which_are_missing(opened: &[Device]) {
    for id in opencl3::device::get_all_devices(opencl3::device::CL_DEVICE_TYPE_ALL).unwrap_or_default() {
        let name = opencl3::device::Device::new(id).name().unwrap_or_default();
        if !opened.iter().any(|device| device.name() == name.trim()) {
            say_once(format!("skipped: {name}, which amdil does not list or could not open"));
        }
    }
}

/// Every device, or the one that `AMDIL_DEVICE` names, by its own routes. The simulator is last.
pub fn native_devices() -> Vec<Device> {
    // `all` passes over a device that does not open, and `best` does not.
    let best = Device::best().unwrap();
    let mut all = Device::all().unwrap();
    if std::env::var_os("AMDIL_DRIVER").is_none() {
        say_which_are_missing(&all);
    }
    if std::env::var_os("AMDIL_DEVICE").is_some() {
        all.retain(|device| device.name() == best.name() || device.kind() == DeviceKind::Simulator);
    }
    if all.len() == 1 {
        skip("no driver's device was found or chosen, so only the simulator is tested");
    }
    all.iter().flat_map(by_each_route).collect()
}

/// Those and the simulator's round trips through AMD's binaries, or else the one that `AMDIL_ROUTE` picks. The simulator's
/// own route is last in either case.
pub fn devices() -> Vec<Device> {
    let devices = match std::env::var_os("AMDIL_ROUTE") {
        Some(_) => vec![Device::best().unwrap(), Device::simulator()],
        None => {
            let mut devices = native_devices();
            let last = devices.len() - 1;
            let simulated = round_trips().into_iter().map(|route| Device::simulator().with_route(route).unwrap());
            devices.splice(last..last, simulated);
            devices
        }
    };
    say_once(format!("devices: {devices:?}"));
    devices
}
