//! Cholesky factors. A panel of columns is factored a block at a time, and then taken from the rest in one product.
//!
//! Factoring a panel is a chain of short launches, which leave most of a GPU idle. So it *looks ahead* where it can: an
//! urgent queue updates only the next panel and goes on to factor that, while the first queue updates the rest.

use std::ops::Range;

use amdil::{Buffer, DriverKind, SliceMut};

use crate::blas::{aligned_columns, aligned_stride, fits_the_largest_kernels};
use crate::error::{Error, Result};
use crate::{Blas, Family, Float, Layout, Matrix, MatrixMut, Triangle};

amdil::include_kernel!("blocks.kernel", "gpu.kernel", "tall.kernel", "cpu.kernel");

/// With fewer rows the updates are short, and cutting them in two costs more than it gains.
const SMALLEST_AHEAD: usize = 3072;

/// A panel has a block for each so many rows, and from two to eight.
const ROWS_FOR_WIDER_PANEL: usize = 2000;

/// The kernels here.
pub trait CholeskyKernels:
    FactorColumnsGenerics<32, false>
    + FactorColumnsGenerics<32, true>
    + FactorColumnsGenerics<64, false>
    + FactorColumnsGenerics<64, true>
    + SolveBelowGenerics
    + FactorDiagonalGenerics
    + SolveRowsGenerics
    + PlaceDiagonalsGenerics
{
}

impl CholeskyKernels for f32 {}
impl CholeskyKernels for f64 {}

impl Blas {
    /// Replaces the lower triangle of a symmetric positive definite A with the L for which A = L·Lᵀ. The rest of `a` is
    /// not used or changed. For the upper triangle pass `a.transposed()`.
    ///
    /// It waits for the device. If the error is [`Error::NotPositiveDefinite`], the columns before the pivot are
    /// factored and the rest of the triangle is spoiled.
    pub fn cholesky<T: Float>(&mut self, a: &mut MatrixMut<T>) -> Result<()> {
        let n = a.shape.require_square("a Cholesky factorization")?;
        self.require_own(&[a.data.device()])?;
        // A wider panel makes the large products faster, and the small ones within it longer.
        let width = WIDTH * n.div_ceil(ROWS_FOR_WIDER_PANEL).clamp(2, 8);
        let smallest_ahead = self.smallest_ahead();
        let looks_ahead = n >= smallest_ahead && self.can_look_ahead(a);
        let mut urgent = looks_ahead.then(|| self.take_urgent()).transpose()?;
        let mut bad_pivot = self.device.upload(&[u32::MAX])?;
        let (diagonals_len, panel_len) = (n.next_multiple_of(WIDTH) * WIDTH, aligned_stride::<T>(n) * width.min(n));
        // With look-ahead, one panel is written while the one before is still read.
        let room_for = 1 + usize::from(looks_ahead);
        let outcome = self.with_panel(diagonals_len, room_for * panel_len, |blas, diagonals, panels| {
            let mut work =
                Factoring { a: a.reborrow(), diagonals: diagonals.slice_mut(..)?, bad_pivot: &mut bad_pivot };
            for (number, start) in (0..n).step_by(width).enumerate() {
                let (end, first) = (n.min(start + width), number % room_for * panel_len);
                let panel = &mut panels.slice_mut(first..first + panel_len)?;
                work.factor_panel(urgent.as_deref_mut().unwrap_or(blas), start..end, panel)?;
                let mut rest = end;
                if let Some(urgent) = &mut urgent {
                    // Near the end the updates are short again, and this queue makes them whole.
                    rest = if n - end < smallest_ahead / 2 { n } else { n.min(end + width) };
                    work.update(urgent, end..rest, panel, end - start)?;
                }
                work.update(blas, rest..n, panel, end - start)?;
            }
            place_diagonals::<T>(&blas.device, diagonals_len, n as u32, a.shape.steps(), diagonals, &mut a.data)?;
            Ok(())
        });
        self.urgent = urgent.or(self.urgent.take());
        outcome?;
        match bad_pivot.to_vec()?[0] {
            u32::MAX => Ok(()),
            pivot => Err(Error::NotPositiveDefinite { pivot: pivot as usize }),
        }
    }

    /// The fewest rows of a matrix for which it looks ahead.
    fn smallest_ahead(&self) -> usize {
        // The simulator gains nothing, but so it tests the method.
        if self.device.driver_kind() == DriverKind::Simulator { 5 * WIDTH } else { SMALLEST_AHEAD }
    }

    /// Whether an urgent queue can work on `a` beside this one. Of real drivers only CUDA has those, and queues share a buffer
    /// only in unbroken parts.
    fn can_look_ahead<T: Float>(&self, a: &MatrixMut<T>) -> bool {
        let has_urgent_queues = matches!(self.device.driver_kind(), DriverKind::Cuda | DriverKind::Simulator);
        has_urgent_queues && self.family != Family::Cpu && a.shape.layout == Layout::ColumnMajor && !a.data.is_foreign()
    }

    fn take_urgent(&mut self) -> Result<Box<Blas>> {
        match self.urgent.take() {
            Some(urgent) => Ok(urgent),
            None => Ok(Box::new(Blas::with_family(&self.device.new_urgent_queue()?, self.family))),
        }
    }

    /// Replaces B with the X for which A·X = B, where `factor` is what [`cholesky`](Self::cholesky) made of A.
    pub fn cholesky_solve<T: Float>(&mut self, factor: Matrix<T>, b: &mut MatrixMut<T>) -> Result<()> {
        self.trsm(Triangle::Lower, T::UNITY, factor, b)?;
        self.trsm(Triangle::Upper, T::UNITY, factor.transposed(), b)
    }
}

/// A factorization under way. Each step takes the `Blas` in whose queue it goes.
struct Factoring<'a, T: Float> {
    a: MatrixMut<'a, T>,
    /// The factors of the diagonal blocks, which go to `a` at the end.
    diagonals: SliceMut<'a, T>,
    bad_pivot: &'a mut Buffer<u32>,
}

impl<T: Float> Factoring<'_, T> {
    /// Factors these `columns`, and leaves a copy of them in `panel`.
    fn factor_panel(&mut self, blas: &mut Blas, columns: Range<usize>, panel: &mut SliceMut<T>) -> Result<()> {
        let stride = aligned_stride::<T>(self.a.rows());
        for first in columns.clone().step_by(WIDTH) {
            let (block, done) = (first..columns.end.min(first + WIDTH), first - columns.start);
            self.update(blas, block.clone(), panel, done)?;
            self.factor_block(blas, block, &mut panel.slice_mut(done * stride + first..)?)?;
        }
        Ok(())
    }

    fn factor_block(&mut self, blas: &Blas, block: Range<usize>, copy: &mut SliceMut<T>) -> Result<()> {
        let (device, n, steps) = (&blas.device, self.a.rows(), self.a.shape.steps());
        let size = [n - block.start, block.len(), block.start, aligned_stride::<T>(n)].map(|it| it as u32);
        let (below, units) = (n - block.end, device.limits().compute_units as usize);
        let diagonal = &mut self.diagonals.slice_mut(block.start * WIDTH..)?;
        let mut part = self.a.part(block.start..n, block)?;
        // Another queue may be writing the columns after these.
        let (columns, bad) = (&mut part.data.slice_mut(..part.shape.span())?, &mut *self.bad_pivot);
        if blas.family == Family::Cpu {
            factor_diagonal::<T>(device, 1, size, steps, columns, diagonal, bad)?;
            solve_rows::<T>(device, below.div_ceil(CPU_ROWS), size, steps, columns, copy, diagonal)?;
            return Ok(());
        }
        // Each group factors the diagonal block for itself. That is quick while each has a unit, and after that wasteful.
        let solves_apart = below > 64 * units;
        let with_diagonal = if solves_apart { 0 } else { below };
        // AMD's compiler spills registers in a tall group of `f64`s, or if waves rest.
        let is_roomy = fits_the_largest_kernels(device);
        let is_tall = with_diagonal > 32 * units && (is_roomy || size_of::<T>() == 4);
        let factor = match (is_tall, is_roomy) {
            (false, false) => factor_columns::<T, 32, false>,
            (false, true) => factor_columns::<T, 32, true>,
            (true, false) => factor_columns::<T, 64, false>,
            (true, true) => factor_columns::<T, 64, true>,
        };
        let groups = with_diagonal.div_ceil(if is_tall { 64 } else { 32 }).max(1);
        let own_size = [size[1] + with_diagonal as u32, size[1], size[2], size[3]];
        factor(device, groups * SIDE * SIDE, own_size, steps, columns, copy, diagonal, bad)?;
        if solves_apart {
            solve_below::<T>(device, below.next_multiple_of(SOLVED_ROWS), size, steps, columns, copy, diagonal)?;
        }
        Ok(())
    }

    /// Takes from these `columns` the products of the first `count` in `panel`.
    fn update(&mut self, blas: &mut Blas, columns: Range<usize>, panel: &mut SliceMut<T>, count: usize) -> Result<()> {
        let n = self.a.rows();
        let factored = aligned_columns(panel, [n, count])?;
        let [left, right] = [n, columns.end].map(|last| factored.as_matrix().part(columns.start..last, 0..count));
        let mut rest = self.a.part(columns.start..n, columns)?;
        blas.multiply([T::nearest_to(-1.0), T::UNITY], [left?, right?], &mut rest, Some(Triangle::Lower))
    }
}
