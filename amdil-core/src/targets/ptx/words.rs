//! Fragments of small floats, as the 32-bit words that the matrix units take.
//!
//! Each lane is a register of its own, and the assembler removes a split that is joined again nearby. But where the two are
//! on either side of a branch or round a loop, it really moves the halves. So such a fragment has its words as registers
//! too, which follow each write of its lanes. Whichever of the two forms is not read then costs nothing.

use std::collections::BTreeSet;

use super::{Writer, braced, register_name};
use crate::ir::{self, Action, Lanes, Native, Pipeline, Program, RegisterId};
use crate::types::Scalar;

/// The registers that have words.
pub(super) fn find(program: &Program) -> BTreeSet<RegisterId> {
    let mut fragments = Vec::new();
    ir::walk(&program.body, &mut |statement| match &statement.action {
        Action::Native { form, .. } => match &**form {
            Native::Mma { a, b, .. } => fragments.extend([*a, *b]),
            Native::MatrixMove(moved) => fragments.extend(&moved.words),
            _ => {}
        },
        Action::Pipeline(step) => {
            if let Pipeline::Product(product) = &**step {
                fragments.extend(product.fragments());
            }
        }
        _ => {}
    });
    fragments.into_iter().filter(|lanes| lanes.scalar.is_small_float()).map(|lanes| lanes.register).collect()
}

fn lanes_in_word(scalar: Scalar) -> usize {
    4usize.div_ceil(scalar.bytes())
}

impl Writer<'_> {
    /// The registers of the words of `lanes`, which are whole words of a fragment. A wider lane is its own.
    pub(super) fn words(&self, lanes: Lanes) -> Vec<String> {
        if !lanes.scalar.is_small_float() {
            return self.registers(lanes);
        }
        let (name, size) = (register_name(self.program, lanes.register), lanes_in_word(lanes.scalar));
        lanes.picks.iter().step_by(size).map(|&lane| format!("%{name}_w{}", usize::from(lane) / size)).collect()
    }

    /// Brings up to date the words of the lanes that `action` has written.
    pub(super) fn follow_lanes(&mut self, action: &Action) {
        // This one wrote the words.
        if self.with_words.is_empty()
            || matches!(action, Action::Native { form, .. } if matches!(**form, Native::MatrixMove(_)))
        {
            return;
        }
        for dest in action.defs() {
            if !self.with_words.contains(&dest.register) {
                continue;
            }
            let (whole, size) = (self.program.whole(dest.register), lanes_in_word(dest.scalar));
            for number in BTreeSet::from_iter(dest.picks.iter().map(|&lane| usize::from(lane) / size)) {
                self.join(whole.part(number * size..(number + 1) * size));
            }
        }
    }

    fn join(&mut self, lanes: Lanes) {
        let (word, parts) = (&self.words(lanes)[0], self.registers(lanes));
        if lanes.scalar.is_half() {
            return self.emit("mov.b32", &[word, &braced(&parts)]);
        }
        // An 8-bit float is the low byte of 16 bits.
        let [low, high] =
            [&parts[..2], &parts[2..]].map(|pair| self.computed("mov.b32", Scalar::U32, &[&braced(pair)]));
        self.emit("prmt.b32", &[word, &low, &high, "0x6420"]);
    }

    /// Brings up to date the `lanes` of one word that has been written.
    pub(super) fn split(&mut self, lanes: Lanes) {
        let (word, parts) = (&self.words(lanes)[0], self.registers(lanes));
        if lanes.scalar.is_half() {
            self.emit("mov.b32", &[&braced(&parts), word]);
        } else if lanes.scalar.is_quarter() {
            for (pair, selector) in parts.chunks(2).zip(["0x4140", "0x4342"]) {
                let spread = self.computed("prmt.b32", Scalar::U32, &[word, "0", selector]);
                self.emit("mov.b32", &[&braced(pair), &spread]);
            }
        }
    }
}
