//! The Rust structs that `STRUCT` declares, as elements.
//!
//! Padding may be uninitialised, and a `bool` must be 0 or 1. So a struct that has either goes through a copy in which
//! those bytes are put right, and any other is its own bytes.
#![expect(unsafe_code, reason = "it sees a struct as its bytes")]

use std::borrow::Cow;

use amdil_core::shape::alignment_unit;
use amdil_core::types::Type;

use crate::element::{Element, host_zeros, sealed};
use crate::error::Result;

const PADDING: u8 = b'.';
const BOOL: u8 = b'?';

/// What the runtime knows of a struct.
#[derive(Debug)]
pub struct Layout {
    /// As a kernel's parameter has it.
    pub signature: &'static str,
    /// A letter for each byte: `.` for padding, `?` for a `bool`, and `n` for a part of a number.
    pub bytes: &'static [u8],
}

impl Layout {
    pub(crate) fn name(&self) -> &str {
        self.signature.split(' ').next().unwrap_or_default()
    }

    pub(crate) fn has_padding(&self) -> bool {
        self.bytes.contains(&PADDING)
    }

    pub(crate) fn has_bools(&self) -> bool {
        self.bytes.contains(&BOOL)
    }
}

/// Only the macros implement this.
///
/// # Safety
/// The type has as many bytes as its layout, each of which is what that says. It is aligned to at most 8.
pub unsafe trait Record: Copy + Send + Sync + 'static {
    /// Its layout.
    const LAYOUT: &'static Layout;
}

#[diagnostic::do_not_recommend]
impl<T: Record> Element for T {
    type Scalar = u8;
}

impl<T: Record> sealed::Bytes for T {
    const KERNEL_TYPE: Type = alignment_unit(size_of::<T>());
    const KERNEL_STRUCT: Option<&'static Layout> = Some(T::LAYOUT);
    // SAFETY: zeros are a value of each number, and of `bool`.
    const KERNEL_ZERO: T = unsafe { std::mem::zeroed() };

    fn device_bytes(values: &[T]) -> Cow<'_, [u8]> {
        let (first, len) = (values.as_ptr().cast::<u8>(), size_of_val(values));
        if !T::LAYOUT.has_padding() {
            // SAFETY: every one of its bytes is initialised.
            return Cow::Borrowed(unsafe { std::slice::from_raw_parts(first, len) });
        }
        // SAFETY: the byte is within `values`, and is part of a field.
        let byte = |(at, &kind)| if kind == PADDING { 0 } else { unsafe { first.add(at).read() } };
        (0..len).zip(T::LAYOUT.bytes.iter().cycle()).map(byte).collect()
    }

    fn fill_from_device(values: &mut [T], read: impl FnOnce(&mut [u8]) -> Result<()>) -> Result<()> {
        let (first, len) = (values.as_mut_ptr().cast::<u8>(), size_of_val(values));
        if !T::LAYOUT.has_padding() && !T::LAYOUT.has_bools() {
            // SAFETY: every one of its bytes is initialised, and may have any value.
            return read(unsafe { std::slice::from_raw_parts_mut(first, len) });
        }
        let mut bytes = host_zeros::<u8>(len)?;
        read(&mut bytes)?;
        for (byte, _) in bytes.iter_mut().zip(T::LAYOUT.bytes.iter().cycle()).filter(|(_, kind)| **kind == BOOL) {
            *byte = u8::from(*byte != 0);
        }
        // SAFETY: they are as many as `values` has, and now make valid structs.
        unsafe { first.copy_from_nonoverlapping(bytes.as_ptr(), len) };
        Ok(())
    }
}
