//! Finds group instructions that only some of the group may reach.
//!
//! A node is divergent if it can differ between the work-items of a group: some are by nature, and so is all
//! that depends on one, through its inputs or its control. A merge needs no rule of its own, because a value
//! made under a divergent branch is already divergent.

use std::collections::{HashSet, VecDeque};

use super::graph::{Graph, Id, Kind};
use crate::diagnostic::Diagnostic;
use crate::ir::Input;
use crate::source::Source;

pub(crate) fn divergent_collectives(graph: &Graph, source: &Source) -> Vec<Diagnostic> {
    if graph.collectives.is_empty() {
        return Vec::new();
    }
    let causes = causes(graph);
    let (mut errors, mut blamed) = (Vec::new(), HashSet::new());
    let mut explained = vec![false; graph.nodes.len()];
    'collectives: for &(origin, control) in &graph.collectives {
        let mnemonic = || source.text(origin.span.start as usize).to_ascii_uppercase();
        let (mut id, mut branch) = (control, None);
        while let Some(cause) = causes[id].filter(|&cause| cause != id) {
            if branch.is_none() && std::mem::replace(&mut explained[id], true) {
                continue 'collectives;
            }
            if let (Kind::Branch(span, _), None) = (graph.nodes[id].kind, branch) {
                branch = Some(span).filter(|_| graph.nodes[id].inputs == [cause]);
            }
            id = cause;
        }
        if let Some(branch) = branch.filter(|&branch| blamed.insert(branch)) {
            let why =
                format!("this can differ between work-items: it depends on {}", root(graph, id).unwrap_or_default());
            let error = Diagnostic::new(origin.span, format!("only some of the group may reach this `{}`", mnemonic()))
                .help("move it out of the branch, or make the condition the same for all with `UNIFORM d, s`");
            errors.push(error.cause(branch, why).within(origin.call));
        }
    }
    for &(origin, _) in graph.uniform_operands.iter().filter(|&&(_, value)| causes[value].is_some()) {
        let error = Diagnostic::new(origin.span, "the whole group must name the same blocks here");
        errors.push(error.help("make the index the same for all with `UNIFORM d, s`").within(origin.call));
    }
    errors
}

/// The conditions of the branches that decide who reaches a group instruction, and that may differ within a group.
pub fn divergent_steering(graph: &Graph) -> HashSet<crate::ir::RegisterId> {
    let (causes, mut conditions) = (causes(graph), HashSet::new());
    let (mut pending, mut seen): (Vec<_>, HashSet<_>) =
        (graph.collectives.iter().map(|it| it.1).collect(), HashSet::new());
    while let Some(id) = pending.pop() {
        let node = &graph.nodes[id];
        match node.kind {
            _ if !seen.insert(id) => {}
            Kind::Branch(_, register) => {
                conditions.extend(register.filter(|_| causes[node.inputs[0]].is_some()));
                pending.push(node.control);
            }
            _ => pending.extend(&node.inputs),
        }
    }
    conditions
}

/// Why a node is divergent by nature, if it is.
fn root(graph: &Graph, id: Id) -> Option<&'static str> {
    match graph.nodes[id].kind {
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

/// For each divergent node, the one that made it so; itself if it is so by nature.
fn causes(graph: &Graph) -> Vec<Option<Id>> {
    let mut causes: Vec<_> = (0..graph.nodes.len()).map(|id| root(graph, id).map(|_| id)).collect();
    let mut queue: VecDeque<_> = causes.iter().flatten().copied().collect();
    while let Some(id) = queue.pop_front() {
        for &user in &graph.users[id] {
            if causes[user].is_none() && graph.nodes[user].kind != Kind::Shared {
                causes[user] = Some(id);
                queue.push_back(user);
            }
        }
    }
    causes
}
