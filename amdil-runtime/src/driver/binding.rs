//! From a launch's arguments to those of the kernel as a driver sees it.
//!
//! Lowering gives a kernel more arguments than the user wrote: each buffer's start and length, the range, the fault
//! record and so on. This finds the value of each.

use std::ops::Deref;

use amdil_core::ir::{Input, SlotId};
use amdil_core::lower::{self, Lowered};
use amdil_core::types::Type;

use super::Residency;
use crate::argument::{Argument, Content, Region};
use crate::error::Result;
use crate::queue::Launch;

/// The bytes of a value, kept without allocating.
#[derive(Clone, Copy)]
#[repr(align(8))]
pub(crate) struct Value {
    bytes: [u8; Value::MOST_BYTES],
    len: usize,
}

impl Value {
    /// Sixteen lanes of 64 bits.
    const MOST_BYTES: usize = 128;

    fn of(bytes: &[u8]) -> Value {
        let mut value = Value { bytes: [0; Value::MOST_BYTES], len: bytes.len() };
        value.bytes[..bytes.len()].copy_from_slice(bytes);
        value
    }

    fn of_words(words: &[u32]) -> Value {
        Value::of(bytemuck::cast_slice(words))
    }

    /// A start or a length, in the type that the target has for those.
    fn of_count(count: usize, ty: Type) -> Value {
        if ty.bytes() == 4 { Value::of_words(&[count as u32]) } else { Value::of(&(count as u64).to_ne_bytes()) }
    }

    /// A user's value as `ty`, which has a word for each lane that is narrower than one.
    fn widened(bytes: &[u8], ty: Type) -> Value {
        if bytes.len() == ty.bytes() {
            return Value::of(bytes);
        }
        let mut words = [0; 16];
        for (word, lane) in words.iter_mut().zip(bytes.chunks(bytes.len() / ty.lanes)) {
            *word = if let &[a, b] = lane { u16::from_ne_bytes([a, b]).into() } else { lane[0].into() };
        }
        Value::of_words(&words[..ty.lanes])
    }
}

impl Deref for Value {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes[..self.len]
    }
}

/// What a kernel is given for one argument.
pub(crate) enum Given<'a> {
    /// The storage that this region is in.
    Buffer(Region<'a>),
    FaultRecord,
    Log,
    /// A buffer for this slot of the lowered kernel, all zero.
    Zeroed(SlotId),
    Value(Value),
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

    /// Each argument of `lowered` in order. A fault record knows the kernel as `id`.
    pub fn given(&self, lowered: &Lowered, id: u32) -> impl Iterator<Item = Given<'a>> {
        lowered.arguments.iter().map(move |&argument| match argument {
            lower::Argument::Buffer(slot, _) | lower::Argument::Image(slot) => Given::Buffer(self.slot(slot).0),
            lower::Argument::FaultRecord(_) => Given::FaultRecord,
            lower::Argument::Log(_) => Given::Log,
            lower::Argument::Zeroed(slot) => Given::Zeroed(slot),
            lower::Argument::Value(lanes, input) => Given::Value(self.value(input, lanes.ty(), id)),
        })
    }

    /// The region that is passed for `slot`, and its width if it is an image.
    fn slot(&self, slot: SlotId) -> (Region<'a>, usize) {
        let mut memories = self.arguments.iter().filter_map(|argument| Some((argument.region()?, argument.width)));
        memories.nth(slot.0).expect("the arguments suit the kernel")
    }

    fn value(&self, input: Input, ty: Type, id: u32) -> Value {
        match input {
            Input::Value(parameter) => match self.arguments[parameter].content {
                Content::Value(bytes) => Value::widened(bytes, ty),
                Content::Buffer(_) => unreachable!("the arguments suit the kernel"),
            },
            Input::Start(slot) => Value::of_count(self.slot(slot).0.start, ty),
            Input::Len64(slot) => Value::of_count(self.slot(slot).0.len, ty),
            Input::Size(slot) => {
                let (pixels, width) = self.slot(slot);
                Value::of_words(&[width as u32, (pixels.len / width) as u32])
            }
            Input::Range => Value::of_words(&[self.range[0], self.range[1], self.range[2], 0]),
            Input::FirstGroup => Value::of_words(&[self.first_group[0], self.first_group[1], self.first_group[2], 0]),
            Input::IdlePolls => Value::of_words(&[self.idle_polls]),
            Input::KernelId => Value::of_words(&[id]),
            Input::Gid | Input::Lid | Input::Group | Input::Groups | Input::Wave | Input::Lane | Input::Len(_) => {
                unreachable!("the kernel finds these for itself")
            }
        }
    }
}
