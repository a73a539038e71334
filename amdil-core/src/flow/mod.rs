//! What holds along every path through a kernel: lanes are written before they are read, the whole group
//! reaches each barrier, and indexes stay in range. All of it is read off one [`Graph`] of values.

mod builder;
mod graph;
mod interval;
mod kept;
mod pointers;
mod proofs;
mod uniformity;
mod written;

pub use graph::Graph;
pub(crate) use kept::bytes_kept_over_barriers;
pub(crate) use proofs::prove;
pub(crate) use uniformity::divergent_collectives;
pub(crate) use written::{unread_loads, unwritten_reads};
pub use {pointers::pointers_behind_indexes, uniformity::divergent_steering};
