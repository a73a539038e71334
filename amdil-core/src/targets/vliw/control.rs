//! Blocks, branches and loops.

use super::select::Selector;
use super::steps::{Action, Operation, literal};
use crate::amd::Family;
use crate::amd::vliw::Opcode::*;
use crate::ir::{self, Operand, Statement};

impl Selector<'_> {
    /// `latch` is that of the loop around it.
    pub fn block(&mut self, block: &[Statement], latch: &[Statement]) {
        use ir::Action as Ir;
        for statement in block {
            (self.origin, self.first_step) = (statement.origin, self.steps.list.len());
            match &statement.action {
                Ir::Compute { op, dest, sources } => self.compute(*op, *dest, sources),
                Ir::Load { dest, access } => self.load(*dest, access),
                Ir::Store { access, value } => self.store(access, value),
                Ir::Atomic { op, old, access, values } => self.atomic(*op, *old, access, values),
                Ir::Barrier => {
                    self.settle();
                    self.effect(GROUP_BARRIER, Vec::new());
                }
                Ir::Fence => self.settle(),
                Ir::If { condition, then, otherwise } => self.fork(condition, then, otherwise, latch),
                Ir::Loop { body, latch, .. } => self.cycle(body, latch),
                Ir::Break => self.push(Action::Break),
                // The machine's goes straight to the head of the loop.
                Ir::Continue => {
                    self.block(latch, &[]);
                    self.origin = statement.origin;
                    self.push(Action::Continue);
                }
                Ir::Shuffle { .. }
                | Ir::Ballot { .. }
                | Ir::GridBarrier
                | Ir::Copy { .. }
                | Ir::Commit
                | Ir::Wait(_)
                | Ir::Uniform { .. }
                | Ir::Print { .. }
                | Ir::Assert { .. }
                | Ir::Native { .. }
                | Ir::Return => unreachable!("lowering removes these"),
            }
        }
    }

    fn cycle(&mut self, body: &[Statement], latch: &[Statement]) {
        let (origin, mut unsettled) = (self.origin, self.unsettled.clone());
        ir::walk(body, &mut |statement| {
            if let ir::Action::Store { access, .. } | ir::Action::Atomic { access, .. } = &statement.action {
                unsettled.extend(Some(access.slot).filter(|&slot| self.is_buffer(slot)));
            }
        });
        self.push(Action::Loop);
        self.unsettled = unsettled.clone();
        self.block(body, latch);
        self.block(latch, &[]);
        (self.origin, self.unsettled) = (origin, unsettled);
        self.push(Action::EndLoop);
    }

    fn fork(&mut self, condition: &Operand, then: &[Statement], otherwise: &[Statement], latch: &[Statement]) {
        let (wanted, then, otherwise) =
            if then.is_empty() { (false, otherwise, then) } else { (true, then, otherwise) };
        // Cayman has no clause that leaves a loop by itself.
        if let ([Statement { action: ir::Action::Break, .. }], []) = (then, otherwise)
            && self.family == Family::Vliw5
        {
            self.narrow_mask(condition, !wanted);
            return self.push(Action::BreakUnless);
        }
        self.narrow_mask(condition, wanted);
        let second = |this: &mut Self| this.block(otherwise, latch);
        self.arms(|this| this.block(then, latch), (!otherwise.is_empty()).then_some(second));
    }

    /// The two sides of the branch that [`narrow_mask`](Self::narrow_mask) began.
    pub fn arms(&mut self, then: impl FnOnce(&mut Self), otherwise: Option<impl FnOnce(&mut Self)>) {
        let (origin, before) = (self.origin, self.unsettled.clone());
        self.push(Action::If);
        then(self);
        let after = std::mem::replace(&mut self.unsettled, before);
        if let Some(otherwise) = otherwise {
            self.origin = origin;
            self.push(Action::Else);
            self.first_step = self.steps.list.len();
            otherwise(self);
        }
        self.origin = origin;
        self.unsettled.extend(after);
        self.push(Action::EndIf);
    }

    /// Keeps running the work-items whose `condition` is `wanted`. If a compare has just made it, that is repeated here,
    /// which saves a bundle.
    pub fn narrow_mask(&mut self, condition: &Operand, wanted: bool) {
        let condition = self.read(condition)[0];
        let repeated = || {
            let Action::Alu(last) = &self.steps.list.last()?.action else { return None };
            let [Operation { op, dest: Some(dest), inputs, .. }] = &last[..] else { return None };
            let ([a, b], true) = (&inputs[..], condition == (*dest).into()) else { return None };
            let (same, opposite) = match op {
                SETE_INT => (PRED_SETE_INT, PRED_SETNE_INT),
                SETNE_INT => (PRED_SETNE_INT, PRED_SETE_INT),
                SETGT_INT => (PRED_SETGT_INT, PRED_SETGE_INT),
                SETGE_INT => (PRED_SETGE_INT, PRED_SETGT_INT),
                SETGT_UINT => (PRED_SETGT_UINT, PRED_SETGE_UINT),
                SETGE_UINT => (PRED_SETGE_UINT, PRED_SETGT_UINT),
                _ => return None,
            };
            (!inputs.contains(&condition)).then(|| if wanted { (same, vec![*a, *b]) } else { (opposite, vec![*b, *a]) })
        };
        let test = if wanted { PRED_SETNE_INT } else { PRED_SETE_INT };
        let (op, inputs) = repeated().unwrap_or((test, vec![condition, literal(0)[0]]));
        self.push(Action::Alu(vec![Operation { updates_mask: true, ..Operation::new(op, None, inputs) }]));
    }
}
