//! One Vulkan device: what it takes, and its driver's refusals in words.

use std::sync::OnceLock;

use amdil_core::lower::{Feature, Machine};
use amdil_spirv::SpirvOptions;
use ash::vk;

use super::abilities::Abilities;
use super::context::Context;
use super::discovery::Instance;
use super::trial::{self, Findings};
use super::{Outcome, Vulkan};
use crate::argument::Owner;
use crate::driver::{DriverQueue, fork};
use crate::error::{Error, Result};
use crate::hardware::{Hardware, Identity, Way};
use crate::limits::{Limits, MatrixUnits};
use crate::queue::Queue;
use crate::route::Route;
use crate::target::Target;

pub(super) struct VulkanDevice {
    pub instance: &'static Instance,
    pub handle: vk::PhysicalDevice,
    pub identity: Identity,
    pub abilities: Abilities,
    /// Once it is opened, it is kept for the process.
    pub context: OnceLock<Outcome<Context>>,
    /// What its arithmetic was found to do, and the ways that follow from that.
    pub tried: OnceLock<(Result<Findings>, [Way; 2])>,
}

impl VulkanDevice {
    fn tried(&'static self) -> &'static (Result<Findings>, [Way; 2]) {
        self.tried.get_or_init(|| {
            let findings = trial::run(self);
            let way = |mut options: SpirvOptions| {
                options.has_fused_fma = findings.as_ref().is_ok_and(|findings| findings.fuses_f32);
                Way { route: Route::Spirv, target: Some(Target::Spirv(options)) }
            };
            // The spare way has no optional instruction, and gives the same bits.
            let (own, mut spare) = (self.abilities.options, SpirvOptions::PORTABLE);
            spare.keeps_f32_subnormals = own.keeps_f32_subnormals;
            spare.keeps_f64_subnormals = own.keeps_f64_subnormals;
            spare.has_rounding_modes = own.has_rounding_modes;
            spare.runs_skipped_loads = own.runs_skipped_loads;
            let ways = [own, spare].map(way);
            (findings, ways)
        })
    }

    pub fn new_queue(
        &'static self,
        owner: Owner,
        target: Target,
        spare: Option<Target>,
    ) -> Result<DriverQueue<Vulkan>> {
        fork::require_parent(&self.identity)?;
        let context = self.context.get_or_init(|| Context::open(self));
        let driver = context.as_ref().map_err(|&status| status).and_then(Vulkan::open);
        DriverQueue::new(driver.map_err(|status| self.error("open it", status))?, self, owner, target, spare)
    }

    /// The driver's refusal to do `action`, in words.
    pub fn error(&self, action: &str, status: vk::Result) -> Error {
        let meaning = match status {
            vk::Result::ERROR_OUT_OF_DEVICE_MEMORY | vk::Result::ERROR_OUT_OF_HOST_MEMORY => {
                return self.identity.shortage(action);
            }
            vk::Result::ERROR_DEVICE_LOST => {
                "the device is lost for the rest of the process. A kernel may have run for longer than the system allows, \
                 or have crashed by `.unchecked`"
            }
            _ => "the driver may be broken; `AMDIL_DRIVER` and `AMDIL_DEVICE` choose another",
        };
        self.identity.refusal(action, format!("{meaning} ({status:?})"), Some(status.as_raw()))
    }
}

impl Hardware for VulkanDevice {
    fn identity(&self) -> &Identity {
        &self.identity
    }

    fn ways(&'static self) -> &'static [Way] {
        &self.tried().1
    }

    fn takes(&'static self, route: Route) -> bool {
        route == Route::Spirv
    }

    fn limits(&self, target: Option<Target>) -> Limits {
        let mut limits = self.abilities.limits.clone();
        if let Some(Target::Spirv(options)) = target {
            let has_square_mma = options.has_feature(Feature::Squares);
            limits.matrix_units = MatrixUnits { has_square_mma, ..MatrixUnits::default() };
            limits.has_f32_subnormals = options.keeps_f32_subnormals;
            // Without the layout, LDS is made of 32-bit words.
            limits.has_64_bit_atomics &= options.has_lds_layout;
            limits.has_f32_fma = options.has_fused_fma;
            // The trial itself asks too.
            if let Some((Ok(findings), _)) = self.tried.get() {
                limits.has_f64 &= findings.fuses_f64;
                limits.has_f64_subnormals = options.keeps_f64_subnormals || findings.keeps_f64_subnormals;
            }
        }
        limits
    }

    fn open(&'static self, owner: Owner, target: Option<Target>, spare: Option<Target>) -> Result<Box<dyn Queue>> {
        self.tried().0.clone()?;
        Ok(Box::new(self.new_queue(owner, target.expect("its ways have targets"), spare)?))
    }
}
