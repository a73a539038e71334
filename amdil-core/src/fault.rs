//! What went wrong while a kernel ran. Every device reports in these terms.

use std::fmt;

use crate::check::Checked;
use crate::ir::{Access, Origin};
use crate::types::Scalar;

/// Something that a work-item did wrong.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Fault {
    /// The kernel's name.
    pub kernel: String,
    /// The instruction and the work-item.
    pub at: Location,
    /// What it did.
    pub kind: FaultKind,
    /// For a [`StepLimit`](FaultKind::StepLimit), whether the loop was found to be a wait that nothing can end, so that
    /// a higher limit would not help.
    pub is_endless: bool,
}

/// One work-item at one instruction.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Location {
    /// The file that the kernel is written in.
    pub file: String,
    /// The instruction's line, from 1.
    pub line: u32,
    /// The instruction as written.
    pub instruction: String,
    /// The line of the outermost `DEF` call that led to it.
    pub call_line: Option<u32>,
    /// The file of that call, if it is another.
    pub call_file: Option<String>,
    /// The work-item's `GID`.
    pub work_item: [u32; 3],
}

/// The kinds of [`Fault`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum FaultKind {
    /// An access reached outside its slot, and was skipped.
    #[non_exhaustive]
    OutOfRange {
        /// The buffer or LDS.
        slot: String,
        /// The first element, or `None` if the index was NaN.
        index: Option<i128>,
        /// How many elements were to be moved.
        count: usize,
        /// How many the slot has.
        len: u64,
    },
    /// An `.aligned` access was not, and was skipped.
    #[non_exhaustive]
    Misaligned {
        /// The buffer or LDS.
        slot: String,
        /// The first element.
        index: i128,
        /// How many elements were to be moved.
        count: usize,
    },
    /// An `ASSERT` did not hold.
    Assertion,
    /// A kernel did something that has no defined result, which this describes.
    Undefined(&'static str),
    /// Two work-items touched one element with nothing to order them, and one wrote it. Only the simulator sees this.
    #[non_exhaustive]
    Race {
        /// The buffer or LDS.
        slot: String,
        /// The element.
        element: u64,
        /// The other access.
        other: Location,
        /// Whether both are of one group, so that a barrier could order them.
        within_group: bool,
    },
    /// An element of LDS was read before the group had written it. Only the simulator sees this.
    #[non_exhaustive]
    Unwritten {
        /// The LDS.
        slot: String,
        /// The element.
        element: u64,
    },
    /// An element of LDS was touched before the wait for a copy into it. Only the simulator sees this.
    #[non_exhaustive]
    InFlight {
        /// The LDS.
        slot: String,
        /// The element.
        element: u64,
        /// The copy.
        copy: Location,
    },
    /// Every wave of a group that has not ended is waiting for another. Only the simulator sees this.
    #[non_exhaustive]
    Deadlock {
        /// Where each waits, by its first work-item.
        waits: Vec<Location>,
        /// How far each gate that they wait at has got, in words.
        gates: Vec<String>,
    },
    /// A wave came to a gate when that may have been at another opening than the one meant. Hardware tells only two
    /// apart, and would let it through too soon, or never. Only the simulator sees this.
    #[non_exhaustive]
    OutOfTurn {
        /// The LDS.
        slot: String,
        /// Which of its gates.
        gate: u64,
        /// What is wrong, in words.
        problem: String,
        /// The instruction that nothing orders it with, if that has run.
        other: Option<Location>,
    },
    /// A group was still in a loop at the sanitizer's step limit, or was sure to be, and the simulator stopped the launch.
    StepLimit(u64),
    /// The simulator saw something that amdil's checker had ruled out. This is a bug in amdil.
    CheckerBug(String),
}

#[doc(hidden)]
impl FaultKind {
    pub fn race(slot: String, element: u64, other: Location, within_group: bool) -> FaultKind {
        FaultKind::Race { slot, element, other, within_group }
    }

    pub fn in_flight(slot: String, element: u64, copy: Location) -> FaultKind {
        FaultKind::InFlight { slot, element, copy }
    }

    pub fn deadlock(waits: Vec<Location>, gates: Vec<String>) -> FaultKind {
        FaultKind::Deadlock { waits, gates }
    }

    pub fn out_of_turn(slot: String, gate: u64, problem: String, other: Option<Location>) -> FaultKind {
        FaultKind::OutOfTurn { slot, gate, problem, other }
    }

    pub fn assertion(rule: Option<&'static str>) -> FaultKind {
        rule.map_or(FaultKind::Assertion, FaultKind::Undefined)
    }

    pub fn unwritten(slot: String, element: u64) -> FaultKind {
        FaultKind::Unwritten { slot, element }
    }
}

impl Location {
    /// The statement from `origin`, run by `work_item`.
    #[doc(hidden)]
    pub fn new(kernel: &Checked, origin: Origin, work_item: [u32; 3]) -> Location {
        let source = kernel.source();
        let file = source.file(origin.span);
        Location {
            file: file.to_owned(),
            call_file: origin.call.map(|call| source.file(call)).filter(|&other| other != file).map(str::to_owned),
            line: source.position(origin.span).0,
            instruction: source.spelling(origin.span),
            call_line: origin.call.map(|call| source.position(call).0),
            work_item,
        }
    }
}

/// The fault of `work_item` at the statement from `origin`.
pub fn fault(kernel: &Checked, origin: Origin, work_item: [u32; 3], kind: FaultKind) -> Fault {
    let at = Location::new(kernel, origin, work_item);
    Fault { kernel: kernel.program().name.clone(), at, kind, is_endless: false }
}

/// The first element of `access` when its index lane holds `bits`, or `None` if that is NaN.
pub fn first_element(access: &Access, bits: u64) -> Option<i128> {
    let lane = match access.index.as_ref().map(|index| index.ty().scalar) {
        None => 0,
        Some(Scalar::F32) => Some(f32::from_bits(bits as u32)).filter(|index| !index.is_nan())? as i64 as i128,
        Some(scalar) => scalar.integer(bits),
    };
    Some(lane + i128::from(access.offset))
}

/// Why `access` was refused at `index` of a slot with `len` elements.
pub fn refused_access(kernel: &Checked, access: &Access, index: Option<i128>, len: u64) -> FaultKind {
    let (slot, count) = (kernel.program().slots[access.slot.0].name.clone(), access.count);
    match index {
        Some(index) if access.clip || (index >= 0 && index + count as i128 <= len.into()) => {
            FaultKind::Misaligned { slot, index, count }
        }
        _ => FaultKind::OutOfRange { slot, index, count, len },
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}: `{}`", self.file, self.line, self.instruction)?;
        if let Some(line) = self.call_line {
            write!(f, ", called from line {line}")?;
        }
        if let Some(file) = &self.call_file {
            write!(f, " of {file}")?;
        }
        write!(f, ", work-item {:?}", self.work_item)
    }
}

impl fmt::Display for FaultKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            FaultKind::OutOfRange { slot, index, count, len } => {
                match (index, count) {
                    (None, _) => write!(f, "index NaN is")?,
                    (Some(index), 1) => write!(f, "index {index} is")?,
                    (Some(index), _) => write!(f, "elements {index}..{} are", index + *count as i128)?,
                }
                write!(f, " out of range for `{slot}`, whose length is {len}")
            }
            FaultKind::Misaligned { slot, index, count } => write!(
                f,
                "element {index} of `{slot}` is not a multiple of {count} from the start of its allocation, \
                 as `.aligned` promises"
            ),
            FaultKind::Assertion => write!(f, "an assertion failed"),
            FaultKind::Undefined(what) => f.write_str(what),
            FaultKind::Race { slot, element, .. } => write!(f, "a data race on element {element} of `{slot}`"),
            FaultKind::Unwritten { slot, element } => {
                write!(f, "element {element} of `{slot}` is read before the group has written it")
            }
            FaultKind::InFlight { slot, element, .. } => {
                write!(f, "element {element} of `{slot}` is still being copied")
            }
            FaultKind::Deadlock { .. } => write!(f, "a deadlock: every wave is waiting for another"),
            FaultKind::OutOfTurn { slot, gate, problem, .. } => write!(f, "`{slot}[{gate}]` {problem}"),
            FaultKind::StepLimit(steps) => {
                write!(f, "this loop had not ended after its group took {steps} steps")
            }
            FaultKind::CheckerBug(what) => write!(f, "amdil's checker was wrong, which is a bug to report: {what}"),
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let (FaultKind::StepLimit(steps), true) = (&self.kind, self.is_endless) {
            writeln!(f, "kernel `{}` faulted: this loop waits for something that nothing will do", self.kernel)?;
            writeln!(f, "  at {}", self.at)?;
            writeln!(f, "  neither its own work-items nor any running group can change what it tests")?;
            return write!(f, "  so it would pass the limit of {steps} steps, and any that `with_step_limit` sets");
        }
        write!(f, "kernel `{}` faulted: {}\n  at {}", self.kernel, self.kind, self.at)?;
        match &self.kind {
            FaultKind::Race { other, within_group: true, .. } => {
                write!(f, "\n  and {other}\n  with no `BARRIER`, wait or gate between them")
            }
            FaultKind::Race { other, .. } => {
                write!(
                    f,
                    "\n  and {other}\n  in different groups, with no `GRID_BARRIER` or fenced hand-off between them"
                )
            }
            FaultKind::InFlight { copy, .. } => write!(f, "\n  by {copy}\n  whose batch no `ASYNC_WAIT` has covered"),
            FaultKind::OutOfTurn { other: Some(other), .. } => write!(f, "\n  and {other}"),
            FaultKind::Deadlock { waits, gates } => {
                waits.iter().filter(|&wait| *wait != self.at).try_for_each(|wait| write!(f, "\n  and {wait}"))?;
                gates.iter().try_for_each(|gate| write!(f, "\n  {gate}"))
            }
            FaultKind::StepLimit(_) => {
                write!(f, "\n  if it needs more, call `device.set_sanitizer(Sanitizer::ON.with_step_limit(..))`")
            }
            _ => Ok(()),
        }
    }
}

impl std::error::Error for Fault {}
