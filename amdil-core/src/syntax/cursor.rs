//! The parser's place among the tokens, and the steps that every rule takes.

use super::Name;
use crate::diagnostic::{Diagnostic, Diagnostics, too_deep};
use crate::limits;
use crate::source::{Source, Span, TokenKind};

pub(super) type Parsed<T> = Result<T, Box<Diagnostic>>;

pub(super) struct Parser<'s, 'e> {
    pub source: &'s Source,
    /// The spelling of each token. Macros are built unoptimised, where finding one in `source` is slow.
    pub spellings: &'e [&'s str],
    pub errors: &'e mut Diagnostics,
    /// The next token.
    pub at: usize,
    /// The closing token of the group being read.
    pub end: usize,
    /// The `DEF`s of each enclosing block. Only their names tell a call from an instruction with a slot.
    pub defs: Vec<std::collections::HashSet<&'s str>>,
    /// The parameters of the enclosing `DEF`s, any of which may be a `DEF` too.
    pub parameters: Vec<&'s str>,
    pub depth: usize,
}

impl<'s> Parser<'s, '_> {
    pub fn is_done(&self) -> bool {
        self.at >= self.end
    }

    pub fn kind(&self) -> Option<TokenKind> {
        if self.is_done() { None } else { Some(self.source.tokens[self.at].kind) }
    }

    /// The spelling of the token `ahead` after the next; empty past the end of the group.
    pub fn peek(&self, ahead: usize) -> &'s str {
        if self.at + ahead < self.end { self.spellings[self.at + ahead] } else { "" }
    }

    pub fn since(&self, start: usize) -> Span {
        Span { start: start as u32, end: self.at as u32 }
    }

    /// Steps over one token, or a whole bracketed group.
    pub fn skip(&mut self) {
        self.at = self.source.tokens[self.at].next;
    }

    /// Whether the next token is the first of its line.
    pub fn starts_line(&self) -> bool {
        let line = |index: usize| self.source.tokens.get(index).map(|token| token.line);
        line(self.at) != line(self.at.wrapping_sub(1))
    }

    /// Whether the next marks spell `marks`.
    pub fn sees(&self, marks: &str) -> bool {
        match (marks.as_bytes(), self.peek(0).as_bytes()) {
            ([mark], [next]) => *mark == *next,
            ([first, second], [next]) if *first == *next => {
                self.kind() == Some(TokenKind::JoinedMark) && self.peek(1).as_bytes() == [*second]
            }
            _ => false,
        }
    }

    pub fn eat(&mut self, marks: &str) -> bool {
        let found = self.sees(marks);
        self.at += if found { marks.len() } else { 0 };
        found
    }

    pub fn expect(&mut self, marks: &str) -> Parsed<()> {
        if self.eat(marks) { Ok(()) } else { Err(self.expected(&format!("`{marks}`"))) }
    }

    pub fn sees_keyword(&self, keyword: &str) -> bool {
        self.peek(0).eq_ignore_ascii_case(keyword)
    }

    pub fn eat_keyword(&mut self, keyword: &str) -> bool {
        let found = self.sees_keyword(keyword);
        self.at += usize::from(found);
        found
    }

    pub fn expect_keyword(&mut self, keyword: &str) -> Parsed<()> {
        if self.eat_keyword(keyword) { Ok(()) } else { Err(self.expected(&format!("`{keyword}`"))) }
    }

    pub fn name_at(&self, token: usize) -> Name<'s> {
        let text = self.spellings[token];
        Name { text: text.strip_prefix("r#").unwrap_or(text), span: Span::at(token) }
    }

    pub fn name(&mut self, what: &str) -> Parsed<Name<'s>> {
        if self.kind() != Some(TokenKind::Word) {
            return Err(self.expected(what));
        }
        self.at += 1;
        Ok(self.name_at(self.at - 1))
    }

    pub fn expected(&self, what: &str) -> Box<Diagnostic> {
        let (token, message) = if self.is_done() {
            let last = self.at.saturating_sub(1);
            (last, format!("expected {what} after `{}`", self.source.text(last)))
        } else {
            (self.at, format!("expected {what}, found `{}`", self.peek(0)))
        };
        Box::new(Diagnostic::new(Span::at(token), message))
    }

    /// Goes one level deeper. The caller restores `depth`.
    pub fn descend(&mut self) -> Parsed<()> {
        self.depth += 1;
        if self.depth > limits::NESTING {
            return Err(Box::new(Diagnostic::new(Span::at(self.at.min(self.end - 1)), too_deep())));
        }
        Ok(())
    }

    /// Reads all of the group that `open` starts with `inside`, and ends up after it even on an error.
    pub fn group<T>(&mut self, open: &str, inside: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.peek(0) != open || self.kind() != Some(TokenKind::Open) {
            return Err(self.expected(&format!("`{open}`")));
        }
        let (end, depth, after) = (self.end, self.depth, self.source.tokens[self.at].next);
        let result = self.descend().and_then(|()| {
            (self.at, self.end) = (self.at + 1, after - 1);
            let value = inside(self)?;
            if self.is_done() { Ok(value) } else { Err(self.expected(&format!("`{}`", self.source.text(self.end)))) }
        });
        (self.at, self.end, self.depth) = (after, end, depth);
        result
    }

    /// Reads a bracketed list with commas between its items.
    pub fn list<T>(&mut self, open: &str, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        self.group(open, |parser| {
            let mut items = Vec::new();
            while !parser.is_done() {
                items.push(item(parser)?);
                if !parser.is_done() {
                    parser.expect(",")?;
                }
            }
            Ok(items)
        })
    }

    /// Reads one or more items with commas between them.
    pub fn separated<T>(&mut self, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }
}
