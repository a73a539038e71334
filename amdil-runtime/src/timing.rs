//! Where a device's time goes. Nothing is measured unless someone is asking.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use crate::sync::lock;

/// The time that a device spent during [`Device::time`](crate::Device::time).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Timing {
    /// Running kernels, by the device's own clock, or in an adopted queue by the host's.
    pub kernel: Duration,
    /// Generating code and waiting for the driver to build it.
    pub build: Duration,
    /// Allocating, filling and copying buffers.
    pub transfer: Duration,
}

#[derive(Default)]
pub(crate) struct Clock {
    watchers: AtomicUsize,
    total: Mutex<Timing>,
}

/// Keeps the clock running while it lives.
pub(crate) struct Watch<'a>(&'a Clock, Timing);

impl Clock {
    pub fn is_running(&self) -> bool {
        self.watchers.load(Ordering::Relaxed) > 0
    }

    pub fn watch(&self) -> Watch<'_> {
        self.watchers.fetch_add(1, Ordering::Relaxed);
        Watch(self, *lock(&self.total))
    }

    pub fn add(&self, account: fn(&mut Timing) -> &mut Duration, time: Duration) {
        *account(&mut lock(&self.total)) += time;
    }

    /// Runs `work`, and charges its time to `account` if the clock is running.
    pub fn charge<T>(&self, account: fn(&mut Timing) -> &mut Duration, work: impl FnOnce() -> T) -> T {
        let start = self.is_running().then(Instant::now);
        let result = work();
        if let Some(start) = start {
            self.add(account, start.elapsed());
        }
        result
    }
}

impl Watch<'_> {
    pub fn elapsed(&self) -> Timing {
        let (now, then) = (*lock(&self.0.total), self.1);
        Timing {
            kernel: now.kernel - then.kernel,
            build: now.build - then.build,
            transfer: now.transfer - then.transfer,
        }
    }
}

impl Drop for Watch<'_> {
    fn drop(&mut self) {
        self.0.watchers.fetch_sub(1, Ordering::Relaxed);
    }
}
