//! Random numbers.

use amdil::{AsSliceMut, SliceMut};

use crate::{Float, Result};

amdil::kernel! {
    /// Each work-item makes one block of 128 bits: as `u32`s, or as floats in [0, 1) from the high bits of a word or
    /// two.
    #[group(256)]
    pub fn philox<T in [u32, f32, f64]>(key: u32x2, counter: u64x2, #[write_only] out: &mut [T]) {
        CONST MULTIPLIERS = [0xD2511F53, 0xCD9E8D57]
        CONST KEY_STEPS = [0x9E3779B9, 0xBB67AE85]
        CONST LANES = 128 / T::BITS
        REG number: u64, halves: u64x2, words: u32x4, round_key: u32x2, high: u32x2, low: u32x2, values: [T; LANES]
        CVT.u64 number, GID.x
        ADD halves.x, counter.x, number
        LT R0.x, halves.x, number
        CVT.u64 R0.x, R0.x
        ADD halves.y, counter.y, R0.x
        VECCVT.u32 words.xz, halves
        VECSHR halves, halves, 32
        VECCVT.u32 words.yw, halves
        VECMOV round_key, key
        UNROLL _ IN 0..10 {
            VECMULHI high, words.xz, MULTIPLIERS
            VECMUL low, words.xz, MULTIPLIERS
            VECXOR words.xz, high.yx, words.yw
            VECXOR words.xz, words.xz, round_key
            VECMOV words.yw, low.yx
            VECADD round_key, round_key, KEY_STEPS
        }
        IF T::BITS == 64 {
            VECCVT.u64 R1, words
            VECSHL halves, R1.yw, 32
            VECOR halves, halves, R1.xz
            VECSHR halves, halves, 11
            VECCVT.T values, halves
            VECMUL values, values, T::EPSILON / 2.0
        } ELSE IF T::MIN == 0 as T {
            VECMOV values, words
        } ELSE {
            VECSHR words, words, 8
            VECCVT.T values, words
            VECMUL values, values, T::EPSILON / 2.0
        }
        MUL number, number, LANES
        STORE.clip(out) number, values
    }
}

/// The Philox4x32-10 generator of Salmon, Moraes, Dror and Shaw (2011). It is not for cryptography.
///
/// Each block of 128 bits is a function of the key and a counter alone, so every device gives the same numbers. A fill
/// moves the counter on by the blocks that it started.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Philox {
    key: u64,
    counter: u128,
}

impl Philox {
    /// The start of the stream that `key` names.
    pub fn new(key: u64) -> Philox {
        Philox::at(key, 0)
    }

    /// That stream from the block `counter` on. The first word of each is its lowest.
    pub fn at(key: u64, counter: u128) -> Philox {
        Philox { key, counter }
    }

    /// The number of the next block.
    pub fn counter(&self) -> u128 {
        self.counter
    }

    /// Fills `out` with random bits, four elements to a block.
    pub fn fill_bits(&mut self, out: &mut impl AsSliceMut<u32>) -> Result<()> {
        self.fill(out.as_slice_mut())
    }

    /// Fills `out` evenly from [0, 1), with 24 bits in each `f32` and 53 in each `f64`.
    pub fn fill_uniform<T: Float>(&mut self, out: &mut impl AsSliceMut<T>) -> Result<()> {
        self.fill(out.as_slice_mut())
    }

    fn fill<T: PhiloxGenerics>(&mut self, mut out: SliceMut<T>) -> Result<()> {
        let (device, blocks) = (out.device().clone(), out.len().div_ceil(size_of::<u128>() / size_of::<T>()));
        let (key, counter) =
            ([self.key as u32, (self.key >> 32) as u32], [self.counter as u64, (self.counter >> 64) as u64]);
        philox::<T>(&device, blocks, key, counter, &mut out)?;
        self.counter = self.counter.wrapping_add(blocks as u128);
        Ok(())
    }
}
