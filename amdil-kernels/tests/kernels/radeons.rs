//! The kernels that are a Radeon's defaults must fit its registers. `.ci/radv` turns this on.

use amdil::Device;

use crate::radv;

/// These need NVIDIA's matrix units, so a Radeon gets them only if they are asked for.
const NEVER_DEFAULTS: [&str; 2] = ["attend_by_fragments", "attend_in_pipeline"];

/// Looks at all that `simulator` has run.
pub fn assert_none_spills(simulator: &Device) {
    for kernel in simulator.simulated_kernels().iter().filter(|kernel| !NEVER_DEFAULTS.contains(&kernel.name())) {
        assert!(kernel.lds_bytes() <= radv::LDS_BYTES, "`{}` has too much LDS", kernel.variant_name());
        assert_eq!(radv::spills(kernel), 0, "`{}` spills", kernel.variant_name());
    }
}
