//! Wave instructions. Each is made of shuffles or a ballot, which fixes the order of its sums on every device.

use super::expander::{Expander, Outcome};
use super::sequence::Sequence;
use crate::emit::Emit;
use crate::ir::{Action, Lanes, Operand, WAVE_SIZE};
use crate::syntax::InstructionUse;
use crate::table::{Op, WaveOp};
use crate::types::Scalar;

impl<'m> Expander<'m, '_> {
    pub fn wave(&mut self, op: WaveOp, written: &'m InstructionUse<'m>) -> Outcome<Action> {
        self.no_modifiers(written, 0)?;
        let (dest, sources) = (self.dest(&written.operands[0]), self.sources(&written.operands[1..]));
        let (dest, sources) = (dest?, sources?);
        self.require_multiple_of(WAVE_SIZE, "a wave instruction")?;
        let is_vote = matches!(op, WaveOp::Ballot | WaveOp::Any | WaveOp::All);
        if is_vote && dest.width() > 1 {
            let text = self.source.spelling(dest.span);
            return self.fail_with(dest.span, "a vote writes one lane", format!("pick one lane with `{text}.x`"));
        }
        self.require_width(&sources[0], dest.width(), "the destination has")?;
        self.require_one_layout(dest, &sources[..1])?;
        let value = match is_vote {
            true => self.operand(&sources[0], Scalar::Bool, 1)?,
            false => self.alike(written.row, &sources[..1], dest.scalar, dest.width())?.remove(0),
        };
        let lane = sources.get(1).map(|lane| {
            self.require_width(lane, 1, "a lane's number has")?;
            self.shift_count(Op::Shl.row(), lane, 1)
        });
        let lane = lane.transpose()?;
        let dest = self.write(dest, if op == WaveOp::Ballot { Scalar::U32 } else { value.ty().scalar })?;
        self.leading_up_to(|it| match op {
            WaveOp::Shuffle => {
                Action::Shuffle { dest, value, lane: it.retype(Op::Cvt, Scalar::U32, lane.unwrap_or(it.lane.into())) }
            }
            WaveOp::Add => it.fold(Op::Add, dest, value),
            WaveOp::Min => it.fold(Op::Min, dest, value),
            WaveOp::Max => it.fold(Op::Max, dest, value),
            WaveOp::Scan => it.scan(dest, value),
            WaveOp::Ballot => Action::Ballot { dest, condition: value },
            WaveOp::Any => it.vote(dest, value, Op::Ne, 0),
            WaveOp::All => it.vote(dest, value, Op::Eq, -1),
        })
    }
}

impl Sequence<'_> {
    fn fold(&mut self, op: Op, dest: Lanes, mut value: Operand) -> Action {
        for distance in [16, 8, 4, 2, 1] {
            let partner = self.with(Op::Xor, self.lane, distance);
            let other = self.shuffle(value.clone(), partner);
            value = self.op(op, [value, other.into()]).into();
        }
        Action::Compute { op: Op::Mov, dest, sources: vec![value] }
    }

    fn scan(&mut self, dest: Lanes, mut value: Operand) -> Action {
        for distance in [1, 2, 4, 8, 16] {
            let (earlier, has_one) = (self.with(Op::Sub, self.lane, distance), self.with(Op::Ge, self.lane, distance));
            let other = self.shuffle(value.clone(), earlier);
            let sum = self.op(Op::Add, [value.clone(), other.into()]);
            let has_one = Operand::from(has_one).pick(std::iter::repeat_n(0, dest.picks.len()));
            value = self.op(Op::Select, [has_one, sum.into(), value]).into();
        }
        Action::Compute { op: Op::Mov, dest, sources: vec![value] }
    }

    fn vote(&mut self, dest: Lanes, condition: Operand, op: Op, bits: i128) -> Action {
        let ballot = self.temporary(Scalar::U32.into());
        self.emit(Action::Ballot { dest: ballot, condition });
        Action::Compute { op, dest, sources: vec![ballot.into(), Operand::splat(ballot.ty(), bits)] }
    }
}
