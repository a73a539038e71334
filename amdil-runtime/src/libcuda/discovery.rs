//! Starting the CUDA driver, finding its devices, and asking what each has.
#![expect(unsafe_code, reason = "this is the driver layer")]

use std::cmp::Reverse;
use std::ffi::{CStr, c_int};
use std::sync::{LazyLock, Mutex, OnceLock};

use amdil_core::targets::{PtxOptions, PtxSupport};

use super::hardware::CudaDevice;
use super::library::{Library, Outcome, Status, call, version_name};
use crate::driver::fork;
use crate::hardware::{DeviceKind, DriverKind, Identity, Way};
use crate::limits::{GPU_REGISTER_BYTES, Limits, MatrixUnits};
use crate::route::Route;
use crate::target::Target;

/// Those of `CUdevice_attribute` that amdil asks for.
#[derive(Clone, Copy)]
enum Attribute {
    GroupSize = 1,
    GroupX = 2,
    GroupY = 3,
    GroupZ = 4,
    DeclaredLdsBytes = 8,
    Multiprocessors = 16,
    IsIntegrated = 18,
    TextureWidth = 22,
    TextureHeight = 23,
    SurfaceWidth = 56,
    SurfaceHeight = 57,
    CapabilityMajor = 75,
    CapabilityMinor = 76,
    HasCooperativeLaunch = 95,
    RequestedLdsBytes = 97,
    HasPools = 115,
}

/// The devices, of which there is at least one, or why there are none.
static FOUND: LazyLock<Result<Vec<CudaDevice>, String>> = LazyLock::new(|| {
    find().inspect_err(|reason| log::info!(target: "amdil", "there is no CUDA device to use: {reason}"))
});

/// Every usable device, best first.
pub(crate) fn devices() -> &'static [CudaDevice] {
    FOUND.as_deref().unwrap_or_default()
}

pub(crate) fn why_no_devices() -> &'static str {
    FOUND.as_ref().err().map_or("", String::as_str)
}

fn find() -> Result<Vec<CudaDevice>, String> {
    const NO_GPU: &str = "NVIDIA's driver finds no GPU; `CUDA_VISIBLE_DEVICES` may hide it";
    if fork::has_happened() {
        return Err("this process was made by `fork` after its parent had used a driver".into());
    }
    let cuda: &'static Library = Box::leak(Box::new(Library::load()?));
    fork::watch();
    let mut count = 0;
    // SAFETY: the second call writes one `int`.
    match unsafe { call!(cuda.cuInit(0)).and_then(|()| call!(cuda.cuDeviceGetCount(&mut count))) } {
        Ok(()) => {}
        Err(Status::NO_DEVICE) => return Err(NO_GPU.into()),
        Err(status) => return Err(format!("NVIDIA's driver does not start ({})", cuda.name_of(status))),
    }
    let mut found = Vec::new();
    let mut last_reason = NO_GPU.to_owned();
    for ordinal in 0..count {
        let unanswered = |status| Err(format!("it answers {}", cuda.name_of(status)));
        match describe(cuda, ordinal).unwrap_or_else(unanswered) {
            Ok(device) => found.push(device),
            Err(reason) => {
                last_reason = format!("CUDA's device {ordinal} is passed over, since {reason}");
                log::warn!(target: "amdil", "{last_reason}");
            }
        }
    }
    found.sort_by_key(|device| (device.is_integrated, Reverse(device.limits.compute_units)));
    if found.is_empty() { Err(last_reason) } else { Ok(found) }
}

/// The device, or why amdil cannot use it.
fn describe(cuda: &'static Library, ordinal: c_int) -> Outcome<Result<CudaDevice, String>> {
    let mut id = 0;
    let mut name = [0u8; 256];
    let mut uuid = [0; 16];
    let mut memory_bytes = 0;
    // SAFETY: each call writes one value of the type that it is given. The name's last byte stays 0.
    unsafe {
        call!(cuda.cuDeviceGet(&mut id, ordinal))?;
        call!(cuda.cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as c_int - 1, id))?;
        call!(cuda.cuDeviceGetUuid_v2(&mut uuid, id))?;
        call!(cuda.cuDeviceTotalMem_v2(&mut memory_bytes, id))?;
    }
    let ask = |attribute: Attribute| {
        let mut value = 0;
        // SAFETY: it writes one `int`.
        unsafe { call!(cuda.cuDeviceGetAttribute(&mut value, attribute as c_int, id)) }?;
        Ok(value.cast_unsigned())
    };

    let capability = 10 * ask(Attribute::CapabilityMajor)? + ask(Attribute::CapabilityMinor)?;
    let lds_bytes = ask(Attribute::RequestedLdsBytes)?.max(ask(Attribute::DeclaredLdsBytes)?).into();
    let ptx = match PtxSupport::under_cuda(capability, cuda.version, lds_bytes) {
        Ok(ptx) => ptx,
        Err(reason) => return Ok(Err(reason)),
    };
    let limits = Limits {
        compute_units: ask(Attribute::Multiprocessors)?,
        group_size: ask(Attribute::GroupSize)?,
        group: [ask(Attribute::GroupX)?, ask(Attribute::GroupY)?, ask(Attribute::GroupZ)?],
        lds_bytes,
        register_bytes: GPU_REGISTER_BYTES,
        argument_bytes: ptx.argument_bytes,
        buffer_bytes: memory_bytes as u64,
        // An image is read as a texture and written as a surface.
        image_size: [
            ask(Attribute::TextureWidth)?.min(ask(Attribute::SurfaceWidth)?),
            ask(Attribute::TextureHeight)?.min(ask(Attribute::SurfaceHeight)?),
        ],
        vector_bytes: 4,
        has_matrix_units: false,
        has_tile_copies: false,
        matrix_units: MatrixUnits::default(),
        has_f64: true,
        has_64_bit_atomics: true,
        has_f32_subnormals: true,
        has_f64_subnormals: true,
        has_f32_fma: true,
        has_exact_f32_division: true,
        has_device_fence: true,
        has_group_progress: true,
    };
    let identity = Identity {
        name: CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().trim().into(),
        kind: DeviceKind::Gpu,
        driver: format!("CUDA {}", version_name(cuda.version)),
        driver_kind: DriverKind::Cuda,
        uuid: Some(uuid),
        amd_name: None,
    };
    let options = PtxOptions::new(ptx.architecture).for_cuda();
    // An older driver cannot record an early start in a graph.
    let target = Target::PtxWith(if cuda.version >= 12_030 { options.starting_early() } else { options });
    Ok(Ok(CudaDevice {
        cuda,
        id,
        identity,
        way: [Way { route: Route::Ptx, target: Some(target) }],
        limits,
        ptx,
        is_integrated: ask(Attribute::IsIntegrated)? != 0,
        has_cooperative_launch: ask(Attribute::HasCooperativeLaunch)? != 0,
        has_pools: ask(Attribute::HasPools)? != 0,
        pool: OnceLock::new(),
        primary: Mutex::default(),
    }))
}
