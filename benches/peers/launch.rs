//! The cost of queueing a tiny `saxpy` through OpenCL, against setting its three arguments and queueing it through opencl3.
#![expect(unsafe_code, reason = "opencl3's launches are unsafe")]

use std::ptr::{null, null_mut};
use std::time::Instant;

use amdil::{Device, DriverKind};
use opencl3::kernel::Kernel;
use opencl3::memory::{Buffer, CL_MEM_READ_WRITE, ClMem};
use opencl3::program::Program;
use opencl3::types::CL_BLOCKING;

use crate::foreign::open_cl;
use crate::measure::{Outcome, available, race, report_time, require};

amdil::kernel! {
    pub fn saxpy(a: f32, x: &[f32x4], y: &mut [f32x4]) {
        LOAD(x)  R1, GID.x
        LOAD(y)  R2, GID.x
        VECFMA   R2, R1, a, R2
        STORE(y) GID.x, R2
    }
}

pub const LEN: usize = 64;
pub const BATCH: usize = 2000;
const SOURCE: &str = "__kernel void saxpy(float a, __global const float4 *x, __global float4 *y) {
    size_t i = get_global_id(0);
    y[i] += a * x[i];
}";

/// A scalar that changes at every launch, and averages one.
pub fn factors() -> impl Iterator<Item = f32> {
    [0.0, 2.0].into_iter().cycle().take(BATCH)
}

pub fn run(device: &Device) -> Outcome<()> {
    let by_opencl = device.with_driver(DriverKind::OpenCl).map_err(Into::into);
    let Some(device) = &available("launch", "opencl3", by_opencl) else { return Ok(()) };
    let Some((context, queue)) = available("launch", "opencl3", open_cl(device)) else { return Ok(()) };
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
    let mut ours = |_: &mut Instant| {
        for a in factors() {
            saxpy(device, LEN, a, &x, &mut y)?;
        }
        launches += BATCH;
        Ok(device.finish()?)
    };
    let mut theirs = |_: &mut Instant| {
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
    let seconds = race([&mut ours, &mut theirs])?.map(|seconds| seconds / BATCH as f64);
    let (expected, mut raw_result) = ([[1.0 + launches as f32; 4]; LEN], ones);
    // SAFETY: the read blocks.
    unsafe { queue.enqueue_read_buffer(&raw_y, CL_BLOCKING, 0, &mut raw_result, &[]) }?;
    require(y.to_vec()? == expected && raw_result == expected, "every launch counts")?;
    report_time("launch", "through OpenCL", "opencl3", seconds);
    Ok(())
}
