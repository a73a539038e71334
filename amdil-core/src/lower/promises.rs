//! Whether lowered IR is what the head of `lower` promises to a target.

use super::{Feature, Guards, Latches, Lowered, Machine};
use crate::ir::verify::{require, verify};
use crate::ir::{self, Access, Action, Input, Pipeline, Space};
use crate::table::{Op, WaveOp};
use crate::types::Scalar;

/// Says what is malformed in `lowered`, or else which promise of the first pass it breaks.
pub(super) fn of_first_pass(lowered: &Lowered, machine: &dyn Machine) -> Result<(), String> {
    let program = &lowered.program;
    verify(program, &program.body)?;
    verify(program, &lowered.epilogue)?;
    require(program.slots.iter().all(|slot| slot.element.scalar != Scalar::Bool), || "a slot holds `bool`".into())?;
    for (_, input) in program.inputs() {
        let is_derived = matches!(
            input,
            Input::Gid | Input::Groups | Input::Wave | Input::Lane | Input::Team | Input::Len(_) | Input::Field(..)
        );
        require(!is_derived, || format!("the input {input:?} is left"))?;
    }
    each_action(lowered, |action| is_for(machine, action))
}

/// The same for the passes that follow the target's conventions.
pub(super) fn of_all_passes(lowered: &Lowered, machine: &dyn Machine) -> Result<(), String> {
    of_first_pass(lowered, machine)?;
    let conventions = machine.conventions();
    let is_in_lds = |access: &Access| matches!(lowered.program.slots[access.slot.0].space, Space::Lds(_));
    each_action(lowered, |action| match (action, conventions.guards) {
        (Action::Loop { latch, .. }, _) => conventions.latches == Latches::Kept || latch.is_empty(),
        (_, Guards::All) => true,
        (Action::Load { access, .. }, Guards::BufferLoads { .. }) if !is_in_lds(access) => true,
        _ => action.accesses().all(|access| access.guard.is_none()),
    })
}

fn each_action(lowered: &Lowered, is_allowed: impl Fn(&Action) -> bool) -> Result<(), String> {
    let mut first = None;
    for block in [&lowered.program.body, &lowered.epilogue] {
        ir::walk(block, &mut |statement| {
            if !is_allowed(&statement.action) {
                first.get_or_insert(&statement.action);
            }
        });
    }
    first.map_or(Ok(()), |action| Err(format!("the target cannot take {action:?}")))
}

/// Whether `machine` has `action`.
fn is_for(machine: &dyn Machine, action: &Action) -> bool {
    let has_float_index = |access: &Access| access.index.as_ref().is_some_and(|index| index.ty().scalar.is_float());
    if action.accesses().any(|access| has_float_index(access) && access.pixel().is_none()) {
        return false;
    }
    match action {
        Action::Compute { op, dest, sources } => {
            let (from, to) = (sources[usize::from(*op == Op::Select)].ty().scalar, dest.scalar);
            // Lowering mends the edges of the target's own conversion to an integer.
            let is_mended = *op == Op::Cvt && from.is_float() && to.is_integer();
            is_mended || machine.has_instruction(*op, from, to)
        }
        Action::Load { access, .. } | Action::Store { access, .. } => {
            access.pixel().is_none() || machine.has_feature(Feature::Images)
        }
        Action::Shuffle { .. } | Action::Ballot { .. } | Action::WaveBarrier => {
            machine.has_feature(Feature::Waves) || machine.has_feature(Feature::SubGroups)
        }
        Action::Wave { op, .. } => *op == WaveOp::Match && machine.has_feature(Feature::WaveMatch),
        Action::Carry { .. } => machine.has_feature(Feature::Carries),
        Action::GroupFence => !machine.has_feature(Feature::Ordered),
        Action::Copy { .. } | Action::Commit | Action::Wait(_) => machine.has_feature(Feature::AsyncCopy),
        Action::Pipeline(step) => machine.has_feature(match **step {
            Pipeline::Arrive { .. } | Pipeline::Await { .. } | Pipeline::Reset { .. } => Feature::Gates,
            Pipeline::TeamBarrier => Feature::TeamBarrier,
            Pipeline::Product(_) | Pipeline::ProductWait(_) | Pipeline::Registers(_) => Feature::GroupMma,
            Pipeline::Load { .. } | Pipeline::Store { .. } | Pipeline::StoreWait(_) => Feature::TileCopy,
        }),
        Action::Native { fallback, .. } => fallback.is_empty(),
        Action::Return => machine.conventions().returns,
        Action::Uniform { .. } | Action::GridBarrier | Action::Print { .. } | Action::Assert { .. } => false,
        Action::Atomic { .. }
        | Action::Barrier
        | Action::Fence
        | Action::If { .. }
        | Action::Loop { .. }
        | Action::Break
        | Action::Continue => true,
    }
}
