//! Bounding the memory that queued work holds.
//!
//! A driver keeps each command until it has run, and a dropped buffer until the last command that uses it has. A
//! program that never waits could fill the memory with these. So they are counted, and past a bound the next call that
//! would add to them waits for the queue first.

use std::sync::atomic::{AtomicUsize, Ordering};

const MOST_BYTES: usize = 128 << 20;
/// A generous guess at what a driver keeps for one command. It makes the bound 16,384 commands.
const COMMAND_BYTES: usize = 8 << 10;

/// The bytes that the queue may be holding, counted since it was last seen empty.
#[derive(Default)]
pub(super) struct Backlog(AtomicUsize);

impl Backlog {
    pub fn add_command(&self) {
        self.add_dropped(COMMAND_BYTES);
    }

    pub fn add_dropped(&self, bytes: usize) {
        self.0.fetch_add(bytes.min(MOST_BYTES), Ordering::Relaxed);
    }

    pub fn is_full(&self) -> bool {
        self.0.load(Ordering::Relaxed) >= MOST_BYTES
    }

    pub fn clear(&self) {
        self.0.store(0, Ordering::Relaxed);
    }
}
