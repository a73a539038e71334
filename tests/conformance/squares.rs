//! Square fragments, which a target may keep in a layout of its own.

use amdil::{Argument, Kernel, Target, f16};

use crate::support::numbers::{product, random, transposed, values};
use crate::support::{compile, on_every_device, spirv};

/// Each of two waves makes twice its own 16 × 16 product, plus twice its number. `touch` is done to its `sums` first.
fn doubled_products(flips: [bool; 3], touch: &str) -> Kernel {
    let [flip_a, flip_b, flip_c] = flips.map(|is_flipped| if is_flipped { ".transposed" } else { "" });
    compile(&format!(
        "#[group(64)] fn k(a: &[f16], b: &[f16], c: &mut [f32]) {{
            LDS left: [f16; 512], right: [f16; 512], results: [f32; 512]
            REG rows: FragA<f16>, columns: FragB16<f16>, start: FragC16<f32>, sums: FragC16<f32>, own: u32, number: f32
            FOR i IN LID.x..512 STEP 64 {{ LOAD(a) R0.x, i  STORE(left) i, R0.x  LOAD(b) R0.x, i  STORE(right) i, R0.x }}
            BARRIER
            MUL own, WAVE, 256
            CVT.f32 number, WAVE
            MATRIX_LOAD{flip_a}(left) rows, own, 16
            MATRIX_LOAD{flip_b}(right) columns, own, 16
            VECMOV start, number
            MMA sums, rows, columns, start
            {touch}
            VECMUL start, sums, 2.0
            MATRIX_STORE{flip_c}(results) own, 16, start
            BARRIER
            FOR i IN LID.x..512 STEP 64 {{ LOAD(results) R1.x, i  STORE(c) i, R1.x }}
        }}"
    ))
}

#[test]
fn they_move_either_way_round_and_are_filled_and_scaled() {
    let (a, b) = ([1, 2].map(|seed| random::<f16>(256, seed)), [3, 4].map(|seed| random::<f16>(256, seed)));
    let sums = [0, 1].map(|wave| product([16; 3], &values(&a[wave]), &values(&b[wave])));
    let expected = [0, 1].map(|wave| Vec::from_iter(sums[wave].iter().map(|sum| 2.0 * (sum + wave as f64))));
    fn laid_out<T: Copy>(is_flipped: bool, both: &[Vec<T>; 2]) -> Vec<T> {
        both.iter().flat_map(|matrix| if is_flipped { transposed(16, matrix) } else { matrix.clone() }).collect()
    }
    on_every_device(|device| {
        for (flips, touch) in [([false; 3], ""), ([true; 3], ""), ([false, true, false], "ADD sums[3], sums[3], 0.0")] {
            let (a, b) = (device.upload(&laid_out(flips[0], &a))?, device.upload(&laid_out(flips[1], &b))?);
            let mut c = device.zeros::<f32>(512)?;
            let arguments = [Argument::read(&a), Argument::read(&b), Argument::write(&mut c)];
            doubled_products(flips, touch).launch(device, &[64], &arguments)?;
            assert_eq!(values(&c.to_vec()?), laid_out(flips[2], &expected), "{flips:?} {touch}");
        }
        Ok(())
    });
}

#[test]
fn sums_go_through_lds_with_no_barrier_since_each_work_item_has_its_own() {
    let (a, b) = (random::<f16>(256, 1), random::<f16>(256, 2));
    let expected = Vec::from_iter(product([16; 3], &values(&a), &values(&b)).iter().map(|sum| 4.0 * sum));
    let touch = "MATRIX_STORE(results) own, 16, sums  MATRIX_LOAD(results) sums, own, 16
        MMA sums, rows, columns, sums  MATRIX_STORE(results) own, 16, sums
        REG half: FragC<f32>
        UNROLL side IN 0..2 { MATRIX_LOAD(results) half, own + 8 * side, 16  VECMUL half, half, 2.0
            MATRIX_STORE(results) own + 8 * side, 16, half }
        MATRIX_LOAD(results) sums, own, 16  VECMUL sums, sums, 0.5";
    on_every_device(|device| {
        let (a, b, mut c) = (device.upload(&a.repeat(2))?, device.upload(&b.repeat(2))?, device.zeros::<f32>(512)?);
        let arguments = [Argument::read(&a), Argument::read(&b), Argument::write(&mut c)];
        doubled_products([false; 3], touch).launch(device, &[64], &arguments)?;
        assert_eq!(values(&c.to_vec()?[..256]), expected);
        Ok(())
    });
}

#[test]
fn only_a_kernel_that_leaves_their_layout_alone_gets_cooperative_matrices() {
    let target = Target::Spirv(spirv::with_everything(32));
    let is_native = |touch| {
        let kernel = doubled_products([false; 3], touch);
        let has_matrices = kernel.listing(target).unwrap().contains("OpCooperativeMatrixMulAddKHR");
        assert_eq!(kernel.emulated_lines(target).unwrap().is_empty(), has_matrices, "{touch}");
        has_matrices
    };
    for touch in ["", "IF WAVE == 0 { VECMUL sums, sums, number }", "MATRIX_LOAD(results) sums, 4, 32"] {
        assert!(is_native(touch), "{touch}");
    }
    for touch in [
        "MOV sums[0], 1.0",
        "VECADD sums, sums, 1.0",
        "CVT.f32 R2.x, LANE  VECMUL sums, sums, R2.x",
        "IF LANE == 0 { VECMOV sums, 0.0 }",
        "FOR _ IN 0..LANE { VECMUL sums, sums, 2.0 }",
        "MATRIX_LOAD(results) sums, 2, 16",
        "MATRIX_LOAD(results) sums, own, 32",
        "MUL R2.x, LANE, 4  MATRIX_LOAD(results) sums, R2.x, 16",
        "MATRIX_STORE(c) own, 16, sums",
    ] {
        assert!(!is_native(touch), "{touch}");
    }
}
