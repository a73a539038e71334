//! Statements and their parts.

use super::{Fragment, Lanes, Operand, Pipeline, SlotId};
use crate::print::Format;
use crate::source::Span;
use crate::table::{AtomicOp, CarryOp, Op, WaveOp};

/// Where a statement came from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Origin {
    /// The source statement; empty for what lowering adds before and after the body.
    pub span: Span,
    /// The outermost `DEF` call that led to it.
    pub call: Option<Span>,
}

/// Statements in order.
pub type Block = Vec<Statement>;

/// An instruction, or control around blocks of them.
#[derive(Clone, Debug)]
pub struct Statement {
    /// What it does.
    pub action: Action,
    /// Where it came from.
    pub origin: Origin,
}

/// What a statement does. It reads all of its operands before it writes.
#[derive(Clone, Debug)]
#[expect(missing_docs, reason = "the fields are the operands of the instruction table")]
pub enum Action {
    /// Computes `dest` from `sources`.
    Compute { op: Op, dest: Lanes, sources: Vec<Operand> },
    /// Computes one lane, and the carry `out` of it, from `sources` and `carry`.
    Carry { op: CarryOp, dest: Lanes, out: Option<Lanes>, sources: Vec<Operand>, carry: Operand },
    /// Reads memory.
    Load { dest: Lanes, access: Access },
    /// Writes memory.
    Store { access: Access, value: Operand },
    /// Updates one element in one step.
    Atomic { op: AtomicOp, old: Option<Lanes>, access: Access, values: Vec<Operand> },
    /// Waits for the group.
    Barrier,
    /// Gives the group its first work-item's `value`.
    Uniform { dest: Lanes, value: Operand },
    /// Gives each work-item the `value` of the one in its wave that `lane` names, modulo the wave's size.
    Shuffle { dest: Lanes, value: Operand, lane: Operand },
    /// Gives a wave a bit for each of its work-items' `condition`.
    Ballot { dest: Lanes, condition: Operand },
    /// A wave's sum, least, greatest, scan or match. The first three give the whole wave the same bits.
    Wave { op: WaveOp, dest: Lanes, value: Operand },
    /// Waits for the wave.
    WaveBarrier,
    /// Orders the work-item's accesses, as other groups see them.
    Fence,
    /// The same, as its own group sees them. Only lowering makes it.
    GroupFence,
    /// Waits for every group that has not ended.
    GridBarrier,
    /// Starts to copy from a buffer to LDS. Where it is done at once, it goes through `staging`. Where `from`'s guard
    /// is false it brings zeros.
    Copy { to: Access, from: Access, staging: Lanes },
    /// Makes a batch of the copies since the last.
    Commit,
    /// Waits until at most this many batches are unfinished.
    Wait(u32),
    /// An instruction of a pipeline.
    Pipeline(Box<Pipeline>),
    /// Runs `fallback`, or `form` in its place on a target that has that.
    Native { form: Box<Native>, fallback: Block },
    /// Prints a line.
    Print { format: Format, values: Vec<Operand> },
    /// Records a fault unless `condition` holds. `rule` says what went wrong, unless the user wrote the assertion.
    Assert { condition: Operand, rule: Option<&'static str> },
    /// Runs one of two blocks.
    If { condition: Operand, then: Block, otherwise: Block },
    /// Runs `body` then `latch` until a `Break`. `Continue` goes to `latch`.
    Loop { body: Block, latch: Block, counter: Option<Box<Counter>> },
    /// Leaves the innermost loop.
    Break,
    /// Goes to the innermost loop's latch.
    Continue,
    /// Ends the work-item.
    Return,
}

/// What some targets can do in place of a block of statements.
#[derive(Clone, Debug)]
#[expect(missing_docs, reason = "the fields are the operands of the instruction table")]
pub enum Native {
    /// `MMA`, on whole fragments. Factors of `f32` are taken as TF32.
    Mma { d: Lanes, a: Lanes, b: Lanes, c: Lanes },
    /// `MATRIX_LOAD` or `MATRIX_STORE` on LDS.
    MatrixMove(MatrixMove),
    /// `MMA` on square fragments.
    SquareMma { d: Lanes, a: Lanes, b: Lanes, c: Lanes },
    /// `MATRIX_LOAD` or `MATRIX_STORE` of a square fragment in LDS.
    SquareMove(SquareMove),
    /// `PREFETCH`. Its fallback is empty.
    Prefetch(Access),
    /// `BITCAST` between lanes of different sizes.
    Regroup { dest: Lanes, source: Lanes },
    /// The user's own line of a target's language.
    Raw { language: Language, format: Format, operands: Vec<Operand> },
}

/// Moves two or four squares of 8 lines by 16 bytes between LDS and a wave's registers.
#[derive(Clone, Debug)]
pub struct MatrixMove {
    /// Whether it reads LDS, and does not write it.
    pub is_load: bool,
    /// The four bytes that the work-item has of each square.
    pub words: Vec<Lanes>,
    /// One line. Those of the first square are named by the wave's first eight work-items, and so on.
    pub line: Access,
    /// Whether each square is transposed on its way, as 16-bit elements.
    pub is_transposed: bool,
    /// A copy of the user's operands. The fallback does the same only if the whole wave makes it, and agrees on it.
    pub witness: Option<Lanes>,
}

/// Moves a square fragment whole, so that a target need not know its layout.
#[derive(Clone, Debug)]
pub struct SquareMove {
    /// Whether it reads LDS, and does not write it.
    pub is_load: bool,
    /// Which matrix it is.
    pub fragment: Fragment,
    /// All its lanes.
    pub register: Lanes,
    /// Its first 16 bytes.
    pub first: Access,
    /// The elements from one line of memory to the next, which make a multiple of 16 bytes.
    pub stride: u32,
    /// Whether those lines are its columns, and not its rows.
    pub is_transposed: bool,
}

impl Action {
    /// The 32-bit machine registers that a work-item must have for it: a product's fragments, and some to spare.
    pub fn registers_needed(&self) -> u32 {
        const SPARE: u32 = 32;
        let fragments = match self {
            Action::Native { form, .. } => match **form {
                Native::Mma { d, a, b, c } if d.register == c.register => vec![a, b, c],
                Native::Mma { d, a, b, c } => vec![a, b, c, d],
                _ => return 0,
            },
            Action::Pipeline(step) => match &**step {
                Pipeline::Product(product) => [&product.sums, product.fragments()].concat(),
                _ => return 0,
            },
            _ => return 0,
        };
        fragments.iter().map(|fragment| fragment.ty().bytes() as u32 / 4).sum::<u32>() + SPARE
    }
}

impl From<Pipeline> for Action {
    fn from(step: Pipeline) -> Action {
        Action::Pipeline(Box::new(step))
    }
}

/// The languages that `RAW` can be in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    /// NVIDIA's.
    Ptx,
    /// AMD's.
    Il,
}

/// A promise about a loop that came from `FOR`: whenever its body starts, the counter is its first value plus
/// a whole number of steps, and is below `end`.
#[derive(Clone, Debug)]
pub struct Counter {
    /// The counter.
    pub lane: Lanes,
    /// The bound, which the loop does not change.
    pub end: Operand,
    /// The step, which the loop does not change.
    pub step: Operand,
    /// If so, the steps are taken away, and the counter is at least `end`.
    pub is_reversed: bool,
}

/// How an access is ordered with the others of its work-item. Any but a plain one moves one integer in one step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// No modifier asked for any order.
    Plain,
    /// In no order.
    Relaxed,
    /// Before all later ones.
    Acquire,
    /// After all earlier ones.
    Release,
    /// Both.
    AcquireRelease,
}

impl Order {
    /// Whether later accesses come after it.
    pub fn acquires(self) -> bool {
        matches!(self, Order::Acquire | Order::AcquireRelease)
    }

    /// Whether earlier accesses come before it.
    pub fn releases(self) -> bool {
        matches!(self, Order::Release | Order::AcquireRelease)
    }
}

/// The elements that a memory instruction touches.
#[derive(Clone, Debug)]
pub struct Access {
    /// Tells this access from the others that the user wrote.
    pub id: usize,
    /// The memory.
    pub slot: SlotId,
    /// One integer or `f32` lane, if the index is not constant. For an image, two.
    pub index: Option<Operand>,
    /// Added to the index without wrapping.
    pub offset: i64,
    /// How many consecutive elements.
    pub count: usize,
    /// Whether elements out of range are passed over without a fault.
    pub clip: bool,
    /// Whether the address is promised to be a multiple of the whole access's size.
    pub aligned: bool,
    /// Its order.
    pub order: Order,
    /// Whether the elements are in range.
    pub bounds: Check,
    /// Whether that promise holds.
    pub alignment: Check,
    /// Whether the loaded value might be racy or unwritten and yet reach an index, a branch or a division.
    /// The driver's compiler must then read it once and assume nothing about it.
    pub is_volatile: bool,
    /// The `bool` lane that lowering turns the checks into. Where it is false the access is skipped and yields 0.
    pub guard: Option<Lanes>,
}

impl Access {
    /// Its coordinates, if it is to an image.
    pub fn pixel(&self) -> Option<&Operand> {
        self.index.as_ref().filter(|index| index.ty().lanes == 2)
    }

    /// Whether it has a check to make at run time.
    pub fn is_checked(&self) -> bool {
        [self.bounds, self.alignment].contains(&Check::Needed)
    }

    /// An access at `index + offset` that amdil itself knows to be in range.
    pub fn at(slot: SlotId, index: impl Into<Operand>, offset: i64, count: usize) -> Access {
        Access { index: Some(index.into()), ..Access::fixed(slot, offset, count) }
    }

    /// An access at a constant index that amdil itself knows to be in range.
    pub fn fixed(slot: SlotId, offset: i64, count: usize) -> Access {
        Access {
            id: usize::MAX,
            slot,
            index: None,
            offset,
            count,
            clip: false,
            aligned: false,
            order: Order::Plain,
            bounds: Check::Proved,
            alignment: Check::Proved,
            is_volatile: false,
            guard: None,
        }
    }
}

/// How one condition of an access is known to hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Check {
    /// It is tested at run time.
    Needed,
    /// It always holds.
    Proved,
    /// The user vouched for it with `.unchecked`.
    Waived,
}
