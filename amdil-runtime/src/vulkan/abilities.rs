//! What a device says that it has, and opening it with all of that which amdil uses.

use std::ffi::CStr;

use amdil_core::ir::WAVE_SIZE;
use amdil_spirv::SpirvOptions;
use ash::{amd, ext, khr, nv, vk};

use super::Outcome;
use super::discovery::Instance;
use super::heap::GRANULE;
use crate::limits::{GPU_REGISTER_BYTES, Limits, MatrixUnits};

/// What `vkCmdUpdateBuffer` takes, by which arguments go if they are too many to push.
pub(super) const ARGUMENT_BYTES: usize = 1 << 16;
/// The extensions that amdil turns on where it finds them.
const EXTENSIONS: [&CStr; 6] = [
    khr::workgroup_memory_explicit_layout::NAME,
    khr::shader_maximal_reconvergence::NAME,
    khr::cooperative_matrix::NAME,
    khr::pipeline_executable_properties::NAME,
    ext::shader_atomic_float::NAME,
    khr::portability_subset::NAME,
];
/// The PCI numbers of AMD, NVIDIA and Intel, whose GPUs keep a group running once it has started.
const VENDORS_WITH_PROGRESS: [u32; 3] = [0x1002, 0x10de, 0x8086];

pub(super) struct Abilities {
    pub driver: String,
    pub uuid: [u8; 16],
    pub is_software: bool,
    pub is_integrated: bool,
    /// Its `Fma` is taken to be fused, until that has been tried.
    pub options: SpirvOptions,
    pub limits: Limits,
    pub most_groups: [u32; 3],
    /// Whether a pipeline must ask for its size of subgroup.
    pub has_several_subgroup_sizes: bool,
    pub has_statistics: bool,
    /// The nanoseconds in a tick of its clock.
    pub tick: f32,
    extensions: Vec<&'static CStr>,
}

#[derive(Default)]
struct Features {
    core: vk::PhysicalDeviceFeatures,
    v11: vk::PhysicalDeviceVulkan11Features<'static>,
    v12: vk::PhysicalDeviceVulkan12Features<'static>,
    v13: vk::PhysicalDeviceVulkan13Features<'static>,
    lds: vk::PhysicalDeviceWorkgroupMemoryExplicitLayoutFeaturesKHR<'static>,
    reconvergence: vk::PhysicalDeviceShaderMaximalReconvergenceFeaturesKHR<'static>,
    matrices: vk::PhysicalDeviceCooperativeMatrixFeaturesKHR<'static>,
    statistics: vk::PhysicalDevicePipelineExecutablePropertiesFeaturesKHR<'static>,
    atomics: vk::PhysicalDeviceShaderAtomicFloatFeaturesEXT<'static>,
}

#[derive(Default)]
struct Properties {
    v11: vk::PhysicalDeviceVulkan11Properties<'static>,
    v12: vk::PhysicalDeviceVulkan12Properties<'static>,
    v13: vk::PhysicalDeviceVulkan13Properties<'static>,
    nvidia: vk::PhysicalDeviceShaderSMBuiltinsPropertiesNV<'static>,
    amd: vk::PhysicalDeviceShaderCoreProperties2AMD<'static>,
}

fn all(flags: &[vk::Bool32]) -> bool {
    flags.iter().all(|&flag| flag == vk::TRUE)
}

impl Features {
    /// Links those of the core and of these `extensions`, to be filled in or to be asked for.
    fn chained(&mut self, extensions: &[&CStr]) -> vk::PhysicalDeviceFeatures2<'_> {
        let mut chain = vk::PhysicalDeviceFeatures2::default().features(self.core);
        chain = chain.push_next(&mut self.v11).push_next(&mut self.v12).push_next(&mut self.v13);
        let optional: [&mut dyn vk::ExtendsPhysicalDeviceFeatures2; 5] =
            [&mut self.lds, &mut self.reconvergence, &mut self.matrices, &mut self.statistics, &mut self.atomics];
        for (name, features) in EXTENSIONS.iter().zip(optional) {
            if extensions.contains(name) {
                chain = chain.push_next(features);
            }
        }
        chain
    }

    /// The first that every kernel needs, and that is missing.
    fn first_missing(&self, properties: &Properties) -> Option<&'static str> {
        let needed = [
            (self.core.shader_int64, "shaderInt64"),
            (self.core.shader_int16, "shaderInt16"),
            (self.v12.shader_int8, "shaderInt8"),
            (self.v11.storage_buffer16_bit_access, "storageBuffer16BitAccess"),
            (self.v12.storage_buffer8_bit_access, "storageBuffer8BitAccess"),
            (self.v12.buffer_device_address, "bufferDeviceAddress"),
            (self.v12.timeline_semaphore, "timelineSemaphore"),
            (self.v12.vulkan_memory_model, "vulkanMemoryModel"),
            (properties.v12.shader_signed_zero_inf_nan_preserve_float32, "shaderSignedZeroInfNanPreserveFloat32"),
        ];
        needed.into_iter().find(|&(flag, _)| flag != vk::TRUE).map(|(_, name)| name)
    }
}

impl Properties {
    fn of(instance: &Instance, handle: vk::PhysicalDevice, has: impl Fn(&CStr) -> bool) -> Properties {
        let mut own = Properties::default();
        let mut chain = vk::PhysicalDeviceProperties2::default();
        chain = chain.push_next(&mut own.v11).push_next(&mut own.v12).push_next(&mut own.v13);
        if has(nv::shader_sm_builtins::NAME) {
            chain = chain.push_next(&mut own.nvidia);
        }
        if has(amd::shader_core_properties2::NAME) {
            chain = chain.push_next(&mut own.amd);
        }
        // SAFETY: the device knows each struct in the chain.
        unsafe { instance.functions.get_physical_device_properties2(handle, &mut chain) };
        own
    }

    /// That of a wave, if that can be had.
    fn subgroup_size(&self, features: &Features) -> Option<u32> {
        use vk::SubgroupFeatureFlags as Operations;
        let has_operations = self.v11.subgroup_supported_operations.contains(Operations::BALLOT | Operations::SHUFFLE);
        if !has_operations || !all(&[features.v13.subgroup_size_control, features.v13.compute_full_subgroups]) {
            return None;
        }
        let (least, most) = (self.v13.min_subgroup_size, self.v13.max_subgroup_size);
        let can_choose = self.v13.required_subgroup_size_stages.contains(vk::ShaderStageFlags::COMPUTE);
        let is_offered = |size: &u32| (least..=most).contains(size) && (can_choose || least == most);
        [WAVE_SIZE, 64, 16, 8].into_iter().find(is_offered)
    }

    /// Vulkan has no question for this, and only some vendors add one.
    fn compute_units(&self, is_software: bool) -> u32 {
        const GUESS: u32 = 16;
        let cores = if is_software { std::thread::available_parallelism().map_or(1, usize::from) as u32 } else { 0 };
        let answers = [self.nvidia.shader_sm_count, self.amd.active_compute_unit_count, cores];
        answers.into_iter().find(|&count| count > 0).unwrap_or(GUESS)
    }
}

/// The largest product of `f16`s into `f32`s that a square fragment can be cut into.
fn matrix_shape(instance: &Instance, handle: vk::PhysicalDevice) -> Option<[u8; 3]> {
    let functions = khr::cooperative_matrix::Instance::new(&instance.entry, &instance.functions);
    // SAFETY: the device has that extension.
    let offered = unsafe { functions.get_physical_device_cooperative_matrix_properties(handle) }.ok()?;
    let suits = |it: &&vk::CooperativeMatrixPropertiesKHR| {
        [it.a_type, it.b_type] == [vk::ComponentTypeKHR::FLOAT16; 2]
            && [it.c_type, it.result_type] == [vk::ComponentTypeKHR::FLOAT32; 2]
            && it.scope == vk::ScopeKHR::SUBGROUP
            && [it.m_size, it.n_size, it.k_size].iter().all(|side| [8, 16].contains(side))
    };
    let shapes = offered.iter().filter(suits).map(|it| [it.m_size, it.n_size, it.k_size]);
    shapes.max_by_key(|shape| shape.iter().product::<u32>()).map(|shape| shape.map(|side| side as u8))
}

fn options(features: &Features, properties: &Properties, push_bytes: u32) -> SpirvOptions {
    use vk::ShaderFloatControlsIndependence as Independence;
    let Features { lds, atomics, .. } = features;
    let independence = properties.v12.denorm_behavior_independence;
    let mut options = SpirvOptions::PORTABLE;
    options.push_bytes = push_bytes;
    options.subgroup_size = properties.subgroup_size(features);
    options.has_reconvergence = all(&[features.reconvergence.shader_maximal_reconvergence]);
    options.has_lds_layout = all(&[
        lds.workgroup_memory_explicit_layout,
        lds.workgroup_memory_explicit_layout8_bit_access,
        lds.workgroup_memory_explicit_layout16_bit_access,
    ]);
    options.has_float_atomics =
        all(&[atomics.shader_buffer_float32_atomic_add, atomics.shader_shared_float32_atomic_add]);
    options.has_visibility_chains = all(&[features.v12.vulkan_memory_model_availability_visibility_chains]);
    options.has_rounding_modes = all(&[
        properties.v12.shader_rounding_mode_rte_float16,
        properties.v12.shader_rounding_mode_rte_float32,
        properties.v12.shader_rounding_mode_rte_float64,
    ]);
    options.has_dot4 = all(&[features.v13.shader_integer_dot_product]);
    options.keeps_f32_subnormals =
        all(&[properties.v12.shader_denorm_preserve_float32]) && independence != Independence::NONE;
    options.keeps_f64_subnormals =
        all(&[properties.v12.shader_denorm_preserve_float64]) && independence == Independence::ALL;
    options
}

impl Abilities {
    /// The error says why amdil cannot use the device.
    pub fn of(
        instance: &Instance,
        handle: vk::PhysicalDevice,
        core: &vk::PhysicalDeviceProperties,
    ) -> Result<Abilities, String> {
        if core.api_version < vk::API_VERSION_1_3 {
            return Err("its driver is older than Vulkan 1.3".into());
        }
        // SAFETY: the handle is of this instance.
        let offered = unsafe { instance.functions.enumerate_device_extension_properties(handle) };
        let offered = offered.map_err(|status| format!("it answers {status:?}"))?;
        let has = |name: &CStr| offered.iter().any(|it| it.extension_name_as_c_str() == Ok(name));
        let extensions: Vec<_> = EXTENSIONS.into_iter().filter(|name| has(name)).collect();

        let (properties, mut features) = (Properties::of(instance, handle, has), Features::default());
        let mut chain = features.chained(&extensions);
        // SAFETY: the device knows each struct in the chain.
        unsafe { instance.functions.get_physical_device_features2(handle, &mut chain) };
        features.core = chain.features;
        if let Some(name) = features.first_missing(&properties) {
            return Err(format!("it lacks `{name}`"));
        }

        let mut options = options(&features, &properties, core.limits.max_push_constants_size.min(256));
        let is_software = core.device_type == vk::PhysicalDeviceType::CPU;
        options.runs_skipped_loads = is_software;
        // lavapipe offers matrices with any size of subgroup, and crashes unless that is 8.
        let would_crash = is_software && options.subgroup_size != Some(8);
        if all(&[features.matrices.cooperative_matrix, features.v12.shader_float16]) && !would_crash {
            options.matrix_shape = matrix_shape(instance, handle);
        }
        // SAFETY: the handle is of this instance.
        let memory = unsafe { instance.functions.get_physical_device_memory_properties(handle) };
        let largest_heap = memory.memory_heaps_as_slice().iter().map(|heap| heap.size).max().unwrap_or(0);
        // A driver may refuse an allocation past its `maxMemoryAllocationSize`, but it is allowed to be asked.
        let largest_block = properties.v13.max_buffer_size.min(largest_heap);
        let limits = Limits {
            compute_units: properties.compute_units(is_software),
            group_size: core.limits.max_compute_work_group_invocations,
            group: core.limits.max_compute_work_group_size,
            lds_bytes: core.limits.max_compute_shared_memory_size.into(),
            register_bytes: GPU_REGISTER_BYTES,
            argument_bytes: ARGUMENT_BYTES as u64,
            buffer_bytes: largest_block - largest_block % GRANULE as u64,
            // An image is a buffer, whose pixels are counted in 32 bits.
            image_size: [1 << 15; 2],
            vector_bytes: 4,
            has_matrix_units: false,
            matrix_units: MatrixUnits::default(),
            has_tile_copies: false,
            has_f64: all(&[features.core.shader_float64, properties.v12.shader_signed_zero_inf_nan_preserve_float64]),
            has_64_bit_atomics: all(&[
                features.v12.shader_buffer_int64_atomics,
                features.v12.shader_shared_int64_atomics,
            ]),
            has_f32_subnormals: false,
            has_f64_subnormals: true,
            has_exact_f32_division: true,
            has_f32_fma: true,
            has_device_fence: true,
            has_group_progress: VENDORS_WITH_PROGRESS.contains(&core.vendor_id),
        };
        let driver = [properties.v12.driver_name_as_c_str(), properties.v12.driver_info_as_c_str()];
        Ok(Abilities {
            driver: driver.map(|text| text.unwrap_or_default().to_string_lossy()).join(" "),
            uuid: properties.v11.device_uuid,
            is_software,
            is_integrated: core.device_type == vk::PhysicalDeviceType::INTEGRATED_GPU,
            options,
            limits,
            most_groups: core.limits.max_compute_work_group_count,
            has_several_subgroup_sizes: properties.v13.min_subgroup_size != properties.v13.max_subgroup_size,
            has_statistics: all(&[features.statistics.pipeline_executable_info]),
            tick: core.limits.timestamp_period,
            extensions,
        })
    }

    /// Only those that amdil uses, since some others make a device slower.
    fn wanted_features(&self) -> Features {
        let (options, limits, mut wanted) = (self.options, &self.limits, Features::default());
        let (has_subgroups, has_matrices) = (options.subgroup_size.is_some(), options.matrix_shape.is_some());
        wanted.core = wanted.core.shader_int64(true).shader_int16(true).shader_float64(limits.has_f64);
        wanted.v11 = wanted.v11.storage_buffer16_bit_access(true);
        wanted.v12 = (wanted.v12.shader_int8(true).storage_buffer8_bit_access(true).shader_float16(has_matrices))
            .buffer_device_address(true)
            .timeline_semaphore(true)
            .vulkan_memory_model(true)
            .vulkan_memory_model_availability_visibility_chains(options.has_visibility_chains)
            .shader_buffer_int64_atomics(limits.has_64_bit_atomics)
            .shader_shared_int64_atomics(limits.has_64_bit_atomics);
        wanted.v13 = (wanted.v13.subgroup_size_control(has_subgroups).compute_full_subgroups(has_subgroups))
            .shader_integer_dot_product(options.has_dot4);
        wanted.lds = (wanted.lds.workgroup_memory_explicit_layout(options.has_lds_layout))
            .workgroup_memory_explicit_layout8_bit_access(options.has_lds_layout)
            .workgroup_memory_explicit_layout16_bit_access(options.has_lds_layout);
        wanted.reconvergence = wanted.reconvergence.shader_maximal_reconvergence(options.has_reconvergence);
        wanted.matrices = wanted.matrices.cooperative_matrix(has_matrices);
        wanted.statistics = wanted.statistics.pipeline_executable_info(self.has_statistics);
        wanted.atomics = (wanted.atomics.shader_buffer_float32_atomic_add(options.has_float_atomics))
            .shader_shared_float32_atomic_add(options.has_float_atomics);
        wanted
    }

    /// Opens the device that these are of, with so many `queues` of one `family`.
    pub fn open(
        &self,
        instance: &Instance,
        handle: vk::PhysicalDevice,
        family: u32,
        queues: u32,
    ) -> Outcome<ash::Device> {
        let priorities = vec![1.0; queues as usize];
        let queues = [vk::DeviceQueueCreateInfo::default().queue_family_index(family).queue_priorities(&priorities)];
        let (names, mut wanted) =
            (Vec::from_iter(self.extensions.iter().map(|name| name.as_ptr())), self.wanted_features());
        let mut chain = wanted.chained(&self.extensions);
        let request = vk::DeviceCreateInfo::default().queue_create_infos(&queues).enabled_extension_names(&names);
        // SAFETY: the device has all that is asked for.
        unsafe { instance.functions.create_device(handle, &request.push_next(&mut chain), None) }
    }
}
