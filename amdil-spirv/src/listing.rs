//! A finished module, as bytes and as assembly.

use std::collections::HashMap;

use amdil_core::ir::Origin;
use amdil_core::source::Source;
use amdil_core::targets::{Code, Payload, Text};
use rspirv::binary::{Assemble, Disassemble};
use rspirv::dr;

use crate::module::Id;

pub struct Finished {
    pub module: dr::Module,
    pub entry: String,
    pub names: HashMap<Id, String>,
    /// The statement that each of the module's last instructions comes from.
    pub origins: Vec<Origin>,
}

impl Finished {
    /// `line` with names in place of the numbers that have one.
    fn with_names(&self, line: &str) -> String {
        let name_of = |word: &str| self.names.get(&word.strip_prefix('%')?.parse().ok()?);
        let words = line.split_whitespace().map(|word| name_of(word).map_or(word.into(), |name| format!("%{name}")));
        words.collect::<Vec<_>>().join(" ")
    }
}

impl Code for Finished {
    fn entry(&self) -> &str {
        &self.entry
    }

    fn payload(&self) -> Result<Payload, String> {
        let bytes = self.module.assemble().into_iter().flat_map(u32::to_ne_bytes).collect();
        Ok(Payload::Binary { bytes, option: None })
    }

    fn listing(&self, source: &Source) -> String {
        let assembly = self.module.disassemble();
        let unplaced = std::iter::repeat_n(Origin::default(), assembly.lines().count() - self.origins.len());
        let mut text = Text::default();
        text.comment = ";";
        for (line, origin) in assembly.lines().zip(unplaced.chain(self.origins.iter().copied())) {
            text.origin = origin;
            text.line(self.with_names(line));
        }
        text.listing(source)
    }
}
