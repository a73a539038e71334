//! Gates, and the barrier of a team.
//!
//! A target without gates gets a *tally* for each: a word of LDS that counts all its arrivals so far. The gate has opened
//! `n` times once the tally is `n` times the arrivals that it needs.
//!
//! A target with gates gets tallies too, for those at which copies arrive. A group must not end while a copy is on its
//! way, or that would land in the LDS of another. The tallies say how far each gate must get for all to have landed.

use std::collections::BTreeMap;

use super::{Feature, Lowering};
use crate::emit::{Emit, word};
use crate::ir::{Access, Action, Holds, Lanes, Order, Pipeline, Slot, SlotId, TEAM_SIZE, TEAM_WAVES};
use crate::table::{AtomicOp, Op};
use crate::types::Scalar;

#[derive(Default)]
pub(super) struct Gates {
    /// For each slot of gates that has tallies.
    tallies: BTreeMap<SlotId, Tallies>,
    /// A gate for each team, if the target has no barrier for one.
    of_teams: Option<OwnGates>,
}

#[derive(Clone, Copy)]
struct Tallies {
    slot: SlotId,
    /// The arrivals that open a gate.
    arrivals: u32,
}

/// Gates that amdil adds, and the register that counts how often the work-item has come to its own.
#[derive(Clone, Copy)]
struct OwnGates {
    slot: SlotId,
    visits: Lanes,
}

impl Lowering<'_> {
    fn has_gates(&self) -> bool {
        self.machine.has_feature(Feature::Gates)
    }

    fn add_gates(&mut self, name: &str, count: u32, arrivals: u32) -> OwnGates {
        let slot = self.add_lds(name, Scalar::U64, count.into());
        self.program.slots[slot.0].holds = Holds::Gates(arrivals);
        OwnGates { slot, visits: self.op(Op::Mov, [word(0)]) }
    }

    /// Makes every gate ready, before the kernel's first statement.
    pub(super) fn set_up_gates(&mut self) {
        let (program, has_copies) = (self.kernel.program(), self.machine.has_feature(Feature::TileCopy));
        let has_team_barriers = program.any_in_pipeline(|step| matches!(step, Pipeline::TeamBarrier));
        if has_team_barriers && !self.machine.has_feature(Feature::TeamBarrier) {
            self.gates.of_teams = Some(self.add_gates("teams", program.group_size() / TEAM_SIZE, TEAM_WAVES));
        }
        // With no instruction for them, the launch need not be of whole groups.
        if !program.any_in_pipeline(|_| true) {
            return;
        }
        let mut all = Vec::new();
        for id in (0..self.program.slots.len()).map(SlotId) {
            let own = self.program.slots[id.0].clone();
            let (Some(arrivals), Some(count)) = (own.arrivals(), own.fixed_len()) else { continue };
            all.push((id, count as u32));
            if !self.has_gates() {
                self.program.slots[id.0] = Slot::new(&own.name, Scalar::U32.into(), own.space);
                self.gates.tallies.insert(id, Tallies { slot: id, arrivals });
            } else if has_copies
                && program.any_in_pipeline(|it| matches!(it, Pipeline::Load { gate, .. } if gate.slot == id))
            {
                let slot = self.add_lds(&format!("{}.tallies", own.name), Scalar::U32, count);
                self.gates.tallies.insert(id, Tallies { slot, arrivals });
            }
        }
        if all.is_empty() {
            return;
        }
        self.if_first(|this| all.into_iter().for_each(|(slot, count)| this.reset_gates(slot, count)));
        self.emit(Action::Barrier);
    }

    fn reset_gates(&mut self, slot: SlotId, count: u32) {
        for number in 0..count.into() {
            if self.has_gates() {
                self.emit(Pipeline::Reset { gate: Access::fixed(slot, number, 1) }.into());
            }
            if let Some(tallies) = self.gates.tallies.get(&slot) {
                self.emit(Action::Store { access: Access::fixed(tallies.slot, number, 1), value: word(0) });
            }
        }
    }

    /// Adds an arrival of the wave to the tally of `gate`, if it has one.
    pub(super) fn add_to_tally(&mut self, gate: &Access) {
        let Some(&Tallies { slot, .. }) = self.gates.tallies.get(&gate.slot) else { return };
        let order = if self.has_gates() { Order::Plain } else { Order::Release };
        let add = Action::Atomic {
            op: AtomicOp::Add,
            old: None,
            access: Access { slot, order, ..gate.clone() },
            values: vec![word(1)],
        };
        let lane = self.lane_in_wave();
        let is_first = self.with(Op::Eq, lane, 0);
        self.branch(is_first, |this| this.ordered(add), |_| ());
    }

    pub(super) fn arrive_at_gate(&mut self, gate: Access) {
        if self.has_gates() {
            self.emit(Pipeline::Arrive { gate: gate.clone() }.into());
        } else {
            self.note_emulated();
            self.wave_barrier();
        }
        self.add_to_tally(&gate);
    }

    pub(super) fn await_gate(&mut self, gate: Access, openings: Lanes) {
        if self.has_gates() {
            return self.emit(Pipeline::Await { gate, openings }.into());
        }
        self.note_emulated();
        let wanted = self.with(Op::Mul, openings, self.gates.tallies[&gate.slot].arrivals.into());
        self.repeat(|this| {
            let tally = this.temporary(wanted.ty());
            this.ordered(Action::Load {
                dest: tally,
                access: Access { order: Order::Acquire, is_volatile: true, ..gate },
            });
            // Both counts may have wrapped.
            let excess = this.op(Op::Sub, [tally.into(), wanted.into()]);
            let is_open = this.with(Op::Lt, excess, 1 << 31);
            this.break_if(is_open);
        });
    }

    pub(super) fn team_barrier(&mut self) {
        let Some(OwnGates { slot, visits }) = self.gates.of_teams else {
            return self.emit(Pipeline::TeamBarrier.into());
        };
        let wave = self.wave_in_group();
        let team = self.with(Op::Div, wave, TEAM_WAVES.into());
        let gate = Access::at(slot, team, 0, 1);
        self.arrive_at_gate(gate.clone());
        self.compute(Op::Add, visits, vec![visits.into(), word(1)]);
        self.await_gate(gate, visits);
    }

    /// Waits, at the end of the kernel, for every copy to LDS.
    pub(super) fn drain_gates(&mut self) {
        if !self.has_gates() || self.gates.tallies.is_empty() {
            return;
        }
        self.emit(Action::Barrier);
        let wave = self.wave_in_group();
        let is_first = self.with(Op::Eq, wave, 0);
        let all = self.gates.tallies.clone();
        self.branch(is_first, |this| all.into_iter().for_each(|(slot, tallies)| this.drain(slot, tallies)), |_| ());
    }

    /// Makes up the arrivals that each gate of `slot` lacks for its next opening, if it has had any, and awaits that.
    fn drain(&mut self, slot: SlotId, tallies: Tallies) {
        let count = self.program.slots[slot.0].fixed_len().unwrap_or(0) as u32;
        self.count_to(count, |this, number| {
            let (gate, tally) = (Access::at(slot, number, 0, 1), this.temporary(number.ty()));
            this.emit(Action::Load { dest: tally, access: Access::at(tallies.slot, number, 0, 1) });
            this.repeat(|this| {
                let since_opening = this.with(Op::Rem, tally, tallies.arrivals.into());
                let is_whole = this.with(Op::Eq, since_opening, 0);
                this.break_if(is_whole);
                this.emit(Pipeline::Arrive { gate: gate.clone() }.into());
                this.compute(Op::Add, tally, vec![tally.into(), word(1)]);
            });
            let openings = this.with(Op::Div, tally, tallies.arrivals.into());
            this.emit(Pipeline::Await { gate, openings }.into());
        });
    }
}
