//! The `amd-il` and `vliw` routes on a device that is not AMD's: it stands in for a Catalyst driver.
//!
//! A kernel goes into an ELF, and is read back. From there only the bytes of the binary are known, and they
//! are given what a driver would be given: whole allocations, and values of the sizes that the metadata names.

use std::any::Any;
use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use amdil_catalyst::Binary;
use amdil_catalyst::simulator::Stop;
use amdil_core::fault::Fault;
use amdil_core::ir::SlotId;
use amdil_core::lower::{LOG_WORDS, Lowered, RECORD_WORDS};
use amdil_core::targets::Payload;
use amdil_core::types::{Scalar, Type};
use amdil_sim::Sanitizer;

use super::dispatch::MachineCode;
use super::modules::Compiled;
use crate::argument::{Argument, Content, Owner, Region, Storage, check_arguments};
use crate::driver::Residency;
use crate::driver::binding::{Binding, Given, sources};
use crate::error::{Error, Result};
use crate::hardware::DeviceKind;
use crate::kernel::Kernel;
use crate::limits::Limits;
use crate::module::Module;
use crate::queue::{self, HostMemory, Launch, Queue};
use crate::signal::{Mark, Ticket};
use crate::simulator::{self, Simulator};
use crate::sync::lock;
use crate::target::Target;
use crate::timing::Clock;

/// Launches here are never queued behind one another, so one number serves all kernels.
const KERNEL_ID: u32 = 1;

pub(super) struct StandIn {
    /// The queue that does the work.
    inner: Box<dyn Queue>,
    owner: Owner,
    target: Target,
    kind: DeviceKind,
    limits: Limits,
    /// By the address of the checked kernel, which its entry keeps alive.
    kernels: Mutex<HashMap<usize, Arc<Loaded>>>,
    /// What a kernel wrote to its own record while `inner` had no fault. So it is the earlier if both have one.
    fault: Mutex<Option<Fault>>,
}

struct Loaded {
    _original: Kernel,
    lowered: Lowered,
    reading: Reading,
}

/// What was read back from the binary.
enum Reading {
    Il(Kernel),
    Machine(Box<MachineCode>),
}

impl Reading {
    /// The type of each argument, or of its elements.
    fn types(&self) -> Vec<Type> {
        match self {
            Reading::Il(lifted) => lifted.program().parameters.iter().map(|parameter| parameter.ty).collect(),
            Reading::Machine(code) => {
                code.metadata.arguments.iter().filter_map(|it| Some(it.scalar()?.into())).collect()
            }
        }
    }
}

/// The buffers that a driver's queue would add to a launch. Here they are ordinary ones.
struct OwnBuffers {
    record: Arc<Storage>,
    log: Arc<Storage>,
    zeroed: HashMap<SlotId, Arc<Storage>>,
}

impl StandIn {
    pub fn new(inner: Box<dyn Queue>, owner: Owner, target: Target, kind: DeviceKind, limits: Limits) -> StandIn {
        StandIn { inner, owner, target, kind, limits, kernels: Mutex::default(), fault: Mutex::default() }
    }

    fn load(&self, kernel: &Kernel, clock: &Clock) -> Result<Arc<Loaded>> {
        let mut kernels = lock(&self.kernels);
        if let Some(loaded) = kernels.get(&kernel.identity()) {
            return Ok(loaded.clone());
        }
        let loaded = Arc::new(clock.charge(|timing| &mut timing.build, || self.write_and_read_back(kernel))?);
        kernels.insert(kernel.identity(), loaded.clone());
        Ok(loaded)
    }

    fn write_and_read_back(&self, kernel: &Kernel) -> Result<Loaded> {
        let (lowered, code) = kernel.generate(self.target)?;
        let Payload::Binary { bytes, .. } = code.payload().map_err(Error::Binary)? else {
            unreachable!("both targets write an ELF")
        };
        let reading = if matches!(self.target, Target::Vliw(_)) {
            let binary = Binary::read(&bytes)?;
            let entry = binary.kernel(None)?;
            let executable = entry.executable()?;
            Reading::Machine(Box::new(MachineCode { executable, metadata: entry.metadata, local_bytes: Vec::new() }))
        } else {
            Reading::Il(Module::from_binary(&bytes)?.kernel_with(code.entry(), kernel.group(), &[])?)
        };
        Ok(Loaded { _original: kernel.clone(), lowered, reading })
    }

    fn own_buffers(&self, lowered: &Lowered) -> Result<OwnBuffers> {
        let zeros = |scalar: Scalar, len| self.inner.allocate(scalar.into(), len, true);
        let mut zeroed = HashMap::new();
        for (slot, bytes) in lowered.zeroed() {
            let scalar = lowered.program.slots[slot.0].element.scalar;
            zeroed.insert(slot, zeros(scalar, bytes / scalar.bytes())?);
        }
        let log_words = if lowered.prints() { LOG_WORDS } else { 0 };
        Ok(OwnBuffers { record: zeros(Scalar::U32, RECORD_WORDS)?, log: zeros(Scalar::U32, log_words)?, zeroed })
    }

    /// Runs machine code on whole groups, in the simulator.
    fn execute(
        &self,
        kernel: &Kernel,
        code: &MachineCode,
        range: [u32; 3],
        arguments: &[Argument],
        clock: &Clock,
    ) -> Result<()> {
        let simulator: &Simulator =
            (&*self.inner as &dyn Any).downcast_ref().expect("no other device runs machine code");
        let stopped = |problem| kernel.refused_launch(format!("the simulator stopped its machine code: {problem}"));
        let dispatch = code.dispatch(kernel.program().group, range, arguments).map_err(stopped)?;
        let run = |sanitizer, _: &mut _| amdil_catalyst::simulator::run(&code.executable, &dispatch, sanitizer);
        simulator.in_turn(clock, run).map_err(|stop| match stop {
            Stop::Refused(problem) => stopped(problem),
            Stop::OutOfMemory(shortage) => simulator::abandoned(kernel, shortage),
        })
    }

    /// Runs `kernel` as it has been read back, to its end.
    fn round_trip(&self, kernel: &Kernel, binding: &Binding, clock: &Clock) -> Result<()> {
        let Loaded { lowered, reading, .. } = &*self.load(kernel, clock)?;
        let own = self.own_buffers(lowered)?;
        let given: Vec<_> = binding.given(&sources(lowered), KERNEL_ID).collect();
        let mut arguments = Vec::new();
        for (given, ty) in given.iter().zip(reading.types()) {
            let whole = |storage| Content::Buffer(Region { storage, start: 0, len: storage.bytes / ty.bytes() });
            let content = match given {
                Given::Buffer(region) => whole(region.storage),
                Given::Map(..) => unreachable!("Catalyst's targets refuse views"),
                Given::FaultRecord => whole(&own.record),
                Given::Log => whole(&own.log),
                Given::Zeroed(slot) => whole(&own.zeroed[slot]),
                Given::Value(value) => Content::Value(value.bytes()),
            };
            arguments.push(Argument { ty, record: None, is_writable: true, width: 0, shape: None, content });
        }
        // Where the padding would pass `u32::MAX`, the work-items left out are those that the kernel would end at once.
        let group = kernel.program().group;
        let padded =
            [0, 1, 2].map(|axis| binding.range[axis].checked_next_multiple_of(group[axis]).unwrap_or(u32::MAX));
        match reading {
            Reading::Il(lifted) => {
                check_arguments(self.owner, lifted, &arguments).map_err(|reason| kernel.refused_launch(reason))?;
                self.inner.launch(lifted, Launch { range: Some(padded), arguments: &arguments }, clock)?;
            }
            Reading::Machine(code) => self.execute(kernel, code, padded, &arguments, clock)?,
        }
        self.report(kernel, lowered, &own)
    }

    /// Shows what a launch printed, and keeps its fault.
    fn report(&self, kernel: &Kernel, lowered: &Lowered, own: &OwnBuffers) -> Result<()> {
        if lowered.prints() {
            queue::show(&lowered.read_log(&self.words(&own.log)?));
        }
        let words = self.words(&own.record)?;
        let record = words.first_chunk().filter(|record| record[0] != 0);
        let fault = record.and_then(|record| lowered.read_fault(&kernel.checked, record));
        if let Some(fault) = fault.filter(|_| self.inner.wait_for(None).is_ok()) {
            lock(&self.fault).get_or_insert(fault);
        }
        Ok(())
    }

    /// What `storage` holds, even while there is a fault.
    fn words(&self, storage: &Arc<Storage>) -> Result<Vec<u32>> {
        let mut words = vec![0; storage.bytes / 4];
        match self.inner.read(Region::whole(storage), bytemuck::cast_slice_mut(&mut words)) {
            Err(error) if error.fault().is_none() => Err(error),
            _ => Ok(words),
        }
    }

    /// Its own fault if it has one, and else `outcome`.
    fn unless_faulted(&self, outcome: Result<()>) -> Result<()> {
        Error::unless_clear(&lock(&self.fault)).and(outcome)
    }
}

/// Images are buffers here, and nothing is known of registers, which is what the trait's defaults say.
impl Queue for StandIn {
    fn launch(&self, kernel: &Kernel, launch: Launch, clock: &Clock) -> Result<Ticket> {
        let program = kernel.program();
        let residency = || Ok(Residency::guess(self.kind, &self.limits, program.group_size()));
        let binding = Binding::new(launch, program.group, residency)?;
        let compiled = kernel.machine_code.as_ref().and_then(|code| code.downcast_ref::<Compiled>());
        match compiled.filter(|compiled| self.target == Target::Vliw(compiled.chip)) {
            // A kernel from a binary runs as the code that came with it.
            Some(Compiled { code, .. }) => {
                if binding.range.iter().zip(program.group).any(|(items, size)| !items.is_multiple_of(size)) {
                    let group = kernel.group();
                    return Err(kernel.refused_launch(format!("machine code runs on whole groups of {group:?}")));
                }
                self.execute(kernel, code.as_ref().map_err(Error::clone)?, binding.range, launch.arguments, clock)?;
            }
            None => self.round_trip(kernel, &binding, clock)?,
        }
        self.inner.mark()
    }

    fn read(&self, from: Region, to: &mut [u8]) -> Result<()> {
        self.unless_faulted(self.inner.read(from, to))
    }

    fn wait_for(&self, mark: Option<&Mark>) -> Result<()> {
        self.unless_faulted(self.inner.wait_for(mark))
    }

    fn take_fault(&self) -> Result<Option<Fault>> {
        let inner = self.inner.take_fault()?;
        Ok(lock(&self.fault).take().or(inner))
    }

    fn allocate(&self, element: Type, len: usize, is_zeroed: bool) -> Result<Arc<Storage>> {
        self.inner.allocate(element, len, is_zeroed)
    }

    fn pin(&self, bytes: usize) -> Result<Option<Box<dyn HostMemory>>> {
        self.inner.pin(bytes)
    }

    fn write(&self, from: &[u8], to: Region) -> Result<()> {
        self.inner.write(from, to)
    }

    fn copy(&self, from: Region, to: Region) -> Result<()> {
        self.inner.copy(from, to)
    }

    fn fill(&self, element: &[u8], to: Region) -> Result<()> {
        self.inner.fill(element, to)
    }

    fn mark(&self) -> Result<Ticket> {
        self.inner.mark()
    }

    fn release_memory(&self) -> Result<()> {
        self.inner.release_memory()
    }

    fn drain(&self) -> Result<()> {
        self.inner.drain()
    }

    fn settle_clock(&self, clock: &Clock) -> Result<()> {
        self.inner.settle_clock(clock)
    }

    fn set_sanitizer(&self, sanitizer: Sanitizer) {
        self.inner.set_sanitizer(sanitizer);
    }

    fn simulated_kernels(&self) -> Vec<Kernel> {
        self.inner.simulated_kernels()
    }
}
