//! A kernel's values in single-assignment form: one node for each lane that each statement writes.
//!
//! Where paths meet, a `Merge` node stands for the values that can arrive. Control has nodes too: a statement's
//! control node has as inputs all that decides whether a work-item runs it.

use crate::ir::{Input, Origin, RegisterId, SlotId};
use crate::source::Span;
use crate::table::Op;
use crate::types::Scalar;

pub(super) type Id = usize;

/// What every variable lane holds at first.
pub(super) const UNWRITTEN: Id = 0;
/// The control of the kernel's first statement.
pub(super) const START: Id = 1;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    Unwritten,
    Constant(u64),
    Input(Input, u8),
    Compute(Op),
    /// Lane `lane` of the destination of the access `access`. Its input is the index.
    Loaded {
        slot: SlotId,
        access: usize,
        register: RegisterId,
        lane: u8,
    },
    /// What an atomic found.
    Exchanged,
    /// What came from another work-item of the wave.
    Shuffled,
    /// The result of `UNIFORM`.
    Shared,
    /// One of its inputs, where branches meet.
    Merge,
    /// One of its inputs, at the head of a loop: the value on entry, then the one from the back edge.
    Carried,
    /// Control inside an `If`, whose input is the condition: where it is written, and the register that it is in.
    Branch(Span, Option<RegisterId>),
    /// Control that depends on all of its inputs.
    Control,
}

#[derive(Debug)]
pub(super) struct Node {
    pub kind: Kind,
    /// The type of a value that one statement makes.
    pub scalar: Scalar,
    pub inputs: Vec<Id>,
    /// The control under which a statement makes it.
    pub control: Id,
    /// How many group instructions precede it in the text.
    pub epoch: usize,
    pub origin: Origin,
}

impl Node {
    pub fn is_merge(&self) -> bool {
        matches!(self.kind, Kind::Merge | Kind::Carried)
    }
}

/// One lane that an operand reads.
#[derive(Debug)]
pub(super) struct Read {
    pub value: Id,
    pub register: RegisterId,
    pub lane: u8,
    pub epoch: usize,
    pub origin: Origin,
}

/// The kernel in program order, for the range proofs.
#[derive(Debug)]
pub(super) enum Event {
    Define(Id),
    /// Starts a stretch that ends at the matching `Close`, and with it what was assumed inside.
    Open,
    Close,
    Assume(Id, bool),
    /// The `Carried` value is a `FOR` counter.
    Count {
        counter: Id,
        end: Id,
        step: Id,
    },
    Access {
        id: usize,
        slot: SlotId,
        index: Option<Id>,
        offset: i64,
        count: usize,
    },
}

/// The graph of one kernel.
#[derive(Debug, Default)]
pub struct Graph {
    pub(super) nodes: Vec<Node>,
    pub(super) reads: Vec<Read>,
    pub(super) events: Vec<Event>,
    /// Whether work-items can write each slot.
    pub(super) mutable_slots: Vec<bool>,
    /// Each statement that the whole group must reach, and its control.
    pub(super) collectives: Vec<(Origin, Id)>,
    /// Values that must be the same for the whole group, and the statement that needs each.
    pub(super) uniform_operands: Vec<(Origin, Id)>,
    /// Values that act as an index, a condition or a divisor.
    pub(super) steering: Vec<Id>,
    /// For each node, those that have it as an input or as their control.
    pub(super) users: Vec<Vec<Id>>,
}

impl Graph {
    /// Marks each value that an operand can read, directly or through merges.
    pub(super) fn read_values(&self) -> Vec<bool> {
        self.reach(self.reads.iter().map(|read| read.value).collect(), Node::is_merge)
    }

    /// Marks `roots`, and the inputs of every marked node that passes `through`.
    pub(super) fn reach(&self, mut roots: Vec<Id>, through: impl Fn(&Node) -> bool) -> Vec<bool> {
        let mut marked = vec![false; self.nodes.len()];
        while let Some(id) = roots.pop() {
            if !std::mem::replace(&mut marked[id], true) && through(&self.nodes[id]) {
                roots.extend(&self.nodes[id].inputs);
            }
        }
        marked
    }
}
