//! Host memory that a device copies at the full speed of its bus.

use std::fmt;
use std::ops::{Deref, DerefMut};

use crate::opencl::Mapped;
use crate::{Device, Element, Result};

/// A slice of host memory from [`Device::pinned`]. A GPU's driver copies to and from it directly, where it would take
/// other memory through a buffer of its own.
///
/// Pass it, or a part of it, to [`Buffer::write`](crate::Buffer::write) and
/// [`Buffer::read_into`](crate::Buffer::read_into). It is slow to make, so keep it.
pub struct Pinned<T>(Place<T>);

enum Place<T> {
    Mapped(Mapped<T>),
    /// For the simulator, or no elements.
    Plain(Vec<T>),
}

impl Device {
    /// `len` zeros in host memory that this device copies faster than other.
    pub fn pinned<T: Element>(&self, len: usize) -> Result<Pinned<T>> {
        self.bytes_of::<T>(len)?;
        Ok(Pinned(match self.opencl().filter(|_| len > 0) {
            Some(opencl) => Place::Mapped(opencl.map(len)?),
            None => Place::Plain(crate::buffer::host_zeros(len)?),
        }))
    }
}

impl<T> Deref for Pinned<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        match &self.0 {
            Place::Mapped(mapped) => mapped.as_slice(),
            Place::Plain(values) => values,
        }
    }
}

impl<T> DerefMut for Pinned<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        match &mut self.0 {
            Place::Mapped(mapped) => mapped.as_mut_slice(),
            Place::Plain(values) => values,
        }
    }
}

impl<T: fmt::Debug> fmt::Debug for Pinned<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.deref().fmt(f)
    }
}
