//! AMD's OpenCL binaries: writing, reading and changing them, and running them on devices that are not AMD's.

mod binary;
mod elf;
pub mod image;
pub(crate) mod round_trip;

pub use amdil_core::amd::metadata;
pub use binary::{Binary, Entry};
