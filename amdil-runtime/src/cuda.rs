//! Fitting into a program that already uses CUDA, as through cudarc, candle or PyTorch.
//!
//! Everything here is a raw handle or address, so no version of any crate matters. Nothing is copied, and nothing is
//! waited for: amdil's launches are in order with the program's own work because they are in the same stream.
#![expect(unsafe_code, reason = "it passes on to the caller what amdil cannot check")]

use std::ffi::c_void;
use std::marker::PhantomData;
use std::sync::Arc;

use crate::buffer::{AsSlice, AsSliceMut, Buffer, Part};
pub use crate::buffer::{Foreign, ForeignMut};
use crate::device::Device;
use crate::driver::DriverQueue;
use crate::element::{Element, Scalar};
use crate::error::{Error, Result};
use crate::libcuda::{self, Cuda};

/// A [`Device`] that works in `stream`, a `CUstream` of the `CUcontext` `context`. A null stream is the default one.
/// With `CU_STREAM_PER_THREAD`, which candle uses, it takes work from this thread only.
///
/// It builds its kernels for itself, so make one and keep it. [`on_stream`] gives it for other streams. Dropping the last
/// of those and of their buffers waits for their streams.
///
/// # Safety
/// - `stream` must not be destroyed while the result lives, or anything that holds it: a clone, a buffer, an image, a
///   slice, an event, a graph or a `Blas`.
/// - `context` must also outlive the queues and the pinned memory that are made from it.
/// - Its launches may be captured in a graph. The program must then keep each launch of that graph in order with all
///   other use of the same buffers, as it does for its own memory. So it must with two streams of one capture.
pub unsafe fn device(context: *mut c_void, stream: *mut c_void) -> Result<Device> {
    // SAFETY: the caller makes the same promise.
    let (driver, hardware) = unsafe { Cuda::adopt(context, stream) }?;
    Device::by_default(hardware, |owner, target, spare| {
        let target = target.expect("its way has a target");
        Ok(Box::new(DriverQueue::new(driver, hardware, owner, target, spare)?))
    })
}

/// As [`Device::new_queue`], where the queue is a `CUstream` of the program's in the context of `device`.
///
/// It shares the kernels that are built already, and making or dropping it waits for nothing. So an operator can make
/// one at each call, for whichever stream is current.
///
/// # Safety
/// As for [`device`].
pub unsafe fn on_stream(device: &Device, stream: *mut c_void) -> Result<Device> {
    let queue = queue_of(device)?;
    // SAFETY: the caller makes the same promise.
    let driver = unsafe { queue.driver()?.sibling_in(stream) }?;
    Ok(device.with_queue(Arc::new(queue.sibling_with(driver)?)))
}

/// The primary `CUcontext` of the GPU that CUDA numbers `ordinal`, which is the one that PyTorch uses. It lasts as long as
/// the process.
pub fn primary_context(ordinal: usize) -> Result<*mut c_void> {
    libcuda::primary_context(ordinal)
}

/// The `CUcontext` that `device` works in.
pub fn context(device: &Device) -> Result<*mut c_void> {
    Ok(queue_of(device)?.driver()?.raw_context())
}

/// The `CUstream` that is the queue of `device`, for the program's own work. It lasts as long as the device.
///
/// A graph that captures amdil's launches from it is the program's to keep in order, as [`device`] says.
pub fn stream(device: &Device) -> Result<*mut c_void> {
    let queue = queue_of(device)?;
    queue.begin_tracking()?;
    queue.driver()?.expose_stream()
}

/// The `len` elements at the device pointer `address`, for kernels in the stream of `device` to read.
///
/// It is refused if the address is not aligned for a `T`, or if the driver knows it to be of the host, of another GPU or
/// context, or too near the end of its allocation. An allocator such as PyTorch's cuts many tensors from one allocation,
/// and the driver does not know where each ends.
///
/// It may start at any element. [`view`](Foreign::view) then gives vectors if it starts at one, and else says so.
///
/// # Safety
/// - The memory must hold `len` elements until each launch, copy and replay that uses it has run. It is enough to free
///   it in the order of the stream, as cudarc and PyTorch do.
/// - Until then, nothing may write it but work in the same stream, and no launch may also take it to write.
pub unsafe fn slice<'a, T: Scalar>(device: &Device, address: u64, len: usize) -> Result<Foreign<'a, T>> {
    Ok(Foreign(borrow(device, address, len)?, PhantomData))
}

/// As [`slice()`], to read and write.
///
/// # Safety
/// As for [`slice()`]. Nothing outside the stream may read it either, and no launch may take any of it twice.
pub unsafe fn slice_mut<'a, T: Scalar>(device: &Device, address: u64, len: usize) -> Result<ForeignMut<'a, T>> {
    Ok(ForeignMut(borrow(device, address, len)?, PhantomData))
}

/// The device pointer of the first element of `buffer`, for the program's own work to read.
///
/// What the program now puts in the [`stream`] of the buffer's device comes after amdil's work on it in any queue, and
/// before it is freed. amdil's other queues do not wait for that work.
pub fn address<T: Element>(buffer: &impl AsSlice<T>) -> Result<u64> {
    lend::<T>(buffer.as_slice().part, false)
}

/// As [`address`], to read and write.
pub fn address_mut<T: Element>(buffer: &mut impl AsSliceMut<T>) -> Result<u64> {
    lend::<T>(buffer.as_slice_mut().part, true)
}

fn queue_of(device: &Device) -> Result<&DriverQueue<Cuda>> {
    device.queue_as().ok_or_else(|| {
        Error::DeviceChoice(format!("{device:?} does not take PTX through CUDA; `cuda::device` gives one that does"))
    })
}

fn borrow<T: Scalar>(device: &Device, address: u64, len: usize) -> Result<Buffer<T>> {
    let queue = queue_of(device)?;
    let (ty, size) = (T::KERNEL_TYPE, size_of::<T>());
    if !address.is_multiple_of(size as u64) {
        return Err(Error::Shape(format!("cannot use {address:#x} as `{ty}`s: it is not aligned to {size} bytes")));
    }
    let Some(bytes) = len.checked_mul(size).filter(|&bytes| isize::try_from(bytes).is_ok()) else {
        return Err(Error::Shape(format!("cannot use {address:#x} as {len} `{ty}`s: no memory is that long")));
    };
    let (memory, before) = queue.driver()?.borrow(address, bytes)?;
    Ok(Buffer::within(device, queue.borrowed_storage(memory, before + bytes), before / size, len))
}

fn lend<T: Element>(part: Part, is_write: bool) -> Result<u64> {
    let bytes = part.bytes::<T>();
    Ok(queue_of(part.device)?.lend(bytes, is_write)?.address() + bytes.start as u64)
}
