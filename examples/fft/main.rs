//! Fourier transforms with twiddle factors from a table, and with no check left at run time. The kernel is in `fft.kernel`.

mod fft;

use std::error::Error;

use fft::POINTS;

const TRANSFORMS: usize = 9;

fn main() -> Result<(), Box<dyn Error>> {
    let device = amdil::Device::best()?;
    let (points, mut y) = (fft::random_points(TRANSFORMS), device.zeros(TRANSFORMS * POINTS)?);
    fft::fft(&device, fft::range(TRANSFORMS), &device.upload(&points)?, &mut y)?;
    if !y.to_vec()?.chunks(POINTS).zip(points.chunks(POINTS)).all(|(found, points)| fft::is_transform(found, points)) {
        return Err("a transform is wrong".into());
    }
    println!("{TRANSFORMS} transforms of {POINTS} points are right on {device:?}");
    println!("lines that keep a check: {:?}", fft::fft_description()?.checked_lines());
    Ok(())
}
