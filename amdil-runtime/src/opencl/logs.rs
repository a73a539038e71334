//! The logs of launches that have `PRINT` and have not been shown.

use std::sync::{Arc, Mutex};

use amdil_core::lower::LOG_WORDS;

use super::Entry;
use super::driver::{Memory, Outcome, Queue};
use crate::lock;

/// Logs that may be waiting at once. One more launch waits for them.
const KEPT: usize = 64;

#[derive(Default)]
pub(super) struct Logs(Mutex<Vec<(Arc<Entry>, Memory)>>);

impl Logs {
    pub fn is_full(&self) -> bool {
        lock(&self.0).len() >= KEPT
    }

    pub fn add(&self, kernel: Arc<Entry>, log: Memory) {
        lock(&self.0).push((kernel, log));
    }

    /// Waits for each launch and prints its lines.
    pub fn show(&self, queue: &Queue) -> Outcome<()> {
        for (entry, log) in lock(&self.0).drain(..) {
            let mut words = vec![0; LOG_WORDS];
            queue.read(&log, 0, bytemuck::cast_slice_mut(&mut words))?;
            entry.lowered().into_iter().for_each(|lowered| crate::show(&lowered.read_log(&words)));
        }
        Ok(())
    }
}
