//! Small kernels against plain Rust, on every device present and by every route.

mod atomics;
mod carries;
mod compile_time;
mod composition;
mod control;
mod copies;
mod edges;
mod fragments;
mod gates;
mod grid;
mod images;
mod instructions;
mod launches;
mod matrices;
mod memory;
mod oracle;
mod ordered;
mod private;
mod raw;
mod registers;
mod regrouping;
mod runs;
mod sgemm;
mod squares;
mod structs;
#[path = "../support/mod.rs"]
mod support;
mod tables;
mod team_products;
mod tile_copies;
mod waves;
mod waves_apart;
