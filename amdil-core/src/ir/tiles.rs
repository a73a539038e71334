//! Tiles: matrices in LDS, laid out as the copy engine writes them and the matrix units read them.
//!
//! A tile is cut into *panels*, which are 128 bytes wide and lie one after another. A row of a panel is a *line* of
//! eight *chunks* of 16 bytes. Chunk `c` of row `r` is kept in place `c ^ (r % 8)` of its line, so that eight rows of
//! one chunk are in eight different banks.

use super::SlotId;
use crate::types::Scalar;

/// The bytes in one row of a panel.
pub const LINE_BYTES: u32 = 128;
/// The bytes that stay together when a line is permuted.
pub const CHUNK_BYTES: u32 = 16;
/// The rows after which the permutation repeats.
pub const TWIST_ROWS: u32 = 8;

/// The shape of a tile, and the memory that it is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tile {
    /// The type of its elements.
    pub scalar: Scalar,
    /// A multiple of 8.
    pub rows: u32,
    /// They fill whole panels.
    pub columns: u32,
    /// The slot that has the elements of this tile and of the others in its array, one by one.
    pub elements: SlotId,
}

impl Tile {
    /// The most rows that the copy engine moves at once.
    pub const MOST_ROWS: u32 = 256;

    /// How many elements fill so many `bytes`.
    pub fn elements_in(self, bytes: u32) -> u32 {
        bytes / self.scalar.bytes() as u32
    }

    /// The elements in a line.
    pub fn line(self) -> u32 {
        self.elements_in(LINE_BYTES)
    }

    /// The elements in a chunk.
    pub fn chunk(self) -> u32 {
        self.elements_in(CHUNK_BYTES)
    }

    /// How many panels it has.
    pub fn panels(self) -> u32 {
        self.columns / self.line()
    }

    /// Its size.
    pub fn bytes(self) -> u32 {
        self.rows * self.columns * self.scalar.bytes() as u32
    }
}

/// Where the elements of a `TileView` lie in its slice. Each array starts with the axis of the columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ViewShape {
    /// None is 0, or more than [`ViewShape::LONGEST`].
    pub sizes: [u32; 4],
    /// In elements. The first is 1.
    pub strides: [u64; 4],
}

impl ViewShape {
    /// The most elements along an axis. A larger coordinate is taken as this, so that adding to it cannot wrap.
    pub const LONGEST: u32 = 1 << 30;
}
