//! Finds the buffers that each address can be in, for the IL front end, where an address is a plain number.
//!
//! Each buffer's start is marked with that buffer. Marks then spread from a value to its users until nothing changes,
//! but only through an operand in which a pointer stays a pointer: a term of a sum does, and a factor does not.

use super::graph::{Event, Graph, Id, Kind, Node};
use crate::ir::Input;
use crate::table::Op;

/// For each access by its `id`, a bit for each slot whose `Input::Start` is a term of its index.
pub fn pointers_behind_indexes(graph: &Graph) -> Vec<u128> {
    let slots_of_node = spread_marks(graph);
    let mut slots_of_access = Vec::new();
    for event in &graph.events {
        if let Event::Access { id, index: Some(index), .. } = *event {
            if slots_of_access.len() <= id {
                slots_of_access.resize(id + 1, 0);
            }
            slots_of_access[id] = slots_of_node[index];
        }
    }
    slots_of_access
}

fn spread_marks(graph: &Graph) -> Vec<u128> {
    let mut slots = vec![0u128; graph.nodes.len()];
    let mut changed = Vec::new();
    for (id, node) in graph.nodes.iter().enumerate() {
        if let Kind::Input(Input::Start(slot), _) = node.kind {
            slots[id] = 1 << slot.0;
            changed.push(id);
        }
    }
    while let Some(id) = changed.pop() {
        for &user in &graph.users[id] {
            let has_new_slot = slots[id] & !slots[user] != 0;
            if has_new_slot && pointer_inputs(&graph.nodes[user]).contains(&id) {
                slots[user] |= slots[id];
                changed.push(user);
            }
        }
    }
    slots
}

/// The inputs of `node` that make it a pointer if they are one.
fn pointer_inputs(node: &Node) -> &[Id] {
    match node.kind {
        Kind::Chosen | Kind::Merge | Kind::Carried => &node.inputs,
        Kind::Compute(Op::Mov | Op::Cvt | Op::Bitcast | Op::Add | Op::And | Op::Or | Op::Min | Op::Max) => &node.inputs,
        Kind::Compute(Op::Select) => &node.inputs[1..],
        Kind::Compute(Op::Mad | Op::Fma) => &node.inputs[2..],
        Kind::Compute(Op::Sub) => &node.inputs[..1],
        _ => &[],
    }
}
