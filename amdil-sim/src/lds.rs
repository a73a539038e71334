//! The history of an LDS slot, which one group owns.
//!
//! Most loads from LDS come in a stretch between two barriers in which nothing writes it, and those cannot race.
//! So loads are only noted down, and enter the history if a write comes before the next barrier.

use crate::access::NOWHERE;
use crate::registers::Active;
use crate::sanitizer::{Cause, Finding, Touches};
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
    pub fn new(len: usize) -> LdsHistory {
        let (noted, places, items, flights, arriving) = Default::default();
        LdsHistory {
            shadow: Shadow::new(len),
            is_written: vec![false; len],
            is_changing: false,
            noted,
            places,
            items,
            flights,
            arriving,
        }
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

    pub fn start_flight(&mut self, element: usize, copy: Stamp, batch: u32) {
        self.arriving.resize(self.is_written.len(), None);
        self.arriving[element] = Some(copy);
        self.flights.push((element, batch));
    }

    /// Ends each work-item's copies in batches before its entry of `landed`. They count as its stores at `time`.
    pub fn land_flights(&mut self, landed: &[u32], time: u32) {
        self.flights.retain(|&(element, batch)| {
            let Some(copy) = self.arriving[element].take_if(|copy| batch < landed[copy.item()]) else {
                return self.arriving[element].is_some();
            };
            self.shadow.restamp_store(element, copy.at(time));
            self.is_changing = true;
            false
        });
    }

    pub fn record(&mut self, touches: &Touches, reads: bool, places: &[usize], active: &Active) -> Option<Finding> {
        let is_unwritten = |&place: &usize| self.is_written.get(place >> touches.lane_bits) == Some(&false);
        if reads && let Some(at) = places.iter().position(is_unwritten) {
            return Some(Finding {
                element: places[at] >> touches.lane_bits,
                item: active[at],
                cause: Cause::Unwritten,
            });
        }
        if !self.flights.is_empty() {
            let mut elements = places.iter().map(|place| place >> touches.lane_bits).zip(active);
            let found = elements.find_map(|(element, &item)| {
                Some(Finding { element, item, cause: Cause::InFlight((*self.arriving.get(element)?)?) })
            });
            if found.is_some() {
                return found;
            }
        }
        if touches.touch == Touch::Load && !self.is_changing && self.places.len() < NOTES {
            self.noted.push((touches.stamp, places.len()));
            self.places.extend_from_slice(places);
            self.items.extend_from_slice(active);
            return None;
        }
        let mut first = 0;
        for &(stamp, count) in &self.noted {
            let loads = Touches { touch: Touch::Load, stamp, ..*touches };
            loads.record(&self.places[first..][..count], &self.items[first..], &mut self.shadow);
            first += count;
        }
        self.drop_notes();
        if touches.touch != Touch::Load {
            self.is_changing = true;
            places
                .iter()
                .filter(|&&place| place != NOWHERE)
                .for_each(|place| self.is_written[place >> touches.lane_bits] = true);
        }
        touches.record(places, active, &mut self.shadow)
    }
}
