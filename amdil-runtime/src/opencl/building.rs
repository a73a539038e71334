//! Having an OpenCL driver build a kernel.

use std::sync::Mutex;

use amdil_core::ir::{Action, Program};
use amdil_core::targets::Payload;

use super::calls::{self, Context, Loadable, Outcome};
use super::hardware::OpenClDevice;
use crate::driver::Build;
use crate::error::Result;

pub(crate) struct Function {
    pub(super) name: String,
    /// A kernel holds its arguments, so only one thread can launch it at a time.
    pub(super) kernel: Mutex<Kernel>,
}

pub(super) struct Kernel {
    pub handle: calls::Kernel,
    /// What each argument was last set to, if it is a value.
    values: Vec<Vec<u8>>,
}

impl Kernel {
    /// Lengths and ranges seldom change between launches, and each call into the driver costs.
    pub fn set_value(&mut self, position: usize, bytes: &[u8]) -> Outcome<()> {
        let last = &mut self.values[position];
        if last != bytes {
            last.clear();
            self.handle.set_value(position, bytes)?;
            last.extend_from_slice(bytes);
        }
        Ok(())
    }
}

/// The options with which a driver builds OpenCL C.
fn source_options(device: &OpenClDevice, program: &Program) -> String {
    // Version 1.2 is the best trodden. But it has no fence between groups, and in it PoCL 7 has no image stores.
    let has_images = program.parameters.iter().any(|parameter| parameter.passing.is_image());
    let needs_newer = has_images || program.any(|action| matches!(action, Action::Fence));
    let language = device.newer_language.filter(|_| needs_newer).unwrap_or("CL1.2");
    let division = if device.limits.has_exact_f32_division { " -cl-fp32-correctly-rounded-divide-sqrt" } else { "" };
    format!("-w -cl-std={language}{division}")
}

pub(super) fn build(device: &OpenClDevice, context: &Context, request: Build) -> Result<(Function, String)> {
    let program = &request.lowered.program;
    let attempt = |loadable: Loadable, options: &str| context.build(device.id, loadable, options, request.entry);
    let (built, log) = match request.payload {
        Payload::Text(mut text) => {
            let mut options = String::new();
            if request.wants_report && device.is_nvidias_driver {
                options += " -cl-nv-verbose";
                // A build that the driver finds in its cache has no log, so the text is made new.
                text += &format!("// {:?}\n", std::time::SystemTime::now());
            }
            match request.target.ptx_options() {
                // NVIDIA's driver takes PTX as a binary, which it reads as a C string.
                Some(_) => attempt(Loadable::Binary((text + "\0").as_bytes()), &options),
                None => attempt(Loadable::Source(&text), &(source_options(device, program) + &options)),
            }
        }
        Payload::Binary { bytes, option } => {
            let with_option = option.map(|option| attempt(Loadable::Binary(&bytes), option));
            with_option.filter(|(built, _)| built.is_ok()).unwrap_or_else(|| attempt(Loadable::Binary(&bytes), ""))
        }
    };
    let action = format!("build kernel `{}`", program.name);
    let handle = built.map_err(|status| device.error(&action, status).with_log(&log))?;
    let kernel = Kernel { handle, values: vec![Vec::new(); request.lowered.arguments.len()] };
    Ok((Function { name: program.name.clone(), kernel: Mutex::new(kernel) }, log))
}
