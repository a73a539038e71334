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
        Ok(FaultRecord { words: driver.allocate_aside(4 * RECORD_WORDS)? })
    }

    /// It waits, so that no other queue can see the old record.
    pub fn clear(&self, driver: &D) -> Result<()> {
        driver.zero(&self.words)?;
        driver.finish()
    }

    /// Waits for all work in the queue, and says whether a work-item has begun to write the record.
    pub fn is_claimed_at_end(&self, driver: &D) -> Result<bool> {
        let mut kernel = [0; 4];
        driver.read(&self.words, 0, &mut kernel)?;
        Ok(kernel != [0; 4])
    }

    /// The same without the wait.
    pub fn is_claimed_now(&self, driver: &D) -> Result<bool> {
        let mut kernel = [0; 4];
        driver.read_aside(&self.words, &mut kernel)?;
        Ok(kernel != [0; 4])
    }

    /// The fault that any of `kernels` has recorded. Their launches must have ended.
    pub fn read(&self, driver: &D, kernels: &Kernels<D>, device: &Identity) -> Result<Option<Fault>> {
        let mut words = [0; RECORD_WORDS];
        driver.read_aside(&self.words, bytemuck::bytes_of_mut(&mut words))?;
        let id = words[0];
        if id == 0 {
            return Ok(None);
        }
        let fault = kernels.with_id(id).and_then(|built| built.lowered.read_fault(&built.kernel.checked, &words));
        let reason = "the fault record was overwritten, most likely by an `.unchecked` access";
        fault.map(Some).ok_or_else(|| device.refusal("keep its memory whole", reason, None))
    }
}
