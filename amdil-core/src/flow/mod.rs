//! What holds along every path through a kernel.
//!
//! The IR writes a register many times, so a question such as "can this index be negative?" has no answer for the
//! register as a whole. The `builder` therefore turns the IR into a [`Graph`] with one node for each *value*. Each
//! analysis then reads that graph, and none follows the IR's branches and loops for itself. Start with `graph.rs`.
//!
//! | Module | Question | Asked by |
//! |---|---|---|
//! | `written` | Is each lane written before it is read? | the checker |
//! | `uniformity` | Does the whole wave, team or group reach each collective? | the checker, and targets |
//! | `running` | Are a product's registers left alone until its wait? It reads the IR itself | the checker |
//! | `proofs`, with `ranges`, `relations` and `interval` | Which accesses need no check? | a kernel's first use |
//! | `volatile` | Which loads must a driver's compiler assume nothing about? | a kernel's first use |
//! | `barriers` | How much is live across barriers? | the runtime |
//! | `pointers` | Which buffer is an address in? | the IL front end |

mod barriers;
mod builder;
mod graph;
mod interval;
mod pointers;
mod proofs;
mod ranges;
mod relations;
mod running;
mod uniformity;
mod volatile;
mod written;

pub use barriers::{AcrossBarriers, across_barriers};
pub use graph::Graph;
pub use pointers::pointers_behind_indexes;
pub(crate) use proofs::prove;
pub(crate) use running::early_use_of_sums;
pub use uniformity::divergent_conditions;
pub(crate) use uniformity::{divergent_collectives, mark_uniform_registers};
pub(crate) use volatile::mark_volatile_loads;
pub(crate) use written::{unread_loads, unwritten_reads};
