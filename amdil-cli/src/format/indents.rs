//! How deep each line is indented.
//!
//! A line is one step deeper than the line that opened its innermost bracket, however many that one opened. A statement
//! that goes on over several lines has the later ones one step deeper again.

use amdil_core::source::TokenKind;

use super::lines::{Line, Piece, code};

/// A bracket that is open.
struct Bracket {
    holds: Holds,
    /// That of the line which closes it.
    depth: usize,
    /// The depth of the first line of the statement that it is in.
    statement_depth: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Holds {
    Statements,
    /// Entries whose lines end with commas.
    List,
    /// A kernel's, between `<` and `>`.
    Generics,
}

/// Whether a line that starts with `first` goes on with the statement or the entry that has come as far as `last`.
fn continues(last: &Piece, first: &Piece, is_among_statements: bool) -> bool {
    // These two can also end a type, and start an attribute.
    let is_open_ended = last.is_operator() && !last.text.ends_with('>');
    let leans_back = first.is_operator() && (is_among_statements || last.text != ",") && !first.text.starts_with('#');
    !last.is(TokenKind::Open) && (is_open_ended || leans_back || (is_among_statements && last.text == ","))
}

#[derive(Default)]
struct Nesting<'a> {
    open: Vec<Bracket>,
    /// The latest two pieces of code, the very latest last.
    recent: [Option<&'a Piece<'a>>; 2],
    statement_depth: usize,
    /// Whether a brace would now start the list of a `STRUCT` or a `USE`.
    starts_list: bool,
    /// Within a kernel or a `DEF`, where those two words are names, how many brackets are open round it.
    body_nesting: Option<usize>,
}

impl<'a> Nesting<'a> {
    fn innermost(&self) -> Holds {
        self.open.last().map_or(Holds::Statements, |bracket| bracket.holds)
    }

    fn closes(&self, piece: &Piece) -> bool {
        piece.is(TokenKind::Close) || (piece.text == ">" && self.innermost() == Holds::Generics)
    }

    /// The depth of a line whose code starts with `first`.
    fn start_line(&mut self, first: Option<&Piece>) -> usize {
        let (inside, holds) = (self.open.last().map_or(0, |bracket| bracket.depth + 1), self.innermost());
        match (self.recent[1], first) {
            (_, Some(first)) if self.closes(first) => inside - 1,
            _ if holds == Holds::Generics => inside,
            (Some(last), Some(first)) if continues(last, first, holds == Holds::Statements) => inside + 1,
            _ => {
                self.statement_depth = inside;
                inside
            }
        }
    }

    /// Goes past `piece`, which is on a line of this `depth`.
    fn pass(&mut self, piece: &'a Piece<'a>, depth: usize) {
        let is_one_of = |it: &Piece, words: &[&str]| words.iter().any(|word| it.text.eq_ignore_ascii_case(word));
        let statement_depth = self.statement_depth;
        if piece.text == "{" && !self.starts_list {
            self.open.push(Bracket { holds: Holds::Statements, depth: statement_depth, statement_depth });
        } else if piece.is(TokenKind::Open) {
            self.open.push(Bracket { holds: Holds::List, depth, statement_depth });
        } else if piece.text == "<" && self.recent[0].is_some_and(|it| is_one_of(it, &["fn"])) {
            self.open.push(Bracket { holds: Holds::Generics, depth, statement_depth });
        } else if self.closes(piece) {
            // Unlike a true bracket, a `<` may never be closed.
            while piece.is(TokenKind::Close) && self.innermost() == Holds::Generics {
                self.open.pop();
            }
            self.statement_depth = self.open.pop().expect("the brackets are balanced").statement_depth;
        }
        if is_one_of(piece, &["fn", "DEF"]) && self.body_nesting.is_none() {
            (self.body_nesting, self.starts_list) = (Some(self.open.len()), false);
        } else if piece.text == "}" && self.body_nesting >= Some(self.open.len()) {
            self.body_nesting = None;
        }
        self.starts_list |= self.body_nesting.is_none() && is_one_of(piece, &["STRUCT", "USE"]);
        self.recent = [self.recent[1], Some(piece)];
    }
}

pub fn depths(lines: &[Line]) -> Vec<usize> {
    let mut nesting = Nesting::default();
    let mut depths = Vec::new();
    for line in lines {
        let depth = nesting.start_line(code(line).next());
        code(line).for_each(|piece| nesting.pass(piece, depth));
        depths.push(depth);
    }
    depths
}
