//! What a `Device` asks of whatever runs its work.
//!
//! There are three kinds of queue: the simulator, any driver inside a `DriverQueue`, and a stand-in for AMD's Catalyst
//! round either of those. Each does its work in the order in which it was asked.

use std::any::Any;
use std::ptr::NonNull;
use std::sync::{Arc, Mutex};

use amdil_core::fault::Fault;
use amdil_core::print::Output;
use amdil_core::types::Type;
use amdil_sim::Sanitizer;

use crate::argument::{Argument, Region, Storage};
use crate::command::Command;
use crate::error::Result;
use crate::kernel::Kernel;
use crate::profile::Recorder;
use crate::resources::Resources;
use crate::signal::{Mark, Ticket};
use crate::timing::Clock;
use crate::uses::{Access, Uses};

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

/// A copy between the host and a buffer, of as many bytes on each side.
pub(crate) struct Transfer<'a> {
    pub host: NonNull<[u8]>,
    /// The uses of the memory that `host` is a part of.
    pub host_uses: &'a Uses,
    /// Which part that is. If it is written, the copy is from the device.
    pub host_access: Access,
    pub device: Region<'a>,
}

/// Each [`Region`] here counts bytes, and is in storage that this queue or a sibling allocated.
pub(crate) trait Queue: Any + Send + Sync {
    /// A new queue in which the same storage works. One that does its work at once has none, and serves as its own.
    fn sibling(&self, _is_urgent: bool) -> Result<Option<Box<dyn Queue>>> {
        Ok(None)
    }

    /// Whether `storage` is the program's own, and so works only in this queue.
    fn has_borrowed(&self, _storage: &Storage) -> bool {
        false
    }

    /// Room for `len` of `element`, whose size fits an `isize`. Unless it `is_zeroed`, it must be written before use.
    fn allocate(&self, element: Type, len: usize, is_zeroed: bool) -> Result<Arc<Storage>>;

    /// An image, which must be written before use. It is read and written only as a whole.
    fn allocate_image(&self, pixel: Type, [width, height]: [usize; 2]) -> Result<Arc<Storage>> {
        self.allocate(pixel, width * height, false)
    }

    /// Waits for all work, and gives back the memory that it keeps for later buffers.
    fn release_memory(&self) -> Result<()> {
        self.drain()
    }

    /// Host memory that it copies faster than other, if there is such a thing. `bytes` is not 0.
    fn pin(&self, _bytes: usize) -> Result<Option<Box<dyn HostMemory>>> {
        Ok(None)
    }

    /// Waits for all work, and copies to the host. If there is a fault it still copies, and then fails.
    fn read(&self, from: Region, to: &mut [u8]) -> Result<()>;

    fn write(&self, from: &[u8], to: Region) -> Result<()>;

    /// Queues `transfer`. It gives `None` if it cannot copy while the host goes on.
    ///
    /// # Safety
    /// The host's bytes must stay valid until their uses have ended. Until then the host must not write them, nor read
    /// them if they are written.
    #[expect(unsafe_code, reason = "the copy outlives the call")]
    unsafe fn start_transfer(&self, _transfer: Transfer) -> Result<Option<Ticket>> {
        Ok(None)
    }

    fn copy(&self, from: Region, to: Region) -> Result<()>;

    /// Repeats `element` over a whole number of elements.
    fn fill(&self, element: &[u8], to: Region) -> Result<()> {
        const CHUNK_BYTES: usize = 1 << 16;
        let chunk = element.repeat(CHUNK_BYTES.min(to.len).div_ceil(element.len()).max(1));
        for done in (0..to.len).step_by(chunk.len()) {
            let len = chunk.len().min(to.len - done);
            self.write(&chunk[..len], Region { start: to.start + done, len, ..to })?;
        }
        Ok(())
    }

    /// Does now what the first launch of `kernel` would have to.
    fn build(&self, _kernel: &Kernel, _clock: &Clock) -> Result<()> {
        Ok(())
    }

    fn launch(&self, kernel: &Kernel, launch: Launch, clock: &Clock) -> Result<Ticket>;

    /// A form of `commands`, none of which is an empty copy or fill, that is cheaper to replay. There may be none.
    fn instantiate(&self, _commands: &[Command], _clock: &Clock) -> Result<Option<Box<dyn Any + Send + Sync>>> {
        Ok(None)
    }

    /// Queues `commands`, given what [`instantiate`](Self::instantiate) made of them.
    fn replay(&self, commands: &[Command], _graph: Option<&(dyn Any + Send + Sync)>, clock: &Clock) -> Result<Ticket> {
        run_each(self, commands, clock)?;
        self.mark()
    }

    /// The place after all work so far.
    fn mark(&self) -> Result<Ticket> {
        Ok(None)
    }

    /// The same, fixed at once, and also after what the program itself has put in the queue.
    fn mark_now(&self) -> Result<Ticket> {
        self.mark()
    }

    /// Whether work that is queued here would miss a graph that this thread's other queue is being captured in.
    fn is_beside_capture(&self) -> Result<bool> {
        Ok(false)
    }

    /// Waits for the work before `mark`, or else for all. Fails while there is a fault.
    fn wait_for(&self, mark: Option<&Mark>) -> Result<()>;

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

    /// Where the simulator keeps a profile while one is being made.
    fn recorder(&self) -> Option<&Mutex<Option<Recorder>>> {
        None
    }

    /// The kernels that the simulator has run.
    fn simulated_kernels(&self) -> Vec<Kernel> {
        Vec::new()
    }
}

/// Queues `commands` one by one.
pub(crate) fn run_each(queue: &(impl Queue + ?Sized), commands: &[Command], clock: &Clock) -> Result<()> {
    for command in commands {
        match command {
            Command::Launch(kept) => {
                queue.launch(&kept.kernel, Launch { range: kept.range, arguments: &kept.arguments() }, clock)?;
            }
            Command::Copy { from, to } => queue.copy(from.region(), to.region())?,
            Command::Fill { pattern, to } => queue.fill(pattern, to.region())?,
        }
    }
    Ok(())
}

/// Prints what a launch printed, through the macro that the test runner captures.
pub(crate) fn show(output: &Output) {
    if !output.lines.is_empty() || output.is_cut {
        print!("{output}");
    }
}
