//! Devices, buffers and launches. Programs depend on the `amdil` crate, which re-exports what is stable here.

#[cfg(feature = "amd")]
#[doc(hidden)]
pub mod amd;
mod binding;
mod buffer;
mod choice;
mod device;
mod element;
mod error;
mod image;
#[cfg(feature = "opencl3")]
pub mod interop;
mod kernel;
pub mod launch;
mod limits;
mod module;
#[cfg(feature = "ndarray")]
mod ndarray;
mod opencl;
mod pinned;
mod resources;
mod simulator;
mod timing;

#[cfg(feature = "amd")]
pub use amdil_core::amd::Chip;
pub use amdil_core::fault::{Fault, FaultKind, Location};
pub use amdil_core::ir::Passing;
pub use amdil_core::targets::Target;
pub use amdil_sim::Sanitizer;
pub use buffer::{AsSlice, AsSliceMut, Buffer, Slice, SliceMut};
pub use choice::Route;
pub use device::{Device, DeviceKind, Event};
pub use element::{Element, Scalar, vectors};
pub use error::{Error, Result};
pub use half::{bf16, f16};
pub use image::Image2D;
pub use kernel::{Kernel, Parameter};
pub use launch::Argument;
pub use limits::Limits;
pub use module::{Module, position as kernel_position};
pub use pinned::Pinned;
pub use resources::Resources;
pub use timing::Timing;

/// Prints what a launch printed, through the macro that the test runner captures.
fn show(output: &amdil_core::print::Output) {
    if !output.lines.is_empty() || output.is_cut {
        print!("{output}");
    }
}

/// Locks `mutex`. No code here panics with its data half changed, so poison means nothing.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
