//! The logs of launches that have `PRINT` and have not been shown.

use std::sync::{Arc, Mutex};

use amdil_core::lower::LOG_WORDS;

use super::Driver;
use super::kernels::Built;
use crate::error::Result;
use crate::queue;
use crate::sync::lock;

/// Logs that may be waiting at once. One more launch waits for them.
const KEPT: usize = 64;

pub(super) struct Logs<D: Driver>(Mutex<Vec<Log<D>>>);

struct Log<D: Driver> {
    kernel: Arc<Built<D>>,
    words: D::Memory,
}

impl<D: Driver> Logs<D> {
    pub fn new() -> Logs<D> {
        Logs(Mutex::default())
    }

    /// An empty log for a launch that is about to be queued.
    pub fn prepare(&self, driver: &D) -> Result<D::Memory> {
        if lock(&self.0).len() >= KEPT {
            self.show(driver)?;
        }
        let words = driver.allocate(4 * LOG_WORDS)?;
        driver.zero(&words)?;
        Ok(words)
    }

    pub fn add(&self, kernel: Arc<Built<D>>, words: D::Memory) {
        lock(&self.0).push(Log { kernel, words });
    }

    /// Waits for each launch and prints its lines.
    pub fn show(&self, driver: &D) -> Result<()> {
        for log in lock(&self.0).drain(..) {
            let mut words = vec![0; LOG_WORDS];
            driver.read(&log.words, 0, bytemuck::cast_slice_mut(&mut words))?;
            queue::show(&log.kernel.lowered.read_log(&words));
        }
        Ok(())
    }
}
