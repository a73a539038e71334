//! Fragments and their products, on small whole numbers, whose sums are exact in any order.

use amdil::{bf16, f16, kernel};

use crate::support::numbers::{product, transposed};
use crate::support::{has_f64, on_every_device};

amdil::include_kernel!("../../examples/tensor/tensor.kernel");

fn matrix(len: usize, seed: u64) -> Vec<f64> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..len).map(|_| random.i8(-9..=9).into()).collect()
}

fn each<T: Copy, U>(values: &[T], convert: impl Fn(T) -> U) -> Vec<U> {
    values.iter().copied().map(convert).collect()
}

kernel! {
    DEF tile(factor, sum, flips, a, b, c) {
        REG rows: FragA<factor>, columns: FragB<factor>, sums: FragC<sum>
        VECMUL R0.xy, WAVE, [256, 128]
        IF flips {
            MATRIX_LOAD.transposed(a) rows, R0.x, 16
            MATRIX_LOAD.transposed.aligned(b) columns, 0, 16
        } ELSE {
            MATRIX_LOAD(a) rows, R0.x, 16
            MATRIX_LOAD(b) columns, 0, 8
        }
        MATRIX_LOAD(c) sums, R0.y, 8
        MMA sums, rows, columns, sums
        BARRIER
        IF flips { MATRIX_STORE.transposed(c) R0.y, 16, sums } ELSE { MATRIX_STORE(c) R0.y, 8, sums }
    }
    fn half_tile<T in [f16, bf16], const FLIPS in [false, true]>(a: &[T], b: &[T], c: &mut [f32]) { tile(T, f32, FLIPS, a, b, c) }
    fn double_tile<const FLIPS in [false, true]>(a: &[f64], b: &[f64], c: &mut [f64]) { tile(f64, f64, FLIPS, a, b, c) }
}

#[test]
fn each_wave_multiplies_its_own_fragments() {
    let (a, b, c) = (matrix(32 * 16, 1), matrix(16 * 8, 2), matrix(32 * 8, 3));
    let sums: Vec<_> = product([32, 8, 16], &a, &b).iter().zip(&c).map(|(sum, c)| sum + c).collect();
    let flip = |columns: usize, all: &[f64]| -> Vec<f64> {
        all.chunks(16 * columns).flat_map(|tile| transposed(columns, tile)).collect()
    };
    let (plain, flipped) = ([a.clone(), b.clone(), sums.clone()], [flip(16, &a), flip(8, &b), flip(8, &sums)]);
    macro_rules! check {
        ($launcher:expr, $data:expr, $factor:expr, $sum:ty) => {
            on_every_device(|device| {
                if size_of::<$sum>() == 8 && !has_f64(device) {
                    return Ok(());
                }
                let [a, b, expected] = &$data;
                let mut c = device.upload(&each(&c, |value| value as $sum))?;
                $launcher(device, 64, &device.upload(&each(a, $factor))?, &device.upload(&each(b, $factor))?, &mut c)?;
                assert_eq!(&each(&c.to_vec()?, f64::from), expected);
                Ok(())
            })
        };
    }
    check!(half_tile::<f16, false>, plain, f16::from_f64, f32);
    check!(half_tile::<bf16, true>, flipped, bf16::from_f64, f32);
    check!(double_tile::<false>, plain, f64::from, f64);
    check!(double_tile::<true>, flipped, f64::from, f64);
}

#[test]
fn a_group_multiplies_blocks_either_way_round() {
    kernel! {
        #[group(128)]
        fn blocks<const FLIPS in [false, true]>(a: &[f16], b: &[f16], c: &mut [f32]) {
            LDS both: [f16; 2 * 4096]
            FOR i IN LID.x..4096 STEP 128 {
                SHR R0.x, i, 3
                AND R0.x, R0.x, 56
                XOR R0.x, R0.x, i
                LOAD(a) R1.x, i
                LOAD(b) R1.y, i
                STORE(both) R0.x, R1.x
                STORE(both) R0.x + 4096, R1.y
            }
            BARRIER
            REG sums: [FragC<f32>; 8]
            UNROLL j IN 0..8 { VECMOV sums[j], 1.0 }
            IF FLIPS { GROUP_MMA.transposed_a.transposed_b sums, both, 0, both, 1 } ELSE { GROUP_MMA sums, both, 0, both, 1 }
            MUL R0.x, WAVE, 16 * 64
            UNROLL j IN 0..8 { MATRIX_STORE(c) R0.x + 8 * j, 64, sums[j] }
        }
    }
    let (a, b) = (matrix(4096, 4), matrix(4096, 5));
    let expected = each(&product([64; 3], &a, &b), |sum| sum as f32 + 1.0);
    on_every_device(|device| {
        let upload = |matrix: &[f64]| device.upload(&each(matrix, f16::from_f64));
        let (mut plain, mut flipped) = (device.zeros(4096)?, device.zeros(4096)?);
        blocks::<false>(device, 128, &upload(&a)?, &upload(&b)?, &mut plain)?;
        blocks::<true>(device, 128, &upload(&transposed(64, &a))?, &upload(&transposed(64, &b))?, &mut flipped)?;
        assert!(plain.to_vec()? == expected && flipped.to_vec()? == expected);
        Ok(())
    });
}

#[test]
fn the_next_block_is_filled_while_a_product_runs() {
    kernel! {
        #[group(128)]
        fn squares(c: &mut [f32]) {
            LDS stages: [f16; 2 * 4096]
            DEF fill(stages, round) {
                AND R0.x, round, 1
                MAD R0.x, R0.x, 4096, LID.x
                CVT.f16 R0.y, round
                UNROLL i IN 0..4096 STEP 128 { STORE(stages) R0.x + i, R0.y }
                BARRIER
            }
            REG sums: [FragC<f32>; 8]
            UNROLL j IN 0..8 { VECMOV sums[j], 0.0 }
            fill(stages, 1)
            FOR round IN 1..4 {
                AND R0.x, round, 1
                ADD R0.y, round, 1
                GROUP_MMA sums, stages, R0.x, stages, R0.x MEANWHILE {
                    BARRIER
                    fill(stages, R0.y)
                }
            }
            MUL R0.x, WAVE, 16 * 64
            UNROLL j IN 0..8 { MATRIX_STORE(c) R0.x + 8 * j, 64, sums[j] }
        }
    }
    let listing = squares_description().unwrap().listing(amdil::Target::Ptx).unwrap();
    assert!(listing.rfind("bar.sync") < listing.find("wgmma.wait_group"));
    on_every_device(|device| {
        let mut c = device.zeros(4096)?;
        squares(device, 128, &mut c)?;
        assert!(c.to_vec()? == [64.0 * (1.0 + 4.0 + 9.0); 4096]);
        Ok(())
    });
}

#[test]
fn a_far_index_or_block_does_not_wrap_into_range() {
    kernel! {
        #[group(32)]
        fn far_index<T in [u32, u64]>(index: T, stride: T, out: &mut [f32]) {
            REG sums: FragC<f32>
            VECMOV sums, 1.0
            MATRIX_STORE.clip(out) index, stride, sums
        }
        #[group(128)]
        fn far_block(block: u32) {
            LDS tile: [f16; 4096]
            REG sums: [FragC<f32>; 8]
            FOR i IN LID.x..4096 STEP 128 { STORE(tile) i, 1.0 }
            BARRIER
            UNROLL j IN 0..8 { VECMOV sums[j], 0.0 }
            GROUP_MMA sums, tile, block, tile, 0
        }
    }
    on_every_device(|device| {
        let mut out = device.zeros(64)?;
        far_index::<u32>(device, 32, u32::MAX - 7, 8, &mut out)?;
        far_index::<u64>(device, 32, u64::MAX - 7, 8, &mut out)?;
        far_index::<u32>(device, 32, 64, u32::MAX - 7, &mut out)?;
        far_index::<u64>(device, 32, 64, u64::MAX - 7, &mut out)?;
        assert_eq!(out.to_vec()?, [0.0; 64]);
        far_block(device, 128, 1 << 20)?;
        assert!(matches!(crate::support::fault(device).kind, amdil::FaultKind::OutOfRange { .. }));
        Ok(())
    });
}

#[test]
fn the_example_products_are_right() {
    let (a, b) = (matrix(64 * 192, 6), matrix(192 * 64, 7));
    on_every_device(|device| {
        let (upload, mut c) = (|matrix: &[f64]| device.upload(&each(matrix, bf16::from_f64)), device.zeros(64 * 64)?);
        half_gemm::<bf16, 1, 1, 2>(device, [128, 1], 64, 192, &upload(&a)?, &upload(&b)?, &mut c)?;
        assert!(each(&c.to_vec()?, f64::from) == product([64, 64, 192], &a, &b));
        let mut c = device.zeros(32 * 64)?;
        dgemm::<32>(device, [512, 1], 64, 48, &device.upload(&a)?, &device.upload(&b)?, &mut c)?;
        assert!(c.to_vec()? == product([32, 64, 48], &a, &b));
        Ok(())
    });
}

#[test]
fn the_large_tiles_keep_no_check_of_lds_and_use_the_matrix_units() {
    for (kernel, instruction) in
        [(half_gemm_description::<bf16, 2, 4, 4>(), "wgmma.mma_async"), (dgemm_description::<128>(), "mma.sync")]
    {
        let kernel = kernel.unwrap();
        let listing = kernel.listing(amdil::Target::Ptx).unwrap();
        assert!(listing.contains(instruction) && listing.contains("cp.async.cg"));
        let text: Vec<_> = include_str!("../../examples/tensor/tensor.kernel").lines().collect();
        let mut checked = kernel.checked_lines().into_iter().map(|line| text[line as usize - 1]);
        assert!(checked.all(|line| line.contains("ASYNC_COPY") || line.contains("MATRIX_STORE")));
        crate::support::assemble(kernel);
    }
}
