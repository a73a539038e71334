//! Proves accesses in range and aligned, so that they need no check.
//!
//! A pass walks the kernel in order and gives each integer value an interval that holds whenever the value is
//! made. Conditions narrow intervals for as long as they are known to hold; a value never changes, so nothing
//! has to be forgotten on a write. A value carried round a loop is guessed to stay as it entered. A pass counts
//! only if what came over every back edge lay within the guess, which proves the guesses by induction.
//! Otherwise they are widened, in the end to "anything". What then comes over the back edges may be narrower, as after
//! a remainder, and is tried as the next guess.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::graph::{Event, Graph, Id, Kind};
use super::interval::Interval;
use crate::ir::{self, Check, Input, Program, SlotId, Space, WAVE_SIZE};
use crate::table::Op;
use crate::types::Scalar;

/// Passes in which a guess grows only as far as it must, which settles a value that toggles.
const PATIENT_PASSES: usize = 2;
/// Passes after which no more guesses are made.
const PASSES: usize = 12;
/// Passes that take widened guesses back, each one step along a chain of carried values.
const NARROWING_PASSES: usize = 3;
/// How many steps of `AND`, `OR`, `NOT` and `MOV` one condition is followed through.
const CONDITION_STEPS: usize = 64;

/// Marks the checks that are proved, and the loads that must be pinned.
pub(crate) fn prove(program: &mut Program, graph: &Graph) {
    let mut guesses = HashMap::new();
    let mut number = 0;
    let mut sound = loop {
        let pass = Pass::run(program, graph, (number < PASSES).then_some(&guesses));
        if !pass.widen(&mut guesses, number < PATIENT_PASSES) {
            break pass;
        }
        number += 1;
    };
    for _ in 0..NARROWING_PASSES {
        let mut narrower = sound.back_edges();
        if narrower.iter().all(|(id, interval)| guesses.get(id).is_none_or(|guess| guess == interval)) {
            break;
        }
        let pass = Pass::run(program, graph, Some(&narrower));
        if pass.widen(&mut narrower, true) {
            break;
        }
        (sound, guesses) = (pass, narrower);
    }
    let verdicts = sound.verdicts;
    let steering = graph.reach(graph.steering.clone(), |_| true);
    let pinned: HashSet<_> = (graph.nodes.iter().zip(steering))
        .filter_map(|(node, steers)| match node.kind {
            Kind::Loaded { slot, access, .. } if steers && graph.mutable_slots[slot.0] => Some(access),
            _ => None,
        })
        .collect();
    ir::walk_mut(&mut program.body, &mut |statement| {
        for access in statement.action.accesses_mut() {
            access.pinned = pinned.contains(&access.id);
            let proved = verdicts.get(&access.id).copied().unwrap_or_default();
            for (check, proved) in [&mut access.bounds, &mut access.alignment].into_iter().zip(proved) {
                if proved {
                    *check = Check::Proved;
                }
            }
        }
    });
}

struct Pass<'a> {
    program: &'a Program,
    graph: &'a Graph,
    /// The type and interval of each integer value, as narrowed at this point.
    known: Vec<Option<(Scalar, Interval)>>,
    /// What narrowing replaced, for each open stretch.
    undo: Vec<Vec<(Id, Interval)>>,
    /// The values that are a buffer's length.
    lengths: Vec<(SlotId, Id)>,
    /// The values whose interval is a guess.
    guessed: BTreeSet<Id>,
    /// For each access, whether it is in range and whether it is aligned.
    verdicts: HashMap<usize, [bool; 2]>,
}

impl<'a> Pass<'a> {
    fn run(program: &'a Program, graph: &'a Graph, guesses: Option<&HashMap<Id, Interval>>) -> Pass<'a> {
        let known = vec![None; graph.nodes.len()];
        let mut pass = Pass {
            program,
            graph,
            known,
            undo: vec![Vec::new()],
            lengths: Vec::new(),
            guessed: Default::default(),
            verdicts: HashMap::new(),
        };
        for event in &graph.events {
            match *event {
                Event::Define(id) => pass.known[id] = pass.define(id, guesses),
                Event::Open => pass.undo.push(Vec::new()),
                Event::Close => pass.close(),
                Event::Assume(condition, holds) => pass.assume(condition, holds),
                Event::Count { counter, end, step } => pass.count(counter, end, step),
                Event::Access { id, slot, index, offset, count } => {
                    let verdict = pass.judge(slot, index, offset.into(), count as i128);
                    pass.verdicts.insert(id, verdict);
                }
            }
        }
        pass.close();
        pass
    }

    fn close(&mut self) {
        for (id, earlier) in self.undo.pop().into_iter().flatten().rev() {
            if let Some((_, interval)) = &mut self.known[id] {
                *interval = earlier;
            }
        }
    }

    fn interval(&self, id: Id) -> Option<&Interval> {
        self.known[id].as_ref().map(|(_, interval)| interval)
    }

    fn define(&mut self, id: Id, guesses: Option<&HashMap<Id, Interval>>) -> Option<(Scalar, Interval)> {
        let node = &self.graph.nodes[id];
        if let Kind::Input(Input::Len(slot) | Input::Len64(slot), _) = node.kind {
            self.lengths.push((slot, id));
        }
        if node.is_merge() {
            // A lane that arrives unwritten or with two types is never read, so it needs no interval.
            let (scalar, first) = self.known[node.inputs[0]].clone()?;
            let interval = match (node.kind, guesses) {
                (Kind::Merge, _) => {
                    node.inputs.iter().try_fold(first, |all, &input| Some(all.union(self.interval(input)?)))?
                }
                (_, None) => Interval::any(scalar),
                (_, Some(guesses)) => {
                    self.guessed.insert(id);
                    guesses.get(&id).map_or(first.clone(), |guess| guess.union(&first))
                }
            };
            return Some((scalar, interval));
        }
        let scalar = Some(node.scalar).filter(|scalar| scalar.is_integer())?;
        let interval = match node.kind {
            Kind::Constant(bits) => Interval::exactly(scalar.integer(bits)),
            Kind::Input(input, lane) => self.input(input, lane.into(), scalar),
            Kind::Loaded { slot, .. } => Interval::any(self.program.slots[slot.0].element.scalar),
            Kind::Compute(op) if op != Op::Dot => {
                let source = |&input: &Id| {
                    let is_bool = !self.graph.nodes[input].is_merge() && self.graph.nodes[input].scalar == Scalar::Bool;
                    let is_condition = op == Op::Select && input == node.inputs[0];
                    self.interval(input).cloned().or((is_bool || is_condition).then(|| Interval::any(Scalar::Bool)))
                };
                let sources: Option<Vec<_>> = node.inputs.iter().map(source).collect();
                sources.map_or(Interval::any(scalar), |sources| Interval::of(op, scalar, &sources))
            }
            _ => Interval::any(scalar),
        };
        Some((scalar, interval))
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
            Input::Lane => below(self.program.group_size().min(WAVE_SIZE)),
            Input::Len(slot) | Input::Len64(slot) => Interval { margins: vec![(slot, 0)], ..Interval::any(scalar) },
            Input::Value(_) | Input::Start(_) | Input::KernelId | Input::Size(_) | Input::IdlePolls => {
                Interval::any(scalar)
            }
        }
    }

    fn count(&mut self, counter: Id, end: Id, step: Id) {
        self.guessed.remove(&counter);
        let first = self.known[self.graph.nodes[counter].inputs[0]].clone();
        self.known[counter] =
            first.zip(self.interval(end).zip(self.interval(step))).map(|((scalar, first), (end, step))| {
                let steps =
                    Interval { zeros: first.zeros.min(step.zeros), ..Interval::between(first.low, scalar.range().1) };
                (scalar, steps.below(end, 1))
            });
    }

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
                (Op::Lt, true, &[a, b])
                | (Op::Gt, true, &[b, a])
                | (Op::Ge, false, &[a, b])
                | (Op::Le, false, &[b, a]) => {
                    self.order(a, b, 1);
                }
                (Op::Le, true, &[a, b])
                | (Op::Ge, true, &[b, a])
                | (Op::Gt, false, &[a, b])
                | (Op::Lt, false, &[b, a]) => {
                    self.order(a, b, 0);
                }
                (Op::Eq, true, &[a, b]) | (Op::Ne, false, &[a, b]) => {
                    self.order(a, b, 0);
                    self.order(b, a, 0);
                }
                (Op::Ne, true, &[a, b]) | (Op::Eq, false, &[a, b]) => {
                    for (a, b) in [(a, b), (b, a)] {
                        if self.interval(a).zip(self.interval(b)).is_some_and(|(a, b)| a.high <= b.low) {
                            self.order(a, b, 1);
                        }
                    }
                }
                _ => {}
            }
        }
    }

    /// Narrows both values, given that `a + gap <= b`.
    fn order(&mut self, a: Id, b: Id, gap: i128) {
        let (Some(lesser), Some(greater)) = (self.interval(a), self.interval(b)) else { return };
        for (id, narrowed) in [(a, lesser.clone().below(greater, gap)), (b, greater.clone().above(lesser, gap))] {
            if let (Some((_, interval)), Some(undo)) = (&mut self.known[id], self.undo.last_mut()) {
                undo.push((id, std::mem::replace(interval, narrowed)));
            }
        }
    }

    fn judge(&self, slot: SlotId, index: Option<Id>, offset: i128, count: i128) -> [bool; 2] {
        let Some(index) = index.map_or(Some(Interval::exactly(0)), |index| self.interval(index).cloned()) else {
            return [false; 2];
        };
        let (ends_inside, starts_aligned) = match self.program.slots[slot.0].space {
            Space::Image(_) => (false, false),
            Space::Lds(len) | Space::Gds(len) => (index.high + offset + count <= len.into(), true),
            // A slice may start anywhere, so its alignment is never known.
            Space::Buffer(_) => {
                let mut lengths =
                    self.lengths.iter().filter(|(other, _)| *other == slot).filter_map(|&(_, id)| self.interval(id));
                let is_below_least = lengths.any(|len| index.high + offset + count <= len.low);
                (is_below_least || index.margin(slot).is_some_and(|margin| margin >= offset + count), false)
            }
        };
        let is_multiple = (1i128 << index.zeros) % count == 0 && offset % count == 0;
        [index.low + offset >= 0 && ends_inside, starts_aligned && is_multiple]
    }

    /// For each guessed value, what it enters its loop with or comes round with.
    fn back_edges(&self) -> HashMap<Id, Interval> {
        let arriving = |&id: &Id| {
            let mut inputs = self.graph.nodes[id].inputs.iter().map(|&input| self.interval(input).cloned());
            let first = inputs.next()??;
            Some((id, inputs.try_fold(first, |all, input| Some(all.union(&input?)))?))
        };
        let or_as_it_was = |id: &Id| arriving(id).or_else(|| Some((*id, self.interval(*id)?.clone())));
        self.guessed.iter().filter_map(or_as_it_was).collect()
    }

    /// Widens each guess that its back edge broke, and says whether there was one.
    fn widen(&self, guesses: &mut HashMap<Id, Interval>, is_patient: bool) -> bool {
        let mut any_broken = false;
        for &id in &self.guessed {
            let (Some((scalar, guess)), Some(&back)) = (&self.known[id], self.graph.nodes[id].inputs.get(1)) else {
                continue;
            };
            let any = Interval::any(*scalar);
            let mut wider = match &self.known[back] {
                Some((other, back)) if other == scalar => guess.union(back),
                _ => any.clone(),
            };
            if wider == *guess {
                continue;
            }
            if !is_patient {
                wider.low = if wider.low < guess.low { any.low } else { wider.low };
                wider.high = if wider.high > guess.high { any.high } else { wider.high };
                wider.margins.retain(|margin| guess.margins.contains(margin));
            }
            guesses.insert(id, wider);
            any_broken = true;
        }
        any_broken
    }
}
