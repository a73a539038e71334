//! Batches of products.

use amdil::{Device, bf16};
use amdil_kernels::{Batch, BatchMut, Blas, Layout, Matrix, MatrixMut, Output, Result};
use fastrand::Rng;
use ndarray::{Array2, Axis, concatenate};

use crate::products::expected;
use crate::support::{
    Real, Stored, assert_close, each_variant, numbers, on_every_device, with_halves, with_slow_builds,
};

const COUNT: usize = 3;

/// Matrices as the blocks of one. They lie one after another, or side by side.
struct Blocks<T> {
    whole: Stored<T>,
    size: [usize; 2],
    axis: Axis,
}

impl<T: Real> Blocks<T> {
    fn new(device: &Device, random: &mut Rng, matrices: &[Array2<f64>]) -> Result<Blocks<T>> {
        let (axis, views) = (Axis(random.usize(..2)), Vec::from_iter(matrices.iter().map(|matrix| matrix.view())));
        let whole = Stored::new(device, random, &concatenate(axis, &views).unwrap())?;
        Ok(Blocks { whole, size: matrices[0].dim().into(), axis })
    }

    /// Row-major or else column-major, one after another, with lines that start at multiples of `unit`.
    fn laid_out(device: &Device, matrices: &[Array2<f64>], is_row_major: bool, unit: usize) -> Result<Blocks<T>> {
        let (axis, layout) = if is_row_major { (Axis(0), Layout::RowMajor) } else { (Axis(1), Layout::ColumnMajor) };
        let all = concatenate(axis, &Vec::from_iter(matrices.iter().map(|matrix| matrix.view()))).unwrap();
        let whole = Stored::laid_out(device, &all, layout, unit, [1; 3])?;
        Ok(Blocks { whole, size: matrices[0].dim().into(), axis })
    }

    fn apart(&self) -> usize {
        self.size[self.axis.0] * self.whole.steps()[self.axis.0]
    }

    fn read<R>(&self, is_shared: bool, work: impl FnOnce(Batch<T>) -> Result<R>) -> Result<R> {
        let ([rows, columns], apart) = (self.size, if is_shared { 0 } else { self.apart() });
        self.whole.read(|whole| work(whole.part(0..rows, 0..columns)?.batch(COUNT, apart)?))
    }

    fn write<R>(&mut self, work: impl FnOnce(&mut BatchMut<T>) -> Result<R>) -> Result<R> {
        let ([rows, columns], apart) = (self.size, self.apart());
        self.whole.write(|whole| work(&mut whole.part(0..rows, 0..columns)?.batch(COUNT, apart)?))
    }
}

fn random_batches<T: Real<Sum: Real>, C: Real + Output<T>>(
    device: &Device,
    blas: &mut Blas,
    random: &mut Rng,
) -> Result<()> {
    // The second depth has whole steps, so that more factors are read in place.
    for (parts, [m, n, k]) in [(1, [19, 24, 40]), (2, [24, 16, 128])] {
        each_variant::<T, C>(device, blas, parts, |blas, _| {
            let [mut a, b] = [[m, k], [k, n]].map(|size| [(); COUNT].map(|()| numbers::<T>(random, size)));
            let (c, shares_a) = ([(); COUNT].map(|()| numbers::<C>(random, [m, n])), random.u8(..4) == 0);
            // It must not reach the other products.
            a[COUNT - 1].fill(f64::NAN);
            let (left, right) = (Blocks::<T>::new(device, random, &a)?, Blocks::new(device, random, &b)?);
            let (mut sums, [alpha, beta]) = (Blocks::<C>::new(device, random, &c)?, [2.0, 0.5].map(T::Sum::of));
            left.read(shares_a, |a| right.read(false, |b| sums.write(|c| blas.gemm_batch(alpha, a, b, beta, c))))?;
            let all = sums.whole.values()?;
            for (number, found) in all.axis_chunks_iter(sums.axis, sums.size[sums.axis.0]).enumerate() {
                let factors = [&a[if shares_a { 0 } else { number }], &b[number], &c[number]];
                let [exact, bound] = expected::<T::Sum, C>([2.0, 0.5], factors);
                assert_close(&found.to_owned(), &exact, &bound);
            }
            Ok(())
        })?;
    }
    Ok(())
}

#[test]
fn every_variant_takes_a_batch_that_lies_any_way() {
    on_every_device(random_batches::<f32, f32>);
    with_halves(with_slow_builds(random_batches::<bf16, bf16>));
}

/// A random layout seldom suits these variants, and another then takes their place.
#[test]
fn pairs_and_pipelines_take_a_batch_in_parts() {
    with_halves(|device, blas, random| {
        let mut turn = 0;
        for parts in [1, 2] {
            each_variant::<bf16, bf16>(device, blas, parts, |blas, name| {
                let (unit, [m, n, k]) = match name.split_once('<') {
                    Some(("half_pairs", _)) => (2, [70, 74, 134]),
                    Some(("half_pipeline", _)) => (8, [72, 136, 136]),
                    _ => return Ok(()),
                };
                // Each variant has two of the four layouts, and in one of them A serves every product.
                turn += 1;
                let (a_is_row_major, b_is_row_major, shares_a) = (turn % 2 == parts % 2, turn % 4 < 2, parts == 2);
                let [mut a, b] = [[m, k], [k, n]].map(|size| [(); COUNT].map(|()| numbers::<bf16>(random, size)));
                a[COUNT - 1].fill(f64::NAN);
                let c = [(); COUNT].map(|()| Array2::from_elem([m, n], f64::NAN));
                let left = Blocks::<bf16>::laid_out(device, &a, a_is_row_major, unit)?;
                let right = Blocks::laid_out(device, &b, b_is_row_major, unit)?;
                let mut sums = Blocks::<bf16>::laid_out(device, &c, true, unit)?;
                left.read(shares_a, |a| right.read(false, |b| sums.write(|c| blas.gemm_batch(2.0, a, b, 0.0, c))))?;
                for (number, found) in sums.whole.values()?.axis_chunks_iter(Axis(0), m).enumerate() {
                    let factors = [&a[if shares_a { 0 } else { number }], &b[number], &c[number]];
                    let [exact, bound] = expected::<f32, bf16>([2.0, 0.0], factors);
                    assert_close(&found.to_owned(), &exact, &bound);
                }
                Ok(())
            })?;
        }
        let is_meant = |name: &str| ["half_pairs", "half_pipeline", "join"].iter().any(|kind| name.starts_with(kind));
        let kernels = device.simulated_kernels();
        assert!(kernels.iter().all(|kernel| is_meant(kernel.name())), "{kernels:?}");
        Ok(())
    });
}

#[test]
fn a_batch_may_be_long_or_empty() {
    on_every_device(|device, blas, _| {
        // On a GPU that is more than a grid has along z.
        for count in [0, if crate::support::scale(device) == 1 { 40 } else { 70_000 }] {
            let values = Vec::from_iter((0..2 * count).map(|at| (at % 1000) as f32));
            let (x, mut c) = (device.upload(&values)?, device.zeros::<f32>(count)?);
            let rows = Batch::row_major(&x, count, 1, 2)?;
            blas.gemm_batch(1.0, rows, rows.transposed(), 0.0, &mut BatchMut::row_major(&mut c, count, 1, 1)?)?;
            assert!(c.to_vec()?.into_iter().eq(values.chunks(2).map(|row| row[0] * row[0] + row[1] * row[1])));
        }
        Ok(())
    });
}

#[test]
fn a_batch_that_does_not_fit_is_refused() -> Result<()> {
    fn says<T>(outcome: Result<T>, text: &str) {
        let message = outcome.err().expect("it should be refused").to_string();
        assert!(message.contains(text), "{message}");
    }
    let device = Device::simulator();
    let (x, mut y) = (device.zeros::<f32>(24)?, device.zeros::<f32>(24)?);
    let first = Matrix::padded(&x, 2, 3, Layout::RowMajor, 3)?;
    says(Batch::row_major(&x, 5, 2, 3), "do not have the 24 elements");
    says(first.batch(5, 6), "need 30 elements");
    says(first.batch(3, usize::MAX), "and the buffer has 24");
    says(first.batch(usize::MAX, 0), "at most");
    for apart in [0, 2, 5] {
        says(MatrixMut::padded(&mut y, 2, 3, Layout::RowMajor, 6)?.batch(2, apart), "neither one after another");
    }
    let (a, mut c) = (first.batch(4, 6)?, BatchMut::row_major(&mut y, 6, 2, 2)?);
    says(Blas::new(&device).gemm_batch(1.0, a, a.transposed(), 0.0, &mut c), "have [4, 4, 6] matrices");
    Ok(())
}
