//! Two-dimensional images, which kernels read through the texture cache.

use std::fmt;
use std::marker::PhantomData;

use amdil_core::types::Scalar;

use crate::buffer::{Allocation, Region};
use crate::{Device, Element, Error, Result};

/// Rows of pixels on a device, from [`Device::image`] or [`Device::blank_image`].
///
/// A pixel has one or four lanes of `f32`, or of integers of up to 32 bits.
pub struct Image2D<T> {
    allocation: Allocation,
    width: usize,
    height: usize,
    pixel: PhantomData<T>,
}

impl Device {
    /// A new image whose rows, of `width` pixels each, are `pixels`.
    pub fn image<T: Element>(&self, width: usize, pixels: &[T]) -> Result<Image2D<T>> {
        let (ty, [most_wide, most_high]) = (T::KERNEL_TYPE, self.limits().image_size);
        if !matches!(ty.lanes, 1 | 4) || !matches!(ty.scalar.lane(), Scalar::U32 | Scalar::I32 | Scalar::F32) {
            return Err(Error::Shape(format!(
                "a pixel has one or four lanes of `f32` or of integers of up to 32 bits, not `{ty}`"
            )));
        }
        if pixels.is_empty() || !pixels.len().is_multiple_of(width) {
            return Err(Error::Shape(format!(
                "an image has one or more whole rows, and {} pixels do not make rows of {width}",
                pixels.len()
            )));
        }
        let height = pixels.len() / width;
        if width > most_wide as usize || height > most_high as usize {
            let name = self.name();
            return Err(Error::Shape(format!(
                "an image on {name} has at most {most_wide} x {most_high} pixels, not {width} x {height}"
            )));
        }
        let allocation = match self.transfer(|| self.allocate_image(ty, [width, height]))? {
            Some(allocation) => allocation,
            None => self.zeros::<T>(pixels.len())?.into_allocation(),
        };
        let mut image = Image2D { allocation, width, height, pixel: PhantomData };
        image.write(pixels).map(|()| image)
    }

    /// A new image of zeros.
    pub fn blank_image<T: Element>(&self, width: usize, height: usize) -> Result<Image2D<T>> {
        let [most_wide, most_high] = self.limits().image_size.map(|most| most as usize);
        // One pixel too many is enough to have it refused.
        let (width, height) = if width > most_wide { (most_wide + 1, 1) } else { (width, height.min(most_high + 1)) };
        self.image(width, &vec![T::KERNEL_ZERO; width * height])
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
        &self.allocation.device
    }

    pub(crate) fn region(&self) -> Region<'_> {
        Region { allocation: &self.allocation, start: 0, len: self.width * self.height }
    }

    /// Waits for all queued work and copies the rows to the host. Fails while the device has a fault.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        self.region().to_vec()
    }

    /// Replaces the rows with as many `pixels`, after all queued work.
    pub fn write(&mut self, pixels: &[T]) -> Result<()> {
        self.region().write(pixels)
    }
}

impl<T: Element> fmt::Debug for Image2D<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Image2D<{}>({} x {} on {})", T::KERNEL_TYPE, self.width, self.height, self.device().name())
    }
}
