//! Square fragments, on a target whose matrix units keep their layout to themselves.
//!
//! Such a target can load, store, multiply, fill and scale a whole fragment, and no more. It cannot even fall back if a
//! check fails. So its units are used only if that is all that the kernel does with the fragments of its square products,
//! whole waves do it, and each move is proved in range and aligned. Otherwise the products are built from shuffles.

use std::collections::BTreeMap;

use super::Lowering;
use crate::ir::{
    self, Action, Block, Fragment, Lanes, Native, Operand, Program, RegisterId, Scope, SquareMove, Statement, Swizzle,
};
use crate::table::Op;
use crate::types::Scalar;

/// The registers whose layout is left to the target.
pub type Hidden = BTreeMap<RegisterId, Fragment>;

/// The fragments of all square products of `f16`s, or none. All of the `scope` must reach each use together.
pub(super) fn hidden_fragments(program: &Program, scope: Scope) -> Hidden {
    let mut hidden = Hidden::new();
    ir::walk(&program.body, &mut |statement| {
        if let Action::Native { form, .. } = &statement.action
            && let Native::SquareMma { d, a, b, c } = **form
            && a.scalar == Scalar::F16
        {
            let kinds = [Fragment::C16, Fragment::A, Fragment::B16, Fragment::C16];
            hidden.extend([d, a, b, c].map(|lanes| lanes.register).into_iter().zip(kinds));
        }
    });
    let survey = Survey { program, hidden: &hidden, scope };
    if hidden.is_empty() || survey.allows(&program.body, true) { hidden } else { Hidden::new() }
}

/// Puts a wave's barrier between each move of a `hidden` fragment and any access that it could race with.
///
/// In the language a work-item moves only its own elements, so it needs no barrier before it touches them again. The
/// target may give those to any work-item of the wave, or to several.
pub(super) fn order_moves(block: &mut Block, hidden: &Hidden) {
    let mut ordered = Block::new();
    let mut rest = std::mem::take(block).into_iter();
    while let Some(mut statement) = rest.next() {
        if let Action::If { then: first, otherwise: second, .. } | Action::Loop { body: first, latch: second, .. } =
            &mut statement.action
        {
            order_moves(first, hidden);
            order_moves(second, hidden);
        }
        let Some(moved) = square_move(&statement.action).filter(|it| hidden.contains_key(&it.register.register)) else {
            ordered.push(statement);
            continue;
        };
        let barrier = Statement { action: Action::WaveBarrier, origin: statement.origin };
        let before = may_race(moved, ordered.iter().rev()).then(|| barrier.clone());
        let after = may_race(moved, rest.as_slice().iter()).then_some(barrier);
        ordered.extend([before, Some(statement), after].into_iter().flatten());
    }
    *block = ordered;
}

fn square_move(action: &Action) -> Option<&SquareMove> {
    let Action::Native { form, .. } = action else { return None };
    if let Native::SquareMove(moved) = &**form { Some(moved) } else { None }
}

/// Whether a conflicting access can come before any barrier among the `neighbours` of `moved`, which are nearest first.
///
/// A jump, or the end of the block, could lead to one.
fn may_race<'a>(moved: &SquareMove, neighbours: impl Iterator<Item = &'a Statement>) -> bool {
    let conflicts = |action: &Action| match action {
        Action::Break | Action::Continue | Action::Wait(_) | Action::Pipeline(_) => true,
        Action::Load { .. } => !moved.is_load,
        // Its fallback is looked at too, and has its accesses.
        Action::Native { .. } => false,
        _ => action.accesses().next().is_some(),
    };
    for statement in neighbours {
        if matches!(statement.action, Action::Barrier | Action::WaveBarrier) {
            return false;
        }
        if ir::any(std::slice::from_ref(statement), conflicts) {
            return true;
        }
    }
    true
}

struct Survey<'a> {
    program: &'a Program,
    hidden: &'a Hidden,
    scope: Scope,
}

impl Survey<'_> {
    /// Whether the target can do all that `block` does to the fragments. It `is_together` if all of the scope reaches it.
    fn allows(&self, block: &[Statement], is_together: bool) -> bool {
        block.iter().all(|statement| match &statement.action {
            Action::If { condition, then, otherwise } => {
                let is_together = is_together && self.takes_one_way(condition);
                self.allows(then, is_together) && self.allows(otherwise, is_together)
            }
            Action::Loop { body, latch, .. } => {
                let is_together = is_together && ![body, latch].into_iter().any(|part| self.parts_the_scope(part));
                self.allows(body, is_together) && self.allows(latch, is_together)
            }
            action if !self.touches(action) => match action {
                Action::Native { fallback, .. } => self.allows(fallback, is_together),
                _ => true,
            },
            Action::Native { form, fallback } => is_together && self.allows_native(form, fallback),
            Action::Compute { op, dest, sources } => is_together && self.allows_computing(*op, *dest, sources),
            _ => false,
        }) && !self.is_used_after_a_part_returns(block)
    }

    fn touches(&self, action: &Action) -> bool {
        action.defs().into_iter().chain(action.uses()).any(|lanes| self.hidden.contains_key(&lanes.register))
    }

    fn is_uniform(&self, operand: &Operand) -> bool {
        operand.lanes().is_none_or(|lanes| self.program.registers[lanes.register.0].uniform_in.is_some())
    }

    fn takes_one_way(&self, condition: &Operand) -> bool {
        condition.lanes().is_none_or(|lanes| self.program.registers[lanes.register.0].uniform_in >= Some(self.scope))
    }

    /// Whether `statement` is a branch by which some of the scope's work-items may jump, and others not.
    fn is_parting(&self, statement: &Statement, is_jump: fn(&Action) -> bool) -> bool {
        let parts = |action: &Action| match action {
            Action::If { condition, then, otherwise } => {
                !self.takes_one_way(condition) && (ir::any(then, is_jump) || ir::any(otherwise, is_jump))
            }
            _ => false,
        };
        ir::any(std::slice::from_ref(statement), parts)
    }

    /// The same for any jump in the body or the latch of a loop.
    fn parts_the_scope(&self, block: &[Statement]) -> bool {
        let is_jump = |action: &Action| matches!(action, Action::Break | Action::Continue | Action::Return);
        block.iter().any(|statement| self.is_parting(statement, is_jump))
    }

    fn is_used_after_a_part_returns(&self, block: &[Statement]) -> bool {
        let first = block.iter().position(|it| self.is_parting(it, |action| matches!(action, Action::Return)));
        first.is_some_and(|first| ir::any(&block[first + 1..], |action| self.touches(action)))
    }

    fn allows_native(&self, form: &Native, fallback: &[Statement]) -> bool {
        match form {
            Native::SquareMma { a, .. } => a.scalar == Scalar::F16,
            Native::SquareMove(SquareMove { first, .. }) => {
                let has_check = |action: &Action| action.accesses().any(|access| access.is_checked());
                let is_agreed = first.index.as_ref().is_none_or(|index| self.is_uniform(index));
                is_agreed && !first.is_checked() && !ir::any(fallback, has_check)
            }
            _ => false,
        }
    }

    /// A whole fragment may be given one number, or be another of its kind times one.
    fn allows_computing(&self, op: Op, dest: Lanes, sources: &[Operand]) -> bool {
        let kind = |lanes: Lanes| {
            let is_whole = *lanes.picks == *Swizzle::first(self.program.registers[lanes.register.0].ty.lanes);
            self.hidden.get(&lanes.register).filter(|_| is_whole)
        };
        let is_alike = |operand: &Operand| matches!(operand, Operand::Register { lanes, negated: false, .. } if kind(*lanes) == kind(dest));
        let is_one_number = |operand: &Operand| match operand {
            Operand::Constant(_, bits) => bits.iter().all(|lane| *lane == bits[0]),
            Operand::Register { lanes, .. } => {
                let is_one_lane = lanes.picks.iter().all(|&lane| lane == lanes.picks[0]);
                is_one_lane && self.is_uniform(operand) && !self.hidden.contains_key(&lanes.register)
            }
        };
        kind(dest) == Some(&Fragment::C16)
            && match (op, sources) {
                (Op::Mov, [source]) => is_alike(source) || is_one_number(source),
                (Op::Mul, [fragment, scale]) => is_alike(fragment) && is_one_number(scale),
                _ => false,
            }
    }
}

impl Lowering<'_> {
    /// Whether `form` works on fragments that the target keeps in its own way.
    pub(super) fn hides(&self, form: &Native) -> bool {
        match form {
            Native::SquareMma { d: register, .. } | Native::SquareMove(SquareMove { register, .. }) => {
                self.hidden.contains_key(&register.register)
            }
            _ => false,
        }
    }
}
