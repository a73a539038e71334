//! Matrix products: their rules, and bringing each to the one form that the kernels take.

mod catalogue;
mod cost;
mod cpu;
mod epilogue;
mod gpu;
mod pipeline;
mod plan;
mod problem;
mod tuning;
mod variants;

pub use cpu::PanelKernels;
pub(crate) use epilogue::Fused;
use epilogue::Placed;
pub use epilogue::{Activation, Epilogue};
pub use pipeline::NarrowOutput;
use problem::Problem;
pub(crate) use tuning::Choices;
pub use variants::Product;

use crate::error::{Result, require};
use crate::number::Number;
use crate::{Batch, BatchMut, Blas, Factor, Layout, Matrix, MatrixMut, Output, Triangle};

/// A C with a longer side is made in parts, so that a launch's groups and vectors can be counted in 32 bits.
const LONGEST_SIDE: usize = 1 << 22;

impl Blas {
    /// C = α·A·B + β·C. If α is 0, `a` and `b` are not read; if β is 0, `c` is not, so a NaN there does no harm.
    ///
    /// 16-bit factors are summed in `f32`, and `c` holds either type. For Aᵀ pass `a.transposed()`.
    pub fn gemm<T: Factor, C: Output<T>>(
        &mut self,
        alpha: T::Sum,
        a: Matrix<T>,
        b: Matrix<T>,
        beta: T::Sum,
        c: &mut MatrixMut<C>,
    ) -> Result<()> {
        self.gemm_batch(alpha, a.into(), b.into(), beta, &mut c.reborrow().into())
    }

    /// The same, with an `epilogue` on each element.
    pub fn gemm_with<T: Factor, C: Output<T>>(
        &mut self,
        epilogue: Epilogue<C>,
        alpha: T::Sum,
        a: Matrix<T>,
        b: Matrix<T>,
        beta: T::Sum,
        c: &mut MatrixMut<C>,
    ) -> Result<()> {
        self.gemm_batch_with(epilogue, alpha, a.into(), b.into(), beta, &mut c.reborrow().into())
    }

    /// [`gemm`](Self::gemm) on each matrix of three batches that have as many.
    pub fn gemm_batch<T: Factor, C: Output<T>>(
        &mut self,
        alpha: T::Sum,
        a: Batch<T>,
        b: Batch<T>,
        beta: T::Sum,
        c: &mut BatchMut<C>,
    ) -> Result<()> {
        self.solve(Problem::new([alpha, beta], [a, b.transposed()], c.reborrow()))
    }

    /// The same, with one `epilogue` for them all.
    pub fn gemm_batch_with<T: Factor, C: Output<T>>(
        &mut self,
        epilogue: Epilogue<C>,
        alpha: T::Sum,
        a: Batch<T>,
        b: Batch<T>,
        beta: T::Sum,
        c: &mut BatchMut<C>,
    ) -> Result<()> {
        epilogue.require_fits(c.first.columns())?;
        self.require_own(epilogue.data.as_ref().map(|data| data.device()).as_slice())?;
        let epilogue = Some(Placed { epilogue, is_transposed: false, origin: [0; 2] });
        self.solve(Problem { epilogue, ..Problem::new([alpha, beta], [a, b.transposed()], c.reborrow()) })
    }

    /// C = α·A·Aᵀ + β·C on one triangle of C, by the rules of [`gemm`](Self::gemm). The rest is neither read nor
    /// written.
    pub fn syrk<T: Factor, C: Output<T>>(
        &mut self,
        triangle: Triangle,
        alpha: T::Sum,
        a: Matrix<T>,
        beta: T::Sum,
        c: &mut MatrixMut<C>,
    ) -> Result<()> {
        self.multiply([alpha, beta], [a, a], c, Some(triangle))
    }

    /// C = α·A·Bᵀ + β·C for the `sides` A and B.
    pub(crate) fn multiply<T: Factor, C: Output<T>>(
        &mut self,
        scales: [T::Sum; 2],
        sides: [Matrix<T>; 2],
        c: &mut MatrixMut<C>,
        triangle: Option<Triangle>,
    ) -> Result<()> {
        self.solve(Problem { triangle, ..Problem::new(scales, sides.map(Batch::from), c.reborrow().into()) })
    }

    /// Checks `whole`, and makes it.
    fn solve<T: Factor, C: Output<T>>(&mut self, mut whole: Problem<T, C>) -> Result<()> {
        let ([a, b], c) = (whole.sides.map(|side| side.first), &whole.c.first);
        require(a.columns() == b.columns(), || {
            format!("cannot multiply a {} matrix by a {}", a.shape, b.transposed().shape)
        })?;
        require([a.rows(), b.rows()] == c.shape.size, || {
            format!("the product is {} × {}, and C is {}", a.rows(), b.rows(), c.shape)
        })?;
        let counts = [whole.sides[0].count, whole.sides[1].count, whole.c.count];
        require(counts == [counts[0]; 3], || format!("the batches of A, B and C have {counts:?} matrices"))?;
        self.require_own(&[a.data.device(), b.data.device(), c.data.device()])?;
        if c.shape.layout == Layout::ColumnMajor {
            whole = whole.transposed();
        }
        let ([m, n, k], [alpha, beta]) = (whole.size(), whole.scales);
        let k = if alpha == Number::NOUGHT { 0 } else { k };
        if counts[0] == 0 || (k == 0 && beta == Number::UNITY && whole.epilogue.is_none()) {
            return Ok(());
        }
        let scales = [if k == 0 { Number::NOUGHT } else { alpha }, beta];
        // No square matrix that fits in memory is split, so a triangle stays where it is.
        let parts = |len: usize| (0..len).step_by(LONGEST_SIDE).map(move |first| first..len.min(first + LONGEST_SIDE));
        for (rows, columns) in parts(m).flat_map(|rows| parts(n).map(move |columns| (rows.clone(), columns))) {
            let origin = [rows.start as u32, columns.start as u32];
            let part = Problem {
                sides: [whole.sides[0].part(rows.clone(), 0..k)?, whole.sides[1].part(columns.clone(), 0..k)?],
                c: whole.c.part(rows, columns)?,
                scales,
                triangle: whole.triangle,
                epilogue: whole.epilogue.map(|placed| Placed { origin, ..placed }),
            };
            part.make(self)?;
        }
        Ok(())
    }
}
