//! How much a work-item keeps over barriers, which a CPU driver must hold for the whole group on one stack.

use super::graph::{Event, Graph};

/// What a compiler may keep for each access, having seen that it can compute the address and the guard early.
const BYTES_PER_ACCESS: usize = 16;

/// An estimate from above. It counts each value once, since a driver does not reuse a register's place.
pub(crate) fn bytes_kept_over_barriers(graph: &Graph) -> usize {
    if graph.collectives.is_empty() {
        return 0;
    }
    let mut sizes: Vec<_> = graph.nodes.iter().map(|node| node.scalar.bytes()).collect();
    let mut is_kept = vec![false; graph.nodes.len()];
    let is_read = graph.read_values();
    for (id, node) in graph.nodes.iter().enumerate().filter(|&(id, node)| is_read[id] && node.is_merge()) {
        (is_kept[id], sizes[id]) = (true, sizes[node.inputs[0]]);
        node.inputs.iter().for_each(|&input| is_kept[input] |= graph.nodes[input].epoch != node.epoch);
    }
    graph.reads.iter().for_each(|read| is_kept[read.value] |= graph.nodes[read.value].epoch != read.epoch);
    let accesses = graph.events.iter().filter(|event| matches!(event, Event::Access { .. })).count();
    sizes.into_iter().zip(is_kept).filter(|&(_, is_kept)| is_kept).map(|(size, _)| size).sum::<usize>()
        + accesses * BYTES_PER_ACCESS
}
