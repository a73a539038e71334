//! `switch`. It becomes a loop that runs once, so that `break` leaves it. In that, each run of instructions between two
//! labels is under a flag, which its own label sets and which then stays set, since control falls through.

use amdil_core::emit::Emit;
use amdil_core::ir::{Action, Block, Lanes, Operand};
use amdil_core::table::Op;
use amdil_core::types::Scalar;

use super::control::{Cursor, Enclosure, truth};
use super::{Lifter, Outcome};
use crate::text::Instruction;

const ENDS: [&str; 3] = ["case", "default", "endswitch"];

/// A label, and what follows it.
struct Arm<'a> {
    label: &'a Instruction,
    /// `None` for `default`.
    value: Option<u32>,
    body: Block,
}

impl<'a> Lifter<'a> {
    pub(super) fn switch(&mut self, instruction: &'a Instruction, rest: &mut Cursor<'a>) -> Outcome<()> {
        let selector = self.read(&instruction.operands[0], &[0], Scalar::U32)?;
        let selector = self.kept(selector);
        self.enclosed(Enclosure::Switch { continues: None }, |this| {
            let arms = this.arms(instruction, rest)?;
            let values: Vec<_> = arms.iter().filter_map(|arm| arm.value).collect();
            let mut is_running = this.kept(truth(false));
            for Arm { label, value, body } in arms {
                this.begin(label)?;
                let starts_here = match value {
                    Some(value) => this.with(Op::Eq, selector, value.into()).into(),
                    None => this.is_none_of(selector, &values),
                };
                // Each branch has a register of its own, by which `uniformity` knows it.
                let either = this.op(Op::Or, [is_running.into(), starts_here]);
                is_running = this.kept(either);
                this.emit(Action::If { condition: is_running.into(), then: body, otherwise: Vec::new() });
            }
            this.emit(Action::Break);
            Ok(())
        })
    }

    fn arms(&mut self, switch: &Instruction, rest: &mut Cursor<'a>) -> Outcome<Vec<Arm<'a>>> {
        // Nothing reaches what comes before the first label.
        let (_, mut next) = self.block_until(rest, &ENDS)?;
        let (mut arms, mut seen) = (Vec::new(), std::collections::HashSet::new());
        while let Some(label) = next.filter(|label| label.name() != "endswitch") {
            let value = (label.name() == "case").then(|| label.number(0)).transpose()?;
            if !seen.insert(value) {
                return self.fail("the `switch` already has this label");
            }
            self.origin.span = switch.span;
            let (body, closer) = self.block_until(rest, &ENDS)?;
            arms.push(Arm { label, value, body });
            next = closer;
        }
        Ok(arms)
    }

    fn is_none_of(&mut self, selector: Lanes, values: &[u32]) -> Operand {
        let all = self.kept(truth(true));
        let differs = self.temporary(Scalar::Bool.into());
        for &value in values {
            self.compute(Op::Ne, differs, vec![selector.into(), super::word(value)]);
            self.compute(Op::And, all, vec![all.into(), differs.into()]);
        }
        all.into()
    }
}
