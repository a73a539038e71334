//! Places in a queue: what the host and other queues can wait for.

use std::any::Any;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::{Arc, OnceLock};

use crate::error::Result;

/// A command of a driver's that fires once all before it in its queue have ended.
pub(crate) trait Signal: Any + Send + Sync {
    fn wait(&self) -> Result<()>;

    /// Whether a wait would return at once.
    fn has_fired(&self) -> bool;
}

/// How much has been put in a queue.
#[derive(Clone, Copy, Default)]
pub(crate) struct Counts {
    pub commands: u64,
    /// The launches that have a check which can fail. After no other need the fault record be read.
    pub fallible: u64,
}

/// The place after one command, which is what an `Event` holds.
///
/// A signal costs a good part of a launch, and most events are dropped at once. So a mark gets its signal late: when
/// someone waits for it, or if someone still holds it when the next command is queued.
#[derive(Default)]
pub(crate) struct Mark {
    pub counts: Counts,
    pub signal: OnceLock<Arc<dyn Signal>>,
}

// A signal is a handle that never changes.
impl UnwindSafe for Mark {}
impl RefUnwindSafe for Mark {}

/// What a queue gives for a command. One that has done the work by then gives `None`.
pub(crate) type Ticket = Option<Arc<Mark>>;
