//! Text as lines of pieces.

use amdil_core::source::{self, TokenKind};

/// These always stand between two operands. Others, such as `-`, `&` and `<`, may not, and keep the spaces that they have.
pub const BINARY_OPERATORS: [&str; 13] = ["=", "==", "!=", "<=", ">=", "&&", "||", "+", "*", "/", "%", "^", "<<"];

/// A token or a comment. Marks that touch are one piece, as `<=` is, but a comma or a semicolon stands alone.
pub struct Piece<'a> {
    pub text: &'a str,
    /// A comment has none.
    pub kind: Option<TokenKind>,
    /// The blank characters before it on its line.
    pub gap: usize,
}

/// A string or a comment that goes on over several lines of the text is in one of these.
pub type Line<'a> = Vec<Piece<'a>>;

impl Piece<'_> {
    pub fn is(&self, kind: TokenKind) -> bool {
        self.kind == Some(kind)
    }

    pub fn is_separator(&self) -> bool {
        [",", ";"].contains(&self.text)
    }

    pub fn is_operator(&self) -> bool {
        self.is(TokenKind::Mark) && !self.is_separator()
    }

    /// Whether the `next` mark is a part of it, and does not start an operand.
    fn goes_on_with(&self, next: &Piece) -> bool {
        let is_whole = self.text == ":" || BINARY_OPERATORS.contains(&self.text);
        let starts_operand = is_whole && ["-", "!", "&", "|"].contains(&next.text);
        next.gap == 0 && self.is_operator() && next.is_operator() && !starts_operand
    }
}

/// The pieces of `line` but for its comments.
pub fn code<'a>(line: &'a Line<'a>) -> impl DoubleEndedIterator<Item = &'a Piece<'a>> {
    line.iter().filter(|piece| piece.kind.is_some())
}

/// The lines of `text`. No blank one is first, is last, follows another, or lies next to the inside of a bracket.
pub fn split(text: &str) -> Vec<Line<'_>> {
    let mut kept: Vec<Line> = Vec::new();
    let mut follows_blank = false;
    for line in all_lines(text) {
        let Some(first) = line.first() else {
            follows_blank = true;
            continue;
        };
        let is_at_start = kept.last().is_none_or(|last| last.last().is_some_and(|piece| piece.is(TokenKind::Open)));
        if std::mem::take(&mut follows_blank) && !is_at_start && !first.is(TokenKind::Close) {
            kept.push(Line::new());
        }
        kept.push(line);
    }
    kept
}

fn all_lines(text: &str) -> Vec<Line<'_>> {
    let (mut lines, mut line, mut gap, mut at) = (Vec::new(), Line::new(), 0, 0);
    while at < text.len() {
        let (kind, length) = source::first_piece(&text[at..]).expect("the text has been read once");
        let kind = kind.map(|kind| if kind == TokenKind::JoinedMark { TokenKind::Mark } else { kind });
        let piece = Piece { text: &text[at..at + length], kind, gap };
        at += length;
        match line.last_mut() {
            _ if piece.text == "\r" && text[at..].starts_with('\n') => {}
            _ if ["\n", "\r"].contains(&piece.text) => lines.push(std::mem::take(&mut line)),
            _ if piece.text.trim().is_empty() => {}
            Some(last) if last.goes_on_with(&piece) => {
                last.text = &text[at - length - last.text.len()..at];
            }
            // A doc comment is a token, and in Markdown the spaces at its end have a meaning.
            _ if piece.text.starts_with("///") => line.push(piece),
            _ => line.push(Piece { text: piece.text.trim_end(), ..piece }),
        }
        gap = if text[at - length..at].trim().is_empty() { gap + 1 } else { 0 };
    }
    lines.push(line);
    lines
}
