//! PTX for carries. The machine has one flag, and a carry stays there if it can.
//!
//! A borrow and a carry do not mean the same in the flag on every chip, so one never stands for the other there.

use super::Writer;
use crate::ir::{Action, Lanes, Operand, Statement};
use crate::table::CarryOp;
use crate::types::Scalar;

/// How many statements are searched for the uses of a carry. Past that it is kept in its register.
const STATEMENTS_SEARCHED: usize = 256;

/// The `bool` lane whose value is in the flag.
#[derive(Clone, Copy)]
pub(super) struct Flag {
    lane: Lanes,
    is_borrow: bool,
}

impl Flag {
    /// Whether `op` can take its `carry` from here.
    fn serves(self, op: CarryOp, carry: &Operand) -> bool {
        self.is_borrow == (op == CarryOp::Sub) && carry.lanes().is_some_and(|lane| lane.overlaps(&self.lane))
    }

    /// Whether it still holds its lane's value after `action`, which is no carry.
    pub fn outlasts(self, action: &Action) -> bool {
        !is_opaque(action) && !action.defs().iter().any(|lanes| lanes.overlaps(&self.lane))
    }

    /// Whether anything in `rest` may read the lane other than through the flag, before it is written again.
    fn is_read_from_register(self, rest: &[Statement]) -> bool {
        let mut is_in_flag = true;
        for Statement { action, .. } in rest.iter().take(STATEMENTS_SEARCHED) {
            let reads_it = action.uses().iter().any(|lanes| lanes.overlaps(&self.lane));
            match action {
                Action::Carry { op, out, carry, .. } => {
                    if reads_it && !(is_in_flag && self.serves(*op, carry)) {
                        return true;
                    }
                    is_in_flag &= out.is_none() && (reads_it || is_false(carry));
                }
                _ if reads_it || is_opaque(action) => return true,
                _ => {}
            }
            if action.defs().iter().any(|lanes| lanes.overlaps(&self.lane)) {
                return false;
            }
        }
        true
    }
}

/// Whether it jumps, or may do anything to the flag and the registers.
pub(super) fn is_opaque(action: &Action) -> bool {
    matches!(
        action,
        Action::If { .. }
            | Action::Loop { .. }
            | Action::Break
            | Action::Continue
            | Action::Return
            | Action::Pipeline(_)
            | Action::Native { .. }
    )
}

fn is_false(carry: &Operand) -> bool {
    matches!(carry, Operand::Constant(_, bits) if bits[0] == 0)
}

impl Writer<'_> {
    /// Writes the carry instruction that is the first of `block`.
    pub(super) fn carry(&mut self, block: &[Statement]) {
        let Action::Carry { op, dest, out, sources, carry } = &block[0].action else { unreachable!("it is a carry") };
        let is_borrow = *op == CarryOp::Sub;
        let mut operands = vec![self.register(*dest, 0)];
        let (factors, terms) = sources.split_at(if sources.len() == 3 { 2 } else { 0 });
        operands.extend(factors.iter().map(|factor| self.value(factor, 0)).collect::<Vec<_>>());
        operands.extend(terms.iter().map(|term| self.term(term)).collect::<Vec<_>>());
        if !is_false(carry) && !self.flag.is_some_and(|flag| flag.serves(*op, carry)) {
            self.put_in_flag(carry, is_borrow);
        }
        let (mut name, mut half) = match op {
            CarryOp::Add => ("add", ""),
            CarryOp::Sub => ("sub", ""),
            CarryOp::MadLow => ("mad", ".lo"),
            CarryOp::MadHigh => ("mad", ".hi"),
        };
        // NVIDIA's assembler can mix up the operands of a `madc.hi.u64`. The machine has no such instruction in any case.
        if name == "mad" && dest.scalar == Scalar::U64 {
            let product = self.computed(&format!("mul{half}.u64"), Scalar::U64, &[&operands[1], &operands[2]]);
            operands.splice(1..3, [product]);
            (name, half) = ("add", "");
        }
        let (takes, gives) = (if is_false(carry) { "" } else { "c" }, if out.is_some() { ".cc" } else { "" });
        self.emit(
            &format!("{name}{takes}{half}{gives}.{}", dest.scalar),
            &operands.iter().map(String::as_str).collect::<Vec<_>>(),
        );

        let Some(lane) = *out else { return };
        let flag = Flag { lane, is_borrow };
        self.flag = Some(flag);
        if flag.is_read_from_register(&block[1..]) {
            let word = self.computed(if is_borrow { "subc.u32" } else { "addc.u32" }, Scalar::U32, &["0", "0"]);
            self.emit("setp.ne.u32", &[&self.register(lane, 0), &word, "0"]);
        }
    }

    /// The value of `term`, which is hidden from the assembler if it may be [a negated sum](super::negated_sums).
    fn term(&mut self, term: &Operand) -> String {
        let value = self.value(term, 0);
        let &Operand::Register { lanes, negated, .. } = term else { return value };
        if !negated && !self.negated_sums.contains(&lanes.register) {
            return value;
        }
        let zero = self.computed(&format!("cvt.{}.u32", lanes.scalar), lanes.scalar, &[&self.register(self.zero, 0)]);
        self.computed(&format!("xor.b{}", lanes.scalar.bits()), lanes.scalar, &[&value, &zero])
    }

    fn put_in_flag(&mut self, carry: &Operand, is_borrow: bool) {
        let holds = self.value(carry, 0);
        let word = self.computed("selp.u32", Scalar::U32, &["1", "0", &holds]);
        match is_borrow {
            true => self.computed("sub.cc.u32", Scalar::U32, &["0", &word]),
            false => self.computed("add.cc.u32", Scalar::U32, &[&word, "0xffffffff"]),
        };
        self.flag = None;
    }
}
