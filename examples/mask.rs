//! Blurs a picture with an N × N mask, reading it through an image and through a buffer.
//!
//! `cargo run --release --example mask -- IN.png OUT.png`. Without files it blurs a pattern and writes nothing.

use std::error::Error;
use std::path::PathBuf;

use amdil::{Device, DeviceKind};
use image::{Rgba, RgbaImage};

amdil::kernel! {
    /// The side of the mask.
    pub CONST N: usize = 7

    DEF round(sum) {
        VECADD sum, sum, 1 << 11
        VECSHR sum, sum, 12
    }

    /// The weights add up to 4,096.
    #[group(32, 4)]
    fn through_image(weights: &[u32], picture: &Image2D<u8x4>, out: &mut Image2D<u8x4>) {
        REG sum: u32x4, own: i32x2
        VECMOV sum, 0
        VECCVT.i32 own, GID.xy
        UNROLL i IN 0..N * N {
            VECADD R0.xy, own, [i % N - N / 2, i / N - N / 2]
            LOAD(picture) R1, R0.xy
            LOAD(weights) R2.x, i
            VECMAD sum, R1, R2.x, sum
        }
        round(sum)
        STORE(out) GID.xy, sum
    }

    #[group(32, 4)]
    fn through_buffer(weights: &[u32], picture: &[u8x4], #[write_only] out: &mut [u8x4]) {
        REG sum: u32x4, last: u32x2
        VECMOV sum, 0
        VECSUB last, RANGE.xy, 1
        UNROLL i IN 0..N * N {
            // An image repeats its edge by itself.
            VECADD R0.xy, GID.xy, [i % N, i / N]
            VECMAX R0.xy, R0.xy, N / 2
            VECSUB R0.xy, R0.xy, N / 2
            VECMIN R0.xy, R0.xy, last
            MAD R0.x, R0.y, RANGE.x, R0.x
            LOAD(picture) R1, R0.x
            LOAD(weights) R2.x, i
            VECMAD sum, R1, R2.x, sum
        }
        round(sum)
        MAD R0.x, GID.y, RANGE.x, GID.x
        STORE(out) R0.x, sum
    }
}

const BINOMIAL: [u32; N] = [1, 6, 15, 20, 15, 6, 1];

fn on_host(weights: &[u32], picture: &RgbaImage) -> RgbaImage {
    RgbaImage::from_fn(picture.width(), picture.height(), |x, y| {
        let near = |own: u32, step: usize, size: u32| (own + step as u32).saturating_sub(N as u32 / 2).min(size - 1);
        let pixel = |i: usize| picture[(near(x, i % N, picture.width()), near(y, i / N, picture.height()))];
        let sum = |lane: usize| (0..N * N).map(|i| weights[i] * u32::from(pixel(i)[lane])).sum::<u32>();
        Rgba(std::array::from_fn(|lane| ((sum(lane) + (1 << 11)) >> 12) as u8))
    })
}

fn main() -> Result<(), Box<dyn Error>> {
    let (files, device) = (std::env::args_os().skip(1).map(PathBuf::from).collect::<Vec<_>>(), Device::best()?);
    let side = if device.kind() == DeviceKind::Gpu { 4096 } else { 500 };
    let picture = match &files[..] {
        [] => {
            RgbaImage::from_fn(side, side, |x, y| Rgba([(x ^ y) as u8, (x * y) as u8, (x / 16 % 2 * 255) as u8, 255]))
        }
        [input, _] => image::open(input).map_err(|error| format!("{}: {error}", input.display()))?.into_rgba8(),
        _ => return Err("give a PNG file to read and one to write".into()),
    };
    let size @ [width, height] = [picture.width() as usize, picture.height() as usize];
    println!("{width} × {height} pixels, a {N} × {N} mask, on {device:?}");
    let host_weights: Vec<_> = (0..N * N).map(|i| BINOMIAL[i % N] * BINOMIAL[i / N]).collect();
    let (pixels, weights) = (picture.as_chunks::<4>().0, device.upload(&host_weights)?);

    let measure = |name: &str, blur: &mut dyn FnMut() -> amdil::Result<amdil::Event>| {
        let mut times = (0..5).map(|_| Ok(device.time(&mut *blur)?.1.kernel)).collect::<amdil::Result<Vec<_>>>()?;
        times.sort();
        println!("{name:<8}{:.2?}, the median of 5", times[2]);
        Ok::<_, amdil::Error>(())
    };
    let (image, mut out_image) = (device.image(width, pixels)?, device.blank_image(width, height)?);
    measure("image", &mut || through_image(&device, size, &weights, &image, &mut out_image))?;
    let (buffer, mut out_buffer) = (device.upload(pixels)?, device.zeros(pixels.len())?);
    measure("buffer", &mut || through_buffer(&device, size, &weights, &buffer, &mut out_buffer))?;

    let (expected, blurred) = (on_host(&host_weights, &picture), out_image.to_vec()?);
    if blurred.as_flattened() != expected.as_raw() || out_buffer.to_vec()? != blurred {
        return Err("the blurred picture is wrong".into());
    }
    if let [_, output] = &files[..] {
        image::save_buffer(output, blurred.as_flattened(), picture.width(), picture.height(), image::ColorType::Rgba8)?;
    }
    Ok(())
}
