//! The cost of a tiny `saxpy` through Vulkan, against the same code dispatched with a barrier from one command buffer.
#![expect(unsafe_code, reason = "it calls Vulkan itself")]

use std::time::Instant;

use amdil::{Device, DriverKind, SpirvOptions, Target};
use ash::vk;

use crate::foreign::load;
use crate::launch::{BATCH, LEN, factors, saxpy, saxpy_description};
use crate::measure::{Outcome, available, race, report_time, require};

const BUFFER_BYTES: u64 = 16 * LEN as u64;
const STAGE: vk::ShaderStageFlags = vk::ShaderStageFlags::COMPUTE;

/// Nothing here is destroyed before the process ends.
struct Raw {
    device: ash::Device,
    queue: vk::Queue,
    commands: vk::CommandBuffer,
    layout: vk::PipelineLayout,
    pipeline: vk::Pipeline,
    /// That of x, which y and then the fault record follow.
    address: u64,
}

/// The device called `name`, opened with every feature up to Vulkan 1.2 but for its slow checks of bounds.
unsafe fn open(name: &str) -> Outcome<(ash::Device, u32, vk::PhysicalDeviceMemoryProperties)> {
    // SAFETY: each call is as Vulkan specifies it.
    unsafe {
        let get_instance_proc_addr = *load(&["libvulkan.so.1", "vulkan-1.dll"])?.get("vkGetInstanceProcAddr")?;
        let entry = ash::Entry::from_static_fn(ash::StaticFn { get_instance_proc_addr });
        let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_3);
        let instance =
            entry.create_instance(&vk::InstanceCreateInfo::default().application_info(&application), None)?;
        let is_named = |&it: &vk::PhysicalDevice| {
            instance
                .get_physical_device_properties(it)
                .device_name_as_c_str()
                .is_ok_and(|own| own.to_bytes() == name.as_bytes())
        };
        let physical = instance.enumerate_physical_devices()?.into_iter().find(is_named).ok_or("it is not listed")?;
        let families = instance.get_physical_device_queue_family_properties(physical);
        let family =
            families.iter().position(|it| it.queue_flags.contains(vk::QueueFlags::COMPUTE)).ok_or("no queue")? as u32;

        let (mut v11, mut v12) =
            (vk::PhysicalDeviceVulkan11Features::default(), vk::PhysicalDeviceVulkan12Features::default());
        let mut features = vk::PhysicalDeviceFeatures2::default().push_next(&mut v11).push_next(&mut v12);
        instance.get_physical_device_features2(physical, &mut features);
        features.features.robust_buffer_access = vk::FALSE;
        let queues = [vk::DeviceQueueCreateInfo::default().queue_family_index(family).queue_priorities(&[1.0])];
        let request = vk::DeviceCreateInfo::default().queue_create_infos(&queues).push_next(&mut features);
        Ok((
            instance.create_device(physical, &request, None)?,
            family,
            instance.get_physical_device_memory_properties(physical),
        ))
    }
}

impl Raw {
    fn new(name: &str, code: &[u32]) -> Outcome<Raw> {
        // SAFETY: each call is as Vulkan specifies it.
        unsafe {
            let (device, family, memory) = open(name)?;
            let usage = vk::BufferUsageFlags::STORAGE_BUFFER | vk::BufferUsageFlags::SHADER_DEVICE_ADDRESS;
            let buffer =
                device.create_buffer(&vk::BufferCreateInfo::default().size(3 * BUFFER_BYTES).usage(usage), None)?;
            let needs = device.get_buffer_memory_requirements(buffer);
            let is_on_device = |&it: &u32| {
                let flags = memory.memory_types[it as usize].property_flags;
                needs.memory_type_bits >> it & 1 == 1 && flags.contains(vk::MemoryPropertyFlags::DEVICE_LOCAL)
            };
            let kind = (0..memory.memory_type_count).find(is_on_device).ok_or("it has no memory")?;
            let mut has_address = vk::MemoryAllocateFlagsInfo::default().flags(vk::MemoryAllocateFlags::DEVICE_ADDRESS);
            let request = vk::MemoryAllocateInfo::default().allocation_size(needs.size).memory_type_index(kind);
            device.bind_buffer_memory(
                buffer,
                device.allocate_memory(&request.push_next(&mut has_address), None)?,
                0,
            )?;
            let address = device.get_buffer_device_address(&vk::BufferDeviceAddressInfo::default().buffer(buffer));

            let pushed = [vk::PushConstantRange { stage_flags: STAGE, offset: 0, size: 128 }];
            let layout = device
                .create_pipeline_layout(&vk::PipelineLayoutCreateInfo::default().push_constant_ranges(&pushed), None)?;
            let module = device.create_shader_module(&vk::ShaderModuleCreateInfo::default().code(code), None)?;
            let stage = vk::PipelineShaderStageCreateInfo::default().stage(STAGE).module(module).name(c"amdil_saxpy");
            let request = vk::ComputePipelineCreateInfo::default().stage(stage).layout(layout);
            let built = device.create_compute_pipelines(vk::PipelineCache::null(), &[request], None);
            let pipeline = built.map_err(|(_, status)| status)?[0];

            let flags = vk::CommandPoolCreateFlags::RESET_COMMAND_BUFFER;
            let pool = device.create_command_pool(
                &vk::CommandPoolCreateInfo::default().queue_family_index(family).flags(flags),
                None,
            )?;
            let request = vk::CommandBufferAllocateInfo::default().command_pool(pool).command_buffer_count(1);
            let commands = device.allocate_command_buffers(&request)?[0];
            Ok(Raw { queue: device.get_device_queue(family, 0), device, commands, layout, pipeline, address })
        }
    }

    /// Records a batch of launches, submits it and waits.
    fn launch_batch(&self) -> Outcome<()> {
        let (device, len, [x, y, record]) =
            (&self.device, LEN as u64, [0, 1, 2].map(|it| self.address + it * BUFFER_BYTES));
        // As `amdil export` lists them, after the factor.
        let mut block = [0, x, y, 0, len, 0, len, 0, len | 1 << 32, 1, 0, 0, record, 1].map(u64::to_ne_bytes);
        let both = vk::AccessFlags::SHADER_READ | vk::AccessFlags::SHADER_WRITE;
        let barrier =
            [vk::MemoryBarrier::default().src_access_mask(vk::AccessFlags::SHADER_WRITE).dst_access_mask(both)];
        let (compute, commands) = (vk::PipelineStageFlags::COMPUTE_SHADER, [self.commands]);
        // SAFETY: the block has the kernel's arguments, and the last batch has ended.
        unsafe {
            let once = vk::CommandBufferBeginInfo::default().flags(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT);
            device.begin_command_buffer(self.commands, &once)?;
            device.cmd_bind_pipeline(self.commands, vk::PipelineBindPoint::COMPUTE, self.pipeline);
            for a in factors() {
                block[0][..4].copy_from_slice(&a.to_ne_bytes());
                device.cmd_pipeline_barrier(
                    self.commands,
                    compute,
                    compute,
                    vk::DependencyFlags::empty(),
                    &barrier,
                    &[],
                    &[],
                );
                device.cmd_push_constants(self.commands, self.layout, STAGE, 0, block.as_flattened());
                device.cmd_dispatch(self.commands, 1, 1, 1);
            }
            device.end_command_buffer(self.commands)?;
            device.queue_submit(
                self.queue,
                &[vk::SubmitInfo::default().command_buffers(&commands)],
                vk::Fence::null(),
            )?;
            Ok(device.queue_wait_idle(self.queue)?)
        }
    }
}

pub fn run(device: &Device) -> Outcome<()> {
    let by_vulkan = device.with_driver(DriverKind::Vulkan).map_err(Into::into);
    let Some(device) = &available("dispatch", "vkCmdDispatch", by_vulkan) else { return Ok(()) };
    let code = saxpy_description()?.binary(Target::Spirv(SpirvOptions::PORTABLE))?;
    let raw = Raw::new(device.name(), &ash::util::read_spv(&mut std::io::Cursor::new(code))?)?;
    let (x, mut y, mut launches) = (device.upload(&[[1.0; 4]; LEN])?, device.zeros(LEN)?, 0);
    let mut ours = |_: &mut Instant| {
        launches += BATCH;
        factors().try_for_each(|a| saxpy(device, LEN, a, &x, &mut y).map(drop))?;
        Ok(device.finish()?)
    };
    let seconds = race([&mut ours, &mut |_| raw.launch_batch()])?;
    require(y.to_vec()? == [[launches as f32; 4]; LEN], "every launch counts")?;
    report_time("dispatch", "through Vulkan", "vkCmdDispatch", seconds.map(|seconds| seconds / BATCH as f64));
    Ok(())
}
