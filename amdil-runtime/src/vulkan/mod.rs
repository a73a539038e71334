//! The Vulkan driver: batches of commands for one compute queue.
#![expect(unsafe_code, reason = "this is the driver layer")]

mod abilities;
mod batches;
mod context;
mod discovery;
mod hardware;
mod heap;
mod pipeline;
mod stopwatch;
mod timeline;
mod transfers;
mod trial;

use std::convert::Infallible;
use std::ptr::NonNull;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use amdil_core::types::Type;
use ash::vk;
use batches::Batches;
use context::Context;
pub(crate) use discovery::{devices, why_no_devices};
use heap::{Heap, Place, Span};
use pipeline::Pipeline;
use stopwatch::{Stopwatch, Timestamps};
use timeline::{Point, Timeline};
use transfers::on_host;

use crate::driver::{Bound, Build, Driver, Grid, fork};
use crate::error::Result;
use crate::queue::HostMemory;
use crate::signal::Signal;
use crate::sync::lock;

type Outcome<T> = Result<T, vk::Result>;

struct Vulkan {
    context: &'static Context,
    timeline: Arc<Timeline>,
    batches: Arc<Mutex<Batches>>,
}

/// A span that outlasts the work which uses it.
struct Memory {
    start: Place,
    /// What was asked for.
    bytes: usize,
    span: Option<Span>,
    /// That of the queue which allocated it.
    home: Arc<Timeline>,
    last_uses: Vec<Point>,
}

impl Drop for Memory {
    fn drop(&mut self) {
        self.last_uses.push(self.home.end());
        self.home.context.retire(self.span.take(), self.bytes, std::mem::take(&mut self.last_uses));
    }
}

// SAFETY: it is made only of the host's heap, and only copies that `Pinned` waits for use its span.
unsafe impl HostMemory for Memory {
    fn bytes(&self) -> NonNull<[u8]> {
        on_host(self.start, self.bytes)
    }
}

impl Vulkan {
    fn open(context: &'static Context) -> Outcome<Vulkan> {
        let timeline = Timeline::new(context)?;
        Ok(Vulkan { context, batches: Batches::new(timeline.clone())?, timeline })
    }

    fn explained<T>(&self, action: &str, outcome: Outcome<T>) -> Result<T> {
        outcome.map_err(|status| self.context.device.error(action, status))
    }

    fn record(&self, command: impl FnOnce(&ash::Device, vk::CommandBuffer)) -> Outcome<()> {
        lock(&self.batches).record(command)
    }

    /// Submits all that has been recorded, and gives the point after it.
    fn submit(&self) -> Outcome<Point> {
        let mut batches = lock(&self.batches);
        batches.submit().map(|()| self.timeline.end())
    }

    fn drain(&self) -> Outcome<()> {
        // After a refusal the earlier batches are still waited for, and then the wait reports it.
        self.submit().unwrap_or_else(|_| self.timeline.end()).reach()
    }

    fn allocate_in(&self, heap: &'static Heap, bytes: usize) -> Outcome<Memory> {
        let span = self.context.allocate(heap, bytes)?;
        Ok(Memory { start: span.start, bytes, span: Some(span), home: self.timeline.clone(), last_uses: Vec::new() })
    }

    fn dispatch(&self, pipeline: &Pipeline, grid: Grid, block: &[u8], timestamps: Option<&Timestamps>) -> Outcome<()> {
        let mut batches = lock(&self.batches);
        let address;
        let pushed = if pipeline.is_pushed {
            block
        } else {
            let room = batches.room_for_arguments()?;
            // SAFETY: the block is whole words, and the device's limit on arguments is the size of the room.
            batches.record(|functions, buffer| unsafe {
                functions.cmd_update_buffer(buffer, room.buffer, room.offset, block)
            })?;
            address = room.address.to_ne_bytes();
            &address[..]
        };
        let [x, y, z] = grid.groups;
        batches.record(|functions, buffer| {
            // SAFETY: it has every argument. The kernel stays within its buffers: see the head of the `driver` module.
            let launch = || unsafe {
                functions.cmd_bind_pipeline(buffer, vk::PipelineBindPoint::COMPUTE, pipeline.handle);
                functions.cmd_push_constants(buffer, self.context.layout, vk::ShaderStageFlags::COMPUTE, 0, pushed);
                functions.cmd_dispatch(buffer, x, y, z);
            };
            match timestamps {
                Some(timestamps) => timestamps.round(buffer, launch),
                None => launch(),
            }
        })
    }

    fn refused_launch(&self, pipeline: &Pipeline, status: vk::Result) -> crate::Error {
        self.context.device.error(&format!("launch kernel `{}`", pipeline.name), status)
    }
}

impl Driver for Vulkan {
    type Memory = Memory;
    type Function = Pipeline;
    type Stopwatch = Stopwatch;
    type Graph = Infallible;

    const LONGEST_PATTERN: usize = 4;
    const CAN_SHARE_PARTS: bool = true;
    const TAKES_BLOCKS: bool = true;

    fn most_groups(&self) -> [u32; 3] {
        self.context.device.abilities.most_groups
    }

    fn sibling(&self, _is_urgent: bool) -> Result<Vulkan> {
        self.explained("open a queue", Vulkan::open(self.context))
    }

    fn allocate(&self, bytes: usize) -> Result<Memory> {
        let memory = self.allocate_in(&self.context.on_device, bytes);
        memory.map_err(|status| self.context.device.error(&format!("allocate {bytes} bytes"), status))
    }

    fn allocate_aside(&self, bytes: usize) -> Result<Memory> {
        let memory =
            self.explained(&format!("allocate {bytes} bytes"), self.allocate_in(&self.context.on_host, bytes))?;
        // SAFETY: the span is new, and is that long.
        unsafe { on_host(memory.start, bytes).as_mut() }.fill(0);
        Ok(memory)
    }

    fn allocate_image(&self, _: Type, _: [usize; 2]) -> Result<Memory> {
        unreachable!("SPIR-V keeps pixels in buffers")
    }

    fn outlast(memory: &mut Memory, signals: Vec<Arc<dyn Signal>>) {
        // Any other signal is of a copy that the host was waiting for, which has ended.
        memory.last_uses.extend(signals.iter().filter_map(|signal| Point::of(&**signal)).cloned());
    }

    fn release_memory(&self) -> Result<()> {
        self.context.release_memory();
        Ok(())
    }

    fn pin(&self, bytes: usize) -> Result<Box<dyn HostMemory>> {
        Ok(Box::new(self.explained(&format!("pin {bytes} bytes"), self.allocate_in(&self.context.on_host, bytes))?))
    }

    fn zero(&self, memory: &Memory) -> Result<()> {
        // A span has whole words.
        self.fill(memory, 0, memory.bytes.next_multiple_of(4), &[0])
    }

    fn fill(&self, memory: &Memory, offset: usize, bytes: usize, pattern: &[u8]) -> Result<()> {
        self.explained("fill a buffer", self.queue_fill(memory.start.further(offset), bytes, pattern))
    }

    fn read(&self, memory: &Memory, offset: usize, to: &mut [u8]) -> Result<()> {
        self.explained("read a buffer", self.download(memory.start.further(offset), to))
    }

    fn read_aside(&self, memory: &Memory, to: &mut [u8]) -> Result<()> {
        if memory.start.mapped.is_none() {
            return self.sibling(false)?.read(memory, 0, to);
        }
        // SAFETY: as in `download`.
        to.copy_from_slice(unsafe { on_host(memory.start, to.len()).as_ref() });
        Ok(())
    }

    fn write(&self, from: &[u8], memory: &Memory, offset: usize) -> Result<()> {
        let to = memory.start.further(offset);
        if to.mapped.is_none() {
            return self.explained("write a buffer", self.upload(from, to));
        }
        self.finish()?;
        // SAFETY: the run is within its span, and no command uses it now.
        unsafe { on_host(to, from.len()).as_mut() }.copy_from_slice(from);
        Ok(())
    }

    unsafe fn start_read(&self, memory: &Memory, offset: usize, mut to: NonNull<[u8]>) -> Result<()> {
        match self.context.on_host.place_of(to.cast()) {
            Some(pinned) => {
                self.explained("read a buffer", self.queue_copy(memory.start.further(offset), pinned, to.len()))
            }
            // SAFETY: another device has pinned it. Once this queue has caught up, nothing else uses it.
            None => self.finish().and_then(|()| self.read(memory, offset, unsafe { to.as_mut() })),
        }
    }

    unsafe fn start_write(&self, from: NonNull<[u8]>, memory: &Memory, offset: usize) -> Result<()> {
        match self.context.on_host.place_of(from.cast()) {
            Some(pinned) => {
                self.explained("write a buffer", self.queue_copy(pinned, memory.start.further(offset), from.len()))
            }
            // SAFETY: as for `start_read`.
            None => self.finish().and_then(|()| self.write(unsafe { from.as_ref() }, memory, offset)),
        }
    }

    fn copy(&self, from: (&Memory, usize), to: (&Memory, usize), bytes: usize) -> Result<()> {
        let [from, to] = [from, to].map(|(memory, offset)| memory.start.further(offset));
        self.explained("copy a buffer", self.queue_copy(from, to, bytes))
    }

    fn build(&self, build: Build) -> Result<(Pipeline, String)> {
        let action = format!("build kernel `{}`", build.lowered.program.name);
        self.explained(&action, Pipeline::build(self.context, build))
    }

    fn launch<'a>(
        &self,
        pipeline: &Pipeline,
        grid: Grid,
        arguments: impl Iterator<Item = Bound<'a, Memory>>,
        is_timed: bool,
    ) -> Result<Option<Stopwatch>> {
        let mut block = vec![0; pipeline.argument_bytes];
        for (&offset, argument) in pipeline.offsets.iter().zip(arguments) {
            let mut put = |bytes: &[u8]| block[offset..offset + bytes.len()].copy_from_slice(bytes);
            match argument {
                Bound::Memory(memory) => put(&memory.start.address.to_ne_bytes()),
                Bound::Value(value) => put(&value.bytes()),
                Bound::Map(..) => unreachable!("SPIR-V has no copy engine"),
            }
        }
        let failed = |status| self.refused_launch(pipeline, status);
        let timestamps = is_timed.then(|| Timestamps::new(self.context)).transpose().map_err(failed)?;
        self.dispatch(pipeline, grid, &block, timestamps.as_ref()).map_err(failed)?;
        Ok(timestamps.map(|timestamps| Stopwatch::new(timestamps, self.timeline.end())))
    }

    fn address(memory: &Memory) -> u64 {
        memory.start.address
    }

    fn launch_block(&self, pipeline: &Pipeline, grid: Grid, block: &mut [u8]) -> Result<()> {
        self.dispatch(pipeline, grid, block, None).map_err(|status| self.refused_launch(pipeline, status))
    }

    fn has_clock(&self) -> bool {
        self.context.clock_bits > 0
    }

    fn elapsed(&self, stopwatch: Stopwatch) -> Result<Duration> {
        self.explained("time a kernel", self.submit().and_then(|_| stopwatch.elapsed()))
    }

    fn signal(&self) -> Result<Arc<dyn Signal>> {
        Ok(Arc::new(self.explained("submit its work", self.submit())?))
    }

    fn follow(&self, signal: &dyn Signal) -> Result<()> {
        let point = Point::of(signal).expect("a sibling has the same driver");
        self.explained("wait for another queue", lock(&self.batches).follow(point))
    }

    fn finish(&self) -> Result<()> {
        self.explained("wait for its work", self.drain())?;
        self.context.free_retired(usize::MAX);
        Ok(())
    }

    fn replay(&self, graph: &Infallible) -> Result<()> {
        match *graph {}
    }
}

impl Drop for Vulkan {
    fn drop(&mut self) {
        if !fork::has_happened() {
            _ = self.submit();
        }
        self.context.retire(self.batches.clone(), 0, vec![self.timeline.end()]);
    }
}
