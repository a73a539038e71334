//! Memory that groups on different threads can share, however they race.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};

use std::sync::{Mutex, PoisonError};

use amdil_core::ir::Slot;
use amdil_core::types::Scalar;
use bytemuck::allocation::try_zeroed_slice_box;

use crate::host_memory::{self, OutOfMemory};

/// An array of cells of one size. An access of that size is quick, and one of any other goes through the cells' bytes.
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

    /// Zeros for so many `copies` of a slot that the kernel declares.
    pub(crate) fn for_slot(slot: &Slot, copies: u32) -> Result<Memory, OutOfMemory> {
        let len = slot.fixed_len().unwrap_or(0) as usize * copies as usize;
        let bytes = len * slot.stride as usize;
        host_memory::claim(bytes, OutOfMemory::Storage)?;
        Memory::zeros(slot.element.scalar, bytes / slot.element.scalar.bytes()).ok_or(OutOfMemory::Storage)
    }

    /// The bits of each lane of a table.
    pub(crate) fn for_table(slot: &Slot) -> Result<Memory, OutOfMemory> {
        let memory = Memory::for_slot(slot, 1)?;
        for (place, &bits) in slot.contents.iter().enumerate() {
            memory.scatter(slot.element.scalar, &[place], 0, &[bits]);
        }
        Ok(memory)
    }

    fn cell_bytes(&self) -> usize {
        with_cells!(self, |_cells: Word| size_of::<Word>())
    }

    /// Each cell that `len` bytes from `offset` on lie in, with which of its bytes and which of those they are.
    fn parts(&self, offset: usize, len: usize) -> impl Iterator<Item = (usize, Range<usize>, Range<usize>)> + use<> {
        let size = self.cell_bytes();
        (offset / size..(offset + len).div_ceil(size)).map(move |cell| {
            let (first, end) = (offset.max(cell * size), (offset + len).min((cell + 1) * size));
            (cell, first - cell * size..end - cell * size, first - offset..end - offset)
        })
    }

    /// Whether `len` bytes from `offset` on are whole cells.
    fn is_whole(&self, offset: usize, len: usize) -> bool {
        (offset | len).is_multiple_of(self.cell_bytes())
    }

    /// Fills `bytes` from the byte at `offset` on.
    pub fn read(&self, offset: usize, bytes: &mut [u8]) {
        with_cells!(self, |cells: Word| if self.is_whole(offset, bytes.len()) {
            for (cell, chunk) in cells[offset / size_of::<Word>()..].iter().zip(bytes.as_chunks_mut().0) {
                *chunk = cell.load(Relaxed).to_ne_bytes();
            }
        } else {
            for (cell, within, part) in self.parts(offset, bytes.len()) {
                bytes[part].copy_from_slice(&cells[cell].load(Relaxed).to_ne_bytes()[within]);
            }
        })
    }

    /// Writes `bytes` from the byte at `offset` on.
    pub fn write(&self, offset: usize, bytes: &[u8]) {
        with_cells!(self, |cells: Word| if self.is_whole(offset, bytes.len()) {
            for (cell, chunk) in cells[offset / size_of::<Word>()..].iter().zip(bytes.as_chunks().0) {
                cell.store(Word::from_ne_bytes(*chunk), Relaxed);
            }
        } else {
            for (cell, within, part) in self.parts(offset, bytes.len()) {
                // Another thread may be writing the rest of the cell.
                _ = cells[cell].fetch_update(Relaxed, Relaxed, |old| {
                    let mut new = old.to_ne_bytes();
                    new[within.clone()].copy_from_slice(&bytes[part.clone()]);
                    Some(Word::from_ne_bytes(new))
                });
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

    /// The first byte of the `scalar` at `place`, unless that is past the end.
    fn start_of(&self, scalar: Scalar, place: usize) -> Option<usize> {
        let len = with_cells!(self, |cells: Word| cells.len() * size_of::<Word>());
        (place < len / scalar.bytes()).then(|| place * scalar.bytes())
    }

    fn get(&self, scalar: Scalar, place: usize) -> u64 {
        let mut bytes = [0; 8];
        if let Some(start) = self.start_of(scalar, place) {
            self.read(start, &mut bytes[..scalar.bytes()]);
        }
        u64::from_le_bytes(bytes)
    }

    fn set(&self, scalar: Scalar, place: usize, value: u64) {
        if let Some(start) = self.start_of(scalar, place) {
            self.write(start, &value.to_le_bytes()[..scalar.bytes()]);
        }
    }

    /// Reads the `scalar` that is `shift` after each of `places`. A place past the end reads as 0.
    pub(crate) fn gather(&self, scalar: Scalar, places: &[usize], shift: usize, values: &mut [u64]) {
        if scalar.bytes() != self.cell_bytes() {
            return places.iter().zip(values).for_each(|(place, value)| *value = self.get(scalar, place + shift));
        }
        with_cells!(self, |cells: Word| {
            for (place, value) in places.iter().zip(values) {
                *value = cells.get(place + shift).map_or(Word::MIN, |cell| cell.load(Relaxed)) as _;
            }
        })
    }

    /// Writes the `scalar` that is `shift` after each of `places`, unless that is past the end.
    pub(crate) fn scatter(&self, scalar: Scalar, places: &[usize], shift: usize, values: &[u64]) {
        if scalar.bytes() != self.cell_bytes() {
            return places.iter().zip(values).for_each(|(place, &value)| self.set(scalar, place + shift, value));
        }
        with_cells!(self, |cells: Word| {
            for (place, &value) in places.iter().zip(values) {
                if let Some(cell) = cells.get(place + shift) {
                    cell.store(value as Word, Relaxed);
                }
            }
        })
    }

    /// Whether [`scatter`](Self::scatter) would change anything.
    pub(crate) fn differs(&self, scalar: Scalar, places: &[usize], shift: usize, values: &[u64]) -> bool {
        places.iter().zip(values).any(|(place, &value)| {
            self.start_of(scalar, place + shift).is_some() && self.get(scalar, place + shift) != value & scalar.mask()
        })
    }

    /// Changes one `scalar` in one step. Returns what it held and what it holds now. A place past the end holds 0.
    pub(crate) fn update(&self, scalar: Scalar, place: usize, change: impl Fn(u64) -> u64) -> (u64, u64) {
        if scalar.bytes() != self.cell_bytes() {
            static UNEVEN_UPDATES: Mutex<()> = Mutex::new(());
            let _alone = UNEVEN_UPDATES.lock().unwrap_or_else(PoisonError::into_inner);
            let old = self.get(scalar, place);
            self.set(scalar, place, change(old));
            return (old, self.get(scalar, place));
        }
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
