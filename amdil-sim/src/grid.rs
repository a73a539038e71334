//! Where the threads of a launch wait for one another. Each thread runs one group at a time.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

/// The groups that a resident kernel gets. It does not hang on the host, so that results do not.
pub const RESIDENT_GROUPS: u32 = 4;

pub struct Grid {
    threads: u32,
    state: Mutex<State>,
    /// Signalled when a thread that is held may be able to go on.
    changed: Condvar,
    is_stopped: AtomicBool,
}

#[derive(Default)]
struct State {
    /// How many threads are at the grid barrier, have no more to do, or have a group that is out of steps.
    at_barrier: u32,
    ended: u32,
    stalled: u32,
    /// How often the stalled groups have been let go on.
    resumptions: u32,
    /// The latest time of any group so far.
    latest: u32,
    /// The time at which the barrier last opened, which is later than any before it.
    opening: u32,
}

impl Grid {
    pub fn new(threads: u32) -> Grid {
        Grid { threads, state: Mutex::default(), changed: Condvar::new(), is_stopped: AtomicBool::new(false) }
    }

    /// Has every group leave its loops, and no other start.
    pub fn stop(&self) {
        self.is_stopped.store(true, Ordering::Relaxed);
    }

    pub fn is_stopped(&self) -> bool {
        self.is_stopped.load(Ordering::Relaxed)
    }

    /// Waits at the grid barrier with a group whose clock shows `time`. Returns the time at which it opens.
    pub fn pass_barrier(&self, time: u32) -> u32 {
        let mut state = self.lock();
        let last_opening = state.opening;
        state.latest = state.latest.max(time);
        state.at_barrier += 1;
        self.release_whoever_can_go_on(&mut state);
        self.wait_while(state, |state| state.opening == last_opening).opening
    }

    /// Counts a thread out for good. Its last group ended at `time`.
    pub fn leave(&self, time: u32) {
        let mut state = self.lock();
        state.latest = state.latest.max(time);
        state.ended += 1;
        self.release_whoever_can_go_on(&mut state);
    }

    /// Holds a group that is out of steps until no other is running, since it may have spent them waiting for one.
    pub fn stall(&self) {
        let mut state = self.lock();
        let resumptions = state.resumptions;
        state.stalled += 1;
        self.release_whoever_can_go_on(&mut state);
        drop(self.wait_while(state, |state| state.resumptions == resumptions));
    }

    /// Called whenever a thread stops running. If it was the last, this decides what happens next.
    fn release_whoever_can_go_on(&self, state: &mut State) {
        if state.at_barrier + state.ended + state.stalled < self.threads {
            return;
        }
        if state.stalled > 0 {
            state.stalled = 0;
            state.resumptions += 1;
        } else {
            state.at_barrier = 0;
            state.opening = state.latest.wrapping_add(1);
        }
        self.changed.notify_all();
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn wait_while<'a>(&self, state: MutexGuard<'a, State>, is_held: impl Fn(&State) -> bool) -> MutexGuard<'a, State> {
        self.changed.wait_while(state, |state| is_held(state)).unwrap_or_else(PoisonError::into_inner)
    }
}
