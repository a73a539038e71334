//! What AMD's OpenCL runtime would give a kernel: the launch in `cb0`, and in `cb1` the arguments that its metadata lists.

use amdil_core::emit::Emit;
use amdil_core::ir::{Input, Lanes, Operand, Role, SlotId};
use amdil_core::limits;
use amdil_core::table::Op;
use amdil_core::types::{Scalar, Type, VECTOR_WIDTHS};

use super::launch::Buffer;
use super::memory::Place;
use super::{Lifter, Outcome, WORD, word};
use crate::metadata::{self, Argument, Kind, Pointer, ROW};
use crate::{Chip, data};

/// Buffers start at multiples of this, and not at 0, which is `NULL`.
const SPACING: i128 = 256;
/// With 64-bit pointers, buffers start this many bits apart.
const FAR_APART: u32 = 48;
/// The row of `cb0` that has the address of the constant data.
const DATA_ROW: &str = "cb0[8]";
/// The LDS that OpenCL's kernels have.
const LDS_ID: u32 = 1;

fn is_in_lds(argument: &&Argument) -> bool {
    argument.pointer().is_some_and(|pointer| pointer.space == "hl")
}

impl Lifter<'_> {
    pub(super) fn receive_arguments(&mut self) -> Outcome<()> {
        if self.metadata.arguments.len() > limits::LIFTED_PARAMETERS {
            return self.fail(format!("an IL kernel has at most {} arguments", limits::LIFTED_PARAMETERS));
        }
        self.describe_launch();
        self.metadata.arguments.iter().filter(|it| !is_in_lds(it)).try_for_each(|argument| self.receive(argument))?;
        self.receive_samplers()?;
        self.receive_data()?;
        self.receive_lds()
    }

    /// The launch is never split and has no offset, so the rows that hold offsets stay zero.
    fn describe_launch(&mut self) {
        let (range, groups) = (self.built_in(Input::Range).into(), self.built_in(Input::Groups).into());
        let floats =
            Operand::Constant(Scalar::U32, [0.0, 0.5, 1.0, 2.0].map(|float: f32| float.to_bits().into()).into());
        for (number, value) in [(0, range), (1, self.group_sizes()), (2, groups), (5, floats)] {
            let row = self.row(&format!("cb0[{number}]"));
            self.assign(row.part(0..value.ty().lanes), value);
        }
        let first = self.row("cb0[0]");
        self.assign(first.lane(3), word(self.program.dimensions as u32));
    }

    /// One of the rows of `cb1` that `argument` has.
    pub(super) fn argument_row(&mut self, argument: &Argument, row: u32) -> Lanes {
        self.row(&format!("cb1[{}]", argument.offset / ROW + row))
    }

    fn receive(&mut self, argument: &Argument) -> Outcome<()> {
        match (&argument.kind, argument.scalar()) {
            // OpenCL pads a vector of three to four. With 64-bit lanes, AMD's compiler leaves too little room for it.
            (&Kind::Value(count), Some(scalar))
                if matches!((count, scalar.bytes()), (1, _) | (3, ..8))
                    || VECTOR_WIDTHS.contains(&(count as usize)) =>
            {
                self.receive_value(argument, Type::new(scalar, count.next_power_of_two() as usize));
                Ok(())
            }
            (&Kind::Value(bytes @ 1..), None) if matches!(argument.ty.as_str(), "struct" | "union") => {
                self.receive_struct(argument, bytes)
            }
            (Kind::Pointer(pointer), scalar) if matches!(pointer.space.as_str(), "uav" | "c" | "hc") => {
                let scalar = scalar.unwrap_or(if pointer.align % 4 == 0 { Scalar::U32 } else { Scalar::U8 });
                self.receive_pointer(argument, pointer, scalar)
            }
            (Kind::Other(record, fields), _) if record == "image" => self.receive_image(argument, fields),
            (Kind::Other(_, id), _) if argument.ty == "32" => {
                let Ok(id) = id.parse() else { return self.refuse(argument) };
                let slot = self.add_buffer(&argument.name, Scalar::U32)?;
                self.launch.counters.insert(id, slot);
                self.argument_row(argument, 0);
                Ok(())
            }
            _ => self.refuse(argument),
        }
    }

    pub(super) fn refuse<T>(&self, argument: &Argument) -> Outcome<T> {
        self.fail(format!("amdil cannot pass the argument `{}`, which is {}", argument.name, argument.description()))
    }

    fn receive_value(&mut self, argument: &Argument, ty: Type) {
        let value = self.add_value(&argument.name, ty);
        for lane in 0..ty.lanes {
            let (row, byte) = metadata::place_of_lane(ty.scalar, lane);
            let row = self.argument_row(argument, row);
            for (position, bits) in (byte / 4..).zip(self.words_of(value.lane(lane).into())) {
                let shifted = self.with(Op::Shl, bits, byte as i128 % 4 * 8);
                self.compute(Op::Or, row.lane(position), vec![row.lane(position).into(), shifted.into()]);
            }
        }
    }

    /// The metadata gives only a struct's size, so it comes as a buffer of its bytes.
    fn receive_struct(&mut self, argument: &Argument, bytes: u32) -> Outcome<()> {
        let slot = self.add_buffer(&argument.name, if bytes.is_multiple_of(4) { Scalar::U32 } else { Scalar::U8 })?;
        for row in 0..argument.rows() {
            let words = (bytes - row * ROW).min(ROW).div_ceil(4) as usize;
            let dest = self.argument_row(argument, row).part(0..words);
            self.load_words(dest, &Place { slot, offset: Operand::splat(Scalar::I32.into(), (row * ROW).into()) });
        }
        Ok(())
    }

    fn receive_pointer(&mut self, argument: &Argument, pointer: &Pointer, scalar: Scalar) -> Outcome<()> {
        let (slot, row) = (self.add_buffer(&argument.name, scalar)?, self.argument_row(argument, 0));
        if pointer.space == "hc" {
            // It has a constant buffer to itself, so the pointer is 0.
            self.launch.constant_buffers.insert(pointer.id, slot);
            return Ok(());
        }
        self.place_buffer(slot, pointer.id, pointer.is_read_only(), row);
        self.program.buffer_bytes = (!self.metadata.is_64_bit).then_some(Chip::SHORT_REACH);
        Ok(())
    }

    /// Gives `slot` an address, which it writes to `row`.
    ///
    /// The buffers lie one after another, as in AMD's heap, so that an address says which one it is in.
    fn place_buffer(&mut self, slot: SlotId, uav: u32, is_read_only: bool, row: Lanes) {
        let start = match self.launch.free_address {
            _ if self.metadata.is_64_bit => Operand::splat(Scalar::U64.into(), (slot.0 as i128 + 1) << FAR_APART),
            Some(address) => address.into(),
            None => Operand::splat(WORD, SPACING),
        };
        // In the survey a pointer is an input, so that the flow graph can follow it.
        let base = match self.survey.is_complete() {
            true => self.variable(&format!("{}_address", self.program.slots[slot.0].name), start.ty()),
            false => self.program.add_register(String::new(), start.ty(), Role::Input(Input::Start(slot))),
        };
        if self.survey.is_complete() {
            self.assign(base, start.clone());
        }
        for (position, bits) in self.words_of(base.into()).into_iter().enumerate() {
            self.assign(row.lane(position), bits);
        }
        self.launch.buffers.push(Buffer { slot, uav, base, is_read_only });
        let described = &self.program.slots[slot.0];
        if !self.metadata.is_64_bit && described.fixed_len().is_none() {
            let (name, size) = (format!("{}.len", described.name), word(described.stride as u32));
            let length = self.input(&name, Input::Len(slot));
            let end = self.op(Op::Mad, [length.into(), size, start]);
            let past = self.with(Op::Add, end, SPACING);
            let next = self.with(Op::And, past, -SPACING);
            self.launch.free_address = Some(self.kept(next));
        }
    }

    /// A sampler's state is in its record, unless it is an argument.
    fn receive_samplers(&mut self) -> Outcome<()> {
        for record in self.metadata.others.iter().filter_map(|record| record.strip_prefix("sampler:")) {
            let fields: Vec<_> = record.split(':').collect();
            let argument = self.metadata.arguments.iter().find(|argument| argument.name == fields[0]);
            let numbers: Option<Vec<u32>> = fields[1..].iter().map(|field| field.parse().ok()).collect();
            let (id, state) = match (numbers.as_deref(), argument) {
                (Some(&[id, 1, state]), _) => (id, word(state)),
                (Some(&[id, 0, _]), Some(argument)) => (id, self.argument_row(argument, 0).lane(0).into()),
                _ => return self.fail(format!("the record of the sampler `{}` is malformed", fields[0])),
            };
            self.launch.samplers.insert(id, state);
        }
        Ok(())
    }

    /// The data of the constant buffers is added as it is used. That among the buffers needs its address now.
    fn receive_data(&mut self) -> Outcome<()> {
        if !self.metadata.needs_data() {
            return Ok(());
        }
        if self.il.data.is_empty() {
            return self.fail("the kernel needs constant data, which this IL lacks; give amdil its whole binary");
        }
        let uav = self.metadata.number("cbid").or(self.metadata.number("uavid"));
        if let Some(uav) = uav
            && let Some(slot) = self.add_data("data", data::IN_MEMORY)?
        {
            let row = self.row(DATA_ROW);
            self.place_buffer(slot, uav, true, row);
        }
        Ok(())
    }

    /// Each `local` pointer is an offset into the one LDS, after the part that the kernel declares.
    fn receive_lds(&mut self) -> Outcome<()> {
        let locals: Vec<_> = self.metadata.arguments.iter().filter(is_in_lds).collect();
        if locals.len() != self.shape.lds_bytes.len() {
            let names: Vec<_> = locals.iter().map(|local| format!("`{}`", local.name)).collect();
            let (names, given) = (names.join(", "), self.shape.lds_bytes.len());
            return self
                .fail(format!("each `local` pointer argument needs a size, from `kernel_with` or `--lds`: there are [{names}], and {given} sizes"));
        }
        let mut sizes = self.declarations.lds_sizes();
        if !locals.is_empty() {
            // With `local` arguments AMD's compiler declares all of LDS, and only the metadata says what is static.
            let mut end = u64::from(self.metadata.lds_bytes);
            for (local, &bytes) in locals.into_iter().zip(&self.shape.lds_bytes) {
                let start = end.next_multiple_of(local.pointer().map_or(0, |pointer| pointer.align).max(ROW).into());
                let row = self.argument_row(local, 0);
                self.assign(row.lane(0), word(start as u32));
                end = start + u64::from(bytes);
            }
            sizes.insert(LDS_ID, end);
        }
        self.declare_lds(sizes)
    }
}
