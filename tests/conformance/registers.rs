//! Swizzles, broadcasts, arrays, and the types that lanes take.

use amdil::kernel;

use crate::support::{has_f64, on_every_device};

#[test]
fn sources_are_read_before_the_destination_is_written() {
    kernel! {
        fn shuffle(rounds: u32, out: &mut [u32x4]) {
            VECMOV R0, [1, 2, 3, 4]
            VECMOV R0.xy, R0.yx
            STORE(out) 0, R0
            VECADD R0.wzyx, R0, R0.x
            STORE(out) 1, R0
            FOR i IN 0..rounds { VECMOV R0.xyz, R0.yzx }
            STORE(out) 2, R0
            MOV R1.x, 0
            LOAD(out) R1, R1.x
            VECDIV R1, R1.wzyx, R1
            STORE(out) 3, R1.xxwz
        }
    }
    on_every_device(|device| {
        for (rounds, rotated) in [(0, [6, 5, 3, 4]), (1, [5, 3, 6, 4]), (5, [3, 6, 5, 4])] {
            let mut out = device.zeros(4)?;
            shuffle(device, 1, rounds, &mut out)?;
            assert_eq!(out.to_vec()?, [[2, 1, 3, 4], [6, 5, 3, 4], rotated, [2, 2, 0, 0]]);
        }
        Ok(())
    });
}

#[test]
fn a_lane_has_the_type_last_written_to_it() {
    kernel! {
        fn retyped(flag: bool, out: &mut [i64]) {
            VECMOV R7, [1.5, 2.5, 3.5, 4.5]
            CVT.i32 R7.y, -R7.w
            LT R7.z, R7.x, R7.w
            IF flag { CVT.i64 R7.x, R7.y } ELSE { MOV R7.x, 1i64 << 40 }
            FOR i IN 0..3 {
                CVT.u32 R7.w, R7.w
                CVT.f32 R7.w, R7.w
            }
            CVT.i64 R7.y, R7.w
            CVT.i64 R7.z, R7.z
            STORE(out) 0, R7.xyz
        }
    }
    on_every_device(|device| {
        let mut out = device.zeros(6)?;
        retyped(device, 1, true, &mut out.slice_mut(..3)?)?;
        retyped(device, 1, false, &mut out.slice_mut(3..)?)?;
        assert_eq!(out.to_vec()?, [-4, 4, 1, 1 << 40, 4, 1]);
        Ok(())
    });
}

#[test]
fn arrays_and_wide_vectors_are_indexed_by_constants() {
    kernel! {
        fn indexed(wide: f32x16, out: &mut [f32]) {
            REG acc: [f32x4; 3], odd: [f32; 3], grid: [[[f32; 2]; 3]; 2], eight: [f32; 8]
            UNROLL i IN 0..12 { MUL acc[i / 4][i % 4], wide[15 - i], 2 }
            UNROLL i IN 0..3 { DOT odd[i], acc[i], [1.0, 0.0, 0.0, -1.0] }
            UNROLL i IN 0..6 { VECADD grid[i / 3][i % 3], acc[i % 3].zy, i }
            VECMOV eight, odd[2]
            VECMOV eight.wx, grid[1][2]
            MOV eight[7], wide.y
            STORE(out) 0, eight
        }
    }
    on_every_device(|device| {
        let mut out = device.zeros(8)?;
        indexed(device, 1, std::array::from_fn(|lane| lane as f32), &mut out)?;
        assert_eq!(out.to_vec()?, [17.0, 6.0, 6.0, 15.0, 6.0, 6.0, 6.0, 1.0]);
        Ok(())
    });
}

#[test]
fn a_multiply_and_an_add_are_never_fused() {
    kernel! {
        fn twice_and_once<T in [f32, f64]>(a: T, c: T, out: &mut [T]) {
            MUL R0.x, a, a
            ADD R0.x, R0.x, c
            FMA R0.y, a, a, c
            STORE(out) 0, R0.xy
        }
    }
    on_every_device(|device| {
        let (mut out, a) = (device.zeros(2)?, 1.0 + f32::EPSILON);
        twice_and_once::<f32>(device, 1, a, -(a * a), &mut out)?;
        assert_eq!(out.to_vec()?, [0.0, f32::EPSILON * f32::EPSILON]);
        if has_f64(device) {
            let (mut out, a) = (device.zeros(2)?, 1.0 + f64::EPSILON);
            twice_and_once::<f64>(device, 1, a, -(a * a), &mut out)?;
            assert_eq!(out.to_vec()?, [0.0, f64::EPSILON * f64::EPSILON]);
        }
        Ok(())
    });
}

#[test]
fn widening_follows_the_sign_of_the_source_when_a_shift_comes_next() {
    kernel! {
        fn widen(unsigned: &[u32], signed: &[i32], out: &mut [i64x4]) {
            LOAD(unsigned) R0.x, GID.x
            LOAD(signed) R0.y, GID.x
            VECMOV R1, 0i64
            IF R0.y != 0 {
                CVT.i64 R2.x, R0.x
                SHL R1.x, R2.x, 1
                CVT.u64 R2.y, R0.y
                SHL R2.y, R2.y, 1
                BITCAST.i64 R1.y, R2.y
                VECCVT.i64 R3.zxw, R0.xxx
                ADD R1.z, R3.z, R3.z
            }
            STORE(out) GID.x, R1
        }
    }
    on_every_device(|device| {
        let mut out = device.zeros(1)?;
        widen(device, 1, &device.upload(&[u32::MAX])?, &device.upload(&[-1])?, &mut out)?;
        assert_eq!(out.to_vec()?, [[0x1_ffff_fffe, -2, 0x1_ffff_fffe, 0]]);
        Ok(())
    });
}

/// Shrunk from a random kernel on which NVIDIA's OpenCL C compiler lost `v.w`. The rest steers its optimiser.
#[test]
fn a_division_keeps_one_lane_when_the_other_is_overwritten() {
    kernel! {
        #[group(32)]
        fn partial(x: &[u32], copy: &mut [u32], out: &mut [u32]) {
            REG index: u32, first: u32, v: u32x4, all: u32x8
            LDS tile: [u32; 256]
            LOAD(x) v, GID.x
            MOV R0.x, v.x
            MUL index, LID.x, 8
            FOR i IN 0..8 { ADD R1.x, index, i  STORE.clip(tile) R1.x - 2, 12 }
            MOV R0.z, R0.x
            AND first, -R0.z, 7
            FOR i IN first..9 STEP 2 {
                VECREM v.wy, LANE, 9
                VECMAD v.yxz, R0.xxx, R0.z, LID.x
            }
            LOAD.clip(tile) all, index - 2
            STORE(copy) index, all
            STORE(out) index, v
        }
    }
    on_every_device(|device| {
        let mut out = device.zeros(16)?;
        partial(device, 2, &device.upload(&[3, 4, 50, 60, 70])?, &mut device.zeros(16)?, &mut out)?;
        assert_eq!(out.to_vec()?, [9, 9, 9, 0, 0, 0, 0, 0, 17, 17, 17, 1, 0, 0, 0, 0]);
        Ok(())
    });
}

#[test]
fn a_constant_power_of_two_divides_as_any_number_does() {
    kernel! {
        fn divide<T in [u32, u64]>(x: &[T], out: &mut [[T; 8]]) {
            REG results: [T; 8]
            LOAD(x) R0.x, GID.x
            VECDIV R1, R0.x, [1, 2, 64, 1 << (T::BITS - 1)]
            VECREM R2, R0.x, [1, 2, 64, 1 << (T::BITS - 1)]
            UNROLL i IN 0..4 {
                MOV results[i], R1[i]
                MOV results[4 + i], R2[i]
            }
            STORE(out) GID.x, results
        }
    }
    macro_rules! check {
        ($device:expr, $ty:ty) => {{
            let (x, mut out) = ([0, 1, 63, 64, 1001, <$ty>::MAX / 2, <$ty>::MAX], $device.zeros(7)?);
            divide::<$ty>($device, x.len(), &$device.upload(&x)?, &mut out)?;
            let top = <$ty>::MAX / 2 + 1;
            assert_eq!(out.to_vec()?, x.map(|x| [x, x / 2, x / 64, x / top, 0, x % 2, x % 64, x % top]));
        }};
    }
    on_every_device(|device| {
        check!(device, u32);
        check!(device, u64);
        Ok(())
    });
}

#[test]
fn any_other_constant_divides_as_any_number_does() {
    kernel! {
        /// The reciprocals of the first four fit in a word. Each other four has one that does not.
        pub CONST DIVISORS: [u32; 12] = [3, 6, 641, 0xffff_ffff, 7, 1, 16, 0x8000_0001, 19, 107, 0x7fff_ffff, 0xffff_fffe]

        fn divide(x: &[u32], out: &mut [u32x4]) {
            LOAD(x) R0.x, GID.x
            MUL R0.y, GID.x, 6
            UNROLL i IN 0..3 {
                CONST FOUR = [DIVISORS[4 * i], DIVISORS[4 * i + 1], DIVISORS[4 * i + 2], DIVISORS[4 * i + 3]]
                VECDIV R1, R0.x, FOUR
                VECREM R2, R0.x, FOUR
                STORE(out) R0.y + i, R1
                STORE(out) R0.y + 3 + i, R2
            }
        }
    }
    // A reciprocal errs first just below the largest multiple.
    let around = |multiple: u32| [multiple - 1, multiple, multiple.saturating_add(1)];
    let multiples = DIVISORS.into_iter().flat_map(|divisor| [divisor, u32::MAX / divisor * divisor]);
    let x = Vec::from_iter(multiples.flat_map(around));
    on_every_device(|device| {
        let mut out = device.zeros(6 * x.len())?;
        divide(device, x.len(), &device.upload(&x)?, &mut out)?;
        for (x, found) in x.iter().zip(out.to_vec()?.chunks(6)) {
            let expected = [DIVISORS.map(|divisor| x / divisor), DIVISORS.map(|divisor| x % divisor)];
            assert_eq!(found.as_flattened(), expected.as_flattened(), "of {x}");
        }
        Ok(())
    });
}

/// PoCL 3.1 gave lanes 8 to 11 the value of lane 1, in just this shape.
#[test]
fn the_widest_vector_keeps_its_other_lanes_over_a_barrier() {
    kernel! {
        #[group(2, 3, 2)]
        #[allow(deprecated)]
        fn copy(places: &[u32], singles: &[f32], x: &[f64], scattered: &mut [f32], y: &mut [f64]) {
            REG item: u32, index: u32, words: u32x4, single: f32, wide: f64x16
            MAD item, GID.z, RANGE.y, GID.y
            MAD item, item, RANGE.x, GID.x
            LOAD(places) words, item
            LOAD(singles) single, item
            LOAD(x) wide, item
            MOV R0.w, wide[0]
            REM index, words.z, 8
            MAD index, item, 8, index
            MOV R0.w, wide[11]
            MOV wide[10], R0.w
            BARRIER
            STORE(scattered) index, single
            MUL index, item, 17
            STORE(y) index, wide
        }
    }
    on_every_device(|device| {
        if !crate::support::has_f64(device) {
            return Ok(());
        }
        let (x, mut y) = (device.upload(&Vec::from_iter((0..32).map(f64::from)))?, device.zeros(12 * 17)?);
        copy(device, [2, 3, 2], &device.zeros(16)?, &device.zeros(12)?, &x, &mut device.zeros(96)?, &mut y)?;
        for (item, lanes) in (0..).zip(y.to_vec()?.chunks(17)) {
            let expected = (0..16).map(|lane| f64::from(item + if lane == 10 { 11 } else { lane }));
            assert_eq!(lanes[..16], Vec::from_iter(expected));
        }
        Ok(())
    });
}
