//! A device as it is found, before it is opened.

use std::fmt;

use crate::argument::Owner;
use crate::error::{Error, Result};
use crate::limits::Limits;
use crate::queue::Queue;
use crate::route::Route;
use crate::target::Target;

/// What sort of device this is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DeviceKind {
    /// A GPU or another accelerator.
    Gpu,
    /// A CPU, through an OpenCL or a Vulkan driver. It may be emulating an accelerator.
    Cpu,
    /// The built-in simulator.
    Simulator,
}

/// What owns a device's memory and queues. It displays as `AMDIL_DRIVER` spells it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DriverKind {
    /// Any driver that the system's OpenCL loader finds.
    OpenCl,
    /// The built-in simulator.
    Simulator,
    /// NVIDIA's CUDA driver.
    Cuda,
    /// Any driver that the system's Vulkan loader finds.
    Vulkan,
}

/// Who a device is.
pub(crate) struct Identity {
    pub name: String,
    pub kind: DeviceKind,
    /// The driver's name and version.
    pub driver: String,
    pub driver_kind: DriverKind,
    /// What every driver that has this device knows it by, if this one says.
    pub uuid: Option<[u8; 16]>,
    /// If its driver is AMD's, the name that a chip of the Catalyst era would have there.
    #[allow(dead_code, reason = "only the feature `amd` reads it")]
    pub amd_name: Option<String>,
}

/// One way to use some hardware.
#[derive(Clone, Copy)]
pub(crate) struct Way {
    pub route: Route,
    /// What the driver is given. The simulator needs nothing.
    pub target: Option<Target>,
}

/// One device as one driver has it. It lives as long as the process.
pub(crate) trait Hardware: Sync {
    fn identity(&self) -> &Identity;

    /// The ways of its own, the default first. Finding them may mean opening it.
    fn ways(&'static self) -> &'static [Way];

    /// Whether one of those is `route`.
    fn takes(&'static self, route: Route) -> bool {
        self.ways().iter().any(|way| way.route == route)
    }

    /// What it has when it is given `target`.
    fn limits(&self, target: Option<Target>) -> Limits;

    /// A new queue that is given `target`. A kernel that the driver refuses in that form is tried as `spare`.
    fn open(&'static self, owner: Owner, target: Option<Target>, spare: Option<Target>) -> Result<Box<dyn Queue>>;
}

impl Identity {
    /// The error for a driver that could not do `action`.
    pub fn refusal(&self, action: impl Into<String>, reason: impl Into<String>, status: Option<i32>) -> Error {
        Error::Driver { device: self.name.clone(), action: action.into(), reason: reason.into(), status }
    }

    /// The error for a driver that has too little memory to do `action`.
    pub fn shortage(&self, action: &str) -> Error {
        Error::OutOfMemory(format!("{} has too little memory to {action}; drop some buffers", self.name))
    }
}

impl fmt::Display for DeviceKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            DeviceKind::Gpu => "gpu",
            DeviceKind::Cpu => "cpu",
            DeviceKind::Simulator => "sim",
        })
    }
}

impl fmt::Display for DriverKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            DriverKind::Cuda => "cuda",
            DriverKind::OpenCl => "opencl",
            DriverKind::Vulkan => "vulkan",
            DriverKind::Simulator => "sim",
        })
    }
}
