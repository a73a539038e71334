//! The fault record: a few words on the device, which the first work-item to fail a check fills in.

use amdil_core::fault::Fault;
use amdil_core::lower::RECORD_WORDS;

use super::Driver;
use super::kernels::Kernels;
use crate::error::Result;
use crate::hardware::Identity;

pub(super) struct FaultRecord<D: Driver> {
    pub words: D::Memory,
}

impl<D: Driver> FaultRecord<D> {
    pub fn new(driver: &D) -> Result<FaultRecord<D>> {
        let record = FaultRecord { words: driver.allocate(4 * RECORD_WORDS)? };
        record.clear(driver)?;
        Ok(record)
    }

    pub fn clear(&self, driver: &D) -> Result<()> {
        driver.zero(&self.words)
    }

    /// Waits for all work, and gives the fault that any of `kernels` has recorded.
    pub fn read(&self, driver: &D, kernels: &Kernels<D>, device: &Identity) -> Result<Option<Fault>> {
        let mut words = [0; RECORD_WORDS];
        driver.read(&self.words, 0, bytemuck::bytes_of_mut(&mut words))?;
        let id = words[0];
        if id == 0 {
            return Ok(None);
        }
        let fault = kernels.with_id(id).and_then(|built| built.lowered.read_fault(&built.kernel.checked, &words));
        let reason = "the fault record was overwritten, most likely by an `.unchecked` access";
        fault.map(Some).ok_or_else(|| device.refusal("keep its memory whole", reason, None))
    }
}
