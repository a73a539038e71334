//! A whole queue, made of a driver.

use std::any::Any;
use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use amdil_core::fault::Fault;
use amdil_core::ir::SlotId;
use amdil_core::types::Type;

use super::allocation::{Allocation, Sharing, memory};
use super::family::Family;
use super::logs::Logs;
use super::{Driver, filling, fork};
use crate::argument::{Owner, Region, Storage};
use crate::command::Command;
use crate::error::Result;
use crate::hardware::Hardware;
use crate::kernel::Kernel;
use crate::queue::{HostMemory, Launch, Queue, Transfer};
use crate::resources::Resources;
use crate::signal::{Counts, Mark, Ticket};
use crate::sync::lock;
use crate::target::Target;
use crate::timing::Clock;
use crate::uses::{QueueId, Uses};

pub(crate) struct DriverQueue<D: Driver> {
    pub(super) id: QueueId,
    pub(super) logs: Logs<D>,
    pub(super) queued: Mutex<Queued<D>>,
    /// How many of its fallible launches had ended when the host last looked at the fault record.
    pub(super) fallible_seen: AtomicU64,
    pub(super) family: Arc<Family<D>>,
    /// Last, so that the memory above is freed while there is still a queue to free it in.
    pub(super) driver: Arc<D>,
}

/// What has been put in the queue. It is locked while a command is queued.
pub(super) struct Queued<D: Driver> {
    pub counts: Counts,
    /// The place after the last command.
    pub last: Arc<Mark>,
    /// Whether it comes after all that the family did before it was tracked.
    pub follows_beginning: bool,
    /// Whether it has been given a command outside a capture.
    pub has_live_work: bool,
    pub stopwatches: Vec<D::Stopwatch>,
    /// The GDS of each kernel, by the kernel's id.
    pub gds: HashMap<(u32, SlotId), Arc<Storage>>,
}

impl<D: Driver> DriverQueue<D> {
    /// The first queue of a new family.
    pub fn new(
        driver: D,
        hardware: &'static dyn Hardware,
        owner: Owner,
        target: Target,
        spare: Option<Target>,
    ) -> Result<DriverQueue<D>> {
        let family = Family::new(&driver, hardware, owner, target, spare)?;
        Ok(DriverQueue::member(Arc::new(family), driver, true))
    }

    fn member(family: Arc<Family<D>>, driver: D, is_first: bool) -> DriverQueue<D> {
        static MADE: AtomicU64 = AtomicU64::new(0);
        let driver = Arc::new(driver);
        lock(&family.members).join(driver.clone());
        let queued = Queued {
            counts: Counts::default(),
            last: Arc::default(),
            follows_beginning: is_first,
            has_live_work: false,
            stopwatches: Vec::new(),
            gds: HashMap::new(),
        };
        DriverQueue {
            id: QueueId { family: family.owner.number, number: MADE.fetch_add(1, Ordering::Relaxed) },
            logs: Logs::new(),
            queued: Mutex::new(queued),
            fallible_seen: AtomicU64::new(0),
            family,
            driver,
        }
    }

    /// Another queue of this family, made of `driver`.
    pub fn sibling_with(&self, driver: D) -> Result<DriverQueue<D>> {
        self.begin_tracking()?;
        Ok(DriverQueue::member(self.family.clone(), driver, false))
    }

    /// Must come before any work of the family can be outside the order of this queue.
    pub fn begin_tracking(&self) -> Result<()> {
        let driver = self.driver()?;
        let _no_commands = lock(&self.queued);
        self.family.begin_tracking(driver)
    }

    /// The driver, unless this process may not call it. Each operation asks for it before it takes a lock, since
    /// another thread may have held that one at the `fork`.
    pub fn driver(&self) -> Result<&D> {
        fork::require_parent(self.family.hardware.identity())?;
        Ok(&self.driver)
    }

    /// Storage that is `memory`, of which kernels may use `bytes`.
    pub fn storage(&self, memory: D::Memory, bytes: usize) -> Arc<Storage> {
        let allocation = Allocation::<D> { memory, sharing: Sharing::Tracked(Uses::default()) };
        Storage::new(allocation, bytes, self.family.owner)
    }

    /// The same for memory that the program keeps in order with this queue.
    pub fn borrowed_storage(&self, memory: D::Memory, bytes: usize) -> Arc<Storage> {
        let sharing = Sharing::Borrowed(self.driver.stream_name());
        Storage::new(Allocation::<D> { memory, sharing }, bytes, self.family.owner)
    }

    /// The memory that the bytes of `region` are in. Commands that the program now puts in this queue come after those
    /// in other queues that they conflict with.
    pub fn lend<'a>(&self, region: Region<'a>, is_write: bool) -> Result<&'a D::Memory> {
        self.driver()?;
        let mut turn = self.turn()?;
        let touches = turn.touches([(region, is_write)])?;
        turn.follow(&touches)?;
        Ok(memory::<D>(region))
    }

    /// Has `work` queue a command that reads or writes each of `regions`.
    fn command<const N: usize>(&self, regions: [(Region, bool); N], work: impl FnOnce(&D) -> Result<()>) -> Result<()> {
        let driver = self.driver()?;
        if regions.iter().any(|(region, _)| region.len == 0) {
            return Ok(());
        }
        let mut turn = self.turn()?;
        let touches = turn.touches(regions)?;
        turn.run(&touches, |_| work(driver))
    }
}

impl<D: Driver> Queue for DriverQueue<D> {
    fn sibling(&self, is_urgent: bool) -> Result<Option<Box<dyn Queue>>> {
        Ok(Some(Box::new(self.sibling_with(self.driver()?.sibling(is_urgent)?)?)))
    }

    fn has_borrowed(&self, storage: &Storage) -> bool {
        matches!(Allocation::<D>::of(storage).sharing, Sharing::Borrowed(_))
    }

    fn allocate(&self, element: Type, len: usize, is_zeroed: bool) -> Result<Arc<Storage>> {
        let bytes = len * element.bytes();
        let storage = self.storage(self.driver()?.allocate(bytes)?, bytes);
        // The allocation may itself be a command of this queue, so it counts as a write even if nothing is zeroed.
        let whole = Region::whole(&storage);
        self.command([(whole, true)], |driver| if is_zeroed { driver.zero(memory::<D>(whole)) } else { Ok(()) })?;
        Ok(storage)
    }

    fn allocate_image(&self, pixel: Type, size: [usize; 2]) -> Result<Arc<Storage>> {
        if !self.family.kernels.has_images() {
            return self.allocate(pixel, size[0] * size[1], false);
        }
        let memory = self.driver()?.allocate_image(pixel, size)?;
        Ok(self.storage(memory, size[0] * size[1] * pixel.bytes()))
    }

    fn release_memory(&self) -> Result<()> {
        self.drain()?;
        self.driver.release_memory()
    }

    fn pin(&self, bytes: usize) -> Result<Option<Box<dyn HostMemory>>> {
        self.driver()?.pin(bytes).map(Some)
    }

    fn read(&self, from: Region, to: &mut [u8]) -> Result<()> {
        self.driver()?;
        self.read_back(from, to)
    }

    fn write(&self, from: &[u8], to: Region) -> Result<()> {
        let driver = self.driver()?;
        if from.is_empty() {
            return Ok(());
        }
        let in_use = self.turn_outside_capture("write a buffer from the host")?.hand_to_host(to, true)?;
        driver.write(from, memory::<D>(to), to.start)?;
        if in_use.is_some() {
            // The driver is done with `from`, but the bytes may still be on their way.
            return driver.signal()?.wait();
        }
        // Another queue may have been made meanwhile.
        self.command([(to, true)], |_| Ok(()))
    }

    #[expect(unsafe_code, reason = "it passes the caller's promise on to the driver")]
    unsafe fn start_transfer(&self, transfer: Transfer) -> Result<Option<Ticket>> {
        let driver = self.driver()?;
        let Transfer { host, host_uses, host_access, device } = transfer;
        let mut turn = self.turn_outside_capture("copy to or from pinned memory")?;
        if device.len == 0 {
            return Ok(Some(turn.ticket()));
        }
        let is_download = host_access.is_write;
        let mut touches = turn.touches([(device, !is_download)])?;
        touches.push((host_uses, host_access));
        let memory = memory::<D>(device);
        // SAFETY: the turn notes the copy in `host_uses`, which is all that the caller's promise needs.
        turn.run(&touches, |_| unsafe {
            match is_download {
                true => driver.start_read(memory, device.start, host),
                false => driver.start_write(host, memory, device.start),
            }
        })?;
        Ok(Some(turn.ticket()))
    }

    fn copy(&self, from: Region, to: Region) -> Result<()> {
        self.command([(from, false), (to, true)], |driver| {
            driver.copy((memory::<D>(from), from.start), (memory::<D>(to), to.start), from.len)
        })
    }

    fn fill(&self, element: &[u8], to: Region) -> Result<()> {
        self.command([(to, true)], |driver| filling::fill(driver, memory::<D>(to), to.start, to.len, element))
    }

    fn build(&self, kernel: &Kernel, clock: &Clock) -> Result<()> {
        self.family.kernels.get(self.driver()?, kernel, clock).map(drop)
    }

    fn launch(&self, kernel: &Kernel, launch: Launch, clock: &Clock) -> Result<Ticket> {
        self.queue_launch(kernel, launch, clock)
    }

    fn instantiate(&self, commands: &[Command], clock: &Clock) -> Result<Option<Box<dyn Any + Send + Sync>>> {
        let Some(graph) = self.make_graph(commands, clock)? else { return Ok(None) };
        Ok(Some(Box::new(graph)))
    }

    fn replay(&self, commands: &[Command], graph: Option<&(dyn Any + Send + Sync)>, clock: &Clock) -> Result<Ticket> {
        let graph = graph.map(|graph| graph.downcast_ref().expect("a graph is replayed where it was made"));
        self.queue_replay(commands, graph, clock)
    }

    fn mark(&self) -> Result<Ticket> {
        self.driver()?;
        Ok(Some(lock(&self.queued).last.clone()))
    }

    fn mark_now(&self) -> Result<Ticket> {
        self.driver()?;
        self.turn_outside_capture("make an event")?.mark_now()
    }

    fn is_beside_capture(&self) -> Result<bool> {
        let driver = self.driver()?;
        Ok(self.family.is_tracked() && !driver.is_captured()? && lock(&self.family.members).is_captured_here()?)
    }

    fn wait_for(&self, mark: Option<&Mark>) -> Result<()> {
        self.driver()?;
        match mark {
            Some(mark) => self.wait_for_mark(mark),
            None => self.wait_for_all(),
        }
    }

    fn drain(&self) -> Result<()> {
        self.driver()?;
        drop(self.turn_outside_capture("wait for a device")?);
        self.driver.finish()
    }

    fn take_fault(&self) -> Result<Option<Fault>> {
        self.driver()?;
        self.wait_and_take_fault()
    }

    fn settle_clock(&self, clock: &Clock) -> Result<()> {
        self.driver()?;
        self.charge(std::mem::take(&mut lock(&self.queued).stopwatches), clock)
    }

    fn resources(&self, kernel: &Kernel) -> Result<Resources> {
        let built = self.family.kernels.build(self.driver()?, kernel, 0, true)?;
        Ok(Resources::from_log(&built.log, built.lowered.program.lds_bytes()))
    }
}

impl<D: Driver> Drop for DriverQueue<D> {
    /// It waits only if it has lines to show. The last queue of a family takes that with it, which waits for them all.
    fn drop(&mut self) {
        if fork::has_happened() {
            // Another thread may have held a lock of the family's at the `fork`.
            return std::mem::forget(self.family.clone());
        }
        if !self.logs.is_empty() && self.drain().is_ok() {
            _ = self.logs.show(&self.driver, u64::MAX);
        }
        if self.queued.get_mut().is_ok_and(|queued| queued.has_live_work) && self.driver.is_captured().unwrap_or(false)
        {
            // Nothing can wait for its earlier launches now, and they need their code, the fault record and their logs.
            let needed = (self.family.clone(), std::mem::replace(&mut self.logs, Logs::new()));
            _ = self.driver.keep_with_capture(Box::new(needed));
        }
        lock(&self.family.members).leave(&self.driver);
    }
}
