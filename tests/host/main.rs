//! The host side: devices, buffers, launches, faults and timing.

mod buffers;
mod casts;
mod faults;
mod graphs;
mod hardware;
mod interop;
mod launches;
mod modules;
mod pipeline_mistakes;
mod profiles;
mod queues;
mod sanitizer;
#[path = "../support/mod.rs"]
mod support;
mod tile_views;
mod wave_races;
mod work;

use work::{add, churn, churned, ends_while_held_up, slow_rounds};
