//! Puts instructions into the bundles of an ALU clause, each in the latest bundle if the rules allow, or else a new one.

use amdil_core::ir::Origin;

use super::steps::{Input, Operation, Step, Steps, Value, WordId};
use crate::Family;
use crate::vliw::rules::{self, CLAUSE_SIZE, LITERALS};
use crate::vliw::{Alu, Bundle, Clause, Layout, Opcode, Place, SLOT_T, Slots, Source};

/// The rows of the widest window on a constant buffer.
const WINDOW: u32 = 2 * Clause::LINE;

/// The bundle that is being filled.
#[derive(Clone, Default)]
struct Open {
    bundle: Bundle,
    /// What each slot writes.
    dests: [Option<WordId>; 5],
    /// The clause's windows: the buffer, and the last row that has been read.
    windows: Vec<(u32, u32)>,
    /// The words in each LDS queue that this bundle could take.
    queued: [usize; 2],
    popped: [bool; 2],
}

pub struct Packer<'a> {
    steps: &'a mut Steps,
    family: Family,
    closed: Vec<Bundle>,
    /// What each slot of the last of those passes on.
    previous: [Option<WordId>; 5],
    open: Open,
    /// For each lane, the last step of each word that is in use there.
    in_use: [Vec<usize>; 4],
    /// The last step that names each word. It is taken when the word is first placed.
    last_steps: Vec<Option<usize>>,
}

impl<'a> Packer<'a> {
    pub fn new(steps: &'a mut Steps, list: &[Step], family: Family) -> Packer<'a> {
        let mut last_steps = vec![None; steps.words.len()];
        for (at, step) in list.iter().enumerate() {
            step.reads().into_iter().chain(step.writes()).for_each(|word| last_steps[word.0] = Some(at));
        }
        let (closed, previous, open, in_use) = Default::default();
        Packer { steps, family, closed, previous, open, in_use, last_steps }
    }

    /// Notes that the steps before `step` are done.
    pub fn advance(&mut self, step: usize) {
        self.in_use.iter_mut().for_each(|words| words.retain(|&last| last >= step));
    }

    /// The lanes that `word` can have. The emptiest are first, since the fullest decides how many registers it takes.
    fn lanes_for(&self, word: Option<WordId>) -> Vec<u32> {
        let mut lanes = word.and_then(|word| self.steps.words[word.0].lane).map_or(vec![0, 1, 2, 3], |lane| vec![lane]);
        lanes.sort_by_key(|&lane| self.in_use[lane as usize].len());
        lanes
    }

    fn settle(&mut self, word: WordId, lane: u32) {
        self.steps.words[word.0].lane = Some(lane);
        self.in_use[lane as usize].extend(self.last_steps.get_mut(word.0).and_then(Option::take));
    }

    /// The register and the lane of `word`.
    pub fn place(&mut self, word: WordId) -> (u32, u32) {
        let lane = self.lanes_for(Some(word))[0];
        self.settle(word, lane);
        (self.steps.words[word.0].register, lane)
    }

    fn size(&self) -> usize {
        self.closed.iter().map(Bundle::size).sum()
    }

    /// Whether so many more instructions are sure to fit, if they read at most one window of constants.
    pub fn has_room(&self, instructions: usize) -> bool {
        let has_window = self.open.windows.len() < 2 || self.open.windows.iter().all(|&(_, row)| row < WINDOW);
        self.size() + self.open.bundle.size() + 2 * instructions <= CLAUSE_SIZE && has_window
    }

    /// Adds `operations` to one bundle. It is false if the clause has to end first.
    pub fn add(&mut self, operations: &[Operation], origin: Origin) -> bool {
        self.try_add(operations, origin) || {
            self.close_bundle();
            self.try_add(operations, origin)
        }
    }

    /// Copies of the inputs of `operations`, and the operations on those, for when they have more constants or more
    /// registers in one lane than any bundle can read.
    pub fn with_copies(&mut self, operations: &[Operation]) -> (Vec<Operation>, Vec<Operation>) {
        let (mut copies, mut operations) = (Vec::new(), operations.to_vec());
        for position in 0..operations[0].inputs.len() {
            let [first, last] = [0, operations.len() - 1].map(|at| operations[at].inputs[position].value);
            // All but the last operation read the same high word.
            let (values, words) = ([last, first], self.steps.in_lanes(0..operations.len().min(2) as u32));
            copies.extend(
                words.iter().zip(values).map(|(&word, it)| Operation::new(Opcode::MOV, Some(word), vec![it.into()])),
            );
            for (from_end, operation) in operations.iter_mut().rev().enumerate() {
                operation.inputs[position].value = Value::Word(words[from_end.min(1)]);
            }
        }
        (copies, operations)
    }

    /// Whether no bundle could hold `operations`.
    pub fn is_too_much(&mut self, operations: &[Operation]) -> bool {
        let kept =
            (std::mem::take(&mut self.closed), std::mem::take(&mut self.previous), std::mem::take(&mut self.open));
        self.open.queued = [1; 2];
        let fits = self.trial(operations, Origin::default()).is_some();
        (self.closed, self.previous, self.open) = kept;
        !fits
    }

    fn close_bundle(&mut self) {
        if self.open.bundle.size() == 0 {
            return;
        }
        let Open { bundle, mut dests, windows, mut queued, .. } = std::mem::take(&mut self.open);
        bundle.filled().for_each(|(_, alu)| queued[..alu.op.queues()].iter_mut().for_each(|words| *words += 1));
        let doubles = bundle.filled().filter(|(_, alu)| matches!(alu.op.slots(self.family), Slots::Pair | Slots::Quad));
        doubles.for_each(|(slot, _)| dests[slot] = None);
        self.closed.push(bundle);
        (self.previous, self.open) = (dests, Open { windows, queued, ..Open::default() });
    }

    /// Ends the clause, if it has begun.
    pub fn finish(&mut self) -> Option<(Clause, Vec<Bundle>)> {
        self.close_bundle();
        let (windows, mut clause) =
            (std::mem::take(&mut self.open).windows, Clause { barrier: true, ..Clause::default() });
        let fields = [
            [&mut clause.buffer_0, &mut clause.first_line_0, &mut clause.lines_0],
            [&mut clause.buffer_1, &mut clause.first_line_1, &mut clause.lines_1],
        ];
        for ((buffer, row), [own_buffer, first_line, lines]) in windows.into_iter().zip(fields) {
            (*own_buffer, *first_line, *lines) = (buffer, row / WINDOW * 2, row % WINDOW / Clause::LINE + 1);
        }
        self.previous = Default::default();
        (!self.closed.is_empty()).then(|| (clause, std::mem::take(&mut self.closed)))
    }

    fn try_add(&mut self, operations: &[Operation], origin: Origin) -> bool {
        let Some(open) = self.trial(operations, origin) else { return false };
        for (dest, alu) in open.dests.iter().zip(&open.bundle.slots) {
            if let (Some(word), Some(alu)) = (*dest, *alu) {
                self.settle(word, alu.lane);
            }
        }
        self.open = open;
        true
    }

    /// The open bundle with `operations` in it.
    fn trial(&mut self, operations: &[Operation], origin: Origin) -> Option<Open> {
        let (mut open, mut instructions) = (self.open.clone(), Vec::new());
        if operations[0].op == Opcode::GROUP_BARRIER && open.bundle.size() > 0 {
            return None;
        }
        for operation in operations {
            let mut alu = Alu { op: operation.op, origin, ..Alu::default() };
            (alu.updates_mask, alu.updates_predicate) = (operation.updates_mask, operation.updates_mask);
            for (source, &input) in alu.sources.iter_mut().zip(&operation.inputs) {
                *source = self.source(input, operations.len() == 1, &mut open)?;
            }
            if let Some(word) = operation.dest {
                (alu.dest, alu.writes) = (self.steps.words[word.0].register, true);
            }
            instructions.push((alu, operation.dest));
        }
        if instructions.iter().any(|(_, dest)| dest.is_some() && open.dests.contains(dest)) {
            return None;
        }
        let fits = |mut open: Open| {
            let has_room =
                self.size() + open.bundle.size() <= CLAUSE_SIZE && rules::has_ports_for_constants(&open.bundle);
            (has_room && rules::choose_swizzles(&mut open.bundle)).then_some(open)
        };
        let &[(alu, dest)] = &instructions[..] else {
            let lane = |dest| self.lanes_for(dest)[0];
            let put = |open: Open, &(alu, dest): &(Alu, _)| {
                open.with(lane(dest) as usize, Alu { lane: lane(dest), ..alu }, dest)
            };
            return instructions.iter().try_fold(open, put).and_then(fits);
        };
        let slots = alu.op.slots(self.family);
        let lanes = if slots == Slots::Lds || alu.op == Opcode::GROUP_BARRIER { vec![0] } else { self.lanes_for(dest) };
        let in_own = lanes.iter().filter(|_| slots != Slots::T).filter_map(|&lane| {
            let open = open.clone().with(lane as usize, Alu { lane, ..alu }, dest)?;
            let mut others = (0..4).filter(|&other| other != lane && matches!(slots, Slots::Three | Slots::Four));
            others.try_fold(open, |open, lane| {
                open.with(lane as usize, Alu { lane, dest: 0, writes: false, ..alu }, None)
            })
        });
        let may_take_t =
            slots == Slots::Any && dest.is_some() && alu.used().iter().all(|it| it.place.queue().is_none());
        let in_t = lanes
            .iter()
            .filter(|&&lane| slots == Slots::T || (may_take_t && open.bundle.slots[lane as usize].is_some()));
        let in_t = in_t.take(1).filter_map(|&lane| open.clone().with(SLOT_T, Alu { lane, ..alu }, dest));
        // Lanes differ in no rule, so only the first that is free needs a trial.
        in_own.take(1).chain(in_t).find_map(fits)
    }

    /// How the open bundle reads `input`, unless it cannot. Nothing shows that PV and PS work for doubles, so they are not
    /// used to or from one.
    fn source(&mut self, input: Input, may_forward: bool, open: &mut Open) -> Option<Source> {
        let (place, lane) = match input.value {
            Value::Word(word) if open.dests.contains(&Some(word)) => return None,
            Value::Word(word) => match self.previous.iter().position(|&dest| may_forward && dest == Some(word)) {
                Some(SLOT_T) => (Place::PS, 0),
                Some(slot) => (Place::PV, slot as u32),
                None => {
                    let (register, lane) = self.place(word);
                    (Place::Register(register), lane)
                }
            },
            Value::Literal(bits) => match Place::INLINE.iter().find(|&&(_, own)| own == bits) {
                Some(&(place, _)) => (place, 0),
                None => (Place::LITERAL, entry(&mut open.bundle.literals, LITERALS, bits, |&own| own == bits)?),
            },
            Value::Constant { buffer, row, lane } => {
                let shows_it = |&(own, last): &(u32, u32)| own == buffer && last / WINDOW == row / WINDOW;
                let window = entry(&mut open.windows, 2, (buffer, row), shows_it)?;
                open.windows[window as usize] = open.windows[window as usize].max((buffer, row));
                (Place::Constant(window, row % WINDOW), lane)
            }
            Value::Special(place) => {
                if let Some(queue) = place.queue() {
                    let is_second = std::mem::replace(&mut open.popped[queue], true);
                    open.queued[queue] = open.queued[queue].checked_sub(1).filter(|_| !is_second)?;
                }
                (place, 0)
            }
        };
        Some(Source { place, lane, is_negated: input.is_negated, is_absolute: input.is_absolute, is_relative: false })
    }
}

/// The position in `list` of an item that `serves`. If there is none, `new` is added, unless there are `most`.
fn entry<T>(list: &mut Vec<T>, most: usize, new: T, serves: impl Fn(&T) -> bool) -> Option<u32> {
    let position = list.iter().position(serves).unwrap_or_else(|| {
        list.push(new);
        list.len() - 1
    });
    (position < most).then_some(position as u32)
}

impl Open {
    fn with(mut self, slot: usize, alu: Alu, dest: Option<WordId>) -> Option<Open> {
        debug_assert!(alu.op.layout() == Layout::Two || alu.used().iter().all(|source| !source.is_absolute));
        self.dests[slot] = dest;
        self.bundle.slots[slot].replace(alu).is_none().then_some(self)
    }
}
