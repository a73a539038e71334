//! What `catalyst` is without the feature `amd`: no device takes its routes.

use crate::argument::Owner;
use crate::error::{Error, Result};
use crate::hardware::{Hardware, Way};
use crate::limits::Limits;
use crate::queue::Queue;
use crate::route::Route;
use crate::target::Target;

pub mod exports {}

pub fn route(name: &str, _chip: Option<&str>, _: &'static dyn Hardware) -> Result<Route> {
    Err(Error::DeviceChoice(format!(
        "the route `{name}` needs amdil's feature `amd`: run `cargo add amdil --features amd`"
    )))
}

pub fn route_to(_: Target) -> Option<Route> {
    None
}

pub fn can_take(_: &'static dyn Hardware, _: Route) -> bool {
    false
}

/// There is never one.
pub enum Plan {}

impl Plan {
    pub fn new(_: &'static dyn Hardware, _: Route) -> Result<Option<Plan>> {
        Ok(None)
    }

    pub fn way(&self) -> Way {
        match *self {}
    }

    pub fn limits(&self) -> Limits {
        match *self {}
    }

    pub fn open(&self, _: Owner) -> Result<Box<dyn Queue>> {
        match *self {}
    }
}
