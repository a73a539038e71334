//! Kernel source as a flat list of tokens with positions: the one input of the parser, whether it came from
//! a macro, a file or a string.

mod embed;
mod lex;

use std::ops::Range;

pub use lex::first_piece;

use crate::limits;

/// A run of tokens in a [`Source`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Span {
    /// The first token.
    pub start: u32,
    /// One past the last token.
    pub end: u32,
}

impl Span {
    /// The one token with this number.
    pub fn at(token: usize) -> Span {
        Span { start: token as u32, end: token as u32 + 1 }
    }

    /// From its own start to the end of `last`.
    pub fn to(self, last: Span) -> Span {
        Span { start: self.start, end: last.end }
    }

    /// The indexes of its tokens.
    pub fn tokens(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// What sort of token this is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TokenKind {
    /// A name or keyword.
    Word,
    /// A number or a string, as written.
    Literal,
    /// One mark of punctuation.
    Mark,
    /// A mark that touches the next one, as the `<` of `<=` does.
    JoinedMark,
    /// `(`, `[` or `{`.
    Open,
    /// `)`, `]` or `}`.
    Close,
}

#[derive(Clone, Debug)]
pub(crate) struct Token {
    pub kind: TokenKind,
    text: Range<usize>,
    pub line: u32,
    column: u32,
    /// The index of the token after this one, or after the whole group that it opens.
    pub next: usize,
}

/// Text that cannot be split into tokens.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceError {
    /// The file, line and column.
    pub place: String,
    /// The cause.
    pub problem: String,
}

impl std::fmt::Display for SourceError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}: {}", self.place, self.problem)
    }
}

/// The tokens of one block of kernels. Brackets are balanced.
#[derive(Clone, Debug)]
pub struct Source {
    /// Each file's first token and name. The first starts at 0.
    files: Vec<(usize, String)>,
    spellings: String,
    pub(crate) tokens: Vec<Token>,
}

/// Collects tokens into a [`Source`].
#[derive(Debug)]
pub struct SourceBuilder {
    source: Source,
    open: Vec<usize>,
}

impl SourceBuilder {
    /// Starts the source of `file`, a name that appears in messages.
    pub fn new(file: &str) -> SourceBuilder {
        let source = Source { files: vec![(0, file.to_owned())], spellings: String::new(), tokens: Vec::new() };
        SourceBuilder { source, open: Vec::new() }
    }

    /// Makes the tokens from here on those of `file`.
    pub fn enter(&mut self, file: &str) {
        if self.source.files.last().is_none_or(|(_, current)| current != file) {
            self.source.files.push((self.source.tokens.len(), file.to_owned()));
        }
    }

    /// Adds all the tokens of `other`, with their files.
    pub fn append(&mut self, other: &Source) -> Result<(), SourceError> {
        for (index, token) in other.tokens.iter().enumerate() {
            self.enter(other.file(Span::at(index)));
            self.push(token.kind, other.text(index), token.line, token.column)?;
        }
        Ok(())
    }

    /// Adds a token. Lines and columns count from 1.
    pub fn push(&mut self, kind: TokenKind, text: &str, line: u32, column: u32) -> Result<(), SourceError> {
        let index = self.source.tokens.len();
        let problem = match kind {
            _ if index == limits::TOKENS => Some(format!("the source has more than {} tokens", limits::TOKENS)),
            TokenKind::Open if self.open.len() == 2 * limits::NESTING => Some(crate::diagnostic::too_deep()),
            TokenKind::Open => {
                self.open.push(index);
                None
            }
            TokenKind::Close => self.close(text, index),
            _ => None,
        };
        if let Some(problem) = problem {
            return Err(self.error(line, column, &problem));
        }
        let start = self.source.spellings.len();
        self.source.spellings.push_str(text);
        self.source.tokens.push(Token { kind, text: start..start + text.len(), line, column, next: index + 1 });
        Ok(())
    }

    fn close(&mut self, text: &str, index: usize) -> Option<String> {
        let Some(open) = self.open.pop() else {
            return Some(format!("this `{text}` closes nothing"));
        };
        self.source.tokens[open].next = index + 1;
        match (self.source.text(open), text) {
            ("(", ")") | ("[", "]") | ("{", "}") => None,
            (opener, _) => {
                Some(format!("this `{text}` does not close the `{opener}` of line {}", self.source.tokens[open].line))
            }
        }
    }

    fn error(&self, line: u32, column: u32, problem: &str) -> SourceError {
        let file = self.source.file(Span::at(self.source.tokens.len()));
        SourceError { place: format!("{file}:{line}:{column}"), problem: problem.to_owned() }
    }

    /// The finished source.
    pub fn finish(self) -> Result<Source, SourceError> {
        let Some(&open) = self.open.last() else { return Ok(self.source) };
        let (line, column) = self.source.position(Span::at(open));
        Err(self.error(line, column, &format!("this `{}` is never closed", self.source.text(open))))
    }
}

impl Source {
    /// The tokens of each file's name and text in turn, as one block.
    pub fn from_files(files: &[(&str, &str)]) -> Result<Source, SourceError> {
        if let [(file, text)] = files {
            return Source::from_text(file, text);
        }
        let mut builder = SourceBuilder::new("");
        for (file, text) in files {
            builder.append(&Source::from_text(file, text)?)?;
        }
        builder.finish()
    }

    /// The name of the file in which `span` starts, for messages.
    pub fn file(&self, span: Span) -> &str {
        &self.files[self.files.partition_point(|&(first, _)| first <= span.start as usize) - 1].1
    }

    /// The text of all its tokens, with nothing between them.
    pub fn spellings(&self) -> &str {
        &self.spellings
    }

    /// How many tokens it has.
    pub fn token_count(&self) -> usize {
        self.tokens.len()
    }

    /// What sort of token this is.
    pub fn kind(&self, token: usize) -> TokenKind {
        self.tokens[token].kind
    }

    /// The spelling of one token; empty past the end.
    pub fn text(&self, token: usize) -> &str {
        match self.tokens.get(token) {
            Some(token) => &self.spellings[token.text.start..token.text.end],
            None => "",
        }
    }

    /// The line and column at which `span` starts.
    pub fn position(&self, span: Span) -> (u32, u32) {
        let token = self.tokens.get(span.start as usize).or(self.tokens.last());
        token.map_or((1, 1), |token| (token.line, token.column))
    }

    /// The tokens of `span` on one line, spaced as they were written.
    pub fn spelling(&self, span: Span) -> String {
        let mut out = String::new();
        for index in span.start as usize..self.tokens.len().min(span.end as usize) {
            if !out.is_empty() {
                out.push_str(self.gap_before(index));
            }
            out.push_str(self.text(index));
        }
        out
    }

    /// All the tokens of the line on which `span` starts.
    pub fn whole_line(&self, span: Span) -> Span {
        let (start, own) = (span.start as usize, (self.file(span), self.position(span).0));
        let is_on_line = |index: &usize| (self.file(Span::at(*index)), self.tokens[*index].line) == own;
        let before = (0..start).rev().take_while(is_on_line).count();
        let from_start = (start..self.tokens.len()).take_while(is_on_line).count();
        Span { start: (start - before) as u32, end: (start + from_start) as u32 }
    }

    /// The tokens of `span` as text that Rust's lexer splits the same way.
    pub fn rust_text(&self, span: Span) -> String {
        let gap = |index: usize| if self.tokens[index].kind == TokenKind::JoinedMark { "" } else { " " };
        span.tokens().flat_map(|index| [self.text(index), gap(index)]).collect()
    }

    fn gap_before(&self, index: usize) -> &'static str {
        const SPACES: &str = "                ";
        let (Some(before), Some(token)) = (self.tokens.get(index.wrapping_sub(1)), self.tokens.get(index)) else {
            return "";
        };
        let end = before.column as usize + self.text(index - 1).chars().count();
        match (token.column as usize).checked_sub(end) {
            _ if before.kind == TokenKind::JoinedMark => "",
            Some(gap) if before.line == token.line && gap <= SPACES.len() => &SPACES[..gap],
            _ => " ",
        }
    }

    /// The first line of `span`, split into what comes before it, the span, and what comes after.
    pub(crate) fn line_around(&self, span: Span) -> (String, String, String) {
        const REACH: usize = 40;
        let start = (span.start as usize).min(self.tokens.len().saturating_sub(1));
        let line = self.position(span).0;
        let on_line = |index: &usize| self.tokens.get(*index).is_some_and(|token| token.line == line);
        let first = start - (0..start).rev().take(REACH).take_while(on_line).count();
        let last = start + (start..).take(REACH).take_while(on_line).count();
        let end = (span.end as usize).clamp(start, last);
        let piece = |start: usize, end: usize| self.spelling(Span { start: start as u32, end: end as u32 });
        let gap = |index: usize, wanted: bool| if wanted { self.gap_before(index) } else { "" };
        let before = piece(first, start) + gap(start, first < start);
        (before, piece(start, end), gap(end, end < last).to_owned() + &piece(end, last))
    }
}
