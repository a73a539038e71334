//! The registers that must be volatile, since a CPU's driver gets them wrong otherwise.

use std::collections::HashSet;

use super::Dialect;
use crate::ir::{self, Action, Operand, Program, RegisterId};
use crate::lower::Lowered;

pub(super) fn volatile_registers(lowered: &Lowered, dialect: Dialect) -> HashSet<RegisterId> {
    match dialect {
        Dialect::Plain => HashSet::new(),
        Dialect::ForPocl => for_pocl(&lowered.program),
        Dialect::ForIntelCpu => for_intel_cpu(lowered),
    }
}

/// LLVM 15 turns a write to some lanes of a vector into a shuffle, and marks the lanes that nobody reads as undefined.
/// If the vector has 128 bytes and most of it is so marked, the machine code takes the wrong lanes. A volatile vector
/// is stored whole, so none is marked.
fn for_pocl(program: &Program) -> HashSet<RegisterId> {
    const WIDEST_BYTES: usize = 128;
    let mut volatile = HashSet::new();
    ir::walk(&program.body, &mut |statement| {
        for dest in statement.action.defs() {
            let whole = program.registers[dest.register.0].ty;
            if whole.bytes() == WIDEST_BYTES && dest.ty() != whole {
                volatile.insert(dest.register);
            }
        }
    });
    volatile
}

/// Intel's driver runs a group as a loop over its work-items between barriers. A value that lives over a barrier gets a
/// place for each work-item, unless the compiler thinks it the same for all. It thinks that of every negated float, and
/// of all that is computed from one alone, so each work-item gets the last one's value.
///
/// Its optimiser makes negations of its own, as from a product with -1. So in a kernel with a barrier every float
/// register is volatile, as is any other that is computed from a negated float. A volatile value always has a place for
/// each work-item, and no negation then outlives its statement.
///
/// The state of a kernel that runs in rounds is volatile too. If the optimiser can follow it from one piece to the next,
/// the driver reads places that it has never written, and the kernel can crash.
fn for_intel_cpu(Lowered { program, round_state, .. }: &Lowered) -> HashSet<RegisterId> {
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
