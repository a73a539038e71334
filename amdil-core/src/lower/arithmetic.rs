//! Gives each instruction the table's meaning where a target lacks it or answers differently at the edges.

use super::Lowering;
use crate::emit::Emit;
use crate::ir::{Action, Lanes, Operand};
use crate::table::Op;
use crate::types::{Scalar, Type};

impl Lowering<'_> {
    pub(super) fn legalize(&mut self, op: Op, dest: Lanes, sources: Vec<Operand>) {
        let (from, to) = (sources[usize::from(op == Op::Select)].ty().scalar, dest.scalar);
        match op {
            Op::Cvt | Op::Bitcast if from == to => self.compute(Op::Mov, dest, sources),
            Op::Cvt => self.convert(dest, sources[0].clone()),
            Op::Dot => self.dot(dest, &sources[0], &sources[1]),
            Op::Div | Op::Rem if to.is_integer() => self.divide(op, dest, sources[0].clone(), sources[1].clone()),
            _ if self.machine.has_instruction(op, from, to) => self.emit(Action::Compute { op, dest, sources }),
            Op::Dot4 => self.byte_products(dest, sources),
            _ if op.precise().is_some() => self.flushed(op, dest, sources),
            _ if from.is_half() && op != Op::Fma => self.through_f32(op, dest, sources),
            _ => self.native_or_routine(op, dest, sources),
        }
    }

    /// An `f32` has over twice the digits of a 16-bit float, so rounding one of these results twice is like once.
    fn through_f32(&mut self, op: Op, dest: Lanes, sources: Vec<Operand>) {
        let singles: Vec<_> = sources.into_iter().map(|half| self.retype(Op::Cvt, Scalar::F32, half)).collect();
        let result = self.op(op, singles);
        self.compute(Op::Cvt, dest, vec![result.into()]);
    }

    /// A `.fast` instruction, as the precise one between flushes of subnormals.
    fn flushed(&mut self, op: Op, dest: Lanes, sources: Vec<Operand>) {
        let mut normal = Vec::new();
        for source in sources {
            let flushed = self.temporary(source.ty());
            self.call("flush", flushed, vec![source]);
            normal.push(Operand::from(flushed));
        }
        let result = if op == Op::FastDiv {
            let inverse = self.op(Op::FastRcp, [normal[1].clone()]);
            self.op(Op::Mul, [normal[0].clone(), inverse.into()])
        } else {
            self.op(op.precise().unwrap_or(op), normal)
        };
        self.call("flush", dest, vec![result.into()]);
    }

    fn byte_products(&mut self, dest: Lanes, sources: Vec<Operand>) {
        let mut sum = sources[2].clone();
        for byte in 0..4 {
            // The second shift extends the byte by the sign of its own operand's type.
            let [a, b] = [0, 1].map(|side| {
                let at_top = self.with(Op::Shl, sources[side].clone(), 24 - 8 * byte);
                let extended = self.with(Op::Shr, at_top, 24);
                self.retype(Op::Cvt, dest.scalar, extended)
            });
            sum = self.op(Op::Mad, [a, b, sum]).into();
        }
        self.assign(dest, sum);
    }

    pub(super) fn native_or_routine(&mut self, op: Op, dest: Lanes, sources: Vec<Operand>) {
        if self.machine.has_instruction(op, sources[usize::from(op == Op::Select)].ty().scalar, dest.scalar) {
            self.emit(Action::Compute { op, dest, sources });
        } else {
            self.call(&op.row().mnemonic.to_ascii_lowercase(), dest, sources);
        }
    }

    fn dot(&mut self, dest: Lanes, a: &Operand, b: &Operand) {
        let products = self.op(Op::Mul, [a.clone(), b.clone()]);
        let sum = (1..a.ty().lanes)
            .fold(products.lane(0), |sum, lane| self.op(Op::Add, [sum.into(), products.lane(lane).into()]));
        self.assign(dest, sum);
    }

    fn convert(&mut self, dest: Lanes, source: Operand) {
        let (from, to, ty) = (source.ty().scalar, dest.scalar, dest.ty());
        if from == Scalar::Bool {
            self.compute(Op::Select, dest, vec![source, Operand::splat(ty, 1), Operand::splat(ty, 0)]);
        } else if self.machine.has_instruction(Op::Cvt, from, to) {
            self.emit(Action::Compute { op: Op::Cvt, dest, sources: vec![source] });
        } else if from.is_small_float() && to == Scalar::F32 {
            self.call(&format!("from_{from}"), dest, vec![source]);
        } else if to.is_small_float() && from == Scalar::F32 {
            self.call(&format!("to_{to}"), dest, vec![source]);
        } else if from.is_small_float() {
            let single = self.retype(Op::Cvt, Scalar::F32, source);
            self.convert(dest, single);
        } else if to.is_small_float() {
            let single = self.temporary(Type::new(Scalar::F32, ty.lanes));
            self.call("round_to_odd", single, vec![source]);
            self.convert(dest, single.into());
        } else if to.is_integer() && (self.conventions.saturates || to.bits() == 32) {
            self.float_to_integer(dest, source);
        } else {
            self.call(&format!("to_{to}"), dest, vec![source]);
        }
    }

    /// The target's own conversion, mended where that gives another answer.
    fn float_to_integer(&mut self, dest: Lanes, source: Operand) {
        let (from, ty) = (source.ty(), dest.ty());
        let (is_nan, mut whole) = (self.op(Op::Ne, [source.clone(), source.clone()]), self.temporary(ty));
        self.emit(Action::Compute { op: Op::Cvt, dest: whole, sources: vec![source.clone()] });
        if !self.conventions.saturates {
            let (least, most) = ty.scalar.range();
            for (op, end) in [(Op::Le, least), (Op::Ge, most)] {
                let is_past = self.with(op, source.clone(), from.scalar.round_integer(end).into());
                whole = self.op(Op::Select, [is_past.into(), Operand::splat(ty, end), whole.into()]);
            }
        }
        self.compute(Op::Select, dest, vec![is_nan.into(), Operand::splat(ty, 0), whole.into()]);
    }
}
