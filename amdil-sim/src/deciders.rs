//! Which memory and which registers can change the way that a loop goes. [`loops`](crate::loops) compares only those,
//! so that a wait which counts its rounds is still seen to be idle.
//!
//! An element is *polled* if any loop of the kernel may read it. A register lane *decides* a loop if, within that loop,
//! its value can reach a condition, an index, or a write to a polled element. Both ignore the order of statements, so
//! they take in too much and never too little. The worst that follows is that a wait runs on to the step limit.
//!
//! A wait may give up after so many rounds. Its counter then reaches a condition, but changes nothing until it meets
//! the bound that it is compared with. Such a comparison is set apart as a [`Timeout`], and is not followed.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use amdil_core::ir::{self, Access, Action, Lanes, Operand, Program, RegisterId, Statement};
use amdil_core::table::Op;
use amdil_core::types::Scalar;

/// One lane of one register.
pub type Lane = (RegisterId, u8);

/// For each slot, a range that holds all its polled elements.
pub struct Polled(Vec<Option<Range<i64>>>);

const EVERYWHERE: Range<i64> = i64::MIN..i64::MAX;

impl Polled {
    pub fn of(program: &Program) -> Polled {
        let mut polled = Polled(vec![None; program.slots.len()]);
        polled.add_reads(&program.body, false);
        // Slots that share memory are taken as one. The views come after their owner, so two passes reach them all.
        for _ in 0..2 {
            for (id, slot) in program.slots.iter().enumerate() {
                let Some(view) = slot.view else { continue };
                if polled.0[id].is_some() || polled.0[view.owner.0].is_some() {
                    (polled.0[id], polled.0[view.owner.0]) = (Some(EVERYWHERE), Some(EVERYWHERE));
                }
            }
        }
        polled
    }

    fn add_reads(&mut self, block: &[Statement], is_in_loop: bool) {
        for statement in block {
            match &statement.action {
                Action::Load { access, .. } | Action::Atomic { access, old: Some(_), .. } if is_in_loop => {
                    let read = reach(access);
                    let range = self.0[access.slot.0].get_or_insert(read.clone());
                    *range = range.start.min(read.start)..range.end.max(read.end);
                }
                Action::If { then, otherwise, .. } => {
                    self.add_reads(then, is_in_loop);
                    self.add_reads(otherwise, is_in_loop);
                }
                Action::Loop { body, latch, .. } => {
                    self.add_reads(body, true);
                    self.add_reads(latch, true);
                }
                Action::Native { fallback, .. } => self.add_reads(fallback, is_in_loop),
                _ => {}
            }
        }
    }

    /// Whether `access` may touch a polled element.
    pub fn includes(&self, access: &Access) -> bool {
        let Some(polled) = &self.0[access.slot.0] else { return false };
        let touched = reach(access);
        touched.start < polled.end && polled.start < touched.end
    }
}

/// The elements that `access` may touch, whatever its index holds.
fn reach(access: &Access) -> Range<i64> {
    match access.index.as_ref().map(|index| index.ty().scalar) {
        None => access.offset..access.offset.saturating_add(access.count as i64),
        Some(Scalar::U32) => access.offset..i64::MAX,
        Some(_) => EVERYWHERE,
    }
}

/// A counter that moves in one direction, and a bound that the loop compares it with and does not change.
pub struct Timeout<'a> {
    pub counter: Lanes,
    pub bound: &'a Operand,
}

/// What decides the way that one loop goes.
pub struct Deciders<'a> {
    /// The lanes that decide it, leaving out those that it never writes.
    pub lanes: Vec<Lane>,
    pub timeouts: Vec<Timeout<'a>>,
}

impl<'a> Deciders<'a> {
    pub fn of(statement: &'a Statement, polled: &Polled) -> Deciders<'a> {
        let Action::Loop { body, latch, counter } = &statement.action else { unreachable!("it is a loop") };
        let mut writers = Writers::default();
        writers.add(body);
        writers.add(latch);

        let mut to_follow = Vec::new();
        let mut follow = |statement: &'a Statement| to_follow.extend(deciding_operands(&statement.action, polled));
        let mut timeouts = Vec::new();
        ir::walk(body, &mut follow);
        match counter {
            // The latch of a `FOR` only steps the counter and tests it.
            Some(counter) => timeouts.push(Timeout { counter: counter.lane, bound: &counter.end }),
            None => ir::walk(latch, &mut follow),
        }

        // Whatever a deciding lane is computed from decides too.
        let mut deciders = BTreeSet::new();
        while let Some(operand) = to_follow.pop() {
            for lane in lanes_read(operand) {
                if writers.of(lane).is_empty() || !deciders.insert(lane) {
                    continue;
                }
                for action in writers.of(lane) {
                    match writers.as_timeout(action) {
                        Some(timeout) => timeouts.push(timeout),
                        None => to_follow.extend(sources(action)),
                    }
                }
            }
        }
        Deciders { lanes: deciders.into_iter().collect(), timeouts }
    }
}

/// For each lane, the actions of a loop that write it.
#[derive(Default)]
struct Writers<'a>(HashMap<Lane, Vec<&'a Action>>);

impl<'a> Writers<'a> {
    fn add(&mut self, block: &'a [Statement]) {
        ir::walk_plain(block, &mut |statement| {
            for lane in statement.action.defs().iter().flat_map(each_lane) {
                self.0.entry(lane).or_default().push(&statement.action);
            }
        });
    }

    fn of(&self, lane: Lane) -> &[&'a Action] {
        self.0.get(&lane).map_or(&[], Vec::as_slice)
    }

    /// The timeout that `action` tests, if it is such a comparison.
    fn as_timeout(&self, action: &'a Action) -> Option<Timeout<'a>> {
        let Action::Compute { op: Op::Eq | Op::Ne | Op::Lt | Op::Le | Op::Gt | Op::Ge, sources, .. } = action else {
            return None;
        };
        for (counter, bound) in [(&sources[0], &sources[1]), (&sources[1], &sources[0])] {
            if let Some(counter) = single_lane(counter)
                && self.is_counter(counter)
                && lanes_read(bound).all(|lane| self.of(lane).is_empty())
            {
                return Some(Timeout { counter, bound });
            }
        }
        None
    }

    /// Whether the loop's only write to the one lane of `lanes` adds 1 to it, or takes 1 from it.
    fn is_counter(&self, lanes: Lanes) -> bool {
        let lane = first_lane(lanes);
        let [Action::Compute { op: Op::Add | Op::Sub, sources, .. }] = self.of(lane) else { return false };
        let reads_itself = single_lane(&sources[0]).is_some_and(|source| first_lane(source) == lane);
        let is_by_one = matches!(&sources[1], Operand::Constant(_, bits) if bits[..] == [1]);
        lanes.scalar.is_integer() && reads_itself && is_by_one
    }
}

/// The lanes of `operand`, if it is just one and is not negated.
fn single_lane(operand: &Operand) -> Option<Lanes> {
    match *operand {
        Operand::Register { lanes, negated: false, .. } if lanes.picks.len() == 1 => Some(lanes),
        _ => None,
    }
}

pub fn first_lane(lanes: Lanes) -> Lane {
    (lanes.register, lanes.picks[0])
}

fn lanes_read(operand: &Operand) -> impl Iterator<Item = Lane> {
    let lanes = if let Operand::Register { lanes, .. } = operand { Some(lanes) } else { None };
    lanes.into_iter().flat_map(each_lane)
}

fn each_lane(lanes: &Lanes) -> impl Iterator<Item = Lane> {
    lanes.picks.iter().map(|&pick| (lanes.register, pick))
}

/// The operands of `action` that decide, whatever becomes of its result. A bad index or a false assertion is a fault
/// that the loop has yet to come to, so those count.
fn deciding_operands<'a>(action: &'a Action, polled: &Polled) -> Vec<&'a Operand> {
    let mut operands: Vec<_> = action.accesses().filter_map(|access| access.index.as_ref()).collect();
    match action {
        Action::If { condition, .. } | Action::Assert { condition, .. } => operands.push(condition),
        Action::Store { access, value } if polled.includes(access) => operands.push(value),
        Action::Atomic { access, values, .. } if polled.includes(access) => operands.extend(values),
        _ => {}
    }
    operands
}

/// The operands from which `action` computes its result.
fn sources(action: &Action) -> Vec<&Operand> {
    match action {
        Action::Compute { sources, .. } => sources.iter().collect(),
        Action::Carry { sources, carry, .. } => sources.iter().chain([carry]).collect(),
        Action::Uniform { value, .. } | Action::Wave { value, .. } => vec![value],
        Action::Shuffle { value, lane, .. } => vec![value, lane],
        Action::Ballot { condition, .. } => vec![condition],
        // These take their results from memory, and their indexes decide already.
        Action::Load { .. } | Action::Atomic { .. } | Action::Copy { .. } => Vec::new(),
        // A loop that has one of these is never taken to be idle.
        Action::Pipeline(_) => Vec::new(),
        // These have no result. They are listed so that a new action has to be placed here.
        Action::Store { .. }
        | Action::Barrier
        | Action::WaveBarrier
        | Action::Fence
        | Action::GroupFence
        | Action::GridBarrier
        | Action::Commit
        | Action::Wait(_)
        | Action::Native { .. }
        | Action::Print { .. }
        | Action::Assert { .. }
        | Action::If { .. }
        | Action::Loop { .. }
        | Action::Break
        | Action::Continue
        | Action::Return => Vec::new(),
    }
}
