//! From a launch's arguments to those of the kernel as a driver sees it.
//!
//! Lowering gives a kernel more arguments than the user wrote: each buffer's start and length, the range, the fault
//! record and so on. This finds the value of each.

use std::borrow::Cow;

use amdil_core::ir::{Input, Passing, SlotId};
use amdil_core::lower::{self, Lowered};
use amdil_core::types::{Scalar, Type};
use bytemuck::{Pod, bytes_of, bytes_of_mut};

use super::Residency;
use crate::argument::{Argument, Content, Region};
use crate::error::Result;
use crate::queue::Launch;

/// The bytes of a value. It is small, as a launch makes and moves a dozen.
#[derive(Clone, Copy)]
pub(crate) enum Value<'a> {
    /// So many of these bytes.
    Short([u64; 2], usize),
    /// A user's value, as it is.
    Bytes(&'a [u8]),
    /// A user's value whose lanes have so many bytes. Each is to become a word.
    Narrow(&'a [u8], usize),
}

impl<'a> Value<'a> {
    #[inline(always)]
    fn of(value: impl Pod) -> Value<'a> {
        let mut bytes = [0; 2];
        bytes_of_mut(&mut bytes)[..size_of_val(&value)].copy_from_slice(bytes_of(&value));
        Value::Short(bytes, size_of_val(&value))
    }

    /// A start or a length, in the type that the target has for those.
    fn of_count(count: usize, scalar: Scalar) -> Value<'a> {
        if scalar == Scalar::U32 { Value::of(count as u32) } else { Value::of(count as u64) }
    }

    fn of_axes([x, y, z]: [u32; 3]) -> Value<'a> {
        Value::of([x, y, z, 0])
    }

    /// As many of the `rest` of a struct's bytes as one argument takes.
    fn of_part(rest: &[u8]) -> Value<'a> {
        let mut words = [0u32; 4];
        let len = rest.len().min(size_of_val(&words));
        bytes_of_mut(&mut words)[..len].copy_from_slice(&rest[..len]);
        Value::of(words)
    }

    /// A user's value as `ty`, which has a word for each lane that is narrower than one.
    fn of_user(bytes: &'a [u8], ty: Type) -> Value<'a> {
        if bytes.len() == ty.bytes() {
            return <[u8; 4]>::try_from(bytes).map_or(Value::Bytes(bytes), Value::of);
        }
        Value::Narrow(bytes, bytes.len() / ty.lanes)
    }

    pub fn bytes(&self) -> Cow<'_, [u8]> {
        let widen =
            |lane: &[u8]| if let &[a, b] = lane { u16::from_ne_bytes([a, b]).into() } else { u32::from(lane[0]) };
        match self {
            Value::Short(bytes, len) => bytes_of(bytes)[..*len].into(),
            Value::Bytes(bytes) => Cow::Borrowed(bytes),
            Value::Narrow(bytes, size) => bytes.chunks(*size).flat_map(|lane| widen(lane).to_ne_bytes()).collect(),
        }
    }
}

/// Where one argument of a lowered kernel comes from. Each number is the position of an argument of the user's.
///
/// These are worked out once for a kernel, so that a launch has nothing to search for.
#[repr(u8)]
pub(crate) enum Source {
    Memory(usize),
    FaultRecord,
    Log,
    Zeroed(SlotId),
    Value(usize, Type),
    /// A part of a struct, from this byte on.
    Bytes(usize, usize),
    Start(usize, Scalar),
    Len(usize, Scalar),
    Size(usize),
    /// The map of a view, by which so many rows are moved at once.
    Map(usize, u32),
    Extent(usize),
    Strides(usize),
    Range,
    FirstGroup,
    IdlePolls,
    KernelId,
}

/// The source of each argument of `lowered`, in order.
pub(crate) fn sources(lowered: &Lowered) -> Vec<Source> {
    let parameters = &lowered.program.parameters;
    let positions_of_slots: Vec<_> =
        (0..parameters.len()).filter(|&at| parameters[at].passing != Passing::Value).collect();
    let position = |slot: SlotId| positions_of_slots[slot.0];
    let source = |argument: &lower::Argument| match *argument {
        lower::Argument::Buffer(slot, _) | lower::Argument::Image(slot) => Source::Memory(position(slot)),
        lower::Argument::Map(slot, rows) => Source::Map(position(slot), rows),
        lower::Argument::FaultRecord(_) => Source::FaultRecord,
        lower::Argument::Log(_) => Source::Log,
        lower::Argument::Zeroed(slot) => Source::Zeroed(slot),
        lower::Argument::Value(lanes, input) => match input {
            Input::Value(position) => Source::Value(position, lanes.ty()),
            Input::Bytes(position, first) => Source::Bytes(position, first),
            Input::Start(slot) => Source::Start(position(slot), lanes.scalar),
            Input::Len64(slot) => Source::Len(position(slot), lanes.scalar),
            Input::Size(slot) => Source::Size(position(slot)),
            Input::Extent(slot) => Source::Extent(position(slot)),
            Input::Strides(slot) => Source::Strides(position(slot)),
            Input::Range => Source::Range,
            Input::FirstGroup => Source::FirstGroup,
            Input::IdlePolls => Source::IdlePolls,
            Input::KernelId => Source::KernelId,
            Input::Gid
            | Input::Lid
            | Input::Group
            | Input::Groups
            | Input::Wave
            | Input::Lane
            | Input::Team
            | Input::Len(_)
            | Input::Field(..) => {
                unreachable!("the kernel finds these for itself")
            }
        },
    };
    lowered.arguments.iter().map(source).collect()
}

/// What a kernel is given for one argument.
pub(crate) enum Given<'a> {
    /// The storage that this region is in.
    Buffer(Region<'a>),
    /// The map of this view, by which so many rows are moved at once.
    Map(&'a Argument<'a>, u32),
    FaultRecord,
    Log,
    /// A buffer for this slot of the lowered kernel, all zero.
    Zeroed(SlotId),
    Value(Value<'a>),
}

/// A launch whose range is settled.
#[derive(Clone, Copy)]
pub(crate) struct Binding<'a, 'l> {
    pub range: [u32; 3],
    /// The group at which this part of the launch begins.
    pub first_group: [u32; 3],
    idle_polls: u32,
    arguments: &'l [Argument<'a>],
}

impl<'a, 'l> Binding<'a, 'l> {
    /// `residency` is asked only if the kernel is resident.
    pub fn new(launch: Launch<'a, 'l>, group: [u32; 3], residency: impl FnOnce() -> Result<Residency>) -> Result<Self> {
        let arguments = launch.arguments;
        if let Some(range) = launch.range {
            return Ok(Binding { range, first_group: [0; 3], idle_polls: 0, arguments });
        }
        let Residency { groups, idle_polls } = residency()?;
        Ok(Binding { range: [groups * group[0], 1, 1], first_group: [0; 3], idle_polls, arguments })
    }

    /// The value of each of `sources`. A fault record knows the kernel as `id`.
    pub fn given(&self, sources: &[Source], id: u32) -> impl Iterator<Item = Given<'l>> {
        sources.iter().map(move |source| self.one(source, id))
    }

    #[inline(always)]
    fn one(&self, source: &Source, id: u32) -> Given<'l> {
        let region = |position: usize| self.arguments[position].region().expect("the arguments suit the kernel");
        let bytes = |position: usize| match &self.arguments[position].content {
            Content::Value(bytes) => &**bytes,
            Content::Buffer(_) => unreachable!("the arguments suit the kernel"),
        };
        let shape = |position: usize| self.arguments[position].shape.expect("the arguments suit the kernel");
        Given::Value(match *source {
            Source::Map(position, rows) => return Given::Map(&self.arguments[position], rows),
            Source::Memory(position) => return Given::Buffer(region(position)),
            Source::FaultRecord => return Given::FaultRecord,
            Source::Log => return Given::Log,
            Source::Zeroed(slot) => return Given::Zeroed(slot),
            Source::Value(position, ty) => Value::of_user(bytes(position), ty),
            Source::Bytes(position, first) => Value::of_part(&bytes(position)[first..]),
            Source::Start(position, scalar) => Value::of_count(region(position).start, scalar),
            Source::Len(position, scalar) => Value::of_count(region(position).len, scalar),
            Source::Size(position) => {
                let width = self.arguments[position].width;
                Value::of([width as u32, (region(position).len / width) as u32])
            }
            Source::Extent(position) => Value::of(shape(position).sizes),
            Source::Strides(position) => Value::Bytes(bytes_of(&shape(position).strides)),
            Source::Range => Value::of_axes(self.range),
            Source::FirstGroup => Value::of_axes(self.first_group),
            Source::IdlePolls => Value::of(self.idle_polls),
            Source::KernelId => Value::of(id),
        })
    }
}
