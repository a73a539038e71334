//! Splices in the routines of `routines.kernel`, which stand in for instructions that a target lacks.

use std::sync::{Arc, LazyLock};

use super::Lowering;
use crate::check;
use crate::ir::{self, Action, Block, Lanes, Operand, RegisterId};
use crate::source::Source;
use crate::types::Scalar;

static ROUTINES: LazyLock<Arc<Source>> = LazyLock::new(|| {
    Arc::new(Source::from_text("routines.kernel", include_str!("routines.kernel")).expect("the routines are valid"))
});

/// A routine whose registers have been added to the kernel. Every use shares them, as none outlives its use.
#[derive(Clone)]
pub(super) struct Routine {
    parameters: Vec<Lanes>,
    result: Lanes,
    body: Block,
}

impl Lowering<'_> {
    /// Runs the routine `name` on each lane of `sources`.
    pub(super) fn call(&mut self, name: &str, dest: Lanes, sources: Vec<Operand>) {
        let key = (name.to_owned(), sources[0].ty().scalar);
        let routine = self.routines.get(&key).cloned().unwrap_or_else(|| self.import(name, key.1));
        let (results, origin) = (self.variable("", dest.ty()), self.origin);
        for lane in 0..dest.picks.len() {
            for (&parameter, source) in routine.parameters.iter().zip(&sources) {
                self.compute(crate::table::Op::Cvt, parameter, vec![source.lane(lane)]);
            }
            let mut body = routine.body.clone();
            ir::walk_mut(&mut body, &mut |statement| statement.origin = origin);
            body.into_iter().for_each(|statement| self.action(statement.action));
            self.assign(results.lane(lane), routine.result);
        }
        self.assign(dest, results);
        self.routines.insert(key, routine);
    }

    fn import(&mut self, name: &str, scalar: Scalar) -> Routine {
        let mut variant = 0;
        let checked = loop {
            match check::compile(&ROUTINES, name, variant) {
                Ok(routine) if routine.program().parameters[0].ty.scalar == scalar => break routine,
                Ok(_) => variant += 1,
                Err(error) => panic!("a target lacks `{name}` on `{scalar}`, and no routine stands in: {error}"),
            }
        };
        let routine = checked.program();
        let first = self.program.registers.len();
        let lanes: Vec<_> = routine.registers.iter().map(|register| self.variable("", register.ty)).collect();
        let rename = |lanes: &mut Lanes| lanes.register = RegisterId(first + lanes.register.0);
        let rename_operand = |operand: &mut Operand| {
            if let Operand::Register { lanes, .. } = operand {
                rename(lanes);
            }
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
        Routine { parameters: lanes[..count].to_vec(), result: lanes[count], body }
    }
}
