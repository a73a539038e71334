//! Loads, stores and atomics on buffers, which all lie in one UAV.
//!
//! The machine reads and writes whole words, so narrower elements are cut out of one or masked into it. Only a load has a guard.
//! Where that is false it reads a buffer of zeros instead, so that loads can share a clause.

use amdil_core::ir::{Access, Lanes, Operand, SlotId};
use amdil_core::table::AtomicOp;

use super::arithmetic::by_type;
use super::select::{Inputs, Selector, words_in};
use super::steps::{Action, Input, Value, WordId, literal};
use crate::Family;
use crate::vliw::Opcode::*;
use crate::vliw::{FlowOp, Place, WAVEFRONT, Write, WriteOp, resource};

/// The most words that a fetch adds to its index by itself.
const FETCH_OFFSET: u32 = 256;
/// Those, and the words of the widest load.
pub const ZEROS: u64 = FETCH_OFFSET as u64 + 32;

impl Selector<'_> {
    pub fn is_buffer(&self, slot: SlotId) -> bool {
        self.program.slots[slot.0].lds_layout().is_none()
    }

    fn is_narrow(&self, slot: SlotId) -> bool {
        self.program.slots[slot.0].element.scalar.bytes() < 4
    }

    /// How far apart its elements are, in what its addresses count.
    fn stride(&self, slot: SlotId) -> u32 {
        self.program.slots[slot.0].element.bytes() as u32 / if self.is_narrow(slot) { 1 } else { 4 }
    }

    /// `base + index * stride`. The sum wraps, which does no harm where the guard holds.
    pub fn indexed(&mut self, base: &[Input], index: &[Input], stride: u32) -> Inputs {
        let distance = self.derive(LSHL_INT, &[index, &literal(stride.ilog2())]);
        self.derive(ADD_INT, &[base, &distance])
    }

    /// The address of the element `start` of the allocation whose first byte is at `pointer`.
    pub fn base(&mut self, slot: SlotId, pointer: Input, start: &[Input]) -> Input {
        let first = self.derive(LSHR_INT, &[&[pointer], &literal(if self.is_narrow(slot) { 0 } else { 2 })]);
        self.indexed(&first, start, self.stride(slot))[0]
    }

    /// The low word of the index.
    pub fn index(&mut self, access: &Access) -> [Input; 1] {
        access.index.as_ref().map_or(literal(0), |index| [self.read(index)[0]])
    }

    /// The address of what lies `beyond` the access's first element.
    fn address(&mut self, access: &Access, beyond: u32) -> Inputs {
        let (index, stride) = (self.index(access), self.stride(access.slot));
        let offset = literal((access.offset as u32).wrapping_mul(stride).wrapping_add(beyond));
        let base = self.derive(ADD_INT, &[&[self.bases[access.slot.0]], &offset]);
        self.indexed(&base, &index, stride)
    }

    /// Waits for the writes that are on their way.
    pub fn settle(&mut self) {
        if !std::mem::take(&mut self.unsettled).is_empty() {
            self.push(Action::Wait);
        }
    }

    fn in_word(&mut self, value: Input) -> WordId {
        value.word().unwrap_or_else(|| {
            let word = self.steps.temporary();
            self.copy(word, value);
            word
        })
    }

    /// Reads consecutive words, from the one at `index + skipped` on.
    fn fetch(&mut self, resource: u32, index: Input, skipped: u32, dests: &[WordId]) {
        let index = self.in_word(index);
        for (offset, row) in (4 * skipped..).step_by(16).zip(dests.chunks(4)) {
            let registers: Vec<_> = row.iter().map(|word| self.steps.words[word.0].register).collect();
            for (at, register) in registers.iter().enumerate().filter(|&(at, it)| !registers[..at].contains(it)) {
                let own = row.iter().zip(&registers).skip(at).map(|(&word, its)| (its == register).then_some(word));
                self.push(Action::Fetch { resource, index, offset: offset + 4 * at as u32, dests: own.collect() });
            }
        }
    }

    pub fn load(&mut self, dest: Lanes, access: &Access) {
        if !self.is_buffer(access.slot) {
            return self.load_lds(dest, access);
        }
        if self.unsettled.contains(&access.slot) {
            self.settle();
        }
        let (slot, is_narrow) = (&self.program.slots[access.slot.0], self.is_narrow(access.slot));
        let resource = if slot.is_read_only() { resource::CACHED } else { resource::UNCACHED };
        // A signed index alone might lie before the UAV.
        let is_unsigned = access.index.as_ref().is_none_or(|index| !index.ty().scalar.is_signed());
        let skipped = u32::try_from(access.offset).ok().and_then(|offset| offset.checked_mul(self.stride(access.slot)));
        let skipped = skipped.filter(|&words| words <= FETCH_OFFSET && is_unsigned && !is_narrow).unwrap_or(0);
        let (mut address, dests) = (self.address(access, skipped.wrapping_neg()), self.words(dest));
        if let (Some(guard), Some(zeros)) = (access.guard, self.zeros) {
            let zeros = self.derive(LSHL_INT, &[&[self.bases[zeros.0]], &literal(if is_narrow { 2 } else { 0 })]);
            let guard = self.read(&guard.into());
            address = self.alu(CNDE_INT, &[&guard, &zeros, &address]);
        }
        if !is_narrow {
            return self.fetch(resource, address[0], skipped, &dests);
        }
        let scalar = slot.element.scalar;
        let distances: Inputs = (0..dests.len()).flat_map(|lane| literal((lane * scalar.bytes()) as u32)).collect();
        let bytes = self.derive(ADD_INT, &[&address, &distances]);
        let (shifts, mut words) = (self.alu(LSHL_INT, &[&bytes, &literal(3)]), Vec::new());
        for index in self.alu(LSHR_INT, &[&bytes, &literal(2)]) {
            let word = self.steps.temporary();
            self.fetch(resource, index, 0, &[word]);
            words.push(word.into());
        }
        let values =
            self.alu(by_type(scalar, [BFE_UINT, BFE_INT, BFE_UINT]), &[&words, &shifts, &literal(scalar.bits())]);
        self.set(dest, &values);
    }

    fn write(&mut self, slot: SlotId, op: WriteOp, index: Input, data: Vec<WordId>) {
        let is_fast = op.is_store() && !self.updated.contains(&slot);
        let write = Write {
            uav: resource::UAV,
            op,
            is_indexed: true,
            mask: if op.is_store() { (1 << data.len()) - 1 } else { 0xf },
            path: if is_fast { FlowOp::MEM_RAT_CACHELESS } else { FlowOp::MEM_RAT },
            array_size: 4,
            valid_pixel_mode: true,
            mark: true,
            barrier: true,
            ..Write::default()
        };
        let first = self.steps.in_lanes([0]);
        self.assign(&first, &[index]);
        self.push(Action::Write { write, index: first[0], data });
        self.unsettled.insert(slot);
    }

    fn store_op(&self) -> WriteOp {
        if self.family == Family::Vliw4 { WriteOp::STORE_DWORD } else { WriteOp::STORE_RAW }
    }

    pub fn store(&mut self, access: &Access, value: &Operand) {
        let (values, scalar) = (self.read(value), self.program.slots[access.slot.0].element.scalar);
        if !self.is_buffer(access.slot) {
            return self.store_lds(access, &values);
        }
        let per_write = if self.is_narrow(access.slot) { 1 } else { 4 };
        for (number, values) in (0..).zip(values.chunks(per_write)) {
            let address = self.address(access, number * scalar.bytes().min(4) as u32);
            if !self.is_narrow(access.slot) {
                let data = self.gathered(values, &[0, 1, 2, 3][..values.len()]);
                self.write(access.slot, self.store_op(), address[0], data);
                continue;
            }
            let mask = literal(scalar.mask() as u32);
            let (bits, shift) = (self.derive(AND_INT, &[values, &mask]), self.alu(LSHL_INT, &[&address, &literal(3)]));
            let (placed, data) = (self.alu(LSHL_INT, &[&[bits[0], mask[0]], &shift]), self.steps.in_lanes([0, 3]));
            self.assign(&data, &placed);
            let index = self.alu(LSHR_INT, &[&address, &literal(2)]);
            self.write(access.slot, WriteOp::MSKOR, index[0], data);
        }
    }

    fn place_in_wavefront(&mut self) -> Inputs {
        let mut place = literal(0).to_vec();
        for axis in (0..self.program.dimensions).rev() {
            place = self.derive(MULADD_UINT24, &[&place, &literal(self.program.group[axis]), &[self.lid[axis]]]);
        }
        self.alu(AND_INT, &[&place, &literal(WAVEFRONT as u32 - 1)])
    }

    /// A word of the buffer of old values that no other running work-item has.
    fn own_return(&mut self) -> Inputs {
        let [engine, wave] = [Place::ENGINE_ID, Place::WAVE_ID].map(|place| [Value::Special(place).into()]);
        let (wave, place) = (self.alu(MULADD_UINT24, &[&engine, &literal(256), &wave]), self.place_in_wavefront());
        self.alu(MULADD_UINT24, &[&wave, &literal(WAVEFRONT as u32), &place])
    }

    pub fn atomic(&mut self, op: AtomicOp, old: Option<Lanes>, access: &Access, operands: &[Operand]) {
        use WriteOp::*;
        let is_signed = operands[0].ty().scalar.is_signed();
        debug_assert_eq!(words_in(operands[0].ty().scalar), 1, "a wide atomic is refused");
        let mut values: Inputs = operands.iter().flat_map(|operand| self.read(operand)).collect();
        if !self.is_buffer(access.slot) {
            return self.update_lds(op, is_signed, old, access, &values);
        }
        let ops = match (op, is_signed) {
            (AtomicOp::Add, _) => [WriteOp::ADD, ADD_RTN],
            (AtomicOp::Min, true) => [WriteOp::MIN_INT, MIN_INT_RTN],
            (AtomicOp::Min, false) => [WriteOp::MIN_UINT, MIN_UINT_RTN],
            (AtomicOp::Max, true) => [WriteOp::MAX_INT, MAX_INT_RTN],
            (AtomicOp::Max, false) => [WriteOp::MAX_UINT, MAX_UINT_RTN],
            (AtomicOp::And, _) => [AND, AND_RTN],
            (AtomicOp::Or, _) => [OR, OR_RTN],
            (AtomicOp::Xor, _) => [XOR, XOR_RTN],
            (AtomicOp::Xchg, _) => [self.store_op(), XCHG_RTN],
            (AtomicOp::Cas, _) => [CMPXCHG_INT, CMPXCHG_INT_RTN],
        };
        let mut lanes = if op == AtomicOp::Cas { vec![Write::expected_lane(self.family), 0] } else { vec![0] };
        if old.is_some() {
            values.extend(self.own_return());
            lanes.push(1);
        }
        let (address, data) = (self.address(access, 0), self.gathered(&values, &lanes));
        let place = data[data.len() - 1];
        self.write(access.slot, ops[usize::from(old.is_some())], address[0], data);
        if let Some(old) = old {
            self.settle();
            let dests = self.words(old);
            self.fetch(resource::RETURNS, place.into(), 0, &dests);
        }
    }
}
