//! The seam for targets, and the two that every build has.
//!
//! A [`Target`] says what it has, and translates lowered IR one statement at a time. It holds no policy, and never
//! calls lowering: [`generate`] does.

mod ir_listing;
mod opencl_c;
mod ptx;
mod text;

pub use ir_listing::{checked_listing, lowered_listing};
pub use opencl_c::{Dialect, OpenClC};
pub use ptx::{HOPPER, PtxOptions, PtxSupport};
pub use text::{Text, heading, register_name};

use crate::check::Checked;
use crate::lower::{self, Lowered, Machine};
use crate::source::Source;

/// A language that a driver takes, with its options. Each error says what the kernel needs and the target lacks.
pub trait Target: Machine {
    /// The name that the `amdil` command knows it by.
    fn name(&self) -> &'static str;

    /// Its name, with any option that a message must tell.
    fn description(&self) -> String {
        self.name().into()
    }

    /// Refuses a kernel that lowering cannot help.
    fn require_support(&self, _kernel: &Checked) -> Result<(), String> {
        Ok(())
    }

    /// Translates `lowered`, which came from `kernel`.
    fn write(&self, kernel: &Checked, lowered: &Lowered) -> Result<Box<dyn Code>, String>;
}

/// A kernel in a target's language.
pub trait Code {
    /// The kernel's name in the payload.
    fn entry(&self) -> &str;

    /// What the driver is given. None of the user's comments or strings is in it.
    fn payload(&self) -> Result<Payload, String>;

    /// The same for people, with each line of `source` in a comment above what it became.
    fn listing(&self, source: &Source) -> String;
}

/// What a driver is given.
pub enum Payload {
    /// Text in the target's language.
    Text(String),
    /// A container.
    Binary {
        /// The whole file.
        bytes: Vec<u8>,
        /// A build option that some releases of the driver need for it, and that others refuse.
        option: Option<&'static str>,
    },
}

/// Lowers `kernel` for `target`, and translates it.
pub fn generate(kernel: &Checked, target: &dyn Target) -> Result<(Lowered, Box<dyn Code>), String> {
    target.require_support(kernel)?;
    let lowered = lower::lower(kernel, target)?;
    let code = target.write(kernel, &lowered)?;
    Ok((lowered, code))
}
