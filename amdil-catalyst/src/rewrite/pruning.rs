//! Drops what nothing reads, and writes a result straight to where the next statement would copy it.

use amdil_core::ir::{Action, Block, Lanes, Program, Statement};

use super::liveness::{self, Live, Pass};
use super::words::{self, Word};

struct Pruner<'a> {
    program: &'a Program,
    /// Whether nothing reads the source of the last statement that was added, after it.
    is_last_read: bool,
}

pub(super) fn pruned(program: &Program) -> Block {
    liveness::rewritten(&program.body, &mut Pruner { program, is_last_read: false }).0
}

/// This pass does not care which type a word is read as.
fn untyped(lanes: Lanes) -> Lanes {
    let picks = words::words(lanes).into_iter().map(|(_, at)| at).collect();
    Lanes { scalar: words::plain(lanes.scalar), picks, ..lanes }
}

/// `action` less the lanes that nothing reads, unless nothing is left of it.
fn narrowed(action: &Action, live: &Live) -> Option<Action> {
    let is_read = |lanes: Lanes| live.has_any(untyped(lanes));
    Some(match action {
        Action::Compute { dest, .. } if !is_read(*dest) => return None,
        Action::Compute { op, dest, sources } if sources[0].ty().lanes == dest.picks.len() => {
            let kept = || (0..dest.picks.len()).filter(|&at| is_read(dest.lane(at)));
            let dest = Lanes { picks: kept().map(|at| dest.picks[at]).collect(), ..*dest };
            Action::Compute { op: *op, dest, sources: sources.iter().map(|source| source.pick(kept())).collect() }
        }
        // Any other load stays, since it can fault.
        Action::Load { dest, access } if access.clip && !is_read(*dest) => return None,
        Action::Atomic { op, old, access, values } => Action::Atomic {
            op: *op,
            old: old.filter(|&old| is_read(old)),
            access: access.clone(),
            values: values.clone(),
        },
        other => other.clone(),
    })
}

impl Pruner<'_> {
    /// Where `next` puts `result`, if it is a copy of just that, and the last statement to read it.
    fn passed_on(&self, result: Lanes, next: &Statement) -> Option<Lanes> {
        let (dest, source) = words::as_copy(self.program, &next.action).filter(|_| self.is_last_read)?;
        let (to, from, made) = (words::words(dest), words::words(source.lanes()?), words::words(result));
        let target = |word: &Word| Some(to[from.iter().position(|other| other == word)?]);
        let targets = made.iter().map(target).collect::<Option<Vec<_>>>()?;
        words::seen_as(result.scalar, &targets).filter(|_| targets.len() == to.len())
    }
}

impl Pass for Pruner<'_> {
    fn step(&mut self, statement: &Statement, live: &mut Live, later: &mut Block) {
        let Some(mut action) = narrowed(&statement.action, live) else { return };
        if let Action::Compute { dest, .. } | Action::Load { dest, .. } | Action::Atomic { old: Some(dest), .. } =
            &mut action
        {
            live.remove(untyped(*dest));
            if let Some(target) = later.last().and_then(|next| self.passed_on(*dest, next)) {
                *dest = target;
                later.pop();
            }
        }
        action.defs().into_iter().for_each(|lanes| live.remove(untyped(lanes)));
        self.is_last_read = !action.uses().into_iter().any(|lanes| live.has_any(untyped(lanes)));
        action.uses().into_iter().for_each(|lanes| live.add(untyped(lanes)));
        later.push(Statement { action, origin: statement.origin });
    }
}
