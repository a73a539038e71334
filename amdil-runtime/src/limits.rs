//! What a device has, and refusing a kernel that needs more before the driver sees it.

use amdil_core::check::Checked;
use amdil_core::flow;
use amdil_core::ir::Action;
use amdil_core::lower::{Feature, Lowered, Machine};
use amdil_core::targets::{PtxOptions, PtxSupport};
use amdil_core::types::Scalar;

/// A GPU spills the registers that do not fit. This only refuses what no driver could.
pub(crate) const GPU_REGISTER_BYTES: u64 = 64 << 20;

/// Which matrix instructions run on matrix units. The others are right, but slow.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct MatrixUnits {
    /// `MMA` on `f16` and `bf16`, and with them on 8-bit numbers and TF32.
    pub has_16_bit_mma: bool,
    /// `MMA` on `f64`.
    pub has_f64_mma: bool,
    /// `TEAM_MMA` and `GROUP_MMA`, by an instruction of their own. Without it they are made of `MMA`s, if there are those.
    pub has_group_mma: bool,
    /// `MMA` on square fragments of `f16`. Through Vulkan it is the only one, and only for a kernel that leaves their layout alone.
    pub has_square_mma: bool,
}

/// What a device has.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// Cores or multiprocessors.
    pub compute_units: u32,
    /// The most work-items in a group.
    pub group_size: u32,
    /// The most work-items along each axis of a group.
    pub group: [u32; 3],
    /// Bytes of LDS for a group.
    pub lds_bytes: u64,
    /// Bytes of registers for all the work-items of a group, spilled ones included.
    pub register_bytes: u64,
    /// Bytes of arguments in a launch.
    pub argument_bytes: u64,
    /// Bytes in one buffer.
    pub buffer_bytes: u64,
    /// The greatest width and height of an image; zeros if it has none.
    pub image_size: [u32; 2],
    /// Bytes in the widest vector that one machine instruction computes on: 32 for AVX2, 4 for most GPUs.
    pub vector_bytes: u32,
    /// Whether it has all of [`matrix_units`](Self::matrix_units), as only Hopper does.
    pub has_matrix_units: bool,
    /// Which matrix instructions run on matrix units.
    pub matrix_units: MatrixUnits,
    /// Whether a copy engine does `TILE_LOAD` and `TILE_STORE`. If not, the wave itself moves the tile, which is slow.
    pub has_tile_copies: bool,
    /// Whether kernels can use `f64`.
    pub has_f64: bool,
    /// Whether atomics work on `u64` and `i64`.
    pub has_64_bit_atomics: bool,
    /// Whether `f32` keeps subnormal numbers. If not, they may become zero, as may those of `bf16`, which is worked
    /// on as `f32`.
    pub has_f32_subnormals: bool,
    /// The same for `f64`.
    pub has_f64_subnormals: bool,
    /// Whether `FMA` on `f32` is one instruction. If not, it is built from `f64`s, which is right but slow.
    pub has_f32_fma: bool,
    /// Whether `DIV` and `SQRT` on `f32` round correctly. If not, they are within 3 ulp.
    pub has_exact_f32_division: bool,
    /// Whether `FENCE` orders accesses between groups. If not, only a `#[resident]` kernel may have one.
    pub has_device_fence: bool,
    /// Whether a group that has started is known to keep running while others wait for it. Without that or without
    /// the fence, a `#[resident]` kernel runs as one group.
    pub has_group_progress: bool,
}

impl Limits {
    /// What an NVIDIA GPU with these limits has when it is given PTX.
    pub(crate) fn by_ptx(self, options: PtxOptions, support: PtxSupport) -> Limits {
        let matrix_units = MatrixUnits {
            has_16_bit_mma: options.has_feature(Feature::Mma(Scalar::F16)),
            has_f64_mma: options.has_feature(Feature::Mma(Scalar::F64)),
            has_group_mma: options.has_feature(Feature::GroupMma),
            has_square_mma: options.has_feature(Feature::Mma(Scalar::F16)),
        };
        // Under OpenCL, only code for the chip's own architecture can have more than the driver reports.
        let has_all_lds = options.is_for_cuda() || options.architecture() == support.architecture;
        Limits {
            lds_bytes: if has_all_lds { support.lds_bytes } else { self.lds_bytes },
            argument_bytes: support.argument_bytes.min(self.argument_bytes),
            has_matrix_units: matrix_units.has_16_bit_mma && matrix_units.has_f64_mma && matrix_units.has_group_mma,
            matrix_units,
            has_tile_copies: options.has_feature(Feature::TileCopy),
            ..self
        }
    }

    /// Why `kernel`, in its `lowered` form, cannot run within these limits, if it cannot.
    pub(crate) fn refusal(&self, kernel: &Checked, lowered: &Lowered) -> Option<String> {
        let program = &lowered.program;
        let size = u64::from(program.group_size());
        let amounts = [
            (size, self.group_size.into(), "work-items in a group"),
            (program.group[0].into(), self.group[0].into(), "work-items along a group's x"),
            (program.group[1].into(), self.group[1].into(), "work-items along a group's y"),
            (program.group[2].into(), self.group[2].into(), "work-items along a group's z"),
            (program.lds_bytes(), self.lds_bytes, "bytes of LDS"),
            (register_bytes(kernel) * size, self.register_bytes, "bytes of registers for a group"),
            (lowered.argument_bytes(), self.argument_bytes, "bytes of arguments"),
        ];
        // Where there is no such fence, a resident kernel has a single group.
        let lacks_fence = !program.is_resident && !self.has_device_fence;
        let features = [
            (program.uses_f64() && !self.has_f64, "`f64`"),
            (program.parameters.iter().any(|it| it.passing.is_image()) && self.image_size == [0; 2], "images"),
            (program.uses_wide_atomics() && !self.has_64_bit_atomics, "64-bit atomics"),
            (lacks_fence && program.has_orders_between_groups(), "`.acquire` or `.release` between groups"),
            (lacks_fence && program.any(|action| matches!(action, Action::Fence)), "a `FENCE` between groups"),
        ];
        let excess = amounts.into_iter().find(|(needed, available, _)| needed > available);
        let lack = features.into_iter().find(|(is_lacking, _)| *is_lacking);
        (excess.map(|(needed, available, what)| format!("it needs {needed} {what}, and the device has {available}")))
            .or(lack.map(|(_, what)| format!("it uses {what}, which the device lacks")))
    }
}

/// The bytes that a driver may need for the registers and private memory of one work-item, estimated from above.
///
/// A CPU driver such as PoCL runs a group's work-items in turn from one barrier to the next. Each value that is live
/// across a barrier gets a place of its own on the stack, which no later value reuses.
fn register_bytes(kernel: &Checked) -> u64 {
    /// What the compiler may keep for an access, having seen that it can compute the address and the guard early.
    const BYTES_PER_ACCESS: usize = 16;
    let live = flow::across_barriers(kernel);
    let on_stack = live.value_bytes + live.accesses * BYTES_PER_ACCESS;
    on_stack.max(kernel.program().register_bytes) as u64 + kernel.program().private_bytes()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Device, Kernel, Target};

    #[test]
    fn a_missing_feature_is_named() {
        let limits = Limits { has_f64: false, has_64_bit_atomics: false, ..Device::simulator().limits().clone() };
        let refusal = |body: &str, element: Scalar| {
            let kernel = Kernel::from_text("test", &format!("fn k(x: &mut [{element}]) {{ {body} }}"), "k", 0).unwrap();
            let (lowered, _) = kernel.generate(Target::OpenClC).unwrap();
            limits.refusal(&kernel.checked, &lowered).unwrap_or_default()
        };
        assert!(refusal("STORE(x) 0, 1.0", Scalar::F64).contains("`f64`"));
        assert!(refusal("CVT.f32 R0.x, 1f64", Scalar::F32).contains("`f64`"));
        assert!(refusal("ATOMIC_ADD(x) _, 0, 1", Scalar::U64).contains("64-bit atomics"));
        assert_eq!(refusal("STORE(x) 0, 1", Scalar::U64), "");
    }
}
