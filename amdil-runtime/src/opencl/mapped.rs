//! Host memory that the driver allocates, and so can lock in place.
#![expect(unsafe_code, reason = "this is the driver layer")]

use std::ptr::{NonNull, null, null_mut};

use opencl3::types::CL_BLOCKING;
use opencl3::{command_queue as queue, error_codes, memory};

use super::driver::{Context, Event, Handle, Memory, Outcome, Queue};
use crate::Element;

/// A buffer that no kernel is ever given, and that stays mapped until it is dropped.
pub struct Mapped<T> {
    values: NonNull<[T]>,
    memory: Memory,
    /// Its own, so that it can outlive its device and waits for no launch.
    queue: Queue,
}

// SAFETY: it owns its values, as a `Vec` does.
unsafe impl<T: Send> Send for Mapped<T> {}
// SAFETY: as above.
unsafe impl<T: Sync> Sync for Mapped<T> {}

impl<T: Element> Mapped<T> {
    /// `len` zeros, whose size fits in an `isize` and is not 0.
    pub(super) fn new(context: &Context, device: Handle, len: usize) -> Outcome<Mapped<T>> {
        let (bytes, mut pointer) = (len * size_of::<T>(), null_mut());
        let (memory, queue) =
            (context.allocate_as(memory::CL_MEM_ALLOC_HOST_PTR, bytes)?, context.queue(device, false)?);
        let access = memory::CL_MAP_READ | memory::CL_MAP_WRITE;
        // SAFETY: the call blocks, and maps the whole of a buffer that is live.
        Event::own(unsafe {
            queue::enqueue_map_buffer(queue.raw(), memory.raw(), CL_BLOCKING, access, 0, bytes, &mut pointer, 0, null())
        })?;
        let first =
            NonNull::new(pointer.cast::<T>()).filter(|first| first.is_aligned()).ok_or(error_codes::CL_MAP_FAILURE)?;
        // SAFETY: the mapping has room for `len` of them, and zeros are a value of every `Element`.
        unsafe { first.write_bytes(0, len) };
        Ok(Mapped { values: NonNull::slice_from_raw_parts(first, len), memory, queue })
    }
}

impl<T> Mapped<T> {
    pub fn as_slice(&self) -> &[T] {
        // SAFETY: the values are initialised and mapped, and only borrows of `self` reach them.
        unsafe { self.values.as_ref() }
    }

    pub fn as_mut_slice(&mut self) -> &mut [T] {
        // SAFETY: as above.
        unsafe { self.values.as_mut() }
    }
}

impl<T> Drop for Mapped<T> {
    fn drop(&mut self) {
        if super::fork::has_happened() {
            return;
        }
        let pointer = self.values.as_ptr().cast();
        // SAFETY: it is the pointer that mapping gave, and no borrow of it is left.
        _ = Event::own(unsafe {
            queue::enqueue_unmap_mem_object(self.queue.raw(), self.memory.raw(), pointer, 0, null())
        });
        _ = self.queue.finish();
    }
}
