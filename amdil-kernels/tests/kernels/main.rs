//! Each operation against `ndarray`, over seeded random shapes and layouts, with each family of kernels that a device
//! has room for. The simulator runs them all under its sanitizer.

mod attention;
mod batches;
#[path = "../../../tests/support/devices.rs"]
#[expect(dead_code, reason = "the round trips are for the language's tests")]
mod devices;
mod epilogues;
mod factors;
mod orders;
mod philox;
mod pipelines;
mod plans;
mod products;
mod radeons;
#[path = "../../../tests/support/radv.rs"]
mod radv;
#[path = "../../../tests/support/skips.rs"]
#[expect(dead_code, reason = "no ready kernel has 64-bit atomics")]
mod skips;
mod support;
mod tiles;
mod tuner;
mod vectors;
mod views;
