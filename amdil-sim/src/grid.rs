//! Where the threads of a launch wait for one another. Each thread runs one group at a time.
//!
//! *News* is a group's word that it has changed memory which some loop reads. The grid only counts the news. A thread
//! that is not running is in one of four states:
//!
//! - *at the barrier*, until every thread that has not ended is there;
//! - *asleep* in an [idle](crate::loops) loop, until there is news;
//! - *stalled* at the step limit, until no other is running;
//! - *ended*.
//!
//! A group whose idle loop holds a `GRID_BARRIER` must not sleep, since the others need it there. It is counted as
//! *circling*, and runs on.
//!
//! A group announces its changes before it enters any of these states. It counts as asleep or circling only while
//! there has been no news since its idle rounds began, so those rounds saw memory as it is now. Hence the launch is
//! *stuck* if some group is asleep and the rest are at the barrier or ended, or if all that have not ended circle.
//! Neither depends on how fast the threads run.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

/// The groups that a resident kernel gets. It does not hang on the host, so that results do not.
pub const RESIDENT_GROUPS: u32 = 4;

pub struct Grid {
    threads: u32,
    state: Mutex<State>,
    /// Signalled when a thread that is held may be able to go on.
    changed: Condvar,
    /// These three change only under the lock of `state`, and running groups read them without it.
    news: AtomicU64,
    has_sleepers: AtomicBool,
    is_stopped: AtomicBool,
}

/// How long an idle group would stay in its loop if there were no news.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Idle {
    ForEver,
    /// It would give up, but only after the step limit.
    PastStepLimit,
}

/// What the grid can tell an idle group of its wait.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wait {
    GoOn,
    /// The launch is stuck, and has been stopped.
    Stuck,
}

#[derive(Default)]
struct State {
    /// How many threads are in each state.
    at_barrier: u32,
    asleep: u32,
    circling: u32,
    stalled: u32,
    ended: u32,
    is_stuck: bool,
    /// Whether any that is asleep or circling would give up in the end.
    awaits_timeout: bool,
    /// How often the stalled groups have been let go on.
    resumptions: u32,
    /// The latest time of any group so far.
    latest: u32,
    /// The time at which the barrier last opened, which is later than any before it.
    opening: u32,
}

impl State {
    fn verdict(&self) -> Wait {
        if self.is_stuck { Wait::Stuck } else { Wait::GoOn }
    }
}

impl Grid {
    pub fn new(threads: u32) -> Grid {
        Grid {
            threads,
            state: Mutex::default(),
            changed: Condvar::new(),
            news: AtomicU64::new(0),
            has_sleepers: AtomicBool::new(false),
            is_stopped: AtomicBool::new(false),
        }
    }

    /// Has every group leave its loops, and no other start.
    pub fn stop(&self) {
        let mut state = self.lock();
        self.is_stopped.store(true, Ordering::Relaxed);
        self.wake(&mut state);
    }

    pub fn is_stopped(&self) -> bool {
        self.is_stopped.load(Ordering::Relaxed)
    }

    /// How much news there has been. The changes behind it are visible to the caller.
    pub fn news(&self) -> u64 {
        self.news.load(Ordering::Acquire)
    }

    pub fn has_sleepers(&self) -> bool {
        self.has_sleepers.load(Ordering::Relaxed)
    }

    /// Whether a launch that is stuck might go on under a higher step limit.
    pub fn awaits_timeout(&self) -> bool {
        self.lock().awaits_timeout
    }

    /// Adds news, which sends every idle group back to look again.
    pub fn announce(&self) {
        self.wake(&mut self.lock());
    }

    /// Holds a group that has been idle since the count of news was `news`, until there is more.
    pub fn sleep(&self, news: u64, idle: Idle) -> Wait {
        let mut state = self.lock();
        if self.news() != news || self.is_stopped() {
            return Wait::GoOn;
        }
        state.asleep += 1;
        state.awaits_timeout |= idle == Idle::PastStepLimit;
        self.has_sleepers.store(true, Ordering::Relaxed);
        self.release_whoever_can_go_on(&mut state);
        self.wait_while(state, |_| self.news() == news).verdict()
    }

    /// Counts a group as circling if the count of news is still `news`. It must do this only once for each count.
    pub fn circle(&self, news: u64, idle: Idle) -> Wait {
        let mut state = self.lock();
        if self.news() != news || self.is_stopped() {
            return Wait::GoOn;
        }
        state.circling += 1;
        state.awaits_timeout |= idle == Idle::PastStepLimit;
        if state.circling + state.ended == self.threads {
            self.stop_as_stuck(&mut state);
        }
        state.verdict()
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
        if state.circling > 0 {
            // They may be all that is left, which the last of them finds when they are counted again.
            self.wake(&mut state);
        }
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
        if state.at_barrier + state.asleep + state.stalled + state.ended < self.threads {
            return;
        }
        if state.stalled > 0 {
            state.stalled = 0;
            state.resumptions += 1;
        } else if state.asleep > 0 {
            self.stop_as_stuck(state);
        } else {
            state.at_barrier = 0;
            state.opening = state.latest.wrapping_add(1);
        }
        self.changed.notify_all();
    }

    fn stop_as_stuck(&self, state: &mut State) {
        state.is_stuck = true;
        self.is_stopped.store(true, Ordering::Relaxed);
        self.wake(state);
    }

    fn wake(&self, state: &mut State) {
        self.news.fetch_add(1, Ordering::Release);
        state.circling = 0;
        if !state.is_stuck {
            state.awaits_timeout = false;
        }
        if state.asleep > 0 {
            state.asleep = 0;
            self.has_sleepers.store(false, Ordering::Relaxed);
            self.changed.notify_all();
        }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn wait_while<'a>(&self, state: MutexGuard<'a, State>, is_held: impl Fn(&State) -> bool) -> MutexGuard<'a, State> {
        self.changed.wait_while(state, |state| is_held(state)).unwrap_or_else(PoisonError::into_inner)
    }
}
