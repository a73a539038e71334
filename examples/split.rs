//! One GEMM on every device at once. Each makes a band of C's rows, as large as its speed deserves.

use std::time::{Duration, Instant};

use amdil::{Device, DeviceKind};
use amdil_kernels::{Blas, Matrix, MatrixMut, Result};

/// Makes the rows `c` of A·B from the same rows of A, and says how long that took with its transfers.
fn band(device: &Device, blas: &mut Blas, n: usize, [a, b]: [&[f32]; 2], c: &mut [f32]) -> Result<Duration> {
    let (start, rows) = (Instant::now(), c.len() / n);
    let (a, b, mut sums) = (device.upload(a)?, device.upload(b)?, device.zeros(c.len())?);
    let (a, b) = (Matrix::row_major(&a, rows, n)?, Matrix::row_major(&b, n, n)?);
    blas.gemm(1.0, a, b, 0.0, &mut MatrixMut::row_major(&mut sums, rows, n)?)?;
    sums.read_into(c)?;
    Ok(start.elapsed())
}

fn main() -> Result<()> {
    let mut devices = Device::all()?;
    if devices.len() > 1 {
        devices.retain(|device| device.kind() != DeviceKind::Simulator);
    }
    // A second `Device` on the same hardware gains nothing, but works the same way.
    if devices.len() == 1 {
        devices.push(Device::all()?.remove(0));
    }
    let n = if devices[0].kind() == DeviceKind::Simulator { 96 } else { 2048 };
    let [a, b] = [5, 7].map(|period| (0..n * n).map(|at| (at % period) as f32 - 2.0).collect::<Vec<_>>());
    let (mut c, mut workers) = (vec![f32::NAN; n * n], Vec::new());
    for device in &devices {
        let (mut blas, mut trial) = (Blas::new(device), vec![0.0; n * n]);
        // The first run builds the kernels.
        band(device, &mut blas, n, [&a, &b], &mut trial)?;
        let speed = band(device, &mut blas, n, [&a, &b], &mut trial)?.as_secs_f64().recip();
        workers.push((device, blas, speed));
    }

    let (mut speed_left, mut rest) = (workers.iter().map(|(.., speed)| speed).sum::<f64>(), (&a[..], &mut c[..]));
    std::thread::scope(|scope| {
        let mut running = Vec::new();
        for (device, blas, speed) in &mut workers {
            let rows = ((rest.0.len() / n) as f64 * (*speed / speed_left).min(1.0)).round() as usize;
            let ((own_a, other_a), (own_c, other_c), b) =
                (rest.0.split_at(rows * n), rest.1.split_at_mut(rows * n), &b);
            (rest, speed_left) = ((other_a, other_c), speed_left - *speed);
            running.push(scope.spawn(move || {
                let time = band(device, blas, n, [own_a, b], own_c)?;
                println!("{rows:5} rows in {time:.1?} on {}", device.name());
                Result::<()>::Ok(())
            }));
        }
        running.into_iter().try_for_each(|thread| thread.join().expect("it does not panic"))
    })?;
    for (row, column) in (0..n).map(|row| (row, row * 7 % n)) {
        assert_eq!(c[row * n + column], (0..n).map(|k| a[row * n + k] * b[k * n + column]).sum::<f32>());
    }
    println!("{n} × {n} × {n} is right");
    Ok(())
}
