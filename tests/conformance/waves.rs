//! Wave instructions, against the documented order of their sums.

use amdil::kernel;

use crate::support::{has_f64, on_every_device};

fn butterfly<T: Copy>(wave: &[T], op: impl Fn(T, T) -> T) -> Vec<T> {
    let round =
        |values: Vec<T>, distance: usize| (0..32).map(|lane| op(values[lane], values[lane ^ distance])).collect();
    [16, 8, 4, 2, 1].into_iter().fold(wave.to_vec(), round)
}

fn scan<T: Copy>(wave: &[T], op: impl Fn(T, T) -> T) -> Vec<T> {
    let round = |values: Vec<T>, distance: usize| {
        (0..32)
            .map(|lane| if lane < distance { values[lane] } else { op(values[lane], values[lane - distance]) })
            .collect()
    };
    [1, 2, 4, 8, 16].into_iter().fold(wave.to_vec(), round)
}

kernel! {
    // Waves run across the rows of a group.
    #[group(16, 4)]
    fn folds<T in [f32, f64, i32, u64]>(x: &[T], out: &mut [[T; 4]]) {
        MAD R0.x, GID.y, 16, GID.x
        LOAD(x) R1.x, R0.x
        WAVE_ADD R2.x, R1.x
        WAVE_MIN R2.y, R1.x
        WAVE_MAX R2.z, R1.x
        WAVE_SCAN R1.x, R1.x
        MOV R2.w, R1.x
        STORE(out) R0.x, R2
    }
}

macro_rules! check_folds {
    ($ty:ty, $value:expr, $add:expr) => {{
        let x: Vec<$ty> = (0..128u64).map(|i| $value(fastrand::Rng::with_seed(i).i64(..))).collect();
        let results = |wave: &[$ty]| {
            let all =
                [butterfly(wave, $add), butterfly(wave, <$ty>::min), butterfly(wave, <$ty>::max), scan(wave, $add)];
            (0..32).map(move |lane| all.each_ref().map(|results| results[lane]))
        };
        let expected: Vec<_> = x.chunks(32).flat_map(results).collect();
        on_every_device(|device| {
            let mut out = device.zeros(128)?;
            if stringify!($ty) == "f64" && !has_f64(device) {
                return Ok(());
            }
            folds::<$ty>(device, [16, 8], &device.upload(&x)?, &mut out)?;
            assert_eq!(out.to_vec()?, expected);
            Ok(())
        });
    }};
}

#[test]
fn sums_have_one_order_everywhere() {
    check_folds!(f32, |bits| bits as f32 / 3e15, |a, b| a + b);
    check_folds!(f64, |bits| bits as f64 / 3e15, |a, b| a + b);
    check_folds!(i32, |bits| bits as i32, i32::wrapping_add);
    check_folds!(u64, |bits| bits as u64, u64::wrapping_add);
}

#[test]
fn a_shuffle_moves_any_type_and_wraps_its_lane() {
    kernel! {
        fn shuffles(out: &mut [u32x4]) {
            REG wide: u64, half: f16, flag: bool, lane: i32
            CVT.i32 lane, LANE
            MUL lane, lane, -3
            VECMUL R0.xy, GID.x, [1, 10]
            WAVE_SHUFFLE R0.xy, R0.yx, lane
            CVT.u64 wide, GID.x
            SHL wide, wide, 30
            WAVE_SHUFFLE wide, wide, 37
            SHR wide, wide, 30
            CVT.u32 R0.z, wide
            CVT.f32 R1.x, GID.x
            CVT.f16 half, R1.x
            WAVE_SHUFFLE half, half, lane
            CVT.f32 R1.x, half
            LT flag, LANE, 16
            WAVE_SHUFFLE flag, flag, lane
            SELECT R1.x, flag, R1.x, 0.0
            CVT.u32 R0.w, R1.x
            STORE(out) GID.x, R0
        }
    }
    let expected = |item: u32| {
        let (first, lane) = (item & !31, item.wrapping_mul(29) % 32);
        [10 * (first + lane), first + lane, first + 5, if lane < 16 { first + lane } else { 0 }]
    };
    on_every_device(|device| {
        let mut out = device.zeros(128)?;
        shuffles(device, 128, &mut out)?;
        assert_eq!(out.to_vec()?, (0..128).map(expected).collect::<Vec<_>>());
        Ok(())
    });
}

#[test]
fn votes_see_their_own_wave_also_in_a_loop() {
    kernel! {
        #[group(96)]
        fn votes(rounds: u32, masks: &[u32], out: &mut [u32x4]) {
            FOR round IN 0..rounds {
                ADD R0.x, round, WAVE
                LOAD(masks) R0.x, R0.x
                SHR R0.x, R0.x, LANE
                AND R0.x, R0.x, 1
                EQ R0.x, R0.x, 1
                WAVE_BALLOT R1.x, R0.x
                WAVE_ANY R2.x, R0.x
                WAVE_ALL R2.y, R0.x
                VECSELECT R1.yz, R2.xy, 1, 0
                MOV R1.w, round
                MAD R0.x, round, 96, LID.x
                STORE(out) R0.x, R1
            }
        }
    }
    let masks = [0, u32::MAX, 1 << 31, 0x1234_5678, u32::MAX - 1];
    let expected = |at: usize| {
        let mask = masks[at / 96 + at % 96 / 32];
        [mask, u32::from(mask != 0), u32::from(mask == u32::MAX), at as u32 / 96]
    };
    on_every_device(|device| {
        let mut out = device.zeros(3 * 96)?;
        votes(device, 96, 3, &device.upload(&masks)?, &mut out)?;
        assert_eq!(out.to_vec()?, (0..3 * 96).map(expected).collect::<Vec<_>>());
        Ok(())
    });
}
