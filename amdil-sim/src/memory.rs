//! Memory that groups on different threads can share, however they race.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};

use amdil_core::ir::Slot;
use amdil_core::types::Scalar;
use bytemuck::allocation::try_zeroed_slice_box;

use crate::host_memory::{self, OutOfMemory};

/// An array of scalars of one size.
pub struct Memory(Cells);

enum Cells {
    One(Box<[AtomicU8]>),
    Two(Box<[AtomicU16]>),
    Four(Box<[AtomicU32]>),
    Eight(Box<[AtomicU64]>),
}

/// Evaluates `$body` with `$cells` as the slice and `$word` as the integer type of its cells.
macro_rules! with_cells {
    ($memory:expr, |$cells:ident: $word:ident| $body:expr) => {
        match &$memory.0 {
            Cells::One($cells) => {
                type $word = u8;
                $body
            }
            Cells::Two($cells) => {
                type $word = u16;
                $body
            }
            Cells::Four($cells) => {
                type $word = u32;
                $body
            }
            Cells::Eight($cells) => {
                type $word = u64;
                $body
            }
        }
    };
}

impl Memory {
    /// `count` zeros the size of `scalar`, or `None` if the host cannot hold them.
    pub fn zeros(scalar: Scalar, count: usize) -> Option<Memory> {
        Some(Memory(match scalar.bytes() {
            1 => Cells::One(try_zeroed_slice_box(count).ok()?),
            2 => Cells::Two(try_zeroed_slice_box(count).ok()?),
            4 => Cells::Four(try_zeroed_slice_box(count).ok()?),
            _ => Cells::Eight(try_zeroed_slice_box(count).ok()?),
        }))
    }

    /// Zeros for a slot of LDS or GDS.
    pub(crate) fn for_slot(slot: &Slot) -> Result<Memory, OutOfMemory> {
        let len = slot.fixed_len().unwrap_or(0) as usize;
        host_memory::claim(len * slot.element.bytes(), OutOfMemory::Storage)?;
        Memory::zeros(slot.element.scalar, len * slot.element.lanes).ok_or(OutOfMemory::Storage)
    }

    /// Fills `bytes` from the byte at `offset` on. Both are multiples of the scalar's size.
    pub fn read(&self, offset: usize, bytes: &mut [u8]) {
        with_cells!(self, |cells: Word| {
            for (cell, chunk) in cells[offset / size_of::<Word>()..].iter().zip(bytes.as_chunks_mut().0) {
                *chunk = cell.load(Relaxed).to_ne_bytes();
            }
        })
    }

    /// Writes `bytes` from the byte at `offset` on. Both are multiples of the scalar's size.
    pub fn write(&self, offset: usize, bytes: &[u8]) {
        with_cells!(self, |cells: Word| {
            for (cell, chunk) in cells[offset / size_of::<Word>()..].iter().zip(bytes.as_chunks().0) {
                cell.store(Word::from_ne_bytes(*chunk), Relaxed);
            }
        })
    }

    /// The four bytes from `offset` on, which is a multiple of 4. Those past the end are 0.
    pub fn word(&self, offset: usize) -> u32 {
        with_cells!(self, |cells: Word| {
            let (size, mut bytes) = (size_of::<Word>(), [0; 8]);
            for (cell, chunk) in cells[offset / size..].iter().take(4usize.div_ceil(size)).zip(bytes.as_chunks_mut().0)
            {
                *chunk = cell.load(Relaxed).to_le_bytes();
            }
            (u64::from_le_bytes(bytes) >> (offset % size * 8)) as u32
        })
    }

    /// Writes what [`word`](Self::word) reads. No other thread may be writing near it.
    pub fn set_word(&self, offset: usize, word: u32) {
        with_cells!(self, |cells: Word| {
            let (size, word) = (size_of::<Word>(), word.to_le_bytes());
            for (cell, chunk) in cells[offset / size..].iter().zip(word.chunks(size)) {
                let mut bytes = cell.load(Relaxed).to_le_bytes();
                bytes[offset % size..][..chunk.len()].copy_from_slice(chunk);
                cell.store(Word::from_le_bytes(bytes), Relaxed);
            }
        })
    }

    pub(crate) fn clear(&self) {
        with_cells!(self, |cells: Word| cells.iter().for_each(|cell| cell.store(Word::MIN, Relaxed)))
    }

    /// Reads the scalar `shift` after each of `places`. A place past the end reads as 0.
    pub(crate) fn gather(&self, places: &[usize], shift: usize, values: &mut [u64]) {
        with_cells!(self, |cells: Word| {
            for (place, value) in places.iter().zip(values) {
                *value = cells.get(place + shift).map_or(Word::MIN, |cell| cell.load(Relaxed)) as _;
            }
        })
    }

    /// Writes the scalar `shift` after each of `places`, unless that is past the end.
    pub(crate) fn scatter(&self, places: &[usize], shift: usize, values: &[u64]) {
        with_cells!(self, |cells: Word| {
            for (place, &value) in places.iter().zip(values) {
                if let Some(cell) = cells.get(place + shift) {
                    cell.store(value as Word, Relaxed);
                }
            }
        })
    }

    /// Whether [`scatter`](Self::scatter) would change anything.
    pub(crate) fn differs(&self, places: &[usize], shift: usize, values: &[u64]) -> bool {
        with_cells!(self, |cells: Word| places.iter().zip(values).any(|(place, &value)| {
            cells.get(place + shift).is_some_and(|cell| cell.load(Relaxed) != value as Word)
        }))
    }

    /// Changes one scalar in one step. Returns what it held and what it holds now. A place past the end holds 0.
    pub(crate) fn update(&self, place: usize, change: impl Fn(u64) -> u64) -> (u64, u64) {
        with_cells!(self, |cells: Word| cells.get(place).map_or((0, 0), |cell| {
            let mut new = 0;
            let (Ok(old) | Err(old)) = cell.fetch_update(Relaxed, Relaxed, |old| {
                new = change(old as _) as Word;
                // To write nothing is the same, and far quicker when several threads poll one element.
                (new != old).then_some(new)
            });
            (old as _, new as _)
        }))
    }
}
