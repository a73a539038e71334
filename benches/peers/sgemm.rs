//! The `sgemm` example's kernel, checks and all, against cuBLAS with TF32 off.

use amdil::Device;

use crate::cublas::Cublas;
use crate::measure::{Outcome, race, require};
use crate::reference::{TOLERANCE, random_matrix, worst_error};

amdil::include_kernel!("../../examples/sgemm/sgemm.kernel");

const N: usize = 4096;
/// Products in one timing, so that waiting for the device is a small part of it.
const BATCH: usize = 5;

pub fn run(device: &Device) -> Outcome<()> {
    let (host_a, host_b) = (random_matrix(N, 1), random_matrix(N, 2));
    let peer = if device.name().contains("NVIDIA") {
        Cublas::new(N, &host_a, &host_b)
    } else {
        Err("this is no NVIDIA GPU".into())
    };
    let Ok(peer) = peer.inspect_err(|reason| println!("# sgemm has no peer, since cuBLAS cannot run: {reason}")) else {
        return Ok(());
    };
    let (a, b, mut c) = (device.upload(&host_a)?, device.upload(&host_b)?, device.upload(&vec![f32::NAN; N * N])?);
    let mut ours = || {
        for _ in 0..BATCH {
            sgemm(device, [N, N / TILE], N as u32, N as u32, &a.view()?, &b.view()?, &mut c.view_mut()?)?;
        }
        Ok(device.finish()?)
    };
    let [ours, theirs] =
        race([&mut ours, &mut || peer.multiply(BATCH)])?.map(|seconds| (2 * BATCH * N.pow(3)) as f64 / seconds / 1e12);
    require(worst_error(N, &host_a, &host_b, &c.to_vec()?) <= TOLERANCE, "amdil's product")?;
    // TF32 would miss this tolerance, so it also shows that cuBLAS did not use it.
    require(worst_error(N, &host_a, &host_b, &peer.product()?) <= TOLERANCE, "cuBLAS's product")?;
    println!("sgemm\t{N}\t{ours:.2} TFLOPS\tcuBLAS\t{theirs:.2} TFLOPS\t{:.3}", ours / theirs);
    Ok(())
}
