//! A kernel built for one device: making it, and binding a launch's arguments to it.

use std::sync::Mutex;

use amdil_core::ir::{Input, SlotId};
use amdil_core::lower::{self, Lowered};
use amdil_core::targets::Target;
use amdil_core::types::Scalar;

use super::driver::{self, Memory, Outcome, Queue};
use super::{Hardware, memory};
use crate::launch::{Argument, Content};
use crate::{Error, Kernel, Result, lock};

pub(super) struct Built {
    pub lowered: Lowered,
    /// Locked from the first argument set until the launch is queued.
    handle: Mutex<Bound>,
}

/// The driver's kernel, and the value that each argument was last set to.
struct Bound {
    kernel: driver::Kernel,
    values: Vec<Vec<u8>>,
}

impl Bound {
    /// Lengths and ranges seldom change between launches, and each call into the driver costs.
    fn set_value(&mut self, position: usize, bytes: &[u8]) -> Outcome<()> {
        let last = &mut self.values[position];
        if last != bytes {
            last.clear();
            self.kernel.set_value(position, bytes)?;
            last.extend_from_slice(bytes);
        }
        Ok(())
    }
}

fn argument_bytes(lowered: &Lowered) -> u64 {
    let sizes = lowered.arguments.iter().map(|argument| match argument {
        lower::Argument::Value(lanes, _) => lanes.ty().bytes() as u64,
        _ => size_of::<u64>() as u64,
    });
    sizes.fold(0, |end, size| end.next_multiple_of(size) + size)
}

impl Built {
    /// Builds `kernel`. A fault in it writes `id` to `record`.
    pub fn new(hardware: &Hardware, target: Target, kernel: &Kernel, id: u32, record: &Memory) -> Result<Built> {
        let (lowered, code) = kernel.generate(target)?;
        if let Some(reason) = hardware.limits.refusal(&lowered.program, argument_bytes(&lowered)) {
            return Err(kernel.unsupported(&hardware.name, reason));
        }
        let is_binary = target == Target::Ptx;
        let options = match (is_binary, hardware.limits.has_exact_f32_division) {
            (true, _) => "",
            (false, true) => "-w -cl-std=CL1.2 -cl-fp32-correctly-rounded-divide-sqrt",
            (false, false) => "-w -cl-std=CL1.2",
        };
        let action = format!("build kernel `{}`", kernel.name());
        let built = hardware.context()?.build(hardware.id, &code.text(), is_binary, options, &code.entry);
        let mut handle = built.map_err(|(status, log)| match hardware.error(&action, status) {
            Error::Driver { device, action, reason } => {
                Error::Driver { device, action, reason: format!("{reason}\n{log}") }
            }
            other => other,
        })?;
        for (position, argument) in lowered.arguments.iter().enumerate() {
            match argument {
                lower::Argument::FaultRecord(_) => handle.set_memory(position, record),
                lower::Argument::Value(_, Input::KernelId) => handle.set_value(position, &id.to_ne_bytes()),
                _ => Ok(()),
            }
            .map_err(|status| hardware.error(&action, status))?;
        }
        let values = vec![Vec::new(); lowered.arguments.len()];
        Ok(Built { lowered, handle: Mutex::new(Bound { kernel: handle, values }) })
    }

    /// Binds `arguments`, which suit the kernel, and queues it over a range that is not empty. A kernel
    /// that prints needs a `log`.
    pub fn launch(
        &self,
        queue: &Queue,
        range: [u32; 3],
        arguments: &[Argument],
        log: Option<&Memory>,
        is_timed: bool,
    ) -> Outcome<Option<driver::Event>> {
        let program = &self.lowered.program;
        let region = |slot: SlotId| {
            arguments.iter().filter_map(Argument::region).nth(slot.0).expect("arguments match parameters")
        };
        let mut handle = lock(&self.handle);
        for (position, argument) in self.lowered.arguments.iter().enumerate() {
            match *argument {
                lower::Argument::Buffer(slot, _) => {
                    handle.kernel.set_memory(position, memory(&region(slot).allocation.storage))?
                }
                lower::Argument::Value(_, Input::Start(slot)) => {
                    handle.set_value(position, &(region(slot).start as u64).to_ne_bytes())?
                }
                lower::Argument::Value(_, Input::Len64(slot)) => {
                    handle.set_value(position, &(region(slot).len as u64).to_ne_bytes())?
                }
                lower::Argument::Value(_, Input::Range) => {
                    handle.set_value(position, bytemuck::bytes_of(&[range[0], range[1], range[2], 0]))?;
                }
                lower::Argument::Value(_, Input::Value(parameter)) => match arguments[parameter].content {
                    Content::Value(bools) if program.parameters[parameter].ty.scalar == Scalar::Bool => {
                        let words: Vec<u32> = bools.iter().map(|&byte| byte.into()).collect();
                        handle.set_value(position, bytemuck::cast_slice(&words))?;
                    }
                    Content::Value(bytes) => handle.set_value(position, bytes)?,
                    Content::Buffer(_) => unreachable!("arguments match parameters"),
                },
                lower::Argument::Log(_) => log.map_or(Ok(()), |log| handle.kernel.set_memory(position, log))?,
                lower::Argument::Value(..) | lower::Argument::FaultRecord(_) => {}
            }
        }
        let local = program.group.map(|size| size as usize);
        let global = [0, 1, 2].map(|axis| (range[axis] as usize).next_multiple_of(local[axis]));
        queue.launch(&mut handle.kernel, &global[..program.dimensions], &local[..program.dimensions], is_timed)
    }
}
