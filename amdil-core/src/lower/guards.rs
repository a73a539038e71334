//! Guards for a target that cannot skip an access by itself. The access goes into a branch, whose other arm clears what
//! it would have read.

use super::{Argument, Lowered};
use crate::ir::{self, Action, Operand, Slot, SlotId, Space, Statement};
use crate::table::Op;
use crate::types::Scalar;

/// The accesses whose guards a target deals with itself.
#[derive(Clone, Copy)]
pub enum Guards {
    /// It can predicate any.
    All,
    /// Loads from buffers. Where the guard is false it reads a buffer of zeros instead, which needs no branch.
    BufferLoads {
        /// How long that buffer must be.
        zero_words: u64,
    },
    /// It has only branches.
    None,
}

pub(super) fn lower(lowered: &mut Lowered, kept: Guards) {
    let zero_words = match kept {
        Guards::All => return,
        Guards::BufferLoads { zero_words } => Some(zero_words),
        Guards::None => None,
    };
    let slots = &lowered.program.slots;
    let mut has_kept_one = false;
    let mut lower_one = |statement: &mut Statement| match &statement.action {
        Action::Load { access, .. } if zero_words.is_some() && !slots[access.slot.0].is_lds() => {
            has_kept_one |= access.guard.is_some();
        }
        _ => put_in_branch(statement),
    };
    ir::walk_mut(&mut lowered.program.body, &mut lower_one);
    ir::walk_mut(&mut lowered.epilogue, &mut lower_one);
    if let Some(words) = zero_words.filter(|_| has_kept_one) {
        let zeros = SlotId(lowered.program.slots.len());
        lowered.program.slots.push(Slot::new("zeros", Scalar::U32.into(), Space::Gds(words)));
        lowered.arguments.push(Argument::Zeroed(zeros));
        lowered.zeros = Some(zeros);
    }
}

fn put_in_branch(statement: &mut Statement) {
    // A target that has copies guards them too.
    let (Action::Load { access, .. } | Action::Store { access, .. } | Action::Atomic { access, .. }) =
        &mut statement.action
    else {
        return;
    };
    let Some(guard) = access.guard.take() else { return };
    let mut otherwise = Vec::new();
    for dest in statement.action.defs() {
        let clear = Action::Compute { op: Op::Mov, dest, sources: vec![Operand::splat(dest.ty(), 0)] };
        otherwise.push(Statement { action: clear, origin: statement.origin });
    }
    statement.action = Action::If { condition: guard.into(), then: vec![statement.clone()], otherwise };
}
