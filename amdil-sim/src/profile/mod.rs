//! Counting what each source statement does, in a launch that is profiled.

mod counts;
mod memory_model;
mod tally;

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use amdil_core::source::Span;
pub use counts::Counts;
pub(crate) use tally::Tally;

/// Asks one launch to count, and takes its counts.
pub struct Counter {
    most_groups: u64,
    /// What the threads that have ended have counted, and in how many groups.
    gathered: Mutex<(HashMap<Span, Counts>, u64)>,
}

impl Counter {
    /// For a launch that runs at most so many of its groups, unless it is resident.
    pub fn new(most_groups: u64) -> Counter {
        Counter { most_groups: most_groups.max(1), gathered: Mutex::default() }
    }

    /// The number of the group that runs in this `turn`, if any does, among `all` that the launch has.
    ///
    /// A sample has one group from each of as many equal stretches. Its place in its stretch varies, since evenly spaced
    /// groups could all lie on one edge of a grid.
    pub(crate) fn group_in_turn(&self, turn: u64, all: u64) -> Option<u64> {
        const GOLDEN_RATIO: u64 = 0x9e37_79b9;
        let sample = all.min(self.most_groups);
        (turn < sample).then(|| {
            let [start, end] = [turn, turn + 1].map(|stretch| stretch * all / sample);
            let fraction = (turn + 1).wrapping_mul(GOLDEN_RATIO) & u64::from(u32::MAX);
            start + ((fraction * (end - start)) >> u32::BITS)
        })
    }

    pub(crate) fn gather(&self, tally: Tally) {
        let (statements, groups) = &mut *self.gathered.lock().unwrap_or_else(PoisonError::into_inner);
        *groups += tally.groups;
        for (span, counts) in tally.statements {
            let sum = statements.entry(span).or_default();
            *sum = *sum + counts;
        }
    }

    /// How many groups ran, and the counts of each statement that did, scaled up to `all` the groups if that is more.
    pub fn finish(self, all: u64) -> (u64, impl Iterator<Item = (Span, Counts)>) {
        let (statements, groups) = self.gathered.into_inner().unwrap_or_else(PoisonError::into_inner);
        (groups, statements.into_iter().map(move |(span, counts)| (span, counts.scaled(groups, all.max(groups)))))
    }
}
