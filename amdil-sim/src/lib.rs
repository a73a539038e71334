//! The simulator: the reference meaning of amdil's checked IR. Programs reach it through `amdil::Device`.
//!
//! It runs each instruction across a whole group before the next, unless its waves wait for one another and so must
//! take turns. Groups run across cores. It shares nothing
//! with lowering or the targets, and tests every access whether or not its check was proved away.

mod access;
mod alu;
mod deciders;
mod gates;
mod grid;
mod group;
mod handoff;
pub mod host_memory;
mod launch;
mod lds;
mod loops;
mod memory;
mod pipeline;
mod products;
mod profile;
mod registers;
mod sanitizer;
mod shadow;
mod slots;
mod statements;
mod strands;
mod tile_copies;
mod tile_history;
mod tiles;
mod waves;

pub use host_memory::OutOfMemory;
pub use launch::run;
pub use memory::Memory;
pub use profile::{Counter, Counts};
pub use sanitizer::Sanitizer;

/// What a launch passes for one parameter. It must have the parameter's type.
#[derive(Clone, Copy)]
pub enum Argument<'a> {
    /// The bytes of a value.
    Value(&'a [u8]),
    /// Some elements of an allocation.
    Buffer(Window<'a>),
}

impl<'a> Argument<'a> {
    fn window(&self) -> Option<Window<'a>> {
        match self {
            Argument::Buffer(window) => Some(*window),
            Argument::Value(_) => None,
        }
    }
}

/// A run of elements in an allocation.
#[derive(Clone, Copy)]
pub struct Window<'a> {
    /// The allocation.
    pub memory: &'a Memory,
    /// The first element.
    pub start: usize,
    /// How many elements.
    pub len: usize,
    /// If they are the rows of an image, how many are in each.
    pub width: usize,
    /// Set if they are a view's.
    pub shape: Option<&'a amdil_core::ir::ViewShape>,
}

/// The place along each axis of the one with this `number` among `sizes`, x fastest.
pub fn unflatten(number: u32, sizes: [u32; 3]) -> [u32; 3] {
    [number % sizes[0], number / sizes[0] % sizes[1], number / sizes[0] / sizes[1]]
}
