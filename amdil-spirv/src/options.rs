//! What a device lets SPIR-V do.

use amdil_core::check::Checked;
use amdil_core::ir::{Action, WAVE_SIZE};
use amdil_core::lower::{Conventions, Feature, Guards, Latches, Lowered, Machine};
use amdil_core::table::Op;
use amdil_core::targets::{Code, Target};
use amdil_core::types::Scalar;

use crate::{arithmetic, entry};

/// An instruction has at most 2¹⁶ words, and one makes a whole table.
const TABLE_BYTES: usize = 4 * 65_532;

/// What SPIR-V is written for. [`PORTABLE`](Self::PORTABLE) needs only what amdil asks of every Vulkan device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct SpirvOptions {
    /// The bytes of arguments that can be pushed. A kernel with more is pushed their address.
    pub push_bytes: u32,
    /// The size of a subgroup, if a pipeline can have whole ones of up to 64. With less than 32, waves go through LDS.
    pub subgroup_size: Option<u32>,
    /// Whether the device has `VK_KHR_shader_maximal_reconvergence`.
    pub has_reconvergence: bool,
    /// Whether it has `VK_KHR_workgroup_memory_explicit_layout`. Without that, LDS is moved in words of 32 bits.
    pub has_lds_layout: bool,
    /// Whether it can add `f32`s atomically, in buffers and in such LDS.
    pub has_float_atomics: bool,
    /// Whether it has dot products of four bytes.
    pub has_dot4: bool,
    /// Whether what a barrier has shown to a work-item is passed on by that one's fence or release. If not, a barrier in a
    /// kernel that has those shows writes to all groups itself.
    pub has_visibility_chains: bool,
    /// Whether it is told to round to the nearest float. If not, it is trusted to.
    pub has_rounding_modes: bool,
    /// Whether its `Fma` of `f32`s rounds once. Vulkan does not promise that. If not, `FMA` is built from `f64`s.
    pub has_fused_fma: bool,
    /// Whether it is told to keep subnormal `f32`s.
    pub keeps_f32_subnormals: bool,
    /// The same for `f64`s.
    pub keeps_f64_subnormals: bool,
    /// Whether its compiler may make a load that no work-item reaches, if all agree on the address. lavapipe's does, which
    /// would defeat a check. Each address is then made to look as if it differed between them.
    pub runs_skipped_loads: bool,
    /// M, N and K of its cooperative product of `f16`s into `f32`s, if it has one whose sides divide 16.
    pub matrix_shape: Option<[u8; 3]>,
}

impl SpirvOptions {
    /// For any device that amdil can use, if its `Fma` is fused.
    pub const PORTABLE: SpirvOptions = SpirvOptions {
        push_bytes: 128,
        subgroup_size: None,
        has_reconvergence: false,
        has_lds_layout: false,
        has_float_atomics: false,
        has_dot4: false,
        has_visibility_chains: false,
        has_rounding_modes: false,
        has_fused_fma: true,
        keeps_f32_subnormals: false,
        keeps_f64_subnormals: false,
        runs_skipped_loads: false,
        matrix_shape: None,
    };
}

impl Machine for SpirvOptions {
    fn has_instruction(&self, op: Op, from: Scalar, to: Scalar) -> bool {
        arithmetic::has_instruction(self, op, from, to)
    }

    fn has_feature(&self, feature: Feature) -> bool {
        match feature {
            Feature::Ordered => true,
            // Vulkan does not promise that one subgroup goes on while another waits for it.
            Feature::SubGroups | Feature::SubGroupsWithBarriers => self.subgroup_size >= Some(WAVE_SIZE),
            Feature::FloatAtomic(Scalar::F32) => self.has_float_atomics && self.has_lds_layout,
            Feature::Squares => self.matrix_shape.is_some() && self.subgroup_size.is_some_and(|size| size <= WAVE_SIZE),
            _ => false,
        }
    }

    fn conventions(&self) -> Conventions {
        Conventions {
            saturates: false,
            returns: false,
            latches: Latches::AtHead,
            guards: Guards::None,
            is_launched_in_parts: true,
            has_late_stores: true,
            sub_group_size: self.subgroup_size.unwrap_or(WAVE_SIZE),
            ..Conventions::UNRESTRICTED
        }
    }
}

impl Target for SpirvOptions {
    fn name(&self) -> &'static str {
        "spirv"
    }

    fn require_support(&self, kernel: &Checked) -> Result<(), String> {
        let program = kernel.program();
        let bytes = |slot: &amdil_core::ir::Slot| slot.contents.len() * slot.element.scalar.bytes();
        if let Some(bytes) = program.slots.iter().map(bytes).find(|&bytes| bytes > TABLE_BYTES) {
            return Err(format!("a table has {bytes} bytes, and SPIR-V takes {TABLE_BYTES}; pass a buffer instead"));
        }
        let is_wide_atomic_in_lds = |action: &Action| {
            action.accesses().any(|access| {
                let slot = &program.slots[access.slot.0];
                slot.is_lds() && slot.element.bytes() == 8 && crate::atomics::is_atomic(action, access)
            })
        };
        if !self.has_lds_layout && program.any(is_wide_atomic_in_lds) {
            return Err("it uses 64-bit atomics in LDS, which need `VK_KHR_workgroup_memory_explicit_layout`".into());
        }
        Ok(())
    }

    fn write(&self, _: &Checked, lowered: &Lowered) -> Result<Box<dyn Code>, String> {
        Ok(Box::new(entry::write(*self, lowered)))
    }
}
