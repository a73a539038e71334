//! Waiting for a queue, and then learning of its faults and showing what it printed.

use std::sync::atomic::Ordering;

use amdil_core::fault::Fault;

use super::allocation::memory;
use super::{Driver, DriverQueue};
use crate::argument::Region;
use crate::error::{Error, Result};
use crate::signal::{Counts, Mark};
use crate::sync::{lock, read, write};

impl<D: Driver> DriverQueue<D> {
    /// Whether the fault record may have been written, unseen, by the launches in `counts` or by any that they follow.
    fn must_look(&self, counts: Counts) -> bool {
        let has_unseen = self.family.is_tracked() || counts.fallible > self.fallible_seen.load(Ordering::Acquire);
        has_unseen && lock(&self.family.fault).is_none()
    }

    /// Keeps the fault in the record. All work must have ended, or a work-item may still be writing it.
    fn learn_fault(&self) -> Result<()> {
        let family = &self.family;
        let fault = family.record.read(&self.driver, &family.kernels, family.hardware.identity())?;
        *lock(&family.fault) = fault;
        Ok(())
    }

    /// Ends a wait for the commands in `counts`. The record `is_claimed` if some launch has begun to write it.
    fn conclude(&self, counts: Counts, is_claimed: bool) -> Result<()> {
        if is_claimed {
            lock(&self.family.members).drain()?;
            self.learn_fault()?;
        }
        self.fallible_seen.fetch_max(counts.fallible, Ordering::Release);
        self.logs.show(&self.driver, counts.commands)?;
        Error::unless_clear(&lock(&self.family.fault))
    }

    /// Waits for all that is in this queue. The caller holds `looking`.
    fn catch_up(&self) -> Result<()> {
        let counts = self.turn_outside_capture("wait for a device")?.queued.counts;
        let is_claimed = match self.must_look(counts) {
            true => self.family.record.is_claimed_at_end(&self.driver)?,
            false => self.driver.finish().map(|()| false)?,
        };
        self.conclude(counts, is_claimed)
    }

    pub(super) fn wait_for_all(&self) -> Result<()> {
        let _looking = read(&self.family.looking);
        self.catch_up()
    }

    pub(super) fn wait_for_mark(&self, mark: &Mark) -> Result<()> {
        let _looking = read(&self.family.looking);
        if mark.signal.get().is_none() {
            // Taking a turn gives the last mark its signal.
            drop(self.turn_outside_capture("wait for an event")?);
        }
        // It has none if the command after it was captured.
        let Some(signal) = mark.signal.get() else { return self.catch_up() };
        signal.wait()?;
        let is_claimed = self.must_look(mark.counts) && self.family.record.is_claimed_now(&self.driver)?;
        self.conclude(mark.counts, is_claimed)
    }

    pub(super) fn read_back(&self, from: Region, to: &mut [u8]) -> Result<()> {
        let _looking = read(&self.family.looking);
        let in_use = self.turn_outside_capture("read a buffer")?.hand_to_host(from, false)?;
        if !to.is_empty() {
            self.driver.read(memory::<D>(from), from.start, to)?;
        }
        drop(in_use);
        self.catch_up()
    }

    pub(super) fn wait_and_take_fault(&self) -> Result<Option<Fault>> {
        let _alone = write(&self.family.looking);
        // No launch may come between reading the record and clearing it, or its fault would be lost.
        let mut turn = self.turn_outside_capture("take a fault")?;
        let counts = turn.queued.counts;
        turn.drain_family()?;
        if self.must_look(counts) {
            self.learn_fault()?;
        }
        self.fallible_seen.fetch_max(counts.fallible, Ordering::Release);
        self.logs.show(&self.driver, counts.commands)?;
        let mut fault = lock(&self.family.fault);
        if fault.is_some() {
            self.family.record.clear(&self.driver)?;
        }
        Ok(fault.take())
    }

    /// An empty log for a launch that is about to be queued.
    pub(super) fn new_log(&self) -> Result<D::Memory> {
        let counts = self.turn_outside_capture("launch a kernel that has `PRINT`")?.queued.counts;
        if self.logs.is_full() {
            self.driver.finish()?;
            self.logs.show(&self.driver, counts.commands)?;
        }
        self.logs.allocate(&self.driver)
    }
}
