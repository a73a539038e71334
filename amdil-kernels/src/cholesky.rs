//! Cholesky factors. A panel of columns is factored a block at a time, and then taken from the rest in one product.

use amdil::SliceMut;

use crate::blas::{aligned_columns, aligned_stride};
use crate::error::{Error, Result};
use crate::{Blas, Float, Matrix, MatrixMut, Triangle};

amdil::include_kernel!("cholesky.kernel");

/// The kernels here.
pub trait CholeskyKernels: FactorColumnsGenerics<32> + FactorColumnsGenerics<64> + PlaceDiagonalsGenerics {}

impl CholeskyKernels for f32 {}
impl CholeskyKernels for f64 {}

const PANEL: usize = 256;

impl Blas {
    /// Replaces the lower triangle of a symmetric positive definite A with the L for which A = L·Lᵀ. The rest of `a` is
    /// not used or changed. For the upper triangle pass `a.transposed()`.
    ///
    /// It waits for the device. If the error is [`Error::NotPositiveDefinite`], the columns before the pivot are factored
    /// and the rest of the triangle is spoiled.
    pub fn cholesky<T: Float>(&mut self, a: &mut MatrixMut<T>) -> Result<()> {
        let n = a.shape.require_square("a Cholesky factorization")?;
        self.require_own(&[a.data.device()])?;
        let has_room = factor_columns_description::<T, 64>()?.lds_bytes() <= self.device.limits().lds_bytes;
        let (width, steps) = (if has_room { 64 } else { 32 }, a.shape.steps());
        let mut bad_pivot = self.device.upload(&[u32::MAX])?;
        let (stride, diagonal_len) = (aligned_stride::<T>(n), n.next_multiple_of(width) * width);
        self.with_panel(diagonal_len, stride * PANEL.min(n), |blas, diagonals, panel: &mut SliceMut<T>| {
            for first in (0..n).step_by(width) {
                let (start, end) = (first - first % PANEL, n.min(first + width));
                let size = [n - first, end - first, first, stride].map(|it| it as u32);
                let range = (n - end).div_ceil(width).max(1) * 2 * width;
                let mut to = panel.slice_mut((first - start) * stride + first..)?;
                let (columns, diagonal) =
                    (&mut a.part(first..n, first..n)?.data, &mut diagonals.slice_mut(first * width..)?);
                let factor = if has_room { factor_columns::<T, 64> } else { factor_columns::<T, 32> };
                factor(&blas.device, range, size, steps, columns, &mut to, diagonal, &mut bad_pivot)?;

                let columns = aligned_columns(panel, [n, end - start])?;
                let last = if end % PANEL == 0 { n } else { n.min(end + width) };
                let sides = [n, last].map(|last| columns.as_matrix().part(end..last, 0..end - start));
                let ([left, right], scales) = (sides, [T::rounded(-1.0), T::ONE]);
                blas.multiply(scales, [left?, right?], &mut a.part(end..n, end..last)?, Some(Triangle::Lower))?;
            }
            place_diagonals::<T>(&blas.device, diagonal_len, n as u32, width as u32, steps, diagonals, &mut a.data)?;
            Ok(())
        })?;
        match bad_pivot.to_vec()?[0] {
            u32::MAX => Ok(()),
            pivot => Err(Error::NotPositiveDefinite { pivot: pivot as usize }),
        }
    }

    /// Replaces B with the X for which A·X = B, where `factor` is what [`cholesky`](Self::cholesky) made of A.
    pub fn cholesky_solve<T: Float>(&mut self, factor: Matrix<T>, b: &mut MatrixMut<T>) -> Result<()> {
        self.trsm(Triangle::Lower, T::ONE, factor, b)?;
        self.trsm(Triangle::Upper, T::ONE, factor.transposed(), b)
    }
}
