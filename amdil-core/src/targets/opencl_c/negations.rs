//! Keeping float negations from living over a barrier, for Intel's CPU driver.
//!
//! That driver runs a group as a loop over its work-items between barriers. A value that lives over a barrier gets a
//! place for each work-item, unless the compiler thinks it the same for all. It thinks that of every negated float, and
//! of all that is computed from one alone, so each work-item gets the last one's value.
//!
//! Its optimiser makes negations of its own, as from a product with -1. So in a kernel with a barrier every float
//! register is volatile, as is any other that is computed from a negated float. A volatile value always has a place for
//! each work-item, and no negation then outlives its statement.

use std::collections::HashSet;

use crate::ir::{self, Action, Operand, Program, RegisterId};

pub(super) fn volatile_registers(program: &Program) -> HashSet<RegisterId> {
    let mut volatile = HashSet::new();
    if !program.any(|action| matches!(action, Action::Barrier)) {
        return volatile;
    }
    for (number, register) in program.registers.iter().enumerate() {
        if register.ty.scalar.is_float() {
            volatile.insert(RegisterId(number));
        }
    }
    let is_negated_float =
        |source: &Operand| matches!(source, Operand::Register { lanes, negated: true, .. } if lanes.scalar.is_float());
    ir::walk(&program.body, &mut |statement| {
        if let Action::Compute { dest, sources, .. } = &statement.action
            && sources.iter().any(is_negated_float)
        {
            volatile.insert(dest.register);
        }
    });
    volatile
}
