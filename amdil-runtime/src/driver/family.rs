//! What the queues that share buffers have in common: built kernels, the fault, and the list of themselves.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, RwLock};
use std::thread::{self, ThreadId};

use amdil_core::fault::Fault;

use super::Driver;
use super::faults::FaultRecord;
use super::kernels::Kernels;
use crate::argument::Owner;
use crate::error::Result;
use crate::hardware::Hardware;
use crate::limits::Limits;
use crate::signal::Signal;
use crate::sync::lock;
use crate::target::Target;

/// Locks are taken in the order `looking`, a queue's `queued`, `members`, then any other.
pub(super) struct Family<D: Driver> {
    pub hardware: &'static dyn Hardware,
    pub owner: Owner,
    pub limits: Limits,
    pub kernels: Kernels<D>,
    pub record: FaultRecord<D>,
    /// The first fault that the host has seen in the record.
    pub fault: Mutex<Option<Fault>>,
    /// Read from the start of a wait until it has looked for a fault, so that no `take_fault` comes between.
    pub looking: RwLock<()>,
    /// Once it is tracked, this is held while any of its queues is given a command.
    pub members: Mutex<Members<D>>,
    is_tracked: AtomicBool,
}

pub(super) struct Members<D> {
    /// The driver of each queue that is in use, and the thread that made it.
    drivers: Vec<(Arc<D>, ThreadId)>,
    /// A signal after the last work of each queue that has been dropped, and may still be running.
    departed: Vec<Arc<dyn Signal>>,
    /// A signal after all that the first queue was given before the family was tracked.
    pub beginning: Option<Arc<dyn Signal>>,
}

impl<D: Driver> Family<D> {
    pub fn new(
        driver: &D,
        hardware: &'static dyn Hardware,
        owner: Owner,
        target: Target,
        spare: Option<Target>,
    ) -> Result<Family<D>> {
        Ok(Family {
            hardware,
            owner,
            limits: hardware.limits(Some(target)),
            kernels: Kernels::new(hardware, target, spare),
            record: FaultRecord::new(driver)?,
            fault: Mutex::default(),
            looking: RwLock::default(),
            members: Mutex::new(Members { drivers: Vec::new(), departed: Vec::new(), beginning: None }),
            is_tracked: AtomicBool::new(driver.can_be_captured()),
        })
    }

    /// Whether each allocation keeps its [uses](crate::uses). It does once work can be outside the order of one queue:
    /// in a second queue, or in a graph that the program has captured.
    pub fn is_tracked(&self) -> bool {
        self.is_tracked.load(Ordering::Acquire)
    }

    /// Starts to track. `only` is the driver of its one queue, whose `queued` the caller holds.
    pub fn begin_tracking(&self, only: &D) -> Result<()> {
        if !self.is_tracked() {
            lock(&self.members).beginning = Some(only.signal()?);
            self.is_tracked.store(true, Ordering::Release);
        }
        Ok(())
    }
}

impl<D: Driver> Members<D> {
    pub fn join(&mut self, driver: Arc<D>) {
        self.drivers.push((driver, thread::current().id()));
    }

    /// Whether the program is capturing a queue that this thread made.
    pub fn is_captured_here(&self) -> Result<bool> {
        for (driver, maker) in &self.drivers {
            if *maker == thread::current().id() && driver.is_captured()? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Gives up a queue without waiting for it.
    pub fn leave(&mut self, driver: &Arc<D>) {
        self.drivers.retain(|(member, _)| !Arc::ptr_eq(member, driver));
        // A capture takes any signal for its own, and is invalid after any wait.
        if driver.is_captured().unwrap_or(true) {
            return;
        }
        let ended = self.departed.iter().take_while(|signal| signal.has_fired()).count();
        self.departed.drain(..ended);
        match driver.signal() {
            Ok(signal) => self.departed.push(signal),
            Err(_) => _ = driver.finish(),
        }
    }

    /// Waits for the work of every queue but those that are being captured.
    pub fn drain(&mut self) -> Result<()> {
        for (driver, _) in &self.drivers {
            if !driver.is_captured()? {
                driver.finish()?;
            }
        }
        self.departed.drain(..).try_for_each(|signal| signal.wait())
    }
}

impl<D: Driver> Drop for Family<D> {
    /// A driver that is still working when the process ends can crash it.
    fn drop(&mut self) {
        _ = lock(&self.members).drain();
    }
}
