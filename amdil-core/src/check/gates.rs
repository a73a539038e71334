//! Gates: barriers in LDS that count arrivals, and at which waiting is apart from arriving.

use super::expander::{Expander, Outcome};
use super::memory::Modifiers;
use super::values::Value;
use crate::emit::{Emit, word};
use crate::ir::{Access, Action, Holds, Operand, Pipeline, Slot, SlotId, Space, WAVE_SIZE};
use crate::limits;
use crate::syntax::{ArrayItem, Expr, InstructionUse};
use crate::table::Op;
use crate::types::Scalar;

impl<'m> Expander<'m, '_> {
    pub fn declare_gates(&mut self, item: &'m ArrayItem<'m>, arrivals: &'m Expr<'m>) -> Outcome<Value<'m>> {
        let (count, needed) = (self.count_of(&item.ty)?, self.integer(arrivals)?);
        if !(1..=limits::ARRIVALS.into()).contains(&needed) {
            return self.fail(arrivals.span, format!("a gate opens after 1 to {} arrivals", limits::ARRIVALS));
        }
        if let Some((other, _)) = item.within {
            return self.fail(other.span, "gates cannot be `IN` other LDS");
        }
        let earlier = self.program.slots.iter().filter(|slot| slot.arrivals().is_some()).filter_map(Slot::fixed_len);
        if count.saturating_add(earlier.sum()) > limits::GATES {
            return self.fail(item.ty.span, format!("a kernel has at most {} gates", limits::GATES));
        }
        let slot = Slot::new(item.name.text, Scalar::U64.into(), Space::Lds(count));
        self.spend_memory(slot.space, count * slot.stride, item.ty.span)?;
        self.program.slots.push(Slot { holds: Holds::Gates(needed as u32), ..slot });
        Ok(Value::Slot(SlotId(self.program.slots.len() - 1)))
    }

    /// The access to the tile or gate that `expr` picks, from a slot that `is_wanted`. An error calls that `what`.
    pub fn member(&mut self, expr: &'m Expr<'m>, what: &str, is_wanted: fn(&Slot) -> bool) -> Outcome<Access> {
        match self.value(expr)? {
            Value::Member(slot, number) if is_wanted(&self.program.slots[slot.0]) => {
                let index = self.index_of(Value::clone(&number), expr)?;
                self.require_word(&index.0, expr)?;
                Ok(self.new_access(slot, index, Modifiers::NONE))
            }
            Value::Member(slot, _) => {
                self.fail(expr.span, format!("expected {what}, and `{}` has none", self.program.slots[slot.0].name))
            }
            Value::Slot(slot) if is_wanted(&self.program.slots[slot.0]) => {
                let help = format!("pick one with `{}[0]`", self.source.spelling(expr.span));
                self.fail_with(expr.span, format!("expected {what}, found an array of them"), help)
            }
            other => self.mismatch(expr.span, what, &other),
        }
    }

    pub fn require_word(&mut self, lane: &Option<Operand>, expr: &Expr) -> Outcome<()> {
        match lane.as_ref().map(|lane| lane.ty().scalar) {
            None | Some(Scalar::U32) => Ok(()),
            Some(other) => self.fail(expr.span, format!("expected a `u32`, or that plus a constant, found `{other}`")),
        }
    }

    pub fn gate(&mut self, expr: &'m Expr<'m>) -> Outcome<Access> {
        let gate = self.member(expr, "a gate", |slot| slot.arrivals().is_some())?;
        self.require_multiple_of(WAVE_SIZE, "a gate").map(|()| gate)
    }

    pub fn arrive(&mut self, written: &'m InstructionUse<'m>) -> Outcome<Action> {
        self.no_modifiers(written, 0)?;
        Ok(Pipeline::Arrive { gate: self.gate(&written.operands[0])? }.into())
    }

    pub fn await_gate(&mut self, written: &'m InstructionUse<'m>) -> Outcome<Action> {
        self.no_modifiers(written, 0)?;
        let (gate, count) = (self.gate(&written.operands[0]), self.index(&written.operands[1]));
        let (gate, (lane, more)) = (gate?, count?);
        self.require_word(&lane, &written.operands[1])?;
        let openings = self.with(Op::Add, lane.unwrap_or(word(0)), more.into());
        Ok(Pipeline::Await { gate, openings }.into())
    }
}
