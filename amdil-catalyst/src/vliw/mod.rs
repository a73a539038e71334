//! The machine code of Evergreen and Cayman.
//!
//! A program is a list of control-flow words. Some start a clause: fetches, or bundles of ALU instructions that
//! run together in the slots x, y, z, w and, before Cayman, t.

mod coding;
mod formats;
mod listing;
mod opcodes;
pub mod rules;

pub use formats::*;
pub use listing::Tally;
pub use opcodes::*;

use super::Chip;

/// Work-items that run in step.
pub const WAVEFRONT: usize = 64;
/// The slot that only a five-slot chip has.
pub const SLOT_T: usize = 4;
/// The first of the four registers that live only within a clause. A work-item's own are below it.
pub const CLAUSE_REGISTERS: u32 = 124;
/// The registers that the wavefronts of one SIMD share.
pub const SIMD_REGISTERS: u32 = 248;

/// The UAV that holds every buffer, and what AMD's driver binds to read it by the index of a word.
pub mod resource {
    /// The UAV itself.
    pub const UAV: u32 = 11;
    /// Reads through the cache.
    pub const CACHED: u32 = 153;
    /// Reads what the kernel may have written.
    pub const UNCACHED: u32 = 173;
    /// Reads through the cache, by the index of two words.
    pub const CACHED_PAIRS: u32 = 174;
    /// Reads through the cache, by the index of four words.
    pub const CACHED_QUADS: u32 = 175;
    /// Where atomics leave the old values.
    pub const RETURNS: u32 = 165;
}

/// One kernel's instructions.
#[derive(Clone, Debug)]
pub struct Program {
    /// The chip that it is for.
    pub chip: Chip,
    /// The control-flow words in order.
    pub control: Vec<Control>,
}

/// A control-flow word, with its clause if it has one.
#[derive(Clone, Debug)]
pub enum Control {
    /// An ALU clause.
    Alu(Clause, Vec<Bundle>),
    /// A fetch clause.
    Fetch(Flow, Vec<Fetch>),
    /// A branch, a loop or a wait.
    Flow(Flow),
    /// A store or an atomic.
    Write(Write),
    /// A word that only graphics or scratch memory needs. It is kept and listed as it is.
    Other(u64),
}

/// ALU instructions that read together and then write together.
#[derive(Clone, Debug, Default)]
pub struct Bundle {
    /// What is in x, y, z, w and t.
    pub slots: [Option<Alu>; 5],
    /// What a source of [`Place::LITERAL`] picks from by its lane.
    pub literals: Vec<u32>,
}

/// A program, and what the driver sets aside for it.
#[derive(Clone, Debug)]
pub struct Executable {
    /// The instructions.
    pub program: Program,
    /// Registers for each work-item.
    pub registers: u32,
    /// Entries of the stack of masks.
    pub stack: u32,
    /// Bytes of LDS for a group.
    pub lds_bytes: u32,
}

impl Bundle {
    /// Each instruction, with its slot.
    pub fn filled(&self) -> impl Iterator<Item = (usize, &Alu)> {
        self.slots.iter().enumerate().filter_map(|(slot, alu)| Some((slot, alu.as_ref()?)))
    }

    /// Its length in 64-bit units.
    pub fn size(&self) -> usize {
        self.filled().count() + self.literals.len().div_ceil(2)
    }
}

impl Program {
    /// Its stores and atomics.
    pub fn writes(&self) -> impl Iterator<Item = &Write> {
        self.control.iter().filter_map(|control| if let Control::Write(write) = control { Some(write) } else { None })
    }
}
