//! How a launch reaches the kernel: its arguments in `cb1`, its first group in `cb0`, and its places in R0 and R1.

use amdil_core::ir;
use amdil_core::lower::Argument;

use super::select::{Inputs, Selector, inputs, words_in};
use super::steps::{Input, Value, literal};
use crate::metadata::{self, Metadata, ROW};
use crate::targets::driver::FIRST_GROUP_ROW;
use crate::vliw::Opcode::*;

impl Selector<'_> {
    pub fn receive(&mut self, arguments: &[Argument], metadata: &Metadata) {
        let constant = |buffer, row, lane: usize| Input::from(Value::Constant { buffer, row, lane: lane as u32 });
        let [lid, group] = [(); 2].map(|()| inputs(&self.steps.in_lanes(0..3)));
        let rows = || arguments.iter().zip(metadata.arguments.iter().map(|described| described.offset / ROW));
        for (argument, first_row) in rows() {
            let Argument::Value(lanes, _) = *argument else { continue };
            let mut values = Vec::new();
            for (row, byte) in (0..lanes.picks.len()).map(|lane| metadata::place_of_lane(lanes.scalar, lane)) {
                let words = (byte / 4..).take(words_in(lanes.scalar));
                let words: Inputs = words.map(|word| constant(1, first_row + row, word)).collect();
                values.extend(match lanes.scalar.is_half() {
                    true => self.alu(BFE_UINT, &[&words, &literal(byte as u32 % 4 * 8), &literal(16)]),
                    false => words,
                });
            }
            self.set(lanes, &values);
        }
        self.bases = self.program.lds_offsets().map(|offset| literal(offset.unwrap_or(0) as u32)[0]).collect();
        for (argument, row) in rows() {
            let (slot, start) = match *argument {
                Argument::Buffer(slot, start) => (slot, self.read(&start.into())),
                Argument::FaultRecord(slot) | Argument::Log(slot) | Argument::Zeroed(slot) => (slot, literal(0).into()),
                Argument::Value(..) | Argument::Image(_) | Argument::Map(..) => continue,
            };
            self.bases[slot.0] = self.base(slot, constant(1, row, 0), &start);
        }
        for (lanes, input) in self.program.inputs() {
            let first_group: Inputs = (0..3).map(|axis| constant(0, FIRST_GROUP_ROW, axis)).collect();
            let values = match input {
                ir::Input::Lid => lid.clone(),
                ir::Input::Group => self.alu(ADD_INT, &[&group, &first_group]),
                _ => continue,
            };
            self.set(lanes, &values);
        }
        self.lid = lid;
    }
}
