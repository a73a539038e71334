//! What the simulator counted, line by line.

mod findings;
mod listing;
mod recorder;

pub use amdil_sim::Counts;
pub use findings::{Finding, Problem};
pub(crate) use recorder::Recorder;

/// What each line of each kernel did during [`Device::profile`](crate::Device::profile). It prints as an annotated listing.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Profile {
    /// In the order of their first launches.
    pub kernels: Vec<KernelProfile>,
}

/// All the launches of one kernel.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct KernelProfile {
    /// Its name with its generics.
    pub name: String,
    /// How often it was launched.
    pub launches: u64,
    /// The groups that those launches had.
    pub groups: u64,
    /// How many of those ran. If that is fewer, the counts are scaled up from them.
    pub groups_run: u64,
    /// The waves in a group.
    pub waves_in_group: u32,
    /// Each line that has an instruction, in the order of the source. One in a `DEF` is here once, for all its calls.
    pub lines: Vec<LineProfile>,
}

/// One line of a kernel's source.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct LineProfile {
    /// The file that it is in.
    pub file: String,
    /// Its number, from 1.
    pub line: u32,
    /// The column at which its text starts, from 1.
    pub column: u32,
    /// What it says, without comments.
    pub text: String,
    /// What it did.
    pub counts: Counts,
    /// Whether it has an access that is checked at run time, because no proof was found.
    pub is_checked: bool,
    /// Whether the [target](crate::Profiler::target) builds it from plainer instructions.
    pub is_emulated: bool,
}

impl Profile {
    /// The sum of all its lines.
    pub fn total(&self) -> Counts {
        self.kernels.iter().map(KernelProfile::total).sum()
    }

    /// The first line whose text has `part` in it, such as `"LOAD(tile)"`.
    pub fn line_with(&self, part: &str) -> Option<&LineProfile> {
        self.kernels.iter().flat_map(|kernel| &kernel.lines).find(|line| line.text.contains(part))
    }
}

impl KernelProfile {
    /// The sum of its lines.
    pub fn total(&self) -> Counts {
        self.lines.iter().map(|line| line.counts).sum()
    }
}
