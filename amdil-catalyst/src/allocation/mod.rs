//! Liveness and register allocation, for any machine whose registers have lanes.
//!
//! A target numbers its registers freely and settles each value's lane. Allocation renumbers the registers, so that
//! lanes of one stay together, and two share a machine register if no lane of it is live in both at once.
//! Nothing is spilled or moved.

mod liveness;

use std::collections::BTreeMap;
use std::ops::Range;

pub use liveness::Liveness;

/// One lane of one register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Lane {
    /// The register.
    pub register: usize,
    /// Which of its lanes.
    pub lane: usize,
}

/// What one step of a work-item does. It reads before it writes.
#[derive(Clone, Debug, Default)]
pub struct Instruction {
    /// The lanes that it reads.
    pub reads: Vec<Lane>,
    /// The lanes that it writes.
    pub writes: Vec<Lane>,
    /// The instructions that can come next, unless that is only the one after it.
    pub successors: Option<Vec<usize>>,
}

/// Why a program does not fit.
#[derive(Debug, PartialEq, Eq)]
pub struct Pressure {
    /// The least number of registers that it was found to need.
    pub registers: usize,
    /// The instruction at which most are live.
    pub peak: usize,
    /// The lanes that are live there, in order.
    pub live: Vec<Lane>,
}

/// The ends of the spans in which one lane of a machine register is taken, by their starts.
type Taken = BTreeMap<usize, usize>;

fn is_free(taken: &Taken, span: &Range<usize>) -> bool {
    taken.range(..span.end).next_back().is_none_or(|(_, &end)| end <= span.start)
}

/// The machine register of each register that is ever live. The first `fixed` keep their numbers.
pub fn allocate(liveness: &Liveness, fixed: usize, budget: usize) -> Result<BTreeMap<usize, usize>, Pressure> {
    let pressure = liveness.pressure();
    if pressure.registers > budget {
        return Err(pressure);
    }
    let spans: Vec<_> = liveness.spans().collect();
    let mut registers: Vec<_> = spans.chunk_by(|(a, _), (b, _)| a.register == b.register).collect();
    // The wide ones go first, and the narrow fill their gaps.
    registers.sort_by_cached_key(|lanes| {
        let start = lanes.iter().map(|(_, spans)| spans[0].start).min();
        (lanes[0].0.register >= fixed, std::cmp::Reverse(lanes.len()), start)
    });
    let width = spans.iter().map(|(lane, _)| lane.lane + 1).max().unwrap_or(0);
    let (mut file, mut numbers) = (vec![vec![Taken::new(); width]; budget.max(fixed)], BTreeMap::new());
    for lanes in registers {
        let all = || lanes.iter().flat_map(|(lane, spans)| spans.iter().map(|span| (lane.lane, span)));
        let fits = |taken: &Vec<Taken>| all().all(|(lane, span)| is_free(&taken[lane], span));
        let own = lanes[0].0.register;
        let Some(number) = (if own < fixed { Some(own) } else { file.iter().position(fits) }) else {
            return Err(Pressure { registers: budget + 1, ..pressure });
        };
        all().for_each(|(lane, span)| _ = file[number][lane].insert(span.start, span.end));
        numbers.insert(own, number);
    }
    Ok(numbers)
}
