//! The errors for words that are not the language's.

use super::Name;
use super::cursor::Parser;
use super::statements::KEYWORDS;
use crate::diagnostic::Diagnostic;
use crate::hints;
use crate::source::{Source, Span};
use crate::table::{INSTRUCTIONS, Instruction};

/// The error for the Rust path at `span`.
pub(crate) fn rust_item_is_invisible(source: &Source, span: Span) -> Diagnostic {
    let (path, name) = (source.spelling(span), source.text(span.end as usize - 1));
    let help = if crate::constant::Constant::named(name).is_some() {
        format!("write `{name}` alone")
    } else {
        format!(
            "declare `{name}` in a block as a `pub CONST` or a `pub STRUCT`, which Rust sees too. \
             Any other block then gets it by `USE {path}`, written outside its kernels"
        )
    };
    Diagnostic::new(span, format!("a kernel cannot see Rust's items, such as `{path}`")).help(help)
}

impl<'s> Parser<'s, '_> {
    pub fn unknown(&self, word: Name<'s>) -> Diagnostic {
        let error = Diagnostic::new(word.span, format!("unknown instruction `{}`", word.text));
        let upper = word.text.to_ascii_uppercase();
        if let Some((row, false)) = upper.strip_prefix("VEC").and_then(Instruction::named) {
            let why = if row.operands.contains(&"in") {
                "carries pass from one lane to the next"
            } else {
                "it takes vectors as it is"
            };
            return error.help(format!("`{}` has no `VEC` form: {why}", row.mnemonic));
        }
        match upper.as_str() {
            "ELSE" => return Diagnostic::new(word.span, "this `ELSE` follows no `IF`"),
            "MEANWHILE" => return Diagnostic::new(word.span, "this `MEANWHILE` follows no `GROUP_MMA`"),
            "USE" => return Diagnostic::new(word.span, "a `USE` stands outside the kernels"),
            _ => {}
        }
        if self.parameters.contains(&word.text) {
            return error.help(format!("if it is a `DEF`, call it as `{}(a, b)`", word.text));
        }
        if let Some(answer) = hints::for_statement(word.text) {
            return error.help(answer);
        }
        let vector_forms =
            INSTRUCTIONS.iter().filter(|row| row.is_lanewise()).map(|row| format!("VEC{}", row.mnemonic));
        let plain = INSTRUCTIONS.iter().map(|row| row.mnemonic).chain(KEYWORDS).map(str::to_owned);
        match plain.chain(vector_forms).find(|mnemonic| hints::is_slip_for(&upper, mnemonic)) {
            Some(meant) => error.help(format!("did you mean `{meant}`?")),
            None => error.suggest(word.text, self.defs.iter().flatten().take(1000)),
        }
    }
}
