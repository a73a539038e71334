//! Trying what Vulkan neither promises nor reports. Some drivers split an `Fma` in two, and some flush any subnormal.

use amdil_core::types::Scalar;
use amdil_spirv::SpirvOptions;

use super::hardware::VulkanDevice;
use crate::argument::{Argument, Content, Owner, Region};
use crate::error::Result;
use crate::kernel::Kernel;
use crate::queue::{Launch, Queue};
use crate::target::Target;
use crate::timing::Clock;

/// `zero` is an argument, so that the driver's compiler cannot work the answers out for itself.
const KERNEL: &str = "
    DEF try_fma(flaws, AT, T, zero) {
        CVT.T R0.x, zero
        ADD R0.x, R0.x, 1.0 + T::EPSILON
        MUL R0.y, R0.x, R0.x
        FMA R0.y, R0.x, R0.x, -R0.y
        IF R0.y == 0.0 { STORE(flaws) AT, 1 }
    }
    #[group(1)]
    fn trial<const HAS_F64 in [false, true]>(zero: u32, flaws: &mut [u32]) {
        try_fma(flaws, 0, f32, zero)
        IF HAS_F64 {
            try_fma(flaws, 1, f64, zero)
            CVT.f64 R0.x, zero
            ADD R0.x, R0.x, f64::MIN_POSITIVE
            MUL R0.x, R0.x, 0.5
            BITCAST.u64 R0.x, R0.x
            IF R0.x == 0 { STORE(flaws) 2, 1 }
        }
    }";

#[derive(Clone, Copy)]
pub(super) struct Findings {
    pub fuses_f32: bool,
    pub fuses_f64: bool,
    /// Without being told to.
    pub keeps_f64_subnormals: bool,
}

pub(super) fn run(device: &'static VulkanDevice) -> Result<Findings> {
    let owner = Owner { number: u64::MAX - 1, name: &device.identity.name };
    let queue = device.new_queue(owner, Target::Spirv(SpirvOptions::PORTABLE), None)?;
    let kernel = Kernel::from_text("trial", KERNEL, "trial", device.abilities.limits.has_f64.into())?;

    let mut flaws = [0u32; 3];
    let storage = queue.allocate(Scalar::U32.into(), flaws.len(), true)?;
    let contents =
        [Content::Value(vec![0; 4].into()), Content::Buffer(Region { len: flaws.len(), ..Region::whole(&storage) })];
    let arguments = contents.map(|content| Argument {
        ty: Scalar::U32.into(),
        record: None,
        is_writable: true,
        width: 0,
        shape: None,
        content,
    });
    queue.launch(&kernel, Launch { range: Some([1; 3]), arguments: &arguments }, &Clock::default())?;
    queue.read(Region::whole(&storage), bytemuck::bytes_of_mut(&mut flaws))?;
    let [fuses_f32, fuses_f64, keeps_f64_subnormals] = flaws.map(|flaw| flaw == 0);
    Ok(Findings { fuses_f32, fuses_f64, keeps_f64_subnormals })
}
