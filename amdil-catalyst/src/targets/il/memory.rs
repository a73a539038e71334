//! IL for loads, stores and atomics. Addresses count bytes.

use amdil_core::ir::{Access, Lanes, Operand};
use amdil_core::table::AtomicOp;
use amdil_core::types::Scalar;

use super::Writer;
use super::words::{Word, literal, mask, words_in};

/// Where a slot is.
#[derive(Clone)]
pub(super) enum Home {
    /// At this offset in LDS.
    Lds(u32),
    /// In this UAV, at the offset that these words hold.
    Raw(u32, Vec<Word>),
    /// The same, in an arena.
    Arena(u32, Vec<Word>),
}

impl Home {
    pub fn base(&self) -> Vec<Word> {
        match self {
            Home::Lds(offset) => vec![Word::Literal(*offset)],
            Home::Raw(_, pointer) | Home::Arena(_, pointer) => pointer.clone(),
        }
    }

    /// The part of a mnemonic that names the memory.
    fn id(&self) -> String {
        match self {
            Home::Lds(_) => "_id(1)".into(),
            Home::Raw(id, pointer) if pointer.len() == 2 => format!("_addr(64)_id({id})"),
            Home::Raw(id, _) | Home::Arena(id, _) => format!("_id({id})"),
        }
    }
}

fn size_name(scalar: Scalar) -> &'static str {
    if scalar.bytes() == 1 { "byte" } else { "short" }
}

/// The type of an address that has these words.
fn address_type(words: &[Word]) -> Scalar {
    if words.len() == 2 { Scalar::U64 } else { Scalar::U32 }
}

impl Writer<'_> {
    /// `dest = base + index * size`. The sum wraps, which does no harm where the access is made.
    pub(super) fn offset(&mut self, dest: &[Word], base: Vec<Word>, index: Option<&Operand>, size: usize) {
        let Some(index) = index else { return self.instruction("mov", dest, &[base.into()]) };
        let (lane, size) = (self.read(index), literal(address_type(dest), size as u64, 1));
        if dest.len() == 1 {
            return self.instruction("imad", dest, &[lane[..1].into(), size.into(), base.into()]);
        }
        let wide = self.scratch(2);
        self.convert(index.ty().scalar, Scalar::U64, &wide, lane.into());
        self.instruction("i64mul", &wide, &[wide.clone().into(), size.into()]);
        self.instruction("i64add", dest, &[base.into(), wide.into()]);
    }

    /// The address of each of `count` pieces of `access`, which are `bytes` apart. All are made before any is used,
    /// since a load may overwrite its index.
    fn addresses(&mut self, access: &Access, count: usize, bytes: usize) -> Vec<String> {
        let (mut first, size) = (self.homes[access.slot.0].base(), self.program.slots[access.slot.0].element.bytes());
        if access.index.is_some() {
            let sum = self.scratch(first.len());
            self.offset(&sum, first, access.index.as_ref(), size);
            first = sum;
        }
        let scalar = address_type(&first);
        let address = |piece: usize| {
            let distance = access.offset.wrapping_mul(size as i64).wrapping_add((piece * bytes) as i64) as u64;
            let add = if scalar == Scalar::U64 { "i64add" } else { "iadd" };
            let words = match first[..] {
                [Word::Literal(base)] => vec![Word::Literal(base.wrapping_add(distance as u32))],
                _ if distance == 0 => first.clone(),
                _ => self.computed(add, &[first.clone().into(), literal(scalar, distance, 1).into()]),
            };
            self.repeated(&words)
        };
        (0..count).map(address).collect()
    }

    /// Splits the words of an access into what one instruction moves, and gives each piece its address.
    fn pieces(&mut self, access: &Access, words: &[Word]) -> Vec<(String, Vec<Word>)> {
        let element = self.program.slots[access.slot.0].element;
        let is_lds = matches!(self.homes[access.slot.0], Home::Lds(_));
        let (count, bytes) = match element.scalar.bytes() {
            narrow @ (1 | 2) => (1, narrow),
            // LDS moves several words at once only from an address that is a multiple of their size.
            _ if is_lds && !access.aligned => (element.bytes().min(16) / 4, element.bytes().min(16)),
            _ => (4, 16),
        };
        let addresses = self.addresses(access, words.len().div_ceil(count), bytes);
        addresses.into_iter().zip(words.chunks(count).map(<[Word]>::to_vec)).collect()
    }

    /// Writes `mnemonic dest, rest`. Memory fills a register from `x` on, so other words take a `mov` as well.
    fn fetch(&mut self, mnemonic: &str, dest: &[Word], rest: &str) {
        let Word::Register(number, _) = dest[0] else { unreachable!("only registers are written") };
        let is_direct = dest.iter().enumerate().all(|(position, word)| *word == Word::Register(number, position));
        let filled = if is_direct { dest.to_vec() } else { self.scratch(dest.len()) };
        self.code.line(format!("{mnemonic} {}, {rest}", self.masked(&filled)));
        if !is_direct {
            self.instruction("mov", dest, &[filled.into()]);
        }
    }

    pub(super) fn load(&mut self, dest: Lanes, access: &Access) {
        let (slot, home) = (&self.program.slots[access.slot.0], self.homes[access.slot.0].clone());
        let (scalar, id, dest) = (slot.element.scalar, home.id(), self.places(dest));
        let (sign, size) = (if scalar.is_signed() { "" } else { "u" }, size_name(scalar));
        let cached = if slot.is_read_only() { "_cached" } else { "" };
        for (address, words) in self.pieces(access, &dest) {
            let (mnemonic, rest) = match (&home, scalar.bytes() < 4) {
                (Home::Lds(_), true) => (format!("lds_load_{sign}{size}{id}"), address),
                (Home::Lds(_), _) if words.len() == 1 => (format!("lds_load{id}"), address),
                // The second address is an offset that only CAL's kind of LDS reads.
                (Home::Lds(_), _) => (format!("lds_load_vec{id}"), format!("{address}, {address}")),
                (Home::Arena(..), _) => (format!("uav_arena_load{id}_size({size})"), address),
                (Home::Raw(..), true) => (format!("uav_{sign}{size}_load{id}{cached}"), address),
                (Home::Raw(..), false) => (format!("uav_raw_load{id}{cached}"), address),
            };
            self.fetch(&mnemonic, &words, &rest);
        }
        // Nothing says what an arena leaves in the upper bits.
        if matches!(home, Home::Arena(..)) {
            let [width, shift] = [scalar.bits(), 0].map(|bits| vec![Word::Literal(bits); dest.len()].into());
            let mnemonic = if scalar.is_signed() { "ibit_extract" } else { "ubit_extract" };
            self.instruction(mnemonic, &dest, &[width, shift, dest[..].into()]);
        }
    }

    pub(super) fn store(&mut self, access: &Access, value: &Operand) {
        let (scalar, home) = (self.program.slots[access.slot.0].element.scalar, self.homes[access.slot.0].clone());
        let (id, size) = (home.id(), size_name(scalar));
        let words = self.read(value);
        for (address, words) in self.pieces(access, &words) {
            let (memory, value) = (format!("mem0{}", mask(0..words.len())), self.repeated(&words));
            self.code.line(match (&home, scalar.bytes() < 4) {
                (Home::Lds(_), true) => format!("lds_store_{size}{id} {address}, {value}"),
                (Home::Lds(_), _) if words.len() == 1 => format!("lds_store{id} {address}, {value}"),
                (Home::Lds(_), _) => format!("lds_store_vec{id} {memory}, {address}, {address}, {value}"),
                (Home::Arena(..), _) => format!("uav_arena_store{id}_size({size}) {address}, {value}"),
                (Home::Raw(..), true) => format!("uav_{size}_store{id} {memory}, {address}, {value}"),
                (Home::Raw(..), false) => format!("uav_raw_store{id} {memory}, {address}, {value}"),
            });
        }
    }

    pub(super) fn atomic(&mut self, op: AtomicOp, old: Option<Lanes>, access: &Access, values: &[Operand]) {
        let (scalar, home) = (values[0].ty().scalar, self.homes[access.slot.0].clone());
        let operation = match (op, scalar.is_signed()) {
            (AtomicOp::Add, _) => "add",
            (AtomicOp::Min, true) => "min",
            (AtomicOp::Min, false) => "umin",
            (AtomicOp::Max, true) => "max",
            (AtomicOp::Max, false) => "umax",
            (AtomicOp::And, _) => "and",
            (AtomicOp::Or, _) => "or",
            (AtomicOp::Xor, _) => "xor",
            (AtomicOp::Xchg, _) => "xchg",
            (AtomicOp::Cas, _) => "cmp_xchg",
        };
        let is_lds = matches!(home, Home::Lds(_));
        let (space, wide) = if is_lds { ("lds", "64") } else { ("uav", "_b64") };
        let ending = format!("{operation}{}{}", if scalar.bytes() == 8 { wide } else { "" }, home.id());
        let old = match old {
            Some(old) => self.places(old),
            None if matches!(op, AtomicOp::Xchg | AtomicOp::Cas) => self.scratch(words_in(scalar)),
            None => Vec::new(),
        };
        let mut operands = self.addresses(access, 1, 0);
        for value in values {
            let words = self.read(value);
            // A UAV takes the new value before the expected one.
            operands.insert(if is_lds { operands.len() } else { 1 }, self.repeated(&words));
        }
        match old[..] {
            [] => self.code.line(format!("{space}_{ending} {}", operands.join(", "))),
            _ => self.fetch(&format!("{space}_read_{ending}"), &old, &operands.join(", ")),
        }
    }
}
