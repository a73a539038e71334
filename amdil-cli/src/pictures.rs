//! The images that `amdil run` gives a kernel: from `.npy` or PNG files, or of zeros.

use std::io::Write;
use std::path::Path;

use amdil_core::ir::Parameter;
use amdil_core::types::{Scalar, Type};
use amdil_runtime::{Argument, Device, Image2D};
use bytemuck::Pod;
use npyz::Order;

use crate::arrays::{self, Given};
use crate::npy::{self, Layout};
use crate::stored::Stored;
use crate::{Outcome, png_files};

/// An image whose pixels have `N` lanes of `T`.
struct Picture<T, const N: usize> {
    image: Image2D<[T; N]>,
    ty: Type,
    /// As an array: its rows, its columns, and perhaps the lanes.
    layout: Layout,
}

/// The image that `text` stands for.
pub fn given(device: &Device, parameter: &Parameter, text: &str) -> Outcome<Box<dyn Given>> {
    let read = match parameter.ty.scalar {
        Scalar::U8 => typed::<u8>,
        Scalar::I8 => typed::<i8>,
        Scalar::U16 => typed::<u16>,
        Scalar::I16 => typed::<i16>,
        Scalar::U32 => typed::<u32>,
        Scalar::I32 => typed::<i32>,
        Scalar::F32 => typed::<f32>,
        other => unreachable!("the checker allows no image of `{other}`"),
    };
    read(device, parameter.ty, text)
}

fn typed<T: Stored + Pod>(device: &Device, ty: Type, text: &str) -> Outcome<Box<dyn Given>> {
    match ty.lanes {
        1 => Ok(Box::new(Picture::<T, 1>::new(device, ty, text)?)),
        _ => Ok(Box::new(Picture::<T, 4>::new(device, ty, text)?)),
    }
}

impl<T: Stored + Pod, const N: usize> Picture<T, N> {
    fn new(device: &Device, ty: Type, text: &str) -> Outcome<Self> {
        let sized = |image: Image2D<[T; N]>| {
            let sizes = [image.height(), image.width()].into_iter().chain((N > 1).then_some(N));
            Picture { layout: Layout { shape: sizes.map(|size| size as u64).collect(), order: Order::C }, image, ty }
        };
        if let Some(shape) = arrays::shape_of_zeros(text)? {
            let shape = if let [rows, columns] = shape[..] { vec![rows, columns, N as u64] } else { shape };
            let [width, height] = size_of_array(&shape, ty)?;
            return Ok(sized(device.blank_image(width, height)?));
        }
        if png_files::is_one(Path::new(text)) {
            let (width, bytes) = png_files::read(text, ty, device.limits().image_size)?;
            let lanes: Vec<T> = bytes.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned).collect();
            return Ok(sized(device.image(width, lanes.as_chunks().0)?));
        }
        let (layout, lanes) = npy::read::<T>(text, ty)?;
        if layout.order != Order::C {
            return Err("an image is read row by row; save `np.ascontiguousarray(x)`".into());
        }
        let [width, _] = size_of_array(&layout.shape, ty)?;
        Ok(Picture { image: device.image(width, lanes.as_chunks().0)?, ty, layout })
    }
}

/// The width and the height of an array of `shape`, as an image of `ty`.
fn size_of_array(shape: &[u64], ty: Type) -> Outcome<[usize; 2]> {
    match *shape {
        [rows, columns] if ty.lanes == 1 => Ok([columns.try_into()?, rows.try_into()?]),
        [rows, columns, lanes] if lanes == ty.lanes as u64 => Ok([columns.try_into()?, rows.try_into()?]),
        _ => {
            let lanes = if ty.lanes == 1 { String::new() } else { format!(", {}", ty.lanes) };
            Err(format!("an image of `{ty}` has the shape [rows, columns{lanes}], not {shape:?}").into())
        }
    }
}

impl<T: Stored + Pod, const N: usize> Given for Picture<T, N> {
    fn argument(&mut self) -> Argument<'_> {
        Argument::image_mut(&mut self.image)
    }

    fn save(&self, name: &Path, file: &mut dyn Write) -> Outcome<()> {
        let lanes = self.image.to_vec()?.into_flattened();
        if png_files::is_one(name) {
            let size = [self.image.width().try_into()?, self.image.height().try_into()?];
            return png_files::write(file, self.ty, size, bytemuck::cast_slice(&lanes));
        }
        npy::write(file, &self.layout, [Ok(lanes)])
    }

    fn preview(&self) -> Outcome<String> {
        let lanes = self.image.to_vec()?.into_flattened();
        arrays::preview(lanes.len(), |count| Ok(lanes[..count].to_vec()))
    }
}
