//! The ready kernels as other machines would be given them, put through those machines' own compilers.
#![cfg(all(target_os = "linux", target_env = "gnu"))]

use amdil::{Device, Error, Module, bf16, f16};
use amdil_kernels::{Blas, Factor, Float, Matrix, MatrixMut, Output, Philox, Result, Triangle};

use crate::mock::KEEP_PROGRAMS;
use crate::nvidia::nvidia;
use crate::support::{amdgpu, ptxas, skip};
use crate::vendors::radeon;

/// Small, oblong and large, so that each tile is some product's default.
const SIZES: [[usize; 2]; 4] = [[64, 64], [768, 1408], [1408, 768], [2048, 3072]];

fn multiply<T: Factor, C: Output<T>>(device: &Device, blas: &mut Blas, one: T::Sum) -> Result<()> {
    const K: usize = 256;
    for [m, n] in SIZES {
        let (a, b, mut c) = (device.zeros::<T>(m * K)?, device.zeros::<T>(K * n)?, device.zeros::<C>(m * n)?);
        let (a, b) = (Matrix::row_major(&a, m, K)?, Matrix::row_major(&b, K, n)?);
        blas.gemm(one, a, b, one, &mut MatrixMut::row_major(&mut c, m, n)?)?;
    }
    Ok(())
}

fn solve<T: Float>(device: &Device, blas: &mut Blas, one: T) -> Result<()> {
    const N: usize = 2048;
    let (mut a, mut x, y) = (device.zeros::<T>(N * N)?, device.zeros::<T>(N)?, device.zeros::<T>(N)?);
    let mut a = MatrixMut::row_major(&mut a, N, N)?;
    blas.cholesky(&mut a)?;
    blas.trsm(Triangle::Lower, one, a.as_matrix(), &mut MatrixMut::row_major(&mut x, N, 1)?)?;
    blas.gemv(one, a.as_matrix(), &y, one, &mut x)?;
    blas.gemv(one, a.as_matrix().transposed(), &y, one, &mut x)?;
    blas.axpy(one, &y, &mut x)?;
    blas.dot(&x, &y).and(blas.sum(&x)).map(drop)
}

#[test]
#[ignore = "other tests run it in a child process"]
fn use_the_defaults() -> Result<()> {
    let device = Device::best()?;
    let mut blas = Blas::new(&device);
    multiply::<f32, f32>(&device, &mut blas, 1.0)?;
    multiply::<f64, f64>(&device, &mut blas, 1.0)?;
    multiply::<bf16, bf16>(&device, &mut blas, 1.0)?;
    multiply::<f16, f32>(&device, &mut blas, 1.0)?;
    solve::<f32>(&device, &mut blas, 1.0)?;
    solve::<f64>(&device, &mut blas, 1.0)?;
    Philox::new(1).fill_uniform(&mut device.zeros::<f32>(8)?)
}

/// The files of each block of ready kernels.
macro_rules! blocks {
    ($([$($file:literal),*]),* $(,)?) => {
        [$(&[$(($file, include_str!(concat!("../../amdil-kernels/src/", $file)))),*][..]),*]
    };
}

#[test]
#[ignore = "another test runs it in a child process"]
fn build_every_variant() -> amdil::Result<()> {
    let device = Device::best()?;
    for files in blocks![
        [
            "ring.kernel",
            "attention/softmax.kernel",
            "attention/pipeline.kernel",
            "attention/parts.kernel",
            "attention/fragments.kernel",
            "attention/lanes.kernel"
        ],
        ["gemm/no_epilogue.kernel", "gemm/job.kernel", "ring.kernel", "gemm/pipeline/products.kernel"],
        ["cholesky/blocks.kernel", "cholesky/gpu.kernel", "cholesky/tall.kernel", "cholesky/cpu.kernel"],
        ["copy.kernel"],
        [
            "gemm/no_epilogue.kernel",
            "gemm/job.kernel",
            "gemm/cpu/results.kernel",
            "gemm/cpu/panels.kernel",
            "gemm/cpu/shares.kernel",
            "gemm/cpu/blocks.kernel"
        ],
        [
            "gemm/no_epilogue.kernel",
            "gemm/job.kernel",
            "gemm/parts.kernel",
            "gemm/gpu/direct.kernel",
            "gemm/gpu/shallow.kernel",
            "gemm/gpu/waves.kernel",
            "gemm/gpu/loose.kernel",
            "gemm/gpu/squares.kernel",
            "gemm/gpu/tiles.kernel",
            "gemm/gpu/operands.kernel",
            "gemm/gpu/results.kernel",
            "gemm/gpu/lanes.kernel",
            "gemm/gpu/fragments.kernel",
            "gemm/gpu/blocks.kernel"
        ],
        ["triangular.kernel"],
        ["vectors/streams.kernel", "vectors/gemv.kernel"],
        ["scan/gpu.kernel", "scan/cpu.kernel"],
        ["sort/digits.kernel", "sort/cpu.kernel", "sort/gpu.kernel"],
    ] {
        let module = Module::compile_files(files)?;
        for name in module.names() {
            let kernel = module.kernel(name)?;
            match device.resources(&kernel) {
                Err(Error::Unsupported { .. }) if kernel.lds_bytes() > device.limits().lds_bytes => {}
                outcome => _ = outcome?,
            }
        }
    }
    Ok(())
}

/// Runs `child` on a Hopper with the driver that has `ptxas` inside, and assembles all that the driver is given.
fn assemble_what_is_given(child: &str, ptxas: &ptxas::Ptxas) {
    let release = if ptxas.version < (13, 0) { "535.54.03" } else { "580.65.06" };
    let Some(loader) = nvidia(90, release).with(KEEP_PROGRAMS).build() else { return };
    loader.run(child, &[]);
    let programs = loader.programs();
    assert!(programs.len() > 20, "only {} kernels were built", programs.len());
    println!("ptxas {:?} is given {} kernels", ptxas.version, programs.len());
    for program in &programs {
        ptxas.assemble("a ready kernel", str::from_utf8(program).unwrap().trim_end_matches('\0'), 90);
    }
}

#[test]
fn the_defaults_assemble_for_an_old_driver() {
    match ptxas::all().first() {
        Some(oldest) => assemble_what_is_given("ready_kernels::use_the_defaults", oldest),
        None => skip("`ptxas` is not on the path"),
    }
}

#[test]
#[ignore = "slow: `.ci/full` runs it"]
fn slowly_every_variant_that_is_offered_assembles() {
    assert!(!ptxas::all().is_empty(), "`ptxas` is not on the path");
    for ptxas in ptxas::all() {
        assemble_what_is_given("ready_kernels::build_every_variant", ptxas);
        assemble_what_is_given("ready_kernels::use_the_defaults", ptxas);
    }
}

#[test]
#[ignore = "slow: `.ci/full` runs it"]
fn slowly_the_defaults_spill_nothing_on_a_radeon() {
    let Some(loader) = radeon().with(KEEP_PROGRAMS).build() else { return };
    loader.run("ready_kernels::use_the_defaults", &[]);
    assert!(loader.programs().len() > 20);
    let mut spilling = Vec::new();
    for program in loader.programs() {
        let Some(code) = amdgpu::compile(str::from_utf8(&program).unwrap(), "gfx1100", "CL1.2") else { return };
        let field = |name| code.split_once(name).unwrap().1.split_whitespace().next().unwrap().to_owned();
        if field(".vgpr_spill_count:") != "0" {
            spilling.push((field(".symbol:"), field(".vgpr_spill_count:")));
        }
    }
    assert!(spilling.is_empty(), "{spilling:?}");
}
