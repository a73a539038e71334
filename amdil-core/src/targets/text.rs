//! Generated text, the source line behind each line of it, and the names that it uses.

use std::fmt::Write;

use super::{Code, Payload};
use crate::ir::{Origin, Program, RegisterId, SlotId};
use crate::source::Source;

/// A kernel as lines of text.
#[derive(Debug, Default)]
pub struct Text {
    /// The name of the kernel in the text.
    pub entry: String,
    /// What starts a comment.
    pub comment: &'static str,
    /// The statement that the next line comes from.
    pub origin: Origin,
    /// How far the next line is indented in the listing.
    pub depth: usize,
    lines: Vec<Line>,
}

#[derive(Debug)]
struct Line {
    origin: Origin,
    depth: usize,
    text: String,
}

/// A prefix that is unique and is no keyword or macro, then as much of the user's name as is plain ASCII.
fn long_identifier(prefix: String, name: &str, most_bytes: usize) -> String {
    let words = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let mut identifier = words.fold(prefix, |identifier, word| identifier + "_" + word);
    identifier.truncate(most_bytes);
    identifier
}

fn identifier(prefix: String, name: &str) -> String {
    long_identifier(prefix, name, 40)
}

/// A name by which a profiler can tell the variants of a kernel apart, such as `amdil_gemm_f32_16`.
pub(super) fn variant_entry(program: &Program) -> String {
    let mut name = program.name.clone();
    for (_, value) in &program.generics {
        name += &format!(" {value}");
    }
    long_identifier("amdil".into(), &name, 200)
}

/// A name for `register` that any target takes.
pub fn register_name(program: &Program, register: RegisterId) -> String {
    identifier(format!("r{}", register.0), &program.registers[register.0].name)
}

pub(super) fn slot_name(program: &Program, slot: SlotId) -> String {
    identifier(format!("m{}", slot.0), &program.slots[slot.0].name)
}

/// The line and the text of the statement at `origin`, if it is the user's.
pub fn heading(source: &Source, origin: Origin) -> Option<String> {
    let text = (origin != Origin::default())
        .then(|| format!("{}: {}", source.position(origin.span).0, source.spelling(origin.span)))?;
    // ptxas takes ASCII only, and a line break would end the comment.
    Some(
        text.chars()
            .map(|c| if matches!(c, ' '..='~') { c.to_string() } else { c.escape_default().to_string() })
            .collect(),
    )
}

impl Text {
    /// No lines yet, for `program`.
    pub fn new(program: &Program) -> Text {
        let entry = identifier("amdil".into(), &program.name);
        Text { entry, comment: "//", origin: Origin::default(), depth: 0, lines: Vec::new() }
    }

    /// Adds a line.
    pub fn line(&mut self, text: impl Into<String>) {
        self.lines.push(Line { origin: self.origin, depth: self.depth, text: text.into() });
    }

    /// Adds the lines of `other`.
    pub fn append(&mut self, other: Text) {
        self.lines.extend(other.lines);
    }

    /// Puts the line that `heading` gives before the lines of each statement.
    pub(super) fn head_each_statement(&mut self, mut heading: impl FnMut(Origin) -> String) {
        let mut previous = None;
        for line in std::mem::take(&mut self.lines) {
            if previous != Some(line.origin) {
                self.lines.push(Line { text: heading(line.origin), ..line });
            }
            previous = Some(line.origin);
            self.lines.push(line);
        }
    }

    /// The lines with no comments and no indentation.
    pub fn plain(&self) -> String {
        self.lines.iter().flat_map(|line| [&line.text, "\n"]).collect()
    }
}

impl Code for Text {
    fn entry(&self) -> &str {
        &self.entry
    }

    fn payload(&self) -> Result<Payload, String> {
        Ok(Payload::Text(self.plain()))
    }

    fn listing(&self, source: &Source) -> String {
        let mut out = String::new();
        let mut previous = Origin::default();
        for Line { origin, depth, text } in &self.lines {
            let indent = "    ".repeat(*depth);
            if *origin != previous && text != "}" {
                let heading = heading(source, *origin).unwrap_or("end of the work-item".into());
                _ = writeln!(out, "{indent}{} {heading}", self.comment);
            }
            previous = *origin;
            _ = writeln!(out, "{indent}{text}");
        }
        out
    }
}
