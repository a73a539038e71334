//! The value that each lane holds, and the values that it can hold where paths meet.
//!
//! A *cell* is the place of one lane. A *join* is a point that several paths lead to, such as the end of an `If`.
//!
//! The plain way to merge is to copy all cells at the end of each path and compare the copies. That costs the number of
//! registers at every branch. Here each change to a cell is logged instead, and a join reads only the part of the log
//! that it has not seen, so it costs only what changed.
//!
//! The invariant of a join: a cell that it does not list has held one value from the join's making to the end of the
//! last path added. For a cell that it lists, it has the value from the end of every path added.

use std::collections::BTreeMap;

use crate::flow::graph::{Id, UNWRITTEN};
use crate::ir::{Register, RegisterId, Role};

/// An index into [`Cells::values`].
pub(super) type Cell = usize;

pub(super) struct Cells {
    /// The cell of each register's first lane.
    first_of_register: Vec<Cell>,
    values: Vec<Id>,
    log: Vec<Change>,
}

struct Change {
    cell: Cell,
    /// What it held before.
    old: Id,
}

pub(super) struct Join {
    /// How much of the log it has seen.
    pub seen: usize,
    /// Whether any path has been added.
    pub is_reached: bool,
    /// The values that the paths bring, for the cells that have changed.
    incoming: BTreeMap<Cell, Vec<Id>>,
}

impl Cells {
    /// An unwritten cell for each lane. The types of one `R` register share their cells.
    pub fn new(registers: &[Register]) -> Cells {
        let mut first_of_register = Vec::new();
        let mut count = 0;
        for register in registers {
            if let Role::SharesWith(other) = register.role {
                first_of_register.push(first_of_register[other.0]);
            } else {
                first_of_register.push(count);
                count += register.ty.lanes;
            }
        }
        Cells { first_of_register, values: vec![UNWRITTEN; count], log: Vec::new() }
    }

    pub fn of(&self, register: RegisterId, lane: u8) -> Cell {
        self.first_of_register[register.0] + usize::from(lane)
    }

    pub fn get(&self, cell: Cell) -> Id {
        self.values[cell]
    }

    pub fn set(&mut self, cell: Cell, value: Id) {
        let old = std::mem::replace(&mut self.values[cell], value);
        if old != value {
            self.log.push(Change { cell, old });
        }
    }

    pub fn log_len(&self) -> usize {
        self.log.len()
    }

    /// Keeps only each cell's first change from `start` on, which is the only one that a join needs.
    pub fn compact_log(&mut self, start: usize) {
        let mut changes = self.log.split_off(start);
        changes.sort_by_key(|change| change.cell);
        changes.dedup_by_key(|change| change.cell);
        self.log.append(&mut changes);
    }

    /// A join that no path leads to yet.
    pub fn new_join(&self) -> Join {
        Join { seen: self.log.len(), is_reached: false, incoming: BTreeMap::new() }
    }

    /// Adds to `join` a path that brings the present values.
    pub fn add_path(&self, join: &mut Join) {
        for &Change { cell, old } in &self.log[join.seen..] {
            let values = join.incoming.entry(cell).or_default();
            if values.is_empty() && join.is_reached {
                // This is the cell's first change, so every earlier path brought its old value.
                values.push(old);
            }
            if values.last() != Some(&self.values[cell]) {
                values.push(self.values[cell]);
            }
        }
        join.seen = self.log.len();
        join.is_reached = true;
    }

    /// The values that can come to `join`, for each cell that has changed since it was made.
    pub fn incoming(&self, mut join: Join) -> BTreeMap<Cell, Vec<Id>> {
        // These changes came after the last path, so that no path brings them.
        for &Change { cell, old } in &self.log[join.seen..] {
            join.incoming.entry(cell).or_insert_with(|| vec![old]);
        }
        join.incoming
    }
}
