//! An opencl3 program that hands one of its steps to amdil. Its queue and its buffers stay its own.
#![expect(unsafe_code, reason = "opencl3's calls are unsafe")]

use std::ptr::null_mut;

use amdil::interop;
use amdil_kernels::{Blas, Matrix, MatrixMut};
use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_ALL, Device, get_all_devices};
use opencl3::kernel::{ExecuteKernel, Kernel};
use opencl3::memory::{Buffer, CL_MEM_READ_WRITE};
use opencl3::program::Program;
use opencl3::types::CL_BLOCKING;

const N: usize = 256;
const FILL: &str = "kernel void fill(global float *a) { a[get_global_id(0)] = get_global_id(0) % 3; }";

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let ids = get_all_devices(CL_DEVICE_TYPE_ALL).unwrap_or_default();
    let Some(&id) = ids.iter().max_by_key(|&&id| Device::new(id).max_compute_units().unwrap_or(0)) else {
        println!("This example needs an OpenCL driver.");
        return Ok(());
    };
    let context = Context::from_device(&Device::new(id))?;
    let queue = CommandQueue::create_default(&context, 0)?;
    let fill = Kernel::create(&Program::create_and_build_from_source(&context, FILL, "")?, "fill")?;
    // SAFETY: no host memory is involved.
    let create = || unsafe { Buffer::<f32>::create(&context, CL_MEM_READ_WRITE, N * N, null_mut()) };
    let (a, c) = (create()?, create()?);
    // SAFETY: the kernel takes one buffer, and writes as many elements as that has.
    unsafe { ExecuteKernel::new(&fill).set_arg(&a).set_global_work_size(N * N).enqueue_nd_range(&queue)? };

    let device = interop::device(&queue)?;
    // SAFETY: each is adopted once, can be read and written, and is used only in this queue.
    let (factor, mut product) = unsafe { (interop::buffer(&device, &a)?, interop::buffer(&device, &c)?) };
    let factor = Matrix::row_major(&factor, N, N)?;
    Blas::new(&device).gemm(1.0, factor, factor, 0.0, &mut MatrixMut::row_major(&mut product, N, N)?)?;

    let mut sums = vec![0.0; N * N];
    // SAFETY: the read blocks, and `sums` is as long as `c`.
    unsafe { queue.enqueue_read_buffer(&c, CL_BLOCKING, 0, &mut sums, &[])? };
    // Only amdil's own waits report a fault.
    device.finish()?;
    let expected = |at: usize| (0..N).map(|k| ((at / N * N + k) % 3 * ((k * N + at % N) % 3)) as f32).sum::<f32>();
    assert!(sums.into_iter().eq((0..N * N).map(expected)));
    println!("the program's kernel and amdil's GEMM ran in one queue, on {device:?}");
    Ok(())
}
