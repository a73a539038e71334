//! Generated text, the source line behind each line of it, and the names that it uses.

use std::fmt::Write;

#[cfg(feature = "amd")]
use crate::amd::{metadata::Metadata, vliw::Executable};
use crate::ir::{Origin, Program, RegisterId, SlotId};
use crate::source::Source;

/// A kernel in a target's language.
#[derive(Debug)]
pub struct Code {
    /// The name of the kernel in the code.
    pub entry: String,
    /// What starts a comment.
    pub(super) comment: &'static str,
    lines: Vec<(Origin, usize, String)>,
    pub(super) origin: Origin,
    pub(super) depth: usize,
    /// What stands in place of the lines, if the target is a machine's own code.
    #[cfg(feature = "amd")]
    pub machine: Option<Box<(Metadata, Executable)>>,
}

/// A prefix that is unique and is no keyword or macro, then as much of the user's name as is plain ASCII.
fn identifier(prefix: String, name: &str) -> String {
    let words = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let mut identifier = words.fold(prefix, |identifier, word| identifier + "_" + word);
    identifier.truncate(40);
    identifier
}

pub(super) fn register_name(program: &Program, register: RegisterId) -> String {
    identifier(format!("r{}", register.0), &program.registers[register.0].name)
}

pub(super) fn slot_name(program: &Program, slot: SlotId) -> String {
    identifier(format!("m{}", slot.0), &program.slots[slot.0].name)
}

/// The line and the text of the statement at `origin`, if it is the user's.
fn heading(source: &Source, origin: Origin) -> Option<String> {
    let text = (origin != Origin::default())
        .then(|| format!("{}: {}", source.position(origin.span).0, source.spelling(origin.span)))?;
    // ptxas takes ASCII only, and a line break would end the comment.
    Some(
        text.chars()
            .map(|c| if matches!(c, ' '..='~') { c.to_string() } else { c.escape_default().to_string() })
            .collect(),
    )
}

impl Code {
    pub(super) fn new(program: &Program) -> Code {
        Code {
            entry: identifier("amdil".into(), &program.name),
            comment: "//",
            lines: Vec::new(),
            origin: Origin::default(),
            depth: 0,
            #[cfg(feature = "amd")]
            machine: None,
        }
    }

    #[cfg(feature = "amd")]
    pub(super) fn machine(program: &Program, metadata: Metadata, executable: Executable) -> Code {
        Code { entry: metadata.name.clone(), machine: Some(Box::new((metadata, executable))), ..Code::new(program) }
    }

    pub(super) fn line(&mut self, text: impl Into<String>) {
        self.lines.push((self.origin, self.depth, text.into()));
    }

    pub(super) fn append(&mut self, other: Code) {
        self.lines.extend(other.lines);
    }

    /// What the driver is given. It has no comments, so none of the user's text.
    pub fn text(&self) -> String {
        self.lines.iter().flat_map(|(_, _, text)| [text, "\n"]).collect()
    }

    /// The same code, with each source line in a comment above what it became.
    pub fn listing(&self, source: &Source) -> String {
        #[cfg(feature = "amd")]
        if let Some((_, executable)) = self.machine.as_deref() {
            return executable.listing(|origin| Some(heading(source, origin).unwrap_or("amdil's own".into())));
        }
        let (mut out, mut shown) = (String::new(), Origin::default());
        for (origin, depth, text) in &self.lines {
            let indent = "    ".repeat(*depth);
            if std::mem::replace(&mut shown, *origin) != *origin && text != "}" {
                let heading = heading(source, *origin).unwrap_or("end of the work-item".into());
                let _ = writeln!(out, "{indent}{} {heading}", self.comment);
            }
            let _ = writeln!(out, "{indent}{text}");
        }
        out
    }
}
