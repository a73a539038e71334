//! A finished module, as bytes and as assembly.

use std::collections::HashMap;

use amdil_core::ir::Origin;
use amdil_core::source::Source;
use amdil_core::targets::{Code, Payload, Text};

use crate::instruction::{Id, Instruction};

/// SPIR-V 1.5.
const VERSION: u32 = 0x0001_0500;

pub struct Finished {
    /// Each with the statement that it comes from.
    pub instructions: Vec<(Origin, Instruction)>,
    pub last_id: Id,
    pub entry: String,
    pub names: HashMap<Id, String>,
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
        // The first 0 is for a generator that Khronos has given no number.
        let mut words = vec![spirv::MAGIC_NUMBER, VERSION, 0, self.last_id + 1, 0];
        self.instructions.iter().for_each(|(_, instruction)| instruction.encode(&mut words));
        let bytes = words.into_iter().flat_map(u32::to_ne_bytes).collect();
        Ok(Payload::Binary { bytes, option: None })
    }

    fn listing(&self, source: &Source) -> String {
        let mut text = Text::default();
        text.comment = ";";
        for (origin, instruction) in &self.instructions {
            text.origin = *origin;
            text.line(self.with_names(&instruction.to_string()));
        }
        text.listing(source)
    }
}
