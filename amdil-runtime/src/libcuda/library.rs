//! The part of the CUDA driver's C interface that amdil calls, all but one function of it in CUDA 11.4.
//!
//! These are amdil's own declarations. So it needs no toolkit, and shares no version or feature with any other crate
//! that the program reaches CUDA through.
#![expect(unsafe_code, reason = "this is the driver layer")]

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::ptr::null_mut;

/// A `CUresult`.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
#[must_use]
pub struct Status(pub c_int);

pub type Outcome<T> = Result<T, Status>;

/// A context, a stream, an event or any other object of the driver's.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct Handle(pub *mut c_void);

// SAFETY: the driver's objects may be used from any thread.
unsafe impl Send for Handle {}
// SAFETY: as above.
unsafe impl Sync for Handle {}

impl Handle {
    pub const NULL: Handle = Handle(null_mut());
}

impl Status {
    pub const SUCCESS: Status = Status(0);
    pub const OUT_OF_MEMORY: Status = Status(2);
    pub const DEINITIALIZED: Status = Status(4);
    pub const NO_DEVICE: Status = Status(100);
    pub const NOT_READY: Status = Status(600);
    pub const COOPERATIVE_LAUNCH_TOO_LARGE: Status = Status(720);
    pub const NOT_SUPPORTED: Status = Status(801);
    pub const CAPTURE_INVALIDATED: Status = Status(901);
    /// amdil's own: a thread asked for the per-thread stream of another.
    pub const OTHER_THREAD: Status = Status(-1);

    pub fn outcome(self) -> Outcome<()> {
        if self == Status::SUCCESS { Ok(()) } else { Err(self) }
    }
}

/// The oldest version of CUDA that has all of these functions, as `cuDriverGetVersion` gives it.
const OLDEST_VERSION: c_int = 11_040;

const FILE: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };

macro_rules! functions {
    ($($name:ident($($parameter:ty),*);)*) => {
        #[expect(non_snake_case, reason = "these are the driver's names")]
        pub struct Library {
            /// Such as 12020 for CUDA 12.2.
            pub version: u32,
            /// It came with CUDA 12.0, as did all else that amdil writes for Hopper.
            pub(super) encode_map: Option<super::map::Encode>,
            /// It came with CUDA 11.8.
            pub(super) launch_with_attributes: Option<super::function::LaunchWithAttributes>,
            $(pub $name: unsafe extern "system" fn($($parameter),*) -> Status,)*
        }

        impl Library {
            fn find_functions(file: &'static libloading::Library, version: u32) -> Result<Library, String> {
                Ok(Library {
                    version,
                    // SAFETY: as below.
                    encode_map: unsafe { file.get("cuTensorMapEncodeTiled") }.ok().map(|function| *function),
                    // SAFETY: as below.
                    launch_with_attributes: unsafe { file.get("cuLaunchKernelEx") }.ok().map(|function| *function),
                    // SAFETY: each has the signature that the driver's manual gives it, and the file stays loaded.
                    $($name: *unsafe { file.get(stringify!($name)) }.map_err(|_| lack(stringify!($name)))?,)*
                })
            }
        }
    };
}

functions! {
    cuInit(c_uint);
    cuGetErrorName(Status, *mut *const c_char);

    cuDeviceGetCount(*mut c_int);
    cuDeviceGet(*mut c_int, c_int);
    cuDeviceGetName(*mut c_char, c_int, c_int);
    cuDeviceGetUuid_v2(*mut [u8; 16], c_int);
    cuDeviceGetAttribute(*mut c_int, c_int, c_int);
    cuDeviceTotalMem_v2(*mut usize, c_int);

    cuDevicePrimaryCtxGetState(c_int, *mut c_uint, *mut c_int);
    cuDevicePrimaryCtxRetain(*mut Handle, c_int);
    cuCtxGetCurrent(*mut Handle);
    cuCtxSynchronize();
    cuCtxGetDevice(*mut c_int);
    cuCtxPushCurrent_v2(Handle);
    cuCtxPopCurrent_v2(*mut Handle);

    cuStreamCreateWithPriority(*mut Handle, c_uint, c_int);
    cuStreamDestroy_v2(Handle);
    cuStreamGetCtx(Handle, *mut Handle);
    cuStreamSynchronize(Handle);
    cuStreamWaitEvent(Handle, Handle, c_uint);

    cuEventCreate(*mut Handle, c_uint);
    cuEventDestroy_v2(Handle);
    cuEventRecord(Handle, Handle);
    cuEventQuery(Handle);
    cuEventSynchronize(Handle);
    cuEventElapsedTime(*mut f32, Handle, Handle);

    cuMemAlloc_v2(*mut u64, usize);
    cuMemFree_v2(u64);
    cuMemPoolCreate(*mut Handle, *const PoolProperties);
    cuMemPoolSetAttribute(Handle, c_int, *const u64);
    cuMemPoolTrimTo(Handle, usize);
    cuMemAllocFromPoolAsync(*mut u64, usize, Handle, Handle);
    cuMemFreeAsync(u64, Handle);
    cuMemHostAlloc(*mut *mut u8, usize, c_uint);
    cuMemFreeHost(*mut u8);
    cuPointerGetAttributes(c_uint, *const c_int, *const *mut c_void, u64);

    cuMemcpyHtoDAsync_v2(u64, *const u8, usize, Handle);
    cuMemcpyDtoHAsync_v2(*mut u8, u64, usize, Handle);
    cuMemcpyDtoDAsync_v2(u64, u64, usize, Handle);
    cuMemcpy2DAsync_v2(*const RowCopy, Handle);
    cuMemsetD8Async(u64, u8, usize, Handle);
    cuMemsetD16Async(u64, u16, usize, Handle);
    cuMemsetD32Async(u64, u32, usize, Handle);

    cuArray3DCreate_v2(*mut Handle, *const ArrayShape);
    cuArrayDestroy(Handle);
    cuTexObjectCreate(*mut u64, *const ArrayResource, *const Sampling, *const c_void);
    cuTexObjectDestroy(u64);
    cuSurfObjectCreate(*mut u64, *const ArrayResource);
    cuSurfObjectDestroy(u64);

    cuModuleLoadDataEx(*mut Handle, *const u8, c_uint, *const c_int, *mut *mut c_void);
    cuModuleGetFunction(*mut Handle, Handle, *const c_char);
    cuModuleUnload(Handle);
    cuFuncSetAttribute(Handle, c_int, c_int);
    cuOccupancyMaxActiveBlocksPerMultiprocessor(*mut c_int, Handle, c_int, usize);
    cuLaunchKernel(Handle, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Handle, *mut *mut c_void, *mut *mut c_void);
    cuLaunchCooperativeKernel(Handle, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Handle, *mut *mut c_void);

    cuThreadExchangeStreamCaptureMode(*mut c_int);
    cuStreamIsCapturing(Handle, *mut c_int);
    cuStreamGetCaptureInfo_v2(Handle, *mut c_int, *mut u64, *mut Handle, *mut *const Handle, *mut usize);
    cuStreamBeginCapture_v2(Handle, c_int);
    cuStreamEndCapture(Handle, *mut Handle);
    cuGraphInstantiateWithFlags(*mut Handle, Handle, u64);
    cuGraphLaunch(Handle, Handle);
    cuGraphDestroy(Handle);
    cuGraphExecDestroy(Handle);
    cuUserObjectCreate(*mut Handle, *mut c_void, unsafe extern "system" fn(*mut c_void), c_uint, c_uint);
    cuUserObjectRelease(Handle, c_uint);
    cuGraphRetainUserObject(Handle, Handle, c_uint, c_uint);
}

fn lack(function: &str) -> String {
    format!("{FILE} lacks `{function}`; update NVIDIA's driver")
}

/// A version as people write it, such as 12.2.
pub fn version_name(version: u32) -> String {
    format!("{}.{}", version / 1000, version % 1000 / 10)
}

impl Library {
    /// Loads the driver for good, without starting it. The error says why it cannot be used.
    pub fn load() -> Result<Library, String> {
        // SAFETY: the driver asks nothing of whoever loads it.
        let file = unsafe { libloading::Library::new(FILE) };
        let file = file.map_err(|_| format!("{FILE}, which comes with NVIDIA's driver, could not be loaded"))?;
        let file = Box::leak(Box::new(file));
        let mut version = 0;
        // SAFETY: every release has this function, which writes one `int`.
        let status = unsafe {
            let get = file.get::<unsafe extern "system" fn(*mut c_int) -> Status>("cuDriverGetVersion");
            get.map_err(|_| lack("cuDriverGetVersion"))?(&mut version)
        };
        if status != Status::SUCCESS {
            return Err(format!("{FILE} does not say its version (status {}); it may be a toolkit's stub", status.0));
        }
        if version < OLDEST_VERSION {
            let [found, needed] = [version, OLDEST_VERSION].map(|it| version_name(it.cast_unsigned()));
            return Err(format!("NVIDIA's driver has CUDA {found}, and amdil needs {needed} (release 470); update it"));
        }
        Library::find_functions(file, version.cast_unsigned())
    }

    /// The name of `status`, such as `CUDA_ERROR_NO_DEVICE`.
    pub fn name_of(&self, status: Status) -> String {
        let mut name = std::ptr::null();
        // SAFETY: the driver sets the pointer to a static string, or leaves it null.
        unsafe {
            _ = (self.cuGetErrorName)(status, &mut name);
            if name.is_null() { format!("status {}", status.0) } else { CStr::from_ptr(name).to_string_lossy().into() }
        }
    }
}

/// Calls a function of the driver's, and gives an [`Outcome`]. It must stand in an `unsafe` block.
macro_rules! call {
    ($cuda:ident.$name:ident($($argument:expr),* $(,)?)) => {
        ($cuda.$name)($($argument),*).outcome()
    };
}

pub(super) use call;

/// `CUmemPoolProps`.
#[repr(C)]
pub struct PoolProperties {
    pub allocation_type: c_int,
    pub handle_types: c_int,
    pub location_type: c_int,
    pub device: c_int,
    pub zeros: [u64; 9],
}

/// `CUDA_ARRAY3D_DESCRIPTOR`.
#[repr(C)]
pub struct ArrayShape {
    pub width: usize,
    pub height: usize,
    pub depth: usize,
    pub format: c_int,
    pub channels: c_uint,
    pub flags: c_uint,
}

/// `CUDA_RESOURCE_DESC`, for an array.
#[repr(C)]
pub struct ArrayResource {
    pub resource_type: c_int,
    pub array: Handle,
    pub zeros: [u64; 16],
}

/// `CUDA_TEXTURE_DESC`.
#[repr(C)]
pub struct Sampling {
    pub address_modes: [c_int; 3],
    pub filter_mode: c_int,
    pub flags: c_uint,
    pub zeros: [u32; 21],
}

/// `CUDA_MEMCPY2D`.
#[repr(C)]
pub struct RowCopy {
    pub from: RowPlace,
    pub to: RowPlace,
    pub row_bytes: usize,
    pub rows: usize,
}

/// One side of a [`RowCopy`].
#[repr(C)]
pub struct RowPlace {
    pub x_bytes: usize,
    pub y: usize,
    pub memory_type: c_int,
    pub host: *mut u8,
    pub device: u64,
    pub array: Handle,
    pub pitch: usize,
}

// The sizes that the driver's header gives these.
#[cfg(target_pointer_width = "64")]
const _: () = {
    assert!(size_of::<PoolProperties>() == 88 && size_of::<ArrayShape>() == 40 && size_of::<ArrayResource>() == 144);
    assert!(size_of::<Sampling>() == 104 && size_of::<RowCopy>() == 128);
};
