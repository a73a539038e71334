//! Two-dimensional images, which kernels read through the texture cache.

use std::fmt;

use amdil_core::types::Scalar;

use crate::buffer::Buffer;
use crate::device::Device;
use crate::element::{Element, host_zeros, name_of};
use crate::error::{Error, Result};

/// Rows of pixels on a device, from [`Device::image`] or [`Device::blank_image`].
///
/// A pixel has one or four lanes of `f32`, or of integers of up to 32 bits.
pub struct Image2D<T> {
    /// No slice of it is ever taken, as a driver's own images are read and written whole.
    pub(crate) pixels: Buffer<T>,
    width: usize,
    height: usize,
}

impl Device {
    /// A new image whose rows, of `width` pixels each, are `pixels`.
    pub fn image<T: Element>(&self, width: usize, pixels: &[T]) -> Result<Image2D<T>> {
        if pixels.is_empty() || !pixels.len().is_multiple_of(width) {
            return Err(Error::Shape(format!(
                "an image has one or more whole rows, and {} pixels do not make rows of {width}",
                pixels.len()
            )));
        }
        let mut image = self.unwritten_image(width, pixels.len() / width)?;
        image.write(pixels)?;
        Ok(image)
    }

    /// A new image of zeros.
    pub fn blank_image<T: Element>(&self, width: usize, height: usize) -> Result<Image2D<T>> {
        let mut image = self.unwritten_image(width, height)?;
        image.write(&host_zeros(width * height)?)?;
        Ok(image)
    }

    fn unwritten_image<T: Element>(&self, width: usize, height: usize) -> Result<Image2D<T>> {
        let ty = T::KERNEL_TYPE;
        if T::KERNEL_STRUCT.is_some()
            || !matches!(ty.lanes, 1 | 4)
            || !matches!(ty.scalar.lane(), Scalar::U32 | Scalar::I32 | Scalar::F32)
        {
            return Err(Error::Shape(format!(
                "a pixel has one or four lanes of `f32` or of integers of up to 32 bits, not `{}`",
                name_of::<T>()
            )));
        }
        let [most_wide, most_high] = self.limits().image_size;
        if width > most_wide as usize || height > most_high as usize {
            let name = self.name();
            return Err(Error::Shape(format!(
                "an image on {name} has at most {most_wide} x {most_high} pixels, not {width} x {height}"
            )));
        }
        if width == 0 || height == 0 {
            return Err(Error::Shape(format!("an image has at least one pixel, not {width} x {height}")));
        }
        self.bytes_of::<T>(width.saturating_mul(height))?;
        let storage = self.transfer(|queue| queue.allocate_image(ty, [width, height]))?;
        Ok(Image2D { pixels: Buffer::new(self, storage, width * height), width, height })
    }
}

impl<T: Element> Image2D<T> {
    /// Pixels in a row.
    pub fn width(&self) -> usize {
        self.width
    }

    /// Rows.
    pub fn height(&self) -> usize {
        self.height
    }

    /// The device that it is on.
    pub fn device(&self) -> &Device {
        self.pixels.device()
    }

    /// Waits for all queued work and copies the rows to the host. Fails while the device has a fault.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        self.pixels.to_vec()
    }

    /// Replaces the rows with as many `pixels`, after all queued work.
    pub fn write(&mut self, pixels: &[T]) -> Result<()> {
        self.pixels.write(pixels)
    }
}

impl<T: Element> fmt::Debug for Image2D<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Image2D<{}>({} x {} on {})", T::KERNEL_TYPE, self.width, self.height, self.device().name())
    }
}
