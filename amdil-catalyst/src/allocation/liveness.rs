//! When each lane holds a value that may yet be read.
//!
//! Instruction `i` reads at time `2i` and writes at `2i + 1`. From each read a walk goes back to the writes that reach
//! it, so the work is in proportion to the answer, and not to lanes times instructions.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use super::{Instruction, Lane, Pressure};

/// The times at which each lane is taken.
#[derive(Debug)]
pub struct Liveness {
    /// In order, and apart.
    spans: BTreeMap<Lane, Vec<Range<usize>>>,
    unread: HashSet<(usize, Lane)>,
}

/// Runs of instructions that control enters only at the start.
struct Blocks {
    /// The time at which each starts, and last the end of the program.
    starts: Vec<usize>,
    predecessors: Vec<Vec<usize>>,
}

impl Blocks {
    fn new(program: &[Instruction]) -> Blocks {
        let jumps = program.iter().enumerate().filter_map(|(at, it)| Some((at, it.successors.as_ref()?)));
        let starts = jumps.flat_map(|(at, targets)| targets.iter().copied().chain([at + 1]));
        let mut starts: Vec<_> = starts.chain([0, program.len()]).map(|at| 2 * at).collect();
        starts.sort_unstable();
        starts.dedup();
        let mut blocks = Blocks { predecessors: vec![Vec::new(); starts.len()], starts };
        for block in 0..blocks.starts.len() - 1 {
            let next = blocks.starts[block + 1] / 2;
            for &target in program[next - 1].successors.as_deref().unwrap_or(&[next]) {
                let target = blocks.at(2 * target);
                blocks.predecessors[target].push(block);
            }
        }
        blocks
    }

    fn at(&self, time: usize) -> usize {
        self.starts.partition_point(|&start| start <= time) - 1
    }
}

impl Liveness {
    /// Follows `program` from its first instruction. A lane that is read before it is written is live from the start.
    ///
    /// It leaves the remaining lanes out once `most` are live together, so that a program which cannot fit is refused soon.
    pub fn of(program: &[Instruction], most: usize) -> Liveness {
        let (blocks, mut times) = (Blocks::new(program), BTreeMap::<Lane, [Vec<usize>; 2]>::new());
        for (at, instruction) in program.iter().enumerate() {
            for (phase, lanes) in [&instruction.reads, &instruction.writes].into_iter().enumerate() {
                lanes.iter().for_each(|&lane| times.entry(lane).or_default()[phase].push(2 * at + phase));
            }
        }
        let mut liveness = Liveness { spans: BTreeMap::new(), unread: HashSet::new() };
        let (mut entered_by, mut entering, mut crowd) =
            (vec![None; blocks.starts.len()], vec![0; blocks.starts.len()], 0);
        for (lane, [reads, writes]) in times {
            if crowd >= most {
                break;
            }
            let mut spans: Vec<_> = writes.iter().map(|&time| time..time + 1).collect();
            let mut is_read = vec![false; writes.len()];
            // Each is a block, and the time up to which the lane must live in it.
            let mut needs: Vec<_> = reads.iter().map(|&time| (blocks.at(time), time + 1)).collect();
            while let Some((block, end)) = needs.pop() {
                let (start, before) = (blocks.starts[block], writes.partition_point(|&time| time < end));
                if let Some(write) = before.checked_sub(1).filter(|&write| writes[write] >= start) {
                    is_read[write] = true;
                    spans.push(writes[write]..end);
                    continue;
                }
                spans.push(start..end);
                if entered_by[block].replace(lane) != Some(lane) {
                    entering[block] += 1;
                    crowd = crowd.max(entering[block]);
                    needs.extend(blocks.predecessors[block].iter().map(|&from| (from, blocks.starts[from + 1])));
                }
            }
            let unread = writes.iter().zip(is_read).filter(|(_, is_read)| !is_read);
            liveness.unread.extend(unread.map(|(time, _)| (time / 2, lane)));
            spans.sort_unstable_by_key(|span| span.start);
            spans.dedup_by(|later, earlier| {
                let touches = later.start <= earlier.end;
                earlier.end = if touches { earlier.end.max(later.end) } else { earlier.end };
                touches
            });
            liveness.spans.insert(lane, spans);
        }
        liveness
    }

    /// Whether nothing reads what instruction `at` writes to `lane`.
    pub fn is_unread(&self, at: usize, lane: Lane) -> bool {
        self.unread.contains(&(at, lane))
    }

    pub(super) fn spans(&self) -> impl Iterator<Item = (Lane, &[Range<usize>])> {
        self.spans.iter().map(|(&lane, spans)| (lane, &spans[..]))
    }

    /// Where one lane is live in most registers at once. No allocation can do with fewer.
    pub(super) fn pressure(&self) -> Pressure {
        let spans = self.spans().flat_map(|(lane, spans)| spans.iter().map(move |span| (lane.lane, span)));
        let mut changes: Vec<_> =
            spans.flat_map(|(lane, span)| [(span.start, 1, lane), (span.end, -1, lane)]).collect();
        changes.sort_unstable();
        let (mut counts, mut most, mut peak) = (BTreeMap::new(), 0, 0);
        for (time, change, lane) in changes {
            let count: &mut isize = counts.entry(lane).or_default();
            *count += change;
            if *count > most {
                (most, peak) = (*count, time);
            }
        }
        let live = self.spans().filter(|(_, spans)| spans.iter().any(|span| span.contains(&peak)));
        Pressure { registers: most as usize, peak: peak / 2, live: live.map(|(lane, _)| lane).collect() }
    }
}
