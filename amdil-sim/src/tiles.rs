//! Where a tile's elements are, and the sanitizer's watch over the accesses to tiles.

use std::ops::Range;

use amdil_core::fault::FaultKind;
use amdil_core::ir::{Access, Tile, TileAt};

use crate::access::NOWHERE;
use crate::gates::Gates;
use crate::group::Group;
use crate::handoff::{Flags, Handoffs};
use crate::registers::Active;
use crate::sanitizer::Cause;
use crate::shadow::{Barriers, Stamp};
use crate::tile_history::{Knowledge, Load, PAGE_BYTES, Pages, Reader, TileHistory};
use crate::waves::WAVE;

/// The tile that an instruction has named.
#[derive(Clone, Copy)]
pub struct FoundTile<'s> {
    pub tile: Tile,
    pub access: &'s Access,
    pub number: usize,
    /// The place of its first element.
    first: usize,
}

impl FoundTile<'_> {
    /// The place of an element. Its chunk is moved along its line by its row.
    pub fn place(&self, row: usize, column: usize) -> usize {
        let (line, chunk) = (self.tile.line() as usize, self.tile.chunk() as usize);
        let (panel, along) = (column >> line.ilog2(), column & (line - 1));
        self.first + (panel * self.tile.rows as usize + row) * line + (along ^ (row % 8 * chunk))
    }

    /// Which pieces of this `size` it takes up, in the memory that it is in.
    fn pieces(&self, size: usize) -> Range<usize> {
        let start = self.first * self.tile.scalar.bytes();
        start / size..(start + self.tile.bytes() as usize) / size
    }
}

/// What one work-item knows.
struct Viewpoint<'g> {
    item: u16,
    barriers: &'g Barriers,
    gates: &'g Gates,
    handoffs: &'g Handoffs,
    flags: &'g Flags,
}

impl Viewpoint<'_> {
    fn wave(&self) -> usize {
        usize::from(self.item) / WAVE
    }

    fn is_handed(&self, earlier: Stamp) -> bool {
        self.handoffs.orders(self.flags, earlier, self.item)
    }
}

impl Knowledge for Viewpoint<'_> {
    fn follows(&self, earlier: Stamp) -> bool {
        let own_barrier = if earlier.wave() == self.wave() { self.barriers.waves[self.wave()] } else { 0 };
        earlier.time < self.barriers.group.max(own_barrier)
            || self.gates.order(earlier, self.wave())
            || self.is_handed(earlier)
    }

    fn is_open(&self, gate: usize, openings: u32) -> bool {
        self.gates.is_known_open(gate, openings, self.wave(), &|earlier| self.is_handed(earlier))
    }
}

impl Group<'_> {
    pub fn find_tile<'s>(&mut self, lds: &'s TileAt, wave: &Active) -> FoundTile<'s> {
        let number = self.number(&lds.access, wave);
        FoundTile {
            tile: lds.tile,
            access: &lds.access,
            number,
            first: self.launch.layouts[lds.access.slot.0].place(number),
        }
    }

    /// Has `record` enter an access of `item` to this `element`, and reports the race that it finds.
    fn judge(
        &mut self,
        access: &Access,
        element: u64,
        item: u16,
        record: impl FnOnce(&mut TileHistory, &Viewpoint) -> Option<Stamp>,
    ) {
        let (barriers, gates, handoffs, flags) = (&self.barriers, &self.gates, &self.handoffs, &self.launch.flags);
        if let Some(rival) = record(&mut self.tiles, &Viewpoint { item, barriers, gates, handoffs, flags }) {
            self.report(access, element, item, Cause::Race(rival));
        }
    }

    fn pages_of(&self, found: &FoundTile) -> Pages {
        Pages { owner: self.launch.layouts[found.access.slot.0].owner, range: found.pieces(PAGE_BYTES) }
    }

    /// The bytes of each entry in the history of the elements of `owner`.
    pub fn entry_bytes(&self, owner: usize) -> usize {
        self.launch.layouts[owner].grains.map_or(self.program.slots[owner].element.bytes(), |grains| grains.bytes)
    }

    /// Records the ordinary accesses at `places`, which are in memory that has tiles.
    pub fn watch_among_tiles(&mut self, access: &Access, is_write: bool, active: &Active) {
        let (slot, layout) = (&self.program.slots[access.slot.0], self.launch.layouts[access.slot.0]);
        let mut last = None;
        for position in 0..self.places.len() {
            let (place, item) = (self.places[position], active[position % active.len()]);
            if place == NOWHERE {
                continue;
            }
            let page = place * slot.element.scalar.bytes() / PAGE_BYTES;
            let own = (page, usize::from(item) / WAVE);
            if last.replace(own) == Some(own) {
                continue;
            }
            let (stamp, element) = (self.stamp(access.id, item), (place - layout.first_place) / layout.step);
            self.judge(access, element as u64, item, |tiles, now| match is_write {
                true => tiles.write(layout.owner, page, stamp, now),
                false => tiles.read(layout.owner, page, stamp, now),
            });
        }
    }

    /// Records that `wave` starts to fill a tile, which ends at the next opening of `gate`.
    pub fn watch_load(&mut self, found: &FoundTile, gate: usize, wave: &Active) {
        if !self.launch.sanitizer.watches_memory {
            return;
        }
        let (pages, stamp) = (self.pages_of(found), self.stamp(found.access.id, wave[0]));
        let (owner, load) = (pages.owner, Load { stamp, gate, openings: self.gates.get(gate).openings + 1 });
        self.judge(found.access, found.number as u64, wave[0], |tiles, now| tiles.load(pages, load, now));
        let entries = found.pieces(self.entry_bytes(owner));
        let history = self.slots.history(owner).expect("a tile is in LDS");
        history.fill(entries.clone());
        if let Some(cause) = history.trouble_in(entries) {
            self.report(found.access, found.number as u64, wave[0], cause);
        }
    }

    /// Records that `wave` starts a product or a store that reads `tiles`.
    pub fn watch_reader(&mut self, reader: Reader, tiles: &[FoundTile], wave: &Active) {
        if !self.launch.sanitizer.watches_memory {
            return;
        }
        self.tiles.start(reader, usize::from(wave[0]) / WAVE);
        for found in tiles {
            let (pages, stamp) = (self.pages_of(found), self.stamp(found.access.id, wave[0]));
            let (owner, number) = (pages.owner, found.number as u64);
            self.judge(found.access, number, wave[0], |tiles, now| tiles.start_reading(reader, pages, stamp, now));
            let entries = found.pieces(self.entry_bytes(owner));
            if let Some(cause) = self.slots.history(owner).expect("a tile is in LDS").trouble_in(entries) {
                self.report(found.access, number, wave[0], cause);
            }
        }
    }

    /// Makes a fault of what the sanitizer has found at this `element`, or tile, of the slot of `access`.
    pub fn report(&mut self, access: &Access, element: u64, item: u16, cause: Cause) {
        // A read of what had not been written may turn out to race with the write, and that report has both lines.
        if matches!(cause, Cause::Race(rival) if self.early_read == Some(rival.access()))
            && !self.launch.grid.is_stopped()
        {
            self.fault = None;
        }
        if self.fault.is_some() {
            return;
        }
        self.early_read = (matches!(cause, Cause::Unwritten) && self.launch.has_gates).then_some(access.id);
        let slot = self.program.slots[access.slot.0].name.clone();
        let kind = match cause {
            Cause::Unwritten => FaultKind::unwritten(slot, element),
            Cause::InFlight(copy) => FaultKind::in_flight(slot, element, self.location(copy)),
            Cause::Race(rival) => FaultKind::race(slot, element, self.location(rival), rival.group == self.number),
        };
        self.fail(item, || kind);
    }
}
