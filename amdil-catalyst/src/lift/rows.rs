//! Memory that IL names as it does a register, by a row of four words: the constant buffers, and CAL's `g`.

use amdil_core::emit::Emit;
use amdil_core::ir::{self, Lanes, Operand, SlotId, Space};
use amdil_core::limits;
use amdil_core::table::Op;
use amdil_core::types::Scalar;

use super::memory::Place;
use super::operands::Index;
use super::{Lifter, Outcome, REGISTER};
use crate::image::words;
use crate::metadata::ROW;

impl Lifter<'_> {
    /// Adds a table with the constant data of `segment`, if there is any.
    pub(super) fn add_data(&mut self, name: &str, segment: u32) -> Outcome<Option<SlotId>> {
        let Some(bytes) = self.il.data.get(&segment).filter(|bytes| !bytes.is_empty()) else { return Ok(None) };
        if self.il.data.values().map(Vec::len).sum::<usize>() > limits::TABLE_BYTES {
            return self.fail(format!("there are more than {} bytes of constant data", limits::TABLE_BYTES));
        }
        let mut padded = bytes.clone();
        padded.resize(bytes.len().next_multiple_of(ROW as usize), 0);
        let slot = self.add_slot(name, Scalar::U32.into(), Space::Table(padded.len() as u64 / 4));
        self.program.slots[slot.0].contents = words(&padded).into_iter().map(u64::from).collect();
        Ok(Some(slot))
    }

    /// The row at `index` of the constant buffer `number`.
    pub(super) fn constant_row(&mut self, number: u32, index: Index) -> Outcome<Operand> {
        if !self.is_cal && number < 2 {
            return self.opencl_row(number, index);
        }
        let slot = match self.launch.constant_buffers.get(&number) {
            Some(&slot) => Some(slot),
            None => self.add_data(&format!("cb{number}"), number)?,
        };
        let Some(slot) = slot else {
            let lack = if self.is_cal { "is not declared" } else { "has neither an argument nor constant data" };
            return self.fail(format!("`cb{number}` {lack}"));
        };
        self.launch.constant_buffers.insert(number, slot);
        let (place, row) = (self.place_of_row(slot, index), self.temporary(REGISTER));
        // A row is read whole, though the buffer may end within it. So only its first element need be in range.
        let checked = self.element(&place).bytes().div_ceil(4);
        self.load_words(row.part(0..checked), &place);
        let mut rest = self.captured(|this| {
            let place = place.after(4 * checked, this);
            this.load_words(row.part(checked..4), &place);
        });
        ir::walk_mut(&mut rest, &mut |statement| statement.action.accesses_mut().for_each(|it| it.clip = true));
        self.block.append(&mut rest);
        Ok(row.into())
    }

    /// A row of `cb0` or `cb1`, which are kept in registers.
    fn opencl_row(&mut self, number: u32, Index { lane, offset }: Index) -> Outcome<Operand> {
        let known = |this: &Self, row: u32| this.launch.values.get(&format!("cb{number}[{row}]")).copied();
        let Some(lane) = lane else {
            return match known(self, offset) {
                Some(row) => Ok(row.into()),
                None if number == 0 => Ok(Operand::splat(REGISTER, 0)),
                None => self.fail(format!("no argument is in row {offset} of `cb1`")),
            };
        };
        if number == 0 {
            return self.fail("amdil takes only a constant row of `cb0`");
        }
        let (wanted, mut value) = (self.with(Op::Add, lane, offset.into()), Operand::splat(REGISTER, 0));
        let is_inside = self.with(Op::Lt, wanted, self.metadata.rows().into());
        self.require(is_inside, "an index is past the last argument in `cb1`");
        for row in 0..self.metadata.rows() {
            let Some(register) = known(self, row) else { continue };
            let is_wanted = self.with(Op::Eq, wanted, row.into());
            value = self.select(Operand::from(is_wanted).pick([0; 4].into_iter()), register, value);
        }
        Ok(value)
    }

    /// The offset has 64 bits, since that of a row far out of range could otherwise wrap into range.
    fn place_of_row(&mut self, slot: SlotId, Index { lane, offset }: Index) -> Place {
        let Some(lane) = lane else {
            return Place { slot, offset: Operand::splat(Scalar::I64.into(), i128::from(offset) * i128::from(ROW)) };
        };
        let row = self.with(Op::Add, lane, offset.into());
        let row = self.retype(Op::Cvt, Scalar::I64, row);
        Place { slot, offset: self.with(Op::Shl, row, ROW.ilog2().into()).into() }
    }

    fn global_place(&mut self, index: Index) -> Outcome<Place> {
        match self.launch.global {
            Some(slot) => Ok(self.place_of_row(slot, index)),
            None => self.fail("only a program with no metadata has the global buffer `g`"),
        }
    }

    /// A row of `g`, of which only the `positions` are loaded, as the others may be another work-item's.
    pub(super) fn global_row(&mut self, index: Index, positions: &[usize]) -> Outcome<Operand> {
        let (place, row) = (self.global_place(index)?, self.temporary(REGISTER));
        self.assign(row, Operand::splat(REGISTER, 0));
        for run in runs(positions) {
            let place = place.after(4 * run.start, self);
            self.load_words(row.part(run), &place);
        }
        Ok(row.into())
    }

    /// Stores the `positions` of `row` to those of a row of `g`.
    pub(super) fn store_global_row(&mut self, index: Index, row: Lanes, positions: &[usize]) -> Outcome<()> {
        let place = self.global_place(index)?;
        self.launch.written.insert(place.slot);
        runs(positions).into_iter().try_for_each(|run| {
            let place = place.after(4 * run.start, self);
            self.store_words(&place, row.part(run).into())
        })
    }
}

/// The runs of consecutive numbers among `positions`, which may be in any order.
fn runs(positions: &[usize]) -> Vec<std::ops::Range<usize>> {
    let sorted: Vec<_> = (0..4).filter(|position| positions.contains(position)).collect();
    sorted.chunk_by(|a, b| a + 1 == *b).map(|run| run[0]..run[0] + run.len()).collect()
}
