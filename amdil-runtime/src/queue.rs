//! What a `Device` asks of whatever runs its work.
//!
//! There are three kinds of queue: the simulator, any driver inside a `DriverQueue`, and a stand-in for AMD's Catalyst
//! round either of those. Each does its work in the order in which it was asked.

use std::any::Any;
use std::ptr::NonNull;
use std::sync::Arc;

use amdil_core::fault::Fault;
use amdil_core::print::Output;
use amdil_core::types::Type;
use amdil_sim::Sanitizer;

use crate::argument::{Argument, Region, Storage};
use crate::error::Result;
use crate::kernel::Kernel;
use crate::resources::Resources;
use crate::timing::Clock;

/// What one launch brings. Its arguments suit the kernel.
#[derive(Clone, Copy)]
pub(crate) struct Launch<'a, 'l> {
    /// Work-items along each axis. A resident kernel has none, and its queue chooses.
    pub range: Option<[u32; 3]>,
    pub arguments: &'l [Argument<'a>],
}

/// Host memory that a driver has allocated.
///
/// # Safety
/// The bytes are valid until it is dropped, and no one else reads or writes them.
#[expect(unsafe_code, reason = "`Pinned` relies on the promise")]
pub(crate) unsafe trait HostMemory: Send + Sync {
    fn bytes(&self) -> NonNull<[u8]>;
}

/// Each [`Region`] here counts bytes, and is in storage that this queue allocated.
pub(crate) trait Queue: Any + Send + Sync {
    /// Room for `len` of `element`, whose size fits an `isize`. Unless it `is_zeroed`, it must be written before use.
    fn allocate(&self, element: Type, len: usize, is_zeroed: bool) -> Result<Arc<Storage>>;

    /// An image, which must be written before use. It is read and written only as a whole.
    fn allocate_image(&self, pixel: Type, [width, height]: [usize; 2]) -> Result<Arc<Storage>> {
        self.allocate(pixel, width * height, false)
    }

    /// Host memory that it copies faster than other, if there is such a thing. `bytes` is not 0.
    fn pin(&self, _bytes: usize) -> Result<Option<Box<dyn HostMemory>>> {
        Ok(None)
    }

    /// Waits for all work, and copies to the host. If there is a fault it still copies, and then fails.
    fn read(&self, from: Region, to: &mut [u8]) -> Result<()>;

    fn write(&self, from: &[u8], to: Region) -> Result<()>;

    fn copy(&self, from: Region, to: Region) -> Result<()>;

    /// Queues a launch, and returns a number for [`wait_for`](Self::wait_for).
    fn launch(&self, kernel: &Kernel, launch: Launch, clock: &Clock) -> Result<u64>;

    /// Waits for the launch with this number, and for all work if it is `u64::MAX`. Fails while there is a fault.
    fn wait_for(&self, launch: u64) -> Result<()>;

    /// Waits for all work, without looking for a fault.
    fn drain(&self) -> Result<()> {
        Ok(())
    }

    fn take_fault(&self) -> Result<Option<Fault>>;

    /// Waits for the launches that were timed, and charges their time.
    fn settle_clock(&self, _clock: &Clock) -> Result<()> {
        Ok(())
    }

    fn resources(&self, kernel: &Kernel) -> Result<Resources> {
        Ok(Resources::as_declared(kernel.lds_bytes()))
    }

    /// Only the simulator has one.
    fn set_sanitizer(&self, _sanitizer: Sanitizer) {}

    /// The kernels that the simulator has run.
    fn simulated_kernels(&self) -> Vec<Kernel> {
        Vec::new()
    }
}

/// Prints what a launch printed, through the macro that the test runner captures.
pub(crate) fn show(output: &Output) {
    if !output.lines.is_empty() || output.is_cut {
        print!("{output}");
    }
}
