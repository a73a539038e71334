//! Each variant of a product, whole and in parts along k, and which of them a shape gets.

use amdil::{Device, DeviceKind, bf16, f16};
use amdil_kernels::{Blas, Epilogue, Family, Layout, Matrix, MatrixMut, Output, Result, Triangle};
use fastrand::Rng;

use crate::products::{check_triangle, expected};
use crate::support::{
    Real, Stored, assert_close, each_variant, has_time, numbers, on_every_device, slowly, with_f64, with_halves,
    with_slow_builds,
};

fn every_variant<T: Real<Sum: Real>, C: Real + Output<T>>(
    device: &Device,
    blas: &mut Blas,
    random: &mut Rng,
) -> Result<()> {
    for parts in [3, 1].into_iter().filter(|&parts| parts > 1 || has_time(device)) {
        each_variant::<T, C>(device, blas, parts, |blas, name| {
            // Each has a whole tile and an edge, and at least three steps, of which the last is not whole.
            let [m, n, k] = match name {
                _ if name.ends_with(" 4004>") => [6, 9, 530],
                _ if name.contains("direct") => [67, 66, 139],
                _ if blas.family() == Family::Cpu => [13, 267, 530],
                _ if name.contains("tiles") || name.contains("single_loose") => [136, 136, 22],
                _ if name.starts_with("double") => [136, 136, 38],
                _ if name.ends_with("192>") || name.ends_with("256>") => [136, 264, 136],
                _ => [136, 136, 136],
            };
            let (a, b, c) = (numbers::<T>(random, [m, k]), numbers::<T>(random, [k, n]), numbers::<C>(random, [m, n]));
            let (left, right) = (Stored::<T>::new(device, random, &a)?, Stored::new(device, random, &b)?);
            let mut sums = Stored::<C>::new(device, random, &c)?;
            left.read(|a| right.read(|b| sums.write(|c| blas.gemm(Real::of(0.5), a, b, Real::of(-2.0), c))))?;
            let [exact, bound] = expected::<T::Sum, C>([0.5, -2.0], [&a, &b, &c]);
            assert_close(&sums.values()?, &exact, &bound);
            Ok(())
        })?;
    }
    Ok(())
}

#[test]
fn every_variant_is_right_whole_and_in_parts() {
    on_every_device(every_variant::<f32, f32>);
    with_f64(slowly(every_variant::<f64, f64>));
    with_halves(with_slow_builds(every_variant::<bf16, bf16>));
}

#[test]
fn square_fragments_take_each_layout() {
    with_halves(|device, blas, random| {
        if blas.family() != Family::SquareMma {
            return Ok(());
        }
        every_variant::<f16, f32>(device, blas, random)?;
        let name = blas.force_gemm::<f16, f16>(0, 1)?;
        assert!(name.is_some_and(|name| name.starts_with("half_squares")));
        assert!(blas.gemm_variant::<f16, f16>([256; 3])?.starts_with("half_squares"));
        let (a, b) = (numbers::<f16>(random, [136, 72]), numbers::<f16>(random, [72, 40]));
        let zeros = ndarray::Array2::zeros([136, 40]);
        let [exact, bound] = expected::<f32, f16>([1.0, 0.0], [&a, &b, &zeros]);
        each_variant::<f16, f16>(device, blas, 1, |blas, _| {
            for layouts in
                [0, 1, 2, 3].map(|both| [both / 2, both % 2].map(|it| [Layout::RowMajor, Layout::ColumnMajor][it]))
            {
                let left = Stored::<f16>::laid_out(device, &a, layouts[0], 8, [1; 3])?;
                let right = Stored::laid_out(device, &b, layouts[1], 8, [1; 3])?;
                let mut sums = Stored::<f16>::laid_out(device, &zeros, Layout::RowMajor, 8, [1; 3])?;
                left.read(|a| right.read(|b| sums.write(|c| blas.gemm(1.0, a, b, 0.0, c))))?;
                assert_close(&sums.values()?, &exact, &bound);
            }
            Ok(())
        })
    });
}

#[test]
fn halves_overwrite_rows_of_an_odd_length() {
    with_halves(with_slow_builds(|device, blas, random| {
        let (a, b) = (numbers::<bf16>(random, [133, 8]), numbers::<bf16>(random, [8, 135]));
        let zeros = ndarray::Array2::zeros([133, 135]);
        let [exact, bound] = expected::<f32, bf16>([1.0, 0.0], [&a, &b, &zeros]);
        let (left, right) = (Stored::<bf16>::new(device, random, &a)?, Stored::new(device, random, &b)?);
        each_variant::<bf16, bf16>(device, blas, 1, |blas, _| {
            let mut sums = Stored::<bf16>::laid_out(device, &zeros, Layout::RowMajor, 1, [1; 3])?;
            left.read(|a| right.read(|b| sums.write(|c| blas.gemm(1.0, a, b, 0.0, c))))?;
            assert_close(&sums.values()?, &exact, &bound);
            Ok(())
        })
    }));
}

#[test]
fn a_triangle_in_parts_keeps_to_itself() {
    on_every_device(|device, blas, random| {
        let (a, c) = (numbers::<f32>(random, [70, 600]), numbers::<f32>(random, [70, 70]));
        for triangle in [Triangle::Lower, Triangle::Upper] {
            blas.force_gemm::<f32, f32>(if blas.family() == Family::Cpu { 3 } else { 0 }, 2)?;
            check_triangle::<f32>((device, blas, random), triangle, [1.0, 1.0], [&a, &c])?;
        }
        Ok(())
    });
}

#[test]
fn each_tile_of_fragments_keeps_to_a_triangle() {
    with_f64(|device, blas, random| {
        let (a, c) = (numbers::<f64>(random, [150, 5]), numbers::<f64>(random, [150, 150]));
        let mut triangles = [Triangle::Lower, Triangle::Upper].into_iter().cycle();
        each_variant::<f64, f64>(device, blas, 1, |blas, name| {
            if !name.starts_with("double_loose") {
                return Ok(());
            }
            check_triangle::<f64>((device, blas, random), triangles.next().unwrap(), [1.0, 1.0], [&a, &c])
        })
    });
}

#[test]
fn a_triangle_of_several_bands_has_every_tile() {
    on_every_device(|device, blas, _| {
        // A band has 2,048 rows, each paired with another.
        const N: usize = 4200;
        if !crate::skips::offers(device, device.kind() == DeviceKind::Gpu, "a triangle that would take minutes") {
            return Ok(());
        }
        let (ones, mut c) = (device.upload(&[1.0f32; N])?, device.zeros::<f32>(N * N)?);
        for triangle in [Triangle::Lower, Triangle::Upper] {
            blas.syrk(triangle, 1.0, Matrix::row_major(&ones, N, 1)?, 1.0, &mut MatrixMut::row_major(&mut c, N, N)?)?;
        }
        assert!(c.to_vec()?.into_iter().enumerate().all(|(at, sum)| sum == if at / N == at % N { 2.0 } else { 1.0 }));
        Ok(())
    });
}

#[test]
fn very_many_parts_give_the_same_bits_each_time() {
    on_every_device(|device, blas, random| {
        let (a, b) = (numbers::<f32>(random, [2, 40_000]), numbers::<f32>(random, [40_000, 3]));
        let (left, right) = (Stored::<f32>::new(device, random, &a)?, Stored::new(device, random, &b)?);
        let zeros = ndarray::Array2::zeros([2, 3]);
        let mut sums = Stored::<f32>::laid_out(device, &zeros, Layout::RowMajor, 1, [0; 3])?;
        each_variant::<f32, f32>(device, blas, 300, |blas, name| {
            if name == "direct<f32, 4004>" || (name.starts_with("single_blocks") && device.kind() == DeviceKind::Cpu) {
                let mut run = || {
                    left.read(|a| right.read(|b| sums.write(|c| blas.gemm(1.0, a, b, 0.0, c))))?;
                    sums.values()
                };
                let ([exact, bound], first) = (expected::<f32, f32>([1.0, 0.0], [&a, &b, &zeros]), run()?);
                // A part that is lost or taken twice must show.
                assert_close(&first, &exact, &(bound / 100.0));
                assert_eq!(run()?, first);
            }
            Ok(())
        })
    });
}

#[test]
fn the_default_follows_the_shape() -> Result<()> {
    let blas = Blas::with_family(&Device::simulator(), Family::Mma);
    let single = |size| blas.gemm_variant::<f32, f32>(size);
    assert_eq!(single([4096; 3])?, "single_tiles<f32, 128, 128>");
    assert_eq!(single([3, 2, 50_000])?, "direct<f32, 4004>");
    assert_eq!(single([4095, 3, 4095])?, "direct<f32, 64004>");
    assert_eq!(single([3, 4095, 4095])?, "direct<f32, 4064>");
    assert_eq!(blas.gemm_variant::<f16, f16>([4096; 3])?, "half_waves<f16, true, false>");
    Ok(())
}

/// A CPU's cores draw tickets for the rows of such products, from counts that each launch must leave cleared.
#[test]
fn each_row_is_made_once_by_cores_that_help_one_another() {
    on_every_device(|device, blas, _| {
        if blas.family() != Family::Cpu {
            return Ok(());
        }
        // An epilogue that ends its work-item must not spoil the products that follow.
        let ending = "DEF epilogue(S, value, row, column, data) { IF row == 1 { RET } }";
        let (ones, mut c) = (device.upload(&[1.0f32; 100])?, device.zeros::<f32>(100 * 100)?);
        let (column, epilogue) = (Matrix::row_major(&ones, 100, 1)?, Epilogue::custom(ending, &ones));
        blas.gemm_with(epilogue, 1.0, column, column.transposed(), 0.0, &mut MatrixMut::row_major(&mut c, 100, 100)?)?;

        const ROUNDS: usize = 5;
        for [m, n, k] in [[97, 35, 9], [200, 3, 256], [49, 2, 1]] {
            let a = device.upload(&Vec::from_iter((0..m * k).map(|at| (1 + at / k) as f32)))?;
            let (b, mut c) = (device.upload(&vec![1.0f32; k * n])?, device.zeros::<f32>(m * n)?);
            let (a, b) = (Matrix::row_major(&a, m, k)?, Matrix::row_major(&b, k, n)?);
            // Each round adds to C, so a row that is made twice shows, as does one that is missed.
            for _ in 0..ROUNDS {
                blas.gemm(1.0, a, b, 1.0, &mut MatrixMut::row_major(&mut c, m, n)?)?;
            }
            assert_eq!(c.to_vec()?, Vec::from_iter((0..m * n).map(|at| (ROUNDS * k * (1 + at / n)) as f32)));
        }
        Ok(())
    });
}

#[test]
fn a_small_product_is_not_packed() {
    on_every_device(|device, blas, _| {
        let (a, mut c) = (device.upload(&[1.0f32; 15 * 7])?, device.zeros::<f32>(15 * 15)?);
        let a = Matrix::row_major(&a, 15, 7)?;
        blas.gemm(1.0, a, a.transposed(), 0.0, &mut MatrixMut::row_major(&mut c, 15, 15)?)?;
        assert_eq!(c.to_vec()?, [7.0; 15 * 15]);
        // A CPU's driver may have too little LDS to do without.
        assert!(
            blas.scratch_bytes() == 0 || (device.kind() == DeviceKind::Cpu && device.limits().lds_bytes < 296 << 10)
        );
        Ok(())
    });
}
