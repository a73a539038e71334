//! Copies and fills. What the host cannot reach itself goes through a span of its own memory.

use std::ptr::NonNull;

use ash::vk;

use super::heap::Place;
use super::{Outcome, Vulkan};

/// A long copy goes through the host's heap this much at a time.
const STAGED_BYTES: usize = 16 << 20;

/// The `bytes` at `place`, which the host's heap has mapped.
pub(super) fn on_host(place: Place, bytes: usize) -> NonNull<[u8]> {
    NonNull::slice_from_raw_parts(place.mapped.expect("the host's heap is mapped"), bytes)
}

impl Vulkan {
    /// Both runs are within their spans, and do not overlap.
    pub(super) fn queue_copy(&self, from: Place, to: Place, bytes: usize) -> Outcome<()> {
        let run = vk::BufferCopy { src_offset: from.offset, dst_offset: to.offset, size: bytes as u64 };
        // SAFETY: as this function asks.
        self.record(|functions, buffer| unsafe { functions.cmd_copy_buffer(buffer, from.buffer, to.buffer, &[run]) })
    }

    /// Vulkan fills only whole words, so the bytes before the first and after the last are copied.
    pub(super) fn queue_fill(&self, to: Place, bytes: usize, pattern: &[u8]) -> Outcome<()> {
        let word: [u8; 4] = std::array::from_fn(|byte| pattern[byte % pattern.len()]);
        let head = bytes.min(to.offset.wrapping_neg() as usize % 4);
        let (first, whole) = (to.further(head), (bytes - head) / 4 * 4);
        self.upload(&word[..head], to)?;
        self.upload(&word[..bytes - head - whole], first.further(whole))?;
        if whole == 0 {
            return Ok(());
        }
        // SAFETY: the run is whole words within its span.
        self.record(|functions, buffer| unsafe {
            functions.cmd_fill_buffer(buffer, first.buffer, first.offset, whole as u64, u32::from_ne_bytes(word))
        })
    }

    /// Queues a copy from the host, and is done with `from` when it returns.
    pub(super) fn upload(&self, from: &[u8], to: Place) -> Outcome<()> {
        for (number, chunk) in from.chunks(STAGED_BYTES).enumerate() {
            let staged = self.allocate_in(&self.context.on_host, chunk.len())?;
            // SAFETY: the span is new, and is that long.
            unsafe { on_host(staged.start, chunk.len()).as_mut() }.copy_from_slice(chunk);
            self.queue_copy(staged.start, to.further(number * STAGED_BYTES), chunk.len())?;
        }
        Ok(())
    }

    /// Waits for all work, and copies to the host.
    pub(super) fn download(&self, from: Place, to: &mut [u8]) -> Outcome<()> {
        if from.mapped.is_some() {
            self.drain()?;
            // SAFETY: the run is within its span. Only the fault record can be written meanwhile, by another queue, and
            // it is read again if it is not all zeros.
            to.copy_from_slice(unsafe { on_host(from, to.len()).as_ref() });
            return Ok(());
        }
        let staged = self.allocate_in(&self.context.on_host, to.len().min(STAGED_BYTES))?;
        for (number, chunk) in to.chunks_mut(STAGED_BYTES).enumerate() {
            self.queue_copy(from.further(number * STAGED_BYTES), staged.start, chunk.len())?;
            self.download(staged.start, chunk)?;
        }
        Ok(())
    }
}
