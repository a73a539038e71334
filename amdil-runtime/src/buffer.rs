//! Typed memory on a device, and borrowed parts of it.
//!
//! These types keep Rust's rule on the device: a [`SliceMut`] exists only while nothing else can name its
//! elements. So what a kernel reads through `&[T]` cannot change under it.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Bound, RangeBounds};

use amdil_core::types::Type;

use crate::device::Storage;
use crate::{Device, Element, Error, Result};

pub(crate) struct Allocation {
    pub storage: Storage,
    pub bytes: usize,
    pub device: Device,
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if let Some(opencl) = self.device.opencl() {
            opencl.note_dropped(self.bytes);
        }
    }
}

/// A run of elements in an allocation. What an element is depends on who holds it.
#[derive(Clone, Copy)]
pub(crate) struct Region<'a> {
    pub allocation: &'a Allocation,
    pub start: usize,
    pub len: usize,
}

/// Memory on a device, from [`Device::upload`] or [`Device::zeros`]. Queued work keeps it alive.
pub struct Buffer<T> {
    allocation: Allocation,
    len: usize,
    element: PhantomData<T>,
}

/// Part of a [`Buffer`], to read.
#[derive(Clone, Copy)]
pub struct Slice<'a, T> {
    pub(crate) region: Region<'a>,
    element: PhantomData<&'a [T]>,
}

/// Part of a [`Buffer`], to read and write.
pub struct SliceMut<'a, T> {
    pub(crate) region: Region<'a>,
    element: PhantomData<&'a mut [T]>,
}

mod sealed {
    pub trait Sealed {}
}

/// What a launcher takes for a `&[T]` parameter: a [`Buffer`], a [`Slice`] or a [`SliceMut`].
#[diagnostic::on_unimplemented(
    message = "expected a device buffer or slice of `{T}`, found `{Self}`",
    note = "`device.upload(..)` makes a buffer, and `.view()` regroups its lanes"
)]
pub trait AsSlice<T>: sealed::Sealed {
    /// All of it, to read.
    fn as_slice(&self) -> Slice<'_, T>;
}

/// What a launcher takes for a `&mut [T]` parameter: a [`Buffer`] or a [`SliceMut`].
#[diagnostic::on_unimplemented(
    message = "expected a writable device buffer or slice of `{T}`, found `{Self}`",
    note = "`.slice_mut(..)` and `.view_mut()` make slices that can be written"
)]
pub trait AsSliceMut<T>: AsSlice<T> {
    /// All of it, to read and write.
    fn as_slice_mut(&mut self) -> SliceMut<'_, T>;
}

fn unequal(from: usize, to: usize) -> Error {
    Error::Shape(format!("cannot copy {from} elements over {to}; take a slice of the longer one"))
}

pub(crate) fn host_zeros<T: Element>(len: usize) -> Result<Vec<T>> {
    let mut values = Vec::new();
    let refused =
        |_| Error::OutOfMemory(format!("the host cannot hold {len} `{}`s; take a slice at a time", T::KERNEL_TYPE));
    values.try_reserve_exact(len).map_err(refused)?;
    values.resize(len, T::KERNEL_ZERO);
    Ok(values)
}

impl<'a> Region<'a> {
    fn part(self, range: impl RangeBounds<usize>) -> Result<Region<'a>> {
        let start = match range.start_bound() {
            Bound::Included(&start) => start as u128,
            Bound::Excluded(&start) => start as u128 + 1,
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&end) => end as u128 + 1,
            Bound::Excluded(&end) => end as u128,
            Bound::Unbounded => self.len as u128,
        };
        if start > end || end > self.len as u128 {
            return Err(Error::Shape(format!("{start}..{end} is not a range within {} elements", self.len)));
        }
        Ok(Region { start: self.start + start as usize, len: (end - start) as usize, ..self })
    }

    pub fn regrouped(self, from: Type, to: Type) -> Result<Region<'a>> {
        let (start, len) = (self.start * from.lanes, self.len * from.lanes);
        if !start.is_multiple_of(to.lanes) || !len.is_multiple_of(to.lanes) {
            return Err(Error::Shape(format!(
                "cannot view {len} lanes from lane {start} of a buffer as `{to}`: both must be multiples of {}",
                to.lanes
            )));
        }
        Ok(Region { start: start / to.lanes, len: len / to.lanes, ..self })
    }

    fn require_len(self, len: usize) -> Result<()> {
        if len == self.len { Ok(()) } else { Err(unequal(len, self.len)) }
    }

    pub fn to_vec<T: Element>(self) -> Result<Vec<T>> {
        let mut values = host_zeros(self.len)?;
        self.read_into(&mut values).map(|()| values)
    }

    fn read_into<T: Element>(self, values: &mut [T]) -> Result<()> {
        if values.len() != self.len {
            return Err(unequal(self.len, values.len()));
        }
        let Allocation { device, storage, .. } = self.allocation;
        T::fill_from_device(values, |bytes| {
            device.transfer(|| device.read(storage, self.start * size_of::<T>(), bytes))
        })
    }

    pub fn write<T: Element>(self, values: &[T]) -> Result<()> {
        self.require_len(values.len())?;
        self.allocation.device.write(&self.allocation.storage, self.start * size_of::<T>(), T::device_bytes(values))
    }

    fn shared<T>(self) -> Slice<'a, T> {
        Slice { region: self, element: PhantomData }
    }

    fn exclusive<T>(self) -> SliceMut<'a, T> {
        SliceMut { region: self, element: PhantomData }
    }
}

impl<T: Element> Buffer<T> {
    pub(crate) fn new(allocation: Allocation, len: usize) -> Buffer<T> {
        Buffer { allocation, len, element: PhantomData }
    }

    pub(crate) fn into_allocation(self) -> Allocation {
        self.allocation
    }

    pub(crate) fn allocation(&self) -> &Allocation {
        &self.allocation
    }

    fn region(&self) -> Region<'_> {
        Region { allocation: self.allocation(), start: 0, len: self.len }
    }
}

impl<'a, T: Element> Slice<'a, T> {
    fn region(&self) -> Region<'a> {
        self.region
    }
}

impl<T: Element> SliceMut<'_, T> {
    fn region(&self) -> Region<'_> {
        self.region
    }
}

/// What all three types can do. Parts of a `$ty` live for `$part`.
macro_rules! readable {
    ($name:ident $(<$own:lifetime>)?, $part:lifetime) => {
        impl<$($own,)? T: Element> $name<$($own,)? T> {
            /// The number of elements.
            pub fn len(&self) -> usize {
                self.region().len
            }

            /// Whether there are no elements.
            pub fn is_empty(&self) -> bool {
                self.len() == 0
            }

            /// How many elements of its buffer lie before it. An `.aligned` access counts from the buffer's start.
            pub fn offset(&self) -> usize {
                self.region().start
            }

            /// The device that it is on.
            pub fn device(&self) -> &Device {
                &self.region().allocation.device
            }

            /// Waits for all queued work and copies the elements to the host. Fails while the device has a fault.
            pub fn to_vec(&self) -> Result<Vec<T>> {
                self.region().to_vec()
            }

            /// As [`to_vec`](Self::to_vec), over as many `values`.
            pub fn read_into(&self, values: &mut [T]) -> Result<()> {
                self.region().read_into(values)
            }

            /// The elements in `range`, to read.
            pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<Slice<$part, T>> {
                Ok(self.region().part(range)?.shared())
            }

            /// The same lanes grouped another way, such as `f32` as `[f32; 4]` or back.
            ///
            /// It must start and end at a whole `U`, counting from the start of the buffer.
            pub fn view<U: Element<Scalar = T::Scalar>>(&self) -> Result<Slice<$part, U>> {
                Ok(self.region().regrouped(T::KERNEL_TYPE, U::KERNEL_TYPE)?.shared())
            }
        }

        impl<$($own,)? T> sealed::Sealed for $name<$($own,)? T> {}

        impl<$($own,)? T: Element> AsSlice<T> for $name<$($own,)? T> {
            fn as_slice(&self) -> Slice<'_, T> {
                self.region().shared()
            }
        }

        impl<$($own,)? T: Element> fmt::Debug for $name<$($own,)? T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{}<{}>({} on {})", stringify!($name), T::KERNEL_TYPE, self.len(), self.device().name())
            }
        }
    };
}

macro_rules! writable {
    ($ty:ty) => {
        impl<T: Element> $ty {
            /// Replaces the elements with as many `values`, after all queued work.
            pub fn write(&mut self, values: &[T]) -> Result<()> {
                self.region().write(values)
            }

            /// Queues a copy of `source`, which has as many elements and is on the same device.
            pub fn copy_from(&mut self, source: &impl AsSlice<T>) -> Result<()> {
                let (to, from) = (self.region(), source.as_slice().region);
                to.require_len(from.len)?;
                self.device().copy(from, to, size_of::<T>())
            }

            /// The elements in `range`, to read and write.
            pub fn slice_mut(&mut self, range: impl RangeBounds<usize>) -> Result<SliceMut<'_, T>> {
                Ok(self.region().part(range)?.exclusive())
            }

            /// The elements before `middle` and the rest, so that one launch can take both.
            pub fn split_at_mut(&mut self, middle: usize) -> Result<(SliceMut<'_, T>, SliceMut<'_, T>)> {
                let region = self.region();
                Ok((region.part(..middle)?.exclusive(), region.part(middle..)?.exclusive()))
            }

            /// As [`view`](Self::view), to read and write.
            pub fn view_mut<U: Element<Scalar = T::Scalar>>(&mut self) -> Result<SliceMut<'_, U>> {
                Ok(self.region().regrouped(T::KERNEL_TYPE, U::KERNEL_TYPE)?.exclusive())
            }
        }

        impl<T: Element> AsSliceMut<T> for $ty {
            fn as_slice_mut(&mut self) -> SliceMut<'_, T> {
                self.region().exclusive()
            }
        }
    };
}

readable!(Buffer, '_);
readable!(Slice<'a>, 'a);
readable!(SliceMut<'a>, '_);
writable!(Buffer<T>);
writable!(SliceMut<'_, T>);
