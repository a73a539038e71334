//! The seam for drivers, and all that they have in common.
//!
//! A [`Driver`] only allocates, copies, builds, launches and waits. A [`DriverQueue`] makes a whole queue of it: it
//! keeps built kernels, binds their arguments, reads the fault record, shows what was printed, adds up time, and orders
//! the queues that share buffers.
//!
//! A launch from here cannot leave its buffers. Its code comes from a checked kernel, in which every access is guarded
//! or proved against the length that `binding` passes, and that length is a `Region`'s, which lies within its storage.
//! The exceptions are `.unchecked` and `RAW`, whose launches are `unsafe`.

mod allocation;
pub mod binding;
mod family;
mod faults;
mod filling;
pub mod fork;
mod graphs;
mod kernels;
mod launching;
mod logs;
mod packing;
mod queue;
mod residency;
mod turn;
mod waiting;

use std::any::Any;
use std::ptr::NonNull;
use std::sync::Arc;
use std::thread::ThreadId;
use std::time::Duration;

use amdil_core::ir::Program;
use amdil_core::lower::Lowered;
use amdil_core::targets::Payload;
use amdil_core::types::Type;
pub(crate) use binding::Value;
pub(crate) use queue::DriverQueue;
pub(crate) use residency::Residency;

use crate::argument::Argument;
use crate::error::Result;
use crate::queue::HostMemory;
use crate::signal::Signal;
use crate::target::Target;

/// A kernel's code, for a driver to build.
pub(crate) struct Build<'a> {
    pub target: Target,
    pub lowered: &'a Lowered,
    pub payload: Payload,
    /// The kernel's name in the payload.
    pub entry: &'a str,
    /// Whether the log should say how many registers the kernel takes, if the driver can tell.
    pub wants_report: bool,
}

/// One argument of a launch, as a driver takes it.
pub(crate) enum Bound<'a, M> {
    Memory(&'a M),
    /// The map of a view in this memory, by which so many rows are moved at once.
    Map(&'a M, &'a Argument<'a>, u32),
    Value(Value<'a>),
}

/// How many groups a launch has, and how large each is.
#[derive(Clone, Copy)]
pub(crate) struct Grid {
    /// None is 0.
    pub groups: [u32; 3],
    pub group: [u32; 3],
    pub dimensions: usize,
}

impl Grid {
    /// The groups of `program` that have all the work-items of `range`.
    #[inline(always)]
    fn covering([x, y, z]: [u32; 3], program: &Program) -> Grid {
        let group @ [width, height, depth] = program.group;
        let groups = [x.div_ceil(width), y.div_ceil(height), z.div_ceil(depth)];
        Grid { groups, group, dimensions: program.dimensions }
    }
}

/// What tells one stream from another. Several queues may have adopted the same.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct StreamName {
    pub handle: usize,
    /// Set if the handle means this stream only on that thread.
    pub thread: Option<ThreadId>,
}

/// One in-order queue of one device. Offsets count bytes, and no copy is empty.
#[expect(unsafe_code, reason = "a copy that is not waited for outlives its call")]
pub(crate) trait Driver: Sized + Send + Sync + 'static {
    /// A buffer or an image. Work in the queue that allocated it keeps it alive.
    type Memory: Send + Sync + 'static;
    /// A built kernel.
    type Function: Send + Sync;
    /// What measures one launch.
    type Stopwatch: Send;
    /// Commands that have been recorded.
    type Graph: Send + Sync;

    /// The most bytes that [`fill`](Self::fill) repeats, a power of two.
    const LONGEST_PATTERN: usize;
    /// Whether one queue may write a part of a buffer while another uses another part.
    const CAN_SHARE_PARTS: bool;
    /// Whether it has [`address`](Self::address) and [`launch_block`](Self::launch_block). Its lengths then have 64 bits.
    const TAKES_BLOCKS: bool = false;

    /// The most groups along each axis of one launch. Any less than `u32::MAX` needs a target that is launched in parts.
    fn most_groups(&self) -> [u32; 3];

    /// A new queue in which the same memory and functions work. If it `is_urgent`, its groups may start before others'.
    fn sibling(&self, is_urgent: bool) -> Result<Self>;

    /// At least `bytes`, which may be 0, aligned for any vector.
    fn allocate(&self, bytes: usize) -> Result<Self::Memory>;

    /// Zeros that any queue can use at once.
    fn allocate_aside(&self, bytes: usize) -> Result<Self::Memory>;

    fn allocate_image(&self, pixel: Type, size: [usize; 2]) -> Result<Self::Memory>;

    /// `memory` is about to be dropped, and must last until each of these signals of its siblings has fired.
    fn outlast(memory: &mut Self::Memory, signals: Vec<Arc<dyn Signal>>);

    /// Gives back what it keeps of dropped memory. The queue has been waited for.
    fn release_memory(&self) -> Result<()> {
        Ok(())
    }

    fn pin(&self, bytes: usize) -> Result<Box<dyn HostMemory>>;

    /// Queues the zeroing of a whole buffer.
    fn zero(&self, memory: &Self::Memory) -> Result<()>;

    /// Queues the repeating of `pattern`. Its length is a power of two that divides `offset` and `bytes`.
    fn fill(&self, memory: &Self::Memory, offset: usize, bytes: usize, pattern: &[u8]) -> Result<()>;

    /// Waits for all work, and copies to the host. An image is read whole.
    fn read(&self, memory: &Self::Memory, offset: usize, to: &mut [u8]) -> Result<()>;

    /// Copies the start of a buffer to the host now, without waiting for the queue.
    fn read_aside(&self, memory: &Self::Memory, to: &mut [u8]) -> Result<()>;

    /// Copies after all work, and is done with `from` when it returns. An image is written whole.
    fn write(&self, from: &[u8], memory: &Self::Memory, offset: usize) -> Result<()>;

    /// Queues a copy from a buffer to the host.
    ///
    /// # Safety
    /// `to` must stay valid, and be used by nothing else, until the copy has ended.
    unsafe fn start_read(&self, memory: &Self::Memory, offset: usize, to: NonNull<[u8]>) -> Result<()>;

    /// Queues a copy from the host to a buffer.
    ///
    /// # Safety
    /// `from` must stay valid and unchanged until the copy has ended.
    unsafe fn start_write(&self, from: NonNull<[u8]>, memory: &Self::Memory, offset: usize) -> Result<()>;

    /// Queues a copy between two runs that do not overlap, each given as a buffer and an offset.
    fn copy(&self, from: (&Self::Memory, usize), to: (&Self::Memory, usize), bytes: usize) -> Result<()>;

    /// The built kernel, and the log of its build.
    fn build(&self, build: Build) -> Result<(Self::Function, String)>;

    /// How to launch `function` as a resident kernel, if the driver knows better than a guess.
    fn residency(&self, _function: &Self::Function) -> Option<Residency> {
        None
    }

    /// Queues a launch. It gives a stopwatch if it `is_timed`, which it is only if the driver [has a clock](Self::has_clock).
    fn launch<'a>(
        &self,
        function: &Self::Function,
        grid: Grid,
        arguments: impl Iterator<Item = Bound<'a, Self::Memory>>,
        is_timed: bool,
    ) -> Result<Option<Self::Stopwatch>>;

    /// What a kernel is given for a buffer.
    fn address(_memory: &Self::Memory) -> u64 {
        unreachable!("this driver takes no blocks")
    }

    /// Queues a launch whose arguments lie in `block`, at their [offsets](Lowered::argument_offsets).
    fn launch_block(&self, _function: &Self::Function, _grid: Grid, _block: &mut [u8]) -> Result<()> {
        unreachable!("this driver takes no blocks")
    }

    /// Whether it can time a launch itself.
    fn has_clock(&self) -> bool;

    /// Waits for the launch, and says how long it ran.
    fn elapsed(&self, stopwatch: Self::Stopwatch) -> Result<Duration>;

    /// Queues a signal.
    fn signal(&self) -> Result<Arc<dyn Signal>>;

    /// Makes all later work wait for a signal of a sibling's. The host does not wait.
    fn follow(&self, signal: &dyn Signal) -> Result<()>;

    /// Waits for all work.
    fn finish(&self) -> Result<()>;

    /// A graph of the launches, copies and fills that `work` gives to the driver that it is lent, if there are graphs.
    fn record(&self, _work: impl FnOnce(&Self) -> Result<()>) -> Result<Option<Self::Graph>> {
        Ok(None)
    }

    fn replay(&self, graph: &Self::Graph) -> Result<()>;

    /// Its stream, if the program can lend it memory.
    fn stream_name(&self) -> Option<StreamName> {
        None
    }

    /// Whether the program has this queue's handle, and so can capture its commands in a graph of its own.
    fn can_be_captured(&self) -> bool {
        false
    }

    /// Whether the program is doing that now.
    fn is_captured(&self) -> Result<bool> {
        Ok(false)
    }

    /// Keeps `kept` for as long as the graph that is being captured can run.
    fn keep_with_capture(&self, _kept: Box<dyn Any + Send>) -> Result<()> {
        Ok(())
    }
}
