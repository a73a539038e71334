//! Any text gives errors that can be shown, or kernels that every target takes.
#![no_main]

use std::sync::Arc;

use amdil_catalyst::{AmdIl, Chip, Vliw};
use amdil_core::check::{check, compile};
use amdil_core::source::Source;
use amdil_core::targets::{Dialect, HOPPER, OpenClC, PtxOptions, Target, generate};

const TARGETS: [&dyn Target; 5] = [
    &PtxOptions::new(HOPPER),
    &OpenClC { dialect: Dialect::Plain, has_sub_groups: true },
    &OpenClC { dialect: Dialect::ForPocl, has_sub_groups: false },
    &AmdIl(Chip::CYPRESS),
    &Vliw(Chip::CYPRESS),
];

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(source) = Source::from_text("fuzz", text).map(Arc::new) else { return };
    let report = check(&source);
    let warnings = report.kernels.iter().flat_map(|(_, warnings)| warnings);
    report.errors.iter().chain(warnings).for_each(|diagnostic| assert!(diagnostic.render(&source).contains("fuzz:")));
    for (item, (signature, _)) in report.module.kernels.iter().zip(&report.kernels) {
        assert!(signature.is_some() || !report.errors.is_empty(), "a launcher went missing without an error");
        if report.errors.is_empty() {
            // The way that the macro hands a kernel to the run time.
            let tokens = source.embed(report.module.shared_tokens().chain([item.span]));
            let kernel =
                compile(&Arc::new(Source::from_embedded("fuzz", &tokens).unwrap()), item.name.text, 0).unwrap();
            TARGETS.iter().for_each(|&target| {
                assert!(generate(&kernel, target).iter().all(|(_, code)| code.listing(kernel.source()).is_ascii()))
            });
        }
    }
});
