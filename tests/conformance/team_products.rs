//! `TEAM_MMA` in each of its forms.

use amdil::{Argument, Device, Result, TileView, bf16, f8e4m3, f8e5m2, f16};

use crate::support::numbers::{Whole, product, random, transposed, values};
use crate::support::{compile, on_all_but_catalyst, ptxas, takes_slow_builds, with_older_chips};

/// How a factor reaches the product.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Way {
    Plain,
    Transposed,
    InRegisters,
}

/// The second of two teams makes `2·A·B` by two products that run together, and `A·B` by a third, which overwrites.
fn multiply<A: Whole, B: Whole, S: Whole>(device: &Device, [n, k]: [usize; 2], ways: [Way; 2]) -> Result<()> {
    let [a_size, b_size] = [([64, k], ways[0]), ([k, n], ways[1])]
        .map(|([rows, columns], way)| if way == Way::Transposed { [columns, rows] } else { [rows, columns] });
    let words = [
        (ways[0] == Way::Transposed, ".transposed_a"),
        (ways[1] == Way::Transposed, ".transposed_b"),
        (A::NAME == "f32", ".tf32"),
    ];
    let modifiers: String = words.iter().filter(|(is_needed, _)| *is_needed).map(|(_, word)| *word).collect();
    let (a, b, sum, step) = (A::NAME, B::NAME, S::NAME, 32 / size_of::<A>());
    let (declare_a, load_a, left) = match ways[0] {
        Way::InRegisters => (
            format!("REG rows: [FragA<{a}>; {k} / {step}]"),
            format!(
                "MUL R1.x, R0.y, {k}  UNROLL i IN 0..{k} / {step} {{ MATRIX_LOAD(plain_a) rows[i], R1.x + {step} * i, {k} }}"
            ),
            "rows",
        ),
        _ => (
            format!("LDS left: [Tile<{a}, {}, {}>; 1]", a_size[0], a_size[1]),
            "IF WAVE == 4 { TILE_LOAD left[0], a, [0, 0], full[0] }  AWAIT full[0], 1".into(),
            "left[0]",
        ),
    };
    let kernel = compile(&format!(
        "#[group(256)] fn k(stage: u32, plain_a: &[{a}], a: &TileView<{a}>, b: &TileView<{b}>, c: &mut [{sum}]) {{
            LDS right: [Tile<{b}, {}, {}>; 1], full: [Gate<1>; 2]
            {declare_a}
            IF WAVE == 0 {{ TILE_LOAD right[stage], b, [0, 0], full[1] }}
            IF TEAM == 0 {{ RET }}
            REG sums: [FragC<{sum}>; {n} / 8]
            REM R0.x, WAVE, 4
            MUL R0.y, R0.x, 16
            {load_a}
            AWAIT full[1], 1
            UNROLL j IN 0..{n} / 8 {{ VECMOV sums[j], 0 }}
            MUL R0.z, R0.y, {n}
            FOR round IN 0..3 {{
                IF round == 2 {{ TEAM_MMA{modifiers}.overwrite sums, {left}, right[stage] }}
                ELSE {{ TEAM_MMA{modifiers} sums, {left}, right[stage] }}
                IF round > 0 {{
                    TEAM_WAIT 0
                    UNROLL j IN 0..{n} / 8 {{ MATRIX_STORE(c) R0.z + 8 * j, {n}, sums[j] }}
                    ADD R0.z, R0.z, 64 * {n}
                }}
            }}
            TEAM_WAIT 0
        }}",
        b_size[0], b_size[1]
    ));
    let (a, b) = (random::<A>(64 * k, 1), random::<B>(k * n, 2));
    let once = product([64, n, k], &values(&a), &values(&b));
    let expected: Vec<_> = once.iter().map(|sum| 2.0 * sum).chain(once.iter().copied()).collect();
    let a = device.upload(&if ways[0] == Way::Transposed { transposed(k, &a) } else { a })?;
    let b = device.upload(&if ways[1] == Way::Transposed { transposed(n, &b) } else { b })?;
    let (views, mut c) = ((TileView::new(&a, a_size)?, TileView::new(&b, b_size)?), device.zeros::<S>(2 * 64 * n)?);
    let arguments = [
        Argument::value(&0u32),
        Argument::read(&a),
        Argument::view(&views.0),
        Argument::view(&views.1),
        Argument::write(&mut c),
    ];
    kernel.launch(device, &[256], &arguments)?;
    assert!(values(&c.to_vec()?) == expected, "{} × {}, 64 × {n} × {k}, {ways:?}, on {device:?}", A::NAME, B::NAME);
    if device.target().is_none() {
        ptxas::assemble_with(&kernel, amdil::PtxOptions::new(80).for_cuda());
    }
    Ok(())
}

fn on_every_chip(first: impl Fn(&Device) -> Result<()>, rest: impl Fn(&Device) -> Result<()>) {
    on_all_but_catalyst("`TileView`", |device| {
        for device in &with_older_chips(device) {
            first(device)?;
            if takes_slow_builds(device) {
                rest(device)?;
            }
        }
        Ok(())
    });
}

#[test]
fn halves_are_multiplied_from_either_way_round_and_from_registers() {
    use Way::*;
    on_every_chip(
        |device| multiply::<f16, f16, f32>(device, [8, 64], [InRegisters, Transposed]),
        |device| {
            multiply::<bf16, bf16, f32>(device, [40, 128], [Plain, Transposed])?;
            multiply::<bf16, bf16, f32>(device, [128, 48], [Transposed, Plain])?;
            multiply::<f16, f16, f32>(device, [64, 80], [InRegisters, Plain])
        },
    );
}

#[test]
fn bytes_and_tf32_are_multiplied() {
    use Way::*;
    on_every_chip(
        |device| multiply::<u8, u8, i32>(device, [16, 128], [Plain, Transposed]),
        |device| {
            multiply::<i8, i8, i32>(device, [48, 256], [InRegisters, Transposed])?;
            multiply::<f8e4m3, f8e5m2, f32>(device, [24, 128], [Plain, Transposed])?;
            multiply::<f8e5m2, f8e4m3, f32>(device, [16, 128], [InRegisters, Transposed])?;
            multiply::<f32, f32, f32>(device, [24, 64], [Plain, Transposed])
        },
    );
}
