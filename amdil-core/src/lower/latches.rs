//! Loops for a target whose `continue` goes straight to the head.
//!
//! A loop's latch is what runs between two rounds, such as the step of a `FOR`. Here it is written out wherever a round
//! ends: at the end of the body, and before each `Continue`. A latch is a few statements, so the copies cost little.

use crate::ir::{self, Action, Block, Statement};

/// Leaves every loop in `block` with an empty latch.
pub(super) fn remove(block: &mut Block) {
    ir::walk_mut(block, &mut |statement| {
        if let Action::Loop { body, latch, .. } = &mut statement.action {
            put_before_continues(body, latch);
            body.append(latch);
        }
    });
}

/// It does not enter inner loops, whose `Continue`s are their own.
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
