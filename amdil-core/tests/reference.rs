//! `docs/instructions.md` is made from the instruction table. `AMDIL_BLESS=1` writes it anew.

use std::fmt::Write;

use amdil_core::check::check;
use amdil_core::source::Source;
use amdil_core::table::{Form, INSTRUCTIONS, Kind, WaveOp};
use amdil_core::types::Scalar;

const HEAD: &str = "\
# Instructions

This page is generated from the table in `amdil-core/src/table.rs`.

An instruction marked V works on each lane alone and has two forms: `ADD` writes exactly one lane, and `VECADD` any
number. Integers wrap. Floats round to nearest, ties to even. A NaN's bits and the order of atomics are left open.

ε is the type's `EPSILON`. An ulp is the gap between the two floats of that type nearest to the true result.

`.fast` asks for the hardware's bare approximation. On `f32` it takes a subnormal source or result as zero. On `f64` it
changes nothing. Arithmetic on `f16` and `bf16` is rounded once, to that type.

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
            let sum = match ty {
                "f64" => ty,
                "i8" | "u8" => "i32",
                _ => "f32",
            };
            let fragment = if ty == "i32" { "FragC" } else { "FragA" };
            let declarations = match row.kind {
                Kind::Compute(op) if op.form() == Form::Compare => "REG d: bool".into(),
                Kind::Wave(WaveOp::Ballot | WaveOp::Match) => "REG d: u32".into(),
                Kind::Carry(_) => "REG d: type, out: bool".into(),
                Kind::Copy => "LDS m: [type; 4] CONST count = 64 / type::BITS".into(),
                Kind::Wait | Kind::TeamWait | Kind::TileWait => "CONST count = 2".into(),
                Kind::MatrixLoad | Kind::MatrixStore => {
                    format!("REG d: {fragment}<type>, s: {fragment}<type> VECMOV s, 1")
                }
                Kind::MatrixConvert => {
                    "REG d: FragA<type>, left: FragC<f32>, right: FragC<f32> VECMOV left, 0 VECMOV right, 0".into()
                }
                Kind::TeamMma => format!("REG d: [FragC<{sum}>; 8] UNROLL i IN 0..8 {{ VECMOV d[i], 0 }}"),
                Kind::Arrive | Kind::Await | Kind::TileLoad | Kind::TileStore => {
                    "CONST count = 1 CONST at = [0, 0]".into()
                }
                Kind::Mma => format!(
                    "REG d: FragC<{sum}>, a: FragA<type>, b: FragB<type>, c: FragC<{sum}> VECMOV a, 1 VECMOV b, 1 VECMOV c, 0"
                ),
                Kind::GroupMma => {
                    "REG d: [FragC<f32>; 8] LDS a: [type; 4096], b: [type; 4096] UNROLL i IN 0..8 { VECMOV d[i], 0 }"
                        .into()
                }
                _ => "REG d: type, old: type".to_owned(),
            };
            let attribute = if row.kind == Kind::GridBarrier { "#[resident]" } else { "" };
            for prefix in ["", "VEC"].into_iter().take(1 + usize::from(row.is_lanewise())) {
                let usage = match row.kind {
                    Kind::Carry(_) => row.usage(false).replace(", in", ", r#in"),
                    // Only 16-bit tiles can be read across the sum.
                    Kind::TeamMma => row.usage(false).replace(" d, a, b", ".transposed_b d, tile, tile TEAM_WAIT 0"),
                    _ => row.usage(false),
                };
                let usage = if ty == "f32" { usage.replace("MMA", "MMA.tf32") } else { usage };
                // A value parameter has the type that its elements load as.
                let lane = Scalar::named(ty).unwrap().lane();
                let view = match row.kind {
                    Kind::TileLoad => "&TileView<type>",
                    Kind::TileStore => "&mut TileView<type>",
                    _ => "u32",
                };
                let text = format!(
                    "{attribute} #[group(128)] fn k<type in [{ty}]>(m: &mut [type], source: &[type], a: {lane}, b: {lane}, \
                     c: {lane}, s: {lane}, expected: {lane}, new: {lane}, lane: u32, from: u32, stride: u32, first_a: u32, \
                     first_b: u32, cond: bool, r#in: bool, selector: u32, count: i64, index: u32, view: {view}) {{
                        LDS tiles: [Tile<{element}, 64, 128>; 1], gates: [Gate<1>; 1]
                        DEF form(tile, gate) {{ {declarations}  {prefix}{usage} }}
                        form(tiles[0], gates[0])
                    }}",
                    element = if ty == "bool" { "u8" } else { ty }
                );
                assert_eq!(check(&Source::from_text("form", &text).unwrap()).errors, [], "{text}");
            }
        }
    }
}
