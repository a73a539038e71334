//! How far a queue has got. Its batches are numbered from 1, and a semaphore holds the number of the last that has ended.

use std::any::Any;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use ash::vk;

use super::Outcome;
use super::context::Context;
use crate::driver::fork;
use crate::error::Result;
use crate::signal::Signal;

/// A wait looks this often whether its batch was refused, and so will never end.
const PATIENCE_NANOSECONDS: u64 = 100_000_000;

pub(super) struct Timeline {
    pub context: &'static Context,
    pub semaphore: vk::Semaphore,
    /// The number of the latest batch, which may not have been submitted yet.
    pub latest: AtomicU64,
    /// Set if a batch could not be submitted. No later one is.
    pub failure: OnceLock<vk::Result>,
}

/// The end of one batch.
#[derive(Clone)]
pub(super) struct Point {
    pub timeline: Arc<Timeline>,
    pub batch: u64,
}

impl Timeline {
    pub fn new(context: &'static Context) -> Outcome<Arc<Timeline>> {
        let mut kind = vk::SemaphoreTypeCreateInfo::default().semaphore_type(vk::SemaphoreType::TIMELINE);
        let request = vk::SemaphoreCreateInfo::default().push_next(&mut kind);
        // SAFETY: the device has timeline semaphores.
        let semaphore = unsafe { context.functions.create_semaphore(&request, None) }?;
        Ok(Arc::new(Timeline { context, semaphore, latest: AtomicU64::new(0), failure: OnceLock::new() }))
    }

    /// The point after all that has been recorded.
    pub fn end(self: &Arc<Timeline>) -> Point {
        Point { timeline: self.clone(), batch: self.latest.load(Ordering::Acquire) }
    }
}

impl Drop for Timeline {
    fn drop(&mut self) {
        if !fork::has_happened() {
            // SAFETY: each batch that signals it or waits for it keeps it alive.
            unsafe { self.context.functions.destroy_semaphore(self.semaphore, None) };
        }
    }
}

impl Point {
    /// The point that a signal of a Vulkan queue is.
    pub fn of(signal: &dyn Signal) -> Option<&Point> {
        (signal as &dyn Any).downcast_ref()
    }

    /// Waits for up to so many `nanoseconds`, and says whether it has been passed.
    fn is_passed_within(&self, nanoseconds: u64) -> Outcome<bool> {
        let (semaphores, values) = ([self.timeline.semaphore], [self.batch]);
        let request = vk::SemaphoreWaitInfo::default().semaphores(&semaphores).values(&values);
        // SAFETY: the semaphore is live.
        match unsafe { self.timeline.context.functions.wait_semaphores(&request, nanoseconds) } {
            Ok(()) => Ok(true),
            Err(vk::Result::TIMEOUT) => self.timeline.failure.get().map_or(Ok(false), |&status| Err(status)),
            Err(status) => Err(status),
        }
    }

    pub fn reach(&self) -> Outcome<()> {
        while !self.is_passed_within(PATIENCE_NANOSECONDS)? {}
        Ok(())
    }
}

impl Signal for Point {
    fn wait(&self) -> Result<()> {
        let device = self.timeline.context.device;
        fork::require_parent(&device.identity)?;
        self.reach().map_err(|status| device.error("wait for its work", status))
    }

    fn has_fired(&self) -> bool {
        // After a refusal the earlier batches may still be running, but a lost device runs none.
        // SAFETY: the semaphore is live.
        let ended = || unsafe { self.timeline.context.functions.get_semaphore_counter_value(self.timeline.semaphore) };
        fork::has_happened() || ended().map_or(true, |ended| ended >= self.batch)
    }
}
