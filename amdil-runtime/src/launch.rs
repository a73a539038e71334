//! What generated launchers call. Nothing here trusts its caller: the kernel is checked again from its tokens,
//! and the arguments against that.

use std::sync::OnceLock;

use amdil_core::ir::Passing;
use amdil_core::source::Source;
use amdil_core::types::Type;

use crate::buffer::Region;
use crate::{AsSlice, AsSliceMut, Device, Element, Error, Event, Kernel, Result};

/// The tokens of one variant of a kernel, and the kernel once it has been checked.
pub struct Embedded {
    file: &'static str,
    tokens: &'static str,
    name: &'static str,
    variant: usize,
    kernel: OnceLock<Result<Kernel>>,
}

impl Embedded {
    /// Holds the tokens until they are first needed.
    pub const fn new(file: &'static str, tokens: &'static str, name: &'static str, variant: usize) -> Embedded {
        Embedded { file, tokens, name, variant, kernel: OnceLock::new() }
    }

    /// The checked kernel.
    pub fn kernel(&self) -> Result<&Kernel> {
        let compile = || Kernel::compile(Source::from_embedded(self.file, self.tokens), self.name, self.variant);
        self.kernel.get_or_init(compile).as_ref().map_err(Error::clone)
    }
}

/// One argument of a launch, which holds the borrow that it was made from.
pub struct Argument<'a> {
    ty: Type,
    is_writable: bool,
    pub(crate) content: Content<'a>,
}

#[derive(Clone, Copy)]
pub(crate) enum Content<'a> {
    Value(&'a [u8]),
    Buffer(Region<'a>),
}

impl<'a> Argument<'a> {
    /// For a value parameter.
    pub fn value<T: Element>(value: &'a T) -> Argument<'a> {
        Argument { ty: T::TYPE, is_writable: false, content: Content::Value(T::bytes(std::slice::from_ref(value))) }
    }

    /// For a `&[T]` parameter.
    pub fn read<T: Element>(buffer: &'a impl AsSlice<T>) -> Argument<'a> {
        Argument { ty: T::TYPE, is_writable: false, content: Content::Buffer(buffer.as_slice().region) }
    }

    /// For a `&mut [T]` parameter.
    pub fn write<T: Element>(buffer: &'a mut impl AsSliceMut<T>) -> Argument<'a> {
        Argument { ty: T::TYPE, is_writable: true, content: Content::Buffer(buffer.as_slice_mut().region) }
    }

    pub(crate) fn region(&self) -> Option<Region<'a>> {
        match self.content {
            Content::Buffer(region) => Some(region),
            Content::Value(_) => None,
        }
    }
}

/// Queues a safe kernel.
pub fn launch(device: &Device, kernel: &Kernel, range: &[usize], arguments: &[Argument]) -> Result<Event> {
    if kernel.program().is_unsafe {
        return Err(Error::Launch { kernel: kernel.name().into(), reason: "it is an `unsafe fn`".into() });
    }
    queue(device, kernel, range, arguments)
}

/// Queues a kernel that may have `.unchecked` accesses.
///
/// # Safety
/// Every `.unchecked` access must be in range, and aligned if it is `.aligned`.
#[expect(unsafe_code, reason = "it passes the kernel's own obligation to the caller")]
pub unsafe fn launch_unchecked(
    device: &Device,
    kernel: &Kernel,
    range: &[usize],
    arguments: &[Argument],
) -> Result<Event> {
    queue(device, kernel, range, arguments)
}

fn queue(device: &Device, kernel: &Kernel, range: &[usize], arguments: &[Argument]) -> Result<Event> {
    let range = check_arguments(device, kernel, arguments).and_then(|()| check_range(kernel, range));
    device.launch(kernel, range.map_err(|reason| Error::Launch { kernel: kernel.name().into(), reason })?, arguments)
}

fn check_range(kernel: &Kernel, range: &[usize]) -> Result<[u32; 3], String> {
    let group = kernel.group();
    if range.len() != group.len() {
        return Err(format!("its group has {} dimensions, but the range has {}", group.len(), range.len()));
    }
    let (mut padded, mut groups) = ([1; 3], 1u128);
    for ((axis, &items), &size) in padded.iter_mut().zip(range).zip(group) {
        *axis = u32::try_from(items).map_err(|_| format!("a range is at most {}, not {items}", u32::MAX))?;
        if kernel.needs_whole_groups && !axis.is_multiple_of(size) {
            return Err(format!(
                "it has group instructions, so it takes whole groups only, and the range {items} is not a multiple \
                 of the group's {size}; round the range up, and test `GID` in the kernel"
            ));
        }
        groups *= u128::from(axis.div_ceil(size));
    }
    if groups > u32::MAX.into() {
        return Err(format!("the range {range:?} makes {groups} groups, and a launch has at most {}", u32::MAX));
    }
    Ok(padded)
}

fn check_arguments(device: &Device, kernel: &Kernel, arguments: &[Argument]) -> Result<(), String> {
    let parameters = &kernel.program().parameters;
    if arguments.len() != parameters.len() {
        return Err(format!("it takes {} arguments, not {}", parameters.len(), arguments.len()));
    }
    let mut slot = 0;
    for (parameter, argument) in parameters.iter().zip(arguments) {
        let (name, region) = (&parameter.name, argument.region());
        let (is_passed_right, wanted) = match parameter.passing {
            Passing::Value => (region.is_none(), "a value"),
            Passing::Read => (region.is_some(), "a buffer"),
            _ => (argument.is_writable, "a writable buffer"),
        };
        if !is_passed_right || argument.ty != parameter.ty {
            return Err(format!("`{name}` takes {wanted} of `{}`", parameter.ty));
        }
        let Some(region) = region else { continue };
        if region.allocation.device != *device {
            return Err(format!(
                "`{name}` belongs to another `Device` ({}); launch on that one or a clone of it, or upload to this one",
                region.allocation.device.name()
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
    Ok(())
}
