//! Products on CPUs: packing the operands, and sharing C out among the cores.

use amdil::{Argument, Device, Scalar, SliceMut};

use super::epilogue::include_products;
use super::gpu::JOINED;
use super::plan::{Plan, Work};
use super::problem::{Launcher, Problem};
use super::variants::{Method, Variant};
use crate::blas::aligned_stride_of;
use crate::number::Number;
use crate::{Factor, Matrix, Result};

include_products!(
    "../no_epilogue.kernel",
    "../job.kernel",
    "results.kernel",
    "panels.kernel",
    "shares.kernel",
    "blocks.kernel"
);

/// What the largest kernel that packs its own blocks declares.
pub const BLOCKS_LDS_BYTES: u64 = 296 << 10;
/// With more rows and more columns than this, packing each factor only once pays for its launches.
const MOST_BY_BLOCKS: usize = 1024;
/// The most sums that go through scratch memory.
const MOST_JOINED: usize = 1 << 20;
/// A work-item that packs its own blocks should use each for this many rows.
const FEWEST_ROWS: usize = 48;

/// The most steps along k in one pass, and the rows of A that go by each panel of B. Smaller figures would suit the
/// nearer caches, but B and C then come from further off more often, which costs more.
const PASS: usize = 512;
const BLOCK_ROWS: usize = 384;

/// Types that can be packed as `S`s.
pub trait PanelKernels<S: Scalar>:
    PackPanelsGenerics<S, 6>
    + PackPanelsGenerics<S, 8>
    + PackPanelsGenerics<S, 12>
    + PackPanelsGenerics<S, 16>
    + PackPanelsGenerics<S, 32>
{
}

impl PanelKernels<f32> for f32 {}
impl PanelKernels<f64> for f64 {}
impl PanelKernels<f32> for amdil::bf16 {}
impl PanelKernels<f32> for amdil::f16 {}

/// The tile of a kernel whose vectors have `bytes`.
pub const fn tile<S>(bytes: usize) -> [usize; 2] {
    [ROWS_BY_32 * bytes / 32, 2 * bytes / size_of::<S>()]
}

fn pack<T: Factor>(device: &Device, side: Matrix<T>, width: usize, to: &mut SliceMut<T::Sum>) -> Result<()> {
    let (size, steps) = (side.shape.size, side.shape.steps());
    // Each work-item reads a few long runs.
    let share = if steps[0] == 1 { [64, 2 * ROUND] } else { [1, 4096] };
    let range = [size[0].div_ceil(width * share[0]), size[1].div_ceil(share[1])];
    let launch = match width {
        6 => pack_panels::<T, T::Sum, 6>,
        8 => pack_panels::<T, T::Sum, 8>,
        12 => pack_panels::<T, T::Sum, 12>,
        16 => pack_panels::<T, T::Sum, 16>,
        _ => pack_panels::<T, T::Sum, 32>,
    };
    launch(device, range, size.map(|it| it as u64), steps, share.map(|it| it as u64), &side.data, to)?;
    Ok(())
}

/// The work-items for each row of blocks.
fn blocks_across(n: usize, sum_bytes: usize) -> usize {
    n.div_ceil(BLOCK_BYTES / sum_bytes)
}

/// The best plan for the variant of this `number`, and its cost. That is 0 for the variant that suits the work best.
pub(super) fn plan(device: &Device, all: &[Variant], number: usize, work: &Work) -> (Plan, f64) {
    let (limits, variant, [m, n, k]) = (device.limits(), &all[number], work.size);
    let items = m.div_ceil(FEWEST_ROWS) * blocks_across(n, work.bytes[1]) * work.count;
    let sums = m * aligned_stride_of(n, work.bytes[1]) * work.count;
    let can_join = limits.group_size as usize >= JOINED && sums <= MOST_JOINED;
    // A part must be long enough to pay for the second launch.
    let parts = if can_join { (limits.compute_units as usize / items).min(k / (16 * BLOCK_DEPTH)).max(1) } else { 1 };
    let plan = Plan::in_parts(all, number, work, parts);
    let suits_blocks = (work.count > 1 || m.min(n) <= MOST_BY_BLOCKS) && work.triangle.is_none();
    let misfit = match variant.method {
        Method::Blocks if plan.is_joined && !can_join => f64::INFINITY,
        Method::Blocks => {
            if suits_blocks {
                0.0
            } else {
                0.5
            }
        }
        _ => 0.25,
    };
    (plan, misfit + variant.tile[0].abs_diff(tile::<f32>(limits.vector_bytes as usize)[0]) as f64)
}

/// Cuts a C of `m` × `n` sums into shares of whole tiles, for so many `cores`.
/// The launch makes `matrices` such Cs: one for each part along k of each product.
fn share_size([m, n]: [usize; 2], sum_bytes: usize, tile: [usize; 2], matrices: usize, cores: usize) -> [usize; 2] {
    let across = blocks_across(n, sum_bytes);
    // There are as few shares as keep the cores equally busy, since each packs all its B again.
    let waste = |down: usize| ((down * across * matrices).div_ceil(cores)) as f64 * (m.div_ceil(down) + 12) as f64;
    let choices = 1..=m.div_ceil(FEWEST_ROWS).min(cores);
    let down = choices.min_by(|&a, &b| waste(a).total_cmp(&waste(b))).unwrap_or(1);
    // The columns are shared evenly too: a whole block beside a narrow one would leave a core idle.
    [m.div_ceil(down).next_multiple_of(tile[0]), n.div_ceil(across).next_multiple_of(tile[1])]
}

pub(super) fn multiply_blocks<T: Factor, C: Number>(launcher: Launcher, problem: Problem<T, C>) -> Result<()> {
    let cores = launcher.device.limits().compute_units as usize;
    multiply_blocks_on(cores, launcher, problem)
}

fn multiply_blocks_on<T: Factor, C: Number>(
    cores: usize,
    launcher: Launcher,
    mut problem: Problem<T, C>,
) -> Result<()> {
    let Launcher { device, tickets, fused, variant, parts, part_depth, .. } = launcher;
    let kernel = fused.kernel(variant.kernel([false; 2])?, FILES, problem.epilogue.as_ref())?;
    let ([m, n, _], count) = (problem.size(), problem.count());
    let size = share_size([m, n], size_of::<T::Sum>(), variant.tile, parts * count, cores);
    let [down, across] = [m.div_ceil(size[0]), n.div_ceil(size[1])];
    let groups = [down * across, parts, count];

    // With more work-items than cores, the driver evens out the load by itself. This also bounds the counts of tickets.
    let each_has_a_core = groups.iter().product::<usize>() <= cores;
    // A user's epilogue might end a work-item before it has drawn all its tickets, and the counts would not be cleared.
    let runs_to_its_end = problem.epilogue.is_none_or(|placed| placed.epilogue.own_text.is_none());
    let by_tickets = down > 1 && part_depth <= BLOCK_DEPTH && each_has_a_core && runs_to_its_end;
    let mut tickets = tickets.slice::<u32>(device, if by_tickets { cores * TICKETS_APART as usize } else { 0 })?;

    let shares = Shares { size: size.map(|side| side as u32), count: [down as u32, across as u32], by_tickets };
    let [a, b] = problem.sides.map(|side| side.first.data);
    let between = [Argument::value(&shares), Argument::write(&mut tickets), Argument::read(&a), Argument::read(&b)];
    problem.launch(device, kernel, groups, &problem.job(part_depth), between)
}

pub(super) fn multiply_panels<T: Factor, C: Number>(launcher: Launcher, mut problem: Problem<T, C>) -> Result<()> {
    let Launcher { device, packed, fused, variant, .. } = launcher;
    let ([m, n, k], [rows, columns]) = (problem.size(), variant.tile);
    let kernel = fused.kernel(variant.kernel([false; 2])?, FILES, problem.epilogue.as_ref())?;
    let (panels, depth) = ([m.div_ceil(rows), n.div_ceil(columns)], k.next_multiple_of(ROUND));
    let mut packed = packed.slice::<T::Sum>(device, (panels[0] * rows + panels[1] * columns) * depth)?;
    // B is first, so that its vectors are aligned.
    let (mut b, mut a) = packed.split_at_mut(panels[1] * columns * depth)?;

    // A second pass would add to sums that have been rounded to a narrower type.
    let passes = if size_of::<C>() < size_of::<T::Sum>() { 1 } else { depth.div_ceil(PASS) };
    let pass = depth.div_ceil(passes.max(1)).next_multiple_of(ROUND).max(ROUND);
    let down = m.div_ceil(BLOCK_ROWS);
    // Enough work-items that no core waits long for the last.
    let across = (12 * device.limits().compute_units as usize).div_ceil(down);
    let share = [panels[0].div_ceil(down), panels[1].div_ceil(across)];
    let (items, share) = (down * panels[1].div_ceil(share[1]), share.map(|it| it as u32));
    for number in 0..problem.count() {
        let sides = [problem.sides[0].matrix(number)?, problem.sides[1].matrix(number)?];
        pack(device, sides[0], rows, &mut a)?;
        pack(device, sides[1], columns, &mut b)?;
        let Problem { scales, triangle, epilogue, .. } = problem;
        let mut one =
            Problem { sides: sides.map(Into::into), c: problem.c.matrix(number)?.into(), scales, triangle, epilogue };
        let between = [Argument::value(&share), Argument::read(&a), Argument::read(&b)];
        one.launch(device, kernel, [items, 1, 1], &one.job(pass), between)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gemm::variants::Product;
    use crate::{Blas, Family, Layout, MatrixMut};

    /// It asks for more cores than the machine may have, so that every share has several helpers and other blocks beside it.
    #[test]
    fn each_share_of_each_part_and_product_has_its_own_tickets() -> Result<()> {
        const CORES: usize = 24;
        let ([m, n, k], [count, parts, part_depth]) = ([100, 257, 3], [2, 2, 2]);
        let device = Device::simulator();
        let variant = <f32 as Product<f32>>::VARIANTS.iter().find(|it| matches!(it.method, Method::Blocks)).unwrap();
        let (a, b) = (device.upload(&vec![1.0f32; m * k])?, device.upload(&vec![1.0f32; n * k])?);
        let sides = [Matrix::row_major(&a, m, k)?.batch(count, 0)?, Matrix::row_major(&b, n, k)?.batch(count, 0)?];
        let mut c = device.zeros::<f32>(count * parts * m * n)?;

        let mut blas = Blas::with_family(&device, Family::Cpu);
        for _ in 0..2 {
            let Blas { device, packed, tickets, fused, .. } = &mut blas;
            let (family, repacks) = (Family::Cpu, [false; 2]);
            let launcher = Launcher { device, family, packed, tickets, fused, variant, parts, part_depth, repacks };
            let each_part = MatrixMut::padded(&mut c, m, n, Layout::RowMajor, n)?.batch(count * parts, m * n)?;
            multiply_blocks_on(CORES, launcher, Problem::new([1.0, 1.0], sides, each_part))?;
        }
        assert_eq!(blas.scratch_bytes(), CORES * 64, "it drew no tickets");
        // Both launches have added each part: the first has two steps, and the second one.
        let expected = [4.0, 2.0, 4.0, 2.0].map(|sum| vec![sum; m * n]).concat();
        assert!(c.to_vec()? == expected);
        Ok(())
    }
}
