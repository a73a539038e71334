//! PNG files as the pixels of an image. Their samples are taken as they are, with no regard to gamma or a profile.

use std::fs::File;
use std::io::{BufReader, Write};
use std::path::Path;

use amdil_core::types::{Scalar, Type};
use png::{BitDepth, ColorType, Decoder, Encoder, Transformations};

use crate::{Outcome, files};

pub fn is_one(file: &Path) -> bool {
    files::has_extension(file, "png")
}

/// Refuses pixels that no PNG file holds.
pub fn require_suitable(ty: Type) -> Outcome<()> {
    match ty.scalar {
        Scalar::U8 | Scalar::U16 | Scalar::F32 => Ok(()),
        _ => {
            Err(format!("a PNG file suits an image of `u8`, `u16` or `f32`; one of `{ty}` takes a `.npy` file").into())
        }
    }
}

/// The width of the image at `path`, and the bytes of its pixels as `ty`. It is refused if it is larger than `most`.
pub fn read(path: &str, ty: Type, most: [u32; 2]) -> Outcome<(usize, Vec<u8>)> {
    require_suitable(ty)?;
    let unreadable = |error| format!("this is not a PNG file that can be read: {error}");
    let mut decoder = Decoder::new(BufReader::new(File::open(path)?));
    decoder.set_transformations(Transformations::EXPAND);
    let mut reader = decoder.read_info().map_err(unreadable)?;
    let ((width, height), (colour, depth)) = (reader.info().size(), reader.output_color_type());
    if width > most[0] || height > most[1] {
        return Err(format!("it has {width} x {height} pixels, and the device takes {} x {}", most[0], most[1]).into());
    }
    if ty.lanes == 1 && colour != ColorType::Grayscale {
        return Err(format!("it has colour or transparency, and a pixel of `{ty}` holds only grey").into());
    }
    let sample_bytes = depth as usize / 8;
    if ty.scalar != Scalar::F32 && ty.scalar.bytes() != sample_bytes {
        return Err(
            format!("its samples have {} bits, and those of `{ty}` have {}", depth as u8, ty.scalar.bits()).into()
        );
    }
    let mut stored = vec![0; reader.output_buffer_size().ok_or("it is too large")?];
    reader.next_frame(&mut stored).map_err(unreadable)?;

    let opaque = if depth == BitDepth::Eight { u8::MAX.into() } else { u16::MAX };
    let mut bytes = Vec::new();
    for pixel in stored.chunks_exact(colour.samples() * sample_bytes) {
        let sample = |at: usize| {
            if opaque == u16::MAX { u16::from_be_bytes([pixel[2 * at], pixel[2 * at + 1]]) } else { pixel[at].into() }
        };
        let lanes = match colour {
            ColorType::Rgba => [0, 1, 2, 3].map(sample),
            ColorType::Rgb => [sample(0), sample(1), sample(2), opaque],
            ColorType::GrayscaleAlpha => [0, 0, 0, 1].map(sample),
            ColorType::Grayscale | ColorType::Indexed => [sample(0), sample(0), sample(0), opaque],
        };
        for &lane in &lanes[..ty.lanes] {
            match ty.scalar {
                Scalar::U8 => bytes.push(lane as u8),
                Scalar::U16 => bytes.extend(lane.to_ne_bytes()),
                _ => bytes.extend((f32::from(lane) / f32::from(opaque)).to_ne_bytes()),
            }
        }
    }
    Ok((width as usize, bytes))
}

/// Writes the `bytes` of pixels of a suitable `ty`. Floats from 0 to 1 become samples of 16 bits.
pub fn write(file: &mut dyn Write, ty: Type, [width, height]: [u32; 2], bytes: &[u8]) -> Outcome<()> {
    let from_float = |&bytes: &[u8; 4]| (f32::from_ne_bytes(bytes) * f32::from(u16::MAX)).round() as u16;
    let stored = match ty.scalar {
        Scalar::U8 => bytes.to_vec(),
        Scalar::U16 => bytes.as_chunks().0.iter().flat_map(|&lane| u16::from_ne_bytes(lane).to_be_bytes()).collect(),
        _ => bytes.as_chunks().0.iter().flat_map(|lane| from_float(lane).to_be_bytes()).collect(),
    };
    let mut encoder = Encoder::new(file, width, height);
    encoder.set_color(if ty.lanes == 1 { ColorType::Grayscale } else { ColorType::Rgba });
    encoder.set_depth(if ty.scalar == Scalar::U8 { BitDepth::Eight } else { BitDepth::Sixteen });
    let mut writer = encoder.write_header()?;
    writer.write_image_data(&stored)?;
    Ok(writer.finish()?)
}
