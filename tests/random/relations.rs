//! Random accesses whose index is related to another value that has been tested. Most are just inside, or just outside.

use amdil_core::types::Scalar::*;

use crate::generator::Generator;
use crate::memory::Slot;

impl Generator {
    pub fn related_access(&mut self) {
        let slot = self.free_slot();
        let end = if self.chance(60) {
            format!("{}.len", slot.name)
        } else {
            (slot.len + self.random.usize(..2)).to_string()
        };
        match self.random.u32(..3) {
            0 => self.run(&slot),
            1 => self.tested_sum(&slot, &end),
            _ => self.row_and_column(&slot, &end),
        }
    }

    /// Several accesses from one index.
    fn run(&mut self, slot: &Slot) {
        self.wandering_index(slot);
        for _ in 0..self.random.usize(2..5) {
            let offset = self.random.usize(..slot.len.min(9));
            let access = self.free_access(slot, &format!("R9.x + {offset}"));
            self.line(access);
        }
    }

    /// A test of something made from the index, or of what the index was made from. Either may have wrapped.
    fn tested_sum(&mut self, slot: &Slot, end: &str) {
        let (name, seed, distance) = (self.fresh("r"), self.source(U32, 1), self.random.usize(..6));
        let (op, limit) = (self.pick(&["ADD", "ADD", "SUB", "MUL", "SHL"]), self.pick(&["63", "63", "u32::MAX"]));
        let (tested, used) = self.pick(&[("y", "x"), ("y", "x"), ("x", "y")]);
        let offset = self.random.usize(..=distance);
        let access = self.free_access(slot, &format!("{name}.{used} + {offset}"));
        let less = self.pick(&["<", "<", "<="]);
        let order = self.pick(&[String::new(), format!("&& {name}.x <= {name}.y"), format!("&& {name}.y < {name}.x")]);
        self.line(format!(
            "REG {name}: u32x2  AND {name}.x, {seed}, {limit}  {op} {name}.y, {name}.x, {distance}
             IF {name}.{tested} {less} {end} {order} {{ {access} }}"
        ));
    }

    fn row_and_column(&mut self, slot: &Slot, end: &str) {
        let name = self.fresh("r");
        let [row, column, width, height] = ["x", "y", "z", "w"].map(|lane| format!("{name}.{lane}"));
        self.line(format!("REG {name}: u32x4, {name}_at: u32"));
        for lane in [&row, &column, &width, &height] {
            let (seed, limit) = (self.source(U32, 1), self.pick(&["3", "7", "7", "7", "u32::MAX"]));
            self.line(format!("AND {lane}, {seed}, {limit}"));
        }
        let mut tests = [(&row, &height), (&column, &width)]
            .map(|(value, bound)| format!("{value} {} {bound}", self.pick(&["<", "<", "<", "<="])))
            .join(" && ");
        if self.chance(50) {
            self.line(format!("DIV {height}, {end}, {width}"));
        } else {
            self.line(format!("MUL R9.x, {height}, {width}"));
            tests = format!("R9.x <= {end} && {tests}");
        }
        let access = self.free_access(slot, &format!("{name}_at"));
        let index = format!("MAD {name}_at, {row}, {width}, {column}");
        let (before, inside) = if self.chance(50) { (index.as_str(), "") } else { ("", index.as_str()) };
        self.line(format!("{before} IF {tests} {{ {inside} {access} }}"));
    }
}
