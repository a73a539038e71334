//! Host memory that a device copies at the full speed of its bus.
#![expect(unsafe_code, reason = "it makes a slice of memory that a driver allocated")]

use std::fmt;
use std::ops::{Deref, DerefMut};
use std::panic::{RefUnwindSafe, UnwindSafe};

use crate::device::Device;
use crate::element::{Element, host_zeros};
use crate::error::Result;
use crate::queue::HostMemory;

/// A slice of host memory from [`Device::pinned`]. A GPU's driver copies to and from it directly, where it would take
/// other memory through a buffer of its own.
///
/// Pass it, or a part of it, to [`Buffer::write`](crate::Buffer::write) and
/// [`Buffer::read_into`](crate::Buffer::read_into). It is slow to make, so keep it.
pub struct Pinned<T>(Place<T>);

enum Place<T> {
    /// Memory that is aligned for `T`, and holds this many valid ones.
    Driver(Box<dyn HostMemory>, usize),
    /// For the simulator, or no elements.
    Plain(Vec<T>),
}

// It is a `Vec` in all but its allocator.
impl<T: UnwindSafe> UnwindSafe for Pinned<T> {}
impl<T: RefUnwindSafe> RefUnwindSafe for Pinned<T> {}

impl Device {
    /// `len` zeros in host memory that this device copies faster than other.
    pub fn pinned<T: Element>(&self, len: usize) -> Result<Pinned<T>> {
        let bytes = self.bytes_of::<T>(len)?;
        let memory = if bytes == 0 { None } else { self.queue().pin(bytes)? };
        let Some(memory) = memory else { return Ok(Pinned(Place::Plain(host_zeros(len)?))) };
        let first = memory.bytes().cast::<T>();
        assert!(first.is_aligned() && memory.bytes().len() >= bytes, "a driver's memory suits any element");
        // SAFETY: there is room for `len` of them, and zeros are a value of every `Element`.
        unsafe { first.write_bytes(0, len) };
        Ok(Pinned(Place::Driver(memory, len)))
    }
}

impl<T> Deref for Pinned<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        match &self.0 {
            // SAFETY: the values are valid, and only borrows of `self` reach them.
            Place::Driver(memory, len) => unsafe { std::slice::from_raw_parts(memory.bytes().cast().as_ptr(), *len) },
            Place::Plain(values) => values,
        }
    }
}

impl<T> DerefMut for Pinned<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        match &mut self.0 {
            // SAFETY: as above.
            Place::Driver(memory, len) => unsafe {
                std::slice::from_raw_parts_mut(memory.bytes().cast().as_ptr(), *len)
            },
            Place::Plain(values) => values,
        }
    }
}

impl<T: fmt::Debug> fmt::Debug for Pinned<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.deref().fmt(f)
    }
}
