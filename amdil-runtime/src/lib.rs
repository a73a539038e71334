//! Devices, buffers and launches. Programs depend on the `amdil` crate, which re-exports what is stable here.
//!
//! The modules are in layers, from what users call down to plain data. Each imports only from its own layer and those
//! below it.

// What users call.
mod buffer;
mod choice;
pub mod cuda;
mod device;
mod graph;
mod image;
#[cfg(feature = "opencl3")]
pub mod interop;
pub mod launch;
#[cfg(feature = "ndarray")]
mod ndarray;
mod pinned;
mod profiler;
mod recording;
mod tile_view;

// The kinds of queue.
#[cfg(feature = "amd")]
mod catalyst;
#[cfg(not(feature = "amd"))]
#[path = "catalyst/absent.rs"]
mod catalyst;
mod libcuda;
mod opencl;
mod simulator;
#[cfg(feature = "vulkan")]
mod vulkan;
#[cfg(not(feature = "vulkan"))]
#[path = "vulkan/absent.rs"]
mod vulkan;

// What all drivers have in common.
mod driver;

// What a device asks of its hardware and its queue.
mod argument;
mod command;
mod hardware;
mod queue;
mod signal;
mod uses;

// Kernels, and plain data.
mod element;
mod error;
mod kernel;
mod limits;
mod module;
mod profile;
mod quarters;
pub mod record;
mod resources;
mod route;
mod sync;
mod target;
mod timing;

pub use amdil_core::fault::{Fault, FaultKind, Location};
pub use amdil_core::ir::Passing;
pub use amdil_core::targets::PtxOptions;
pub use amdil_sim::Sanitizer;
#[cfg(feature = "vulkan")]
pub use amdil_spirv::SpirvOptions;
pub use argument::Argument;
pub use buffer::{AsSlice, AsSliceMut, Buffer, Slice, SliceMut};
#[allow(unused_imports, reason = "there are none without the feature")]
pub use catalyst::exports::*;
pub use device::{Device, Event};
pub use element::{Element, Scalar, vectors};
pub use error::{Error, Result};
pub use graph::Graph;
pub use half::{bf16, f16};
pub use hardware::{DeviceKind, DriverKind};
pub use image::Image2D;
pub use kernel::{Kernel, Parameter};
pub use limits::{Limits, MatrixUnits};
pub use module::{Module, position as kernel_position};
pub use pinned::Pinned;
pub use profile::{Counts, Finding, KernelProfile, LineProfile, Problem, Profile};
pub use profiler::Profiler;
pub use quarters::{f8e4m3, f8e5m2};
pub use resources::Resources;
pub use route::Route;
pub use target::Target;
pub use tile_view::{TileView, TileViewMut};
pub use timing::Timing;
