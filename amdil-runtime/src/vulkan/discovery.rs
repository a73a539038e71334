//! Starting Vulkan, and finding the devices that amdil can use.

use std::sync::{LazyLock, OnceLock};

use ash::vk;

use super::abilities::Abilities;
use super::hardware::VulkanDevice;
use crate::driver::fork;
use crate::hardware::{DeviceKind, DriverKind, Hardware, Identity};

/// The library through which drivers are found, and how to get it.
const LOADER: (&str, &str) = if cfg!(windows) {
    ("vulkan-1.dll", "it comes with the GPU's driver")
} else if cfg!(target_vendor = "apple") {
    ("libvulkan.1.dylib", "install it and MoltenVK, and put its folder in `DYLD_LIBRARY_PATH`")
} else {
    ("libvulkan.so.1", "on Debian and Ubuntu, run `apt install mesa-vulkan-drivers`")
};

/// It lasts as long as the process.
pub(super) struct Instance {
    pub entry: ash::Entry,
    pub functions: ash::Instance,
    _loader: libloading::Library,
}

/// The devices, of which there is at least one, or why there are none.
static FOUND: LazyLock<Result<Vec<VulkanDevice>, String>> = LazyLock::new(|| {
    find().inspect_err(|reason| log::info!(target: "amdil", "there is no Vulkan device to use: {reason}"))
});

/// Every usable device, best first.
pub(crate) fn devices() -> Vec<&'static dyn Hardware> {
    FOUND.iter().flatten().map(|device| device as &dyn Hardware).collect()
}

pub(crate) fn why_no_devices() -> &'static str {
    FOUND.as_ref().err().map_or("", String::as_str)
}

fn start() -> Result<Instance, String> {
    let (file, advice) = LOADER;
    let missing = |_| format!("`{file}` was not found; {advice}");
    // SAFETY: that is Vulkan's loader, and the function has this type.
    let (loader, entry) = unsafe {
        let loader = libloading::Library::new(file).map_err(missing)?;
        let get_instance_proc_addr = *loader.get("vkGetInstanceProcAddr").map_err(missing)?;
        (loader, ash::Entry::from_static_fn(ash::StaticFn { get_instance_proc_addr }))
    };
    fork::watch();
    let refused = |status: vk::Result| format!("no Vulkan driver starts ({status:?})");
    // SAFETY: it only reads.
    let offered = unsafe { entry.enumerate_instance_extension_properties(None) }.map_err(refused)?;

    let application = vk::ApplicationInfo::default().engine_name(c"amdil").api_version(vk::API_VERSION_1_3);
    let mut request = vk::InstanceCreateInfo::default().application_info(&application);
    // A driver such as MoltenVK is listed only if this is asked for.
    let portability = [ash::khr::portability_enumeration::NAME.as_ptr()];
    if offered.iter().any(|it| it.extension_name_as_c_str() == Ok(ash::khr::portability_enumeration::NAME)) {
        request =
            request.enabled_extension_names(&portability).flags(vk::InstanceCreateFlags::ENUMERATE_PORTABILITY_KHR);
    }
    // SAFETY: the request is whole.
    let functions = unsafe { entry.create_instance(&request, None) }.map_err(refused)?;
    Ok(Instance { entry, functions, _loader: loader })
}

fn find() -> Result<Vec<VulkanDevice>, String> {
    if fork::has_happened() {
        return Err("this process was made by `fork` after its parent had used a driver".into());
    }
    let instance: &'static Instance = Box::leak(Box::new(start()?));
    // SAFETY: the instance is live.
    let listed = unsafe { instance.functions.enumerate_physical_devices() };
    let mut last_reason = "Vulkan lists no device".to_owned();
    let mut found = Vec::new();
    for handle in listed.map_err(|status| format!("{last_reason} ({status:?})"))? {
        // SAFETY: the handle is of this instance.
        let properties = unsafe { instance.functions.get_physical_device_properties(handle) };
        let name = properties.device_name_as_c_str().unwrap_or_default().to_string_lossy().trim().to_owned();
        match Abilities::of(instance, handle, &properties) {
            Ok(abilities) => found.push((properties.device_type, describe(instance, handle, name, abilities))),
            Err(reason) => {
                last_reason = format!("Vulkan's device {name} is passed over, since {reason}");
                log::warn!(target: "amdil", "{last_reason}");
            }
        }
    }
    found
        .sort_by_key(|(kind, _)| (*kind == vk::PhysicalDeviceType::CPU, *kind != vk::PhysicalDeviceType::DISCRETE_GPU));
    if found.is_empty() { Err(last_reason) } else { Ok(found.into_iter().map(|(_, device)| device).collect()) }
}

fn describe(
    instance: &'static Instance,
    handle: vk::PhysicalDevice,
    name: String,
    abilities: Abilities,
) -> VulkanDevice {
    let identity = Identity {
        name,
        kind: if abilities.is_software { DeviceKind::Cpu } else { DeviceKind::Gpu },
        driver: abilities.driver.clone(),
        driver_kind: DriverKind::Vulkan,
        uuid: (!abilities.is_software).then_some(abilities.uuid),
        amd_name: None,
    };
    VulkanDevice { instance, handle, identity, abilities, context: OnceLock::new(), tried: OnceLock::new() }
}
