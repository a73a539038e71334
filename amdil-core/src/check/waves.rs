//! Wave instructions.

use super::expander::{Expander, Outcome};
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
        let gives_mask = matches!(op, WaveOp::Ballot | WaveOp::Match);
        if is_vote || gives_mask {
            self.require_one_lane(dest, "a vote")?;
        }
        self.require_width(&sources[0], dest.width(), "the destination has")?;
        self.require_one_layout(dest, &sources[..1])?;
        let value = match is_vote {
            true => self.operand(&sources[0], Scalar::Bool, 1)?,
            false => {
                self.alike(written.row, &sources[..1], dest.scalar.filter(|_| !gives_mask), dest.width())?.remove(0)
            }
        };
        let lane = sources.get(1).map(|lane| {
            self.require_width(lane, 1, "a lane's number has")?;
            self.shift_count(Op::Shl.row(), lane, 1)
        });
        let lane = lane.transpose()?;
        let dest = self.write(dest, if gives_mask { Scalar::U32 } else { value.ty().scalar })?;
        Ok(match (op, lane) {
            (_, Some(lane)) => Action::Shuffle { dest, value, lane: self.retype(Op::Cvt, Scalar::U32, lane) },
            (WaveOp::Ballot, _) => Action::Ballot { dest, condition: value },
            (WaveOp::Any, _) => self.vote(dest, value, Op::Ne, 0),
            (WaveOp::All, _) => self.vote(dest, value, Op::Eq, -1),
            _ => Action::Wave { op, dest, value },
        })
    }

    /// Compares the ballot of `condition` with `bits`.
    fn vote(&mut self, dest: Lanes, condition: Operand, op: Op, bits: i128) -> Action {
        let ballot = self.temporary(Scalar::U32.into());
        self.emit(Action::Ballot { dest: ballot, condition });
        Action::Compute { op, dest, sources: vec![ballot.into(), Operand::splat(ballot.ty(), bits)] }
    }
}
