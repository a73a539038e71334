//! What the test programs share: devices, outside tools, and buffers whose type is chosen at run time.
#![allow(dead_code, unused_imports, reason = "each test program uses a part")]

pub mod amdgpu;
pub mod column;
mod devices;
pub mod numbers;
pub mod ptxas;
mod radv;
mod skips;
pub mod spirv;

use amdil::{Device, Fault, Kernel, Result, Route};
use amdil_core::types::Scalar;
pub use devices::{by_each_route, devices, native_devices, round_trips};
pub use ptxas::assemble;
pub use skips::{has_64_bit_atomics, has_f64, is_catalyst, offers, orders_groups, skip, takes_slow_builds};

/// Runs `test` on every device, and then gives every kernel that it launched to `ptxas`, `spirv-val` and perhaps RADV.
pub fn on_every_device(test: impl Fn(&Device) -> Result<()>) {
    for device in devices().iter().rev() {
        println!("on {device:?}");
        test(device).and_then(|()| device.finish()).unwrap_or_else(|error| panic!("on {device:?}: {error}"));
        if device.route() == Route::Simulator {
            for kernel in device.simulated_kernels() {
                assemble(&kernel);
                spirv::validate(&kernel);
                if radv::is_selected() {
                    radv::spills(&kernel);
                }
            }
        }
    }
}

/// The same for a test whose first kernel uses `addition`, which Catalyst's targets must refuse by that name.
pub fn on_all_but_catalyst(addition: &str, test: impl Fn(&Device) -> Result<()>) {
    on_every_device(|device| {
        if !is_catalyst(device) {
            return test(device);
        }
        let refusal = test(device).expect_err("Catalyst's targets should refuse it").to_string();
        assert!(refusal.contains(addition) && refusal.contains("Catalyst"), "{refusal}");
        Ok(())
    });
}

/// `device`, and if that is an NVIDIA GPU, the same as each older architecture that has other matrix instructions.
pub fn with_older_chips(device: &Device) -> Vec<Device> {
    let Some(own) = device.target().and_then(amdil::Target::ptx_options).filter(|it| it.is_for_cuda()) else {
        return vec![device.clone()];
    };
    let older = [75, 80].into_iter().filter(|&architecture| architecture < own.architecture());
    let as_older =
        |architecture| device.with_target(amdil::Target::PtxWith(amdil::PtxOptions::new(architecture).for_cuda()));
    [device.clone()].into_iter().chain(older.map(|architecture| as_older(architecture).unwrap())).collect()
}

pub fn has_type(device: &Device, scalar: Scalar) -> bool {
    match scalar {
        Scalar::F64 => has_f64(device),
        Scalar::F8e4m3 | Scalar::F8e5m2 => offers(device, !is_catalyst(device), "8-bit floats"),
        _ => true,
    }
}

/// The kernel `k` in `text`.
#[track_caller]
pub fn compile(text: &str) -> Kernel {
    Kernel::from_text("test.kernel", text, "k", 0).unwrap_or_else(|error| panic!("{error}"))
}

/// The fault that the device must have.
#[track_caller]
pub fn fault(device: &Device) -> Fault {
    device.take_fault().unwrap().expect("the kernel should have faulted")
}
