//! The seam for drivers, and all that they have in common.
//!
//! A [`Driver`] only allocates, copies, builds, launches and waits. A [`DriverQueue`] makes a whole queue of it: it
//! keeps built kernels, binds their arguments, reads the fault record, shows what was printed, and adds up time.
//!
//! A launch from here cannot leave its buffers. Its code comes from a checked kernel, in which every access is guarded
//! or proved against the length that `binding` passes, and that length is a `Region`'s, which lies within its storage.
//! The exceptions are `.unchecked` and `RAW`, whose launches are `unsafe`.

pub mod binding;
mod faults;
pub mod fork;
mod kernels;
mod logs;
mod queue;
mod residency;

use std::time::Duration;

use amdil_core::lower::Lowered;
use amdil_core::targets::Payload;
use amdil_core::types::Type;
pub(crate) use binding::Value;
pub(crate) use queue::DriverQueue;
pub(crate) use residency::Residency;

use crate::error::Result;
use crate::queue::HostMemory;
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
    Value(Value),
}

/// How many groups a launch has, and how large each is.
#[derive(Clone, Copy)]
pub(crate) struct Grid {
    /// None is 0.
    pub groups: [u32; 3],
    pub group: [u32; 3],
    pub dimensions: usize,
}

/// One in-order queue of one device. Offsets count bytes, and no copy is empty.
pub(crate) trait Driver: Send + Sync + 'static {
    /// A buffer or an image. Work that is queued keeps it alive.
    type Memory: Send + Sync + 'static;
    /// A built kernel.
    type Function: Send + Sync;
    /// What measures one launch.
    type Stopwatch: Send;

    /// At least `bytes`, which may be 0, aligned for any vector.
    fn allocate(&self, bytes: usize) -> Result<Self::Memory>;

    fn allocate_image(&self, pixel: Type, size: [usize; 2]) -> Result<Self::Memory>;

    fn pin(&self, bytes: usize) -> Result<Box<dyn HostMemory>>;

    /// Queues the zeroing of a whole buffer.
    fn zero(&self, memory: &Self::Memory) -> Result<()>;

    /// Waits for all work, and copies to the host. An image is read whole.
    fn read(&self, memory: &Self::Memory, offset: usize, to: &mut [u8]) -> Result<()>;

    /// Copies after all work, and is done with `from` when it returns. An image is written whole.
    fn write(&self, from: &[u8], memory: &Self::Memory, offset: usize) -> Result<()>;

    /// Queues a copy between two buffers, each given with an offset.
    fn copy(&self, from: (&Self::Memory, usize), to: (&Self::Memory, usize), bytes: usize) -> Result<()>;

    /// The built kernel, and the log of its build.
    fn build(&self, build: Build) -> Result<(Self::Function, String)>;

    /// How to launch `function` as a resident kernel, if the driver knows better than a guess.
    fn residency(&self, _function: &Self::Function) -> Result<Option<Residency>> {
        Ok(None)
    }

    /// Queues a launch. It gives a stopwatch if it `is_timed`, which it is only if the driver [has a clock](Self::has_clock).
    fn launch<'a>(
        &self,
        function: &Self::Function,
        grid: Grid,
        arguments: impl Iterator<Item = Bound<'a, Self::Memory>>,
        is_timed: bool,
    ) -> Result<Option<Self::Stopwatch>>;

    /// Whether it can time a launch itself.
    fn has_clock(&self) -> bool;

    /// Waits for the launch, and says how long it ran.
    fn elapsed(&self, stopwatch: Self::Stopwatch) -> Result<Duration>;

    /// Waits for all work.
    fn finish(&self) -> Result<()>;
}
