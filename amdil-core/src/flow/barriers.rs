//! Measures what is live across barriers: the values that are made before a collective and read after it.
//!
//! Two places have a collective between them if their counts of earlier collectives differ. That says nothing of the
//! way round a loop, so every merge that is read counts as live too. The answer may be too large, and is never too small.

use std::collections::HashSet;

use super::graph::{Event, Graph};
use crate::check::Checked;

/// What one work-item has on both sides of the kernel's collectives. It is all zeros if there are none.
#[derive(Clone, Copy, Debug, Default)]
pub struct AcrossBarriers {
    /// The size of all values that are live across any collective. Two values in one register count twice.
    pub value_bytes: usize,
    /// The kernel's accesses, whose addresses a compiler may work out ahead of a collective.
    pub accesses: usize,
}

/// Measures `kernel`.
pub fn across_barriers(kernel: &Checked) -> AcrossBarriers {
    if !kernel.program().needs_whole_groups() {
        return AcrossBarriers::default();
    }
    let graph = Graph::of(kernel.program(), &HashSet::new()).expect("the check built the same graph");
    if graph.collectives.is_empty() {
        return AcrossBarriers::default();
    }
    let accesses = graph.events.iter().filter(|event| matches!(event, Event::Access { .. })).count();
    AcrossBarriers { value_bytes: live_bytes(&graph), accesses }
}

fn live_bytes(graph: &Graph) -> usize {
    let mut sizes: Vec<_> = graph.nodes.iter().map(|node| node.scalar.bytes()).collect();
    let mut is_live = vec![false; graph.nodes.len()];
    let is_read = graph.read_values();
    for (id, node) in graph.nodes.iter().enumerate() {
        if !is_read[id] || !node.is_merge() {
            continue;
        }
        is_live[id] = true;
        // A merge has no type of its own.
        sizes[id] = sizes[node.inputs[0]];
        for &input in &node.inputs {
            is_live[input] |= graph.nodes[input].collectives_before != node.collectives_before;
        }
    }
    for read in &graph.reads {
        is_live[read.value] |= graph.nodes[read.value].collectives_before != read.collectives_before;
    }
    (0..sizes.len()).filter(|&id| is_live[id]).map(|id| sizes[id]).sum()
}
