//! What amdil makes of the drivers of AMD, Apple, ARM and Intel, and of one that has only what OpenCL promises.
#![cfg(all(target_os = "linux", target_env = "gnu"))]

use amdil::{Device, kernel};
use amdil_kernels::{Blas, MatrixMut};
use opencl3::device::*;

use crate::mock::{KEEP_PROGRAMS, Mock};

const AMD: u32 = 0x1002;
const APPLE: u32 = 0x102_7f00;
const ARM: u32 = 0x13b5;

/// A Radeon under ROCm.
pub fn radeon() -> Mock {
    const CL_DEVICE_MAX_WORK_GROUP_SIZE_AMD: u32 = 0x4031;
    Mock::gpu(AMD)
        .platform_name("AMD Accelerated Parallel Processing")
        .device_text(CL_DEVICE_NAME, "gfx1100")
        .device_text(CL_DEVICE_OPENCL_C_VERSION, "OpenCL C 2.0 ")
        .device_text(CL_DEVICE_EXTENSIONS, "cl_khr_fp64 cl_amd_device_attribute_query")
        .device(CL_DEVICE_MAX_COMPUTE_UNITS, 48u32.to_ne_bytes())
        .device(CL_DEVICE_LOCAL_MEM_SIZE, (64u64 << 10).to_ne_bytes())
        .device(CL_DEVICE_MAX_WORK_GROUP_SIZE, 256usize.to_ne_bytes())
        .device(CL_DEVICE_MAX_WORK_GROUP_SIZE_AMD, 1024usize.to_ne_bytes())
}

kernel! {
    fn hand_off(x: &mut [u32]) { STORE(x) 0, 1  FENCE  ATOMIC_ADD(x) _, 1, 1 }

    fn release(x: &mut [u32]) { STORE.release(x) 0, 1 }

    #[resident]
    fn count_groups(x: &mut [u32]) {
        GRID_BARRIER
        IF LID.x == 0 { ATOMIC_ADD(x) _, 0, 1 }
    }

    fn count(x: &mut [u32]) { STORE(x) GID.x, GID.x }
}

#[test]
#[ignore = "other tests run it in a child process"]
fn fence() -> amdil::Result<()> {
    let device = Device::best()?;
    println!("groups of {}, progress {}", device.limits().group_size, device.limits().has_group_progress);
    println!("a fence gave {:?}", hand_off(&device, 1, &mut device.zeros(2)?).map(drop));
    if !device.limits().has_device_fence {
        let refusal = release(&device, 1, &mut device.zeros(1)?).map(drop).unwrap_err().to_string();
        assert!(refusal.contains("`.acquire` or `.release` between groups"), "{refusal}");
    }
    let mut groups = device.zeros(1)?;
    count_groups(&device, &mut groups)?;
    println!("{:?} groups ran", groups.to_vec()?);
    Ok(())
}

#[test]
fn amd_has_its_true_group_and_builds_a_fence_as_opencl_c_2() {
    let Some(loader) = radeon().with(KEEP_PROGRAMS).build() else { return };
    let said = loader.run("vendors::fence", &[]);
    assert!(said.contains("groups of 1024, progress true") && said.contains("a fence gave Ok(())"), "{said}");
    assert_eq!(said.matches("building with `-w -cl-std=CL2.0").count(), 2, "{said}");
}

#[test]
fn a_fence_needs_the_devices_scope_and_several_resident_groups_need_progress_too() {
    let show_range = r#"
        int clEnqueueNDRangeKernel(void *queue, void *kernel, unsigned dimensions, void *offset, size_t *range) {
            printf("launching %zu work-items.\n", range[0]);
            return fflush(stdout);
        }"#;
    let keep = KEEP_PROGRAMS.replace("int clEnqueueNDRangeKernel", "static int unused");
    let refusal = "it uses a `FENCE` between groups, which the device lacks";
    for (vendor, language, fence, items) in [
        (AMD, "OpenCL C 2.0", "a fence gave Ok", 3 * 2048),
        (ARM, "OpenCL C 2.0", "a fence gave Ok", 64),
        // This is Mesa's rusticl on a Radeon.
        (AMD, "OpenCL C 1.2", refusal, 64),
    ] {
        let mock = Mock::gpu(vendor).device_text(CL_DEVICE_OPENCL_C_VERSION, language);
        let mock = mock.device(CL_DEVICE_MAX_COMPUTE_UNITS, 3u32.to_ne_bytes());
        let Some(loader) = mock.with(&keep).with(show_range).build() else { return };
        let said = loader.run("vendors::fence", &[]);
        assert!(said.contains(fence), "{said}");
        assert!(said.contains(&format!("launching {items} work-items.\n[0] groups ran")), "{said}");
    }
}

#[test]
#[ignore = "another test runs it in a child process"]
fn clear_and_time() -> amdil::Result<()> {
    const LEN: usize = 3 << 20;
    let device = Device::best()?;
    let mut x = device.zeros(LEN)?;
    assert!(x.to_vec()?.iter().all(|&word| word == 0));
    let (_, timing) = device.time(|| count(&device, LEN, &mut x))?;
    assert!(!timing.kernel.is_zero());
    assert!(x.to_vec()?.into_iter().eq(0..LEN as u32));
    Ok(())
}

#[test]
fn apples_fill_and_clock_are_not_relied_on() {
    let faults = "
        int clEnqueueFillBuffer(void) { abort(); }
        int clGetEventProfilingInfo(void) { abort(); }
        void * clCreateBuffer(void *context, unsigned long flags, size_t bytes, void *host, int *status) {
            const unsigned long COPY_HOST_PTR = 32;
            void *contents = host ? host : memset(malloc(bytes), 0xff, bytes);
            return REAL(void *, clCreateBuffer)(context, flags | COPY_HOST_PTR, bytes, contents, status);
        }";
    let Some(loader) = Mock::gpu(APPLE).platform_name("Apple").with(faults).build() else { return };
    assert!(loader.run("vendors::clear_and_time", &[]).contains("1 passed"));
}

#[test]
#[ignore = "another test runs it in a child process"]
fn queue_and_go_on() -> amdil::Result<()> {
    let device = Device::best()?;
    let (mut x, mut y) = (device.zeros(2)?, device.zeros(2)?);
    count(&device, 2, &mut x)?;
    println!("launched");
    y.copy_from(&x)?;
    println!("copied");
    Ok(())
}

#[test]
fn a_launch_and_a_copy_start_without_a_wait() {
    let show_flushes = r#"int clFlush(void *queue) { puts("flushed"); return fflush(stdout); }"#;
    let Some(loader) = Mock::default().with(show_flushes).build() else { return };
    let said = loader.run("vendors::queue_and_go_on", &[]);
    assert!(said.contains("flushed\nlaunched\nflushed\ncopied\n"), "{said}");
}

#[test]
fn an_accelerator_comes_after_the_device_that_emulates_it() {
    for (name, kind) in [("Intel(R) FPGA Emulation Device", "cpu"), ("Stratix 10", "gpu")] {
        let mock = Mock::default().device_text(CL_DEVICE_NAME, name);
        let mock = mock.device(CL_DEVICE_TYPE, CL_DEVICE_TYPE_ACCELERATOR.to_ne_bytes());
        let mock = mock.device(CL_DEVICE_MAX_COMPUTE_UNITS, 1000u32.to_ne_bytes());
        let Some(loader) = mock.with(include_str!("mock/twins.c")).build() else { return };
        let said = loader.run("choice::print_best", &[]);
        assert!(said.contains(&format!("found {kind} {name}\nfound sim")), "{said}");
        assert!(said.contains("chose ") && !said.contains(&format!("chose {name}")), "{said}");
    }
}

#[test]
#[ignore = "another test runs it in a child process"]
fn factor() -> amdil_kernels::Result<()> {
    const N: usize = 200;
    let device = Device::best()?;
    // Every element of its factor's triangle is 1.
    let mut a = device.upload(&(0..N * N).map(|at| (at / N).min(at % N) as f64 + 1.0).collect::<Vec<_>>())?;
    Blas::new(&device).cholesky(&mut MatrixMut::row_major(&mut a, N, N)?)?;
    assert!(a.to_vec()?.iter().enumerate().all(|(at, &value)| at % N > at / N || value == 1.0));
    Ok(())
}

#[test]
fn cholesky_on_a_cpu_needs_no_more_lds_than_opencl_promises() {
    let mock = Mock::default().device(CL_DEVICE_TYPE, CL_DEVICE_TYPE_CPU.to_ne_bytes());
    let Some(loader) = mock.device(CL_DEVICE_LOCAL_MEM_SIZE, (32u64 << 10).to_ne_bytes()).build() else { return };
    assert!(loader.run("vendors::factor", &[]).contains("1 passed"));
}
