//! Finds the collectives that only some of the group may reach.
//!
//! A node is *divergent* if it can differ between the work-items of a group, and *uniform* if it cannot. Some nodes are
//! divergent by nature, such as `LID`. From those, divergence spreads to every user, whether the node is its input or
//! its control. Only `UNIFORM` stops it. A collective is an error if its control is divergent.
//!
//! A merge needs no rule of its own. If work-items can come to it by different paths with different values, then one of
//! those values was made under a divergent control, and so is divergent already.

use std::collections::{HashSet, VecDeque};

use super::graph::{Graph, Id, Kind};
use crate::diagnostic::Diagnostic;
use crate::ir::{Input, RegisterId};
use crate::source::{Source, Span};

/// Whether a node is divergent, and why.
#[derive(Clone, Copy, PartialEq)]
enum Divergence {
    None,
    /// The text names what it is.
    ByNature(&'static str),
    /// It uses this divergent node.
    Through(Id),
}

/// An error for each divergent branch that guards a collective, and for each divergent operand that must be uniform.
pub(crate) fn divergent_collectives(graph: &Graph, source: &Source) -> Vec<Diagnostic> {
    if graph.collectives.is_empty() {
        return Vec::new();
    }
    let divergence = divergence(graph);
    let mut errors = Vec::new();
    let mut is_explained = vec![false; graph.nodes.len()];
    let mut blamed_conditions = HashSet::new();
    for &(origin, control) in &graph.collectives {
        let Some((condition, root)) = explain(graph, &divergence, control, &mut is_explained) else { continue };
        // The copies that `UNROLL` makes of one branch have one span.
        if !blamed_conditions.insert(condition) {
            continue;
        }
        let mnemonic = source.text(origin.span.start as usize).to_ascii_uppercase();
        let error = Diagnostic::new(origin.span, format!("only some of the group may reach this `{mnemonic}`"))
            .help("move it out of the branch, or make the condition the same for all with `UNIFORM d, s`")
            .cause(condition, format!("this can differ between work-items: it depends on {root}"));
        errors.push(error.within(origin.call));
    }
    for &(origin, value) in &graph.uniform_operands {
        if divergence[value] != Divergence::None {
            let error = Diagnostic::new(origin.span, "the whole group must name the same blocks here");
            errors.push(error.help("make the index the same for all with `UNIFORM d, s`").within(origin.call));
        }
    }
    errors
}

/// Follows a divergent `control` back. It gives the nearest divergent condition, and what that depends on in the end.
///
/// It gives nothing if `control` is uniform, or if the way back joins one that has been explained already.
fn explain(
    graph: &Graph,
    divergence: &[Divergence],
    control: Id,
    is_explained: &mut [bool],
) -> Option<(Span, &'static str)> {
    let mut condition = None;
    let mut id = control;
    loop {
        let cause = match divergence[id] {
            Divergence::None => return None,
            Divergence::ByNature(root) => return Some((condition?, root)),
            Divergence::Through(cause) => cause,
        };
        if condition.is_none() {
            if is_explained[id] {
                return None;
            }
            is_explained[id] = true;
            // A branch may also be divergent only because it lies inside another.
            if let Kind::Branch { span, .. } = graph.nodes[id].kind
                && graph.nodes[id].inputs == [cause]
            {
                condition = Some(span);
            }
        }
        id = cause;
    }
}

/// The registers of the divergent conditions that decide who reaches a collective.
pub fn divergent_conditions(graph: &Graph) -> HashSet<RegisterId> {
    let divergence = divergence(graph);
    let mut conditions = HashSet::new();
    let mut seen = HashSet::new();
    let mut controls: Vec<_> = graph.collectives.iter().map(|&(_, control)| control).collect();
    while let Some(id) = controls.pop() {
        if !seen.insert(id) {
            continue;
        }
        let node = &graph.nodes[id];
        if let Kind::Branch { register, .. } = node.kind {
            if divergence[node.inputs[0]] != Divergence::None {
                conditions.extend(register);
            }
            controls.push(node.control);
        } else {
            controls.extend(&node.inputs);
        }
    }
    conditions
}

/// The divergence of each node. It spreads breadth first, so that an error tells the shortest story.
fn divergence(graph: &Graph) -> Vec<Divergence> {
    let mut divergence = vec![Divergence::None; graph.nodes.len()];
    let mut queue = VecDeque::new();
    for (id, node) in graph.nodes.iter().enumerate() {
        if let Some(root) = divergent_by_nature(graph, node.kind) {
            divergence[id] = Divergence::ByNature(root);
            queue.push_back(id);
        }
    }
    while let Some(id) = queue.pop_front() {
        for &user in &graph.users[id] {
            if divergence[user] == Divergence::None && graph.nodes[user].kind != Kind::Uniform {
                divergence[user] = Divergence::Through(id);
                queue.push_back(user);
            }
        }
    }
    divergence
}

/// What an error calls a node of this kind, if it is divergent whatever its inputs are.
fn divergent_by_nature(graph: &Graph, kind: Kind) -> Option<&'static str> {
    match kind {
        Kind::Input(Input::Gid, _) => Some("`GID`"),
        Kind::Input(Input::Lid, _) => Some("`LID`"),
        Kind::Input(Input::Wave, _) => Some("`WAVE`"),
        Kind::Input(Input::Lane, _) => Some("`LANE`"),
        Kind::Shuffled => Some("a wave instruction"),
        Kind::Exchanged => Some("an atomic"),
        Kind::Loaded { slot, .. } if graph.mutable_slots[slot.0] => {
            Some("a load from memory that the kernel can write")
        }
        _ => None,
    }
}
