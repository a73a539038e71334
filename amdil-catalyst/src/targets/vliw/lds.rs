//! Loads, stores and atomics on LDS. They are ALU instructions, and what they read is taken from a queue.

use amdil_core::ir::{Access, Lanes};
use amdil_core::table::AtomicOp;
use amdil_core::types::Scalar;

use super::select::{Inputs, Selector};
use super::steps::{Action, Input, Value, literal};
use crate::vliw::Opcode::{self, *};
use crate::vliw::Place;

/// The most words that are read under one promise to stay in a clause.
const BATCH: usize = 8;

impl Selector<'_> {
    /// The address of each of the access's first `count` words, or narrower lanes.
    fn lds_addresses(&mut self, access: &Access, count: usize) -> Inputs {
        let (index, element) = (self.index(access), self.program.slots[access.slot.0].element);
        let (size, step) = (element.bytes() as u32, element.scalar.bytes().min(4) as u32);
        let first = (access.offset as u32).wrapping_mul(size);
        let offsets: Inputs = (0..count as u32).flat_map(|at| literal(first.wrapping_add(at * step))).collect();
        let bases = self.derive(ADD_INT, &[&[self.bases[access.slot.0]], &offsets]);
        // An index that is in range then has 24 bits.
        let is_small =
            access.offset > -(1 << 20) && !access.index.as_ref().is_some_and(|it| it.ty().scalar.is_signed());
        if is_small {
            self.derive(MULADD_UINT24, &[&index, &literal(size), &bases])
        } else {
            self.indexed(&bases, &index, size)
        }
    }

    /// Runs each of `requests`, and takes what it read in the bundle of the next.
    fn answers(&mut self, requests: Vec<(Opcode, Inputs)>) -> Inputs {
        let heads = Place::QUEUES.map(|queue| Input::from(Value::Special(queue)));
        self.push(Action::Together(requests.iter().map(|(op, _)| 1 + op.queues()).sum()));
        let (mut words, mut waiting) = (Vec::new(), 0);
        for (op, inputs) in requests {
            self.effect(op, inputs);
            words.extend(self.alu(MOV, &[&heads[..std::mem::replace(&mut waiting, op.queues())]]));
        }
        words.extend(self.alu(MOV, &[&heads[..waiting]]));
        words
    }

    pub fn load_lds(&mut self, dest: Lanes, access: &Access) {
        let narrow = match self.program.slots[access.slot.0].element.scalar {
            Scalar::I8 => Some(LDS_BYTE_READ_RET),
            Scalar::U8 => Some(LDS_UBYTE_READ_RET),
            Scalar::I16 => Some(LDS_SHORT_READ_RET),
            scalar => (scalar.bytes() == 2).then_some(LDS_USHORT_READ_RET),
        };
        let request = |addresses: &[Input]| {
            (narrow.unwrap_or(if addresses.len() == 2 { LDS_READ2_RET } else { LDS_READ_RET }), addresses.to_vec())
        };
        let (count, mut values) = (self.words(dest).len(), Vec::new());
        for batch in self.lds_addresses(access, count).chunks(BATCH) {
            values.extend(self.answers(batch.chunks(if narrow.is_some() { 1 } else { 2 }).map(request).collect()));
        }
        self.set(dest, &values);
    }

    pub fn store_lds(&mut self, access: &Access, values: &[Input]) {
        let op = match self.program.slots[access.slot.0].element.scalar.bytes() {
            1 => LDS_BYTE_WRITE,
            2 => LDS_SHORT_WRITE,
            _ => LDS_WRITE,
        };
        for (address, &value) in self.lds_addresses(access, values.len()).into_iter().zip(values) {
            self.effect(op, vec![address, value]);
        }
    }

    pub fn update_lds(&mut self, op: AtomicOp, is_signed: bool, old: Option<Lanes>, access: &Access, values: &[Input]) {
        let [silent, returning] = match (op, is_signed) {
            (AtomicOp::Add, _) => [LDS_ADD, LDS_ADD_RET],
            (AtomicOp::Min, true) => [LDS_MIN_INT, LDS_MIN_INT_RET],
            (AtomicOp::Min, false) => [LDS_MIN_UINT, LDS_MIN_UINT_RET],
            (AtomicOp::Max, true) => [LDS_MAX_INT, LDS_MAX_INT_RET],
            (AtomicOp::Max, false) => [LDS_MAX_UINT, LDS_MAX_UINT_RET],
            (AtomicOp::And, _) => [LDS_AND, LDS_AND_RET],
            (AtomicOp::Or, _) => [LDS_OR, LDS_OR_RET],
            (AtomicOp::Xor, _) => [LDS_XOR, LDS_XOR_RET],
            (AtomicOp::Xchg, _) => [LDS_WRITE, LDS_XCHG_RET],
            (AtomicOp::Cas, _) => [LDS_CMP_STORE, LDS_CMP_XCHG_RET],
        };
        let inputs = [&self.lds_addresses(access, 1), values].concat();
        let Some(old) = old else { return self.effect(silent, inputs) };
        let found = self.answers(vec![(returning, inputs)]);
        self.set(old, &found);
    }
}
