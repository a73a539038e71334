//! Rewrites checked IR into the smaller IR that targets translate one statement at a time.
//!
//! All policy lives here, once for every target. In the result:
//! - no access has a check left, only a `guard`, and no index is a float;
//! - no slot or argument holds `bool`, and there is no `UNIFORM`, `DOT`, `PRINT` or `ASSERT`;
//! - the only inputs are `LID`, `GROUP` and the [`Lowered::arguments`];
//! - integer `DIV` and `REM` never see a divisor of 0, or -1;
//! - every `Compute` is one that the target said it has;
//! - `Return` goes to the epilogue.

mod arithmetic;
mod checks;
mod launch;
mod log;
mod record;
mod routines;

use std::collections::HashMap;

pub use log::LOG_WORDS;
pub use record::RECORD_WORDS;

use crate::check::Checked;
use crate::ir::{Action, Block, Input, Lanes, Operand, Origin, Program, Role, SlotId, Statement};
use crate::table::{Form, Op};
use crate::types::{Scalar, Type};

/// Whether a target has `op` from sources of the first type to a result of the second, with the table's meaning.
pub type HasInstruction = fn(Op, Scalar, Scalar) -> bool;

/// A kernel ready for a target.
#[derive(Debug)]
pub struct Lowered {
    /// The kernel.
    pub program: Program,
    /// What each work-item runs last.
    pub epilogue: Block,
    /// What the driver is given at each launch, in order.
    pub arguments: Vec<Argument>,
    /// A `u32` lane that is 0 in every launch, which a driver's compiler cannot know.
    pub zero: Lanes,
    sites: Vec<record::Site>,
    prints: log::Prints,
}

/// One argument of the kernel as the driver sees it.
#[derive(Clone, Copy, Debug)]
pub enum Argument {
    /// The allocation that a buffer parameter lies in, and the `u64` lane that says at which element.
    Buffer(SlotId, Lanes),
    /// The device's fault record: [`RECORD_WORDS`] of `u32`.
    FaultRecord(SlotId),
    /// A log for this launch alone: [`LOG_WORDS`] of `u32`, all zero.
    Log(SlotId),
    /// A value. A `bool` lane is a `u32`, and `RANGE` has a fourth lane, which is 0.
    Value(Lanes, Input),
}

/// Lowers `kernel` for a target that has the instructions that `has` accepts.
pub fn lower(kernel: &Checked, has: HasInstruction) -> Lowered {
    let mut program = kernel.program().clone();
    let body = std::mem::take(&mut program.body);
    let mut lowering = Lowering {
        kernel,
        program,
        has,
        block: Vec::new(),
        origin: Origin::default(),
        prologue: Vec::new(),
        arguments: Vec::new(),
        launch: Default::default(),
        limits: HashMap::new(),
        record: None,
        prints: Vec::new(),
        routines: HashMap::new(),
    };
    lowering.prologue = lowering.captured(Lowering::receive_launch);
    let body = lowering.lowered(body);
    lowering.origin = Origin::default();
    let mut sites = Vec::new();
    let epilogue = lowering.captured(|this| sites = this.report_fault());
    let guard = lowering.captured(Lowering::skip_past_range);
    let zero = lowering.provided(Input::Range).lane(3);
    let Lowering { mut program, prologue, arguments, prints, .. } = lowering;
    program.body = [prologue, guard, body].into_iter().flatten().collect();
    Lowered { program, epilogue, arguments, zero, sites, prints }
}

struct Lowering<'k> {
    kernel: &'k Checked,
    program: Program,
    has: HasInstruction,
    block: Block,
    origin: Origin,
    prologue: Block,
    arguments: Vec<Argument>,
    launch: launch::Launch,
    /// For a buffer and a count, the first index at which that many elements no longer fit.
    limits: HashMap<(SlotId, usize), Lanes>,
    record: Option<record::Record>,
    prints: log::Prints,
    routines: HashMap<(String, Scalar), routines::Routine>,
}

impl Lowering<'_> {
    fn lowered(&mut self, block: Block) -> Block {
        self.captured(|this| {
            for Statement { action, origin } in block {
                this.origin = origin;
                this.action(action);
            }
        })
    }

    fn action(&mut self, action: Action) {
        let origin = self.origin;
        let action = match action {
            Action::Compute { op, dest, sources } => return self.compute(op, dest, sources),
            Action::Load { .. } | Action::Store { .. } | Action::Atomic { .. } => return self.memory(action),
            Action::Uniform { dest, value } => return self.uniform(dest, value),
            Action::Print { format, values } => return self.print(format, values),
            Action::Assert { condition } => return self.note_fault(None, condition),
            Action::If { condition, then, otherwise } => {
                Action::If { condition, then: self.lowered(then), otherwise: self.lowered(otherwise) }
            }
            Action::Loop { body, latch, .. } => {
                Action::Loop { body: self.lowered(body), latch: self.lowered(latch), counter: None }
            }
            Action::Barrier | Action::Break | Action::Continue | Action::Return => action,
        };
        self.origin = origin;
        self.emit(action);
    }

    fn emit(&mut self, action: Action) {
        self.block.push(Statement { action, origin: self.origin });
    }

    fn captured(&mut self, inside: impl FnOnce(&mut Self)) -> Block {
        let outer = std::mem::take(&mut self.block);
        inside(self);
        std::mem::replace(&mut self.block, outer)
    }

    /// Emits what `inside` does before the body, so that it runs once.
    fn hoisted<T>(&mut self, inside: impl FnOnce(&mut Self) -> T) -> T {
        let origin = std::mem::take(&mut self.origin);
        std::mem::swap(&mut self.block, &mut self.prologue);
        let result = inside(self);
        std::mem::swap(&mut self.block, &mut self.prologue);
        self.origin = origin;
        result
    }

    fn branch(&mut self, condition: Lanes, then: impl FnOnce(&mut Self), otherwise: impl FnOnce(&mut Self)) {
        let (then, otherwise) = (self.captured(then), self.captured(otherwise));
        self.emit(Action::If { condition: condition.into(), then, otherwise });
    }

    fn variable(&mut self, name: &str, ty: Type) -> Lanes {
        self.program.add_register(name.to_owned(), ty, Role::Variable)
    }

    /// `op` into a new register, whose type follows from the last source.
    fn op<const N: usize>(&mut self, op: Op, sources: [Operand; N]) -> Lanes {
        let ty = sources[if op.form() == Form::Shift { 0 } else { N - 1 }].ty();
        let dest = self.variable("", if op.form() == Form::Compare { Type::new(Scalar::Bool, ty.lanes) } else { ty });
        self.compute(op, dest, sources.into());
        dest
    }

    /// `op` of `a` and a constant of its type, into a new register.
    fn with(&mut self, op: Op, a: impl Into<Operand>, constant: i128) -> Lanes {
        let a = a.into();
        let constant = Operand::splat(a.ty(), constant);
        self.op(op, [a, constant])
    }

    /// `CVT` or `BITCAST` into a new register, unless `source` has that type.
    fn retype(&mut self, op: Op, scalar: Scalar, source: impl Into<Operand>) -> Operand {
        let source = source.into();
        if source.ty().scalar == scalar {
            return source;
        }
        let dest = self.variable("", Type::new(scalar, source.ty().lanes));
        self.compute(op, dest, vec![source]);
        dest.into()
    }

    /// The bits of one lane as `u32`s, low word first.
    fn words(&mut self, lane: Operand) -> Vec<Operand> {
        let scalar = lane.ty().scalar;
        if scalar.bytes() < 8 {
            return vec![self.retype(if scalar == Scalar::Bool { Op::Cvt } else { Op::Bitcast }, Scalar::U32, lane)];
        }
        let wide = self.retype(Op::Bitcast, Scalar::U64, lane);
        let high = self.with(Op::Shr, wide.clone(), 32);
        vec![self.retype(Op::Cvt, Scalar::U32, wide), self.retype(Op::Cvt, Scalar::U32, high)]
    }

    fn assign(&mut self, dest: Lanes, source: impl Into<Operand>) {
        self.compute(Op::Mov, dest, vec![source.into()]);
    }
}
