//! Ranking, and the environment's say. The environment belongs to the process, so each case has its own.

use amdil::{Device, DeviceKind, Error, Route};

use crate::in_child;

#[test]
#[ignore = "other tests run it in a child process"]
fn print_best() {
    match Device::best() {
        Ok(device) => println!("chose {device:?}"),
        Err(error) => println!("refused: {error:?}"),
    }
}

fn best(variables: &[(&str, &str)]) -> String {
    in_child("choice::print_best", variables)
}

#[test]
fn gpus_come_before_cpus_and_the_simulator_last() {
    let all = Device::all().unwrap();
    let rank = |device: &Device| {
        [DeviceKind::Gpu, DeviceKind::Cpu, DeviceKind::Simulator].iter().position(|kind| *kind == device.kind())
    };
    assert!(all.is_sorted_by_key(rank) && all.last().unwrap().kind() == DeviceKind::Simulator, "{all:?}");
    assert!(best(&[]).contains(&format!("chose {}", all[0].name())));
    assert!(best(&[("AMDIL_DEVICE", " ")]).contains(&format!("chose {}", all[0].name())));
}

#[test]
fn a_device_is_chosen_by_kind_or_by_part_of_its_name() {
    for device in Device::all().unwrap() {
        assert!(best(&[("AMDIL_DEVICE", &device.kind().to_string())]).contains(&format!("({}, route", device.kind())));
        assert!(
            best(&[("AMDIL_DEVICE", &device.name()[1..].to_uppercase())]).contains(&format!("chose {}", device.name()))
        );
    }
}

#[test]
fn no_match_is_an_error_that_lists_the_devices() {
    let message = best(&[("AMDIL_DEVICE", "abacus")]);
    assert!(message.contains("refused: AMDIL_DEVICE is `abacus`, which matches none"), "{message}");
    assert!(Device::all().unwrap().iter().all(|device| message.contains(device.name())), "{message}");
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
    let first = &Device::all().unwrap()[0];
    if first.kind() != DeviceKind::Simulator {
        assert!(best(&[("AMDIL_ROUTE", "OpenCL-C")]).contains(&format!(
            "chose {} ({}, route opencl-c)",
            first.name(),
            first.kind()
        )));
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_loader_with_no_driver_leaves_the_simulator() {
    let empty = tempfile::tempdir().unwrap();
    let hidden = [("OCL_ICD_VENDORS", empty.path().to_str().unwrap()), ("OCL_ICD_FILENAMES", "")];
    assert!(best(&hidden).contains("chose amdil simulator"));
    assert!(best(&[hidden[0], hidden[1], ("AMDIL_DEVICE", "gpu")]).contains("install an OpenCL driver"));
}

#[test]
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn a_loader_with_no_entry_points_leaves_the_simulator() {
    assert!(best(&[("OPENCL_DYLIB_PATH", "libm.so.6")]).contains("chose amdil simulator"));
}
