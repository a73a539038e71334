//! A kernel on cudarc's own slices, between two of its operations. Nothing is copied, and the host waits only at the end.
//!
//! `cargo run --release --manifest-path examples/cuda/cudarc/Cargo.toml`

use amdil::{cuda, kernel};
use cudarc::driver::{CudaContext, DevicePtr, DevicePtrMut};

kernel! {
    /// y = a·x + y
    #[group(256)]
    fn saxpy(a: f32, x: &[f32], y: &mut [f32]) {
        LOAD(x)  R0.x, GID.x
        LOAD(y)  R0.y, GID.x
        FMA      R0.y, R0.x, a, R0.y
        STORE(y) GID.x, R0.y
    }
}

const LEN: usize = 1 << 20;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.new_stream()?;
    // SAFETY: `device` is declared after both, so it is dropped before them.
    let device = unsafe { cuda::device(context.cu_ctx().cast(), stream.cu_stream().cast()) }?;

    let values: Vec<f32> = (0..LEN).map(|at| at as f32).collect();
    let x = stream.clone_htod(&values)?;
    let mut y = stream.alloc_zeros::<f32>(LEN)?;

    // cudarc: y = x.
    stream.memcpy_dtod(&x, &mut y)?;

    // amdil: each element of y but the first gains twice the one before it in x.
    {
        let mut tail = y.slice_mut(1..);
        // When these guards are dropped, they tell cudarc that the stream has used the slices.
        let (x_address, _reading) = x.device_ptr(&stream);
        let (tail_address, _writing) = tail.device_ptr_mut(&stream);
        // SAFETY: the two allocations are that long, and cudarc uses and frees them in the order of this stream.
        let (x, mut tail) =
            unsafe { (cuda::slice(&device, x_address, LEN)?, cuda::slice_mut(&device, tail_address, LEN - 1)?) };
        saxpy(&device, LEN - 1, 2.0, &x, &mut tail)?;
    }

    // cudarc: read y.
    let result = stream.clone_dtoh(&y)?;
    // Only amdil's own waits report a failed check.
    device.finish()?;

    let expected = (0..LEN).map(|at| (at + 2 * at.saturating_sub(1)) as f32);
    assert!(result.into_iter().eq(expected));
    println!("saxpy is right on cudarc's slices, on {device:?}");
    Ok(())
}
