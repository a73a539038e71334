//! All that amdil knows of Catalyst, AMD's OpenCL driver of 2009 to 2017. Programs reach it through the feature `amd` of
//! the `amdil` crate; this one promises no stable interface.
//!
//! | Direction | Modules |
//! |---|---|
//! | from a kernel | the targets [`AmdIl`] and [`Vliw`], the latter with [`allocation`] for its registers |
//! | to a kernel | [`text`] and [`tokens`] read IL, [`lift`] makes checked IR of it, and [`rewrite`] makes source of that |
//! | both | [`Binary`] with its [`metadata`] and [`image`]; [`vliw`] has the machine's encodings and rules |
//! | neither | the [`simulator`] runs machine code |

pub mod allocation;
mod binary;
mod chip;
mod data;
mod declarations;
mod elf;
pub mod image;
mod lift;
pub mod metadata;
mod notes;
mod opcodes;
mod replacement;
mod rewrite;
pub mod simulator;
mod targets;
pub mod text;
pub mod tokens;
pub mod vliw;

pub use binary::{Binary, Entry, Error};
pub use chip::{Chip, Family};
pub use lift::{CAL_KERNEL, Format, Shape, lift};
pub use rewrite::rewrite;
pub use targets::{AmdIl, Vliw};
