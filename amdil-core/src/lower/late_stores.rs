//! Asynchronous copies on a target that has none, but whose loads do not hold a work-item up until their values are used.
//!
//! The load is made where the copy starts. The store to LDS is put off for as long as is sure to be allowed: up to a wait,
//! a jump, or the end of the block. So the work between them still hides the time that the load takes.

use super::Lowering;
use crate::emit::Emit;
use crate::ir::{self, Access, Action, Lanes, Origin, Statement};
use crate::table::Op;

/// The second half of a copy.
pub(super) struct LateStore {
    to: Access,
    staging: Lanes,
    origin: Origin,
}

impl Lowering<'_> {
    /// `to` has no check, so no fault comes later than it would have.
    pub(super) fn copy_with_late_store(&mut self, mut to: Access, from: Access, staging: Lanes) {
        self.memory(Action::Load { dest: staging, access: from });
        to.index = to.index.map(|index| self.op(Op::Mov, [index]).into());
        self.late_stores.push(LateStore { to, staging, origin: self.origin });
    }

    /// Makes the stores that cannot come after `next`, which is `None` at the end of a block.
    pub(super) fn make_due_stores(&mut self, next: Option<&Statement>) {
        let ends_the_delay =
            |action: &Action| matches!(action, Action::Wait(_) | Action::Break | Action::Continue | Action::Return);
        if self.late_stores.is_empty() || next.is_some_and(|it| !ir::any(std::slice::from_ref(it), ends_the_delay)) {
            return;
        }
        self.runs.current = None;
        for LateStore { to, staging, origin } in std::mem::take(&mut self.late_stores) {
            self.origin = origin;
            self.memory(Action::Store { access: to, value: staging.into() });
        }
    }
}
