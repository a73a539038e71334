//! Views of a buffer as several matrices of one shape.

use std::ops::Range;

use amdil::{AsSlice, AsSliceMut, Scalar};

use crate::error::{Result, require};
use crate::matrix::Shape;
use crate::{Layout, Matrix, MatrixMut};

/// A launch counts the matrices in 32 bits.
const MOST_MATRICES: usize = i32::MAX as usize;

/// Matrices of one shape that are evenly spaced in a buffer or slice, to read.
#[derive(Clone, Copy, Debug)]
pub struct Batch<'a, T: Scalar> {
    pub(crate) first: Matrix<'a, T>,
    pub(crate) count: usize,
    /// From the start of one to that of the next. It is 0 unless there are several, which have elements.
    pub(crate) apart: usize,
}

/// The same to read and write.
#[derive(Debug)]
pub struct BatchMut<'a, T: Scalar> {
    pub(crate) first: MatrixMut<'a, T>,
    pub(crate) count: usize,
    pub(crate) apart: usize,
}

/// The `apart` of `count` matrices like `first`, if they are within `len` elements.
fn checked_apart(first: Shape, count: usize, apart: usize, len: usize) -> Result<usize> {
    require(count <= MOST_MATRICES, || format!("a batch has at most {MOST_MATRICES} matrices, not {count}"))?;
    if count <= 1 || first.is_empty() {
        return Ok(0);
    }
    let end = (count as u128 - 1) * apart as u128 + first.span() as u128;
    require(end <= len as u128, || {
        format!("{count} matrices of {first} that are {apart} apart need {end} elements, and the buffer has {len}")
    })?;
    Ok(apart)
}

macro_rules! view {
    ($name:ident, $matrix:ident, $data:ty, $borrow:ident) => {
        impl<'a, T: Scalar> $name<'a, T> {
            /// All of `data`, as `count` row-major matrices one after another. Another number of elements is an error.
            pub fn row_major(data: $data, count: usize, rows: usize, columns: usize) -> Result<Self> {
                let data = data.$borrow();
                let (len, each) = (data.len(), rows.saturating_mul(columns));
                require(each.checked_mul(count) == Some(len), || {
                    format!("{count} matrices of {rows} × {columns} do not have the {len} elements of the buffer")
                })?;
                let shape = Shape::new([rows, columns], Layout::RowMajor, None, each)?;
                $matrix { data, shape }.batch(count, each)
            }

            /// The number of matrices.
            pub fn count(&self) -> usize {
                self.count
            }

            /// The same with each matrix transposed. Nothing moves.
            pub fn transposed(self) -> Self {
                $name { first: self.first.transposed(), ..self }
            }

            /// The elements from the first of the first matrix to the last of the last.
            pub(crate) fn span(&self) -> usize {
                self.count.saturating_sub(1) * self.apart + self.first.shape.span()
            }
        }

        impl<'a, T: Scalar> From<$matrix<'a, T>> for $name<'a, T> {
            /// A batch of one.
            fn from(first: $matrix<'a, T>) -> Self {
                $name { first, count: 1, apart: 0 }
            }
        }
    };
}

view!(Batch, Matrix, &'a impl AsSlice<T>, as_slice);
view!(BatchMut, MatrixMut, &'a mut impl AsSliceMut<T>, as_slice_mut);

impl<'a, T: Scalar> Matrix<'a, T> {
    /// `count` matrices like this, of which each starts `apart` elements after the one before, in the buffer or slice that
    /// this was made from. If that is 0, all are this one.
    pub fn batch(self, count: usize, apart: usize) -> Result<Batch<'a, T>> {
        Ok(Batch { apart: checked_apart(self.shape, count, apart, self.data.len())?, first: self, count })
    }
}

impl<'a, T: Scalar> MatrixMut<'a, T> {
    /// As [`Matrix::batch`]. The matrices must lie one after another, or side by side within the stride of the first.
    pub fn batch(self, count: usize, apart: usize) -> Result<BatchMut<'a, T>> {
        let (shape, [_, line]) = (self.shape, self.shape.lines());
        let apart = checked_apart(shape, count, apart, self.data.len())?;
        let is_side_by_side = || apart >= line && (count - 1) * apart + line <= shape.stride;
        require(count <= 1 || apart >= shape.span() || is_side_by_side(), || {
            format!("{count} matrices of {shape} that are {apart} apart are neither one after another nor side by side")
        })?;
        Ok(BatchMut { first: self, count, apart })
    }
}

impl<'a, T: Scalar> Batch<'a, T> {
    /// The same block of each matrix.
    pub(crate) fn part(self, rows: Range<usize>, columns: Range<usize>) -> Result<Batch<'a, T>> {
        let first = self.first.part(rows, columns)?;
        Ok(Batch { first, count: self.count, apart: if first.shape.is_empty() { 0 } else { self.apart } })
    }

    pub(crate) fn matrix(self, number: usize) -> Result<Matrix<'a, T>> {
        Ok(Matrix { data: self.first.data.slice(number * self.apart..)?, ..self.first })
    }
}

impl<T: Scalar> BatchMut<'_, T> {
    /// The same block of each matrix.
    pub(crate) fn part(&mut self, rows: Range<usize>, columns: Range<usize>) -> Result<BatchMut<'_, T>> {
        Ok(BatchMut { first: self.first.part(rows, columns)?, count: self.count, apart: self.apart })
    }

    pub(crate) fn matrix(&mut self, number: usize) -> Result<MatrixMut<'_, T>> {
        Ok(MatrixMut { data: self.first.data.slice_mut(number * self.apart..)?, shape: self.first.shape })
    }

    pub(crate) fn as_batch(&self) -> Batch<'_, T> {
        Batch { first: self.first.as_matrix(), count: self.count, apart: self.apart }
    }

    /// The same matrices for a shorter time.
    pub fn reborrow(&mut self) -> BatchMut<'_, T> {
        BatchMut { first: self.first.reborrow(), count: self.count, apart: self.apart }
    }
}
