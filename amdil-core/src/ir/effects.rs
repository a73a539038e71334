//! What a statement reads, writes and waits for.
//!
//! The proofs are sound only if these answers are complete. So no match here has a wildcard, and `defs` and `uses` name
//! every field: a new action, or a new operand of an old one, does not compile until it is placed.
//!
//! Each answer is for the statement itself, and leaves out the blocks inside it.

use super::{Access, Action, Counter, Lanes, MatrixMove, Native, Operand, Order, SquareMove};

/// Some work-items that run together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    /// One wave.
    Wave,
    /// Four consecutive waves.
    Team,
    /// The whole group.
    Group,
}

impl Action {
    /// The lanes that it may write.
    pub fn defs(&self) -> Vec<Lanes> {
        match self {
            Action::Compute { dest, op: _, sources: _ }
            | Action::Load { dest, access: _ }
            | Action::Uniform { dest, value: _ }
            | Action::Shuffle { dest, value: _, lane: _ }
            | Action::Wave { dest, op: _, value: _ }
            | Action::Ballot { dest, condition: _ } => vec![*dest],
            Action::Carry { dest, out, op: _, sources: _, carry: _ } => [*dest].into_iter().chain(*out).collect(),
            Action::Atomic { old, op: _, access: _, values: _ } => Vec::from_iter(*old),
            Action::Copy { staging, to: _, from: _ } => vec![*staging],
            Action::Pipeline(step) => step.defs(),
            Action::Native { form, fallback: _ } => form.defs(),
            Action::Store { access: _, value: _ }
            | Action::Print { format: _, values: _ }
            | Action::Assert { condition: _, rule: _ }
            | Action::If { condition: _, then: _, otherwise: _ }
            | Action::Loop { body: _, latch: _, counter: _ }
            | Action::Barrier
            | Action::WaveBarrier
            | Action::Fence
            | Action::GroupFence
            | Action::GridBarrier
            | Action::Commit
            | Action::Wait(_)
            | Action::Break
            | Action::Continue
            | Action::Return => Vec::new(),
        }
    }

    /// The lanes that it may read, those of its indexes and guards included.
    pub fn uses(&self) -> Vec<Lanes> {
        let mut uses = match self {
            Action::Compute { sources: values, op: _, dest: _ }
            | Action::Atomic { values, op: _, old: _, access: _ }
            | Action::Print { values, format: _ } => lanes_of(values),
            Action::Store { value, access: _ }
            | Action::Uniform { value, dest: _ }
            | Action::Wave { value, op: _, dest: _ } => lanes_of([value]),
            Action::Carry { sources, carry, op: _, dest: _, out: _ } => lanes_of(sources.iter().chain([carry])),
            Action::Shuffle { value, lane, dest: _ } => lanes_of([value, lane]),
            Action::Ballot { condition, dest: _ }
            | Action::Assert { condition, rule: _ }
            | Action::If { condition, then: _, otherwise: _ } => lanes_of([condition]),
            Action::Loop { counter, body: _, latch: _ } => match counter.as_deref() {
                Some(Counter { lane, end, step, is_reversed: _ }) => lanes_of([&Operand::from(*lane), end, step]),
                None => Vec::new(),
            },
            Action::Pipeline(step) => step.own_lanes().into_iter().chain(step.shared_lanes()).collect(),
            Action::Native { form, fallback: _ } => form.uses(),
            Action::Load { dest: _, access: _ }
            | Action::Copy { to: _, from: _, staging: _ }
            | Action::Barrier
            | Action::WaveBarrier
            | Action::Fence
            | Action::GroupFence
            | Action::GridBarrier
            | Action::Commit
            | Action::Wait(_)
            | Action::Break
            | Action::Continue
            | Action::Return => Vec::new(),
        };
        for access in self.accesses() {
            uses.extend(lanes_of(&access.index));
            uses.extend(access.guard);
        }
        uses
    }

    /// The memory that it touches.
    pub fn accesses(&self) -> impl Iterator<Item = &Access> {
        let both = match self {
            Action::Load { access, .. } | Action::Store { access, .. } | Action::Atomic { access, .. } => {
                [Some(access), None]
            }
            Action::Copy { to, from, .. } => [Some(to), Some(from)],
            Action::Pipeline(step) => step.accesses(),
            Action::Native { form, .. } => match &**form {
                Native::MatrixMove(MatrixMove { line: access, .. })
                | Native::SquareMove(SquareMove { first: access, .. })
                | Native::Prefetch(access) => [Some(access), None],
                Native::Mma { .. } | Native::SquareMma { .. } | Native::Regroup { .. } | Native::Raw { .. } => {
                    [None, None]
                }
            },
            Action::Compute { .. }
            | Action::Carry { .. }
            | Action::Wave { .. }
            | Action::Barrier
            | Action::Uniform { .. }
            | Action::Shuffle { .. }
            | Action::Ballot { .. }
            | Action::WaveBarrier
            | Action::Fence
            | Action::GroupFence
            | Action::GridBarrier
            | Action::Commit
            | Action::Wait(_)
            | Action::Print { .. }
            | Action::Assert { .. }
            | Action::If { .. }
            | Action::Loop { .. }
            | Action::Break
            | Action::Continue
            | Action::Return => [None, None],
        };
        both.into_iter().flatten()
    }

    /// The memory that it touches.
    pub fn accesses_mut(&mut self) -> impl Iterator<Item = &mut Access> {
        let both = match self {
            Action::Load { access, .. } | Action::Store { access, .. } | Action::Atomic { access, .. } => {
                [Some(access), None]
            }
            Action::Copy { to, from, .. } => [Some(to), Some(from)],
            Action::Pipeline(step) => step.accesses_mut(),
            Action::Native { form, .. } => match &mut **form {
                Native::MatrixMove(MatrixMove { line: access, .. })
                | Native::SquareMove(SquareMove { first: access, .. })
                | Native::Prefetch(access) => [Some(access), None],
                Native::Mma { .. } | Native::SquareMma { .. } | Native::Regroup { .. } | Native::Raw { .. } => {
                    [None, None]
                }
            },
            Action::Compute { .. }
            | Action::Carry { .. }
            | Action::Wave { .. }
            | Action::Barrier
            | Action::Uniform { .. }
            | Action::Shuffle { .. }
            | Action::Ballot { .. }
            | Action::WaveBarrier
            | Action::Fence
            | Action::GroupFence
            | Action::GridBarrier
            | Action::Commit
            | Action::Wait(_)
            | Action::Print { .. }
            | Action::Assert { .. }
            | Action::If { .. }
            | Action::Loop { .. }
            | Action::Break
            | Action::Continue
            | Action::Return => [None, None],
        };
        both.into_iter().flatten()
    }

    /// Who must reach it together, if anyone must.
    pub fn scope(&self) -> Option<Scope> {
        match self {
            Action::Barrier | Action::GridBarrier | Action::Uniform { .. } => Some(Scope::Group),
            Action::Shuffle { .. } | Action::Ballot { .. } | Action::Wave { .. } | Action::WaveBarrier => {
                Some(Scope::Wave)
            }
            Action::Pipeline(step) => step.scope(),
            // Its fallback says for itself.
            Action::Native { .. } => None,
            Action::Compute { .. }
            | Action::Carry { .. }
            | Action::Load { .. }
            | Action::Store { .. }
            | Action::Atomic { .. }
            | Action::Copy { .. }
            | Action::Fence
            | Action::GroupFence
            | Action::Commit
            | Action::Wait(_)
            | Action::Print { .. }
            | Action::Assert { .. }
            | Action::If { .. }
            | Action::Loop { .. }
            | Action::Break
            | Action::Continue
            | Action::Return => None,
        }
    }

    /// Whether a whole wave, team or group must reach it together.
    pub fn is_collective(&self) -> bool {
        self.scope().is_some()
    }

    /// Whether it is a loop with an ordered read, by which a wave may be waiting for another.
    pub fn is_waiting_loop(&self) -> bool {
        let is_ordered_read = |action: &Action| match action {
            Action::Load { access, .. } | Action::Atomic { access, old: Some(_), .. } => {
                !matches!(access.order, Order::Plain | Order::Release)
            }
            _ => false,
        };
        matches!(self, Action::Loop { body, .. } if super::any(body, is_ordered_read))
    }
}

impl Native {
    fn defs(&self) -> Vec<Lanes> {
        match self {
            Native::Mma { d, a: _, b: _, c: _ }
            | Native::SquareMma { d, a: _, b: _, c: _ }
            | Native::Regroup { dest: d, source: _ } => vec![*d],
            Native::MatrixMove(moved) => {
                if moved.is_load {
                    moved.words.clone()
                } else {
                    Vec::new()
                }
            }
            Native::Prefetch(_) => Vec::new(),
            Native::SquareMove(moved) => Vec::from_iter(moved.is_load.then_some(moved.register)),
            // amdil does not read the user's line, so any operand may be a result.
            Native::Raw { operands, language: _, format: _ } => lanes_of(operands),
        }
    }

    fn uses(&self) -> Vec<Lanes> {
        match self {
            Native::Mma { a, b, c, d: _ } | Native::SquareMma { a, b, c, d: _ } => vec![*a, *b, *c],
            Native::SquareMove(moved) => Vec::from_iter((!moved.is_load).then_some(moved.register)),
            Native::Regroup { source, dest: _ } => vec![*source],
            Native::Prefetch(_) => Vec::new(),
            Native::MatrixMove(moved) => {
                if moved.is_load {
                    Vec::new()
                } else {
                    moved.words.clone()
                }
            }
            Native::Raw { operands, language: _, format: _ } => lanes_of(operands),
        }
    }
}

/// The lanes of those `operands` that are not constants.
fn lanes_of<'a>(operands: impl IntoIterator<Item = &'a Operand>) -> Vec<Lanes> {
    operands.into_iter().filter_map(Operand::lanes).collect()
}
