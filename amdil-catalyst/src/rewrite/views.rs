//! Gives each register a *view* for every type that it is read as. In source, each view is a register of its own.
//!
//! The pass goes backwards, so at a write it knows which views of those words will be read. An instruction that
//! computes writes the view of its own type, and a `BITCAST` after it fills each of the others. One that only moves
//! words is written once for each view, and so asks for that view of its source in turn. A sum of floats that is
//! cleared, carried round a loop and stored therefore never leaves `f32`.

use amdil_core::ir::{Action, Block, Lanes, Operand, Origin, Program, Statement};
use amdil_core::table::Op;
use amdil_core::types::Scalar::{self, *};

use super::liveness::{self, Live, Pass};
use super::words;

const VIEWS: [Scalar; 6] = [U32, I32, F32, U64, I64, F64];

struct Typer<'a>(&'a Program);

pub(super) fn typed(program: &Program) -> Block {
    let (body, live) = liveness::rewritten(&program.body, &mut Typer(program));
    // An input arrives in its own type.
    let casts = program.inputs().flat_map(|(input, _)| casts(input, &wanted_views(input, &live)));
    casts.map(|action| Statement { action, origin: Origin::default() }).chain(body).collect()
}

/// For each type, the lanes that will be read and have a word of `written`.
fn wanted_views(written: Lanes, live: &Live) -> Vec<Lanes> {
    let view = |scalar: Scalar| {
        let mut picks: Vec<_> = words::words(written).iter().map(|&(_, at)| at / words::width(scalar) as u8).collect();
        picks.sort();
        picks.dedup();
        picks.retain(|&lane| live.has_any(Lanes { scalar, picks: [lane].into_iter().collect(), ..written }));
        (!picks.is_empty()).then(|| Lanes { scalar, picks: picks.into_iter().collect(), ..written })
    };
    VIEWS.into_iter().filter(|_| words::is_castable(written.scalar)).filter_map(view).collect()
}

/// What fills the `wanted` views from that of `written`.
fn casts(written: Lanes, wanted: &[Lanes]) -> Vec<Action> {
    let mut actions = Vec::new();
    let mut cast = |dest: Lanes| {
        let source = words::seen_as(written.scalar, &words::words(dest)).expect("it has whole lanes of both types");
        actions.push(Action::Compute { op: Op::Bitcast, dest, sources: vec![source.into()] });
    };
    for &view in wanted.iter().filter(|view| view.scalar != written.scalar) {
        if words::width(view.scalar) >= words::width(written.scalar) {
            cast(view);
        } else {
            let is_in_wanted_pair = |&at: &u8| view.picks.iter().any(|&lane| lane / 2 == at / 2);
            cast(Lanes { picks: (0..4).filter(is_in_wanted_pair).collect(), ..view });
        }
    }
    actions
}

/// Whether `op` gives the same bits on signed and on unsigned integers.
fn ignores_sign(op: Op) -> bool {
    matches!(
        op,
        Op::Add | Op::Sub | Op::Mul | Op::Mad | Op::Fma | Op::Neg | Op::And | Op::Or | Op::Xor | Op::Not | Op::Shl
    )
}

impl Typer<'_> {
    /// `action` once for each of the `wanted` views, if that can be written and saves a cast.
    fn in_each_view(&self, action: &Action, wanted: &[Lanes]) -> Option<Vec<Action>> {
        let Action::Compute { op, dest, sources } = action else { return None };
        let can_change_type = match wanted {
            _ if sources.iter().any(|source| words::is_opaque(self.0, source)) => false,
            [_, ..] if matches!(op, Op::Mov | Op::Select) => true,
            [view] => {
                ignores_sign(*op)
                    && [view.scalar, dest.scalar].map(Scalar::is_integer) == [true; 2]
                    && view.scalar.bytes() == dest.scalar.bytes()
            }
            _ => false,
        };
        can_change_type.then(|| wanted.iter().map(|&view| in_view(*op, *dest, sources, view)).collect())?
    }
}

/// The instruction that writes `view` as this one writes `dest`, if each of its operands can be seen in that type.
fn in_view(op: Op, dest: Lanes, sources: &[Operand], view: Lanes) -> Option<Action> {
    let written = words::words(dest);
    let position = |word| written.iter().position(|&other| other == word);
    let positions = words::words(view).into_iter().map(position).collect::<Option<Vec<_>>>()?;
    let operand = |(place, source): (usize, &Operand)| {
        if !matches!((op, place), (Op::Select, 0) | (Op::Shl, 1)) {
            let parts = words::parts(source);
            return words::joined(view.scalar, &positions.iter().map(|&at| parts[at]).collect::<Vec<_>>());
        }
        // A condition or a count keeps its type, and both words of a lane must have had the same one.
        let lane_at = |&position: &usize| position / words::width(dest.scalar);
        let [first, last] = [0, words::width(view.scalar) - 1]
            .map(|word| source.pick(positions.chunks(words::width(view.scalar)).map(|lane| lane_at(&lane[word]))));
        (words::parts(&first) == words::parts(&last)).then_some(first)
    };
    Some(Action::Compute { op, dest: view, sources: sources.iter().enumerate().map(operand).collect::<Option<_>>()? })
}

impl Pass for Typer<'_> {
    fn step(&mut self, Statement { action, origin }: &Statement, live: &mut Live, later: &mut Block) {
        let written = action.defs().first().copied();
        let wanted = written.map_or(Vec::new(), |written| wanted_views(written, live));
        let actions = self.in_each_view(action, &wanted).unwrap_or_else(|| {
            [action.clone()].into_iter().chain(written.into_iter().flat_map(|it| casts(it, &wanted))).collect()
        });
        for action in actions.into_iter().rev() {
            action.defs().into_iter().for_each(|lanes| live.remove(lanes));
            action.uses().into_iter().for_each(|lanes| live.add(lanes));
            later.push(Statement { action, origin: *origin });
        }
    }
}
