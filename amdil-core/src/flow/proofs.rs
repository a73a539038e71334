//! Proves accesses in range and aligned, so that they need no check.
//!
//! This is abstract interpretation over intervals. A [`Pass`] gives each integer value an interval, and judges each
//! access by that of its index. It cannot know what comes round a loop, so it works from a *guess* for each carried
//! value. The first guess is that the value stays as it entered.
//!
//! A pass is *sound* if all that came round lay within the guesses, which proves them by induction on the rounds.
//! Only the verdicts of a sound pass are used. So the search below decides how much is proved, and not whether it is true:
//!
//! 1. *Widening.* While a pass is not sound, its broken guesses grow: a little at first, then to a number that the
//!    value is compared with, as a ring counter is, and in the end to "anything".
//! 2. *Narrowing.* What came round in a sound pass may be far less than the guess, as after a remainder. That is tried as
//!    the next guess, and kept if its pass is sound too.

use super::graph::{Graph, Id, Kind};
use super::interval::Interval;
use super::ranges::{Guesses, Pass};
use crate::ir::{self, Check, Program};
use crate::table::Op;

/// Passes in which a guess grows only as far as it must, which settles a value that toggles.
const GENTLE_PASSES: usize = 2;
/// Passes after which it no longer stops at a number that the value is compared with.
const THRESHOLD_PASSES: usize = 5;
/// How many of the values that a carried one comes from are searched for such comparisons.
const THRESHOLD_SEARCH: usize = 16;
/// Passes after which no more guesses are made.
const WIDENING_PASSES: usize = 15;
/// Passes that take widened guesses back, each one step along a chain of carried values.
const NARROWING_PASSES: usize = 3;

/// Marks the checks that are proved.
pub(crate) fn prove(program: &mut Program, graph: &Graph) {
    let verdicts = best_sound_pass(program, graph).verdicts;
    ir::walk_mut(&mut program.body, &mut |statement| {
        for access in statement.action.accesses_mut() {
            let Some(verdict) = verdicts.get(&access.id) else { continue };
            if verdict.is_in_range {
                access.bounds = Check::Proved;
            }
            if verdict.is_aligned {
                access.alignment = Check::Proved;
            }
        }
    });
}

fn best_sound_pass<'a>(program: &'a Program, graph: &'a Graph) -> Pass<'a> {
    let mut guesses = Guesses::new();
    let Some(mut sound) = widen_until_sound(program, graph, &mut guesses) else {
        // A pass that guesses nothing is always sound.
        return Pass::run(program, graph, None);
    };
    for _ in 0..NARROWING_PASSES {
        let narrower = sound.carried_in_fact();
        let is_same = narrower.iter().all(|(id, interval)| guesses.get(id).is_none_or(|guess| guess == interval));
        if is_same {
            break;
        }
        let pass = Pass::run(program, graph, Some(&narrower));
        if !pass.broken_guesses().is_empty() {
            break;
        }
        sound = pass;
        guesses = narrower;
    }
    sound
}

/// Grows `guesses` until a pass is sound, and gives that pass. It gives up after [`WIDENING_PASSES`].
fn widen_until_sound<'a>(program: &'a Program, graph: &'a Graph, guesses: &mut Guesses) -> Option<Pass<'a>> {
    for number in 0..WIDENING_PASSES {
        let pass = Pass::run(program, graph, Some(guesses));
        let broken = pass.broken_guesses();
        if broken.is_empty() {
            return Some(pass);
        }
        for failure in broken {
            let mut wider = failure.needed;
            if number >= GENTLE_PASSES {
                let mut limit = Interval::any(failure.scalar);
                if number < THRESHOLD_PASSES {
                    let thresholds = thresholds(graph, failure.value).into_iter();
                    limit.high = thresholds.filter(|&it| it >= wider.high).fold(limit.high, i128::min);
                }
                give_up_moved_bounds(&mut wider, &failure.guess, &limit);
            }
            guesses.insert(failure.value, wider);
        }
    }
    None
}

/// The constants that `carried` is compared with on its way round its loop, and the number before each.
fn thresholds(graph: &Graph, carried: Id) -> Vec<i128> {
    let mut found = Vec::new();
    let mut pending = Vec::from_iter(graph.nodes[carried].inputs.get(1).copied());
    for _ in 0..THRESHOLD_SEARCH {
        let Some(id) = pending.pop() else { break };
        for user in graph.users[id].iter().take(THRESHOLD_SEARCH).map(|&user| &graph.nodes[user]) {
            let Kind::Compute(Op::Eq | Op::Ne | Op::Lt | Op::Le | Op::Gt | Op::Ge) = user.kind else { continue };
            for side in user.inputs.iter().map(|&input| &graph.nodes[input]) {
                if let Kind::Constant(bits) = side.kind {
                    found.extend([side.scalar.integer(bits) - 1, side.scalar.integer(bits)]);
                }
            }
        }
        // What was made before the loop's head is not on the way round.
        pending.extend(graph.nodes[id].inputs.iter().filter(|&&input| id != carried && input >= carried));
    }
    found
}

/// A bound that has moved from `guess` is likely to move in every round, so it goes straight to that of `limit`.
fn give_up_moved_bounds(wider: &mut Interval, guess: &Interval, limit: &Interval) {
    if wider.low < guess.low {
        wider.low = limit.low;
    }
    if wider.high > guess.high {
        wider.high = limit.high;
    }
    wider.margins.retain(|margin| guess.margins.contains(margin));
}
