//! The OpenCL driver: one command queue in the context of one device.

#[cfg(feature = "opencl3")]
mod adoption;
mod backlog;
mod building;
mod calls;
mod discovery;
mod hardware;
mod mapped;
mod marker;

use std::any::Any;
use std::convert::Infallible;
use std::ptr::NonNull;
use std::sync::{Arc, OnceLock, RwLock, RwLockReadGuard};
use std::time::Duration;

use amdil_core::types::Type;
use backlog::Backlog;
use building::Function;
use calls::{Context, Outcome, Queue};
pub(crate) use discovery::devices;
use hardware::OpenClDevice;
use mapped::Mapped;
use marker::Marker;

use crate::driver::{Bound, Build, Driver, Grid};
use crate::error::Result;
use crate::queue::HostMemory;
use crate::signal::Signal;
use crate::sync::{lock, read, write};

/// Drivers refuse an empty buffer, and zeroing works in units of this.
const GRANULE: usize = 16;

pub(crate) struct OpenCl {
    device: &'static OpenClDevice,
    context: Arc<Context>,
    /// A profiling queue doubles the cost of a launch, so one stands in only while launches are timed.
    queue: RwLock<Queue>,
    /// For reads that must not wait for `queue`.
    side_queue: OnceLock<Outcome<Queue>>,
    backlog: Arc<Backlog>,
}

pub(crate) struct Memory {
    handle: calls::Memory,
    bytes: usize,
    /// The width and the height, if it is an image.
    image_size: Option<[usize; 2]>,
    backlog: Arc<Backlog>,
}

impl Drop for Memory {
    fn drop(&mut self) {
        self.backlog.add_dropped(self.bytes);
    }
}

impl OpenCl {
    fn new(device: &'static OpenClDevice, context: Arc<Context>, queue: Queue) -> OpenCl {
        OpenCl { device, context, queue: RwLock::new(queue), side_queue: OnceLock::new(), backlog: Arc::default() }
    }

    fn queue(&self) -> RwLockReadGuard<'_, Queue> {
        read(&self.queue)
    }

    fn explained<T>(&self, action: &str, outcome: Outcome<T>) -> Result<T> {
        outcome.map_err(|status| self.device.error(action, status))
    }

    fn memory(&self, handle: calls::Memory, bytes: usize, image_size: Option<[usize; 2]>) -> Memory {
        Memory { handle, bytes, image_size, backlog: self.backlog.clone() }
    }

    /// Comes before each allocation, and each command that is queued and not waited for.
    fn make_room(&self) -> Result<()> {
        if self.backlog.is_full() {
            self.backlog.wait_for_last_uses()?;
            self.finish()?;
        }
        self.backlog.add_command();
        Ok(())
    }

    /// Has `command` put something in the queue that is not waited for, and the driver start on it.
    fn put(&self, action: &str, command: impl FnOnce(&Queue) -> Outcome<()>) -> Result<()> {
        self.make_room()?;
        let queue = self.queue();
        self.explained(action, command(&queue).and_then(|()| queue.start(self.device.habits)))
    }

    /// The queue, which is first swapped for one of the other kind if need be.
    fn queue_for(&self, is_profiling: bool) -> Result<RwLockReadGuard<'_, Queue>> {
        if self.queue().is_profiling != is_profiling {
            let mut queue = write(&self.queue);
            self.explained("wait for its work", queue.finish())?;
            *queue = self.explained("open a queue", self.context.queue(self.device.id, is_profiling))?;
        }
        Ok(self.queue())
    }
}

#[expect(unsafe_code, reason = "a copy that is not waited for outlives its call")]
impl Driver for OpenCl {
    type Memory = Memory;
    type Function = Function;
    type Stopwatch = calls::Event;
    type Graph = Infallible;

    const LONGEST_PATTERN: usize = GRANULE;
    /// OpenCL leaves undefined what happens if one queue changes a buffer that another is using.
    const CAN_SHARE_PARTS: bool = false;

    fn most_groups(&self) -> [u32; 3] {
        [u32::MAX; 3]
    }

    fn sibling(&self, _is_urgent: bool) -> Result<OpenCl> {
        let queue = self.explained("open a queue", self.context.queue(self.device.id, false))?;
        Ok(OpenCl::new(self.device, self.context.clone(), queue))
    }

    fn allocate(&self, bytes: usize) -> Result<Memory> {
        self.make_room()?;
        let whole = bytes.max(1).next_multiple_of(GRANULE);
        match self.context.allocate(self.device.habits, whole) {
            Ok(handle) => Ok(self.memory(handle, whole, None)),
            Err(status) => Err(self.device.error(&format!("allocate {bytes} bytes"), status)),
        }
    }

    fn allocate_aside(&self, bytes: usize) -> Result<Memory> {
        let zeros = vec![0; bytes.max(1).next_multiple_of(GRANULE)];
        let handle = self.context.allocate_with(self.device.habits, &zeros);
        Ok(self.memory(self.explained(&format!("allocate {bytes} bytes"), handle)?, zeros.len(), None))
    }

    fn allocate_image(&self, pixel: Type, size: [usize; 2]) -> Result<Memory> {
        self.make_room()?;
        let image = self.context.allocate_image(self.device.habits, pixel.lanes, pixel.scalar.bytes(), size);
        let image = self.explained(&format!("make an image of {} x {} `{pixel}`s", size[0], size[1]), image)?;
        Ok(self.memory(image, size[0] * size[1] * pixel.bytes(), Some(size)))
    }

    /// The driver itself keeps a buffer for the commands of any queue.
    fn outlast(memory: &mut Memory, signals: Vec<Arc<dyn Signal>>) {
        memory.backlog.add_last_uses(signals);
    }

    fn pin(&self, bytes: usize) -> Result<Box<dyn HostMemory>> {
        let mapped = Mapped::new(&self.context, self.device.id, bytes);
        Ok(Box::new(self.explained(&format!("pin {bytes} bytes"), mapped)?))
    }

    fn zero(&self, memory: &Memory) -> Result<()> {
        let zeroed = self.queue().fill(self.device.habits, &memory.handle, 0, memory.bytes, &[0; GRANULE]);
        // Some drivers allocate only now.
        zeroed.map_err(|status| self.device.error(&format!("allocate {} bytes", memory.bytes), status))
    }

    fn fill(&self, memory: &Memory, offset: usize, bytes: usize, pattern: &[u8]) -> Result<()> {
        self.put("fill a buffer", |queue| queue.fill(self.device.habits, &memory.handle, offset, bytes, pattern))
    }

    fn read(&self, memory: &Memory, offset: usize, to: &mut [u8]) -> Result<()> {
        self.backlog.clear();
        match memory.image_size {
            Some(size) => self.explained("read an image", self.queue().read_image(&memory.handle, size, to)),
            None => self.explained("read a buffer", self.queue().read(&memory.handle, offset, to)),
        }
    }

    fn read_aside(&self, memory: &Memory, to: &mut [u8]) -> Result<()> {
        let queue = self.side_queue.get_or_init(|| self.context.queue(self.device.id, false));
        let queue = self.explained("open a queue", queue.as_ref().map_err(|&status| status))?;
        self.explained("read a buffer", queue.read(&memory.handle, 0, to))
    }

    fn write(&self, from: &[u8], memory: &Memory, offset: usize) -> Result<()> {
        match memory.image_size {
            Some(size) => self.explained("write an image", self.queue().write_image(&memory.handle, size, from)),
            None => self.explained("write a buffer", self.queue().write(&memory.handle, offset, from)),
        }
    }

    unsafe fn start_read(&self, memory: &Memory, offset: usize, to: NonNull<[u8]>) -> Result<()> {
        // SAFETY: the caller makes the same promise.
        self.put("read a buffer", |queue| unsafe { queue.start_read(&memory.handle, offset, to) })
    }

    unsafe fn start_write(&self, from: NonNull<[u8]>, memory: &Memory, offset: usize) -> Result<()> {
        // SAFETY: the caller makes the same promise.
        self.put("write a buffer", |queue| unsafe { queue.start_write(&memory.handle, offset, from) })
    }

    fn copy(&self, from: (&Memory, usize), to: (&Memory, usize), bytes: usize) -> Result<()> {
        self.put("copy a buffer", |queue| queue.copy((&from.0.handle, from.1), (&to.0.handle, to.1), bytes))
    }

    fn build(&self, build: Build) -> Result<(Function, String)> {
        building::build(self.device, &self.context, build)
    }

    fn launch<'a>(
        &self,
        function: &Function,
        grid: Grid,
        arguments: impl Iterator<Item = Bound<'a, Memory>>,
        is_timed: bool,
    ) -> Result<Option<calls::Event>> {
        self.make_room()?;
        let queue = self.queue_for(is_timed)?;
        let failed = |status| self.device.error(&format!("launch kernel `{}`", function.name), status);
        // It stays locked from the first argument set until the launch is queued.
        let mut kernel = lock(&function.kernel);
        for (position, argument) in arguments.enumerate() {
            match argument {
                Bound::Memory(memory) => kernel.handle.set_memory(position, &memory.handle).map_err(failed)?,
                Bound::Map(..) => unreachable!("no target of OpenCL's has a copy engine"),
                Bound::Value(value) => kernel.set_value(position, &value.bytes()).map_err(failed)?,
            }
        }
        let local = grid.group.map(|size| size as usize);
        let global = [0, 1, 2].map(|axis| grid.groups[axis] as usize * local[axis]);
        let axes = ..grid.dimensions;
        let event = queue.launch(&mut kernel.handle, &global[axes], &local[axes]).map_err(failed)?;
        queue.start(self.device.habits).map_err(failed)?;
        Ok(event)
    }

    fn has_clock(&self) -> bool {
        // A program's own queue cannot be swapped for a profiling one.
        self.device.has_true_clock && !self.queue().is_shared
    }

    fn elapsed(&self, event: calls::Event) -> Result<Duration> {
        self.explained("time a kernel", event.duration())
    }

    fn signal(&self) -> Result<Arc<dyn Signal>> {
        self.backlog.add_command();
        let event = self.explained("queue a marker", self.queue().marker())?;
        Ok(Arc::new(Marker { device: self.device, event }))
    }

    fn follow(&self, signal: &dyn Signal) -> Result<()> {
        let marker: &Marker = (signal as &dyn Any).downcast_ref().expect("a sibling has the same driver");
        self.backlog.add_command();
        self.explained("wait for another queue", self.queue().follow(&marker.event))
    }

    fn finish(&self) -> Result<()> {
        self.backlog.clear();
        self.explained("wait for its work", self.queue().finish())
    }

    fn replay(&self, graph: &Infallible) -> Result<()> {
        match *graph {}
    }
}
