//! An image under CUDA: an array, which kernels read as a texture and write as a surface.
#![expect(unsafe_code, reason = "this is the driver layer")]

use std::ptr::{null, null_mut};

use amdil_core::types::Type;

use super::library::{ArrayResource, ArrayShape, Handle, Library, Outcome, RowCopy, RowPlace, Sampling, call};

/// Its owner [destroys](Self::destroy) it, once the work that uses it has ended.
pub(super) struct Image {
    array: Handle,
    /// Each of these two is 0 until it has been made.
    pub texture: u64,
    pub surface: u64,
    row_bytes: usize,
    rows: usize,
}

impl Image {
    /// Its channels are unsigned integers whatever `pixel` is, so that the hardware changes no bit.
    pub fn new(cuda: &Library, pixel: Type, [width, height]: [usize; 2]) -> Outcome<Image> {
        const UNSIGNED_8_BITS: i32 = 1;
        const CAN_BE_SURFACE: u32 = 2;
        let format = UNSIGNED_8_BITS + pixel.scalar.bytes().ilog2().cast_signed();
        let shape = ArrayShape { width, height, depth: 0, format, channels: pixel.lanes as u32, flags: CAN_BE_SURFACE };
        let mut array = Handle::NULL;
        // SAFETY: the driver copies the shape, and writes one handle.
        unsafe { call!(cuda.cuArray3DCreate_v2(&mut array, &shape)) }?;
        let mut image = Image { array, texture: 0, surface: 0, row_bytes: width * pixel.bytes(), rows: height };
        // SAFETY: nothing has used it.
        image.make_views(cuda).inspect_err(|_| unsafe { image.destroy(cuda) })?;
        Ok(image)
    }

    fn make_views(&mut self, cuda: &Library) -> Outcome<()> {
        const ARRAY: i32 = 0;
        const CLAMP: i32 = 1;
        const NEAREST: i32 = 0;
        const READ_AS_INTEGER: u32 = 1;
        let resource = ArrayResource { resource_type: ARRAY, array: self.array, zeros: [0; 16] };
        let sampling =
            Sampling { address_modes: [CLAMP; 3], filter_mode: NEAREST, flags: READ_AS_INTEGER, zeros: [0; 21] };
        // SAFETY: the driver copies the descriptions, and each call writes one number.
        unsafe {
            call!(cuda.cuTexObjectCreate(&mut self.texture, &resource, &sampling, null()))?;
            call!(cuda.cuSurfObjectCreate(&mut self.surface, &resource))
        }
    }

    /// Queues a copy of all its rows to `host`, or from there.
    ///
    /// # Safety
    /// `host` must have room for them until the copy has ended.
    pub unsafe fn copy(&self, cuda: &Library, host: *mut u8, is_to_host: bool, stream: Handle) -> Outcome<()> {
        const HOST: i32 = 1;
        const ARRAY: i32 = 3;
        let place =
            |memory_type, host, array, pitch| RowPlace { x_bytes: 0, y: 0, memory_type, host, device: 0, array, pitch };
        let on_host = place(HOST, host, Handle::NULL, self.row_bytes);
        let on_device = place(ARRAY, null_mut(), self.array, 0);
        let (from, to) = if is_to_host { (on_device, on_host) } else { (on_host, on_device) };
        let copy = RowCopy { from, to, row_bytes: self.row_bytes, rows: self.rows };
        // SAFETY: the caller answers for the host's side, and the array has just these rows.
        unsafe { call!(cuda.cuMemcpy2DAsync_v2(&copy, stream)) }
    }

    /// # Safety
    /// No work may still use it, and it must not be used again.
    pub unsafe fn destroy(&self, cuda: &Library) {
        // SAFETY: it made each of these.
        unsafe {
            if self.texture != 0 {
                _ = call!(cuda.cuTexObjectDestroy(self.texture));
            }
            if self.surface != 0 {
                _ = call!(cuda.cuSurfObjectDestroy(self.surface));
            }
            _ = call!(cuda.cuArrayDestroy(self.array));
        }
    }
}
