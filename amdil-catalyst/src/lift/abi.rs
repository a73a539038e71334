//! What AMD's runtime would give the kernel: its arguments in `cb1`, the launch in `cb0`, and the ids.

use std::collections::HashMap;

use amdil_core::emit::Emit;
use amdil_core::ir::{Input, Lanes, Operand, Parameter, Passing, Role, Slot, SlotId, Space};
use amdil_core::limits;
use amdil_core::table::Op;
use amdil_core::types::{Scalar, Type, VECTOR_WIDTHS};

use super::{Lifter, Outcome, REGISTER, Shape, WORD, word};
use crate::Chip;
use crate::metadata::{self, Argument, Kind, Pointer, ROW};

/// Buffers start at multiples of this, and not at 0, which is `NULL`.
const SPACING: i128 = 256;
/// With 64-bit pointers, buffers start this many bits apart.
const FAR_APART: u32 = 48;

/// A buffer argument.
#[derive(Clone)]
pub(super) struct Buffer {
    pub slot: SlotId,
    pub uav: u32,
    /// The pointer that the kernel is given.
    pub base: Lanes,
    /// Its size, in the type of `base`.
    pub bytes: Lanes,
    pub is_read_only: bool,
    pub is_written: bool,
}

#[derive(Default)]
pub(super) struct Launch {
    /// The rows of `cb0` and `cb1` that are not zero, and the ids, by name.
    pub values: HashMap<String, Lanes>,
    pub buffers: Vec<Buffer>,
    pub lds: Option<SlotId>,
}

impl Lifter<'_> {
    pub(super) fn receive_launch(&mut self, shape: Shape) -> Outcome<()> {
        if self.metadata.others.iter().any(|record| record == "memory:datareqd") {
            return self.fail("the kernel needs constant data from its binary, which amdil does not load");
        }
        self.choose_group(shape.group)?;
        self.describe_launch();
        let is_lds = |argument: &&Argument| argument.pointer().is_some_and(|pointer| pointer.space == "hl");
        let locals: Vec<_> = self.metadata.arguments.iter().filter(is_lds).collect();
        if locals.len() != shape.lds_bytes.len() {
            let names: Vec<_> = locals.iter().map(|local| format!("`{}`", local.name)).collect();
            let (names, given) = (names.join(", "), shape.lds_bytes.len());
            return self
                .fail(format!("each `local` pointer argument needs a size, from `kernel_with` or `--lds`: there are [{names}], and {given} sizes"));
        }
        if self.metadata.arguments.len() > limits::LIFTED_PARAMETERS {
            return self.fail(format!("an IL kernel has at most {} arguments", limits::LIFTED_PARAMETERS));
        }
        self.metadata.arguments.iter().filter(|it| !is_lds(it)).try_for_each(|argument| self.receive(argument))?;
        // With `local` arguments AMD's compiler declares all of LDS, and only the metadata says what is static.
        let mut end = if locals.is_empty() { self.declarations.lds_bytes() } else { self.metadata.lds_bytes.into() };
        for (local, &bytes) in locals.into_iter().zip(shape.lds_bytes) {
            let start = end.next_multiple_of(local.pointer().map_or(0, |pointer| pointer.align).max(ROW).into());
            let row = self.row(&format!("cb1[{}]", local.offset / ROW));
            self.assign(row.lane(0), word(start as u32));
            end = start + u64::from(bytes);
        }
        if end > limits::LDS_BYTES {
            return self.fail(format!("the kernel has more than {} bytes of LDS", limits::LDS_BYTES));
        }
        if end > 0 {
            let scalar = if self.survey.has_wide_lds_atomics { Scalar::U64 } else { Scalar::U32 };
            self.launch.lds = Some(SlotId(self.program.slots.len()));
            self.program.slots.push(Slot::new("LDS", scalar.into(), Space::Lds(end.div_ceil(scalar.bytes() as u64))));
        }
        Ok(())
    }

    fn choose_group(&mut self, wanted: &[u32]) -> Outcome<()> {
        let own = self.declarations.group.or(self.metadata.group);
        let default = own.unwrap_or([64, 1, 1]);
        let axes = default.iter().rposition(|&size| size > 1).map_or(1, |last| last + 1);
        let sizes = if wanted.is_empty() { &default[..axes] } else { wanted };
        let group = [0, 1, 2].map(|axis| sizes.get(axis).copied().unwrap_or(1));
        let most = self.declarations.largest_group.unwrap_or(limits::GROUP_SIZE).min(limits::GROUP_SIZE);
        if sizes.len() > 3 || !(1..=most).contains(&group.iter().fold(1, |all: u32, &size| all.saturating_mul(size))) {
            return self
                .fail(format!("a group has 1 to {most} work-items on up to three axes, so it cannot be {sizes:?}"));
        }
        if let Some(own) = own.filter(|&own| own != group) {
            return self.fail(format!("the kernel's group is {own:?}, so it cannot be {sizes:?}"));
        }
        (self.program.group, self.program.dimensions) = (group, sizes.len());
        Ok(())
    }

    /// The register for a row of a constant buffer or an id, which starts as zeros.
    fn row(&mut self, name: &str) -> Lanes {
        self.launch.values.get(name).copied().unwrap_or_else(|| {
            let row = self.variable(name, REGISTER);
            self.assign(row, Operand::splat(REGISTER, 0));
            self.launch.values.insert(name.to_owned(), row);
            row
        })
    }

    fn input(&mut self, name: &str, input: Input) -> Lanes {
        self.program.add_register(name.to_owned(), input.ty(), Role::Input(input))
    }

    /// The launch is never split and has no offset, so the rows that hold offsets stay zero.
    fn describe_launch(&mut self) {
        let [gid, lid, group, groups, range] = [0, 1, 2, 3, 4].map(|at| {
            let (name, input) = Input::BUILT_IN[at];
            self.input(name, input)
        });
        let sizes = Operand::Constant(Scalar::U32, self.program.group.map(u64::from).into());
        let ids =
            [("vtidingrp", lid, sizes.clone()), ("vthreadgrpid", group, groups.into()), ("vabstid", gid, range.into())];
        for (name, id, extent) in ids {
            let plane = self.op(Op::Mad, [id.lane(2).into(), extent.lane(1), id.lane(1).into()]);
            let place = self.op(Op::Mad, [plane.into(), extent.lane(0), id.lane(0).into()]);
            let (row, flat) = (self.row(name), self.row(&format!("{name}flat")));
            self.assign(row.part(0..3), id);
            self.assign(flat, Operand::from(place).pick([0; 4].into_iter()));
        }
        let floats =
            Operand::Constant(Scalar::U32, [0.0, 0.5, 1.0, 2.0].map(|float: f32| float.to_bits().into()).into());
        for (number, value) in [(0, range.into()), (1, sizes), (2, groups.into()), (5, floats)] {
            let row = self.row(&format!("cb0[{number}]"));
            self.assign(row.part(0..value.ty().lanes), value);
        }
        let first = self.row("cb0[0]");
        self.assign(first.lane(3), word(self.program.dimensions as u32));
    }

    fn receive(&mut self, argument: &Argument) -> Outcome<()> {
        let name = &argument.name;
        let (passing, ty) = match (&argument.kind, argument.scalar()) {
            // OpenCL pads a vector of three to four. With 64-bit lanes, AMD's compiler leaves too little room for it.
            (&Kind::Value(count), Some(scalar))
                if matches!((count, scalar.bytes()), (1, _) | (3, ..8))
                    || VECTOR_WIDTHS.contains(&(count as usize)) =>
            {
                let ty = Type::new(scalar, count.next_power_of_two() as usize);
                self.receive_value(argument, ty);
                (Passing::Value, ty)
            }
            (Kind::Pointer(pointer), scalar) if matches!(pointer.space.as_str(), "uav" | "c") => {
                let scalar = scalar.unwrap_or(if pointer.align % 4 == 0 { Scalar::U32 } else { Scalar::U8 });
                self.receive_buffer(argument, pointer, scalar)?;
                (Passing::ReadWrite, scalar.into())
            }
            _ => {
                return self
                    .fail(format!("amdil cannot pass the argument `{name}`, which is {}", argument.description()));
            }
        };
        self.program.parameters.push(Parameter { name: name.clone(), passing, ty, record: None });
        Ok(())
    }

    fn receive_value(&mut self, argument: &Argument, ty: Type) {
        let role = Role::Input(Input::Value(self.program.parameters.len()));
        let value = self.program.add_register(argument.name.clone(), ty.as_argument(), role);
        for lane in 0..ty.lanes {
            let (row, byte) = metadata::place_of_lane(ty.scalar, lane);
            let row = self.row(&format!("cb1[{}]", argument.offset / ROW + row));
            for (position, bits) in (byte / 4..).zip(self.words(value.lane(lane).into())) {
                let shifted = self.with(Op::Shl, bits, byte as i128 % 4 * 8);
                self.compute(Op::Or, row.lane(position), vec![row.lane(position).into(), shifted.into()]);
            }
        }
    }

    /// Lays the buffers out one after another, as in AMD's heap, so that an address says which one it is in.
    fn receive_buffer(&mut self, argument: &Argument, pointer: &Pointer, scalar: Scalar) -> Outcome<()> {
        let slot = SlotId(self.program.slots.len());
        if slot.0 == limits::LIFTED_BUFFERS {
            return self.fail(format!("an IL kernel has at most {} buffers", limits::LIFTED_BUFFERS));
        }
        self.program.slots.push(Slot::new(&argument.name, scalar.unsigned().into(), Space::Buffer(Passing::ReadWrite)));
        let (ty, length) =
            if self.metadata.is_64_bit { (Scalar::U64.into(), Input::Len64(slot)) } else { (WORD, Input::Len(slot)) };
        let length = self.input(&format!("{}.len", argument.name), length);
        let bytes = self.with(Op::Mul, length, scalar.bytes() as i128);
        let start: Operand = match self.launch.buffers.last().cloned() {
            _ if self.metadata.is_64_bit => Operand::splat(ty, (slot.0 as i128 + 1) << FAR_APART),
            None => Operand::splat(ty, SPACING),
            Some(Buffer { base, bytes, .. }) => {
                let end = self.op(Op::Add, [base.into(), bytes.into()]);
                let past = self.with(Op::Add, end, SPACING);
                self.with(Op::And, past, -SPACING).into()
            }
        };
        // In the survey a pointer is an input, so that the flow graph can follow it.
        let marker = Role::Input(Input::Start(slot));
        let base = if self.survey.is_complete() {
            self.kept(start)
        } else {
            self.program.add_register(String::new(), ty, marker)
        };
        let (bytes, row) = (self.kept(bytes), self.row(&format!("cb1[{}]", argument.offset / ROW)));
        for (position, bits) in self.words(base.into()).into_iter().enumerate() {
            self.assign(row.lane(position), bits);
        }
        self.program.buffer_bytes = (!self.metadata.is_64_bit).then_some(Chip::SHORT_REACH);
        let (uav, is_read_only) = (pointer.id, pointer.is_read_only());
        self.launch.buffers.push(Buffer { slot, uav, base, bytes, is_read_only, is_written: false });
        Ok(())
    }

    /// Takes a buffer that nothing stores to as `&[T]`. Old metadata does not say.
    pub(super) fn settle_passing(&mut self) {
        let parameters = self.program.parameters.iter_mut().filter(|parameter| parameter.passing != Passing::Value);
        for (parameter, buffer) in parameters.zip(&self.launch.buffers).filter(|(_, buffer)| !buffer.is_written) {
            parameter.passing = Passing::Read;
            self.program.slots[buffer.slot.0].space = Space::Buffer(Passing::Read);
        }
    }
}
