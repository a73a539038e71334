//! SPIR-V for Vulkan: a few instructions for each statement. Programs depend on the `amdil` crate; this one promises no
//! stable interface.
//!
//! A kernel has no descriptors. Its arguments are one block of push constants, in which a buffer is an address.

mod arithmetic;
mod arrays;
mod atomics;
mod entry;
mod instruction;
mod listing;
mod memory;
mod module;
mod options;
mod registers;
mod squares;
mod writer;

pub use entry::{arguments_are_pushed, has_subgroups};
pub use options::SpirvOptions;
