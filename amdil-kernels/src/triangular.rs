//! Solving with a triangular matrix. It is halved until a block is left, so that nearly all of the work is products.

use std::ops::Range;

use amdil::Slice;

use crate::blas::{aligned_columns, aligned_stride};
use crate::error::{Result, require};
use crate::matrix::Shape;
use crate::{Blas, Float, Matrix, MatrixMut, Triangle};

amdil::include_kernel!("triangular.kernel");

/// The kernels here.
pub trait SolveKernels: GatherDiagonalsGenerics + SolveBlockGenerics {}

impl SolveKernels for f32 {}
impl SolveKernels for f64 {}

struct Solve<'a, T: Float> {
    blas: &'a mut Blas,
    triangle: Triangle,
    a: Matrix<'a, T>,
    blocks: Slice<'a, T>,
    b: MatrixMut<'a, T>,
    /// A copy of the rows solved so far, since a product cannot read the buffer that it writes.
    solved: MatrixMut<'a, T>,
}

impl Blas {
    /// Replaces B with the X for which A·X = α·B, where A is one triangle of `a`. The rest of `a` is not read, nor with
    /// an α of 0 is `b`. A zero on the diagonal gives infinities or NaNs.
    ///
    /// For X·A = α·B, transpose `triangle`, `a` and `b`.
    pub fn trsm<T: Float>(&mut self, triangle: Triangle, alpha: T, a: Matrix<T>, b: &mut MatrixMut<T>) -> Result<()> {
        let (n, columns) = (a.shape.require_square("a triangular solve")?, b.columns());
        require(b.rows() == n, || format!("a {} matrix cannot solve for a {}", a.shape, b.shape))?;
        self.require_own(&[a.data.device(), b.data.device()])?;
        if alpha == T::NOUGHT || b.shape.is_empty() {
            let nothing = |rows| Matrix::padded(&a.data, rows, 0, crate::Layout::RowMajor, 0);
            return self.multiply([T::NOUGHT; 2], [nothing(n)?, nothing(columns)?], b, None);
        }
        self.with_panel(n.next_multiple_of(BLOCK) * BLOCK, aligned_stride::<T>(columns) * n, |blas, blocks, solved| {
            let [first, down, across, _] = place(triangle, a.shape, 0);
            let place = if triangle == Triangle::Lower {
                [first, down, across, 0]
            } else {
                [first + (n as i64 - 1) * across, down, -across, 0]
            };
            gather_diagonals::<T>(&blas.device, blocks.len(), n as u32, place, &a.data, blocks)?;
            let (blocks, solved) = (blocks.slice(..)?, aligned_columns(solved, [columns, n])?.transposed());
            Solve { blas, triangle, a, blocks, b: b.reborrow(), solved }.solve(0..n, alpha)
        })
    }
}

/// The index of the row that is solved after `earlier` others, the step to the next such row, and that along a row.
fn place(triangle: Triangle, shape: Shape, earlier: usize) -> [i64; 4] {
    let [down, across] = shape.steps().map(|step| step as i64);
    match triangle {
        Triangle::Lower => [earlier as i64 * down, down, across, 0],
        Triangle::Upper => [(shape.size[0] - 1 - earlier) as i64 * down, -down, across, 0],
    }
}

impl<T: Float> Solve<'_, T> {
    /// Solves the rows that have these `turns`.
    fn solve(&mut self, turns: Range<usize>, alpha: T) -> Result<()> {
        let (n, columns) = (self.b.rows(), self.b.columns());
        if turns.len() <= BLOCK {
            let [in_b, in_solved] = [&self.b, &self.solved].map(|it| place(self.triangle, it.shape, turns.start));
            let (block, rows) = (self.blocks.slice(turns.start * BLOCK..)?, turns.len() as u32);
            let (b, solved) = (&mut self.b.data, &mut self.solved.data);
            solve_block::<T>(&self.blas.device, columns, rows, alpha, in_b, in_solved, &block, b, solved)?;
            return Ok(());
        }
        let middle = turns.start + turns.len().next_power_of_two() / 2;
        self.solve(turns.start..middle, alpha)?;
        let [done, rest] = [turns.start..middle, middle..turns.end]
            .map(|turns| if self.triangle == Triangle::Lower { turns } else { n - turns.end..n - turns.start });
        let solved = self.solved.as_matrix().part(done.clone(), 0..columns)?;
        let sides = [self.a.part(rest.clone(), done)?, solved.transposed()];
        self.blas.multiply([T::nearest_to(-1.0), alpha], sides, &mut self.b.part(rest, 0..columns)?, None)?;
        self.solve(middle..turns.end, T::UNITY)
    }
}
