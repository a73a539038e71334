//! Code for a driver. A target is one folder: it says which instructions it has, and translates lowered IR.

#[cfg(feature = "amd")]
mod amd_il;
mod code;
mod opencl_c;
mod ptx;

use std::fmt;

pub use code::Code;

use crate::check::Checked;
use crate::lower::{self, Lowered, Machine};
use crate::types::Scalar;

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
    /// AMD IL for one chip, in the conventions of AMD's OpenCL driver.
    #[cfg(feature = "amd")]
    AmdIl(crate::amd::Chip),
}

impl Target {
    /// Every target, with the default chip where it takes one.
    pub const ALL: &[Target] = &[
        Target::Ptx,
        Target::OpenClC,
        Target::PoclC,
        #[cfg(feature = "amd")]
        Target::AmdIl(crate::amd::Chip::CYPRESS),
    ];

    /// The name that the `amdil` command knows it by.
    pub fn name(self) -> &'static str {
        match self {
            Target::Ptx => "ptx",
            Target::OpenClC => "opencl-c",
            Target::PoclC => "pocl-c",
            #[cfg(feature = "amd")]
            Target::AmdIl(_) => "amd-il",
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            #[cfg(feature = "amd")]
            Target::AmdIl(chip) => write!(f, "{} for {chip}", self.name()),
            _ => f.write_str(self.name()),
        }
    }
}

/// Lowers `kernel` and translates it. The error says what the kernel needs and the target lacks.
pub fn generate(kernel: &Checked, target: Target) -> Result<(Lowered, Code), String> {
    let lower = |has| lower::lower(kernel, Machine { has, length: Scalar::U64, saturates: true });
    let (lowered, write): (_, fn(&Lowered) -> Code) = match target {
        Target::Ptx => (lower(&ptx::has), ptx::write),
        Target::OpenClC => (lower(&opencl_c::has), |lowered| opencl_c::write(lowered, false)),
        Target::PoclC => (lower(&opencl_c::has), |lowered| opencl_c::write(lowered, true)),
        #[cfg(feature = "amd")]
        Target::AmdIl(chip) => return amd_il::generate(kernel, chip),
    };
    let code = write(&lowered);
    Ok((lowered, code))
}
