//! The history of an LDS slot, which one group owns.
//!
//! Most loads from LDS come in a stretch between two barriers in which nothing writes it, and those cannot race.
//! So loads are only noted down, and enter the history if a write comes before the next barrier.

use std::ops::Range;

use crate::access::NOWHERE;
use crate::host_memory::{self, OutOfMemory};
use crate::registers::Active;
use crate::sanitizer::{Cause, Finding, Recorded, Touches};
use crate::shadow::{Shadow, Stamp, Touch};

/// Noted loads past this many enter the history anyway, which bounds the notes.
const NOTES: usize = 1 << 16;

pub struct LdsHistory {
    shadow: Shadow,
    is_written: Vec<bool>,
    /// Whether it has been written since the last barrier.
    is_changing: bool,
    /// Loads since the last barrier: each instruction's stamp and how many entries it has in the two lists.
    noted: Vec<(Stamp, usize)>,
    places: Vec<usize>,
    items: Vec<u16>,
    /// The copies that have not been waited for: each one's element and batch, and for each element its copy.
    flights: Vec<(usize, u32)>,
    arriving: Vec<Option<Stamp>>,
}

impl LdsHistory {
    pub fn new(len: usize) -> Result<LdsHistory, OutOfMemory> {
        Ok(LdsHistory {
            shadow: Shadow::new(len),
            is_written: host_memory::filled(len, || false, OutOfMemory::History)?,
            is_changing: false,
            noted: Vec::new(),
            places: Vec::new(),
            items: Vec::new(),
            flights: Vec::new(),
            arriving: Vec::new(),
        })
    }

    /// Forgets everything, for a new group.
    pub fn clear(&mut self) {
        self.shadow.clear();
        self.is_written.fill(false);
        self.flights.clear();
        self.arriving.clear();
        self.pass_barrier();
    }

    pub fn pass_barrier(&mut self) {
        self.is_changing = false;
        self.drop_notes();
    }

    fn drop_notes(&mut self) {
        self.noted.clear();
        self.places.clear();
        self.items.clear();
    }

    pub fn start_flight(&mut self, element: usize, copy: Stamp, batch: u32) -> Result<(), OutOfMemory> {
        host_memory::grow(&mut self.arriving, self.is_written.len(), || None, OutOfMemory::History)?;
        // A second copy to the element has been reported. To list it too would let a loop grow the list without end.
        if self.arriving[element].is_none() {
            host_memory::reserve(&mut self.flights, 1, OutOfMemory::History)?;
            self.flights.push((element, batch));
            self.arriving[element] = Some(copy);
        }
        Ok(())
    }

    /// Ends each work-item's copies in batches before its entry of `landed`. They count as its stores at `time`, and
    /// each is given to `note` with its element.
    pub fn land_flights(
        &mut self,
        landed: &[u32],
        time: u32,
        mut note: impl FnMut(usize, Stamp),
    ) -> Result<(), OutOfMemory> {
        for &(element, batch) in &self.flights {
            if let Some(copy) = self.arriving[element].take_if(|copy| batch < landed[copy.item()]) {
                self.shadow.restamp_store(element, copy.at(time))?;
                note(element, copy.at(time));
                self.is_changing = true;
            }
        }
        self.flights.retain(|&(element, _)| self.arriving[element].is_some());
        Ok(())
    }

    /// Notes that a load of a tile writes all these `elements`.
    pub fn fill(&mut self, elements: Range<usize>) {
        self.is_written[elements].fill(true);
    }

    /// What is wrong with reading all these `elements`, races aside.
    pub fn trouble_in(&self, elements: Range<usize>) -> Option<Cause> {
        if self.is_written[elements.clone()].contains(&false) {
            return Some(Cause::Unwritten);
        }
        self.arriving.get(elements)?.iter().flatten().next().copied().map(Cause::InFlight)
    }

    fn note_loads(&mut self, stamp: Stamp, places: &[usize], active: &Active) -> Result<(), OutOfMemory> {
        host_memory::reserve(&mut self.noted, 1, OutOfMemory::History)?;
        host_memory::reserve(&mut self.places, places.len(), OutOfMemory::History)?;
        host_memory::reserve(&mut self.items, active.len(), OutOfMemory::History)?;
        self.noted.push((stamp, places.len()));
        self.places.extend_from_slice(places);
        self.items.extend_from_slice(active);
        Ok(())
    }

    pub fn record(&mut self, touches: &Touches, reads: bool, places: &[usize], active: &Active) -> Recorded {
        let is_unwritten = |&place: &usize| self.is_written.get(place >> touches.lane_bits) == Some(&false);
        if reads && let Some(at) = places.iter().position(is_unwritten) {
            // A later write may show that it was a race.
            touches.record(places, active, &mut self.shadow)?;
            let element = places[at] >> touches.lane_bits;
            return Ok(Some(Finding { element, item: active[at], cause: Cause::Unwritten }));
        }
        if !self.flights.is_empty() {
            let mut elements = places.iter().map(|place| place >> touches.lane_bits).zip(active);
            let found = elements.find_map(|(element, &item)| {
                Some(Finding { element, item, cause: Cause::InFlight((*self.arriving.get(element)?)?) })
            });
            if found.is_some() {
                return Ok(found);
            }
        }
        if touches.touch == Touch::Load && !self.is_changing && self.places.len() < NOTES {
            self.note_loads(touches.stamp, places, active)?;
            return Ok(None);
        }
        let mut first = 0;
        for &(stamp, count) in &self.noted {
            let loads = Touches { touch: Touch::Load, stamp, ..*touches };
            loads.record(&self.places[first..][..count], &self.items[first..], &mut self.shadow)?;
            first += count;
        }
        self.drop_notes();
        if matches!(touches.touch, Touch::Store | Touch::Atomic) {
            self.is_changing = true;
            places
                .iter()
                .filter(|&&place| place != NOWHERE)
                .for_each(|place| self.is_written[place >> touches.lane_bits] = true);
        }
        touches.record(places, active, &mut self.shadow)
    }
}
