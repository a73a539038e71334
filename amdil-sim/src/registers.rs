//! A group's registers: for each lane, a row with an entry for each work-item.

use amdil_core::ir::{Lanes, Operand, Program};
use amdil_core::table::Op;

use crate::alu::{self, Rows};
use crate::deciders::Lane;
use crate::host_memory::{self, OutOfMemory};

/// The work-items that run a statement, by their place in the group, in order.
pub type Active = [u16];

pub struct Registers {
    size: usize,
    first_row: Vec<usize>,
    rows: Vec<u64>,
}

impl Registers {
    pub fn new(program: &Program) -> Result<Registers, OutOfMemory> {
        let size = program.group_size() as usize;
        let mut first_row = Vec::new();
        host_memory::reserve(&mut first_row, program.registers.len(), OutOfMemory::Storage)?;
        let mut row_count = 0;
        for register in &program.registers {
            first_row.push(row_count);
            row_count += register.ty.lanes;
        }
        let entries = row_count.saturating_mul(size);
        host_memory::claim(entries.saturating_mul(size_of::<u64>()), OutOfMemory::Storage)?;
        // Asked for as zeros, the rows that the kernel never reaches take no real memory.
        let rows = bytemuck::allocation::try_zeroed_vec(entries).map_err(|()| OutOfMemory::Storage)?;
        Ok(Registers { size, first_row, rows })
    }

    fn start(&self, lanes: Lanes, position: usize) -> usize {
        (self.first_row[lanes.register.0] + lanes.picks[position] as usize) * self.size
    }

    pub fn row(&self, (register, lane): Lane) -> &[u64] {
        let start = (self.first_row[register.0] + usize::from(lane)) * self.size;
        &self.rows[start..start + self.size]
    }

    /// The rows of `lanes`, one after another.
    pub fn copy_rows(&self, lanes: impl ExactSizeIterator<Item = Lane>) -> Result<Vec<u64>, OutOfMemory> {
        let mut rows = Vec::new();
        host_memory::reserve(&mut rows, lanes.len() * self.size, OutOfMemory::Storage)?;
        for lane in lanes {
            rows.extend_from_slice(self.row(lane));
        }
        Ok(rows)
    }

    pub fn row_mut(&mut self, lanes: Lanes, position: usize) -> &mut [u64] {
        let start = self.start(lanes, position);
        &mut self.rows[start..start + self.size]
    }

    /// One lane of `operand`, an entry for each active work-item. It is built in `spare` unless it is a whole row.
    pub fn read<'a>(
        &'a self,
        operand: &Operand,
        position: usize,
        active: &Active,
        spare: &'a mut Vec<u64>,
    ) -> &'a [u64] {
        spare.clear();
        match *operand {
            Operand::Constant(_, ref bits) => spare.resize(active.len(), bits[position]),
            Operand::Register { lanes, negated, .. } => {
                let row = &self.rows[self.start(lanes, position)..][..self.size];
                if active.len() == self.size && !negated {
                    return row;
                }
                spare.extend(active.iter().map(|&item| row[item as usize]));
                if negated {
                    spare.resize(2 * active.len(), 0);
                    let (plain, results) = spare.split_at_mut(active.len());
                    alu::apply(Op::Neg, lanes.scalar, lanes.scalar, Rows { sources: [plain, &[], &[]], results });
                    return &spare[active.len()..];
                }
            }
        }
        spare
    }

    /// Writes `values`, which holds the entries of `dest`'s first lane, then of its second, and so on.
    pub fn write(&mut self, dest: Lanes, active: &Active, values: &[u64]) {
        for (position, values) in values.chunks_exact(active.len()).enumerate() {
            let row = self.row_mut(dest, position);
            if active.len() == row.len() {
                row.copy_from_slice(values);
            } else {
                active.iter().zip(values).for_each(|(&item, &value)| row[item as usize] = value);
            }
        }
    }
}
