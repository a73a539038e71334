//! `RAW`: a line of a target's own language, with statements that do the same on any other.

use super::expander::{Expander, Outcome};
use super::operands::Content;
use crate::ir::{Action, Language, Native};
use crate::print::Format;
use crate::syntax::{Expr, Statement};

impl<'m> Expander<'m, '_> {
    pub fn raw(
        &mut self,
        language: Language,
        format: &Format,
        values: &'m [Expr<'m>],
        fallback: &'m [Statement<'m>],
    ) -> Outcome<()> {
        _ = self.require_unsafe(self.origin.span, "`RAW`");
        let fallback = self.without_exit(fallback, "the fallback of `RAW`");
        // After the fallback, so that an `R` register which it writes has its type.
        let operands = self.sources(values).and_then(|sources| {
            let operand = |source: &super::operands::Source| {
                self.require_width(source, 1, "an operand of `RAW` has")?;
                if matches!(source.content, Content::Place(place) if place.negated) {
                    return self.fail(source.span, "an operand of `RAW` cannot be negated");
                }
                let scalar = self.common_type(std::slice::from_ref(source), None)?;
                self.operand(source, scalar, 1)
            };
            sources.iter().map(operand).collect()
        });
        let form = Box::new(Native::Raw { language, format: format.clone(), operands: operands.unwrap_or_default() });
        self.emit(Action::Native { form, fallback });
        Ok(())
    }
}
