//! Writing IR from Rust, for the instructions that stand for several, for lowering and for the IL front end.

use crate::ir::{Action, Block, Counter, Lanes, Operand, Origin, Statement};
use crate::table::{Form, Op};
use crate::types::{Scalar, Type};

/// A constant `u32`.
pub fn word(value: u32) -> Operand {
    Operand::splat(Scalar::U32.into(), value.into())
}

/// Something that appends statements to a block.
pub trait Emit: Sized {
    /// The block being written, and the origin of what is added to it.
    fn cursor(&mut self) -> (&mut Block, Origin);

    /// A register for an intermediate result.
    fn temporary(&mut self, ty: Type) -> Lanes;

    /// Appends an instruction on registers.
    fn compute(&mut self, op: Op, dest: Lanes, sources: Vec<Operand>);

    /// Appends a statement.
    fn emit(&mut self, action: Action) {
        let (block, origin) = self.cursor();
        block.push(Statement { action, origin });
    }

    /// The statements that `inside` appends, which are kept out of the block being written.
    fn captured(&mut self, inside: impl FnOnce(&mut Self)) -> Block {
        let outer = std::mem::take(self.cursor().0);
        inside(self);
        std::mem::replace(self.cursor().0, outer)
    }

    /// Appends an `If`.
    fn branch(&mut self, condition: Lanes, then: impl FnOnce(&mut Self), otherwise: impl FnOnce(&mut Self)) {
        let (then, otherwise) = (self.captured(then), self.captured(otherwise));
        self.emit(Action::If { condition: condition.into(), then, otherwise });
    }

    /// Runs `body` until it breaks.
    fn repeat(&mut self, body: impl FnOnce(&mut Self)) {
        let body = self.captured(body);
        self.emit(Action::Loop { body, latch: Vec::new(), counter: None });
    }

    /// Runs `body` with a counter from 0 up to `end`, which is above 0.
    fn count_to(&mut self, end: u32, body: impl FnOnce(&mut Self, Lanes)) {
        let lane = self.op(Op::Mov, [word(0)]);
        let body = self.captured(|this| body(this, lane));
        let latch = self.captured(|this| {
            this.compute(Op::Add, lane, vec![lane.into(), word(1)]);
            let is_done = this.with(Op::Ge, lane, end.into());
            this.break_if(is_done);
        });
        let counter = Counter { lane, end: word(end), step: word(1), is_reversed: false };
        self.emit(Action::Loop { body, latch, counter: Some(Box::new(counter)) });
    }

    /// Leaves the innermost loop if `condition` holds.
    fn break_if(&mut self, condition: Lanes) {
        self.branch(condition, |this| this.emit(Action::Break), |_| ());
    }

    /// Appends a `MOV`.
    fn assign(&mut self, dest: Lanes, source: impl Into<Operand>) {
        self.compute(Op::Mov, dest, vec![source.into()]);
    }

    /// `op` into a temporary, whose type follows from the sources.
    fn op(&mut self, op: Op, sources: impl Into<Vec<Operand>>) -> Lanes {
        let sources = sources.into();
        let ty = sources[usize::from(op == Op::Select)].ty();
        let dest = self.temporary(if op.form() == Form::Compare { Type::new(Scalar::Bool, ty.lanes) } else { ty });
        self.compute(op, dest, sources);
        dest
    }

    /// `op` of `a` and a constant of its type, into a temporary.
    fn with(&mut self, op: Op, a: impl Into<Operand>, constant: i128) -> Lanes {
        let a = a.into();
        let constant = Operand::splat(a.ty(), constant);
        self.op(op, [a, constant])
    }

    /// `CVT` or `BITCAST` into a temporary, unless `source` has that type.
    fn retype(&mut self, op: Op, scalar: Scalar, source: impl Into<Operand>) -> Operand {
        let source = source.into();
        if source.ty().scalar == scalar {
            return source;
        }
        let dest = self.temporary(Type::new(scalar, source.ty().lanes));
        self.compute(op, dest, vec![source]);
        dest.into()
    }

    /// The bits of each lane as one or two `u32`s, low word first.
    fn words(&mut self, lane: Operand) -> Vec<Operand> {
        let scalar = lane.ty().scalar;
        if scalar.bytes() < 8 {
            return vec![self.retype(if scalar == Scalar::Bool { Op::Cvt } else { Op::Bitcast }, Scalar::U32, lane)];
        }
        let wide = self.retype(Op::Bitcast, Scalar::U64, lane);
        let high = self.with(Op::Shr, wide.clone(), 32);
        vec![self.retype(Op::Cvt, Scalar::U32, wide), self.retype(Op::Cvt, Scalar::U32, high)]
    }
}
