//! How a launch reaches the kernel: the metadata, the declarations, and the prologue that reads `cb0` and `cb1`.

use super::memory::Home;
use super::words::Word;
use super::{BODY_FUNCTION, KERNEL_FUNCTION, Writer};
use crate::amd::Family;
use crate::amd::metadata::{self, Kind, Metadata, Pointer, ROW};
use crate::ir::{Input, Lanes, Slot, SlotId};
use crate::lower::Argument;
use crate::types::{Scalar, Type};

/// Before GCN all buffers share this UAV. On GCN it is the default, and each buffer has one of those after it.
const RAW_UAV: u32 = 11;
/// Before GCN, the only way to store less than a word.
const ARENA_UAV: u32 = 8;
/// The row of `cb0` that says at which group this part of a split launch begins.
const FIRST_GROUP_ROW: u32 = 7;

/// `name` in the characters that every field of the metadata takes.
fn plain(name: &str) -> String {
    let spell =
        |c: char| if c.is_ascii_alphanumeric() || "_.".contains(c) { c.into() } else { format!("_u{:04X}", c as u32) };
    let mut plain: String = name.trim_start_matches("r#").chars().map(spell).collect();
    plain.truncate(200);
    plain
}

/// The type as OpenCL C spells it, which `clGetKernelArgInfo` reports.
fn c_type(ty: Type) -> String {
    let scalar = match metadata::type_name(ty.scalar) {
        name @ ("half" | "float" | "double") => name.into(),
        _ => {
            let name = ["char", "short", "int", "long"][ty.scalar.bytes().ilog2() as usize];
            format!("{}{name}", if ty.scalar.is_signed() { "" } else { "u" })
        }
    };
    if ty.lanes == 1 { scalar } else { format!("{scalar}{}", ty.lanes) }
}

impl Writer<'_> {
    fn is_gcn(&self) -> bool {
        self.chip.family() == Family::Gcn
    }

    /// Gives each slot its home and each argument its rows.
    pub(super) fn place_arguments(&mut self, arguments: &[Argument]) -> Metadata {
        let (mut uavs, mut lds_end) = (RAW_UAV + 1.., 0u64);
        for slot in &self.program.slots {
            let home = if let Some((bytes, align)) = slot.lds_layout() {
                lds_end = lds_end.next_multiple_of(align) + bytes;
                Home::Lds((lds_end - bytes) as u32)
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
        let (version, records) = match self.is_gcn() {
            true => (
                111,
                &["memory:uavprivate:0", "memory:hwregion:0", "uavid:11", "printfid:9", "cbid:10", "privateid:8"][..],
            ),
            false => (104, &["memory:hwprivate:0", "memory:hwregion:0", "uavid:11", "privateid:1"][..]),
        };
        let mut metadata = Metadata {
            name: plain(&self.program.name),
            version: [3, 1, version],
            device: self.chip.name().into(),
            function: KERNEL_FUNCTION,
            lds_bytes: lds_end.next_multiple_of(4) as u32,
            group: Some(self.program.group),
            is_64_bit: self.chip.is_64_bit(),
            arguments: Vec::new(),
            calls: vec![BODY_FUNCTION],
            others: records.iter().map(|&record| record.into()).collect(),
        };
        for (position, &argument) in arguments.iter().enumerate() {
            let (name, ty, kind) = match argument {
                Argument::Buffer(id, _)
                | Argument::FaultRecord(id)
                | Argument::Log(id)
                | Argument::Zeroed(id)
                | Argument::Image(id) => {
                    let slot = &self.program.slots[id.0];
                    (&slot.name, slot.element, self.pointer(id, slot))
                }
                Argument::Value(lanes, _) => {
                    (&self.program.registers[lanes.register.0].name, lanes.ty(), Kind::Value(lanes.picks.len() as u32))
                }
            };
            let star = if matches!(kind, Kind::Pointer(_)) { "*" } else { "" };
            metadata.others.push(format!("reflection:{position}:{}{star}", c_type(ty)));
            let is_ours = position >= self.program.parameters.len() && !name.contains('.');
            let name = plain(&format!("{}{name}", if is_ours { "amdil." } else { "" }));
            let (ty, offset) = (metadata::type_name(ty.scalar).into(), ROW * metadata.rows());
            metadata.arguments.push(metadata::Argument { name, ty, offset, kind });
        }
        metadata
    }

    fn pointer(&self, id: SlotId, slot: &Slot) -> Kind {
        let (Home::Raw(id, _) | Home::Arena(id, _)) = self.homes[id.0] else { unreachable!("LDS is no argument") };
        let traits = [if slot.is_read_only() { "RO" } else { "RW" }, "0", "0"].map(String::from).into();
        Kind::Pointer(Pointer { space: "uav".into(), id, align: slot.element.bytes() as u32, traits })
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
                Argument::Value(..) => continue,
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
