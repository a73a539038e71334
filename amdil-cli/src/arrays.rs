//! The arguments of `amdil run`: values from the command line, and arrays from files or of zeros. Images are in `pictures`.

use std::io::Write;
use std::path::Path;

use amdil_core::ir::Parameter;
use amdil_core::types::{Scalar, Type};
use amdil_runtime::{Argument, Buffer, Device, Passing, bf16, f8e4m3, f8e5m2, f16};
use npyz::Order;

use crate::npy::{self, Layout};
use crate::stored::Stored;
use crate::{Outcome, pictures};

/// Elements that a preview shows.
const SHOWN: usize = 8;

/// An argument whose type is known only at run time.
pub trait Given {
    fn argument(&mut self) -> Argument<'_>;

    /// Writes what it now holds, in the format that the `name` of the file calls for.
    fn save(&self, _name: &Path, _file: &mut dyn Write) -> Outcome<()> {
        Err("only a buffer or an image can be saved".into())
    }

    fn preview(&self) -> Outcome<String> {
        Ok(String::new())
    }
}

struct Array<T> {
    buffer: Buffer<T>,
    layout: Layout,
}

/// The sizes in `zeros:4x8`, if `text` starts in that way.
pub fn shape_of_zeros(text: &str) -> Outcome<Option<Vec<u64>>> {
    let shape = text.strip_prefix("zeros:").map(|sizes| sizes.split('x').map(str::parse).collect());
    Ok(shape.transpose().map_err(|_| "write `zeros:4x8`")?)
}

/// The first few of `len` values, of which `first` gives as many as it is asked for.
pub fn preview<T: Stored>(len: usize, first: impl FnOnce(usize) -> Outcome<Vec<T>>) -> Outcome<String> {
    let shown = len.min(SHOWN);
    let rest = if len > shown { format!(" and {} more", len - shown) } else { String::new() };
    Ok(format!("{:?}{rest}", first(shown)?))
}

/// The argument that `text` stands for.
pub fn given(device: &Device, parameter: &Parameter, text: &str) -> Outcome<Box<dyn Given>> {
    if let Some(record) = &parameter.record {
        return Err(format!(
            "the command cannot make a `{}`; launch a kernel that takes structs from Rust",
            record.name
        )
        .into());
    }
    if parameter.passing.is_view() {
        return Err("the command cannot make a `TileView`; launch a kernel that takes one from Rust".into());
    }
    if parameter.passing.is_image() {
        return pictures::given(device, parameter, text);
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
    if let Some(shape) = shape_of_zeros(text)? {
        let buffer = device.zeros::<T>(npy::element_count(&shape)?)?;
        return Ok(Box::new(Array { buffer, layout: Layout { shape, order: Order::C } }));
    }
    let (layout, values) = npy::read::<T>(text, parameter.ty)?;
    Ok(Box::new(Array { buffer: device.upload(&values)?, layout }))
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

    /// It goes a part at a time, so that the host needs no room for a copy.
    fn save(&self, _name: &Path, file: &mut dyn Write) -> Outcome<()> {
        let len = self.buffer.len();
        let part = |start: usize| Ok(self.buffer.slice(start..len.min(start + npy::CHUNK))?.to_vec()?);
        npy::write(file, &self.layout, (0..len).step_by(npy::CHUNK).map(part))
    }

    fn preview(&self) -> Outcome<String> {
        preview(self.buffer.len(), |count| Ok(self.buffer.slice(..count)?.to_vec()?))
    }
}
