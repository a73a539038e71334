//! The Rust types that kernels take and buffers hold.

use std::borrow::Cow;

use amdil_core::types::{self, Type};
use half::{bf16, f16};

use crate::error::{Error, Result};
use crate::quarters::{f8e4m3, f8e5m2};
use crate::record::Layout;

/// What a buffer can hold and a kernel can take: a [`Scalar`], an array of one, which is a vector, or a `STRUCT`.
///
/// A buffer can hold arrays of any length. A kernel takes those of 2, 4, 8 or 16, so [`view`](crate::Buffer::view) others.
#[diagnostic::on_unimplemented(
    note = "a kernel takes numbers and `bool`s, arrays of 2, 4, 8 or 16 of them, and what a `STRUCT` declares"
)]
pub trait Element: sealed::Bytes + Copy + Send + Sync + 'static {
    /// The type of each lane. For a struct it is `u8`.
    type Scalar: Scalar;
}

/// A fixed-size integer, a float or `bool`.
pub trait Scalar: Element<Scalar = Self> {}

pub(crate) mod sealed {
    use super::{Cow, Layout, Result, Type};

    /// A bound on `Element` brings these names into scope, so they are ones that a user's own traits will not have.
    pub trait Bytes: Sized {
        /// For a struct, the unit that it is aligned to.
        #[doc(hidden)]
        const KERNEL_TYPE: Type;
        #[doc(hidden)]
        const KERNEL_STRUCT: Option<&'static Layout> = None;
        #[doc(hidden)]
        const KERNEL_ZERO: Self;

        #[doc(hidden)]
        fn device_bytes(values: &[Self]) -> Cow<'_, [u8]>;

        /// Lets `read` set the bytes of `values`.
        #[doc(hidden)]
        fn fill_from_device(values: &mut [Self], read: impl FnOnce(&mut [u8]) -> Result<()>) -> Result<()>;
    }
}

/// A `T` as a kernel spells it.
pub(crate) fn name_of<T: Element>() -> String {
    T::KERNEL_STRUCT.map_or_else(|| T::KERNEL_TYPE.to_string(), |layout| layout.name().into())
}

/// Whether a `T` has a `bool`, and so has bit patterns that are no value.
pub(crate) fn has_bools<T: Element>() -> bool {
    T::KERNEL_STRUCT.map_or(T::KERNEL_TYPE.scalar == types::Scalar::Bool, Layout::has_bools)
}

/// `len` zeros in the host's memory, or an error if that has no room for them.
pub(crate) fn host_zeros<T: Element>(len: usize) -> Result<Vec<T>> {
    let mut values = Vec::new();
    let refused =
        |_| Error::OutOfMemory(format!("the host cannot hold {len} `{}`s; take a slice at a time", name_of::<T>()));
    values.try_reserve_exact(len).map_err(refused)?;
    values.resize(len, T::KERNEL_ZERO);
    Ok(values)
}

macro_rules! scalars {
    ($($ty:ty: $scalar:ident = $zero:expr, $fill:ident;)*) => {$(
        impl Scalar for $ty {}

        impl Element for $ty {
            type Scalar = $ty;
        }

        impl sealed::Bytes for $ty {
            const KERNEL_TYPE: Type = Type::new(types::Scalar::$scalar, 1);
            const KERNEL_ZERO: $ty = $zero;

            fn device_bytes(values: &[$ty]) -> Cow<'_, [u8]> {
                Cow::Borrowed(bytemuck::cast_slice(values))
            }

            fn fill_from_device(values: &mut [$ty], read: impl FnOnce(&mut [u8]) -> Result<()>) -> Result<()> {
                $fill(values, read)
            }
        }
    )*};
}

fn fill_numbers<T: bytemuck::Pod>(values: &mut [T], read: impl FnOnce(&mut [u8]) -> Result<()>) -> Result<()> {
    read(bytemuck::cast_slice_mut(values))
}

fn fill_bools(values: &mut [bool], read: impl FnOnce(&mut [u8]) -> Result<()>) -> Result<()> {
    let mut bytes = host_zeros::<u8>(values.len())?;
    read(&mut bytes)?;
    values.iter_mut().zip(bytes).for_each(|(value, byte)| *value = byte != 0);
    Ok(())
}

scalars! {
    u8: U8 = 0, fill_numbers;
    i8: I8 = 0, fill_numbers;
    u16: U16 = 0, fill_numbers;
    i16: I16 = 0, fill_numbers;
    u32: U32 = 0, fill_numbers;
    i32: I32 = 0, fill_numbers;
    u64: U64 = 0, fill_numbers;
    i64: I64 = 0, fill_numbers;
    f16: F16 = f16::ZERO, fill_numbers;
    bf16: Bf16 = bf16::ZERO, fill_numbers;
    f8e4m3: F8e4m3 = f8e4m3::from_bits(0), fill_numbers;
    f8e5m2: F8e5m2 = f8e5m2::from_bits(0), fill_numbers;
    f32: F32 = 0.0, fill_numbers;
    f64: F64 = 0.0, fill_numbers;
    bool: Bool = false, fill_bools;
}

impl<T: Scalar, const N: usize> Element for [T; N] {
    type Scalar = T;
}

impl<T: Scalar, const N: usize> sealed::Bytes for [T; N] {
    const KERNEL_TYPE: Type = {
        assert!(N > 0, "a vector has at least one lane");
        Type::new(T::KERNEL_TYPE.scalar, N)
    };
    const KERNEL_ZERO: Self = [T::KERNEL_ZERO; N];

    fn device_bytes(values: &[Self]) -> Cow<'_, [u8]> {
        T::device_bytes(values.as_flattened())
    }

    fn fill_from_device(values: &mut [Self], read: impl FnOnce(&mut [u8]) -> Result<()>) -> Result<()> {
        T::fill_from_device(values.as_flattened_mut(), read)
    }
}

/// The names that kernels have for vectors.
#[expect(non_camel_case_types, reason = "they are spelled as in kernels")]
pub mod vectors {
    macro_rules! vectors {
        ($($scalar:ty: $two:ident $four:ident $eight:ident $sixteen:ident;)*) => {
            $(vectors!($scalar => $two 2, $four 4, $eight 8, $sixteen 16);)*
        };
        ($scalar:ty => $($name:ident $lanes:literal),*) => {$(
            #[doc = concat!("`[", stringify!($scalar), "; ", $lanes, "]`, as kernels spell it.")]
            pub type $name = [$scalar; $lanes];
        )*};
    }

    use half::{bf16, f16};

    use crate::quarters::{f8e4m3, f8e5m2};

    vectors! {
        u8: u8x2 u8x4 u8x8 u8x16;
        i8: i8x2 i8x4 i8x8 i8x16;
        u16: u16x2 u16x4 u16x8 u16x16;
        i16: i16x2 i16x4 i16x8 i16x16;
        u32: u32x2 u32x4 u32x8 u32x16;
        i32: i32x2 i32x4 i32x8 i32x16;
        u64: u64x2 u64x4 u64x8 u64x16;
        i64: i64x2 i64x4 i64x8 i64x16;
        f16: f16x2 f16x4 f16x8 f16x16;
        bf16: bf16x2 bf16x4 bf16x8 bf16x16;
        f8e4m3: f8e4m3x2 f8e4m3x4 f8e4m3x8 f8e4m3x16;
        f8e5m2: f8e5m2x2 f8e5m2x4 f8e5m2x8 f8e5m2x16;
        f32: f32x2 f32x4 f32x8 f32x16;
        f64: f64x2 f64x4 f64x8 f64x16;
        bool: boolx2 boolx4 boolx8 boolx16;
    }
}
