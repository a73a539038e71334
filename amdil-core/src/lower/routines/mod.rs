//! Splices in the routines of this folder, which stand in for instructions that a target lacks.
//!
//! A routine is written for one lane. It is found by its name and the type of its first parameter, and the first
//! register that it declares is its result.

use std::sync::{Arc, LazyLock};

use super::Lowering;
use crate::check::{self, Checked};
use crate::emit::Emit;
use crate::ir::{self, Action, Block, Lanes, Operand, Register};
use crate::source::Source;
use crate::table::Op;
use crate::types::{Scalar, Type};

static FILES: LazyLock<[Arc<Source>; 4]> = LazyLock::new(|| {
    let texts = [
        include_str!("conversions.kernel"),
        include_str!("integers.kernel"),
        include_str!("floats.kernel"),
        include_str!("doubles.kernel"),
    ];
    texts.map(|text| Arc::new(Source::from_text("a routine", text).expect("the routines are valid")))
});

fn find(name: &str, scalar: Scalar) -> Checked {
    let variants = |file| (0..).map_while(move |variant| check::compile(file, name, variant).ok());
    let found = FILES.iter().flat_map(variants).find(|routine| routine.program().parameters[0].ty.scalar == scalar);
    found.unwrap_or_else(|| panic!("a target lacks `{name}` on `{scalar}`, and no routine stands in"))
}

/// A routine whose registers have been added to the kernel. Every use shares them, as none outlives its use.
#[derive(Clone)]
pub(super) struct Routine {
    parameters: Vec<Lanes>,
    result: Lanes,
    body: Block,
}

impl Lowering<'_> {
    /// Runs the routine `name` on each lane of `sources`: on all at once, unless it branches or has vectors of its own.
    pub(super) fn call(&mut self, name: &str, dest: Lanes, sources: Vec<Operand>) {
        let key = (name.to_owned(), sources[0].ty());
        let routine = self.routines.get(&key).cloned().unwrap_or_else(|| self.import(name, key.1));
        let (results, origin, width) = (self.temporary(dest.ty()), self.origin, routine.result.picks.len());
        for first in (0..dest.picks.len()).step_by(width) {
            for (&parameter, source) in routine.parameters.iter().zip(&sources) {
                self.compute(Op::Cvt, parameter, vec![source.pick(first..first + width)]);
            }
            let mut body = routine.body.clone();
            ir::walk_mut(&mut body, &mut |statement| statement.origin = origin);
            body.into_iter().for_each(|statement| self.action(statement.action));
            self.assign(results.part(first..first + width), routine.result);
        }
        self.assign(dest, results);
        self.routines.insert(key, routine);
    }

    fn import(&mut self, name: &str, ty: Type) -> Routine {
        let checked = find(name, ty.scalar);
        let routine = checked.program();
        let is_lanewise = routine.registers.iter().all(|register| register.ty.lanes == 1)
            && !routine.any(|action| !matches!(action, Action::Compute { .. }));
        let width = if is_lanewise { ty.lanes.min(self.conventions.routine_lanes) } else { 1 };
        let widened = |register: &Register| Type::new(register.ty.scalar, register.ty.lanes * width);
        let own: Vec<_> = routine.registers.iter().map(|register| self.temporary(widened(register))).collect();
        let rename = |lanes: &mut Lanes| {
            let whole = own[lanes.register.0];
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
            _ => {}
        });
        let count = routine.parameters.len();
        Routine { parameters: own[..count].to_vec(), result: own[count], body }
    }
}
