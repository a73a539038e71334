//! The checked form of a kernel: structured control over typed vector registers.
//!
//! Constants, `UNROLL` and `DEF` are expanded and every operand is as wide as its instruction. Registers are
//! not in SSA form, so one statement here is one instruction as the user wrote it.

mod effects;
mod fragments;
mod operand;
mod pipeline;
mod slot;
mod statement;
mod tiles;
pub mod verify;
mod walk;

pub use effects::Scope;
pub use fragments::*;
pub use operand::{Lanes, Operand, Swizzle};
pub use pipeline::*;
pub use slot::{Holds, Slot, Space, View};
pub use statement::*;
pub use tiles::*;
pub use walk::{any, walk, walk_mut, walk_plain};

use std::sync::Arc;

use crate::shape::{Shape, Struct};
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
    /// Whether it is from a language in which an exchange has a result even if it is meant as a store.
    pub stores_by_exchanges: bool,
    /// Whether some waves of a group may reach a wave instruction while others do not. The proofs set it.
    pub waves_run_apart: bool,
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
    /// The value's type, or the buffer's element. For a struct, the unit that it is aligned to.
    pub ty: Type,
    /// The struct, if it is one or holds them.
    pub record: Option<Arc<Struct>>,
}

impl Parameter {
    /// The value's type or the buffer's element, as the user spells it.
    pub fn type_name(&self) -> String {
        self.record.as_ref().map_or(self.ty.to_string(), |record| record.name.clone())
    }

    /// The size of the value, or of each element.
    pub fn bytes(&self) -> usize {
        self.record.as_ref().map_or(self.ty.bytes(), |record| record.bytes)
    }

    /// The type in memory of the register that starts at this byte of its struct.
    pub fn field_at(&self, offset: usize) -> Option<Type> {
        let leaves = Shape::Struct(self.record.clone()?).leaves();
        leaves.into_iter().find(|leaf| leaf.offset == offset).map(|leaf| leaf.ty)
    }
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
    /// Who is known to agree on each value that it is given. The proofs set it.
    pub uniform_in: Option<Scope>,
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
    /// Which run of 128 work-items of the group this one is in.
    Team,
    /// The value parameter at this position.
    Value(usize),
    /// The field that starts at this byte of the struct that is the value parameter at this position.
    Field(usize, usize),
    /// [`STRUCT_PART`] of that struct's bytes, from this one on. Those past its end are 0.
    Bytes(usize, usize),
    /// A buffer's length as a `u32`.
    Len(SlotId),
    /// A buffer's length as a `u64`. Once lowered it has the target's type for lengths, as `Start` has.
    Len64(SlotId),
    /// How many elements of its allocation lie before a buffer.
    Start(SlotId),
    /// An image's width and height.
    Size(SlotId),
    /// A view's four sizes.
    Extent(SlotId),
    /// Its four strides.
    Strides(SlotId),
    /// How many times a resident kernel looks in vain for another group before it starts.
    IdlePolls,
    /// The number by which a device knows this kernel.
    KernelId,
    /// The group at which this part of a launch begins.
    FirstGroup,
}

impl Input {
    /// The built-in registers and their spellings.
    pub const BUILT_IN: [(&str, Input); 8] = [
        ("GID", Input::Gid),
        ("LID", Input::Lid),
        ("GROUP", Input::Group),
        ("GROUPS", Input::Groups),
        ("RANGE", Input::Range),
        ("WAVE", Input::Wave),
        ("LANE", Input::Lane),
        ("TEAM", Input::Team),
    ];

    /// The type of anything but a value parameter.
    pub fn ty(self) -> Type {
        match self {
            Input::Gid | Input::Lid | Input::Group | Input::Groups | Input::Range => Type::new(Scalar::U32, 3),
            Input::Len64(_) | Input::Start(_) => Scalar::U64.into(),
            Input::Size(_) => Type::new(Scalar::U32, 2),
            Input::Extent(_) => Type::new(Scalar::U32, 4),
            Input::Strides(_) => Type::new(Scalar::U64, 4),
            _ => Scalar::U32.into(),
        }
    }
}

/// The type of each part in which a struct reaches a driver.
pub const STRUCT_PART: Type = Type::new(Scalar::U32, 4);

/// Work-items in a wave, on every device.
pub const WAVE_SIZE: u32 = 32;

/// A work-item gets machine registers this many at a time.
pub const REGISTER_STEP: u32 = 8;
/// The most that one can name.
pub const MOST_REGISTERS: u32 = 255;

impl Program {
    /// Work-items in a group.
    pub fn group_size(&self) -> u32 {
        self.group.iter().product()
    }

    /// The slot whose memory `slot` is in.
    pub fn owner(&self, slot: SlotId) -> SlotId {
        self.slots[slot.0].view.map_or(slot, |view| view.owner)
    }

    /// Whether one wave may wait for another of its group, so that they must be run in turns.
    pub fn has_waiting_waves(&self) -> bool {
        self.any_in_pipeline(Pipeline::waits_for_others)
            || (self.group_size() > WAVE_SIZE && self.any(Action::is_waiting_loop))
    }

    /// Whether any instruction of a pipeline passes `test`.
    pub fn any_in_pipeline(&self, test: impl Fn(&Pipeline) -> bool) -> bool {
        self.any(|action| matches!(action, Action::Pipeline(step) if test(step)))
    }

    /// The machine registers that there are for each work-item, if the group has a compute unit to itself.
    pub fn group_share_of_registers(&self) -> u32 {
        const PER_UNIT: u32 = 1 << 16;
        PER_UNIT / self.group_size().next_multiple_of(TEAM_SIZE) / REGISTER_STEP * REGISTER_STEP
    }

    /// Those that each work-item starts with, if its teams then share them out anew.
    pub fn registers_before_roles(&self) -> u32 {
        let most = self.max_registers.unwrap_or(MOST_REGISTERS);
        self.group_share_of_registers().min(most / REGISTER_STEP * REGISTER_STEP)
    }

    /// Adds a register and returns all of its lanes.
    pub fn add_register(&mut self, name: String, ty: Type, role: Role) -> Lanes {
        self.registers.push(Register { name, ty, role, uniform_in: None });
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
        let is_wide = |access: &Access| self.slots[access.slot.0].element.bytes() == 8;
        self.any(|action| match action {
            Action::Atomic { values, .. } => values[0].ty().bytes() == 8,
            _ => action.accesses().any(|access| access.order != Order::Plain && is_wide(access)),
        })
    }

    /// Whether an `.acquire` or a `.release` of its own reaches other groups.
    pub fn has_orders_between_groups(&self) -> bool {
        let is_between_groups = |access: &Access| {
            (access.order.acquires() || access.order.releases()) && !self.slots[access.slot.0].is_lds()
        };
        self.any(|action| action.accesses().any(is_between_groups))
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

    /// Bytes of private memory for each work-item.
    pub fn private_bytes(&self) -> u64 {
        self.slots.iter().filter_map(Slot::private_layout).map(|(bytes, _)| bytes).sum()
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
