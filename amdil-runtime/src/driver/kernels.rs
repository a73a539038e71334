//! The kernels that one device has built.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use amdil_core::ir::{Action, Native, SlotId};
use amdil_core::lower::{Feature, Lowered};

use super::binding::{Source, sources};
use super::packing::Packing;
use super::{Build, Driver};
use crate::error::{Error, Result};
use crate::hardware::Hardware;
use crate::kernel::Kernel;
use crate::target::Target;
use crate::timing::Clock;

pub(super) struct Kernels<D: Driver> {
    hardware: &'static dyn Hardware,
    target: Target,
    /// What a kernel is built as if the driver refuses it as `target`.
    spare: Option<Target>,
    root: Branches<D>,
    /// How many ids have been given out.
    count: AtomicU32,
}

/// The entries are a tree that only grows, so a launch finds its own with no lock. Each step down is chosen by the next two
/// bits of a hash of the kernel's identity, and an entry takes the first free place on its way.
type Branches<D> = [OnceLock<Box<Entry<D>>>; 4];

/// A kernel that is built, or that some thread is building.
struct Entry<D: Driver> {
    /// No other has its identity while this keeps it alive.
    kernel: Kernel,
    id: u32,
    built: OnceLock<Result<Arc<Built<D>>>>,
    below: Branches<D>,
}

pub(super) struct Built<D: Driver> {
    pub kernel: Kernel,
    /// What it writes to the fault record, which is never 0.
    pub id: u32,
    pub lowered: Lowered,
    pub sources: Vec<Source>,
    /// Set if it can be launched the short way.
    pub packing: Option<Packing>,
    /// The slot and the size of each of its arrays of GDS.
    pub gds: Vec<(SlotId, usize)>,
    pub function: D::Function,
    /// What the driver said as it built it.
    pub log: String,
}

impl<D: Driver> Kernels<D> {
    pub fn new(hardware: &'static dyn Hardware, target: Target, spare: Option<Target>) -> Kernels<D> {
        Kernels { hardware, target, spare, root: Branches::default(), count: AtomicU32::new(0) }
    }

    /// Whether the target uses the driver's own images. If not, it keeps pixels in buffers.
    pub fn has_images(&self) -> bool {
        self.target.writer().has_feature(Feature::Images)
    }

    /// Builds `kernel` the first time that it is asked for. Other kernels can be launched meanwhile.
    #[inline]
    pub fn get(&self, driver: &D, kernel: &Kernel, clock: &Clock) -> Result<&Arc<Built<D>>> {
        let entry = self.entry(kernel);
        let build = || self.build(driver, kernel, entry.id, false).map(Arc::new);
        entry.built.get_or_init(|| clock.charge(|timing| &mut timing.build, build)).as_ref().map_err(Error::clone)
    }

    fn entry(&self, kernel: &Kernel) -> &Entry<D> {
        /// 2⁶⁴ over the golden ratio. A product with it has high bits that depend on all those of an address.
        const SPREAD: u64 = 0x9e37_79b9_7f4a_7c15;
        let new = || {
            let id = self.count.fetch_add(1, Ordering::Relaxed) + 1;
            Box::new(Entry { kernel: kernel.clone(), id, built: OnceLock::new(), below: Branches::default() })
        };
        let mut hash = (kernel.identity() as u64).wrapping_mul(SPREAD);
        let mut branches = &self.root;
        loop {
            hash = hash.rotate_left(2);
            let entry = branches[hash as usize % branches.len()].get_or_init(new);
            if entry.kernel.identity() == kernel.identity() {
                return entry;
            }
            branches = &entry.below;
        }
    }

    /// The kernel that writes `id` to the fault record.
    pub fn with_id(&self, id: u32) -> Option<&Built<D>> {
        let mut unseen = Vec::from_iter(&self.root);
        while let Some(place) = unseen.pop() {
            let Some(entry) = place.get() else { continue };
            if entry.id == id {
                return entry.built.get()?.as_deref().ok();
            }
            unseen.extend(&entry.below);
        }
        None
    }

    /// Builds `kernel` anew, and does not keep it.
    pub fn build(&self, driver: &D, kernel: &Kernel, id: u32, wants_report: bool) -> Result<Built<D>> {
        let built = self.build_as(self.target, driver, kernel, id, wants_report);
        let (Err(refusal @ Error::Driver { .. }), Some(spare)) = (&built, self.spare) else { return built };
        // The refusal is then likely the user's own mistake, which the spare target would hide.
        if has_raw_lines(kernel, self.target) {
            return built;
        }
        log::warn!(target: "amdil", "`{}` is tried as {spare}, since {refusal}", kernel.variant_name());
        // If that fails too, the first refusal is the one that says what is wrong.
        self.build_as(spare, driver, kernel, id, wants_report).or(built)
    }

    fn build_as(&self, target: Target, driver: &D, kernel: &Kernel, id: u32, wants_report: bool) -> Result<Built<D>> {
        let start = Instant::now();
        let device = &self.hardware.identity().name;
        let (lowered, code) = kernel.generate(target)?;
        if let Some(reason) = self.hardware.limits(Some(target)).refusal(&kernel.checked, &lowered) {
            return Err(kernel.unsupported(device, reason));
        }
        let payload = code.payload().map_err(Error::Binary)?;
        let (function, log) =
            driver.build(Build { target, lowered: &lowered, payload, entry: code.entry(), wants_report })?;
        let time = start.elapsed();
        log::debug!(target: "amdil", "built `{}` for {device} as {target} in {time:.1?}", kernel.variant_name());
        let sources = sources(&lowered);
        Ok(Built {
            kernel: kernel.clone(),
            id,
            packing: Packing::of(&lowered, &sources).filter(|_| D::TAKES_BLOCKS),
            sources,
            gds: lowered.zeroed().collect(),
            lowered,
            function,
            log,
        })
    }
}

/// Whether `kernel` has a `RAW` line in the language of `target`.
fn has_raw_lines(kernel: &Kernel, target: Target) -> bool {
    let writer = target.writer();
    kernel.program().any(|action| {
        let Action::Native { form, .. } = action else { return false };
        matches!(**form, Native::Raw { language, .. } if writer.has_feature(Feature::Raw(language)))
    })
}
