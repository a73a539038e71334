//! The `amd-il` route on a device that is not AMD's: it stands in for a Catalyst driver.
//!
//! A kernel goes to IL, into an ELF, and is read back. From there only the bytes of the binary are known, and they
//! are given what a driver would be given: whole allocations, and values of the sizes that the metadata names.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use amdil_core::amd::Chip;
use amdil_core::ir::SlotId;
use amdil_core::lower::{LOG_WORDS, Lowered, RECORD_WORDS};

use crate::binding::{self, Given, Launch};
use crate::buffer::Region;
use crate::launch::{Argument, Content};
use crate::{Buffer, Device, Event, Kernel, Limits, Module, Result, Target, lock};

/// Launches here are never queued behind one another, so one number serves all kernels.
const KERNEL_ID: u32 = 1;

pub(crate) struct RoundTrip {
    pub chip: Chip,
    /// By the address of the checked kernel, which its entry keeps alive.
    kernels: Mutex<HashMap<usize, Arc<Loaded>>>,
}

struct Loaded {
    _original: Kernel,
    lowered: Lowered,
    lifted: Kernel,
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
    pub fn new(chip: Chip) -> RoundTrip {
        RoundTrip { chip, kernels: Mutex::default() }
    }

    fn load(&self, device: &Device, kernel: &Kernel) -> Result<Arc<Loaded>> {
        let mut kernels = lock(&self.kernels);
        if let Some(loaded) = kernels.get(&kernel.identity()) {
            return Ok(loaded.clone());
        }
        let loaded = device.clock().charge(
            |timing| &mut timing.build,
            || {
                let (lowered, code) = kernel.generate(Target::AmdIl(self.chip))?;
                let module = Module::from_binary(&crate::kernel::binary(&code, Target::AmdIl(self.chip))?)?;
                let lifted = module.kernel_with(&code.entry, kernel.group(), &[])?;
                Result::Ok(Arc::new(Loaded { _original: kernel.clone(), lowered, lifted }))
            },
        )?;
        Ok(kernels.entry(kernel.identity()).or_insert(loaded).clone())
    }

    /// Runs the launch to its end, since the kernel's own fault record and log are ordinary buffers here.
    pub fn launch(&self, device: &Device, kernel: &Kernel, range: [u32; 3], arguments: &[Argument]) -> Result<Event> {
        let Loaded { lowered, lifted, .. } = &*self.load(device, kernel)?;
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
        let typed = given.iter().zip(&lifted.program().parameters).map(|(given, parameter)| {
            let content = match given {
                Ok(allocation) => {
                    Content::Buffer(Region { allocation, start: 0, len: allocation.bytes / parameter.ty.bytes() })
                }
                Err(bytes) => Content::Value(bytes),
            };
            Argument { ty: parameter.ty, is_writable: true, width: 0, content }
        });
        let typed: Vec<_> = typed.collect();
        crate::launch::check_arguments(device, lifted, &typed).map_err(|reason| kernel.refused_launch(reason))?;
        // Where the padding would pass `u32::MAX`, the work-items left out are those that the kernel would end at once.
        let padded = [0, 1, 2]
            .map(|axis| range[axis].checked_next_multiple_of(kernel.program().group[axis]).unwrap_or(u32::MAX));
        let event = device.launch_as_it_is(lifted, padded, &typed)?;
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

/// What `buffer` holds, even while the device has a fault.
fn words(buffer: &Buffer<u32>) -> Result<Vec<u32>> {
    let mut words = vec![0; buffer.len()];
    match buffer.device().read(&buffer.allocation().storage, 0, bytemuck::cast_slice_mut(&mut words)) {
        Err(error) if error.fault().is_none() => Err(error),
        _ => Ok(words),
    }
}
