//! A device: one in-order queue, and the buffers and built kernels that go with it.

use std::any::Any;
use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use amdil_core::fault::Fault;
use amdil_sim::Sanitizer;

use crate::argument::Owner;
use crate::error::{Error, Result};
use crate::hardware::{DeviceKind, DriverKind, Hardware, Way};
use crate::kernel::Kernel;
use crate::limits::Limits;
use crate::queue::{Launch, Queue};
use crate::resources::Resources;
use crate::route::Route;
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
    queue: Box<dyn Queue>,
    clock: Clock,
}

// Whatever changes is behind a lock, and no code here panics with that half changed.
impl UnwindSafe for Shared {}
impl RefUnwindSafe for Shared {}

/// A launch that has been queued.
#[derive(Clone, Debug)]
pub struct Event {
    device: Device,
    /// What its queue knows the launch by.
    number: u64,
}

impl Event {
    /// Waits for the launch, and perhaps for others queued since. Fails while the device has a fault.
    pub fn wait(&self) -> Result<()> {
        self.device.queue().wait_for(self.number)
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
        let queue = open(owner)?;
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

    pub(crate) fn hardware(&self) -> &'static dyn Hardware {
        self.0.hardware
    }

    pub(crate) fn owner(&self) -> Owner {
        self.0.owner
    }

    pub(crate) fn queue(&self) -> &dyn Queue {
        &*self.0.queue
    }

    /// Its queue, if that is a `Q`.
    #[allow(dead_code, reason = "only adoption needs it")]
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

    /// Waits for all queued work. Fails while the device has a fault.
    pub fn finish(&self) -> Result<()> {
        self.queue().wait_for(u64::MAX)
    }

    /// Waits for all queued work and takes the device's first fault, after which it is usable again.
    pub fn take_fault(&self) -> Result<Option<Fault>> {
        self.queue().take_fault()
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
        self.queue().settle_clock(clock)?;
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

    pub(crate) fn launch(&self, kernel: &Kernel, launch: Launch) -> Result<Event> {
        let number = self.queue().launch(kernel, launch, &self.0.clock)?;
        Ok(Event { device: self.clone(), number })
    }

    /// The kernels that this simulator has run. For amdil's own tests.
    #[doc(hidden)]
    pub fn simulated_kernels(&self) -> Vec<Kernel> {
        self.queue().simulated_kernels()
    }
}

/// Two `Device`s are equal if one is a clone of the other, so that they can use each other's buffers.
impl PartialEq for Device {
    fn eq(&self, other: &Device) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Device {}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_for_one_chip = !matches!(self.route(), Route::Ptx | Route::OpenClC | Route::Simulator);
        let route = match self.target() {
            // This names the chip too.
            Some(target) if is_for_one_chip => target.to_string(),
            _ => self.route().to_string(),
        };
        write!(f, "{} ({}, route {route})", self.name(), self.kind())
    }
}
