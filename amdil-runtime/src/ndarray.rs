//! Arrays of the `ndarray` crate, in and out.

use ndarray::{Array, ArrayRef, Dimension, ShapeBuilder};

use crate::buffer::{Buffer, Slice, SliceMut};
use crate::device::Device;
use crate::element::{Element, host_zeros};
use crate::error::{Error, Result};

impl Device {
    /// A new buffer with the elements of `array` in row-major order, however it is laid out. It needs the feature `ndarray`.
    pub fn upload_array<T: Element, D: Dimension>(&self, array: &ArrayRef<T, D>) -> Result<Buffer<T>> {
        // A broadcast view can have far more elements than memory.
        self.bytes_of::<T>(array.len())?;
        if let Some(in_order) = array.as_slice() {
            return self.upload(in_order);
        }
        let mut in_order = host_zeros(array.len())?;
        for (place, &value) in in_order.iter_mut().zip(array) {
            *place = value;
        }
        self.upload(&in_order)
    }
}

macro_rules! to_array {
    ($($ty:ty),*) => {$(
        impl<T: Element> $ty {
            /// As [`to_vec`](Self::to_vec), as an array of `shape`. That is row-major, or column-major if it is written as
            /// `(rows, columns).f()`. It needs the feature `ndarray`.
            pub fn to_array<S: ShapeBuilder>(&self, shape: S) -> Result<Array<T, S::Dim>> {
                let shape = shape.into_shape_with_order();
                if shape.raw_dim().size_checked() != Some(self.len()) {
                    let (len, sides) = (self.len(), shape.raw_dim().slice());
                    return Err(Error::Shape(format!("{len} elements do not make an array of {sides:?}")));
                }
                Array::from_shape_vec(shape, self.to_vec()?).map_err(|error| Error::Shape(error.to_string()))
            }
        }
    )*};
}

to_array!(Buffer<T>, Slice<'_, T>, SliceMut<'_, T>);
