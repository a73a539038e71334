//! An OpenCL device's queue, its built kernels and its fault record.
//!
//! A launch from here cannot leave its buffers. Its code comes from a `Checked` kernel, in which every access is
//! guarded or proved against the length that `Built::launch` binds, and that length is a `Region`'s, which lies
//! within its allocation. The exceptions are `.unchecked` and `RAW`, whose launches are `unsafe`.

#[cfg(feature = "opencl3")]
mod adoption;
mod backlog;
mod built;
mod discovery;
mod driver;
mod fork;
mod hardware;
mod logs;
mod mapped;

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError, RwLock, RwLockReadGuard};

use amdil_core::lower::{LOG_WORDS, Lowered, RECORD_WORDS};
use amdil_core::types::Type;
use backlog::Backlog;
use built::Built;
pub(crate) use discovery::hardware;
pub(crate) use driver::Memory;
use driver::{Context, Outcome, Queue};
pub(crate) use hardware::Hardware;
use logs::Logs;
pub(crate) use mapped::Mapped;

use crate::binding::Launch;
use crate::device::Storage;
use crate::timing::Clock;
use crate::{Element, Error, Fault, Kernel, Resources, Result, Route, Target, lock};

/// Drivers refuse an empty buffer, and zeroing works in units of this.
const GRANULE: usize = 16;
const RECORD_BYTES: usize = (RECORD_WORDS * 4).next_multiple_of(GRANULE);
/// Timed launches whose events are kept before they are added up.
const EVENTS_KEPT: usize = 4096;

/// Locks are taken in the order `seen`, `queue`, then any other.
pub(crate) struct OpenCl {
    pub hardware: &'static Hardware,
    target: Target,
    /// What a kernel is built as if the driver refuses it as `target`. There is none where the route was asked for.
    spare_target: Option<Target>,
    backlog: Backlog,
    context: Arc<Context>,
    /// A profiling queue doubles the cost of a launch, so one stands in only while the clock runs.
    queue: RwLock<Queue>,
    timed: Mutex<Vec<driver::Event>>,
    /// By the address of the checked kernel, which its entry keeps alive.
    kernels: Mutex<HashMap<usize, Arc<Entry>>>,
    record: Memory,
    logs: Logs,
    launches: AtomicU64,
    /// Those that have a check which can fail. Each is counted here first, so that a wait cannot miss it.
    fallible: AtomicU64,
    seen: Mutex<Seen>,
}

struct Entry {
    kernel: Kernel,
    id: u32,
    built: OnceLock<Result<Built>>,
}

impl Entry {
    fn lowered(&self) -> Option<&Lowered> {
        Some(&self.built.get()?.as_ref().ok()?.lowered)
    }
}

/// What the host knows of the queue.
#[derive(Default)]
struct Seen {
    /// Launches up to this number have ended, and any fault of theirs is in `fault`.
    launches: u64,
    fallible: u64,
    fault: Option<Fault>,
}

fn memory(storage: &Storage) -> &Memory {
    match storage {
        Storage::OpenCl(memory) | Storage::Image(memory, _) => memory,
        Storage::Simulated(_) => unreachable!("a buffer is used only on its own device"),
    }
}

impl OpenCl {
    /// Opens `hardware` for `route`, or else for its default.
    pub fn open(hardware: &'static Hardware, route: Option<Route>) -> Result<OpenCl> {
        let context = hardware.context()?;
        let queue = context.queue(hardware.id, false).map_err(|status| hardware.error("open it", status))?;
        OpenCl::in_queue(hardware, route, context, queue)
    }

    fn in_queue(
        hardware: &'static Hardware,
        route: Option<Route>,
        context: Arc<Context>,
        queue: Queue,
    ) -> Result<OpenCl> {
        let failed = |status| hardware.error("open it", status);
        let record = context.allocate(hardware.habits, RECORD_BYTES).map_err(failed)?;
        queue.zero(hardware.habits, &record, RECORD_BYTES).map_err(failed)?;
        let own_routes = hardware.routes();
        let spare_route = own_routes.get(1).filter(|_| route.is_none());
        Ok(OpenCl {
            hardware,
            target: hardware.target(route.unwrap_or(own_routes[0])),
            spare_target: spare_route.map(|&spare| hardware.target(spare)),
            backlog: Backlog::default(),
            context,
            queue: RwLock::new(queue),
            timed: Mutex::default(),
            kernels: Mutex::default(),
            record,
            logs: Logs::default(),
            launches: AtomicU64::new(0),
            fallible: AtomicU64::new(0),
            seen: Mutex::default(),
        })
    }

    fn queue(&self) -> RwLockReadGuard<'_, Queue> {
        self.queue.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn explained<T>(&self, action: &str, outcome: Outcome<T>) -> Result<T> {
        outcome.map_err(|status| self.hardware.error(action, status))
    }

    /// Comes before each command that is queued and not waited for.
    fn make_room(&self) -> Result<()> {
        self.hardware.require_own_process()?;
        if self.backlog.is_full() {
            self.drain()?;
        }
        self.backlog.add_command();
        Ok(())
    }

    /// Notes that a buffer was dropped, which the queue may still hold.
    pub fn note_dropped(&self, bytes: usize) {
        self.backlog.add_dropped(bytes);
    }

    pub fn allocate(&self, bytes: usize, is_zeroed: bool) -> Result<Memory> {
        self.make_room()?;
        let (bytes, action) = (bytes.max(1).next_multiple_of(GRANULE), format!("allocate {bytes} bytes"));
        let memory = self.explained(&action, self.context.allocate(self.hardware.habits, bytes))?;
        if is_zeroed {
            self.explained(&action, self.queue().zero(self.hardware.habits, &memory, bytes))?;
        }
        Ok(memory)
    }

    pub fn map<T: Element>(&self, len: usize) -> Result<Mapped<T>> {
        self.hardware.require_own_process()?;
        self.explained(
            &format!("pin {} bytes", len * size_of::<T>()),
            Mapped::new(&self.context, self.hardware.id, len),
        )
    }

    pub fn allocate_image(&self, pixel: Type, size: [usize; 2]) -> Result<Memory> {
        self.make_room()?;
        let image = self.context.allocate_image(self.hardware.habits, pixel.lanes, pixel.scalar.bytes(), size);
        self.explained(&format!("make an image of {} x {} `{pixel}`s", size[0], size[1]), image)
    }

    pub fn resources(&self, kernel: &Kernel) -> Result<Resources> {
        self.hardware.require_own_process()?;
        let (lowered, _, log) = built::build(self, kernel, self.hardware.is_nvidias_driver)?;
        Ok(Resources::from_log(&log, lowered.program.lds_bytes()))
    }

    pub fn read(&self, storage: &Storage, offset: usize, bytes: &mut [u8]) -> Result<()> {
        self.hardware.require_own_process()?;
        // Held throughout, so that no `take_fault` comes between the read and the look at the record.
        let mut seen = lock(&self.seen);
        let queue = self.queue();
        if let Storage::Image(image, size) = storage {
            self.explained("read an image", queue.read_image(image, *size, bytes))?;
        } else if !bytes.is_empty() {
            self.explained("read a buffer", queue.read(memory(storage), offset, bytes))?;
        }
        self.catch_up(&mut seen, &queue)?;
        Error::unless_clear(&seen.fault)
    }

    pub fn write(&self, storage: &Storage, offset: usize, bytes: &[u8]) -> Result<()> {
        self.hardware.require_own_process()?;
        if let Storage::Image(image, size) = storage {
            self.explained("write an image", self.queue().write_image(image, *size, bytes))
        } else if bytes.is_empty() {
            Ok(())
        } else {
            self.explained("write a buffer", self.queue().write(memory(storage), offset, bytes))
        }
    }

    pub fn copy(&self, from: (&Storage, usize), to: (&Storage, usize), bytes: usize) -> Result<()> {
        self.make_room()?;
        let (from, to) = ((memory(from.0), from.1), (memory(to.0), to.1));
        if bytes == 0 { Ok(()) } else { self.explained("copy a buffer", self.queue().copy(from, to, bytes)) }
    }

    /// Queues a launch and returns its number.
    pub fn launch(&self, kernel: &Kernel, launch: Launch, clock: &Clock) -> Result<u64> {
        self.make_room()?;
        let entry = {
            let mut kernels = lock(&self.kernels);
            let id = kernels.len() as u32 + 1;
            let new = || Arc::new(Entry { kernel: kernel.clone(), id, built: OnceLock::new() });
            kernels.entry(kernel.identity()).or_insert_with(new).clone()
        };
        let build = || Built::new(self, kernel, entry.id);
        let built = entry.built.get_or_init(|| clock.charge(|timing| &mut timing.build, build));
        let built = built.as_ref().map_err(Error::clone)?;
        if launch.range.contains(&0) {
            return Ok(self.launches.load(Ordering::SeqCst));
        }
        if built.lowered.prints() && self.logs.is_full() {
            self.show_logs(&self.queue())?;
        }
        let log = built.lowered.prints().then(|| self.allocate(4 * LOG_WORDS, true)).transpose()?;
        let mut queue = self.queue();
        // A program's own queue cannot be swapped for a profiling one.
        let is_timed_by_host = queue.is_shared || !self.hardware.has_true_clock;
        if queue.is_profiling != clock.is_running() && !is_timed_by_host {
            drop(queue);
            self.switch_queue(clock.is_running())?;
            queue = self.queue();
        }
        let start = || built.launch(&queue, launch, log.as_ref());
        let event = match is_timed_by_host && clock.is_running() {
            true => queue.finish().and_then(|()| {
                clock.charge(|timing| &mut timing.kernel, || start().and_then(|event| queue.finish().map(|()| event)))
            }),
            false => start(),
        };
        let event =
            event.map_err(|status| self.hardware.error(&format!("launch kernel `{}`", kernel.name()), status))?;
        if let Some(log) = log {
            self.logs.add(entry.clone(), log);
        }
        self.fallible.fetch_add(built.lowered.can_fault().into(), Ordering::SeqCst);
        let number = self.launches.fetch_add(1, Ordering::SeqCst) + 1;
        if let Some(event) = event {
            let mut timed = lock(&self.timed);
            timed.push(event);
            if timed.len() >= EVENTS_KEPT {
                drop(timed);
                self.settle_clock(clock)?;
            }
        }
        Ok(number)
    }

    fn switch_queue(&self, is_profiling: bool) -> Result<()> {
        let mut queue = self.queue.write().unwrap_or_else(PoisonError::into_inner);
        self.explained("wait for its work", queue.finish())?;
        *queue = self.explained("open a queue", self.context.queue(self.hardware.id, is_profiling))?;
        Ok(())
    }

    /// Waits for the timed launches and charges their time.
    pub fn settle_clock(&self, clock: &Clock) -> Result<()> {
        self.hardware.require_own_process()?;
        for event in lock(&self.timed).drain(..) {
            clock.add(|timing| &mut timing.kernel, self.explained("time a kernel", event.duration())?);
        }
        Ok(())
    }

    /// Waits for all queued work, without looking for a fault.
    pub fn drain(&self) -> Result<()> {
        self.hardware.require_own_process()?;
        self.backlog.clear();
        self.explained("wait for its work", self.queue().finish())
    }

    /// Waits for all queued work, and reads the fault record if anything that can fault has been launched since.
    fn catch_up(&self, seen: &mut Seen, queue: &Queue) -> Result<()> {
        self.backlog.clear();
        let [launches, fallible] = [&self.launches, &self.fallible].map(|count| count.load(Ordering::SeqCst));
        if seen.fault.is_some() || fallible == seen.fallible {
            self.explained("wait for its work", queue.finish())?;
        } else {
            let mut record = [0; RECORD_WORDS];
            self.explained("wait for its work", queue.read(&self.record, 0, bytemuck::bytes_of_mut(&mut record)))?;
            seen.fault = (record[0] != 0).then(|| self.decode(&record)).transpose()?;
        }
        (seen.launches, seen.fallible) = (launches, fallible);
        self.show_logs(queue)
    }

    fn show_logs(&self, queue: &Queue) -> Result<()> {
        self.explained("read what a kernel printed", self.logs.show(queue))
    }

    fn decode(&self, record: &[u32; RECORD_WORDS]) -> Result<Fault> {
        let entry = lock(&self.kernels).values().find(|entry| entry.id == record[0]).cloned();
        let fault = entry.and_then(|entry| entry.lowered()?.read_fault(&entry.kernel.checked, record));
        fault.ok_or_else(|| Error::Driver {
            device: self.hardware.name.clone(),
            action: "keep its memory whole".into(),
            reason: "the fault record was overwritten, most likely by an `.unchecked` access".into(),
        })
    }

    #[cfg(feature = "amd")]
    pub fn raise(&self, fault: Fault) {
        lock(&self.seen).fault.get_or_insert(fault);
    }

    pub fn finish(&self) -> Result<()> {
        self.wait_for(u64::MAX)
    }

    pub fn wait_for(&self, launch: u64) -> Result<()> {
        self.hardware.require_own_process()?;
        let mut seen = lock(&self.seen);
        if launch > seen.launches {
            self.catch_up(&mut seen, &self.queue())?;
        }
        Error::unless_clear(&seen.fault)
    }

    pub fn take_fault(&self) -> Result<Option<Fault>> {
        self.hardware.require_own_process()?;
        let mut seen = lock(&self.seen);
        // No launch may come between reading the record and clearing it, or its fault would be lost.
        let queue = self.queue.write().unwrap_or_else(PoisonError::into_inner);
        self.catch_up(&mut seen, &queue)?;
        if seen.fault.is_some() {
            self.explained("clear a fault", queue.zero(self.hardware.habits, &self.record, RECORD_BYTES))?;
        }
        Ok(seen.fault.take())
    }
}

impl Drop for OpenCl {
    /// A driver that is still working when the process ends can crash it.
    fn drop(&mut self) {
        if self.drain().is_ok() {
            _ = self.show_logs(&self.queue());
        }
    }
}
