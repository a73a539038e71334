//! Matrix products in `bf16` and `f64` on the matrix units, fed by asynchronous copies. The kernels are in
//! `tensor.kernel`.

use std::error::Error;

use amdil::{Device, DeviceKind, Kernel, bf16};

amdil::include_kernel!("tensor.kernel");

/// Small whole numbers, whose products and sums are exact in every type here.
fn matrix(n: usize, seed: u64) -> Vec<f64> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..n * n).map(|_| random.i8(-8..=8).into()).collect()
}

/// Compares C·x with A·(B·x), which sees every element of C.
fn is_product(n: usize, [a, b, c]: [&[f64]; 3]) -> bool {
    let times = |m: &[f64], x: &[f64]| -> Vec<f64> {
        m.chunks(n).map(|row| row.iter().zip(x).map(|(a, x)| a * x).sum()).collect()
    };
    let x: Vec<_> = (0..n).map(|_| fastrand::u16(1..).into()).collect();
    times(c, &x) == times(a, &times(b, &x))
}

fn measure(
    device: &Device,
    n: usize,
    kernel: &Kernel,
    mut multiply: impl FnMut() -> amdil::Result<amdil::Event>,
) -> amdil::Result<()> {
    let mut times = (0..7).map(|_| Ok(device.time(&mut multiply)?.1.kernel)).collect::<amdil::Result<Vec<_>>>()?;
    times.sort();
    let speed = 2.0 * (n as f64).powi(3) / times[3].as_secs_f64() / 1e9;
    println!("{:<10}{speed:.2} GFLOPS, the median of 7; {:?}", kernel.name(), device.resources(kernel)?);
    Ok(())
}

fn run<const TALL: usize, const WIDE: usize, const STAGES: usize, const TILE: usize>(
    device: &Device,
    n: usize,
) -> Result<(), Box<dyn Error>>
where
    bf16: HalfGemmGenerics<TALL, WIDE, STAGES>,
    (): DgemmGenerics<TILE>,
{
    println!("device    {device:?}\nsize      {n} × {n} × {n}");
    let (host_a, host_b, size) = (matrix(n, 1), matrix(n, 2), n as u32);

    let narrow = |host: &[f64]| device.upload(&host.iter().copied().map(bf16::from_f64).collect::<Vec<_>>());
    let (a, b, mut c) = (narrow(&host_a)?, narrow(&host_b)?, device.zeros(n * n)?);
    let range = [n / (64 * WIDE) * 128 * TALL, n / (64 * TALL)];
    measure(device, n, half_gemm_description::<bf16, TALL, WIDE, STAGES>()?, || {
        half_gemm::<bf16, TALL, WIDE, STAGES>(device, range, size, size, &a, &b, &mut c)
    })?;
    let from_halves: Vec<_> = c.to_vec()?.into_iter().map(f64::from).collect();

    let (a, b, mut c) = (device.upload(&host_a)?, device.upload(&host_b)?, device.zeros(n * n)?);
    measure(device, n, dgemm_description::<TILE>()?, || {
        dgemm::<TILE>(device, [n / TILE * 256, n / TILE], size, size, &a, &b, &mut c)
    })?;
    if ![from_halves, c.to_vec()?].iter().all(|c| is_product(n, [&host_a, &host_b, c])) {
        return Err("a product is wrong".into());
    }
    println!("Both products are exact.");
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    let device = Device::best()?;
    match device.kind() == DeviceKind::Gpu && device.limits().lds_bytes >= 192 << 10 {
        true => run::<2, 4, 4, 128>(&device, 4096),
        false => run::<1, 1, 2, 32>(&device, 256),
    }
}
