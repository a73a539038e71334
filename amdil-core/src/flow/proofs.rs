//! Proves accesses in range and aligned, so that they need no check.
//!
//! This is abstract interpretation over intervals. A [`Pass`] gives each integer value an interval, and judges each
//! access by that of its index. It cannot know what comes round a loop, so it works from a *guess* for each carried
//! value. The first guess is that the value stays as it entered.
//!
//! A pass is *sound* if all that came round lay within the guesses, which proves them by induction on the rounds.
//! Only the verdicts of a sound pass are used. So the search below decides how much is proved, and not whether it is true:
//!
//! 1. *Widening.* While a pass is not sound, its broken guesses grow, in the end to "anything".
//! 2. *Narrowing.* What came round in a sound pass may be far less than the guess, as after a remainder. That is tried as
//!    the next guess, and kept if its pass is sound too.

use super::graph::Graph;
use super::interval::Interval;
use super::ranges::{Guesses, Pass};
use crate::ir::{self, Check, Program};

/// Passes in which a guess grows only as far as it must, which settles a value that toggles.
const GENTLE_PASSES: usize = 2;
/// Passes after which no more guesses are made.
const WIDENING_PASSES: usize = 12;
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
                give_up_moved_bounds(&mut wider, &failure.guess, &Interval::any(failure.scalar));
            }
            guesses.insert(failure.value, wider);
        }
    }
    None
}

/// A bound that has moved from `guess` is likely to move in every round, so it goes straight to that of `any`.
fn give_up_moved_bounds(wider: &mut Interval, guess: &Interval, any: &Interval) {
    if wider.low < guess.low {
        wider.low = any.low;
    }
    if wider.high > guess.high {
        wider.high = any.high;
    }
    wider.margins.retain(|margin| guess.margins.contains(margin));
}
