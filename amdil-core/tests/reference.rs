//! `docs/instructions.md` is made from the instruction table. `AMDIL_BLESS=1` writes it anew.

use std::fmt::Write;

use amdil_core::check::check;
use amdil_core::source::Source;
use amdil_core::table::{Form, INSTRUCTIONS, Kind};

const HEAD: &str = "\
# Instructions

This page is generated from the table in `amdil-core/src/table.rs`.

An instruction marked V works on each lane alone and has two forms: `ADD` writes exactly one lane, and `VECADD` any
number. Integers wrap. Floats round to nearest, ties to even. A NaN's bits and the order of atomics are left open.

ε is the type's `EPSILON`. An ulp is the gap between the two floats of that type nearest to the true result.

| Form | V | Types | Meaning |
|---|---|---|---|
";

#[test]
fn the_page_matches_the_table() {
    let mut page = HEAD.to_owned();
    for row in INSTRUCTIONS {
        let types: Vec<_> = row.types.iter().map(|scalar| scalar.name()).collect();
        let has_vector_form = if row.is_lanewise() { "V" } else { "" };
        writeln!(page, "| `{}` | {has_vector_form} | {} | {} |", row.usage(false), types.join(" "), row.meaning)
            .unwrap();
    }
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/instructions.md");
    if std::env::var_os("AMDIL_BLESS").is_some() {
        std::fs::write(path, &page).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap().lines().eq(page.lines()), "run this test with AMDIL_BLESS=1");
}

/// The forms on the page are also those that errors suggest.
#[test]
fn every_form_compiles_as_shown_with_every_type_shown() {
    for row in INSTRUCTIONS {
        for ty in row.types.iter().map(|scalar| scalar.name()).chain(row.types.is_empty().then_some("u32")) {
            let result = if matches!(row.kind, Kind::Compute(op) if op.form() == Form::Compare) { "bool" } else { ty };
            for prefix in ["", "VEC"].into_iter().take(1 + usize::from(row.is_lanewise())) {
                let text = format!(
                    "fn k<type in [{ty}]>(m: &mut [type], a: type, b: type, c: type, s: type, expected: type, new: type, \
                     cond: bool, count: i64, index: u32) {{ REG d: {result}, old: type  {prefix}{} }}",
                    row.usage(false)
                );
                assert_eq!(check(&Source::from_text("form", &text).unwrap()).errors, [], "{text}");
            }
        }
    }
}
