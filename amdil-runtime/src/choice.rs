//! Which device and route to use: the ranking, and the environment's say in it.

use crate::device::Device;
use crate::error::{Error, Result};
use crate::hardware::{DeviceKind, Hardware, Way};
use crate::route::Route;
use crate::target::Target;
use crate::{catalyst, opencl, simulator};

const DEVICE_VARIABLE: &str = "AMDIL_DEVICE";
const ROUTE_VARIABLE: &str = "AMDIL_ROUTE";
const CHIP_VARIABLE: &str = "AMDIL_CHIP";
const OPENCL_ADVICE: &str = "For a faster device, install an OpenCL driver: your GPU's, or PoCL for the CPU \
                             (`apt install ocl-icd-libopencl1 pocl-opencl-icd` on Debian and Ubuntu).";

/// The variable's value in lower case, unless it is blank.
fn setting(variable: &str) -> Option<String> {
    Some(std::env::var_os(variable)?.to_string_lossy().trim().to_lowercase()).filter(|value| !value.is_empty())
}

/// The route that the environment asks of `hardware`. Where it names no chip, each device has its own.
fn route_setting(hardware: &dyn Hardware) -> Result<Option<Route>> {
    let Some(wanted) = setting(ROUTE_VARIABLE) else { return Ok(None) };
    if wanted == "amd-il" || wanted == "vliw" {
        let chip = setting(CHIP_VARIABLE);
        return catalyst::route(&wanted, chip.as_deref(), hardware).map(Some);
    }
    let routes = [Route::Ptx, Route::OpenClC, Route::Simulator];
    let unknown = || {
        let known = routes.map(|route| format!("`{route}`")).join(", ");
        Error::DeviceChoice(format!("{ROUTE_VARIABLE} is `{wanted}`, but the routes are {known}, `amd-il`, `vliw`"))
    };
    routes.into_iter().find(|route| route.to_string() == wanted).map(Some).ok_or_else(unknown)
}

/// Every device, best first. The simulator is last.
fn ranked() -> impl Iterator<Item = &'static dyn Hardware> {
    let drivers = opencl::devices().iter().map(|device| device as &dyn Hardware);
    drivers.chain([simulator::hardware()])
}

fn own_way(hardware: &dyn Hardware, route: Route) -> Option<Way> {
    hardware.ways().iter().copied().find(|way| way.route == route)
}

fn can_take(hardware: &dyn Hardware, route: Route) -> bool {
    own_way(hardware, route).is_some() || catalyst::can_take(hardware, route)
}

fn open_way(hardware: &'static dyn Hardware, way: Way) -> Result<Device> {
    Device::new(hardware, way, hardware.limits(way.target), |owner| hardware.open(owner, way.target, None))
}

/// Opens `hardware` for `route`, or else for its default.
fn open(hardware: &'static dyn Hardware, route: Option<Route>) -> Result<Device> {
    let Some(route) = route else {
        return Device::by_default(hardware, |owner, target, spare| hardware.open(owner, target, spare));
    };
    if let Some(way) = own_way(hardware, route) {
        return open_way(hardware, way);
    }
    if let Some(plan) = catalyst::Plan::new(hardware, route)? {
        return Device::new(hardware, plan.way(), plan.limits(), |owner| plan.open(owner));
    }
    let own: Vec<_> = hardware.ways().iter().map(|way| format!("`{}`", way.route)).collect();
    let name = &hardware.identity().name;
    Err(Error::DeviceChoice(format!("{name} cannot take the route `{route}`, only {}", own.join(" or "))))
}

/// Whether `hardware` is what `AMDIL_DEVICE` means by `wanted`.
fn is_meant(hardware: &dyn Hardware, wanted: &str) -> bool {
    let identity = hardware.identity();
    match wanted {
        "gpu" => identity.kind == DeviceKind::Gpu,
        "cpu" => identity.kind == DeviceKind::Cpu,
        part => identity.name.to_lowercase().contains(part),
    }
}

fn no_such_device(wanted: &str) -> Error {
    let mut message = format!("{DEVICE_VARIABLE} is `{wanted}`, which matches none of these devices:");
    for identity in ranked().map(Hardware::identity) {
        message += &format!("\n  {} ({})", identity.name, identity.kind);
    }
    if ranked().count() == 1 {
        message += &format!("\n{OPENCL_ADVICE}");
    }
    Error::DeviceChoice(message)
}

impl Device {
    /// The best device: a GPU, else an OpenCL CPU, else the simulator.
    ///
    /// The environment variable `AMDIL_DEVICE` overrides the choice with `gpu`, `cpu`, `sim` or part of a name.
    /// `AMDIL_ROUTE` sets the [`Route`]. Each call opens a new `Device`, with a queue and buffers of its own.
    pub fn best() -> Result<Device> {
        // A misspelt route is reported before any driver is loaded.
        let on_simulator = route_setting(simulator::hardware())?;
        let wanted = setting(DEVICE_VARIABLE).unwrap_or_default();
        if wanted == "sim" {
            return open(simulator::hardware(), on_simulator);
        }
        let candidates: Vec<_> = ranked().filter(|&hardware| is_meant(hardware, &wanted)).collect();
        for &hardware in &candidates {
            let route = route_setting(hardware)?;
            if route.is_none_or(|route| can_take(hardware, route)) {
                return open(hardware, route);
            }
        }
        // None takes the route, and opening the first says why.
        let &first = candidates.first().ok_or_else(|| no_such_device(&wanted))?;
        open(first, route_setting(first)?)
    }

    /// Every device that opens, best first. The simulator is always last.
    ///
    /// `AMDIL_ROUTE` applies to those that can take it.
    pub fn all() -> Result<Vec<Device>> {
        let mut devices = Vec::new();
        for hardware in ranked() {
            let route = route_setting(hardware)?.filter(|&route| can_take(hardware, route));
            match open(hardware, route) {
                Ok(device) => devices.push(device),
                Err(error) => log::warn!(target: "amdil", "a device is passed over: {error}"),
            }
        }
        Ok(devices)
    }

    /// The built-in simulator, which needs no driver.
    pub fn simulator() -> Device {
        open(simulator::hardware(), None).expect("the simulator always opens")
    }

    /// The targets that its hardware takes, the default first. The simulator needs none.
    pub fn targets(&self) -> Vec<Target> {
        self.hardware().ways().iter().filter_map(|way| way.target).collect()
    }

    /// A new `Device` on the same hardware whose kernels are written for `target`, and never for another.
    ///
    /// PTX may be for an older architecture than the chip's. Any form of OpenCL C gives the one that the driver needs.
    pub fn with_target(&self, target: Target) -> Result<Device> {
        let hardware = self.hardware();
        let refused = |what: String| Error::DeviceChoice(format!("{} cannot take {what}", self.name()));
        if let Some(&way) = hardware.ways().iter().find(|way| way.target == Some(target)) {
            return open_way(hardware, way);
        }
        if target.is_opencl_c() {
            return open(hardware, Some(Route::OpenClC));
        }
        if let Some(route) = catalyst::route_to(target) {
            return open(hardware, Some(route));
        }
        let wanted = target.ptx_options().ok_or_else(|| refused(target.to_string()))?;
        let own = own_way(hardware, Route::Ptx).and_then(|way| way.target?.ptx_options());
        if own.is_none_or(|own| own.architecture() < wanted.architecture()) {
            return Err(refused(format!("PTX for sm_{}", wanted.architecture())));
        }
        open_way(hardware, Way { route: Route::Ptx, target: Some(Target::PtxWith(wanted)) })
    }

    /// A new `Device` on the same hardware that takes `route`. [`with_target`](Self::with_target) can say more.
    pub fn with_route(&self, route: Route) -> Result<Device> {
        open(self.hardware(), Some(route))
    }
}
