//! `Return` for a target on which a work-item can leave a loop but not the kernel.

use super::Lowering;
use crate::emit::Emit;
use crate::ir::{self, Action, Block, Lanes, Operand, Statement};
use crate::types::Scalar;

fn returns(block: &[Statement]) -> bool {
    ir::any(block, |action| matches!(action, Action::Return))
}

/// `guard` then `body`, where each branch of `guard` that returns takes all that follows into its other arm.
fn nested(guard: Block, body: Block) -> Block {
    guard.into_iter().rev().fold(body, |mut rest, mut statement| {
        if let Action::If { then, otherwise, .. } = &mut statement.action {
            let [leaving, staying] = if returns(then) { [then, otherwise] } else { [otherwise, then] };
            leaving.clear();
            staying.append(&mut rest);
        }
        rest.insert(0, statement);
        rest
    })
}

impl Lowering<'_> {
    /// `guard` then `body`, with no `Return`. A body that has one becomes a loop of one round.
    pub(super) fn without_returns(&mut self, guard: Block, body: Block) -> Block {
        if !returns(&body) {
            return nested(guard, body);
        }
        let has_returned = self.variable("returned", Scalar::Bool.into());
        let body = self.captured(|this| {
            this.assign(has_returned, Operand::splat(has_returned.ty(), 0));
            this.repeat(|this| {
                this.leave_by_breaks(body, has_returned, false);
                this.origin = Default::default();
                this.emit(Action::Break);
            });
        });
        nested(guard, body)
    }

    fn leave_by_breaks(&mut self, block: Block, has_returned: Lanes, is_in_loop: bool) {
        for Statement { mut action, origin } in block {
            let mut rewrite = |block: &mut Block, is_in_loop| {
                *block = self.captured(|this| this.leave_by_breaks(std::mem::take(block), has_returned, is_in_loop));
            };
            let goes_further = matches!(&action, Action::Loop { body, .. } if returns(body));
            match &mut action {
                Action::If { then, otherwise, .. } => {
                    [then, otherwise].into_iter().for_each(|arm| rewrite(arm, is_in_loop))
                }
                Action::Loop { body, .. } if goes_further => rewrite(body, true),
                _ => {}
            }
            self.origin = origin;
            if matches!(action, Action::Return) {
                if is_in_loop {
                    self.assign(has_returned, Operand::splat(has_returned.ty(), 1));
                }
                action = Action::Break;
            }
            self.emit(action);
            if goes_further {
                self.break_if(has_returned);
            }
        }
    }
}
