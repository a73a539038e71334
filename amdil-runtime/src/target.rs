//! The languages that amdil writes, as users name them.

use std::fmt;

use amdil_core::targets::{self, Dialect, HOPPER, OpenClC, PtxOptions};

/// A language that amdil writes for a driver.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Target {
    /// NVIDIA's virtual assembly, for Hopper under OpenCL.
    Ptx,
    /// The same for another compute capability. [`PtxWith`](Self::PtxWith) can say more.
    PtxFor(u32),
    /// OpenCL C 1.2, a statement for each instruction.
    OpenClC,
    /// The same, but with every barrier routed through one place, which is what PoCL needs to compile them rightly.
    PoclC,
    /// AMD IL for one chip, in the conventions of AMD's OpenCL driver.
    #[cfg(feature = "amd")]
    AmdIl(amdil_catalyst::Chip),
    /// The machine code of Cypress or Cayman, in the same conventions.
    #[cfg(feature = "amd")]
    Vliw(amdil_catalyst::Chip),
    /// NVIDIA's virtual assembly, with options: the architecture, and whether it is for CUDA or for OpenCL.
    PtxWith(PtxOptions),
    /// OpenCL C whose floats are volatile where there is a barrier, which is what Intel's CPU driver needs.
    IntelCpuC,
    /// [`OpenClC`](Self::OpenClC) whose waves are sub-groups, for a driver that can make those 32 wide by Intel's extensions.
    SubGroupC,
    /// [`IntelCpuC`](Self::IntelCpuC) with the same. It is never the default, since that driver can take minutes to build it.
    IntelCpuSubGroupC,
    /// SPIR-V for Vulkan.
    #[cfg(feature = "vulkan")]
    Spirv(amdil_spirv::SpirvOptions),
}

impl Target {
    /// Every target, with the default chip where it takes one.
    pub const ALL: &[Target] = &[
        Target::Ptx,
        Target::OpenClC,
        Target::PoclC,
        #[cfg(feature = "amd")]
        Target::AmdIl(amdil_catalyst::Chip::CYPRESS),
        #[cfg(feature = "amd")]
        Target::Vliw(amdil_catalyst::Chip::CYPRESS),
        Target::IntelCpuC,
        Target::PtxWith(PtxOptions::new(HOPPER).for_cuda()),
        Target::SubGroupC,
        Target::IntelCpuSubGroupC,
        #[cfg(feature = "vulkan")]
        Target::Spirv(amdil_spirv::SpirvOptions::PORTABLE),
    ];

    /// The name that the `amdil` command knows it by.
    pub fn name(self) -> &'static str {
        self.writer().name()
    }

    /// Its options, if it is any of the three spellings of PTX.
    pub fn ptx_options(self) -> Option<PtxOptions> {
        match self {
            Target::Ptx => Some(PtxOptions::new(HOPPER)),
            Target::PtxFor(architecture) => Some(PtxOptions::new(architecture)),
            Target::PtxWith(options) => Some(options),
            _ => None,
        }
    }

    pub(crate) fn is_opencl_c(self) -> bool {
        matches!(
            self,
            Target::OpenClC | Target::PoclC | Target::IntelCpuC | Target::SubGroupC | Target::IntelCpuSubGroupC
        )
    }

    /// Whether the language has a fence between groups on every driver that takes it.
    pub(crate) fn has_device_fence(self) -> bool {
        match self {
            Target::Ptx | Target::PtxFor(_) | Target::PtxWith(_) => true,
            Target::OpenClC | Target::PoclC | Target::IntelCpuC | Target::SubGroupC | Target::IntelCpuSubGroupC => {
                false
            }
            #[cfg(feature = "amd")]
            Target::AmdIl(_) | Target::Vliw(_) => true,
            #[cfg(feature = "vulkan")]
            Target::Spirv(_) => true,
        }
    }

    pub(crate) fn writer(self) -> Box<dyn targets::Target> {
        let opencl_c = |dialect, has_sub_groups| Box::new(OpenClC { dialect, has_sub_groups });
        match self {
            Target::Ptx | Target::PtxFor(_) | Target::PtxWith(_) => Box::new(self.ptx_options().expect("it is PTX")),
            Target::OpenClC => opencl_c(Dialect::Plain, false),
            Target::SubGroupC => opencl_c(Dialect::Plain, true),
            Target::PoclC => opencl_c(Dialect::ForPocl, false),
            Target::IntelCpuC => opencl_c(Dialect::ForIntelCpu, false),
            Target::IntelCpuSubGroupC => opencl_c(Dialect::ForIntelCpu, true),
            #[cfg(feature = "amd")]
            Target::AmdIl(chip) => Box::new(amdil_catalyst::AmdIl(chip)),
            #[cfg(feature = "amd")]
            Target::Vliw(chip) => Box::new(amdil_catalyst::Vliw(chip)),
            #[cfg(feature = "vulkan")]
            Target::Spirv(options) => Box::new(options),
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.writer().description())
    }
}
