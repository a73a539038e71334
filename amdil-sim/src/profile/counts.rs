//! What is counted.

use std::iter::Sum;
use std::ops::Add;

use amdil_core::ir::WAVE_SIZE;

use super::memory_model::SECTOR_BYTES;

/// What one source line did, or the sum of several. Memory is modelled as on NVIDIA's GPUs from Volta on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counts {
    /// How often a wave ran one of its instructions. Most lines are one, and a test or a loop is a few.
    pub runs: u64,
    /// The work-items that were active, added up over those runs.
    pub lanes: u64,
    /// The runs that had a check of bounds or alignment to make.
    pub checks: u64,
    /// Arithmetic on floats, for each lane of each work-item. A multiply-add is two.
    pub float_operations: u64,
    /// The same on integers, which includes working out indexes.
    pub integer_operations: u64,
    /// The passes that LDS took. In one, each of its 32 banks moves a word.
    pub lds_passes: u64,
    /// Those of the passes that were needed only because work-items wanted different words of one bank.
    pub bank_conflicts: u64,
    /// The most words that one access wanted of one bank at once: 32 for a 32-way conflict, and 1 for none.
    pub worst_conflict: u32,
    /// The 32-byte sectors of buffers that waves asked for. A cache may have had them.
    pub sectors: u64,
    /// The fewest sectors that the same bytes could have been in.
    pub fewest_sectors: u64,
    /// The bytes that were wanted of those sectors. What several work-items of a wave want at once counts once.
    pub bytes_used: u64,
}

impl Counts {
    /// How many of a wave's 32 work-items were active, on average.
    pub fn active_lanes(&self) -> f64 {
        if self.runs == 0 { 0.0 } else { self.lanes as f64 / self.runs as f64 }
    }

    /// The runs that whole waves could have saved.
    pub fn idle_runs(&self) -> u64 {
        self.runs.saturating_sub(self.lanes.div_ceil(WAVE_SIZE.into()))
    }

    /// The bytes in its [`sectors`](Self::sectors).
    pub fn bytes_fetched(&self) -> u64 {
        self.sectors.saturating_mul(SECTOR_BYTES as u64)
    }

    /// The sectors that were fetched only because the accesses were scattered or misaligned.
    pub fn wasted_sectors(&self) -> u64 {
        self.sectors - self.fewest_sectors
    }

    /// Float operations for each byte that was fetched, if any was.
    pub fn operations_per_byte(&self) -> Option<f64> {
        (self.sectors > 0).then(|| self.float_operations as f64 / self.bytes_fetched() as f64)
    }

    /// Makes each count from this one's and `other`'s.
    fn combined(self, other: Counts, combine: impl Fn(u64, u64) -> u64) -> Counts {
        Counts {
            runs: combine(self.runs, other.runs),
            lanes: combine(self.lanes, other.lanes),
            checks: combine(self.checks, other.checks),
            float_operations: combine(self.float_operations, other.float_operations),
            integer_operations: combine(self.integer_operations, other.integer_operations),
            lds_passes: combine(self.lds_passes, other.lds_passes),
            bank_conflicts: combine(self.bank_conflicts, other.bank_conflicts),
            worst_conflict: self.worst_conflict.max(other.worst_conflict),
            sectors: combine(self.sectors, other.sectors),
            fewest_sectors: combine(self.fewest_sectors, other.fewest_sectors),
            bytes_used: combine(self.bytes_used, other.bytes_used),
        }
    }

    /// What `all` the groups would have done, if these are the counts of a `sample` of them.
    pub(super) fn scaled(self, sample: u64, all: u64) -> Counts {
        let scale = |count: u64, _| u128::from(count) * u128::from(all) / u128::from(sample);
        self.combined(self, |count, same| scale(count, same).try_into().unwrap_or(u64::MAX))
    }
}

impl Add for Counts {
    type Output = Counts;

    fn add(self, other: Counts) -> Counts {
        self.combined(other, u64::saturating_add)
    }
}

impl Sum for Counts {
    fn sum<I: Iterator<Item = Counts>>(all: I) -> Counts {
        all.fold(Counts::default(), Add::add)
    }
}
