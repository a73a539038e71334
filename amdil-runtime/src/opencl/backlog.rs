//! Bounding the memory that queued work holds.
//!
//! A driver keeps each command until it has run, and a dropped buffer until the last command that uses it has. A
//! program that never waits could fill the memory with these. So they are counted, and past a bound the next call that
//! would add to them waits for the queue first.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use crate::error::Result;
use crate::signal::Signal;
use crate::sync::lock;

const MOST_BYTES: usize = 128 << 20;
/// A generous guess at what a driver keeps for one command. It makes the bound 16,384 commands.
const COMMAND_BYTES: usize = 8 << 10;

/// The bytes that the queue may be holding, counted since it was last seen empty.
#[derive(Default)]
pub(super) struct Backlog {
    bytes: AtomicUsize,
    /// The last uses of the dropped buffers, which may be in other queues.
    last_uses: Mutex<Vec<Arc<dyn Signal>>>,
}

impl Backlog {
    pub fn add_command(&self) {
        self.add_dropped(COMMAND_BYTES);
    }

    pub fn add_dropped(&self, bytes: usize) {
        self.bytes.fetch_add(bytes.min(MOST_BYTES), Ordering::Relaxed);
    }

    pub fn add_last_uses(&self, signals: Vec<Arc<dyn Signal>>) {
        if !signals.is_empty() {
            lock(&self.last_uses).extend(signals);
        }
    }

    pub fn is_full(&self) -> bool {
        self.bytes.load(Ordering::Relaxed) >= MOST_BYTES
    }

    pub fn wait_for_last_uses(&self) -> Result<()> {
        let signals = std::mem::take(&mut *lock(&self.last_uses));
        signals.iter().try_for_each(|signal| signal.wait())
    }

    /// The queue is being waited for. That frees all, unless another queue still uses a dropped buffer.
    pub fn clear(&self) {
        let mut signals = lock(&self.last_uses);
        signals.retain(|signal| !signal.has_fired());
        if signals.is_empty() {
            self.bytes.store(0, Ordering::Relaxed);
        }
    }
}
