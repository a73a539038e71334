//! What every kind of statement needs to become steps: registers as words, operands, and results.

use std::collections::{BTreeSet, HashMap, HashSet};

use amdil_core::check::Checked;
use amdil_core::ir::{self, Lanes, Operand, Origin, Program, RegisterId, Role, SlotId};
use amdil_core::lower::Lowered;
use amdil_core::source::Span;
use amdil_core::types::Scalar;

use super::steps::{Action, Input, Operation, Step, Steps, Value, WordId, literal};
use crate::Family;
use crate::metadata::Metadata;
use crate::vliw::Opcode::{self, *};

/// An input for each lane, or for each word.
pub type Inputs = Vec<Input>;

pub struct Selector<'a> {
    pub program: &'a Program,
    /// The kernel before it was lowered.
    written: &'a Program,
    pub family: Family,
    pub steps: Steps,
    registers: HashMap<RegisterId, Vec<WordId>>,
    /// Where each slot starts: in words for a buffer of words or pairs, and else in bytes.
    pub bases: Vec<Input>,
    /// The buffer that a load reads in place of its own when its guard is false.
    pub zeros: Option<SlotId>,
    /// The words in which `LID` arrives.
    pub lid: Inputs,
    /// The buffers that may have writes on their way.
    pub unsettled: BTreeSet<SlotId>,
    /// The buffers whose writes must go through the path that atomics take.
    pub updated: HashSet<SlotId>,
    loads: HashSet<Span>,
    pub origin: Origin,
    /// The first step of the statement, or of the arm of it.
    pub first_step: usize,
    /// The first lane of each register of two words.
    pairs: HashMap<RegisterId, u32>,
}

pub fn select(kernel: &Checked, lowered: &Lowered, metadata: &Metadata, family: Family) -> Steps {
    let mut selector = Selector {
        program: &lowered.program,
        written: kernel.program(),
        family,
        steps: Steps::default(),
        registers: HashMap::new(),
        bases: Vec::new(),
        zeros: lowered.zeros,
        lid: Vec::new(),
        unsettled: BTreeSet::new(),
        updated: HashSet::new(),
        loads: HashSet::new(),
        origin: Origin::default(),
        first_step: 0,
        pairs: super::pairs::choose(lowered),
    };
    for block in [&lowered.program.body, &lowered.epilogue] {
        ir::walk(block, &mut |statement| match &statement.action {
            ir::Action::Atomic { access, .. } => _ = selector.updated.insert(access.slot),
            ir::Action::Load { access, .. } if selector.is_buffer(access.slot) => {
                selector.loads.insert(statement.origin.span);
            }
            _ => {}
        });
    }
    selector.receive(&lowered.arguments, metadata);
    selector.block(&lowered.program.body);
    selector.block(&lowered.epilogue);
    selector.steps
}

pub fn inputs(words: &[WordId]) -> Inputs {
    words.iter().map(|&word| word.into()).collect()
}

/// The result of an instruction that needs none.
fn folded(op: Opcode, inputs: &[Input]) -> Option<Input> {
    let known = |at: usize| if let Value::Literal(bits) = inputs.get(at)?.plain()? { Some(bits) } else { None };
    let bits = match (op, known(0), known(1), known(2)) {
        (ADD_INT | LSHL_INT | LSHR_INT | ASHR_INT, _, Some(0), _) => return Some(inputs[0]),
        (CNDE_INT, Some(condition), ..) => return Some(inputs[if condition == 0 { 1 } else { 2 }]),
        (ADD_INT, Some(a), Some(b), _) => a.wrapping_add(b),
        (SUB_INT, Some(a), Some(b), _) => a.wrapping_sub(b),
        (AND_INT, Some(a), Some(b), _) => a & b,
        (NOT_INT, Some(a), ..) => !a,
        (LSHL_INT, Some(a), Some(count), _) => a.wrapping_shl(count),
        (MULADD_UINT24, Some(0), ..) => return Some(inputs[2]),
        _ => return None,
    };
    Some(literal(bits)[0])
}

impl Selector<'_> {
    pub fn push(&mut self, action: Action) {
        let is_of_load = self.loads.contains(&self.origin.span);
        self.steps.list.push(Step { action, origin: self.origin, is_of_load });
    }

    /// An instruction that gives no result.
    pub fn effect(&mut self, op: Opcode, inputs: Inputs) {
        self.push(Action::Alu(vec![Operation::new(op, None, inputs)]));
    }

    pub fn copy(&mut self, dest: WordId, value: Input) {
        self.push(Action::Alu(vec![Operation::new(MOV, Some(dest), vec![value])]));
    }

    fn each_lane(&mut self, sources: &[&[Input]], mut one: impl FnMut(&mut Self, Inputs) -> Input) -> Inputs {
        let lanes = sources.iter().map(|source| source.len()).max().unwrap_or(0);
        (0..lanes).map(|lane| one(self, sources.iter().map(|source| source[lane % source.len()]).collect())).collect()
    }

    /// `op` on each lane, into temporaries. A source of one lane serves all.
    pub fn alu(&mut self, op: Opcode, sources: &[&[Input]]) -> Inputs {
        self.each_lane(sources, |this, inputs| this.one(op, inputs))
    }

    /// The same for amdil's own arithmetic, which is left out where its result is known.
    pub fn derive(&mut self, op: Opcode, sources: &[&[Input]]) -> Inputs {
        self.each_lane(sources, |this, inputs| folded(op, &inputs).unwrap_or_else(|| this.one(op, inputs)))
    }

    fn one(&mut self, op: Opcode, inputs: Inputs) -> Input {
        let dest = self.steps.temporary();
        self.push(Action::Alu(vec![Operation::new(op, Some(dest), inputs)]));
        dest.into()
    }

    /// The words of `lanes`.
    pub fn words(&mut self, lanes: Lanes) -> Vec<WordId> {
        let (id, size) = (lanes.register, words_in(lanes.scalar));
        if !self.registers.contains_key(&id) {
            let words: Vec<_> = match self.program.registers[id.0].ty.lanes * size {
                // What lowering keeps of each check is updated together, so it needs lanes of its own.
                1 if id.0 >= self.written.registers.len() && !self.program.registers[id.0].name.is_empty() => {
                    self.steps.in_lanes([id.0 as u32 % 4])
                }
                1 => vec![self.steps.temporary()],
                2 => {
                    let first = self.pairs.get(&id).copied().unwrap_or(0);
                    self.steps.in_lanes([first, first + 1])
                }
                count => (0..count.div_ceil(4)).flat_map(|_| self.steps.in_lanes(0..4)).collect(),
            };
            let written = self.written.registers.get(id.0);
            let is_users = written.is_some_and(|it| !it.name.is_empty() && !matches!(it.role, Role::Input(_)));
            for word in &words {
                (self.steps.words[word.0].owner, self.steps.words[word.0].is_users) = (Some(id), is_users);
            }
            self.registers.insert(id, words);
        }
        let all = &self.registers[&id];
        lanes.picks.iter().flat_map(|&pick| &all[usize::from(pick) * size..][..size]).copied().collect()
    }

    /// The words of `operand`, for an instruction on floats, which negates for nothing.
    pub fn source(&mut self, operand: &Operand) -> Inputs {
        match *operand {
            Operand::Constant(scalar, ref lanes) => {
                let words = |bits: u64| [bits as u32, (bits >> 32) as u32].into_iter().take(words_in(scalar));
                let bits = |&bits: &u64| if scalar == Scalar::Bool { bits.wrapping_neg() } else { bits };
                lanes.iter().map(bits).flat_map(words).flat_map(literal).collect()
            }
            Operand::Register { lanes, negated, .. } => {
                let words = inputs(&self.words(lanes));
                if negated { self.negate(lanes.scalar, &words) } else { words }
            }
        }
    }

    /// The words of `operand` as they are meant, for any instruction.
    pub fn read(&mut self, operand: &Operand) -> Inputs {
        let words = self.source(operand);
        self.each_lane(&[&words], |this, one| if one[0].plain().is_some() { one[0] } else { this.one(MOV, one) })
    }

    /// Gives `dests` these values, all at once. Where it can, the instruction that makes a value writes it there.
    pub fn assign(&mut self, dests: &[WordId], values: &[Input]) {
        let mut moves: Vec<_> = dests.iter().copied().zip(values.iter().copied()).collect();
        moves.retain(|&(dest, value)| !self.redirect(dest, value, values));
        for at in 0..moves.len() {
            if moves[..at].iter().any(|&(dest, _)| moves[at].1.word() == Some(dest)) {
                moves[at].1 = self.one(MOV, vec![moves[at].1]);
            }
        }
        moves.into_iter().for_each(|(dest, value)| self.copy(dest, value));
    }

    fn redirect(&mut self, dest: WordId, value: Input, values: &[Input]) -> bool {
        let Some(Value::Word(temporary)) = value.plain() else { return false };
        let (words, steps) = (&mut self.steps.words, &mut self.steps.list[self.first_step..]);
        let Some(maker) = steps.iter().rposition(|step| step.writes().contains(&temporary)) else { return false };
        let uses = |word: WordId| values.iter().filter(|value| value.word() == Some(word)).count();
        let lanes = (words[dest.0].lane, words[temporary.0].lane);
        let is_free = words[temporary.0].owner.is_none()
            && !matches!(lanes, (Some(own), Some(needed)) if own != needed)
            && (uses(temporary), uses(dest)) == (1, 0)
            && !steps[maker + 1..].iter().flat_map(Step::reads).any(|read| read == temporary || read == dest);
        let (Action::Alu(operations), true) = (&mut steps[maker].action, is_free) else { return false };
        operations.iter_mut().filter(|it| it.dest == Some(temporary)).for_each(|it| it.dest = Some(dest));
        words[dest.0].lane = lanes.0.or(lanes.1);
        true
    }

    /// `values` in these lanes of one register, as a store needs them.
    pub fn gathered(&mut self, values: &[Input], lanes: &[u32]) -> Vec<WordId> {
        let placed = |(value, &lane): (&Input, &u32)| {
            value.plain().and(value.word()).filter(|word| self.steps.words[word.0].lane == Some(lane))
        };
        let register = |word: &WordId| self.steps.words[word.0].register;
        let words: Option<Vec<_>> = values.iter().zip(lanes).map(placed).collect();
        if let Some(words) = words.filter(|words| words.iter().all(|word| register(word) == register(&words[0]))) {
            return words;
        }
        let words = self.steps.in_lanes(lanes.iter().copied());
        self.assign(&words, values);
        words
    }

    pub fn set(&mut self, lanes: Lanes, values: &[Input]) {
        let dests = self.words(lanes);
        self.assign(&dests, values);
        self.first_step = self.steps.list.len();
    }
}

pub fn words_in(scalar: Scalar) -> usize {
    scalar.bytes().div_ceil(4)
}
