//! The OpenCL calls that amdil makes, all from version 1.2, behind owning handles.
//!
//! This uses opencl3's plain functions, since its own handles panic in `Drop`, lose build logs and multiply
//! sizes unchecked. Nothing here can make a launch safe: the `driver` module says why the ones that it makes are.
#![expect(unsafe_code, reason = "this is the driver layer")]

use std::ffi::{CString, c_void};
use std::ptr::{NonNull, null, null_mut};
use std::sync::LazyLock;
use std::time::Duration;

use opencl3::context::context;
use opencl3::types::{CL_BLOCKING, CL_NON_BLOCKING, cl_image_desc, cl_image_format, cl_int};
use opencl3::{command_queue as queue, error_codes, event, kernel, memory, program};

/// An OpenCL status code.
pub type Outcome<T> = Result<T, cl_int>;

/// A handle of the driver's.
#[derive(Clone, Copy)]
pub struct Handle(pub *mut c_void);

// SAFETY: OpenCL objects may be used from any thread. The one exception, setting a kernel's arguments, takes
// `&mut Kernel` here.
unsafe impl Send for Handle {}
// SAFETY: as above.
unsafe impl Sync for Handle {}

macro_rules! owned {
    ($($name:ident: $release:path;)*) => {$(
        pub struct $name(Handle);

        impl Drop for $name {
            fn drop(&mut self) {
                if crate::driver::fork::has_happened() {
                    return;
                }
                // SAFETY: this owns one reference. The driver keeps the object until queued work is done with it.
                _ = unsafe { $release(self.0.0) };
            }
        }
    )*};
}

owned! {
    Context: context::release_context;
    QueueHandle: queue::release_command_queue;
    Memory: memory::release_mem_object;
    Program: program::release_program;
    Kernel: kernel::release_kernel;
    Event: event::release_event;
}

/// How one driver differs from the others.
#[derive(Clone, Copy)]
pub struct Habits {
    /// A CPU's driver puts off allocating until the first use, and aborts if that fails. Asked for the host's memory,
    /// it allocates at once and can refuse.
    pub allocates_on_host: bool,
    /// Whether `clEnqueueFillBuffer` works. Apple's is reported to leave buffers as they were.
    pub can_fill: bool,
    /// A driver need not start on a command until the queue is flushed, and Mesa's rusticl does not. NVIDIA's starts
    /// at once, and there a flush would only add to the cost of each launch.
    pub needs_flush: bool,
}

impl Habits {
    fn flags(self) -> memory::cl_mem_flags {
        memory::CL_MEM_READ_WRITE | if self.allocates_on_host { memory::CL_MEM_ALLOC_HOST_PTR } else { 0 }
    }
}

pub struct Queue {
    handle: QueueHandle,
    pub is_profiling: bool,
    /// Whether the program puts commands of its own in it.
    pub is_shared: bool,
}

impl Memory {
    pub(super) fn raw(&self) -> *mut c_void {
        self.0.0
    }
}

#[cfg(feature = "opencl3")]
mod shared {
    use opencl3::command_queue::CommandQueue;
    use opencl3::memory::ClMem;

    use super::*;

    impl Context {
        /// Another reference to the context of `queue`.
        pub fn of(queue: &CommandQueue) -> Outcome<Context> {
            let raw = queue.context().map_err(|error| error.0)?;
            // SAFETY: a queue keeps its context alive.
            unsafe { context::retain_context(raw) }.map(|()| Context(Handle(raw)))
        }

        pub fn is(&self, raw: *mut c_void) -> bool {
            self.0.0 == raw
        }
    }

    impl Queue {
        /// Another reference to `other`.
        pub fn shared(other: &CommandQueue) -> Outcome<Queue> {
            // SAFETY: `other` owns a reference.
            unsafe { queue::retain_command_queue(other.get()) }?;
            Ok(Queue { handle: QueueHandle(Handle(other.get())), is_profiling: false, is_shared: true })
        }
    }

    impl Memory {
        /// Another reference to `other`.
        pub fn shared(other: &impl ClMem) -> Outcome<Memory> {
            // SAFETY: `other` owns a reference.
            unsafe { memory::retain_mem_object(other.get()) }.map(|()| Memory(Handle(other.get())))
        }
    }
}

/// What a program is made from.
#[derive(Clone, Copy)]
pub enum Loadable<'a> {
    Source(&'a str),
    Binary(&'a [u8]),
}

impl Context {
    pub fn new(device: Handle) -> Outcome<Context> {
        context::create_context(&[device.0], null(), None, null_mut()).map(|context| Context(Handle(context)))
    }

    pub fn queue(&self, device: Handle, is_profiling: bool) -> Outcome<Queue> {
        let properties = if is_profiling { queue::CL_QUEUE_PROFILING_ENABLE } else { 0 };
        // SAFETY: the context is live, and the driver checks that the device is its own.
        unsafe { queue::create_command_queue(self.0.0, device.0, properties) }.map(|queue| Queue {
            handle: QueueHandle(Handle(queue)),
            is_profiling,
            is_shared: false,
        })
    }

    pub fn allocate(&self, habits: Habits, bytes: usize) -> Outcome<Memory> {
        self.allocate_as(habits.flags(), bytes)
    }

    pub(super) fn allocate_as(&self, flags: memory::cl_mem_flags, bytes: usize) -> Outcome<Memory> {
        // SAFETY: no memory of the host's own is involved.
        unsafe { memory::create_buffer(self.0.0, flags, bytes, null_mut()) }.map(|memory| Memory(Handle(memory)))
    }

    /// A buffer that holds `bytes` as soon as it is made.
    pub fn allocate_with(&self, habits: Habits, bytes: &[u8]) -> Outcome<Memory> {
        let flags = habits.flags() | memory::CL_MEM_COPY_HOST_PTR;
        // SAFETY: the driver only reads the bytes, and is done with them when it returns.
        unsafe { memory::create_buffer(self.0.0, flags, bytes.len(), bytes.as_ptr().cast_mut().cast()) }
            .map(|memory| Memory(Handle(memory)))
    }

    /// An image whose pixels are 1 or 4 unsigned integers of `bytes` each.
    pub fn allocate_image(
        &self,
        habits: Habits,
        channels: usize,
        bytes: usize,
        [image_width, image_height]: [usize; 2],
    ) -> Outcome<Memory> {
        let format = cl_image_format {
            image_channel_order: if channels == 1 { memory::CL_R } else { memory::CL_RGBA },
            image_channel_data_type: memory::CL_UNSIGNED_INT8 + bytes.ilog2(),
        };
        let (image_depth, image_array_size, image_row_pitch, image_slice_pitch, num_mip_levels, num_samples) =
            Default::default();
        let (image_type, buffer) = (memory::CL_MEM_OBJECT_IMAGE2D, null_mut());
        let shape = cl_image_desc {
            image_type,
            image_width,
            image_height,
            image_depth,
            image_array_size,
            image_row_pitch,
            image_slice_pitch,
            num_mip_levels,
            num_samples,
            buffer,
        };
        // SAFETY: the driver copies both descriptions, and no host memory is involved.
        unsafe { memory::create_image(self.0.0, habits.flags(), &format, &shape, null_mut()) }
            .map(|image| Memory(Handle(image)))
    }

    /// Builds `code`, and returns its kernel `entry` and the build's log.
    pub fn build(&self, device: Handle, code: Loadable, options: &str, entry: &str) -> (Outcome<Kernel>, String) {
        let c_string = |text| CString::new(text).map_err(|_| error_codes::CL_INVALID_VALUE);
        let program = match code {
            // SAFETY: one device and one binary, the only case in which opencl3 passes the lists rightly.
            Loadable::Binary(bytes) => unsafe { program::create_program_with_binary(self.0.0, &[device.0], &[bytes]) },
            Loadable::Source(text) => program::create_program_with_source(self.0.0, &[text]),
        };
        let mut log = String::new();
        let kernel = program.map(|program| Program(Handle(program))).and_then(|program| {
            let built = program::build_program(program.0.0, &[device.0], &c_string(options)?, None, null_mut());
            log = program::get_program_build_info(program.0.0, device.0, program::CL_PROGRAM_BUILD_LOG)
                .map(String::from)
                .unwrap_or_default();
            built.and_then(|()| kernel::create_kernel(program.0.0, &c_string(entry)?))
        });
        (kernel.map(|kernel| Kernel(Handle(kernel))), log)
    }
}

impl Kernel {
    pub fn set_value(&mut self, position: usize, bytes: &[u8]) -> Outcome<()> {
        // SAFETY: the driver copies the bytes. Callers pass values only for value parameters.
        unsafe { kernel::set_kernel_arg(self.0.0, position as u32, bytes.len(), bytes.as_ptr().cast()) }
    }

    pub fn set_memory(&mut self, position: usize, memory: &Memory) -> Outcome<()> {
        // SAFETY: the driver copies the handle, which is live.
        unsafe {
            kernel::set_kernel_arg(self.0.0, position as u32, size_of::<*mut c_void>(), (&raw const memory.0.0).cast())
        }
    }
}

impl Queue {
    pub(super) fn raw(&self) -> *mut c_void {
        self.handle.0.0
    }

    /// Queues `kernel`. An event is a large part of a launch's cost, so only a profiling queue gives one.
    pub fn launch(&self, kernel: &mut Kernel, global: &[usize], local: &[usize]) -> Outcome<Option<Event>> {
        assert_eq!(global.len(), local.len());
        let (dimensions, global, local) = (global.len() as u32, global.as_ptr(), local.as_ptr());
        let library = cl3::load_library().as_ref().map_err(|_| error_codes::DLOPEN_RUNTIME_LOAD_FAILED)?;
        let mut event = null_mut();
        let event_place = if self.is_profiling { &raw mut event } else { null_mut() };
        // cl3 does not mark this call `unsafe`, but it is. It is sound because both lists have
        // `dimensions` entries. The caller has set every argument, to buffers that it
        // still borrows, and the kernel stays within them: see the head of the `driver` module.
        let status = library.clEnqueueNDRangeKernel(
            self.handle.0.0,
            kernel.0.0,
            dimensions,
            null(),
            global,
            local,
            0,
            null(),
            event_place,
        );
        match status.unwrap_or(error_codes::DLOPEN_FUNCTION_NOT_AVAILABLE) {
            error_codes::CL_SUCCESS => {}
            status => return Err(status),
        }
        Ok(self.is_profiling.then(|| Event(Handle(event))))
    }

    pub fn read(&self, memory: &Memory, offset: usize, bytes: &mut [u8]) -> Outcome<()> {
        let (len, to) = (bytes.len(), bytes.as_mut_ptr().cast());
        // SAFETY: the call blocks, so `bytes` outlives it. The driver checks the device's side.
        Event::own(unsafe {
            queue::enqueue_read_buffer(self.handle.0.0, memory.0.0, CL_BLOCKING, offset, len, to, 0, null())
        })
        .map(drop)
    }

    pub fn write(&self, memory: &Memory, offset: usize, bytes: &[u8]) -> Outcome<()> {
        let (len, from) = (bytes.len(), bytes.as_ptr().cast());
        // SAFETY: as for `read`.
        Event::own(unsafe {
            queue::enqueue_write_buffer(self.handle.0.0, memory.0.0, CL_BLOCKING, offset, len, from, 0, null())
        })
        .map(drop)
    }

    /// # Safety
    /// `to` must stay valid, and be used by nothing else, until the copy has ended.
    pub unsafe fn start_read(&self, memory: &Memory, offset: usize, to: NonNull<[u8]>) -> Outcome<()> {
        let (len, to) = (to.len(), to.as_ptr().cast());
        // SAFETY: the caller answers for the host's side, and the driver checks the device's.
        Event::own(unsafe {
            queue::enqueue_read_buffer(self.raw(), memory.raw(), CL_NON_BLOCKING, offset, len, to, 0, null())
        })
        .map(drop)
    }

    /// # Safety
    /// `from` must stay valid and unchanged until the copy has ended.
    pub unsafe fn start_write(&self, memory: &Memory, offset: usize, from: NonNull<[u8]>) -> Outcome<()> {
        let (len, from) = (from.len(), from.as_ptr().cast());
        // SAFETY: as for `start_read`.
        Event::own(unsafe {
            queue::enqueue_write_buffer(self.raw(), memory.raw(), CL_NON_BLOCKING, offset, len, from, 0, null())
        })
        .map(drop)
    }

    /// Reads a whole image. `bytes` must be as long as it is.
    pub fn read_image(&self, image: &Memory, [width, height]: [usize; 2], bytes: &mut [u8]) -> Outcome<()> {
        let (origin, region, pitch, to) = ([0; 3], [width, height, 1], bytes.len() / height, bytes.as_mut_ptr().cast());
        // SAFETY: the call blocks, and moves `height` rows of at most `pitch` bytes; the driver refuses longer rows.
        Event::own(unsafe {
            queue::enqueue_read_image(
                self.handle.0.0,
                image.0.0,
                CL_BLOCKING,
                origin.as_ptr(),
                region.as_ptr(),
                pitch,
                0,
                to,
                0,
                null(),
            )
        })
        .map(drop)
    }

    pub fn write_image(&self, image: &Memory, [width, height]: [usize; 2], bytes: &[u8]) -> Outcome<()> {
        let (origin, region, pitch, from) =
            ([0; 3], [width, height, 1], bytes.len() / height, bytes.as_ptr().cast_mut().cast());
        // SAFETY: as for `read_image`. The driver only reads from the pointer.
        Event::own(unsafe {
            queue::enqueue_write_image(
                self.handle.0.0,
                image.0.0,
                CL_BLOCKING,
                origin.as_ptr(),
                region.as_ptr(),
                pitch,
                0,
                from,
                0,
                null(),
            )
        })
        .map(drop)
    }

    /// Repeats `pattern`, whose length is a power of two that divides `offset` and `bytes`.
    pub fn fill(&self, habits: Habits, memory: &Memory, offset: usize, bytes: usize, pattern: &[u8]) -> Outcome<()> {
        if !habits.can_fill {
            return self.fill_from_host(memory, offset, bytes, pattern);
        }
        let (size, pattern) = (pattern.len(), pattern.as_ptr().cast());
        // SAFETY: the driver copies the pattern before it returns, and checks the range.
        Event::own(unsafe {
            queue::enqueue_fill_buffer(self.raw(), memory.raw(), pattern, size, offset, bytes, 0, null())
        })
        .map(drop)
    }

    fn fill_from_host(&self, memory: &Memory, offset: usize, bytes: usize, pattern: &[u8]) -> Outcome<()> {
        const CHUNK_BYTES: usize = 4 << 20;
        static ZEROS: LazyLock<Vec<u8>> = LazyLock::new(|| vec![0; CHUNK_BYTES]);
        let is_zero = pattern.iter().all(|&byte| byte == 0);
        let chunk = if is_zero { Vec::new() } else { pattern.repeat(CHUNK_BYTES.min(bytes) / pattern.len()) };
        for done in (0..bytes).step_by(CHUNK_BYTES) {
            let len = CHUNK_BYTES.min(bytes - done);
            if is_zero {
                // SAFETY: the zeros are never freed or changed.
                unsafe { self.start_write(memory, offset + done, NonNull::from(&ZEROS[..len])) }?;
            } else {
                self.write(memory, offset + done, &chunk[..len])?;
            }
        }
        Ok(())
    }

    pub fn copy(&self, from: (&Memory, usize), to: (&Memory, usize), bytes: usize) -> Outcome<()> {
        // SAFETY: both handles are live, and the driver checks the ranges.
        Event::own(unsafe {
            queue::enqueue_copy_buffer(self.handle.0.0, from.0.0.0, to.0.0.0, from.1, to.1, bytes, 0, null())
        })
        .map(drop)
    }

    /// Has the driver start on what is queued.
    pub fn start(&self, habits: Habits) -> Outcome<()> {
        if habits.needs_flush { queue::flush(self.raw()) } else { Ok(()) }
    }

    /// An event that comes after all that is queued. Another queue may wait for it only once this one is flushed.
    pub fn marker(&self) -> Outcome<Event> {
        // SAFETY: the list is empty.
        let marker = Event::own(unsafe { queue::enqueue_marker_with_wait_list(self.raw(), 0, null()) })?;
        queue::flush(self.raw())?;
        Ok(marker)
    }

    /// Makes later commands wait for `event`.
    pub fn follow(&self, event: &Event) -> Outcome<()> {
        // SAFETY: the list has one event, which is live.
        Event::own(unsafe { queue::enqueue_barrier_with_wait_list(self.raw(), 1, &raw const event.0.0) }).map(drop)
    }

    pub fn finish(&self) -> Outcome<()> {
        queue::finish(self.handle.0.0)
    }
}

impl Event {
    pub(super) fn own(event: Outcome<*mut c_void>) -> Outcome<Event> {
        event.map(|event| Event(Handle(event)))
    }

    pub fn wait(&self) -> Outcome<()> {
        event::wait_for_events(&[self.0.0])
    }

    /// Whether its command has ended, well or badly.
    pub fn has_ended(&self) -> bool {
        let status = event::get_event_info(self.0.0, event::CL_EVENT_COMMAND_EXECUTION_STATUS);
        status.is_ok_and(|status| cl_int::from(status) <= event::CL_COMPLETE)
    }

    /// How long its command ran on a profiling queue, once it has.
    pub fn duration(&self) -> Outcome<Duration> {
        self.wait()?;
        let time = |point| event::get_event_profiling_info(self.0.0, point).map(u64::from);
        Ok(Duration::from_nanos(
            time(event::CL_PROFILING_COMMAND_END)?.saturating_sub(time(event::CL_PROFILING_COMMAND_START)?),
        ))
    }
}
