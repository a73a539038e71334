//! Stops the loops that do not end.
//!
//! Any loop is stopped at the step limit. A wait is recognised much sooner. Every so often the group takes a
//! [`Snapshot`] at the start of a round, and compares each later round with it. The rounds in between were *idle* if
//!
//! - the same work-items are still in the loop,
//! - the lanes that [decide](crate::deciders) it hold the same values again,
//! - no [`Timeout`] would come due within the step limit, at the pace of those rounds, and
//! - the group has changed no polled element.
//!
//! The simulator is deterministic, so the group would repeat those rounds until another group changed a polled element.
//! It gets their steps back, and tells the [grid](crate::grid), which holds it until then or finds that no group will.
//!
//! While some work-items are in a loop, the rest of their group stands still, and so cannot end their wait. But a loop
//! with an ordered read holds up only its own wave. If that is idle it rests, and the group waits only when all must.

use std::collections::HashMap;
use std::rc::Rc;

use amdil_core::fault::{self, FaultKind};
use amdil_core::ir::{Access, Action, Counter, Operand, Origin, Statement};

use crate::Sanitizer;
use crate::deciders::{Deciders, Timeout, first_lane};
use crate::grid::{Idle, Wait};
use crate::group::Group;
use crate::host_memory::OutOfMemory;
use crate::registers::Active;
use crate::strands::{Pause, Strand};

/// The rounds before the first snapshot. Short loops take none.
const FIRST_WINDOW: u32 = 8;
/// The rounds between snapshots double up to this, so it is the longest cycle that is seen to be idle.
const LONGEST_WINDOW: u32 = 1024;
/// A `FOR` with fewer rounds than this is taken to be work, and has no snapshots.
const LONG_FOR: i128 = 1 << 16;
/// The least steps that a busy group takes between two times that it wakes others.
const WAKING_INTERVAL: u64 = 256;

/// What a thread keeps in order to tell a wait from work.
#[derive(Default)]
pub struct Progress<'a> {
    /// How many instructions have changed a polled element.
    changes: u64,
    /// Whether one has done so outside LDS, and the grid has not been told.
    has_news: bool,
    /// The step at which the grid was last told.
    announced_at: u64,
    /// The news after which the grid last counted this thread as circling.
    circling_since: Option<u64>,
    /// Whether each loop that has run lets other waves go on.
    gives_way: HashMap<*const Statement, bool>,
    /// What decides each loop that has had a snapshot.
    deciders: HashMap<*const Statement, Rc<Deciders<'a>>>,
}

/// A group at the start of a round.
struct Snapshot<'a> {
    /// Work-items only leave a loop, so the same number means the same ones.
    active: usize,
    deciders: Rc<Deciders<'a>>,
    /// The row of each deciding lane, one after another, and the same for the counters of the timeouts.
    rows: Vec<u64>,
    counters: Vec<u64>,
    changes: u64,
    /// The steps of its own strand.
    steps: u64,
    /// The times of the last barrier and the last grid barrier, and the grid's count of news.
    barrier: u32,
    grid_barrier: u32,
    news: u64,
}

/// Looks for idle rounds in one run of one loop.
struct IdleSearch<'a> {
    snapshot: Option<Snapshot<'a>>,
    /// The rounds since the snapshot, and after how many the next is taken.
    rounds: u32,
    window: u32,
}

/// One run of one loop.
pub struct Loop<'a> {
    statement: &'a Statement,
    pub body: &'a [Statement],
    pub latch: &'a [Statement],
    /// Who has left it, and who has left its current round.
    pub broke: Vec<u16>,
    pub continued: Vec<u16>,
    /// The step at which it began.
    began: u64,
    /// Whether other waves run between its rounds.
    gives_way: bool,
    search: Option<IdleSearch<'a>>,
}

/// What an idle strand waits for: a change to polled memory, by its own group or by another.
#[derive(Clone, Copy)]
pub struct Rest {
    changes: u64,
    news: u64,
    idle: Idle,
    /// Its loop, and one of its work-items.
    origin: Origin,
    item: u16,
}

impl Rest {
    /// That of two strands, which is reported as the first one's.
    pub fn together(self, other: Rest) -> Rest {
        Rest { idle: if other.idle == Idle::PastStepLimit { other.idle } else { self.idle }, ..self }
    }
}

impl<'a> Group<'a> {
    /// Begins the loop `statement`, which `item` is among the first to run.
    pub fn enter_loop(&mut self, statement: &'a Statement, item: u16) -> Loop<'a> {
        let Action::Loop { body, latch, counter } = &statement.action else { unreachable!("it is a loop") };
        let is_short = counter.as_ref().is_some_and(|counter| self.is_short_for(counter, item));
        let can_idle = !is_short && self.launch.sanitizer != Sanitizer::OFF;
        let gives_way = self.launch.has_waiting_waves
            && *self.progress.gives_way.entry(statement).or_insert_with(|| statement.action.is_waiting_loop());
        let search = can_idle.then_some(IdleSearch { snapshot: None, rounds: 0, window: FIRST_WINDOW });
        Loop { statement, body, latch, broke: Vec::new(), continued: Vec::new(), began: self.steps, gives_way, search }
    }

    /// Does what is due before a round of the innermost loop of `strand`, and says whether that must pause first.
    pub fn start_round(&mut self, strand: &mut Strand<'a>) -> Option<Pause<'a>> {
        let own = strand.loops.last_mut().expect("it is in a loop");
        let (rest, gives_way) = (self.look_for_idle_rounds(own, &strand.active, strand.steps_of_others), own.gives_way);
        self.steps += 1;
        self.wake_sleepers();
        self.check_step_limit(strand);
        rest.map(Pause::Idle).or(gives_way.then_some(Pause::Ready))
    }

    pub fn has_changed_since(&self, rest: &Rest) -> bool {
        self.progress.changes != rest.changes || self.launch.grid.news() != rest.news || self.launch.grid.is_stopped()
    }

    /// Notes that `access` has changed a polled element.
    pub fn note_change(&mut self, access: &Access) {
        let slot = &self.program.slots[access.slot.0];
        let is_shared = !slot.is_lds() && !slot.is_private();
        self.progress.changes += 1;
        self.progress.has_news |= is_shared;
    }

    /// Notes that a wave has run an instruction of a pipeline, which is work, and may let another go on.
    pub fn note_work(&mut self) {
        self.progress.changes += 1;
    }

    /// Tells the grid of any change that it has not heard of. A group must do so before it waits or ends.
    pub fn announce_changes(&mut self) {
        if std::mem::take(&mut self.progress.has_news) {
            self.launch.grid.announce();
            self.progress.announced_at = self.steps;
        }
    }

    /// Lets groups that wait for this one go on while it is still busy.
    fn wake_sleepers(&mut self) {
        let is_due = self.steps.abs_diff(self.progress.announced_at) >= WAKING_INTERVAL;
        if self.progress.has_news && is_due && self.launch.grid.has_sleepers() {
            self.announce_changes();
        }
    }

    /// If the last rounds were idle, it waits, or else gives what the strand must wait for.
    fn look_for_idle_rounds(&mut self, own: &mut Loop<'a>, active: &Active, steps_of_others: u64) -> Option<Rest> {
        let search = own.search.as_mut()?;
        search.rounds += 1;
        let mut paused = None;
        if let Some(snapshot) = &search.snapshot
            && self.repeats(snapshot, active)
        {
            let steps = self.steps.wrapping_sub(steps_of_others).wrapping_sub(snapshot.steps);
            let Some(idle) = self.idle_for(snapshot, steps, active) else {
                // The loop is counting towards its end, and the next round would only show that again.
                search.snapshot = None;
                return None;
            };
            self.steps -= steps;
            let (changes, news) = (snapshot.changes, snapshot.news);
            let rest = Rest { changes, news, idle, origin: own.statement.origin, item: active[0] };
            if own.gives_way {
                paused = Some(rest);
            } else if self.wait_for_news(snapshot, rest) == Wait::Stuck {
                self.report_stuck(rest);
            }
            search.window = search.rounds.max(FIRST_WINDOW);
        } else if search.rounds >= search.window {
            search.window = (2 * search.window).min(LONGEST_WINDOW);
        } else {
            return None;
        }
        search.rounds = 0;
        search.snapshot = None;
        match self.take_snapshot(own.statement, active, steps_of_others) {
            Ok(snapshot) => search.snapshot = Some(snapshot),
            Err(shortage) => self.launch.stop_if_short(Err(shortage)),
        }
        paused
    }

    fn take_snapshot(
        &mut self,
        statement: &'a Statement,
        active: &Active,
        steps_of_others: u64,
    ) -> Result<Snapshot<'a>, OutOfMemory> {
        let analyse = || Rc::new(Deciders::of(statement, &self.launch.polled));
        let deciders = self.progress.deciders.entry(statement).or_insert_with(analyse).clone();
        Ok(Snapshot {
            active: active.len(),
            rows: self.registers.copy_rows(deciders.lanes.iter().copied())?,
            counters: self.registers.copy_rows(deciders.timeouts.iter().map(|timeout| first_lane(timeout.counter)))?,
            deciders,
            changes: self.progress.changes,
            steps: self.steps.wrapping_sub(steps_of_others),
            barrier: self.barriers.group,
            grid_barrier: self.barriers.grid,
            news: self.launch.grid.news(),
        })
    }

    /// Whether the group is as it was at `snapshot`, but for the counters of its timeouts.
    fn repeats(&self, snapshot: &Snapshot, active: &Active) -> bool {
        if active.len() != snapshot.active || self.progress.changes != snapshot.changes {
            return false;
        }
        // Other waves need this one at the barrier, and may not be idle themselves.
        if self.launch.has_waiting_waves && self.barriers.group != snapshot.barrier {
            return false;
        }
        let own = usize::from(active[0])..usize::from(active[active.len() - 1]) + 1;
        let rows = snapshot.rows.chunks_exact(self.program.group_size() as usize);
        snapshot
            .deciders
            .lanes
            .iter()
            .zip(rows)
            .all(|(&lane, row)| self.registers.row(lane)[own.clone()] == row[own.clone()])
    }

    /// How long the group would go on repeating the `steps` since `snapshot`, or `None` if a timeout would end that
    /// within the step limit.
    fn idle_for(&mut self, snapshot: &Snapshot, steps: u64, active: &Active) -> Option<Idle> {
        let size = self.program.group_size() as usize;
        let repeats = self.whole_step_limit() / steps;
        let mut idle = Idle::ForEver;
        for (timeout, row) in snapshot.deciders.timeouts.iter().zip(snapshot.counters.chunks_exact(size)) {
            if self.registers.row(first_lane(timeout.counter)) == row {
                continue;
            }
            if active.iter().any(|&item| self.comes_due(timeout, item, row[usize::from(item)], repeats)) {
                return None;
            }
            idle = Idle::PastStepLimit;
        }
        Some(idle)
    }

    /// Whether a counter that has moved on from `bits` would meet its bound, or wrap, in `repeats` more such moves.
    fn comes_due(&mut self, timeout: &Timeout, item: u16, bits: u64, repeats: u64) -> bool {
        let scalar = timeout.counter.scalar;
        let first = scalar.integer(bits);
        let now = self.integer(&timeout.counter.into(), item);
        let last = now.saturating_add((now - first).saturating_mul(i128::from(repeats) + 1));
        let (least, greatest) = scalar.range();
        let wraps = !(least..=greatest).contains(&last);
        let path = first.min(last)..=first.max(last);
        now != first && (wraps || path.contains(&self.integer(timeout.bound, item)))
    }

    /// Whether a `FOR` that is about to start has too few rounds for `item` to be worth watching.
    fn is_short_for(&mut self, counter: &Counter, item: u16) -> bool {
        let distance = self.integer(&counter.end, item) - self.integer(&counter.lane.into(), item);
        distance.abs() < LONG_FOR * self.integer(&counter.step, item)
    }

    /// What the one integer lane of `operand` holds for `item`.
    fn integer(&mut self, operand: &Operand, item: u16) -> i128 {
        let bits = self.registers.read(operand, 0, &[item], &mut self.spare[0])[0];
        operand.ty().scalar.integer(bits)
    }

    /// Holds the group until another has news.
    pub fn sleep(&mut self, rest: Rest) -> Wait {
        self.announce_changes();
        self.launch.grid.sleep(rest.news, rest.idle)
    }

    /// Tells the grid that the group has been idle since `snapshot`.
    fn wait_for_news(&mut self, snapshot: &Snapshot, rest: Rest) -> Wait {
        if self.barriers.grid == snapshot.grid_barrier {
            return self.sleep(rest);
        }
        self.announce_changes();
        if self.progress.circling_since == Some(snapshot.news) {
            return Wait::GoOn;
        }
        self.progress.circling_since = Some(snapshot.news);
        self.launch.grid.circle(snapshot.news, rest.idle)
    }

    /// How many times a group gets the step limit. A resident group may have to wait for each of the others in turn.
    fn allowances(&self) -> u64 {
        if self.program.is_resident { self.launch.groups[0].into() } else { 1 }
    }

    fn whole_step_limit(&self) -> u64 {
        self.launch.sanitizer.step_limit.saturating_mul(self.allowances())
    }

    /// Reports what an idle loop would have come to by running on.
    pub fn report_stuck(&mut self, Rest { origin, item, .. }: Rest) {
        let kind = FaultKind::StepLimit(self.whole_step_limit());
        let mut found = fault::fault(self.launch.kernel, origin, self.global_id(item.into()), kind);
        found.is_endless = !self.launch.grid.awaits_timeout();
        self.fault.get_or_insert(found);
    }

    /// Stops the launch if the group has used up its steps.
    fn check_step_limit(&mut self, strand: &Strand) {
        let allowances_used = u64::from(self.stalls) + 1;
        let limit = self.launch.sanitizer.step_limit.saturating_mul(allowances_used);
        if self.steps <= limit {
            return;
        }
        if allowances_used < self.allowances() {
            // It may be in a wait that is not idle, such as one that gives up after so many rounds.
            self.announce_changes();
            self.launch.grid.stall();
            self.stalls += 1;
            return;
        }
        // The innermost loop may be a short one inside the one that never ends.
        let age = |running: &Loop| self.steps.saturating_sub(running.began);
        let oldest = strand.loops.first().map_or(0, age);
        if let Some(running) = strand.loops.iter().rfind(|running| age(running) >= oldest / 2) {
            self.origin = running.statement.origin;
        }
        self.fail(strand.active[0], || FaultKind::StepLimit(limit));
        self.launch.grid.stop();
    }
}
