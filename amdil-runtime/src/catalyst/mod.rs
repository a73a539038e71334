//! AMD's Catalyst routes: all that the runtime knows of the `amdil-catalyst` crate. `absent.rs` takes its place
//! without the feature `amd`.

mod dispatch;
mod modules;
mod stand_in;

use amdil_catalyst::Chip;
use stand_in::StandIn;

use crate::argument::Owner;
use crate::error::{Error, Result};
use crate::hardware::{DriverKind, Hardware, Way};
use crate::limits::{Limits, MatrixUnits};
use crate::queue::Queue;
use crate::route::Route;
use crate::target::Target;

pub mod exports {
    #[doc(hidden)]
    pub use amdil_catalyst as amd;
    pub use amdil_catalyst::Chip;

    pub use crate::module::IlSetup;
}

impl From<amdil_catalyst::Error> for Error {
    fn from(error: amdil_catalyst::Error) -> Error {
        match error {
            amdil_catalyst::Error::Binary(reason) => Error::Binary(reason),
            amdil_catalyst::Error::Source(errors) => Error::Source(errors),
            amdil_catalyst::Error::NoSuchKernel(problem) => Error::NoSuchKernel(problem),
        }
    }
}

/// The chip that `hardware` is, if its driver is Catalyst.
fn own_chip(hardware: &'static dyn Hardware) -> Option<Chip> {
    hardware.identity().amd_name.as_ref()?.parse().ok()
}

/// The route called `name`, for the `chip` that the environment names, or else for that of `hardware`.
pub fn route(name: &str, chip: Option<&str>, hardware: &'static dyn Hardware) -> Result<Route> {
    let named = chip.map(str::parse).transpose();
    let named = named.map_err(|problem| Error::DeviceChoice(format!("AMDIL_CHIP is wrong: {problem}")))?;
    let chip = named.or(own_chip(hardware)).unwrap_or(Chip::CYPRESS);
    Ok(if name == "vliw" { Route::Vliw(chip) } else { Route::AmdIl(chip) })
}

/// The route that gives a device `target`, if that is one of Catalyst's.
pub fn route_to(target: Target) -> Option<Route> {
    match target {
        Target::AmdIl(chip) => Some(Route::AmdIl(chip)),
        Target::Vliw(chip) => Some(Route::Vliw(chip)),
        _ => None,
    }
}

/// Any device can run IL that has been read back. Machine code needs its own chip, or the simulator.
pub fn can_take(hardware: &'static dyn Hardware, route: Route) -> bool {
    match route {
        Route::AmdIl(_) => true,
        Route::Vliw(chip) => {
            hardware.identity().driver_kind == DriverKind::Simulator || own_chip(hardware) == Some(chip)
        }
        Route::Ptx | Route::OpenClC | Route::Spirv | Route::Simulator => false,
    }
}

/// How some hardware takes one of these routes.
pub struct Plan {
    hardware: &'static dyn Hardware,
    route: Route,
    target: Target,
    chip: Chip,
}

impl Plan {
    /// `None` if `hardware` cannot take `route`.
    pub fn new(hardware: &'static dyn Hardware, route: Route) -> Result<Option<Plan>> {
        let (target, chip) = match route {
            Route::AmdIl(chip) => (Target::AmdIl(chip), chip),
            Route::Vliw(chip) => {
                chip.require_vliw().map_err(Error::DeviceChoice)?;
                (Target::Vliw(chip), chip)
            }
            Route::Ptx | Route::OpenClC | Route::Spirv | Route::Simulator => return Ok(None),
        };
        Ok(can_take(hardware, route).then_some(Plan { hardware, route, target, chip }))
    }

    pub fn way(&self) -> Way {
        Way { route: self.route, target: Some(self.target) }
    }

    fn is_native(&self) -> bool {
        own_chip(self.hardware) == Some(self.chip)
    }

    /// What the hardware's own driver is given. One that stands in for the chip is given its default.
    fn given(&self) -> Option<Target> {
        if self.is_native() { Some(self.target) } else { self.hardware.ways()[0].target }
    }

    /// What both the hardware and the chip have.
    pub fn limits(&self) -> Limits {
        let (limits, chip) = (self.hardware.limits(self.given()), self.chip);
        Limits {
            group_size: limits.group_size.min(Chip::GROUP_SIZE),
            group: limits.group.map(|size| size.min(Chip::GROUP_SIZE)),
            lds_bytes: limits.lds_bytes.min(Chip::LDS_BYTES),
            buffer_bytes: limits.buffer_bytes.min(if chip.is_64_bit() { u64::MAX } else { Chip::SHORT_REACH }),
            image_size: [1 << 14; 2],
            has_matrix_units: false,
            has_tile_copies: false,
            matrix_units: MatrixUnits::default(),
            has_f64: limits.has_f64 && chip.has_doubles(),
            has_64_bit_atomics: limits.has_64_bit_atomics && chip.has_64_bit_atomics(),
            ..limits
        }
    }

    pub fn open(&self, owner: Owner) -> Result<Box<dyn Queue>> {
        let queue = self.hardware.open(owner, self.given(), None)?;
        if self.is_native() {
            return Ok(queue);
        }
        Ok(Box::new(StandIn::new(queue, owner, self.target, self.hardware.identity().kind, self.limits())))
    }
}
