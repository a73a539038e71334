//! Any text gives an error that can be shown, or IL kernels that every target takes and that can be rewritten as source.
#![no_main]

use amdil_runtime::{Module, Target};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(module) = Module::from_il(text) else { return };
    for kernel in module.names().iter().filter_map(|name| module.kernel(name).ok()) {
        Target::ALL.iter().for_each(|&target| assert!(kernel.listing(target).iter().all(|code| code.is_ascii())));
        match kernel.rewritten() {
            Ok(source) => assert!(source.is_ascii()),
            // Source has lower limits than IL.
            Err(error) => assert!(["more than", "at most"].iter().any(|it| error.to_string().contains(it)), "{error}"),
        }
    }
});
