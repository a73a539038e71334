//! Turns the checks of an access into compares that guard it.
//!
//! Where lengths have 64 bits, an index is widened before its constant part is added. No slot has 2^62 elements and
//! the constant is far smaller, so one unsigned compare refuses negative sums and large ones alike. Where they have
//! 32, a second compare refuses the indexes whose sum would wrap. A buffer whose `len` the kernel reads is known to be
//! short, so a `u32` index into it needs no widening.

use super::{Feature, Lowering, Subject};
use crate::emit::Emit;
use crate::ir::{Access, Action, Check, Input, Lanes, Operand, SlotId, Space};
use crate::table::{AtomicOp, Op};
use crate::types::{Scalar, Type};

impl Lowering<'_> {
    pub(super) fn memory(&mut self, action: Action) {
        match action {
            Action::Load { dest, access } if access.pixel().is_some() => self.load_pixel(dest, access),
            Action::Store { access, value } if access.pixel().is_some() => self.store_pixel(access, value),
            Action::Load { dest, access } if dest.scalar == Scalar::Bool => {
                let stored = self.temporary(Type::new(Scalar::U32, dest.picks.len()));
                self.checked(Action::Load { dest: stored, access });
                self.convert_stored(dest, stored);
            }
            Action::Store { access, value } if value.ty().scalar == Scalar::Bool => {
                let value = self.retype(Op::Cvt, Scalar::U32, value);
                self.checked(Action::Store { access, value });
            }
            _ => self.checked(action),
        }
    }

    /// One element arrives whole or as zeros, which needs no branch. Any other copy whose checks fail is done at once,
    /// as on a target that has none.
    pub(super) fn copy(&mut self, to: Access, from: Access, staging: Lanes) {
        let at_once = |this: &mut Self| {
            this.memory(Action::Load { dest: staging, access: from.clone() });
            this.memory(Action::Store { access: to.clone(), value: staging.into() });
        };
        if !self.machine.has_feature(Feature::AsyncCopy) {
            self.note_emulated();
            if self.conventions.has_late_stores && !to.is_checked() {
                return self.copy_with_late_store(to, from, staging);
            }
            return at_once(self);
        }
        if from.count == 1 && !to.is_checked() {
            let [to, guarded] = [&to, &from].map(|access| self.guarded(access).0);
            self.note_own_fault(&from, guarded.guard, None);
            return self.emit(Action::Copy { to, from: guarded, staging });
        }
        let [mut to, mut from] = [&to, &from].map(|access| self.guarded(access).0);
        let holds = self.both(to.guard.take(), from.guard.take());
        let start = |this: &mut Self| this.emit(Action::Copy { to, from, staging });
        match holds {
            Some(holds) => self.branch(holds, start, at_once),
            None => start(self),
        }
    }

    /// `written` with its guard, and the guard's two parts: whether it is in range, and whether it is aligned.
    pub(super) fn guarded(&mut self, written: &Access) -> (Access, Option<Lanes>, Option<Lanes>) {
        let mut access = written.clone();
        let mut is_number = None;
        if let Some(index) = written.index.clone().filter(|index| index.ty().scalar == Scalar::F32) {
            // An index that saturates an `i32` is then out of range, as it should be, but may have lost its alignment.
            let is_short = self.conventions.length == Scalar::U32
                && (0..1 << 30).contains(&access.offset)
                && access.alignment != Check::Needed;
            let scalar = if is_short { Scalar::I32 } else { Scalar::I64 };
            let (whole, is_equal) =
                (self.retype(Op::Cvt, scalar, index.clone()), self.op(Op::Eq, [index.clone(), index]));
            let far_away = Operand::splat(whole.ty(), scalar.range().0);
            access.index = Some(self.op(Op::Select, [is_equal.into(), whole, far_away]).into());
            is_number = Some(is_equal);
        }
        let in_range = (access.bounds == Check::Needed).then(|| self.in_range(&access));
        let mut aligned = (access.alignment == Check::Needed).then(|| self.is_aligned(&access));
        if let (Some(is_aligned), Some(is_number)) = (aligned, is_number) {
            // NaN is out of range, and has no alignment to be wrong.
            let is_nan = self.op(Op::Not, [is_number.into()]);
            aligned = Some(self.op(Op::Or, [is_aligned.into(), is_nan.into()]));
        }
        access.guard = self.both(in_range, aligned);
        (access, in_range, aligned)
    }

    /// Adds by compare-and-swap. An access that is skipped yields 0, so the first guess ends the loop then.
    fn add_by_exchange(&mut self, old: Option<Lanes>, access: Access, value: Operand) {
        let ty = value.ty();
        let (expected, found) = (self.op(Op::Mov, [Operand::splat(ty, 0)]), self.temporary(ty));
        self.repeat(|this| {
            let values = vec![expected.into(), this.op(Op::Add, [expected.into(), value]).into()];
            this.emit(Action::Atomic { op: AtomicOp::Cas, old: Some(found), access, values });
            let bits = [found, expected].map(|lane| this.retype(Op::Bitcast, ty.scalar.unsigned(), lane));
            let is_done = this.op(Op::Eq, bits);
            this.break_if(is_done);
            this.assign(expected, found);
        });
        if let Some(old) = old {
            self.assign(old, found);
        }
    }

    pub(super) fn note_own_fault(&mut self, written: &Access, guard: Option<Lanes>, aligned: Option<Lanes>) {
        if let Some(holds) = if written.clip { aligned } else { guard } {
            self.note_fault(Subject::Accesses(vec![(self.origin, written.clone())]), holds.into());
        }
    }

    fn checked(&mut self, mut action: Action) {
        let Some(written) = action.accesses().next().cloned() else { return };
        let (mut access, in_range, aligned) = match self.runs.current.take() {
            Some(member) => self.guarded_within(member, &written),
            None => {
                let (access, in_range, aligned) = self.guarded(&written);
                self.note_own_fault(&written, access.guard, aligned);
                (access, in_range, aligned)
            }
        };
        if let Action::Atomic { old, values, .. } = &action
            && values[0].ty().scalar.is_float()
            && !self.machine.has_feature(Feature::FloatAtomic(values[0].ty().scalar))
        {
            return self.add_by_exchange(*old, access, values[0].clone());
        }
        let by_element = access.guard.filter(|_| access.clip && access.count > 1 && in_range.is_some());
        let Some(is_whole) = by_element else {
            action.accesses_mut().for_each(|old| *old = access.clone());
            return self.emit(action);
        };
        // A load of one element must not change the index of the next.
        access.index = access.index.map(|index| self.op(Op::Mov, [index]).into());
        access.guard = None;
        action.accesses_mut().for_each(|old| *old = access.clone());
        self.branch(is_whole, |this| this.emit(action.clone()), |this| this.each_element(&action, &access, aligned));
    }

    /// The part of a `.clip` access that is in range.
    fn each_element(&mut self, action: &Action, whole: &Access, aligned: Option<Lanes>) {
        let lanes = self.program.slots[whole.slot.0].element.lanes;
        for element in 0..whole.count {
            let mut access = Access { offset: whole.offset + element as i64, count: 1, ..whole.clone() };
            let in_range = self.in_range(&access);
            access.guard = self.both(Some(in_range), aligned);
            let part = element * lanes..(element + 1) * lanes;
            match action {
                Action::Load { dest, .. } => self.emit(Action::Load { dest: dest.part(part), access }),
                Action::Store { value, .. } => self.emit(Action::Store { access, value: value.pick(part) }),
                _ => {}
            }
        }
    }

    pub(super) fn both(&mut self, a: Option<Lanes>, b: Option<Lanes>) -> Option<Lanes> {
        a.zip(b).map(|(a, b)| self.op(Op::And, [a.into(), b.into()])).or(a).or(b)
    }

    pub(super) fn in_range(&mut self, access: &Access) -> Lanes {
        let (offset, count) = (i128::from(access.offset), access.count as i128);
        let index = access.index.clone().unwrap_or(Operand::splat(Scalar::U32.into(), 0));
        let scalar = index.ty().scalar;
        if let Some(len) = self.program.slots[access.slot.0].fixed_len() {
            return self.is_between(index, -offset, i128::from(len) - offset - count);
        }
        if self.conventions.length == Scalar::U32 {
            return self.in_short_range(access, index);
        }
        if let Some(len) = self
            .short_lens
            .get(&self.program.owner(access.slot))
            .copied()
            .filter(|_| scalar == Scalar::U32 && (0..1 << 31).contains(&offset))
        {
            let limit = self.shortened(len, offset + count - 1);
            return self.op(Op::Lt, [index, limit.into()]);
        }
        let wide = self.retype(Op::Cvt, Scalar::U64, index);
        let first = if offset == 0 { wide.clone() } else { self.with(Op::Add, wide.clone(), offset).into() };
        let limit = self.limit(access.slot, access.count);
        let fits = self.op(Op::Lt, [first.clone(), limit.into()]);
        if scalar != Scalar::U64 || offset <= 0 {
            return fits;
        }
        let did_not_wrap = self.op(Op::Gt, [first, wide]);
        self.op(Op::And, [fits.into(), did_not_wrap.into()])
    }

    /// The good values of the lane are known, so the compare needs no wider type.
    fn is_between(&mut self, index: Operand, low: i128, high: i128) -> Lanes {
        let scalar = index.ty().scalar;
        let (low, high) = (low.max(scalar.range().0), high.min(scalar.range().1));
        let index = self.retype(Op::Bitcast, scalar.unsigned(), index);
        let from_low = if low == 0 { index } else { self.with(Op::Sub, index, low).into() };
        self.with(Op::Lt, from_low, (high - low + 1).max(0))
    }

    /// A length is below 2^31, so a sum that wraps to that or more is refused without a compare of its own.
    fn in_short_range(&mut self, access: &Access, index: Operand) -> Lanes {
        const HALF: i128 = 1 << 31;
        let (offset, (least, most)) = (i128::from(access.offset), index.ty().scalar.range());
        // Each such limit takes a register for the whole kernel, so only a few offsets have their own.
        if index.ty().scalar == Scalar::U32 && (0..16).contains(&offset) && access.index.is_some() {
            let limit = self.limit(access.slot, offset as usize + access.count);
            return self.op(Op::Lt, [index, limit.into()]);
        }
        let word = self.retype(Op::Cvt, Scalar::U32, index.clone());
        let first = if offset == 0 { word } else { self.with(Op::Add, word, offset).into() };
        let limit = self.limit(access.slot, access.count);
        let fits = self.op(Op::Lt, [first, limit.into()]);
        let (least, most) = if access.index.is_some() { (least, most) } else { (0, 0) };
        if least + offset >= -HALF && most + offset < 2 * HALF {
            return fits;
        }
        let did_not_wrap = self.is_between(index, -offset, HALF - 1 - offset);
        self.op(Op::And, [fits.into(), did_not_wrap.into()])
    }

    fn limit(&mut self, slot: SlotId, count: usize) -> Lanes {
        let slot = self.program.owner(slot);
        let len = self.provided(Input::Len64(slot));
        if count == 1 {
            return len;
        }
        let known = self.limits.get(&(slot, count)).copied();
        let limit = known.unwrap_or_else(|| self.hoisted(|this| this.shortened(len, count as i128 - 1)));
        self.limits.insert((slot, count), limit);
        limit
    }

    /// `len` less `amount`, or 0.
    fn shortened(&mut self, len: Lanes, amount: i128) -> Lanes {
        if amount == 0 {
            return len;
        }
        let at_least = self.with(Op::Max, len, amount);
        self.with(Op::Sub, at_least, amount)
    }

    /// Only the low bits matter, so this wraps freely in 32.
    pub(super) fn is_aligned(&mut self, access: &Access) -> Lanes {
        let before = self.program.slots[access.slot.0].elements_before();
        let mut position = Operand::splat(Scalar::U32.into(), i128::from(access.offset) + i128::from(before));
        let is_buffer = matches!(self.program.slots[access.slot.0].space, Space::Buffer(_));
        let start = is_buffer.then(|| self.provided(Input::Start(access.slot)).into());
        for term in start.into_iter().chain(access.index.clone()) {
            let term = self.retype(Op::Cvt, Scalar::U32, term);
            position = self.op(Op::Add, [position, term]).into();
        }
        let excess = self.with(Op::And, position, access.count as i128 - 1);
        self.with(Op::Eq, excess, 0)
    }
}
