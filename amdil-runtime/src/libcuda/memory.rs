//! Memory on a CUDA device: where it comes from, and how it is freed after the work that uses it.
//!
//! CUDA keeps nothing alive for queued work. But memory from a pool is allocated and freed by commands in a stream, so
//! it is enough to put the free behind the last use. Then the host never waits, and the next allocation in that stream
//! can have the same memory at once.
#![expect(unsafe_code, reason = "this is the driver layer")]

use std::ptr::NonNull;
use std::sync::Arc;

use super::context::Context;
use super::image::Image;
use super::library::{Handle, Outcome, PoolProperties, Status, call};
use super::stream::{Event, Stream};
use crate::driver::fork;
use crate::queue::HostMemory;
use crate::signal::Signal;
use crate::sync::lock;

/// The pool keeps dropped memory up to the device's divided by this. It gives the rest back at the next wait.
const KEPT_SHARE: u64 = 8;

pub(crate) struct Memory {
    pub(super) place: Place,
    pub(super) bytes: usize,
    /// The stream of the queue that allocated it.
    home: Arc<Stream>,
    /// Its last uses in any queue, if those were tracked. They are set just before it is dropped.
    pub(super) last_uses: Vec<Arc<dyn Signal>>,
}

pub(super) enum Place {
    Pooled(u64),
    /// From `cuMemAlloc`, on a device that has no pools.
    Plain(u64),
    /// The program's own.
    Borrowed(u64),
    Image(Image),
}

impl Context {
    fn pool(&self) -> Option<Handle> {
        let warn = |&status: &_| {
            let error = self.device.error("make a memory pool", status);
            log::warn!(target: "amdil", "dropping a buffer will wait for its queue: {error}");
        };
        *self.device.pool.get_or_init(|| self.device.has_pools.then(|| self.new_pool().inspect_err(warn).ok())?)
    }

    /// A pool of amdil's own, since the settings of the default one are the program's business.
    fn new_pool(&self) -> Outcome<Handle> {
        const PINNED: i32 = 1;
        const ON_DEVICE: i32 = 1;
        const RELEASE_THRESHOLD: i32 = 4;
        let device = self.device.id;
        let properties = PoolProperties {
            allocation_type: PINNED,
            handle_types: 0,
            location_type: ON_DEVICE,
            device,
            zeros: [0; 9],
        };
        let kept_bytes = self.device.limits.buffer_bytes / KEPT_SHARE;
        let mut pool = Handle::NULL;
        // SAFETY: the driver copies both values, and writes one handle.
        self.calling(|cuda| unsafe {
            call!(cuda.cuMemPoolCreate(&mut pool, &properties))?;
            call!(cuda.cuMemPoolSetAttribute(pool, RELEASE_THRESHOLD, &kept_bytes))
        })?;
        Ok(pool)
    }

    /// Waits for the frees that no queue holds, and gives back all that the pool has spare.
    pub fn release_memory(&self) -> Outcome<()> {
        self.drop_released();
        let pool = self.pool();
        // SAFETY: the stream and the pool are live.
        self.calling(|cuda| unsafe {
            call!(cuda.cuStreamSynchronize(self.freeing_stream))?;
            pool.map_or(Ok(()), |pool| call!(cuda.cuMemPoolTrimTo(pool, 0)))
        })
    }
}

impl Memory {
    pub(super) fn new(home: &Arc<Stream>, place: Place, bytes: usize) -> Memory {
        Memory { place, bytes, home: home.clone(), last_uses: Vec::new() }
    }

    /// A buffer that later work in the stream `first_user` can use.
    pub(super) fn allocate(home: &Arc<Stream>, first_user: Handle, bytes: usize) -> Outcome<Memory> {
        let context = &home.context;
        let pool = context.pool();
        let mut address = 0;
        // The driver refuses 0 bytes.
        let whole = bytes.max(1);
        // SAFETY: each call writes one address.
        let place = context.calling(|cuda| unsafe {
            match pool {
                Some(pool) => call!(cuda.cuMemAllocFromPoolAsync(&mut address, whole, pool, first_user))
                    .map(|()| Place::Pooled(address)),
                None => call!(cuda.cuMemAlloc_v2(&mut address, whole)).map(|()| Place::Plain(address)),
            }
        })?;
        Ok(Memory::new(home, place, bytes))
    }

    /// Where a buffer starts.
    pub fn address(&self) -> u64 {
        match self.place {
            Place::Pooled(address) | Place::Plain(address) | Place::Borrowed(address) => address,
            Place::Image(_) => unreachable!("an image is only read and written whole"),
        }
    }

    fn free(&self) -> Outcome<()> {
        let home = &self.home;
        let is_usable = lock(&home.is_usable);
        // A stream that is gone, captured or another thread's was exposed, so `last_uses` has all that amdil put in it.
        let at_home = if *is_usable && home.is_captured() == Ok(false) { home.handle().ok() } else { None };
        let is_only_at_home = self.last_uses.iter().all(|signal| Event::of(&**signal).stream == home.number);
        let stream = at_home.filter(|_| is_only_at_home).unwrap_or(home.context.freeing_stream);
        if Some(stream) != at_home {
            for signal in &self.last_uses {
                Event::of(&**signal).precede(stream)?;
            }
            // The program's own work on it is there, and is not tracked.
            if at_home.is_some() {
                home.event(false)?.precede(stream)?;
            }
        }
        // SAFETY: all work that uses the memory is now before this place in `stream`.
        home.context.calling(|cuda| unsafe {
            match &self.place {
                Place::Pooled(address) => call!(cuda.cuMemFreeAsync(*address, stream)),
                Place::Plain(address) => {
                    call!(cuda.cuStreamSynchronize(stream)).and_then(|()| call!(cuda.cuMemFree_v2(*address)))
                }
                Place::Image(image) => call!(cuda.cuStreamSynchronize(stream)).map(|()| image.destroy(cuda)),
                Place::Borrowed(_) => Ok(()),
            }
        })
    }
}

impl Drop for Memory {
    /// If any step fails, the memory is leaked and not freed early.
    fn drop(&mut self) {
        if !matches!(self.place, Place::Borrowed(_)) && !fork::has_happened() {
            _ = self.free();
        }
    }
}

/// Host memory that the driver has locked in place.
pub(super) struct Locked {
    context: Arc<Context>,
    bytes: NonNull<[u8]>,
}

// SAFETY: it owns its bytes, as a `Vec` does.
unsafe impl Send for Locked {}
// SAFETY: as above.
unsafe impl Sync for Locked {}

// SAFETY: the bytes are allocated until the drop, and the driver touches them only when it is asked to copy.
unsafe impl HostMemory for Locked {
    fn bytes(&self) -> NonNull<[u8]> {
        self.bytes
    }
}

impl Locked {
    pub fn new(context: &Arc<Context>, len: usize) -> Outcome<Locked> {
        /// So that every device copies it at full speed.
        const PORTABLE: u32 = 1;
        let mut first = std::ptr::null_mut();
        // SAFETY: it writes one pointer.
        context.calling(|cuda| unsafe { call!(cuda.cuMemHostAlloc(&mut first, len, PORTABLE)) })?;
        let first = NonNull::new(first).ok_or(Status::OUT_OF_MEMORY)?;
        Ok(Locked { context: context.clone(), bytes: NonNull::slice_from_raw_parts(first, len) })
    }
}

impl Drop for Locked {
    fn drop(&mut self) {
        // SAFETY: it is the pointer that the driver gave, and no borrow or copy of it is left.
        _ = self.context.calling(|cuda| unsafe { call!(cuda.cuMemFreeHost(self.bytes.as_ptr().cast())) });
    }
}
