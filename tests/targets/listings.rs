//! Each target's code for the sample kernels, as snapshots, and the PTX of each under NVIDIA's assembler.
//!
//! After a change that is meant, run this with `INSTA_UPDATE=always` and read the difference.

use amdil::{Kernel, Module, PtxOptions, SpirvOptions, Target};

use crate::support::{ptxas, spirv};

fn samples() -> Module {
    Module::compile_files(&[("samples.kernel", include_str!("samples.kernel"))]).unwrap()
}

fn snapshot(label: &str, target: Target, kernels: &[&str]) {
    let module = samples();
    for name in kernels {
        let listing = module.kernel(name).and_then(|kernel| kernel.listing(target)).unwrap();
        insta::assert_snapshot!(format!("{label}-{name}"), listing, "the listing");
    }
}

#[test]
fn ir() {
    let module = samples();
    let listing = |name, target| module.kernel(name).and_then(|kernel| kernel.ir_listing(target)).unwrap();
    for name in ["saxpy", "control", "together"] {
        insta::assert_snapshot!(format!("ir-{name}"), listing(name, None), "the listing");
    }
    insta::assert_snapshot!("lowered-sm_90-saxpy", listing("saxpy", Some(Target::Ptx)), "the listing");
    insta::assert_snapshot!("lowered-opencl-c-control", listing("control", Some(Target::OpenClC)), "the listing");
}

#[test]
fn ptx() {
    snapshot("sm_90", Target::Ptx, &["saxpy", "control", "together", "pictures", "resident", "matrices"]);
    snapshot("sm_61", Target::PtxFor(61), &["together"]);
}

#[test]
fn cuda() {
    let hopper = Target::PtxWith(PtxOptions::new(90).for_cuda());
    snapshot("cuda-sm_90", hopper, &["saxpy", "pictures"]);
}

#[test]
fn opencl_c() {
    snapshot("opencl-c", Target::OpenClC, &["saxpy", "control", "together", "pictures", "resident"]);
    snapshot("pocl-c", Target::PoclC, &["together"]);
    snapshot("sub-group-c", Target::SubGroupC, &["together"]);
    snapshot("intel-cpu-c", Target::IntelCpuC, &["together"]);
}

#[test]
fn spirv() {
    snapshot("spirv", Target::Spirv(SpirvOptions::PORTABLE), &["saxpy", "control"]);
    snapshot("spirv-subgroups", Target::Spirv(spirv::with_everything(32)), &["together"]);
}

#[test]
fn amd_il() {
    snapshot("il-cypress", Target::AmdIl("cypress".parse().unwrap()), &["saxpy", "control", "together"]);
    snapshot("il-tahiti64", Target::AmdIl("tahiti64".parse().unwrap()), &["saxpy", "together"]);
}

#[test]
fn vliw() {
    snapshot("vliw-cypress", Target::Vliw("cypress".parse().unwrap()), &["saxpy", "control", "together"]);
    snapshot("vliw-cayman", Target::Vliw("cayman".parse().unwrap()), &["saxpy", "together"]);
}

#[test]
fn the_ptx_assembles_for_each_generation() {
    let module = samples();
    let kernels: Vec<Kernel> = module.names().iter().map(|name| module.kernel(name).unwrap()).collect();
    for architecture in ptxas::ARCHITECTURES {
        for kernel in &kernels {
            ptxas::assemble_for(kernel, architecture);
        }
    }
}

#[test]
fn a_constant_divisor_becomes_a_product_only_where_the_driver_would_not_make_it_one() {
    let module = Module::compile("fn k(n: u32, out: &mut [u32]) { DIV R0.x, n, 7; STORE(out) 0, R0.x }").unwrap();
    let listing = |target| module.kernel("k").and_then(|kernel| kernel.listing(target)).unwrap();
    assert!(listing(Target::Ptx).contains("mul.hi.u32") && !listing(Target::Ptx).contains("div.u32"));
    assert!(listing(Target::OpenClC).contains(" / "));
    assert!(listing(Target::Spirv(SpirvOptions::PORTABLE)).contains("OpUDiv"));
}
