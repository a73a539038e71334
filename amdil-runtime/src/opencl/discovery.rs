//! Finding the OpenCL devices of this machine, asking what each has, and ranking them.
//!
//! All that amdil believes of a vendor or a driver without being told is decided here.

use std::cmp::Reverse;
use std::sync::{LazyLock, OnceLock};

use amdil_core::ir::WAVE_SIZE;
use amdil_core::targets::{PtxOptions, PtxSupport};
use opencl3::device::{self, Device};
use opencl3::error_codes::ClError;
use opencl3::platform::Platform;

use super::calls::{Habits, Handle};
use super::hardware::OpenClDevice;
use crate::driver::fork;
use crate::hardware::{DeviceKind, DriverKind, Identity, Way};
use crate::limits::{GPU_REGISTER_BYTES, Limits, MatrixUnits};
use crate::route::Route;
use crate::target::Target;

// PCI's numbers for the vendors.
const AMD: u32 = 0x1002;
const INTEL: u32 = 0x8086;
const NVIDIA: u32 = 0x10de;

/// AMD's drivers report 256 as the largest group. This query gives what a kernel that declares its group may have.
const CL_DEVICE_MAX_WORK_GROUP_SIZE_AMD: u32 = 0x4031;

/// A CPU driver keeps a group's registers on one thread's stack, several times over, and dies when that is full.
const CPU_REGISTER_BYTES: u64 = 3 << 19;

/// What a device is. The better comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Class {
    DiscreteGpu,
    IntegratedGpu,
    Cpu,
    /// An FPGA, a DSP or the like, on which a kernel may take hours to build.
    Accelerator,
    /// A CPU that plays an accelerator, as in Intel's tools for FPGAs.
    Emulator,
}

/// Every usable device, best first. A platform or device that fails to answer is passed over.
pub(crate) fn devices() -> &'static [OpenClDevice] {
    static FOUND: LazyLock<Vec<OpenClDevice>> = LazyLock::new(find);
    &FOUND
}

fn find() -> Vec<OpenClDevice> {
    if fork::has_happened() {
        return Vec::new();
    }
    fork::watch();
    let platforms = opencl3::platform::get_platforms().unwrap_or_else(|error| {
        log::info!(target: "amdil", "there is no OpenCL driver to use: {error}");
        Vec::new()
    });
    let mut found = Vec::new();
    for platform in platforms {
        for id in platform.get_devices(device::CL_DEVICE_TYPE_ALL).unwrap_or_default() {
            match Answers::of(Device::new(id)).and_then(Answers::describe) {
                Ok(Some(usable)) => found.push(usable),
                Ok(None) => {}
                Err(error) => log::warn!(target: "amdil", "a device is passed over, since it answers {error}"),
            }
        }
    }
    found.sort_by_key(|(class, device)| (*class, Reverse(device.limits.compute_units)));
    found.into_iter().map(|(_, device)| device).collect()
}

/// A device, and those of its answers that several decisions need.
struct Answers {
    device: Device,
    name: String,
    platform: String,
    vendor: u32,
    extensions: String,
}

fn narrow(size: usize) -> u32 {
    size.try_into().unwrap_or(u32::MAX)
}

impl Answers {
    fn of(device: Device) -> Result<Answers, ClError> {
        Ok(Answers {
            name: device.name()?.trim().to_owned(),
            platform: Platform::new(device.platform()?).name()?.trim().to_owned(),
            vendor: device.vendor_id()?,
            extensions: device.extensions()?,
            device,
        })
    }

    fn has_extension(&self, wanted: &str) -> bool {
        self.extensions.split_whitespace().any(|extension| extension == wanted)
    }

    /// Other drivers reach NVIDIA's chips too, but only NVIDIA's own has this extension.
    fn is_nvidias_driver(&self) -> bool {
        self.vendor == NVIDIA && self.has_extension("cl_nv_compiler_options")
    }

    fn describe(self) -> Result<Option<(Class, OpenClDevice)>, ClError> {
        if let Some(reason) = self.objection()? {
            log::warn!(target: "amdil", "{} is passed over, since it {reason}", self.name);
            return Ok(None);
        }
        let class = self.class()?;
        let is_cpu = matches!(class, Class::Cpu | Class::Emulator);
        let is_apples = self.platform == "Apple";
        let newer_language = self.language_with_fence();
        let ptx = self.ptx_support()?;
        let mut ways = Vec::new();
        if let Some(support) = ptx {
            ways.push(Way { route: Route::Ptx, target: Some(Target::PtxWith(PtxOptions::new(support.architecture))) });
        }
        let portable = match self.platform.as_str() {
            "Portable Computing Language" if is_cpu => Target::PoclC,
            platform if is_cpu && platform.starts_with("Intel") => Target::IntelCpuC,
            _ => Target::OpenClC,
        };
        let targets: &[_] = match portable {
            Target::OpenClC if self.has_waves_as_sub_groups() => &[Target::SubGroupC, portable],
            // It can take minutes to build a kernel 32 lanes wide, so that is left to those who ask.
            Target::IntelCpuC if self.has_waves_as_sub_groups() => &[portable, Target::IntelCpuSubGroupC],
            // PoCL makes its sub-groups of the barriers that it cannot be trusted with.
            _ => &[portable],
        };
        for &target in targets {
            ways.push(Way { route: Route::OpenClC, target: Some(target) });
        }
        let device = OpenClDevice {
            identity: Identity {
                name: self.name.clone(),
                kind: if is_cpu { DeviceKind::Cpu } else { DeviceKind::Gpu },
                driver: format!("{} {}", self.platform, self.device.driver_version()?.trim()),
                driver_kind: DriverKind::OpenCl,
                uuid: self.uuid(),
                amd_name: self.amd_name()?,
            },
            ways,
            limits: self.limits(is_cpu, newer_language.is_some())?,
            is_nvidias_driver: self.is_nvidias_driver(),
            ptx,
            newer_language,
            habits: Habits { allocates_on_host: is_cpu, can_fill: !is_apples, needs_flush: !self.is_nvidias_driver() },
            // On Apple silicon the times are in ticks of about 42 ns, where OpenCL says nanoseconds.
            has_true_clock: !is_apples,
            id: Handle(self.device.id()),
            context: OnceLock::new(),
        };
        Ok(Some((class, device)))
    }

    /// Why amdil cannot use it, if it cannot.
    fn objection(&self) -> Result<Option<&'static str>, ClError> {
        let version = self.device.version()?;
        if version.starts_with("OpenCL 1.0") || version.starts_with("OpenCL 1.1") {
            return Ok(Some("is older than OpenCL 1.2"));
        }
        let is_ready = self.device.available()? && self.device.compiler_available()?;
        Ok((!is_ready).then_some("is not available, or has no compiler"))
    }

    fn class(&self) -> Result<Class, ClError> {
        let types = self.device.dev_type()?;
        Ok(if types & device::CL_DEVICE_TYPE_CPU != 0 {
            Class::Cpu
        } else if types & device::CL_DEVICE_TYPE_GPU == 0 {
            if self.name.contains("Emulation") { Class::Emulator } else { Class::Accelerator }
        } else if self.device.host_unified_memory().unwrap_or(false) {
            Class::IntegratedGpu
        } else {
            Class::DiscreteGpu
        })
    }

    /// The version of OpenCL C, as `-cl-std` spells it, in which the device has a fence between groups.
    fn language_with_fence(&self) -> Option<&'static str> {
        // A driver older than OpenCL 3.0 does not know the question.
        let features = self.device.opencl_c_features().unwrap_or_default();
        let has_feature = |wanted: &str| {
            features.iter().any(|feature| feature.name.split(|&byte| byte == 0).next() == Some(wanted.as_bytes()))
        };
        if has_feature("__opencl_c_atomic_scope_device") && has_feature("__opencl_c_atomic_order_acq_rel") {
            return Some("CL3.0");
        }
        let version = self.device.opencl_c_version().unwrap_or_default();
        version.starts_with("OpenCL C 2.").then_some("CL2.0")
    }

    fn limits(&self, is_cpu: bool, has_standard_fence: bool) -> Result<Limits, ClError> {
        let device = &self.device;
        let singles = device.single_fp_config()?;
        let axes = device.max_work_item_sizes()?;
        let is_x86 = is_cpu && cfg!(any(target_arch = "x86", target_arch = "x86_64"));
        Ok(Limits {
            compute_units: device.max_compute_units()?,
            group_size: self.group_size()?,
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
            has_tile_copies: false,
            matrix_units: MatrixUnits::default(),
            has_f64: self.has_extension("cl_khr_fp64"),
            has_64_bit_atomics: self.has_extension("cl_khr_int64_base_atomics")
                && self.has_extension("cl_khr_int64_extended_atomics"),
            has_f32_subnormals: singles & device::CL_FP_DENORM != 0,
            has_f64_subnormals: true,
            has_f32_fma: true,
            has_exact_f32_division: singles & device::CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT != 0,
            // The OpenCL C target says what serves as the fence in each case.
            has_device_fence: has_standard_fence || self.is_nvidias_driver() || is_x86,
            has_group_progress: self.has_group_progress(is_cpu),
        })
    }

    fn group_size(&self) -> Result<u32, ClError> {
        let reported = self.device.max_work_group_size()?;
        if !self.has_extension("cl_amd_device_attribute_query") {
            return Ok(narrow(reported));
        }
        // Catalyst has the extension, but not this query.
        let answer = self.device.get_data(CL_DEVICE_MAX_WORK_GROUP_SIZE_AMD).unwrap_or_default();
        Ok(narrow(answer.try_into().map_or(reported, usize::from_ne_bytes)))
    }

    /// OpenCL promises nothing here. Sorensen and others (OOPSLA 2021) found that started groups keep running on the
    /// GPUs of these three vendors, and that they may not on Apple's and ARM's. A CPU gives each group a thread, but
    /// llvmpipe leaves any loop after 65,535 rounds, a wait too.
    fn has_group_progress(&self, is_cpu: bool) -> bool {
        if is_cpu { !self.name.starts_with("llvmpipe") } else { [AMD, INTEL, NVIDIA].contains(&self.vendor) }
    }

    fn ptx_support(&self) -> Result<Option<PtxSupport>, ClError> {
        if !self.is_nvidias_driver() || self.device.address_bits()? != 64 {
            return Ok(None);
        }
        let capability = 10 * self.device.compute_capability_major_nv()? + self.device.compute_capability_minor_nv()?;
        let version = self.device.driver_version()?;
        let release = version.trim().split('.').next().and_then(|release| release.parse().ok());
        let support = match release {
            Some(release) => PtxSupport::of(capability, release),
            None => Err(format!("its driver gives its version as `{version}`")),
        };
        if let Err(reason) = &support {
            log::warn!(target: "amdil", "{} is given OpenCL C in place of PTX, since {reason}", self.name);
        }
        Ok(support.ok())
    }

    fn uuid(&self) -> Option<[u8; 16]> {
        let answer = self.device.get_data(device::CL_DEVICE_UUID_KHR).ok()?;
        answer.try_into().ok()
    }

    fn has_waves_as_sub_groups(&self) -> bool {
        const SUB_GROUP_SIZES_INTEL: u32 = 0x4108;
        let extensions = self.device.extensions().unwrap_or_default();
        let has = |wanted| extensions.split(' ').any(|extension| extension == wanted);
        let sizes = || self.device.get_data(SUB_GROUP_SIZES_INTEL).unwrap_or_default();
        has("cl_intel_subgroups")
            && has("cl_intel_required_subgroup_size")
            && sizes().as_chunks().0.contains(&(WAVE_SIZE as usize).to_ne_bytes())
    }

    /// Catalyst calls a device by its chip. Later drivers call theirs `gfx803` and the like.
    fn amd_name(&self) -> Result<Option<String>, ClError> {
        if self.platform != "AMD Accelerated Parallel Processing" {
            return Ok(None);
        }
        let suffix = if self.device.address_bits()? == 64 { "64" } else { "" };
        Ok(Some(format!("{}{suffix}", self.name)))
    }
}
