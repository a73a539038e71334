//! `Blas::cholesky` against cuSOLVER, on the lower triangle of a column-major matrix. Both wait to learn whether it
//! worked.

use std::time::Instant;

use amdil::Device;
use amdil_kernels::{Blas, Float, MatrixMut};

use crate::cuda::Cusolver;
use crate::data::{Number, precise_dot, random, samples};
use crate::measure::{Outcome, available, race, report, require};

fn compare<T: Number + Float>(case: &str, device: &Device, n: usize) -> Outcome<()> {
    let Some(mut peer) = available(case, "cuSOLVER", Cusolver::<T>::new(device, n)) else { return Ok(()) };
    // The eigenvalues of the rest lie within 1.2·√n of zero.
    let mut host = random::<T>(n * n, 3);
    (0..n).for_each(|i| host[i * n + i] = T::of(2.0 * (n as f64).sqrt()));
    let (mut blas, original, mut a) = (Blas::new(device), device.upload(&host)?, device.zeros(n * n)?);
    let (cuda, peer_original, mut peer_a) = (peer.cuda, peer.cuda.upload(&host)?, peer.cuda.upload(&host)?);
    let mut ours = |start: &mut Instant| {
        a.copy_from(&original)?;
        device.finish()?;
        *start = Instant::now();
        Ok(blas.cholesky(&mut MatrixMut::column_major(&mut a, n, n)?)?)
    };
    let seconds = race([&mut ours, &mut |start| {
        peer_a.copy_from(&peer_original)?;
        cuda.finish()?;
        *start = Instant::now();
        peer.cholesky(&mut peer_a)
    }])?;
    for (factor, whose) in [(a.to_vec()?, "amdil's factor"), (peer_a.to_vec()?, "cuSOLVER's factor")] {
        let is_close = |[i, j]: [usize; 2]| {
            let (i, j) = (i.max(j), i.min(j));
            let (sum, typical) = precise_dot((0..=j).map(|p| (factor[p * n + i].into(), factor[p * n + j].into())));
            (sum - host[j * n + i].into()).abs() <= 4.0 * (n as f64).sqrt() * T::EPSILON * typical
        };
        require(samples([n, n]).all(is_close), whose)?;
    }
    report(case, &n.to_string(), "cuSOLVER", seconds.map(|seconds| (n as f64).powi(3) / 3e12 / seconds), "TFLOPS");
    Ok(())
}

pub fn run(device: &Device) -> Outcome<()> {
    [2048, 4096, 8192, 16384].into_iter().try_for_each(|n| compare::<f32>("scholesky", device, n))?;
    [2048, 4096, 8192, 16384].into_iter().try_for_each(|n| compare::<f64>("dcholesky", device, n))
}
