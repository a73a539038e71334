//! Rewrites a program from its end to its start, knowing at each statement which lanes may still be read.
//!
//! What is live at the end of a loop's body depends on its start, which comes later in the walk. So the whole walk is
//! repeated, each time with what the last one found at the head of each loop, until no head gains a lane.

use std::collections::HashSet;

use amdil_core::ir::{Action, Block, Lanes, RegisterId, Statement};
use amdil_core::types::Scalar;

/// The lanes that may still be read, each with the type that it is read as.
#[derive(Clone, Default)]
pub(super) struct Live(HashSet<(RegisterId, Scalar, u8)>);

impl Live {
    pub fn has_any(&self, lanes: Lanes) -> bool {
        lanes.picks.iter().any(|&lane| self.0.contains(&(lanes.register, lanes.scalar, lane)))
    }

    pub fn add(&mut self, lanes: Lanes) {
        self.0.extend(lanes.picks.iter().map(|&lane| (lanes.register, lanes.scalar, lane)));
    }

    pub fn remove(&mut self, lanes: Lanes) {
        lanes.picks.iter().for_each(|&lane| _ = self.0.remove(&(lanes.register, lanes.scalar, lane)));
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
                    live.0.extend(other.0);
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
        self.has_grown |= !live.0.is_subset(&self.heads[number].0);
        self.heads[number].0.extend(&live.0);
        body
    }
}
