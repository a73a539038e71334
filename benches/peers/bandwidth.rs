//! What runs at the speed of memory, against the driver's device-to-device copy. Both count the bytes read and written.

use amdil::{Buffer, Device, DeviceKind};
use amdil_kernels::{Blas, Layout, Matrix, MatrixMut};

use crate::data::{precise_dot, random, samples};
use crate::measure::{Outcome, race, report, require};

const BATCH: usize = 10;

/// A square matrix of 1 GiB, or less on a CPU.
pub struct Stream<'a> {
    device: &'a Device,
    side: usize,
    pub host: Vec<f32>,
    pub x: Buffer<f32>,
}

impl Stream<'_> {
    pub fn new(device: &Device) -> Outcome<Stream<'_>> {
        let side = if device.kind() == DeviceKind::Gpu { 16384 } else { 4096 };
        let host = random(side * side, 1);
        Ok(Stream { device, side, x: device.upload(&host)?, host })
    }

    /// Times `work`, which moves as many bytes as `passes` over the matrix.
    pub fn compare(
        &self,
        case: &str,
        note: &str,
        passes: usize,
        mut work: impl FnMut(&mut Blas) -> Outcome<()>,
    ) -> Outcome<()> {
        let (mut blas, mut copy, bytes) = (Blas::new(self.device), self.device.zeros(self.x.len())?, 4 * self.x.len());
        let [ours, theirs] = race([
            &mut |_| (0..BATCH).try_for_each(|_| work(&mut blas)).and_then(|()| Ok(self.device.finish()?)),
            &mut |_| Ok((0..BATCH).try_for_each(|_| copy.copy_from(&self.x)).and_then(|()| self.device.finish())?),
        ])?;
        require(copy.slice(copy.len() - 9..)?.to_vec()? == self.host[copy.len() - 9..], "the copy")?;
        let rates = [passes as f64 / ours, 2.0 / theirs].map(|rate| rate * (BATCH * bytes) as f64 / 1e9);
        report(case, &format!("{} MiB{note}", bytes >> 20), "copy", rates, "GB/s");
        Ok(())
    }
}

fn is_sum(found: f32, pairs: impl Iterator<Item = (f32, f32)>) -> bool {
    let (exact, typical) = precise_dot(pairs.map(|(a, b)| (a.into(), b.into())));
    (f64::from(found) - exact).abs() <= 1e-5 * typical
}

/// Each sum waits for its result.
pub fn sum(device: &Device) -> Outcome<()> {
    let (stream, mut found) = (Stream::new(device)?, f32::NAN);
    stream.compare("sum", "", 1, |blas| Ok(blas.sum(&stream.x).map(|sum| found = sum)?))?;
    require(is_sum(found, stream.host.iter().map(|&x| (x, 1.0))), "the sum")
}

pub fn dot(device: &Device) -> Outcome<()> {
    let (stream, mut found) = (Stream::new(device)?, f32::NAN);
    let host = random(stream.x.len(), 2);
    let y = device.upload(&host)?;
    stream.compare("dot", "", 2, |blas| Ok(blas.dot(&stream.x, &y).map(|sum| found = sum)?))?;
    require(is_sum(found, stream.host.iter().copied().zip(host)), "the dot product")
}

pub fn axpy(device: &Device) -> Outcome<()> {
    let stream = Stream::new(device)?;
    let mut y = device.upload(&stream.host)?;
    Blas::new(device).axpy(0.25, &stream.x, &mut y)?;
    require(y.to_vec()?.into_iter().zip(&stream.host).all(|(y, x)| y == 1.25 * x), "AXPY")?;
    stream.compare("axpy", "", 3, |blas| Ok(blas.axpy(0.25, &stream.x, &mut y)?))
}

pub fn gemv(device: &Device) -> Outcome<()> {
    let stream = Stream::new(device)?;
    let (even, odd) = (stream.side, stream.side - 1);
    for (layout, note, n, steps) in [
        (Layout::RowMajor, "", even, [even, 1]),
        (Layout::ColumnMajor, " T", even, [1, even]),
        (Layout::RowMajor, " unaligned", odd, [odd, 1]),
        (Layout::ColumnMajor, " unaligned T", odd, [1, odd]),
    ] {
        let host = random(n, 2);
        let (a, x, mut y) = (Matrix::padded(&stream.x, n, n, layout, n)?, device.upload(&host)?, device.zeros(n)?);
        stream.compare("gemv", note, 1, |blas| Ok(blas.gemv(1.0, a, &x, 0.0, &mut y)?))?;
        let (y, host) = (y.to_vec()?, &host);
        let is_right = |i: usize| is_sum(y[i], (0..n).map(|j| (stream.host[i * steps[0] + j * steps[1]], host[j])));
        require(samples([n, 1]).all(|[i, _]| is_right(i)), "GEMV")?;
    }
    Ok(())
}

pub fn transpose(device: &Device) -> Outcome<()> {
    let stream = Stream::new(device)?;
    let (n, mut turned) = (stream.side, device.zeros(stream.x.len())?);
    let (from, mut to) = (Matrix::row_major(&stream.x, n, n)?, MatrixMut::row_major(&mut turned, n, n)?);
    stream.compare("transpose", "", 2, |blas| Ok(blas.transpose(from, &mut to)?))?;
    let turned = turned.to_vec()?;
    require(samples([n, n]).all(|[i, j]| turned[j * n + i] == stream.host[i * n + j]), "the transpose")
}
