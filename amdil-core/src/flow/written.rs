//! Lanes read before they are written, and lanes loaded and never read.

use std::collections::{BTreeMap, HashSet};

use super::graph::{Graph, Kind, Node, UNWRITTEN};
use crate::diagnostic::Diagnostic;
use crate::ir::{Program, RegisterId};
use crate::types::lane_letter;

fn lane_name(program: &Program, register: RegisterId, lane: u8) -> String {
    let register = &program.registers[register.0];
    match register.ty.lanes {
        1 => register.name.clone(),
        2..=4 => format!("{}.{}", register.name, lane_letter(lane.into())),
        _ => format!("{}[{lane}]", register.name),
    }
}

/// Reads of a lane that some path leaves unwritten, or writes with another type. One error for each register.
pub(crate) fn unwritten_reads(program: &Program, graph: &Graph) -> Vec<Diagnostic> {
    const NOTHING: u16 = 1 << 15;
    // For each node, the set of types that it can have.
    let mut types: Vec<u16> =
        graph.nodes.iter().map(|node| if node.is_merge() { 0 } else { 1 << node.scalar as u16 }).collect();
    types[UNWRITTEN] = NOTHING;
    let mut changed: Vec<_> = (0..types.len()).rev().collect();
    while let Some(id) = changed.pop() {
        for &user in &graph.users[id] {
            if graph.nodes[user].is_merge() && types[id] & !types[user] != 0 {
                types[user] |= types[id];
                changed.push(user);
            }
        }
    }
    let (mut errors, mut reported) = (Vec::new(), HashSet::new());
    for read in &graph.reads {
        let wanted = program.registers[read.register.0].ty.scalar;
        if types[read.value] == 1 << wanted as u16 || !reported.insert(read.register) {
            continue;
        }
        if errors.len() == crate::limits::ERRORS {
            break;
        }
        let name = lane_name(program, read.register, read.lane);
        let arriving = graph.reach(vec![read.value], Node::is_merge);
        let mut writes =
            graph.nodes.iter().zip(arriving).skip(1).filter(|(node, arrives)| *arrives && !node.is_merge());
        let error = |message: String| Diagnostic::new(read.origin.span, message).within(read.origin.call);
        errors.push(match writes.clone().find(|(node, _)| node.scalar != wanted).or_else(|| writes.next()) {
            None => error(format!("`{name}` is read before it is written")),
            Some((other, _)) if other.scalar != wanted => {
                error(format!("`{name}` is `{wanted}` on one path to here and `{}` on another", other.scalar))
                    .cause(other.origin.span, format!("it becomes `{}` here", other.scalar))
            }
            Some((write, _)) => error(format!("`{name}` is not written on every path to here"))
                .help("give it a value before the branch or loop")
                .cause(write.origin.span, "this write may not have run"),
        });
    }
    errors
}

/// A warning for each `LOAD` that fills a lane which nothing reads.
pub(crate) fn unread_loads(program: &Program, graph: &Graph) -> Vec<Diagnostic> {
    let mut unread: BTreeMap<usize, (&Node, Vec<String>)> = BTreeMap::new();
    let read = graph.read_values();
    for (node, is_read) in graph.nodes.iter().zip(read) {
        if let (Kind::Loaded { access, register, lane, .. }, false) = (node.kind, is_read) {
            unread
                .entry(access)
                .or_insert((node, Vec::new()))
                .1
                .push(format!("`{}`", lane_name(program, register, lane)));
        }
    }
    let warning = |(node, lanes): (&Node, Vec<String>)| {
        let message =
            format!("{} {} loaded but never read", lanes.join(", "), if lanes.len() == 1 { "is" } else { "are" });
        Diagnostic::new(node.origin.span, message).help("a `LOAD` fills every lane that it names; is a `.x` missing?")
    };
    unread.into_values().map(warning).collect()
}
