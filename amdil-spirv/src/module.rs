//! A module as it is being written: ids, types, constants, and the instructions of its one function.

use std::collections::HashMap;

use amdil_core::ir::Origin;
use amdil_core::types::Scalar;
use spirv::{Capability, Decoration, Op, StorageClass};

pub use crate::instruction::Id;
use crate::instruction::{Instruction, Operand};

/// The parts of a module that come before its function.
#[derive(Default)]
pub struct Head {
    pub capabilities: Vec<Instruction>,
    pub extensions: Vec<Instruction>,
    pub imports: Vec<Instruction>,
    pub annotations: Vec<Instruction>,
    /// Types, constants and variables.
    pub declarations: Vec<Instruction>,
}

#[derive(Default)]
pub struct Module {
    pub head: Head,
    /// The function's variables, which must come before all else in it.
    pub variables: Vec<Instruction>,
    /// The rest of it, labels too, each with the statement that it comes from.
    pub code: Vec<(Origin, Instruction)>,
    pub origin: Origin,
    /// The variables outside the function, which its entry point must list.
    pub interface: Vec<Id>,
    /// What a listing calls the types, constants and variables.
    pub names: HashMap<Id, String>,
    pub last_id: Id,
    /// The types and constants. SPIR-V forbids a second that is the same.
    declared: HashMap<(Op, Option<Id>, Vec<Operand>), Id>,
}

pub fn ids(ids: &[Id]) -> Vec<Operand> {
    ids.iter().map(|&id| Operand::Id(id)).collect()
}

pub fn literal(number: u32) -> Operand {
    Operand::Number(number)
}

fn add_once(list: &mut Vec<Instruction>, op: Op, operand: Operand) {
    if !list.iter().any(|known| known.operands[0] == operand) {
        list.push(Instruction::new(op, None, None, vec![operand]));
    }
}

impl Module {
    pub fn new_id(&mut self) -> Id {
        self.last_id += 1;
        self.last_id
    }

    pub fn need(&mut self, capability: Capability) {
        add_once(&mut self.head.capabilities, Op::Capability, capability.into());
    }

    pub fn need_extension(&mut self, name: &str) {
        add_once(&mut self.head.extensions, Op::Extension, Operand::Text(name.into()));
    }

    /// A type or a constant that is like no other, as one with decorations must be.
    pub fn declare_anew(&mut self, op: Op, ty: Option<Id>, operands: Vec<Operand>) -> Id {
        let id = self.new_id();
        self.head.declarations.push(Instruction::new(op, ty, Some(id), operands));
        id
    }

    pub fn declare(&mut self, op: Op, ty: Option<Id>, operands: Vec<Operand>) -> Id {
        let key = (op, ty, operands);
        if let Some(&known) = self.declared.get(&key) {
            return known;
        }
        let id = self.declare_anew(op, ty, key.2.clone());
        self.declared.insert(key, id);
        id
    }

    fn named(&mut self, id: Id, name: impl FnOnce(&Self) -> String) -> Id {
        if !self.names.contains_key(&id) {
            self.names.insert(id, name(self));
        }
        id
    }

    pub fn decorate(&mut self, id: Id, decoration: Decoration, value: Option<Operand>) {
        let operands = [Operand::Id(id), decoration.into()].into_iter().chain(value).collect();
        self.head.annotations.push(Instruction::new(Op::Decorate, None, None, operands));
    }

    /// The type `bool`, a float of 16 bits or more, or an unsigned integer. The instructions know of signs.
    pub fn ty(&mut self, scalar: Scalar) -> Id {
        let bits = literal(scalar.bits());
        let id = match scalar {
            Scalar::Bool => self.declare(Op::TypeBool, None, Vec::new()),
            Scalar::F16 | Scalar::F32 | Scalar::F64 => self.declare(Op::TypeFloat, None, vec![bits]),
            _ => self.declare(Op::TypeInt, None, vec![bits, literal(0)]),
        };
        match scalar {
            Scalar::U8 => self.need(Capability::Int8),
            Scalar::U16 => self.need(Capability::Int16),
            Scalar::F16 => self.need(Capability::Float16),
            Scalar::F64 => self.need(Capability::Float64),
            _ => {}
        }
        self.named(id, |_| scalar.to_string())
    }

    /// A vector of so many `u32`s.
    pub fn words_type(&mut self, count: u32) -> Id {
        let word = self.ty(Scalar::U32);
        let id = self.declare(Op::TypeVector, None, vec![Operand::Id(word), literal(count)]);
        self.named(id, |_| format!("u32x{count}"))
    }

    pub fn pointer_type(&mut self, class: StorageClass, to: Id) -> Id {
        let id = self.declare(Op::TypePointer, None, vec![class.into(), Operand::Id(to)]);
        self.named(id, |module| format!("{class:?}_{}", module.names.get(&to).cloned().unwrap_or(to.to_string())))
    }

    /// A struct of one array, whose elements are so many bytes apart.
    pub fn block_type(&mut self, element: Id, stride: u32, len: u32) -> Id {
        let len = self.word(len);
        let array = self.declare_anew(Op::TypeArray, None, ids(&[element, len]));
        self.decorate(array, Decoration::ArrayStride, Some(literal(stride)));
        let block = self.declare_anew(Op::TypeStruct, None, ids(&[array]));
        self.decorate(block, Decoration::Block, None);
        let at_start = vec![Operand::Id(block), literal(0), Decoration::Offset.into(), literal(0)];
        self.head.annotations.push(Instruction::new(Op::MemberDecorate, None, None, at_start));
        block
    }

    /// `scalar` is a `bool`, or has 32 or 64 bits.
    pub fn constant(&mut self, scalar: Scalar, bits: u64) -> Id {
        let ty = Some(self.ty(scalar));
        let id = match scalar {
            Scalar::Bool => self.declare(if bits == 0 { Op::ConstantFalse } else { Op::ConstantTrue }, ty, Vec::new()),
            Scalar::U64 => self.declare(Op::Constant, ty, vec![Operand::Wide(bits)]),
            Scalar::F64 => self.declare(Op::Constant, ty, vec![Operand::Double(bits)]),
            Scalar::F32 => self.declare(Op::Constant, ty, vec![Operand::Single(bits as u32)]),
            _ => self.declare(Op::Constant, ty, vec![literal(bits as u32)]),
        };
        let digits = || if scalar.is_float() { format!("{bits:#x}") } else { bits.to_string() };
        self.named(id, |_| format!("{scalar}_{}", digits()))
    }

    pub fn word(&mut self, value: u32) -> Id {
        self.constant(Scalar::U32, value.into())
    }

    pub fn variable(&mut self, name: String, class: StorageClass, ty: Id, first_value: Option<Id>) -> Id {
        let (pointer, id) = (self.pointer_type(class, ty), self.new_id());
        let operands = [class.into()].into_iter().chain(first_value.map(Operand::Id)).collect();
        let instruction = Instruction::new(Op::Variable, Some(pointer), Some(id), operands);
        if class == StorageClass::Function {
            self.variables.push(instruction);
        } else {
            self.head.declarations.push(instruction);
            self.interface.push(id);
        }
        self.named(id, |_| name)
    }

    /// Adds an instruction that has no result.
    pub fn act(&mut self, op: Op, operands: Vec<Operand>) {
        self.code.push((self.origin, Instruction::new(op, None, None, operands)));
    }

    /// Adds one whose result has the type `ty`.
    pub fn give(&mut self, op: Op, ty: Id, operands: Vec<Operand>) -> Id {
        let id = self.new_id();
        self.code.push((self.origin, Instruction::new(op, Some(ty), Some(id), operands)));
        id
    }

    /// The same for one lane, from `sources` that are all ids.
    pub fn op(&mut self, op: Op, scalar: Scalar, sources: &[Id]) -> Id {
        let ty = self.ty(scalar);
        self.give(op, ty, ids(sources))
    }

    /// The same from an integer and a constant of its type.
    pub fn with(&mut self, op: Op, scalar: Scalar, source: Id, constant: u64) -> Id {
        let constant = self.constant(scalar, constant);
        self.op(op, scalar, &[source, constant])
    }

    /// The `u32` at this `position` of a vector or a struct.
    pub fn word_of(&mut self, composite: Id, position: u32) -> Id {
        let word = self.ty(Scalar::U32);
        self.give(Op::CompositeExtract, word, vec![Operand::Id(composite), literal(position)])
    }

    pub fn vector_of(&mut self, words: &[Id]) -> Id {
        let ty = self.words_type(words.len() as u32);
        self.give(Op::CompositeConstruct, ty, ids(words))
    }

    pub fn begin_block(&mut self, label: Id) {
        self.code.push((self.origin, Instruction::new(Op::Label, None, Some(label), Vec::new())));
    }
}
