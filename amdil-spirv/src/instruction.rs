//! One instruction, as words and as a line of assembly.

use std::fmt::{self, Display, Formatter};

use spirv::*;

/// The name of a value, a type or a block.
pub type Id = Word;

#[derive(Clone)]
pub struct Instruction {
    op: Op,
    /// The type of its result, and the name of that.
    ty: Option<Id>,
    result: Option<Id>,
    pub operands: Vec<Operand>,
}

macro_rules! operands {
    (choices: $($choice:ident)*; masks: $($mask:ident)*;) => {
        #[derive(Clone, PartialEq, Eq, Hash)]
        pub enum Operand {
            Id(Id),
            Number(u32),
            Wide(u64),
            /// The bits of an `f32`, and of an `f64`.
            Single(u32),
            Double(u64),
            Text(String),
            $($choice($choice),)*
            $($mask($mask),)*
        }

        $(impl From<$choice> for Operand {
            fn from(choice: $choice) -> Operand {
                Operand::$choice(choice)
            }
        })*

        $(impl From<$mask> for Operand {
            fn from(mask: $mask) -> Operand {
                Operand::$mask(mask)
            }
        })*

        impl Operand {
            fn encode(&self, words: &mut Vec<Word>) {
                match *self {
                    Operand::Id(word) | Operand::Number(word) | Operand::Single(word) => words.push(word),
                    Operand::Wide(bits) | Operand::Double(bits) => words.extend([bits as Word, (bits >> 32) as Word]),
                    Operand::Text(ref text) => encode_text(text, words),
                    $(Operand::$choice(choice) => words.push(choice as Word),)*
                    $(Operand::$mask(mask) => words.push(mask.bits()),)*
                }
            }
        }

        impl Display for Operand {
            fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
                match *self {
                    Operand::Id(id) => write!(f, "%{id}"),
                    Operand::Number(number) => write!(f, "{number}"),
                    Operand::Wide(number) => write!(f, "{number}"),
                    Operand::Single(bits) => write!(f, "{}", f32::from_bits(bits)),
                    Operand::Double(bits) => write!(f, "{}", f64::from_bits(bits)),
                    Operand::Text(ref text) => write!(f, "{text:?}"),
                    $(Operand::$choice(choice) => write!(f, "{choice:?}"),)*
                    $(Operand::$mask(mask) => f.write_str(&spelled(mask.iter_names().map(|(name, _)| name))),)*
                }
            }
        }
    };
}

operands! {
    choices: AddressingModel BuiltIn Capability Decoration ExecutionMode ExecutionModel GlslStd450Op MemoryModel
        PackedVectorFormat StorageClass;
    masks: FunctionControl LoopControl MemoryAccess SelectionControl;
}

/// Text has four bytes to a word, the first lowest, and at least one zero after it.
fn encode_text(text: &str, words: &mut Vec<Word>) {
    let byte = |at: usize| text.as_bytes().get(at).copied().unwrap_or(0);
    words.extend(
        (0..=text.len()).step_by(4).map(|first| Word::from_le_bytes(std::array::from_fn(|at| byte(first + at)))),
    );
}

/// Flags such as `NON_PRIVATE_POINTER`, as assembly has them: `Aligned|NonPrivatePointer`.
fn spelled<'a>(flags: impl Iterator<Item = &'a str>) -> String {
    let capitalised = |word: &str| word[..1].to_owned() + &word[1..].to_lowercase();
    let names: Vec<String> = flags.map(|flag| flag.split('_').map(capitalised).collect()).collect();
    if names.is_empty() { "None".into() } else { names.join("|") }
}

impl Instruction {
    pub fn new(op: Op, ty: Option<Id>, result: Option<Id>, operands: Vec<Operand>) -> Instruction {
        Instruction { op, ty, result, operands }
    }

    /// Adds its words. The first has their number in its high half, and its opcode in the low.
    pub fn encode(&self, words: &mut Vec<Word>) {
        let first = words.len();
        words.extend([Some(self.op as Word), self.ty, self.result].into_iter().flatten());
        self.operands.iter().for_each(|operand| operand.encode(words));
        words[first] |= ((words.len() - first) as Word) << 16;
    }
}

impl Display for Instruction {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if let Some(result) = self.result {
            write!(f, "%{result} = ")?;
        }
        write!(f, "Op{:?}", self.op)?;
        self.ty.map(Operand::Id).iter().chain(&self.operands).try_for_each(|operand| write!(f, " {operand}"))
    }
}
