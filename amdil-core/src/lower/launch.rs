//! What a launch provides: the driver's arguments, and the built-in registers made from them.

use super::{Argument, Feature, Lowering};
use crate::emit::{Emit, word};
use crate::ir::{Action, Input, Lanes, Operand, Passing, Role, STRUCT_PART, Slot, SlotId, Space, TEAM_SIZE, WAVE_SIZE};
use crate::table::Op;
use crate::types::{Scalar, Type};

impl Lowering<'_> {
    /// The register in which the target provides `input`.
    pub(super) fn provided(&self, input: Input) -> Lanes {
        self.inputs[&input]
    }

    fn provide(&mut self, name: &str, input: Input, ty: Type) -> Lanes {
        let lanes = self.program.add_register(name.to_owned(), ty, Role::Input(input));
        self.inputs.insert(input, lanes);
        lanes
    }

    pub(super) fn argument(&mut self, name: &str, input: Input, ty: Type) -> Lanes {
        let lanes = self.provide(name, input, ty);
        self.arguments.push(Argument::Value(lanes, input));
        lanes
    }

    /// Adds an argument that is a buffer of `u32`s for amdil's own use.
    pub(super) fn own_buffer(&mut self, name: &str, space: Space, argument: fn(SlotId) -> Argument) -> SlotId {
        let slot = SlotId(self.program.slots.len());
        self.program.slots.push(Slot::new(name, Scalar::U32.into(), space));
        self.arguments.push(argument(slot));
        slot
    }

    /// Declares the arguments, and computes from them each input that the kernel reads.
    pub(super) fn receive_launch(&mut self) {
        let program = self.kernel.program();
        let (mut buffers, mut slots) = (Vec::new(), (0..).map(SlotId));
        for (position, parameter) in program.parameters.iter().enumerate() {
            let name = &parameter.name;
            if let (Passing::Value, Some(record)) = (parameter.passing, &parameter.record) {
                for first in (0..record.bytes).step_by(STRUCT_PART.bytes()) {
                    self.argument(&format!("{name}.{first}"), Input::Bytes(position, first), STRUCT_PART);
                }
                continue;
            }
            if parameter.passing == Passing::Value {
                self.argument(name, Input::Value(position), parameter.ty.as_argument());
                continue;
            }
            let Some(slot) = slots.next() else { break };
            if parameter.passing.is_image() && self.machine.has_feature(Feature::Images) {
                self.arguments.push(Argument::Image(slot));
            } else {
                let is_read_only = program.slots[slot.0].is_read_only();
                self.program.slots[slot.0].space =
                    Space::Buffer(if is_read_only { Passing::Read } else { Passing::ReadWrite });
                let start = self.provide(&format!("{name}.start"), Input::Start(slot), self.conventions.length.into());
                self.arguments.push(Argument::Buffer(slot, start));
                buffers.push((name, slot, start));
            }
        }
        for (name, slot, start) in buffers {
            self.arguments.push(Argument::Value(start, Input::Start(slot)));
            self.argument(&format!("{name}.len"), Input::Len64(slot), self.conventions.length.into());
        }
        for (slot, described) in (0..).map(SlotId).zip(&program.slots) {
            match described.space {
                Space::Image(_) => {
                    _ = self.argument(&format!("{}.size", described.name), Input::Size(slot), Input::Size(slot).ty())
                }
                _ if described.is_tile_view() => {
                    let (name, [extent, strides]) = (&described.name, [Input::Extent(slot), Input::Strides(slot)]);
                    self.argument(&format!("{name}.size"), extent, extent.ty());
                    if !self.machine.has_feature(Feature::TileCopy) {
                        self.argument(&format!("{name}.strides"), strides, strides.ty());
                    }
                }
                Space::Gds(_) if described.view.is_none() => self.arguments.push(Argument::Zeroed(slot)),
                Space::Buffer(_) | Space::Lds(_) | Space::Gds(_) | Space::Private(_) | Space::Table(_) => {}
            }
        }
        self.argument("RANGE", Input::Range, Type::new(Scalar::U32, 4));
        self.provide("LID", Input::Lid, Input::Lid.ty());
        self.provide("GROUP", Input::Group, Input::Group.ty());
        if program.is_resident {
            self.discover();
        } else if self.conventions.is_launched_in_parts {
            self.add_first_group();
        }
        for slot in self.program.slots.iter_mut().filter(|slot| slot.element.scalar == Scalar::Bool) {
            slot.element.scalar = Scalar::U8;
        }
        for (lanes, input) in program.inputs() {
            self.program.registers[lanes.register.0].role = Role::Variable;
            self.derive(lanes, input);
            if let Input::Len(slot) = input {
                self.short_lens.insert(slot, lanes);
            }
        }
    }

    /// Makes `GROUP` count from the start of the whole launch, and not from that of this part.
    fn add_first_group(&mut self) {
        let first = self.argument("first_group", Input::FirstGroup, Type::new(Scalar::U32, 4));
        let group = self.op(Op::Mov, [self.provided(Input::Group).into()]);
        let axes = 0..self.program.dimensions;
        let used = group.part(axes.clone());
        self.compute(Op::Add, used, vec![used.into(), first.part(axes).into()]);
        self.inputs.insert(Input::Group, group);
    }

    fn group_sizes(&self) -> Operand {
        Operand::Constant(Scalar::U32, self.program.group.map(u64::from).into())
    }

    fn derive(&mut self, dest: Lanes, input: Input) {
        match input {
            Input::Gid => {
                let sources =
                    vec![self.provided(Input::Group).into(), self.group_sizes(), self.provided(Input::Lid).into()];
                self.compute(Op::Mad, dest, sources);
            }
            Input::Groups => {
                let last = self.with(Op::Sub, self.provided(Input::Range).part(0..3), 1);
                let last_group = self.op(Op::Div, [last.into(), self.group_sizes()]);
                self.compute(Op::Add, dest, vec![last_group.into(), Operand::splat(dest.ty(), 1)]);
            }
            Input::Lane => {
                let sources = vec![self.place_in_group().into(), word(WAVE_SIZE)];
                self.compute(Op::Rem, dest, sources);
            }
            Input::Wave | Input::Team => {
                let sources =
                    vec![self.place_in_group().into(), word(if input == Input::Wave { WAVE_SIZE } else { TEAM_SIZE })];
                self.compute(Op::Div, dest, sources);
                // The matrix units and the copy engine take their operands from registers that a whole wave shares. The
                // assembler uses those only for what it knows to be the same in the wave, as it does after a shuffle.
                if self.machine.has_feature(Feature::GroupMma) && self.kernel.program().any_in_pipeline(|_| true) {
                    self.emit(Action::Shuffle { dest, value: dest.into(), lane: word(0) });
                }
            }
            Input::Len(slot) | Input::Len64(slot) => {
                self.compute(Op::Cvt, dest, vec![self.provided(Input::Len64(slot)).into()])
            }
            Input::Field(position, offset) => {
                let scalar = self.program.parameters[position].field_at(offset).expect("it has that field").scalar;
                for lane in 0..dest.picks.len() {
                    self.unpack(dest.lane(lane), position, offset + lane * scalar.bytes(), scalar);
                }
            }
            _ => self.convert_stored(dest, self.provided(input).part(0..dest.picks.len())),
        }
    }

    /// Reads the `scalar` at this byte of the struct that is the parameter at `position`.
    fn unpack(&mut self, dest: Lanes, position: usize, byte: usize, scalar: Scalar) {
        let within_part = byte % STRUCT_PART.bytes();
        let part = self.provided(Input::Bytes(position, byte - within_part));
        let word = part.lane(within_part / 4);
        if scalar.bytes() == 8 {
            return self.rebuild(dest, &[word, part.lane(within_part / 4 + 1)]);
        }
        // The second shift extends it by its sign, if it has one.
        let spare = i128::from(32 - scalar.bits());
        let at_top = self.with(Op::Shl, word, spare - 8 * (byte % 4) as i128);
        let at_top = self.retype(Op::Bitcast, if scalar.is_signed() { Scalar::I32 } else { Scalar::U32 }, at_top);
        let extended = self.with(Op::Shr, at_top, spare);
        self.convert_stored(dest, extended);
    }

    /// Moves lanes that came from memory or an argument, where a `bool` or an 8-bit float is an integer.
    pub(super) fn convert_stored(&mut self, dest: Lanes, stored: Lanes) {
        if dest.scalar == Scalar::Bool {
            self.compute(Op::Ne, dest, vec![stored.into(), Operand::splat(stored.ty(), 0)]);
        } else {
            self.compute(Op::Bitcast, dest, vec![stored.into()]);
        }
    }

    pub(super) fn global_id(&mut self) -> Lanes {
        let id = self.temporary(Input::Gid.ty());
        self.derive(id, Input::Gid);
        id
    }

    pub(super) fn place_in_group(&mut self) -> Lanes {
        let (lid, group) = (self.provided(Input::Lid), self.program.group);
        (0..self.program.dimensions - 1).rev().fold(lid.lane(self.program.dimensions - 1), |place, axis| {
            self.op(Op::Mad, [place.into(), Operand::splat(place.ty(), group[axis].into()), lid.lane(axis).into()])
        })
    }

    /// Ends the work-items that only pad the last group, or whose group came too late. Their `GID` may have wrapped, so
    /// it is not compared.
    pub(super) fn skip_past_range(&mut self) {
        if let Some(grid) = self.grid {
            return self.branch(grid.is_member, |_| (), |this| this.emit(Action::Return));
        }
        if self.kernel.program().needs_whole_groups() {
            return;
        }
        for (axis, size) in self.program.group.into_iter().enumerate().filter(|&(_, size)| size > 1) {
            let [lid, group, range] =
                [Input::Lid, Input::Group, Input::Range].map(|input| self.provided(input).lane(axis));
            let first = self.with(Op::Mul, group, size.into());
            let left = self.op(Op::Sub, [range.into(), first.into()]);
            let is_past = self.op(Op::Ge, [lid.into(), left.into()]);
            self.branch(is_past, |this| this.emit(Action::Return), |_| ());
        }
    }
}
