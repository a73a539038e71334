//! Typed memory on a device, and borrowed parts of it.
//!
//! These types keep Rust's rule on the device: a [`SliceMut`] exists only while nothing else can name its
//! elements. So what a kernel reads through `&[T]` cannot change under it.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Bound, Range, RangeBounds};
use std::sync::Arc;

use bytemuck::Pod;

use crate::argument::{Region, Storage};
use crate::device::Device;
use crate::element::{Element, has_bools, host_zeros, name_of};
use crate::error::{Error, Result};

/// A run of elements on a device, which is what a slice is apart from its type.
#[derive(Clone, Copy)]
pub(crate) struct Part<'a> {
    pub region: Region<'a>,
    pub device: &'a Device,
}

/// Memory on a device, from [`Device::upload`] or [`Device::zeros`]. Queued work keeps it alive.
pub struct Buffer<T> {
    storage: Arc<Storage>,
    /// 0, unless the memory is the program's own.
    start: usize,
    len: usize,
    device: Device,
    element: PhantomData<T>,
}

/// Part of a [`Buffer`], to read.
#[derive(Clone, Copy)]
pub struct Slice<'a, T> {
    pub(crate) part: Part<'a>,
    element: PhantomData<&'a [T]>,
}

/// Part of a [`Buffer`], to read and write.
pub struct SliceMut<'a, T> {
    pub(crate) part: Part<'a>,
    element: PhantomData<&'a mut [T]>,
}

pub(crate) mod sealed {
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

/// Fails unless a copy of `from` elements fills `to` exactly.
pub(crate) fn require_equal(from: usize, to: usize) -> Result<()> {
    if from != to {
        return Err(Error::Shape(format!("cannot copy {from} elements over {to}; take a slice of the longer one")));
    }
    Ok(())
}

/// The indexes that `range` names, if all are below `len`.
pub(crate) fn range_within(range: impl RangeBounds<usize>, len: usize) -> Result<Range<usize>> {
    let start = match range.start_bound() {
        Bound::Included(&start) => start as u128,
        Bound::Excluded(&start) => start as u128 + 1,
        Bound::Unbounded => 0,
    };
    let end = match range.end_bound() {
        Bound::Included(&end) => end as u128 + 1,
        Bound::Excluded(&end) => end as u128,
        Bound::Unbounded => len as u128,
    };
    if start > end || end > len as u128 {
        return Err(Error::Shape(format!("{start}..{end} is not a range within {len} elements")));
    }
    Ok(start as usize..end as usize)
}

impl Device {
    /// A new buffer holding `values`.
    pub fn upload<T: Element>(&self, values: &[T]) -> Result<Buffer<T>> {
        let mut buffer = self.allocate(values.len(), false)?;
        buffer.write(values)?;
        Ok(buffer)
    }

    /// A new buffer holding the bytes of `values`, which are of a type of your own. [`cast`](Buffer::cast) it to use it.
    pub fn upload_pod<T: Pod>(&self, values: &[T]) -> Result<Buffer<u8>> {
        self.upload(bytemuck::cast_slice(values))
    }

    /// A new buffer of `len` zeros.
    pub fn zeros<T: Element>(&self, len: usize) -> Result<Buffer<T>> {
        let mut buffer = self.allocate(len, true)?;
        if self.is_recording() {
            self.fill(&mut buffer, T::KERNEL_ZERO)?;
        }
        Ok(buffer)
    }

    /// A new buffer of `len` elements that hold anything. It saves the zeroing of one that is about to be overwritten.
    ///
    /// # Safety
    /// No element may be read, by a kernel, a copy or the host, before it has been written.
    #[expect(unsafe_code, reason = "it passes this obligation to the caller")]
    pub unsafe fn unwritten<T: Element>(&self, len: usize) -> Result<Buffer<T>> {
        self.allocate(len, false)
    }

    /// As [`Buffer::fill`], in this queue.
    pub fn fill<T: Element>(&self, buffer: &mut impl AsSliceMut<T>, value: T) -> Result<()> {
        let to = buffer.as_slice_mut().part;
        self.require_own(to)?;
        self.fill_bytes(&T::device_bytes(&[value]), to.bytes::<T>())
    }

    /// As [`Buffer::copy_from`], in this queue.
    pub fn copy<T: Element>(&self, from: &impl AsSlice<T>, to: &mut impl AsSliceMut<T>) -> Result<()> {
        let (from, to) = (from.as_slice().part, to.as_slice_mut().part);
        require_equal(from.len(), to.len())?;
        if !self.shares_buffers_with(from.device) || !self.shares_buffers_with(to.device) {
            return Err(Error::Shape("cannot copy between two `Device`s; use `to_vec` and `write`".into()));
        }
        self.copy_bytes(from.bytes::<T>(), to.bytes::<T>())
    }

    pub(crate) fn require_own(&self, part: Part) -> Result<()> {
        if !self.shares_buffers_with(part.device) {
            return Err(Error::Shape(format!("the buffer belongs to another `Device` ({})", part.device.name())));
        }
        Ok(())
    }

    fn allocate<T: Element>(&self, len: usize, is_zeroed: bool) -> Result<Buffer<T>> {
        let units = self.bytes_of::<T>(len)? / T::KERNEL_TYPE.bytes();
        let storage = self.transfer(|queue| queue.allocate(T::KERNEL_TYPE, units, is_zeroed))?;
        Ok(Buffer::new(self, storage, len))
    }

    /// The size of `len` elements, if a buffer can have that.
    pub(crate) fn bytes_of<T: Element>(&self, len: usize) -> Result<usize> {
        let most = self.limits().buffer_bytes.min(isize::MAX as u64);
        let bytes = len.checked_mul(size_of::<T>()).filter(|&bytes| bytes as u64 <= most);
        bytes.ok_or_else(|| {
            let (ty, name) = (name_of::<T>(), self.name());
            Error::OutOfMemory(format!("{len} `{ty}`s do not fit on {name}: a buffer has at most {most} bytes"))
        })
    }
}

impl<'a> Part<'a> {
    fn len(self) -> usize {
        self.region.len
    }

    fn narrowed<T: Element>(self, range: impl RangeBounds<usize>) -> Result<Part<'a>> {
        let range = range_within(range, self.len())?;
        let units = size_of::<T>() / T::KERNEL_TYPE.bytes();
        let region = Region { start: self.region.start + range.start * units, len: range.len(), ..self.region };
        Ok(Part { region, ..self })
    }

    /// Its bytes as `U`s, given that it holds `T`s. If they can be written, what is written must be `T`s too.
    fn cast<T: Element, U: Element>(self, is_writable: bool) -> Result<Part<'a>> {
        let (Region { start, len, .. }, unit, size) = (self.bytes::<T>(), U::KERNEL_TYPE.bytes(), size_of::<U>());
        let problem = if has_bools::<U>() || (is_writable && has_bools::<T>()) {
            "not every byte is a `bool`".into()
        } else if T::KERNEL_STRUCT.is_some_and(|layout| layout.has_padding()) {
            "its padding would be read as data".into()
        } else if !start.is_multiple_of(unit) {
            format!("it starts at byte {start} of its buffer, which is not a multiple of {unit}")
        } else if !len.is_multiple_of(size) {
            format!("its {len} bytes are not a multiple of {size}")
        } else {
            return Ok(Part { region: Region { start: start / unit, len: len / size, ..self.region }, ..self });
        };
        Err(Error::Shape(format!("cannot cast a slice of `{}` to `{}`: {problem}", name_of::<T>(), name_of::<U>())))
    }

    fn regrouped<T: Element, U: Element>(self, is_writable: bool) -> Result<Part<'a>> {
        if T::KERNEL_STRUCT.is_some() || U::KERNEL_STRUCT.is_some() {
            return self.cast::<T, U>(is_writable);
        }
        Ok(Part { region: self.region.regrouped(T::KERNEL_TYPE, U::KERNEL_TYPE)?, ..self })
    }

    /// Its bytes, given that it holds `T`s.
    pub fn bytes<T: Element>(self) -> Region<'a> {
        self.region.in_bytes(T::KERNEL_TYPE, size_of::<T>())
    }

    fn to_vec<T: Element>(self) -> Result<Vec<T>> {
        let mut values = host_zeros(self.len())?;
        self.read_into(&mut values)?;
        Ok(values)
    }

    fn read_into<T: Element>(self, values: &mut [T]) -> Result<()> {
        require_equal(self.len(), values.len())?;
        self.device.live_queue("read a buffer")?;
        T::fill_from_device(values, |bytes| self.device.transfer(|queue| queue.read(self.bytes::<T>(), bytes)))
    }

    fn write<T: Element>(self, values: &[T]) -> Result<()> {
        require_equal(values.len(), self.len())?;
        self.device.live_queue("write a buffer from the host")?;
        self.device.transfer(|queue| queue.write(&T::device_bytes(values), self.bytes::<T>()))
    }

    fn shared<T>(self) -> Slice<'a, T> {
        Slice { part: self, element: PhantomData }
    }

    fn exclusive<T>(self) -> SliceMut<'a, T> {
        SliceMut { part: self, element: PhantomData }
    }
}

impl<T: Element> Buffer<T> {
    /// The first `len` elements of `storage`, which works on `device`.
    pub(crate) fn new(device: &Device, storage: Arc<Storage>, len: usize) -> Buffer<T> {
        Buffer::within(device, storage, 0, len)
    }

    /// The same from element `start` on.
    pub(crate) fn within(device: &Device, storage: Arc<Storage>, start: usize, len: usize) -> Buffer<T> {
        Buffer { storage, start, len, device: device.clone(), element: PhantomData }
    }

    fn part(&self) -> Part<'_> {
        Part { region: Region { storage: &self.storage, start: self.start, len: self.len }, device: &self.device }
    }
}

impl<'a, T: Element> Slice<'a, T> {
    fn part(&self) -> Part<'a> {
        self.part
    }
}

impl<T: Element> SliceMut<'_, T> {
    fn part(&self) -> Part<'_> {
        self.part
    }
}

/// Memory of the program's own, to read, from [`cuda::slice`](crate::cuda::slice).
pub struct Foreign<'a, T>(pub(crate) Buffer<T>, pub(crate) PhantomData<&'a [T]>);

/// Memory of the program's own, to read and write, from [`cuda::slice_mut`](crate::cuda::slice_mut).
pub struct ForeignMut<'a, T>(pub(crate) Buffer<T>, pub(crate) PhantomData<&'a mut [T]>);

impl<T: Element> Foreign<'_, T> {
    fn part(&self) -> Part<'_> {
        self.0.part()
    }
}

impl<T: Element> ForeignMut<'_, T> {
    fn part(&self) -> Part<'_> {
        self.0.part()
    }
}

/// What all these types can do. Parts of a `$ty` live for `$part`.
macro_rules! readable {
    ($name:ident $(<$own:lifetime>)?, $part:lifetime) => {
        impl<$($own,)? T: Element> $name<$($own,)? T> {
            /// The number of elements.
            pub fn len(&self) -> usize {
                self.part().len()
            }

            /// Whether there are no elements.
            pub fn is_empty(&self) -> bool {
                self.len() == 0
            }

            /// How many elements of its buffer lie before it. An `.aligned` access counts from the buffer's start.
            pub fn offset(&self) -> usize {
                self.part().bytes::<T>().start / size_of::<T>()
            }

            /// The device that it was made on, in whose queue it is read, written, copied to and filled.
            pub fn device(&self) -> &Device {
                self.part().device
            }

            /// Whether it is [the program's own memory](crate::cuda::slice), which works in no other queue.
            pub fn is_foreign(&self) -> bool {
                self.device().queue().has_borrowed(self.part().region.storage)
            }

            /// Waits for all queued work and copies the elements to the host. Fails while the device has a fault.
            pub fn to_vec(&self) -> Result<Vec<T>> {
                self.part().to_vec()
            }

            /// As [`to_vec`](Self::to_vec), over as many `values`.
            pub fn read_into(&self, values: &mut [T]) -> Result<()> {
                self.part().read_into(values)
            }

            /// The elements in `range`, to read.
            pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<Slice<$part, T>> {
                Ok(self.part().narrowed::<T>(range)?.shared())
            }

            /// The same lanes grouped another way, such as `f32` as `[f32; 4]` or back.
            ///
            /// It must start and end at a whole `U`, counting from the start of the buffer.
            pub fn view<U: Element<Scalar = T::Scalar>>(&self) -> Result<Slice<$part, U>> {
                Ok(self.part().regrouped::<T, U>(false)?.shared())
            }

            /// The same bytes as elements of any type that has no `bool`, such as `u8`s as a `STRUCT`.
            ///
            /// It must be a whole number of `U`s, and have no padding. Counting from the start of the buffer, it must start
            /// at a multiple of the size of `U`, or for a struct of the greatest power of two up to 16 that divides that.
            pub fn cast<U: Element>(&self) -> Result<Slice<$part, U>> {
                Ok(self.part().cast::<T, U>(false)?.shared())
            }

            /// As [`to_vec`](Self::to_vec), with the bytes as a type of your own.
            pub fn to_pod_vec<P: Pod>(&self) -> Result<Vec<P>> {
                let bytes = self.cast::<u8>()?;
                if size_of::<P>() == 0 || !bytes.len().is_multiple_of(size_of::<P>()) {
                    return Err(Error::Shape(format!("{} bytes are not a multiple of {}", bytes.len(), size_of::<P>())));
                }
                let mut values = vec![P::zeroed(); bytes.len() / size_of::<P>()];
                bytes.read_into(bytemuck::cast_slice_mut(&mut values)).map(|()| values)
            }
        }

        impl<$($own,)? T> sealed::Sealed for $name<$($own,)? T> {}

        impl<$($own,)? T: Element> AsSlice<T> for $name<$($own,)? T> {
            fn as_slice(&self) -> Slice<'_, T> {
                self.part().shared()
            }
        }

        impl<$($own,)? T: Element> fmt::Debug for $name<$($own,)? T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{}<{}>({} on {})", stringify!($name), name_of::<T>(), self.len(), self.device().name())
            }
        }
    };
}

macro_rules! writable {
    ($ty:ty) => {
        impl<T: Element> $ty {
            /// Replaces the elements with as many `values`, after all queued work.
            pub fn write(&mut self, values: &[T]) -> Result<()> {
                self.part().write(values)
            }

            /// Queues the setting of every element to `value`.
            pub fn fill(&mut self, value: T) -> Result<()> {
                let part = self.part();
                part.device.require_no_capture_beside("queue.fill(&mut buffer, value)")?;
                part.device.fill(&mut part.exclusive(), value)
            }

            /// Queues a copy of `source`, which has as many elements and works on the same device.
            pub fn copy_from(&mut self, source: &impl AsSlice<T>) -> Result<()> {
                let part = self.part();
                part.device.require_no_capture_beside("queue.copy(&from, &mut to)")?;
                part.device.copy(source, &mut part.exclusive())
            }

            /// The elements in `range`, to read and write.
            pub fn slice_mut(&mut self, range: impl RangeBounds<usize>) -> Result<SliceMut<'_, T>> {
                Ok(self.part().narrowed::<T>(range)?.exclusive())
            }

            /// The elements before `middle` and the rest, so that one launch can take both.
            pub fn split_at_mut(&mut self, middle: usize) -> Result<(SliceMut<'_, T>, SliceMut<'_, T>)> {
                let whole = self.part();
                Ok((whole.narrowed::<T>(..middle)?.exclusive(), whole.narrowed::<T>(middle..)?.exclusive()))
            }

            /// As [`view`](Self::view), to read and write.
            pub fn view_mut<U: Element<Scalar = T::Scalar>>(&mut self) -> Result<SliceMut<'_, U>> {
                Ok(self.part().regrouped::<T, U>(true)?.exclusive())
            }

            /// As [`cast`](Self::cast), to read and write.
            pub fn cast_mut<U: Element>(&mut self) -> Result<SliceMut<'_, U>> {
                Ok(self.part().cast::<T, U>(true)?.exclusive())
            }
        }

        impl<T: Element> AsSliceMut<T> for $ty {
            fn as_slice_mut(&mut self) -> SliceMut<'_, T> {
                self.part().exclusive()
            }
        }
    };
}

readable!(Buffer, '_);
readable!(Slice<'a>, 'a);
readable!(SliceMut<'a>, '_);
readable!(Foreign<'a>, '_);
readable!(ForeignMut<'a>, '_);
writable!(Buffer<T>);
writable!(SliceMut<'_, T>);
writable!(ForeignMut<'_, T>);
