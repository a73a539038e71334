#![doc = include_str!("../README.md")]

#[doc(hidden)]
pub use amdil_macros as __macros;
#[cfg(feature = "vulkan")]
pub use amdil_runtime::SpirvOptions;
pub use amdil_runtime::cuda;
#[cfg(feature = "opencl3")]
pub use amdil_runtime::interop;
#[doc(hidden)]
pub use amdil_runtime::launch::Embedded as __Embedded;
#[doc(hidden)]
pub use amdil_runtime::record as __record;
pub use amdil_runtime::vectors::*;
pub use amdil_runtime::{
    Argument, AsSlice, AsSliceMut, Buffer, Counts, Device, DeviceKind, DriverKind, Element, Error, Event, Fault,
    FaultKind, Finding, Graph, Image2D, Kernel, KernelProfile, Limits, LineProfile, Location, MatrixUnits, Module,
    Parameter, Passing, Pinned, Problem, Profile, Profiler, PtxOptions, Resources, Result, Route, Sanitizer, Scalar,
    Slice, SliceMut, Target, TileView, TileViewMut, Timing, bf16, f8e4m3, f8e5m2, f16,
};
#[cfg(feature = "amd")]
pub use amdil_runtime::{Chip, IlSetup};

/// Checks a block of kernels at compile time, and makes a Rust function that launches each.
///
/// For a kernel `k` it declares, with `k`'s visibility:
/// - `fn k(&Device, range, arguments..) -> Result<Event>`, which queues a launch;
/// - `fn k_description() -> Result<&'static Kernel>`, for its group, parameters and listing;
/// - if `k` is generic, the trait `KGenerics`, which is implemented for the values that it lists.
///
/// A `pub CONST` is a Rust constant too, and a `STRUCT` a Rust struct. Another block can `USE` either, or a `pub DEF`.
///
/// ```
/// amdil::kernel! {
///     pub CONST WIDTH: usize = 32
///
///     /// Doubles each element.
///     #[group(WIDTH)]
///     fn double<T in [f32, u32]>(x: &mut [T]) {
///         LOAD(x)  R0.x, GID.x
///         ADD      R0.x, R0.x, R0.x
///         STORE(x) GID.x, R0.x
///     }
/// }
///
/// fn doubled<T: DoubleGenerics>(device: &amdil::Device, values: &[T]) -> amdil::Result<Vec<T>> {
///     let mut x = device.upload(values)?;
///     double::<T>(device, x.len(), &mut x)?;
///     x.to_vec()
/// }
///
/// assert_eq!(doubled(&amdil::Device::best()?, &[1u32, 2, 3])?, [2, 4, 6]);
/// assert_eq!(double_description::<f32>()?.group(), [WIDTH as u32]);
/// # Ok::<(), amdil::Error>(())
/// ```
#[macro_export]
macro_rules! kernel {
    ($($kernels:tt)*) => { $crate::__macros::kernel! { $crate $($kernels)* } };
}

/// As [`kernel!`], on the contents of a file. The crate is rebuilt when the file changes.
///
/// Several files make one block, so that kernels can share the `CONST`s and `DEF`s of another file. A path is relative
/// to the file that names it, as for [`include_str!`]. It may be made by `concat!` and `env!`, as in
/// `concat!(env!("OUT_DIR"), "/x.kernel")`.
#[macro_export]
macro_rules! include_kernel {
    ($($paths:tt)+) => { $crate::__macros::include_kernel! { $crate $($paths)+ } };
}

/// Makes each program in the manual a test.
#[cfg(doctest)]
mod manual {
    #[doc = include_str!("../docs/tutorial.md")]
    struct Tutorial;
    #[cfg(feature = "ndarray")]
    #[doc = include_str!("../docs/fitting-in.md")]
    struct FittingIn;
    #[doc = include_str!("../docs/cookbook.md")]
    struct Cookbook;
    #[doc = include_str!("../docs/profile.md")]
    struct Profile;
    #[doc = include_str!("../docs/language.md")]
    struct Language;
    #[doc = include_str!("../docs/programs.md")]
    struct Programs;
    #[doc = include_str!("../docs/host.md")]
    struct Host;
    #[doc = include_str!("../docs/queues.md")]
    struct Queues;
    #[doc = include_str!("../docs/cuda.md")]
    struct Cuda;
    #[doc = include_str!("../docs/debugging.md")]
    struct Debugging;
    #[doc = include_str!("../docs/hardware.md")]
    struct Hardware;
    #[doc = include_str!("../docs/pipelines.md")]
    struct Pipelines;
    #[cfg(feature = "amd")]
    #[doc = include_str!("../docs/il.md")]
    struct Il;
}
