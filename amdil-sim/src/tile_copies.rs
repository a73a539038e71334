//! Copies between tiles and views, and whether the two groups of a pair make the same ones.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use amdil_core::fault::{self, FaultKind};
use amdil_core::ir::{Access, Origin, TileCopy};

use crate::access::NOWHERE;
use crate::group::Group;
use crate::host_memory::{self, OutOfMemory};
use crate::registers::Active;
use crate::sanitizer::Cause;
use crate::tile_history::Reader;
use crate::tiles::FoundTile;

const UNPAIRED: &str = "the other group of its pair does not make the same `.paired` load in the same turn";

/// All that the two groups of a pair must agree on in one load.
#[derive(Clone, Copy, PartialEq)]
pub struct PairedLoad {
    origin: Origin,
    item: u16,
    tile: usize,
    gate: usize,
    at: [u32; 4],
}

/// The loads of each group whose partner has not ended yet, by the number of their pair.
#[derive(Default)]
pub struct Pairs(Mutex<HashMap<u32, Vec<PairedLoad>>>);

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
        if copy.is_paired && self.launch.sanitizer.watches_memory {
            let load = PairedLoad {
                origin: self.origin,
                item: wave[0],
                tile: found.number,
                gate,
                at: self.corner(copy, wave),
            };
            let room = host_memory::reserve(&mut self.paired_loads, 1, OutOfMemory::History);
            self.launch.stop_if_short(room.map(|()| self.paired_loads.push(load)));
        }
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

    /// At the group's end, compares its paired loads with its partner's, or leaves them for that to compare.
    pub fn compare_with_partner(&mut self) {
        let own = std::mem::take(&mut self.paired_loads);
        let mut waiting = self.launch.pairs.0.lock().unwrap_or_else(PoisonError::into_inner);
        let Some(other) = waiting.remove(&(self.number / 2)) else {
            waiting.insert(self.number / 2, own);
            return;
        };
        // The report is the same whichever ends first.
        let loads = if self.number.is_multiple_of(2) { [own, other] } else { [other, own] };
        let agreed = loads[0].iter().zip(&loads[1]).take_while(|(even, odd)| even == odd).count();
        let Some((side, load)) = (0..2).find_map(|side| Some((side, loads[side].get(agreed)?))) else { return };
        if self.fault.is_none() && !self.launch.grid.is_stopped() {
            let item = self.global_id_in(self.launch.group_id(self.number / 2 * 2 + side as u32), load.item.into());
            self.fault = Some(fault::fault(self.launch.kernel, load.origin, item, FaultKind::Undefined(UNPAIRED)));
        }
    }
}
