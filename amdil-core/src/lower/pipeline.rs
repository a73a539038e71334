//! The instructions of a pipeline: each becomes the target's own, or is handed to the file that builds it from others.

use super::{Feature, Lowering};
use crate::emit::{Emit, word};
use crate::ir::{Access, Lanes, Pipeline};
use crate::table::Op;

impl Lowering<'_> {
    pub(super) fn pipeline(&mut self, mut step: Pipeline) {
        step.accesses_mut().into_iter().flatten().for_each(|access| self.confine(access));
        let has = |feature| self.machine.has_feature(feature);
        match step {
            Pipeline::Arrive { gate } => self.arrive_at_gate(gate),
            Pipeline::Await { gate, openings } => self.await_gate(gate, openings),
            Pipeline::TeamBarrier => self.team_barrier(),
            Pipeline::Load { copy, gate } => self.load_tile(copy, gate),
            Pipeline::Store { copy } => self.store_tile(copy),
            Pipeline::Product(product) => self.product(product),
            Pipeline::StoreWait(_) if has(Feature::TileCopy) => self.emit(step.into()),
            Pipeline::ProductWait(_) | Pipeline::Registers(_) if has(Feature::GroupMma) => self.emit(step.into()),
            // The work was done at once, but each work-item did a part of it.
            Pipeline::StoreWait(_) | Pipeline::ProductWait(_) => self.wave_barrier(),
            Pipeline::Registers(_) => {}
            Pipeline::Reset { .. } => {
                unreachable!("only lowering makes it")
            }
        }
    }

    /// Leaves `access` with one lane that is the number of its tile or gate, or 0 if that is out of range.
    fn confine(&mut self, access: &mut Access) {
        let guard = self.guarded(access).0.guard;
        self.note_own_fault(access, guard, None);
        let mut number = self.with(Op::Add, access.index.clone().unwrap_or(word(0)), access.offset.into());
        if let Some(is_in_range) = guard {
            number = self.op(Op::Select, [is_in_range.into(), number.into(), word(0)]);
        }
        *access = Access::at(access.slot, number, 0, access.count);
    }

    pub(super) fn wave_in_group(&mut self) -> Lanes {
        let place = self.place_in_group();
        self.with(Op::Div, place, crate::ir::WAVE_SIZE.into())
    }

    /// Notes that the current statement does not get the hardware that is meant for it.
    pub(super) fn note_emulated(&mut self) {
        self.emulated.push(self.origin);
    }
}
