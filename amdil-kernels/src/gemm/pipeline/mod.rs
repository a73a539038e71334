//! Products as pipelines: aligned 16-bit ones on Hopper, and all those of 8-bit numbers and of TF32.

use amdil::{Argument, AsSlice, Device, Kernel, Scalar, TileView, TileViewMut, bf16, f8e4m3, f8e5m2, f16};

use super::epilogue::include_products;
use super::plan::Work;
use super::problem::{Launcher, Problem};
use super::variants::{Description, sides_of};
use crate::blas::runs_pipelines;
use crate::error::{Result, require};
use crate::number::Number;
use crate::{Batch, BatchMut, Blas, Factor, Family};

include_products!("../no_epilogue.kernel", "../job.kernel", "../../ring.kernel", "products.kernel");

/// A kernel counts a band of them in 32 bits.
const MOST_TILES: usize = i32::MAX as usize / 16;

/// What a product of 8-bit `T`s can be stored as: `bf16`, `f16` or `f32` for `f8e4m3` and `f8e5m2`, and `i32` for `i8`.
#[diagnostic::on_unimplemented(message = "a product of `{T}`s cannot be stored as `{Self}`")]
pub trait NarrowOutput<T>: NarrowKernels<T> {
    /// The type of the sums, and of α.
    type Sum: Scalar;
}

pub trait NarrowKernels<T>: Scalar {
    /// For small tiles and for large ones.
    const NARROW_KERNELS: [Description; 2];
}

macro_rules! outputs {
    ($($factor:ty => $output:ty, $sum:ty, $kernel:ident<$($generic:ty),*>;)*) => {$(
        impl NarrowKernels<$factor> for $output {
            const NARROW_KERNELS: [Description; 2] = [$kernel::<$($generic,)* false>, $kernel::<$($generic,)* true>];
        }

        impl NarrowOutput<$factor> for $output {
            type Sum = $sum;
        }
    )*};
}

outputs! {
    f8e4m3 => bf16, f32, quarter_pipeline_description<f8e4m3, bf16>;
    f8e4m3 => f16, f32, quarter_pipeline_description<f8e4m3, f16>;
    f8e4m3 => f32, f32, quarter_pipeline_description<f8e4m3, f32>;
    f8e5m2 => bf16, f32, quarter_pipeline_description<f8e5m2, bf16>;
    f8e5m2 => f16, f32, quarter_pipeline_description<f8e5m2, f16>;
    f8e5m2 => f32, f32, quarter_pipeline_description<f8e5m2, f32>;
    i8 => i32, i32, byte_pipeline_description<>;
}

impl Blas {
    /// C = α·A·Bᵀ on 8-bit numbers, where `a` is m × k, `b` is n × k and `c` is m × n.
    ///
    /// Integers wrap. Hopper's matrix units sum 8-bit floats with fewer bits than an `f32` has.
    pub fn gemm_8_bit<T: Scalar, C: NarrowOutput<T>>(
        &mut self,
        alpha: C::Sum,
        a: &TileView<T>,
        b: &TileView<T>,
        c: &mut TileViewMut<C>,
    ) -> Result<()> {
        self.multiply_rows(C::NARROW_KERNELS, alpha, [a, b], c)
    }

    /// The same on `f32`s, of which the factors keep only 11 bits. The rest are cut off, not rounded.
    pub fn gemm_tf32(
        &mut self,
        alpha: f32,
        a: &TileView<f32>,
        b: &TileView<f32>,
        c: &mut TileViewMut<f32>,
    ) -> Result<()> {
        self.multiply_rows([tf32_pipeline_description::<false>, tf32_pipeline_description::<true>], alpha, [a, b], c)
    }

    fn multiply_rows<T: Scalar, C: Scalar>(
        &mut self,
        kernels: [Description; 2],
        alpha: impl Scalar,
        [a, b]: [&TileView<T>; 2],
        c: &mut TileViewMut<C>,
    ) -> Result<()> {
        let ([.., m, k], [.., n, _]) = (a.sizes(), b.sizes());
        require([a.sizes(), b.sizes(), c.sizes()] == [[1, 1, m, k], [1, 1, n, k], [1, 1, m, n]], || {
            format!(
                "expected views of m × k, n × k and m × n, found {:?}, {:?} and {:?}",
                a.sizes(),
                b.sizes(),
                c.sizes()
            )
        })?;
        let is_large = self.family == Family::MatrixUnits;
        let (tile, groups_in_unit) = if is_large { (LARGE_TILE, 1) } else { (SMALL_TILE, 2) };
        let (kernel, tiles) = (kernels[usize::from(is_large)]()?, count_tiles([1, m, n], sides_of(tile)));
        require(tiles <= MOST_TILES, || format!("a {m} × {n} product has too many tiles; split it"))?;
        launch(&self.device, kernel, [tiles, groups_in_unit], [Argument::value(&alpha)], [a, b], c)
    }
}

fn count_tiles([count, m, n]: [usize; 3], [rows, columns]: [usize; 2]) -> usize {
    count * m.div_ceil(rows) * n.div_ceil(columns)
}

/// Launches as many groups as run at once, or one for each tile if those are fewer. The views follow the `first` arguments.
fn launch<const N: usize, T: Scalar, C: Scalar>(
    device: &Device,
    kernel: &Kernel,
    [tiles, groups_in_unit]: [usize; 2],
    first: [Argument; N],
    [a, b]: [&TileView<T>; 2],
    c: &mut TileViewMut<C>,
) -> Result<()> {
    let groups = tiles.min(groups_in_unit * device.limits().compute_units as usize);
    let mut arguments = Vec::from(first);
    arguments.extend([Argument::view(a), Argument::view(b), Argument::view_mut(c)]);
    kernel.launch(device, &[groups * kernel.group()[0] as usize], &arguments)?;
    Ok(())
}

/// Whether a pipeline with this `tile` can make products of 16-bit numbers. They must overwrite all of C, and all three
/// batches must have views.
pub(super) fn suits(device: &Device, work: &Work, tile: [usize; 2]) -> bool {
    let ([m, n, k], [factor, _, result]) = (work.size, work.bytes);
    runs_pipelines(device)
        && work.overwrites
        && work.triangle.is_none()
        && work.sides.iter().all(|side| side.has_whole_vectors(16 / factor))
        && work.results.has_whole_vectors(16 / result)
        && (1..=1 << 30).contains(&k)
        && count_tiles([work.count, m, n], tile) <= MOST_TILES
}

/// Makes products that it [`suits`].
pub(super) fn multiply<T: Factor, C: Number>(launcher: Launcher, problem: Problem<T, C>) -> Result<()> {
    let Launcher { device, fused, variant, part_depth, .. } = launcher;
    let (job, scales, [m, n, _]) = (problem.job(part_depth), problem.all_scales(), problem.size());
    let [a, b] = problem.sides.each_ref().map(|Batch { first, count, apart }| {
        let ([lines, len], count) = (first.shape.lines(), if *apart == 0 { 1 } else { *count });
        TileView::strided(&first.data, [count, lines, len], [*apart, first.shape.stride, 1])
    });
    let BatchMut { mut first, count, apart } = problem.c;
    let (nothing, mut c) = first.data.split_at_mut(0)?;
    let mut c = TileViewMut::strided(&mut c, [count, m, n], [apart, first.shape.stride, 1])?;
    let kernel = fused.kernel(variant.kernel(job.is_along)?, FILES, problem.epilogue.as_ref())?;
    let data = problem.epilogue.and_then(|placed| placed.epilogue.data).unwrap_or(nothing.as_slice());
    let first = [Argument::value(&job), Argument::value(&scales), Argument::read(&data)];
    launch(device, kernel, [count_tiles([count, m, n], variant.tile), 1], first, [&a?, &b?], &mut c)
}
