//! Uploading, computing and downloading in chunks through three queues, against doing each whole and in turn.

use std::time::Instant;

use amdil::{Device, DeviceKind, Pinned};

use crate::measure::{Outcome, race, report, require};

amdil::kernel! {
    #[group(256)]
    fn churn(rounds: u32, x: &mut [u32]) {
        LOAD(x) R0.x, GID.x
        FOR i IN 0..rounds {
            SHR R0.y, R0.x, 7
            MAD R0.x, R0.x, 1664525, R0.y
        }
        STORE(x) GID.x, R0.x
    }
}

const CHUNKS: usize = 16;
/// One for each stage.
const BUFFERS: usize = 3;

fn is_churned(output: &Pinned<u32>, rounds: u32) -> bool {
    let churned = |value: u32| (0..rounds).fold(value, |it, _| it.wrapping_mul(1_664_525).wrapping_add(it >> 7));
    output.iter().zip(0..).step_by(4099).all(|(&found, value)| found == churned(value))
}

pub fn run(model: &Device) -> Outcome<()> {
    let len: usize = if model.kind() == DeviceKind::Gpu { 64 << 20 } else { 1 << 16 };
    let chunk_len = len / CHUNKS;
    // Devices of their own, so that the serial one pays nothing for having siblings.
    let (serial, kernels) = (model.with_route(model.route())?, model.with_route(model.route())?);
    let (uploads, downloads) = (kernels.new_queue()?, kernels.new_queue()?);
    let mut input = kernels.pinned::<u32>(len)?;
    input.iter_mut().zip(0..).for_each(|(value, at)| *value = at);
    let (mut piped, mut plain) = (kernels.pinned::<u32>(len)?, serial.pinned::<u32>(len)?);
    let mut whole = serial.zeros(len)?;
    let mut buffers = (0..BUFFERS).map(|_| kernels.zeros(chunk_len)).collect::<amdil::Result<Vec<_>>>()?;

    // From a kernel that is far quicker than a copy to one that is far slower.
    for rounds in [10, 1000, 10_000] {
        let mut in_chunks = |_: &mut Instant| {
            for chunk in 0..CHUNKS {
                let range = chunk * chunk_len..(chunk + 1) * chunk_len;
                let buffer = &mut buffers[chunk % BUFFERS];
                uploads.start_upload(&input, range.clone(), buffer)?;
                churn(&kernels, chunk_len, rounds, buffer)?;
                downloads.start_download(buffer, &mut piped, range)?;
            }
            Ok(downloads.finish()?)
        };
        let mut in_turn = |_: &mut Instant| {
            whole.write(&input)?;
            churn(&serial, len, rounds, &mut whole)?;
            Ok(whole.read_into(&mut plain)?)
        };
        let seconds = race([&mut in_chunks, &mut in_turn])?;
        require(is_churned(&piped, rounds) && *piped == *plain, "the pipeline")?;
        let rates = seconds.map(|seconds| 4.0 * len as f64 / seconds / 1e9);
        report("pipeline", &format!("{} KiB, {rounds} rounds", len >> 8), "in turn", rates, "GB/s");
    }
    Ok(())
}
