//! How long a GPU takes for a product by a plan.
//!
//! A GPU is modelled as so many of an H100's compute units. Times are in nanoseconds. The figures here and in the catalogue
//! were fitted to timings of the variants on 800 to 2,000 random shapes of each type, with the speeds of the largest tiles
//! set from large squares. Those of the family `SquareMma`, of `double_tiles` and of `Mma`'s aligned variants are estimates.

use super::plan::{Plan, Work};
use super::variants::{Method, Variant};
use crate::Layout;
use crate::blas::{SECTOR_BYTES, aligned_stride_of};

/// What one unit takes for a multiply-add, in a kernel that makes 1 TFLOPS on the 132 of an H100.
const MULTIPLY_ADD: f64 = 0.264;
/// A unit's share of the memory's speed, in bytes a nanosecond.
const BANDWIDTH: f64 = 20.4;
/// A product of fewer bytes than this is mostly in the cache, which is so many times faster.
const CACHED_BYTES: f64 = 40e6;
const CACHE_SPEEDUP: f64 = 1.8;
/// The bytes a nanosecond that one unit can take in.
const INTAKE: f64 = 110.0;
/// The GPU's time for a launch, and the host's.
const LAUNCH: f64 = 2400.0;
const HOST_LAUNCH: f64 = 4700.0;
/// What a pipeline's views add to each.
const VIEWS: f64 = 1600.0;
const HOST_VIEWS: f64 = 2300.0;

/// What a variant's own kernel costs.
#[derive(Clone, Copy, Debug)]
pub struct Figures {
    /// Its TFLOPS on an H100, if it never had to start, end or wait.
    speed: f64,
    /// The steps along k that starting and ending a tile are worth.
    overhead: f64,
    /// The least that a group takes from one barrier to the next, since it waits for its loads.
    latency: f64,
    /// The groups that a unit runs at once.
    residents: usize,
}

impl Figures {
    pub const fn new([speed, overhead, latency, residents]: [usize; 4]) -> Figures {
        Figures { speed: speed as f64, overhead: overhead as f64, latency: latency as f64, residents }
    }
}

/// The time of two things that overlap, but not wholly. If they are equal it is a fifth more than either.
fn overlapped(first: f64, second: f64) -> f64 {
    (first.powi(4) + second.powi(4)).sqrt().sqrt()
}

/// A `work` by a `plan` for its `variant`, on a GPU with so many `units`.
pub struct Estimate<'a> {
    pub work: &'a Work,
    pub variant: &'a Variant,
    pub plan: Plan,
    pub units: usize,
}

impl Estimate<'_> {
    pub fn time(&self) -> f64 {
        let Estimate { work, variant, plan, .. } = *self;
        let ([m, n, k], count) = (work.size.map(|side| side as f64), work.count as f64);
        let [factor, sum, result] = work.bytes.map(|bytes| bytes as f64);
        let moving = |bytes: f64| bytes / (BANDWIDTH * self.units as f64);
        let elements = |side: usize| [m, n][side] * k * if work.sides[side].apart == 0 { 1.0 } else { count };

        let bytes = (elements(0) + elements(1)) * factor + count * m * n * result;
        let memory = moving(bytes) / if bytes < CACHED_BYTES { CACHE_SPEEDUP } else { 1.0 };
        let (mut time, mut launches) = (overlapped(self.busiest_unit(), memory), 1.0);
        for side in (0..2).filter(|&side| self.packs(side)) {
            let packed = if matches!(variant.method, Method::Lanes) { sum } else { factor };
            time += moving(elements(side) * (factor + packed));
            launches += 1.0;
        }
        if plan.is_joined {
            // The sums were written just now, so most are in the cache.
            time += moving(2.0 * plan.parts as f64 * count * m * n * sum) / CACHE_SPEEDUP;
            launches += 1.0;
        }
        let [views, host_views] =
            if matches!(variant.method, Method::Pipeline) { [VIEWS, HOST_VIEWS] } else { [0.0; 2] };
        let (on_gpu, on_host) = (time + launches * LAUNCH + views, launches * HOST_LAUNCH + host_views);
        // Among plans that the host holds back alike, the one that leaves the GPU most time is best.
        on_gpu.max(on_host) + on_gpu / 64.0
    }

    fn packs(&self, side: usize) -> bool {
        self.plan.repacks[side] || !self.work.reads_in_place(self.variant, side)
    }

    /// The time of the unit that has the most groups. Those that it runs at once share its arithmetic, and wait together.
    fn busiest_unit(&self) -> f64 {
        let Estimate { work, variant, plan, units } = *self;
        let Figures { speed, overhead, latency, residents } = variant.figures;
        let groups = variant.groups([work.size[0], work.size[1]], work.triangle) * work.count * plan.parts;
        let own = groups.div_ceil(units);

        let step = (variant.tile[0] * variant.tile[1]) as f64 * MULTIPLY_ADD / speed;
        let busy = plan.part_depth as f64 * overlapped(step, self.loading_step())
            + step * overhead * self.slowness_of_ending();
        let waiting = (plan.part_depth / variant.depth + 2) as f64 * latency;
        let round = |groups: usize| if groups == 0 { 0.0 } else { overlapped(groups as f64 * busy, waiting) };
        (own / residents) as f64 * round(residents) + round(own % residents)
    }

    /// What a group takes to load one step along k. Only matrix units on 16-bit numbers are fast enough for that to count.
    fn loading_step(&self) -> f64 {
        if !self.has_fast_units() {
            return 0.0;
        }
        let loading = |side: usize| {
            let (shape, bytes) = (self.work.sides[side].shape, self.work.bytes[0]);
            let (stride, is_across) = match self.packs(side) {
                true => (aligned_stride_of(shape.size[0], bytes), true),
                false => (shape.stride, shape.layout == Layout::ColumnMajor),
            };
            let slowness = match stride * bytes {
                // Every group then asks for the same few lines of the cache.
                ..64 if is_across => 3.3,
                stride if stride.is_multiple_of(128) => 1.0,
                stride if stride.is_multiple_of(SECTOR_BYTES) => 1.4,
                _ => 2.0,
            };
            (self.variant.tile[side] * bytes) as f64 * slowness / INTAKE
        };
        loading(0) + loading(1)
    }

    fn has_fast_units(&self) -> bool {
        self.work.bytes[0] == 2 && matches!(self.variant.method, Method::Units | Method::Pipeline)
    }

    /// How many times its usual overhead a tile has, by what it stores.
    fn slowness_of_ending(&self) -> f64 {
        let (results, [factor, _, result]) = (self.work.results, self.work.bytes);
        let is_aligned_to = |bytes: usize| results.starts_lines_at(bytes / result);
        match self.variant.method {
            // Sums are twice as wide as their factors.
            _ if self.plan.is_joined && self.has_fast_units() => 1.8,
            _ if self.plan.is_joined => 1.0,
            Method::Pipeline if !is_aligned_to(SECTOR_BYTES) => 1.3,
            // These store neighbours together, however C lies.
            Method::Direct => 1.0,
            _ if factor == 8 || is_aligned_to(16) => 1.0,
            method if factor == 4 || matches!(method, Method::Lanes) => 2.7,
            _ => 1.7,
        }
    }
}
