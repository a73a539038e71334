//! Buffers whose scalar type is chosen at run time, holding values as their bits.

use amdil::{Argument, Buffer, Device, Result, SliceMut, bf16, f8e4m3, f8e5m2, f16};
use amdil_core::types::Scalar;

/// A Rust scalar as the bits that amdil's tables speak of: its own, with zeros above.
pub trait Bits: amdil::Scalar {
    fn of(bits: u64) -> Self;
    fn bits(self) -> u64;
}

/// A buffer, less `margin` elements at each end.
pub trait Column {
    fn window(&mut self, margin: usize) -> Box<dyn Window + '_>;
    fn bits(&self) -> Result<Vec<u64>>;
}

pub trait Window {
    fn argument(&mut self) -> Argument<'_>;
}

impl<T: Bits> Column for Buffer<T> {
    fn window(&mut self, margin: usize) -> Box<dyn Window + '_> {
        Box::new(self.slice_mut(margin..self.len() - margin).unwrap())
    }

    fn bits(&self) -> Result<Vec<u64>> {
        Ok(self.to_vec()?.into_iter().map(Bits::bits).collect())
    }
}

impl<T: Bits> Window for SliceMut<'_, T> {
    fn argument(&mut self) -> Argument<'_> {
        Argument::write(self)
    }
}

macro_rules! scalars {
    ($($scalar:ident $ty:ty: $of:expr, $bits:expr;)*) => {
        $(impl Bits for $ty {
            fn of(bits: u64) -> $ty {
                $of(bits)
            }

            fn bits(self) -> u64 {
                $bits(self) as u64
            }
        })*

        pub fn upload(device: &Device, scalar: Scalar, bits: &[u64]) -> Result<Box<dyn Column>> {
            Ok(match scalar {
                $(Scalar::$scalar => Box::new(device.upload(&bits.iter().map(|&bits| <$ty>::of(bits)).collect::<Vec<_>>())?),)*
            })
        }
    };
}

scalars! {
    U8 u8: |bits| bits as u8, u64::from;
    I8 i8: |bits| bits as i8, i8::cast_unsigned;
    U16 u16: |bits| bits as u16, u64::from;
    I16 i16: |bits| bits as i16, i16::cast_unsigned;
    U32 u32: |bits| bits as u32, u64::from;
    I32 i32: |bits| bits as i32, i32::cast_unsigned;
    U64 u64: u64::from, u64::from;
    I64 i64: u64::cast_signed, i64::cast_unsigned;
    F16 f16: |bits| f16::from_bits(bits as u16), f16::to_bits;
    Bf16 bf16: |bits| bf16::from_bits(bits as u16), bf16::to_bits;
    F8e4m3 f8e4m3: |bits| f8e4m3::from_bits(bits as u8), f8e4m3::to_bits;
    F8e5m2 f8e5m2: |bits| f8e5m2::from_bits(bits as u8), f8e5m2::to_bits;
    F32 f32: |bits| f32::from_bits(bits as u32), f32::to_bits;
    F64 f64: f64::from_bits, f64::to_bits;
    Bool bool: |bits| bits != 0, u64::from;
}

/// Launches `kernel` with each of `columns` as an argument, less `margin` elements at each end.
pub fn launch(
    device: &Device,
    kernel: &amdil::Kernel,
    range: &[usize],
    columns: &mut [Box<dyn Column>],
    margin: usize,
) -> Result<()> {
    launch_with(device, kernel, range, columns, margin, Vec::new())
}

/// The same, with `others` as the last arguments.
pub fn launch_with(
    device: &Device,
    kernel: &amdil::Kernel,
    range: &[usize],
    columns: &mut [Box<dyn Column>],
    margin: usize,
    others: Vec<Argument>,
) -> Result<()> {
    let mut windows: Vec<_> = columns.iter_mut().map(|column| column.window(margin)).collect();
    let arguments: Vec<_> = windows.iter_mut().map(|window| window.argument()).chain(others).collect();
    kernel.launch(device, range, &arguments).map(drop)
}
