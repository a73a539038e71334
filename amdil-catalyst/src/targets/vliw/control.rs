//! Blocks, branches and loops.

use amdil_core::ir::{self, Operand, Statement};

use super::select::Selector;
use super::steps::{Action, Operation, literal};
use crate::Family;
use crate::vliw::Opcode::*;

impl Selector<'_> {
    pub fn block(&mut self, block: &[Statement]) {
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
                Ir::Fence | Ir::GroupFence => self.settle(),
                Ir::If { condition, then, otherwise } => self.fork(condition, then, otherwise),
                Ir::Loop { body, .. } => self.cycle(body),
                Ir::Break => self.push(Action::Break),
                Ir::Continue => self.push(Action::Continue),
                Ir::Shuffle { .. }
                | Ir::Ballot { .. }
                | Ir::Wave { .. }
                | Ir::WaveBarrier
                | Ir::Carry { .. }
                | Ir::GridBarrier
                | Ir::Copy { .. }
                | Ir::Commit
                | Ir::Wait(_)
                | Ir::Uniform { .. }
                | Ir::Print { .. }
                | Ir::Assert { .. }
                | Ir::Pipeline(_)
                | Ir::Native { .. }
                | Ir::Return => unreachable!("lowering removes these"),
            }
        }
    }

    fn cycle(&mut self, body: &[Statement]) {
        let (origin, mut unsettled) = (self.origin, self.unsettled.clone());
        ir::walk(body, &mut |statement| {
            if let ir::Action::Store { access, .. } | ir::Action::Atomic { access, .. } = &statement.action {
                unsettled.extend(Some(access.slot).filter(|&slot| self.is_buffer(slot)));
            }
        });
        self.push(Action::Loop);
        self.unsettled = unsettled.clone();
        self.block(body);
        (self.origin, self.unsettled) = (origin, unsettled);
        self.push(Action::EndLoop);
    }

    fn fork(&mut self, condition: &Operand, then: &[Statement], otherwise: &[Statement]) {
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
        let origin = self.origin;
        let before = self.unsettled.clone();
        self.push(Action::If);
        self.block(then);
        let after_then = std::mem::replace(&mut self.unsettled, before);
        if !otherwise.is_empty() {
            self.origin = origin;
            self.push(Action::Else);
            self.block(otherwise);
        }
        self.origin = origin;
        self.unsettled.extend(after_then);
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
