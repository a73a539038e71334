//! The simulator: the reference meaning of amdil's checked IR. Programs reach it through `amdil::Device`.
//!
//! It runs each instruction across a whole group before the next, and groups across cores. It shares nothing
//! with lowering or the targets, and tests every access whether or not its check was proved away.

mod access;
mod alu;
mod group;
mod lds;
mod memory;
mod registers;
mod sanitizer;
mod shadow;
mod statements;

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Mutex, PoisonError};

use amdil_core::check::Checked;
use amdil_core::fault::{Fault, FaultKind};
use amdil_core::print::Output;
use group::Group;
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
}

/// What all groups of a launch share.
struct Launch<'a> {
    kernel: &'a Checked,
    range: [u32; 3],
    groups: [u32; 3],
    arguments: &'a [Argument<'a>],
    sanitizer: Sanitizer,
    /// For each buffer that can be written, what the sanitizer remembers of it.
    histories: Vec<Option<Pages>>,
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
}

/// Runs `kernel` on `range` work-items, in at most `u32::MAX` groups, on at most `threads` threads.
///
/// Returns what it printed, and the first fault of the first group that had one.
pub fn run(
    kernel: &Checked,
    range: [u32; 3],
    arguments: &[Argument],
    sanitizer: Sanitizer,
    threads: usize,
) -> (Output, Option<Fault>) {
    let groups = [0, 1, 2].map(|axis| range[axis].div_ceil(kernel.program().group[axis]));
    let histories = arguments.iter().filter_map(Argument::window).zip(&kernel.program().slots);
    let histories = histories
        .map(|(window, slot)| (sanitizer.watches_memory && !slot.is_read_only()).then(|| Pages::new(window.len)));
    let (is_stopped, output) = Default::default();
    let launch =
        Launch { kernel, range, groups, arguments, sanitizer, histories: histories.collect(), is_stopped, output };
    let count = groups.iter().fold(1u64, |count, &axis| count.saturating_mul(axis.into()));
    let next = AtomicU64::new(0);
    let rank = |(number, fault): &(u64, Fault)| (!matches!(fault.kind, FaultKind::CheckerBug(_)), *number);
    let work = || {
        let mut group = Group::new(&launch);
        let numbers = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        let numbers = numbers.take_while(|&number| number < count && !launch.is_stopped.load(Ordering::Relaxed));
        numbers.filter_map(|number| Some((number, group.run(number as u32)?))).min_by_key(rank)
    };
    let fault = std::thread::scope(|scope| {
        // If no thread can be had, this one does all the work.
        let spawn = |_| std::thread::Builder::new().spawn_scoped(scope, work).ok();
        let helpers: Vec<_> = (1..count.min(threads as u64)).filter_map(spawn).collect();
        let own = work();
        let others =
            helpers.into_iter().map(|helper| helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        others.chain([own]).flatten().min_by_key(rank).map(|(_, fault)| fault)
    });
    (launch.output.into_inner().unwrap_or_else(PoisonError::into_inner).0, fault)
}
