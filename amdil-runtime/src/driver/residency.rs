//! How many groups a resident kernel is offered.

use amdil_core::lower::RESIDENT_GROUPS;

use crate::hardware::DeviceKind;
use crate::limits::Limits;

#[derive(Clone, Copy)]
pub(crate) struct Residency {
    /// The groups to launch. Those that find themselves running together do the work.
    pub groups: u32,
    /// How many times the first group looks in vain for another before it starts without it.
    pub idle_polls: u32,
}

impl Residency {
    /// For groups of `size` on a device whose driver does not say how many it can run together.
    pub fn guess(kind: DeviceKind, limits: &Limits, size: u32) -> Residency {
        const ALONE: Residency = Residency { groups: 1, idle_polls: 0 };
        if !(limits.has_device_fence && limits.has_group_progress) {
            return ALONE;
        }
        let offered = |groups: u32| groups.clamp(1, RESIDENT_GROUPS);
        match kind {
            // No GPU runs more than 2,048 work-items or 32 groups on one unit. A look takes about a microsecond.
            DeviceKind::Gpu => {
                Residency { groups: offered(limits.compute_units * (2048 / size).min(32)), idle_polls: 16 }
            }
            // A look takes a hundredth of that, and the other threads may have to wake first.
            DeviceKind::Cpu => Residency { groups: offered(limits.compute_units), idle_polls: 50_000 },
            // A group that waits in a loop of IL would run into the step limit.
            DeviceKind::Simulator => ALONE,
        }
    }
}
