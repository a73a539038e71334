//! The fence between ordinary accesses to a tile and those of the copy engine or the matrix units.
//!
//! Those reach LDS by another path, which no barrier orders. A work-item that has touched a tile must fence before it
//! tells anyone so. The fence goes before the next statement that could tell. In a loop that has such a statement, it
//! also goes before each jump and at the end. So a loop has none unless it both touches a tile and tells.

use super::Writer;
use crate::ir::{self, Access, Action, Order, Pipeline, Program};
use crate::lower::Feature;

/// Which ordinary accesses to a kernel's tiles need the fence.
#[derive(Clone, Copy, Default)]
pub(super) struct Hazards {
    writes: bool,
    /// Only the copy engine overwrites a tile.
    reads: bool,
    /// Whether an `ASYNC_WAIT` may end a write.
    waits: bool,
}

fn is_in_tiles(program: &Program, access: &Access) -> bool {
    program.slots[program.owner(access.slot).0].has_tiles
}

impl Hazards {
    pub fn of(program: &Program) -> Hazards {
        let is_by_other_path = |step: &Pipeline| step.copy().is_some() || matches!(step, Pipeline::Product(_));
        let writes = program.any_in_pipeline(is_by_other_path);
        Hazards {
            writes,
            reads: program.any_in_pipeline(|step| matches!(step, Pipeline::Load { .. })),
            waits: writes
                && program.any(|action| matches!(action, Action::Copy { to, .. } if is_in_tiles(program, to))),
        }
    }
}

/// Whether others can learn from it, or from a statement in it, what the work-item has done.
fn tells(action: &Action) -> bool {
    action.is_collective()
        || matches!(action, Action::Fence | Action::GroupFence | Action::Return)
        || action.accesses().any(|access| access.order != Order::Plain)
}

impl Writer<'_> {
    pub(super) fn fence_tiles_before(&mut self, statement: &ir::Statement) {
        let needs_fence = |action: &Action| {
            tells(action) || (self.is_in_loop_that_tells && matches!(action, Action::Break | Action::Continue))
        };
        if self.has_touched_tiles && ir::any(std::slice::from_ref(statement), needs_fence) {
            self.fence_tiles();
        }
    }

    /// Writes `part`, which is one of the `whole` of a loop.
    pub(super) fn part_of_loop(&mut self, part: &[ir::Statement], whole: [&[ir::Statement]; 2]) {
        let is_telling = self.hazards.writes && whole.iter().any(|part| ir::any(part, tells));
        let outer = std::mem::replace(&mut self.is_in_loop_that_tells, is_telling);
        self.block(part);
        if is_telling {
            self.fence_tiles();
        }
        self.is_in_loop_that_tells = outer;
    }

    fn fence_tiles(&mut self) {
        if std::mem::take(&mut self.has_touched_tiles) {
            self.uses(Feature::GroupMma);
            self.code.line("fence.proxy.async.shared::cta;");
        }
    }

    pub(super) fn note_touch_of_tiles(&mut self, action: &Action) {
        let Hazards { writes, reads, waits } = self.hazards;
        let touches_tiles = || action.accesses().any(|access| is_in_tiles(self.program, access));
        self.has_touched_tiles |= match action {
            // The copy engine reaches a gate by that path too.
            Action::Pipeline(step) => reads && matches!(**step, Pipeline::Reset { .. }),
            Action::Wait(_) => waits,
            Action::Copy { .. } => false,
            Action::Load { .. } => reads && touches_tiles(),
            Action::Native { .. } if !action.defs().is_empty() => reads && touches_tiles(),
            _ => writes && touches_tiles(),
        };
    }
}
