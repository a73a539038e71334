//! What is known about one integer, and what each instruction makes of that.
//!
//! An [`Interval`] knows three things: the value's bounds, how many of its low bits are zero, and its *margins*. A
//! margin ties it to a number that is not known: inside `IF i < x.len`, `i` has the margin 1 for the length of `x`.
//!
//! A rule first works out the exact result, in numbers too wide to overflow. If that may not fit the instruction's
//! type, all is forgotten but the zero bits, which wrapping keeps.
//!
//! Every rule must cover the instruction's wrapping and its answer for a zero divisor. When in doubt it
//! answers [`Interval::any`], which only leaves a check in place.

use super::graph::Id;
use crate::ir::SlotId;
use crate::table::Op;
use crate::types::Scalar;

/// The most margins that a value keeps for other values. Each makes every rule slower.
const VALUE_MARGINS: usize = 4;

/// What a margin is measured to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Bound {
    Len(SlotId),
    Value(Id),
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Interval {
    pub low: i128,
    pub high: i128,
    /// The value is a multiple of two to this power.
    pub zeros: u32,
    /// The value plus each margin is at most its bound.
    pub margins: Vec<(Bound, i128)>,
}

impl Interval {
    pub fn between(low: i128, high: i128) -> Interval {
        Interval { low, high, zeros: 0, margins: Vec::new() }
    }

    pub fn exactly(value: i128) -> Interval {
        Interval { zeros: value.trailing_zeros().min(64), ..Interval::between(value, value) }
    }

    /// Any value of an integer type or of `bool`.
    pub fn any(scalar: Scalar) -> Interval {
        let (low, high) = if scalar == Scalar::Bool { (0, 1) } else { scalar.range() };
        Interval::between(low, high)
    }

    pub fn margin(&self, bound: Bound) -> Option<i128> {
        self.margins.iter().find(|(other, _)| *other == bound).map(|&(_, margin)| margin)
    }

    /// Learns that the value plus `margin` is at most `bound`.
    pub fn add_margin(&mut self, bound: Bound, margin: i128) {
        if let Some((_, own)) = self.margins.iter_mut().find(|(other, _)| *other == bound) {
            *own = margin.max(*own);
            return;
        }
        self.margins.push((bound, margin));
        let is_value = |(bound, _): &(Bound, i128)| matches!(bound, Bound::Value(_));
        if self.margins.iter().filter(|it| is_value(it)).count() > VALUE_MARGINS {
            let oldest = self.margins.iter().position(is_value).expect("there are some");
            self.margins.remove(oldest);
        }
    }

    /// A value that is both `self` and `other`.
    pub fn intersection(self, other: &Interval) -> Interval {
        Interval { zeros: self.zeros.max(other.zeros), ..self }.below(other, 0).above(other, 0)
    }

    /// Whether it is within the range of `scalar`, so that an instruction with this result does not wrap.
    pub fn fits(&self, scalar: Scalar) -> bool {
        let any = Interval::any(scalar);
        any.low <= self.low && self.high <= any.high
    }

    /// Moves the bounds inwards to multiples of its power of two.
    fn tightened(self) -> Interval {
        let low_bits = (1i128 << self.zeros) - 1;
        let low = (self.low + low_bits) & !low_bits;
        let high = self.high & !low_bits;
        if low <= high { Interval { low, high, ..self } } else { self }
    }

    /// One of `self` and `other`.
    pub fn union(&self, other: &Interval) -> Interval {
        let mut margins = Vec::new();
        for &(bound, own) in &self.margins {
            if let Some(others) = other.margin(bound) {
                margins.push((bound, own.min(others)));
            }
        }
        Interval {
            low: self.low.min(other.low),
            high: self.high.max(other.high),
            zeros: self.zeros.min(other.zeros),
            margins,
        }
    }

    /// `self`, known to be at most `bound - gap`. If that cannot be, the code is dead and nothing is learnt.
    pub fn below(mut self, bound: &Interval, gap: i128) -> Interval {
        self.high = self.high.min(bound.high - gap).max(self.low);
        for &(further, margin) in &bound.margins {
            self.add_margin(further, margin + gap);
        }
        self.tightened()
    }

    /// `self`, known to be at least `bound + gap`.
    pub fn above(mut self, bound: &Interval, gap: i128) -> Interval {
        self.low = self.low.max(bound.low + gap).min(self.high);
        self.tightened()
    }

    /// The exact result `self` once it has wrapped into `scalar`.
    fn wrapped(self, scalar: Scalar) -> Interval {
        let any = Interval { zeros: self.zeros.min(scalar.bits()), ..Interval::any(scalar) };
        if self.fits(scalar) { self.tightened() } else { any.tightened() }
    }

    pub fn negated(&self) -> Interval {
        Interval { zeros: self.zeros, ..Interval::between(-self.high, -self.low) }
    }

    pub fn plus(&self, other: &Interval) -> Interval {
        let sum = Interval::between(self.low.saturating_add(other.low), self.high.saturating_add(other.high));
        let margins = self.margins.iter().map(|&(bound, margin)| (bound, margin.saturating_sub(other.high))).collect();
        let mut sum = Interval { zeros: self.zeros.min(other.zeros), margins, ..sum };
        for &(bound, margin) in &other.margins {
            sum.add_margin(bound, margin.saturating_sub(self.high));
        }
        sum
    }

    fn times(&self, other: &Interval) -> Interval {
        let mut corners = [
            self.low.saturating_mul(other.low),
            self.low.saturating_mul(other.high),
            self.high.saturating_mul(other.low),
            self.high.saturating_mul(other.high),
        ];
        corners.sort_unstable();
        Interval { zeros: (self.zeros + other.zeros).min(64), ..Interval::between(corners[0], corners[3]) }
    }

    /// How far it shifts a `scalar`, if it is one known number.
    pub fn as_shift_count(&self, scalar: Scalar) -> Option<u32> {
        (self.low == self.high).then(|| self.low.rem_euclid(scalar.bits().into()) as u32)
    }

    /// The result of `op` in the integer type `scalar`, given integer sources (and a `bool` for `SELECT`).
    pub fn of(op: Op, scalar: Scalar, sources: &[Interval]) -> Interval {
        Interval::before_wrapping(op, scalar, sources).wrapped(scalar)
    }

    /// The same in numbers too wide to overflow.
    pub fn before_wrapping(op: Op, scalar: Scalar, sources: &[Interval]) -> Interval {
        match (op, sources) {
            (Op::Mov | Op::Cvt | Op::Bitcast, [a]) => a.clone(),
            (Op::Select, [_, a, b]) => a.union(b),
            (Op::Add, [a, b]) => a.plus(b),
            (Op::Sub, [a, b]) => a.plus(&b.negated()),
            (Op::Neg, [a]) => a.negated(),
            (Op::Mul, [a, b]) => a.times(b),
            (Op::Mad | Op::Fma, [a, b, c]) => a.times(b).plus(c),
            (Op::Min, [a, b]) => a.union(b).below(a, 0).below(b, 0),
            (Op::Max, [a, b]) => a.union(b).above(a, 0).above(b, 0),
            (Op::Div, [a, b]) if a.low >= 0 && b.low > 0 => {
                Interval::between(a.low / b.high, a.high / b.low).below(a, 0)
            }
            (Op::Rem, [a, b]) if a.low >= 0 && b.low > 0 => {
                Interval { zeros: a.zeros.min(b.zeros), ..Interval::between(0, a.high) }.below(a, 0).below(b, 1)
            }
            (Op::Rem, [_, b]) if b.low > 0 => Interval::between(1 - b.high, b.high - 1),
            (Op::And, [a, b]) => {
                let mut masked = Interval { zeros: a.zeros.max(b.zeros), ..Interval::any(scalar) };
                for mask in [a, b] {
                    if mask.low >= 0 {
                        masked = Interval { low: 0, ..masked }.below(mask, 0);
                    }
                }
                masked
            }
            (Op::Or | Op::Xor, [a, b]) if a.low >= 0 && b.low >= 0 => {
                let all_ones = (a.high.max(b.high) as u128 + 1).next_power_of_two() as i128 - 1;
                Interval { zeros: a.zeros.min(b.zeros), ..Interval::between(0, all_ones.min(a.high + b.high)) }
            }
            (Op::Shl, [a, b]) => match b.as_shift_count(scalar) {
                Some(count) => a.times(&Interval::exactly(1 << count)),
                None if b.low >= 0 && b.high < scalar.bits().into() => {
                    a.times(&Interval::between(1 << b.low, 1 << b.high))
                }
                None => Interval::any(scalar),
            },
            (Op::Shr, [a, b]) => match b.as_shift_count(scalar) {
                Some(count) => Interval {
                    zeros: a.zeros.saturating_sub(count),
                    ..Interval::between(a.low >> count, a.high >> count)
                },
                None => Interval::between(a.low.min(0), a.high.max(0)),
            },
            (Op::Popcnt | Op::Clz | Op::Ctz, _) => Interval::between(0, scalar.bits().into()),
            _ => Interval::any(scalar),
        }
    }
}
