//! Source lines in PTX, by which Nsight Compute and compute-sanitizer name the user's own file and line.

use crate::ir::Origin;
use crate::source::Source;
use crate::targets::Text;

/// Puts a `.loc` before each statement of `body`, and adds to `header` a `.file` for each file that those name.
pub(super) fn mark(body: &mut Text, source: &Source, header: &mut Text) {
    let mut files = Vec::new();
    body.head_each_statement(|origin| {
        let file = source.file(origin.span);
        let known = files.iter().position(|&known| known == file);
        let number = 1 + known.unwrap_or(files.len());
        if known.is_none() {
            files.push(file);
        }
        // Line 0 is for what no line of the source asked for.
        let (line, column) = if origin == Origin::default() { (0, 0) } else { source.position(origin.span) };
        format!(".loc {number} {line} {column}")
    });
    for (number, file) in (1..).zip(files) {
        header.line(format!(".file {number} \"{}\"", printable(file)));
    }
}

/// `file` as the inside of a string. ptxas takes ASCII only, and has no escapes.
fn printable(file: &str) -> String {
    let replace = |character| match character {
        '\\' => '/',
        ' '..='~' if character != '"' => character,
        _ => '_',
    };
    file.chars().map(replace).collect()
}
