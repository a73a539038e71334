//! Splits a kernel file into the tokens that rustc would hand to the macro.
//!
//! Inside a macro, `proc_macro`'s own lexer gives every token of a string the same position, so an error in
//! an included file could not name its line.

use unicode_ident::{is_xid_continue, is_xid_start};

use super::{Source, SourceBuilder, SourceError, TokenKind};
use crate::limits;

const MARKS: &str = "!#$%&*+,-./:;<=>?@^|~'";

impl Source {
    /// Reads the text of a kernel file. `file` names it in messages.
    pub fn from_text(file: &str, text: &str) -> Result<Source, SourceError> {
        Source::from_text_at(file, text, 1, 1)
    }

    /// The same for a part of `file` that starts at this line and column, which count from 1.
    pub fn from_text_at(file: &str, text: &str, line: u32, column: u32) -> Result<Source, SourceError> {
        let builder = SourceBuilder::new(file);
        if text.len() > limits::SOURCE_BYTES {
            return Err(builder.error(
                line,
                column,
                &format!("the source is longer than {} bytes", limits::SOURCE_BYTES),
            ));
        }
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
        let mut lexer = Lexer { builder, rest: &text, line, column };
        while !lexer.rest.is_empty() {
            lexer.piece()?;
        }
        lexer.builder.finish()
    }
}

struct Lexer<'a> {
    builder: SourceBuilder,
    rest: &'a str,
    line: u32,
    column: u32,
}

/// The kind of the token with which `text` starts, and its bytes. A comment or one blank character has no kind.
///
/// The error says what is wrong there.
pub fn first_piece(text: &str) -> Result<(Option<TokenKind>, usize), String> {
    let Some(first) = text.chars().next() else { return Ok((None, 0)) };
    let closed = |length: Option<usize>, what: &str| length.ok_or_else(|| format!("this {what} is never closed"));
    Ok(match first {
        _ if first.is_whitespace() => (None, first.len_utf8()),
        '/' if text.starts_with("//") => (None, text.find(['\n', '\r']).unwrap_or(text.len())),
        '/' if text.starts_with("/*") => (None, closed(block_comment_length(text), "comment")?),
        '"' => (Some(TokenKind::Literal), closed(string_length(text), "string")?),
        'r' if text[1..].trim_start_matches('#').starts_with('"') => {
            (Some(TokenKind::Literal), closed(raw_string_length(text), "string")?)
        }
        'r' if text.starts_with("r#") => (Some(TokenKind::Word), 2 + word_length(&text[2..])),
        '0'..='9' => (Some(TokenKind::Literal), number_length(text)),
        '(' | '[' | '{' => (Some(TokenKind::Open), 1),
        ')' | ']' | '}' => (Some(TokenKind::Close), 1),
        _ if first == '_' || is_xid_start(first) => (Some(TokenKind::Word), word_length(text)),
        _ if MARKS.contains(first) => {
            let joined = text[1..].starts_with(|next| MARKS.contains(next));
            (Some(if joined { TokenKind::JoinedMark } else { TokenKind::Mark }), 1)
        }
        _ => return Err(format!("the character {first:?} (U+{:04X}) cannot stand in a kernel", first as u32)),
    })
}

impl Lexer<'_> {
    fn piece(&mut self) -> Result<(), SourceError> {
        let (kind, length) = first_piece(self.rest).map_err(|it| self.builder.error(self.line, self.column, &it))?;
        let (text, after) = self.rest.split_at(length);
        if let Some(kind) = kind {
            self.builder.push(kind, text, self.line, self.column)?;
        } else if let Some(doc) = text.strip_prefix("///").filter(|doc| !doc.starts_with('/')) {
            self.doc_comment(doc)?;
        }
        for character in text.chars() {
            (self.line, self.column) =
                if character == '\n' { (self.line + 1, 1) } else { (self.line, self.column + 1) };
        }
        self.rest = after;
        Ok(())
    }

    /// It becomes `#[doc = ".."]`, as it does in Rust.
    fn doc_comment(&mut self, doc: &str) -> Result<(), SourceError> {
        use TokenKind::*;
        let doc = format!("{doc:?}");
        for (kind, text) in [(Mark, "#"), (Open, "["), (Word, "doc"), (Mark, "="), (Literal, &doc), (Close, "]")] {
            self.builder.push(kind, text, self.line, self.column)?;
        }
        Ok(())
    }
}

fn word_length(text: &str) -> usize {
    text.find(|c| !is_xid_continue(c)).unwrap_or(text.len())
}

fn number_length(text: &str) -> usize {
    let mut length = word_length(text);
    // In `0..n` and `1.x` the dot is not the number's.
    let is_decimal = text[..length].bytes().all(|byte| byte.is_ascii_digit() || byte == b'_');
    if let Some(fraction) = text[length..].strip_prefix('.')
        && is_decimal
        && !fraction.starts_with(|c| c == '.' || c == '_' || is_xid_start(c))
    {
        length += 1 + word_length(fraction);
    }
    if text[..length].ends_with(['e', 'E']) && !text.starts_with("0x") && text[length..].starts_with(['+', '-']) {
        length += 1 + word_length(&text[length + 1..]);
    }
    length
}

fn string_length(text: &str) -> Option<usize> {
    let mut characters = text.char_indices().skip(1);
    loop {
        match characters.next()? {
            (at, '"') => return Some(at + 1),
            (_, '\\') => _ = characters.next(),
            _ => {}
        }
    }
}

fn raw_string_length(text: &str) -> Option<usize> {
    let (opening, inside) = text.split_once('"')?;
    let closing = opening.replace('r', "\"");
    Some(opening.len() + 1 + inside.find(&closing)? + closing.len())
}

fn block_comment_length(text: &str) -> Option<usize> {
    let (mut depth, mut at) = (1, 2);
    while depth > 0 {
        (depth, at) = match text.as_bytes().get(at..at + 2)? {
            b"/*" => (depth + 1, at + 2),
            b"*/" => (depth - 1, at + 2),
            _ => (depth, at + 1),
        };
    }
    Some(at)
}
