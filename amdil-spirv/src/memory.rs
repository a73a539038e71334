//! Loads and stores. All memory is moved as unsigned integers, in the widest pieces that its alignment allows.

use amdil_core::ir::{Access, Lanes, Operand, Order};
use amdil_core::types::Scalar::{self, U32};
use spirv::{MemoryAccess, Op, Scope, StorageClass};

use crate::arrays::{Place, Unit};
use crate::instruction;
use crate::module::{Id, ids, literal};
use crate::registers::held_as;
use crate::writer::Writer;

/// The widest piece.
const WIDEST_BYTES: u32 = 16;

/// How an access is cut up. A piece has whole words, or else is narrower than one and has a word to itself.
struct Pieces {
    first: Place,
    /// The type of a lane in memory.
    scalar: Scalar,
    count: u32,
    bytes: u32,
    /// What follows the ids in each instruction.
    modifiers: Vec<instruction::Operand>,
}

impl Pieces {
    fn places(&self) -> impl Iterator<Item = Place> {
        (0..self.count).map(|number| self.first.further(number * self.bytes))
    }

    fn lanes_in_each(&self) -> usize {
        self.bytes as usize / self.scalar.bytes()
    }
}

impl Writer<'_> {
    fn pieces(&mut self, access: &Access) -> Pieces {
        let (slot, first) = (&self.program.slots[access.slot.0], self.place(access));
        let (all, scalar) = ((slot.element.bytes() * access.count) as u32, slot.element.scalar);
        let aligned = if access.aligned { all } else { slot.element.bytes() as u32 };
        let bytes = (1 << aligned.trailing_zeros()).min(WIDEST_BYTES);

        let mut flags = MemoryAccess::NONE;
        let is_in_buffer = first.class == StorageClass::PhysicalStorageBuffer;
        // Barriers and fences order only the accesses that are marked so.
        flags.set(MemoryAccess::NON_PRIVATE_POINTER, !slot.is_read_only() && !slot.is_private());
        flags.set(MemoryAccess::VOLATILE, access.is_volatile);
        flags.set(MemoryAccess::ALIGNED, is_in_buffer);
        let flags = (!flags.is_empty()).then(|| flags.into());
        let modifiers = flags.into_iter().chain(is_in_buffer.then(|| literal(bytes))).collect();
        Pieces { first, scalar, count: all / bytes, bytes, modifiers }
    }

    pub fn load(&mut self, dest: Lanes, access: &Access) {
        if access.order != Order::Plain {
            return self.ordered_load(dest, access);
        }
        let (pieces, mut values) = (self.pieces(access), Vec::new());
        for place in pieces.places() {
            let words = self.load_piece(&pieces, place);
            values.extend(self.lanes_in(&words, pieces.scalar, pieces.lanes_in_each()));
        }
        self.write_all(dest, &values);
    }

    pub fn store(&mut self, access: &Access, value: &Operand) {
        if access.order != Order::Plain {
            return self.ordered_store(access, value);
        }
        let (pieces, values) = (self.pieces(access), self.read_all(value));
        for (place, values) in pieces.places().zip(values.chunks(pieces.lanes_in_each())) {
            let words = self.words_of(values, pieces.scalar);
            self.store_piece(&pieces, place, &words);
        }
    }

    /// The first `count` lanes of `scalar` in `words`, as registers hold them.
    pub fn lanes_in(&mut self, words: &[Id], scalar: Scalar, count: usize) -> Vec<Id> {
        let (size, held) = (scalar.bytes(), held_as(scalar));
        let lane = |number: usize| match size {
            8 => {
                let pair = self.module.vector_of(&words[2 * number..2 * number + 2]);
                self.module.op(Op::Bitcast, held, &[pair])
            }
            4 => self.same_bits(U32, held, words[number]),
            _ => {
                let op = if scalar.is_signed() { Op::BitFieldSExtract } else { Op::BitFieldUExtract };
                let [first, bits] = [number * size % 4 * 8, size * 8].map(|bits| self.module.word(bits as u32));
                self.module.op(op, U32, &[words[number * size / 4], first, bits])
            }
        };
        (0..count).map(lane).collect()
    }

    /// The reverse. The spare bits of a last word may be anything.
    fn words_of(&mut self, values: &[Id], scalar: Scalar) -> Vec<Id> {
        let mut words = Vec::new();
        for together in values.chunks((4 / scalar.bytes()).max(1)) {
            if scalar.bytes() == 8 {
                let ty = self.module.words_type(2);
                let pair = self.module.give(Op::Bitcast, ty, ids(together));
                words.extend([0, 1].map(|half| self.module.word_of(pair, half)));
                continue;
            }
            let mut word = self.same_bits(held_as(scalar), U32, together[0]);
            for (number, &lane) in (1..).zip(&together[1..]) {
                let [first, bits] = [number * scalar.bits(), scalar.bits()].map(|bits| self.module.word(bits));
                word = self.module.op(Op::BitFieldInsert, U32, &[word, lane, first, bits]);
            }
            words.push(word);
        }
        words
    }

    fn load_unit(&mut self, pieces: &Pieces, place: Place, unit: Unit) -> Id {
        let (pointer, ty) = (self.pointer(place, unit), unit.ty(&mut self.module));
        self.module.give(Op::Load, ty, [ids(&[pointer]), pieces.modifiers.clone()].concat())
    }

    fn store_unit(&mut self, pieces: &Pieces, place: Place, unit: Unit, value: Id) {
        let pointer = self.pointer(place, unit);
        self.module.act(Op::Store, [ids(&[pointer, value]), pieces.modifiers.clone()].concat());
    }

    fn load_piece(&mut self, pieces: &Pieces, place: Place) -> Vec<Id> {
        if self.is_in_words(place) {
            let places = (0..pieces.bytes).step_by(4).map(|byte| place.further(byte));
            let mut words: Vec<_> = places.map(|place| self.load_unit(pieces, place, Unit::WORD)).collect();
            if pieces.bytes < 4 {
                let bits = self.bits_into_word(place);
                words[0] = self.module.op(Op::ShiftRightLogical, U32, &[words[0], bits]);
            }
            return words;
        }
        let unit = Unit::of_size(pieces.bytes);
        let loaded = self.load_unit(pieces, place, unit);
        match unit {
            Unit::WORD => vec![loaded],
            Unit::One(_) => vec![self.module.op(Op::UConvert, U32, &[loaded])],
            Unit::Words(count) => (0..count).map(|position| self.module.word_of(loaded, position)).collect(),
        }
    }

    fn store_piece(&mut self, pieces: &Pieces, place: Place, words: &[Id]) {
        if self.is_in_words(place) && pieces.bytes < 4 {
            return self.store_into_word(pieces, place, words[0]);
        }
        if self.is_in_words(place) {
            for (number, &word) in (0..).zip(words) {
                self.store_unit(pieces, place.further(4 * number), Unit::WORD, word);
            }
            return;
        }
        let unit = Unit::of_size(pieces.bytes);
        let value = match unit {
            Unit::WORD => words[0],
            Unit::One(narrow) => self.module.op(Op::UConvert, narrow, words),
            Unit::Words(_) => self.module.vector_of(words),
        };
        self.store_unit(pieces, place, unit, value);
    }

    /// Changes only a part of a word. In LDS another work-item may be changing the rest, so that takes atomics.
    fn store_into_word(&mut self, pieces: &Pieces, place: Place, value: Id) {
        let field = [self.bits_into_word(place), self.module.word(8 * pieces.bytes)];
        let with_field = |module: &mut crate::module::Module, word, value| {
            module.op(Op::BitFieldInsert, U32, &[word, value, field[0], field[1]])
        };
        if place.class != StorageClass::Workgroup {
            let old = self.load_unit(pieces, place, Unit::WORD);
            let new = with_field(&mut self.module, old, value);
            return self.store_unit(pieces, place, Unit::WORD, new);
        }
        let pointer = self.pointer(place, Unit::WORD);
        let [group, none, all] = [Scope::Workgroup as u32, 0, u32::MAX].map(|word| self.module.word(word));
        for (op, rest, field) in [(Op::AtomicAnd, all, none), (Op::AtomicOr, none, value)] {
            let operand = with_field(&mut self.module, rest, field);
            self.module.op(op, U32, &[pointer, group, none, operand]);
        }
    }
}
