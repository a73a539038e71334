//! The commands that this thread is recording, in place of queueing them.

use std::cell::RefCell;

use crate::argument::Owner;
use crate::command::Command;

thread_local! {
    /// For each family of queues that is being recorded, its number and its commands so far.
    static OPEN: RefCell<Vec<(u64, Vec<Command>)>> = const { RefCell::new(Vec::new()) };
}

/// While it lives, this thread records for one family.
pub(crate) struct Recording(());

/// Whether this thread is recording for the family of `owner`.
pub(crate) fn is_open(owner: Owner) -> bool {
    // A thread that is ending records nothing, but its other locals may still launch as they are dropped.
    OPEN.try_with(|open| open.borrow().iter().any(|(family, _)| *family == owner.number)).unwrap_or(false)
}

/// Adds to the recording for `owner`, which [is open](is_open).
pub(crate) fn add(owner: Owner, command: Command) {
    OPEN.with_borrow_mut(|open| {
        let (_, commands) = open.iter_mut().find(|(family, _)| *family == owner.number).expect("it is open");
        commands.push(command);
    });
}

impl Recording {
    pub fn begin(owner: Owner) -> Recording {
        OPEN.with_borrow_mut(|open| open.push((owner.number, Vec::new())));
        Recording(())
    }

    pub fn end(self) -> Vec<Command> {
        OPEN.with_borrow_mut(|open| std::mem::take(&mut open.last_mut().expect("recordings nest").1))
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        OPEN.with_borrow_mut(Vec::pop);
    }
}
