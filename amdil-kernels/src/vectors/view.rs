//! Views of a buffer as a vector whose elements need not be neighbours.

use amdil::{AsSlice, AsSliceMut, Scalar, Slice, SliceMut};

use crate::error::{Result, require};
use crate::{Matrix, MatrixMut};

/// Evenly spaced elements of a buffer or slice, to read.
#[derive(Clone, Copy, Debug)]
pub struct Vector<'a, T: Scalar> {
    /// From its first element on.
    pub(crate) data: Slice<'a, T>,
    pub(crate) len: usize,
    /// It is 1 unless there are several elements.
    pub(crate) stride: usize,
}

/// The same to read and write.
#[derive(Debug)]
pub struct VectorMut<'a, T: Scalar> {
    pub(crate) data: SliceMut<'a, T>,
    pub(crate) len: usize,
    pub(crate) stride: usize,
}

macro_rules! view {
    ($name:ident, $data:ty, $borrow:ident) => {
        impl<'a, T: Scalar> $name<'a, T> {
            /// All of `data`.
            pub fn new(data: $data) -> Self {
                let data = data.$borrow();
                $name { len: data.len(), data, stride: 1 }
            }

            /// `len` elements from the start of `data` that are `stride` apart: BLAS's increment. That is at least 1.
            pub fn strided(data: $data, len: usize, stride: usize) -> Result<Self> {
                let whole = $name::new(data);
                require(stride > 0, || "a vector's stride is at least 1".into())?;
                let end = if len == 0 { 0 } else { (len as u128 - 1) * stride as u128 + 1 };
                require(end <= whole.len as u128, || {
                    format!("{len} elements that are {stride} apart need {end}, and the buffer has {}", whole.len)
                })?;
                Ok($name { len, stride: if len > 1 { stride } else { 1 }, ..whole })
            }

            /// The number of elements.
            pub fn len(&self) -> usize {
                self.len
            }

            /// Whether there are none.
            pub fn is_empty(&self) -> bool {
                self.len == 0
            }
        }
    };
}

view!(Vector, &'a impl AsSlice<T>, as_slice);
view!(VectorMut, &'a mut impl AsSliceMut<T>, as_slice_mut);

/// The length and the stride of a matrix that has one row, if `axis` is 1, or else one column.
fn line(shape: crate::matrix::Shape, axis: usize) -> (usize, usize) {
    let len = shape.size[axis];
    (len, if len > 1 { shape.steps()[axis] as usize } else { 1 })
}

impl<'a, T: Scalar> Matrix<'a, T> {
    /// The row with this index.
    pub fn row(self, index: usize) -> Result<Vector<'a, T>> {
        let part = self.part(index..index.saturating_add(1), 0..self.columns())?;
        let (len, stride) = line(part.shape, 1);
        Ok(Vector { data: part.data, len, stride })
    }

    /// The column with this index.
    pub fn column(self, index: usize) -> Result<Vector<'a, T>> {
        let part = self.part(0..self.rows(), index..index.saturating_add(1))?;
        let (len, stride) = line(part.shape, 0);
        Ok(Vector { data: part.data, len, stride })
    }
}

impl<T: Scalar> MatrixMut<'_, T> {
    /// The row with this index.
    pub fn row(&mut self, index: usize) -> Result<VectorMut<'_, T>> {
        let part = self.part(index..index.saturating_add(1), 0..self.columns())?;
        let (len, stride) = line(part.shape, 1);
        Ok(VectorMut { data: part.data, len, stride })
    }

    /// The column with this index.
    pub fn column(&mut self, index: usize) -> Result<VectorMut<'_, T>> {
        let part = self.part(0..self.rows(), index..index.saturating_add(1))?;
        let (len, stride) = line(part.shape, 0);
        Ok(VectorMut { data: part.data, len, stride })
    }
}
