//! The arguments of `amdil run`: values from the command line, and arrays from files or of zeros.

use std::io::Write;

use amdil_core::ir::Parameter;
use amdil_core::types::{Scalar, Type};
use amdil_runtime::{Argument, Device, Passing, bf16, f8e4m3, f8e5m2, f16};

use crate::Outcome;
use crate::npy::Array;
use crate::stored::Stored;

/// Elements that a preview shows.
const SHOWN: usize = 8;

/// An argument whose type is known only at run time.
pub trait Given {
    fn argument(&mut self) -> Argument<'_>;

    /// Writes what it now holds, as a `.npy` file.
    fn save(&self, _file: &mut dyn Write) -> Outcome<()> {
        Err("only a buffer can be saved".into())
    }

    fn preview(&self) -> Outcome<String> {
        Ok(String::new())
    }
}

/// The argument that `text` stands for.
pub fn given(device: &Device, parameter: &Parameter, text: &str) -> Outcome<Box<dyn Given>> {
    if let Some(record) = &parameter.record {
        return Err(format!(
            "`amdil run` cannot make a `{}`; launch a kernel that takes structs from Rust",
            record.name
        )
        .into());
    }
    let read = match parameter.ty.scalar {
        Scalar::U8 => typed::<u8>,
        Scalar::I8 => typed::<i8>,
        Scalar::U16 => typed::<u16>,
        Scalar::I16 => typed::<i16>,
        Scalar::U32 => typed::<u32>,
        Scalar::I32 => typed::<i32>,
        Scalar::U64 => typed::<u64>,
        Scalar::I64 => typed::<i64>,
        Scalar::F16 => typed::<f16>,
        Scalar::Bf16 => typed::<bf16>,
        Scalar::F8e4m3 => typed::<f8e4m3>,
        Scalar::F8e5m2 => typed::<f8e5m2>,
        Scalar::F32 => typed::<f32>,
        Scalar::F64 => typed::<f64>,
        Scalar::Bool => typed::<bool>,
    };
    read(device, parameter, text)
}

fn typed<T: Stored>(device: &Device, parameter: &Parameter, text: &str) -> Outcome<Box<dyn Given>> {
    if parameter.passing == Passing::Value {
        return Ok(Box::new(lanes::<T>(text, parameter.ty)?));
    }
    if let Some(sizes) = text.strip_prefix("zeros:") {
        let shape = sizes.split('x').map(str::parse).collect::<Result<_, _>>().map_err(|_| "write `zeros:4x8`")?;
        return Ok(Box::new(Array::<T>::zeros(device, shape)?));
    }
    Ok(Box::new(Array::<T>::read(device, text, parameter.ty)?))
}

/// The lanes of a value of `ty`, which have commas between them.
fn lanes<T: Stored>(text: &str, ty: Type) -> Outcome<Vec<T>> {
    let not_one = || format!("this is not a `{ty}`");
    let mut lanes = Vec::new();
    for written in text.split(',').map(str::trim) {
        let lane: T = written.parse().map_err(|_| not_one())?;
        // Parsing rounds a number that is too large to infinity, whose own spellings have no digits.
        if lane.is_infinite() && written.contains(|c: char| c.is_ascii_digit()) {
            return Err(format!("{written} is too large for `{}`; infinity is written `inf`", ty.scalar).into());
        }
        lanes.push(lane);
    }
    if lanes.len() != ty.lanes {
        return Err(not_one().into());
    }
    Ok(lanes)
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

    fn save(&self, file: &mut dyn Write) -> Outcome<()> {
        self.write(file)
    }

    fn preview(&self) -> Outcome<String> {
        let len = self.buffer.len();
        let shown = len.min(SHOWN);
        let rest = if len > shown { format!(" and {} more", len - shown) } else { String::new() };
        Ok(format!("{:?}{rest}", self.buffer.slice(..shown)?.to_vec()?))
    }
}
