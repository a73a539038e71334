//! The code that each target writes, for the machines that these tests cannot run it on.

mod cuda;
mod fences;
mod listings;
mod registers;
#[path = "../support/mod.rs"]
mod support;
