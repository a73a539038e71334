//! Which device and route to use: the ranking, and the environment's say in it.

use std::fmt;

#[cfg(feature = "amd")]
use crate::Chip;
use crate::opencl::{self, Hardware};
use crate::{Device, DeviceKind, Error, Result, Target};

const DEVICE_VARIABLE: &str = "AMDIL_DEVICE";
const ROUTE_VARIABLE: &str = "AMDIL_ROUTE";
const OPENCL_ADVICE: &str = "For a faster device, install an OpenCL driver: your GPU's, or PoCL for the CPU \
                             (`apt install ocl-icd-libopencl1 pocl-opencl-icd` on Debian and Ubuntu).";
pub(crate) const SIMULATOR_NAME: &str = "amdil simulator";

/// The variable's value in lower case, unless it is blank.
fn setting(variable: &str) -> Option<String> {
    Some(std::env::var_os(variable)?.to_string_lossy().trim().to_lowercase()).filter(|value| !value.is_empty())
}

/// How kernels reach a device. It displays as `AMDIL_ROUTE` spells it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Route {
    /// PTX, loaded as an OpenCL binary. NVIDIA GPUs take this by default.
    Ptx,
    /// OpenCL C, which every OpenCL device takes.
    OpenClC,
    /// The simulator runs the checked kernel itself.
    Simulator,
    /// AMD IL in an OpenCL binary. That chip's Catalyst driver loads it, which has never been tried. Any other device
    /// reads the binary back and runs its IL.
    #[cfg(feature = "amd")]
    AmdIl(Chip),
    /// The machine code of Cypress or Cayman in an OpenCL binary. That chip's Catalyst driver loads it, which has never
    /// been tried. The simulator reads the binary back and runs its code.
    #[cfg(feature = "amd")]
    Vliw(Chip),
}

impl Route {
    /// What it makes of a kernel.
    pub(crate) fn target(self) -> Option<Target> {
        match self {
            Route::Ptx => Some(Target::Ptx),
            Route::OpenClC => Some(Target::OpenClC),
            Route::Simulator => None,
            #[cfg(feature = "amd")]
            Route::AmdIl(chip) => Some(Target::AmdIl(chip)),
            #[cfg(feature = "amd")]
            Route::Vliw(chip) => Some(Target::Vliw(chip)),
        }
    }
}

impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.target().map_or("sim", Target::name))
    }
}

/// The route that the environment asks of `hardware`.
fn route_setting(hardware: Option<&Hardware>) -> Result<Option<Route>> {
    let Some(wanted) = setting(ROUTE_VARIABLE) else { return Ok(None) };
    if wanted == "amd-il" || wanted == "vliw" {
        return amd_route(&wanted, hardware).map(Some);
    }
    let routes = [Route::Ptx, Route::OpenClC, Route::Simulator];
    let unknown = || {
        let known = routes.map(|route| format!("`{route}`")).join(", ");
        Error::DeviceChoice(format!("{ROUTE_VARIABLE} is `{wanted}`, but the routes are {known}, `amd-il`, `vliw`"))
    };
    routes.into_iter().find(|route| route.to_string() == wanted).map(Some).ok_or_else(unknown)
}

#[cfg(feature = "amd")]
fn amd_route(name: &str, hardware: Option<&Hardware>) -> Result<Route> {
    const CHIP_VARIABLE: &str = "AMDIL_CHIP";
    let named = setting(CHIP_VARIABLE).map(|name| name.parse()).transpose();
    let named = named.map_err(|problem| Error::DeviceChoice(format!("{CHIP_VARIABLE} is wrong: {problem}")))?;
    let chip = named.or(hardware.and_then(|hardware| hardware.chip)).unwrap_or(Chip::CYPRESS);
    Ok(if name == "vliw" { Route::Vliw(chip) } else { Route::AmdIl(chip) })
}

#[cfg(not(feature = "amd"))]
fn amd_route(name: &str, _: Option<&Hardware>) -> Result<Route> {
    Err(Error::DeviceChoice(format!(
        "the route `{name}` needs amdil's feature `amd`: run `cargo add amdil --features amd`"
    )))
}

/// Every OpenCL device, best first, and then `None` for the simulator.
fn ranked() -> impl Iterator<Item = Option<&'static Hardware>> {
    opencl::hardware().iter().map(Some).chain([None])
}

fn name_and_kind(hardware: Option<&Hardware>) -> (&str, DeviceKind) {
    hardware.map_or((SIMULATOR_NAME, DeviceKind::Simulator), |hardware| (&hardware.name, hardware.kind))
}

/// The routes of its own that a device has, its default first.
pub(crate) fn routes(hardware: Option<&Hardware>) -> &'static [Route] {
    hardware.map_or(&[Route::Simulator], Hardware::routes)
}

fn takes(hardware: Option<&Hardware>, route: Route) -> bool {
    match route {
        #[cfg(feature = "amd")]
        Route::AmdIl(_) => true,
        #[cfg(feature = "amd")]
        Route::Vliw(chip) => hardware.is_none_or(|hardware| hardware.chip == Some(chip)),
        _ => routes(hardware).contains(&route),
    }
}

pub(crate) fn open(hardware: Option<&'static Hardware>, wanted: Option<Route>) -> Result<Device> {
    let routes = routes(hardware);
    let route = wanted.unwrap_or(routes[0]);
    #[cfg(feature = "amd")]
    if let Route::Vliw(chip) = route {
        chip.require_vliw().map_err(Error::DeviceChoice)?;
    }
    if !takes(hardware, route) {
        let own = routes.iter().map(|route| format!("`{route}`")).collect::<Vec<_>>().join(" or ");
        let name = name_and_kind(hardware).0;
        return Err(Error::DeviceChoice(format!("{name} cannot take the route `{route}`, only {own}")));
    }
    Device::on(hardware, wanted)
}

impl Device {
    /// The best device: a GPU, else an OpenCL CPU, else the simulator.
    ///
    /// The environment variable `AMDIL_DEVICE` overrides the choice with `gpu`, `cpu`, `sim` or part of a name.
    /// `AMDIL_ROUTE` sets the [`Route`]. Each call opens a new `Device`, with a queue and buffers of its own.
    pub fn best() -> Result<Device> {
        let route = route_setting(None)?;
        let wanted = setting(DEVICE_VARIABLE);
        if wanted.as_deref() == Some("sim") {
            return open(None, route);
        }
        let is_wanted = |hardware: &Option<&Hardware>| match (wanted.as_deref(), name_and_kind(*hardware)) {
            (None, _) => true,
            (Some("gpu"), (_, kind)) => kind == DeviceKind::Gpu,
            (Some("cpu"), (_, kind)) => kind == DeviceKind::Cpu,
            (Some(part), (name, _)) => name.to_lowercase().contains(part),
        };
        // Where no chip is named, each device has its own.
        let takes_route = |&hardware: &Option<&Hardware>| {
            route_setting(hardware).is_ok_and(|it| it.is_none_or(|route| takes(hardware, route)))
        };
        if let Some(hardware) = ranked().filter(is_wanted).find(takes_route).or_else(|| ranked().find(is_wanted)) {
            return open(hardware, route_setting(hardware)?);
        }
        let present: Vec<_> = ranked().map(name_and_kind).map(|(name, kind)| format!("\n  {name} ({kind})")).collect();
        let advice = if present.len() == 1 { format!("\n{OPENCL_ADVICE}") } else { String::new() };
        Err(Error::DeviceChoice(format!(
            "{DEVICE_VARIABLE} is `{}`, which matches none of these devices:{}{advice}",
            wanted.unwrap_or_default(),
            present.concat()
        )))
    }

    /// Every device that opens, best first. The simulator is always last.
    ///
    /// `AMDIL_ROUTE` applies to those that can take it.
    pub fn all() -> Result<Vec<Device>> {
        let open = |hardware| {
            let device = open(hardware, route_setting(hardware)?.filter(|&route| takes(hardware, route)));
            Ok(device.inspect_err(|error| log::warn!(target: "amdil", "a device is passed over: {error}")).ok())
        };
        ranked().map(open).filter_map(Result::transpose).collect()
    }
}
