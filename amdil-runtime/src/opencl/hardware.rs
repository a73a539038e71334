//! One OpenCL device: what it takes, and its driver's refusals in words.

use std::sync::{Arc, OnceLock};

use amdil_core::targets::{HOPPER, PtxSupport};
use opencl3::error_codes;
use opencl3::types::cl_int;

use super::driver::{Context, Habits, Handle, Outcome};
use super::fork;
use crate::{DeviceKind, Error, Limits, Result, Route, Target};

pub(crate) struct Hardware {
    pub name: String,
    pub driver: String,
    pub kind: DeviceKind,
    pub limits: Limits,
    pub is_nvidias_driver: bool,
    /// Set if its driver takes amdil's PTX.
    pub(super) ptx: Option<PtxSupport>,
    /// The form of OpenCL C that its driver needs.
    pub(super) portable_target: Target,
    /// A version of OpenCL C after 1.2 that it has, as `-cl-std` spells it.
    pub(super) newer_language: Option<&'static str>,
    pub(super) habits: Habits,
    /// Whether the times of a profiling queue can be believed.
    pub(super) has_true_clock: bool,
    /// Set if its driver is AMD's Catalyst.
    #[cfg(feature = "amd")]
    pub chip: Option<crate::Chip>,
    pub(super) id: Handle,
    /// One for the process: a GPU's context takes long to make and holds much of its memory.
    pub(super) context: OnceLock<Outcome<Arc<Context>>>,
}

impl Hardware {
    /// The routes that it takes unasked, its default first.
    pub fn routes(&self) -> &'static [Route] {
        if self.ptx.is_some() { &[Route::Ptx, Route::OpenClC] } else { &[Route::OpenClC] }
    }

    /// What its driver is given on `route`. One that stands in for an AMD chip is given what it takes by default.
    pub fn target(&self, route: Route) -> Target {
        match route {
            #[cfg(feature = "amd")]
            Route::AmdIl(chip) if self.chip == Some(chip) => Target::AmdIl(chip),
            #[cfg(feature = "amd")]
            Route::Vliw(chip) => Target::Vliw(chip),
            Route::OpenClC => self.portable_target,
            _ => self.ptx.map_or(self.portable_target, |ptx| Target::PtxFor(ptx.architecture)),
        }
    }

    pub fn limits_for(&self, target: Target) -> Limits {
        match (target, self.ptx) {
            (Target::PtxFor(_), Some(ptx)) => Limits {
                lds_bytes: ptx.lds_bytes,
                argument_bytes: ptx.argument_bytes.min(self.limits.argument_bytes),
                has_matrix_units: ptx.architecture == HOPPER,
                ..self.limits.clone()
            },
            #[cfg(feature = "amd")]
            (Target::AmdIl(_) | Target::Vliw(_), _) => Limits { has_device_fence: true, ..self.limits.clone() },
            _ => self.limits.clone(),
        }
    }

    /// Fails in a child of the process that loaded the driver.
    pub(super) fn require_own_process(&self) -> Result<()> {
        if fork::has_happened() {
            return Err(Error::Driver {
                device: self.name.clone(),
                action: "be used".into(),
                reason: fork::ADVICE.into(),
            });
        }
        Ok(())
    }

    pub(super) fn context(&self) -> Result<Arc<Context>> {
        self.require_own_process()?;
        self.context
            .get_or_init(|| Context::new(self.id).map(Arc::new))
            .clone()
            .map_err(|status| self.error("open it", status))
    }

    /// The driver's refusal to do `action`, in words.
    pub(super) fn error(&self, action: &str, status: cl_int) -> Error {
        let meaning = match status {
            error_codes::CL_MEM_OBJECT_ALLOCATION_FAILURE
            | error_codes::CL_OUT_OF_HOST_MEMORY
            | error_codes::CL_INVALID_BUFFER_SIZE => {
                return Error::OutOfMemory(format!(
                    "{} has too little memory to {action}; drop some buffers",
                    self.name
                ));
            }
            error_codes::CL_OUT_OF_RESOURCES | error_codes::CL_INVALID_WORK_GROUP_SIZE => {
                "the device ran short of resources or stopped a kernel; try a smaller group or fewer registers"
            }
            error_codes::CL_BUILD_PROGRAM_FAILURE | error_codes::CL_INVALID_BINARY => {
                "it refused the code that amdil wrote; please report this, with the log"
            }
            error_codes::CL_INVALID_OPERATION => "it does not allow that, as for a buffer that the host may not touch",
            _ => "the driver may be broken or the device lost; `AMDIL_DEVICE` chooses another",
        };
        let reason = format!("{meaning} ({})", error_codes::error_text(status));
        Error::Driver { device: self.name.clone(), action: action.to_owned(), reason }
    }
}
