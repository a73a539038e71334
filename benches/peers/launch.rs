//! The cost of queueing a tiny `saxpy`, against setting its three arguments and queueing it through opencl3.
#![expect(unsafe_code, reason = "opencl3's launches are unsafe")]

use std::ptr::{null, null_mut};

use amdil::Device;
use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::kernel::Kernel;
use opencl3::memory::{Buffer, CL_MEM_READ_WRITE, ClMem};
use opencl3::program::Program;
use opencl3::types::CL_BLOCKING;

use crate::measure::{Outcome, race, require};
use crate::saxpy::saxpy;

const LEN: usize = 64;
const BATCH: usize = 2000;
const SOURCE: &str = "__kernel void saxpy(float a, __global const float4 *x, __global float4 *y) {
    size_t i = get_global_id(0);
    y[i] += a * x[i];
}";

/// A scalar that changes at every launch, and averages one.
fn factors() -> impl Iterator<Item = f32> {
    [0.0, 2.0].into_iter().cycle().take(BATCH)
}

pub fn run(device: &Device) -> Outcome<()> {
    let ids = opencl3::device::get_all_devices(opencl3::device::CL_DEVICE_TYPE_ALL).unwrap_or_default();
    let is_same = |raw: &opencl3::device::Device| raw.name().is_ok_and(|name| name.trim() == device.name());
    let Some(raw) = ids.into_iter().map(opencl3::device::Device::new).find(is_same) else {
        println!("# launch has no peer, since this is no OpenCL device");
        return Ok(());
    };
    let context = Context::from_device(&raw)?;
    let queue = CommandQueue::create_default(&context, 0)?;
    let kernel = Kernel::create(&Program::create_and_build_from_source(&context, SOURCE, "")?, "saxpy")?;
    let ones = [[1.0f32; 4]; LEN];
    let upload = || -> Outcome<Buffer<[f32; 4]>> {
        // SAFETY: the buffer has no host pointer, and the write blocks.
        unsafe {
            let mut buffer = Buffer::create(&context, CL_MEM_READ_WRITE, LEN, null_mut())?;
            queue.enqueue_write_buffer(&mut buffer, CL_BLOCKING, 0, &ones, &[])?;
            Ok(buffer)
        }
    };
    let (raw_x, raw_y, x, mut y) = (upload()?, upload()?, device.upload(&ones)?, device.upload(&ones)?);
    let mut launches = 0;
    let mut ours = || {
        for a in factors() {
            saxpy(device, LEN, a, &x, &mut y)?;
        }
        launches += BATCH;
        Ok(device.finish()?)
    };
    let mut theirs = || {
        for a in factors() {
            // SAFETY: the arguments have the kernel's types, and each buffer has an element for each work-item.
            unsafe {
                kernel.set_arg(0, &a)?;
                kernel.set_arg(1, &raw_x.get())?;
                kernel.set_arg(2, &raw_y.get())?;
                queue.enqueue_nd_range_kernel(kernel.get(), 1, null(), &LEN, &LEN, &[])?;
            }
        }
        Ok(queue.finish()?)
    };
    let [ours, theirs] = race([&mut ours, &mut theirs])?.map(|seconds| seconds / BATCH as f64 * 1e6);
    let (expected, mut raw_result) = ([[1.0 + launches as f32; 4]; LEN], ones);
    // SAFETY: the read blocks.
    unsafe { queue.enqueue_read_buffer(&raw_y, CL_BLOCKING, 0, &mut raw_result, &[]) }?;
    require(y.to_vec()? == expected && raw_result == expected, "every launch counts")?;
    println!("launch\t{LEN}\t{ours:.2} µs\topencl3\t{theirs:.2} µs\t{:.3}", theirs / ours);
    Ok(())
}
