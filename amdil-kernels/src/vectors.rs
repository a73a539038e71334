//! AXPY, sums, dot products and GEMV.

use amdil::{AsSlice, AsSliceMut, Slice, SliceMut};

use crate::blas::is_aligned;
use crate::error::{Result, require};
use crate::{Blas, Family, Float, Layout, Matrix};

amdil::include_kernel!("vectors.kernel");

/// The kernels here, for one family of devices.
pub trait VectorKernels<const ON_CPU: bool>:
    AxpyGenerics<ON_CPU>
    + TotalGenerics<ON_CPU, false>
    + TotalGenerics<ON_CPU, true>
    + SumAlongGenerics<ON_CPU, false>
    + SumAlongGenerics<ON_CPU, true>
    + SumAcrossGenerics<ON_CPU>
    + AddPiecesGenerics
{
}

impl VectorKernels<false> for f32 {}
impl VectorKernels<true> for f32 {}
impl VectorKernels<false> for f64 {}
impl VectorKernels<true> for f64 {}

const WAVE: usize = 32;
/// One work-item adds up an element's pieces, so there must be few.
const MOST_PIECES: usize = 512;

impl Blas {
    /// y = α·x + y, rounded once. If α is 0, `x` is not read.
    pub fn axpy<T: Float>(&mut self, alpha: T, x: &impl AsSlice<T>, y: &mut impl AsSliceMut<T>) -> Result<()> {
        let (x, mut y) = (x.as_slice(), y.as_slice_mut());
        self.require_alike(x, y.as_slice())?;
        if alpha == T::NOUGHT {
            return Ok(());
        }
        let groups = x.len().div_ceil(GROUP_VECTORS * self.lanes::<T>());
        let is_aligned = [x, y.as_slice()].into_iter().all(|data| is_aligned(data, 0, self.lanes::<T>()));
        match self.family {
            Family::Cpu => axpy::<T, true>(&self.device, groups, alpha, is_aligned, &x, &mut y),
            _ => axpy::<T, false>(&self.device, groups * GROUP_VECTORS, alpha, is_aligned, &x, &mut y),
        }?;
        Ok(())
    }

    /// The sum of `x`. It adds in an order that only the device and the length decide.
    pub fn sum<T: Float>(&mut self, x: &impl AsSlice<T>) -> Result<T> {
        self.require_own(&[x.as_slice().device()])?;
        self.total(x.as_slice(), None)
    }

    /// The sum of the products of `x` and `y`, added as [`sum`](Self::sum) does.
    pub fn dot<T: Float>(&mut self, x: &impl AsSlice<T>, y: &impl AsSlice<T>) -> Result<T> {
        self.require_alike(x.as_slice(), y.as_slice())?;
        self.total(x.as_slice(), Some(y.as_slice()))
    }

    /// y = α·A·x + β·y. If α is 0, `a` and `x` are not read; if β is 0, `y` is not.
    pub fn gemv<T: Float>(
        &mut self,
        alpha: T,
        a: Matrix<T>,
        x: &impl AsSlice<T>,
        beta: T,
        y: &mut impl AsSliceMut<T>,
    ) -> Result<()> {
        let (x, mut y, [rows, columns]) = (x.as_slice(), y.as_slice_mut(), a.shape.size);
        require([y.len(), x.len()] == a.shape.size, || {
            format!("a {} matrix takes {columns} elements to {rows}, not {} to {}", a.shape, x.len(), y.len())
        })?;
        self.require_own(&[a.data.device(), x.device(), y.device()])?;
        let device = self.device.clone();
        let (alpha, sums, stride) = match a.shape.layout {
            _ if alpha == T::NOUGHT || a.shape.is_empty() => (T::NOUGHT, self.packed.slice(&device, 0)?, rows),
            Layout::RowMajor => (alpha, self.sum_along(a, x)?, rows),
            Layout::ColumnMajor => {
                let stride = rows.next_multiple_of(self.lanes::<T>());
                (alpha, self.sum_across(a, x)?, stride)
            }
        };
        add_pieces::<T>(&device, rows, stride as u64, [alpha, beta], &sums, &mut y)?;
        Ok(())
    }

    fn require_alike<T: Float>(&self, x: Slice<T>, y: Slice<T>) -> Result<()> {
        require(x.len() == y.len(), || format!("the vectors have {} and {} elements", x.len(), y.len()))?;
        self.require_own(&[x.device(), y.device()])
    }

    fn lanes<T>(&self) -> usize {
        (if self.family == Family::Cpu { CPU_VECTOR } else { GPU_VECTOR }) / size_of::<T>()
    }

    fn group(&self) -> usize {
        if self.family == Family::Cpu { 1 } else { GROUP_VECTORS }
    }

    /// How many work-items keep the memory busy.
    fn saturating_items(&self) -> usize {
        self.device.limits().compute_units as usize * if self.family == Family::Cpu { 8 } else { 1024 }
    }

    fn total<T: Float>(&mut self, x: Slice<T>, weights: Option<Slice<T>>) -> Result<T> {
        // Rounding errors grow with the terms that one lane adds up.
        const MOST_ROUNDS: usize = 512;
        let (is_cpu, group) = (self.family == Family::Cpu, self.group());
        let rounds = x.len().div_ceil(TERMS * self.saturating_items()).clamp(1, MOST_ROUNDS);
        let (round, piece) = (TERMS * group, rounds * TERMS * group);
        let groups = x.len().div_ceil(piece);
        // A core has a run of its own, and a GPU's groups go through memory side by side.
        let walk = if is_cpu { [piece, piece, round, 0] } else { [round, x.len(), groups * round, 0] };
        let mut sums = self.packed.slice(&self.device, groups)?;
        let launch = match (is_cpu, weights.is_some()) {
            (true, true) => total::<T, true, true>,
            (true, false) => total::<T, true, false>,
            (false, true) => total::<T, false, true>,
            (false, false) => total::<T, false, false>,
        };
        launch(&self.device, groups * group, walk.map(|it| it as u64), &x, &weights.unwrap_or(x), &mut sums)?;
        Ok(T::nearest_to(sums.to_vec()?.into_iter().fold(0.0, |sum, piece| sum + piece.into())))
    }

    /// The sums of pieces of the rows of `a`.
    fn sum_along<T: Float>(&mut self, a: Matrix<T>, x: Slice<T>) -> Result<SliceMut<'_, T>> {
        let ([lines, len], lanes, is_cpu) = (a.shape.lines(), self.lanes::<T>(), self.family == Family::Cpu);
        let team = if is_cpu || len < WAVE { 1 } else { WAVE };
        let pieces = self.saturating_items().div_ceil(team * lines).min(MOST_PIECES);
        let piece = len.div_ceil(pieces).next_multiple_of(IN_FLIGHT * team * lanes);
        let (size, teams) = ([lines, len, a.shape.stride, piece].map(|it| it as u64), lines * len.div_ceil(piece));
        let range = (teams * team).next_multiple_of(self.group());
        let is_aligned = is_aligned(a.data, a.shape.stride, lanes) && is_aligned(x, 0, lanes);
        let mut sums = self.packed.slice(&self.device, teams)?;
        let launch = match team {
            _ if is_cpu => sum_along::<T, true, false>,
            1 => sum_along::<T, false, false>,
            _ => sum_along::<T, false, true>,
        };
        launch(&self.device, range, size, is_aligned, &a.data, &x, &mut sums)?;
        Ok(sums)
    }

    /// The sums of pieces of the columns of `a`.
    fn sum_across<T: Float>(&mut self, a: Matrix<T>, x: Slice<T>) -> Result<SliceMut<'_, T>> {
        // A CPU goes over a piece once for each vector, and its prefetchers follow only so many lines.
        const CPU_LINES: usize = 16;
        let ([lines, len], lanes, is_cpu) = (a.shape.lines(), self.lanes::<T>(), self.family == Family::Cpu);
        let vectors = len.div_ceil(lanes);
        let pieces = if is_cpu { lines / CPU_LINES } else { self.saturating_items() / vectors };
        let piece = lines.div_ceil(pieces.clamp(1, MOST_PIECES)).next_multiple_of(4 * IN_FLIGHT);
        let (size, range) = ([lines, len, a.shape.stride, piece].map(|it| it as u64), [vectors, lines.div_ceil(piece)]);
        let mut sums = self.packed.slice(&self.device, range[0] * range[1] * lanes)?;
        let launch = if is_cpu { sum_across::<T, true> } else { sum_across::<T, false> };
        launch(&self.device, range, size, is_aligned(a.data, a.shape.stride, lanes), &a.data, &x, &mut sums)?;
        Ok(sums)
    }
}
