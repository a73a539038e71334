//! The checked form of a kernel: structured control over typed vector registers.
//!
//! Constants, `UNROLL` and `DEF` are expanded and every operand is as wide as its instruction. Registers are
//! not in SSA form, so one statement here is one instruction as the user wrote it.

mod effects;
mod operand;
mod statement;
pub mod verify;
mod walk;

pub use operand::{Lanes, Operand, Swizzle};
pub use statement::*;
pub use walk::{any, walk, walk_mut, walk_plain};

pub use crate::types::Passing;
use crate::types::{Scalar, Type};

/// One variant of one kernel.
#[derive(Clone, Debug, Default)]
pub struct Program {
    /// The kernel's name.
    pub name: String,
    /// The name of each generic, and its value as the kernel's list spells it.
    pub generics: Vec<(String, String)>,
    /// How many combinations of generics the kernel lists.
    pub variants: usize,
    /// Work-items in a group, along each axis.
    pub group: [u32; 3],
    /// How many axes a launch names.
    pub dimensions: usize,
    /// Whether it is an `unsafe fn`.
    pub is_unsafe: bool,
    /// Whether it runs as many groups as are running together, and so takes no range.
    pub is_resident: bool,
    /// The most machine registers that it asks for each work-item.
    pub max_registers: Option<u32>,
    /// The parameters in order.
    pub parameters: Vec<Parameter>,
    /// Indexed by [`RegisterId`].
    pub registers: Vec<Register>,
    /// Indexed by [`SlotId`]. Buffers and images come first, in the order of the parameters.
    pub slots: Vec<Slot>,
    /// The most bytes of registers that one work-item has in scope at once.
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
    /// An image's width and height.
    Size(SlotId),
    /// How many times a resident kernel looks in vain for another group before it starts.
    IdlePolls,
    /// The number by which a device knows this kernel.
    KernelId,
    /// The group at which this part of a launch begins.
    FirstGroup,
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
    pub fn ty(self) -> Type {
        match self {
            Input::Gid | Input::Lid | Input::Group | Input::Groups | Input::Range => Type::new(Scalar::U32, 3),
            Input::Len64(_) | Input::Start(_) => Scalar::U64.into(),
            Input::Size(_) => Type::new(Scalar::U32, 2),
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
    /// Whether it is LDS in the blocks of `GROUP_MMA`, whose hardware needs more alignment than a vector does.
    pub holds_blocks: bool,
}

/// Where a slot lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    /// A buffer on the device.
    Buffer(Passing),
    /// This many elements shared by the group.
    Lds(u64),
    /// This many elements shared by the launch, and zero at its start.
    Gds(u64),
    /// An image, which is only read or only written.
    Image(Passing),
}

impl Slot {
    /// A slot whose elements are written whole.
    pub fn new(name: &str, element: Type, space: Space) -> Slot {
        Slot { name: name.to_owned(), element, space, is_written_in_parts: false, holds_blocks: false }
    }

    /// The size and alignment in bytes of an LDS slot. It is aligned for the widest vector that fits in it.
    pub fn lds_layout(&self) -> Option<(u64, u64)> {
        let Space::Lds(len) = self.space else { return None };
        let bytes = len * self.element.bytes() as u64;
        let vector = bytes.next_power_of_two().min(16 * self.element.scalar.bytes() as u64);
        Some((bytes, if self.holds_blocks { 1024 } else { vector }))
    }

    /// Its length, if the kernel declares that.
    pub fn fixed_len(&self) -> Option<u64> {
        if let Space::Lds(len) | Space::Gds(len) = self.space { Some(len) } else { None }
    }

    /// Whether no work-item can change it.
    pub fn is_read_only(&self) -> bool {
        matches!(self.space, Space::Buffer(Passing::Read) | Space::Image(Passing::Image))
    }
}

impl Program {
    /// Work-items in a group.
    pub fn group_size(&self) -> u32 {
        self.group.iter().product()
    }

    /// Adds a register and returns all of its lanes.
    pub fn add_register(&mut self, name: String, ty: Type, role: Role) -> Lanes {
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
        any(&self.body, test)
    }

    /// Whether it is launched on whole groups only.
    pub fn needs_whole_groups(&self) -> bool {
        self.is_resident || self.any(Action::is_collective)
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

    /// For each slot, its first byte in LDS if it is there.
    pub fn lds_offsets(&self) -> impl Iterator<Item = Option<u64>> {
        let mut end = 0u64;
        self.slots.iter().map(move |slot| {
            let (bytes, align) = slot.lds_layout()?;
            let start = end.next_multiple_of(align);
            end = start + bytes;
            Some(start)
        })
    }

    /// Bytes of LDS, padding included.
    pub fn lds_bytes(&self) -> u64 {
        let mut end = 0u64;
        for (bytes, align) in self.slots.iter().filter_map(Slot::lds_layout) {
            end = end.next_multiple_of(align) + bytes;
        }
        end
    }
}
