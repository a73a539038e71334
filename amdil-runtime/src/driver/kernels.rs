//! The kernels that one device has built.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Instant;

use amdil_core::ir::{Action, Native, SlotId};
use amdil_core::lower::{Feature, Lowered};

use super::binding::{Source, sources};
use super::{Build, Driver};
use crate::error::{Error, Result};
use crate::hardware::Hardware;
use crate::kernel::Kernel;
use crate::sync::lock;
use crate::target::Target;
use crate::timing::Clock;

pub(super) struct Kernels<D: Driver> {
    hardware: &'static dyn Hardware,
    target: Target,
    /// What a kernel is built as if the driver refuses it as `target`.
    spare: Option<Target>,
    /// By the address of the checked kernel, which its entry keeps alive.
    entries: Mutex<BTreeMap<usize, Arc<Entry<D>>>>,
}

/// A kernel that is built, or that some thread is building.
struct Entry<D: Driver> {
    _kernel: Kernel,
    id: u32,
    built: OnceLock<Result<Arc<Built<D>>>>,
}

pub(super) struct Built<D: Driver> {
    pub kernel: Kernel,
    /// What it writes to the fault record, which is never 0.
    pub id: u32,
    pub lowered: Lowered,
    pub sources: Vec<Source>,
    /// The slot and the size of each of its arrays of GDS.
    pub gds: Vec<(SlotId, usize)>,
    pub function: D::Function,
    /// What the driver said as it built it.
    pub log: String,
}

impl<D: Driver> Kernels<D> {
    pub fn new(hardware: &'static dyn Hardware, target: Target, spare: Option<Target>) -> Kernels<D> {
        Kernels { hardware, target, spare, entries: Mutex::default() }
    }

    /// Whether the target uses the driver's own images. If not, it keeps pixels in buffers.
    pub fn has_images(&self) -> bool {
        self.target.writer().has_feature(Feature::Images)
    }

    /// Builds `kernel` the first time that it is asked for. Other kernels can be launched meanwhile.
    pub fn get(&self, driver: &D, kernel: &Kernel, clock: &Clock) -> Result<Arc<Built<D>>> {
        let mut entries = lock(&self.entries);
        if let Some(built) = entries.get(&kernel.identity()).and_then(|entry| entry.built.get()) {
            return built.clone();
        }
        let id = entries.len() as u32 + 1;
        let new = || Arc::new(Entry { _kernel: kernel.clone(), id, built: OnceLock::new() });
        let entry = entries.entry(kernel.identity()).or_insert_with(new).clone();
        drop(entries);
        let build = || self.build(driver, kernel, entry.id, false).map(Arc::new);
        entry.built.get_or_init(|| clock.charge(|timing| &mut timing.build, build)).clone()
    }

    /// The kernel that writes `id` to the fault record.
    pub fn with_id(&self, id: u32) -> Option<Arc<Built<D>>> {
        let entries = lock(&self.entries);
        entries.values().find(|entry| entry.id == id)?.built.get()?.clone().ok()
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
        Ok(Built {
            kernel: kernel.clone(),
            id,
            sources: sources(&lowered),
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
