//! The first program's bandwidth against that of the driver's device-to-device copy.

use amdil::{Device, DeviceKind, f32x4};

use crate::measure::{Outcome, race, require};

amdil::kernel! {
    /// The first program's kernel.
    #[group(64)]
    pub fn saxpy(a: f32, x: &[f32x4], y: &mut [f32x4]) {
        LOAD(x)  R1, GID.x
        LOAD(y)  R2, GID.x
        VECMUL   R1, R1, a
        VECADD   R2, R2, R1
        STORE(y) GID.x, R2
    }
}

const BATCH: usize = 5;

pub fn run(device: &Device) -> Outcome<()> {
    let mebibytes = if device.kind() == DeviceKind::Gpu { 1024 } else { 64 };
    let len = (mebibytes << 20) / size_of::<f32x4>();
    let mut random = fastrand::Rng::with_seed(1);
    let host: Vec<f32x4> = (0..len).map(|_| [(); 4].map(|()| random.f32())).collect();
    let (x, mut y, mut copy) = (device.upload(&host)?, device.upload(&host)?, device.zeros(len)?);
    saxpy(device, len, 0.25, &x, &mut y)?;
    require(y.to_vec()?.iter().zip(&host).all(|(y, x)| *y == x.map(|x| x + x * 0.25)), "saxpy")?;
    let mut ours = || {
        for _ in 0..BATCH {
            saxpy(device, len, 0.25, &x, &mut y)?;
        }
        Ok(device.finish()?)
    };
    let mut theirs = || {
        (0..BATCH).try_for_each(|_| copy.copy_from(&x))?;
        Ok(device.finish()?)
    };
    let [ours, theirs] = race([&mut ours, &mut theirs])?;
    require(copy.to_vec()? == host, "the copy")?;
    let gigabytes = (BATCH * len * size_of::<f32x4>()) as f64 / 1e9;
    let (ours, theirs) = (3.0 * gigabytes / ours, 2.0 * gigabytes / theirs);
    println!("saxpy\t{mebibytes} MiB\t{ours:.0} GB/s\tcopy\t{theirs:.0} GB/s\t{:.3}", ours / theirs);
    Ok(())
}
