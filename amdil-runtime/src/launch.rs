//! Launching a kernel, as generated launchers and users of a `Module` do. Nothing here trusts its caller: the kernel is
//! checked again from its tokens, and the arguments against that.

use std::sync::OnceLock;

use amdil_core::source::Source;
use amdil_core::types::Type;

pub use crate::argument::Argument;
use crate::argument::{Content, check_arguments};
use crate::buffer::{AsSlice, AsSliceMut};
use crate::device::{Device, Event};
use crate::element::{Element, Scalar};
use crate::error::{Error, Result};
use crate::image::Image2D;
use crate::kernel::Kernel;
use crate::queue::Launch;
use crate::tile_view::{TileView, TileViewMut};

/// The tokens of one variant of a kernel, and the kernel once it has been checked.
pub struct Embedded {
    file: &'static str,
    /// The tokens of the block's constants and `DEF`s, which come before the kernel's own.
    shared: &'static str,
    tokens: &'static str,
    name: &'static str,
    variant: usize,
    kernel: OnceLock<Result<Kernel>>,
}

impl Embedded {
    /// Holds the tokens until they are first needed.
    pub const fn new(file: &'static str, tokens: &'static str, name: &'static str, variant: usize) -> Embedded {
        Embedded { file, shared: "", tokens, name, variant, kernel: OnceLock::new() }
    }

    /// The same kernel after the tokens that it shares with the rest of its block.
    pub const fn after(mut self, shared: &'static str) -> Embedded {
        self.shared = shared;
        self
    }

    /// The checked kernel.
    pub fn kernel(&self) -> Result<&Kernel> {
        let compile = || {
            let source = Source::from_embedded(self.file, &[self.shared, self.tokens].concat());
            Kernel::compile(source, self.name, self.variant)
        };
        self.kernel.get_or_init(compile).as_ref().map_err(Error::clone)
    }
}

impl<'a> Argument<'a> {
    /// For a value parameter.
    pub fn value<T: Element>(value: &'a T) -> Argument<'a> {
        Argument {
            ty: T::KERNEL_TYPE,
            record: T::KERNEL_STRUCT,
            is_writable: false,
            width: 0,
            shape: None,
            content: Content::Value(T::device_bytes(std::slice::from_ref(value))),
        }
    }

    /// For a `&[T]` parameter.
    pub fn read<T: Element>(buffer: &'a impl AsSlice<T>) -> Argument<'a> {
        Argument {
            ty: T::KERNEL_TYPE,
            record: T::KERNEL_STRUCT,
            is_writable: false,
            width: 0,
            shape: None,
            content: Content::Buffer(buffer.as_slice().part.region),
        }
    }

    /// For a `&mut [T]` parameter.
    pub fn write<T: Element>(buffer: &'a mut impl AsSliceMut<T>) -> Argument<'a> {
        Argument {
            ty: T::KERNEL_TYPE,
            record: T::KERNEL_STRUCT,
            is_writable: true,
            width: 0,
            shape: None,
            content: Content::Buffer(buffer.as_slice_mut().part.region),
        }
    }

    /// For a `&Image2D<T>` parameter.
    pub fn image<T: Element>(image: &'a Image2D<T>) -> Argument<'a> {
        Argument { width: image.width(), ..Argument::read(&image.pixels) }
    }

    /// For a `&mut Image2D<T>` parameter.
    pub fn image_mut<T: Element>(image: &'a mut Image2D<T>) -> Argument<'a> {
        Argument { is_writable: true, ..Argument::image(image) }
    }

    /// For a `&TileView<T>` parameter.
    pub fn view<T: Scalar>(view: &'a TileView<T>) -> Argument<'a> {
        Argument { shape: Some(&view.shape), ..Argument::read(&view.data) }
    }

    /// For a `&mut TileView<T>` parameter.
    pub fn view_mut<T: Scalar>(view: &'a mut TileViewMut<T>) -> Argument<'a> {
        Argument { shape: Some(&view.shape), ..Argument::write(&mut view.data) }
    }

    /// For a vector whose length is known only at run time.
    #[doc(hidden)]
    pub fn lanes<T: Scalar>(values: &'a [T]) -> Argument<'a> {
        Argument {
            ty: Type::new(T::KERNEL_TYPE.scalar, values.len()),
            record: None,
            is_writable: false,
            width: 0,
            shape: None,
            content: Content::Value(T::device_bytes(values)),
        }
    }

    /// The same buffer as vectors of `lanes`, which is known only at run time.
    #[doc(hidden)]
    pub fn regrouped(self, lanes: usize) -> Result<Argument<'a>> {
        let ty = Type::new(self.ty.scalar, lanes);
        let Some(region) = self.region().filter(|_| self.width == 0 && self.record.is_none()) else { return Ok(self) };
        Ok(Argument { ty, content: Content::Buffer(region.regrouped(self.ty, ty)?), ..self })
    }
}

impl Kernel {
    /// Queues the kernel on `range` work-items along each axis of its group, or on `&[]` if it is `#[resident]`.
    /// Arguments that do not suit it are an error, and so is an `unsafe fn`.
    pub fn launch(&self, device: &Device, range: &[usize], arguments: &[Argument]) -> Result<Event> {
        if self.program().is_unsafe {
            return Err(self.refused_launch("it is an `unsafe fn`".into()));
        }
        self.queue(device, range, arguments)
    }

    /// The same for a kernel that is an `unsafe fn`.
    ///
    /// # Safety
    /// Every `.unchecked` access must be in range, and aligned if it is `.aligned`. Every `RAW` line must do
    /// exactly what its block does, since checks are left out on the block's word. If the launch is recorded, that
    /// holds for each replay.
    #[expect(unsafe_code, reason = "it passes the kernel's own obligation to the caller")]
    pub unsafe fn launch_unchecked(&self, device: &Device, range: &[usize], arguments: &[Argument]) -> Result<Event> {
        self.queue(device, range, arguments)
    }

    #[inline(always)]
    fn queue(&self, device: &Device, range: &[usize], arguments: &[Argument]) -> Result<Event> {
        let refused = |reason| self.refused_launch(reason);
        check_arguments(device.owner(), self, arguments).map_err(refused)?;
        let checked_range = check_range(self, range).map_err(refused)?;
        log::trace!(target: "amdil", "launching `{}` on {range:?} work-items of {}", self.variant_name(), device.name());
        device.launch(self, Launch { range: checked_range, arguments })
    }
}

/// The range along all three axes, or `None` for a resident kernel.
#[inline(always)]
fn check_range(kernel: &Kernel, range: &[usize]) -> Result<Option<[u32; 3]>, String> {
    let group = kernel.group();
    if kernel.program().is_resident {
        return if range.is_empty() { Ok(None) } else { Err("it is `#[resident]`, so it takes no range".into()) };
    }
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
    Ok(Some(padded))
}
