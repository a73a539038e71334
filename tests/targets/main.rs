//! The code that each target writes, for the machines that these tests cannot run it on.

mod cuda;
mod fences;
mod listings;
mod pipelines;
mod registers;
mod sizes;
#[path = "../support/mod.rs"]
mod support;
#[path = "../../benches/peers/twins.rs"]
mod twins;
