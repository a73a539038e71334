//! The name that `AMDIL_ROUTE` has for a target on whichever driver takes it.

use std::fmt;

use crate::target::Target;

/// How kernels reach a device. It displays as `AMDIL_ROUTE` spells it.
///
/// It names a language, and leaves open the driver and the architecture. [`DriverKind`](crate::DriverKind) and
/// [`Target`] say each of those.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Route {
    /// PTX. NVIDIA GPUs take this by default.
    Ptx,
    /// OpenCL C, which every OpenCL device takes.
    OpenClC,
    /// The simulator runs the checked kernel itself.
    Simulator,
    /// AMD IL in an OpenCL binary. That chip's Catalyst driver loads it, which has never been tried. Any other device
    /// reads the binary back and runs its IL.
    #[cfg(feature = "amd")]
    AmdIl(amdil_catalyst::Chip),
    /// The machine code of Cypress or Cayman in an OpenCL binary. That chip's Catalyst driver loads it, which has never
    /// been tried. The simulator reads the binary back and runs its code.
    #[cfg(feature = "amd")]
    Vliw(amdil_catalyst::Chip),
    /// SPIR-V, which Vulkan takes.
    Spirv,
}

impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match *self {
            Route::Ptx => Target::Ptx.name(),
            Route::OpenClC => Target::OpenClC.name(),
            Route::Simulator => "sim",
            Route::Spirv => "spirv",
            #[cfg(feature = "amd")]
            Route::AmdIl(chip) => Target::AmdIl(chip).name(),
            #[cfg(feature = "amd")]
            Route::Vliw(chip) => Target::Vliw(chip).name(),
        })
    }
}
