//! The simulator with its sanitizer on, against Oclgrind with `--data-races`, and the memory that it takes.

use amdil::Device;

use crate::measure::{Outcome, race_for, require};
use crate::reference::{TOLERANCE, random_matrix, worst_error};

amdil::kernel! {
    #[group(16, 16)]
    fn tiled(n: u32, a: &[f32], b: &[f32], c: &mut [f32]) {
        LDS a_tile: [f32; 256], b_tile: [f32; 256]
        REG row: u32, own: u32, sum: f32
        MUL row, LID.y, 16
        ADD own, row, LID.x
        MOV sum, 0.0
        FOR step IN 0..n STEP 16 {
            VECADD R0.xy, LID.xy, step
            MAD R0.x, GID.y, n, R0.x
            MAD R0.y, R0.y, n, GID.x
            LOAD(a) R1.x, R0.x
            LOAD(b) R1.y, R0.y
            STORE(a_tile) own, R1.x
            STORE(b_tile) own, R1.y
            BARRIER
            UNROLL k IN 0..16 {
                LOAD(a_tile) R1.x, row + k
                LOAD(b_tile) R1.y, LID.x + 16 * k
                MAD sum, R1.x, R1.y, sum
            }
            BARRIER
        }
        MAD R0.x, GID.y, n, GID.x
        STORE(c) R0.x, sum
    }

    fn bump(x: &mut [u32]) {
        LOAD(x) R0.x, GID.x
        ADD R0.x, R0.x, 1
        STORE(x) GID.x, R0.x
    }
}

const N: usize = 128;

pub fn run(device: &Device) -> Outcome<()> {
    memory()?;
    if !device.name().contains("Oclgrind") || std::env::var_os("OCLGRIND_DATA_RACES").is_none() {
        println!("# sanitizer has no peer, since the device is not Oclgrind with --data-races");
        return Ok(());
    }
    let (a, b) = (random_matrix(N, 1), random_matrix(N, 2));
    let multiply = |device: &Device| {
        let mut c = device.upload(&vec![f32::NAN; N * N])?;
        tiled(device, [N, N], N as u32, &device.upload(&a)?, &device.upload(&b)?, &mut c)?;
        c.to_vec()
    };
    let (simulator, mut products) = (Device::simulator(), [Vec::new(), Vec::new()]);
    let [ours, theirs] = &mut products;
    let into = |device: &Device, product: &mut Vec<f32>| -> Outcome<()> {
        *product = multiply(device)?;
        Ok(())
    };
    let seconds = race_for(3, [&mut |_| into(&simulator, ours), &mut |_| into(device, theirs)])?;
    require(products.iter().all(|c| worst_error(N, &a, &b, c) <= TOLERANCE), "the tiled product")?;
    let [ours, theirs] = seconds.map(|seconds| N.pow(3) as f64 / seconds / 1e6);
    println!(
        "sanitizer\t{N}\t{ours:.1} M multiply-adds/s\tOclgrind\t{theirs:.2} M multiply-adds/s\t{:.0}",
        ours / theirs
    );
    Ok(())
}

/// How far a launch that reads and writes a whole buffer raises the process's peak memory.
fn memory() -> Outcome<()> {
    let peak = || {
        let status = std::fs::read_to_string("/proc/self/status").ok()?;
        status.split("VmHWM:").nth(1)?.split_whitespace().next()?.parse::<f64>().ok()
    };
    // Writing 5 there starts the peak again from what is in use.
    let (Ok(()), Some(before)) = (std::fs::write("/proc/self/clear_refs", "5"), peak()) else {
        println!("# the sanitizer's memory is measured on Linux only");
        return Ok(());
    };
    for mebibytes in [4, 40, 400] {
        let (device, len) = (Device::simulator(), mebibytes << 18);
        bump(&device, len, &mut device.zeros(len)?)?.wait()?;
        let ratio = (peak().ok_or("no peak")? - before) / 1024.0 / mebibytes as f64;
        println!("# with the sanitizer, a {mebibytes} MiB buffer takes {ratio:.1} times its size");
    }
    Ok(())
}
