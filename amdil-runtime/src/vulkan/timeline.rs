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
    pub refusal: OnceLock<Refusal>,
}

#[derive(Clone, Copy)]
pub(super) struct Refusal {
    pub batch: u64,
    pub status: vk::Result,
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
        Ok(Arc::new(Timeline { context, semaphore, latest: AtomicU64::new(0), refusal: OnceLock::new() }))
    }

    /// The number of the last batch that has ended.
    fn ended(&self) -> Outcome<u64> {
        // SAFETY: the semaphore is live.
        let ended = unsafe { self.context.functions.get_semaphore_counter_value(self.semaphore) }?;
        // Some drivers release the waiters of a lost device with a number that no batch has.
        if ended > self.latest.load(Ordering::Acquire) { Err(vk::Result::ERROR_DEVICE_LOST) } else { Ok(ended) }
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

    /// The status with which its batch, or an earlier one, was refused. It is then never passed.
    pub fn require_submitted(&self) -> Outcome<()> {
        let refusal = self.timeline.refusal.get().filter(|refusal| refusal.batch <= self.batch);
        refusal.map_or(Ok(()), |refusal| Err(refusal.status))
    }

    /// The last batch before it that can still run.
    fn last_to_run(&self) -> u64 {
        self.timeline.refusal.get().map_or(self.batch, |refusal| self.batch.min(refusal.batch - 1))
    }

    /// Waits until nothing before it is running. That is so after a refusal too, when it is an error.
    pub fn reach(&self) -> Outcome<()> {
        loop {
            let (semaphores, values) = ([self.timeline.semaphore], [self.last_to_run()]);
            let request = vk::SemaphoreWaitInfo::default().semaphores(&semaphores).values(&values);
            // SAFETY: the semaphore is live.
            match unsafe { self.timeline.context.functions.wait_semaphores(&request, PATIENCE_NANOSECONDS) } {
                // A wait may also succeed because the device is lost.
                Ok(()) => return self.timeline.ended().and_then(|_| self.require_submitted()),
                Err(vk::Result::TIMEOUT) => {}
                Err(status) => return Err(status),
            }
        }
    }
}

impl Signal for Point {
    fn wait(&self) -> Result<()> {
        let device = self.timeline.context.device;
        fork::require_parent(&device.identity)?;
        self.reach().map_err(|status| device.error("wait for its work", status))
    }

    fn has_fired(&self) -> bool {
        if fork::has_happened() {
            return true;
        }
        match self.timeline.ended() {
            Ok(ended) => ended >= self.last_to_run(),
            // A lost device runs nothing.
            Err(status) => status == vk::Result::ERROR_DEVICE_LOST,
        }
    }
}
