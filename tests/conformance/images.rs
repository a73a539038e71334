//! Images: their pixel types, coordinates and edges.

use amdil::kernel;

use crate::support::on_every_device;

kernel! {
    DEF shift(from, to, pixel) {
        VECCVT.i32 R0.xy, GID.xy
        VECADD R1.xy, R0.xy, [-2, 1]
        LOAD(from) pixel, R1.xy
        STORE(to) GID.xy, pixel
    }
    #[group(8, 4)]
    fn grey<T in [f32, i8, u16, i32]>(from: &Image2D<T>, to: &mut Image2D<T>) { shift(from, to, R0.x) }
    #[group(8, 4)]
    fn colour<T in [f32, u8, i16, u32]>(from: &Image2D<[T; 4]>, to: &mut Image2D<[T; 4]>) { shift(from, to, R0) }
}

macro_rules! check_shift {
    ($($launcher:ident = $value:expr),*) => {$({
        let pixels: Vec<_> = (0..5 * 3).map($value).collect();
        let expected: Vec<_> = (0..9 * 4usize).map(|at| pixels[(at / 9 + 1).min(2) * 5 + (at % 9).saturating_sub(2).min(4)]).collect();
        on_every_device(|device| {
            let mut to = device.blank_image(9, 4)?;
            $launcher(device, [13, 7], &device.image(5, &pixels)?, &mut to)?;
            assert_eq!(to.to_vec()?, expected);
            Ok(())
        });
    })*};
}

#[test]
fn loads_repeat_the_edge_and_stores_outside_are_dropped() {
    check_shift!(
        grey = |i: i32| i as f32 / -3.0,
        colour = |i: i32| [0.5f32, -1e30, 3.0, 1e-3].map(|lane| lane * i as f32),
        colour = |i: u8| [i, 255 - i, 128, 17 * i],
        grey = |i: i8| 8 * (i - 7),
        grey = |i: u16| 4000 * i,
        colour = |i: i16| [i, -i, i16::MIN + i, i16::MAX - i],
        grey = |i: i32| i32::MIN + i,
        colour = |i: u32| [i, !i, i << 28, 7]
    );
}

#[test]
fn any_coordinates_are_safe_and_narrow_stores_truncate() {
    kernel! {
        fn sample<T in [f32, i32, u32]>(at: &[[T; 2]], picture: &Image2D<u32>, out: &mut Image2D<u8>) {
            LOAD(at) R0.xy, GID.x
            LOAD(picture) R1.x, R0.xy
            MAD R1.x, picture.width, 64, R1.x
            MAD R1.x, picture.height, 256, R1.x
            STORE(out) R0.xy, 99
            VECMUL R2.xy, GID.x, [1, 0]
            STORE(out) R2.xy, R1.x
        }
    }
    macro_rules! check {
        ($device:ident, $ty:ty, $at:expr, $expected:expr) => {
            let (picture, mut out) = ($device.image(3, &[0, 1, 2, 3, 4, 5])?, $device.blank_image(4, 1)?);
            sample::<$ty>($device, 4, &$device.upload(&$at)?, &picture, &mut out)?;
            assert_eq!(out.to_vec()?, $expected.map(|pixel: u8| pixel + 3 * 64));
        };
    }
    on_every_device(|device| {
        check!(device, f32, [[1.9999999, 1.0], [-0.5, 0.5], [f32::NAN, 1e30], [f32::INFINITY, -1e30]], [4, 0, 3, 2]);
        check!(device, i32, [[i32::MIN, 1], [i32::MAX, -1], [1, i32::MAX], [-1, 0]], [3, 2, 4, 0]);
        check!(device, u32, [[u32::MAX, 0], [0, 1 << 31], [1, 1], [1 << 16, 1 << 16]], [2, 3, 4, 5]);
        Ok(())
    });
}
