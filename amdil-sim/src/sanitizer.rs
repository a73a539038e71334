//! Watches accesses for races and for reads of unwritten LDS.

use std::collections::BTreeMap;

use amdil_core::fault::Location;
use amdil_core::ir::{self, Access, Origin};

use crate::access::NOWHERE;
use crate::group::Group;
use crate::handoff::{Coverage, Flag, Releases, WorkItem};
use crate::host_memory::OutOfMemory;
use crate::registers::Active;
use crate::shadow::{Barriers, PAGE, Pages, Shadow, Stamp, Touch};
use crate::tile_history::PAGE_BYTES;
use crate::waves::WAVE;

/// What the simulator looks for, beyond the checks that every device makes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sanitizer {
    pub(crate) watches_memory: bool,
    pub(crate) step_limit: u64,
}

impl Sanitizer {
    /// The default: it reports data races, reads of unwritten LDS, a wait that nothing can end, and a group that takes
    /// 5,000,000 steps.
    pub const ON: Sanitizer = Sanitizer { watches_memory: true, step_limit: 5_000_000 };
    /// It reports none of these, which is faster and takes no memory.
    pub const OFF: Sanitizer = Sanitizer { watches_memory: false, step_limit: u64::MAX };

    /// The same, but one group may take this many `steps` before it is held to be stuck in a loop. An instruction is
    /// a step for every 32 work-items that run it.
    #[must_use]
    pub const fn with_step_limit(self, steps: u64) -> Sanitizer {
        Sanitizer { step_limit: steps, ..self }
    }

    /// The steps that one group may take.
    pub const fn step_limit(self) -> u64 {
        self.step_limit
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
    pub since: &'a Barriers,
    /// Whether a gate or a hand-off orders the first stamp before the second.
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

#[derive(Clone, Copy)]
pub enum Cause {
    Race(Stamp),
    Unwritten,
    /// This copy to the element has not been waited for.
    InFlight(Stamp),
}

/// What came of recording some accesses: the first that went wrong, if any did.
pub type Recorded = Result<Option<Finding>, OutOfMemory>;

impl Touches<'_> {
    /// Records an access by each of `active` at its entry of `places`, up to the first that races.
    pub fn record(&self, places: &[usize], active: &Active, shadow: &mut Shadow) -> Recorded {
        // A constant kind gives each loop only the tests that it needs.
        match self.touch {
            Touch::Load => self.record_as(Touch::Load, places, active, shadow),
            Touch::Store => self.record_as(Touch::Store, places, active, shadow),
            Touch::Atomic => self.record_as(Touch::Atomic, places, active, shadow),
            Touch::AtomicLoad => self.record_as(Touch::AtomicLoad, places, active, shadow),
        }
    }

    #[inline(always)]
    fn record_as(&self, touch: Touch, places: &[usize], active: &Active, shadow: &mut Shadow) -> Recorded {
        for (&place, &item) in places.iter().zip(active) {
            if place == NOWHERE {
                continue;
            }
            let element = (place >> self.lane_bits) - self.first;
            if let Some(rival) = shadow.record(element, touch, self.stamp.by(item), self.since, self.is_handed)? {
                return Ok(Some(Finding { element, item, cause: Cause::Race(rival) }));
            }
        }
        Ok(None)
    }

    /// The same in a buffer, whose history is locked a page at a time so that threads cannot deadlock.
    fn record_in_pages(&self, places: &[usize], active: &Active, pages: &Pages) -> Recorded {
        let page_of = |place: usize| ((place >> self.lane_bits) - self.first) / PAGE;
        let mut done = 0;
        for run in places.chunk_by(|&a, &b| page_of(a) == page_of(b)) {
            let page = page_of(run[0]);
            let items = &active[done..];
            done += run.len();
            let in_page = Touches { first: self.first + page * PAGE, ..*self };
            if let Some(finding) = pages.on_page(page, |shadow| in_page.record(run, items, shadow))? {
                return Ok(Some(Finding { element: page * PAGE + finding.element, ..finding }));
            }
        }
        Ok(None)
    }
}

impl Group<'_> {
    /// Records the accesses at `places`. `reads` says whether they depend on what was there.
    pub fn watch(&mut self, access: &Access, touch: Touch, reads: bool, active: &Active) {
        if !self.launch.sanitizer.watches_memory || self.program.slots[access.slot.0].is_written_in_parts {
            return;
        }
        let (slot, layout) = (&self.program.slots[access.slot.0], self.launch.layouts[access.slot.0]);
        if slot.is_read_only() || slot.is_private() {
            return;
        }
        if self.program.slots[layout.owner].has_tiles {
            self.watch_among_tiles(access, matches!(touch, Touch::Store | Touch::Atomic), active);
        }
        self.find_grains(access, active);
        let (places, lane_bits, first) = match layout.grains {
            Some(_) => (&self.grains, 0, 0),
            None => (&self.places, slot.element.lanes.ilog2(), layout.start),
        };
        let (stamp, since) = (Stamp::new(self.number, self.time, access.id), &self.barriers);
        let is_handed = &|earlier: Stamp, now: Stamp| {
            (earlier.group == now.group && self.gates.order(earlier, now.wave()))
                || self.handoffs.orders(&self.launch.flags, earlier, now.item() as u16)
        };
        let touches = Touches { touch, stamp, since, is_handed, lane_bits, first };
        let mut recorded = Ok(None);
        for places in places.chunks_exact(active.len()) {
            recorded = match (self.slots.history(layout.owner), &self.launch.histories[layout.owner]) {
                (Some(history), _) => history.record(&touches, reads, places, active),
                (None, Some(pages)) => touches.record_in_pages(places, active, pages),
                (None, None) => return,
            };
            if !matches!(recorded, Ok(None)) {
                break;
            }
        }
        let finding = match recorded {
            Ok(finding) => finding,
            Err(shortage) => return self.launch.stop_if_short(Err(shortage)),
        };
        if let Some(Finding { element, item, cause }) = finding {
            self.report(access, layout.element_of(slot, element), item, cause);
        }
    }

    /// If the memory of `access` has views, fills `grains` as `places` is filled, with every grain of each element.
    fn find_grains(&mut self, access: &Access, active: &Active) {
        let Some(grains) = self.launch.layouts[access.slot.0].grains else { return };
        let element = self.program.slots[access.slot.0].element;
        self.grains.clear();
        for places in self.places.chunks_exact(active.len()) {
            for within in 0..element.bytes() / grains.bytes {
                let grain = |place: usize| (place * element.scalar.bytes() - grains.origin) / grains.bytes + within;
                self.grains.extend(places.iter().map(|&place| if place == NOWHERE { NOWHERE } else { grain(place) }));
            }
        }
    }

    /// What a release by `item` would cover now.
    fn coverage(&self, item: u16) -> Coverage {
        let wave = usize::from(item) / WAVE;
        // What gates have told it of some waves is taken to hold for all. That may hide a race, but invents none.
        let barrier = self.barriers.group.max(self.gates.latest_known_to(wave));
        Coverage { barrier, wave_barrier: self.barriers.waves[wave], fence: self.time }
    }

    /// Follows what the atomic or ordered accesses at `places` release and acquire.
    pub fn hand_off(&mut self, flags: &mut BTreeMap<Flag, Releases>, access: &Access, touch: Touch, active: &Active) {
        let slot = &self.program.slots[access.slot.0];
        let (owner, group) = (self.program.owner(access.slot).0, if slot.is_lds() { self.number } else { 0 });
        self.time = self.time.wrapping_add(access.order.releases().into());
        for (position, &item) in active.iter().enumerate() {
            let flag = Flag { slot: owner, place: self.places[position].wrapping_mul(slot.element.bytes()), group };
            if touch == Touch::Atomic {
                let own_coverage = access.order.releases().then(|| self.coverage(item));
                let by = WorkItem { group: self.number, item };
                self.launch.stop_if_short(self.handoffs.release(flags, flag, by, own_coverage));
            }
            self.launch.stop_if_short(self.handoffs.see(flags, flag, item, access.order.acquires()));
        }
    }

    /// Orders all that each of the waves of `active` has done before all that it will do.
    pub fn pass_wave_barrier(&mut self, active: &Active) {
        self.time = self.time.wrapping_add(1);
        for wave in active.iter().step_by(WAVE).map(|&item| usize::from(item) / WAVE) {
            self.barriers.waves[wave] = self.time;
            self.launch.stop_if_short(self.handoffs.pass_wave_barrier(wave));
        }
    }

    /// Orders all that the group has done before all that it will do.
    pub fn pass_barrier(&mut self) {
        self.time = self.time.wrapping_add(1);
        self.barriers.group = self.time;
        self.gates.pass_barrier(self.time);
        self.launch.stop_if_short(self.handoffs.pass_barrier());
        self.slots.histories().for_each(|history| history.pass_barrier());
    }

    pub fn pass_grid_barrier(&mut self) {
        self.announce_changes();
        self.time = self.launch.grid.pass_barrier(self.time);
        self.barriers.grid = self.time;
        self.pass_barrier();
    }

    pub fn fence(&mut self, active: &Active) {
        std::sync::atomic::fence(std::sync::atomic::Ordering::SeqCst);
        self.time = self.time.wrapping_add(1);
        if self.launch.follows_handoffs {
            for &item in active {
                let coverage = self.coverage(item);
                self.launch.stop_if_short(self.handoffs.fence(item, coverage));
            }
        }
    }

    /// Notes that the store to `places` was only the start of a copy.
    pub fn start_flights(&mut self, access: &Access, active: &Active) {
        if !self.launch.sanitizer.watches_memory {
            return;
        }
        let (stamp, layout) = (Stamp::new(self.number, self.time, access.id), self.launch.layouts[access.slot.0]);
        let (places, step) = if layout.grains.is_some() { (&self.grains, 1) } else { (&self.places, layout.step) };
        let history = self.slots.history(layout.owner).expect("a copy goes to LDS");
        for (place, &item) in places.iter().zip(active.iter().cycle()).filter(|(place, _)| **place != NOWHERE) {
            let started = history.start_flight(place / step, stamp.by(item), self.batches[item as usize]);
            self.launch.stop_if_short(started);
        }
    }

    /// Ends the copies of all but the latest `left` batches of each of `active`.
    pub fn land_flights(&mut self, left: u32, active: &Active) {
        let mut landed = vec![0; self.batches.len()];
        active.iter().for_each(|&item| landed[item as usize] = self.batches[item as usize].saturating_sub(left));
        for (owner, slot) in self.program.slots.iter().enumerate() {
            let entry_bytes = self.entry_bytes(owner);
            let Some(history) = self.slots.history(owner) else { continue };
            let outcome = history.land_flights(&landed, self.time, |entry, stamp| {
                if slot.has_tiles {
                    self.tiles.note_write(owner, entry * entry_bytes / PAGE_BYTES, stamp);
                }
            });
            self.launch.stop_if_short(outcome);
        }
    }

    pub fn location(&self, stamp: Stamp) -> Location {
        let mut origin = Origin::default();
        ir::walk(&self.program.body, &mut |statement| {
            if statement.action.accesses().any(|access| access.id == stamp.access()) {
                origin = statement.origin;
            }
        });
        Location::new(self.launch.kernel, origin, self.global_id_in(self.launch.group_id(stamp.group), stamp.item()))
    }
}
