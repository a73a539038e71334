//! Which variant makes a product, and in how many parts along k. That comes from its shape and the device's limits.

use amdil::{Device, DeviceKind, DriverKind, Scalar};

use super::cost::Estimate;
use super::variants::{Method, Variant};
use super::{cpu, pipeline};
use crate::blas::{SECTOR_BYTES, fits_the_largest_kernels};
use crate::matrix::Shape;
use crate::{Batch, Family, Layout, Triangle};

/// The parts along k give each unit up to this many groups, which bounds their sums.
const GROUPS_IN_UNIT: usize = 4;
/// A part has at least this many steps of its variant.
const FEWEST_STEPS: usize = 2;
/// A triangle has few groups if it is a block of a factorization, where a further launch delays all that follows.
const SHORTEST_PART_OF_TRIANGLE: usize = 512;

/// A copy that is made only for speed should not be what exhausts the memory.
const MOST_REPACKED_BYTES: usize = 256 << 20;

/// How many lines past an operand's last a kernel may ask for, at an edge or ahead along k.
const OVERRUN: usize = 256;

/// Where a factor or C lies.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Placement {
    pub shape: Shape,
    pub apart: usize,
    /// The elements of its buffer that are before it, and those of its slice from its first on.
    pub offset: usize,
    pub room: usize,
    /// The elements from its first to its last.
    pub span: usize,
}

impl Placement {
    pub fn of<T: Scalar>(side: Batch<T>) -> Placement {
        let (shape, data) = (side.first.shape, side.first.data);
        Placement { shape, apart: side.apart, offset: data.offset(), room: data.len(), span: side.span() }
    }

    /// Whether `variant` can copy it from where it is, in vectors of so many `lanes`.
    pub fn is_ready(self, variant: &Variant, lanes: usize) -> bool {
        let ([lines, len], stride) = (self.shape.lines(), self.shape.stride.next_multiple_of(lanes));
        let runs_well = match self.shape.layout {
            Layout::RowMajor => !matches!(variant.method, Method::Lanes) && len.is_multiple_of(lanes),
            // What follows the last line must read as zeros, and in a batch it is the next matrix.
            Layout::ColumnMajor => self.apart == 0 || lines.is_multiple_of(variant.depth),
        };
        runs_well
            && (stride == self.shape.stride || lines <= 1)
            && (self.offset | self.apart).is_multiple_of(lanes)
            && self.span.next_multiple_of(lanes) <= self.room
            && self.is_in_reach(lanes)
    }

    /// Whether each of its lines starts on a vector of so many `lanes`.
    pub fn starts_lines_at(self, lanes: usize) -> bool {
        (self.shape.stride | self.apart | self.offset).is_multiple_of(lanes)
    }

    /// Whether each of its lines is aligned vectors of so many `lanes`, with no element left over.
    pub fn has_whole_vectors(self, lanes: usize) -> bool {
        self.starts_lines_at(lanes) && self.shape.lines()[1].is_multiple_of(lanes)
    }

    /// Whether every vector of so many `lanes` that a kernel may ask for has an index below `NOWHERE`.
    fn is_in_reach(self, lanes: usize) -> bool {
        let reach = self.span as u128 + OVERRUN as u128 * self.shape.stride.next_multiple_of(lanes) as u128;
        reach / lanes as u128 + 1 < super::gpu::NOWHERE.into()
    }
}

/// All that a plan depends on.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Work {
    pub size: [usize; 3],
    pub count: usize,
    pub triangle: Option<Triangle>,
    pub sides: [Placement; 2],
    pub results: Placement,
    /// Whether β is 0.
    pub overwrites: bool,
    /// Those of a factor's element, of a sum, and of an element of C.
    pub bytes: [usize; 3],
}

#[derive(Clone, Copy, Debug)]
pub struct Plan {
    /// Its place among the variants.
    pub variant: usize,
    pub parts: usize,
    pub part_depth: usize,
    /// Whether the sums go to scratch memory, and a second launch makes C of them.
    pub is_joined: bool,
    /// Whether each factor is packed although the variant could read it in place.
    pub repacks: [bool; 2],
}

impl Plan {
    /// In at most so many `parts`, each of which but the last has whole steps.
    pub fn in_parts(all: &[Variant], variant: usize, work: &Work, parts: usize) -> Plan {
        let (own, k) = (&all[variant], work.size[2].max(1));
        let parts = if matches!(own.method, Method::Panels) { 1 } else { parts };
        let part_depth = k.div_ceil(parts).next_multiple_of(own.depth);
        let parts = k.div_ceil(part_depth);
        // A second pass would add to sums that have been rounded to a narrower type.
        let would_round = matches!(own.method, Method::Blocks) && work.bytes[2] < work.bytes[1] && k > own.depth;
        Plan { variant, parts, part_depth, is_joined: parts > 1 || would_round, repacks: [false; 2] }
    }
}

impl Work {
    /// Whether `variant` reads the factor on this `side` where it is.
    pub fn reads_in_place(&self, variant: &Variant, side: usize) -> bool {
        let [factor, sum, _] = self.bytes;
        match variant.method {
            Method::Panels => false,
            Method::Blocks | Method::Direct | Method::Loose | Method::Pairs | Method::Pipeline => true,
            Method::Lanes if factor != sum => false,
            _ => self.sides[side].is_ready(variant, 16 / factor),
        }
    }

    /// Whether `variant` can make it at all.
    pub fn allows(&self, device: &Device, variant: &Variant) -> bool {
        let longest = self.results.span.max(self.sides[0].span).max(self.sides[1].span);
        // A launch has fewer than 2³² work-items along x, and no group has more than this many.
        const MOST_ITEMS: usize = 256;
        let has_few_groups = || variant.groups([self.size[0], self.size[1]], None) <= u32::MAX as usize / MOST_ITEMS;
        match variant.method {
            Method::Direct => self.triangle.is_none() && longest < u32::MAX as usize && has_few_groups(),
            Method::Loose => self.sides.iter().all(|side| side.is_in_reach(1)) && has_few_groups(),
            Method::Pairs => {
                self.sides.iter().all(|side| side.is_in_reach(1) && side.has_whole_vectors(2)) && has_few_groups()
            }
            Method::Pipeline => pipeline::suits(device, self, variant.tile),
            _ => true,
        }
    }

    /// The best plan for the variant of this `number`, and its cost. Lower is better.
    pub fn plan(&self, device: &Device, all: &[Variant], number: usize) -> (Plan, f64) {
        let (variant, [m, n, k]) = (&all[number], self.size);
        let whole = Plan::in_parts(all, number, self, 1);
        if !self.allows(device, variant) || self.may_spill(device, variant) || !can_build(device, variant) {
            return (whole, f64::INFINITY);
        }
        if matches!(variant.method, Method::Panels | Method::Blocks) {
            return cpu::plan(device, all, number, self);
        }
        if (0..2).any(|side| self.would_swell(side) && !self.reads_in_place(variant, side)) {
            return (whole, f64::INFINITY);
        }
        let units = device.limits().compute_units as usize;
        let groups = variant.groups([m, n], self.triangle) * self.count;
        let shortest = if self.triangle.is_some() { SHORTEST_PART_OF_TRIANGLE } else { FEWEST_STEPS * variant.depth };
        let parts = (1..=GROUPS_IN_UNIT).map(|fill| (fill * units / groups).min(k / shortest));
        let split = parts.filter(|&parts| parts > 1).map(|parts| Plan::in_parts(all, number, self, parts));
        let packings = [[false, false], [true, false], [false, true], [true, true]];
        let may_repack = [0, 1].map(|side| self.may_repack(variant, side));
        let packings = packings.into_iter().filter(|repacks| (0..2).all(|side| !repacks[side] || may_repack[side]));
        let plans = [whole]
            .into_iter()
            .chain(split)
            .flat_map(|plan| packings.clone().map(move |repacks| Plan { repacks, ..plan }));
        let timed = plans.map(|plan| (plan, Estimate { work: self, variant, plan, units }.time()));
        timed.min_by(|a, b| a.1.total_cmp(&b.1)).expect("there is the whole one")
    }

    /// Whether a copy of the factor on this `side` could be read much faster than the factor. NVIDIA's matrix units wait twice
    /// as long for lines of 16-bit numbers that start in the middle of a sector.
    fn may_repack(&self, variant: &Variant, side: usize) -> bool {
        let (placement, bytes) = (self.sides[side], self.bytes[0]);
        let has_such_units =
            matches!((variant.method, variant.family), (Method::Units, Family::Mma | Family::MatrixUnits));
        let is_slow = has_such_units && bytes == 2 && !placement.starts_lines_at(SECTOR_BYTES / bytes);
        let is_small = placement.span * bytes <= MOST_REPACKED_BYTES && !self.would_swell(side);
        is_slow && is_small && self.reads_in_place(variant, side)
    }

    /// Whether the matrices on this `side` overlap, so that a packed copy would be far larger than they are.
    fn would_swell(&self, side: usize) -> bool {
        let elements = self.count as u128 * self.size[side] as u128 * self.size[2] as u128;
        self.sides[side].apart > 0 && elements > 2 * self.sides[side].span as u128
    }

    /// Whether its sums alone take more than 64 registers in each of 128 work-items, and the device has no room for that.
    fn may_spill(&self, device: &Device, variant: &Variant) -> bool {
        let registers = variant.tile[0] * variant.tile[1] * self.bytes[1] / (128 * size_of::<u32>());
        // AMD's compiler for Vulkan fits them, though its compiler for OpenCL does not.
        let has_room = fits_the_largest_kernels(device) || device.driver_kind() == DriverKind::Vulkan;
        variant.family == Family::Gpu && !matches!(variant.method, Method::Direct) && registers > 64 && !has_room
    }
}

/// Whether `device` has room for `variant`, and builds it in a time that anyone would wait.
pub fn can_build(device: &Device, variant: &Variant) -> bool {
    // lavapipe writes each cooperative product out in full. It takes 40 s for the small tile, and over 20 minutes for the large.
    let takes_too_long =
        device.kind() == DeviceKind::Cpu && variant.family == Family::SquareMma && variant.tile[0] > 64;
    !takes_too_long && !lacks_lds(device, variant)
}

/// Finding out means checking the kernel, which takes time, so a device with room for any is not asked about.
fn lacks_lds(device: &Device, variant: &Variant) -> bool {
    let offered = device.limits().lds_bytes;
    match variant.method {
        Method::Blocks => offered < cpu::BLOCKS_LDS_BYTES,
        _ => offered < 48 << 10 && variant.kernel([false; 2]).is_ok_and(|kernel| kernel.lds_bytes() > offered),
    }
}

#[cfg(test)]
mod tests {
    use amdil::bf16;

    use super::super::problem::Problem;
    use super::super::tuning::dense_work;
    use super::super::variants::Product;
    use super::*;
    use crate::{Blas, Matrix, MatrixMut};

    #[test]
    fn windows_that_overlap_are_not_packed() {
        let (device, all) = (Device::simulator(), <f64 as Product<f64>>::VARIANTS);
        let packing = all.iter().position(|variant| matches!(variant.method, Method::Lanes)).unwrap();
        let cost = |rows_apart: usize| {
            let mut work = Work { count: 100, ..dense_work::<f64, f64>([256; 3]) };
            work.sides[0].apart = 256 * rows_apart;
            work.sides[0].span += 99 * 256 * rows_apart;
            work.plan(&device, all, packing).1
        };
        assert!(cost(1).is_infinite());
        assert!(cost(256).is_finite());
    }

    #[test]
    fn a_small_factor_whose_lines_start_within_sectors_is_repacked_for_a_large_product() {
        let (device, all) = (Device::simulator(), <bf16 as Product<bf16>>::VARIANTS);
        let is_largest = |variant: &Variant| matches!(variant.method, Method::Units) && variant.tile == [128, 256];
        let largest = all.iter().position(is_largest).unwrap();
        let repacks = |size| dense_work::<bf16, bf16>(size).plan(&device, all, largest).0.repacks;
        assert_eq!(repacks([16_384, 2056, 4096]), [false, true]);
        assert_eq!(repacks([16_384, 2048, 4096]), [false, false]);
        assert_eq!(repacks([128, 2056, 4096]), [false, false]);
    }

    #[test]
    fn a_repacked_factor_gives_the_same_product() -> crate::Result<()> {
        const SIDE: usize = 24;
        let (device, all) = (Device::simulator(), <bf16 as Product<bf16>>::VARIANTS);
        let number = all.iter().position(|variant| matches!(variant.method, Method::Units)).unwrap();
        let values = device.upload(&Vec::from_iter((0..SIDE * SIDE).map(|at| bf16::from_f32((at % 7) as f32))))?;
        let factor = Matrix::row_major(&values, SIDE, SIDE)?;
        let product = |repacks| -> crate::Result<_> {
            let (mut blas, mut c) = (Blas::with_family(&device, Family::Mma), device.zeros::<bf16>(SIDE * SIDE)?);
            let sides = [factor, factor.transposed()].map(Batch::from);
            let problem = Problem::new([1.0, 0.0], sides, MatrixMut::row_major(&mut c, SIDE, SIDE)?.into());
            let plan = Plan { repacks, ..Plan::in_parts(all, number, &problem.work(), 1) };
            problem.make_by(&mut blas, plan)?;
            Ok((c.to_vec()?, blas.scratch_bytes() > 0))
        };
        let (expected, has_scratch) = product([false; 2])?;
        assert!(!has_scratch);
        assert_eq!(product([true, false])?, (expected.clone(), true));
        assert_eq!(product([false, true])?, (expected, true));
        Ok(())
    }
}
