//! AMD's legacy OpenCL world: its chips, the metadata that describes a kernel, IL as an input, and machine code.
//!
//! As outputs, IL and machine code are targets like the others.

mod chip;
pub mod declarations;
mod lift;
pub mod metadata;
pub mod replacement;
pub mod text;
pub mod tokens;
pub mod vliw;

pub use chip::{Chip, Family};
pub use lift::{Shape, lift};
