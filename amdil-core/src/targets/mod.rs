//! Code for a driver. A target is one folder: it says which instructions it has, and translates lowered IR.

#[cfg(feature = "amd")]
mod amd_abi;
#[cfg(feature = "amd")]
mod amd_il;
mod code;
mod opencl_c;
mod ptx;
#[cfg(feature = "amd")]
mod vliw;

use std::fmt;

pub use code::Code;
pub use ptx::{HOPPER, PtxSupport};

use crate::check::Checked;
use crate::lower::{self, Feature, Lowered, Machine};
use crate::types::Scalar;

/// A language that amdil writes for a driver.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Target {
    /// NVIDIA's virtual assembly, for Hopper.
    Ptx,
    /// The same for another compute capability, such as 80 for 8.0.
    PtxFor(u32),
    /// OpenCL C 1.2, a statement for each instruction.
    OpenClC,
    /// The same, but with every barrier routed through one place, which is what PoCL needs to compile them rightly.
    PoclC,
    /// AMD IL for one chip, in the conventions of AMD's OpenCL driver.
    #[cfg(feature = "amd")]
    AmdIl(crate::amd::Chip),
    /// The machine code of Cypress or Cayman, in the same conventions.
    #[cfg(feature = "amd")]
    Vliw(crate::amd::Chip),
}

impl Target {
    /// Every target, with the default chip where it takes one.
    pub const ALL: &[Target] = &[
        Target::Ptx,
        Target::OpenClC,
        Target::PoclC,
        #[cfg(feature = "amd")]
        Target::AmdIl(crate::amd::Chip::CYPRESS),
        #[cfg(feature = "amd")]
        Target::Vliw(crate::amd::Chip::CYPRESS),
    ];

    /// The name that the `amdil` command knows it by.
    pub fn name(self) -> &'static str {
        match self {
            Target::Ptx | Target::PtxFor(_) => "ptx",
            Target::OpenClC => "opencl-c",
            Target::PoclC => "pocl-c",
            #[cfg(feature = "amd")]
            Target::AmdIl(_) => "amd-il",
            #[cfg(feature = "amd")]
            Target::Vliw(_) => "vliw",
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            #[cfg(feature = "amd")]
            Target::AmdIl(chip) | Target::Vliw(chip) => write!(f, "{} for {chip}", self.name()),
            _ => f.write_str(self.name()),
        }
    }
}

/// Lowers `kernel` and translates it. The error says what the kernel needs and the target lacks.
pub fn generate(kernel: &Checked, target: Target) -> Result<(Lowered, Code), String> {
    let lower = |has: &dyn Fn(_, _, _) -> _, offers: &dyn Fn(_) -> _| {
        lower::lower(
            kernel,
            Machine { has, offers, length: Scalar::U64, saturates: true, returns: true, routine_lanes: 16 },
        )
    };
    Ok(match target {
        Target::Ptx => return generate(kernel, Target::PtxFor(HOPPER)),
        Target::PtxFor(architecture) => {
            let lowered = lower(&|op, from, to| ptx::has(architecture, op, from, to), &|feature| {
                ptx::offers(architecture, feature)
            });
            let code = ptx::write(&lowered, architecture);
            (lowered, code)
        }
        Target::OpenClC | Target::PoclC => {
            let lowered = lower(&opencl_c::has, &|feature| feature == Feature::Images);
            let code = opencl_c::write(&lowered, target == Target::PoclC);
            (lowered, code)
        }
        #[cfg(feature = "amd")]
        Target::AmdIl(chip) => return amd_il::generate(kernel, chip),
        #[cfg(feature = "amd")]
        Target::Vliw(chip) => return vliw::generate(kernel, chip),
    })
}
