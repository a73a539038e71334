//! Which chip and which of NVIDIA's two drivers PTX is written for.

use super::versions::STATIC_LDS_BYTES;
use super::{HOPPER, arithmetic, entry, registers, special};
use crate::check::Checked;
use crate::ir::{Program, Space};
use crate::lower::{Conventions, Feature, Lowered, Machine};
use crate::table::Op;
use crate::targets::{Code, Target};
use crate::types::Scalar;

/// What PTX is written for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PtxOptions {
    architecture: u32,
    is_for_cuda: bool,
    starts_early: bool,
}

impl PtxOptions {
    /// For NVIDIA's OpenCL driver, and a chip of this compute capability, such as 80 for 8.0.
    pub const fn new(architecture: u32) -> PtxOptions {
        PtxOptions { architecture, is_for_cuda: false, starts_early: false }
    }

    /// The same for the CUDA driver.
    pub const fn for_cuda(self) -> PtxOptions {
        PtxOptions { is_for_cuda: true, ..self }
    }

    /// The same with a wait at the start of each kernel, until the one before it in its stream has ended. The CUDA driver
    /// may then start it a little before that. It changes nothing on a chip other than Hopper.
    #[doc(hidden)]
    pub const fn starting_early(self) -> PtxOptions {
        PtxOptions { starts_early: self.is_for_cuda && self.architecture == HOPPER, ..self }
    }

    /// Whether `program` has that wait. It is not known to cover the caches of images.
    #[doc(hidden)]
    pub fn starts_early(self, program: &Program) -> bool {
        self.starts_early && !program.slots.iter().any(|slot| matches!(slot.space, Space::Image(_)))
    }

    /// The compute capability.
    pub const fn architecture(self) -> u32 {
        self.architecture
    }

    /// Whether it is for the CUDA driver, and not for OpenCL.
    pub const fn is_for_cuda(self) -> bool {
        self.is_for_cuda
    }

    /// The bytes of shared memory that each launch of `lowered` must ask for.
    ///
    /// A kernel declares its LDS itself if that is little. Only CUDA lets a launch bring more.
    #[doc(hidden)]
    pub fn launch_lds_bytes(self, lowered: &Lowered) -> u64 {
        let bytes = lowered.program.lds_bytes();
        if self.is_for_cuda && bytes > STATIC_LDS_BYTES { bytes } else { 0 }
    }
}

impl Machine for PtxOptions {
    fn has_instruction(&self, op: Op, from: Scalar, to: Scalar) -> bool {
        arithmetic::has_instruction(self.architecture, op, from, to)
    }

    fn has_feature(&self, feature: Feature) -> bool {
        special::has_feature(*self, feature)
    }

    fn conventions(&self) -> Conventions {
        Conventions {
            is_launched_in_parts: self.is_for_cuda,
            divides_by_multiplying: true,
            ..Conventions::UNRESTRICTED
        }
    }
}

impl Target for PtxOptions {
    fn name(&self) -> &'static str {
        if self.is_for_cuda { "cuda" } else { "ptx" }
    }

    fn require_support(&self, kernel: &Checked) -> Result<(), String> {
        registers::require_room_for_products(kernel, self.has_feature(Feature::GroupMma))
    }

    fn write(&self, kernel: &Checked, lowered: &Lowered) -> Result<Box<dyn Code>, String> {
        let lds_bytes = lowered.program.lds_bytes();
        if !self.is_for_cuda && self.architecture != HOPPER && lds_bytes > STATIC_LDS_BYTES {
            return Err(format!(
                "it needs {lds_bytes} bytes of LDS, and NVIDIA's OpenCL driver has {STATIC_LDS_BYTES} on sm_{}; \
                 the CUDA driver has all that the chip has",
                self.architecture
            ));
        }
        Ok(Box::new(entry::write(*self, lowered, kernel.source())))
    }
}
