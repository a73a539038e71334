//! Having the driver build a kernel from SPIR-V.

use std::ffi::CString;

use amdil_core::targets::Payload;
use ash::vk;

use super::Outcome;
use super::context::Context;
use crate::driver::{Build, fork};
use crate::target::Target;

pub(super) struct Pipeline {
    pub name: String,
    pub handle: vk::Pipeline,
    /// Where each argument starts in the block of them all, and the size of that.
    pub offsets: Vec<usize>,
    pub argument_bytes: usize,
    /// Whether the block is pushed, and not its address.
    pub is_pushed: bool,
    context: &'static Context,
}

impl Pipeline {
    /// The pipeline, and what the driver says of it.
    pub fn build(context: &'static Context, request: Build) -> Outcome<(Pipeline, String)> {
        let (Payload::Binary { bytes, .. }, Target::Spirv(options)) = (&request.payload, request.target) else {
            unreachable!("Vulkan is given only SPIR-V")
        };
        let (functions, abilities) = (&context.functions, &context.device.abilities);
        let words: Vec<u32> = bytemuck::pod_collect_to_vec(bytes);
        // SAFETY: it is a valid module that needs only what the device was opened with.
        let module =
            unsafe { functions.create_shader_module(&vk::ShaderModuleCreateInfo::default().code(&words), None) }?;

        let entry = CString::new(request.entry).expect("an entry's name is an identifier");
        let mut stage = vk::PipelineShaderStageCreateInfo::default()
            .stage(vk::ShaderStageFlags::COMPUTE)
            .module(module)
            .name(&entry);
        let mut wanted_size = vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo::default();
        if let Some(size) = options.subgroup_size.filter(|_| amdil_spirv::has_subgroups(request.lowered)) {
            stage = stage.flags(vk::PipelineShaderStageCreateFlags::REQUIRE_FULL_SUBGROUPS);
            wanted_size.required_subgroup_size = size;
            if abilities.has_several_subgroup_sizes {
                stage = stage.push_next(&mut wanted_size);
            }
        }
        let mut whole = vk::ComputePipelineCreateInfo::default().stage(stage).layout(context.layout);
        let has_report = request.wants_report && abilities.has_statistics;
        if has_report {
            whole = whole.flags(vk::PipelineCreateFlags::CAPTURE_STATISTICS_KHR);
        }
        // SAFETY: the group is within the device's limits. A pipeline does not need its module once it is built.
        let built = unsafe {
            let built = functions.create_compute_pipelines(vk::PipelineCache::null(), &[whole], None);
            functions.destroy_shader_module(module, None);
            built.map_err(|(_, status)| status)?
        };

        let (offsets, argument_bytes) = request.lowered.argument_offsets();
        let (name, is_pushed) =
            (request.lowered.program.name.clone(), amdil_spirv::arguments_are_pushed(options, request.lowered));
        let pipeline = Pipeline { name, handle: built[0], offsets, argument_bytes, is_pushed, context };
        let report = if has_report { pipeline.report()? } else { String::new() };
        Ok((pipeline, report))
    }

    /// Its registers and spills, in the words that `Resources` reads. Each driver has names of its own for them.
    fn report(&self) -> Outcome<String> {
        let instance = &self.context.device.instance.functions;
        let functions = ash::khr::pipeline_executable_properties::Device::new(instance, &self.context.functions);
        let request = vk::PipelineExecutableInfoKHR::default().pipeline(self.handle);
        let mut report = String::new();
        // SAFETY: it was built to have statistics.
        for statistic in unsafe { functions.get_pipeline_executable_statistics(&request) }? {
            // SAFETY: any bits are a `u64`, and those of the statistics below are meant as one.
            let value = unsafe { statistic.value.u64 };
            match statistic.name_as_c_str().unwrap_or_default().to_bytes() {
                b"VGPRs" | b"Register Count" => report += &format!("{value} registers\n"),
                b"Spilled VGPRs" => report += &format!("{} bytes spill stores\n", 4 * value),
                _ => {}
            }
        }
        Ok(report)
    }
}

impl Drop for Pipeline {
    fn drop(&mut self) {
        if !fork::has_happened() {
            // SAFETY: the family that had it has waited for its queues.
            unsafe { self.context.functions.destroy_pipeline(self.handle, None) };
        }
    }
}
