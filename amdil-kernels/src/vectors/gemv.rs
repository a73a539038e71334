//! A matrix times a vector. One launch sums pieces of the matrix, and another adds those up.

use amdil::{AsSlice, AsSliceMut, Scalar, Slice, SliceMut};

use super::*;
use crate::blas::{Scratch, is_aligned};
use crate::number::Number;
use crate::{Factor, Layout, Matrix, Output};

/// Types whose lines can be summed as `S`s.
pub trait GemvKernels<S: Scalar>:
    SumAlongGenerics<S, false, false>
    + SumAlongGenerics<S, false, true>
    + SumAlongGenerics<S, true, false>
    + SumAcrossGenerics<S, false>
    + SumAcrossGenerics<S, true>
    + GatherGenerics
{
}

impl GemvKernels<f32> for f32 {}
impl GemvKernels<f64> for f64 {}
impl GemvKernels<f32> for amdil::bf16 {}
impl GemvKernels<f32> for amdil::f16 {}

/// Types that sums of `S`s can be stored as.
pub trait GemvResult<S: Scalar>: AddPiecesGenerics<S> {}

impl<S: Scalar, C: AddPiecesGenerics<S>> GemvResult<S> for C {}

const WAVE: usize = 32;
/// One work-item adds up an element's pieces, so there must be few.
const MOST_PIECES: usize = 512;
/// A piece of a row with more rounds than this would add up so many blocks that it lost accuracy.
const MOST_ROUNDS: usize = 4096;
/// With a smaller matrix than this, a GPU's product of one launch ends sooner than these two launches.
const FEWEST_BYTES: usize = 8 << 20;

impl Blas {
    /// y = α·A·x + β·y. If α is 0, `a` and `x` are not read; if β is 0, `y` is not.
    pub fn gemv<T: Float>(
        &mut self,
        alpha: T,
        a: Matrix<T>,
        x: &impl AsSlice<T>,
        beta: T,
        y: &mut impl AsSliceMut<T>,
    ) -> Result<()> {
        self.gemv_strided(alpha, a, Vector::new(x), beta, &mut VectorMut::new(y))
    }

    /// The same for vectors with any stride, and for the types of [`gemm`](Self::gemm): 16-bit numbers are summed in `f32`.
    pub fn gemv_strided<T: Factor, C: Output<T>>(
        &mut self,
        alpha: T::Sum,
        a: Matrix<T>,
        x: Vector<T>,
        beta: T::Sum,
        y: &mut VectorMut<C>,
    ) -> Result<()> {
        let [rows, columns] = a.shape.size;
        require([y.len, x.len] == a.shape.size, || {
            format!("a {} matrix takes {columns} elements to {rows}, not {} to {}", a.shape, x.len, y.len)
        })?;
        self.require_own(&[a.data.device(), x.data.device(), y.data.device()])?;
        let (hardware, Blas { packed, partial, .. }) =
            (Hardware { device: &self.device.clone(), family: self.family }, self);
        let (alpha, sums, stride) = if alpha == Number::NOUGHT || a.shape.is_empty() {
            (Number::NOUGHT, packed.slice(hardware.device, 0)?, rows)
        } else {
            let mut room = (x.stride > 1).then(|| partial.slice::<T>(hardware.device, x.len)).transpose()?;
            let x = hardware.gathered(x, room.as_mut())?;
            match a.shape.layout {
                Layout::RowMajor => (alpha, hardware.sum_along(packed, a, x)?, rows),
                Layout::ColumnMajor => {
                    (alpha, hardware.sum_across(packed, a, x)?, rows.next_multiple_of(hardware.lanes::<T>()))
                }
            }
        };
        let strides = [stride as u64, y.stride as u64];
        add_pieces::<C, T::Sum>(hardware.device, rows, strides, [alpha, beta], &sums, &mut y.data)?;
        Ok(())
    }

    /// Whether a product of `matrix` and a single column is better made here than by the kernels of products.
    pub(crate) fn suits_gemv<T: Factor>(&self, matrix: Matrix<T>) -> bool {
        let (lanes, [_, line]) = (self.hardware().lanes::<T>(), matrix.shape.lines());
        let is_large = matrix.rows() * matrix.columns() * size_of::<T>() >= FEWEST_BYTES && line >= WAVE * lanes;
        // On other matrices a GPU's kernels for thin products are faster.
        let has_wide_rows = matrix.shape.layout == Layout::RowMajor && size_of::<T>() >= 4;
        self.family == Family::Cpu || (is_large && has_wide_rows && is_aligned(matrix.data, matrix.shape.stride, lanes))
    }
}

impl Hardware<'_> {
    /// The sums of pieces of the rows of `a`.
    fn sum_along<'s, T: Factor>(
        self,
        room: &'s mut Scratch,
        a: Matrix<T>,
        x: Slice<T>,
    ) -> Result<SliceMut<'s, T::Sum>> {
        let ([lines, len], lanes) = (a.shape.lines(), self.lanes::<T>());
        let has_waves_enough = lines <= u32::MAX as usize / (2 * WAVE);
        let team = if self.is_cpu() || len < WAVE || !has_waves_enough { 1 } else { WAVE };
        let round = IN_FLIGHT * team * lanes;
        let pieces = self.saturating_items().div_ceil(team * lines).max(len.div_ceil(MOST_ROUNDS * round));
        let piece = len.div_ceil(pieces.min(MOST_PIECES)).next_multiple_of(round);
        let (size, teams) = ([lines, len, a.shape.stride, piece].map(|it| it as u64), lines * len.div_ceil(piece));
        let range = (teams * team).next_multiple_of(self.group());
        let is_aligned = is_aligned(a.data, a.shape.stride, lanes) && is_aligned(x, 0, lanes);
        let mut sums = room.slice(self.device, teams)?;
        let launch = match team {
            _ if self.is_cpu() => sum_along::<T, T::Sum, true, false>,
            1 => sum_along::<T, T::Sum, false, false>,
            _ => sum_along::<T, T::Sum, false, true>,
        };
        launch(self.device, range, size, is_aligned, &a.data, &x, &mut sums)?;
        Ok(sums)
    }

    /// The sums of pieces of the columns of `a`.
    fn sum_across<'s, T: Factor>(
        self,
        room: &'s mut Scratch,
        a: Matrix<T>,
        x: Slice<T>,
    ) -> Result<SliceMut<'s, T::Sum>> {
        // A CPU goes over a piece once for each vector, and its prefetchers follow only so many lines.
        const CPU_LINES: usize = 16;
        let ([lines, len], lanes) = (a.shape.lines(), self.lanes::<T>());
        let vectors = len.div_ceil(lanes);
        let pieces = if self.is_cpu() { lines / CPU_LINES } else { self.saturating_items() / vectors };
        let side = if self.is_cpu() { 1 } else { GROUP_SIDE };
        let piece = lines.div_ceil(pieces.clamp(1, MOST_PIECES * side)).next_multiple_of(4 * IN_FLIGHT);
        let size = [lines, len, a.shape.stride, piece].map(|it| it as u64);
        let range = [vectors, lines.div_ceil(piece)].map(|items| items.next_multiple_of(side));
        let mut sums = room.slice(self.device, range[1] / side * vectors * lanes)?;
        let launch = if self.is_cpu() { sum_across::<T, T::Sum, true> } else { sum_across::<T, T::Sum, false> };
        launch(self.device, range, size, is_aligned(a.data, a.shape.stride, lanes), &a.data, &x, &mut sums)?;
        Ok(sums)
    }
}
