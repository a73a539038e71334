//! Finds lanes that are read before they are written, and lanes that are loaded and never read.
//!
//! An `R` register takes the type of its last write, so "unwritten" is treated as one more type. A value has one type,
//! and a merge has all those of its inputs. A read is right if its value can have only the type that it is read as.

use std::collections::{BTreeMap, HashSet};

use super::graph::{Graph, Kind, Node, Read, UNWRITTEN};
use crate::diagnostic::Diagnostic;
use crate::ir::{Origin, Program, RegisterId};
use crate::limits;
use crate::types::{Scalar, lane_letter};

/// A bit for each [`Scalar`], and one for [`NO_VALUE`].
type TypeSet = u16;
const NO_VALUE: TypeSet = 1 << 15;
const _: () = assert!(Scalar::ALL.len() <= 15);

fn only(scalar: Scalar) -> TypeSet {
    1 << scalar as u16
}

/// Reads of a lane that some path leaves unwritten, or writes with another type. One error for each register.
pub(crate) fn unwritten_reads(program: &Program, graph: &Graph) -> Vec<Diagnostic> {
    let types = possible_types(graph);
    let mut errors = Vec::new();
    let mut reported = HashSet::new();
    for read in &graph.reads {
        let wanted = program.registers[read.register.0].ty.scalar;
        if types[read.value] != only(wanted) && reported.insert(read.register) {
            errors.push(explain(program, graph, read, wanted));
        }
        if errors.len() == limits::ERRORS {
            break;
        }
    }
    errors
}

/// For each node, the types that it can have.
fn possible_types(graph: &Graph) -> Vec<TypeSet> {
    let mut types: Vec<_> =
        graph.nodes.iter().map(|node| if node.is_merge() { 0 } else { only(node.scalar) }).collect();
    types[UNWRITTEN] = NO_VALUE;
    // The first nodes are taken first, so that only a loop makes a node come up again.
    let mut changed: Vec<_> = (0..types.len()).rev().collect();
    while let Some(id) = changed.pop() {
        for &user in &graph.users[id] {
            let has_new_type = types[id] & !types[user] != 0;
            if has_new_type && graph.nodes[user].is_merge() {
                types[user] |= types[id];
                changed.push(user);
            }
        }
    }
    types
}

/// The error for a `read` whose value is not always a `wanted`.
fn explain(program: &Program, graph: &Graph, read: &Read, wanted: Scalar) -> Diagnostic {
    let reaches_read = graph.mark_backwards(vec![read.value], Node::is_merge);
    let mut writes = Vec::new();
    for (id, node) in graph.nodes.iter().enumerate() {
        if reaches_read[id] && id != UNWRITTEN && !node.is_merge() {
            writes.push(node);
        }
    }

    let name = lane_name(program, read.register, read.lane);
    let error = |message: String| Diagnostic::new(read.origin.span, message).within(read.origin.call);
    if let Some(other) = writes.iter().find(|write| write.scalar != wanted) {
        error(format!("`{name}` is `{wanted}` on one path to here and `{}` on another", other.scalar))
            .cause(other.origin.span, format!("it becomes `{}` here", other.scalar))
    } else if let Some(write) = writes.first() {
        error(format!("`{name}` is not written on every path to here"))
            .help("give it a value before the branch or loop")
            .cause(write.origin.span, "this write may not have run")
    } else {
        error(format!("`{name}` is read before it is written"))
    }
}

/// A warning for each `LOAD` that fills a lane which nothing reads.
pub(crate) fn unread_loads(program: &Program, graph: &Graph) -> Vec<Diagnostic> {
    let is_read = graph.read_values();
    // For each such access, where it is and the names of those lanes.
    let mut unread: BTreeMap<usize, (Origin, Vec<String>)> = BTreeMap::new();
    for (id, node) in graph.nodes.iter().enumerate() {
        // It is usual to load a whole struct for some of its fields.
        if let Kind::Loaded { access, register, lane, slot } = node.kind
            && !is_read[id]
            && !program.slots[slot.0].view.is_some_and(|view| view.is_field)
        {
            let (_, names) = unread.entry(access).or_insert((node.origin, Vec::new()));
            names.push(format!("`{}`", lane_name(program, register, lane)));
        }
    }
    let mut warnings = Vec::new();
    for (origin, names) in unread.into_values() {
        let verb = if names.len() == 1 { "is" } else { "are" };
        let warning = Diagnostic::new(origin.span, format!("{} {verb} loaded but never read", names.join(", ")));
        warnings.push(warning.help("a `LOAD` fills every lane that it names; is a `.x` missing?"));
    }
    warnings
}

fn lane_name(program: &Program, register: RegisterId, lane: u8) -> String {
    let register = &program.registers[register.0];
    match register.ty.lanes {
        1 => register.name.clone(),
        2..=4 => format!("{}.{}", register.name, lane_letter(lane.into())),
        _ => format!("{}[{lane}]", register.name),
    }
}
