//! A device: one in-order queue, and the buffers and built kernels that go with it.

use std::any::Any;
use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use amdil_core::fault::Fault;
use amdil_sim::Sanitizer;

use crate::argument::{Owner, Region};
use crate::command::{Command, KeptLaunch, KeptRegion};
use crate::error::{Error, Result};
use crate::hardware::{DeviceKind, DriverKind, Hardware, Way};
use crate::kernel::Kernel;
use crate::limits::Limits;
use crate::queue::{Launch, Queue};
use crate::recording;
use crate::resources::Resources;
use crate::route::Route;
use crate::signal::Ticket;
use crate::target::Target;
use crate::timing::{Clock, Timing};

/// A GPU, a CPU or the simulator, with one in-order queue. Clones share the queue and the buffers.
#[derive(Clone)]
pub struct Device(Arc<Shared>);

struct Shared {
    hardware: &'static dyn Hardware,
    way: Way,
    limits: Limits,
    owner: Owner,
    queue: Arc<dyn Queue>,
    clock: Clock,
}

// Whatever changes is behind a lock, and no code here panics with that half changed.
impl UnwindSafe for Shared {}
impl RefUnwindSafe for Shared {}

/// A launch, a copy or a replay that has been queued.
#[derive(Clone)]
pub struct Event {
    device: Device,
    ticket: Ticket,
}

impl Event {
    /// Waits for it and for all before it in its queue, but for nothing that amdil has queued since. Fails while the device has a fault.
    pub fn wait(&self) -> Result<()> {
        self.device.live_queue("wait for an event")?.wait_for(self.ticket.as_deref())
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Event").field("device", &self.device).finish_non_exhaustive()
    }
}

impl Device {
    /// A device that has the queue which `open` makes.
    pub(crate) fn new(
        hardware: &'static dyn Hardware,
        way: Way,
        limits: Limits,
        open: impl FnOnce(Owner) -> Result<Box<dyn Queue>>,
    ) -> Result<Device> {
        static OPENED: AtomicU64 = AtomicU64::new(0);
        let owner = Owner { number: OPENED.fetch_add(1, Ordering::Relaxed), name: &hardware.identity().name };
        let queue = open(owner)?.into();
        let device = Device(Arc::new(Shared { hardware, way, limits, owner, queue, clock: Clock::default() }));
        log::info!(target: "amdil", "opened {device:?}, with the driver {}", device.driver());
        Ok(device)
    }

    /// The same for the hardware's default way. `open` is told the target, and the next best as a spare.
    pub(crate) fn by_default(
        hardware: &'static dyn Hardware,
        open: impl FnOnce(Owner, Option<Target>, Option<Target>) -> Result<Box<dyn Queue>>,
    ) -> Result<Device> {
        let way = hardware.ways()[0];
        let spare = hardware.ways().get(1).and_then(|next| next.target);
        Device::new(hardware, way, hardware.limits(way.target), |owner| open(owner, way.target, spare))
    }

    /// Another queue on the same hardware, in which this device's buffers work too.
    ///
    /// Its work runs beside that of the others. A command waits only for the earlier ones in other queues that write
    /// what it uses, or read what it writes. The queues share their built kernels and their fault.
    pub fn new_queue(&self) -> Result<Device> {
        self.sibling(false)
    }

    /// The same, for short work that other work waits for. Through CUDA, its groups start before those of other queues.
    pub fn new_urgent_queue(&self) -> Result<Device> {
        self.sibling(true)
    }

    fn sibling(&self, is_urgent: bool) -> Result<Device> {
        let sibling = self.queue().sibling(is_urgent)?;
        Ok(self.with_queue(sibling.map_or_else(|| self.0.queue.clone(), Arc::from)))
    }

    /// A device that has `queue`, which is a sibling of this one's.
    pub(crate) fn with_queue(&self, queue: Arc<dyn Queue>) -> Device {
        let Shared { hardware, way, ref limits, owner, .. } = *self.0;
        Device(Arc::new(Shared { hardware, way, limits: limits.clone(), owner, queue, clock: Clock::default() }))
    }

    /// Whether each can use the other's buffers, as clones and [new queues](Self::new_queue) can.
    pub fn shares_buffers_with(&self, other: &Device) -> bool {
        self.owner().number == other.owner().number
    }

    pub(crate) fn hardware(&self) -> &'static dyn Hardware {
        self.0.hardware
    }

    pub(crate) fn owner(&self) -> Owner {
        self.0.owner
    }

    pub(crate) fn queue(&self) -> &dyn Queue {
        &*self.0.queue
    }

    pub(crate) fn clock(&self) -> &Clock {
        &self.0.clock
    }

    pub(crate) fn event_at(&self, ticket: Ticket) -> Event {
        Event { device: self.clone(), ticket }
    }

    /// Whether this thread is recording a graph for it.
    pub(crate) fn is_recording(&self) -> bool {
        recording::is_open(self.owner())
    }

    /// Its queue, in which to do an `action` that no graph can hold.
    pub(crate) fn live_queue(&self, action: &str) -> Result<&dyn Queue> {
        if self.is_recording() {
            return Err(Error::Recording(format!(
                "cannot {action} while a graph is being recorded; do that before `record`, or between replays"
            )));
        }
        Ok(self.queue())
    }

    /// Fails if a command that names no queue, and so goes in this one, was probably meant for a capture.
    /// `instead` is the form of it that does name one.
    pub(crate) fn require_no_capture_beside(&self, instead: &str) -> Result<()> {
        if self.is_recording() || !self.queue().is_beside_capture()? {
            return Ok(());
        }
        Err(Error::Recording(format!(
            "this would run once, outside the stream that is being captured; name its queue with `{instead}`"
        )))
    }

    /// Its queue, if that is a `Q`.
    pub(crate) fn queue_as<Q: Queue>(&self) -> Option<&Q> {
        (self.queue() as &dyn Any).downcast_ref()
    }

    /// The name that its driver gives it.
    pub fn name(&self) -> &str {
        &self.hardware().identity().name
    }

    /// Its driver's name and version.
    pub fn driver(&self) -> &str {
        &self.hardware().identity().driver
    }

    /// Which kind of driver owns its memory and its queue.
    pub fn driver_kind(&self) -> DriverKind {
        self.hardware().identity().driver_kind
    }

    /// What sort of device it is.
    pub fn kind(&self) -> DeviceKind {
        self.hardware().identity().kind
    }

    /// The language that its kernels are written in, for [`Kernel::listing`]. The simulator needs none.
    pub fn target(&self) -> Option<Target> {
        self.0.way.target
    }

    /// How kernels reach it. [`driver_kind`](Self::driver_kind) and [`target`](Self::target) say more.
    pub fn route(&self) -> Route {
        self.0.way.route
    }

    /// What it has.
    pub fn limits(&self) -> &Limits {
        &self.0.limits
    }

    /// Sets what the simulator looks for in later launches. Other devices have no sanitizer, and ignore this.
    pub fn set_sanitizer(&self, sanitizer: Sanitizer) {
        self.queue().set_sanitizer(sanitizer);
    }

    /// Builds `kernel` anew, and says what the driver made of it.
    pub fn resources(&self, kernel: &Kernel) -> Result<Resources> {
        self.queue().resources(kernel)
    }

    /// Waits for all work in its queue. Fails while the device has a fault.
    pub fn finish(&self) -> Result<()> {
        self.live_queue("wait for a device")?.wait_for(None)
    }

    /// An event after all that is in its queue now, which includes the program's own work in an adopted stream.
    ///
    /// The event of a launch takes its place in the stream only at amdil's next command or wait, so it may also wait
    /// for what the program queues before then. This one does not.
    pub fn event(&self) -> Result<Event> {
        Ok(self.event_at(self.live_queue("make an event")?.mark_now()?))
    }

    /// Waits for its queue, and gives the memory of dropped buffers back to the system, for other libraries to use.
    ///
    /// Only the CUDA driver keeps any: up to an eighth of the GPU's, so that new buffers cost little.
    pub fn release_memory(&self) -> Result<()> {
        self.live_queue("release memory")?.release_memory()
    }

    /// Waits for all queues that share its buffers, and takes their first fault, after which they are usable again.
    pub fn take_fault(&self) -> Result<Option<Fault>> {
        self.live_queue("take a fault")?.take_fault()
    }

    /// Runs `work`, waits for what it queued, and says where the device's time went.
    ///
    /// What other threads queue on this device meanwhile counts too. Outside such a call nothing is measured.
    pub fn time<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<(T, Timing)> {
        self.try_time(work)
    }

    /// As [`time`](Self::time), for work that has an error type of its own, as the ready kernels do.
    pub fn try_time<T, E: From<Error>>(&self, work: impl FnOnce() -> Result<T, E>) -> Result<(T, Timing), E> {
        let clock = &self.0.clock;
        self.live_queue("time a device")?.settle_clock(clock)?;
        let watch = clock.watch();
        let value = work()?;
        self.queue().settle_clock(clock)?;
        self.finish()?;
        Ok((value, watch.elapsed()))
    }

    /// Runs `work` on the queue, and charges it as a transfer, apart from the kernels queued before it.
    pub(crate) fn transfer<T>(&self, work: impl FnOnce(&dyn Queue) -> Result<T>) -> Result<T> {
        let queue = self.queue();
        if !self.0.clock.is_running() {
            return work(queue);
        }
        queue.drain()?;
        let to_its_end = || {
            let value = work(queue)?;
            queue.drain()?;
            Ok(value)
        };
        self.0.clock.charge(|timing| &mut timing.transfer, to_its_end)
    }

    #[inline(always)]
    pub(crate) fn launch(&self, kernel: &Kernel, launch: Launch) -> Result<Event> {
        if self.is_recording() {
            // So that the launch which the device refuses is the one that fails.
            self.queue().build(kernel, self.clock())?;
            recording::add(self.owner(), Command::Launch(KeptLaunch::new(kernel, launch.range, launch.arguments)));
            return Ok(self.event_at(None));
        }
        Ok(self.event_at(self.queue().launch(kernel, launch, self.clock())?))
    }

    /// Queues or records a copy between two regions of as many bytes.
    pub(crate) fn copy_bytes(&self, from: Region, to: Region) -> Result<()> {
        if !self.is_recording() {
            return self.transfer(|queue| queue.copy(from, to));
        }
        if to.len > 0 {
            recording::add(self.owner(), Command::Copy { from: KeptRegion::of(from), to: KeptRegion::of(to) });
        }
        Ok(())
    }

    /// Queues or records the repeating of `element` over the bytes of `to`.
    pub(crate) fn fill_bytes(&self, element: &[u8], to: Region) -> Result<()> {
        if !self.is_recording() {
            return self.transfer(|queue| queue.fill(element, to));
        }
        if to.len > 0 {
            recording::add(self.owner(), Command::Fill { pattern: element.into(), to: KeptRegion::of(to) });
        }
        Ok(())
    }

    /// The kernels that this simulator has run. For amdil's own tests.
    #[doc(hidden)]
    pub fn simulated_kernels(&self) -> Vec<Kernel> {
        self.queue().simulated_kernels()
    }
}

/// Two `Device`s are equal if one is a clone of the other, so that they have one queue.
impl PartialEq for Device {
    fn eq(&self, other: &Device) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Device {}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_for_one_chip = !matches!(self.route(), Route::Ptx | Route::OpenClC | Route::Spirv | Route::Simulator);
        let route = match self.target() {
            // This names the chip too.
            Some(target) if is_for_one_chip => target.to_string(),
            _ => self.route().to_string(),
        };
        // The route alone does not say which of NVIDIA's two drivers it is.
        let by = if self.driver_kind() == DriverKind::Cuda { " by cuda" } else { "" };
        write!(f, "{} ({}, route {route}{by})", self.name(), self.kind())
    }
}
