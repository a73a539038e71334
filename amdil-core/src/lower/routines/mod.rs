//! Splices in the routines of this folder, which stand in for instructions that a target lacks.
//!
//! A routine is written for one lane. It is found by its name and the type of its first parameter, and the first
//! register that it declares is its result. Its statements are lowered in turn, so it may use other routines.
//!
//! A routine is *lanewise* if it has no branch and no vector of its own. Such a one is widened to work on many lanes
//! at once. Any other is repeated for each lane.

mod library;

use super::Lowering;
use crate::emit::Emit;
use crate::ir::{self, Action, Block, Lanes, Operand, Program};
use crate::table::Op;
use crate::types::Type;

/// A routine whose registers have been added to the kernel. Every use shares them, as none outlives its use.
#[derive(Clone)]
pub(super) struct Routine {
    parameters: Vec<Lanes>,
    result: Lanes,
    body: Block,
}

fn is_lanewise(routine: &Program) -> bool {
    let has_vector = routine.registers.iter().any(|register| register.ty.lanes > 1);
    let has_control = routine.any(|action| !matches!(action, Action::Compute { .. }));
    !has_vector && !has_control
}

impl Lowering<'_> {
    /// Runs the routine `name` on each lane of `sources`. If there is none, the whole lowering fails.
    pub(super) fn call(&mut self, name: &str, dest: Lanes, sources: Vec<Operand>) {
        self.expanded.push(self.origin);
        match self.routine(name, sources[0].ty()) {
            Ok(routine) => self.splice(&routine, dest, &sources),
            Err(reason) => _ = self.failure.get_or_insert(reason),
        }
    }

    fn routine(&mut self, name: &str, ty: Type) -> Result<Routine, String> {
        let key = (name.to_owned(), ty);
        if !self.routines.contains_key(&key) {
            let routine = self.import(library::find(name, ty.scalar)?, ty.lanes);
            self.routines.insert(key.clone(), routine);
        }
        Ok(self.routines[&key].clone())
    }

    fn splice(&mut self, routine: &Routine, dest: Lanes, sources: &[Operand]) {
        let origin = self.origin;
        let width = routine.result.picks.len();
        // `dest` may be among the sources, so it is written last.
        let results = self.temporary(dest.ty());
        for first in (0..dest.picks.len()).step_by(width) {
            for (&parameter, source) in routine.parameters.iter().zip(sources) {
                self.compute(Op::Cvt, parameter, vec![source.pick(first..first + width)]);
            }
            let mut body = routine.body.clone();
            ir::walk_mut(&mut body, &mut |statement| statement.origin = origin);
            for statement in body {
                self.action(statement.action);
            }
            self.assign(results.part(first..first + width), routine.result);
        }
        self.assign(dest, results);
    }

    /// Gives `routine` registers in the kernel, for an instruction that is `lanes` wide.
    fn import(&mut self, routine: &Program, lanes: usize) -> Routine {
        let is_lanewise = is_lanewise(routine);
        let width = if is_lanewise { lanes.min(self.conventions.routine_lanes) } else { 1 };
        let mut registers = Vec::new();
        for register in &routine.registers {
            registers.push(self.temporary(Type::new(register.ty.scalar, register.ty.lanes * width)));
        }

        let rename = |lanes: &mut Lanes| {
            let whole = registers[lanes.register.0];
            *lanes = if is_lanewise { whole } else { Lanes { register: whole.register, ..*lanes } };
        };
        let rename_operand = |operand: &mut Operand| match operand {
            Operand::Register { lanes, .. } => rename(lanes),
            Operand::Constant(_, bits) => *bits = bits.repeat(width),
        };
        let mut body = routine.body.clone();
        ir::walk_mut(&mut body, &mut |statement| match &mut statement.action {
            Action::Compute { dest, sources, .. } => {
                rename(dest);
                sources.iter_mut().for_each(rename_operand);
            }
            Action::If { condition, .. } => rename_operand(condition),
            // Lowering drops a loop's counter, so its registers need no new names.
            Action::Loop { .. } | Action::Break | Action::Continue => {}
            other => unreachable!("a routine only computes and branches, and this is {other:?}"),
        });
        let count = routine.parameters.len();
        Routine { parameters: registers[..count].to_vec(), result: registers[count], body }
    }
}
