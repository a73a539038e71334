//! Which device, driver and route to use: the ranking, and the environment's say in it.

use crate::device::Device;
use crate::error::{Error, Result};
use crate::hardware::{DeviceKind, DriverKind, Hardware, Way};
use crate::route::Route;
use crate::target::Target;
use crate::{catalyst, libcuda, opencl, simulator, vulkan};

/// Best first.
const DRIVERS: [DriverKind; 4] = [DriverKind::Cuda, DriverKind::OpenCl, DriverKind::Vulkan, DriverKind::Simulator];

const DEVICE_VARIABLE: &str = "AMDIL_DEVICE";
const DRIVER_VARIABLE: &str = "AMDIL_DRIVER";
const ROUTE_VARIABLE: &str = "AMDIL_ROUTE";
const CHIP_VARIABLE: &str = "AMDIL_CHIP";
const OPENCL_ADVICE: &str = "For a faster device, install an OpenCL driver: your GPU's, or PoCL for the CPU \
                             (`apt install ocl-icd-libopencl1 pocl-opencl-icd` on Debian and Ubuntu).";

/// The variable's value in lower case, unless it is blank.
fn setting(variable: &str) -> Option<String> {
    Some(std::env::var_os(variable)?.to_string_lossy().trim().to_lowercase()).filter(|value| !value.is_empty())
}

/// The route that the environment asks of `hardware`. Where it names no chip, each device has its own.
fn route_setting(hardware: &'static dyn Hardware) -> Result<Option<Route>> {
    let Some(wanted) = setting(ROUTE_VARIABLE) else { return Ok(None) };
    if wanted == "amd-il" || wanted == "vliw" {
        let chip = setting(CHIP_VARIABLE);
        return catalyst::route(&wanted, chip.as_deref(), hardware).map(Some);
    }
    let routes = [Route::Ptx, Route::OpenClC, Route::Spirv, Route::Simulator];
    let unknown = || {
        let known = routes.map(|route| format!("`{route}`")).join(", ");
        Error::DeviceChoice(format!("{ROUTE_VARIABLE} is `{wanted}`, but the routes are {known}, `amd-il`, `vliw`"))
    };
    routes.into_iter().find(|route| route.to_string() == wanted).map(Some).ok_or_else(unknown)
}

/// The driver that the environment asks for, which has some device.
fn driver_setting() -> Result<Option<DriverKind>> {
    let Some(wanted) = setting(DRIVER_VARIABLE) else { return Ok(None) };
    let refused = |reason: String| Error::DeviceChoice(format!("{DRIVER_VARIABLE} is `{wanted}`, but {reason}"));
    let Some(driver) = DRIVERS.into_iter().find(|driver| driver.to_string() == wanted) else {
        let known = DRIVERS.map(|driver| format!("`{driver}`")).join(", ");
        return Err(refused(format!("the drivers are {known}")));
    };
    if devices_of(driver).is_empty() {
        return Err(refused(why_none(driver)));
    }
    Ok(Some(driver))
}

/// Best first. This loads the driver.
fn devices_of(driver: DriverKind) -> Vec<&'static dyn Hardware> {
    match driver {
        DriverKind::Cuda => libcuda::devices().iter().map(|device| device as &dyn Hardware).collect(),
        DriverKind::OpenCl => opencl::devices().iter().map(|device| device as &dyn Hardware).collect(),
        DriverKind::Vulkan => vulkan::devices(),
        DriverKind::Simulator => vec![simulator::hardware()],
    }
}

fn why_none(driver: DriverKind) -> String {
    match driver {
        DriverKind::Cuda => libcuda::why_no_devices().into(),
        DriverKind::Vulkan => vulkan::why_no_devices().into(),
        _ => format!("there is no OpenCL device. {OPENCL_ADVICE}"),
    }
}

/// The devices of the `forced` driver or else of all, best first. One that several drivers have comes once for each.
///
/// A driver is loaded only when its turn comes.
fn ranked(forced: Option<DriverKind>) -> impl Iterator<Item = &'static dyn Hardware> {
    let drivers = move || DRIVERS.into_iter().filter(move |&it| forced.is_none_or(|forced| forced == it));
    let is_gpu = |hardware: &&dyn Hardware| hardware.identity().kind == DeviceKind::Gpu;
    // Vulkan on a CPU is for tests, and is used only if it is asked for.
    let wants_software = forced.is_some() || setting(ROUTE_VARIABLE) == Some(Route::Spirv.to_string());
    // Each driver's own order is kept, since it may rank an accelerator below its CPUs.
    let leading_gpus = drivers().flat_map(move |driver| devices_of(driver).into_iter().take_while(is_gpu));
    let with_others = drivers().filter(move |&driver| wants_software || driver != DriverKind::Vulkan);
    leading_gpus.chain(with_others.flat_map(move |driver| devices_of(driver).into_iter().skip_while(is_gpu)))
}

/// Whether they are one physical device.
fn is_same(first: &dyn Hardware, second: &dyn Hardware) -> bool {
    let (first, second) = (first.identity(), second.identity());
    let are_twins = first.driver_kind != second.driver_kind && first.uuid.is_some() && first.uuid == second.uuid;
    are_twins || std::ptr::eq(first, second)
}

/// `hardware` as each driver has it, best first.
fn by_each_driver(hardware: &'static dyn Hardware) -> Vec<&'static dyn Hardware> {
    // With nothing to know it by, no other driver need be loaded.
    if hardware.identity().uuid.is_none() {
        return vec![hardware];
    }
    ranked(None).filter(|&other| is_same(hardware, other)).collect()
}

fn own_way(hardware: &'static dyn Hardware, route: Route) -> Option<Way> {
    hardware.ways().iter().copied().find(|way| way.route == route)
}

fn can_take(hardware: &'static dyn Hardware, route: Route) -> bool {
    hardware.takes(route) || catalyst::can_take(hardware, route)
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
fn is_meant(hardware: &'static dyn Hardware, wanted: &str) -> bool {
    let identity = hardware.identity();
    match wanted {
        "gpu" => identity.kind == DeviceKind::Gpu,
        "cpu" => identity.kind == DeviceKind::Cpu,
        part => identity.name.to_lowercase().contains(part),
    }
}

fn no_such_device(wanted: &str, driver: Option<DriverKind>) -> Error {
    let mut message = format!("{DEVICE_VARIABLE} is `{wanted}`, which matches none of these devices:");
    let mut listed: Vec<&dyn Hardware> = Vec::new();
    for hardware in ranked(driver) {
        if !listed.iter().any(|&earlier| is_same(earlier, hardware)) {
            message += &format!("\n  {} ({})", hardware.identity().name, hardware.identity().kind);
            listed.push(hardware);
        }
    }
    if driver.is_none() && listed.len() == 1 {
        message += &format!("\n{OPENCL_ADVICE}");
    }
    Error::DeviceChoice(message)
}

/// Opens `hardware` for `route`. If its driver fails to, another driver of the same device is tried.
fn open_by_any_driver(hardware: &'static dyn Hardware, route: Option<Route>) -> Result<Device> {
    open(hardware, route).or_else(|error| {
        let is_able = |&other: &&'static dyn Hardware| route.is_none_or(|route| can_take(other, route));
        let later = by_each_driver(hardware).into_iter().skip_while(|&it| !std::ptr::addr_eq(it, hardware)).skip(1);
        let Some(device) = later.filter(is_able).find_map(|other| open(other, route).ok()) else { return Err(error) };
        log::warn!(target: "amdil", "{} is used through {}, since {error}", device.name(), device.driver_kind());
        Ok(device)
    })
}

impl Device {
    /// The best device: a GPU, else an OpenCL CPU, else the simulator. A GPU is used through CUDA, else OpenCL, else Vulkan.
    ///
    /// The environment variable `AMDIL_DEVICE` overrides the choice with `gpu`, `cpu`, `sim` or part of a name.
    /// `AMDIL_DRIVER` sets the [`DriverKind`], and `AMDIL_ROUTE` the [`Route`]. Each call opens a new `Device`, with a
    /// queue and buffers of its own.
    pub fn best() -> Result<Device> {
        // A misspelt route is reported before any driver is loaded.
        let on_simulator = route_setting(simulator::hardware())?;
        let wanted = setting(DEVICE_VARIABLE).unwrap_or_default();
        if wanted == "sim" {
            return open(simulator::hardware(), on_simulator);
        }
        let driver = driver_setting()?;
        let mut first = None;
        for hardware in ranked(driver).filter(|&hardware| is_meant(hardware, &wanted)) {
            let route = route_setting(hardware)?;
            if route.is_none_or(|route| can_take(hardware, route)) {
                return if driver.is_some() { open(hardware, route) } else { open_by_any_driver(hardware, route) };
            }
            first.get_or_insert(hardware);
        }
        // None takes the route, and opening the first says why.
        let first = first.ok_or_else(|| no_such_device(&wanted, driver))?;
        open(first, route_setting(first)?)
    }

    /// Every device that opens, best first, each by its best driver. The simulator is always last.
    ///
    /// `AMDIL_DRIVER` leaves out the devices of other drivers. `AMDIL_ROUTE` applies to those that can take it.
    pub fn all() -> Result<Vec<Device>> {
        let real = ranked(driver_setting()?).filter(|hardware| hardware.identity().kind != DeviceKind::Simulator);
        let found: Vec<_> = real.chain([simulator::hardware()]).collect();
        let mut devices: Vec<Device> = Vec::new();
        for (at, &hardware) in found.iter().enumerate() {
            if devices.iter().any(|device| is_same(device.hardware(), hardware)) {
                continue;
            }
            let wanted = route_setting(hardware)?;
            let route = wanted.filter(|&route| can_take(hardware, route));
            let takes_it = |&later: &&'static dyn Hardware| {
                is_same(hardware, later) && wanted.is_some_and(|it| can_take(later, it))
            };
            if route.is_none() && found[at + 1..].iter().any(takes_it) {
                continue;
            }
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

    /// The drivers that have its hardware, the default first. An NVIDIA GPU has CUDA and, but for WSL2, OpenCL and Vulkan.
    pub fn drivers(&self) -> Vec<DriverKind> {
        by_each_driver(self.hardware()).into_iter().map(|hardware| hardware.identity().driver_kind).collect()
    }

    /// A new `Device` on the same hardware, through `driver`.
    pub fn with_driver(&self, driver: DriverKind) -> Result<Device> {
        open(self.hardware_by(driver)?, None)
    }

    fn hardware_by(&self, driver: DriverKind) -> Result<&'static dyn Hardware> {
        let devices = devices_of(driver);
        devices.iter().copied().find(|&other| is_same(self.hardware(), other)).ok_or_else(|| {
            let reason = if devices.is_empty() { why_none(driver) } else { "that driver does not list it".into() };
            Error::DeviceChoice(format!("{} cannot be used through `{driver}`: {reason}", self.name()))
        })
    }

    /// The targets that its hardware takes through its driver, the default first. The simulator needs none.
    pub fn targets(&self) -> Vec<Target> {
        self.hardware().ways().iter().filter_map(|way| way.target).collect()
    }

    /// A new `Device` on the same hardware whose kernels are written for `target`, and never for another.
    ///
    /// It keeps its driver unless only another takes the target. PTX may be for an older architecture than the chip's.
    /// Any form of OpenCL C, or of SPIR-V that is not among its [targets](Self::targets), gives the one that the driver needs.
    pub fn with_target(&self, target: Target) -> Result<Device> {
        let refused = |what: String| Error::DeviceChoice(format!("{} cannot take {what}", self.name()));
        if let Some(&way) = self.hardware().ways().iter().find(|way| way.target == Some(target)) {
            return open_way(self.hardware(), way);
        }
        if target.is_opencl_c() {
            return self.with_route(Route::OpenClC);
        }
        if target.name() == Route::Spirv.to_string() {
            return self.with_route(Route::Spirv);
        }
        if let Some(route) = catalyst::route_to(target) {
            return self.with_route(route);
        }
        let wanted = target.ptx_options().ok_or_else(|| refused(target.to_string()))?;
        let hardware = if wanted.is_for_cuda() { self.hardware_by(DriverKind::Cuda)? } else { self.hardware() };
        let own = own_way(hardware, Route::Ptx).and_then(|way| way.target?.ptx_options());
        let Some(own) = own.filter(|own| own.architecture() >= wanted.architecture()) else {
            return Err(refused(format!("PTX for sm_{}", wanted.architecture())));
        };
        let options = if own.is_for_cuda() { wanted.for_cuda() } else { wanted };
        open_way(hardware, Way { route: Route::Ptx, target: Some(Target::PtxWith(options)) })
    }

    /// A new `Device` on the same hardware that takes `route`, through another driver if its own cannot.
    /// [`with_target`](Self::with_target) can say more.
    pub fn with_route(&self, route: Route) -> Result<Device> {
        let own = self.hardware();
        if can_take(own, route) {
            return open(own, Some(route));
        }
        // If none takes it, opening its own says why.
        let able = by_each_driver(own).into_iter().find(|&other| can_take(other, route));
        open(able.unwrap_or(own), Some(route))
    }
}
