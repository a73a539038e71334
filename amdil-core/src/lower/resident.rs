//! Resident kernels: finding the groups that are running together, and the barrier among them.
//!
//! A driver promises only that a group which has started keeps running. So more groups are launched than may fit,
//! and each takes a ticket. The first waits a while for others and then closes the poll. Those with a ticket are
//! running, so they can wait for one another; the rest end at once. (Sorensen and others, OOPSLA 2016.)
//!
//! A group that ends leaves the barrier for good, so no mismatch in the number of barriers can hang a launch.

use super::Lowering;
use crate::emit::Emit;
use crate::ir::{Access, Action, Input, Lanes, Operand, SlotId, Space};
use crate::table::{AtomicOp, Op};
use crate::types::{Scalar, Type};

/// The words that the groups share, which start as zeros.
#[derive(Clone, Copy)]
enum Word {
    /// The tickets given out, and `CLOSED`.
    Poll,
    /// How many groups got one in time.
    Members,
    /// The groups that have not ended, above `SHIFT` bits of those that the barrier still waits for.
    Tally,
    /// The barriers that have opened.
    Generation,
}

const CLOSED: i128 = 1 << 31;
const SHIFT: i128 = 16;
/// The most groups that a launch may offer.
pub const RESIDENT_GROUPS: u32 = (1 << SHIFT) - 1;

#[derive(Clone, Copy)]
pub(super) struct Grid {
    slot: SlotId,
    /// Whether this group got a ticket in time.
    pub is_member: Lanes,
    /// The barriers that it has passed.
    passed: Lanes,
}

fn word(value: i128) -> Operand {
    Operand::splat(Scalar::U32.into(), value)
}

impl Lowering<'_> {
    fn update(&mut self, slot: SlotId, which: Word, op: AtomicOp, value: impl Into<Operand>) -> Lanes {
        let old = self.temporary(Scalar::U32.into());
        self.emit(Action::Atomic {
            op,
            old: Some(old),
            access: Access::fixed(slot, which as i64, 1),
            values: vec![value.into()],
        });
        old
    }

    /// Spins until `which` compares with `value` as `op` says, and then sees all that came before its change.
    fn wait_until(&mut self, slot: SlotId, which: Word, op: Op, value: Operand) -> Lanes {
        let seen = self.temporary(Scalar::U32.into());
        self.repeat(|this| {
            let now = this.update(slot, which, AtomicOp::Or, word(0));
            this.assign(seen, now);
            let has_come = this.op(op, [seen.into(), value]);
            this.break_if(has_come);
        });
        self.emit(Action::Fence);
        seen
    }

    /// Makes `GROUP` and `RANGE` those of the groups that are running together.
    pub(super) fn discover(&mut self) {
        let slot = self.own_buffer("grid", Space::Gds(4), super::Argument::Zeroed);
        let (idle_polls, size) =
            (self.argument("patience", Input::IdlePolls, Scalar::U32.into()), self.program.group_size().into());
        let found = self.op(Op::Mov, [Operand::splat(Type::new(Scalar::U32, 2), 0)]);
        self.if_first(|this| {
            let ticket = this.update(slot, Word::Poll, AtomicOp::Add, word(1));
            let (is_first, is_in_time) = (this.with(Op::Eq, ticket, 0), this.with(Op::Lt, ticket, CLOSED));
            this.assign(found.lane(0), ticket);
            this.branch(is_first, |this| this.close_poll(slot, idle_polls), |_| ());
            let learn = |this: &mut Self| {
                let members = this.wait_until(slot, Word::Members, Op::Ne, word(0));
                this.assign(found.lane(1), members);
            };
            this.branch(is_in_time, learn, |_| ());
        });
        self.uniform(found, found.into());
        let (group, range) = (
            self.op(Op::Mov, [Operand::splat(Input::Group.ty(), 0)]),
            self.op(Op::Mov, [self.provided(Input::Range).into()]),
        );
        self.assign(group.lane(0), found.lane(0));
        self.compute(Op::Mul, range.lane(0), vec![found.lane(1).into(), word(size)]);
        self.inputs.extend([(Input::Group, group), (Input::Range, range)]);
        self.grid = Some(Grid {
            slot,
            is_member: self.with(Op::Lt, found.lane(0), CLOSED),
            passed: self.op(Op::Mov, [word(0)]),
        });
    }

    /// Waits until every group has come, or none has for `idle_polls` looks.
    fn close_poll(&mut self, slot: SlotId, idle_polls: Lanes) {
        let launched = self.with(Op::Div, self.provided(Input::Range).lane(0), self.program.group_size().into());
        let [seen, idle] = [0, 0].map(|start| self.op(Op::Mov, [word(start)]));
        self.repeat(|this| {
            let now = this.update(slot, Word::Poll, AtomicOp::Or, word(0));
            let (is_same, longer) = (this.op(Op::Eq, [now.into(), seen.into()]), this.with(Op::Add, idle, 1));
            this.compute(Op::Select, idle, vec![is_same.into(), longer.into(), word(0)]);
            this.assign(seen, now);
            let ends =
                [[seen, launched], [idle, idle_polls]].map(|pair| this.op(Op::Ge, pair.map(Operand::from)).into());
            let is_over = this.op(Op::Or, ends);
            this.break_if(is_over);
        });
        let members = self.update(slot, Word::Poll, AtomicOp::Or, word(CLOSED));
        let tally = self.with(Op::Mul, members, (1 << SHIFT) + 1);
        self.update(slot, Word::Tally, AtomicOp::Xchg, tally);
        self.emit(Action::Fence);
        self.update(slot, Word::Members, AtomicOp::Xchg, members);
    }

    /// Takes `amount` from the tally. The last to arrive finds all others waiting or gone, and opens the barrier.
    fn arrive(&mut self, slot: SlotId, amount: i128) {
        self.emit(Action::Fence);
        let before = self.update(slot, Word::Tally, AtomicOp::Add, word(-amount));
        let after = self.with(Op::Sub, before, amount);
        let awaited = self.with(Op::And, after, RESIDENT_GROUPS.into());
        let is_last = self.with(Op::Eq, awaited, 0);
        let open = |this: &mut Self| {
            let running = this.with(Op::Shr, after, SHIFT);
            this.update(slot, Word::Tally, AtomicOp::Add, running);
            this.emit(Action::Fence);
            this.update(slot, Word::Generation, AtomicOp::Add, word(1));
        };
        self.branch(is_last, open, |_| ());
    }

    pub(super) fn grid_barrier(&mut self) {
        let Some(Grid { slot, passed, .. }) = self.grid else { return };
        self.emit(Action::Barrier);
        self.if_first(|this| {
            this.arrive(slot, 1);
            this.compute(Op::Add, passed, vec![passed.into(), word(1)]);
            this.wait_until(slot, Word::Generation, Op::Eq, passed.into());
        });
        self.emit(Action::Barrier);
    }

    pub(super) fn leave_grid(&mut self) {
        let has_barrier = self.kernel.program().any(|action| matches!(action, Action::GridBarrier));
        if let Some(Grid { slot, is_member, .. }) = self.grid.filter(|_| has_barrier) {
            self.emit(Action::Barrier);
            self.if_first(|this| this.branch(is_member, |this| this.arrive(slot, (1 << SHIFT) + 1), |_| ()));
        }
    }
}
