//! The arguments of `amdil run`: values from the command line, and arrays from `.npy` files.

use std::fmt::Debug;
use std::io::BufReader;
use std::str::FromStr;

use amdil_core::ir::Parameter;
use amdil_core::types::Scalar;
use amdil_runtime::{Argument, Buffer, Device, Passing, bf16, f16};
use npyz::{AutoSerialize, Deserialize, NpyFile, Order, WriteOptions, WriterBuilder};

use crate::Outcome;

/// Elements that a preview shows.
const SHOWN: usize = 8;

const TOO_SHORT: &str = "the file is too short for its shape";

/// An argument whose type is known only at run time.
pub trait Given {
    fn argument(&mut self) -> Argument<'_>;

    /// What it now holds, as a `.npy` file.
    fn npy(&self) -> Outcome<Vec<u8>> {
        Err("only a buffer can be saved".into())
    }

    fn preview(&self) -> Outcome<String> {
        Ok(String::new())
    }
}

/// A scalar, and the type that NumPy keeps it as.
trait Stored: amdil_runtime::Scalar + FromStr + Debug {
    type Npy: Deserialize + AutoSerialize;

    fn from_npy(value: Self::Npy) -> Self;
    fn to_npy(self) -> Self::Npy;
}

macro_rules! stored {
    ($($scalar:ident $ty:ty, $npy:ty: $from:expr, $to:expr;)*) => {
        $(impl Stored for $ty {
            type Npy = $npy;

            fn from_npy(value: $npy) -> $ty {
                $from(value)
            }

            fn to_npy(self) -> $npy {
                $to(self)
            }
        })*

        /// The argument that `text` stands for.
        pub fn given(device: &Device, parameter: &Parameter, text: &str) -> Outcome<Box<dyn Given>> {
            match parameter.ty.scalar {
                $(Scalar::$scalar => typed::<$ty>(device, parameter, text),)*
            }
        }
    };
    ($($scalar:ident $ty:ty),*) => {
        // NumPy has no `bf16`, so its bits stand for it.
        stored! { $($scalar $ty, $ty: std::convert::identity, std::convert::identity;)* Bf16 bf16, u16: bf16::from_bits, bf16::to_bits; }
    };
}

stored!(U8 u8, I8 i8, U16 u16, I16 i16, U32 u32, I32 i32, U64 u64, I64 i64, F16 f16, F32 f32, F64 f64, Bool bool);

/// The elements of an array in the order of its file, which is the order in which the kernel sees them.
struct Array<T> {
    buffer: Buffer<T>,
    shape: Vec<u64>,
    order: Order,
}

fn typed<T: Stored>(device: &Device, parameter: &Parameter, text: &str) -> Outcome<Box<dyn Given>> {
    let ty = parameter.ty;
    if parameter.passing == Passing::Value {
        let lanes: Option<Vec<T>> = text.split(',').map(|lane| lane.trim().parse().ok()).collect();
        return Ok(Box::new(
            lanes.filter(|lanes| lanes.len() == ty.lanes).ok_or_else(|| format!("this is not a `{ty}`"))?,
        ));
    }
    let count = |shape: &[u64]| shape.iter().try_fold(1usize, |count, &size| count.checked_mul(size.try_into().ok()?));
    if let Some(sizes) = text.strip_prefix("zeros:") {
        let shape: Vec<u64> =
            sizes.split('x').map(str::parse).collect::<Result<_, _>>().map_err(|_| "write `zeros:4x8`")?;
        let buffer = device.zeros::<T>(count(&shape).ok_or("that is too many")?)?;
        return Ok(Box::new(Array { buffer, shape, order: Order::C }));
    }
    let file = std::fs::File::open(text)?;
    let bytes = file.metadata()?.len();
    let npy = NpyFile::new(BufReader::new(file)).map_err(|error| format!("this is not a `.npy` file: {error}"))?;
    let (shape, order, found) = (npy.shape().to_vec(), npy.order(), npy.dtype().descr());
    let wanted = T::Npy::default_dtype().descr();
    let values = npy.data::<T::Npy>().map_err(|_| format!("the array holds {found}, and `{ty}` needs {wanted}"))?;
    if count(&shape).and_then(|count| count.checked_mul(size_of::<T>())).is_none_or(|needed| needed as u64 > bytes) {
        return Err(TOO_SHORT.into());
    }
    let values: Vec<T> = values
        .map(|value| value.map(T::from_npy))
        .collect::<Result<_, _>>()
        .map_err(|error| format!("{TOO_SHORT}, or damaged: {error}"))?;
    Ok(Box::new(Array { buffer: device.upload(&values)?, shape, order }))
}

impl<T: Stored> Given for Vec<T> {
    fn argument(&mut self) -> Argument<'_> {
        Argument::lanes(self)
    }
}

impl<T: Stored> Given for Array<T> {
    fn argument(&mut self) -> Argument<'_> {
        Argument::write(&mut self.buffer)
    }

    fn npy(&self) -> Outcome<Vec<u8>> {
        let mut bytes = Vec::new();
        let options = WriteOptions::new().default_dtype().shape(&self.shape).order(self.order);
        let mut writer = options.writer(&mut bytes).begin_nd()?;
        writer.extend(self.buffer.to_vec()?.into_iter().map(T::to_npy))?;
        writer.finish()?;
        Ok(bytes)
    }

    fn preview(&self) -> Outcome<String> {
        let (len, shown) = (self.buffer.len(), self.buffer.len().min(SHOWN));
        let rest = if len > shown { format!(" and {} more", len - shown) } else { String::new() };
        Ok(format!("{:?}{rest}", self.buffer.slice(..shown)?.to_vec()?))
    }
}
