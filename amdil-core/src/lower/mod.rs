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
use record::Subject;

use crate::check::Checked;
use crate::emit::Emit;
use crate::ir::{Action, Block, Input, Lanes, Operand, Origin, Program, Role, SlotId, Statement};
use crate::table::Op;
use crate::types::{Scalar, Type};

/// What lowering must know of a target.
#[derive(Clone, Copy)]
pub struct Machine<'a> {
    /// Whether it has `op` from sources of the first type to a result of the second, with the table's meaning.
    /// For an integer `DIV` or `REM` that leaves out the divisors 0 and -1.
    pub has: &'a dyn Fn(Op, Scalar, Scalar) -> bool,
    /// The type of a buffer's start and length. With `u32`, no buffer may have 2^31 elements.
    pub length: Scalar,
    /// Whether a `CVT` from a float to an integer that `has` refuses is still right for all but NaN. If not, it is
    /// right only for 32-bit integers, and only within their range.
    pub saturates: bool,
}

/// A kernel ready for a target.
#[derive(Debug)]
pub struct Lowered {
    /// The kernel.
    pub program: Program,
    /// What each work-item runs last.
    pub epilogue: Block,
    /// What the driver is given at each launch, in order: the kernel's own parameters, and then amdil's.
    pub arguments: Vec<Argument>,
    /// A `u32` lane that is 0 in every launch, which a driver's compiler cannot know.
    pub zero: Lanes,
    sites: Vec<record::Site>,
    prints: log::Prints,
}

/// One argument of the kernel as the driver sees it.
#[derive(Clone, Copy, Debug)]
pub enum Argument {
    /// The allocation that a buffer parameter lies in, and the lane that says at which element.
    Buffer(SlotId, Lanes),
    /// The device's fault record: [`RECORD_WORDS`] of `u32`.
    FaultRecord(SlotId),
    /// A log for this launch alone: [`LOG_WORDS`] of `u32`, all zero.
    Log(SlotId),
    /// A value. A `bool` or a narrow integer lane is a `u32`, and `RANGE` has a fourth lane, which is 0.
    Value(Lanes, Input),
}

/// Lowers `kernel` for `machine`.
pub fn lower(kernel: &Checked, machine: Machine) -> Lowered {
    let mut program = kernel.program().clone();
    let body = std::mem::take(&mut program.body);
    let mut lowering = Lowering {
        kernel,
        program,
        machine,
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
    machine: Machine<'k>,
    block: Block,
    origin: Origin,
    prologue: Block,
    arguments: Vec<Argument>,
    launch: launch::Launch,
    /// For a buffer and a count, the first index at which that many elements no longer fit.
    limits: HashMap<(SlotId, usize), Lanes>,
    record: Option<record::Record>,
    prints: log::Prints,
    routines: HashMap<(String, Type), routines::Routine>,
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
            Action::Assert { condition, rule } => return self.note_fault(Subject::Assertion(rule), condition),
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

    /// Emits what `inside` does before the body, so that it runs once.
    fn hoisted<T>(&mut self, inside: impl FnOnce(&mut Self) -> T) -> T {
        let origin = std::mem::take(&mut self.origin);
        std::mem::swap(&mut self.block, &mut self.prologue);
        let result = inside(self);
        std::mem::swap(&mut self.block, &mut self.prologue);
        self.origin = origin;
        result
    }

    fn variable(&mut self, name: &str, ty: Type) -> Lanes {
        self.program.add_register(name.to_owned(), ty, Role::Variable)
    }
}

impl Emit for Lowering<'_> {
    fn cursor(&mut self) -> (&mut Block, Origin) {
        (&mut self.block, self.origin)
    }

    fn temporary(&mut self, ty: Type) -> Lanes {
        self.variable("", ty)
    }

    fn compute(&mut self, op: Op, dest: Lanes, sources: Vec<Operand>) {
        self.legalize(op, dest, sources);
    }
}
