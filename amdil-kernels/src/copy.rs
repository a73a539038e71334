//! Copies and transposes.

use amdil::{Device, Scalar};

use crate::error::{Result, require};
use crate::{Blas, Factor, Family, Matrix, MatrixMut};

amdil::include_kernel!("copy.kernel");

/// Types that can be copied to a `U`.
pub trait CopiesTo<U: Scalar>: CopyTilesGenerics<U> + CopyBlocksGenerics<U> {}

impl<U: Scalar, T: CopyTilesGenerics<U> + CopyBlocksGenerics<U>> CopiesTo<U> for T {}

impl Blas {
    /// Copies `from` to a matrix of the same size, whose layout and stride may differ.
    pub fn copy<T: Factor>(&mut self, from: Matrix<T>, to: &mut MatrixMut<T>) -> Result<()> {
        require(from.shape.size == to.shape.size, || format!("cannot copy a {} matrix to a {}", from.shape, to.shape))?;
        self.require_own(&[from.data.device(), to.data.device()])?;
        copy(&self.device, self.family, from, to)
    }

    /// Writes the transpose of `from` to `to`.
    pub fn transpose<T: Factor>(&mut self, from: Matrix<T>, to: &mut MatrixMut<T>) -> Result<()> {
        require(from.transposed().shape.size == to.shape.size, || {
            format!("the transpose of a {} matrix is not {}", from.shape, to.shape)
        })?;
        self.copy(from.transposed(), to)
    }
}

pub(crate) fn copy<T: CopiesTo<U>, U: Scalar>(
    device: &Device,
    family: Family,
    from: Matrix<T>,
    to: &mut MatrixMut<U>,
) -> Result<()> {
    let (size, turns) = (to.shape.lines(), from.shape.layout != to.shape.layout);
    let (tiles, size) = (size[0].div_ceil(SIDE) * size[1].div_ceil(SIDE), size.map(|side| side as u32));
    let [source, target] = [from.shape, to.shape].map(|shape| shape.stride as u64);
    let (from, to) = (&from.data, &mut to.data.slice_mut(..to.shape.span())?);
    match family {
        Family::Cpu if turns => copy_blocks::<T, U>(device, tiles, size, [1, source, target, 0], from, to),
        Family::Cpu => copy_blocks::<T, U>(device, tiles, size, [source, 1, target, 0], from, to),
        _ => copy_tiles::<T, U>(device, 256 * tiles, size, [source, target], turns, from, to),
    }?;
    Ok(())
}
