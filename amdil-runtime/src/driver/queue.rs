//! A whole queue, made of a driver.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::{Arc, Mutex};

use amdil_core::fault::Fault;
use amdil_core::ir::SlotId;
use amdil_core::types::Type;

use super::binding::{Binding, Given};
use super::faults::FaultRecord;
use super::kernels::{Built, Kernels};
use super::logs::Logs;
use super::{Bound, Driver, Grid, Residency, fork};
use crate::argument::{Owner, Region, Storage};
use crate::error::{Error, Result};
use crate::hardware::Hardware;
use crate::kernel::Kernel;
use crate::limits::Limits;
use crate::queue::{HostMemory, Launch, Queue};
use crate::resources::Resources;
use crate::sync::lock;
use crate::target::Target;
use crate::timing::Clock;

/// Timed launches whose stopwatches are kept before they are added up.
const STOPWATCHES_KEPT: usize = 4096;

/// Locks are taken in the order `seen`, `queued`, then any other.
pub(crate) struct DriverQueue<D: Driver> {
    hardware: &'static dyn Hardware,
    owner: Owner,
    limits: Limits,
    kernels: Kernels<D>,
    record: FaultRecord<D>,
    logs: Logs<D>,
    queued: Mutex<Queued<D>>,
    seen: Mutex<Seen>,
    driver: D,
}

/// How many launches there have been.
#[derive(Clone, Copy, Default)]
struct Counts {
    all: u64,
    /// Those that have a check which can fail. After no other need the record be read.
    fallible: u64,
}

/// What has been put in the queue. It is locked while a launch is queued.
struct Queued<D: Driver> {
    counts: Counts,
    stopwatches: Vec<D::Stopwatch>,
    /// The GDS of each kernel, by the kernel's id. Launches share it, as the queue is in order.
    gds: HashMap<(u32, SlotId), D::Memory>,
}

/// What the host knows to have ended.
#[derive(Default)]
struct Seen {
    counts: Counts,
    /// The first fault of those launches.
    fault: Option<Fault>,
}

impl<D: Driver> DriverQueue<D> {
    pub fn new(
        driver: D,
        hardware: &'static dyn Hardware,
        owner: Owner,
        target: Target,
        spare: Option<Target>,
    ) -> Result<DriverQueue<D>> {
        Ok(DriverQueue {
            hardware,
            owner,
            limits: hardware.limits(Some(target)),
            kernels: Kernels::new(hardware, target, spare),
            record: FaultRecord::new(&driver)?,
            logs: Logs::new(),
            queued: Mutex::new(Queued { counts: Counts::default(), stopwatches: Vec::new(), gds: HashMap::new() }),
            seen: Mutex::default(),
            driver,
        })
    }

    /// The driver, unless this process may not call it. Each operation asks for it before it takes a lock, since
    /// another thread may have held that one at the `fork`.
    pub fn driver(&self) -> Result<&D> {
        fork::require_parent(self.hardware.identity())?;
        Ok(&self.driver)
    }

    /// Storage that is `memory`, of which kernels may use `bytes`.
    pub fn storage(&self, memory: D::Memory, bytes: usize) -> Arc<Storage> {
        Storage::new(memory, bytes, self.owner)
    }

    fn residency(&self, built: &Built<D>) -> Result<Residency> {
        let size = built.lowered.program.group_size();
        let known = self.driver.residency(&built.function)?;
        Ok(known.unwrap_or_else(|| Residency::guess(self.hardware.identity().kind, &self.limits, size)))
    }

    /// Queues the zeroing of the GDS of `built`, which is allocated at its first launch.
    fn zero_gds(&self, queued: &mut Queued<D>, built: &Built<D>) -> Result<()> {
        for (slot, bytes) in built.lowered.zeroed() {
            let memory = match queued.gds.entry((built.id, slot)) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => new.insert(self.driver.allocate(bytes)?),
            };
            self.driver.zero(memory)?;
        }
        Ok(())
    }

    /// Hands a launch to the driver.
    fn start(
        &self,
        queued: &Queued<D>,
        built: &Built<D>,
        binding: &Binding,
        log: Option<&D::Memory>,
        is_timed: bool,
    ) -> Result<Option<D::Stopwatch>> {
        let arguments = binding.given(&built.lowered, built.id).map(|given| match given {
            Given::Buffer(region) => Bound::Memory(region.storage.memory()),
            Given::FaultRecord => Bound::Memory(&self.record.words),
            Given::Log => Bound::Memory(log.expect("a kernel that prints has a log")),
            Given::Zeroed(slot) => Bound::Memory(&queued.gds[&(built.id, slot)]),
            Given::Value(value) => Bound::Value(value),
        });
        let program = &built.lowered.program;
        let groups = [0, 1, 2].map(|axis| binding.range[axis].div_ceil(program.group[axis]));
        let grid = Grid { groups, group: program.group, dimensions: program.dimensions };
        self.driver.launch(&built.function, grid, arguments, is_timed)
    }

    fn charge(&self, stopwatches: Vec<D::Stopwatch>, clock: &Clock) -> Result<()> {
        for stopwatch in stopwatches {
            clock.add(|timing| &mut timing.kernel, self.driver.elapsed(stopwatch)?);
        }
        Ok(())
    }

    /// Waits for the launches in `counts`, and learns of any fault of theirs.
    fn catch_up(&self, seen: &mut Seen, counts: Counts) -> Result<()> {
        if seen.fault.is_some() || counts.fallible == seen.counts.fallible {
            self.driver.finish()?;
        } else {
            seen.fault = self.record.read(&self.driver, &self.kernels, self.hardware.identity())?;
        }
        seen.counts = counts;
        self.logs.show(&self.driver)
    }

    fn counts(&self) -> Counts {
        lock(&self.queued).counts
    }
}

impl<D: Driver> Queue for DriverQueue<D> {
    fn allocate(&self, element: Type, len: usize, is_zeroed: bool) -> Result<Arc<Storage>> {
        let bytes = len * element.bytes();
        let memory = self.driver()?.allocate(bytes)?;
        if is_zeroed {
            self.driver.zero(&memory)?;
        }
        Ok(self.storage(memory, bytes))
    }

    fn allocate_image(&self, pixel: Type, size: [usize; 2]) -> Result<Arc<Storage>> {
        if !self.kernels.has_images() {
            return self.allocate(pixel, size[0] * size[1], false);
        }
        let memory = self.driver()?.allocate_image(pixel, size)?;
        Ok(self.storage(memory, size[0] * size[1] * pixel.bytes()))
    }

    fn pin(&self, bytes: usize) -> Result<Option<Box<dyn HostMemory>>> {
        self.driver()?.pin(bytes).map(Some)
    }

    fn read(&self, from: Region, to: &mut [u8]) -> Result<()> {
        let driver = self.driver()?;
        // Held throughout, so that no `take_fault` comes between the read and the look at the record.
        let mut seen = lock(&self.seen);
        if !to.is_empty() {
            driver.read(from.storage.memory(), from.start, to)?;
        }
        self.catch_up(&mut seen, self.counts())?;
        Error::unless_clear(&seen.fault)
    }

    fn write(&self, from: &[u8], to: Region) -> Result<()> {
        let driver = self.driver()?;
        if from.is_empty() { Ok(()) } else { driver.write(from, to.storage.memory(), to.start) }
    }

    fn copy(&self, from: Region, to: Region) -> Result<()> {
        let driver = self.driver()?;
        if from.len == 0 {
            return Ok(());
        }
        driver.copy((from.storage.memory(), from.start), (to.storage.memory(), to.start), from.len)
    }

    fn launch(&self, kernel: &Kernel, launch: Launch, clock: &Clock) -> Result<u64> {
        let driver = self.driver()?;
        let built = self.kernels.get(driver, kernel, clock)?;
        let binding = Binding::new(launch, built.lowered.program.group, || self.residency(&built))?;
        if binding.range.contains(&0) {
            return Ok(self.counts().all);
        }
        let log = built.lowered.prints().then(|| self.logs.prepare(driver)).transpose()?;

        let mut queued = lock(&self.queued);
        self.zero_gds(&mut queued, &built)?;
        let start = |is_timed| self.start(&queued, &built, &binding, log.as_ref(), is_timed);
        let stopwatch = if clock.is_running() && !driver.has_clock() {
            driver.finish()?;
            let run = || start(false).and_then(|_| driver.finish());
            clock.charge(|timing| &mut timing.kernel, run).map(|()| None)?
        } else {
            start(clock.is_running())?
        };
        queued.counts.all += 1;
        queued.counts.fallible += u64::from(built.lowered.can_fault());
        if let Some(log) = log {
            self.logs.add(built, log);
        }
        queued.stopwatches.extend(stopwatch);
        if queued.stopwatches.len() >= STOPWATCHES_KEPT {
            self.charge(std::mem::take(&mut queued.stopwatches), clock)?;
        }
        Ok(queued.counts.all)
    }

    fn wait_for(&self, launch: u64) -> Result<()> {
        self.driver()?;
        let mut seen = lock(&self.seen);
        if launch > seen.counts.all {
            self.catch_up(&mut seen, self.counts())?;
        }
        Error::unless_clear(&seen.fault)
    }

    fn drain(&self) -> Result<()> {
        self.driver()?.finish()
    }

    fn take_fault(&self) -> Result<Option<Fault>> {
        let driver = self.driver()?;
        let mut seen = lock(&self.seen);
        // No launch may come between reading the record and clearing it, or its fault would be lost.
        let queued = lock(&self.queued);
        self.catch_up(&mut seen, queued.counts)?;
        if seen.fault.is_some() {
            self.record.clear(driver)?;
        }
        Ok(seen.fault.take())
    }

    fn settle_clock(&self, clock: &Clock) -> Result<()> {
        self.driver()?;
        self.charge(std::mem::take(&mut lock(&self.queued).stopwatches), clock)
    }

    fn resources(&self, kernel: &Kernel) -> Result<Resources> {
        let built = self.kernels.build(self.driver()?, kernel, 0, true)?;
        Ok(Resources::from_log(&built.log, built.lowered.program.lds_bytes()))
    }
}

impl<D: Driver> Drop for DriverQueue<D> {
    /// A driver that is still working when the process ends can crash it.
    fn drop(&mut self) {
        if self.drain().is_ok() {
            _ = self.logs.show(&self.driver);
        }
    }
}
