//! The examples that are whole programs. Each is safe, and is timed beside a vendor's library, a copy, or its unsafe twin.
#![expect(unsafe_code, reason = "it launches the twins")]

#[path = "../../examples/nbody/bodies.rs"]
mod bodies;
#[path = "../../examples/fft/fft.rs"]
mod fft;
#[path = "../../examples/montgomery/field.rs"]
mod field;
#[path = "../../examples/quantised/q4.rs"]
mod q4;
#[path = "../../examples/normalise/rows.rs"]
mod rows;

use amdil::{Argument, Buffer, Device, DeviceKind, Element, Kernel, bf16x8, u32x4};

use crate::cuda::Cufft;
use crate::data::samples;
use crate::measure::{Outcome, available, race, report, require};
use crate::twins;

const BATCH: usize = 10;

/// `on_gpu`, or less on another device.
fn sized(device: &Device, on_gpu: usize) -> usize {
    if device.kind() == DeviceKind::Gpu { on_gpu } else { on_gpu / 64 }
}

/// The seconds that one call of each takes, when they are queued in batches.
fn race_queued<A, B>(
    device: &Device,
    mut ours: impl FnMut() -> amdil::Result<A>,
    mut theirs: impl FnMut() -> amdil::Result<B>,
) -> Outcome<[f64; 2]> {
    let seconds = race([
        &mut |_| Ok((0..BATCH).try_for_each(|_| ours().map(drop)).and_then(|()| device.finish())?),
        &mut |_| Ok((0..BATCH).try_for_each(|_| theirs().map(drop)).and_then(|()| device.finish())?),
    ])?;
    Ok(seconds.map(|seconds| seconds / BATCH as f64))
}

fn launch_twin(device: &Device, twin: &Kernel, range: usize, arguments: &[Argument]) -> amdil::Result<amdil::Event> {
    // SAFETY: the safe kernel has no fault on these arguments, and each raw line does what its block does.
    unsafe { twin.launch_unchecked(device, &[range], arguments) }
}

/// Times `work`, which moves as many bytes as `passes` over `x`, beside a copy of `x`.
fn beside_copy<T: Element, A>(
    [case, size]: [&str; 2],
    x: &Buffer<T>,
    passes: usize,
    work: impl FnMut() -> amdil::Result<A>,
) -> Outcome<()> {
    let (mut copy, bytes) = (x.device().zeros(x.len())?, x.len() * size_of::<T>());
    let [ours, theirs] = race_queued(x.device(), work, || copy.copy_from(x))?;
    report(case, size, "copy", [passes as f64 / ours, 2.0 / theirs].map(|rate| rate * bytes as f64 / 1e9), "GB/s");
    Ok(())
}

pub fn montgomery(device: &Device) -> Outcome<()> {
    const TIMES: u32 = 256;
    let (count, twin) =
        (sized(device, 1 << 19), twins::raw(include_str!("../../examples/montgomery/field.kernel"), "scale")?);
    let (start, host_factors) = (field::numbers(count, 1), field::numbers(count, 2));
    let (factors, mut ours, mut theirs) =
        (device.upload(&host_factors)?, device.upload(&start)?, device.upload(&start)?);
    field::scale(device, count, 3, &factors, &mut ours)?;
    let found = ours.to_vec()?;
    require(samples([count, 1]).all(|[i, _]| field::is_scaled(found[i], 3, host_factors[i], start[i])), "a product")?;

    ours.write(&start)?;
    let seconds = race_queued(
        device,
        || field::scale(device, count, TIMES, &factors, &mut ours),
        || {
            launch_twin(
                device,
                &twin,
                count,
                &[Argument::value(&TIMES), Argument::read(&factors), Argument::write(&mut theirs)],
            )
        },
    )?;
    require(ours.to_vec()? == theirs.to_vec()?, "the twin's products")?;
    let rates = seconds.map(|seconds| count as f64 * f64::from(TIMES) / seconds / 1e9);
    report("montgomery", "BN254", "RAW", rates, "G/s");
    Ok(())
}

pub fn quantised(device: &Device) -> Outcome<()> {
    let twin = twins::raw(include_str!("../../examples/quantised/q4.kernel"), "multiply")?;
    // The last has 1 GiB.
    for [rows, columns] in [[14336, 4096], [4096, 11008], [233_024, 8192]].map(|[m, n]| [sized(device, m), n]) {
        let (blocks, (inputs, vector)) = (q4::random_blocks(rows * columns / 32), q4::random_vector(columns));
        let (matrix, x, range) = (device.upload(&blocks)?, device.upload(&inputs)?, q4::range(rows));
        let (weights, mut ours, mut theirs) =
            (matrix.cast::<u32x4>()?, device.zeros(rows)?, device.zeros::<f32>(rows)?);
        let mut multiply = || q4::multiply(device, range, &weights, &x, &mut ours);
        let seconds = race_queued(device, &mut multiply, || {
            launch_twin(
                device,
                &twin,
                range,
                &[Argument::read(&weights), Argument::read(&x), Argument::write(&mut theirs)],
            )
        })?;
        let size = format!("{rows} × {columns}");
        report("quantised", &size, "RAW", seconds.map(|seconds| size_of_val(&*blocks) as f64 / seconds / 1e9), "GB/s");
        beside_copy(["quantised", &size], &matrix, 1, multiply)?;
        let found = ours.to_vec()?;
        let is_right = |row: usize| q4::is_product(found[row], &blocks[row * columns / 32..], &vector);
        require(samples([rows, 1]).all(|[row, _]| is_right(row)) && found == theirs.to_vec()?, "the product")?;
    }
    Ok(())
}

pub fn transforms(device: &Device) -> Outcome<()> {
    let count = sized(device, 65536);
    let points = fft::random_points(count);
    let are_right = |found: &[[f32; 2]]| {
        let one = |transform: usize| transform * fft::POINTS..(transform + 1) * fft::POINTS;
        samples([count, 1]).take(30).all(|[n, _]| fft::is_transform(&found[one(n)], &points[one(n)]))
    };
    let (x, mut y) = (device.upload(&points)?, device.zeros(points.len())?);
    let mut transform = || fft::fft(device, fft::range(count), &x, &mut y);
    beside_copy(["fft", &format!("{count} × 1024")], &x, 2, &mut transform)?;
    if let Some(mut peer) = available("fft", "cuFFT", Cufft::new(device, &points, fft::POINTS)) {
        let seconds = race([
            &mut |_| Ok((0..BATCH).try_for_each(|_| transform().map(drop)).and_then(|()| device.finish())?),
            &mut |_| peer.transform(BATCH),
        ])?;
        require(are_right(&peer.results.to_vec()?), "cuFFT's transforms")?;
        let rates = seconds.map(|seconds| (2 * BATCH * size_of_val(&*points)) as f64 / seconds / 1e9);
        report("fft", &format!("{count} × 1024"), "cuFFT", rates, "GB/s");
    }
    require(are_right(&y.to_vec()?), "the transforms")
}

fn normalise_rows<const PARTS: usize>(device: &Device, [count, width]: [usize; 2]) -> Outcome<()>
where
    (): rows::SoftmaxGenerics<PARTS> + rows::RmsNormGenerics<PARTS>,
{
    let count = sized(device, count);
    let (numbers, host_gains) = (rows::random_numbers(count * width, 1), rows::random_numbers(width, 2));
    let (all, gains, mut y) = (device.upload(&numbers)?, device.upload(&host_gains)?, device.zeros(numbers.len())?);
    let (x, gains) = (all.view::<bf16x8>()?, gains.view::<bf16x8>()?);
    let (range, size) = (count * rows::GROUP_SIZE, format!("{count} × {width}"));
    let some_rows = || samples([count, 1]).map(|[row, _]| row * width..(row + 1) * width);

    beside_copy(["softmax", &size], &all, 2, || {
        rows::softmax::<PARTS>(device, range, width as u32 / 8, &x, &mut y.view_mut()?)
    })?;
    let found = y.to_vec()?;
    require(some_rows().all(|row| rows::is_softmax(&found[row.clone()], &numbers[row])), "a softmax")?;

    beside_copy(["rmsnorm", &size], &all, 2, || {
        rows::rms_norm::<PARTS>(device, range, rows::EPSILON, &gains, &x, &mut y.view_mut()?)
    })?;
    let found = y.to_vec()?;
    require(some_rows().all(|row| rows::is_rms_norm(&found[row.clone()], &host_gains, &numbers[row])), "a norm")
}

pub fn normalise(device: &Device) -> Outcome<()> {
    const PART: usize = 8 * rows::GROUP_SIZE;
    normalise_rows::<{ 4096 / PART }>(device, [16384, 4096])?;
    normalise_rows::<{ 8192 / PART }>(device, [16384, 7168])?;
    normalise_rows::<1>(device, [65536, 1000])
}

pub fn nbody(device: &Device) -> Outcome<()> {
    let (count, twin) =
        (sized(device, 1 << 17), twins::unchecked(include_str!("../../examples/nbody/bodies.kernel"), "step")?);
    let host = bodies::random_bodies(count);
    let (before, mut ours, mut theirs) = (device.upload(&host)?, device.zeros(count)?, device.zeros(count)?);
    let settings = bodies::SETTINGS;
    let seconds = race_queued(
        device,
        || bodies::step(device, count, settings, &before, &mut ours),
        || {
            launch_twin(
                device,
                &twin,
                count,
                &[Argument::value(&settings), Argument::read(&before), Argument::write(&mut theirs)],
            )
        },
    )?;
    let found = ours.to_vec()?;
    require(samples([count, 1]).all(|[i, _]| bodies::has_moved(found[i], host[i], &host)), "a body")?;
    require(found == theirs.to_vec()?, "the twin's bodies")?;
    report(
        "nbody",
        &count.to_string(),
        "unchecked",
        seconds.map(|seconds| (count * count) as f64 / seconds / 1e9),
        "G pulls/s",
    );
    Ok(())
}
