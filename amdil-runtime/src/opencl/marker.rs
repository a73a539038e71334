//! A signal in an OpenCL queue.

use super::calls::Event;
use super::hardware::OpenClDevice;
use crate::driver::fork;
use crate::error::Result;
use crate::signal::Signal;

pub(super) struct Marker {
    pub device: &'static OpenClDevice,
    pub event: Event,
}

impl Signal for Marker {
    fn wait(&self) -> Result<()> {
        fork::require_parent(&self.device.identity)?;
        self.event.wait().map_err(|status| self.device.error("wait for its work", status))
    }

    fn has_fired(&self) -> bool {
        !fork::has_happened() && self.event.has_ended()
    }
}
