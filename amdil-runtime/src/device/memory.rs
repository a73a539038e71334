//! A device's memory: allocating it, and copying to, from and within it.

use amdil_core::types::Type;
use amdil_sim::Memory;

use super::{Backend, Device};
use crate::buffer::{Allocation, Region};
use crate::opencl::{self, OpenCl};
use crate::{Buffer, Element, Error, Result};

pub(crate) enum Storage {
    Simulated(Memory),
    OpenCl(opencl::Memory),
    /// An OpenCL image of this width and height.
    Image(opencl::Memory, [usize; 2]),
}

impl Device {
    /// A new buffer holding `values`.
    pub fn upload<T: Element>(&self, values: &[T]) -> Result<Buffer<T>> {
        let mut buffer = self.transfer(|| self.allocate(values.len(), false))?;
        buffer.write(values)?;
        Ok(buffer)
    }

    /// A new buffer of `len` zeros.
    pub fn zeros<T: Element>(&self, len: usize) -> Result<Buffer<T>> {
        self.transfer(|| self.allocate(len, true))
    }

    fn too_large<T: Element>(&self, len: usize, limit: &str) -> Error {
        Error::OutOfMemory(format!("{len} `{}`s do not fit on {}: {limit}", T::KERNEL_TYPE, self.name()))
    }

    /// The size of `len` elements, if a buffer can have that.
    pub(crate) fn bytes_of<T: Element>(&self, len: usize) -> Result<usize> {
        let most = self.limits().buffer_bytes.min(isize::MAX as u64);
        let bytes = len.checked_mul(size_of::<T>()).filter(|&bytes| bytes as u64 <= most);
        bytes.ok_or_else(|| self.too_large::<T>(len, &format!("a buffer has at most {most} bytes")))
    }

    pub(crate) fn allocate<T: Element>(&self, len: usize, is_zeroed: bool) -> Result<Buffer<T>> {
        let bytes = self.bytes_of::<T>(len)?;
        let storage = match self.opencl() {
            Some(opencl) => opencl.allocate(bytes, is_zeroed).map(Storage::OpenCl),
            None => (Memory::zeros(T::KERNEL_TYPE.scalar, len * T::KERNEL_TYPE.lanes).map(Storage::Simulated))
                .ok_or_else(|| self.too_large::<T>(len, "the host has too little memory")),
        }?;
        Ok(Buffer::new(Allocation { storage, bytes, device: self.clone() }, len))
    }

    /// The driver's own kind of image, unless this route keeps images in buffers.
    pub(crate) fn allocate_image(&self, pixel: Type, size: [usize; 2]) -> Result<Option<Allocation>> {
        let Some(opencl) = self.opencl_without_il() else {
            return Ok(None);
        };
        let storage = Storage::Image(opencl.allocate_image(pixel, size)?, size);
        Ok(Some(Allocation { storage, bytes: size[0] * size[1] * pixel.bytes(), device: self.clone() }))
    }

    /// Runs `work` and charges it as a transfer, apart from the kernels queued before it.
    pub(crate) fn transfer<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let clock = self.clock();
        let drain = || self.opencl().filter(|_| clock.is_running()).map_or(Ok(()), OpenCl::drain);
        drain()?;
        clock.charge(|timing| &mut timing.transfer, || work().and_then(|value| drain().map(|()| value)))
    }

    pub(crate) fn read(&self, storage: &Storage, offset: usize, bytes: &mut [u8]) -> Result<()> {
        match &self.0.backend {
            Backend::Simulator(simulator) => simulator.read(storage, offset, bytes),
            Backend::OpenCl(opencl) => opencl.read(storage, offset, bytes),
        }
    }

    pub(crate) fn write(&self, storage: &Storage, offset: usize, bytes: &[u8]) -> Result<()> {
        self.transfer(|| match &self.0.backend {
            Backend::Simulator(simulator) => {
                simulator.write(storage, offset, bytes);
                Ok(())
            }
            Backend::OpenCl(opencl) => opencl.write(storage, offset, bytes),
        })
    }

    /// Copies between regions whose elements have `size` bytes.
    pub(crate) fn copy(&self, from: Region, to: Region, size: usize) -> Result<()> {
        if from.allocation.device != *self {
            return Err(Error::Shape("cannot copy between two `Device`s; use `to_vec` and `write`".into()));
        }
        let bytes = from.len * size;
        let (from, to) = ((&from.allocation.storage, from.start * size), (&to.allocation.storage, to.start * size));
        self.transfer(|| match &self.0.backend {
            Backend::Simulator(simulator) => {
                simulator.copy(from, to, bytes);
                Ok(())
            }
            Backend::OpenCl(opencl) => opencl.copy(from, to, bytes),
        })
    }
}
