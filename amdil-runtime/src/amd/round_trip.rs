//! The `amd-il` and `vliw` routes on a device that is not AMD's: it stands in for a Catalyst driver.
//!
//! A kernel goes into an ELF, and is read back. From there only the bytes of the binary are known, and they
//! are given what a driver would be given: whole allocations, and values of the sizes that the metadata names.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use amdil_core::amd::Chip;
use amdil_core::ir::SlotId;
use amdil_core::lower::{LOG_WORDS, Lowered, RECORD_WORDS};
use amdil_core::types::Type;
use amdil_sim::vliw::Stop;

use super::Binary;
use super::dispatch::MachineCode;
use crate::binding::{self, Given, Launch};
use crate::buffer::Region;
use crate::launch::{Argument, Content};
use crate::{Buffer, Device, Event, Kernel, Limits, Module, Result, Route, Target, lock};

/// Launches here are never queued behind one another, so one number serves all kernels.
const KERNEL_ID: u32 = 1;

pub(crate) struct RoundTrip {
    target: Target,
    /// By the address of the checked kernel, which its entry keeps alive.
    kernels: Mutex<HashMap<usize, Arc<Loaded>>>,
}

struct Loaded {
    _original: Kernel,
    lowered: Lowered,
    reading: Reading,
}

/// What was read back from the binary.
enum Reading {
    Il(Kernel),
    Machine(MachineCode),
}

/// What a device with `limits` has when it stands in for `chip`, or is it.
pub(crate) fn narrowed(limits: Limits, chip: Chip) -> Limits {
    Limits {
        group_size: limits.group_size.min(Chip::GROUP_SIZE),
        group: limits.group.map(|size| size.min(Chip::GROUP_SIZE)),
        lds_bytes: limits.lds_bytes.min(Chip::LDS_BYTES),
        buffer_bytes: limits.buffer_bytes.min(if chip.is_64_bit() { u64::MAX } else { Chip::SHORT_REACH }),
        image_size: [1 << 14; 2],
        has_matrix_units: false,
        has_f64: limits.has_f64 && chip.has_doubles(),
        has_64_bit_atomics: limits.has_64_bit_atomics && chip.has_64_bit_atomics(),
        ..limits
    }
}

impl RoundTrip {
    pub fn new(route: Route) -> RoundTrip {
        RoundTrip { target: route.target().expect("it is a route to a driver"), kernels: Mutex::default() }
    }

    fn load(&self, device: &Device, kernel: &Kernel) -> Result<Arc<Loaded>> {
        let mut kernels = lock(&self.kernels);
        if let Some(loaded) = kernels.get(&kernel.identity()) {
            return Ok(loaded.clone());
        }
        let loaded = device.clock().charge(
            |timing| &mut timing.build,
            || {
                let (lowered, code) = kernel.generate(self.target)?;
                let bytes = crate::kernel::binary(&code, self.target)?;
                let reading = match self.target {
                    Target::Vliw(_) => {
                        let binary = Binary::read(&bytes)?;
                        let entry = binary.kernel(None)?;
                        Reading::Machine(MachineCode {
                            executable: entry.executable()?,
                            metadata: entry.metadata,
                            local_bytes: Vec::new(),
                        })
                    }
                    _ => Reading::Il(Module::from_binary(&bytes)?.kernel_with(&code.entry, kernel.group(), &[])?),
                };
                Result::Ok(Arc::new(Loaded { _original: kernel.clone(), lowered, reading }))
            },
        )?;
        Ok(kernels.entry(kernel.identity()).or_insert(loaded).clone())
    }

    /// Runs the launch to its end, since the kernel's own fault record and log are ordinary buffers here.
    pub fn launch(&self, device: &Device, kernel: &Kernel, range: [u32; 3], arguments: &[Argument]) -> Result<Event> {
        let group = kernel.program().group;
        let stopped = |stop| match stop {
            Stop::Refused(problem) => {
                kernel.refused_launch(format!("the simulator stopped its machine code: {problem}"))
            }
            Stop::OutOfMemory(shortage) => crate::simulator::abandoned(kernel, shortage),
        };
        if let Some((_, code)) = kernel.machine_code.as_ref().filter(|(chip, _)| self.target == Target::Vliw(*chip)) {
            if range.iter().zip(group).any(|(items, size)| !items.is_multiple_of(size)) {
                return Err(kernel.refused_launch(format!("machine code runs on whole groups of {:?}", kernel.group())));
            }
            return device.execute(code.as_ref().map_err(Clone::clone)?, group, range, arguments).map_err(stopped);
        }
        let Loaded { lowered, reading, .. } = &*self.load(device, kernel)?;
        let (record, log) = (
            device.allocate::<u32>(RECORD_WORDS, true)?,
            device.allocate::<u32>(if lowered.prints() { LOG_WORDS } else { 0 }, true)?,
        );
        let zeros = |(slot, bytes): (SlotId, usize)| {
            Ok((
                slot,
                match lowered.program.slots[slot.0].element.scalar.bytes() {
                    1 => device.allocate::<u8>(bytes, true)?.into_allocation(),
                    2 => device.allocate::<u16>(bytes / 2, true)?.into_allocation(),
                    4 => device.allocate::<u32>(bytes / 4, true)?.into_allocation(),
                    _ => device.allocate::<u64>(bytes / 8, true)?.into_allocation(),
                },
            ))
        };
        let (zeroed, mut given) = (lowered.zeroed().map(zeros).collect::<Result<HashMap<_, _>>>()?, Vec::new());
        let patience = device.resident_launch(kernel.program().group_size()).1;
        binding::bind(lowered, KERNEL_ID, Launch { range, patience, arguments }, |_, argument| {
            given.push(match argument {
                Given::Buffer(allocation) => Ok(allocation),
                Given::FaultRecord => Ok(record.allocation()),
                Given::Log => Ok(log.allocation()),
                Given::Zeroed(slot) => Ok(&zeroed[&slot]),
                Given::Value(bytes) => Err(bytes.to_vec()),
            });
            Result::Ok(())
        })?;
        let typed = given.iter().zip(reading.types()).map(|(given, ty)| {
            let content = match given {
                Ok(allocation) => Content::Buffer(Region { allocation, start: 0, len: allocation.bytes / ty.bytes() }),
                Err(bytes) => Content::Value(bytes),
            };
            Argument { ty, is_writable: true, width: 0, content }
        });
        let typed: Vec<_> = typed.collect();
        // Where the padding would pass `u32::MAX`, the work-items left out are those that the kernel would end at once.
        let padded = [0, 1, 2].map(|axis| range[axis].checked_next_multiple_of(group[axis]).unwrap_or(u32::MAX));
        let event = match reading {
            Reading::Il(lifted) => {
                crate::launch::check_arguments(device, lifted, &typed)
                    .map_err(|reason| kernel.refused_launch(reason))?;
                device.launch_as_it_is(lifted, padded, &typed)?
            }
            Reading::Machine(code) => device.execute(code, group, padded, &typed).map_err(stopped)?,
        };
        if lowered.prints() {
            crate::show(&lowered.read_log(&words(&log)?));
        }
        let record = words(&record)?;
        if let Some(fault) =
            record.first_chunk().filter(|it| it[0] != 0).and_then(|it| lowered.read_fault(&kernel.checked, it))
        {
            device.raise(fault);
        }
        Ok(event)
    }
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

/// What `buffer` holds, even while the device has a fault.
fn words(buffer: &Buffer<u32>) -> Result<Vec<u32>> {
    let mut words = vec![0; buffer.len()];
    match buffer.device().read(&buffer.allocation().storage, 0, bytemuck::cast_slice_mut(&mut words)) {
        Err(error) if error.fault().is_none() => Err(error),
        _ => Ok(words),
    }
}
