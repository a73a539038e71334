//! Host memory that the driver allocates, and so can lock in place.
#![expect(unsafe_code, reason = "this is the driver layer")]

use std::ptr::{NonNull, null, null_mut};

use opencl3::types::CL_BLOCKING;
use opencl3::{command_queue as queue, error_codes, memory};

use super::calls::{Context, Event, Handle, Memory, Outcome, Queue};
use crate::driver::fork;
use crate::queue::HostMemory;

/// A buffer that no kernel is ever given, and that stays mapped until it is dropped.
pub struct Mapped {
    bytes: NonNull<[u8]>,
    memory: Memory,
    /// Its own, so that it can outlive its device and waits for no launch.
    queue: Queue,
}

// SAFETY: it owns its bytes, as a `Vec` does.
unsafe impl Send for Mapped {}
// SAFETY: as above.
unsafe impl Sync for Mapped {}

// SAFETY: the buffer is mapped until the drop, and the driver is never asked to touch it.
unsafe impl HostMemory for Mapped {
    fn bytes(&self) -> NonNull<[u8]> {
        self.bytes
    }
}

impl Mapped {
    pub(super) fn new(context: &Context, device: Handle, len: usize) -> Outcome<Mapped> {
        let memory = context.allocate_as(memory::CL_MEM_ALLOC_HOST_PTR, len)?;
        let queue = context.queue(device, false)?;
        let access = memory::CL_MAP_READ | memory::CL_MAP_WRITE;
        let mut pointer = null_mut();
        // SAFETY: the call blocks, and maps the whole of a buffer that is live.
        Event::own(unsafe {
            queue::enqueue_map_buffer(queue.raw(), memory.raw(), CL_BLOCKING, access, 0, len, &mut pointer, 0, null())
        })?;
        let first = NonNull::new(pointer.cast()).ok_or(error_codes::CL_MAP_FAILURE)?;
        Ok(Mapped { bytes: NonNull::slice_from_raw_parts(first, len), memory, queue })
    }
}

impl Drop for Mapped {
    fn drop(&mut self) {
        if fork::has_happened() {
            return;
        }
        let pointer = self.bytes.as_ptr().cast();
        // SAFETY: it is the pointer that mapping gave, and no borrow of it is left.
        _ = Event::own(unsafe {
            queue::enqueue_unmap_mem_object(self.queue.raw(), self.memory.raw(), pointer, 0, null())
        });
        _ = self.queue.finish();
    }
}
