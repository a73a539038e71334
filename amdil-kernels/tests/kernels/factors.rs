//! Cholesky factors and triangular solves, judged by what multiplying back leaves over.

use amdil::{Device, DeviceKind};
use amdil_kernels::{Blas, Error, Family, Float, Matrix, MatrixMut, Result, Triangle};
use fastrand::Rng;
use ndarray::{Array2, s};

use crate::support::{Real, Stored, assert_close, numbers, on_every_device, scale, side, with_f64};

fn positive_definite<T: Real>(random: &mut Rng, n: usize) -> Array2<f64> {
    let root = numbers::<T>(random, [n, n]);
    (root.dot(&root.t()) + Array2::<f64>::eye(n)).mapv(|value| T::of(value).into())
}

/// One triangle of `matrix`, with `rest` in the other.
fn half(matrix: &Array2<f64>, triangle: Triangle, rest: f64) -> Array2<f64> {
    let is_inside = |(i, j)| if triangle == Triangle::Lower { j <= i } else { j >= i };
    Array2::from_shape_fn(matrix.dim(), |at| if is_inside(at) { matrix[at] } else { rest })
}

#[track_caller]
fn assert_product<T: Real>(a: &Array2<f64>, b: &Array2<f64>, product: &Array2<f64>) {
    let bound = (8.0 + (a.ncols() as f64).sqrt()) * T::PRECISION * a.abs().dot(&b.abs());
    assert_close(&a.dot(b), product, &bound);
}

fn random_factors<T: Real + Float>(device: &Device, blas: &mut Blas, random: &mut Rng) -> Result<()> {
    let mut sizes = vec![0, 1, 64, 65, 290];
    sizes.extend((0..2 * scale(device)).map(|_| side(random, 130 * scale(device).pow(2) / 2)));
    for (round, n) in sizes.into_iter().enumerate() {
        let a = positive_definite::<T>(random, n);
        // A NaN would spoil what read it, and a number shows that it was not written.
        let rest = [7.0, f64::NAN][round % 2];
        let mut stored = Stored::<T>::new(device, random, &half(&a, Triangle::Lower, rest))?;
        stored.write(|a| blas.cholesky(a))?;
        let found = stored.values()?;
        assert_close(&found, &half(&found, Triangle::Lower, rest), &Array2::zeros([n, n]));
        let factor = half(&found, Triangle::Lower, 0.0);
        assert!(factor.diag().iter().all(|&root| root > 0.0));
        assert_product::<T>(&factor, &factor.t().to_owned(), &a);

        let columns = side(random, 8);
        let b = numbers::<T>(random, [n, columns]);
        let mut x = Stored::<T>::new(device, random, &b)?;
        stored.read(|factor| x.write(|x| blas.cholesky_solve(factor, x)))?;
        let (x, size) = (x.values()?, factor.abs().dot(&factor.t().abs()));
        assert_close(&a.dot(&x), &b, &((8.0 + (n as f64).sqrt()) * T::PRECISION * size.dot(&x.abs())));
    }
    Ok(())
}

#[test]
fn single_factors_of_any_size_are_right() {
    on_every_device(random_factors::<f32>);
}

#[test]
fn double_factors_of_any_size_are_right() {
    with_f64(random_factors::<f64>);
}

#[test]
fn the_first_bad_pivot_is_named() {
    with_f64(|device, blas, random| {
        let cases = [(1, 0, 0.0), (70, 0, -1.0), (70, 63, f64::NAN), (70, 69, f64::INFINITY), (140, 100, 0.0)];
        for (n, bad, value) in cases.into_iter().chain((scale(device) > 1).then_some((900, 700, -1.0))) {
            let mut a = positive_definite::<f64>(random, n);
            (a[[n - 1, n - 1]], a[[bad, bad]]) = (-1.0, value);
            let mut stored = Stored::<f64>::new(device, random, &a)?;
            let error = stored.write(|a| blas.cholesky(a)).unwrap_err();
            assert!(matches!(error, Error::NotPositiveDefinite { pivot, .. } if pivot == bad), "{bad}: {error}");
            assert!(error.to_string().contains(&format!("pivot {bad}")));
            let done = half(&stored.values()?, Triangle::Lower, 0.0).slice(s![.., ..bad]).to_owned();
            assert_product::<f64>(&done, &done.slice(s![..bad, ..]).t().to_owned(), &a.slice(s![.., ..bad]).to_owned());
        }
        Ok(())
    });
}

#[test]
fn looking_ahead_gives_the_factor_of_each_panel() {
    on_every_device(|device, blas, random| {
        // A CPU's kernels never look ahead.
        if blas.family() == Family::Cpu {
            return Ok(());
        }
        // The first update is cut in two. A later one is made whole, and is wider than a panel.
        let n = if device.kind() == DeviceKind::Gpu { 3100 } else { 780 };
        // Every sum is of small integers, and every pivot is 1, so the factor comes back exactly.
        let entry = |(i, j): (usize, usize)| if j < i && random.u8(..) < 4 { 1.0 } else { f32::from(i == j) };
        let factor = Array2::from_shape_fn([n, n], entry);
        let mut a = device.upload(&Vec::from_iter(factor.dot(&factor.t())))?;
        blas.cholesky(&mut MatrixMut::column_major(&mut a, n, n)?)?;
        let found = a.to_vec()?;
        assert!(factor.indexed_iter().all(|((i, j), &entry)| j > i || found[j * n + i] == entry));
        Ok(())
    });
}

#[test]
fn a_factor_takes_no_more_memory_than_a_panel() {
    on_every_device(|device, blas, _| {
        let n = 300 * scale(device);
        let mut a = device.upload(Array2::<f32>::eye(n).as_slice().unwrap())?;
        blas.cholesky(&mut MatrixMut::row_major(&mut a, n, n)?)?;
        assert!(a.to_vec()? == Array2::<f32>::eye(n).as_slice().unwrap());
        // A CPU also packs the panel for its products.
        let panels = if format!("{blas:?}").contains("family: Cpu") { 3 } else { 1 };
        assert!(blas.scratch_bytes() <= panels * 384 * (n + 64) * size_of::<f32>(), "{}", blas.scratch_bytes());
        Ok(())
    });
}

fn random_solves<T: Real + Float>(device: &Device, blas: &mut Blas, random: &mut Rng) -> Result<()> {
    for triangle in [Triangle::Lower, Triangle::Upper].into_iter().cycle().take(6 * scale(device)) {
        let [n, columns] = [150, 70].map(|most| side(random, most * scale(device)));
        let a = (numbers::<T>(random, [n, n]) + (n as f64 + 1.0) * Array2::<f64>::eye(n)).mapv(|it| T::of(it).into());
        let b = numbers::<T>(random, [n, columns]);
        let stored = Stored::<T>::new(device, random, &half(&a, triangle, f64::NAN))?;
        let mut x = Stored::<T>::new(device, random, &b)?;
        stored.read(|a| x.write(|x| blas.trsm(triangle, T::of(-2.0), a, x)))?;
        assert_product::<T>(&half(&a, triangle, 0.0), &x.values()?, &(-2.0 * b));
    }
    Ok(())
}

#[test]
fn solves_of_any_shape_are_right() {
    on_every_device(random_solves::<f32>);
    with_f64(random_solves::<f64>);
}

#[test]
fn a_solve_works_from_the_right_and_with_a_zero_scale() {
    on_every_device(|device, blas, _| {
        let (a, mut b) = (device.upload(&[2.0, f32::NAN, 1.0, 4.0])?, device.upload(&[8.0f32, 8.0])?);
        let a = Matrix::row_major(&a, 2, 2)?;
        let row = MatrixMut::row_major(&mut b, 1, 2)?;
        blas.trsm(Triangle::Lower.transposed(), 1.0, a.transposed(), &mut row.transposed())?;
        assert_eq!(b.to_vec()?, [3.0, 2.0]);
        b.write(&[f32::NAN; 2])?;
        blas.trsm(Triangle::Upper, 0.0, a, &mut MatrixMut::row_major(&mut b, 2, 1)?)?;
        assert_eq!(b.to_vec()?, [0.0; 2]);
        Ok(())
    });
}

fn factor_a_tall_panel<T: Real + Float>(device: &Device, blas: &mut Blas, random: &mut Rng) -> Result<()> {
    // Several lie in each run of 32 that is solved together, and at each place in a four.
    const FULL: [usize; 7] = [3, 6, 29, 37, 64, 82, 100];
    if blas.family() == Family::Cpu {
        return Ok(());
    }
    // Below the first block there are more rows than the units take at once, and the last group of them is not whole.
    let n = 128 + 64 * device.limits().compute_units as usize + 21;
    if !crate::skips::offers(device, device.kind() == DeviceKind::Gpu || n < 1000, "a factor that would take minutes") {
        return Ok(());
    }
    // Any such L is the factor of its own L·Lᵀ, which is quick to make since only a few of its columns are full.
    let full = numbers::<T>(random, [n, FULL.len()]);
    let factor = Array2::from_shape_fn([n, n], |(i, j)| match FULL.iter().position(|&column| column == j) {
        _ if i == j => 2.0 + (i % 5) as f64 / 4.0,
        Some(number) if i > j => full[[i, number]],
        _ => 0.0,
    });
    let columns = factor.select(ndarray::Axis(1), &FULL);
    let mut a = columns.dot(&columns.t());
    (0..n).filter(|j| !FULL.contains(j)).for_each(|j| a[[j, j]] += factor[[j, j]].powi(2));
    let mut stored = Stored::<T>::new(device, random, &half(&a, Triangle::Lower, 0.0))?;
    stored.write(|a| blas.cholesky(a))?;
    assert_close(&stored.values()?, &factor, &Array2::from_elem([n, n], 100.0 * T::PRECISION));
    let has_run = device.simulated_kernels().iter().any(|kernel| kernel.name() == "solve_below");
    assert_eq!(has_run, device.kind() == DeviceKind::Simulator);
    Ok(())
}

#[test]
fn a_tall_panel_is_solved_apart_from_its_diagonal_block() {
    on_every_device(factor_a_tall_panel::<f32>);
    with_f64(factor_a_tall_panel::<f64>);
}
