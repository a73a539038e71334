//! Which PTX a driver takes.
//!
//! A driver has an assembler of its own inside, as old as the driver. A kernel's header names the earliest version of
//! PTX that has all that the kernel uses, and an older assembler refuses it. So amdil writes for the newest
//! architecture that both the chip and the driver have.

use super::{HOPPER, PtxOptions};

/// Maxwell, the first architecture that amdil writes for.
pub(super) const OLDEST: u32 = 50;
pub(super) const VOLTA: u32 = 70;
pub(super) const TURING: u32 = 75;
pub(super) const AMPERE: u32 = 80;
pub(super) const ADA: u32 = 89;

/// The LDS that a kernel may declare with any driver, on any chip.
pub(super) const STATIC_LDS_BYTES: u64 = 48 << 10;
/// The same on Hopper, from release 580 on. It is more than the driver reports.
const HOPPER_LDS_BYTES: u64 = 227 << 10;

/// The arguments that any release takes under OpenCL.
const FEW_ARGUMENT_BYTES: u64 = 4352;
/// The same under CUDA.
const FEW_CUDA_ARGUMENT_BYTES: u64 = 4096;
/// Those of PTX 8.1, from Volta on.
const MANY_ARGUMENT_BYTES: u64 = 32_764;

/// The `.version` and the `.target` of a kernel whose instructions need the architecture `needed`.
pub(super) fn header(options: PtxOptions, needed: u32, argument_bytes: u64) -> (&'static str, u32) {
    let few = if options.is_for_cuda() { FEW_CUDA_ARGUMENT_BYTES } else { FEW_ARGUMENT_BYTES };
    if argument_bytes > few {
        return ("8.1", needed.max(VOLTA));
    }
    match needed {
        ..AMPERE => ("7.0", needed),
        // `cp.async` can bring zeros from this version on.
        AMPERE => ("7.5", needed),
        // It can convert 8-bit floats from this one on.
        ADA => ("8.1", needed),
        _ => ("8.0", needed),
    }
}

/// What one of NVIDIA's drivers takes for one chip.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PtxSupport {
    /// The architecture to write for, which may be older than the chip.
    pub architecture: u32,
    /// The most LDS that a kernel may declare.
    pub lds_bytes: u64,
    /// The most bytes of arguments.
    pub argument_bytes: u64,
}

impl PtxSupport {
    /// For a chip of compute `capability`, such as 86, and a driver of `release`, such as 535. The error says why it
    /// takes none of amdil's PTX.
    pub fn of(capability: u32, release: u32) -> Result<PtxSupport, String> {
        if capability < OLDEST {
            return Err(format!("its compute capability is {capability}, and amdil's PTX needs {OLDEST}"));
        }
        // Releases 450, 495, 525 and 530 brought PTX 7.0, 7.5, 8.0 and 8.1.
        let architecture = match release {
            ..450 => return Err(format!("its driver is of release {release}, and amdil's PTX needs 450")),
            450..495 => capability.min(TURING),
            495..525 => capability.min(AMPERE),
            525..530 if capability == ADA => AMPERE,
            525.. => capability,
        };
        let has_much_lds = architecture == HOPPER && release >= 580;
        let has_many_arguments = architecture >= VOLTA && release >= 530;
        Ok(PtxSupport {
            architecture,
            lds_bytes: if has_much_lds { HOPPER_LDS_BYTES } else { STATIC_LDS_BYTES },
            argument_bytes: if has_many_arguments { MANY_ARGUMENT_BYTES } else { FEW_ARGUMENT_BYTES },
        })
    }

    /// The same under CUDA, whose `version` is such as 12020 for 12.2. There a launch can ask for all the `lds_bytes`
    /// of the chip.
    pub fn under_cuda(capability: u32, version: u32, lds_bytes: u64) -> Result<PtxSupport, String> {
        // CUDA does not say its release. These are the first of each version that matters.
        let release = match version {
            ..11_050 => 450,
            11_050..12_000 => 495,
            12_000..12_010 => 525,
            12_010.. => 530,
        };
        let support = PtxSupport::of(capability, release)?;
        let has_few = support.argument_bytes == FEW_ARGUMENT_BYTES;
        let argument_bytes = if has_few { FEW_CUDA_ARGUMENT_BYTES } else { support.argument_bytes };
        Ok(PtxSupport { lds_bytes, argument_bytes, ..support })
    }
}
