//! A stable radix sort, of keys and of pairs.

use amdil::{AsSlice, AsSliceMut, Device, Scalar, Slice, SliceMut};

use crate::error::{Result, require};
use crate::{Blas, Family};

amdil::include_kernel!("digits.kernel", "cpu.kernel", "gpu.kernel");

/// A core's tile has at least this many keys.
const SHORTEST_RUN: usize = 1 << 14;

/// Which key comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Order {
    /// The least.
    Ascending,
    /// The greatest.
    Descending,
}

/// What can be sorted: the integers of 32 and 64 bits, and `f32` and `f64` in the order of `total_cmp`.
pub trait Key: Sortable {}

/// What can go along with a key, which is the same types.
pub trait Payload: Sortable {}

/// An unsigned integer, as which the kernels take anything of its size.
pub trait Word:
    Scalar + CountRunGenerics + CountDigitsGenerics + MovesWith<u32> + MovesWith<u64> + std::ops::Not<Output = Self>
{
}

/// A key that the kernels move along with `V`s.
pub trait MovesWith<V: Scalar>: MoveRunGenerics<V> + MoveTileGenerics<V, false> + MoveTileGenerics<V, true> {}

impl<K: MoveRunGenerics<V> + MoveTileGenerics<V, false> + MoveTileGenerics<V, true>, V: Scalar> MovesWith<V> for K {}

impl Word for u32 {}
impl Word for u64 {}

pub trait Sortable: Scalar {
    type SortedAs: Word;
    /// The bits that put it in the order of an unsigned integer, if its top bit is clear and if that is set.
    const SORTING_FLIPS: [Self::SortedAs; 2];
}

macro_rules! keys {
    ($($ty:ty => $word:ty, $flips:expr;)*) => {$(
        impl Key for $ty {}
        impl Payload for $ty {}

        impl Sortable for $ty {
            type SortedAs = $word;
            const SORTING_FLIPS: [$word; 2] = $flips;
        }
    )*};
}

keys! {
    u32 => u32, [0; 2];
    u64 => u64, [0; 2];
    i32 => u32, [1 << 31; 2];
    i64 => u64, [1 << 63; 2];
    f32 => u32, [1 << 31, u32::MAX];
    f64 => u64, [1 << 63, u64::MAX];
}

impl Blas {
    /// Sorts fewer than 2³⁰ `keys`.
    pub fn sort<K: Key>(&mut self, order: Order, keys: &mut impl AsSliceMut<K>) -> Result<()> {
        let mut keys = keys.as_slice_mut();
        let (mut no_values, keys) = keys.split_at_mut(0)?;
        self.sort_words::<K, u32>(order, keys, no_values.cast_mut()?)
    }

    /// The same, and moves as many `values` with them. Pairs with equal keys keep their order.
    pub fn sort_pairs<K: Key, V: Payload>(
        &mut self,
        order: Order,
        keys: &mut impl AsSliceMut<K>,
        values: &mut impl AsSliceMut<V>,
    ) -> Result<()> {
        let (keys, mut values) = (keys.as_slice_mut(), values.as_slice_mut());
        require(keys.len() == values.len(), || format!("there are {} keys and {} values", keys.len(), values.len()))?;
        match size_of::<V>() {
            4 => self.sort_words::<K, u32>(order, keys, values.cast_mut()?),
            _ => self.sort_words::<K, u64>(order, keys, values.cast_mut()?),
        }
    }

    fn sort_words<K: Key, V: Word>(&mut self, order: Order, mut keys: SliceMut<K>, values: SliceMut<V>) -> Result<()>
    where
        K::SortedAs: MovesWith<V>,
    {
        let (device, len, passes) = (&self.device, keys.len(), size_of::<K>());
        require(len <= COUNT_BITS as usize, || format!("a sort takes fewer than 2³⁰ keys, not {len}"))?;
        self.require_own(&[keys.device(), values.device()])?;
        if len <= 1 {
            return Ok(());
        }
        let (is_cpu, units) = (self.family == Family::Cpu, device.limits().compute_units as usize);
        let tile = match is_cpu {
            true => len.div_ceil(2 * units).max(SHORTEST_RUN),
            false => TILE_BYTES[usize::from(!values.is_empty())] / size_of::<K>().max(size_of::<V>()),
        };
        let flips = K::SORTING_FLIPS.map(|bits| if order == Order::Descending { !bits } else { bits });

        // The spare keys take whole `u64`s, so that the spare values are aligned.
        let words = [len * size_of::<K>(), values.len() * size_of::<V>()].map(|bytes| bytes.div_ceil(8));
        let mut spare = self.packed.slice::<u64>(device, words[0] + words[1])?;
        let (mut spare_keys, mut spare_values) = spare.split_at_mut(words[0])?;
        let (mut spare_keys, mut spare_values) = (spare_keys.cast_mut::<K::SortedAs>()?, spare_values.cast_mut::<V>()?);
        let spare = Pairs { keys: spare_keys.slice_mut(..len)?, values: spare_values.slice_mut(..values.len())? };
        let (mut from, mut to) = (Pairs { keys: keys.cast_mut()?, values }, spare);
        let mut counts = self.partial.slice::<u32>(device, (passes + 1 + len.div_ceil(tile)) * DIGITS)?;
        let (mut totals, mut board) = counts.split_at_mut(passes * DIGITS)?;

        let is_waiting = !is_cpu && self.may_wait;
        if is_waiting {
            device.fill(&mut totals, 0)?;
            let groups = len.div_ceil(COUNTED * DIGITS).min(8 * units);
            count_digits::<K::SortedAs>(device, groups * DIGITS, flips, &from.keys, &mut totals)?;
        }
        // The passes are an even number, so the keys end where they began.
        for number in 0..passes {
            let pass = Pass { device, shift: 8 * number as u32, flips, tile };
            let mut totals = totals.slice_mut(number * DIGITS..(number + 1) * DIGITS)?;
            if is_cpu {
                pass.on_cpu(&mut totals, &mut board.slice_mut(DIGITS..)?, &from, &mut to)?;
            } else if is_waiting {
                device.fill(&mut board, 0)?;
                pass.on_gpu(WAITING, totals.as_slice(), &mut board, &from, &mut to)?;
            } else {
                pass.on_gpu(COUNTING, totals.as_slice(), &mut board, &from, &mut to)?;
                chain_rows(device, DIGITS, &mut board.slice_mut(DIGITS..)?, &mut totals)?;
                pass.on_gpu(CHAINED, totals.as_slice(), &mut board, &from, &mut to)?;
            }
            std::mem::swap(&mut from, &mut to);
        }
        Ok(())
    }
}

/// There may be no values.
struct Pairs<'a, K, V> {
    keys: SliceMut<'a, K>,
    values: SliceMut<'a, V>,
}

/// The ordering of the keys by one digit.
struct Pass<'a, K> {
    device: &'a Device,
    shift: u32,
    flips: [K; 2],
    /// The keys in a tile.
    tile: usize,
}

impl<K: Word> Pass<'_, K> {
    fn on_cpu<V: Word>(
        &self,
        totals: &mut SliceMut<u32>,
        table: &mut SliceMut<u32>,
        from: &Pairs<K, V>,
        to: &mut Pairs<K, V>,
    ) -> Result<()>
    where
        K: MoveRunGenerics<V>,
    {
        let (&Pass { device, shift, flips, tile }, Pairs { keys, values }) = (self, from);
        let tiles = keys.len().div_ceil(tile);
        count_run::<K>(device, tiles, shift, flips, tile as u32, keys, table)?;
        chain_rows(device, DIGITS, table, totals)?;
        move_run::<K, V>(
            device,
            tiles,
            shift,
            flips,
            tile as u32,
            totals,
            table,
            keys,
            values,
            &mut to.keys,
            &mut to.values,
        )?;
        Ok(())
    }

    /// `board` has a row for the ticket, and then the table.
    fn on_gpu<V: Word>(
        &self,
        phase: u32,
        totals: Slice<u32>,
        board: &mut SliceMut<u32>,
        from: &Pairs<K, V>,
        to: &mut Pairs<K, V>,
    ) -> Result<()>
    where
        K: MovesWith<V>,
    {
        let (&Pass { device, shift, flips, tile }, Pairs { keys, values }) = (self, from);
        let (range, (mut ticket, mut table)) = (keys.len().div_ceil(tile) * DIGITS, board.split_at_mut(DIGITS)?);
        let (keys_out, values_out) = (&mut to.keys, &mut to.values);
        let launch = if values.is_empty() { move_tile::<K, V, false> } else { move_tile::<K, V, true> };
        launch(
            device,
            range,
            shift,
            flips,
            phase,
            &totals,
            &mut ticket,
            &mut table,
            keys,
            values,
            keys_out,
            values_out,
        )?;
        Ok(())
    }
}
