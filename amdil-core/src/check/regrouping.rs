//! `BITCAST` between different numbers of lanes, such as a `u32` and two `bf16`s.

use super::expander::{Expander, Outcome};
use super::operands::{Dest, Source};
use crate::constant::Constant;
use crate::diagnostic::Diagnostic;
use crate::emit::Emit;
use crate::ir::{Action, Lanes, Native, Operand};
use crate::syntax::InstructionUse;
use crate::table::Op;
use crate::types::Scalar;

impl<'m> Expander<'m, '_> {
    /// The `BITCAST` of `source` to lanes of `to`, unless it is an ordinary one that works on each lane alone.
    pub fn regrouping(
        &mut self,
        written: &InstructionUse,
        dest: Dest,
        source: &Source,
        to: Scalar,
    ) -> Outcome<Option<Action>> {
        if source.width() == dest.width() && (written.is_vector || dest.width() == 1) {
            return Ok(None);
        }
        let bytes = dest.width() * to.bytes();
        let is_wide_constant =
            !written.is_vector && bytes == 8 * source.width() && source.constants().iter().all(Constant::is_integer);
        let from = self.common_type(std::slice::from_ref(source), is_wide_constant.then_some(Scalar::U64))?;
        if [from, to].contains(&Scalar::Bool) {
            return Ok(None);
        }
        if source.width() * from.bytes() != bytes {
            if written.is_vector {
                return Ok(None);
            }
            let message = format!("this takes {bytes} bytes, and the source has {}", source.width() * from.bytes());
            return self.fail_with(dest.span, message, "`VECBITCAST` works on each lane alone");
        }
        if written.is_vector && source.width() == 1 && from == Scalar::U32 && to.is_half() {
            let warning = Diagnostic::new(written.mnemonic.span, "this gives both lanes the low half of the `u32`");
            self.warn(warning.help("to split it into its two halves, write `BITCAST` without `VEC`"));
            return Ok(None);
        }
        let operand = self.operand(source, from, source.width())?;
        let dest = self.write(dest, to)?;
        if from.bytes() == to.bytes() {
            return Ok(Some(Action::Compute { op: Op::Bitcast, dest, sources: vec![operand] }));
        }
        // The copy stays whole while the destination is written.
        let source = self.op(Op::Mov, [operand]);
        let fallback = self.captured(|this| match from.bytes() > to.bytes() {
            true => this.split(dest, source),
            false => this.join(dest, source),
        });
        Ok(Some(Action::Native { form: Box::new(Native::Regroup { dest, source }), fallback }))
    }

    fn split(&mut self, dest: Lanes, source: Lanes) {
        let parts = source.scalar.bytes() / dest.scalar.bytes();
        for lane in 0..dest.picks.len() {
            let whole = self.retype(Op::Bitcast, holder_of(source.scalar), source.lane(lane / parts));
            let shifted = self.with(Op::Shr, whole, (lane % parts) as i128 * i128::from(dest.scalar.bits()));
            let word = self.retype(Op::Cvt, Scalar::U32, shifted);
            self.compute(Op::Bitcast, dest.lane(lane), vec![word]);
        }
    }

    fn join(&mut self, dest: Lanes, source: Lanes) {
        let (parts, holder) = (dest.scalar.bytes() / source.scalar.bytes(), holder_of(dest.scalar));
        for lane in 0..dest.picks.len() {
            let mut whole = Operand::splat(holder.into(), 0);
            for part in 0..parts {
                let word = self.retype(Op::Bitcast, Scalar::U32, source.lane(lane * parts + part));
                let widened = self.retype(Op::Cvt, holder, word);
                let shifted = self.with(Op::Shl, widened, part as i128 * i128::from(source.scalar.bits()));
                whole = self.op(Op::Or, [whole, shifted.into()]).into();
            }
            self.compute(Op::Bitcast, dest.lane(lane), vec![whole]);
        }
    }
}

/// The unsigned lane that the bits of a `scalar` go in.
fn holder_of(scalar: Scalar) -> Scalar {
    if scalar.bytes() == 8 { Scalar::U64 } else { Scalar::U32 }
}
