//! Watches accesses for races and for reads of unwritten LDS.

use amdil_core::fault::{FaultKind, Location};
use amdil_core::ir::{self, Access, Origin};

use crate::access::NOWHERE;
use crate::group::{Group, Storage};
use crate::registers::Active;
use crate::shadow::{PAGE, Shadow, Stamp, Touch};

/// What the simulator looks for, beyond the checks that every device makes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sanitizer {
    pub(crate) watches_memory: bool,
    pub(crate) step_limit: u64,
}

impl Sanitizer {
    /// The default: it reports data races, reads of unwritten LDS, and a group that runs 5,000,000 instructions.
    pub const ON: Sanitizer = Sanitizer { watches_memory: true, step_limit: 5_000_000 };
    /// It reports none of these, which is faster and takes no memory.
    pub const OFF: Sanitizer = Sanitizer { watches_memory: false, step_limit: u64::MAX };

    /// The same, but one group may run `steps` instructions before it is taken to be stuck in a loop.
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

impl Group<'_> {
    /// Records the accesses at `places`. `reads` says whether they depend on what was there.
    pub fn watch(&mut self, access: &Access, touch: Touch, reads: bool, active: &Active) {
        if !self.launch.sanitizer.watches_memory {
            return;
        }
        let lane_bits = self.program.slots[access.slot.0].element.lanes.ilog2();
        let (start, number, epoch) = (self.slots[access.slot.0].window().start, self.number, self.epoch);
        let rows = self.places.chunks_exact(active.len());
        let mut touched = rows.flat_map(|row| row.iter().zip(active)).filter(|(place, _)| **place != NOWHERE);
        let locate =
            |(place, &item): (&usize, &u16)| ((place >> lane_bits) - start, Stamp::new(number, epoch, access.id, item));
        let finding = match (&mut self.slots[access.slot.0], self.launch.histories.get(access.slot.0)) {
            (Storage::Lds(_, _, shadow), _) => touched.find_map(|touched| {
                let (element, now) = locate(touched);
                if reads && !shadow.is_written(element) {
                    return Some((element, now, None));
                }
                shadow.record(element, touch, now).map(|earlier| (element, now, Some(earlier)))
            }),
            (_, Some(Some(pages))) => {
                let mut held = None;
                touched.find_map(|touched| {
                    let (element, now) = locate(touched);
                    // One page is held at a time, so threads cannot deadlock.
                    held.take_if(|(page, _)| *page != element / PAGE);
                    let (_, page) = held.get_or_insert_with(|| (element / PAGE, pages.lock(element / PAGE)));
                    let shadow = page.get_or_insert_with(|| Box::new(Shadow::new(PAGE)));
                    shadow.record(element % PAGE, touch, now).map(|earlier| (element, now, Some(earlier)))
                })
            }
            _ => None,
        };
        if let Some((element, now, earlier)) = finding.filter(|_| self.fault.is_none()) {
            let (slot, element) = (self.program.slots[access.slot.0].name.clone(), element as u64);
            let kind = match earlier {
                None => FaultKind::unwritten(slot, element),
                Some(earlier) => FaultKind::race(slot, element, self.location(earlier), earlier.group == now.group),
            };
            self.fail(now.item() as u16, || kind);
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
