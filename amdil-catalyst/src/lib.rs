//! All that amdil knows of Catalyst, AMD's OpenCL driver of 2009 to 2017. Programs reach it through the feature `amd` of
//! the `amdil` crate; this one promises no stable interface.
//!
//! | Direction | Modules |
//! |---|---|
//! | from a kernel | the targets [`AmdIl`] and [`Vliw`], the latter with [`allocation`] for its registers |
//! | to a kernel | [`text`] and [`tokens`] read IL, and [`lift`] makes checked IR of it |
//! | both | [`Binary`] with its [`metadata`] and [`image`]; [`vliw`] has the machine's encodings and rules |
//! | neither | the [`simulator`] runs machine code |

pub mod allocation;
mod binary;
mod chip;
mod declarations;
mod elf;
pub mod image;
mod lift;
pub mod metadata;
mod notes;
mod replacement;
pub mod simulator;
mod targets;
pub mod text;
pub mod tokens;
pub mod vliw;

pub use binary::{Binary, Entry, Error};
pub use chip::{Chip, Family};
pub use lift::{Shape, lift};
pub use targets::{AmdIl, Vliw};
