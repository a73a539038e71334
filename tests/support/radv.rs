//! AMD's compiler in Mesa's Vulkan driver, which builds kernels for a chip that is not there. `.ci/radv` selects it.
#![expect(unsafe_code, reason = "it calls Vulkan itself, since amdil opens only a device that can run kernels")]

use std::ffi::CString;
use std::sync::LazyLock;

use amdil::{Kernel, SpirvOptions, Target};
use ash::khr::{pipeline_executable_properties, workgroup_memory_explicit_layout};
use ash::vk;

/// The runtime refuses a kernel with more, and the driver would crash on it.
pub const LDS_BYTES: u64 = 64 << 10;
const STAGE: vk::ShaderStageFlags = vk::ShaderStageFlags::COMPUTE;

struct Compiler {
    instance: ash::Instance,
    device: ash::Device,
    layout: vk::PipelineLayout,
}

/// Whether the driver has been told which chip to stand for.
pub fn is_selected() -> bool {
    std::env::var_os("RADV_FORCE_FAMILY").is_some()
}

/// The subgroups of a kernel that has waves. Chips before RDNA have only those of 64.
fn subgroup_size() -> u32 {
    if std::env::var("RADV_FORCE_FAMILY").is_ok_and(|chip| chip.starts_with("navi")) { 32 } else { 64 }
}

/// What the driver offers.
fn options() -> SpirvOptions {
    let mut options = SpirvOptions::PORTABLE;
    (options.subgroup_size, options.has_lds_layout, options.has_dot4) = (Some(subgroup_size()), true, true);
    (options.keeps_f32_subnormals, options.has_rounding_modes) = (true, true);
    options
}

/// The only device, with every feature but for its checks of bounds.
fn open() -> Result<Compiler, Box<dyn std::error::Error>> {
    // SAFETY: each call is as Vulkan specifies it, and the library is never unloaded.
    unsafe {
        let library = Box::leak(Box::new(libloading::Library::new("libvulkan.so.1")?));
        let get_instance_proc_addr = *library.get("vkGetInstanceProcAddr")?;
        let entry = ash::Entry::from_static_fn(ash::StaticFn { get_instance_proc_addr });
        let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_3);
        let request = vk::InstanceCreateInfo::default().application_info(&application);
        let instance = entry.create_instance(&request, None)?;
        let [physical] = instance.enumerate_physical_devices()?[..] else { Err("there should be one device")? };

        let mut v11 = vk::PhysicalDeviceVulkan11Features::default();
        let mut v12 = vk::PhysicalDeviceVulkan12Features::default();
        let mut v13 = vk::PhysicalDeviceVulkan13Features::default();
        let mut lds = vk::PhysicalDeviceWorkgroupMemoryExplicitLayoutFeaturesKHR::default();
        let mut statistics = vk::PhysicalDevicePipelineExecutablePropertiesFeaturesKHR::default();
        let features = vk::PhysicalDeviceFeatures2::default().push_next(&mut v11).push_next(&mut v12);
        let mut features = features.push_next(&mut v13).push_next(&mut lds).push_next(&mut statistics);
        instance.get_physical_device_features2(physical, &mut features);
        features.features.robust_buffer_access = vk::FALSE;

        let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
        let names = [workgroup_memory_explicit_layout::NAME.as_ptr(), pipeline_executable_properties::NAME.as_ptr()];
        let request = vk::DeviceCreateInfo::default().queue_create_infos(&queues).enabled_extension_names(&names);
        let device = instance.create_device(physical, &request.push_next(&mut features), None)?;
        let pushed = [vk::PushConstantRange { stage_flags: STAGE, offset: 0, size: options().push_bytes }];
        let request = vk::PipelineLayoutCreateInfo::default().push_constant_ranges(&pushed);
        Ok(Compiler { layout: device.create_pipeline_layout(&request, None)?, instance, device })
    }
}

/// Builds `kernel`, and gives how many vector registers are spilled.
pub fn spills(kernel: &Kernel) -> u64 {
    static COMPILER: LazyLock<Compiler> = LazyLock::new(|| open().expect("RADV should open"));
    let Compiler { instance, device, layout } = &*COMPILER;
    let (lowered, code) = kernel.generate(Target::Spirv(options())).unwrap();
    if lowered.program.lds_bytes() > LDS_BYTES {
        super::skips::say_once(format!("skipped: `{}` by RADV, since a Radeon has too little LDS", kernel.name()));
        return 0;
    }
    let binary = kernel.binary(Target::Spirv(options())).unwrap();
    let words = ash::util::read_spv(&mut std::io::Cursor::new(binary)).unwrap();
    let entry = CString::new(code.entry()).unwrap();
    let mut size =
        vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo::default().required_subgroup_size(subgroup_size());
    let has_waves = kernel.listing(Target::Spirv(options())).unwrap().contains("SubgroupId");

    // SAFETY: the module is valid and needs only what the device was opened with. Counts are `u64`s.
    unsafe {
        let module = device.create_shader_module(&vk::ShaderModuleCreateInfo::default().code(&words), None).unwrap();
        let stage = vk::PipelineShaderStageCreateInfo::default().stage(STAGE).module(module).name(&entry);
        // Any other kernel gets the size that the driver likes, as it does on a card.
        let stage = if has_waves { stage.push_next(&mut size) } else { stage };
        let request = vk::ComputePipelineCreateInfo::default().stage(stage).layout(*layout);
        let request = request.flags(vk::PipelineCreateFlags::CAPTURE_STATISTICS_KHR);
        let built = device.create_compute_pipelines(vk::PipelineCache::null(), &[request], None);
        let pipeline = built.unwrap_or_else(|(_, status)| panic!("RADV refused `{}`: {status}", kernel.name()))[0];

        let question = vk::PipelineExecutableInfoKHR::default().pipeline(pipeline);
        let functions = pipeline_executable_properties::Device::new(instance, device);
        let statistics = functions.get_pipeline_executable_statistics(&question).unwrap();
        let spilled = statistics.iter().find(|it| it.name_as_c_str() == Ok(c"Spilled VGPRs"));
        spilled.expect("RADV counts its spills").value.u64
    }
}
