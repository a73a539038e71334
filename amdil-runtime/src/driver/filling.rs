//! Filling a buffer with an element of any size, when a driver repeats only short patterns.

use super::Driver;
use crate::error::Result;

/// Queues the filling of `bytes` at `offset` with `element`, of whose size both are multiples.
pub(super) fn fill<D: Driver>(
    driver: &D,
    memory: &D::Memory,
    offset: usize,
    bytes: usize,
    element: &[u8],
) -> Result<()> {
    if let Some(pattern) = short_pattern(element, offset, bytes, D::LONGEST_PATTERN) {
        return driver.fill(memory, offset, bytes, &pattern);
    }
    // The first element is put down a piece at a time. Each copy then doubles what has been filled.
    let piece_bytes = (1 << element.len().trailing_zeros()).min(D::LONGEST_PATTERN);
    for (number, piece) in element.chunks(piece_bytes).enumerate() {
        driver.fill(memory, offset + number * piece_bytes, piece_bytes, piece)?;
    }
    let mut filled = element.len();
    while filled < bytes {
        let more = filled.min(bytes - filled);
        driver.copy((memory, offset), (memory, offset + filled), more)?;
        filled += more;
    }
    Ok(())
}

/// The widest pattern of up to `longest` bytes, a power of two, that gives the same bytes and suits the place.
fn short_pattern(element: &[u8], offset: usize, bytes: usize, longest: usize) -> Option<Vec<u8>> {
    let size = (1 << (offset | bytes).trailing_zeros()).min(longest);
    let pattern: Vec<u8> = element.iter().copied().cycle().take(size).collect();
    // Both repeat after this many bytes.
    let period = size * element.len();
    element.iter().cycle().take(period).eq(pattern.iter().cycle().take(period)).then_some(pattern)
}
