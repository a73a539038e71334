//! What the groups of one launch share, and the threads that run them.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};

use amdil_core::check::Checked;
use amdil_core::fault::{Fault, FaultKind};
use amdil_core::ir::{Action, Order, Pipeline, Program, Slot, Space};
use amdil_core::print::Output;

use crate::deciders::Polled;
use crate::grid::{Grid, RESIDENT_GROUPS};
use crate::group::Group;
use crate::handoff::Flags;
use crate::host_memory::{self, OutOfMemory};
use crate::shadow::Pages;
use crate::slots::{self, Layout};
use crate::{Argument, Counter, Memory, Sanitizer, Window, unflatten};

pub struct Launch<'a> {
    pub kernel: &'a Checked,
    pub range: [u32; 3],
    pub groups: [u32; 3],
    pub arguments: &'a [Argument<'a>],
    pub sanitizer: Sanitizer,
    /// Set if it is profiled.
    pub counter: Option<&'a Counter>,
    /// For each slot that owns memory outside LDS, its elements.
    pub windows: Vec<Option<Window<'a>>>,
    pub layouts: Vec<Layout>,
    /// For each of those that can be written, what the sanitizer remembers of it.
    pub histories: Vec<Option<Pages>>,
    pub grid: Grid,
    pub polled: Polled,
    pub flags: Flags,
    /// Whether the sanitizer is on, and the kernel has a fence or an ordered access.
    pub follows_handoffs: bool,
    /// Whether each wave is run by itself.
    pub has_waiting_waves: bool,
    /// Whether the kernel has a gate or a team's barrier.
    pub has_gates: bool,
    /// What has been printed, and how many words of a device's log that would take.
    pub output: Mutex<(Output, usize)>,
    /// How many groups the threads have taken.
    next_group: AtomicU64,
    /// What the host first had no memory for.
    shortage: OnceLock<OutOfMemory>,
}

/// A group's first fault.
struct GroupFault {
    number: u64,
    fault: Fault,
}

impl GroupFault {
    /// The least is the one to report.
    fn rank(&self) -> (bool, u64) {
        (!matches!(self.fault.kind, FaultKind::CheckerBug(_)), self.number)
    }
}

impl Launch<'_> {
    pub fn group_id(&self, number: u32) -> [u32; 3] {
        unflatten(number, self.groups)
    }

    /// Stops the launch if `outcome` says that memory ran out.
    pub fn stop_if_short(&self, outcome: Result<(), OutOfMemory>) {
        if let Err(shortage) = outcome {
            self.shortage.get_or_init(|| shortage);
            self.grid.stop();
        }
    }

    /// The number of a group that is to run and that no thread has taken.
    fn take_group(&self) -> Option<u64> {
        let (turn, all) = (self.next_group.fetch_add(1, Ordering::Relaxed), count(self.groups));
        self.counter.map_or((turn < all).then_some(turn), |counter| counter.group_in_turn(turn, all))
    }

    /// One thread's share of the launch. Returns the fault that ranks first.
    fn work(&self) -> Option<GroupFault> {
        let mut group = match Group::new(self) {
            Ok(group) => group,
            Err(shortage) => {
                self.stop_if_short(Err(shortage));
                self.grid.leave(0);
                return None;
            }
        };
        let mut first = None;
        while !self.grid.is_stopped() {
            let Some(number) = self.take_group() else { break };
            if let Some(fault) = group.run(number as u32) {
                first = first.into_iter().chain([GroupFault { number, fault }]).min_by_key(GroupFault::rank);
            }
            if self.kernel.program().is_resident {
                // Each of the other groups has a thread of its own.
                break;
            }
        }
        self.grid.leave(group.time);
        if let Some((counter, tally)) = self.counter.zip(group.tally) {
            counter.gather(*tally);
        }
        first
    }
}

fn count(groups: [u32; 3]) -> u64 {
    groups.iter().fold(1, |count, &axis| count.saturating_mul(axis.into()))
}

/// For each slot that is GDS its zeros, and for each table its numbers.
fn allocate_own(program: &Program) -> Result<Vec<Option<Memory>>, OutOfMemory> {
    let allocate = |slot: &Slot| match slot.space {
        Space::Gds(_) if slot.view.is_none() => Memory::for_slot(slot, 1).map(Some),
        Space::Table(_) => Memory::for_table(slot).map(Some),
        _ => Ok(None),
    };
    program.slots.iter().map(allocate).collect()
}

/// For each slot that owns memory outside LDS, its elements.
fn windows<'a>(program: &Program, arguments: &[Argument<'a>], own: &'a [Option<Memory>]) -> Vec<Option<Window<'a>>> {
    // The slots of the parameters come first.
    let mut windows: Vec<_> = arguments.iter().filter_map(Argument::window).map(Some).collect();
    for (slot, memory) in program.slots.iter().zip(own).skip(windows.len()) {
        let len = slot.fixed_len().unwrap_or(0) as usize;
        windows.push(memory.as_ref().map(|memory| Window { memory, start: 0, len, width: 0, shape: None }));
    }
    windows
}

/// An empty history for each of `windows` that the sanitizer watches.
fn histories(
    program: &Program,
    windows: &[Option<Window>],
    layouts: &[Layout],
    sanitizer: Sanitizer,
) -> Result<Vec<Option<Pages>>, OutOfMemory> {
    let mut histories = Vec::new();
    for ((slot, window), layout) in program.slots.iter().zip(windows).zip(layouts) {
        histories.push(match window {
            Some(_) if sanitizer.watches_memory && !slot.is_read_only() => Some(Pages::new(layout.history_len(slot))?),
            _ => None,
        });
    }
    Ok(histories)
}

/// Runs `kernel` on `range` work-items, in at most `u32::MAX` groups, on at most `threads` threads.
///
/// A resident kernel has a few groups instead, and a thread for each.
///
/// Returns what it printed, and the first fault of the first group that had one. If the host's memory runs out, the
/// launch stops where it is, and may have changed its buffers.
pub fn run(
    kernel: &Checked,
    range: [u32; 3],
    arguments: &[Argument],
    sanitizer: Sanitizer,
    counter: Option<&Counter>,
    threads: usize,
) -> Result<(Output, Option<Fault>), OutOfMemory> {
    host_memory::start_launch();
    let program = kernel.program();
    let own = allocate_own(program)?;
    let windows = windows(program, arguments, &own);
    let layouts = slots::layouts(program, &windows);
    let histories = histories(program, &windows, &layouts, sanitizer)?;
    let hands_off = |action: &Action| {
        matches!(action, Action::Fence) || action.accesses().any(|access| access.order != Order::Plain)
    };
    let groups = [0, 1, 2].map(|axis| range[axis].div_ceil(program.group[axis]));
    let wanted_threads = if program.is_resident { RESIDENT_GROUPS.into() } else { count(groups).min(threads as u64) };

    // The launch depends on how many threads can be had, so the helpers start first and wait for it.
    let started = OnceLock::<Launch>::new();
    let work = || started.wait().work();
    let first_fault = std::thread::scope(|scope| {
        let mut helpers = Vec::new();
        let mut lacks_room = false;
        for _ in 1..wanted_threads {
            if !host_memory::has_room_for_thread() {
                lacks_room = true;
                break;
            }
            // Where the system allows no more threads, those that there are do all the work.
            helpers.extend(std::thread::Builder::new().spawn_scoped(scope, work));
        }
        let running = helpers.len() as u32 + 1;
        let launch = Launch {
            kernel,
            range: if program.is_resident { [running * program.group[0], 1, 1] } else { range },
            groups: if program.is_resident { [running, 1, 1] } else { groups },
            arguments,
            sanitizer,
            counter,
            windows,
            layouts,
            histories,
            grid: Grid::new(running),
            polled: Polled::of(program),
            flags: Flags::default(),
            follows_handoffs: sanitizer.watches_memory && program.any(hands_off),
            has_waiting_waves: program.has_waiting_waves(),
            has_gates: program.any_in_pipeline(Pipeline::waits_for_others),
            output: Mutex::default(),
            next_group: AtomicU64::new(0),
            shortage: OnceLock::new(),
        };
        if lacks_room && program.is_resident {
            // It could run with fewer groups, but then its results would hang on the host's free memory.
            launch.stop_if_short(Err(OutOfMemory::Threads));
        }
        started.get_or_init(|| launch);
        let mut faults = Vec::from_iter(work());
        for helper in helpers {
            faults.extend(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        faults.into_iter().min_by_key(GroupFault::rank)
    });

    let launch = started.into_inner().expect("it was set before the threads ran");
    if let Some(&shortage) = launch.shortage.get() {
        return Err(shortage);
    }
    let (output, _) = launch.output.into_inner().unwrap_or_else(PoisonError::into_inner);
    Ok((output, first_fault.map(|first| first.fault)))
}
