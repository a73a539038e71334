//! Watches accesses for races and for reads of unwritten LDS.

use amdil_core::fault::{FaultKind, Location};
use amdil_core::ir::{self, Access, Origin};

use crate::access::NOWHERE;
use crate::group::{Group, Storage};
use crate::registers::Active;
use crate::shadow::{PAGE, Pages, Shadow, Stamp, Touch};

/// What the simulator looks for, beyond the checks that every device makes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sanitizer {
    pub(crate) watches_memory: bool,
    pub(crate) step_limit: u64,
}

impl Sanitizer {
    /// The default: it reports data races, reads of unwritten LDS, and a group that takes 5,000,000 steps.
    pub const ON: Sanitizer = Sanitizer { watches_memory: true, step_limit: 5_000_000 };
    /// It reports none of these, which is faster and takes no memory.
    pub const OFF: Sanitizer = Sanitizer { watches_memory: false, step_limit: u64::MAX };

    /// The same, but one group may take this many `steps` before it is held to be stuck in a loop. An instruction is
    /// a step for every 32 work-items that run it.
    #[must_use]
    pub const fn with_step_limit(self, steps: u64) -> Sanitizer {
        Sanitizer { step_limit: steps, ..self }
    }
}

impl Default for Sanitizer {
    fn default() -> Sanitizer {
        Sanitizer::ON
    }
}

/// What the accesses of one instruction share.
#[derive(Clone, Copy)]
pub struct Touches {
    pub touch: Touch,
    /// The stamp of the group's first work-item.
    pub stamp: Stamp,
    /// A place is this many bits longer than an element's number.
    pub lane_bits: u32,
    /// The number of the element with which the history starts.
    pub first: usize,
}

/// An access that raced with `rival`, or else read what nobody had written.
pub struct Finding {
    pub element: usize,
    pub item: u16,
    pub rival: Option<Stamp>,
}

impl Touches {
    /// Records an access by each of `active` at its entry of `places`, up to the first that races.
    pub fn record(&self, places: &[usize], active: &Active, shadow: &mut Shadow) -> Option<Finding> {
        let mut each = |touch| {
            places.iter().zip(active).filter(|(place, _)| **place != NOWHERE).find_map(|(place, &item)| {
                let element = (place >> self.lane_bits) - self.first;
                shadow.record(element, touch, self.stamp.by(item)).map(|rival| Finding {
                    element,
                    item,
                    rival: Some(rival),
                })
            })
        };
        // A constant kind gives each loop only the tests that it needs.
        match self.touch {
            Touch::Load => each(Touch::Load),
            Touch::Store => each(Touch::Store),
            Touch::Atomic => each(Touch::Atomic),
        }
    }

    /// The same in a buffer, whose history is locked a page at a time so that threads cannot deadlock.
    fn record_in_pages(&self, places: &[usize], active: &Active, pages: &Pages) -> Option<Finding> {
        let page_of = |place: usize| ((place >> self.lane_bits) - self.first) / PAGE;
        let mut done = 0;
        places.chunk_by(|&a, &b| page_of(a) == page_of(b)).find_map(|run| {
            let (page, active) = (page_of(run[0]), &active[done..]);
            done += run.len();
            let mut shadow = pages.lock(page)?;
            let shadow = shadow.get_or_insert_with(|| Box::new(Shadow::new(PAGE)));
            let finding = Touches { first: self.first + page * PAGE, ..*self }.record(run, active, shadow)?;
            Some(Finding { element: page * PAGE + finding.element, ..finding })
        })
    }
}

impl Group<'_> {
    /// Records the accesses at `places`. `reads` says whether they depend on what was there.
    pub fn watch(&mut self, access: &Access, touch: Touch, reads: bool, active: &Active) {
        if !self.launch.sanitizer.watches_memory || self.program.slots[access.slot.0].is_written_in_parts {
            return;
        }
        let (slot, storage) = (&self.program.slots[access.slot.0], &mut self.slots[access.slot.0]);
        let stamp = Stamp::new(self.number, self.epoch, access.id);
        let touches = Touches { touch, stamp, lane_bits: slot.element.lanes.ilog2(), first: storage.window().start };
        let finding = self.places.chunks_exact(active.len()).find_map(|places| match storage {
            Storage::Lds(_, _, history) => history.record(&touches, reads, places, active),
            Storage::Buffer(_) => {
                touches.record_in_pages(places, active, self.launch.histories[access.slot.0].as_ref()?)
            }
        });
        if let Some(Finding { element, item, rival }) = finding.filter(|_| self.fault.is_none()) {
            let (slot, element) = (slot.name.clone(), element as u64);
            let kind = match rival {
                None => FaultKind::unwritten(slot, element),
                Some(rival) => FaultKind::race(slot, element, self.location(rival), rival.group == self.number),
            };
            self.fail(item, || kind);
        }
    }

    /// Orders all that the group has done before all that it will do.
    pub fn pass_barrier(&mut self) {
        self.epoch = self.epoch.wrapping_add(1);
        for slot in &mut self.slots {
            if let Storage::Lds(_, _, history) = slot {
                history.pass_barrier();
            }
        }
    }

    fn location(&self, stamp: Stamp) -> Location {
        let mut origin = Origin::default();
        ir::walk(&self.program.body, &mut |statement| {
            if statement.action.access().is_some_and(|access| access.id == stamp.access()) {
                origin = statement.origin;
            }
        });
        Location::new(self.launch.kernel, origin, self.global_id_in(self.launch.group_id(stamp.group), stamp.item()))
    }
}
