//! Machine instructions in order, before they have bundles and registers.

use amdil_core::ir::{Origin, RegisterId};

use crate::vliw::{Opcode, Place, Write};

/// An index into [`Steps::words`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct WordId(pub usize);

/// 32 bits that will live in a lane of a register.
#[derive(Clone, Copy, Debug)]
pub struct Word {
    /// Words with the same number get the same machine register.
    pub register: u32,
    /// Where nothing has settled this, bundling picks one whose slot is free.
    pub lane: Option<u32>,
    /// The IR register that it is part of.
    pub owner: Option<RegisterId>,
    /// Whether the user wrote the instructions that set it. Those are never dropped or bypassed.
    pub is_users: bool,
}

/// The registers in which a work-item starts with its `LID` and its group's number.
pub const LAUNCH_REGISTERS: u32 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Value {
    Word(WordId),
    Literal(u32),
    Constant { buffer: u32, row: u32, lane: u32 },
    Special(Place),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Input {
    pub value: Value,
    pub is_negated: bool,
    pub is_absolute: bool,
}

impl From<Value> for Input {
    fn from(value: Value) -> Input {
        Input { value, is_negated: false, is_absolute: false }
    }
}

impl From<WordId> for Input {
    fn from(word: WordId) -> Input {
        Value::Word(word).into()
    }
}

impl Input {
    /// Its value, unless it changes that.
    pub fn plain(self) -> Option<Value> {
        (!self.is_negated && !self.is_absolute).then_some(self.value)
    }

    pub fn word(self) -> Option<WordId> {
        if let Value::Word(word) = self.value { Some(word) } else { None }
    }

    pub fn negated(self) -> Input {
        Input { is_negated: !self.is_negated, ..self }
    }
}

/// One literal, which serves every lane.
pub fn literal(bits: u32) -> [Input; 1] {
    [Value::Literal(bits).into()]
}

#[derive(Clone, Debug)]
pub struct Operation {
    pub op: Opcode,
    pub dest: Option<WordId>,
    pub inputs: Vec<Input>,
    /// Whether the work-items for which it is false stop running.
    pub updates_mask: bool,
}

impl Operation {
    pub fn new(op: Opcode, dest: Option<WordId>, inputs: Vec<Input>) -> Operation {
        Operation { op, dest, inputs, updates_mask: false }
    }

    /// Whether all that it does is to set `dest`.
    pub fn is_pure(&self) -> bool {
        self.dest.is_some() && !self.inputs.iter().any(|input| matches!(input.value, Value::Special(_)))
    }
}

#[derive(Clone, Debug)]
pub enum Action {
    /// One instruction, or the two or four that make one on doubles. They share a bundle.
    Alu(Vec<Operation>),
    /// The next so many instructions must share a clause, since the LDS queues end with it.
    Together(usize),
    /// Reads consecutive words, of which `dests` says where each goes. Those share a register.
    Fetch {
        resource: u32,
        index: WordId,
        offset: u32,
        dests: Vec<Option<WordId>>,
    },
    /// `write` lacks its registers. `index` is an x, and `data` share a register.
    Write {
        write: Write,
        index: WordId,
        data: Vec<WordId>,
    },
    /// Waits for the writes before it.
    Wait,
    /// The step before has narrowed the mask.
    If,
    Else,
    EndIf,
    Loop,
    EndLoop,
    Break,
    /// Those that the step before took out of the mask leave the loop.
    BreakUnless,
    Continue,
}

#[derive(Clone, Debug)]
pub struct Step {
    pub action: Action,
    pub origin: Origin,
    /// Whether it comes from a statement that loads from a buffer.
    pub is_of_load: bool,
}

impl Step {
    pub fn reads(&self) -> Vec<WordId> {
        match &self.action {
            Action::Alu(operations) => operations.iter().flat_map(|it| &it.inputs).filter_map(|it| it.word()).collect(),
            Action::Fetch { index, .. } => vec![*index],
            Action::Write { index, data, .. } => data.iter().chain([index]).copied().collect(),
            _ => Vec::new(),
        }
    }

    pub fn writes(&self) -> Vec<WordId> {
        match &self.action {
            Action::Alu(operations) => operations.iter().filter_map(|operation| operation.dest).collect(),
            Action::Fetch { dests, .. } => dests.iter().flatten().copied().collect(),
            _ => Vec::new(),
        }
    }

    /// Whether it is arithmetic that only sets words.
    pub fn is_pure(&self) -> bool {
        matches!(&self.action, Action::Alu(operations) if operations.iter().all(Operation::is_pure))
    }
}

#[derive(Debug, Default)]
pub struct Steps {
    pub list: Vec<Step>,
    pub words: Vec<Word>,
    registers: u32,
}

impl Steps {
    /// Temporaries in these lanes of a new register.
    pub fn in_lanes(&mut self, lanes: impl IntoIterator<Item = u32>) -> Vec<WordId> {
        let (first, register) = (self.words.len(), self.registers);
        self.registers += 1;
        self.words.extend(lanes.into_iter().map(|lane| Word {
            register,
            lane: Some(lane),
            owner: None,
            is_users: false,
        }));
        (first..self.words.len()).map(WordId).collect()
    }

    /// A temporary that can be in any lane.
    pub fn temporary(&mut self) -> WordId {
        let word = self.in_lanes([0])[0];
        self.words[word.0].lane = None;
        word
    }
}
