//! Whether IR is well formed.
//!
//! The checker judges the user's program. This judges amdil: what it finds is a bug in the pass that wrote the IR. With
//! the feature `verify`, which the tests turn on, it runs after every pass. So a bug shows at the pass that has it, and
//! not as a wrong number from a device.

use super::{Access, Action, Holds, Lanes, Operand, Program, Role, Slot, Space, Statement};
use crate::table::{self, Form, Op};
use crate::types::{Scalar, Type};

/// Fails with `message` unless `condition` holds.
pub(crate) fn require(condition: bool, message: impl FnOnce() -> String) -> Result<(), String> {
    if condition { Ok(()) } else { Err(message()) }
}

/// With the feature `verify`, panics if `findings` has any about what `pass` wrote.
pub(crate) fn after(pass: &str, program: &Program, findings: impl FnOnce() -> Result<(), String>) {
    if cfg!(feature = "verify")
        && let Err(finding) = findings()
    {
        panic!("after {pass}, the IR of `{}` is malformed: {finding}", program.name);
    }
}

/// Says what is wrong with the first malformed statement of `block`, whose registers and slots are those of `program`.
pub fn verify(program: &Program, block: &[Statement]) -> Result<(), String> {
    Verifier { program }.block(block, Place::OutsideLoops)
}

/// Where a block stands, which decides the jumps that it may have.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    OutsideLoops,
    Body,
    Latch,
}

struct Verifier<'p> {
    program: &'p Program,
}

impl Verifier<'_> {
    fn block(&self, block: &[Statement], place: Place) -> Result<(), String> {
        for Statement { action, .. } in block {
            self.action(action, place).map_err(|finding| format!("{finding}, in {action:?}"))?;
            match action {
                Action::If { then, otherwise, .. } => {
                    self.block(then, place)?;
                    self.block(otherwise, place)?;
                }
                Action::Loop { body, latch, .. } => {
                    self.block(body, Place::Body)?;
                    self.block(latch, Place::Latch)?;
                }
                // A target that has the form drops the fallback, so no jump may leave that.
                Action::Native { fallback, .. } => self.block(fallback, Place::OutsideLoops)?,
                _ => {}
            }
        }
        Ok(())
    }

    fn action(&self, action: &Action, place: Place) -> Result<(), String> {
        for lanes in action.uses() {
            self.lanes(lanes)?;
        }
        for lanes in action.defs() {
            self.lanes(lanes)?;
        }
        match action {
            Action::Compute { op, dest, sources } => {
                self.destination(*dest)?;
                computation(*op, dest.ty(), sources)
            }
            Action::Carry { dest, out, sources, carry, op: _ } => {
                self.destination(*dest)?;
                for flag in out.iter().map(Lanes::ty).chain([carry.ty()]) {
                    has_type(flag, Scalar::Bool.into())?;
                }
                sources.iter().try_for_each(|source| has_type(source.ty(), dest.scalar.into()))
            }
            Action::Wave { op, dest, value } => {
                self.destination(*dest)?;
                has_type(dest.ty(), if *op == table::WaveOp::Match { Scalar::U32.into() } else { value.ty() })
            }
            Action::Load { dest, access } => {
                self.destination(*dest)?;
                self.access(access, dest.ty())
            }
            Action::Store { access, value } => self.writing(access, value.ty()),
            Action::Atomic { old, access, values, op } => {
                let wanted = if *op == table::AtomicOp::Cas { 2 } else { 1 };
                require(values.len() == wanted, || format!("it takes {wanted} values"))?;
                for ty in values.iter().map(Operand::ty).chain(old.map(|old| old.ty())) {
                    self.writing(access, ty)?;
                }
                old.map_or(Ok(()), |old| self.destination(old))
            }
            Action::Copy { to, from, staging } => {
                require(matches!(self.slot(to)?.space, Space::Lds(_)), || "a copy goes to LDS".into())?;
                self.access(from, staging.ty())?;
                self.writing(to, staging.ty())
            }
            Action::Uniform { dest, value } | Action::Shuffle { dest, value, .. } => {
                self.destination(*dest)?;
                has_type(value.ty(), dest.ty())
            }
            Action::Ballot { dest, condition } => {
                self.destination(*dest)?;
                has_type(dest.ty(), Scalar::U32.into())?;
                has_type(condition.ty(), Scalar::Bool.into())
            }
            Action::Assert { condition, .. } | Action::If { condition, .. } => {
                has_type(condition.ty(), Scalar::Bool.into())
            }
            Action::Print { format, values } => {
                require(format.placeholders() == values.len(), || "the values do not match the text".into())
            }
            Action::Break => require(place != Place::OutsideLoops, || "there is no loop to leave".into()),
            Action::Continue => require(place == Place::Body, || "there is no latch to go to".into()),
            Action::Pipeline(_) => action.accesses().try_for_each(|access| {
                require(self.slot(access)?.holds != Holds::Elements, || "it names no tile or gate".into())?;
                access.index.as_ref().map_or(Ok(()), |index| has_type(index.ty(), Scalar::U32.into()))
            }),
            Action::Native { .. }
            | Action::Loop { .. }
            | Action::Barrier
            | Action::WaveBarrier
            | Action::Fence
            | Action::GroupFence
            | Action::GridBarrier
            | Action::Commit
            | Action::Wait(_)
            | Action::Return => Ok(()),
        }
    }

    /// The lanes are in a register that exists, and have its type.
    fn lanes(&self, lanes: Lanes) -> Result<(), String> {
        let register = self.program.registers.get(lanes.register.0).ok_or("there is no such register")?;
        has_type(lanes.scalar.into(), register.ty.scalar.into())?;
        require(!lanes.picks.is_empty(), || "an operand has no lanes".into())?;
        let are_inside = lanes.picks.iter().all(|&lane| usize::from(lane) < register.ty.lanes);
        require(are_inside, || format!("a `{}` has no such lane", register.ty))
    }

    fn destination(&self, lanes: Lanes) -> Result<(), String> {
        let role = self.program.registers[lanes.register.0].role;
        require(!matches!(role, Role::Input(_)), || "an input is written".into())?;
        let picks = &lanes.picks;
        let is_repeated = |position: usize| picks[..position].contains(&picks[position]);
        require(!(0..picks.len()).any(is_repeated), || "a lane is written twice".into())
    }

    fn slot(&self, access: &Access) -> Result<&Slot, String> {
        self.program.slots.get(access.slot.0).ok_or_else(|| "there is no such slot".into())
    }

    /// The elements of `access` are just what fills a register of type `moved`.
    fn access(&self, access: &Access, moved: Type) -> Result<(), String> {
        let slot = self.slot(access)?;
        require(slot.holds == Holds::Elements, || "it names a tile or a gate".into())?;
        if let Some(guard) = access.guard {
            has_type(guard.ty(), Scalar::Bool.into())?;
        }
        let is_image = matches!(slot.space, Space::Image(_));
        let index_lanes = access.index.as_ref().map_or(1, |index| index.ty().lanes);
        require(index_lanes == if is_image { 2 } else { 1 }, || format!("its index has {index_lanes} lanes"))?;
        if is_image {
            // Lowering moves the bits of a pixel, whatever its type.
            return require(moved.lanes == slot.element.lanes, || "it does not move one pixel".into());
        }
        has_type(moved, Type::new(slot.element.scalar.lane(), slot.element.lanes * access.count))
    }

    fn writing(&self, access: &Access, moved: Type) -> Result<(), String> {
        require(!self.slot(access)?.is_read_only(), || "a read-only slot is written".into())?;
        self.access(access, moved)
    }
}

fn has_type(found: Type, wanted: Type) -> Result<(), String> {
    require(found == wanted, || format!("a `{found}` stands where a `{wanted}` belongs"))
}

/// The operands have the types that the instruction table gives them.
fn computation(op: Op, dest: Type, sources: &[Operand]) -> Result<(), String> {
    let row = op.row();
    let wanted = row.operands.len() - 1;
    require(sources.len() == wanted, || format!("it takes {wanted} sources"))?;
    for source in sources {
        if let Operand::Constant(scalar, lanes) = source {
            require(lanes.iter().all(|bits| bits & !scalar.mask() == 0), || "a constant has stray bits".into())?;
        }
    }
    let types: Vec<Type> = sources.iter().map(Operand::ty).collect();
    // The type that the instruction works on.
    let own = match op.form() {
        Form::Select => types[1],
        Form::Packed => types[2],
        _ => types[0],
    };
    require(row.types.contains(&own.scalar), || format!("it does not work on `{}`", own.scalar))?;
    let of = |scalar| Type::new(scalar, own.lanes);
    for (position, &ty) in types.iter().enumerate() {
        let wanted = match (op.form(), position) {
            (Form::Select, 0) => of(Scalar::Bool),
            (Form::Shift, 1) if ty.scalar.is_integer() => of(ty.scalar),
            (Form::Packed, 0 | 1) if row.types.contains(&ty.scalar) => of(ty.scalar),
            _ => own,
        };
        has_type(ty, wanted)?;
    }
    let result = match op.form() {
        Form::Plain | Form::Shift | Form::Select | Form::Packed => own,
        Form::Compare => of(Scalar::Bool),
        Form::Reduce => own.scalar.into(),
        Form::Retype => {
            require(table::can_retype(op, own.scalar, dest.scalar), || format!("it cannot give a `{dest}`"))?;
            of(dest.scalar)
        }
    };
    has_type(dest, result)
}
