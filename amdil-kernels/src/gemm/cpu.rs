//! Products on CPUs: packing both operands, and sharing C out among the cores.

use amdil::{Argument, Device, Scalar, SliceMut};

use super::Problem;
use super::variants::Variant;
use crate::{Blas, Factor, Matrix, Output, Result, Triangle};

amdil::include_kernel!("cpu.kernel");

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

pub(super) fn multiply<T: Factor, C: Output<T>>(
    blas: &mut Blas,
    variant: &Variant,
    problem: Problem<T, C>,
) -> Result<()> {
    let ([m, n, k], [rows, columns], device) = (problem.size(), variant.tile, &blas.device);
    let (panels, depth) = ([m.div_ceil(rows), n.div_ceil(columns)], k.next_multiple_of(ROUND));
    let mut packed = blas.packed.slice::<T::Sum>(device, (panels[0] * rows + panels[1] * columns) * depth)?;
    // B is first, so that its vectors are aligned.
    let (mut b, mut a) = packed.split_at_mut(panels[1] * columns * depth)?;
    pack(device, problem.sides[0], rows, &mut a)?;
    pack(device, problem.sides[1], columns, &mut b)?;

    // A second pass would add to sums that have been rounded to a narrower type.
    let passes = if size_of::<C>() < size_of::<T::Sum>() { 1 } else { depth.div_ceil(PASS) };
    let pass = depth.div_ceil(passes.max(1)).next_multiple_of(ROUND).max(ROUND);
    let down = m.div_ceil(BLOCK_ROWS);
    // Enough work-items that no core waits long for the last.
    let across = (12 * device.limits().compute_units as usize).div_ceil(down);
    let share = [panels[0].div_ceil(down), panels[1].div_ceil(across), pass, 0];
    let band = match problem.triangle {
        None => [-(m as i64), n as i64],
        Some(Triangle::Lower) => [-(m as i64), 1],
        Some(Triangle::Upper) => [0, n as i64],
    };
    let Problem { mut c, scales, .. } = problem;
    let [size, wide_share] = [[m, n, depth, c.shape.stride], share].map(|values| values.map(|it| it as u64));
    let arguments = [
        Argument::value(&size),
        Argument::value(&wide_share),
        Argument::value(&band),
        Argument::value(&scales),
        Argument::read(&a),
        Argument::read(&b),
        Argument::write(&mut c.data),
    ];
    variant.kernel([false; 2])?.launch(device, &[down, panels[1].div_ceil(share[1])], &arguments)?;
    Ok(())
}
