//! Code for a driver. A target is one folder: it says which instructions it has, and translates lowered IR.

mod code;
mod opencl_c;
mod ptx;

use std::fmt;

pub use code::Code;

use crate::check::Checked;
use crate::lower::{self, Lowered};

/// A language that amdil writes for a driver.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Target {
    /// NVIDIA's virtual assembly.
    Ptx,
    /// OpenCL C 1.2, a statement for each instruction.
    OpenClC,
    /// The same, but with every barrier routed through one place, which is what PoCL needs to compile them rightly.
    PoclC,
}

impl Target {
    /// Every target.
    pub const ALL: &[Target] = &[Target::Ptx, Target::OpenClC, Target::PoclC];

    /// The name that the `amdil` command knows it by.
    pub fn name(self) -> &'static str {
        match self {
            Target::Ptx => "ptx",
            Target::OpenClC => "opencl-c",
            Target::PoclC => "pocl-c",
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// Lowers `kernel` and translates it.
pub fn generate(kernel: &Checked, target: Target) -> (Lowered, Code) {
    let (has, write): (lower::HasInstruction, fn(&Lowered) -> Code) = match target {
        Target::Ptx => (ptx::has, ptx::write),
        Target::OpenClC => (opencl_c::has, |lowered| opencl_c::write(lowered, false)),
        Target::PoclC => (opencl_c::has, |lowered| opencl_c::write(lowered, true)),
    };
    let lowered = lower::lower(kernel, has);
    let code = write(&lowered);
    (lowered, code)
}
