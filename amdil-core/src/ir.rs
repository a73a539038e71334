//! The checked form of a kernel: structured control over typed vector registers.
//!
//! Constants, `UNROLL` and `DEF` are expanded and every operand is as wide as its instruction. Registers are
//! not in SSA form, so one statement here is one instruction as the user wrote it.

use crate::print::Format;
use crate::source::Span;
pub use crate::syntax::Passing;
use crate::table::{AtomicOp, Op};
use crate::types::{Scalar, Type};

/// One variant of one kernel.
#[derive(Clone, Debug, Default)]
pub struct Program {
    /// The kernel's name.
    pub name: String,
    /// Work-items in a group, along each axis.
    pub group: [u32; 3],
    /// How many axes a launch names.
    pub dimensions: usize,
    /// Whether it is an `unsafe fn`.
    pub is_unsafe: bool,
    /// The parameters in order.
    pub parameters: Vec<Parameter>,
    /// Indexed by [`RegisterId`].
    pub registers: Vec<Register>,
    /// Indexed by [`SlotId`]. Buffers come first, in the order of the parameters.
    pub slots: Vec<Slot>,
    /// The bytes that one work-item may need for registers: the most in scope at once, or all that it keeps over
    /// barriers, since a CPU driver gives each such value a place of its own.
    pub register_bytes: usize,
    /// The most bytes that a launch's buffers may have together, if its addresses are short.
    pub buffer_bytes: Option<u64>,
    /// The statements.
    pub body: Block,
}

/// A parameter of one variant.
#[derive(Clone, Debug)]
pub struct Parameter {
    /// Its name.
    pub name: String,
    /// By value, or as which kind of buffer.
    pub passing: Passing,
    /// The value's type, or the buffer's element.
    pub ty: Type,
}

/// An index into [`Program::registers`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct RegisterId(pub usize);

/// An index into [`Program::slots`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SlotId(pub usize);

/// A lane or vector of one type, private to a work-item.
#[derive(Clone, Debug)]
pub struct Register {
    /// The user's name for it; empty for a temporary.
    pub name: String,
    /// Its type.
    pub ty: Type,
    /// Where its value comes from.
    pub role: Role,
}

/// Where a register's value comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Instructions write it.
    Variable,
    /// An `R` register has an IR register for each type that it takes. This is a later one, and writing a lane
    /// of any of them ends the life of that lane in the others.
    SharesWith(RegisterId),
    /// A `FOR` loop writes it.
    Counter,
    /// It is set before the first statement and never changes.
    Input(Input),
}

/// A value that a launch provides.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Input {
    /// The work-item's place in the launch.
    Gid,
    /// The work-item's place in its group.
    Lid,
    /// The group's place in the launch.
    Group,
    /// The number of groups.
    Groups,
    /// The number of work-items.
    Range,
    /// Which run of 32 work-items of the group this one is in.
    Wave,
    /// The work-item's place in that run.
    Lane,
    /// The value parameter at this position.
    Value(usize),
    /// A buffer's length as a `u32`.
    Len(SlotId),
    /// A buffer's length as a `u64`. Once lowered it has the target's type for lengths, as `Start` has.
    Len64(SlotId),
    /// How many elements of its allocation lie before a buffer.
    Start(SlotId),
    /// The number by which a device knows this kernel.
    KernelId,
}

impl Input {
    /// The built-in registers and their spellings.
    pub const BUILT_IN: [(&str, Input); 7] = [
        ("GID", Input::Gid),
        ("LID", Input::Lid),
        ("GROUP", Input::Group),
        ("GROUPS", Input::Groups),
        ("RANGE", Input::Range),
        ("WAVE", Input::Wave),
        ("LANE", Input::Lane),
    ];

    /// The type of anything but a value parameter.
    pub(crate) fn ty(self) -> Type {
        match self {
            Input::Gid | Input::Lid | Input::Group | Input::Groups | Input::Range => Type::new(Scalar::U32, 3),
            Input::Len64(_) | Input::Start(_) => Scalar::U64.into(),
            _ => Scalar::U32.into(),
        }
    }
}

/// Work-items in a wave, on every device.
pub const WAVE_SIZE: u32 = 32;

/// Memory that instructions index.
#[derive(Clone, Debug)]
pub struct Slot {
    /// The user's name for it.
    pub name: String,
    /// What an index counts.
    pub element: Type,
    /// Where it lives.
    pub space: Space,
    /// Whether work-items write parts of an element, as IL can. The sanitizer cannot judge such a slot.
    pub is_written_in_parts: bool,
}

/// Where a slot lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    /// A buffer on the device.
    Buffer(Passing),
    /// This many elements shared by the group.
    Lds(u64),
}

impl Slot {
    /// A slot whose elements are written whole.
    pub fn new(name: &str, element: Type, space: Space) -> Slot {
        Slot { name: name.to_owned(), element, space, is_written_in_parts: false }
    }

    /// The size and alignment in bytes of an LDS slot. It is aligned for the widest vector that fits in it.
    pub fn lds_layout(&self) -> Option<(u64, u64)> {
        let Space::Lds(len) = self.space else { return None };
        let bytes = len * self.element.bytes() as u64;
        Some((bytes, bytes.next_power_of_two().min(16 * self.element.scalar.bytes() as u64)))
    }

    /// Whether no work-item can change it.
    pub fn is_read_only(&self) -> bool {
        self.space == Space::Buffer(Passing::Read)
    }
}

/// Up to 16 lane numbers, in order.
#[derive(Clone, Copy, Debug)]
pub struct Swizzle {
    picks: [u8; 16],
    len: u8,
}

impl Swizzle {
    /// Lanes `0..lanes`.
    pub fn first(lanes: usize) -> Swizzle {
        Swizzle { picks: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15], len: lanes as u8 }
    }
}

impl FromIterator<u8> for Swizzle {
    fn from_iter<I: IntoIterator<Item = u8>>(lanes: I) -> Swizzle {
        let mut swizzle = Swizzle::first(0);
        for lane in lanes {
            swizzle.picks[swizzle.len as usize] = lane;
            swizzle.len += 1;
        }
        swizzle
    }
}

impl std::ops::Deref for Swizzle {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.picks[..self.len as usize]
    }
}

/// Some lanes of one register.
#[derive(Clone, Copy, Debug)]
pub struct Lanes {
    /// The register.
    pub register: RegisterId,
    /// The register's lane type.
    pub scalar: Scalar,
    /// Which of its lanes.
    pub picks: Swizzle,
}

impl Lanes {
    /// The type of these lanes together.
    pub fn ty(&self) -> Type {
        Type::new(self.scalar, self.picks.len())
    }

    /// A run of these lanes.
    pub fn part(self, range: std::ops::Range<usize>) -> Lanes {
        Lanes { picks: self.picks[range].iter().copied().collect(), ..self }
    }

    /// One of these lanes.
    pub fn lane(self, lane: usize) -> Lanes {
        self.part(lane..lane + 1)
    }
}

/// What an instruction reads.
#[derive(Clone, Debug)]
pub enum Operand {
    /// Lanes of a register.
    Register {
        /// The lanes.
        lanes: Lanes,
        /// Whether they are read negated.
        negated: bool,
        /// Where the user wrote them.
        span: Span,
    },
    /// The bits of each lane of a constant.
    Constant(Scalar, Vec<u64>),
}

impl From<Lanes> for Operand {
    fn from(lanes: Lanes) -> Operand {
        Operand::Register { lanes, negated: false, span: Span::default() }
    }
}

impl Operand {
    /// `lanes` copies of an integer, wrapped to fit, or of a float's bits.
    pub fn splat(ty: Type, value: i128) -> Operand {
        Operand::Constant(ty.scalar, vec![value as u64 & ty.scalar.mask(); ty.lanes])
    }

    /// Its type.
    pub fn ty(&self) -> Type {
        match self {
            Operand::Register { lanes, .. } => lanes.ty(),
            Operand::Constant(scalar, bits) => Type::new(*scalar, bits.len()),
        }
    }

    /// The lanes at these positions.
    pub fn pick(&self, positions: impl Iterator<Item = usize>) -> Operand {
        match *self {
            Operand::Register { lanes, negated, span } => {
                let picks = positions.map(|position| lanes.picks[position]).collect();
                Operand::Register { lanes: Lanes { picks, ..lanes }, negated, span }
            }
            Operand::Constant(scalar, ref bits) => Operand::Constant(scalar, positions.map(|at| bits[at]).collect()),
        }
    }

    /// One of its lanes.
    pub fn lane(&self, lane: usize) -> Operand {
        self.pick(lane..lane + 1)
    }
}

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
}

/// The elements that a memory instruction touches.
#[derive(Clone, Debug)]
pub struct Access {
    /// Tells this access from the others that the user wrote.
    pub id: usize,
    /// The memory.
    pub slot: SlotId,
    /// One integer or `f32` lane, if the index is not constant.
    pub index: Option<Operand>,
    /// Added to the index without wrapping.
    pub offset: i64,
    /// How many consecutive elements.
    pub count: usize,
    /// Whether elements out of range are passed over without a fault.
    pub clip: bool,
    /// Whether the address is promised to be a multiple of the whole access's size.
    pub aligned: bool,
    /// Whether the elements are in range.
    pub bounds: Check,
    /// Whether that promise holds.
    pub alignment: Check,
    /// Whether the loaded value might be racy or unwritten and yet steer an index, a branch or a division.
    /// The driver's compiler must then read it once and assume nothing about it.
    pub pinned: bool,
    /// The `bool` lane that lowering turns the checks into. Where it is false the access is skipped and yields 0.
    pub guard: Option<Lanes>,
}

impl Access {
    /// An access at a constant index that amdil itself knows to be in range.
    pub fn fixed(slot: SlotId, offset: i64, count: usize) -> Access {
        let (bounds, alignment) = (Check::Proved, Check::Proved);
        let (clip, aligned, pinned) = (false, false, false);
        Access {
            id: usize::MAX,
            slot,
            index: None,
            offset,
            count,
            clip,
            aligned,
            bounds,
            alignment,
            pinned,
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

impl Action {
    /// The lanes that it writes.
    pub fn dest(&self) -> Option<Lanes> {
        match self {
            Action::Compute { dest, .. } | Action::Load { dest, .. } | Action::Uniform { dest, .. } => Some(*dest),
            Action::Atomic { old, .. } => *old,
            _ => None,
        }
    }

    /// The memory that it touches.
    pub fn access(&self) -> Option<&Access> {
        match self {
            Action::Load { access, .. } | Action::Store { access, .. } | Action::Atomic { access, .. } => Some(access),
            _ => None,
        }
    }

    /// The memory that it touches.
    pub fn access_mut(&mut self) -> Option<&mut Access> {
        match self {
            Action::Load { access, .. } | Action::Store { access, .. } | Action::Atomic { access, .. } => Some(access),
            _ => None,
        }
    }

    /// Whether the whole group must reach it together.
    pub fn is_collective(&self) -> bool {
        matches!(self, Action::Barrier | Action::Uniform { .. })
    }
}

/// Calls `visit` on every statement, each before those inside it.
pub fn walk<'a>(block: &'a [Statement], visit: &mut impl FnMut(&'a Statement)) {
    for statement in block {
        visit(statement);
        if let Action::If { then: first, otherwise: second, .. } | Action::Loop { body: first, latch: second, .. } =
            &statement.action
        {
            walk(first, visit);
            walk(second, visit);
        }
    }
}

/// Calls `visit` on every statement, each before those inside it.
pub fn walk_mut(block: &mut [Statement], visit: &mut impl FnMut(&mut Statement)) {
    for statement in block {
        visit(statement);
        if let Action::If { then: first, otherwise: second, .. } | Action::Loop { body: first, latch: second, .. } =
            &mut statement.action
        {
            walk_mut(first, visit);
            walk_mut(second, visit);
        }
    }
}

impl Program {
    /// Work-items in a group.
    pub fn group_size(&self) -> u32 {
        self.group.iter().product()
    }

    /// Adds a register and returns all of its lanes.
    pub(crate) fn add_register(&mut self, name: String, ty: Type, role: Role) -> Lanes {
        self.registers.push(Register { name, ty, role });
        self.whole(RegisterId(self.registers.len() - 1))
    }

    /// All lanes of a register.
    pub fn whole(&self, register: RegisterId) -> Lanes {
        let ty = self.registers[register.0].ty;
        Lanes { register, scalar: ty.scalar, picks: Swizzle::first(ty.lanes) }
    }

    /// The registers that a launch sets.
    pub fn inputs(&self) -> impl Iterator<Item = (Lanes, Input)> {
        self.registers.iter().enumerate().filter_map(|(index, register)| match register.role {
            Role::Input(input) => Some((self.whole(RegisterId(index)), input)),
            _ => None,
        })
    }

    /// Whether any statement passes `test`.
    pub fn any(&self, test: impl Fn(&Action) -> bool) -> bool {
        let mut found = false;
        walk(&self.body, &mut |statement| found |= test(&statement.action));
        found
    }

    /// Whether it needs a device that has `f64`.
    pub fn uses_f64(&self) -> bool {
        let mut types =
            self.registers.iter().map(|register| register.ty).chain(self.slots.iter().map(|slot| slot.element));
        let reads_one = |sources: &[Operand]| sources.iter().any(|source| source.ty().scalar == Scalar::F64);
        types.any(|ty| ty.scalar == Scalar::F64)
            || self.any(|action| matches!(action, Action::Compute { sources, .. } if reads_one(sources)))
    }

    /// Whether it needs a device that has 64-bit atomics.
    pub fn uses_wide_atomics(&self) -> bool {
        self.any(|action| matches!(action, Action::Atomic { values, .. } if values[0].ty().bytes() == 8))
    }

    /// Bytes of LDS, padding included.
    pub fn lds_bytes(&self) -> u64 {
        self.slots
            .iter()
            .filter_map(Slot::lds_layout)
            .fold(0, |end, (bytes, align)| end.next_multiple_of(align) + bytes)
    }
}
