//! Tokens as one string, which is how a macro hands a kernel to the run time.
//!
//! A record is `kind line column length text`, with no separator after the text. One string literal costs
//! rustc far less than an array with an entry for each token. Where a block has several files, a record of one more
//! kind names each.

use std::fmt::Write;

use super::{Source, SourceBuilder, SourceError, Span, TokenKind};

const KINDS: [TokenKind; 6] =
    [TokenKind::Word, TokenKind::Literal, TokenKind::Mark, TokenKind::JoinedMark, TokenKind::Open, TokenKind::Close];

impl Source {
    /// The tokens of `spans`, in the form that [`Source::from_embedded`] reads.
    pub fn embed(&self, spans: impl IntoIterator<Item = Span>) -> String {
        self.embed_naming(spans, (self.files.len() == 1).then_some(self.file(Span::default())))
    }

    /// The same for a reader that takes tokens to be of `known_file` until it is told another.
    pub fn embed_naming<'a>(
        &'a self,
        spans: impl IntoIterator<Item = Span>,
        mut known_file: Option<&'a str>,
    ) -> String {
        let mut out = String::new();
        for index in spans.into_iter().flat_map(Span::tokens) {
            let file = self.file(Span::at(index));
            if known_file.replace(file) != Some(file) {
                let _ = write!(out, "{} 0 0 {} {file}", KINDS.len(), file.len());
            }
            let (token, text) = (&self.tokens[index], self.text(index));
            let _ = write!(out, "{} {} {} {} {text}", token.kind as u8, token.line, token.column, text.len());
        }
        out
    }

    /// Reads what [`Source::embed`] wrote.
    pub fn from_embedded(file: &str, mut records: &str) -> Result<Source, SourceError> {
        let mut builder = SourceBuilder::new(file);
        while !records.is_empty() {
            let (kind, text, line, column) =
                next_record(&mut records).ok_or_else(|| builder.error(1, 1, "the embedded tokens are damaged"))?;
            match KINDS.get(kind) {
                Some(&kind) => builder.push(kind, text, line, column)?,
                None => builder.enter(text),
            }
        }
        builder.finish()
    }
}

fn next_record<'a>(records: &mut &'a str) -> Option<(usize, &'a str, u32, u32)> {
    let mut fields = records.splitn(5, ' ');
    let mut number = || fields.next()?.parse::<u32>().ok();
    let (kind, line, column, length) = (number()?, number()?, number()?, number()?);
    let (text, rest) = fields.next()?.split_at_checked(length as usize)?;
    *records = rest;
    Some((kind as usize, text, line, column))
}
