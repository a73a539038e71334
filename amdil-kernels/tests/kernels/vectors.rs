//! AXPY, sums, dot products, GEMV and transposes.

use amdil::{Buffer, Device, bf16, f16};
use amdil_kernels::{Blas, Float, Layout, Matrix, Output, Result, Vector, VectorMut};
use fastrand::Rng;
use ndarray::Array2;

use crate::support::{Real, Stored, assert_close, numbers, on_every_device, scale, side, with_f64, with_slow_builds};

/// `values` between NaNs, and where they are.
fn guarded<T: Real>(
    device: &Device,
    random: &mut Rng,
    values: &Array2<f64>,
) -> Result<(Buffer<T>, std::ops::Range<usize>)> {
    let guard = vec![f64::NAN; [16, 16, 1, 3][random.usize(..4)]];
    let all: Vec<_> = guard.iter().chain(values).chain(&guard).map(|&value| T::of(value)).collect();
    Ok((device.upload(&all)?, guard.len()..guard.len() + values.len()))
}

fn inside<T: Real>(buffer: &Buffer<T>, range: std::ops::Range<usize>) -> Result<Array2<f64>> {
    let mut all: Vec<f64> = buffer.to_vec()?.into_iter().map(Into::into).collect();
    let values: Vec<_> = all.drain(range).collect();
    assert!(all.iter().all(|guard| guard.is_nan()), "something was written outside the vector");
    Ok(Array2::from_shape_vec([values.len(), 1], values).unwrap())
}

fn random_vectors<T: Real + Float>(device: &Device, blas: &mut Blas, random: &mut Rng) -> Result<()> {
    for round in 0..12 {
        let len = if round == 0 { 0 } else { side(random, 20_000 * scale(device).pow(3)) };
        let [x, y] = [(); 2].map(|()| numbers::<T>(random, [len, 1]));
        let ((x_all, x_part), (mut y_all, y_part)) =
            (guarded::<T>(device, random, &x)?, guarded::<T>(device, random, &y)?);
        let (x_slice, y_slice) = (x_all.slice(x_part)?, y_all.slice(y_part.clone())?);
        for (found, terms) in [(blas.sum(&x_slice)?, x.clone()), (blas.dot(&x_slice, &y_slice)?, &x * &y)] {
            assert!((found.into() - terms.sum()).abs() <= 4.0 * T::PRECISION * terms.abs().sum(), "{len}: {found:?}");
        }
        blas.axpy(T::of(0.375), &x_slice, &mut y_all.slice_mut(y_part.clone())?)?;
        let exact = ndarray::Zip::from(&x).and(&y).map_collect(|&x, &y| T::of(x.mul_add(0.375, y)).into());
        assert!(inside(&y_all, y_part)? == exact, "{len}");
    }
    Ok(())
}

#[test]
fn sums_and_axpy_of_any_length_are_right() {
    on_every_device(random_vectors::<f32>);
    with_f64(random_vectors::<f64>);
}

#[test]
fn a_long_sum_keeps_small_terms() {
    on_every_device(|device, blas, _| {
        let len = if scale(device) == 1 { 1 << 18 } else { 1 << 24 };
        let sum = blas.sum(&device.upload(&vec![0.1f32; len])?)?;
        assert!((f64::from(sum) / (0.1 * len as f64) - 1.0).abs() < 2e-5, "{sum}");
        Ok(())
    });
}

fn random_gemv<T: Real + Float>(device: &Device, blas: &mut Blas, random: &mut Rng) -> Result<()> {
    for round in 0..24 {
        let [rows, columns] =
            [[200, 200], [8, 3000], [3000, 24]][round % 3].map(|most| side(random, most * scale(device)));
        let (alpha, beta) = [(1.0, 0.0), (-0.5, 2.0)][round % 2];
        let [a, x, y] = [[rows, columns], [columns, 1], [rows, 1]].map(|size| numbers::<T>(random, size));
        let old = if beta == 0.0 { &y * f64::NAN } else { y.clone() };
        let ((x_all, x_part), (mut y_all, y_part)) =
            (guarded::<T>(device, random, &x)?, guarded::<T>(device, random, &old)?);
        let (x_slice, mut y_slice) = (x_all.slice(x_part)?, y_all.slice_mut(y_part.clone())?);
        Stored::new(device, random, &a)?.read(|a| blas.gemv(T::of(alpha), a, &x_slice, T::of(beta), &mut y_slice))?;
        let bound = 8.0 * T::PRECISION * (a.abs().dot(&x.abs()) + y.abs());
        assert_close(&inside(&y_all, y_part)?, &(alpha * a.dot(&x) + beta * y), &bound);
    }
    Ok(())
}

#[test]
fn gemv_of_any_shape_is_right() {
    on_every_device(random_gemv::<f32>);
    with_f64(random_gemv::<f64>);
}

/// The vectors are the one column of matrices with random layouts, so they often have a stride.
fn strided_gemv<T: Real<Sum: Real>, C: Real + Output<T>>(
    device: &Device,
    blas: &mut Blas,
    random: &mut Rng,
) -> Result<()> {
    for round in 0..8 {
        let [rows, columns] = [[100, 100], [8, 3000]][round % 2].map(|most| side(random, most));
        let ([a, x], y) =
            ([[rows, columns], [columns, 1]].map(|size| numbers::<T>(random, size)), numbers::<C>(random, [rows, 1]));
        let (matrix, vector) = (Stored::<T>::new(device, random, &a)?, Stored::new(device, random, &x)?);
        let (mut sums, [alpha, beta]) = (Stored::<C>::new(device, random, &y)?, [0.5, -1.0].map(T::Sum::of));
        matrix.read(|a| {
            vector.read(|x| sums.write(|y| blas.gemv_strided(alpha, a, x.column(0)?, beta, &mut y.column(0)?)))
        })?;
        let [exact, bound] = crate::products::expected::<T::Sum, C>([0.5, -1.0], [&a, &x, &y]);
        assert_close(&sums.values()?, &exact, &bound);
    }
    Ok(())
}

#[test]
fn gemv_takes_strides_and_16_bit_numbers() {
    on_every_device(strided_gemv::<f32, f32>);
    on_every_device(strided_gemv::<bf16, bf16>);
    on_every_device(with_slow_builds(strided_gemv::<f16, f32>));
}

#[test]
fn a_long_gemv_is_as_accurate_as_a_dot_product() {
    on_every_device(|device, blas, _| {
        let len = if scale(device) == 1 { 1 << 18 } else { 20_000_000 };
        let (a, x, mut y) = (device.upload(&vec![0.1f32; 2 * len])?, device.upload(&vec![1.0; len])?, device.zeros(2)?);
        for (layout, stride) in [(Layout::RowMajor, len), (Layout::ColumnMajor, 2)] {
            blas.gemv(1.0, Matrix::padded(&a, 2, len, layout, stride)?, &x, 0.0, &mut y)?;
            let error = f64::from(y.to_vec()?[1]) / (f64::from(0.1f32) * len as f64) - 1.0;
            assert!(error.abs() < 4e-6, "{layout:?}: {error}");
        }
        Ok(())
    });
}

#[test]
fn strided_sums_can_stay_on_the_device() {
    on_every_device(|device, blas, _| {
        for len in [0, 1, 30_001] {
            let values = Vec::from_iter((0..3 * len).map(|at| (at % 7) as f32));
            let (all, mut results) = (device.upload(&values)?, device.upload(&[f32::NAN; 3])?);
            let (x, y) = (Vector::strided(&all, len, 3)?, Vector::strided(&all, len, 2)?);
            let sum: f32 = values.iter().step_by(3).sum();
            let dot: f32 = (0..len).map(|at| values[3 * at] * values[2 * at]).sum();
            assert_eq!([blas.sum_strided(x)?, blas.dot_strided(x, y)?], [sum, dot]);
            blas.sum_into(x, &mut results.slice_mut(..1)?)?;
            blas.dot_into(x, y, &mut results.slice_mut(1..2)?)?;
            blas.sum_into(Vector::new(&all), &mut results.slice_mut(2..)?)?;
            assert_eq!(results.to_vec()?, [sum, dot, values.iter().sum()]);
            assert!(blas.sum_into(x, &mut results).unwrap_err().to_string().contains("one element, not of 3"));

            let mut spread = device.zeros::<f32>(2 * len)?;
            blas.axpy_strided(2.0, x, &mut VectorMut::strided(&mut spread, len, 2)?)?;
            assert!(spread.to_vec()?.into_iter().eq(values.iter().step_by(3).flat_map(|x| [2.0 * x, 0.0])));
            assert!(Vector::strided(&all, len + 1, 3).is_err() && Vector::strided(&all, len, 0).is_err());
        }
        Ok(())
    });
}

#[test]
fn a_zero_scale_reads_nothing() {
    on_every_device(|device, blas, _| {
        let (nans, mut y) = (device.upload(&[f32::NAN; 4])?, device.upload(&[3.0f32; 2])?);
        let a = Matrix::row_major(&nans, 2, 2)?;
        blas.axpy(0.0, &nans.slice(..2)?, &mut y)?;
        blas.gemv(0.0, a, &nans.slice(..2)?, 2.0, &mut y)?;
        blas.gemv(f32::NAN, a.part(0..2, 0..0)?, &nans.slice(..0)?, -1.0, &mut y)?;
        assert_eq!(y.to_vec()?, [-6.0; 2]);
        Ok(())
    });
}

fn random_transposes<T: Real>(device: &Device, blas: &mut Blas, random: &mut Rng) -> Result<()> {
    for round in 0..12 {
        let size = if round == 0 { [0, 3] } else { [(); 2].map(|()| side(random, 200 * scale(device))) };
        let a = numbers::<T>(random, size);
        let mut to = Stored::<T>::new(device, random, &Array2::zeros([size[1], size[0]]))?;
        Stored::new(device, random, &a)?.read(|a| to.write(|to| blas.transpose(a, to)))?;
        assert!(to.values()? == a.t(), "{size:?}");
    }
    Ok(())
}

#[test]
fn transposes_of_any_shape_are_exact() {
    on_every_device(random_transposes::<f32>);
    with_f64(random_transposes::<f64>);
    on_every_device(random_transposes::<bf16>);
}

#[test]
fn a_blas_moves_to_another_queue_of_its_device_only() {
    on_every_device(|device, blas, _| {
        let x = device.upload(&[0.5f32; 5000])?;
        assert_eq!(blas.sum(&x)?, 2500.0);
        let scratch_bytes = blas.scratch_bytes();
        blas.set_queue(&device.new_queue()?)?;
        assert_eq!((blas.sum(&x)?, blas.scratch_bytes()), (2500.0, scratch_bytes));
        assert!(blas.set_queue(&Device::simulator()).unwrap_err().to_string().contains("no queue of the `Device`"));
        Ok(())
    });
}
