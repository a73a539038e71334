//! Matrix products: their rules, and bringing each to the one form that the kernels take.

mod cpu;
mod gpu;
mod pipeline;
mod tuning;
mod variants;

pub use cpu::PanelKernels;
pub use pipeline::NarrowOutput;
pub(crate) use tuning::Choices;
pub use variants::Product;
use variants::Variant;

use crate::error::{Result, require};
use crate::number::Number;
use crate::{Blas, Factor, Family, Layout, Matrix, MatrixMut, Output, Triangle};

/// A C with a longer side is made in parts, so that a launch's groups and vectors can be counted in 32 bits.
const LONGEST_SIDE: usize = 1 << 22;
/// A packed copy is padded to whole tiles, which makes that of a thin factor many times its size. So a product with a
/// side below `THIN_SIDE` is made in parts of `THIN_DEPTH` along k.
const THIN_SIDE: usize = 64;
const THIN_DEPTH: usize = 8192;

/// C = α·A·B + β·C, where C is row-major.
struct Problem<'a, T: Factor, C: Number> {
    /// A and Bᵀ, which both have k columns.
    sides: [Matrix<'a, T>; 2],
    c: MatrixMut<'a, C>,
    scales: [T::Sum; 2],
    /// Set if the rest of C must be left alone.
    triangle: Option<Triangle>,
}

impl<T: Factor, C: Output<T>> Problem<'_, T, C> {
    fn size(&self) -> [usize; 3] {
        [self.c.rows(), self.c.columns(), self.sides[0].columns()]
    }

    fn run(mut self, blas: &mut Blas, variant: &Variant) -> Result<()> {
        if variant.family == Family::Cpu {
            cpu::multiply(blas, variant, self)
        } else if pipeline::multiply(&blas.device, variant.pipelines, &mut self)? {
            Ok(())
        } else {
            gpu::multiply(blas, variant, self)
        }
    }
}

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
        require(a.columns() == b.rows(), || format!("cannot multiply a {} matrix by a {}", a.shape, b.shape))?;
        self.multiply([alpha, beta], [a, b.transposed()], c, None)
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
        [alpha, beta]: [T::Sum; 2],
        sides: [Matrix<T>; 2],
        c: &mut MatrixMut<C>,
        triangle: Option<Triangle>,
    ) -> Result<()> {
        let [m, n] = sides.map(|side| side.rows());
        require([m, n] == c.shape.size, || format!("the product is {m} × {n}, and C is {}", c.shape))?;
        self.require_own(&[sides[0].data.device(), sides[1].data.device(), c.data.device()])?;
        if c.shape.layout == Layout::ColumnMajor {
            let triangle = triangle.map(Triangle::transposed);
            return self.multiply([alpha, beta], [sides[1], sides[0]], &mut c.reborrow().transposed(), triangle);
        }
        let k = if alpha == Number::NOUGHT { 0 } else { sides[0].columns() };
        if k == 0 && beta == Number::UNITY {
            return Ok(());
        }
        // A second part would add to sums that have been rounded to a narrower type.
        let depth = if m.min(n) < THIN_SIDE && size_of::<C>() == size_of::<T::Sum>() { THIN_DEPTH } else { k.max(1) };
        // No square matrix that fits in memory is split, so a triangle stays where it is.
        let parts = |len: usize| (0..len).step_by(LONGEST_SIDE).map(move |first| first..len.min(first + LONGEST_SIDE));
        for (rows, columns) in parts(m).flat_map(|rows| parts(n).map(move |columns| (rows.clone(), columns))) {
            for first in (0..k.max(1)).step_by(depth) {
                let steps = first..k.min(first + depth);
                let sides = [sides[0].part(rows.clone(), steps.clone())?, sides[1].part(columns.clone(), steps)?];
                let scales =
                    [if k == 0 { Number::NOUGHT } else { alpha }, if first == 0 { beta } else { Number::UNITY }];
                let problem = Problem { sides, c: c.part(rows.clone(), columns.clone())?, scales, triangle };
                let variant = self.variant::<T, C>(problem.size(), triangle);
                problem.run(self, variant)?;
            }
        }
        Ok(())
    }
}
