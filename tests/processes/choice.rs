//! Ranking, and the environment's say. The environment belongs to the process, so each case has its own.

use amdil::{Device, Error, Route};

use crate::in_child;

const NO_CUDA: (&str, &str) = ("CUDA_VISIBLE_DEVICES", "");

#[test]
#[ignore = "other tests run it in a child process"]
fn print_best() {
    Device::all().iter().flatten().for_each(|device| println!("found {} {}", device.kind(), device.name()));
    match Device::best() {
        Ok(device) => println!("chose {device:?}"),
        Err(error) => println!("refused: {error:?}"),
    }
}

fn best(variables: &[(&str, &str)]) -> String {
    in_child("choice::print_best", variables).lines().filter(|line| !line.starts_with("found ")).collect()
}

/// The kind and name of each device, best first.
fn all() -> Vec<(String, String)> {
    let output = in_child("choice::print_best", &[]);
    let found = output.lines().filter_map(|line| line.strip_prefix("found ")?.split_once(' '));
    found.map(|(kind, name)| (kind.into(), name.into())).collect()
}

#[test]
fn gpus_come_before_cpus_and_the_simulator_last() {
    let all = all();
    let rank = |(kind, _): &(String, String)| ["gpu", "cpu", "sim"].iter().position(|known| known == kind);
    assert!(all.is_sorted_by_key(rank) && all.last().unwrap().0 == "sim", "{all:?}");
    assert!(best(&[]).contains(&format!("chose {}", all[0].1)));
    assert!(best(&[("AMDIL_DEVICE", " ")]).contains(&format!("chose {}", all[0].1)));
}

#[test]
fn a_device_is_chosen_by_kind_or_by_part_of_its_name() {
    for (kind, name) in all() {
        assert!(best(&[("AMDIL_DEVICE", &kind)]).contains(&format!("({kind}, route")));
        assert!(best(&[("AMDIL_DEVICE", &name[1..].to_uppercase())]).contains(&format!("chose {name}")));
    }
}

#[test]
fn no_match_is_an_error_that_lists_the_devices() {
    let message = best(&[("AMDIL_DEVICE", "abacus")]);
    assert!(message.contains("refused: AMDIL_DEVICE is `abacus`, which matches none"), "{message}");
    assert!(all().iter().all(|(_, name)| message.contains(name)), "{message}");
}

#[test]
fn a_route_is_taken_or_refused_by_name() {
    assert!(
        best(&[("AMDIL_ROUTE", "cuda")])
            .contains("refused: AMDIL_ROUTE is `cuda`, but the routes are `ptx`, `opencl-c`")
    );
    assert!(
        best(&[("AMDIL_ROUTE", "ptx"), ("AMDIL_DEVICE", "sim")])
            .contains("refused: amdil simulator cannot take the route `ptx`")
    );
    assert!(matches!(Device::simulator().with_route(Route::OpenClC), Err(Error::DeviceChoice(_))));
    let (kind, name) = &all()[0];
    assert!(best(&[("AMDIL_ROUTE", "amd-il")]).contains(&format!("chose {name} ({kind}, route amd-il for cypress)")));
    assert!(best(&[("AMDIL_ROUTE", "amd-il"), ("AMDIL_CHIP", "Hawaii64")]).contains("route amd-il for hawaii64"));
    assert!(
        best(&[("AMDIL_ROUTE", "VLIW"), ("AMDIL_CHIP", "cayman")]).contains("simulator (sim, route vliw for cayman)")
    );
    assert!(best(&[("AMDIL_ROUTE", "vliw"), ("AMDIL_CHIP", "tahiti")]).contains("`cypress` and `cayman` only"));
    assert!(best(&[("AMDIL_ROUTE", "amd-il"), ("AMDIL_CHIP", "navi")]).contains("`navi` is no chip; the chips are"));
    if kind != "sim" {
        assert!(best(&[("AMDIL_ROUTE", "OpenCL-C")]).contains(&format!("chose {name} ({kind}, route opencl-c)")));
    }
}

#[test]
fn a_driver_is_taken_or_refused_by_name() {
    assert!(best(&[("AMDIL_DRIVER", " Sim ")]).contains("chose amdil simulator"));
    let unknown = best(&[("AMDIL_DRIVER", "metal")]);
    assert!(
        unknown.contains("refused: AMDIL_DRIVER is `metal`, but the drivers are `cuda`, `opencl`, `vulkan`, `sim`")
    );
    let absent = best(&[("AMDIL_DRIVER", "Vulkan")]);
    assert!(absent.contains("refused: AMDIL_DRIVER is `vulkan`, but"), "{absent}");
    let hidden = best(&[("AMDIL_DRIVER", "cuda"), NO_CUDA]);
    assert!(hidden.contains("refused: AMDIL_DRIVER is `cuda`, but") && hidden.contains("NVIDIA's driver"), "{hidden}");
}

#[test]
#[cfg(target_os = "linux")]
fn a_loader_with_no_driver_leaves_the_simulator() {
    let empty = tempfile::tempdir().unwrap();
    let hidden = [("OCL_ICD_VENDORS", empty.path().to_str().unwrap()), ("OCL_ICD_FILENAMES", ""), NO_CUDA];
    assert!(best(&hidden).contains("chose amdil simulator"));
    assert!(best(&[hidden[0], hidden[1], NO_CUDA, ("AMDIL_DEVICE", "gpu")]).contains("install an OpenCL driver"));
}

#[test]
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn a_loader_with_no_entry_points_leaves_the_simulator() {
    assert!(best(&[("OPENCL_DYLIB_PATH", "libm.so.6"), NO_CUDA]).contains("chose amdil simulator"));
}
