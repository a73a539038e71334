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
    /// Which command of the queue its launch is.
    command: u64,
    kernel: Arc<Built<D>>,
    words: D::Memory,
}

impl<D: Driver> Logs<D> {
    pub fn new() -> Logs<D> {
        Logs(Mutex::default())
    }

    pub fn is_empty(&self) -> bool {
        lock(&self.0).is_empty()
    }

    pub fn is_full(&self) -> bool {
        lock(&self.0).len() >= KEPT
    }

    pub fn allocate(&self, driver: &D) -> Result<D::Memory> {
        let words = driver.allocate(4 * LOG_WORDS)?;
        driver.zero(&words)?;
        Ok(words)
    }

    pub fn add(&self, command: u64, kernel: Arc<Built<D>>, words: D::Memory) {
        lock(&self.0).push(Log { command, kernel, words });
    }

    /// Prints the lines of the launches among the first `ended` commands.
    pub fn show(&self, driver: &D, ended: u64) -> Result<()> {
        let mut logs = lock(&self.0);
        let ready = logs.partition_point(|log| log.command <= ended);
        for log in logs.drain(..ready) {
            let mut words = vec![0; LOG_WORDS];
            driver.read_aside(&log.words, bytemuck::cast_slice_mut(&mut words))?;
            queue::show(&log.kernel.lowered.read_log(&words));
        }
        Ok(())
    }
}
