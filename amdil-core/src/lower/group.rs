//! `UNIFORM`, which goes through LDS between two barriers. The second keeps the next use from overwriting a value
//! before everyone has read it.

use super::Lowering;
use crate::emit::Emit;
use crate::ir::{Access, Action, Lanes, Operand, Slot, SlotId, Space};
use crate::table::Op;
use crate::types::Scalar;

impl Lowering<'_> {
    pub(super) fn add_lds(&mut self, name: &str, scalar: Scalar, len: u64) -> SlotId {
        self.program.slots.push(Slot::new(name, scalar.into(), Space::Lds(len)));
        SlotId(self.program.slots.len() - 1)
    }

    pub(super) fn if_first(&mut self, inside: impl FnOnce(&mut Self)) {
        let place = self.place_in_group();
        let is_first = self.with(Op::Eq, place, 0);
        self.branch(is_first, inside, |_| ());
    }

    pub(super) fn uniform(&mut self, dest: Lanes, value: Operand) {
        let scalar = if dest.scalar == Scalar::Bool { Scalar::U8 } else { dest.scalar };
        let mailbox = self.mailboxes.get(&scalar).copied().unwrap_or_else(|| self.add_lds("mailbox", scalar, 16));
        self.mailboxes.insert(scalar, mailbox);
        let access = Access::fixed(mailbox, 0, dest.picks.len());
        self.if_first(|this| this.memory(Action::Store { access: access.clone(), value }));
        self.emit(Action::Barrier);
        self.memory(Action::Load { dest, access });
        self.emit(Action::Barrier);
    }
}
