//! The log of a launch that has `PRINT`: how a kernel writes it, and how the host reads it.
//!
//! Word 0 counts the words that have been claimed after it. A line is the number of its `PRINT`, from 1, then
//! `GID`, then each lane, low word first. A line that does not fit is not written, so a 0 ends the log.

use super::{Argument, Lowered, Lowering};
use crate::emit::Emit;
use crate::ir::{Access, Action, Operand, Passing, SlotId, Space};
use crate::print::{Format, HEAD_WORDS, OUTPUT_WORDS, Output, line_words};
use crate::table::{AtomicOp, Op};
use crate::types::{Scalar, Type};

/// The size of a log.
pub const LOG_WORDS: usize = 1 + OUTPUT_WORDS;

/// Each `PRINT`, and the types of its values.
pub(super) type Prints = Vec<(Format, Vec<Type>)>;

impl Lowering<'_> {
    fn log(&mut self) -> SlotId {
        let existing = self
            .arguments
            .iter()
            .find_map(|argument| if let Argument::Log(slot) = argument { Some(*slot) } else { None });
        existing.unwrap_or_else(|| self.own_buffer("log", Space::Buffer(Passing::ReadWrite), Argument::Log))
    }

    pub(super) fn print(&mut self, format: Format, values: Vec<Operand>) {
        let (log, word) = (self.log(), Type::from(Scalar::U32));
        let types: Vec<_> = values.iter().map(Operand::ty).collect();
        let size = line_words(types.iter().copied()) as i128;
        self.prints.push((format, types));
        let counter = |op, old, value| Action::Atomic {
            op,
            old,
            access: Access::fixed(log, 0, 1),
            values: vec![Operand::splat(word, value)],
        };
        let start = self.temporary(word);
        self.emit(counter(AtomicOp::Add, Some(start), size));
        let fits = self.with(Op::Lt, start, (OUTPUT_WORDS as i128 - size + 1).max(0));
        let write = |this: &mut Self| {
            let id = this.global_id();
            let mut words = vec![Operand::splat(word, this.prints.len() as i128)];
            words.extend((0..3).map(|axis| id.lane(axis).into()));
            for value in &values {
                (0..value.ty().lanes).for_each(|lane| words.extend(this.words(value.lane(lane))));
            }
            for (offset, value) in (1..).zip(words) {
                this.emit(Action::Store {
                    access: Access { index: Some(start.into()), ..Access::fixed(log, offset, 1) },
                    value,
                });
            }
        };
        // Holding the count just past the end keeps it from wrapping round to the lines already written.
        self.branch(fits, write, |this| this.emit(counter(AtomicOp::Min, None, LOG_WORDS as i128)));
    }
}

impl Lowered {
    /// Whether a launch needs an [`Argument::Log`].
    pub fn prints(&self) -> bool {
        !self.prints.is_empty()
    }

    /// What a launch printed into `log`, which has [`LOG_WORDS`] and was zero before.
    pub fn read_log(&self, log: &[u32]) -> Output {
        let (mut output, mut rest) = (Output { lines: Vec::new(), is_cut: log[0] as usize > OUTPUT_WORDS }, &log[1..]);
        while let Some(&[number, x, y, z]) = rest.first_chunk::<HEAD_WORDS>()
            && let Some((format, types)) = self.prints.get((number as usize).wrapping_sub(1))
            && let Some((line, after)) = rest.split_at_checked(line_words(types.iter().copied()))
        {
            let mut words = line[HEAD_WORDS..].iter().map(|&word| u64::from(word));
            let mut lane = |scalar: Scalar| {
                (0..scalar.bits()).step_by(32).zip(&mut words).map(|(shift, word)| word << shift).sum()
            };
            output.lines.push((
                [x, y, z],
                format.line(types.iter().map(|ty| (ty.scalar, (0..ty.lanes).map(|_| lane(ty.scalar)).collect()))),
            ));
            rest = after;
        }
        output
    }
}
