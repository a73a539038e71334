//! What the host pays to make a buffer and drop it, against `cuMemAlloc` and `cuMemFree`.
#![expect(unsafe_code, reason = "it calls the driver's C interface")]

use std::ffi::c_int;
use std::time::Instant;

use amdil::Device;

use crate::cuda::Cuda;
use crate::measure::{Outcome, available, race, report_time, require};

const BATCH: usize = 100;

pub fn run(device: &Device) -> Outcome<()> {
    let by_cuda = amdil::cuda::context(device).map_err(Into::into).and_then(|_| Cuda::new(device));
    let Some(cuda) = available("pool", "cuMemAlloc", by_cuda) else { return Ok(()) };
    // SAFETY: those are their signatures.
    let (allocate, free) = unsafe {
        let allocate = cuda.0.get::<unsafe extern "C" fn(*mut u64, usize) -> c_int>("cuMemAlloc_v2")?;
        (allocate, cuda.0.get::<unsafe extern "C" fn(u64) -> c_int>("cuMemFree_v2")?)
    };
    let sizes = [4 << 10, 4 << 20, 64 << 20, 1 << 30];
    for (is_zeroed, bytes) in [false, true].into_iter().flat_map(|is_zeroed| sizes.map(|bytes| (is_zeroed, bytes))) {
        let mut ours = |_: &mut Instant| {
            for _ in 0..BATCH {
                // SAFETY: nothing reads it.
                drop(if is_zeroed { device.zeros::<u8>(bytes)? } else { unsafe { device.unwritten(bytes) }? });
            }
            Ok(())
        };
        let mut theirs = |start: &mut Instant| {
            // The zeroing is the device's work, and must not delay the peer.
            device.finish()?;
            *start = Instant::now();
            for _ in 0..BATCH {
                let mut address = 0;
                // SAFETY: it frees what it has just allocated.
                require(unsafe { allocate(&mut address, bytes) == 0 && free(address) == 0 }, "the raw allocation")?;
            }
            Ok(())
        };
        let seconds = race([&mut ours, &mut theirs])?;
        device.zeros::<u8>(bytes)?.fill(7)?;
        require(device.zeros::<u8>(bytes)?.to_vec()?.iter().all(|&byte| byte == 0), "memory that is used again")?;
        report_time(
            "pool",
            &format!("{} KiB{}", bytes >> 10, if is_zeroed { " of zeros" } else { "" }),
            "cuMemAlloc",
            seconds.map(|it| it / BATCH as f64),
        );
    }
    Ok(())
}
