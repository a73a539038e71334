//! The simulator as a device. It does its work at once, so nothing is ever left in its queue.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex};

use amdil_core::fault::Fault;
use amdil_core::limits;
use amdil_core::types::Type;
use amdil_sim::{Memory, OutOfMemory, Sanitizer, Window};

use crate::argument::{Argument, Content, Owner, Region, Storage};
use crate::error::{Error, Result};
use crate::hardware::{DeviceKind, DriverKind, Hardware, Identity, Way};
use crate::kernel::Kernel;
use crate::limits::{Limits, MatrixUnits};
use crate::profile::Recorder;
use crate::queue::{self, Launch, Queue};
use crate::route::Route;
use crate::signal::{Mark, Ticket};
use crate::sync::lock;
use crate::target::Target;
use crate::timing::Clock;

/// The simulator as something to open.
pub(crate) fn hardware() -> &'static dyn Hardware {
    static HOST: LazyLock<Host> = LazyLock::new(|| {
        Host(Identity {
            name: "amdil simulator".into(),
            kind: DeviceKind::Simulator,
            driver: concat!("amdil ", env!("CARGO_PKG_VERSION")).into(),
            driver_kind: DriverKind::Simulator,
            uuid: None,
            amd_name: None,
        })
    });
    &*HOST
}

struct Host(Identity);

fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

impl Hardware for Host {
    fn identity(&self) -> &Identity {
        &self.0
    }

    fn ways(&'static self) -> &'static [Way] {
        &[Way { route: Route::Simulator, target: None }]
    }

    fn limits(&self, _: Option<Target>) -> Limits {
        Limits {
            compute_units: cores() as u32,
            group_size: limits::GROUP_SIZE,
            group: [limits::GROUP_SIZE; 3],
            lds_bytes: limits::LDS_BYTES,
            register_bytes: limits::LIVE_LANES as u64 * 8 * u64::from(limits::GROUP_SIZE),
            argument_bytes: u64::MAX,
            buffer_bytes: isize::MAX as u64,
            image_size: [1 << 14; 2],
            vector_bytes: 4,
            has_matrix_units: false,
            has_tile_copies: false,
            matrix_units: MatrixUnits::default(),
            has_f64: true,
            has_64_bit_atomics: true,
            has_f32_subnormals: true,
            has_f64_subnormals: true,
            has_f32_fma: true,
            has_exact_f32_division: true,
            has_device_fence: true,
            has_group_progress: true,
        }
    }

    fn open(&'static self, owner: Owner, _: Option<Target>, _: Option<Target>) -> Result<Box<dyn Queue>> {
        Ok(Box::new(Simulator {
            owner,
            threads: cores(),
            fault: Mutex::default(),
            sanitizer: Mutex::default(),
            launched: Mutex::default(),
            recorder: Mutex::default(),
        }))
    }
}

pub(crate) struct Simulator {
    owner: Owner,
    threads: usize,
    /// Held while anything runs, which is what makes the queue in-order.
    fault: Mutex<Option<Fault>>,
    sanitizer: Mutex<Sanitizer>,
    launched: Mutex<HashMap<usize, Kernel>>,
    recorder: Mutex<Option<Recorder>>,
}

/// The error for a launch of `kernel` that ran out of the host's memory.
pub(crate) fn abandoned(kernel: &Kernel, shortage: OutOfMemory) -> Error {
    let name = kernel.name();
    Error::OutOfMemory(format!("the simulator gave up on `{name}`, and its buffers may be part written: {shortage}"))
}

fn simulated<'a>(argument: &'a Argument) -> amdil_sim::Argument<'a> {
    match argument.content {
        Content::Value(ref bytes) => amdil_sim::Argument::Value(bytes),
        Content::Buffer(Region { storage, start, len }) => amdil_sim::Argument::Buffer(Window {
            memory: storage.memory(),
            start,
            len,
            width: argument.width,
            shape: argument.shape,
        }),
    }
}

impl Simulator {
    /// Runs `work` in its turn, with the sanitizer's settings and the queue's fault, and charges it as a kernel.
    pub fn in_turn<T>(&self, clock: &Clock, work: impl FnOnce(Sanitizer, &mut Option<Fault>) -> T) -> T {
        let sanitizer = *lock(&self.sanitizer);
        let mut fault = lock(&self.fault);
        clock.charge(|timing| &mut timing.kernel, || work(sanitizer, &mut fault))
    }
}

impl Queue for Simulator {
    fn allocate(&self, element: Type, len: usize, _: bool) -> Result<Arc<Storage>> {
        let Some(memory) = Memory::zeros(element.scalar, len * element.lanes) else {
            let name = self.owner.name;
            return Err(Error::OutOfMemory(format!(
                "{len} `{element}`s do not fit on {name}: the host has too little memory"
            )));
        };
        Ok(Storage::new(memory, len * element.bytes(), self.owner))
    }

    fn read(&self, from: Region, to: &mut [u8]) -> Result<()> {
        let fault = lock(&self.fault);
        from.storage.memory::<Memory>().read(from.start, to);
        Error::unless_clear(&fault)
    }

    fn write(&self, from: &[u8], to: Region) -> Result<()> {
        let _turn = lock(&self.fault);
        to.storage.memory::<Memory>().write(to.start, from);
        Ok(())
    }

    fn copy(&self, from: Region, to: Region) -> Result<()> {
        const CHUNK: usize = 4096;
        let _turn = lock(&self.fault);
        let mut chunk = [0; CHUNK];
        for done in (0..from.len).step_by(CHUNK) {
            let chunk = &mut chunk[..CHUNK.min(from.len - done)];
            from.storage.memory::<Memory>().read(from.start + done, chunk);
            to.storage.memory::<Memory>().write(to.start + done, chunk);
        }
        Ok(())
    }

    fn launch(&self, kernel: &Kernel, launch: Launch, clock: &Clock) -> Result<Ticket> {
        lock(&self.launched).entry(kernel.identity()).or_insert_with(|| kernel.clone());
        let arguments: Vec<_> = launch.arguments.iter().map(simulated).collect();
        // For a resident kernel the simulator chooses the number of groups itself.
        let range = launch.range.unwrap_or(kernel.program().group);
        self.in_turn(clock, |sanitizer, fault| {
            let counter = lock(&self.recorder).as_ref().map(|recorder| recorder.counter_for(kernel));
            let outcome = amdil_sim::run(&kernel.checked, range, &arguments, sanitizer, counter.as_ref(), self.threads);
            let (output, found) = outcome.map_err(|shortage| abandoned(kernel, shortage))?;
            if let Some((recorder, counter)) = lock(&self.recorder).as_mut().zip(counter) {
                recorder.add(kernel, range, counter);
            }
            queue::show(&output);
            *fault = fault.take().or(found);
            Ok(None)
        })
    }

    fn wait_for(&self, _: Option<&Mark>) -> Result<()> {
        Error::unless_clear(&lock(&self.fault))
    }

    fn take_fault(&self) -> Result<Option<Fault>> {
        Ok(lock(&self.fault).take())
    }

    fn set_sanitizer(&self, sanitizer: Sanitizer) {
        *lock(&self.sanitizer) = sanitizer;
    }

    fn recorder(&self) -> Option<&Mutex<Option<Recorder>>> {
        Some(&self.recorder)
    }

    fn simulated_kernels(&self) -> Vec<Kernel> {
        lock(&self.launched).values().cloned().collect()
    }
}
