//! What each release of NVIDIA's OpenCL driver is offered.
#![cfg(all(target_os = "linux", target_env = "gnu"))]

use amdil::{Device, DriverKind, Error, PtxOptions, Target, kernel};
use opencl3::device::*;

use crate::mock::{KEEP_PROGRAMS, Mock};
use crate::support::ptxas;

pub const REFUSE_BINARIES: &str = "
    void * clCreateProgramWithBinary(void *context, unsigned count, void *a, void *b, void *c, void *d, int *status) {
        *status = -42;
        return NULL;
    }";

/// A GPU of this compute capability, with the driver of `version`.
pub fn nvidia(capability: u32, version: &str) -> Mock {
    const CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV: u32 = 0x4000;
    const CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV: u32 = 0x4001;
    let extensions = "cl_nv_compiler_options cl_khr_fp64 cl_khr_int64_base_atomics cl_khr_int64_extended_atomics";
    Mock::gpu(0x10de)
        .device_text(CL_DEVICE_EXTENSIONS, extensions)
        .device_text(CL_DRIVER_VERSION, version)
        .device(CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV, (capability / 10).to_ne_bytes())
        .device(CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV, (capability % 10).to_ne_bytes())
        .device(CL_DEVICE_MAX_COMPUTE_UNITS, 132u32.to_ne_bytes())
        .device(CL_DEVICE_LOCAL_MEM_SIZE, (48u64 << 10).to_ne_bytes())
        .device(CL_DEVICE_MAX_PARAMETER_SIZE, 32_764usize.to_ne_bytes())
}

kernel! {
    /// It has a form of its own on Ampere, and another on Hopper.
    #[group(32)]
    fn modern(x: &[u32], y: &mut [f64]) {
        LDS tile: [u32; 32]
        REG a: FragA<f64>, b: FragB<f64>, c: FragC<f64>
        ASYNC_COPY.clip(tile) LID.x, x, LID.x, 1
        VECMOV a, 1.0  VECMOV b, 1.0  VECMOV c, 0.0
        MMA c, a, b, c
        MATRIX_STORE(y) 0, 8, c
    }
}

#[test]
#[ignore = "other tests run it in a child process"]
fn launch() -> amdil::Result<()> {
    crate::logging::print_warnings();
    let device = Device::best()?;
    let limits = device.limits();
    println!("{}: {} KiB, {} bytes.", device.route(), limits.lds_bytes >> 10, limits.argument_bytes);
    amdil_kernels::Blas::new(&device);
    let mut y = device.zeros(128)?;
    let outcome = modern(&device, 32, &device.zeros(32)?, &mut y).and_then(|_| y.to_vec());
    println!("gave {:?}", outcome.map(|sums| sums[0]));
    Ok(())
}

#[test]
fn a_driver_is_offered_only_what_it_takes() {
    for (capability, version, limits, header) in [
        (90, "580.178.04", "ptx: 227 KiB, 32764 bytes.", ".version 8.0\n.target sm_90a\n"),
        (90, "575.57.08", "ptx: 48 KiB, 32764 bytes.", ".version 8.0\n.target sm_90a\n"),
        (90, "525.60.13", "ptx: 48 KiB, 4352 bytes.", ".version 8.0\n.target sm_90a\n"),
        (90, "520.61.05", "ptx: 48 KiB, 4352 bytes.", ".version 7.5\n.target sm_80\n"),
        (120, "580.65.06", "ptx: 48 KiB, 32764 bytes.", ".version 8.0\n.target sm_90\n"),
        (86, "470.256.02", "ptx: 48 KiB, 4352 bytes.", ".version 7.0\n.target sm_50\n"),
        (61, "580.65.06", "ptx: 48 KiB, 4352 bytes.", ".version 7.0\n.target sm_50\n"),
        (35, "470.256.02", "in place of PTX, since its compute capability is 35", "#pragma"),
        (75, "440.33.01", "in place of PTX, since its driver is of release 440", "#pragma"),
    ] {
        let Some(loader) = nvidia(capability, version).with(KEEP_PROGRAMS).build() else { return };
        let said = loader.run("nvidia::launch", &[]);
        assert!(said.contains(limits), "{capability} with {version}: {said}");
        let lacks_room = matches!((capability, &version[..3]), (90, "575" | "525"));
        assert_eq!(said.contains("use no matrix units"), lacks_room, "{capability} with {version}: {said}");
        assert!(loader.programs()[0].starts_with(header.as_bytes()), "{capability} with {version}");
    }
}

#[test]
fn ptx_that_is_refused_gives_way_to_opencl_c_unless_it_was_asked_for() {
    let Some(loader) = nvidia(90, "580.178.04").with(REFUSE_BINARIES).build() else { return };
    let said = loader.run("nvidia::launch", &[]);
    assert!(
        said.contains("`modern` is tried as opencl-c, since the driver") && said.contains("gave Ok(16.0)"),
        "{said}"
    );
    let said = loader.run("nvidia::launch", &[("AMDIL_ROUTE", "ptx")]);
    assert!(said.contains("gave Err(the driver of") && said.contains("CL_INVALID_BINARY"), "{said}");
}

#[test]
#[ignore = "another test runs it in a child process"]
#[expect(unsafe_code, reason = "`RAW` is unsafe")]
fn launch_raw() -> amdil::Result<()> {
    kernel! {
        unsafe fn negate(y: &mut [i32]) {
            MOV R0.x, GID.x
            RAW.ptx "neg.s32 {}, {};", R0.y, R0.x { MOV R0.y, 0 }
        }
    }
    let device = Device::best()?;
    // SAFETY: the line touches only its operands.
    let refused = unsafe { negate(&device, 1, &mut device.zeros(1)?) };
    assert!(matches!(refused, Err(Error::Driver { status: Some(-42), .. })), "{refused:?}");
    Ok(())
}

#[test]
fn the_refusal_of_a_kernel_with_raw_ptx_is_an_error() {
    let Some(loader) = nvidia(90, "580.178.04").with(REFUSE_BINARIES).build() else { return };
    assert!(loader.run("nvidia::launch_raw", &[]).contains("1 passed"));
}

#[test]
#[ignore = "another test runs it in a child process"]
fn choose_targets() -> amdil::Result<()> {
    let ptx = |architecture| Target::PtxWith(PtxOptions::new(architecture));
    let hopper = Device::best()?;
    assert_eq!((hopper.driver_kind(), hopper.targets()), (DriverKind::OpenCl, vec![ptx(90), Target::OpenClC]));
    assert!(hopper.limits().has_matrix_units && hopper.limits().matrix_units.has_group_mma);

    let ampere = hopper.with_target(ptx(80))?;
    let units = ampere.limits().matrix_units;
    assert!(units.has_16_bit_mma && !units.has_f64_mma && !units.has_group_mma && !ampere.limits().has_matrix_units);
    assert_eq!((ampere.target(), ampere.limits().lds_bytes), (Some(ptx(80)), 48 << 10));
    assert_eq!(ampere.with_target(Target::PoclC)?.target(), Some(Target::OpenClC));
    assert!(hopper.with_target(ptx(120)).unwrap_err().to_string().ends_with("cannot take PTX for sm_120"));
    assert!(Device::simulator().with_target(Target::Ptx).is_err());

    let refused = modern(&ampere, 32, &ampere.zeros(32)?, &mut ampere.zeros(128)?);
    assert!(matches!(refused, Err(Error::Driver { status: Some(-42), .. })), "{refused:?}");
    Ok(())
}

#[test]
fn a_target_can_be_chosen_and_a_refusal_keeps_its_status() {
    let Some(loader) = nvidia(90, "580.178.04").with(REFUSE_BINARIES).build() else { return };
    assert!(loader.run("nvidia::choose_targets", &[]).contains("1 passed"));
}

#[test]
fn many_arguments_are_assembled_with_the_ptx_that_has_them() {
    let parameters: String = (0..60).map(|number| format!("a{number}: f64x16, ")).collect();
    ptxas::assemble(&crate::support::compile(&format!("fn k({parameters} y: &mut [f64x16]) {{ STORE(y) 0, a59 }}")));
}
