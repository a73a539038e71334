//! Images for `run` and `export`.

use png::{BitDepth, ColorType};

use crate::{Folder, npy};

/// A kernel that copies an image of `ty`.
fn copier(ty: &str) -> Vec<u8> {
    let pixel = if ty.ends_with("x4") { "R0" } else { "R0.x" };
    let signature = format!("#[group(8, 8)] fn copy(from: &Image2D<{ty}>, to: &mut Image2D<{ty}>)");
    format!("{signature} {{ LOAD(from) {pixel}, GID.xy  STORE(to) GID.xy, {pixel} }}").into()
}

/// A file of two pixels in a row.
fn png(colour: ColorType, depth: BitDepth, samples: &[u8]) -> Vec<u8> {
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, 2, 1);
    encoder.set_color(colour);
    encoder.set_depth(depth);
    if colour == ColorType::Indexed {
        encoder.set_palette(&[1, 2, 3, 4, 5, 6]);
        encoder.set_trns(&[9]);
    }
    encoder.write_header().unwrap().write_image_data(samples).unwrap();
    file
}

fn decoded(file: &[u8]) -> (ColorType, BitDepth, Vec<u8>) {
    let mut reader = png::Decoder::new(std::io::Cursor::new(file)).read_info().unwrap();
    let mut samples = vec![0; reader.output_buffer_size().unwrap()];
    let frame = reader.next_frame(&mut samples).unwrap();
    assert_eq!((frame.width, frame.height), (2, 1));
    (frame.color_type, frame.bit_depth, samples)
}

#[test]
fn every_kind_of_png_is_read() {
    use {BitDepth::*, ColorType::*};
    let cases: [(_, _, &[u8], _, _); 8] = [
        (Rgba, Eight, &[1, 2, 3, 4, 5, 6, 7, 8], "u8x4", "[1, 2, 3, 4, 5, 6, 7, 8]"),
        (Rgb, Eight, &[1, 2, 3, 4, 5, 6], "u8x4", "[1, 2, 3, 255, 4, 5, 6, 255]"),
        (GrayscaleAlpha, Eight, &[1, 2, 3, 4], "u8x4", "[1, 1, 1, 2, 3, 3, 3, 4]"),
        (Indexed, One, &[0b1000_0000], "u8x4", "[4, 5, 6, 255, 1, 2, 3, 9]"),
        (Grayscale, Two, &[0b0111_0000], "u8", "[85, 255]"),
        (Grayscale, Sixteen, &[1, 2, 3, 4], "u16", "[258, 772]"),
        (Grayscale, Eight, &[51, 255], "f32x4", "[0.2, 0.2, 0.2, 1.0, 1.0, 1.0, 1.0, 1.0]"),
        (Grayscale, Sixteen, &[51, 51, 0, 0], "f32", "[0.2, 0.0]"),
    ];
    for (colour, depth, samples, ty, expected) in cases {
        let folder = Folder::with(&[("a.kernel", &copier(ty)), ("a.PNG", &png(colour, depth, samples))]);
        let output = folder.output("run a.kernel --range 2,1 a.PNG zeros:1x2");
        assert_eq!(output.lines().skip(1).collect::<Vec<_>>(), [format!("to = {expected}")]);
    }
}

#[test]
fn an_image_is_saved_as_its_file_is_named() {
    let floats = [-1f32, 0.5].map(f32::to_le_bytes).concat();
    let folder = Folder::with(&[
        ("bytes.kernel", &copier("u8x4")),
        ("floats.kernel", &copier("f32")),
        ("bytes.npy", &npy("|u1", false, "1, 2, 4", &[1, 2, 3, 4, 5, 6, 7, 8])),
        ("floats.npy", &npy("<f4", false, "1, 2", &floats)),
    ]);
    folder.output("run bytes.kernel --range 2,1 bytes.npy zeros:1x2x4 --save to=a.png --save to=a.npy");
    folder.output("run floats.kernel --range 2,1 floats.npy zeros:1x2 --save to=b.png --save to=b.npy");
    let files = folder.files();
    assert_eq!(decoded(&files["a.png"]), (ColorType::Rgba, BitDepth::Eight, vec![1, 2, 3, 4, 5, 6, 7, 8]));
    assert_eq!(decoded(&files["b.png"]), (ColorType::Grayscale, BitDepth::Sixteen, vec![0, 0, 128, 0]));
    let shape = |name: &str| npyz::NpyFile::new(&files[name][..]).unwrap().shape().to_vec();
    assert_eq!((shape("a.npy"), shape("b.npy")), (vec![1, 2, 4], vec![1, 2]));
    assert!(files["a.npy"].ends_with(&[1, 2, 3, 4, 5, 6, 7, 8]) && files["b.npy"].ends_with(&floats));
}

#[test]
fn a_file_that_would_lose_something_is_refused() {
    let colour = png(ColorType::Rgb, BitDepth::Eight, &[0; 6]);
    let folder = Folder::with(&[
        ("u8.kernel", &copier("u8")),
        ("u8x4.kernel", &copier("u8x4")),
        ("i16.kernel", &copier("i16")),
        ("buffer.kernel", b"fn k(x: &mut [u8]) {}"),
        ("colour.png", &colour),
        ("cut.png", &colour[..colour.len() - 20]),
        ("deep.png", &png(ColorType::Grayscale, BitDepth::Sixteen, &[0; 4])),
        ("text.png", b"not one"),
        ("rgb.npy", &npy("|u1", false, "1, 4, 3", &[0; 12])),
        ("fortran.npy", &npy("|u1", true, "2, 3", &[0; 6])),
    ]);
    let cases = [
        ("u8.kernel colour.png zeros:1x2", "a pixel of `u8` holds only grey"),
        ("u8.kernel deep.png zeros:1x2", "its samples have 16 bits, and those of `u8` have 8"),
        ("u8x4.kernel cut.png zeros:1x2", "`from=cut.png`: this is not a PNG file that can be read"),
        ("u8x4.kernel text.png zeros:1x2", "not a PNG file"),
        ("u8x4.kernel rgb.npy zeros:1x2", "has the shape [rows, columns, 4], not [1, 4, 3]"),
        ("u8.kernel fortran.npy zeros:1x2", "ascontiguousarray"),
        ("u8.kernel zeros:4 zeros:1x2", "has the shape [rows, columns], not [4]"),
        ("u8.kernel zeros:1x2 zeros:9999999x9999999", "has at most"),
        ("u8.kernel zeros:1x2", "`to` is missing: it takes an image of `u8`"),
        ("i16.kernel deep.png zeros:1x2", "one of `i16` takes a `.npy` file"),
        ("i16.kernel zeros:1x2 zeros:1x2 --save to=a.png", "one of `i16` takes a `.npy` file"),
        ("buffer.kernel zeros:1x2 --save x=a.png", "only an image can be saved as PNG"),
    ];
    cases.into_iter().for_each(|(line, says)| folder.refuses(&format!("run --range 2,1 {line}"), says));
}

#[test]
fn an_export_lists_each_image_and_its_size() {
    let folder = Folder::with(&[("a.kernel", &copier("u8x4"))]);
    let roles = |target: &str| {
        folder.output(&format!("export a.kernel --target {target} -o a.json"));
        let layout: serde_json::Value = serde_json::from_slice(&folder.files()["a.json"]).unwrap();
        let arguments = layout["arguments"].as_array().unwrap().iter().filter(|it| it["parameter"].is_string());
        let described =
            arguments.map(|it| format!("{} {} {}", it["role"], it["parameter"], it["lanes"]).replace('"', ""));
        described.collect::<Vec<_>>().join(", ")
    };
    for target in ["opencl-c", "ptx", "cuda"] {
        assert_eq!(roles(target), "input_image from 4, output_image to 4, size from 2, size to 2");
    }
    assert!(roles("amd-il").starts_with("input from 4, output to 4") && roles("amd-il").contains("size to 2"));
}
