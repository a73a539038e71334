//! Ordered accesses for a target that has only fences and relaxed atomics.

use super::{Feature, Lowering};
use crate::emit::Emit;
use crate::ir::{Action, Operand, Order};
use crate::table::AtomicOp;

impl Lowering<'_> {
    /// Lowers a load, a store or an atomic. The access keeps its order, by which `rounds` knows a wait.
    pub(super) fn ordered(&mut self, action: Action) {
        let access = action.accesses().next().expect("it is an access");
        let order = access.order;
        if order == Order::Plain || self.machine.has_feature(Feature::Ordered) {
            return self.memory(action);
        }
        let fence = if self.program.slots[access.slot.0].is_lds() { Action::GroupFence } else { Action::Fence };
        if order.releases() {
            self.emit(fence.clone());
        }
        self.memory(match action {
            Action::Load { dest, access } => {
                Action::Atomic { op: AtomicOp::Or, old: Some(dest), access, values: vec![Operand::splat(dest.ty(), 0)] }
            }
            Action::Store { access, value } => {
                Action::Atomic { op: AtomicOp::Xchg, old: None, access, values: vec![value] }
            }
            atomic => atomic,
        });
        if order.acquires() {
            self.emit(fence);
        }
    }
}
