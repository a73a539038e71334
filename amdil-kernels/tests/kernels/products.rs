//! GEMM and SYRK.

use amdil::{Chip, Device, DeviceKind, Route, bf16, f16};
use amdil_kernels::{Blas, Family, Layout, Matrix, MatrixMut, Output, Result, Triangle, Tuner};
use fastrand::Rng;
use ndarray::Array2;

use crate::support::{
    Real, Stored, assert_close, numbers, on_every_device, scale, side, slowly, with_f64, with_halves, with_slow_builds,
};

const LAYOUTS: [Layout; 2] = [Layout::RowMajor, Layout::ColumnMajor];

/// α·A·B + β·C, and how far from it a sum in `S` that is stored as `C` may be.
pub fn expected<S: Real, C: Real>([alpha, beta]: [f64; 2], [a, b, c]: [&Array2<f64>; 3]) -> [Array2<f64>; 2] {
    let old = if beta == 0.0 { Array2::zeros(c.dim()) } else { beta * c };
    let (exact, size) = (alpha * a.dot(b) + &old, alpha.abs() * a.abs().dot(&b.abs()) + old.abs());
    // The last term is for the subnormals of `f16`.
    let bound = (4.0 + (a.ncols() as f64).sqrt()) * S::PRECISION * size + C::PRECISION * (exact.abs() + 1e-4) / 2.0;
    [exact, bound]
}

/// The same for α·A·Aᵀ + β·C on one triangle of C. The rest must be exactly as it was.
pub fn expected_triangle<S: Real, C: Real>(
    triangle: Triangle,
    scales: [f64; 2],
    [a, c]: [&Array2<f64>; 2],
) -> [Array2<f64>; 2] {
    let [mut exact, mut bound] = expected::<S, C>(scales, [a, &a.t().to_owned(), c]);
    for (at, &old) in c.indexed_iter().filter(|((i, j), _)| if triangle == Triangle::Lower { j > i } else { j < i }) {
        (exact[at], bound[at]) = (old, 0.0);
    }
    [exact, bound]
}

/// Makes α·A·Aᵀ + β·C on one triangle of C, from matrices that lie any way.
pub fn check_triangle<T: Real<Sum: Real> + Output<T>>(
    (device, blas, random): (&Device, &mut Blas, &mut Rng),
    triangle: Triangle,
    scales: [f64; 2],
    [a, c]: [&Array2<f64>; 2],
) -> Result<()> {
    let [exact, bound] = expected_triangle::<T::Sum, T>(triangle, scales, [a, c]);
    let (factor, mut sums) = (Stored::<T>::new(device, random, a)?, Stored::<T>::new(device, random, c)?);
    let [alpha, beta] = scales.map(T::Sum::of);
    factor.read(|a| sums.write(|c| blas.syrk(triangle, alpha, a, beta, c)))?;
    assert_close(&sums.values()?, &exact, &bound);
    Ok(())
}

fn random_products<T: Real<Sum: Real>, C: Real + Output<T>>(
    device: &Device,
    blas: &mut Blas,
    random: &mut Rng,
) -> Result<()> {
    for round in 0..6 * scale(device) {
        let [m, n, k] = [140, 140, 70].map(|most| side(random, most * scale(device)));
        let scales = [[1.0, 0.0], [-0.75, 1.0], [2.0, -0.5]][round % 3];
        let (a, b) = (numbers::<T>(random, [m, k]), numbers::<T>(random, [k, n]));
        let c = if scales[1] == 0.0 { Array2::from_elem([m, n], f64::NAN) } else { numbers::<C>(random, [m, n]) };
        let (left, right) = (Stored::<T>::new(device, random, &a)?, Stored::new(device, random, &b)?);
        let (mut sums, [alpha, beta]) = (Stored::<C>::new(device, random, &c)?, scales.map(T::Sum::of));
        left.read(|a| right.read(|b| sums.write(|c| blas.gemm(alpha, a, b, beta, c))))?;
        let [exact, bound] = expected::<T::Sum, C>(scales, [&a, &b, &c]);
        assert_close(&sums.values()?, &exact, &bound);
    }
    Ok(())
}

#[test]
fn single_products_of_any_shape_are_right() {
    on_every_device(random_products::<f32, f32>);
}

#[test]
fn double_products_of_any_shape_are_right() {
    with_f64(random_products::<f64, f64>);
}

#[test]
fn half_products_of_any_shape_are_right() {
    with_halves(random_products::<bf16, bf16>);
    with_halves(with_slow_builds(random_products::<f16, f32>));
}

/// Operands that a GPU reads in place, with a whole tile and one at each edge, and a last step that is not whole.
fn aligned_products<T: Real<Sum: Real>, C: Real + Output<T>>(
    device: &Device,
    blas: &mut Blas,
    random: &mut Rng,
) -> Result<()> {
    let [m, n, k] = match device.kind() {
        DeviceKind::Simulator => [136, 136, 24],
        DeviceKind::Cpu => [400, 136, 1048],
        _ => [1800, 2056, 328],
    };
    let (a, b, c) = (numbers::<T>(random, [m, k]), numbers::<T>(random, [k, n]), numbers::<C>(random, [m, n]));
    let [exact, bound] = expected::<T::Sum, C>([0.5, 2.0], [&a, &b, &c]);
    if device.kind() == DeviceKind::Simulator && blas.family() != Family::Cpu {
        // So small a product would not get large tiles.
        blas.force_gemm::<T, C>(1, 1)?;
    }
    for (a_layout, b_layout) in LAYOUTS.into_iter().flat_map(|a| LAYOUTS.map(|b| (a, b))) {
        let left = Stored::<T>::laid_out(device, &a, a_layout, 8, [1; 3])?;
        let right = Stored::laid_out(device, &b, b_layout, 8, [1; 3])?;
        let mut sums = Stored::<C>::laid_out(device, &c, Layout::RowMajor, 8, [1; 3])?;
        left.read(|a| right.read(|b| sums.write(|c| blas.gemm(Real::of(0.5), a, b, Real::of(2.0), c))))?;
        assert_close(&sums.values()?, &exact, &bound);
    }
    Ok(())
}

#[test]
fn aligned_operands_may_run_either_way() {
    on_every_device(aligned_products::<f32, f32>);
    with_f64(aligned_products::<f64, f64>);
    with_halves(with_slow_builds(aligned_products::<f16, f16>));
}

#[test]
fn halves_are_summed_in_single_precision() {
    on_every_device(|device, blas, _| {
        // A `bf16` sum of ones stops at 256.
        let (ones, mut c) = (device.upload(&[bf16::ONE; 1001])?, device.upload(&[f32::NAN])?);
        let row = Matrix::row_major(&ones, 1, 1001)?;
        blas.gemm(1.0, row, row.transposed(), 0.0, &mut MatrixMut::row_major(&mut c, 1, 1)?)?;
        assert_eq!(c.to_vec()?, [1001.0]);
        let mut c = device.upload(&[bf16::from_f32(-1000.0)])?;
        blas.gemm(1.0, row, row.transposed(), 1.0, &mut MatrixMut::row_major(&mut c, 1, 1)?)?;
        assert_eq!(c.to_vec()?, [bf16::ONE]);
        Ok(())
    });
}

fn random_updates<T: Real<Sum: Real> + Output<T>>(device: &Device, blas: &mut Blas, random: &mut Rng) -> Result<()> {
    for (round, triangle) in [Triangle::Lower, Triangle::Upper].into_iter().cycle().take(4 * scale(device)).enumerate()
    {
        let [n, k] =
            [if round < 2 { 264 } else { side(random, 150 * scale(device)) }, side(random, 24 * scale(device))];
        let (a, c) = (numbers::<T>(random, [n, k]), numbers::<T>(random, [n, n]));
        check_triangle::<T>((device, blas, random), triangle, [-1.0, 0.5], [&a, &c])?;
    }
    Ok(())
}

#[test]
fn a_rank_k_update_keeps_to_its_triangle() {
    on_every_device(random_updates::<f32>);
    with_f64(random_updates::<f64>);
    with_halves(with_slow_builds(random_updates::<bf16>));
}

#[test]
fn zero_scales_and_sizes_follow_the_blas_rules() {
    on_every_device(|device, blas, _| {
        let nans = device.upload(&[f32::NAN; 4])?;
        let mut product = |alpha, k, beta, old: f32| -> Result<Vec<f32>> {
            let (a, mut c) = (Matrix::row_major(&nans, 2, 2)?.part(0..2, 0..k)?, device.upload(&[old; 4])?);
            blas.gemm(alpha, a, a.transposed(), beta, &mut MatrixMut::row_major(&mut c, 2, 2)?)?;
            Ok(c.to_vec()?)
        };
        assert_eq!(product(0.0, 2, 3.0, 2.0)?, [6.0; 4]);
        assert_eq!(product(0.0, 2, 1.0, 2.0)?, [2.0; 4]);
        assert_eq!(product(0.0, 2, 0.0, f32::NAN)?, [0.0; 4]);
        assert_eq!(product(f32::INFINITY, 0, -1.0, 2.0)?, [-2.0; 4]);
        assert!(product(1.0, 2, 0.0, 2.0)?.iter().all(|sum| sum.is_nan()));

        let (square, mut empty) = (Matrix::row_major(&nans, 2, 2)?, device.zeros::<f32>(0)?);
        blas.gemm(1.0, square.part(0..0, 0..2)?, square, 0.0, &mut MatrixMut::row_major(&mut empty, 0, 2)?)
    });
}

#[test]
fn every_variant_passes_the_tuner_and_the_winner_is_used() {
    fn tune<T: Real<Sum: Real>, C: Real + Output<T>>(device: &Device, blas: &mut Blas, random: &mut Rng) -> Result<()> {
        let (folder, [m, n, k]) = (tempfile::tempdir().unwrap(), [136, 264, 16].map(|side| side * scale(device)));
        let tuner =
            Tuner::new().in_folder(folder.path()).on_progress(|line| assert!(!line.contains("rejected"), "{line}"));
        let winner = blas.tune_gemm::<T, C>(&tuner, [m, n, k])?;
        let (a, b, c) = (numbers::<T>(random, [m, k]), numbers::<T>(random, [k, n]), Array2::zeros([m, n]));
        let [left, right] = [&a, &b].map(|values| Stored::<T>::laid_out(device, values, Layout::RowMajor, 1, [0; 3]));
        let (mut sums, right) = (Stored::<C>::laid_out(device, &c, Layout::RowMajor, 1, [0; 3])?, right?);
        left?.read(|a| right.read(|b| sums.write(|c| blas.gemm(Real::of(1.0), a, b, Real::of(0.0), c))))?;
        let [exact, bound] = expected::<T::Sum, C>([1.0, 0.0], [&a, &b, &c]);
        assert_close(&sums.values()?, &exact, &bound);
        assert_eq!(blas.gemm_variant::<T, C>([m, n, k])?, winner);
        Ok(())
    }
    on_every_device(tune::<f32, f32>);
    with_f64(with_slow_builds(tune::<f64, f64>));
    with_halves(slowly(tune::<bf16, bf16>));
    with_halves(slowly(tune::<f16, f32>));
}

#[test]
fn scratch_memory_is_one_packed_copy_at_most() {
    on_every_device(|device, blas, _| {
        let (a, mut c) = (device.zeros::<f32>(97 * 95)?, device.zeros::<f32>(97 * 97)?);
        let a = Matrix::row_major(&a, 97, 95)?;
        // The first variant of each family packs these.
        blas.force_gemm::<f32, f32>(0, 1)?;
        blas.gemm(1.0, a, a.transposed(), 0.0, &mut MatrixMut::row_major(&mut c, 97, 97)?)?;
        // A copy is padded to whole panels.
        assert!((1..=2 * 128 * 96 * size_of::<f32>()).contains(&blas.scratch_bytes()), "{}", blas.scratch_bytes());
        Ok(())
    });
}

#[test]
fn a_thin_product_takes_little_scratch_memory() {
    const K: usize = 50_001;
    on_every_device(|device, blas, _| {
        let (a, mut c) =
            (device.upload(&(0..K).map(|at| (at % 3) as f32).collect::<Vec<_>>())?, device.upload(&[5.0])?);
        let a = Matrix::row_major(&a, 1, K)?;
        blas.gemm(2.0, a, a.transposed(), 3.0, &mut MatrixMut::row_major(&mut c, 1, 1)?)?;
        assert_eq!(c.to_vec()?, [2.0 * (5 * K / 3) as f32 + 15.0]);
        assert!(blas.scratch_bytes() <= 44 * 8192 * size_of::<f32>(), "{}", blas.scratch_bytes());
        Ok(())
    });
}

#[test]
fn the_default_variant_fits_in_a_small_lds() -> Result<()> {
    let variant = |device: &Device| Blas::with_family(device, Family::Gpu).gemm_variant::<f64, f64>([4096; 3]);
    assert_eq!(variant(&Device::simulator())?, "double_tiles<128, 64>");
    assert_eq!(variant(&Device::simulator().with_route(Route::AmdIl(Chip::CYPRESS))?)?, "double_tiles<64, 64>");
    Ok(())
}

#[test]
fn a_very_long_side_is_made_in_parts() {
    on_every_device(|device, blas, _| {
        let len = (1 << 22) + 5;
        if crate::skips::offers(device, device.kind() != DeviceKind::Simulator, "a product that would take minutes") {
            let row: Vec<f32> = (0..len).map(|at| at as f32).collect();
            let (a, b, mut c) = (device.upload(&[2.0f32; 2])?, device.upload(&row)?, device.zeros::<f32>(2 * len)?);
            let (a, b) = (Matrix::row_major(&a, 2, 1)?, Matrix::row_major(&b, 1, len)?);
            blas.gemm(1.0, a, b, 0.0, &mut MatrixMut::row_major(&mut c, 2, len)?)?;
            assert!(c.to_vec()?.iter().zip(row.iter().cycle()).all(|(&c, b)| c == 2.0 * b));
        }
        Ok(())
    });
}

/// Rows are so far apart that the last start more than 2³² elements from the first.
#[test]
#[ignore = "it needs a GPU with 20 GiB"]
fn buffers_over_four_gibibytes_work() {
    const N: usize = 1088;
    const STRIDE: usize = 4_000_000;
    on_every_device(|device, blas, random| {
        let (a, b) = (numbers::<bf16>(random, [N, N]), numbers::<bf16>(random, [N, N]));
        let mut far = [device.zeros::<bf16>(N * STRIDE)?, device.zeros(N * STRIDE)?];
        let near = Stored::<bf16>::new(device, random, &b)?;
        let [far_a, far_c] = &mut far;
        let (mut far_a, mut far_c) = (
            MatrixMut::padded(far_a, N, N, Layout::RowMajor, STRIDE)?,
            MatrixMut::padded(far_c, N, N, Layout::RowMajor, STRIDE)?,
        );
        Stored::new(device, random, &a)?.read(|a| blas.copy(a, &mut far_a))?;
        for flips in [false, true] {
            let (left, a) = if flips { (far_a.as_matrix().transposed(), a.t()) } else { (far_a.as_matrix(), a.view()) };
            near.read(|b| blas.gemm(1.0, left, b, 0.0, &mut far_c))?;
            let mut c = Stored::<bf16>::new(device, random, &b)?;
            c.write(|c| blas.copy(far_c.as_matrix(), c))?;
            let [exact, bound] = expected::<f32, bf16>([1.0, 0.0], [&a.to_owned(), &b, &b]);
            assert_close(&c.values()?, &exact, &bound);
        }
        Ok(())
    });
}
