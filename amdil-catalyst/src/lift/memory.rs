//! Loads and stores: from byte addresses in a UAV to checked accesses of one slot.
//!
//! Before GCN all buffers share one UAV, so an instruction does not say which it touches. The program is therefore
//! lifted twice. The first pass, the survey, only marks the pointers and the addresses, and the flow graph then says
//! which pointers each address is made from. If that is several or none, the address picks its buffer at run time.
//! A wrong guess could cost a false fault but never safety, since every access is checked against its slot.

use amdil_core::emit::Emit;
use amdil_core::flow::{self, Graph};
use amdil_core::ir::{Access, Action, Check, Lanes, Operand, SlotId};
use amdil_core::table::Op;
use amdil_core::types::{Scalar, Type};

use super::launch::Buffer;
use super::{Lifter, Outcome, WORD, word};
use crate::text::Instruction;

/// What the first pass finds out.
#[derive(Default)]
pub(super) struct Survey {
    /// For each UAV instruction in order, a bit for each buffer whose pointer its address is made from.
    sources: Option<std::vec::IntoIter<u128>>,
    /// The id of the access that marks the address of each.
    markers: Vec<usize>,
    pub has_wide_lds_atomics: bool,
}

impl Survey {
    pub fn is_complete(&self) -> bool {
        self.sources.is_some()
    }

    /// `graph` is that of the first pass.
    pub fn completed(self, graph: &Graph) -> Survey {
        let of_accesses = flow::pointers_behind_indexes(graph);
        let sources: Vec<_> = self.markers.iter().map(|&id| of_accesses.get(id).copied().unwrap_or(0)).collect();
        Survey { sources: Some(sources.into_iter()), ..self }
    }
}

/// Some bytes of one slot.
#[derive(Clone)]
pub(super) struct Place {
    pub slot: SlotId,
    /// The first byte, as a signed lane so that a fault can show an index below 0.
    pub offset: Operand,
}

/// What an instruction moves, besides atomics.
#[derive(Clone, Copy)]
enum Size {
    /// The dword at the address and those after it, one for each position.
    Words,
    /// This many words, which are repeated over the positions.
    Repeated(usize),
    /// A byte or a short.
    Narrow(Scalar),
}

impl<'a> Lifter<'a> {
    pub(super) fn memory(&mut self, instruction: &'a Instruction) -> Outcome<()> {
        let (memory, operation) = instruction.name().split_once('_').unwrap_or_default();
        let is_store = operation.contains("store");
        let size = match (operation.replace("store", "load").as_str(), instruction.option("size")) {
            ("raw_load" | "load_vec", _) => Size::Words,
            ("load", _) if memory != "uav" => Size::Repeated(if instruction.has("64") { 2 } else { 1 }),
            ("arena_load", Some("dword")) => Size::Repeated(1),
            ("arena_load", Some("byte")) | ("ubyte_load" | "load_ubyte", _) => Size::Narrow(Scalar::U8),
            ("arena_load", Some("short")) | ("ushort_load" | "load_ushort", _) => Size::Narrow(Scalar::U16),
            ("byte_load" | "load_byte", _) => Size::Narrow(Scalar::I8),
            ("short_load" | "load_short", _) => Size::Narrow(Scalar::I16),
            _ => return self.atomic(instruction),
        };
        if (instruction.has("64") && !matches!(size, Size::Repeated(_))) || instruction.has("b64") {
            return self.unsupported(instruction);
        }
        // The vector forms for LDS have an offset after the address, which OpenCL's kind of LDS ignores.
        let has_mask =
            instruction.opcode.and_then(|opcode| opcode.operands).is_some_and(|kinds| kinds.starts_with('d'));
        if is_store && has_mask && !self.dest(&instruction.operands[0])?.is_memory() {
            return self.fail("a store starts with its mask, such as `mem0.xy__`");
        }
        let address = &instruction.operands[usize::from(has_mask)];
        if is_store { self.store(instruction, size, address) } else { self.load(instruction, size, address) }
    }

    fn load(&mut self, instruction: &'a Instruction, size: Size, address: &str) -> Outcome<()> {
        let dest = self.dest(&instruction.operands[0])?;
        let (first, count) = match size {
            Size::Words => (dest.positions[0], dest.positions[dest.positions.len() - 1] + 1 - dest.positions[0]),
            Size::Repeated(count) => (0, count),
            Size::Narrow(_) => (0, 1),
        };
        let words = self.temporary(Type::new(Scalar::U32, count));
        self.at_address(instruction, address, false, Some(words), &|this, place| {
            match size {
                Size::Narrow(scalar) => this.load_narrow(words, &place, scalar),
                _ => {
                    let place = place.after(4 * first, this);
                    this.load_words(words, &place);
                }
            }
            Ok(())
        })?;
        self.write(&dest, Operand::from(words).pick(dest.positions.iter().map(|position| (position - first) % count)))
    }

    fn store(&mut self, instruction: &'a Instruction, size: Size, address: &str) -> Outcome<()> {
        let positions = match size {
            Size::Words => self.dest(&instruction.operands[0])?.positions,
            Size::Repeated(count) => (0..count).collect(),
            Size::Narrow(_) => vec![0],
        };
        if !positions.iter().copied().eq(0..positions.len()) {
            return self.fail("a store writes consecutive words from `x` on");
        }
        let words = self.read(&instruction.operands[instruction.operands.len() - 1], &positions, Scalar::U32)?;
        self.at_address(instruction, address, true, None, &|this, place| match size {
            Size::Narrow(scalar) => this.store_narrow(&place, scalar.bytes(), words.clone()),
            _ => this.store_words(&place, words.clone()),
        })
    }

    /// Emits `touch` for the place that `address` stands for. It fills `result`, if there is one.
    pub(super) fn at_address(
        &mut self,
        instruction: &Instruction,
        address: &str,
        writes: bool,
        result: Option<Lanes>,
        touch: &dyn Fn(&mut Self, Place) -> Outcome<()>,
    ) -> Outcome<()> {
        let id = instruction.numbered("id").or_else(|error| instruction.numbered("resource").or(Err(error)))?;
        if let Some(slot) = self.own_memory(instruction, id)? {
            // AMD's compiler leaves chance values in the high word of a private address.
            let offset = self.read(address, &[0], Scalar::I32)?;
            return if self.survey.is_complete() {
                touch(self, Place { slot, offset })
            } else {
                self.pass_over(result)
            };
        }
        let address = match (instruction.option("addr"), self.metadata.is_64_bit) {
            (Some("64"), true) => self.read(address, &[0, 1], Scalar::U64)?,
            (None | Some("32"), false) => self.read(address, &[0], Scalar::U32)?,
            _ => return self.fail("an address has `_addr(64)` exactly when the metadata has `;memory:64bitABI`"),
        };
        let mut buffers: Vec<_> = self.launch.buffers.iter().filter(|buffer| buffer.uav == id).cloned().collect();
        if buffers.is_empty() {
            return self.fail(format!("no argument is in UAV {id}"));
        }
        let Some(sources) = &mut self.survey.sources else {
            let access = Access { index: Some(address), ..self.access(buffers[0].slot, None, 1) };
            self.survey.markers.push(access.id);
            self.emit(Action::Store { access, value: word(0) });
            return self.pass_over(result);
        };
        let sources = sources.next().unwrap_or(0);
        if buffers.iter().any(|buffer| sources >> buffer.slot.0 & 1 == 1) {
            buffers.retain(|buffer| sources >> buffer.slot.0 & 1 == 1);
        }
        let first = self.program.slots[buffers[0].slot.0].name.clone();
        buffers.retain(|buffer| !(writes && buffer.is_read_only));
        if buffers.is_empty() {
            return self.fail(format!("this writes `{first}`, which the metadata calls read-only"));
        }
        if writes {
            self.launch.written.extend(buffers.iter().map(|buffer| buffer.slot));
        }
        self.in_one_of(&buffers, &address, touch)
    }

    /// The LDS, GDS or private memory that `instruction` names by `id`, unless it means the buffers.
    fn own_memory(&self, instruction: &Instruction, id: u32) -> Outcome<Option<SlotId>> {
        let (word, declared) = match &instruction.name()[..3] {
            "lds" => ("lds", &self.launch.lds),
            "gds" => ("gds", &self.launch.gds),
            _ => return Ok(self.launch.private.filter(|&(private, _)| private == id).map(|(_, slot)| slot)),
        };
        let lack = || self.fail(format!("the kernel has no {} from `dcl_{word}_id({id}) bytes`", word.to_uppercase()));
        declared.get(&id).map_or_else(lack, |&slot| Ok(Some(slot)))
    }

    /// Stands in for an access during the survey.
    fn pass_over(&mut self, result: Option<Lanes>) -> Outcome<()> {
        if let Some(result) = result {
            self.assign(result, Operand::splat(result.ty(), 0));
        }
        Ok(())
    }

    /// The buffers lie in order, so halving finds the last that starts at or before `address`.
    fn in_one_of(
        &mut self,
        buffers: &[Buffer],
        address: &Operand,
        touch: &dyn Fn(&mut Self, Place) -> Outcome<()>,
    ) -> Outcome<()> {
        if let [Buffer { slot, base, .. }] = *buffers {
            let offset = self.op(Op::Sub, [address.clone(), base.into()]);
            let signed = if offset.scalar == Scalar::U64 { Scalar::I64 } else { Scalar::I32 };
            let offset = self.retype(Op::Bitcast, signed, offset);
            return touch(self, Place { slot, offset });
        }
        let (lower, upper) = buffers.split_at(buffers.len() / 2);
        let is_lower = self.op(Op::Lt, [address.clone(), upper[0].base.into()]);
        let (mut below, mut above) = (Ok(()), Ok(()));
        self.branch(
            is_lower,
            |it| below = it.in_one_of(lower, address, touch),
            |it| above = it.in_one_of(upper, address, touch),
        );
        below.and(above)
    }

    pub(super) fn element(&self, place: &Place) -> Scalar {
        self.program.slots[place.slot.0].element.scalar
    }

    /// A checked access to `count` elements from the one that `place` is in.
    pub(super) fn access(&mut self, slot: SlotId, offset: Option<&Operand>, count: usize) -> Access {
        let shift = self.program.slots[slot.0].element.bytes().ilog2();
        let index = offset.map(|offset| self.with(Op::Shr, offset.clone(), shift.into()).into());
        self.accesses += 1;
        Access { id: self.accesses - 1, index, bounds: Check::Needed, ..Access::fixed(slot, 0, count) }
    }

    /// How many bits into its element `place` is, once it is rounded down to a multiple of `bytes`.
    pub(super) fn shift_in_element(&mut self, place: &Place, bytes: usize) -> Lanes {
        let within = self.with(Op::And, place.offset.clone(), (self.element(place).bytes() - bytes) as i128);
        self.with(Op::Shl, within, 3)
    }

    pub(super) fn require_whole_element(&mut self, place: &Place) {
        let excess = self.with(Op::And, place.offset.clone(), 4);
        let is_whole = self.with(Op::Eq, excess, 0);
        self.require(is_whole, "an access to 64-bit elements starts in the middle of one");
    }

    /// Loads `bytes`, which are at most an element, into the low end of `dest`.
    fn load_part(&mut self, dest: Lanes, place: &Place, bytes: usize) {
        let element = self.temporary(self.element(place).lane().into());
        let access = self.access(place.slot, Some(&place.offset), 1);
        self.emit(Action::Load { dest: element, access });
        let shift = self.shift_in_element(place, bytes);
        let lowered = self.op(Op::Shr, [element.into(), shift.into()]);
        self.compute(Op::Cvt, dest, vec![lowered.into()]);
    }

    /// Loads `bytes`, which are more than an element, from `place` rounded down to a multiple of them. AMD's compiler
    /// reads the whole word round a byte, so only the first element need be in range.
    fn load_packed(&mut self, dest: Lanes, place: &Place, bytes: usize) {
        let size = self.element(place).bytes();
        let start = self.with(Op::And, place.offset.clone(), -(bytes as i128)).into();
        let (first, parts) =
            (self.access(place.slot, Some(&start), 1), self.temporary(Type::new(Scalar::U32, bytes / size)));
        let rest = Access { offset: 1, clip: true, ..self.access(place.slot, Some(&start), bytes / size - 1) };
        self.emit(Action::Load { dest, access: first });
        self.emit(Action::Load { dest: parts.part(1..bytes / size), access: rest });
        for part in 1..bytes / size {
            self.compute(Op::Mad, dest, vec![parts.lane(part).into(), word(1 << (8 * size * part)), dest.into()]);
        }
    }

    fn load_narrow(&mut self, dest: Lanes, place: &Place, scalar: Scalar) {
        let bits = self.temporary(WORD);
        match self.element(place).bytes() < scalar.bytes() {
            true => self.load_packed(bits, place, scalar.bytes()),
            false => self.load_part(bits, place, scalar.bytes()),
        }
        let (spare, bits) = (32 - i128::from(scalar.bits()), self.retype(Op::Bitcast, scalar.lane(), bits));
        let raised = self.with(Op::Shl, bits, spare);
        let extended = self.with(Op::Shr, raised, spare);
        self.compute(Op::Cvt, dest, vec![extended.into()]);
    }

    pub(super) fn load_words(&mut self, dest: Lanes, place: &Place) {
        let count = dest.picks.len();
        match self.element(place).bytes() {
            4 => {
                let access = self.access(place.slot, Some(&place.offset), count);
                self.emit(Action::Load { dest, access });
            }
            8 if count.is_multiple_of(2) && !self.is_lds(place) => {
                self.require_whole_element(place);
                let wide = self.temporary(Type::new(Scalar::U64, count / 2));
                let access = self.access(place.slot, Some(&place.offset), count / 2);
                self.emit(Action::Load { dest: wide, access });
                let words = self.unpacked(wide.into());
                self.assign(dest, words);
            }
            size => (0..count).for_each(|at| {
                let place = place.after(4 * at, self);
                if size == 8 {
                    self.load_part(dest.lane(at), &place, 4)
                } else {
                    self.load_packed(dest.lane(at), &place, 4)
                }
            }),
        }
    }

    /// LDS is all of one element type, so what is in it need not be aligned for that.
    fn is_lds(&self, place: &Place) -> bool {
        self.program.slots[place.slot.0].is_lds()
    }

    /// Stores the low `bytes` of `value`.
    fn store_narrow(&mut self, place: &Place, bytes: usize, value: Operand) -> Outcome<()> {
        let size = self.element(place).bytes();
        if size > bytes {
            return self.update_part(place, bytes, None, &|_, _| value.clone());
        }
        let shifts = Operand::Constant(Scalar::U32, (0..bytes / size).map(|part| (8 * size * part) as u64).collect());
        let parts = self.op(Op::Shr, [value.pick(std::iter::repeat_n(0, bytes / size)), shifts]);
        let start = self.with(Op::And, place.offset.clone(), -(bytes as i128)).into();
        let access = self.access(place.slot, Some(&start), bytes / size);
        self.emit(Action::Store { access, value: parts.into() });
        Ok(())
    }

    pub(super) fn store_words(&mut self, place: &Place, words: Operand) -> Outcome<()> {
        let count = words.ty().lanes;
        let value = match self.element(place).bytes() {
            4 => words,
            8 if count.is_multiple_of(2) && !self.is_lds(place) => {
                self.require_whole_element(place);
                self.paired(words)
            }
            _ => {
                return (0..count).try_for_each(|at| {
                    let place = place.after(4 * at, self);
                    self.store_narrow(&place, 4, words.lane(at))
                });
            }
        };
        let access = self.access(place.slot, Some(&place.offset), value.ty().lanes);
        self.emit(Action::Store { access, value });
        Ok(())
    }
}

impl Place {
    pub fn after(&self, bytes: usize, lifter: &mut Lifter) -> Place {
        let offset = if bytes == 0 {
            self.offset.clone()
        } else {
            lifter.with(Op::Add, self.offset.clone(), bytes as i128).into()
        };
        Place { offset, slot: self.slot }
    }
}
