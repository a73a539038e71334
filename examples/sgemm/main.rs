//! A register-tiled matrix product, checked against `f64` and timed. The kernel is in `sgemm.kernel`.

mod reference;

use std::error::Error;
use std::time::Duration;

use amdil::{Device, DeviceKind};
use reference::{TOLERANCE, random_matrix, worst_error};

amdil::include_kernel!("sgemm.kernel");

fn main() -> Result<(), Box<dyn Error>> {
    let device = Device::best()?;
    let n = match device.kind() {
        DeviceKind::Gpu if device.limits().compute_units >= 32 => 4096,
        DeviceKind::Simulator => 512,
        _ => 1024,
    };
    println!("device  {device:?}\nsize    {n} × {n} × {n}");

    let (host_a, host_b) = (random_matrix(n, 1), random_matrix(n, 2));
    let (a, b) = (device.upload(&host_a)?, device.upload(&host_b)?);
    let mut c = device.upload(&vec![f32::NAN; n * n])?;
    let mut multiply = || {
        device.time(|| sgemm(&device, [n, n / TILE], n as u32, n as u32, &a.view()?, &b.view()?, &mut c.view_mut()?))
    };
    let build = multiply()?.1.build;
    let mut times = (0..5).map(|_| Ok(multiply()?.1.kernel)).collect::<amdil::Result<Vec<Duration>>>()?;
    times.sort();

    let error = worst_error(n, &host_a, &host_b, &c.to_vec()?);
    if error > TOLERANCE {
        return Err(format!("the product is wrong: its error against f64 is {error:.1e}").into());
    }
    println!("error   {error:.1e} against f64\nbuild   {build:.1?}\nkernel  {:.2?}, the median of 5", times[2]);
    println!("speed   {:.1} GFLOPS", 2.0 * (n as f64).powi(3) / times[2].as_secs_f64() / 1e9);
    match device.kind() {
        DeviceKind::Simulator => println!(
            "\nThis ran on the built-in simulator. For a faster device, install your GPU's OpenCL driver, or PoCL for \
             the CPU (`apt install ocl-icd-libopencl1 pocl-opencl-icd`)."
        ),
        DeviceKind::Cpu => println!("\nThis kernel is tiled for a GPU, so a CPU runs it far below its peak."),
        _ => {}
    }
    Ok(())
}
