//! A slice seen as an array of up to four dimensions, from which a kernel copies tiles.

use std::fmt;

use amdil_core::ir::{CHUNK_BYTES, ViewShape};

use crate::buffer::{AsSlice, AsSliceMut, Slice, SliceMut};
use crate::element::Scalar;
use crate::error::{Error, Result};

/// The copy engine takes no longer stride than this.
const LONGEST_STRIDE_BYTES: u128 = 1 << 40;

/// What a launcher takes for a `&TileView<T>`: an array of two to four dimensions that lies within a slice.
///
/// Its sizes and strides are in elements, and are listed with the columns last, as `ndarray` and PyTorch list them. The
/// columns must be neighbours. Each row must start at a multiple of 16 bytes, and be a multiple of 16 bytes long.
#[derive(Clone, Copy)]
pub struct TileView<'a, T> {
    pub(crate) data: Slice<'a, T>,
    pub(crate) shape: ViewShape,
}

/// The same for a `&mut TileView<T>`, which a kernel only writes.
pub struct TileViewMut<'a, T> {
    pub(crate) data: SliceMut<'a, T>,
    pub(crate) shape: ViewShape,
}

/// The strides of an array with no gaps. One that is too large is then refused.
fn dense_strides<const N: usize>(sizes: [usize; N]) -> [usize; N] {
    std::array::from_fn(|axis| sizes[axis + 1..].iter().fold(1, |stride: usize, &size| stride.saturating_mul(size)))
}

/// The shape of a view of `data`, if all its elements are in that and the copy engine can take it.
fn checked_shape<T: Scalar>(data: Slice<T>, sizes: &[usize], strides: &[usize]) -> Result<ViewShape> {
    let refusal =
        |problem: String| Err(Error::Shape(format!("a view with sizes {sizes:?} and strides {strides:?} {problem}")));
    let bytes = |elements: usize| elements as u128 * size_of::<T>() as u128;
    let is_whole_chunks = |elements: usize| bytes(elements).is_multiple_of(CHUNK_BYTES.into());
    if !(2..=4).contains(&sizes.len()) {
        return refusal("does not have two to four dimensions".into());
    }
    if sizes.iter().any(|size| !(1..=ViewShape::LONGEST as usize).contains(size)) {
        return refusal("does not have from 1 to 2^30 elements along each axis".into());
    }
    let last = sizes.len() - 1;
    if strides[last] != 1 {
        return refusal("does not end in a stride of 1".into());
    }
    // No stride matters along an axis of one element.
    let outer: Vec<_> =
        (0..last).rev().map(|axis| (sizes[axis], if sizes[axis] == 1 { 0 } else { strides[axis] })).collect();
    if !is_whole_chunks(sizes[last]) || !outer.iter().all(|&(_, stride)| is_whole_chunks(stride)) {
        return refusal(format!("has a row or a stride that is no multiple of {CHUNK_BYTES} bytes; pad the rows"));
    }
    if !is_whole_chunks(data.offset()) {
        return refusal(format!(
            "starts at element {} of its allocation, which is no multiple of {CHUNK_BYTES} bytes",
            data.offset()
        ));
    }
    if outer.iter().any(|&(_, stride)| bytes(stride) >= LONGEST_STRIDE_BYTES) {
        return refusal("has a stride of 2^40 bytes or more".into());
    }
    let span =
        outer.iter().map(|&(size, stride)| (size as u128 - 1) * stride as u128).sum::<u128>() + sizes[last] as u128;
    if span > data.len() as u128 {
        return refusal(format!("reaches over {span} elements, and its slice has {}", data.len()));
    }
    let mut shape = ViewShape { sizes: [sizes[last] as u32, 1, 1, 1], strides: [1, 0, 0, 0] };
    for (axis, (size, stride)) in (1..).zip(outer) {
        (shape.sizes[axis], shape.strides[axis]) = (size as u32, stride as u64);
    }
    Ok(shape)
}

macro_rules! accessors {
    ($view:ident) => {
        impl<T> $view<'_, T> {
            /// Its sizes, with the columns last. One with fewer than four dimensions starts with ones.
            pub fn sizes(&self) -> [usize; 4] {
                [3, 2, 1, 0].map(|axis| self.shape.sizes[axis] as usize)
            }

            /// Its strides, in the same order. An axis of one element has 0.
            pub fn strides(&self) -> [usize; 4] {
                [3, 2, 1, 0].map(|axis| self.shape.strides[axis] as usize)
            }
        }

        impl<T> fmt::Debug for $view<'_, T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($view))
                    .field("sizes", &self.sizes())
                    .field("strides", &self.strides())
                    .finish()
            }
        }
    };
}

accessors!(TileView);
accessors!(TileViewMut);

impl<'a, T: Scalar> TileView<'a, T> {
    /// The start of `data` as an array with no gaps, row by row.
    pub fn new<const N: usize>(data: &'a impl AsSlice<T>, sizes: [usize; N]) -> Result<Self> {
        TileView::strided(data, sizes, dense_strides(sizes))
    }

    /// The same with any `strides`.
    pub fn strided<const N: usize>(data: &'a impl AsSlice<T>, sizes: [usize; N], strides: [usize; N]) -> Result<Self> {
        let data = data.as_slice();
        Ok(TileView { data, shape: checked_shape(data, &sizes, &strides)? })
    }

    /// The slice that it is in.
    pub fn data(&self) -> Slice<'a, T> {
        self.data
    }
}

impl<'a, T: Scalar> TileViewMut<'a, T> {
    /// The start of `data` as an array with no gaps, row by row.
    pub fn new<const N: usize>(data: &'a mut impl AsSliceMut<T>, sizes: [usize; N]) -> Result<Self> {
        TileViewMut::strided(data, sizes, dense_strides(sizes))
    }

    /// The same with any `strides`. If they make two elements one, a kernel that writes both has a race.
    pub fn strided<const N: usize>(
        data: &'a mut impl AsSliceMut<T>,
        sizes: [usize; N],
        strides: [usize; N],
    ) -> Result<Self> {
        let shape = checked_shape(data.as_slice(), &sizes, &strides)?;
        Ok(TileViewMut { data: data.as_slice_mut(), shape })
    }

    /// The slice that it is in.
    pub fn data_mut(&mut self) -> SliceMut<'_, T> {
        self.data.as_slice_mut()
    }
}
