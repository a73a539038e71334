//! Runs Evergreen and Cayman machine code, a wavefront at a time. It knows only the decoded program, and refuses one
//! that breaks a rule of the hardware or leaves its memory.
//!
//! It is strict where that shows up a fault in the code: registers and LDS start as rubbish, a write reaches memory as
//! late as it may, and the stack has only the entries that were asked for. It is kinder than a chip in two ways:
//! subnormals are kept, and approximate instructions are as exact as the host's.

mod alu;
mod bundles;
mod memory;
mod wavefront;

use amdil_sim::host_memory::{self, OutOfMemory};
use amdil_sim::{Sanitizer, unflatten};
pub use memory::Segment;
use wavefront::{Pause, Wavefront};

use crate::vliw::{Executable, WAVEFRONT};

/// What registers and LDS hold before they are written.
const RUBBISH: u32 = 0xcdcd_cdcd;
/// Bundles for each step of the sanitizer's limit, since an instruction and its checks take several.
const BUNDLES_PER_STEP: u64 = 4;

/// What a driver gives the machine.
pub struct Dispatch<'a> {
    /// Work-items in a group, along each axis.
    pub group: [u32; 3],
    /// Groups along each axis.
    pub groups: [u32; 3],
    /// The rows of `cb0` and `cb1`.
    pub constants: [Vec<[u32; 4]>; 2],
    /// The parts of the UAV that hold something.
    pub segments: Vec<Segment<'a>>,
}

/// Why a program did not run to its end.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stop {
    /// It broke a rule or ran out of steps. This says where, and why.
    Refused(String),
    /// The host's memory ran out.
    OutOfMemory(OutOfMemory),
}

impl Stop {
    /// The same, with the `place` where it happened in front of a refusal.
    fn at(self, place: std::fmt::Arguments) -> Stop {
        match self {
            Stop::Refused(problem) => Stop::Refused(format!("{place}: {problem}")),
            Stop::OutOfMemory(_) => self,
        }
    }
}

impl From<String> for Stop {
    fn from(problem: String) -> Stop {
        Stop::Refused(problem)
    }
}

impl From<&str> for Stop {
    fn from(problem: &str) -> Stop {
        Stop::Refused(problem.to_owned())
    }
}

impl From<OutOfMemory> for Stop {
    fn from(shortage: OutOfMemory) -> Stop {
        Stop::OutOfMemory(shortage)
    }
}

/// Runs the groups one after another.
pub fn run(executable: &Executable, dispatch: &Dispatch, sanitizer: Sanitizer) -> Result<(), Stop> {
    executable.check()?;
    host_memory::start_launch();
    let size = dispatch.group.iter().product::<u32>() as usize;
    let mut wavefronts = Vec::new();
    for number in 0..size.div_ceil(WAVEFRONT) {
        wavefronts.push(Wavefront::new(executable, dispatch, number)?);
    }
    let mut lds = host_memory::filled(executable.lds_bytes as usize, || 0, OutOfMemory::Storage)?;
    for number in 0..dispatch.groups.iter().product() {
        let id = unflatten(number, dispatch.groups);
        lds.fill(RUBBISH as u8);
        wavefronts.iter_mut().for_each(|wavefront| wavefront.start(id));
        run_group(&mut wavefronts, &mut lds, sanitizer.step_limit())
            .map_err(|stop| stop.at(format_args!("group {id:?}")))?;
    }
    Ok(())
}

fn run_group(wavefronts: &mut [Wavefront], lds: &mut [u8], step_limit: u64) -> Result<(), Stop> {
    let mut pauses = vec![Pause::Turn; wavefronts.len()];
    while pauses.iter().any(|&pause| pause != Pause::End) {
        let due = if pauses.contains(&Pause::Turn) { Pause::Turn } else { Pause::Barrier };
        if due == Pause::Barrier && pauses.contains(&Pause::End) {
            return Err("a wavefront waits at a barrier for one that has ended".into());
        }
        // The last goes first, which is not the order that a missing barrier would hide behind.
        for (wavefront, pause) in wavefronts.iter_mut().zip(&mut pauses).rev().filter(|(_, pause)| **pause == due) {
            *pause = wavefront.run(lds).map_err(|stop| stop.at(format_args!("control-flow word {}", wavefront.at)))?;
        }
        if wavefronts.iter().map(|wavefront| wavefront.steps).sum::<u64>() / BUNDLES_PER_STEP > step_limit {
            let problem =
                format!("it had not ended after {step_limit} steps; `Sanitizer::with_step_limit` allows more");
            return Err(problem.into());
        }
    }
    Ok(())
}
