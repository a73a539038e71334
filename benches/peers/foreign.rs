//! Calling a peer's C interface, loaded at run time.
#![expect(unsafe_code, reason = "it loads the peers")]

use amdil::Device;
use libloading::Library;
use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;

use crate::measure::Outcome;

/// Calls a C function, with each argument's type after it. One with no stated result returns a status, of which 0 is
/// good.
macro_rules! call {
    ($library:expr, $name:ident($($argument:expr => $ty:ty),*) -> $result:ty) => {
        // SAFETY: each use gives the signature in the peer's headers, and pointers to as much as the call touches.
        unsafe { $library.get::<unsafe extern "C" fn($($ty),*) -> $result>(stringify!($name))?($($argument),*) }
    };
    ($library:expr, $name:ident($($argument:expr => $ty:ty),*)) => {{
        let status = call!($library, $name($($argument => $ty),*) -> std::ffi::c_int);
        if status != 0 {
            return Err(format!("{} failed with status {status}", stringify!($name)).into());
        }
    }};
}

pub(crate) use call;

/// The first of `names` that loads. It stays for good, since a peer's threads may outlive its last use.
pub fn load(names: &[&str]) -> Outcome<&'static Library> {
    // SAFETY: these libraries ask nothing of whoever loads them.
    let library = names.iter().find_map(|&name| unsafe { Library::new(name) }.ok());
    Ok(Box::leak(Box::new(library.ok_or_else(|| format!("{} is not on the library path", names[0]))?)))
}

/// A context and a queue on the same hardware as `device`.
pub fn open_cl(device: &Device) -> Outcome<(Context, CommandQueue)> {
    let ids = opencl3::device::get_all_devices(opencl3::device::CL_DEVICE_TYPE_ALL).unwrap_or_default();
    let is_same = |raw: &opencl3::device::Device| raw.name().is_ok_and(|name| name.trim() == device.name());
    let raw = ids.into_iter().map(opencl3::device::Device::new).find(is_same).ok_or("this is no OpenCL device")?;
    let context = Context::from_device(&raw)?;
    let queue = CommandQueue::create_default(&context, 0)?;
    Ok((context, queue))
}
