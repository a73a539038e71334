//! AMD's legacy OpenCL world: its chips, the metadata that describes a kernel, and IL as an input.
//!
//! IL as an output is a target like the others.

mod chip;
pub mod declarations;
mod lift;
pub mod metadata;
pub mod replacement;
pub mod text;
pub mod tokens;

pub use chip::{Chip, Family};
pub use lift::{Shape, lift};
