//! Small kernels against plain Rust, on every device present and by every route.

mod atomics;
mod compile_time;
mod control;
mod edges;
mod instructions;
mod launches;
mod memory;
mod oracle;
mod registers;
mod sgemm;
#[path = "../support/mod.rs"]
mod support;
