//! The registers that must be volatile in a kernel with a barrier, for Intel's CPU driver.
//!
//! That driver runs a group as a loop over its work-items between barriers. A value that lives over a barrier gets a
//! place for each work-item, unless the compiler thinks it the same for all. It thinks that of every negated float, and
//! of all that is computed from one alone, so each work-item gets the last one's value.
//!
//! Its optimiser makes negations of its own, as from a product with -1. So in a kernel with a barrier every float
//! register is volatile, as is any other that is computed from a negated float. A volatile value always has a place for
//! each work-item, and no negation then outlives its statement.
//!
//! The state of a kernel that runs in rounds is volatile too. If the optimiser can follow it from one piece to the next,
//! the driver reads places that it has never written, and the kernel can crash.

use std::collections::HashSet;

use crate::ir::{self, Action, Operand, RegisterId};
use crate::lower::Lowered;

pub(super) fn volatile_registers(Lowered { program, round_state, .. }: &Lowered) -> HashSet<RegisterId> {
    let mut volatile: HashSet<_> = round_state.iter().copied().collect();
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
