//! The handle that the operations hang on, and what it keeps between them.

use std::any::Any;
use std::fmt;

use amdil::{Buffer, Device, DeviceKind, DriverKind, Scalar, Slice, SliceMut};

use crate::error::{Result, require};
use crate::gemm::{Choices, Fused};
use crate::{Layout, MatrixMut};

/// What the largest kernel of [`Family::MatrixUnits`] declares. Not every driver offers that much on Hopper.
const MATRIX_UNITS_LDS_BYTES: u64 = 192 << 10;
/// The same for [`Family::Mma`].
const MMA_LDS_BYTES: u64 = 96 << 10;

/// The hardware that a set of kernels is written for. Each gives right results on any device that has room for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Family {
    /// One work-item to a core, with wide vectors and packed panels.
    Cpu,
    /// Large groups that share tiles in LDS.
    Gpu,
    /// The same, with `f64` and 16-bit products on matrix units. It needs the LDS of NVIDIA's Hopper.
    MatrixUnits,
    /// As `Gpu`, with 16-bit products by `MMA`, for NVIDIA's other GPUs from Ampere on. It needs 96 KiB of LDS.
    Mma,
    /// As `Gpu`, with `f16` products by `MMA` on square fragments, which Vulkan's cooperative matrices can make.
    SquareMma,
}

/// Linear algebra on one device. Make one and keep it: it holds scratch memory and the tuner's choices.
///
/// An operation only queues work, unless it returns a number or says otherwise.
pub struct Blas {
    pub(crate) device: Device,
    pub(crate) family: Family,
    /// The operands of a product, or partial sums.
    pub(crate) packed: Scratch,
    /// The sums of a product's parts along k, or copies of strided vectors.
    pub(crate) partial: Scratch,
    /// What a factorization or a solve multiplies by.
    panel: Scratch,
    /// How many panels of rows a CPU's cores have taken from each share of a product. Every launch leaves them at 0.
    pub(crate) tickets: Scratch,
    pub(crate) choices: Choices,
    pub(crate) fused: Fused,
    /// Whether a group may wait for one that has started before it.
    pub(crate) may_wait: bool,
    /// The same on an urgent queue, once a factorization has looked ahead.
    pub(crate) urgent: Option<Box<Blas>>,
}

impl Blas {
    /// With the kernels that suit `device`.
    pub fn new(device: &Device) -> Blas {
        let limits = device.limits();
        let units = limits.matrix_units;
        let has_units = units.has_16_bit_mma && units.has_f64_mma && units.has_group_mma;
        let has_room = limits.lds_bytes >= MATRIX_UNITS_LDS_BYTES;
        if has_units && !has_room {
            let (name, offered) = (device.name(), limits.lds_bytes);
            log::warn!(
                target: "amdil",
                "products on {name} use no matrix units: those need {MATRIX_UNITS_LDS_BYTES} bytes of LDS, \
                 and its driver offers {offered}"
            );
        }
        let family = match device.kind() {
            _ if has_units && has_room => Family::MatrixUnits,
            _ if units.has_16_bit_mma && limits.lds_bytes >= MMA_LDS_BYTES => Family::Mma,
            _ if units.has_square_mma => Family::SquareMma,
            DeviceKind::Gpu if limits.group_size >= 256 => Family::Gpu,
            // On a CPU too, Vulkan runs the work-items of a group side by side.
            _ if device.driver_kind() == DriverKind::Vulkan && limits.group_size >= 256 => Family::Gpu,
            _ => Family::Cpu,
        };
        Blas::with_family(device, family)
    }

    /// With other kernels, such as a GPU's on the simulator.
    pub fn with_family(device: &Device, family: Family) -> Blas {
        let (packed, partial, panel, tickets, choices, fused) = Default::default();
        // On a CPU, the group that is waited for may have lost its core.
        let may_wait = device.limits().has_group_progress && device.kind() != DeviceKind::Cpu;
        Blas { device: device.clone(), family, packed, partial, panel, tickets, choices, fused, may_wait, urgent: None }
    }

    /// The kernels that it uses.
    pub fn family(&self) -> Family {
        self.family
    }

    /// Has scans and sorts take more launches, in which no group waits for another. That is how they work anyway on a
    /// device whose limits lack `has_group_progress`.
    pub fn never_wait_for_groups(&mut self) {
        self.may_wait = false;
    }

    /// Has later operations go in `queue`, which shares its device's buffers. It keeps its scratch memory and its choices.
    pub fn set_queue(&mut self, queue: &Device) -> Result<()> {
        require(queue.shares_buffers_with(&self.device), || {
            format!("that is no queue of the `Device` of this `Blas`, which is on {}", self.device.name())
        })?;
        self.device = queue.clone();
        Ok(())
    }

    /// The bytes of device memory that it holds, until it is dropped.
    pub fn scratch_bytes(&self) -> usize {
        let urgent = self.urgent.as_ref().map_or(0, |urgent| urgent.scratch_bytes());
        self.packed.bytes + self.partial.bytes + self.panel.bytes + self.tickets.bytes + urgent
    }

    /// Lends `work` room for diagonal blocks and for a panel, while it uses this `Blas` for products.
    pub(crate) fn with_panel<T: Scalar>(
        &mut self,
        blocks_len: usize,
        panel_len: usize,
        work: impl FnOnce(&mut Blas, &mut SliceMut<T>, &mut SliceMut<T>) -> Result<()>,
    ) -> Result<()> {
        let mut scratch = std::mem::take(&mut self.panel);
        let mut both = scratch.slice(&self.device, blocks_len + panel_len)?;
        let (mut blocks, mut panel) = both.split_at_mut(blocks_len)?;
        let outcome = work(self, &mut blocks, &mut panel);
        self.panel = scratch;
        outcome
    }

    /// A launch would refuse these too, but perhaps only after an earlier one has changed something.
    pub(crate) fn require_own(&self, devices: &[&Device]) -> Result<()> {
        require(devices.iter().all(|&device| device.shares_buffers_with(&self.device)), || {
            format!("an operand is on another `Device` than this `Blas`, which is on {}", self.device.name())
        })
    }
}

impl fmt::Debug for Blas {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Blas").field("device", &self.device).field("family", &self.family).finish_non_exhaustive()
    }
}

/// One buffer of the type last asked for, since a driver takes longer to allocate than many products take.
#[derive(Default)]
pub(crate) struct Scratch {
    buffer: Option<Box<dyn Any + Send + Sync>>,
    bytes: usize,
}

impl Scratch {
    /// `len` elements. They are zeros if they are new, and otherwise hold what was last left there.
    pub fn slice<T: Scalar>(&mut self, device: &Device, len: usize) -> Result<SliceMut<'_, T>> {
        let kept = self.buffer.as_ref().and_then(|buffer| buffer.downcast_ref::<Buffer<T>>());
        if kept.is_none_or(|buffer| buffer.len() < len) {
            // The old one goes first, so that both never take room.
            *self = Scratch::default();
            *self = Scratch { buffer: Some(Box::new(device.zeros::<T>(len)?)), bytes: len * size_of::<T>() };
        }
        let buffer = self.buffer.as_mut().and_then(|buffer| buffer.downcast_mut::<Buffer<T>>());
        Ok(buffer.expect("it was kept or made above").slice_mut(..len)?)
    }
}

/// Whether the kernels that need nearly all of a work-item's registers may be `device`'s defaults. NVIDIA's assembler
/// fits them, and AMD's compiler spills hundreds.
pub(crate) fn fits_the_largest_kernels(device: &Device) -> bool {
    // The simulator's own route has no target.
    device.target().is_none_or(|target| target.ptx_options().is_some())
}

/// Whether the kernels that copy tiles are worth running on `device`: it has a copy engine, or is the simulator.
pub(crate) fn runs_pipelines(device: &Device) -> bool {
    device.limits().has_tile_copies || device.target().is_none()
}

/// The least that a GPU's cache moves.
pub(crate) const SECTOR_BYTES: usize = 32;

/// A stride for lines of `len` at which each starts on a sector of the cache, and a long one on a whole line of it.
pub(crate) fn aligned_stride<T>(len: usize) -> usize {
    aligned_stride_of(len, size_of::<T>())
}

/// The same for elements of so many `bytes`.
pub(crate) fn aligned_stride_of(len: usize, bytes: usize) -> usize {
    len.next_multiple_of(if len < 256 { SECTOR_BYTES } else { 128 } / bytes)
}

/// `data` as `rows` × `columns` with aligned columns, which a GPU's product reads where they are.
pub(crate) fn aligned_columns<'a, T: Scalar>(
    data: &'a mut SliceMut<T>,
    [rows, columns]: [usize; 2],
) -> Result<MatrixMut<'a, T>> {
    MatrixMut::padded(data, rows, columns, Layout::ColumnMajor, aligned_stride::<T>(rows))
}

/// Whether `data`, and each place a multiple of `stride` further on, starts a vector of `lanes`.
pub(crate) fn is_aligned<T: Scalar>(data: Slice<T>, stride: usize, lanes: usize) -> bool {
    stride.is_multiple_of(lanes) && data.offset().is_multiple_of(lanes)
}
