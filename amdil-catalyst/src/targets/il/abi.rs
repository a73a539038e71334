//! How a launch reaches the kernel: the metadata, the declarations, and the prologue that reads `cb0` and `cb1`.

use amdil_core::ir::{Input, Lanes, SlotId};
use amdil_core::lower::{Argument, Lowered};
use amdil_core::types::Scalar;

use super::memory::Home;
use super::words::Word;
use super::{BODY_FUNCTION, Writer};
use crate::Family;
use crate::metadata::{self, Metadata, ROW};
use crate::targets::driver::{self, FIRST_GROUP_ROW};

/// Before GCN all buffers share this UAV. On GCN it is the default, and each buffer has one of those after it.
const RAW_UAV: u32 = 11;
/// Before GCN, the only way to store less than a word.
const ARENA_UAV: u32 = 8;

impl Writer<'_> {
    fn is_gcn(&self) -> bool {
        self.chip.family() == Family::Gcn
    }

    /// Gives each slot its home and each argument its rows.
    pub(super) fn place_arguments(&mut self, lowered: &Lowered) -> Metadata {
        let mut uavs = RAW_UAV + 1..;
        for (slot, offset) in self.program.slots.iter().zip(self.program.lds_offsets()) {
            let home = if let Some(offset) = offset {
                Home::Lds(offset as u32)
            } else {
                let pointer = self.lasting(if self.chip.is_64_bit() { 2 } else { 1 });
                match slot.element.scalar.bytes() {
                    _ if self.is_gcn() => Home::Raw(uavs.next().unwrap_or_default(), pointer),
                    1 | 2 => Home::Arena(ARENA_UAV, pointer),
                    _ => Home::Raw(RAW_UAV, pointer),
                }
            };
            self.homes.push(home);
        }
        let uav = |slot: SlotId| match self.homes[slot.0] {
            Home::Raw(id, _) | Home::Arena(id, _) => id,
            Home::Lds(_) => unreachable!("LDS is no argument"),
        };
        Metadata { calls: vec![BODY_FUNCTION], ..driver::describe(lowered, self.chip, uav) }
    }

    pub(super) fn declare(&mut self, metadata: &Metadata) {
        let [x, y, z] = self.program.group;
        self.code.line(format!("dcl_num_thread_per_group {x}, {y}, {z}"));
        if metadata.lds_bytes > 0 {
            self.code.line(format!("dcl_lds_id(1) {}", metadata.lds_bytes));
        }
        if self.is_gcn() {
            for pointer in metadata.arguments.iter().filter_map(metadata::Argument::pointer) {
                let access = if pointer.is_read_only() { "read_only" } else { "read_write" };
                self.code.line(format!("dcl_typeless_uav_id({})_stride(4)_length(4)_access({access})", pointer.id));
            }
        } else {
            self.code.line(format!("dcl_raw_uav_id({RAW_UAV})"));
            // Evergreen builds a kernel that lacks this line, and then runs none of it.
            self.code.line(format!("dcl_arena_uav_id({ARENA_UAV})"));
        }
        self.code.line(format!("dcl_cb cb1[{}]", metadata.rows()));
    }

    pub(super) fn receive(&mut self, arguments: &[Argument], metadata: &Metadata) {
        let rows = || arguments.iter().zip(metadata.arguments.iter().map(|described| described.offset / ROW));
        for (argument, row) in rows() {
            if let Argument::Value(lanes, _) = *argument {
                self.receive_value(lanes, row);
            }
        }
        for (argument, row) in rows() {
            let (slot, start) = match *argument {
                Argument::Buffer(slot, start) => (slot, Some(start.into())),
                Argument::FaultRecord(slot) | Argument::Log(slot) | Argument::Zeroed(slot) | Argument::Image(slot) => {
                    (slot, None)
                }
                Argument::Value(..) | Argument::Map(..) => continue,
            };
            self.scratch_taken = 0;
            let pointer = self.homes[slot.0].base();
            let given = (0..pointer.len()).map(|position| Word::Constant(1, row, position)).collect();
            self.offset(&pointer, given, start.as_ref(), self.program.slots[slot.0].element.bytes());
        }
        for (lanes, input) in self.program.inputs() {
            let dest = self.places(lanes);
            let dest = self.masked(&dest[..dest.len().min(3)]);
            match input {
                Input::Lid => self.code.line(format!("mov {dest}, vTidInGrp.xyzz")),
                Input::Group => self.code.line(format!("iadd {dest}, vThreadGrpId.xyzz, cb0[{FIRST_GROUP_ROW}].xyzz")),
                _ => {}
            }
        }
    }

    fn receive_value(&mut self, lanes: Lanes, first_row: u32) {
        self.scratch_taken = 0;
        let places = (0..lanes.picks.len()).map(|lane| metadata::place_of_lane(lanes.scalar, lane));
        let words = places.clone().flat_map(|(row, byte)| {
            (byte..byte + lanes.scalar.bytes()).step_by(4).map(move |byte| Word::Constant(1, first_row + row, byte / 4))
        });
        let (dest, words) = (self.places(lanes), words.collect::<Vec<_>>());
        if !lanes.scalar.is_half() {
            return self.instruction("mov", &dest, &[words.into()]);
        }
        let shifts: Vec<_> = places.map(|(_, byte)| Word::Literal(byte as u32 % 4 * 8)).collect();
        let widths = vec![Word::Literal(Scalar::F16.bits()); dest.len()];
        self.instruction("ubit_extract", &dest, &[widths.into(), shifts.into(), words.into()]);
    }
}
