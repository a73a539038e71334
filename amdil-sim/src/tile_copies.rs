//! Copies between tiles and views.

use amdil_core::ir::{Access, TileCopy};

use crate::access::NOWHERE;
use crate::group::Group;
use crate::registers::Active;
use crate::sanitizer::Cause;
use crate::tile_history::Reader;
use crate::tiles::FoundTile;

impl Group<'_> {
    fn corner(&self, copy: &TileCopy, wave: &Active) -> [u32; 4] {
        [0, 1, 2, 3].map(|axis| self.shared_word(copy.at, axis, wave))
    }

    /// The place of each element of the tile in LDS, and in the view or else `NOWHERE`.
    fn both_ends(&self, copy: &TileCopy, found: &FoundTile, wave: &Active) -> [Vec<usize>; 2] {
        let window = self.launch.windows[copy.view.0].expect("a view is an argument");
        let (shape, [x, y, z, w]) = (window.shape.expect("it is a view"), self.corner(copy, wave));
        let mut ends = [Vec::new(), Vec::new()];
        for row in 0..found.tile.rows {
            for column in 0..found.tile.columns {
                let at = [x + column, y + row, z, w];
                let is_inside = at.iter().zip(shape.sizes).all(|(&coordinate, size)| coordinate < size);
                let index = || {
                    at.iter()
                        .zip(shape.strides)
                        .map(|(&coordinate, stride)| u64::from(coordinate) * stride)
                        .sum::<u64>()
                };
                ends[0].push(found.place(row as usize, column as usize));
                ends[1].push(if is_inside { window.start + index() as usize } else { NOWHERE });
            }
        }
        ends
    }

    fn transfer(&mut self, copy: &TileCopy, [in_lds, in_view]: &[Vec<usize>; 2], is_load: bool) {
        if self.tally.is_some() {
            self.count_tile(in_view, copy.lds.tile.scalar);
        }
        let lds = (self.slots.memory(self.launch, copy.lds.access.slot), in_lds);
        let view = (self.slots.memory(self.launch, copy.view), in_view);
        let (from, to) = if is_load { (view, lds) } else { (lds, view) };
        self.results.resize(in_lds.len(), 0);
        from.0.gather(copy.lds.tile.scalar, from.1, 0, &mut self.results);
        to.0.scatter(copy.lds.tile.scalar, to.1, 0, &self.results);
    }

    pub fn load_tile(&mut self, copy: &TileCopy, gate_access: &Access, wave: &Active) {
        let (found, gate) = (self.find_tile(&copy.lds, wave), self.gate(gate_access, wave));
        self.pass_wave_barrier(wave);
        self.watch_load(&found, gate, wave);
        self.transfer(copy, &self.both_ends(copy, &found, wave), true);
        self.arrive(gate, gate_access.id, wave);
    }

    pub fn store_tile(&mut self, copy: &TileCopy, wave: &Active) {
        let found = self.find_tile(&copy.lds, wave);
        self.pass_wave_barrier(wave);
        self.watch_reader(Reader::Store, &[found], wave);
        let ends = self.both_ends(copy, &found, wave);
        self.transfer(copy, &ends, false);
        let Some(history) = &self.launch.histories[copy.view.0] else { return };
        // Nothing orders two stores to one element, even if one wave makes both.
        let (start, stamp) = (self.launch.layouts[copy.view.0].start, self.stamp(found.access.id, wave[0]));
        for element in ends[1].iter().filter(|&&place| place != NOWHERE).map(|place| place - start) {
            match history.store_once(element, stamp) {
                Ok(None) => {}
                Ok(Some(rival)) => {
                    return self.report(&Access::fixed(copy.view, 0, 1), element as u64, wave[0], Cause::Race(rival));
                }
                Err(shortage) => return self.launch.stop_if_short(Err(shortage)),
            }
        }
    }
}
