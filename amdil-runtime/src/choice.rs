//! Which device and route to use: the ranking, and the environment's say in it.

use crate::opencl::{self, Hardware};
use crate::{Device, DeviceKind, Error, Result, Route};

const DEVICE_VARIABLE: &str = "AMDIL_DEVICE";
const ROUTE_VARIABLE: &str = "AMDIL_ROUTE";
pub(crate) const SIMULATOR_NAME: &str = "amdil simulator";

/// The variable's value in lower case, unless it is blank.
fn setting(variable: &str) -> Option<String> {
    Some(std::env::var_os(variable)?.to_string_lossy().trim().to_lowercase()).filter(|value| !value.is_empty())
}

fn route_setting() -> Result<Option<Route>> {
    let Some(wanted) = setting(ROUTE_VARIABLE) else { return Ok(None) };
    let routes = [Route::Ptx, Route::OpenClC, Route::Simulator];
    let unknown = || {
        let known = routes.map(|route| format!("`{route}`")).join(", ");
        Error::DeviceChoice(format!("{ROUTE_VARIABLE} is `{wanted}`, but the routes are {known}"))
    };
    routes.into_iter().find(|route| route.to_string() == wanted).map(Some).ok_or_else(unknown)
}

/// Every OpenCL device, best first, and then `None` for the simulator.
fn ranked() -> impl Iterator<Item = Option<&'static Hardware>> {
    opencl::hardware().iter().map(Some).chain([None])
}

fn name_and_kind(hardware: Option<&Hardware>) -> (&str, DeviceKind) {
    hardware.map_or((SIMULATOR_NAME, DeviceKind::Simulator), |hardware| (&hardware.name, hardware.kind))
}

/// The routes that a device can take, its default first.
fn routes(hardware: Option<&Hardware>) -> &'static [Route] {
    match hardware {
        None => &[Route::Simulator],
        Some(hardware) if hardware.takes_ptx => &[Route::Ptx, Route::OpenClC],
        Some(_) => &[Route::OpenClC],
    }
}

pub(crate) fn open(hardware: Option<&'static Hardware>, route: Option<Route>) -> Result<Device> {
    let routes = routes(hardware);
    let route = route.unwrap_or(routes[0]);
    if !routes.contains(&route) {
        let own = routes.iter().map(|route| format!("`{route}`")).collect::<Vec<_>>().join(" or ");
        let name = name_and_kind(hardware).0;
        return Err(Error::DeviceChoice(format!("{name} cannot take the route `{route}`, only {own}")));
    }
    hardware.map_or_else(|| Ok(Device::simulator()), |hardware| Device::on(hardware, route))
}

impl Device {
    /// The best device: a GPU, else an OpenCL CPU, else the simulator.
    ///
    /// The environment variable `AMDIL_DEVICE` overrides the choice with `gpu`, `cpu`, `sim` or part of a name.
    /// `AMDIL_ROUTE` sets the [`Route`]. Each call opens a new `Device`, with a queue and buffers of its own.
    pub fn best() -> Result<Device> {
        let route = route_setting()?;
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
        let takes_route = |hardware: &Option<&Hardware>| route.is_none_or(|route| routes(*hardware).contains(&route));
        if let Some(hardware) = ranked().filter(is_wanted).find(takes_route).or_else(|| ranked().find(is_wanted)) {
            return open(hardware, route);
        }
        let present: Vec<_> = ranked().map(name_and_kind).map(|(name, kind)| format!("\n  {name} ({kind})")).collect();
        let advice = if present.len() == 1 { format!("\n{}", Device::OPENCL_ADVICE) } else { String::new() };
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
        let route = route_setting()?;
        let open = |hardware| open(hardware, route.filter(|route| routes(hardware).contains(route))).ok();
        Ok(ranked().filter_map(open).collect())
    }

    /// How to get a device that is faster than the simulator, to show to a user who has none.
    pub const OPENCL_ADVICE: &str = "For a faster device, install an OpenCL driver: your GPU's, or PoCL for the CPU \
                                     (`apt install pocl-opencl-icd` on Debian and Ubuntu).";
}
