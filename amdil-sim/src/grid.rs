//! The barrier among the groups of a resident kernel, each of which has a thread.

use std::sync::{Condvar, Mutex, PoisonError};

/// The groups that a resident kernel gets. It does not hang on the host, so that results do not.
pub const RESIDENT_GROUPS: u32 = 4;

#[derive(Default)]
pub struct Grid {
    state: Mutex<State>,
    opened: Condvar,
}

#[derive(Default)]
struct State {
    waiting: u32,
    ended: u32,
    /// The groups that are out of steps, and how often such groups have been let go on.
    stalled: u32,
    resumptions: u32,
    /// The latest time of any group so far.
    latest: u32,
    /// The time at which the barrier last opened, which is later than any before it.
    opening: u32,
}

impl Grid {
    /// Holds a group that is out of steps until no other is running, since it may have spent them waiting for one.
    pub fn stall(&self, groups: u32) {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        let before = state.resumptions;
        state.stalled += 1;
        self.resume_if_idle(&mut state, groups);
        drop(self.opened.wait_while(state, |state| state.resumptions == before));
    }

    fn resume_if_idle(&self, state: &mut State, groups: u32) {
        if state.waiting + state.ended + state.stalled == groups {
            (state.stalled, state.resumptions) = (0, state.resumptions + 1);
            self.opened.notify_all();
        }
    }

    /// Counts a group in at its `time`: for this barrier, or for good if it `has_ended`. Returns the time at which
    /// the barrier opens, once it has.
    pub fn arrive(&self, groups: u32, time: u32, has_ended: bool) -> u32 {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        let before = state.opening;
        state.latest = state.latest.max(time);
        *(if has_ended { &mut state.ended } else { &mut state.waiting }) += 1;
        if state.waiting + state.ended == groups {
            (state.waiting, state.opening) = (0, state.latest.wrapping_add(1));
            self.opened.notify_all();
        }
        self.resume_if_idle(&mut state, groups);
        let is_closed = |state: &mut State| !has_ended && state.opening == before;
        self.opened.wait_while(state, is_closed).unwrap_or_else(PoisonError::into_inner).opening
    }
}
