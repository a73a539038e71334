//! The simulator: the reference meaning of amdil's checked IR. Programs reach it through `amdil::Device`.
//!
//! It runs each instruction across a whole group before the next, and groups across cores. It shares nothing
//! with lowering or the targets, and tests every access whether or not its check was proved away.

mod access;
mod alu;
mod grid;
mod group;
mod handoff;
mod lds;
mod memory;
mod registers;
mod sanitizer;
mod shadow;
mod statements;
#[cfg(feature = "amd")]
pub mod vliw;

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};

use amdil_core::check::Checked;
use amdil_core::fault::{Fault, FaultKind};
use amdil_core::ir::{Action, Space};
use amdil_core::print::Output;
use grid::{Grid, RESIDENT_GROUPS};
use group::Group;
use handoff::Channels;
pub use memory::Memory;
pub use sanitizer::Sanitizer;
use shadow::Pages;

/// What a launch passes for one parameter. It must have the parameter's type.
#[derive(Clone, Copy)]
pub enum Argument<'a> {
    /// The bytes of a value.
    Value(&'a [u8]),
    /// Some elements of an allocation.
    Buffer(Window<'a>),
}

impl<'a> Argument<'a> {
    fn window(&self) -> Option<Window<'a>> {
        match self {
            Argument::Buffer(window) => Some(*window),
            Argument::Value(_) => None,
        }
    }
}

/// A run of elements in an allocation.
#[derive(Clone, Copy)]
pub struct Window<'a> {
    /// The allocation.
    pub memory: &'a Memory,
    /// The first element.
    pub start: usize,
    /// How many elements.
    pub len: usize,
    /// If they are the rows of an image, how many are in each.
    pub width: usize,
}

/// What all groups of a launch share.
struct Launch<'a> {
    kernel: &'a Checked,
    range: [u32; 3],
    groups: [u32; 3],
    arguments: &'a [Argument<'a>],
    sanitizer: Sanitizer,
    /// For each slot outside LDS, its elements.
    windows: Vec<Option<Window<'a>>>,
    /// For each of those that can be written, what the sanitizer remembers of it.
    histories: Vec<Option<Pages>>,
    grid: Grid,
    channels: Channels,
    /// Whether the sanitizer is on, and the kernel has a fence.
    follows_handoffs: bool,
    /// Set when a group passes the step limit.
    is_stopped: AtomicBool,
    /// What has been printed, and how many words of a device's log that would take.
    output: Mutex<(Output, usize)>,
}

fn unflatten(number: u32, sizes: [u32; 3]) -> [u32; 3] {
    [number % sizes[0], number / sizes[0] % sizes[1], number / sizes[0] / sizes[1]]
}

impl Launch<'_> {
    fn group_id(&self, number: u32) -> [u32; 3] {
        unflatten(number, self.groups)
    }

    /// Runs groups until none is left, or just one of a resident kernel. Returns the fault that ranks first.
    fn work(&self, next: &AtomicU64) -> Option<(u64, Fault)> {
        let (mut group, take) = (Group::new(self), || next.fetch_add(1, Ordering::Relaxed));
        if self.kernel.program().is_resident {
            let number = take();
            let fault = group.run(number as u32);
            self.grid.arrive(self.groups[0], group.time, true);
            return Some((number, fault?));
        }
        let count = self.groups.iter().fold(1u64, |count, &axis| count.saturating_mul(axis.into()));
        let numbers = std::iter::repeat_with(take)
            .take_while(|&number| number < count && !self.is_stopped.load(Ordering::Relaxed));
        numbers.filter_map(|number| Some((number, group.run(number as u32)?))).min_by_key(rank)
    }
}

fn rank((number, fault): &(u64, Fault)) -> (bool, u64) {
    (!matches!(fault.kind, FaultKind::CheckerBug(_)), *number)
}

/// Runs `kernel` on `range` work-items, in at most `u32::MAX` groups, on at most `threads` threads.
///
/// A resident kernel has a few groups instead, and a thread for each.
///
/// Returns what it printed, and the first fault of the first group that had one.
pub fn run(
    kernel: &Checked,
    range: [u32; 3],
    arguments: &[Argument],
    sanitizer: Sanitizer,
    threads: usize,
) -> (Output, Option<Fault>) {
    let program = kernel.program();
    let zeros = |slot: &amdil_core::ir::Slot| {
        let Space::Gds(len) = slot.space else { return None };
        Some((
            Memory::zeros(slot.element.scalar, len as usize * slot.element.lanes).expect("GDS is small"),
            len as usize,
        ))
    };
    let gds: Vec<_> = program.slots.iter().map(zeros).collect();
    let mut given = arguments.iter().filter_map(Argument::window);
    let own = gds.iter().map(|gds| gds.as_ref().map(|&(ref memory, len)| Window { memory, start: 0, len, width: 0 }));
    let windows: Vec<_> = own.map(|own| given.next().or(own)).collect();
    let groups = [0, 1, 2].map(|axis| range[axis].div_ceil(program.group[axis]));
    let wanted = match program.is_resident {
        true => RESIDENT_GROUPS.into(),
        false => groups.iter().fold(1u64, |count, &axis| count.saturating_mul(axis.into())).min(threads as u64),
    };
    let (started, next) = (OnceLock::<Launch>::new(), AtomicU64::new(0));
    let work = || started.wait().work(&next);
    let fault = std::thread::scope(|scope| {
        // If no thread can be had, this one does all the work.
        let helpers: Vec<_> =
            (1..wanted).filter_map(|_| std::thread::Builder::new().spawn_scoped(scope, work).ok()).collect();
        let running = helpers.len() as u32 + 1;
        let (range, groups) =
            if program.is_resident { ([running * program.group[0], 1, 1], [running, 1, 1]) } else { (range, groups) };
        let history = |(window, slot): (&Option<Window>, &amdil_core::ir::Slot)| {
            window.filter(|_| sanitizer.watches_memory && !slot.is_read_only()).map(|window| Pages::new(window.len))
        };
        let histories = windows.iter().zip(&program.slots).map(history).collect();
        let follows_handoffs = sanitizer.watches_memory && program.any(|action| matches!(action, Action::Fence));
        let (is_stopped, output, grid, channels) = Default::default();
        started.get_or_init(|| Launch {
            kernel,
            range,
            groups,
            arguments,
            sanitizer,
            windows,
            histories,
            grid,
            channels,
            follows_handoffs,
            is_stopped,
            output,
        });
        let own = work();
        let others =
            helpers.into_iter().map(|helper| helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        others.chain([own]).flatten().min_by_key(rank).map(|(_, fault)| fault)
    });
    let output =
        started.into_inner().map(|launch| launch.output.into_inner().unwrap_or_else(PoisonError::into_inner).0);
    (output.unwrap_or_default(), fault)
}
