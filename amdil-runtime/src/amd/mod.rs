//! AMD's OpenCL binaries: writing, reading and changing them, and running them on devices that are not AMD's.

mod binary;
pub(crate) mod dispatch;
mod elf;
pub mod image;
mod notes;
pub(crate) mod round_trip;

pub use amdil_core::amd::{metadata, vliw};
pub use binary::{Binary, Entry};
