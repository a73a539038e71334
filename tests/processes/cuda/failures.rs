//! A driver that is missing, old or failing gives a clear error, or gives way to the next.

use amdil::{Device, DriverKind, Error, Result};
use opencl3::device::CL_DEVICE_UUID_KHR;

use super::{Driver, MOCK, count};
use crate::mock::Mock;

const BEST: &str = "choice::print_best";

/// Asserts that amdil passes over `driver`, and gives `reason` if CUDA is asked for.
fn assert_passed_over(driver: &Driver, variables: &[(&str, &str)], reason: &str) {
    let said = driver.run(BEST, variables);
    assert!(said.contains("chose amdil simulator"), "{said}");
    let said = driver.run(BEST, &[variables, &[("AMDIL_DRIVER", "CUDA")]].concat());
    assert!(said.contains("refused: AMDIL_DRIVER is `cuda`, but ") && said.contains(reason), "{said}");
}

#[test]
fn a_driver_that_cannot_be_used_is_passed_over_with_its_reason() {
    let Some(driver) = Driver::mock() else { return };
    assert!(driver.run(BEST, &[]).contains("chose Mock GPU (gpu, route ptx by cuda)"));
    for (variable, reason) in [
        (("MOCK_VERSION", "11020"), "has CUDA 11.2, and amdil needs 11.4 (release 470)"),
        (("MOCK_FAIL", "cuDriverGetVersion 34"), "it may be a toolkit's stub"),
        (("MOCK_FAIL", "cuInit 100"), "finds no GPU"),
        (("MOCK_DEVICES", "0"), "finds no GPU"),
        (("MOCK_FAIL", "cuInit 803"), "does not start (status 803)"),
        (("MOCK_FAIL", "cuDeviceGetName 999"), "device 0 is passed over, since it answers status 999"),
        (("MOCK_CAPABILITY", "37"), "its compute capability is 37"),
    ] {
        assert_passed_over(&driver, &[variable], reason);
    }
    let lacking = Driver::from(&MOCK.replace("int cuMemFreeAsync(", "int another(")).unwrap();
    assert_passed_over(&lacking, &[], "lacks `cuMemFreeAsync`");
    std::fs::write(lacking.0.path().join("libcuda.so.1"), "no library").unwrap();
    assert_passed_over(&lacking, &[], "libcuda.so.1, which comes with NVIDIA's driver, could not be loaded");
}

#[test]
#[ignore = "another test runs it in a child process"]
fn print_limits() -> Result<()> {
    let device = Device::best()?;
    let (limits, architecture) = (device.limits(), device.target().unwrap().ptx_options().unwrap().architecture());
    println!(
        "{}: sm_{architecture}, {} KiB, {} bytes.",
        device.driver(),
        limits.lds_bytes >> 10,
        limits.argument_bytes
    );
    Ok(())
}

#[test]
fn each_version_is_offered_what_it_takes_and_all_the_lds() {
    let Some(driver) = Driver::mock() else { return };
    for (version, expected) in [
        ("11040", "CUDA 11.4: sm_75, 163 KiB, 4096 bytes."),
        ("11080", "CUDA 11.8: sm_80, 163 KiB, 4096 bytes."),
        ("12000", "CUDA 12.0: sm_90, 163 KiB, 4096 bytes."),
        ("12020", "CUDA 12.2: sm_90, 163 KiB, 32764 bytes."),
    ] {
        let said = driver.run("cuda::failures::print_limits", &[("MOCK_VERSION", version), ("MOCK_CAPABILITY", "90")]);
        assert!(said.contains(expected), "{said}");
    }
}

#[test]
#[ignore = "another test runs it in a child process"]
fn print_drivers() -> Result<()> {
    let device = Device::best()?;
    let listed: Vec<_> = Device::all()?.iter().map(Device::driver_kind).collect();
    println!("best {}, all {listed:?}, of {:?}.", device.driver_kind(), device.drivers());
    let by_source = device.with_route(amdil::Route::OpenClC)?;
    assert_eq!(by_source.driver_kind(), DriverKind::OpenCl);
    let mut x = by_source.zeros(2)?;
    count(&by_source, 2, &mut x)?;
    assert_eq!(x.to_vec()?, [0, 1]);
    Ok(())
}

#[test]
fn a_gpu_that_both_drivers_have_is_listed_once_by_the_best_that_will_do() {
    let Some(driver) = Driver::mock() else { return };
    let Some(loader) = Mock::gpu(0x10de).device(CL_DEVICE_UUID_KHR, [b'u'; 16]).build() else { return };
    for (variable, expected) in [
        (("", ""), "best cuda, all [Cuda, Simulator]"),
        (("AMDIL_ROUTE", "ptx"), "best cuda, all [Cuda, Simulator]"),
        (("AMDIL_ROUTE", "opencl-c"), "best opencl, all [OpenCl, Simulator]"),
        (("AMDIL_DRIVER", "opencl"), "best opencl, all [OpenCl, Simulator]"),
        (("MOCK_DEVICES", "2"), "best cuda, all [Cuda, Cuda, Simulator]"),
        (("MOCK_FAIL", "cuDevicePrimaryCtxRetain 2"), "best opencl, all [OpenCl, Simulator]"),
    ] {
        let variables: Vec<_> =
            [("LD_LIBRARY_PATH", driver.folder()), variable].into_iter().filter(|it| !it.0.is_empty()).collect();
        let said = loader.run("cuda::failures::print_drivers", &variables);
        assert!(said.contains(&format!("{expected}, of [Cuda, OpenCl].")), "with {variable:?}: {said}");
    }
}

#[test]
fn a_gpu_that_does_not_open_is_an_error_if_no_other_driver_has_it() {
    let Some(driver) = Driver::mock() else { return };
    let said = driver.run(BEST, &[("MOCK_FAIL", "cuDevicePrimaryCtxRetain 46")]);
    assert!(said.contains("refused: the driver of Mock GPU could not open it: the GPU is taken"), "{said}");
    assert!(said.contains("found sim") && !said.contains("found gpu"), "{said}");
}

#[test]
#[ignore = "another test runs it in a child process"]
fn run_out_of_memory() -> Result<()> {
    let device = Device::best()?;
    let first = device.zeros::<u8>(600)?;
    for error in [device.zeros::<u8>(600).err(), device.pinned::<u8>(600).err()] {
        assert!(matches!(&error, Some(Error::OutOfMemory(said)) if said.contains("600 bytes")), "{error:?}");
    }
    drop(first);
    assert_eq!(device.upload(&[7u8; 600])?.to_vec()?, [7; 600]);
    Ok(())
}

#[test]
fn memory_that_runs_out_is_an_error_after_the_pool_is_emptied() {
    let Some(driver) = Driver::mock() else { return };
    let said = driver.run("cuda::failures::run_out_of_memory", &[("MOCK_BYTES", "1000")]);
    assert!(said.contains("call wait for stream 3\ncall wait for stream 2\ncall trim the pool\n"), "{said}");
}

#[test]
#[ignore = "another test runs it in a child process"]
fn crash_a_kernel() -> Result<()> {
    let device = Device::best()?;
    let (mut x, mut host) = (device.zeros(2)?, device.pinned::<u32>(2)?);
    let mut graph = device.record(device.zeros::<u32>(1)?, |y| y.fill(1))?;
    device.start_download(&x, &mut host, ..)?;
    let event = count(&device, 2, &mut x)?;
    let errors = [
        event.wait().err(),
        device.finish().err(),
        x.to_vec().err(),
        x.fill(1).err(),
        count(&device, 2, &mut x).err(),
        graph.replay().err(),
        device.zeros::<u32>(1).err(),
        device.take_fault().err(),
        device.new_queue().err(),
        Device::best().err(),
    ];
    for error in errors {
        let said = format!("{error:?}");
        assert!(matches!(error, Some(Error::Driver { status: Some(700), .. })), "{said}");
        assert!(said.contains("spoils the whole context") && said.contains("CUDA_ERROR_ILLEGAL_ADDRESS"), "{said}");
    }
    assert_eq!(host.len(), 2);
    Ok(())
}

#[test]
fn a_spoilt_context_is_explained_by_every_call() {
    if let Some(driver) = Driver::mock() {
        driver.run("cuda::failures::crash_a_kernel", &[("MOCK_CRASH", "1")]);
    }
}

#[test]
#[ignore = "another test runs it in a child process"]
fn do_a_little_of_everything() {
    let work = || {
        let device = Device::best()?;
        let (other, mut host) = (device.new_queue()?, device.pinned::<u32>(2)?);
        let mut x = device.upload(&[1, 2])?;
        device.time(|| count(&device, 2, &mut x))?;
        other.start_download(&x, &mut host, ..)?.wait()?;
        let mut graph = device.record(device.zeros(2)?, |y| y.copy_from(&x))?;
        graph.replay()?;
        graph.held().to_vec()
    };
    println!("gave {:?}", work());
}

#[test]
fn the_failure_of_any_call_is_an_error_and_no_panic() {
    const CALLS: &str = "CtxGetCurrent CtxPushCurrent_v2 StreamCreateWithPriority StreamSynchronize StreamWaitEvent \
        EventCreate EventRecord EventSynchronize EventElapsedTime MemAllocFromPoolAsync MemHostAlloc MemcpyHtoDAsync_v2 \
        MemcpyDtoHAsync_v2 MemcpyDtoDAsync_v2 MemsetD8Async ModuleLoadDataEx ModuleGetFunction LaunchKernel \
        StreamBeginCapture_v2 StreamEndCapture GraphInstantiateWithFlags GraphLaunch";
    let Some(driver) = Driver::mock() else { return };
    let with_failure =
        |name| driver.run("cuda::failures::do_a_little_of_everything", &[("MOCK_FAIL", &format!("cu{name} 999"))]);
    for name in CALLS.split(' ') {
        let said = with_failure(name);
        assert!(said.contains("gave Err(the driver of Mock GPU could not "), "cu{name}: {said}");
    }
    // Without a pool it allocates plainly, and what cannot be freed is left.
    for name in ["MemPoolCreate", "MemFreeAsync", "EventDestroy_v2", "ModuleUnload", "StreamDestroy_v2"] {
        assert!(with_failure(name).contains("gave Ok([1, 2])"), "cu{name}");
    }
}
