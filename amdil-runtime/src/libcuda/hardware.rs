//! One CUDA device: what it takes, and its driver's refusals in words.

use std::ffi::c_int;
use std::sync::{Arc, Mutex, OnceLock};

use amdil_core::targets::PtxSupport;

use super::Cuda;
use super::context::Context;
use super::library::{Handle, Library, Status};
use crate::argument::Owner;
use crate::driver::{DriverQueue, fork};
use crate::error::{Error, Result};
use crate::hardware::{Hardware, Identity, Way};
use crate::limits::Limits;
use crate::queue::Queue;
use crate::target::Target;

pub(crate) struct CudaDevice {
    pub(super) cuda: &'static Library,
    /// Its `CUdevice`.
    pub(super) id: c_int,
    pub(super) identity: Identity,
    pub(super) way: [Way; 1],
    /// What it has, but for the matrix units.
    pub(super) limits: Limits,
    pub(super) ptx: PtxSupport,
    pub(super) is_integrated: bool,
    pub(super) has_cooperative_launch: bool,
    pub(super) has_pools: bool,
    /// The pool of all amdil's buffers on it, if one could be made.
    pub(super) pool: OnceLock<Option<Handle>>,
    /// The context that it shares with CUDA's own libraries. Once retained, it is kept for the process.
    pub(super) primary: Mutex<Option<Arc<Context>>>,
}

impl Hardware for CudaDevice {
    fn identity(&self) -> &Identity {
        &self.identity
    }

    fn ways(&'static self) -> &'static [Way] {
        &self.way
    }

    fn limits(&self, target: Option<Target>) -> Limits {
        match target.and_then(Target::ptx_options) {
            Some(options) => self.limits.clone().by_ptx(options, self.ptx),
            None => self.limits.clone(),
        }
    }

    fn open(&'static self, owner: Owner, target: Option<Target>, spare: Option<Target>) -> Result<Box<dyn Queue>> {
        fork::require_parent(&self.identity)?;
        let driver = Cuda::open(Context::primary(self)?)?;
        let target = target.expect("its way has a target");
        Ok(Box::new(DriverQueue::new(driver, self, owner, target, spare)?))
    }
}

impl CudaDevice {
    /// The driver's refusal to do `action`, in words.
    pub(super) fn error(&self, action: &str, status: Status) -> Error {
        if let Err(error) = fork::require_parent(&self.identity) {
            return error;
        }
        if status == Status::OTHER_THREAD {
            let reason =
                "this `Device` works in another thread's per-thread stream; `cuda::on_stream` gives one for this";
            return self.identity.refusal(action, reason, None);
        }
        let meaning = match status.0 {
            2 => return self.identity.shortage(action),
            46 => "the GPU is taken by another process, or set to allow none",
            201 | 400 | 709 => "its context or stream has been destroyed, or was never one",
            200 | 218 | 222 => "it refused the code that amdil wrote; please report this, with the log",
            221 | 223 => "its PTX compiler is not installed, or `CUDA_DISABLE_PTX_JIT` has turned it off",
            701 => "the device ran short of resources; try a smaller group or fewer registers",
            214 | 700 | 702 | 710 | 714..=719 => {
                "a kernel has crashed or been stopped, and that spoils the whole context for the rest of the process. \
                 It may be another library's, or one with `.unchecked` or `RAW`; compute-sanitizer finds which"
            }
            900..=908 => "a stream is being captured, or its capture has failed",
            _ => "the driver may be broken or the device lost; `AMDIL_DRIVER` and `AMDIL_DEVICE` choose another",
        };
        self.identity.refusal(action, format!("{meaning} ({})", self.cuda.name_of(status)), Some(status.0))
    }
}
