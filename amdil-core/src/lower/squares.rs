//! Square fragments, on a target whose matrix units keep their layout to themselves.
//!
//! Such a target can load, store, multiply, fill and scale a whole fragment, and no more. It cannot even fall back if a
//! check fails. So its units are used only if that is all that the kernel does with the fragments of its square products,
//! whole waves do it, and each move is proved in range and aligned. Otherwise the products are built from shuffles.

use std::collections::BTreeMap;

use super::Lowering;
use crate::ir::{self, Action, Fragment, Lanes, Native, Operand, Program, RegisterId, SquareMove, Statement, Swizzle};
use crate::table::Op;
use crate::types::Scalar;

/// The registers whose layout is left to the target.
pub type Hidden = BTreeMap<RegisterId, Fragment>;

/// The fragments of all square products of `f16`s, or none.
pub(super) fn hidden_fragments(program: &Program) -> Hidden {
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
    let survey = Survey { program, hidden: &hidden };
    if hidden.is_empty() || survey.allows(&program.body, true) { hidden } else { Hidden::new() }
}

struct Survey<'a> {
    program: &'a Program,
    hidden: &'a Hidden,
}

impl Survey<'_> {
    /// Whether the target can do all that `block` does to the fragments. It `is_together` if waves reach it whole.
    fn allows(&self, block: &[Statement], is_together: bool) -> bool {
        block.iter().all(|statement| match &statement.action {
            Action::If { condition, then, otherwise } => {
                let is_together = is_together && self.is_uniform(condition);
                self.allows(then, is_together) && self.allows(otherwise, is_together)
            }
            Action::Loop { body, latch, .. } => {
                let is_together = is_together && ![body, latch].into_iter().any(|part| self.parts_the_wave(part));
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

    /// Whether `statement` is a branch by which some of a wave's work-items may jump, and others not.
    fn is_parting(&self, statement: &Statement, is_jump: fn(&Action) -> bool) -> bool {
        let parts = |action: &Action| match action {
            Action::If { condition, then, otherwise } => {
                !self.is_uniform(condition) && (ir::any(then, is_jump) || ir::any(otherwise, is_jump))
            }
            _ => false,
        };
        ir::any(std::slice::from_ref(statement), parts)
    }

    /// The same for any jump in the body or the latch of a loop.
    fn parts_the_wave(&self, block: &[Statement]) -> bool {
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
