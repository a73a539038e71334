//! The OpenCL devices of this machine, found once and ranked.

use std::cmp::Reverse;
use std::sync::{Arc, LazyLock, OnceLock};

use amdil_core::targets::{HOPPER, HOPPER_LDS_BYTES};
use opencl3::device::{self, Device};
use opencl3::error_codes::{self, ClError};
use opencl3::platform::Platform;
use opencl3::types::cl_int;

use super::driver::{Context, Handle, Outcome};
use crate::{DeviceKind, Error, Limits, Result, Route, Target};

const NVIDIA: u32 = 0x10de;

/// A CPU driver keeps a group's registers on one thread's stack, several times over, and dies when that is full.
const CPU_REGISTER_BYTES: u64 = 3 << 19;
/// A GPU spills what does not fit. This only refuses what no driver could.
const GPU_REGISTER_BYTES: u64 = 64 << 20;

pub(crate) struct Hardware {
    pub name: String,
    pub driver: String,
    pub kind: DeviceKind,
    pub limits: Limits,
    pub takes_ptx: bool,
    /// NVIDIA's compute capability, such as 90.
    architecture: u32,
    /// The form of OpenCL C that its driver needs.
    portable_target: Target,
    /// Set if its driver is AMD's Catalyst. Later drivers call their devices `gfx803` and the like.
    #[cfg(feature = "amd")]
    pub chip: Option<crate::Chip>,
    shares_host_memory: bool,
    pub(super) id: Handle,
    /// One for the process: a GPU's context takes long to make and holds much of its memory.
    context: OnceLock<Outcome<Arc<Context>>>,
}

/// Every usable device, best first. A platform or device that fails to answer is passed over.
pub(crate) fn hardware() -> &'static [Hardware] {
    static FOUND: LazyLock<Vec<Hardware>> = LazyLock::new(|| {
        let unanswered = |error: &ClError| log::info!(target: "amdil", "there is no OpenCL driver to use: {error}");
        let platforms = opencl3::platform::get_platforms().inspect_err(unanswered).unwrap_or_default();
        let ids =
            platforms.iter().flat_map(|platform| platform.get_devices(device::CL_DEVICE_TYPE_ALL).unwrap_or_default());
        let passed_over =
            |error: &ClError| log::warn!(target: "amdil", "a device is passed over, since it answers {error}");
        let mut found: Vec<_> =
            ids.filter_map(|id| describe(Device::new(id)).inspect_err(passed_over).ok().flatten()).collect();
        found.sort_by_key(|it| (it.kind != DeviceKind::Gpu, it.shares_host_memory, Reverse(it.limits.compute_units)));
        found
    });
    &FOUND
}

fn describe(device: Device) -> Result<Option<Hardware>, ClError> {
    let version = device.version()?;
    let is_too_old = ["OpenCL 1.0", "OpenCL 1.1"].iter().any(|old| version.starts_with(old));
    if is_too_old || !device.available()? || !device.compiler_available()? {
        let reason = if is_too_old { "is older than OpenCL 1.2" } else { "is not available, or has no compiler" };
        log::warn!(target: "amdil", "{} is passed over, since it {reason}", device.name()?);
        return Ok(None);
    }
    let is_cpu = device.dev_type()? & device::CL_DEVICE_TYPE_CPU != 0;
    let (extensions, singles, axes) = (device.extensions()?, device.single_fp_config()?, device.max_work_item_sizes()?);
    let has = |wanted: &str| extensions.split_whitespace().any(|extension| extension == wanted);
    let narrow = |size: usize| size.try_into().unwrap_or(u32::MAX);
    // Other drivers reach NVIDIA's chips too, but only NVIDIA's own has this extension and loads PTX.
    let takes_ptx = device.vendor_id()? == NVIDIA && has("cl_nv_compiler_options") && device.address_bits()? == 64;
    let (platform, name) = (Platform::new(device.platform()?).name()?, device.name()?.trim().to_owned());
    let is_pocl = platform == "Portable Computing Language";
    Ok(Some(Hardware {
        #[cfg(feature = "amd")]
        chip: (format!("{name}{}", if device.address_bits()? == 64 { "64" } else { "" }).parse().ok())
            .filter(|_| platform == "AMD Accelerated Parallel Processing"),
        name,
        driver: format!("{} {}", platform.trim(), device.driver_version()?.trim()),
        kind: if is_cpu { DeviceKind::Cpu } else { DeviceKind::Gpu },
        limits: Limits {
            compute_units: device.max_compute_units()?,
            group_size: narrow(device.max_work_group_size()?),
            group: [0, 1, 2].map(|axis| axes.get(axis).map_or(1, |&size| narrow(size))),
            lds_bytes: device.local_mem_size()?,
            register_bytes: if is_cpu { CPU_REGISTER_BYTES } else { GPU_REGISTER_BYTES },
            argument_bytes: device.max_parameter_size()? as u64,
            buffer_bytes: device.max_mem_alloc_size()?,
            image_size: match device.image_support()? {
                true => [device.image2d_max_width()?, device.image2d_max_height()?].map(narrow),
                false => [0; 2],
            },
            vector_bytes: 4 * device.native_vector_width_float()?,
            has_matrix_units: false,
            has_f64: has("cl_khr_fp64"),
            has_64_bit_atomics: has("cl_khr_int64_base_atomics") && has("cl_khr_int64_extended_atomics"),
            has_f32_subnormals: singles & device::CL_FP_DENORM != 0,
            has_exact_f32_division: singles & device::CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT != 0,
        },
        takes_ptx,
        architecture: if takes_ptx {
            10 * device.compute_capability_major_nv()? + device.compute_capability_minor_nv()?
        } else {
            0
        },
        portable_target: if is_cpu && is_pocl { Target::PoclC } else { Target::OpenClC },
        shares_host_memory: device.host_unified_memory().unwrap_or(false),
        id: Handle(device.id()),
        context: OnceLock::new(),
    }))
}

impl Hardware {
    /// The routes that it takes unasked, its default first.
    pub fn routes(&self) -> &'static [Route] {
        if self.takes_ptx { &[Route::Ptx, Route::OpenClC] } else { &[Route::OpenClC] }
    }

    /// What its driver is given on `route`. One that stands in for an AMD chip is given what it takes by default.
    pub fn target(&self, route: Route) -> Target {
        match route {
            #[cfg(feature = "amd")]
            Route::AmdIl(chip) if self.chip == Some(chip) => Target::AmdIl(chip),
            #[cfg(feature = "amd")]
            Route::Vliw(chip) => Target::Vliw(chip),
            _ if self.takes_ptx && route != Route::OpenClC => Target::PtxFor(self.architecture),
            _ => self.portable_target,
        }
    }

    pub fn limits_for(&self, target: Target) -> Limits {
        match target {
            Target::PtxFor(HOPPER) => {
                Limits { lds_bytes: HOPPER_LDS_BYTES, has_matrix_units: true, ..self.limits.clone() }
            }
            _ => self.limits.clone(),
        }
    }

    pub(super) fn context(&self) -> Result<Arc<Context>> {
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
