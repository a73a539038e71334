//! Which queued commands use some memory, so that work in another queue, or the host, can wait for just those.
//!
//! Rust's borrows end when a launch is queued, long before it runs. Within one queue that is enough, as the queue is in
//! order. Between queues, a command must follow each earlier one that it *conflicts* with: one whose bytes overlap its
//! own, where either of the two writes.
//!
//! The list stays short because a use is forgotten once a later one *covers* it: whatever conflicts with the earlier
//! then conflicts with the later too, which itself follows the earlier.

use std::ops::Range;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use crate::error::Result;
use crate::signal::Signal;
use crate::sync::lock;

/// Past this many uses of one allocation, two are merged into one.
const KEPT: usize = 64;

/// One queue of the process.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct QueueId {
    /// The same for all queues that share buffers.
    pub family: u64,
    pub number: u64,
}

/// The bytes that a command reads or writes.
#[derive(Clone)]
pub(crate) struct Access {
    pub bytes: Range<usize>,
    pub is_write: bool,
}

/// The uses of one allocation that may not have ended, oldest first.
#[derive(Default)]
pub(crate) struct Uses(Mutex<Vec<Use>>);

// No code here panics with the list half changed.
impl UnwindSafe for Uses {}
impl RefUnwindSafe for Uses {}

struct Use {
    access: Access,
    queue: QueueId,
    /// It fires after the command.
    signal: Arc<dyn Signal>,
    /// The last queue that was made to follow it, and so need not be again.
    follower: Option<QueueId>,
}

/// A read or a write that the host is waiting for. Until it is dropped, a command that conflicts with it waits on the host.
pub(crate) struct HostUse<'a> {
    uses: &'a Uses,
    id: QueueId,
    ended: Arc<Ended>,
}

#[derive(Default)]
struct Ended(OnceLock<()>);

impl Signal for Ended {
    fn wait(&self) -> Result<()> {
        self.0.wait();
        Ok(())
    }

    fn has_fired(&self) -> bool {
        self.0.get().is_some()
    }
}

impl Drop for HostUse<'_> {
    fn drop(&mut self) {
        // This comes first, as whoever waits for it has the list locked.
        _ = self.ended.0.set(());
        lock(&self.uses.0).retain(|other| other.queue != self.id);
    }
}

impl Access {
    fn conflicts_with(&self, other: &Access) -> bool {
        let overlaps = self.bytes.start < other.bytes.end && other.bytes.start < self.bytes.end;
        overlaps && (self.is_write || other.is_write)
    }
}

impl Use {
    fn covers(&self, earlier: &Use) -> bool {
        let (own, other) = (&self.access, &earlier.access);
        let contains = own.bytes.start <= other.bytes.start && other.bytes.end <= own.bytes.end;
        // A read follows only its own queue's reads, and cannot stand for a write.
        let follows = own.is_write || (self.queue == earlier.queue && !other.is_write);
        contains && follows
    }

    /// Widens it to stand for an `earlier` use in the same queue too.
    fn absorb(&mut self, earlier: Use) {
        let (own, other) = (&mut self.access, earlier.access);
        own.bytes = own.bytes.start.min(other.bytes.start)..own.bytes.end.max(other.bytes.end);
        own.is_write |= other.is_write;
    }
}

impl Uses {
    /// Calls `follow` with each use in another queue that `access` in `queue` must come after.
    pub fn order(
        &self,
        access: &Access,
        queue: QueueId,
        mut follow: impl FnMut(QueueId, &dyn Signal) -> Result<()>,
    ) -> Result<()> {
        for earlier in lock(&self.0).iter_mut() {
            let is_ordered = earlier.queue == queue || earlier.follower == Some(queue);
            if !is_ordered && earlier.access.conflicts_with(access) {
                follow(earlier.queue, &*earlier.signal)?;
                earlier.follower = Some(queue);
            }
        }
        Ok(())
    }

    /// Adds a command that has been [ordered](Self::order) and queued, and that `signal` comes after.
    pub fn note(&self, access: Access, queue: QueueId, signal: Arc<dyn Signal>) {
        let new = Use { access, queue, signal, follower: None };
        let mut uses = lock(&self.0);
        uses.retain(|earlier| !new.covers(earlier));
        uses.push(new);
        if uses.len() > KEPT {
            uses.retain(|earlier| !earlier.signal.has_fired());
        }
        if uses.len() > KEPT {
            merge_oldest(&mut uses);
        }
    }

    /// Adds an `access` that has been ordered, and that this thread is about to queue and wait for.
    pub fn begin_on_host(&self, access: Access) -> HostUse<'_> {
        static BEGUN: AtomicU64 = AtomicU64::new(0);
        // It is of no family, so no queue takes it for one of its own, or asks its driver to wait for it.
        let id = QueueId { family: u64::MAX, number: BEGUN.fetch_add(1, Ordering::Relaxed) };
        let ended = Arc::new(Ended::default());
        lock(&self.0).push(Use { access, queue: id, signal: ended.clone(), follower: None });
        HostUse { uses: self, id, ended }
    }

    /// Waits until the host may read all of the memory, or write it if `is_write`.
    pub fn wait_for_host(&self, is_write: bool) -> Result<()> {
        let is_in_the_way = |earlier: &&Use| is_write || earlier.access.is_write;
        let signals: Vec<_> = lock(&self.0).iter().filter(is_in_the_way).map(|it| it.signal.clone()).collect();
        // One device's failure must not cut short the wait for another.
        let outcomes: Vec<_> = signals.iter().map(|signal| signal.wait()).collect();
        outcomes.into_iter().collect()
    }

    /// Forgets the uses, and gives their signals.
    pub fn take(&mut self) -> Vec<Arc<dyn Signal>> {
        lock(&self.0).drain(..).map(|it| it.signal).collect()
    }
}

/// Makes one use of the oldest two that are in the same queue. That can only add to what later commands wait for.
fn merge_oldest(uses: &mut Vec<Use>) {
    for earlier in 0..uses.len() {
        let later = (earlier + 1..uses.len()).find(|&later| uses[later].queue == uses[earlier].queue);
        if let Some(later) = later {
            let removed = uses.remove(earlier);
            return uses[later - 1].absorb(removed);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::any::Any;

    use super::*;

    /// A signal that never fires, and knows which command it comes after.
    struct After(usize);

    impl Signal for After {
        fn wait(&self) -> Result<()> {
            Ok(())
        }

        fn has_fired(&self) -> bool {
            false
        }
    }

    /// Queues `commands`, and gives for each the earlier ones that it is sure to come after.
    fn predecessors(commands: &[(u64, Access)]) -> Vec<Vec<bool>> {
        let uses = Uses::default();
        let mut after: Vec<Vec<bool>> = Vec::new();
        for (at, (number, access)) in commands.iter().enumerate() {
            let queue = QueueId { family: 0, number: *number };
            let mut direct: Vec<_> =
                commands[..at].iter().rposition(|earlier| earlier.0 == *number).into_iter().collect();
            let follow = |_, signal: &dyn Signal| {
                direct.push((signal as &dyn Any).downcast_ref::<After>().unwrap().0);
                Ok(())
            };
            uses.order(access, queue, follow).unwrap();
            uses.note(access.clone(), queue, Arc::new(After(at)));
            assert!(lock(&uses.0).len() <= KEPT);
            let comes_after = |earlier| direct.iter().any(|&it| it == earlier || after[it][earlier]);
            after.push((0..commands.len()).map(comes_after).collect());
        }
        after
    }

    #[test]
    fn every_conflict_is_ordered_however_many_uses_there_are() {
        let mut state = 1u64;
        let mut below = |bound: u64| {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            (state >> 33) % bound
        };
        for (size, longest) in [(8, 8), (200, 30), (2000, 4)] {
            let mut command = |_| {
                let start = below(size) as usize;
                (below(4), Access { bytes: start..start + 1 + below(longest) as usize, is_write: below(3) == 0 })
            };
            let commands: Vec<_> = (0..600).map(&mut command).collect();
            for (later, after) in predecessors(&commands).iter().enumerate() {
                for earlier in 0..later {
                    assert!(after[earlier] || !commands[later].1.conflicts_with(&commands[earlier].1));
                }
            }
        }
    }

    #[test]
    fn readers_and_writers_of_other_bytes_are_not_waited_for() {
        let access = |bytes, is_write| Access { bytes, is_write };
        let commands =
            [(0, access(0..8, true)), (1, access(8..16, true)), (2, access(0..8, false)), (3, access(0..8, false))];
        let after = predecessors(&commands);
        assert_eq!(after[1], [false; 4]);
        assert_eq!(after[3], [true, false, false, false]);
    }
}
