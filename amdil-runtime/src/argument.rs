//! What a queue is given to work on: memory, parts of it, and a launch's arguments.

use std::any::Any;
use std::borrow::Cow;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;

use amdil_core::ir::{Parameter, Passing, ViewShape};
use amdil_core::types::Type;

use crate::error::{Error, Result};
use crate::kernel::Kernel;
use crate::record::Layout;

/// Memory on a device, in whatever form its kind of queue keeps it.
pub(crate) struct Storage {
    memory: Box<dyn Any + Send + Sync>,
    pub bytes: usize,
    pub owner: Owner,
}

// A panic cannot leave a handle to memory half changed.
impl UnwindSafe for Storage {}
impl RefUnwindSafe for Storage {}

/// The devices that some storage works on: one that was opened, and the queues made from it.
#[derive(Clone, Copy)]
pub(crate) struct Owner {
    /// No other devices of the process have it.
    pub number: u64,
    pub name: &'static str,
}

impl Storage {
    pub fn new(memory: impl Any + Send + Sync, bytes: usize, owner: Owner) -> Arc<Storage> {
        Arc::new(Storage { memory: Box::new(memory), bytes, owner })
    }

    /// The memory as the queue that allocated it knows it.
    pub fn memory<M: Any>(&self) -> &M {
        self.memory.downcast_ref().expect("storage is used only on its own device")
    }
}

/// A run of elements in some storage. What an element is depends on who holds it.
///
/// Structs need not start at a whole number of structs, so for them `start` counts the unit that they are aligned to.
#[derive(Clone, Copy)]
pub(crate) struct Region<'a> {
    pub storage: &'a Arc<Storage>,
    pub start: usize,
    pub len: usize,
}

impl<'a> Region<'a> {
    /// All the bytes of `storage`.
    pub fn whole(storage: &'a Arc<Storage>) -> Region<'a> {
        Region { storage, start: 0, len: storage.bytes }
    }

    /// The same lanes as elements of another width.
    pub fn regrouped(self, from: Type, to: Type) -> Result<Region<'a>> {
        let start = self.start * from.lanes;
        let len = self.len * from.lanes;
        if !start.is_multiple_of(to.lanes) || !len.is_multiple_of(to.lanes) {
            return Err(Error::Shape(format!(
                "cannot view {len} lanes from lane {start} of a buffer as `{to}`: both must be multiples of {}",
                to.lanes
            )));
        }
        Ok(Region { start: start / to.lanes, len: len / to.lanes, ..self })
    }

    /// The same memory counted in bytes, where an element has `size` of them and is aligned to `unit`.
    pub fn in_bytes(self, unit: Type, size: usize) -> Region<'a> {
        Region { start: self.start * unit.bytes(), len: self.len * size, ..self }
    }
}

/// One argument of [`Kernel::launch`](crate::Kernel::launch), which holds the borrow that it was made from.
pub struct Argument<'a> {
    pub(crate) ty: Type,
    pub(crate) record: Option<&'static Layout>,
    pub(crate) is_writable: bool,
    /// For an image, the pixels in a row. Otherwise 0.
    pub(crate) width: usize,
    /// Set for a view, whose elements are all in its buffer.
    pub(crate) shape: Option<&'a ViewShape>,
    pub(crate) content: Content<'a>,
}

pub(crate) enum Content<'a> {
    Value(Cow<'a, [u8]>),
    Buffer(Region<'a>),
}

impl<'a> Argument<'a> {
    pub(crate) fn region(&self) -> Option<Region<'a>> {
        match self.content {
            Content::Buffer(region) => Some(region),
            Content::Value(_) => None,
        }
    }

    /// The bytes that a kernel can reach through it, and whether it can write them.
    pub(crate) fn touched(&self) -> Option<(Region<'a>, bool)> {
        let size = self.record.map_or(self.ty.bytes(), |layout| layout.bytes.len());
        Some((self.region()?.in_bytes(self.ty, size), self.is_writable))
    }
}

/// Says what is wrong with `arguments` for a launch of `kernel` on the device `owner`, if anything is.
#[inline(always)]
pub(crate) fn check_arguments(owner: Owner, kernel: &Kernel, arguments: &[Argument]) -> Result<(), String> {
    let program = kernel.program();
    let are_plainly_right = arguments.len() == program.parameters.len()
        && program.buffer_bytes.is_none()
        && program.parameters.iter().zip(arguments).all(|(it, argument)| is_plainly_right(owner, it, argument));
    if are_plainly_right { Ok(()) } else { check_closely(owner, kernel, arguments) }
}

/// A quick test that passes nearly every value and buffer that is right, and nothing else.
#[inline(always)]
fn is_plainly_right(owner: Owner, parameter: &Parameter, argument: &Argument) -> bool {
    let is_plain = argument.width == 0 && argument.shape.is_none();
    let has_type = argument.ty == parameter.ty && argument.record.is_none() && parameter.record.is_none();
    let is_passed_right = match (&argument.content, parameter.passing) {
        (Content::Value(bytes), Passing::Value) => bytes.len() == parameter.ty.bytes(),
        (Content::Buffer(region), Passing::Read | Passing::ReadWrite | Passing::WriteOnly) => {
            let is_allowed = argument.is_writable || parameter.passing == Passing::Read;
            is_allowed && region.storage.owner.number == owner.number && u32::try_from(region.len).is_ok()
        }
        _ => false,
    };
    is_plain && has_type && is_passed_right
}

#[inline(never)]
fn check_closely(owner: Owner, kernel: &Kernel, arguments: &[Argument]) -> Result<(), String> {
    let parameters = &kernel.program().parameters;
    if arguments.len() != parameters.len() {
        return Err(format!("it takes {} arguments, not {}", parameters.len(), arguments.len()));
    }
    let mut slot = 0;
    for (parameter, argument) in parameters.iter().zip(arguments) {
        let (name, region) = (&parameter.name, argument.region());
        let (is_passed_right, wanted) = match parameter.passing {
            Passing::Value => {
                (matches!(&argument.content, Content::Value(it) if it.len() == parameter.bytes()), "a value")
            }
            Passing::Read => (region.is_some(), "a buffer"),
            Passing::Image => (true, "an image"),
            Passing::WriteImage => (argument.is_writable, "a writable image"),
            Passing::View => (true, "a view"),
            Passing::WriteView => (argument.is_writable, "a writable view"),
            _ => (argument.is_writable, "a writable buffer"),
        };
        let wanted_struct = || parameter.record.as_ref().map(|record| (record.signature.as_str(), record.bytes));
        let found_struct = || argument.record.map(|layout| (layout.signature, layout.bytes.len()));
        let is_plain = parameter.record.is_none() && argument.record.is_none();
        let has_type = argument.ty == parameter.ty && (is_plain || found_struct() == wanted_struct());
        let is_same_kind = parameter.passing.is_image() == (argument.width > 0)
            && parameter.passing.is_view() == argument.shape.is_some();
        if !is_passed_right || !is_same_kind || !has_type {
            let found = match (region, argument.width, argument.is_writable) {
                (None, ..) => "a value",
                _ if argument.shape.is_some() => "a view",
                (_, 0, true) => "a writable buffer",
                (_, 0, false) => "a buffer",
                _ => "an image",
            };
            let [wanted_type, found_type] = [(wanted_struct(), parameter.ty), (found_struct(), argument.ty)]
                .map(|(record, ty)| record.map_or(ty.to_string(), |(signature, _)| signature.to_owned()));
            return Err(format!("`{name}` takes {wanted} of `{wanted_type}`, not {found} of `{found_type}`"));
        }
        let Some(region) = region else { continue };
        if region.storage.owner.number != owner.number {
            return Err(format!(
                "`{name}` belongs to another `Device` ({}); launch on that one or a queue made from it, or upload to this one",
                region.storage.owner.name
            ));
        }
        if u32::try_from(region.len).is_err() && kernel.measured.iter().any(|measured| measured.0 == slot) {
            return Err(format!(
                "`{name}.len` is a `u32`, but `{name}` has {} elements; use `{name}.len64`",
                region.len
            ));
        }
        slot += 1;
    }
    let bytes = || arguments.iter().filter_map(|it| Some((it.region()?.len * it.ty.bytes()) as u64)).sum::<u64>();
    match kernel.program().buffer_bytes.filter(|&most| bytes() > most) {
        Some(most) => Err(format!("its 32-bit pointers reach {most} bytes, and its buffers have {} in all", bytes())),
        None => Ok(()),
    }
}
