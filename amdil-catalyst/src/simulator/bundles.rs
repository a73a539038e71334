//! An ALU clause: each bundle reads all of its sources, computes, and then writes.

use std::collections::VecDeque;

use super::wavefront::{Row, Wavefront, members};
use super::{RUBBISH, alu};
use crate::vliw::{Alu, Bundle, Clause, Layout, Opcode, Place, SLOT_T, Slots, Source, WAVEFRONT};

const SIGN: u32 = 1 << 31;

/// What the bundles of a clause pass on.
pub struct Results {
    /// PV and PS.
    previous: [Row; 5],
    queues: [VecDeque<Row>; 2],
    /// Those for which the last test held.
    predicate: u64,
    /// What each slot of the current bundle has read.
    sources: [[Row; 3]; 5],
}

impl Default for Results {
    fn default() -> Results {
        let row = [RUBBISH; WAVEFRONT];
        Results { previous: [row; 5], queues: Default::default(), predicate: 0, sources: [[row; 3]; 5] }
    }
}

fn is_plain(alu: &Alu) -> bool {
    let is_relative = alu.dest_is_relative || alu.used().iter().any(|source| source.is_relative);
    !is_relative && !alu.clamps && alu.output_modifier == 0 && alu.predicate != 1 && alu.lds_offset == [false; 6]
}

impl Wavefront<'_> {
    /// Says who stays in the mask, or `None` if it has stopped after a barrier.
    pub fn clause(&mut self, clause: &Clause, bundles: &[Bundle], lds: &mut [u8]) -> Result<Option<u64>, String> {
        let mut kept = self.active;
        while let Some(bundle) = bundles.get(self.bundle).filter(|_| self.active != 0) {
            kept &= self.bundle(clause, bundle, lds).map_err(|problem| format!("bundle {}: {problem}", self.bundle))?;
            (self.bundle, self.steps) = (self.bundle + 1, self.steps + 1);
            if bundle.filled().any(|(_, alu)| alu.op == Opcode::GROUP_BARRIER) {
                return Ok(None);
            }
        }
        self.bundle = 0;
        Ok(Some(kept))
    }

    fn read(&mut self, source: Source, clause: &Clause, bundle: &Bundle) -> Result<Row, String> {
        let lane = source.lane as usize;
        let mut row = match source.place {
            Place::Register(register) => self.rows[4 * register as usize + lane],
            Place::Constant(window, row) => {
                let window = &clause.windows()[window as usize];
                let (buffer, row) = (window.buffer as usize, (window.rows.start + row) as usize);
                let words = self.dispatch.constants.get(buffer).and_then(|rows| rows.get(row));
                [words.ok_or_else(|| format!("nothing is bound at cb{buffer}[{row}]"))?[lane]; WAVEFRONT]
            }
            Place::LITERAL => [bundle.literals[lane]; WAVEFRONT],
            Place::PV => self.results.previous[lane],
            Place::PS => self.results.previous[SLOT_T],
            Place::WAVE_ID => [self.number as u32; WAVEFRONT],
            Place::ENGINE_ID => [1; WAVEFRONT],
            place => match place.queue() {
                Some(queue) => self.results.queues[queue].pop_front().expect("the rules have been checked"),
                None => [place.inline().ok_or_else(|| format!("the simulator does not have {place:?}"))?; WAVEFRONT],
            },
        };
        if source.is_absolute || source.is_negated {
            let (kept, flipped) =
                (if source.is_absolute { !SIGN } else { !0 }, if source.is_negated { SIGN } else { 0 });
            row.iter_mut().for_each(|bits| *bits = *bits & kept ^ flipped);
        }
        Ok(row)
    }

    /// Says who is not taken out of the mask.
    fn bundle(&mut self, clause: &Clause, bundle: &Bundle, lds: &mut [u8]) -> Result<u64, String> {
        for (slot, alu) in bundle.filled() {
            for (position, &source) in alu.used().iter().enumerate() {
                self.results.sources[slot][position] = self.read(source, clause, bundle)?;
            }
        }
        let (mut kept, width, family) = (u64::MAX, self.width, self.family());
        let selections = [u64::MAX, 0, !self.results.predicate, self.results.predicate];
        for (slot, alu) in bundle.filled() {
            let Results { previous, sources, queues, predicate } = &mut self.results;
            let active = self.active & selections[alu.predicate as usize];
            let result = &mut previous[slot];
            let is_known = is_plain(alu)
                && match alu.op.slots(family) {
                    Slots::Lds => alu::lds(alu.op, &sources[slot], active, lds, queues)?,
                    Slots::Pair => {
                        alu::double(alu.op, [&sources[slot | 1], &sources[slot & 2]], slot % 2, &mut result[..width])
                    }
                    Slots::Quad => {
                        let highs = |slot: usize| sources[slot][..alu.op.sources()].iter().map(|row| &row[..width]);
                        if slot < 3 && !highs(slot).eq(highs(0)) {
                            return Err("x, y and z read different high words".into());
                        }
                        alu::double(alu.op, [&sources[3], &sources[0]], slot % 2, &mut result[..width])
                    }
                    _ => alu::single(alu.op, &sources[slot], &mut result[..width]),
                };
            if !is_known {
                return Err(format!("the simulator does not have {:?} in this form", alu.op));
            }
            if alu.updates_mask || alu.updates_predicate {
                let holds = members(active).filter(|&item| result[item] == 0).map(|item| 1 << item).sum();
                kept = if alu.updates_mask { holds } else { kept };
                *predicate = if alu.updates_predicate { holds } else { *predicate };
            }
            if alu.writes && alu.op.layout() != Layout::Lds {
                let dest = &mut self.rows[4 * alu.dest as usize + alu.lane as usize];
                match active.count_ones() as usize {
                    all if all == width => *dest = *result,
                    _ => members(active).for_each(|item| dest[item] = result[item]),
                }
            }
        }
        Ok(kept)
    }
}
