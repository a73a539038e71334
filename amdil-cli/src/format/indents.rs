//! How deep each line is indented.
//!
//! A line is one step deeper than the line that opened its innermost bracket, however many that one opened. A statement
//! that goes on over several lines has the later ones one step deeper again.

use amdil_core::source::TokenKind;

use super::lines::{Line, Piece, code};

/// A bracket that is open.
struct Bracket {
    /// That of the line which closes it.
    depth: usize,
    /// Whether it holds statements, and not a list whose lines end with commas.
    has_statements: bool,
    /// The depth of the first line of the statement that it is in.
    statement_depth: usize,
}

/// Whether a line that starts with `first` goes on with the statement or the entry that has come as far as `last`.
fn continues(last: &Piece, first: &Piece, is_among_statements: bool) -> bool {
    // These two can also end a type, and start an attribute.
    let is_open_ended = last.is_operator() && !last.text.ends_with('>');
    let leans_back = first.is_operator() && (is_among_statements || last.text != ",") && !first.text.starts_with('#');
    !last.is(TokenKind::Open) && (is_open_ended || leans_back || (is_among_statements && last.text == ","))
}

pub fn depths(lines: &[Line]) -> Vec<usize> {
    let (mut open, mut depths) = (Vec::<Bracket>::new(), Vec::new());
    let (mut last, mut statement_depth, mut starts_list) = (None::<&Piece>, 0, false);
    for line in lines {
        let inside = open.last().map_or(0, |bracket| bracket.depth + 1);
        let is_among_statements = open.last().is_none_or(|bracket| bracket.has_statements);
        let depth = match (last, code(line).next()) {
            (_, Some(first)) if first.is(TokenKind::Close) => inside - 1,
            (Some(last), Some(first)) if continues(last, first, is_among_statements) => inside + 1,
            _ => {
                statement_depth = inside;
                inside
            }
        };
        depths.push(depth);

        for piece in code(line) {
            if piece.is(TokenKind::Open) {
                let has_statements = piece.text == "{" && !starts_list;
                open.push(Bracket {
                    depth: if has_statements { statement_depth } else { depth },
                    has_statements,
                    statement_depth,
                });
            } else if piece.is(TokenKind::Close) {
                statement_depth = open.pop().expect("the brackets are balanced").statement_depth;
            }
            let is_one_of = |words: &[&str]| words.iter().any(|word| piece.text.eq_ignore_ascii_case(word));
            starts_list = is_one_of(&["STRUCT", "USE"]) || (starts_list && !is_one_of(&["fn", "DEF"]));
            last = Some(piece);
        }
    }
    depths
}
