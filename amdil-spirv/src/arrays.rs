//! Pointers into buffers, LDS, private memory and tables.
//!
//! Only a buffer has addresses. The rest are arrays of one type each, while a slot may be read as several. So private
//! memory and tables are arrays of words. So is LDS, unless the device lets several arrays lie over the same bytes.

use std::collections::HashMap;

use amdil_core::ir::{Access, Program, SlotId, Space};
use amdil_core::types::Scalar::{self, U32, U64};
use spirv::{Capability, Decoration, Op, StorageClass};

use crate::module::{Id, Module, ids};
use crate::writer::Writer;

/// What one instruction moves.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Unit {
    One(Scalar),
    /// A vector of two or four `u32`s.
    Words(u32),
}

impl Unit {
    pub const WORD: Unit = Unit::One(U32);

    pub fn of_size(bytes: u32) -> Unit {
        match bytes {
            1 => Unit::One(Scalar::U8),
            2 => Unit::One(Scalar::U16),
            4 => Unit::WORD,
            _ => Unit::Words(bytes / 4),
        }
    }

    pub fn bytes(self) -> u32 {
        match self {
            Unit::One(scalar) => scalar.bytes() as u32,
            Unit::Words(count) => 4 * count,
        }
    }

    pub fn ty(self, module: &mut Module) -> Id {
        match self {
            Unit::One(scalar) => module.ty(scalar),
            Unit::Words(count) => module.words_type(count),
        }
    }
}

/// The arrays that have been declared.
pub struct Arrays {
    lds_offsets: Vec<Option<u64>>,
    /// All of LDS, as each unit.
    lds: HashMap<Unit, Id>,
    own: HashMap<SlotId, Id>,
}

impl Arrays {
    pub fn of(program: &Program) -> Arrays {
        Arrays { lds_offsets: program.lds_offsets().collect(), lds: HashMap::new(), own: HashMap::new() }
    }
}

/// Where an access starts. Its constant part is kept apart, so that a driver can put that in the instruction.
#[derive(Clone, Copy)]
pub struct Place {
    /// The slot that has the memory.
    owner: SlotId,
    pub class: StorageClass,
    /// An address in a buffer, and otherwise a count of bytes.
    base: Id,
    offset: i64,
}

impl Place {
    pub fn further(self, bytes: u32) -> Place {
        Place { offset: self.offset.wrapping_add(bytes.into()), ..self }
    }
}

impl Writer<'_> {
    pub fn place(&mut self, access: &Access) -> Place {
        let (slot, owner) = (&self.program.slots[access.slot.0], self.program.owner(access.slot));
        let (class, scalar) = match slot.space {
            Space::Lds(_) => (StorageClass::Workgroup, U32),
            Space::Private(_) => (StorageClass::Function, U32),
            Space::Table(_) => (StorageClass::Private, U32),
            Space::Buffer(_) | Space::Gds(_) | Space::Image(_) => (StorageClass::PhysicalStorageBuffer, U64),
        };
        let before = slot.view.map_or(0, |view| view.offset) + self.arrays.lds_offsets[owner.0].unwrap_or(0);
        let mut offset = access.offset.wrapping_mul(slot.stride as i64).wrapping_add(before as i64);
        let mut base = match &access.index {
            Some(index) => {
                let lane = self.read(index, 0);
                let index = self.convert(index.ty().scalar, scalar, lane);
                self.module.with(Op::IMul, scalar, index, slot.stride)
            }
            None => self.module.constant(scalar, 0),
        };
        if scalar == U64 {
            base = self.module.op(Op::IAdd, U64, &[self.addresses[&owner], base]);
        } else if i32::try_from(offset.saturating_mul(4)).is_err() {
            // `base` is then far from 0 too, and may have wrapped. Their sum has not.
            base = self.module.with(Op::IAdd, U32, base, std::mem::take(&mut offset) as u64 & U32.mask());
        }
        Place { owner, class, base, offset }
    }

    /// Whether the memory at `place` can only be moved a word at a time.
    pub fn is_in_words(&self, place: Place) -> bool {
        match place.class {
            StorageClass::PhysicalStorageBuffer => false,
            StorageClass::Workgroup => !self.options.has_lds_layout,
            _ => true,
        }
    }

    /// A pointer to the `unit` that has the byte at `place`.
    pub fn pointer(&mut self, place: Place, unit: Unit) -> Id {
        let (element, size) = (unit.ty(&mut self.module), i64::from(unit.bytes()));
        let ty = self.module.pointer_type(place.class, element);
        if place.class == StorageClass::PhysicalStorageBuffer {
            match size {
                1 => self.module.need(Capability::StorageBuffer8BitAccess),
                2 => self.module.need(Capability::StorageBuffer16BitAccess),
                _ => {}
            }
            let address = self.plus(U64, place.base, place.offset);
            return self.module.give(Op::ConvertUToPtr, ty, ids(&[address]));
        }
        // The base alone may be negative.
        let byte = self.plus(U32, place.base, place.offset.rem_euclid(size));
        let index = self.module.with(Op::ShiftRightArithmetic, U32, byte, size.ilog2().into());
        let index = self.plus(U32, index, place.offset.div_euclid(size));
        let path = match place.class {
            StorageClass::Workgroup if self.options.has_lds_layout => vec![self.lds(unit), self.module.word(0), index],
            StorageClass::Workgroup => vec![self.lds(unit), index],
            _ => vec![self.own_array(place), index],
        };
        self.module.give(Op::AccessChain, ty, ids(&path))
    }

    /// How many bits into its word the byte at `place` is.
    pub fn bits_into_word(&mut self, place: Place) -> Id {
        let byte = self.plus(U32, place.base, place.offset);
        let within = self.module.with(Op::BitwiseAnd, U32, byte, 3);
        self.module.with(Op::IMul, U32, within, 8)
    }

    fn plus(&mut self, scalar: Scalar, value: Id, constant: i64) -> Id {
        if constant == 0 { value } else { self.module.with(Op::IAdd, scalar, value, constant as u64 & scalar.mask()) }
    }

    fn array_of_words(&mut self, bytes: u64) -> Id {
        let [word, len] = [self.module.ty(U32), self.module.word(bytes.div_ceil(4) as u32)];
        self.module.declare(Op::TypeArray, None, ids(&[word, len]))
    }

    fn lds(&mut self, unit: Unit) -> Id {
        if let Some(&known) = self.arrays.lds.get(&unit) {
            return known;
        }
        let (bytes, has_layout) = (self.program.lds_bytes(), self.options.has_lds_layout);
        let ty = if has_layout {
            let element = unit.ty(&mut self.module);
            self.module.block_type(element, unit.bytes(), (bytes as u32).div_ceil(unit.bytes()))
        } else {
            self.array_of_words(bytes)
        };
        let module = &mut self.module;
        let variable = module.variable(format!("lds{}", self.arrays.lds.len()), StorageClass::Workgroup, ty, None);
        if has_layout {
            module.decorate(variable, Decoration::Aliased, None);
            module.need_extension("SPV_KHR_workgroup_memory_explicit_layout");
            module.need(match unit.bytes() {
                1 => Capability::WorkgroupMemoryExplicitLayout8BitAccessKHR,
                2 => Capability::WorkgroupMemoryExplicitLayout16BitAccessKHR,
                _ => Capability::WorkgroupMemoryExplicitLayoutKHR,
            });
        }
        self.arrays.lds.insert(unit, variable);
        variable
    }

    /// Private memory, which starts as zeros, or a table.
    fn own_array(&mut self, place: Place) -> Id {
        if let Some(&known) = self.arrays.own.get(&place.owner) {
            return known;
        }
        let slot = &self.program.slots[place.owner.0];
        let ty = self.array_of_words(slot.fixed_len().unwrap_or(0) * slot.stride);
        let contents = if slot.is_private() {
            self.module.declare(Op::ConstantNull, Some(ty), Vec::new())
        } else {
            let size = slot.element.scalar.bytes();
            let bytes: Vec<_> =
                slot.contents.iter().flat_map(|bits| bits.to_le_bytes().into_iter().take(size)).collect();
            let word_of = |bytes: &[u8]| bytes.iter().rev().fold(0, |word, &byte| word << 8 | u32::from(byte));
            let words: Vec<_> = bytes.chunks(4).map(|bytes| self.module.word(word_of(bytes))).collect();
            self.module.declare_anew(Op::ConstantComposite, Some(ty), ids(&words))
        };
        let variable = self.module.variable(format!("m{}", place.owner.0), place.class, ty, Some(contents));
        self.arrays.own.insert(place.owner, variable);
        variable
    }
}
