//! A kernel's values in single-assignment (SSA) form.
//!
//! - A *value* is what one statement writes to one lane. Each is a [`Node`], whose *inputs* are the values that it is
//!   made from.
//! - A *merge* is SSA's phi: a node that stands for whichever of its inputs arrives where paths meet.
//! - A *control* is a node that stands for "this statement runs". It depends on every condition that decides that.
//! - A *collective* is a statement that a whole wave, team or group must reach together, such as a barrier.
//!
//! ```text
//! MOV i, 0              a = Compute(Mov) of 0      under START
//! IF c {                b = Branch on c            under START
//!     ADD i, i, 1       d = Compute(Add) of a, 1   under b
//! }                     e = Chosen of d, a
//! STORE(y) i, 0         an Access whose index is e
//! ```
//!
//! Nodes are numbered in the order of the text. An input is always an earlier node, except where it comes round a
//! loop. A statement that no path reaches has no nodes.

use crate::ir::{Input, Origin, RegisterId, Scope, SlotId};
use crate::source::Span;
use crate::table::Op;
use crate::types::Scalar;

/// An index into [`Graph::nodes`].
pub(super) type Id = usize;

/// What every variable lane holds at first.
pub(super) const UNWRITTEN: Id = 0;
/// The control of the kernel's first statement.
pub(super) const START: Id = 1;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    Unwritten,
    /// A constant with these bits.
    Constant(u64),
    /// One lane of something that the launch provides.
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
    /// What came from another work-item of the wave. Its inputs are the value and the lane.
    Shuffled,
    /// A wave's ballot, sum, least or greatest.
    Folded,
    /// A wave's scan or match.
    Scanned,
    /// A sum of a team's product.
    Summed,
    /// The result of `UNIFORM`.
    Uniform,
    /// A merge where the arms of an `If` meet. Its inputs are the first arm's value, then the second's.
    Chosen,
    /// A merge where the exits of a loop meet.
    Merge,
    /// A merge at the head of a loop. Its inputs are the value on entry, then the one that comes round, if any does.
    Carried,
    /// The control inside an `If`. Its input is the condition.
    Branch {
        /// Where the user wrote the condition.
        span: Span,
        /// The register that it is in, unless it is a constant.
        register: Option<RegisterId>,
    },
    /// A control that depends on all of its inputs, which are controls too.
    Control,
}

#[derive(Debug)]
pub(super) struct Node {
    pub kind: Kind,
    /// The value's type. It means nothing for a merge or a control.
    pub scalar: Scalar,
    pub inputs: Vec<Id>,
    /// The control under which a statement makes it.
    pub control: Id,
    /// How many collectives precede it in the text.
    pub collectives_before: usize,
    pub origin: Origin,
}

impl Node {
    pub fn is_merge(&self) -> bool {
        matches!(self.kind, Kind::Chosen | Kind::Merge | Kind::Carried)
    }
}

/// One lane that an operand reads.
#[derive(Debug)]
pub(super) struct Read {
    pub value: Id,
    pub register: RegisterId,
    pub lane: u8,
    /// How many collectives precede it in the text.
    pub collectives_before: usize,
    pub origin: Origin,
}

/// One step of the kernel in the order of its text. The range proofs replay these.
#[derive(Debug)]
pub(super) enum Event {
    /// The node is made.
    Define(Id),
    /// A block starts. What is assumed in it holds until the matching `CloseScope`.
    OpenScope,
    CloseScope,
    /// In place of `CloseScope`, for an arm of an `If`. What was assumed in it also holds for what it brings to a merge.
    CloseArm,
    /// The merges of the last two arms have been made.
    JoinArms,
    /// From here to the end of the scope, `condition` is known to be `holds`.
    Assume {
        condition: Id,
        holds: bool,
    },
    /// The `Carried` value `counter` is that of a `FOR`.
    Count {
        counter: Id,
        end: Id,
        step: Id,
        is_reversed: bool,
    },
    /// The IR's access with this `id` is made.
    Access {
        id: usize,
        slot: SlotId,
        index: Option<Id>,
        offset: i64,
        count: usize,
    },
}

#[derive(Debug)]
pub(super) struct Collective {
    pub origin: Origin,
    pub control: Id,
    /// Who must reach it together.
    pub scope: Scope,
    /// The values that those must agree on.
    pub shared: Vec<Id>,
}

/// The graph of one kernel.
#[derive(Debug, Default)]
pub struct Graph {
    pub(super) nodes: Vec<Node>,
    pub(super) reads: Vec<Read>,
    pub(super) events: Vec<Event>,
    /// Whether another work-item can write each slot.
    pub(super) mutable_slots: Vec<bool>,
    /// For each slot, whether each work-item has its own.
    pub(super) private_slots: Vec<bool>,
    pub(super) collectives: Vec<Collective>,
    /// Whether each wave lies in one row of the group, and so has 32 consecutive values of `LID.x` from a multiple of 32.
    pub(super) has_waves_in_rows: bool,
    /// Each value that a statement writes, and the register that it goes to.
    pub(super) writes: Vec<(RegisterId, Id)>,
    /// The operands that safety depends on: indexes, conditions, and those of a division.
    pub(super) critical_operands: Vec<Id>,
    /// For each node, those that have it as an input or as their control.
    pub(super) users: Vec<Vec<Id>>,
}

impl Graph {
    /// For each node, whether an operand can read it, directly or through merges.
    pub(super) fn read_values(&self) -> Vec<bool> {
        let read_directly = self.reads.iter().map(|read| read.value).collect();
        self.mark_backwards(read_directly, Node::is_merge)
    }

    /// For each node, whether it is among `roots`, or is an input of a marked node that `is_followed`.
    pub(super) fn mark_backwards(&self, roots: Vec<Id>, is_followed: impl Fn(&Node) -> bool) -> Vec<bool> {
        let mut marked = vec![false; self.nodes.len()];
        let mut pending = roots;
        while let Some(id) = pending.pop() {
            if marked[id] {
                continue;
            }
            marked[id] = true;
            if is_followed(&self.nodes[id]) {
                pending.extend(&self.nodes[id].inputs);
            }
        }
        marked
    }
}
