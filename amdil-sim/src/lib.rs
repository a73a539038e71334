//! The simulator: the reference meaning of amdil's checked IR. Programs reach it through `amdil::Device`.
//!
//! It runs each instruction across a whole group before the next, and groups across cores. It shares nothing
//! with lowering or the targets, and tests every access whether or not its check was proved away.

mod access;
mod alu;
mod group;
mod memory;
mod registers;

use std::sync::atomic::{AtomicU64, Ordering};

use amdil_core::check::Checked;
use amdil_core::fault::Fault;
use group::Group;
pub use memory::Memory;

/// What a launch passes for one parameter. It must have the parameter's type.
#[derive(Clone, Copy)]
pub enum Argument<'a> {
    /// The bytes of a value.
    Value(&'a [u8]),
    /// Some elements of an allocation.
    Buffer(Window<'a>),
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
}

/// Runs `kernel` on `range` work-items, on at most `threads` threads.
///
/// Returns the first fault of the first group that had one.
pub fn run(kernel: &Checked, range: [u32; 3], arguments: &[Argument], threads: usize) -> Option<Fault> {
    let groups = [0, 1, 2].map(|axis| range[axis].div_ceil(kernel.program().group[axis]));
    let launch = Launch { kernel, range, groups, arguments };
    let count = groups.iter().fold(1u64, |count, &axis| count.saturating_mul(axis.into()));
    let next = AtomicU64::new(0);
    let work = || {
        let mut group = Group::new(&launch);
        let numbers =
            std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed)).take_while(|&number| number < count);
        numbers.filter_map(|number| Some((number, group.run(number)?))).min_by_key(|(number, _)| *number)
    };
    std::thread::scope(|scope| {
        // If no thread can be had, this one does all the work.
        let spawn = |_| std::thread::Builder::new().spawn_scoped(scope, work).ok();
        let helpers: Vec<_> = (1..count.min(threads as u64)).filter_map(spawn).collect();
        let own = work();
        let others =
            helpers.into_iter().map(|helper| helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        others.chain([own]).flatten().min_by_key(|(number, _)| *number).map(|(_, fault)| fault)
    })
}
