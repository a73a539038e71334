//! Carries for a target that has no flag. An unsigned sum has wrapped if it is less than a term.

use super::Lowering;
use crate::emit::Emit;
use crate::ir::{Lanes, Operand};
use crate::table::{CarryOp, Op};

impl Lowering<'_> {
    pub(super) fn carry(&mut self, op: CarryOp, dest: Lanes, out: Option<Lanes>, sources: &[Operand], carry: Operand) {
        let first = match op {
            CarryOp::Add | CarryOp::Sub => sources[0].clone(),
            CarryOp::MadLow => self.op(Op::Mul, &sources[..2]).into(),
            CarryOp::MadHigh => self.op(Op::MulHi, &sources[..2]).into(),
        };
        let (step, has_wrapped) = if op == CarryOp::Sub { (Op::Sub, Op::Gt) } else { (Op::Add, Op::Lt) };
        let partial = self.op(step, [first.clone(), sources[sources.len() - 1].clone()]);
        let carry = self.retype(Op::Cvt, dest.scalar, carry);
        let result = self.op(step, [partial.into(), carry]);
        if let Some(out) = out {
            let wraps = [[partial.into(), first], [result.into(), partial.into()]]
                .map(|pair| self.op(has_wrapped, pair).into());
            self.compute(Op::Or, out, wraps.into());
        }
        self.assign(dest, result);
    }
}
