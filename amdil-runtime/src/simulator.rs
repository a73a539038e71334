//! The simulator as a device. It does its work at once, so nothing is ever left in its queue.

use std::collections::HashMap;
use std::sync::Mutex;

use amdil_core::limits;
use amdil_sim::{Memory, Sanitizer, Window};

use crate::device::Storage;
use crate::launch::{Argument, Content};
use crate::timing::Clock;
use crate::{Error, Fault, Kernel, Limits, Result, lock};

#[derive(Default)]
pub(crate) struct Simulator {
    /// Held while anything runs, which is what makes the queue in-order.
    fault: Mutex<Option<Fault>>,
    pub sanitizer: Mutex<Sanitizer>,
    launched: Mutex<HashMap<usize, Kernel>>,
}

pub(crate) fn limits() -> Limits {
    Limits {
        compute_units: std::thread::available_parallelism().map_or(1, |cores| cores.get() as u32),
        group_size: limits::GROUP_SIZE,
        group: [limits::GROUP_SIZE; 3],
        lds_bytes: limits::LDS_BYTES,
        register_bytes: limits::LIVE_LANES as u64 * 8 * u64::from(limits::GROUP_SIZE),
        argument_bytes: u64::MAX,
        buffer_bytes: isize::MAX as u64,
        image_size: [1 << 14; 2],
        vector_bytes: 4,
        has_matrix_units: false,
        has_f64: true,
        has_64_bit_atomics: true,
        has_f32_subnormals: true,
        has_exact_f32_division: true,
        has_device_fence: true,
        has_group_progress: true,
    }
}

pub(crate) fn memory(storage: &Storage) -> &Memory {
    match storage {
        Storage::Simulated(memory) => memory,
        Storage::OpenCl(_) | Storage::Image(..) => unreachable!("a buffer is used only on its own device"),
    }
}

/// The error for a launch of `kernel` that ran out of the host's memory.
pub(crate) fn abandoned(kernel: &Kernel, shortage: amdil_sim::OutOfMemory) -> Error {
    let name = kernel.name();
    Error::OutOfMemory(format!("the simulator gave up on `{name}`, and its buffers may be part written: {shortage}"))
}

impl Simulator {
    pub fn read(&self, storage: &Storage, offset: usize, bytes: &mut [u8]) -> Result<()> {
        let fault = lock(&self.fault);
        memory(storage).read(offset, bytes);
        Error::unless_clear(&fault)
    }

    pub fn write(&self, storage: &Storage, offset: usize, bytes: &[u8]) {
        let _queue = lock(&self.fault);
        memory(storage).write(offset, bytes);
    }

    pub fn copy(&self, from: (&Storage, usize), to: (&Storage, usize), bytes: usize) {
        let _queue = lock(&self.fault);
        let mut chunk = [0; 4096];
        for done in (0..bytes).step_by(chunk.len()) {
            let chunk = &mut chunk[..(bytes - done).min(4096)];
            memory(from.0).read(from.1 + done, chunk);
            memory(to.0).write(to.1 + done, chunk);
        }
    }

    pub fn launch<'a>(
        &self,
        kernel: &Kernel,
        range: [u32; 3],
        arguments: &[Argument<'a>],
        limits: &Limits,
        clock: &Clock,
    ) -> Result<()> {
        lock(&self.launched).entry(kernel.identity()).or_insert_with(|| kernel.clone());
        let convert = |argument: &Argument<'a>| match argument.content {
            Content::Value(bytes) => amdil_sim::Argument::Value(bytes),
            Content::Buffer(region) => amdil_sim::Argument::Buffer(Window {
                memory: memory(&region.allocation.storage),
                start: region.start,
                len: region.len,
                width: argument.width,
            }),
        };
        let arguments: Vec<_> = arguments.iter().map(convert).collect();
        let sanitizer = *lock(&self.sanitizer);
        let mut fault = lock(&self.fault);
        let run = || amdil_sim::run(&kernel.checked, range, &arguments, sanitizer, limits.compute_units as usize);
        let outcome = clock.charge(|timing| &mut timing.kernel, run);
        let (output, found) = outcome.map_err(|shortage| abandoned(kernel, shortage))?;
        crate::show(&output);
        *fault = fault.take().or(found);
        Ok(())
    }

    #[cfg(feature = "amd")]
    pub fn execute(
        &self,
        executable: &amdil_core::amd::vliw::Executable,
        dispatch: &amdil_sim::vliw::Dispatch,
        clock: &Clock,
    ) -> Result<(), amdil_sim::vliw::Stop> {
        let (sanitizer, _queue) = (*lock(&self.sanitizer), lock(&self.fault));
        clock.charge(|timing| &mut timing.kernel, || amdil_sim::vliw::run(executable, dispatch, sanitizer))
    }

    #[cfg(feature = "amd")]
    pub fn raise(&self, fault: Fault) {
        lock(&self.fault).get_or_insert(fault);
    }

    pub fn finish(&self) -> Result<()> {
        Error::unless_clear(&lock(&self.fault))
    }

    pub fn take_fault(&self) -> Option<Fault> {
        lock(&self.fault).take()
    }

    pub fn launched(&self) -> Vec<Kernel> {
        lock(&self.launched).values().cloned().collect()
    }
}
