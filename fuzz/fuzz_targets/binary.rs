//! Any bytes give an error, or a binary that can be taken apart, changed, written and read again.
#![no_main]

use amdil_catalyst::Binary;
use amdil_runtime::Module;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(binary) = Binary::read(bytes) else { return };
    let module = Module::from_binary(bytes).unwrap();
    for kernel in binary.kernels().unwrap() {
        let name = &kernel.metadata.name;
        kernel.encodings().iter().flatten().flat_map(|it| &it.notes).for_each(|note| _ = note.description());
        _ = kernel.executable().map(|executable| (executable.check(), executable.listing(|_| None)));
        _ = module.kernel(name);
        let mut changed = binary.clone();
        _ = kernel.il().and_then(|il| changed.replace(Some(name), "its own", &il));
        Binary::read(&changed.to_bytes().unwrap()).unwrap();
    }
});
