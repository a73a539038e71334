//! A kernel built for one device: making it, and binding a launch's arguments to it.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Instant;

use amdil_core::ir::{Action, Program, SlotId};
use amdil_core::lower::{self, Lowered};
use amdil_core::targets::Target;

use super::driver::{self, Habits, Loadable, Memory, Outcome, Queue};
use super::{GRANULE, Hardware, OpenCl, memory};
use crate::binding::{self, Given, Launch};
use crate::{Error, Kernel, Result, lock};

pub(super) struct Built {
    pub lowered: Lowered,
    id: u32,
    habits: Habits,
    /// Its GDS and the size of each. Launches share them, as the queue is in order.
    zeroed: HashMap<SlotId, (Memory, usize)>,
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

/// The options with which a driver builds OpenCL C.
fn source_options(hardware: &Hardware, program: &Program) -> String {
    // Version 1.2 is the best trodden. But it has no fence between groups, and in it PoCL 7 has no image stores.
    let has_images = program.parameters.iter().any(|parameter| parameter.passing.is_image());
    let needs_newer = has_images || program.any(|action| matches!(action, Action::Fence));
    let language = hardware.newer_language.filter(|_| needs_newer).unwrap_or("CL1.2");
    let division = if hardware.limits.has_exact_f32_division { " -cl-fp32-correctly-rounded-divide-sqrt" } else { "" };
    format!("-w -cl-std={language}{division}")
}

/// Has the driver build `kernel`. If `is_verbose`, NVIDIA's driver reports in the log what its assembler did.
pub(super) fn build(device: &OpenCl, kernel: &Kernel, is_verbose: bool) -> Result<(Lowered, driver::Kernel, String)> {
    let start = Instant::now();
    let hardware = device.hardware;
    let mut target = device.target;
    let mut built = build_as(device, target, kernel, is_verbose);
    if let (Err(refusal @ Error::Driver { .. }), Some(spare)) = (&built, device.spare_target) {
        log::warn!(target: "amdil", "`{}` is tried as {spare}, since {refusal}", kernel.variant_name());
        // If that fails too, the first refusal is the one that says what is wrong.
        built = build_as(device, spare, kernel, is_verbose).or(built);
        target = spare;
    }
    if built.is_ok() {
        let (name, time) = (kernel.variant_name(), start.elapsed());
        log::debug!(target: "amdil", "built `{name}` for {} as {target} in {time:.1?}", hardware.name);
    }
    built
}

fn build_as(
    &OpenCl { hardware, ref context, .. }: &OpenCl,
    target: Target,
    kernel: &Kernel,
    is_verbose: bool,
) -> Result<(Lowered, driver::Kernel, String)> {
    let (lowered, code) = kernel.generate(target)?;
    if let Some(reason) = hardware.limits_for(target).refusal(&lowered.program, lowered.argument_bytes()) {
        return Err(kernel.unsupported(&hardware.name, reason));
    }
    // A build that the driver finds in its cache has no log, so the text is made new.
    let (text, verbose) = match is_verbose {
        true => (format!("{}// {:?}\n", code.text(), std::time::SystemTime::now()), " -cl-nv-verbose"),
        false => (code.text(), ""),
    };
    let build = |loadable: Loadable, options: &str| context.build(hardware.id, loadable, options, &code.entry);
    let (built, log) = match target {
        // NVIDIA's driver reads PTX as a C string.
        Target::PtxFor(_) => build(Loadable::Binary((text + "\0").as_bytes()), verbose),
        // Late drivers need `-legacy` for such a chip, and early ones do not know the option.
        #[cfg(feature = "amd")]
        Target::AmdIl(chip) | Target::Vliw(chip) => {
            let bytes = crate::kernel::binary(&code, target)?;
            let build = |options| build(Loadable::Binary(&bytes), options);
            chip.has_hsail().then(|| build("-legacy")).filter(|(built, _)| built.is_ok()).unwrap_or_else(|| build(""))
        }
        _ => build(Loadable::Source(&text), &(source_options(hardware, &lowered.program) + verbose)),
    };
    match built.map_err(|status| hardware.error(&format!("build kernel `{}`", kernel.name()), status)) {
        Ok(handle) => Ok((lowered, handle, log)),
        Err(Error::Driver { device, action, reason }) => {
            Err(Error::Driver { device, action, reason: format!("{reason}\n{log}") })
        }
        Err(other) => Err(other),
    }
}

impl Built {
    /// Builds `kernel`. A fault in it writes `id` to the device's record.
    pub fn new(device @ OpenCl { hardware, context, record, .. }: &OpenCl, kernel: &Kernel, id: u32) -> Result<Built> {
        let (lowered, mut handle, _) = build(device, kernel, false)?;
        let action = format!("prepare kernel `{}`", kernel.name());
        let allocate = |(slot, bytes): (SlotId, usize)| {
            let bytes = bytes.next_multiple_of(GRANULE);
            Ok((
                slot,
                (context.allocate(hardware.habits, bytes).map_err(|status| hardware.error(&action, status))?, bytes),
            ))
        };
        let zeroed = lowered.zeroed().map(allocate).collect::<Result<_>>()?;
        if let Some(position) = lowered.arguments.iter().position(|it| matches!(it, lower::Argument::FaultRecord(_))) {
            handle.set_memory(position, record).map_err(|status| hardware.error(&action, status))?;
        }
        let values = vec![Vec::new(); lowered.arguments.len()];
        Ok(Built { lowered, id, habits: hardware.habits, zeroed, handle: Mutex::new(Bound { kernel: handle, values }) })
    }

    /// Binds arguments that suit the kernel, and queues it over a range that is not empty. A kernel
    /// that prints needs a `log`.
    pub fn launch(&self, queue: &Queue, launch: Launch, log: Option<&Memory>) -> Outcome<Option<driver::Event>> {
        let program = &self.lowered.program;
        let mut handle = lock(&self.handle);
        binding::bind(&self.lowered, self.id, launch, |position, given| match given {
            Given::Buffer(allocation) => handle.kernel.set_memory(position, memory(&allocation.storage)),
            Given::Value(bytes) => handle.set_value(position, bytes),
            Given::Log => log.map_or(Ok(()), |log| handle.kernel.set_memory(position, log)),
            Given::Zeroed(slot) => {
                let (memory, bytes) = &self.zeroed[&slot];
                queue.zero(self.habits, memory, *bytes).and_then(|()| handle.kernel.set_memory(position, memory))
            }
            Given::FaultRecord => Ok(()),
        })?;
        let local = program.group.map(|size| size as usize);
        let global = [0, 1, 2].map(|axis| (launch.range[axis] as usize).next_multiple_of(local[axis]));
        queue.launch(&mut handle.kernel, &global[..program.dimensions], &local[..program.dimensions])
    }
}
