//! Rewrites a program from its end to its start, knowing at each statement which lanes may still be read.
//!
//! What is live at the end of a loop's body depends on its start, which comes later in the walk. So the whole walk is
//! repeated, each time with what the last one found at the head of each loop, until no head gains a lane.

use amdil_core::ir::{Action, Block, Lanes, Statement};

/// The lanes that may still be read, each with the type that it is read as. Every branch copies it, so it is a mask for
/// each register, with four bits for each type.
#[derive(Clone, Default)]
pub(super) struct Live(Vec<u64>);

/// Only an input has more than four lanes. Nothing writes it, so those may share their bits.
fn mask(lanes: Lanes) -> u64 {
    lanes.picks.iter().fold(0, |mask, lane| mask | 1 << (lane % 4)) << (4 * lanes.scalar as u32)
}

impl Live {
    pub fn has_any(&self, lanes: Lanes) -> bool {
        self.0.get(lanes.register.0).is_some_and(|live| live & mask(lanes) != 0)
    }

    pub fn add(&mut self, lanes: Lanes) {
        self.0.resize(self.0.len().max(lanes.register.0 + 1), 0);
        self.0[lanes.register.0] |= mask(lanes);
    }

    pub fn remove(&mut self, lanes: Lanes) {
        self.0.get_mut(lanes.register.0).into_iter().for_each(|live| *live &= !mask(lanes));
    }

    /// Adds all of `other`, and says whether any of that is new.
    fn merge(&mut self, other: &Live) -> bool {
        self.0.resize(self.0.len().max(other.0.len()), 0);
        let mut new = 0;
        for (own, other) in self.0.iter_mut().zip(&other.0) {
            new |= other & !*own;
            *own |= other;
        }
        new != 0
    }
}

pub(super) trait Pass {
    /// Rewrites a statement that is not control, and changes `live` from what holds after it to what holds before.
    ///
    /// `later` has what follows it in its block, last first. The pass adds to that.
    fn step(&mut self, statement: &Statement, live: &mut Live, later: &mut Block);
}

/// `body` as `pass` rewrites it, and what is live at its start.
pub(super) fn rewritten(body: &[Statement], pass: &mut dyn Pass) -> (Block, Live) {
    let mut heads = Vec::new();
    loop {
        let mut walk = Walk { pass, heads: &mut heads, loops_seen: 0, open: Vec::new(), has_grown: false };
        let mut live = Live::default();
        let block = walk.block(body, &mut live);
        if !walk.has_grown {
            return (block, live);
        }
    }
}

struct Walk<'a> {
    pass: &'a mut dyn Pass,
    /// What is live at the head of each loop, in the order in which the walk meets them.
    heads: &'a mut Vec<Live>,
    loops_seen: usize,
    /// The number of each loop that the walk is in, and what is live after it.
    open: Vec<(usize, Live)>,
    has_grown: bool,
}

impl Walk<'_> {
    fn block(&mut self, block: &[Statement], live: &mut Live) -> Block {
        let mut later = Vec::new();
        for statement in block.iter().rev() {
            let action = match &statement.action {
                Action::If { condition, then, otherwise } => {
                    let mut other = live.clone();
                    let (then, otherwise) = (self.block(then, live), self.block(otherwise, &mut other));
                    live.merge(&other);
                    if then.is_empty() && otherwise.is_empty() {
                        continue;
                    }
                    condition.lanes().into_iter().for_each(|lanes| live.add(lanes));
                    Action::If { condition: condition.clone(), then, otherwise }
                }
                Action::Loop { body, .. } => {
                    Action::Loop { body: self.cycle(body, live), latch: Vec::new(), counter: None }
                }
                jump @ (Action::Break | Action::Continue | Action::Return) => {
                    *live = match (jump, self.open.last()) {
                        (Action::Break, Some((_, after))) => after.clone(),
                        (Action::Continue, Some(&(number, _))) => self.heads[number].clone(),
                        _ => Live::default(),
                    };
                    later.clear();
                    jump.clone()
                }
                _ => {
                    self.pass.step(statement, live, &mut later);
                    continue;
                }
            };
            later.push(Statement { action, origin: statement.origin });
        }
        later.reverse();
        later
    }

    fn cycle(&mut self, body: &[Statement], live: &mut Live) -> Block {
        let number = self.loops_seen;
        self.loops_seen += 1;
        self.heads.resize_with(self.heads.len().max(self.loops_seen), Live::default);
        self.open.push((number, std::mem::replace(live, self.heads[number].clone())));
        let body = self.block(body, live);
        self.open.pop();
        self.has_grown |= self.heads[number].merge(live);
        body
    }
}
