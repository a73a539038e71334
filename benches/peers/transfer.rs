//! Copies between the host and the device: from pinned memory, against the same from a `Vec`.

use amdil::Device;

use crate::data::random;
use crate::measure::{Outcome, race, report, require};

pub fn run(device: &Device) -> Outcome<()> {
    for bytes in [64 << 10, 4 << 20, 256 << 20] {
        let (values, len) = (random::<f32>(bytes / 4, 1), bytes / 4);
        let (mut pinned, mut plain) = (device.pinned(len)?, values.clone());
        pinned.copy_from_slice(&values);
        let (mut first, mut second) = (device.zeros(len)?, device.zeros(len)?);
        let up = race([&mut |_| Ok(first.write(&pinned).and_then(|()| device.finish())?), &mut |_| {
            Ok(second.write(&plain).and_then(|()| device.finish())?)
        }])?;
        [&mut pinned[..], &mut plain].into_iter().for_each(|host| host.fill(0.0));
        let down = race([&mut |_| Ok(first.read_into(&mut pinned)?), &mut |_| Ok(second.read_into(&mut plain)?)])?;
        require(*pinned == values && plain == values, "a transfer")?;
        for (way, seconds) in [("to the device", up), ("to the host", down)] {
            let rates = seconds.map(|seconds| bytes as f64 / seconds / 1e9);
            report("transfer", &format!("{} KiB {way}", bytes >> 10), "a Vec", rates, "GB/s");
        }
    }
    Ok(())
}
