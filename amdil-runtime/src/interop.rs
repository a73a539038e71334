//! Fitting into a program that already uses OpenCL through [`opencl3`]. It needs the feature `opencl3`.
//!
//! amdil takes references of its own, so either side may drop its handles first.

pub use opencl3;
use opencl3::command_queue::CommandQueue;

use crate::buffer::Buffer;
use crate::device::Device;
use crate::driver::DriverQueue;
use crate::element::Element;
use crate::error::{Error, Result};
use crate::hardware::DeviceKind;
use crate::opencl::OpenCl;

/// A [`Device`] that works in `queue` and its context, so that its launches are in order with the program's own.
///
/// The queue must be in order, and of a device that [`Device::all`] lists. The route is that device's default, and
/// [`Device::with_route`] gives a device with another queue and context.
///
/// Dropping the last clone and buffer of it waits for the whole queue, the program's own commands included.
pub fn device(queue: &CommandQueue) -> Result<Device> {
    let (driver, hardware) = OpenCl::adopt(queue)?;
    Device::by_default(hardware, |owner, target, spare| {
        let target = target.expect("each way of a driver has a target");
        Ok(Box::new(DriverQueue::new(driver, hardware, owner, target, spare)?))
    })
}

/// A [`Buffer`] that is the memory of `buffer`, which is in the context of `device`.
///
/// One that uses the host's memory is refused unless that is aligned to 128 bytes.
///
/// # Safety
/// - No element may be read, by a kernel or by the host, before it has been written.
/// - While the result lives, the program must not make another `Buffer` of any of the same memory. A kernel could then
///   write what it reads through `&[T]`.
/// - The program's own commands on that memory must be in the queue of `device`, or be waited for.
/// - If it was made `CL_MEM_READ_ONLY` no kernel may write it, and if `CL_MEM_WRITE_ONLY` none may read it.
/// - If it was made `CL_MEM_USE_HOST_PTR`, that memory must outlive the result and the work queued on it.
#[expect(unsafe_code, reason = "it passes these obligations to the caller")]
pub unsafe fn buffer<T: Element>(device: &Device, buffer: &opencl3::memory::Buffer<T>) -> Result<Buffer<T>> {
    let Some(queue) = device.queue_as::<DriverQueue<OpenCl>>() else {
        let is_simulator = device.kind() == DeviceKind::Simulator;
        let who = if is_simulator { "the simulator".into() } else { format!("{device:?}") };
        return Err(Error::DeviceChoice(format!("{who} cannot adopt an OpenCL buffer; use `interop::device`")));
    };
    let (memory, bytes) = queue.driver()?.adopt_memory(buffer)?;
    Ok(Buffer::new(device, queue.storage(memory, bytes), bytes / size_of::<T>()))
}
