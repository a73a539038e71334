//! What `vulkan` is without the feature of that name: it has no devices.

use crate::hardware::Hardware;

pub fn devices() -> Vec<&'static dyn Hardware> {
    Vec::new()
}

pub fn why_no_devices() -> &'static str {
    "Vulkan needs amdil's feature `vulkan`: run `cargo add amdil --features vulkan`"
}
