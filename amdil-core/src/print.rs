//! `PRINT`: its text, and its output. The text never reaches a device, which logs only the values' bits.

use std::fmt::{self, Write};
use std::sync::Arc;

use crate::limits;
use crate::types::{Scalar, Type};

/// The most that one launch can print, in 32-bit words. See [`line_words`].
pub const OUTPUT_WORDS: usize = 1 << 18;

/// The words that a line starts with in a device's log: which `PRINT` it is from, and `GID`.
pub const HEAD_WORDS: usize = 4;

/// How much of [`OUTPUT_WORDS`] a line with values of these types takes.
pub fn line_words(types: impl Iterator<Item = Type>) -> usize {
    HEAD_WORDS + types.map(|ty| ty.lanes * ty.scalar.bytes().div_ceil(4)).sum::<usize>()
}

/// The text of a `PRINT`, which its expansions share.
#[derive(Clone, Debug)]
pub struct Format {
    /// Each placeholder, after the text that precedes it.
    pieces: Arc<[(String, Style)]>,
    tail: Arc<str>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Style {
    Display,
    Debug,
    Hex,
}

impl Format {
    /// Reads a Rust string literal with `{}`, `{:?}` and `{:x}` in it.
    pub(crate) fn parse(literal: &str) -> Result<Format, String> {
        let text = unescaped(literal).ok_or("this is not a valid string")?;
        if text.len() > limits::PRINT_BYTES {
            return Err(format!("this text has at most {} bytes", limits::PRINT_BYTES));
        }
        let (mut pieces, mut tail, mut rest) = (Vec::new(), String::new(), text.as_str());
        while let Some(at) = rest.find(['{', '}']) {
            tail.push_str(&rest[..at]);
            rest = &rest[at..];
            let styles = [("{}", Style::Display), ("{:?}", Style::Debug), ("{:x}", Style::Hex)];
            if rest.starts_with("{{") || rest.starts_with("}}") {
                tail.push_str(&rest[..1]);
                rest = &rest[2..];
            } else if let Some((spelling, style)) = styles.into_iter().find(|(spelling, _)| rest.starts_with(spelling))
            {
                pieces.push((std::mem::take(&mut tail), style));
                rest = &rest[spelling.len()..];
            } else {
                return Err("a placeholder is `{}`, `{:?}` or `{:x}`, and a brace is written `{{` or `}}`".into());
            }
        }
        tail.push_str(rest);
        Ok(Format { pieces: pieces.into(), tail: tail.into() })
    }

    /// How many values it takes.
    pub fn placeholders(&self) -> usize {
        self.pieces.len()
    }

    /// The text with `values` as they are in its placeholders.
    pub fn filled(&self, values: impl Iterator<Item = String>) -> String {
        self.pieces.iter().zip(values).map(|((text, _), value)| text.clone() + &value).collect::<String>() + &self.tail
    }

    /// The line for values with these lane types and bits.
    pub fn line(&self, values: impl Iterator<Item = (Scalar, Vec<u64>)>) -> String {
        let mut line = String::new();
        for ((text, style), (scalar, lanes)) in self.pieces.iter().zip(values) {
            let show = |&bits: &u64| match style {
                Style::Hex => format!("{bits:x}"),
                Style::Display if scalar == Scalar::F64 => scalar.float(bits).to_string(),
                Style::Display if scalar == Scalar::F32 || scalar.is_small_float() => {
                    (scalar.float(bits) as f32).to_string()
                }
                _ => scalar.show(bits),
            };
            let shown = lanes.iter().map(show).collect::<Vec<_>>().join(", ");
            _ = if lanes.len() == 1 { write!(line, "{text}{shown}") } else { write!(line, "{text}[{shown}]") };
        }
        line + &self.tail
    }
}

/// The text that a Rust string literal stands for.
pub fn unescaped(literal: &str) -> Option<String> {
    let inside = |text| str::strip_prefix(text, '"').and_then(|text| text.strip_suffix('"'));
    if let Some(raw) = literal.strip_prefix('r') {
        return inside(raw.trim_matches('#')).map(str::to_owned);
    }
    let mut characters = Vec::new();
    rustc_literal_escaper::unescape_str(inside(literal)?, |_, character| match character {
        Err(warning) if !warning.is_fatal() => {}
        character => characters.push(character.ok()),
    });
    characters.into_iter().collect()
}

/// What one launch printed.
#[derive(Debug, Default)]
pub struct Output {
    /// Each line after its work-item's `GID`, those of one work-item in the order that it printed them.
    pub lines: Vec<([u32; 3], String)>,
    /// Whether lines were dropped because there were too many.
    pub is_cut: bool,
}

/// The lines in the order of their work-items, so that every device prints the same.
impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut lines: Vec<_> = self.lines.iter().collect();
        lines.sort_by_key(|&&([x, y, z], _)| [z, y, x]);
        lines.into_iter().try_for_each(|(_, line)| writeln!(f, "{line}"))?;
        if self.is_cut {
            writeln!(f, "[amdil: this launch printed too much, so some lines are missing]")
        } else {
            Ok(())
        }
    }
}
