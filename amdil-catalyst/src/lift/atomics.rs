//! Atomics, and stores to a part of an element, which must leave the rest to other work-items.

use amdil_core::emit::Emit;
use amdil_core::ir::{Action, Lanes, Operand};
use amdil_core::table::{AtomicOp, Op};
use amdil_core::types::{Scalar, Type};

use super::memory::Place;
use super::{Lifter, Outcome, WORD, word};
use crate::text::Instruction;

/// What an atomic leaves, given what it found and its operands.
type Change = fn(&mut Lifter, Operand, &[Operand]) -> Operand;

fn plain(it: &mut Lifter, op: Op, a: Operand, b: Operand) -> Operand {
    it.op(op, [a, b]).into()
}

/// A slot's elements are unsigned, so a signed compare is done on a copy.
fn signed(it: &mut Lifter, op: Op, a: Operand, b: Operand) -> Operand {
    let (unsigned, signed) = (a.ty().scalar, if a.ty().bytes() == 8 { Scalar::I64 } else { Scalar::I32 });
    let sources = [a, b].map(|source| it.retype(Op::Bitcast, signed, source));
    let result = it.op(op, sources);
    it.retype(Op::Bitcast, unsigned, result)
}

fn exchange_if_equal(it: &mut Lifter, old: Operand, values: &[Operand]) -> Operand {
    let is_expected = it.op(Op::Eq, [old.clone(), values[0].clone()]);
    it.select(is_expected, values[1].clone(), old)
}

/// Counts up to the operand, and then starts again at 0.
fn count_up(it: &mut Lifter, old: Operand, values: &[Operand]) -> Operand {
    let (wraps, next) = (it.op(Op::Ge, [old.clone(), values[0].clone()]), it.with(Op::Add, old, 1));
    it.select(wraps, Operand::splat(next.ty(), 0), next)
}

/// Counts down to 0, and then starts again at the operand.
fn count_down(it: &mut Lifter, old: Operand, values: &[Operand]) -> Operand {
    let next = it.with(Op::Sub, old, 1);
    it.op(Op::Min, [next.into(), values[0].clone()]).into()
}

/// amdil's atomic for `operation`, if there is one on unsigned elements, and what it does in any case.
fn meaning(operation: &str) -> Option<(Option<AtomicOp>, Change)> {
    Some(match operation {
        "add" => (Some(AtomicOp::Add), |it, old, s| plain(it, Op::Add, old, s[0].clone())),
        "and" => (Some(AtomicOp::And), |it, old, s| plain(it, Op::And, old, s[0].clone())),
        "or" => (Some(AtomicOp::Or), |it, old, s| plain(it, Op::Or, old, s[0].clone())),
        "xor" => (Some(AtomicOp::Xor), |it, old, s| plain(it, Op::Xor, old, s[0].clone())),
        "umin" => (Some(AtomicOp::Min), |it, old, s| plain(it, Op::Min, old, s[0].clone())),
        "umax" => (Some(AtomicOp::Max), |it, old, s| plain(it, Op::Max, old, s[0].clone())),
        "xchg" => (Some(AtomicOp::Xchg), |_, _, s| s[0].clone()),
        "cmp_xchg" | "cmp" => (Some(AtomicOp::Cas), exchange_if_equal),
        "sub" => (None, |it, old, s| plain(it, Op::Sub, old, s[0].clone())),
        "rsub" => (None, |it, old, s| plain(it, Op::Sub, s[0].clone(), old)),
        "min" => (None, |it, old, s| signed(it, Op::Min, old, s[0].clone())),
        "max" => (None, |it, old, s| signed(it, Op::Max, old, s[0].clone())),
        "inc" | "uinc" => (None, count_up),
        "dec" | "udec" => (None, count_down),
        _ => return None,
    })
}

impl<'a> Lifter<'a> {
    pub(super) fn atomic(&mut self, instruction: &'a Instruction) -> Outcome<()> {
        let (memory, operation) = instruction.name().split_once('_').unwrap_or_default();
        let (reads, operation) = operation.strip_prefix("read_").map_or((false, operation), |rest| (true, rest));
        let scalar = if instruction.has("64") || instruction.has("b64") { Scalar::U64 } else { Scalar::U32 };
        let Some((native, change)) = meaning(operation) else { return self.unsupported(instruction) };
        self.survey.has_wide_lds_atomics |= memory == "lds" && scalar == Scalar::U64;
        let (address, values) =
            (&instruction.operands[usize::from(reads)], &instruction.operands[usize::from(reads) + 1..]);
        let values = values.iter().map(|value| self.read(value, &[0, 1][..scalar.bytes() / 4], scalar));
        let mut values = values.collect::<Outcome<Vec<_>>>()?;
        if memory == "uav" {
            // A UAV takes the new value before the expected one.
            values.reverse();
        }
        let old = self.temporary(scalar.into());
        self.at_address(instruction, address, true, Some(old), &|this, place| {
            if this.program.slots[place.slot.0].is_private() {
                return this.fail("private memory takes no atomics");
            }
            if scalar == Scalar::U64 {
                this.require_whole_element(&place);
            }
            let Some(op) = native.filter(|_| this.element(&place) == scalar) else {
                return this.update_part(&place, scalar.bytes(), Some(old), &|it, found| change(it, found, &values));
            };
            let access = this.access(place.slot, Some(&place.offset), 1);
            this.emit(Action::Atomic { op, old: reads.then_some(old), access, values: values.clone() });
            Ok(())
        })?;
        if !reads {
            return Ok(());
        }
        let (dest, words) = (self.dest(&instruction.operands[0])?, self.unpacked(old.into()));
        self.write_repeated(&dest, words)
    }

    /// `append_buf_alloc` or `append_buf_consume`, which give what a counter held before they add or take 1.
    pub(super) fn count(&mut self, instruction: &'a Instruction) -> Outcome<()> {
        let id = instruction.numbered("id")?;
        let counter = self.launch.counters.get(&id).filter(|slot| self.program.slots[slot.0].element == WORD);
        let Some(&slot) = counter else {
            return self.fail(format!("no argument is a counter of 32 bits with the id {id}"));
        };
        self.launch.written.insert(slot);
        let step = word(if instruction.name().ends_with("alloc") { 1 } else { u32::MAX });
        let (old, access) = (self.temporary(WORD), self.access(slot, None, 1));
        self.emit(Action::Atomic { op: AtomicOp::Add, old: Some(old), access, values: vec![step] });
        let dest = self.dest(&instruction.operands[0])?;
        self.write_repeated(&dest, old.into())
    }

    /// Changes `bytes` of an element in one step, by compare-and-swap until nobody has come between.
    /// In private memory nobody can.
    pub(super) fn update_part(
        &mut self,
        place: &Place,
        bytes: usize,
        old: Option<Lanes>,
        change: &dyn Fn(&mut Self, Operand) -> Operand,
    ) -> Outcome<()> {
        let (element, slot) = (self.element(place), &mut self.program.slots[place.slot.0]);
        if element.bytes() < bytes.max(4) {
            let message = format!(
                "amdil cannot change {bytes} bytes in one step in `{}`, whose elements have {}",
                slot.name,
                element.bytes()
            );
            return self.fail(message);
        }
        let is_private = slot.is_private();
        slot.is_written_in_parts |= bytes < element.bytes();
        let ty = Type::from(element);
        let (access, shift) = (self.access(place.slot, Some(&place.offset), 1), self.shift_in_element(place, bytes));
        let mask = self.op(Op::Shl, [Operand::splat(ty, (1 << (8 * bytes)) - 1), shift.into()]);
        let changed = |this: &mut Self, whole: Lanes| {
            let lowered = this.op(Op::Shr, [whole.into(), shift.into()]);
            let part = this.retype(Op::Cvt, if bytes == 8 { Scalar::U64 } else { Scalar::U32 }, lowered);
            if let Some(old) = old {
                this.assign(old, part.clone());
            }
            let part = change(this, part);
            let part = this.retype(Op::Cvt, element, part);
            let raised = this.op(Op::Shl, [part, shift.into()]);
            super::arithmetic::blend(this, &[mask.into(), raised.into(), whole.into()])
        };
        let found = self.temporary(ty);
        if is_private {
            self.emit(Action::Load { dest: found, access });
            let (value, access) = (changed(self, found), self.access(place.slot, Some(&place.offset), 1));
            self.emit(Action::Store { access, value });
            return Ok(());
        }
        // An access that is out of range yields 0, so the first guess also ends the loop then.
        let expected = self.op(Op::Mov, [Operand::splat(ty, 0)]);
        self.repeat(|this| {
            let values = vec![expected.into(), changed(this, expected)];
            this.emit(Action::Atomic { op: AtomicOp::Cas, old: Some(found), access, values });
            let is_done = this.op(Op::Eq, [found.into(), expected.into()]);
            this.break_if(is_done);
            this.assign(expected, found);
        });
        Ok(())
    }
}
