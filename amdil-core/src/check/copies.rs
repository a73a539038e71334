//! Asynchronous copies from a buffer to LDS.

use super::expander::{Expander, Outcome};
use super::memory::{Modifiers, slot_span};
use crate::ir::{Access, Action, Check, Passing, Space};
use crate::syntax::InstructionUse;
use crate::types::{Scalar, Type};

/// The most batches that a wait may leave unfinished.
const BATCHES: u32 = 32;

impl<'m> Expander<'m, '_> {
    pub fn copy(&mut self, written: &'m InstructionUse<'m>) -> Outcome<Action> {
        let [_, source, from, count] = [0, 1, 2, 3].map(|at| &written.operands[at]);
        let (to, slot, index, elements) = (
            self.access(written, 0, false, true),
            self.slot(source, true, false),
            self.index(from),
            self.integer(count),
        );
        let (to, slot, index, elements) = (to?, slot?, index?, elements?);
        let (lds, buffer) = (&self.program.slots[to.slot.0], &self.program.slots[slot.0]);
        let element = buffer.element;
        if !matches!(lds.space, Space::Lds(_)) {
            return self.fail(slot_span(written), format!("a copy goes to LDS, and `{}` is not", lds.name));
        }
        if [lds, buffer].iter().any(|slot| slot.view.is_some_and(|view| view.is_field)) {
            let help = "`cast` the buffer to words on the host, and declare the structs `IN` LDS of words";
            return self.fail_with(slot_span(written), "a copy cannot move fields of structs", help);
        }
        if lds.element.scalar == Scalar::Bool {
            return self.fail(slot_span(written), "a copy cannot move `bool`s");
        }
        if buffer.space != Space::Buffer(Passing::Read) || element.scalar != lds.element.scalar {
            return self.fail(
                source.span,
                format!(
                    "a copy to `{}` must come from a `&[{}]`, or from one of its vectors",
                    lds.name, lds.element.scalar
                ),
            );
        }
        if !matches!(elements.saturating_mul(element.bytes() as i128), 4 | 8 | 16) {
            return self.fail(count.span, format!("a copy moves 4, 8 or 16 bytes, not {elements} of `{element}`"));
        }
        let lanes = elements as usize * element.lanes;
        let mut from = self.new_access(
            slot,
            index,
            Modifiers { clip: to.clip, aligned: true, unchecked: to.bounds == Check::Waived, ..Modifiers::NONE },
        );
        let mut to = Access { clip: false, aligned: true, ..to };
        self.fill(&mut from, lanes, count.span)?;
        self.fill(&mut to, lanes, count.span)?;
        Ok(Action::Copy { to, from, staging: self.temporary(Type::new(element.scalar.lane(), lanes)) })
    }

    pub fn wait(&mut self, written: &'m InstructionUse<'m>) -> Outcome<Action> {
        self.left_by_wait(written, BATCHES, "batches").map(Action::Wait)
    }
}
