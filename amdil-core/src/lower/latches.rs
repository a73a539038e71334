//! Loops for a target whose `continue` goes straight to the head.
//!
//! A loop's latch is what runs between two rounds, such as the step of a `FOR`. In a loop with no `Continue` it simply
//! follows the body. Any other loop needs it in one of two other places.

use super::Lowered;
use crate::ir::{Action, Block, Lanes, Operand, Origin, Program, Role, Statement};
use crate::table::Op;
use crate::types::Scalar;

/// Where a target has the latch of a loop with a `Continue`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Latches {
    /// Where it is, since the target can jump to it.
    Kept,
    /// At the head, under a flag that the first round finds clear. All work-items then reach the latch's `Break`
    /// together, which a compiler must be able to see if the loop has a barrier.
    AtHead,
    /// Once more before each `Continue`. That takes no register, and suits machine code that no compiler will read.
    Repeated,
}

pub(super) fn lower(lowered: &mut Lowered, latches: Latches) {
    if latches == Latches::Kept {
        return;
    }
    let mut body = std::mem::take(&mut lowered.program.body);
    for block in [&mut body, &mut lowered.epilogue] {
        remove(block, latches, &mut lowered.program);
    }
    lowered.program.body = body;
}

/// Leaves every loop in `block` with an empty latch.
fn remove(block: &mut Block, latches: Latches, program: &mut Program) {
    for mut statement in std::mem::take(block) {
        match &mut statement.action {
            Action::If { then, otherwise, .. } => {
                remove(then, latches, program);
                remove(otherwise, latches, program);
            }
            Action::Loop { body, latch, .. } => {
                remove(body, latches, program);
                remove(latch, latches, program);
                if latches == Latches::AtHead && continues(body) && !latch.is_empty() {
                    let is_later_round = program.add_register(String::new(), Scalar::Bool.into(), Role::Variable);
                    let origin = statement.origin;
                    block.push(set(is_later_round, false, origin));
                    let then = std::mem::take(latch);
                    let action = Action::If { condition: is_later_round.into(), then, otherwise: Vec::new() };
                    body.splice(0..0, [Statement { action, origin }, set(is_later_round, true, origin)]);
                } else {
                    put_before_continues(body, latch);
                    body.append(latch);
                }
            }
            _ => {}
        }
        block.push(statement);
    }
}

fn set(flag: Lanes, value: bool, origin: Origin) -> Statement {
    let sources = vec![Operand::splat(flag.ty(), value.into())];
    Statement { action: Action::Compute { op: Op::Mov, dest: flag, sources }, origin }
}

/// Whether the loop with this `body` has a `Continue` of its own. Those of inner loops are theirs.
fn continues(body: &[Statement]) -> bool {
    body.iter().any(|statement| match &statement.action {
        Action::If { then, otherwise, .. } => continues(then) || continues(otherwise),
        other => matches!(other, Action::Continue),
    })
}

fn put_before_continues(block: &mut Block, latch: &[Statement]) {
    for mut statement in std::mem::take(block) {
        if let Action::If { then, otherwise, .. } = &mut statement.action {
            put_before_continues(then, latch);
            put_before_continues(otherwise, latch);
        }
        if matches!(statement.action, Action::Continue) {
            block.extend_from_slice(latch);
        }
        block.push(statement);
    }
}
