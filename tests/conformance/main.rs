//! Small kernels against plain Rust, on every device present and by every route.

mod atomics;
mod compile_time;
mod control;
mod copies;
mod edges;
mod grid;
mod images;
mod instructions;
mod launches;
mod matrices;
mod memory;
mod oracle;
mod raw;
mod registers;
mod sgemm;
#[path = "../support/mod.rs"]
mod support;
mod waves;
