//! Host memory that a device copies at the full speed of its bus, while the host and the kernels go on.
#![expect(unsafe_code, reason = "it makes a slice of memory that a driver allocated, and may still be copying")]

use std::fmt;
use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut, Range, RangeBounds};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::ptr::NonNull;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::buffer::{AsSlice, AsSliceMut, Part, range_within, require_equal};
use crate::device::{Device, Event};
use crate::element::{Element, has_bools, host_zeros};
use crate::error::{Error, Result};
use crate::queue::{HostMemory, Transfer};
use crate::uses::{Access, Uses};

/// A slice of host memory from [`Device::pinned`]. A GPU's driver copies to and from it directly, where it would take
/// other memory through a buffer of its own. It is slow to make, so keep it.
///
/// [`Device::start_upload`] and [`Device::start_download`] copy it without waiting. Reading it as a slice then waits
/// for its downloads, and writing or dropping it waits for all its copies. [`Buffer::write`](crate::Buffer::write) and
/// [`Buffer::read_into`](crate::Buffer::read_into) take it too.
pub struct Pinned<T> {
    /// It is leaked if a copy may still be using it.
    place: ManuallyDrop<Place<T>>,
    uses: Uses,
    /// These are set while `uses` may have a copy of that kind, so that indexing seldom takes a lock.
    has_uploads: AtomicBool,
    has_downloads: AtomicBool,
}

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
        let Some(memory) = memory else { return Ok(Pinned::new(Place::Plain(host_zeros(len)?))) };
        let first = memory.bytes().cast::<T>();
        assert!(first.is_aligned() && memory.bytes().len() >= bytes, "a driver's memory suits any element");
        // SAFETY: there is room for `len` of them, and zeros are a value of every `Element`.
        unsafe { first.write_bytes(0, len) };
        Ok(Pinned::new(Place::Driver(memory, len)))
    }

    /// Queues a copy of `range` of `from` over `to`, which has as many elements, and returns at once.
    ///
    /// It runs beside the kernels of [other queues](Self::new_queue). Structs with padding are copied as by
    /// [`write`](crate::Buffer::write), which leaves the padding behind and waits.
    pub fn start_upload<T: Element>(
        &self,
        from: &Pinned<T>,
        range: impl RangeBounds<usize>,
        to: &mut impl AsSliceMut<T>,
    ) -> Result<Event> {
        let range = range_within(range, from.place.len())?;
        let mut to = to.as_slice_mut();
        require_equal(range.len(), to.len())?;
        from.has_uploads.store(true, Ordering::Relaxed);
        let is_all_data = !T::KERNEL_STRUCT.is_some_and(|layout| layout.has_padding());
        match is_all_data.then(|| self.start_transfer(from, range.clone(), false, to.part)).transpose()?.flatten() {
            Some(event) => Ok(event),
            None => to.write(&from[range]).map(|()| self.event_at(None)),
        }
    }

    /// Queues a copy of `from` over `range` of `to`, which has as many elements, and returns at once.
    ///
    /// Reading `to` waits for the copy but cannot fail, so wait for the event to learn of a fault. `bool`s are refused,
    /// as a device's may be any byte.
    pub fn start_download<T: Element>(
        &self,
        from: &impl AsSlice<T>,
        to: &mut Pinned<T>,
        range: impl RangeBounds<usize>,
    ) -> Result<Event> {
        if has_bools::<T>() {
            return Err(Error::Shape("`bool`s cannot be downloaded without a wait; use `read_into`".into()));
        }
        let range = range_within(range, to.place.len())?;
        let from = from.as_slice();
        require_equal(from.len(), range.len())?;
        *to.has_downloads.get_mut() = true;
        if let Some(event) = self.start_transfer(to, range.clone(), true, from.part)? {
            return Ok(event);
        }
        match from.read_into(&mut to[range]) {
            // As on any other device, it is the wait that reports a fault.
            Ok(()) | Err(Error::Fault(_)) => Ok(self.event_at(None)),
            Err(error) => Err(error),
        }
    }

    /// `None` if the caller must copy at once. For a download it has `host` to itself.
    fn start_transfer<T: Element>(
        &self,
        host: &Pinned<T>,
        range: Range<usize>,
        is_download: bool,
        part: Part,
    ) -> Result<Option<Event>> {
        self.live_queue("copy to or from pinned memory")?;
        self.require_own(part)?;
        let Place::Driver(memory, _) = &*host.place else { return Ok(None) };
        let bytes = range.start * size_of::<T>()..range.end * size_of::<T>();
        // SAFETY: the range is within the elements.
        let first = unsafe { memory.bytes().cast::<u8>().add(bytes.start) };
        let transfer = Transfer {
            host: NonNull::slice_from_raw_parts(first, bytes.len()),
            host_uses: &host.uses,
            host_access: Access { bytes, is_write: is_download },
            device: part.bytes::<T>(),
        };
        // SAFETY: the caller has set the flag for this kind of copy, so `deref`, `deref_mut` and `drop` wait for it.
        let started = self.transfer(|queue| unsafe { queue.start_transfer(transfer) })?;
        Ok(started.map(|ticket| self.event_at(ticket)))
    }
}

impl<T> Place<T> {
    fn len(&self) -> usize {
        match self {
            Place::Driver(_, len) => *len,
            Place::Plain(values) => values.len(),
        }
    }
}

impl<T> Pinned<T> {
    fn new(place: Place<T>) -> Pinned<T> {
        Pinned {
            place: ManuallyDrop::new(place),
            uses: Uses::default(),
            has_uploads: AtomicBool::new(false),
            has_downloads: AtomicBool::new(false),
        }
    }

    /// The number of elements. Unlike a read of them, it waits for nothing.
    pub fn len(&self) -> usize {
        self.place.len()
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    fn wait_for_all_copies(&mut self) -> Result<()> {
        if *self.has_uploads.get_mut() || *self.has_downloads.get_mut() {
            self.uses.wait_for_host(true)?;
            self.uses = Uses::default();
            *self.has_uploads.get_mut() = false;
            *self.has_downloads.get_mut() = false;
        }
        Ok(())
    }
}

// A wait fails only if the device is lost or belongs to a parent process. Nothing is being copied then, and the event
// of the copy has the error.

impl<T> Deref for Pinned<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        if self.has_downloads.load(Ordering::Acquire) {
            _ = self.uses.wait_for_host(false);
            self.has_downloads.store(false, Ordering::Release);
        }
        match &*self.place {
            // SAFETY: the values are valid, and no copy writes them now. Only borrows of `self` can start one.
            Place::Driver(memory, len) => unsafe { std::slice::from_raw_parts(memory.bytes().cast().as_ptr(), *len) },
            Place::Plain(values) => values,
        }
    }
}

impl<T> DerefMut for Pinned<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        _ = self.wait_for_all_copies();
        match &mut *self.place {
            // SAFETY: as above, and no copy reads them either.
            Place::Driver(memory, len) => unsafe {
                std::slice::from_raw_parts_mut(memory.bytes().cast().as_ptr(), *len)
            },
            Place::Plain(values) => values,
        }
    }
}

impl<T> Drop for Pinned<T> {
    fn drop(&mut self) {
        if self.wait_for_all_copies().is_ok() {
            // SAFETY: it is not used again.
            unsafe { ManuallyDrop::drop(&mut self.place) };
        }
    }
}

impl<T: fmt::Debug> fmt::Debug for Pinned<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.deref().fmt(f)
    }
}
