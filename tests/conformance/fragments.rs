//! Fragments of each type, and their ways through LDS.

use amdil::{Argument, Device, FaultKind, Result, bf16, f8e4m3, f8e5m2, f16, kernel};

use crate::support::numbers::{Whole, product, random, transposed, values};
use crate::support::{compile, fault, is_catalyst, on_every_device, ptxas, takes_slow_builds, with_older_chips};

/// A 16 × `depth` A times a `depth` × 16 B, which come through LDS with a `pitch`, each as it is or transposed.
fn multiply<A: Whole, B: Whole, S: Whole>(device: &Device, depth: usize, flips: [bool; 2], pitch: usize) -> Result<()> {
    let (a, b, modifier) = (A::NAME, B::NAME, if A::NAME == "f32" { ".tf32" } else { "" });
    let [flip_a, flip_b] = flips.map(|is_flipped| if is_flipped { ".transposed" } else { "" });
    let widths = [if flips[0] { 16 } else { depth }, if flips[1] { depth } else { 16 }];
    let kernel = compile(&format!(
        "#[group(32)] fn k(pitch: u32, a: &[{a}], b: &[{b}], c: &mut [{sum}]) {{
            LDS left: [{a}; 32 * 48], right: [{b}; 32 * 48]
            DEF stage(to, from, WIDTH) {{
                FOR i IN LANE..from.len STEP 32 {{
                    DIV R0.x, i, WIDTH  REM R0.y, i, WIDTH  MAD R0.x, R0.x, pitch, R0.y
                    LOAD(from) R1.x, i  STORE(to) R0.x, R1.x
                }}
            }}
            stage(left, a, {0})  stage(right, b, {1})
            BARRIER
            REG rows: FragA<{a}>, columns: [FragB<{b}>; 2], sums: FragC<{sum}>
            MATRIX_LOAD{flip_a}(left) rows, 0, pitch
            MATRIX_LOAD{flip_b}(right) columns, 0, pitch
            UNROLL j IN 0..2 {{
                VECMOV sums, 1
                MMA{modifier} sums, rows, columns[j], sums
                MATRIX_STORE(c) 8 * j, 16, sums
            }}
        }}",
        widths[0],
        widths[1],
        sum = S::NAME
    ));
    let (a, b) = (random::<A>(16 * depth, 1), random::<B>(depth * 16, 2));
    let expected: Vec<_> = product([16, 16, depth], &values(&a), &values(&b)).iter().map(|sum| sum + 1.0).collect();
    let a = device.upload(&if flips[0] { transposed(depth, &a) } else { a })?;
    let b = device.upload(&if flips[1] { transposed(16, &b) } else { b })?;
    let (mut c, pitch) = (device.zeros::<S>(256)?, pitch as u32);
    kernel.launch(
        device,
        &[32],
        &[Argument::value(&pitch), Argument::read(&a), Argument::read(&b), Argument::write(&mut c)],
    )?;
    assert_eq!(values(&c.to_vec()?), expected, "{} with {flips:?} and a pitch of {pitch}", A::NAME);
    if device.target().is_none() && pitch == 48 {
        ptxas::assemble_for(&kernel, 80);
    }
    Ok(())
}

#[test]
fn every_type_of_factor_comes_through_lds_either_way_round() {
    on_every_device(|device| {
        for device in &with_older_chips(device) {
            multiply::<i8, u8, i32>(device, 32, [false, true], 48)?;
            if !takes_slow_builds(device) {
                continue;
            }
            // The second pitch leaves rows unaligned, which only a test at run time finds.
            for (flips, pitch) in [([false, true], 48), ([true, false], 48), ([false, false], 35)] {
                multiply::<bf16, bf16, f32>(device, 16, flips, pitch)?;
                multiply::<f32, f32, f32>(device, 16, flips, pitch)?;
                multiply::<u8, i8, i32>(device, 32, flips, pitch)?;
                if !is_catalyst(device) {
                    multiply::<f8e4m3, f8e5m2, f32>(device, 32, flips, pitch)?;
                }
            }
        }
        Ok(())
    });
}

#[test]
fn tf32_cuts_off_the_low_bits_of_its_factors() {
    kernel! {
        #[group(32)]
        fn square(x: f32, out: &mut [f32]) {
            REG a: FragA<f32>, b: FragB<f32>, c: FragC<f32>
            VECMOV a, x
            VECMOV b, 1.0
            VECMOV c, 0.0
            MMA.tf32 c, a, b, c
            STORE(out) LANE, c.x
        }
    }
    on_every_device(|device| {
        let mut out = device.zeros(32)?;
        square(device, 32, f32::from_bits(0x3f80_3fff), &mut out)?;
        assert_eq!(out.to_vec()?, [16.0 * f32::from_bits(0x3f80_2000); 32]);
        Ok(())
    });
}

kernel! {
    /// Rounds a matrix, and gives it back as it is and then transposed, after a way through a tile and through plain LDS.
    #[group(64)]
    fn round_trip(row: u32, x: &[f32], out: &mut [f16]) {
        LDS tiles: [Tile<f16, 24, 128>; 2], plain: [f16; 2 * 16 * 24]
        REG sums: [FragC<f32>; 2], a: FragA<f16>, half: FragC<f16>
        MUL R0.x, WAVE, 256
        UNROLL j IN 0..2 { MATRIX_LOAD(x) sums[j], R0.x + 8 * j, 16 }
        MATRIX_CVT a, sums[0], sums[1]
        MAD R0.y, WAVE, 16, row
        MATRIX_STORE(tiles) R0.y, 56, a
        WAVE_BARRIER
        MATRIX_LOAD(tiles) a, R0.y, 56
        MUL R0.z, WAVE, 16 * 24
        MATRIX_STORE.transposed(plain) R0.z, 24, a
        WAVE_BARRIER
        UNROLL j IN 0..2 {
            MATRIX_LOAD(tiles) half, R0.y, 56 + 8 * j
            MATRIX_STORE(out) R0.x + 8 * j, 16, half
        }
        MATRIX_LOAD(plain) a, R0.z, 24
        MATRIX_STORE(out) R0.x + 512, 16, a
    }
}

#[test]
fn sums_become_an_a_and_pass_through_tiles() {
    let x = Vec::from_iter((0..512u16).map(f32::from));
    let flipped = x.chunks(256).flat_map(|square| transposed(16, square));
    let expected: Vec<_> = x.iter().copied().chain(flipped).map(f16::from_f32).collect();
    on_every_device(|device| {
        for device in &with_older_chips(device) {
            let (x, mut out) = (device.upload(&x)?, device.zeros(1024)?);
            // The rows run on from one tile to the next, and the columns from one panel to the next.
            round_trip(device, 64, 13, &x, &mut out)?;
            assert_eq!(out.to_vec()?, expected);
            for row in [17, u32::MAX - 20] {
                round_trip(device, 64, row, &x, &mut out)?;
                assert!(matches!(fault(device).kind, FaultKind::OutOfRange { .. }));
            }
        }
        Ok(())
    });
}

#[test]
fn a_work_item_may_move_its_share_of_a_fragment_alone() {
    kernel! {
        #[group(32)]
        fn alone(out: &mut [f32]) {
            LDS tile: [f16; 32 * 16]
            REG c: FragC<f16>, wide: f32x4
            UNROLL i IN 0..512 STEP 32 {
                ADD R0.x, LANE, i
                CVT.f16 R0.y, R0.x
                STORE(tile) R0.x, R0.y
            }
            BARRIER
            AND R0.x, LANE, 16
            MATRIX_LOAD(tile) c, R0.x, 16
            IF LANE == 3 { MATRIX_LOAD(tile) c, 256, 16 }
            VECCVT.f32 wide, c
            DOT R1.x, wide, [1.0, 0.0, 0.0, 0.0]
            STORE(out) LANE, R1.x
        }
    }
    let first = |lane: u16| lane / 4 * 16 + lane % 4 * 2 + if lane == 3 { 256 } else { lane & 16 };
    on_every_device(|device| {
        let mut out = device.zeros(32)?;
        alone(device, 32, &mut out)?;
        assert_eq!(out.to_vec()?, Vec::from_iter((0..32).map(first).map(f32::from)));
        Ok(())
    });
}
