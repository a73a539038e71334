//! One OpenCL device: what it takes, and its driver's refusals in words.

use std::sync::{Arc, OnceLock};

use amdil_core::targets::PtxSupport;
use opencl3::error_codes;
use opencl3::types::cl_int;

use super::OpenCl;
use super::calls::{Context, Habits, Handle, Outcome};
use crate::argument::Owner;
use crate::driver::{DriverQueue, fork};
use crate::error::{Error, Result};
use crate::hardware::{Hardware, Identity, Way};
use crate::limits::Limits;
use crate::queue::Queue;
use crate::target::Target;

pub(crate) struct OpenClDevice {
    pub(super) identity: Identity,
    pub(super) ways: Vec<Way>,
    /// What it has for OpenCL C.
    pub(super) limits: Limits,
    pub(super) is_nvidias_driver: bool,
    /// Set if its driver takes amdil's PTX.
    pub(super) ptx: Option<PtxSupport>,
    /// A version of OpenCL C after 1.2 that it has, as `-cl-std` spells it.
    pub(super) newer_language: Option<&'static str>,
    pub(super) habits: Habits,
    /// Whether the times of a profiling queue can be believed.
    pub(super) has_true_clock: bool,
    pub(super) id: Handle,
    /// One for the process: a GPU's context takes long to make and holds much of its memory.
    pub(super) context: OnceLock<Outcome<Arc<Context>>>,
}

impl Hardware for OpenClDevice {
    fn identity(&self) -> &Identity {
        &self.identity
    }

    fn ways(&'static self) -> &'static [Way] {
        &self.ways
    }

    fn limits(&self, target: Option<Target>) -> Limits {
        let mut limits = self.limits.clone();
        limits.has_device_fence |= target.is_some_and(Target::has_device_fence);
        match (target.and_then(Target::ptx_options), self.ptx) {
            (Some(options), Some(support)) => limits.by_ptx(options, support),
            _ => limits,
        }
    }

    fn open(&'static self, owner: Owner, target: Option<Target>, spare: Option<Target>) -> Result<Box<dyn Queue>> {
        fork::require_parent(&self.identity)?;
        let failed = |status| self.error("open it", status);
        let context = self.context.get_or_init(|| Context::new(self.id).map(Arc::new)).clone().map_err(failed)?;
        let queue = context.queue(self.id, false).map_err(failed)?;
        let target = target.expect("each of its ways has a target");
        Ok(Box::new(DriverQueue::new(OpenCl::new(self, context, queue), self, owner, target, spare)?))
    }
}

impl OpenClDevice {
    /// The driver's refusal to do `action`, in words.
    pub(super) fn error(&self, action: &str, status: cl_int) -> Error {
        let meaning = match status {
            error_codes::CL_MEM_OBJECT_ALLOCATION_FAILURE
            | error_codes::CL_OUT_OF_HOST_MEMORY
            | error_codes::CL_INVALID_BUFFER_SIZE => return self.identity.shortage(action),
            error_codes::CL_OUT_OF_RESOURCES | error_codes::CL_INVALID_WORK_GROUP_SIZE => {
                "the device ran short of resources or stopped a kernel; try a smaller group or fewer registers"
            }
            error_codes::CL_BUILD_PROGRAM_FAILURE | error_codes::CL_INVALID_BINARY => {
                "it refused the code that amdil wrote; please report this, with the log"
            }
            error_codes::CL_INVALID_OPERATION => "it does not allow that, as for a buffer that the host may not touch",
            _ => "the driver may be broken or the device lost; `AMDIL_DEVICE` chooses another",
        };
        self.identity.refusal(action, format!("{meaning} ({})", error_codes::error_text(status)), Some(status))
    }
}
