//! A device: one in-order queue, and the buffers and built kernels that go with it.

mod memory;

use std::fmt;
use std::sync::Arc;

use amdil_core::lower::RESIDENT_GROUPS;
use amdil_sim::Sanitizer;
pub(crate) use memory::Storage;

#[cfg(feature = "amd")]
use crate::amd::{
    dispatch::MachineCode,
    round_trip::{self, RoundTrip},
};
use crate::binding::Launch;
use crate::launch::Argument;
use crate::opencl::{Hardware, OpenCl};
use crate::simulator::{self, Simulator};
use crate::timing::Clock;
use crate::{Error, Fault, Kernel, Limits, Resources, Result, Route, Timing, choice};

/// A GPU, a CPU or the simulator, with one in-order queue. Clones share the queue and the buffers.
#[derive(Clone)]
pub struct Device(Arc<Shared>);

struct Shared {
    backend: Backend,
    route: Route,
    /// Set where the backend stands in for an AMD chip.
    #[cfg(feature = "amd")]
    round_trip: Option<RoundTrip>,
    limits: Limits,
    clock: Clock,
}

enum Backend {
    Simulator(Simulator),
    OpenCl(OpenCl),
}

/// What sort of device this is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DeviceKind {
    /// A GPU or another accelerator.
    Gpu,
    /// A CPU, through an OpenCL driver. It may be emulating an accelerator.
    Cpu,
    /// The built-in simulator.
    Simulator,
}

/// A launch that has been queued.
#[derive(Clone, Debug)]
pub struct Event {
    device: Device,
    /// How many launches the device had queued, this one included.
    number: u64,
}

impl Event {
    /// Waits for the launch, and perhaps for others queued since. Fails while the device has a fault.
    pub fn wait(&self) -> Result<()> {
        match &self.device.0.backend {
            Backend::Simulator(simulator) => simulator.finish(),
            Backend::OpenCl(opencl) => opencl.wait_for(self.number),
        }
    }
}

impl Device {
    /// The built-in simulator, which needs no driver.
    pub fn simulator() -> Device {
        Device::new(Backend::Simulator(Simulator::default()), simulator::limits(), Route::Simulator)
    }

    /// Opens `hardware`, or else the simulator, for a route that it can take or for its default.
    pub(crate) fn on(hardware: Option<&'static Hardware>, wanted: Option<Route>) -> Result<Device> {
        let Some(hardware) = hardware else {
            let route = wanted.unwrap_or(Route::Simulator);
            return Ok(Device::new(Backend::Simulator(Simulator::default()), simulator::limits(), route));
        };
        let route = wanted.unwrap_or(hardware.routes()[0]);
        let backend = Backend::OpenCl(OpenCl::open(hardware, wanted)?);
        Ok(Device::new(backend, hardware.limits_for(hardware.target(route)), route))
    }

    /// A device that takes its default route.
    #[cfg(feature = "opencl3")]
    pub(crate) fn in_opencl(opencl: OpenCl) -> Device {
        let (hardware, route) = (opencl.hardware, opencl.hardware.routes()[0]);
        Device::new(Backend::OpenCl(opencl), hardware.limits_for(hardware.target(route)), route)
    }

    fn new(backend: Backend, limits: Limits, route: Route) -> Device {
        #[cfg(feature = "amd")]
        let (limits, round_trip) = match route {
            Route::AmdIl(chip) | Route::Vliw(chip) => {
                let is_native = matches!(&backend, Backend::OpenCl(opencl) if opencl.hardware.chip == Some(chip));
                (round_trip::narrowed(limits, chip), (!is_native).then(|| RoundTrip::new(route)))
            }
            _ => (limits, None),
        };
        let clock = Clock::default();
        let device = Device(Arc::new(Shared {
            backend,
            route,
            #[cfg(feature = "amd")]
            round_trip,
            limits,
            clock,
        }));
        log::info!(target: "amdil", "opened {device:?}, with the driver {}", device.driver());
        device
    }

    pub(crate) fn clock(&self) -> &Clock {
        &self.0.clock
    }

    pub(crate) fn opencl(&self) -> Option<&OpenCl> {
        match &self.0.backend {
            Backend::OpenCl(opencl) => Some(opencl),
            Backend::Simulator(_) => None,
        }
    }

    /// A new `Device` on the same hardware that takes `route`, such as [`Route::OpenClC`] on an NVIDIA GPU.
    pub fn with_route(&self, route: Route) -> Result<Device> {
        choice::open(self.opencl().map(|opencl| opencl.hardware), Some(route))
    }

    /// The name that its driver gives it.
    pub fn name(&self) -> &str {
        self.opencl().map_or(choice::SIMULATOR_NAME, |opencl| &opencl.hardware.name)
    }

    /// Its driver's name and version.
    pub fn driver(&self) -> &str {
        self.opencl().map_or(concat!("amdil ", env!("CARGO_PKG_VERSION")), |opencl| &opencl.hardware.driver)
    }

    /// What sort of device it is.
    pub fn kind(&self) -> DeviceKind {
        self.opencl().map_or(DeviceKind::Simulator, |opencl| opencl.hardware.kind)
    }

    /// How kernels reach it.
    pub fn route(&self) -> Route {
        self.0.route
    }

    /// The routes of its own that its hardware has, the default first. Any of them suits [`with_route`](Self::with_route).
    pub fn routes(&self) -> &[Route] {
        choice::routes(self.opencl().map(|opencl| opencl.hardware))
    }

    /// What it has.
    pub fn limits(&self) -> &Limits {
        &self.0.limits
    }

    /// Sets what the simulator looks for in later launches. Other devices have no sanitizer, and ignore this.
    pub fn set_sanitizer(&self, sanitizer: Sanitizer) {
        if let Backend::Simulator(simulator) = &self.0.backend {
            *crate::lock(&simulator.sanitizer) = sanitizer;
        }
    }

    /// The driver, if kernels reach it as PTX or OpenCL C.
    fn opencl_without_il(&self) -> Option<&OpenCl> {
        self.opencl().filter(|_| matches!(self.route(), Route::Ptx | Route::OpenClC))
    }

    /// How many groups of `size` to offer a resident kernel, and how long its first waits for the others.
    pub(crate) fn resident_launch(&self, size: u32) -> (u32, u32) {
        if !(self.limits().has_device_fence && self.limits().has_group_progress) {
            return (1, 0);
        }
        // No GPU runs more than 2,048 work-items or 32 groups on one unit. A look at the poll takes it about a
        // microsecond, and a CPU a hundredth of that, whose threads may have to wake first.
        let (groups, patience) = match self.kind() {
            DeviceKind::Gpu => (self.limits().compute_units * (2048 / size).min(32), 16),
            DeviceKind::Cpu => (self.limits().compute_units, 50_000),
            // A group that waits in a loop of IL would run into the step limit.
            DeviceKind::Simulator => (1, 0),
        };
        (groups.clamp(1, RESIDENT_GROUPS), patience)
    }

    /// Builds `kernel` anew, and says what the driver made of it.
    pub fn resources(&self, kernel: &Kernel) -> Result<Resources> {
        match self.opencl_without_il() {
            Some(opencl) => opencl.resources(kernel),
            None => Ok(Resources { lds_bytes: kernel.lds_bytes(), ..Resources::default() }),
        }
    }

    /// Waits for all queued work. Fails while the device has a fault.
    pub fn finish(&self) -> Result<()> {
        match &self.0.backend {
            Backend::Simulator(simulator) => simulator.finish(),
            Backend::OpenCl(opencl) => opencl.finish(),
        }
    }

    /// Waits for all queued work and takes the device's first fault, after which it is usable again.
    pub fn take_fault(&self) -> Result<Option<Fault>> {
        match &self.0.backend {
            Backend::Simulator(simulator) => Ok(simulator.take_fault()),
            Backend::OpenCl(opencl) => opencl.take_fault(),
        }
    }

    /// Runs `work`, waits for what it queued, and says where the device's time went.
    ///
    /// What other threads queue on this device meanwhile counts too. Outside such a call nothing is measured.
    pub fn time<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<(T, Timing)> {
        self.try_time(work)
    }

    /// As [`time`](Self::time), for work that has an error type of its own, as the ready kernels do.
    pub fn try_time<T, E: From<Error>>(&self, work: impl FnOnce() -> Result<T, E>) -> Result<(T, Timing), E> {
        let clock = self.clock();
        let settle = || self.opencl().map_or(Ok(()), |opencl| opencl.settle_clock(clock));
        settle()?;
        let watch = clock.watch();
        let value = work()?;
        settle()?;
        self.finish()?;
        Ok((value, watch.elapsed()))
    }

    /// Queues a launch whose range and arguments suit `kernel`.
    pub(crate) fn launch(&self, kernel: &Kernel, range: [u32; 3], arguments: &[Argument]) -> Result<Event> {
        #[cfg(feature = "amd")]
        if let Some(round_trip) = &self.0.round_trip {
            return round_trip.launch(self, kernel, range, arguments);
        }
        self.launch_as_it_is(kernel, range, arguments)
    }

    /// Makes `fault` the device's, unless it has one.
    #[cfg(feature = "amd")]
    pub(crate) fn raise(&self, fault: Fault) {
        match &self.0.backend {
            Backend::Simulator(simulator) => simulator.raise(fault),
            Backend::OpenCl(opencl) => opencl.raise(fault),
        }
    }

    /// Runs machine code on the simulator. The error says what the code did wrong.
    #[cfg(feature = "amd")]
    pub(crate) fn execute(
        &self,
        code: &MachineCode,
        group: [u32; 3],
        range: [u32; 3],
        arguments: &[Argument],
    ) -> Result<Event, amdil_sim::vliw::Stop> {
        let Backend::Simulator(simulator) = &self.0.backend else {
            unreachable!("no other device stands in for the chip")
        };
        simulator.execute(&code.executable, &code.dispatch(group, range, arguments)?, self.clock())?;
        Ok(Event { device: self.clone(), number: 0 })
    }

    pub(crate) fn launch_as_it_is(&self, kernel: &Kernel, range: [u32; 3], arguments: &[Argument]) -> Result<Event> {
        let Shared { backend, limits, clock, .. } = &*self.0;
        let number = match backend {
            Backend::Simulator(simulator) => {
                simulator.launch(kernel, range, arguments, limits, clock)?;
                0
            }
            Backend::OpenCl(opencl) => {
                let patience = self.resident_launch(kernel.program().group_size()).1;
                opencl.launch(kernel, Launch { range, patience, arguments }, clock)?
            }
        };
        Ok(Event { device: self.clone(), number })
    }

    /// The kernels that this simulator has run. For amdil's own tests.
    #[doc(hidden)]
    pub fn simulated_kernels(&self) -> Vec<Kernel> {
        match &self.0.backend {
            Backend::Simulator(simulator) => simulator.launched(),
            Backend::OpenCl(_) => Vec::new(),
        }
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
        write!(f, "{} ({}, route {}", self.name(), self.kind(), self.route())?;
        #[cfg(feature = "amd")]
        if let Route::AmdIl(chip) | Route::Vliw(chip) = self.route() {
            write!(f, " for {chip}")?;
        }
        write!(f, ")")
    }
}

impl fmt::Display for DeviceKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            DeviceKind::Gpu => "gpu",
            DeviceKind::Cpu => "cpu",
            DeviceKind::Simulator => "sim",
        })
    }
}
