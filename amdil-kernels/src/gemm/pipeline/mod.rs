//! Products as pipelines: the large 16-bit ones on Hopper, and all those of 8-bit numbers and of TF32.

use amdil::{Argument, AsSlice, Device, Kernel, Scalar, TileView, TileViewMut, bf16, f8e4m3, f8e5m2, f16};

use super::epilogue::include_products;
use super::problem::{Launcher, Problem};
use super::variants::Description;
use crate::blas::runs_pipelines;
use crate::error::{Result, require};
use crate::number::Number;
use crate::{Blas, Factor, Family, Layout};

include_products!("../no_epilogue.kernel", "../job.kernel", "../../ring.kernel", "products.kernel");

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
        let tile = if is_large { LARGE_TILE } else { SMALL_TILE };
        launch(&self.device, kernels[usize::from(is_large)]()?, tile, [Argument::value(&alpha)], [a, b], c)
    }
}

/// Launches as many groups as run at once, or one for each tile if those are fewer. The views follow the `first` arguments.
fn launch<const N: usize, T: Scalar, C: Scalar>(
    device: &Device,
    kernel: &Kernel,
    [rows, columns]: [usize; 2],
    first: [Argument; N],
    [a, b]: [&TileView<T>; 2],
    c: &mut TileViewMut<C>,
) -> Result<()> {
    let [.., m, n] = c.sizes();
    let tiles = m.div_ceil(rows) * n.div_ceil(columns);
    require(tiles <= i32::MAX as usize / 16, || format!("a {m} × {n} product has too many tiles; split it"))?;
    let groups_in_unit = if [rows, columns] == LARGE_TILE { 1 } else { 2 };
    let groups = tiles.min(groups_in_unit * device.limits().compute_units as usize);
    let mut arguments = Vec::from(first);
    arguments.extend([Argument::view(a), Argument::view(b), Argument::view_mut(c)]);
    kernel.launch(device, &[groups * kernel.group()[0] as usize], &arguments)?;
    Ok(())
}

/// Makes a product of 16-bit numbers, and says whether it could. It must be a single one that overwrites all of C, and all
/// three matrices must have views.
pub(super) fn multiply<T: Factor, C: Number>(launcher: &mut Launcher, problem: &mut Problem<T, C>) -> Result<bool> {
    let is_plain = problem.c.count == 1 && problem.triangle.is_none() && problem.scales[1] == Number::NOUGHT;
    if !runs_pipelines(launcher.device) || !is_plain {
        return Ok(false);
    }
    let (job, scales) = (problem.job(launcher.part_depth), problem.all_scales());
    let (sides, shape) = (problem.sides.map(|side| side.first), problem.c.first.shape);
    let (nothing, mut c) = problem.c.first.data.split_at_mut(0)?;
    let [a, b] = sides.each_ref().map(|side| TileView::strided(&side.data, side.shape.lines(), [side.shape.stride, 1]));
    let (Ok(a), Ok(b), Ok(mut c)) = (a, b, TileViewMut::strided(&mut c, shape.size, [shape.stride, 1])) else {
        return Ok(false);
    };
    let plain = launcher.variant.kernel(sides.map(|side| side.shape.layout == Layout::RowMajor))?;
    let kernel = launcher.fused.kernel(plain, FILES, problem.epilogue.as_ref())?;
    let data = problem.epilogue.and_then(|placed| placed.epilogue.data).unwrap_or(nothing.as_slice());
    let first = [Argument::value(&job), Argument::value(&scales), Argument::read(&data)];
    launch(launcher.device, kernel, LARGE_TILE, first, [&a, &b], &mut c).map(|()| true)
}
