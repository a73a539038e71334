//! `DIV` and `REM` on integers.

use super::Lowering;
use crate::emit::Emit;
use crate::ir::{Lanes, Operand};
use crate::table::Op;
use crate::types::Scalar;

/// A constant that has a `value` for each of the `divisors`.
fn each(scalar: Scalar, divisors: &[u64], value: impl Fn(u64) -> u64) -> Operand {
    Operand::Constant(scalar, divisors.iter().copied().map(value).collect())
}

/// 2³² · 2^`shift` / `divisor`, rounded up.
fn reciprocal(divisor: u64, shift: u32) -> u64 {
    (1u128 << (32 + shift)).div_ceil(divisor.into()) as u64
}

/// Whether a reciprocal of 32 bits is near enough for every dividend.
fn has_short_reciprocal(divisor: u64) -> bool {
    let shift = divisor.ilog2();
    !divisor.is_power_of_two() && reciprocal(divisor, shift) * divisor - (1 << (32 + shift)) <= 1 << shift
}

impl Lowering<'_> {
    /// Hardware traps on a zero divisor and on `MIN / -1`, or answers as it likes. Those lanes divide by one.
    pub(super) fn divide(&mut self, op: Op, dest: Lanes, a: Operand, b: Operand) {
        let ty = dest.ty();
        // NVIDIA's assembler would take some twenty instructions for a constant divisor, as for any other.
        match &b {
            Operand::Constant(Scalar::U32 | Scalar::U64, bits) if bits.iter().all(|it| it.is_power_of_two()) => {
                return match op {
                    Op::Div => self.compute(Op::Shr, dest, vec![a, each(ty.scalar, bits, |it| it.ilog2().into())]),
                    _ => self.compute(Op::And, dest, vec![a, each(ty.scalar, bits, |it| it - 1)]),
                };
            }
            Operand::Constant(Scalar::U32, bits) if self.conventions.divides_by_multiplying && !bits.contains(&0) => {
                let quotient = self.quotient_by_reciprocal(a.clone(), bits);
                if op == Op::Div {
                    return self.assign(dest, quotient);
                }
                let multiple = self.op(Op::Mul, [quotient.into(), b]);
                return self.compute(Op::Sub, dest, vec![a, multiple.into()]);
            }
            _ => {}
        }
        let is_awkward = |&bits: &u64| matches!(ty.scalar.integer(bits), 0 | -1);
        if matches!(&b, Operand::Constant(_, bits) if !bits.iter().any(is_awkward)) {
            return self.native_or_routine(op, dest, vec![a, b]);
        }
        let by_zero = self.with(Op::Eq, b.clone(), 0);
        let (mut awkward, mut dividend) = (by_zero, a.clone());
        if ty.scalar.is_signed() {
            let by_minus_one = self.with(Op::Eq, b.clone(), -1);
            let negated = self.op(Op::Neg, [a.clone()]);
            awkward = self.op(Op::Or, [by_zero.into(), by_minus_one.into()]);
            dividend = self.op(Op::Select, [by_minus_one.into(), negated.into(), a.clone()]).into();
        }
        let divisor = self.op(Op::Select, [awkward.into(), Operand::splat(ty, 1), b]);
        let result = self.temporary(ty);
        self.native_or_routine(op, result, vec![dividend, divisor.into()]);
        let for_zero = if op == Op::Div { Operand::splat(ty, -1) } else { a };
        self.compute(Op::Select, dest, vec![by_zero.into(), for_zero, result.into()]);
    }

    /// Divides `u32`s by multiplying, as Granlund and Montgomery showed (1994).
    ///
    /// With m = 2³² · 2ˢ / d rounded up, n / d is n · m shifted right by 32 + s. That is exact if m · d is at most 2ˢ too large,
    /// since the error in n · m then stays below one d-th of a unit. An s with d ≤ 2ˢ always does, but its m has 33 bits.
    fn quotient_by_reciprocal(&mut self, dividend: Operand, divisors: &[u64]) -> Lanes {
        let words = |value: &dyn Fn(u64) -> u64| each(Scalar::U32, divisors, value);
        if divisors.iter().copied().all(has_short_reciprocal) {
            let high = self.op(Op::MulHi, [dividend, words(&|it| reciprocal(it, it.ilog2()))]);
            return self.op(Op::Shr, [high.into(), words(&|it| it.ilog2().into())]);
        }
        let shift = |divisor: u64| divisor.next_power_of_two().ilog2();
        let high = self.op(Op::MulHi, [dividend.clone(), words(&|it| reciprocal(it, shift(it)) - (1 << 32))]);
        // The top bit of m adds n itself. That could overflow, so the first bit of the shift is taken as their mean.
        let difference = self.op(Op::Sub, [dividend, high.into()]);
        let half = self.op(Op::Shr, [difference.into(), words(&|it| shift(it).min(1).into())]);
        let mean = self.op(Op::Add, [half.into(), high.into()]);
        self.op(Op::Shr, [mean.into(), words(&|it| shift(it).saturating_sub(1).into())])
    }
}
