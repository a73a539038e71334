//! Putting one command in a queue: after the work in other queues that it conflicts with, and with a mark behind it.

use std::any::Any;
use std::sync::{Arc, MutexGuard};

use super::allocation::{Allocation, Sharing};
use super::family::Members;
use super::queue::Queued;
use super::{Driver, DriverQueue};
use crate::argument::Region;
use crate::error::{Error, Result};
use crate::signal::{Mark, Signal, Ticket};
use crate::sync::lock;
use crate::uses::{Access, HostUse, QueueId, Uses};

/// The right to give a queue a command.
pub(super) struct Turn<'q, D: Driver> {
    queue: &'q DriverQueue<D>,
    pub queued: MutexGuard<'q, Queued<D>>,
    /// Held if the family is tracked.
    members: Option<MutexGuard<'q, Members<D>>>,
    /// Whether the command goes into a graph of the program's, and does not run now.
    pub is_captured: bool,
}

/// One access of a command to memory that keeps its uses.
pub(super) type Touch<'a> = (&'a Uses, Access);

impl<D: Driver> DriverQueue<D> {
    #[inline(always)]
    pub(super) fn turn(&self) -> Result<Turn<'_, D>> {
        let queued = lock(&self.queued);
        let members = self.family.is_tracked().then(|| lock(&self.family.members));
        let turn = Turn { queue: self, queued, members, is_captured: self.driver.is_captured()? };
        let is_last_awaited = Arc::strong_count(&turn.queued.last) > 1;
        if is_last_awaited && !turn.is_captured {
            turn.signal_last()?;
        }
        Ok(turn)
    }

    /// Refuses memory that the program keeps in order with another stream.
    pub(super) fn require_in_order(&self, region: Region) -> Result<()> {
        match Allocation::<D>::of(region.storage).sharing {
            Sharing::Borrowed(stream) if stream != self.driver.stream_name() => Err(Error::Shape(
                "a slice of the program's own memory works only in the stream that it was made for".into(),
            )),
            _ => Ok(()),
        }
    }

    /// A turn in which to `action`, which no graph can hold.
    pub(super) fn turn_outside_capture(&self, action: &str) -> Result<Turn<'_, D>> {
        let turn = self.turn()?;
        if turn.is_captured {
            return Err(Error::Recording(format!(
                "cannot {action} while the stream is being captured; do that before or after the capture"
            )));
        }
        Ok(turn)
    }
}

impl<D: Driver> Turn<'_, D> {
    /// Gives the mark of the last command its signal.
    fn signal_last(&self) -> Result<()> {
        if self.queued.last.signal.get().is_none() {
            _ = self.queued.last.signal.set(self.queue.driver.signal()?);
        }
        Ok(())
    }

    pub fn ticket(&self) -> Ticket {
        Some(self.queued.last.clone())
    }

    /// Waits for all queues of the family, none of which can be given more meanwhile.
    pub fn drain_family(&mut self) -> Result<()> {
        match &mut self.members {
            Some(members) => members.drain(),
            None => self.queue.driver.finish(),
        }
    }

    /// Those of a command's runs of bytes that keep their uses. Each comes with whether it is written.
    ///
    /// With one queue there are none, and `regions` is not even looked at.
    #[inline(always)]
    pub fn touches<'a>(&self, regions: impl IntoIterator<Item = (Region<'a>, bool)>) -> Result<Vec<Touch<'a>>> {
        if self.members.is_none() { Ok(Vec::new()) } else { self.tracked_touches(regions) }
    }

    fn tracked_touches<'a>(&self, regions: impl IntoIterator<Item = (Region<'a>, bool)>) -> Result<Vec<Touch<'a>>> {
        let mut touches = Vec::new();
        let mut kept: Vec<Arc<dyn Any + Send + Sync>> = Vec::new();
        for (region, is_write) in regions {
            self.queue.require_in_order(region)?;
            match &Allocation::<D>::of(region.storage).sharing {
                Sharing::Tracked(uses) if region.len > 0 => {
                    touches.push((uses, Allocation::<D>::access(region, is_write)));
                    if self.is_captured {
                        kept.push(region.storage.clone());
                    }
                }
                Sharing::Borrowed(_) | Sharing::Tracked(_) => {}
            }
        }
        if self.is_captured {
            // The family has the kernel's code and the fault record.
            kept.push(self.queue.family.clone());
            self.queue.driver.keep_with_capture(Box::new(kept))?;
        }
        Ok(touches)
    }

    /// Makes what is queued next come after each use that one of `touches` conflicts with.
    pub fn follow(&mut self, touches: &[Touch]) -> Result<()> {
        if touches.is_empty() {
            return Ok(());
        }
        let own = self.queue.id;
        if !self.queued.follows_beginning {
            if let Some(beginning) = self.members.as_ref().and_then(|members| members.beginning.as_deref()) {
                self.follow_signal(own, beginning)?;
            }
            self.queued.follows_beginning = true;
        }
        for (uses, access) in touches {
            uses.order(access, own, |source, signal| self.follow_signal(source, signal))?;
        }
        Ok(())
    }

    fn follow_signal(&self, source: QueueId, signal: &dyn Signal) -> Result<()> {
        // A graph cannot depend on work outside it, nor a queue on that of another context. So the host waits for it.
        if self.is_captured || source.family != self.queue.id.family {
            return signal.wait();
        }
        self.queue.driver.follow(signal)
    }

    /// Gives up the turn for a copy that the host will wait for, which may take long.
    ///
    /// The caller's borrow keeps most commands off these bytes meanwhile. The result stops the others: those on another
    /// part of a buffer that cannot be shared, and a replay that reached the buffer through a lock.
    pub fn hand_to_host<'a>(mut self, region: Region<'a>, is_write: bool) -> Result<Option<HostUse<'a>>> {
        let mut touches = self.touches([(region, is_write)])?;
        self.follow(&touches)?;
        Ok(touches.pop().map(|(uses, access)| uses.begin_on_host(access)))
    }

    /// A place after all that is in the queue, whoever put it there.
    pub fn mark_now(&mut self) -> Result<Ticket> {
        self.mark();
        self.signal_last()?;
        Ok(self.ticket())
    }

    /// Has `work` queue a command that makes `touches`.
    #[inline(always)]
    pub fn run<T>(&mut self, touches: &[Touch], work: impl FnOnce(&mut Queued<D>) -> Result<T>) -> Result<T> {
        if !touches.is_empty() {
            self.follow(touches)?;
        }
        self.queued.counts.commands += 1;
        self.queued.has_live_work |= !self.is_captured;
        // Work that fails may have queued a part of itself, so it is noted all the same.
        let outcome = work(&mut self.queued);
        self.mark();
        if !touches.is_empty() && !self.is_captured {
            self.note(touches)?;
        }
        outcome
    }

    #[inline(always)]
    fn mark(&mut self) {
        let mark = Mark { counts: self.queued.counts, ..Mark::default() };
        match Arc::get_mut(&mut self.queued.last) {
            Some(unwatched) => *unwatched = mark,
            None => self.queued.last = Arc::new(mark),
        }
    }

    fn note(&mut self, touches: &[Touch]) -> Result<()> {
        // With no signal nothing could wait for the command later, so it must end now.
        self.signal_last().inspect_err(|_| _ = self.queue.driver.finish())?;
        let signal = self.queued.last.signal.get().expect("it has just been given one");
        for (uses, access) in touches {
            uses.note(access.clone(), self.queue.id, signal.clone());
        }
        Ok(())
    }
}
