//! One pass of the range proofs: an [`Interval`] for each integer value, and a verdict on each access.
//!
//! The pass replays the graph's events in order. A new value gets its interval from those of its inputs. A condition
//! narrows the values that it compares, until its scope closes and that is undone. A value never changes, so nothing
//! has to be forgotten when a register is written.
//!
//! The invariant: if the guesses about carried values are right, then whenever a work-item comes to the current event,
//! each value that it has made lies in its interval.

use std::collections::{BTreeSet, HashMap};

use super::graph::{Event, Graph, Id, Kind, Node};
use super::interval::{Bound, Interval};
use crate::ir::{Input, Program, SlotId, Space, TEAM_SIZE, ViewShape, WAVE_SIZE};
use crate::table::Op;
use crate::types::Scalar;

/// How many steps of `AND`, `OR`, `NOT` and `MOV` one condition is followed through.
const CONDITION_STEPS: usize = 64;

/// A load from a table of at most this many entries lies between the least and the greatest of them.
const LONGEST_TABLE_READ: u64 = 1024;

/// What each `Carried` node is taken to hold, beside the value that it enters its loop with.
pub(super) type Guesses = HashMap<Id, Interval>;

/// What is proved of an access.
#[derive(Default)]
pub(super) struct Verdict {
    pub is_in_range: bool,
    pub is_aligned: bool,
}

/// A carried value that came round outside its guess.
pub(super) struct BrokenGuess {
    pub value: Id,
    pub scalar: Scalar,
    pub guess: Interval,
    /// The guess together with what came round.
    pub needed: Interval,
}

/// What is known of an integer value.
#[derive(Clone)]
pub(super) struct Known {
    pub scalar: Scalar,
    pub interval: Interval,
}

/// What a scope has added to the knowledge of a pass, which its end takes away.
#[derive(Default)]
pub(super) struct Scope {
    /// The values that it has narrowed, and their intervals before that.
    narrowed: Vec<(Id, Interval)>,
    /// How many products there were at its start.
    products: usize,
}

pub(super) struct Pass<'a> {
    program: &'a Program,
    pub graph: &'a Graph,
    /// For each node that is an integer, what is known of it at the current event.
    pub known: Vec<Option<Known>>,
    scopes: Vec<Scope>,
    /// For each arm that has ended and has not been joined, what it had narrowed values to.
    arms: Vec<HashMap<Id, Interval>>,
    /// The products of two values that vary, which do not wrap and which every path to here has made.
    pub products: Vec<Id>,
    /// The values that are a buffer's length.
    lengths: Vec<(SlotId, Id)>,
    /// The values whose interval is a guess.
    guessed: BTreeSet<Id>,
    /// By the `id` of each access.
    pub verdicts: HashMap<usize, Verdict>,
}

impl<'a> Pass<'a> {
    /// Runs a whole pass. With no `guesses`, a carried value may be anything.
    pub fn run(program: &'a Program, graph: &'a Graph, guesses: Option<&Guesses>) -> Pass<'a> {
        let mut pass = Pass {
            program,
            graph,
            known: vec![None; graph.nodes.len()],
            scopes: vec![Scope::default()],
            arms: Vec::new(),
            products: Vec::new(),
            lengths: Vec::new(),
            guessed: BTreeSet::new(),
            verdicts: HashMap::new(),
        };
        for event in &graph.events {
            match *event {
                Event::Define(id) => pass.known[id] = pass.define(id, guesses),
                Event::OpenScope => pass.open_scope(),
                Event::CloseScope => pass.close_scope(),
                Event::CloseArm => pass.close_arm(),
                Event::JoinArms => pass.arms.truncate(pass.arms.len() - 2),
                Event::Assume { condition, holds } => pass.assume(condition, holds),
                Event::Count { counter, end, step, is_reversed } => {
                    pass.guessed.remove(&counter);
                    pass.known[counter] = pass.counter(counter, end, step, is_reversed);
                }
                Event::Access { id, slot, index, offset, count } => {
                    let verdict = pass.judge(slot, index, offset.into(), count as i128);
                    pass.verdicts.insert(id, verdict);
                }
            }
        }
        pass.close_scope();
        pass
    }

    /// The guesses that did not hold. If there are none, the pass is sound.
    pub fn broken_guesses(&self) -> Vec<BrokenGuess> {
        let mut broken = Vec::new();
        for &value in &self.guessed {
            let Some(Known { scalar, interval: guess }) = &self.known[value] else { continue };
            let Some(&came_round) = self.graph.nodes[value].inputs.get(1) else { continue };
            let needed = match &self.known[came_round] {
                Some(known) if known.scalar == *scalar => guess.union(&known.interval),
                _ => Interval::any(*scalar),
            };
            if needed != *guess {
                broken.push(BrokenGuess { value, scalar: *scalar, guess: guess.clone(), needed });
            }
        }
        broken
    }

    /// For each guessed value, what it entered its loop with or came round with.
    pub fn carried_in_fact(&self) -> Guesses {
        let mut found = Guesses::new();
        for &id in &self.guessed {
            let arrived = self.union_of(&self.graph.nodes[id].inputs);
            if let Some(interval) = arrived.or_else(|| self.interval(id).cloned()) {
                found.insert(id, interval);
            }
        }
        found
    }

    pub fn interval(&self, id: Id) -> Option<&Interval> {
        self.known[id].as_ref().map(|known| &known.interval)
    }

    /// An interval that holds each of `values`, if they are all integers.
    fn union_of(&self, values: &[Id]) -> Option<Interval> {
        let mut union = self.interval(values[0])?.clone();
        for &value in &values[1..] {
            union = union.union(self.interval(value)?);
        }
        Some(union)
    }

    fn define(&mut self, id: Id, guesses: Option<&Guesses>) -> Option<Known> {
        let node = &self.graph.nodes[id];
        if let Kind::Input(Input::Len(slot) | Input::Len64(slot), _) = node.kind {
            self.lengths.push((slot, id));
        }
        if node.is_merge() {
            return self.merged(id, guesses);
        }
        let scalar = node.scalar;
        if !scalar.is_integer() {
            return None;
        }
        let interval = match node.kind {
            Kind::Constant(bits) => Interval::exactly(scalar.integer(bits)),
            Kind::Input(input, lane) => self.input(input, lane.into(), scalar),
            // The element may be narrower than the lane.
            Kind::Loaded { slot, .. } => self.loaded(slot),
            Kind::Compute(Op::Select) => self.selected(node),
            Kind::Compute(op) if op != Op::Dot => self.with_relations(id, self.computed(op, node)),
            _ => Interval::any(scalar),
        };
        Some(Known { scalar, interval })
    }

    fn merged(&mut self, id: Id, guesses: Option<&Guesses>) -> Option<Known> {
        let node = &self.graph.nodes[id];
        // A lane that arrives unwritten or with two types is never read, so it needs no interval.
        let Known { scalar, interval: first } = self.known[node.inputs[0]].clone()?;
        let interval = if let (Kind::Chosen, [.., then, otherwise]) = (node.kind, &self.arms[..]) {
            let brought = |arm: &HashMap<Id, Interval>, value| arm.get(&value).or(self.interval(value)).cloned();
            brought(then, node.inputs[0])?.union(&brought(otherwise, node.inputs[1])?)
        } else if node.kind == Kind::Merge {
            self.union_of(&node.inputs)?
        } else if let Some(guesses) = guesses {
            self.guessed.insert(id);
            match guesses.get(&id) {
                Some(guess) => guess.union(&first),
                None => first,
            }
        } else {
            Interval::any(scalar)
        };
        Some(Known { scalar, interval })
    }

    /// A load that is skipped yields 0.
    fn loaded(&self, slot: SlotId) -> Interval {
        let slot = &self.program.slots[slot.0];
        let scalar = slot.element.scalar;
        let values = slot.contents.iter().map(|&bits| Interval::exactly(scalar.integer(bits)));
        match slot.space {
            Space::Table(len) if len <= LONGEST_TABLE_READ => {
                values.fold(Interval::exactly(0), |all, one| all.union(&one))
            }
            _ => Interval::any(scalar),
        }
    }

    /// Each side of a `SELECT` is taken under its own answer to the condition.
    fn selected(&mut self, node: &Node) -> Interval {
        let [a, b] = [(1, true), (2, false)].map(|(side, holds)| {
            self.open_scope();
            self.assume(node.inputs[0], holds);
            let interval = self.refined(node.inputs[side]);
            self.close_scope();
            interval
        });
        a.zip(b).map_or(Interval::any(node.scalar), |(a, b)| a.union(&b))
    }

    fn computed(&self, op: Op, node: &Node) -> Interval {
        let sources = self.sources(node, |input| self.interval(input).cloned());
        sources.map_or(Interval::any(node.scalar), |sources| Interval::of(op, node.scalar, &sources))
    }

    /// The interval of each input of `node`, if they are all integers or `bool`s.
    pub fn sources(&self, node: &Node, interval: impl Fn(Id) -> Option<Interval>) -> Option<Vec<Interval>> {
        let is_bool = |source: &Node| !source.is_merge() && source.scalar == Scalar::Bool;
        let of_bool = |input: Id| is_bool(&self.graph.nodes[input]).then(|| Interval::any(Scalar::Bool));
        node.inputs.iter().map(|&input| interval(input).or_else(|| of_bool(input))).collect()
    }

    fn input(&self, input: Input, axis: usize, scalar: Scalar) -> Interval {
        let below = |count: u32| Interval::between(0, i128::from(count) - 1);
        match input {
            Input::Gid | Input::Group if axis >= self.program.dimensions => Interval::exactly(0),
            Input::Gid => below(u32::MAX),
            Input::Lid => below(self.program.group[axis]),
            Input::Group => below(u32::MAX.div_ceil(self.program.group[axis])),
            Input::Groups | Input::Range => Interval::between(1, u32::MAX.into()),
            Input::Wave => below(self.program.group_size().div_ceil(WAVE_SIZE)),
            Input::Team => below(self.program.group_size().div_ceil(TEAM_SIZE)),
            Input::Extent(_) => Interval::between(1, ViewShape::LONGEST.into()),
            Input::Lane => below(self.program.group_size().min(WAVE_SIZE)),
            Input::Len(slot) | Input::Len64(slot) => {
                Interval { margins: vec![(Bound::Len(slot), 0)], ..Interval::any(scalar) }
            }
            Input::Value(_)
            | Input::Field(..)
            | Input::Bytes(..)
            | Input::Start(_)
            | Input::KernelId
            | Input::Size(_)
            | Input::Strides(_)
            | Input::IdlePolls
            | Input::FirstGroup => Interval::any(scalar),
        }
    }

    /// The counter of a `FOR` needs no guess. It is some steps from its first value, and has not passed its end.
    fn counter(&self, counter: Id, end: Id, step: Id, is_reversed: bool) -> Option<Known> {
        let on_entry = self.graph.nodes[counter].inputs[0];
        let Known { scalar, interval: first } = self.known[on_entry].as_ref()?;
        let (least, greatest) = scalar.range();
        let zeros = first.zeros.min(self.interval(step)?.zeros);
        let interval = match is_reversed {
            true => Interval { zeros, low: least, ..first.clone() }.above(self.interval(end)?, 0),
            false => Interval { zeros, ..Interval::between(first.low, greatest) }.below(&self.as_bound(end)?, 1),
        };
        Some(Known { scalar: *scalar, interval })
    }

    /// Narrows the values that `condition` compares, given that it is `holds`.
    fn assume(&mut self, condition: Id, holds: bool) {
        let mut pending = vec![(condition, holds)];
        for _ in 0..CONDITION_STEPS {
            let Some((id, holds)) = pending.pop() else { return };
            let node = &self.graph.nodes[id];
            let Kind::Compute(op) = node.kind else { continue };
            match (op, holds, &node.inputs[..]) {
                (Op::Mov, _, &[a]) => pending.push((a, holds)),
                (Op::Not, _, &[a]) => pending.push((a, !holds)),
                (Op::And, true, &[a, b]) | (Op::Or, false, &[a, b]) => pending.extend([(b, holds), (a, holds)]),
                (_, _, &[a, b]) => self.assume_comparison(op, holds, a, b),
                _ => {}
            }
        }
    }

    /// Only integers have intervals, so a NaN cannot make a comparison and its opposite both false.
    fn assume_comparison(&mut self, op: Op, holds: bool, a: Id, b: Id) {
        match (op, holds) {
            (Op::Lt, true) | (Op::Ge, false) => self.assume_ordered(a, b, 1),
            (Op::Gt, true) | (Op::Le, false) => self.assume_ordered(b, a, 1),
            (Op::Le, true) | (Op::Gt, false) => self.assume_ordered(a, b, 0),
            (Op::Ge, true) | (Op::Lt, false) => self.assume_ordered(b, a, 0),
            (Op::Eq, true) | (Op::Ne, false) => {
                self.assume_ordered(a, b, 0);
                self.assume_ordered(b, a, 0);
            }
            (Op::Ne, true) | (Op::Eq, false) => {
                if self.is_at_most(a, b) {
                    self.assume_ordered(a, b, 1);
                }
                if self.is_at_most(b, a) {
                    self.assume_ordered(b, a, 1);
                }
            }
            _ => {}
        }
    }

    fn is_at_most(&self, a: Id, b: Id) -> bool {
        match (self.interval(a), self.interval(b)) {
            (Some(a), Some(b)) => a.high <= b.low,
            _ => false,
        }
    }

    /// Narrows both values, given that `a + gap <= b`.
    fn assume_ordered(&mut self, a: Id, b: Id, gap: i128) {
        self.rule_out_wrapping(a, b);
        let Some(lesser) = self.interval(a) else { return };
        let Some((greater, bound)) = self.interval(b).zip(self.as_bound(b)) else { return };
        let narrowed_a = lesser.clone().below(&bound, gap);
        let narrowed_b = greater.clone().above(lesser, gap);
        self.narrow_with_sources(a, narrowed_a);
        self.narrow_with_sources(b, narrowed_b);
    }

    /// Gives `id` this interval until the scope closes.
    pub fn narrow(&mut self, id: Id, interval: Interval) {
        let Some(known) = &mut self.known[id] else { return };
        let earlier = std::mem::replace(&mut known.interval, interval);
        self.scopes.last_mut().expect("the kernel is a scope").narrowed.push((id, earlier));
    }

    fn open_scope(&mut self) {
        self.scopes.push(Scope { narrowed: Vec::new(), products: self.products.len() });
    }

    fn close_arm(&mut self) {
        let narrowed = self.scopes.last().map_or(&[][..], |scope| &scope.narrowed);
        self.arms.push(narrowed.iter().filter_map(|&(id, _)| Some((id, self.interval(id)?.clone()))).collect());
        self.close_scope();
    }

    fn close_scope(&mut self) {
        let Scope { narrowed, products } = self.scopes.pop().expect("each scope closes once");
        self.products.truncate(products);
        for (id, earlier) in narrowed.into_iter().rev() {
            if let Some(known) = &mut self.known[id] {
                known.interval = earlier;
            }
        }
    }

    /// Judges an access to `count` elements of `slot`, from `index + offset` on.
    fn judge(&self, slot: SlotId, index: Option<Id>, offset: i128, count: i128) -> Verdict {
        let index = match index {
            Some(value) => self.refined(value),
            None => Some(Interval::exactly(0)),
        };
        // A float has no interval, and nor has a pixel.
        let Some(index) = index else { return Verdict::default() };
        let starts_inside = index.low + offset >= 0;
        let end = index.high + offset + count;
        let before = i128::from(self.program.slots[slot.0].elements_before());
        match self.program.slots[slot.0].space {
            Space::Image(_) => Verdict::default(),
            Space::Lds(len) | Space::Gds(len) | Space::Private(len) | Space::Table(len) => Verdict {
                is_in_range: starts_inside && end <= len.into(),
                is_aligned: (1i128 << index.zeros) % count == 0 && (before + offset) % count == 0,
            },
            Space::Buffer(_) => {
                let buffer = self.program.owner(slot);
                let has_margin = self.margin_to_len(&index, buffer).is_some_and(|margin| margin >= offset + count);
                let ends_inside = has_margin || self.has_at_least(buffer, end);
                // A slice may start anywhere, so its alignment is never known.
                Verdict { is_in_range: starts_inside && ends_inside, is_aligned: false }
            }
        }
    }

    /// Whether a test of its length has shown that `buffer` has at least so many `elements`.
    fn has_at_least(&self, buffer: SlotId, elements: i128) -> bool {
        let is_enough = |len: Id| self.interval(len).is_some_and(|len| len.low >= elements);
        self.lengths.iter().any(|&(slot, len)| slot == buffer && is_enough(len))
    }
}
