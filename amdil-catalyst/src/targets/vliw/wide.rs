//! 64-bit integers, which the machine lacks, as pairs of words.

use amdil_core::table::Op;
use amdil_core::types::Scalar;

use super::select::{Inputs, Selector};
use super::steps::{Input, literal};
use crate::vliw::Opcode::*;

/// The low word of each lane, and the high.
pub type Halves = [Inputs; 2];

pub fn halves(words: &[Input]) -> Halves {
    [0, 1].map(|half| words.iter().copied().skip(half).step_by(2).collect())
}

fn joined([low, high]: Halves) -> Inputs {
    low.iter().enumerate().flat_map(|(lane, &low)| [low, high[lane % high.len()]]).collect()
}

impl Selector<'_> {
    pub fn on_wide(&mut self, op: Op, from: Scalar, to: Scalar, sources: &[Inputs]) -> Inputs {
        let (a, last) = (halves(&sources[0]), halves(&sources[sources.len() - 1]));
        joined(match op {
            Op::Cvt if to.bytes() == from.bytes() => a,
            Op::Cvt if to.bytes() == 4 => return a[0].clone(),
            Op::Cvt if from.is_signed() => [sources[0].clone(), self.alu(ASHR_INT, &[&sources[0], &literal(31)])],
            Op::Cvt => [sources[0].clone(), literal(0).into()],
            Op::Add | Op::Sub => self.add(op, &a, &last),
            Op::Mul => self.product(&a, &last),
            Op::Mad | Op::Fma => {
                let product = self.product(&a, &halves(&sources[1]));
                self.add(Op::Add, &product, &last)
            }
            Op::Shl | Op::Shr => self.shift(op, from, &a, &sources[1]),
            Op::Min | Op::Max => {
                let is_greater = self.compare(Op::Gt, from, &a, &last);
                let [if_not, if_so] = if op == Op::Min { [&a, &last] } else { [&last, &a] };
                [0, 1].map(|half| self.alu(CNDE_INT, &[&is_greater, &if_not[half], &if_so[half]]))
            }
            Op::Eq | Op::Ne | Op::Gt | Op::Ge => return self.compare(op, from, &a, &last),
            _ => unreachable!("lowering replaces `{}` on `{from}`", op.row().mnemonic),
        })
    }

    fn add(&mut self, op: Op, a: &Halves, b: &Halves) -> Halves {
        let (plain, carrying) = if op == Op::Add { (ADD_INT, ADDC_UINT) } else { (SUB_INT, SUBB_UINT) };
        let (carry, high) = (self.alu(carrying, &[&a[0], &b[0]]), self.alu(plain, &[&a[1], &b[1]]));
        [self.alu(plain, &[&a[0], &b[0]]), self.alu(plain, &[&high, &carry])]
    }

    fn product(&mut self, a: &Halves, b: &Halves) -> Halves {
        let mut high = self.alu(MULHI_UINT, &[&a[0], &b[0]]);
        for half in 0..2 {
            let across = self.alu(MULLO_INT, &[&a[half], &b[1 - half]]);
            high = self.alu(ADD_INT, &[&high, &across]);
        }
        [self.alu(MULLO_INT, &[&a[0], &b[0]]), high]
    }

    /// The machine takes counts modulo 32, so each word is shifted as for a short count, and a long one picks again.
    fn shift(&mut self, op: Op, scalar: Scalar, [low, high]: &Halves, count: &[Input]) -> Halves {
        let is_long = self.derive(AND_INT, &[count, &literal(32)]);
        let (mixed, whole, fill) = if op == Op::Shl {
            let (halved, rest) = (self.alu(LSHR_INT, &[low, &literal(1)]), self.derive(NOT_INT, &[count]));
            let (carried, own) = (self.alu(LSHR_INT, &[&halved, &rest]), self.alu(LSHL_INT, &[high, count]));
            (self.alu(OR_INT, &[&own, &carried]), self.alu(LSHL_INT, &[low, count]), literal(0).into())
        } else {
            let shift = if scalar.is_signed() { ASHR_INT } else { LSHR_INT };
            let fill = if scalar.is_signed() { self.alu(ASHR_INT, &[high, &literal(31)]) } else { literal(0).into() };
            (self.alu(BIT_ALIGN_INT, &[high, low, count]), self.alu(shift, &[high, count]), fill)
        };
        let [towards, away] =
            [[&mixed, &whole], [&whole, &fill]].map(|[short, long]| self.derive(CNDE_INT, &[&is_long, short, long]));
        if op == Op::Shl { [away, towards] } else { [towards, away] }
    }

    fn compare(&mut self, op: Op, scalar: Scalar, a: &Halves, b: &Halves) -> Inputs {
        let (on_low, on_high) = match (op, scalar.is_signed()) {
            (Op::Eq, _) => (SETE_INT, SETE_INT),
            (Op::Ne, _) => (SETNE_INT, SETNE_INT),
            (Op::Gt, is_signed) => (SETGT_UINT, if is_signed { SETGT_INT } else { SETGT_UINT }),
            (_, is_signed) => (SETGE_UINT, if is_signed { SETGE_INT } else { SETGE_UINT }),
        };
        let (low, high) = (self.alu(on_low, &[&a[0], &b[0]]), self.alu(on_high, &[&a[1], &b[1]]));
        let difference = self.alu(XOR_INT, &[&a[1], &b[1]]);
        self.alu(CNDE_INT, &[&difference, &low, &high])
    }
}
