//! Finds the values that a whole wave, team or group agrees on, and the collectives that only some of it may reach.
//!
//! A node is *divergent* in a scope if it can differ between the work-items of one, and *uniform* if it cannot. Some
//! nodes are divergent by nature, such as `LID`. From those, divergence spreads to every user, whether the node is its
//! input or its control. `UNIFORM` stops it, and within a wave so do a sum, a vote, and a place in the group that has
//! lost its low five bits. A collective is an error if its control is divergent in its scope.
//!
//! A merge needs no rule of its own. If work-items can come to it by different paths with different values, then one of
//! those values was made under a divergent control, and so is divergent already.

use std::cell::LazyCell;
use std::collections::{HashSet, VecDeque};

use super::graph::{Collective, Graph, Id, Kind};
use crate::diagnostic::Diagnostic;
use crate::ir::{Input, Program, RegisterId, Scope, WAVE_SIZE};
use crate::source::{Source, Span};
use crate::table::Op;

/// How many `MOV`s a place in the group is followed through.
const COPIES_FOLLOWED: usize = 4;

/// Whether a node is divergent, and why.
#[derive(Clone, Copy, PartialEq)]
enum Divergence {
    None,
    /// The text names what it is.
    ByNature(&'static str),
    /// It uses this divergent node.
    Through(Id),
}

/// What is taken to make a load divergent.
#[derive(Clone, Copy, PartialEq)]
enum Loads {
    /// Its index, or that another work-item may be writing.
    MayRace,
    /// Only its index.
    AreOrdered,
}

/// An error for each divergent branch that guards a collective, and for each divergent operand that must be uniform.
pub(crate) fn divergent_collectives(graph: &Graph, source: &Source) -> Vec<Diagnostic> {
    let mut errors = Vec::new();
    let mut blamed_conditions = HashSet::new();
    for (scope, who) in [(Scope::Group, "the group"), (Scope::Team, "a team"), (Scope::Wave, "a wave")] {
        let mut collectives = graph.collectives.iter().filter(|collective| collective.scope == scope).peekable();
        if collectives.peek().is_none() {
            continue;
        }
        let divergence = divergence(graph, scope, Loads::MayRace);
        let without_races = LazyCell::new(|| self::divergence(graph, Scope::Group, Loads::AreOrdered));
        let mut is_explained = vec![false; graph.nodes.len()];
        let is_uniform = |id: &Id| divergence[*id] == Divergence::None;
        for &Collective { origin, control, ref shared, .. } in collectives {
            if is_uniform(&control) && !shared.iter().all(is_uniform) {
                let own = if scope == Scope::Team { "`TEAM`" } else { "`WAVE`" };
                let error = Diagnostic::new(origin.span, format!("all of {who} must give the same operands here"));
                let help = format!("work them out from constants, parameters, `GROUP` and {own}");
                errors.push(error.help(help).within(origin.call));
            }
            let Some((condition, root)) = explain(graph, &divergence, control, &mut is_explained) else { continue };
            // The copies that `UNROLL` makes of one branch have one span.
            if !blamed_conditions.insert(condition) {
                continue;
            }
            let mnemonic = source.text(origin.span.start as usize).to_ascii_uppercase();
            let help = match scope {
                // Anywhere else, `UNIFORM` would change who takes the branch.
                _ if without_races[control] == Divergence::None => {
                    "all load the same element, so say that they agree on it with `UNIFORM d, s`"
                }
                Scope::Group => "move it out of the branch, so that those with nothing to do reach it too",
                Scope::Team => "branch on `TEAM`, or use a `ROLE`, so that its four waves go the same way",
                Scope::Wave => {
                    "move it out of the branch, and give those with nothing to do a value that changes nothing"
                }
            };
            let error = Diagnostic::new(origin.span, format!("only some of {who} may reach this `{mnemonic}`"))
                .help(help)
                .cause(condition, format!("this can differ between work-items: it depends on {root}"));
            errors.push(error.within(origin.call));
        }
    }
    errors
}

/// Notes in `program` who agrees on each register, and whether its waves can take different ways to their collectives.
pub(crate) fn mark_uniform_registers(program: &mut Program, graph: &Graph) {
    let [in_wave, in_group] = [Scope::Wave, Scope::Group].map(|scope| divergence(graph, scope, Loads::MayRace));
    for register in &mut program.registers {
        register.uniform_in = Some(Scope::Group);
    }
    for &(register, value) in &graph.writes {
        let scope = match (in_wave[value], in_group[value]) {
            (_, Divergence::None) => Some(Scope::Group),
            (Divergence::None, _) => Some(Scope::Wave),
            _ => None,
        };
        let known = &mut program.registers[register.0].uniform_in;
        *known = scope.min(*known);
    }
    let is_apart = |collective: &Collective| in_group[collective.control] != Divergence::None;
    program.waves_run_apart = program.group_size() > WAVE_SIZE && graph.collectives.iter().any(is_apart);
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
    let divergence = divergence(graph, Scope::Group, Loads::MayRace);
    let mut conditions = HashSet::new();
    let mut seen = HashSet::new();
    let mut controls: Vec<_> = graph.collectives.iter().map(|collective| collective.control).collect();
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
fn divergence(graph: &Graph, scope: Scope, loads: Loads) -> Vec<Divergence> {
    let mut divergence = vec![Divergence::None; graph.nodes.len()];
    let mut queue = VecDeque::new();
    for (id, node) in graph.nodes.iter().enumerate() {
        if let Some(root) = divergent_by_nature(graph, node.kind, scope, loads) {
            divergence[id] = Divergence::ByNature(root);
            queue.push_back(id);
        }
    }
    while let Some(id) = queue.pop_front() {
        for &user in &graph.users[id] {
            if divergence[user] == Divergence::None && has_caught_it(graph, user, scope, &divergence) {
                divergence[user] = Divergence::Through(id);
                queue.push_back(user);
            }
        }
    }
    divergence
}

/// Whether the node `id` is divergent, given that one of its inputs or its control is.
fn has_caught_it(graph: &Graph, id: Id, scope: Scope, divergence: &[Divergence]) -> bool {
    let node = &graph.nodes[id];
    let is_divergent = |id: &Id| divergence[*id] != Divergence::None;
    match node.kind {
        Kind::Uniform => false,
        _ if scope != Scope::Wave || is_divergent(&node.control) => true,
        Kind::Folded => false,
        Kind::Shuffled => node.inputs.iter().all(is_divergent),
        Kind::Compute(op) => !drops_the_lane(graph, op, &node.inputs),
        _ => true,
    }
}

/// Whether `op` leaves nothing of the low five bits of `LID.x` or `GID.x`, which are all that differ within a wave.
fn drops_the_lane(graph: &Graph, op: Op, inputs: &[Id]) -> bool {
    // A copy may have been made under a divergent control. But then every path has made it, since it is no merge.
    let original = |mut id: Id| {
        for _ in 0..COPIES_FOLLOWED {
            if let (Kind::Compute(Op::Mov), &[source]) = (graph.nodes[id].kind, &graph.nodes[id].inputs[..]) {
                id = source;
            }
        }
        graph.nodes[id].kind
    };
    let &[a, b] = inputs else { return false };
    let (a, b) = if op == Op::And && matches!(original(a), Kind::Constant(_)) { (b, a) } else { (a, b) };
    let (Kind::Input(Input::Lid | Input::Gid, 0), Kind::Constant(bits)) = (original(a), original(b)) else {
        return false;
    };
    graph.has_waves_in_rows
        && match op {
            Op::Div | Op::And => bits.is_multiple_of(WAVE_SIZE.into()),
            Op::Shr => bits % 32 >= WAVE_SIZE.ilog2().into(),
            _ => false,
        }
}

/// What an error calls a node of this kind, if it is divergent whatever its inputs are.
fn divergent_by_nature(graph: &Graph, kind: Kind, scope: Scope, loads: Loads) -> Option<&'static str> {
    match kind {
        Kind::Input(Input::Gid | Input::Lid, 1..) if scope == Scope::Wave && graph.has_waves_in_rows => None,
        Kind::Input(Input::Gid, _) => Some("`GID`"),
        Kind::Input(Input::Lid, _) => Some("`LID`"),
        Kind::Input(Input::Wave, _) if scope != Scope::Wave => Some("`WAVE`"),
        Kind::Input(Input::Team, _) if scope == Scope::Group => Some("`TEAM`"),
        Kind::Summed => Some("a product"),
        Kind::Input(Input::Lane, _) => Some("`LANE`"),
        Kind::Scanned => Some("a wave instruction"),
        Kind::Shuffled | Kind::Folded if scope != Scope::Wave => Some("a wave instruction"),
        Kind::Exchanged => Some("an atomic"),
        Kind::Loaded { slot, .. } if graph.private_slots[slot.0] => Some("a load from `PRIVATE` memory"),
        Kind::Loaded { slot, .. } if graph.mutable_slots[slot.0] && loads == Loads::MayRace => {
            Some("a load from memory that the kernel can write")
        }
        _ => None,
    }
}
