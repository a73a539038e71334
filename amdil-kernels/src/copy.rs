//! Copies and transposes.

use amdil::{Device, Scalar};

use crate::error::{Result, require};
use crate::{Batch, BatchMut, Blas, Factor, Family, Matrix, MatrixMut};

amdil::include_kernel!("copy.kernel");

/// Types that can be copied to a `U`.
pub trait CopiesTo<U: Scalar>: CopyTilesGenerics<U> + CopyBlocksGenerics<U> {}

impl<U: Scalar, T: CopyTilesGenerics<U> + CopyBlocksGenerics<U>> CopiesTo<U> for T {}

impl Blas {
    /// Copies `from` to a matrix of the same size, whose layout and stride may differ.
    pub fn copy<T: Factor>(&mut self, from: Matrix<T>, to: &mut MatrixMut<T>) -> Result<()> {
        require(from.shape.size == to.shape.size, || format!("cannot copy a {} matrix to a {}", from.shape, to.shape))?;
        self.require_own(&[from.data.device(), to.data.device()])?;
        copy_batch(&self.device, self.family, from.into(), &mut to.reborrow().into())
    }

    /// Writes the transpose of `from` to `to`.
    pub fn transpose<T: Factor>(&mut self, from: Matrix<T>, to: &mut MatrixMut<T>) -> Result<()> {
        require(from.transposed().shape.size == to.shape.size, || {
            format!("the transpose of a {} matrix is not {}", from.shape, to.shape)
        })?;
        self.copy(from.transposed(), to)
    }
}

/// Copies between batches of one size. A CPU takes only one matrix.
pub(crate) fn copy_batch<T: CopiesTo<U>, U: Scalar>(
    device: &Device,
    family: Family,
    from: Batch<T>,
    to: &mut BatchMut<U>,
) -> Result<()> {
    let (size, turns) = (to.first.shape.lines(), from.first.shape.layout != to.first.shape.layout);
    let (tiles, size) = (size[0].div_ceil(SIDE) * size[1].div_ceil(SIDE), size.map(|side| side as u32));
    let strides = [from.first.shape.stride, to.first.shape.stride, from.apart, to.apart].map(|it| it as u64);
    let ([source, target, ..], count, span) = (strides, to.count, to.span());
    let (from, to) = (&from.first.data, &mut to.first.data.slice_mut(..span)?);
    match family {
        Family::Cpu if turns => copy_blocks::<T, U>(device, tiles, size, [1, source, target, 0], from, to),
        Family::Cpu => copy_blocks::<T, U>(device, tiles, size, [source, 1, target, 0], from, to),
        _ => copy_tiles::<T, U>(device, [256 * tiles, count], size, strides, turns, from, to),
    }?;
    Ok(())
}
