//! Prefix sums.

use amdil::{Argument, AsSlice, AsSliceMut, Scalar, Slice, SliceMut};

use crate::blas::{fits_the_largest_kernels, is_aligned};
use crate::error::{Result, require};
use crate::{Blas, Family};

amdil::include_kernel!("gpu.kernel", "cpu.kernel");

/// The branches at each entry of a GPU's tree.
const BRANCHES: usize = 32;
/// The work-items in a GPU's group. Large groups read less of the tree, but it takes more elements to fill a device.
const SMALL_GROUP: usize = 256;
const LARGE_GROUP: usize = 1024;
/// A core's run has at least this many elements, and is a multiple of them.
const SHORTEST_RUN: usize = 1 << 14;

/// Which elements a prefix sum takes in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scan {
    /// Those up to and including its own.
    Inclusive,
    /// Those before its own. The first sum is 0.
    Exclusive,
}

/// What has prefix sums: the integers of 32 and 64 bits, which wrap, and `f32` and `f64`.
pub trait Term: SummedAs {}

pub trait SummedAs: Scalar {
    /// A type whose sums have the same bits.
    type Summed: Summable;
}

pub trait Summable: ScanTilesGenerics<SMALL_GROUP> + ScanTilesGenerics<LARGE_GROUP> + ScanRunsGenerics {}

impl<T: ScanTilesGenerics<SMALL_GROUP> + ScanTilesGenerics<LARGE_GROUP> + ScanRunsGenerics> Summable for T {}

macro_rules! terms {
    ($($ty:ty => $summed:ty),*) => {$(
        impl Term for $ty {}

        impl SummedAs for $ty {
            type Summed = $summed;
        }
    )*};
}

terms!(u32 => u32, i32 => u32, u64 => u64, i64 => u64, f32 => f32, f64 => f64);

impl Blas {
    /// Writes the prefix sums of `x` to as many `sums`. Floats are added in an order that only the device and the length
    /// decide. There can be up to 32 GiB.
    pub fn scan<T: Term>(&mut self, scan: Scan, x: &impl AsSlice<T>, sums: &mut impl AsSliceMut<T>) -> Result<()> {
        let (x, mut sums) = (x.as_slice(), sums.as_slice_mut());
        require(x.len() == sums.len(), || format!("{} elements cannot have {} sums", x.len(), sums.len()))?;
        self.prefix_sums(scan, x.cast::<T::Summed>()?, sums.cast_mut()?)
    }

    /// Replaces the elements of `x` with their prefix sums.
    pub fn scan_in_place<T: Term>(&mut self, scan: Scan, x: &mut impl AsSliceMut<T>) -> Result<()> {
        let mut x = x.as_slice_mut();
        let mut x = x.cast_mut::<T::Summed>()?;
        let (nothing, sums) = x.split_at_mut(0)?;
        self.prefix_sums(scan, nothing.as_slice(), sums)
    }

    /// If `x` is empty, the elements are in `sums`.
    fn prefix_sums<T: Summable>(&mut self, scan: Scan, x: Slice<T>, mut sums: SliceMut<T>) -> Result<()> {
        self.require_own(&[x.device(), sums.device()])?;
        let (device, len) = (&self.device, sums.len());
        let tiles_of = |items: usize| len.div_ceil(items * ITEM_BYTES / size_of::<T>());
        let fits_the_tree = tiles_of(SMALL_GROUP) <= BRANCHES.pow(LEVELS as u32);
        require(fits_the_tree, || format!("a scan takes up to 32 GiB, not {len} elements"))?;
        let mode = Mode {
            is_exclusive: scan == Scan::Exclusive,
            is_in_place: x.is_empty(),
            is_aligned: [x, sums.as_slice()].into_iter().all(|data| is_aligned(data, 0, 16 / size_of::<T>())),
        };
        if self.family == Family::Cpu {
            let run = len.div_ceil(4 * device.limits().compute_units as usize).max(1).next_multiple_of(SHORTEST_RUN);
            let runs = len.div_ceil(run);
            let mut totals = self.packed.slice::<T>(device, runs)?;
            // Nothing comes after the last run, so its total is not needed.
            for (is_last, runs) in [(false, runs.saturating_sub(1)), (true, runs)] {
                scan_runs::<T>(device, runs, mode, is_last, run as u64, &x, &mut sums, &mut totals)?;
            }
            return Ok(());
        }
        let fills_the_device = tiles_of(LARGE_GROUP) >= 4 * device.limits().compute_units as usize;
        let (items, kernel) = match fills_the_device && fits_the_largest_kernels(device) {
            true => (LARGE_GROUP, scan_tiles_description::<T, LARGE_GROUP>()?),
            false => (SMALL_GROUP, scan_tiles_description::<T, SMALL_GROUP>()?),
        };
        let tiles = tiles_of(items);
        // An entry is there if all the tiles under it are.
        let entries = |level: usize| tiles / BRANCHES.pow(level as u32);
        let start = |level: usize| 1 + (0..level).map(entries).sum::<usize>() * size_of::<T>() / 2;
        let starts: [u32; LEVELS] = std::array::from_fn(|level| start(level) as u32);
        let mut tree = self.packed.slice::<u32>(device, start(LEVELS))?;
        device.fill(&mut tree, 0)?;
        let mut launch = |groups: usize, pass: u32| {
            let arguments = [
                Argument::value(&mode),
                Argument::value(&pass),
                Argument::value(&starts),
                Argument::read(&x),
                Argument::write(&mut sums),
                Argument::write(&mut tree),
            ];
            kernel.launch(device, &[groups * items], &arguments)
        };
        for level in (0..LEVELS).filter(|_| !self.may_wait) {
            launch(entries(level), level as u32 + 1)?;
        }
        launch(tiles, 0)?;
        Ok(())
    }
}
