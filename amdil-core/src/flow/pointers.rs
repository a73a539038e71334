//! Follows pointers through the arithmetic that makes addresses of them, for the IL front end.

use super::graph::{Event, Graph, Kind};
use crate::ir::Input;
use crate::table::Op;

/// For each access by its `id`, a bit for each slot whose `Input::Start` is a term of its index.
pub fn pointers_behind_indexes(graph: &Graph) -> Vec<u128> {
    let own = |kind| if let Kind::Input(Input::Start(slot), _) = kind { 1 << slot.0 } else { 0 };
    let mut pointers: Vec<u128> = graph.nodes.iter().map(|node| own(node.kind)).collect();
    let mut changed: Vec<_> = (0..pointers.len()).filter(|&id| pointers[id] != 0).collect();
    while let Some(id) = changed.pop() {
        for &user in &graph.users[id] {
            let inputs = &graph.nodes[user].inputs[..];
            let terms = match graph.nodes[user].kind {
                Kind::Merge | Kind::Carried => inputs,
                Kind::Compute(Op::Mov | Op::Cvt | Op::Bitcast | Op::Add | Op::And | Op::Or | Op::Min | Op::Max) => {
                    inputs
                }
                Kind::Compute(Op::Select) => &inputs[1..],
                Kind::Compute(Op::Mad | Op::Fma) => &inputs[2..],
                Kind::Compute(Op::Sub) => &inputs[..1],
                _ => &[],
            };
            if pointers[id] & !pointers[user] != 0 && terms.contains(&id) {
                pointers[user] |= pointers[id];
                changed.push(user);
            }
        }
    }
    let mut found = Vec::new();
    for event in &graph.events {
        if let Event::Access { id, index: Some(index), .. } = *event {
            found.resize(found.len().max(id + 1), 0);
            found[id] = pointers[index];
        }
    }
    found
}
