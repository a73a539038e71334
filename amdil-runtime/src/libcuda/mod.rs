//! The CUDA driver: one stream in a context of one device.
#![expect(unsafe_code, reason = "this is the driver layer")]

mod adoption;
mod context;
mod discovery;
mod function;
mod graph;
mod hardware;
mod image;
mod library;
mod map;
mod memory;
mod stream;

use std::any::Any;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

pub(crate) use adoption::primary_context;
use amdil_core::types::Type;
use context::{Context, HIGHEST_PRIORITY};
pub(crate) use discovery::{devices, why_no_devices};
use function::Function;
use graph::Graph;
use image::Image;
use library::{Handle, Library, Outcome, Status, call};
use memory::{Locked, Memory, Place};
use stream::{Event, Stream};

use crate::driver::{Bound, Build, Driver, Grid, Residency, StreamName, fork};
use crate::error::{Error, Result};
use crate::queue::HostMemory;
use crate::signal::Signal;
use crate::sync::lock;

/// It needs no bound on what is queued. The driver holds a launch back once about a thousand are waiting, and dropped
/// memory is used again in the order of the stream.
pub(crate) struct Cuda {
    stream: Arc<Stream>,
}

/// The events before and after a launch.
pub(crate) struct Stopwatch(Event, Event);

impl Cuda {
    fn open(context: Arc<Context>) -> Result<Cuda> {
        Ok(Cuda { stream: Arc::new(Stream::new(context, 0)?) })
    }

    fn context(&self) -> &Arc<Context> {
        &self.stream.context
    }

    fn explained<T>(&self, action: &str, outcome: Outcome<T>) -> Result<T> {
        outcome.map_err(|status| self.context().device.error(action, status))
    }

    #[cold]
    fn refused_launch(&self, function: &Function, status: Status) -> Error {
        self.context().device.error(&format!("launch kernel `{}`", function.name), status)
    }

    /// Has `command` put something in the stream that it is given.
    fn put(&self, action: &str, command: impl FnOnce(&Library, Handle) -> Outcome<()>) -> Result<()> {
        self.explained(action, self.context().queueing(|cuda| command(cuda, self.stream.handle()?)))
    }

    /// The same, and waits for it. It waits even if the command fails, which may have begun.
    fn put_and_wait(&self, action: &str, command: impl FnOnce(&Library, Handle) -> Outcome<()>) -> Result<()> {
        self.context().drop_released();
        self.context().run(action, |cuda| command(cuda, self.stream.handle()?).and(self.stream.finish()))
    }

    /// Tries `allocate`. If memory is short, it tries again once all that has been dropped is free.
    fn making_room<T>(&self, allocate: impl Fn() -> Outcome<T>) -> Outcome<T> {
        self.context().drop_released();
        match allocate() {
            Err(Status::OUT_OF_MEMORY) if !self.stream.is_captured()? => {
                self.stream.finish()?;
                self.context().release_memory()?;
                allocate()
            }
            outcome => outcome,
        }
    }

    fn allocate_for(&self, first_user: Handle, bytes: usize) -> Result<Memory> {
        let memory = self.making_room(|| Memory::allocate(&self.stream, first_user, bytes));
        memory.map_err(|status| self.context().device.error(&format!("allocate {bytes} bytes"), status))
    }
}

impl Driver for Cuda {
    type Memory = Memory;
    type Function = Function;
    type Stopwatch = Stopwatch;
    type Graph = Graph;

    const LONGEST_PATTERN: usize = 4;
    const CAN_SHARE_PARTS: bool = true;
    const TAKES_BLOCKS: bool = true;

    fn most_groups(&self) -> [u32; 3] {
        [i32::MAX as u32, 65_535, 65_535]
    }

    fn sibling(&self, is_urgent: bool) -> Result<Cuda> {
        let priority = if is_urgent { HIGHEST_PRIORITY } else { 0 };
        Ok(Cuda { stream: Arc::new(Stream::new(self.context().clone(), priority)?) })
    }

    fn allocate(&self, bytes: usize) -> Result<Memory> {
        // In a captured stream the memory would belong to the graph, and exist only while that ran.
        if self.is_captured()? {
            return self.allocate_aside(bytes);
        }
        self.allocate_for(self.explained("allocate", self.stream.handle())?, bytes)
    }

    fn allocate_aside(&self, bytes: usize) -> Result<Memory> {
        let side = self.context().side_stream;
        let memory = self.allocate_for(side, bytes)?;
        // SAFETY: the buffer has that many bytes.
        self.context().run("zero a buffer", |cuda| unsafe {
            call!(cuda.cuMemsetD8Async(memory.address(), 0, bytes, side))?;
            call!(cuda.cuStreamSynchronize(side))
        })?;
        Ok(memory)
    }

    fn allocate_image(&self, pixel: Type, size: [usize; 2]) -> Result<Memory> {
        let image = self.making_room(|| self.context().calling(|cuda| Image::new(cuda, pixel, size)));
        let image = self.explained(&format!("make an image of {} x {} `{pixel}`s", size[0], size[1]), image)?;
        Ok(Memory::new(&self.stream, Place::Image(image), size[0] * size[1] * pixel.bytes()))
    }

    fn outlast(memory: &mut Memory, signals: Vec<Arc<dyn Signal>>) {
        memory.last_uses = signals;
    }

    fn release_memory(&self) -> Result<()> {
        // What a graph has let go of is freed in this stream, so that comes before the wait.
        self.context().drop_released();
        self.explained("release memory", self.stream.finish().and_then(|()| self.context().release_memory()))
    }

    fn pin(&self, bytes: usize) -> Result<Box<dyn HostMemory>> {
        Ok(Box::new(self.explained(&format!("pin {bytes} bytes"), Locked::new(self.context(), bytes))?))
    }

    fn zero(&self, memory: &Memory) -> Result<()> {
        self.fill(memory, 0, memory.bytes, &[0])
    }

    fn fill(&self, memory: &Memory, offset: usize, bytes: usize, pattern: &[u8]) -> Result<()> {
        let to = memory.address() + offset as u64;
        // SAFETY: the range is within the buffer, and aligned to the pattern.
        self.put("fill a buffer", |cuda, stream| unsafe {
            match *pattern {
                [a, b, c, d] => call!(cuda.cuMemsetD32Async(to, u32::from_ne_bytes([a, b, c, d]), bytes / 4, stream)),
                [a, b] => call!(cuda.cuMemsetD16Async(to, u16::from_ne_bytes([a, b]), bytes / 2, stream)),
                _ => call!(cuda.cuMemsetD8Async(to, pattern[0], bytes, stream)),
            }
        })
    }

    fn read(&self, memory: &Memory, offset: usize, to: &mut [u8]) -> Result<()> {
        let (host, bytes) = (to.as_mut_ptr(), to.len());
        // SAFETY: the copy is waited for. `to` is as long as the image, or as a range within the buffer.
        self.put_and_wait("read a buffer", |cuda, stream| unsafe {
            match &memory.place {
                Place::Image(image) => image.copy(cuda, host, true, stream),
                _ => call!(cuda.cuMemcpyDtoHAsync_v2(host, memory.address() + offset as u64, bytes, stream)),
            }
        })
    }

    fn read_aside(&self, memory: &Memory, to: &mut [u8]) -> Result<()> {
        let side = self.context().side_stream;
        // SAFETY: as for `read`.
        self.context().run("read a buffer", |cuda| unsafe {
            let queued = call!(cuda.cuMemcpyDtoHAsync_v2(to.as_mut_ptr(), memory.address(), to.len(), side));
            queued.and(call!(cuda.cuStreamSynchronize(side)))
        })
    }

    fn write(&self, from: &[u8], memory: &Memory, offset: usize) -> Result<()> {
        let (host, bytes) = (from.as_ptr(), from.len());
        // SAFETY: as for `read`. The driver only reads from the pointer.
        self.put_and_wait("write a buffer", |cuda, stream| unsafe {
            match &memory.place {
                Place::Image(image) => image.copy(cuda, host.cast_mut(), false, stream),
                _ => call!(cuda.cuMemcpyHtoDAsync_v2(memory.address() + offset as u64, host, bytes, stream)),
            }
        })
    }

    unsafe fn start_read(&self, memory: &Memory, offset: usize, to: NonNull<[u8]>) -> Result<()> {
        let from = memory.address() + offset as u64;
        // SAFETY: the caller answers for the host's side, and the range is within the buffer.
        self.put("read a buffer", |cuda, stream| unsafe {
            call!(cuda.cuMemcpyDtoHAsync_v2(to.as_ptr().cast(), from, to.len(), stream))
        })
    }

    unsafe fn start_write(&self, from: NonNull<[u8]>, memory: &Memory, offset: usize) -> Result<()> {
        let to = memory.address() + offset as u64;
        // SAFETY: as for `start_read`.
        self.put("write a buffer", |cuda, stream| unsafe {
            call!(cuda.cuMemcpyHtoDAsync_v2(to, from.as_ptr().cast(), from.len(), stream))
        })
    }

    fn copy(&self, from: (&Memory, usize), to: (&Memory, usize), bytes: usize) -> Result<()> {
        let [from, to] = [from, to].map(|(memory, offset)| memory.address() + offset as u64);
        // SAFETY: each range is within its buffer.
        self.put("copy a buffer", |cuda, stream| unsafe { call!(cuda.cuMemcpyDtoDAsync_v2(to, from, bytes, stream)) })
    }

    fn build(&self, build: Build) -> Result<(Function, String)> {
        Function::build(self.context(), build)
    }

    fn residency(&self, function: &Function) -> Option<Residency> {
        function.residency
    }

    fn launch<'a>(
        &self,
        function: &Function,
        grid: Grid,
        arguments: impl Iterator<Item = Bound<'a, Memory>>,
        is_timed: bool,
    ) -> Result<Option<Stopwatch>> {
        let failed = |status| self.refused_launch(function, status);
        let start = is_timed.then(|| self.stream.event(true)).transpose().map_err(failed)?;
        function.launch(&self.stream, grid, arguments).map_err(failed)?;
        let Some(start) = start else { return Ok(None) };
        Ok(Some(Stopwatch(start, self.stream.event(true).map_err(failed)?)))
    }

    #[inline(always)]
    fn address(memory: &Memory) -> u64 {
        memory.address()
    }

    #[inline(always)]
    fn launch_block(&self, function: &Function, grid: Grid, block: &mut [u8]) -> Result<()> {
        let queued = self.context().queueing(|cuda| function.launch_plainly(cuda, &self.stream, grid, block));
        queued.map_err(|status| self.refused_launch(function, status))
    }

    fn has_clock(&self) -> bool {
        true
    }

    fn elapsed(&self, Stopwatch(start, end): Stopwatch) -> Result<Duration> {
        end.since(&start)
    }

    fn signal(&self) -> Result<Arc<dyn Signal>> {
        Ok(Arc::new(self.explained("queue an event", self.stream.event(false))?))
    }

    fn follow(&self, signal: &dyn Signal) -> Result<()> {
        self.explained("wait for another queue", self.stream.handle().and_then(|own| Event::of(signal).precede(own)))
    }

    fn finish(&self) -> Result<()> {
        self.context().drop_released();
        self.explained("wait for its work", self.stream.finish())
    }

    fn record(&self, work: impl FnOnce(&Cuda) -> Result<()>) -> Result<Option<Graph>> {
        // In a stream of its own, so that other threads can go on using this one.
        let recorder = self.sibling(false)?;
        Graph::capture(&recorder.stream, || work(&recorder)).map(Some)
    }

    fn replay(&self, graph: &Graph) -> Result<()> {
        self.explained("replay a graph", graph.launch(&self.stream))
    }

    fn stream_name(&self) -> Option<StreamName> {
        Some(self.stream.name())
    }

    fn can_be_captured(&self) -> bool {
        self.stream.is_exposed.load(Ordering::Acquire)
    }

    #[inline(always)]
    fn is_captured(&self) -> Result<bool> {
        if !self.can_be_captured() {
            return Ok(false);
        }
        self.explained("use its stream", self.stream.is_captured())
    }

    fn keep_with_capture(&self, kept: Box<dyn Any + Send>) -> Result<()> {
        self.explained("join a capture", graph::keep_with_capture(&self.stream, kept))
    }
}

impl Drop for Cuda {
    fn drop(&mut self) {
        if self.stream.is_adopted && !fork::has_happened() {
            *lock(&self.stream.is_usable) = false;
        }
    }
}
