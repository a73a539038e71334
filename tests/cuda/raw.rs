//! A program's own use of CUDA, as cudarc or PyTorch would make it.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::LazyLock;

use amdil::{Device, DriverKind, Route};
use libloading::Library;

use crate::support::{native_devices, offers};

pub type Handle = *mut c_void;

// SAFETY: the driver asks nothing of whoever loads it.
pub static LIBRARY: LazyLock<Library> = LazyLock::new(|| unsafe { Library::new("libcuda.so.1") }.unwrap());

/// Calls a function of the driver's, with each argument's type after it, and asserts that it succeeds.
macro_rules! cuda {
    ($name:ident($($argument:expr => $ty:ty),*)) => {{
        // SAFETY: each use gives the driver's signature, and pointers to as much as the call touches.
        let status = unsafe {
            let function = $crate::raw::LIBRARY.get::<unsafe extern "C" fn($($ty),*) -> i32>(stringify!($name));
            function.unwrap()($($argument),*)
        };
        assert_eq!(status, 0, stringify!($name));
    }};
}

pub(crate) use cuda;

/// Runs `test` on each device that CUDA has, with its context current.
pub fn on_cuda(test: impl Fn(&Device) -> amdil::Result<()>) {
    // While a stream is captured, or held up, the driver refuses or delays some calls on any other.
    static ONE_AT_A_TIME: std::sync::Mutex<()> = std::sync::Mutex::new(());
    let _turn = ONE_AT_A_TIME.lock();
    let mut devices = native_devices();
    devices.retain(|device| device.driver_kind() == DriverKind::Cuda && device.route() == Route::Ptx);
    offers(&Device::best().unwrap(), !devices.is_empty(), "working in a CUDA program");
    for device in devices {
        cuda!(cuCtxSetCurrent(amdil::cuda::context(&device).unwrap() => Handle));
        test(&device).unwrap_or_else(|error| panic!("on {device:?}: {error}"));
    }
}

pub fn new_stream() -> Handle {
    let mut stream = null_mut();
    cuda!(cuStreamCreate(&mut stream => *mut Handle, 1 => u32));
    stream
}

/// The address of a new allocation that holds `values`.
pub fn upload(values: &[u32], stream: Handle) -> u64 {
    let mut address = 0;
    cuda!(cuMemAlloc_v2(&mut address => *mut u64, size_of_val(values) => usize));
    cuda!(cuMemcpyHtoDAsync_v2(address => u64, values.as_ptr() => *const u32, size_of_val(values) => usize, stream => Handle));
    address
}

pub fn download(address: u64, len: usize, stream: Handle) -> Vec<u32> {
    let mut values = vec![0; len];
    cuda!(cuMemcpyDtoHAsync_v2(values.as_mut_ptr() => *mut u32, address => u64, 4 * len => usize, stream => Handle));
    cuda!(cuStreamSynchronize(stream => Handle));
    values
}

/// A graph of what `work` puts in `stream`, captured in the strictest mode, which is PyTorch's.
pub fn capture(stream: Handle, work: impl FnOnce() -> amdil::Result<()>) -> Handle {
    let (mut nodes, mut graph) = (null_mut(), null_mut());
    cuda!(cuStreamBeginCapture_v2(stream => Handle, 0 => i32));
    work().unwrap();
    cuda!(cuStreamEndCapture(stream => Handle, &mut nodes => *mut Handle));
    cuda!(cuGraphInstantiateWithFlags(&mut graph => *mut Handle, nodes => Handle, 0 => u64));
    cuda!(cuGraphDestroy(nodes => Handle));
    graph
}

/// Holds `stream` up until the result is called.
pub fn hold_up(stream: Handle) -> impl FnOnce() {
    const IS_EQUAL: u32 = 1;
    let mut flag: *mut u32 = null_mut();
    cuda!(cuMemHostAlloc(&mut flag => *mut *mut u32, 4 => usize, 0 => u32));
    // SAFETY: the flag is allocated for good.
    unsafe { flag.write_volatile(0) };
    cuda!(cuStreamWaitValue32_v2(stream => Handle, flag as u64 => u64, 1 => u32, IS_EQUAL => u32));
    // SAFETY: as above.
    move || unsafe { flag.write_volatile(1) }
}
