//! Each operation against `ndarray`, over seeded random shapes and layouts, with each family of kernels that a device
//! has room for. The simulator runs them all under its sanitizer.

mod factors;
mod philox;
mod products;
mod support;
mod tuner;
mod vectors;
mod views;
