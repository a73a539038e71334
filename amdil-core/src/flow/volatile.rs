//! Finds the loads that must be volatile.
//!
//! To a driver's compiler, a load that races or that reads unwritten memory is undefined. It may load twice, check the
//! first value and use the second. That matters only where the value can reach an index, a condition or a division, so
//! this follows those operands back to their loads. A load from memory that the kernel cannot write does not race.

use std::collections::HashSet;

use super::graph::{Graph, Kind};
use crate::ir::{self, Program};

/// Sets `is_volatile` on each access of `program`.
pub(crate) fn mark_volatile_loads(program: &mut Program, graph: &Graph) {
    let is_critical = graph.mark_backwards(graph.critical_operands.clone(), |_| true);
    let mut volatile = HashSet::new();
    for (id, node) in graph.nodes.iter().enumerate() {
        if let Kind::Loaded { slot, access, .. } = node.kind
            && is_critical[id]
            && graph.mutable_slots[slot.0]
        {
            volatile.insert(access);
        }
    }
    ir::walk_mut(&mut program.body, &mut |statement| {
        for access in statement.action.accesses_mut() {
            access.is_volatile = volatile.contains(&access.id);
        }
    });
}
