//! Cholesky factors. A panel of columns is factored a block at a time, and then taken from the rest in one product.

use amdil::SliceMut;

use crate::blas::{aligned_columns, aligned_stride, fits_the_largest_kernels};
use crate::error::{Error, Result};
use crate::{Blas, Family, Float, Matrix, MatrixMut, Triangle};

amdil::include_kernel!("blocks.kernel", "gpu.kernel", "cpu.kernel");

/// The kernels here.
pub trait CholeskyKernels:
    FactorColumnsGenerics<32>
    + FactorColumnsGenerics<64>
    + FactorDiagonalGenerics
    + SolveRowsGenerics
    + PlaceDiagonalsGenerics
{
}

impl CholeskyKernels for f32 {}
impl CholeskyKernels for f64 {}

impl Blas {
    /// Replaces the lower triangle of a symmetric positive definite A with the L for which A = L·Lᵀ. The rest of `a` is
    /// not used or changed. For the upper triangle pass `a.transposed()`.
    ///
    /// It waits for the device. If the error is [`Error::NotPositiveDefinite`], the columns before the pivot are
    /// factored and the rest of the triangle is spoiled.
    pub fn cholesky<T: Float>(&mut self, a: &mut MatrixMut<T>) -> Result<()> {
        let n = a.shape.require_square("a Cholesky factorization")?;
        self.require_own(&[a.data.device()])?;
        // A wider panel makes the large products faster, and the small ones within it longer.
        let panel_width = if n > 6000 { 4 * WIDTH } else { 2 * WIDTH };
        let (steps, units) = (a.shape.steps(), self.device.limits().compute_units as usize);
        let tall_groups_spill = size_of::<T>() == 8 && !fits_the_largest_kernels(&self.device);
        let mut bad_pivot = self.device.upload(&[u32::MAX])?;
        let (stride, diagonals_len) = (aligned_stride::<T>(n), n.next_multiple_of(WIDTH) * WIDTH);
        self.with_panel(diagonals_len, stride * panel_width.min(n), |blas, diagonals, panel: &mut SliceMut<T>| {
            for first in (0..n).step_by(WIDTH) {
                let (start, end) = (first - first % panel_width, n.min(first + WIDTH));
                let size = [n - first, end - first, first, stride].map(|it| it as u32);
                let mut to = panel.slice_mut((first - start) * stride + first..)?;
                let (columns, diagonal) =
                    (&mut a.part(first..n, first..n)?.data, &mut diagonals.slice_mut(first * WIDTH..)?);
                let (device, bad) = (&blas.device, &mut bad_pivot);
                let range = |rows: usize| (n - end).div_ceil(rows).max(1) * SIDE * SIDE;
                match blas.family {
                    Family::Cpu => {
                        factor_diagonal::<T>(device, 1, size, steps, columns, diagonal, bad)?;
                        solve_rows::<T>(device, (n - end).div_ceil(CPU_ROWS), size, steps, columns, &mut to, diagonal)
                    }
                    // Smaller groups end sooner, as long as each has a unit to itself.
                    _ if n - end <= 32 * units || tall_groups_spill => {
                        factor_columns::<T, 32>(device, range(32), size, steps, columns, &mut to, diagonal, bad)
                    }
                    _ => factor_columns::<T, 64>(device, range(64), size, steps, columns, &mut to, diagonal, bad),
                }?;

                let columns = aligned_columns(panel, [n, end - start])?;
                let last = if end % panel_width == 0 { n } else { n.min(end + WIDTH) };
                let [left, right] = [n, last].map(|last| columns.as_matrix().part(end..last, 0..end - start));
                let mut rest = a.part(end..n, end..last)?;
                blas.multiply([T::nearest_to(-1.0), T::UNITY], [left?, right?], &mut rest, Some(Triangle::Lower))?;
            }
            place_diagonals::<T>(&blas.device, diagonals_len, n as u32, steps, diagonals, &mut a.data)?;
            Ok(())
        })?;
        match bad_pivot.to_vec()?[0] {
            u32::MAX => Ok(()),
            pivot => Err(Error::NotPositiveDefinite { pivot: pivot as usize }),
        }
    }

    /// Replaces B with the X for which A·X = B, where `factor` is what [`cholesky`](Self::cholesky) made of A.
    pub fn cholesky_solve<T: Float>(&mut self, factor: Matrix<T>, b: &mut MatrixMut<T>) -> Result<()> {
        self.trsm(Triangle::Lower, T::UNITY, factor, b)?;
        self.trsm(Triangle::Upper, T::UNITY, factor.transposed(), b)
    }
}
