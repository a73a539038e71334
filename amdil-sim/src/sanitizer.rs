//! Watches accesses for races and for reads of unwritten LDS.

use amdil_core::fault::{FaultKind, Location};
use amdil_core::ir::{self, Access, Origin};

use crate::access::NOWHERE;
use crate::group::{Group, Storage};
use crate::registers::Active;
use crate::shadow::{Barriers, PAGE, Pages, Shadow, Stamp, Touch};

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
pub struct Touches<'a> {
    pub touch: Touch,
    /// The stamp of the group's first work-item.
    pub stamp: Stamp,
    pub since: Barriers,
    /// Whether a hand-off orders the first stamp before the second.
    pub is_handed: &'a dyn Fn(Stamp, Stamp) -> bool,
    /// A place is this many bits longer than an element's number.
    pub lane_bits: u32,
    /// The number of the element with which the history starts.
    pub first: usize,
}

/// An access that went wrong.
pub struct Finding {
    pub element: usize,
    pub item: u16,
    pub cause: Cause,
}

pub enum Cause {
    Race(Stamp),
    Unwritten,
    /// This copy to the element has not been waited for.
    InFlight(Stamp),
}

impl Touches<'_> {
    /// Records an access by each of `active` at its entry of `places`, up to the first that races.
    pub fn record(&self, places: &[usize], active: &Active, shadow: &mut Shadow) -> Option<Finding> {
        let mut each =
            |touch| {
                places.iter().zip(active).filter(|(place, _)| **place != NOWHERE).find_map(|(place, &item)| {
                    let element = (place >> self.lane_bits) - self.first;
                    shadow
                        .record(element, touch, self.stamp.by(item), self.since, self.is_handed)
                        .map(|rival| Finding { element, item, cause: Cause::Race(rival) })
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
        let (stamp, since) = (Stamp::new(self.number, self.time, access.id), self.barriers);
        let is_handed = &|earlier, now: Stamp| self.handoffs.orders(&self.launch.channels, earlier, now.item() as u16);
        let touches = Touches {
            touch,
            stamp,
            since,
            is_handed,
            lane_bits: slot.element.lanes.ilog2(),
            first: storage.window().start,
        };
        let finding = self.places.chunks_exact(active.len()).find_map(|places| match storage {
            Storage::Lds(_, _, history) => history.record(&touches, reads, places, active),
            Storage::Buffer(_) => {
                touches.record_in_pages(places, active, self.launch.histories[access.slot.0].as_ref()?)
            }
        });
        if let Some(Finding { element, item, cause }) = finding.filter(|_| self.fault.is_none()) {
            let (slot, element) = (slot.name.clone(), element as u64);
            let kind = match cause {
                Cause::Unwritten => FaultKind::unwritten(slot, element),
                Cause::InFlight(copy) => FaultKind::in_flight(slot, element, self.location(copy)),
                Cause::Race(rival) => FaultKind::race(slot, element, self.location(rival), rival.group == self.number),
            };
            self.fail(item, || kind);
        }
    }

    /// Orders all that the group has done before all that it will do.
    pub fn pass_barrier(&mut self) {
        self.time = self.time.wrapping_add(1);
        self.barriers.group = self.time;
        self.handoffs.pass_barrier();
        for slot in &mut self.slots {
            if let Storage::Lds(_, _, history) = slot {
                history.pass_barrier();
            }
        }
    }

    pub fn pass_grid_barrier(&mut self) {
        self.time = self.launch.grid.arrive(self.launch.groups[0], self.time, false);
        self.barriers.grid = self.time;
        self.pass_barrier();
    }

    pub fn fence(&mut self, active: &Active) {
        std::sync::atomic::fence(std::sync::atomic::Ordering::SeqCst);
        self.time = self.time.wrapping_add(1);
        if self.launch.follows_handoffs {
            active.iter().for_each(|&item| self.handoffs.fence(item, self.barriers.group, self.time));
        }
    }

    /// Notes that the store to `places` was only the start of a copy.
    pub fn start_flights(&mut self, access: &Access, active: &Active) {
        let (stamp, lanes) =
            (Stamp::new(self.number, self.time, access.id), self.program.slots[access.slot.0].element.lanes);
        if let (Storage::Lds(_, _, history), true) =
            (&mut self.slots[access.slot.0], self.launch.sanitizer.watches_memory)
        {
            for (place, &item) in self.places.iter().zip(active.iter().cycle()).filter(|(place, _)| **place != NOWHERE)
            {
                history.start_flight(place / lanes, stamp.by(item), self.batches[item as usize]);
            }
        }
    }

    /// Ends the copies of all but the latest `left` batches of each of `active`.
    pub fn land_flights(&mut self, left: u32, active: &Active) {
        let mut landed = vec![0; self.batches.len()];
        active.iter().for_each(|&item| landed[item as usize] = self.batches[item as usize].saturating_sub(left));
        for slot in &mut self.slots {
            if let Storage::Lds(_, _, history) = slot {
                history.land_flights(&landed, self.time);
            }
        }
    }

    fn location(&self, stamp: Stamp) -> Location {
        let mut origin = Origin::default();
        ir::walk(&self.program.body, &mut |statement| {
            if statement.action.accesses().any(|access| access.id == stamp.access()) {
                origin = statement.origin;
            }
        });
        Location::new(self.launch.kernel, origin, self.global_id_in(self.launch.group_id(stamp.group), stamp.item()))
    }
}
