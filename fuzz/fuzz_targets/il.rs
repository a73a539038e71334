//! Any text gives an error that can be shown, or IL kernels that every target takes.
#![no_main]

use amdil_runtime::{Module, Target};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(module) = Module::from_il(text) else { return };
    for kernel in module.names().iter().filter_map(|name| module.kernel(name).ok()) {
        Target::ALL.iter().for_each(|&target| assert!(kernel.listing(target).iter().all(|code| code.is_ascii())));
    }
});
