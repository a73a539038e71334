//! Which lines lose time, how much, and what usually mends that.

use std::fmt;

use super::{KernelProfile, LineProfile};

// Rough costs in cycles of a compute unit, which only put the findings in order.

/// A unit starts about four instructions in a cycle.
const RUN: f64 = 0.25;
const LDS_PASS: f64 = 1.0;
/// A unit's share of the memory's speed is about half a sector in a cycle.
const SECTOR: f64 = 2.0;
const CHECK: f64 = 4.0 * RUN;
const EMULATION: f64 = 30.0 * RUN;

/// A way in which a line loses time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Problem {
    /// Work-items want different words of one bank of LDS.
    BankConflicts,
    /// Over a tenth of its sectors would not be fetched if the work-items' bytes lay together.
    WastedSectors,
    /// Over a quarter of a wave is idle.
    IdleLanes,
    /// The target builds it from plainer instructions.
    Emulated,
    /// Each wave makes its check many times.
    RepeatedChecks,
}

impl Problem {
    const ALL: [Problem; 5] =
        [Self::BankConflicts, Self::WastedSectors, Self::IdleLanes, Self::Emulated, Self::RepeatedChecks];

    /// What usually mends it.
    pub fn cure(self) -> &'static str {
        match self {
            Self::BankConflicts => {
                "pad each row of the tile, or XOR the column with the row; for atomics on one word, add up within the wave first"
            }
            Self::WastedSectors => {
                "let neighbours move neighbouring pieces of up to 16 bytes, by a vector or `.aligned`, or turn the tile in LDS"
            }
            Self::IdleLanes => "let whole waves take the same way, and make the group a multiple of 32",
            Self::Emulated => "see whether a `.fast` form, another type or another shape has hardware on this target",
            Self::RepeatedChecks => {
                "test the last index against `len` before the loop, or bound the index by `MIN` or `AND`, so that it is proved"
            }
        }
    }

    /// The cycles that `line` loses by it, if that is worth saying, in a kernel of so many `waves`.
    fn cost(self, line: &LineProfile, waves: u64) -> Option<f64> {
        let counts = &line.counts;
        let (is_found, count, each) = match self {
            Self::BankConflicts => (true, counts.bank_conflicts, LDS_PASS),
            Self::WastedSectors => (counts.wasted_sectors() > counts.sectors / 10, counts.wasted_sectors(), SECTOR),
            Self::IdleLanes => (counts.idle_runs() > counts.runs / 4, counts.idle_runs(), RUN),
            Self::Emulated => (line.is_emulated, counts.runs, EMULATION),
            Self::RepeatedChecks => (counts.checks / 4 > waves, counts.checks, CHECK),
        };
        (is_found && count > 0).then_some(count as f64 * each)
    }
}

/// A line that loses time. It prints as what was seen there.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Finding<'a> {
    /// The line.
    pub line: &'a LineProfile,
    /// How it loses time.
    pub problem: Problem,
    /// A rough estimate of the cycles that it loses, over all compute units.
    pub cycles: f64,
}

impl KernelProfile {
    /// The lines that lose time, the worst first.
    pub fn findings(&self) -> Vec<Finding<'_>> {
        let waves = self.groups.saturating_mul(self.waves_in_group.into());
        let pairs = self.lines.iter().flat_map(|line| Problem::ALL.map(|problem| (line, problem)));
        let found =
            pairs.filter_map(|(line, problem)| Some(Finding { line, problem, cycles: problem.cost(line, waves)? }));
        let mut findings: Vec<_> = found.collect();
        findings.sort_by(|a, b| b.cycles.total_cmp(&a.cycles));
        findings
    }
}

impl fmt::Display for Finding<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let counts = &self.line.counts;
        match self.problem {
            Problem::BankConflicts => write!(
                f,
                "{}-way bank conflicts: {} passes of LDS where {} would do",
                counts.worst_conflict,
                counts.lds_passes,
                counts.lds_passes - counts.bank_conflicts
            ),
            Problem::WastedSectors => write!(f, "{} sectors where {} would do", counts.sectors, counts.fewest_sectors),
            Problem::IdleLanes => write!(f, "{:.1} of a wave's 32 work-items are active", counts.active_lanes()),
            Problem::Emulated => write!(f, "the target has no instruction for it"),
            Problem::RepeatedChecks => write!(f, "its check is made {} times", counts.checks),
        }
    }
}
