//! The spaces within each line.

use amdil_core::source::TokenKind::{Close, Open, Word};
use amdil_core::table::Instruction;

use super::lines::{BINARY_OPERATORS, Line, Piece};

fn is_mnemonic(piece: &Piece) -> bool {
    piece.is(Word) && Instruction::named(piece.text).is_some()
}

/// The spaces between two neighbours on a line. If that `is_import`, its braces are as tight as in Rust's `use`.
fn spaces(before: &Piece, piece: &Piece, is_import: bool) -> usize {
    let either = |test: fn(&Piece) -> bool| test(before) || test(piece);
    if either(|it| it.kind.is_none()) {
        return 1;
    }
    if before.text == "{" && piece.text == "}" {
        return piece.gap.min(1);
    }
    if is_import && (before.text == "{" || piece.text == "}" || (before.text == "::" && piece.text == "{")) {
        return 0;
    }
    let is_colon = piece.text == ":" && !before.is_operator();
    if piece.is_separator() || is_colon || ["(", "["].contains(&before.text) || [")", "]"].contains(&piece.text) {
        return 0;
    }
    let is_spaced = either(|it| ["{", "}"].contains(&it.text) || BINARY_OPERATORS.contains(&it.text));
    if is_spaced || before.is_separator() || before.text == ":" {
        return 1;
    }
    // Two spaces may part two statements.
    piece.gap.min(if is_mnemonic(piece) { 2 } else { 1 })
}

fn joined(pieces: &[Piece]) -> String {
    let (mut text, is_import) = (String::new(), pieces.first().is_some_and(|it| it.text.eq_ignore_ascii_case("USE")));
    for (at, piece) in pieces.iter().enumerate() {
        if at > 0 {
            text += &" ".repeat(spaces(&pieces[at - 1], piece, is_import));
        }
        text += piece.text;
    }
    text
}

/// If `line` is an instruction with operands, the number of its pieces before them: its mnemonic, modifiers and slot.
fn head_len(line: &Line) -> Option<usize> {
    line.first().filter(|first| is_mnemonic(first))?;
    let mut depth = 0;
    for (at, piece) in line.iter().enumerate().skip(1) {
        if depth == 0 && piece.gap > 0 {
            return (piece.kind.is_some() && !piece.is(Close) && spaces(&line[at - 1], piece, false) > 0).then_some(at);
        }
        depth += i32::from(piece.is(Open)) - i32::from(piece.is(Close));
    }
    None
}

/// The text of each line, without its indent.
///
/// The operands of neighbouring instructions are lined up if any of those has more than one space before its own.
pub fn texts(lines: &[Line], depths: &[usize]) -> Vec<String> {
    let described: Vec<_> = lines.iter().zip(depths).map(|(line, &depth)| (line, head_len(line), depth)).collect();
    let mut texts = Vec::new();
    for run in described.chunk_by(|a, b| a.1.is_some() && b.1.is_some() && a.2 == b.2) {
        let halves: Vec<_> = run.iter().map(|&(line, head_len, _)| line.split_at(head_len.unwrap_or(0))).collect();
        let is_lined_up = halves.iter().any(|(head, rest)| !head.is_empty() && rest[0].gap > 1);
        let widest = halves.iter().map(|(head, _)| joined(head).chars().count()).max().unwrap_or(0);
        let width = if is_lined_up { widest } else { 0 };
        texts.extend(halves.iter().map(|&(head, rest)| match head {
            [] => joined(rest),
            _ => format!("{:width$} {}", joined(head), joined(rest)),
        }));
    }
    texts
}
