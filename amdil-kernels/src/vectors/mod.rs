//! AXPY, sums and dot products.

mod gemv;
mod view;

use amdil::{AsSlice, AsSliceMut, Device, Slice, SliceMut};
pub use gemv::{GemvKernels, GemvResult};
pub use view::{Vector, VectorMut};

use crate::blas::{Scratch, is_aligned};
use crate::error::{Result, require};
use crate::{Blas, Family, Float};

amdil::include_kernel!("streams.kernel", "gemv.kernel");

/// The kernels here, for one family of devices.
pub trait VectorKernels<const ON_CPU: bool>:
    AxpyGenerics<ON_CPU> + AxpyStridedGenerics + TotalGenerics<ON_CPU, false> + TotalGenerics<ON_CPU, true>
{
}

impl VectorKernels<false> for f32 {}
impl VectorKernels<true> for f32 {}
impl VectorKernels<false> for f64 {}
impl VectorKernels<true> for f64 {}

impl Blas {
    /// y = α·x + y, rounded once. If α is 0, `x` is not read.
    pub fn axpy<T: Float>(&mut self, alpha: T, x: &impl AsSlice<T>, y: &mut impl AsSliceMut<T>) -> Result<()> {
        self.axpy_strided(alpha, Vector::new(x), &mut VectorMut::new(y))
    }

    /// The same for vectors with any stride.
    pub fn axpy_strided<T: Float>(&mut self, alpha: T, x: Vector<T>, y: &mut VectorMut<T>) -> Result<()> {
        self.require_alike(x, y.len, y.data.device())?;
        let (device, lanes) = (&self.device, self.hardware().lanes::<T>());
        if alpha == T::NOUGHT {
            return Ok(());
        }
        if x.stride > 1 || y.stride > 1 {
            axpy_strided::<T>(device, x.len, alpha, [x.stride as u64, y.stride as u64], &x.data, &mut y.data)?;
            return Ok(());
        }
        let (x, mut y) = (x.data.slice(..x.len)?, y.data.slice_mut(..x.len)?);
        let groups = x.len().div_ceil(GROUP_VECTORS * lanes);
        let is_aligned = [x, y.as_slice()].into_iter().all(|data| is_aligned(data, 0, lanes));
        match self.family {
            Family::Cpu => axpy::<T, true>(device, groups, alpha, is_aligned, &x, &mut y),
            _ => axpy::<T, false>(device, groups * GROUP_VECTORS, alpha, is_aligned, &x, &mut y),
        }?;
        Ok(())
    }

    /// The sum of `x`. It adds in an order that only the device and the length decide.
    pub fn sum<T: Float>(&mut self, x: &impl AsSlice<T>) -> Result<T> {
        self.sum_strided(Vector::new(x))
    }

    /// The sum of the products of `x` and `y`, added as [`sum`](Self::sum) does.
    pub fn dot<T: Float>(&mut self, x: &impl AsSlice<T>, y: &impl AsSlice<T>) -> Result<T> {
        self.dot_strided(Vector::new(x), Vector::new(y))
    }

    /// [`sum`](Self::sum) for a vector with any stride.
    pub fn sum_strided<T: Float>(&mut self, x: Vector<T>) -> Result<T> {
        add_on_host(self.pieces_of_sum(x, None)?)
    }

    /// [`dot`](Self::dot) for vectors with any stride.
    pub fn dot_strided<T: Float>(&mut self, x: Vector<T>, y: Vector<T>) -> Result<T> {
        add_on_host(self.pieces_of_sum(x, Some(y))?)
    }

    /// Queues the sum of `x`, for the one element of `result`. It does not wait. Its last bits may not be those of
    /// [`sum`](Self::sum).
    pub fn sum_into<T: Float>(&mut self, x: Vector<T>, result: &mut impl AsSliceMut<T>) -> Result<()> {
        self.total_into(x, None, result.as_slice_mut())
    }

    /// The same for the sum of the products of `x` and `y`.
    pub fn dot_into<T: Float>(&mut self, x: Vector<T>, y: Vector<T>, result: &mut impl AsSliceMut<T>) -> Result<()> {
        self.total_into(x, Some(y), result.as_slice_mut())
    }

    fn hardware(&self) -> Hardware<'_> {
        Hardware { device: &self.device, family: self.family }
    }

    /// Fails unless `x` fits another vector that has `len` elements on `device`.
    fn require_alike<T: Float>(&self, x: Vector<T>, len: usize, device: &Device) -> Result<()> {
        require(x.len == len, || format!("the vectors have {} and {len} elements", x.len))?;
        self.require_own(&[x.data.device(), device])
    }

    fn total_into<T: Float>(
        &mut self,
        x: Vector<T>,
        weights: Option<Vector<T>>,
        mut result: SliceMut<T>,
    ) -> Result<()> {
        require(result.len() == 1, || format!("a sum goes to a slice of one element, not of {}", result.len()))?;
        self.require_own(&[result.device()])?;
        let hardware = Hardware { device: &self.device.clone(), family: self.family };
        let pieces = self.pieces_of_sum(x, weights)?;
        hardware.total([0, pieces.len(), TERMS * hardware.group()], pieces.as_slice(), None, &mut result)
    }

    fn pieces_of_sum<T: Float>(&mut self, x: Vector<T>, weights: Option<Vector<T>>) -> Result<SliceMut<'_, T>> {
        let y = weights.unwrap_or(x);
        self.require_alike(x, y.len, y.data.device())?;
        let Blas { device, family, packed, partial, .. } = self;
        let hardware = Hardware { device, family: *family };
        let lens = [Some(x), weights].map(|it| it.filter(|it| it.stride > 1).map_or(0, |it| it.len));
        let mut room = (lens != [0; 2]).then(|| partial.slice::<T>(device, lens[0] + lens[1])).transpose()?;
        let (mut for_x, mut for_weights) = room.as_mut().map(|room| room.split_at_mut(lens[0])).transpose()?.unzip();
        let weights = weights.map(|weights| hardware.gathered(weights, for_weights.as_mut())).transpose()?;
        hardware.sum_pieces(packed, hardware.gathered(x, for_x.as_mut())?, weights)
    }
}

fn add_on_host<T: Float>(pieces: SliceMut<T>) -> Result<T> {
    Ok(T::nearest_to(pieces.to_vec()?.into_iter().fold(0.0, |sum, piece| sum + piece.into())))
}

/// A device, and the kind of kernels that it is given.
#[derive(Clone, Copy)]
struct Hardware<'a> {
    device: &'a Device,
    family: Family,
}

impl Hardware<'_> {
    fn is_cpu(self) -> bool {
        self.family == Family::Cpu
    }

    fn lanes<T>(self) -> usize {
        (if self.is_cpu() { CPU_VECTOR } else { GPU_VECTOR } / size_of::<T>()).min(MOST_LANES)
    }

    fn group(self) -> usize {
        if self.is_cpu() { 1 } else { GROUP_VECTORS }
    }

    /// How many work-items keep the memory busy.
    fn saturating_items(self) -> usize {
        self.device.limits().compute_units as usize * if self.is_cpu() { 8 } else { 1024 }
    }

    /// The elements of `x` as neighbours. If they are not, they are copied to `room`.
    fn gathered<'a, T: GatherGenerics>(
        self,
        x: Vector<'a, T>,
        room: Option<&'a mut SliceMut<T>>,
    ) -> Result<Slice<'a, T>> {
        let Some(room) = room.filter(|_| x.stride > 1) else { return Ok(x.data.slice(..x.len)?) };
        gather::<T>(self.device, x.len, x.stride as u64, &x.data, room)?;
        Ok((*room).as_slice())
    }

    fn sum_pieces<'s, T: Float>(
        self,
        room: &'s mut Scratch,
        x: Slice<T>,
        weights: Option<Slice<T>>,
    ) -> Result<SliceMut<'s, T>> {
        // Rounding errors grow with the terms that one lane adds up.
        const MOST_ROUNDS: usize = 512;
        let rounds = x.len().div_ceil(TERMS * self.saturating_items()).clamp(1, MOST_ROUNDS);
        let (round, piece) = (TERMS * self.group(), rounds * TERMS * self.group());
        let groups = x.len().div_ceil(piece);
        // A core has a run of its own, and a GPU's groups go through memory side by side.
        let walk = if self.is_cpu() { [piece, piece, round] } else { [round, x.len(), groups * round] };
        let mut sums = room.slice(self.device, groups)?;
        self.total(walk, x, weights, &mut sums).map(|()| sums)
    }

    /// Launches a group for each of the `sums`.
    fn total<T: Float>(
        self,
        walk: [usize; 3],
        x: Slice<T>,
        weights: Option<Slice<T>>,
        sums: &mut SliceMut<T>,
    ) -> Result<()> {
        let launch = match (self.is_cpu(), weights.is_some()) {
            (true, true) => total::<T, true, true>,
            (true, false) => total::<T, true, false>,
            (false, true) => total::<T, false, true>,
            (false, false) => total::<T, false, false>,
        };
        let walk = [walk[0], walk[1], walk[2], 0].map(|it| it as u64);
        launch(self.device, sums.len() * self.group(), walk, &x, &weights.unwrap_or(x), sums)?;
        Ok(())
    }
}
