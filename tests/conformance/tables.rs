//! Constant tables, and the methods that fill them.

use std::f64::consts::{E, PI};

use amdil::{FaultKind, bf16, f16, kernel};

use crate::support::{fault, on_all_but_catalyst, on_every_device};

const LOADS: &str = "a `LOAD` from a table";

#[test]
fn methods_follow_rust() {
    kernel! {
        pub CONST WHOLE: [i64; 10] = [
            3.pow(4), 100.ilog2(), 7.div_ceil(2), (-7).rem_euclid(3), 5.min(9).max(6),
            33.next_power_of_two(), 6u32.reverse_bits() as i64, 0xf0u32.count_ones() as i64, (-128i8).abs_diff(127) as i64, 1.5f32.to_bits() as i64,
        ]
        pub CONST FLOAT: [f64; 7] = [2.0.sqrt(), (PI / 6.0).sin(), E.ln(), 2.0.powf(0.5), 1.0.atan2(1.0), (-2.5).abs(), 3.0.powi(-2)]
        fn picks(out: &mut [i64]) {
            UNROLL i IN 0..10 { STORE(out) i, WHOLE[i] }
        }
    }
    assert_eq!(WHOLE, [81, 6, 4, 2, 6, 64, 0x6000_0000, 4, 255, 0x3fc0_0000]);
    let expected = [2f64.sqrt(), (PI / 6.0).sin(), E.ln(), 2f64.sqrt(), PI / 4.0, 2.5, 1.0 / 9.0];
    assert!(FLOAT.iter().zip(expected).all(|(found, expected)| (found - expected).abs() < 1e-15), "{FLOAT:?}");
    on_every_device(|device| {
        let mut out = device.zeros(10)?;
        picks(device, 1, &mut out)?;
        assert_eq!(out.to_vec()?, WHOLE);
        Ok(())
    });
}

#[test]
fn every_float_knows_its_limits() {
    kernel! {
        pub CONST DOUBLE: [f64; 4] = [f64::MIN, f64::MAX, f64::EPSILON, f64::MIN_POSITIVE]
        pub CONST SINGLE: [f32; 4] = [f32::MIN, f32::MAX, f32::EPSILON, f32::MIN_POSITIVE]
        pub CONST HALF: [f16; 5] = [f16::MIN, f16::MAX, f16::EPSILON, f16::MIN_POSITIVE, f16::NEG_INFINITY]
        pub CONST BRAIN: [bf16; 5] = [bf16::MIN, bf16::MAX, bf16::EPSILON, bf16::MIN_POSITIVE, bf16::INFINITY]
        pub CONST QUARTER: [f64; 3] = [f8e4m3::MAX as f64, f8e5m2::MIN as f64, f8e4m3::MIN_POSITIVE as f64]
    }
    assert_eq!(DOUBLE, [f64::MIN, f64::MAX, f64::EPSILON, f64::MIN_POSITIVE]);
    assert_eq!(SINGLE, [f32::MIN, f32::MAX, f32::EPSILON, f32::MIN_POSITIVE]);
    assert_eq!(HALF, [f16::MIN, f16::MAX, f16::EPSILON, f16::MIN_POSITIVE, f16::NEG_INFINITY]);
    assert_eq!(BRAIN, [bf16::MIN, bf16::MAX, bf16::EPSILON, bf16::MIN_POSITIVE, bf16::INFINITY]);
    assert_eq!(QUARTER, [448.0, -57344.0, 1.0 / 64.0]);
}

#[test]
fn a_table_is_read_at_run_time() {
    kernel! {
        pub CONST TURN: [f32x2; 512] = |i| [(i as f64 * PI / 256.0).cos(), (i as f64 * PI / 256.0).sin()]
        CONST BYTES: [i8; 200] = |i| i - 100
        CONST HALVES: [f16; 3] = [0.5, -2.0, 65504.0]
        CONST LONGS: [u64; 70] = [1 << 40; 70]
        DEF parity(d, n) {
            CONST IS_ODD: [bool; 4] = |i| i % 2 == 1
            AND R0.x, n, 3
            LOAD(IS_ODD) d, R0.x
        }
        fn reads(turns: &mut [f32x4], bytes: &mut [i32], halves: &mut [f16], longs: &mut [u64]) {
            MUL R0.x, GID.x, 7
            LOAD(TURN) R1, R0.x
            STORE(turns) GID.x, R1
            LOAD(BYTES) R1.x, GID.x + 90
            parity(R1.y, GID.x)
            SELECT R1.x, R1.y, R1.x, -R1.x
            STORE(bytes) GID.x, R1.x
            LOAD.clip(HALVES) R1.x, GID.x
            STORE(halves) GID.x, R1.x
            LOAD(LONGS) R1.x, GID.x
            STORE(longs) GID.x, R1.x
        }
    }
    let angle = |i: usize| i as f64 * PI / 256.0;
    assert!(
        (0..512).all(|i| (f64::from(TURN[i][0]) - angle(i).cos()).hypot(f64::from(TURN[i][1]) - angle(i).sin()) < 5e-8)
    );
    on_all_but_catalyst(LOADS, |device| {
        let (mut turns, mut bytes) = (device.zeros(70)?, device.zeros(70)?);
        let (mut halves, mut longs) = (device.zeros(70)?, device.zeros(70)?);
        reads(device, 70, &mut turns, &mut bytes, &mut halves, &mut longs)?;
        let pairs: Vec<_> = (0..70).flat_map(|i| [TURN[7 * i], TURN[7 * i + 1]]).collect();
        assert_eq!(turns.view::<[f32; 2]>()?.to_vec()?, pairs);
        assert_eq!(bytes.to_vec()?, (-10..60).map(|i| if i % 2 != 0 { i } else { -i }).collect::<Vec<_>>());
        assert_eq!(halves.to_vec()?[..4], [0.5, -2.0, 65504.0, 0.0].map(f16::from_f32));
        assert_eq!(longs.to_vec()?, [1 << 40; 70]);
        Ok(())
    });
}

#[test]
fn a_read_past_a_table_is_a_fault() {
    kernel! {
        CONST PRIMES: [u32; 5] = [2, 3, 5, 7, 11]
        fn prime(n: i32, out: &mut [u32]) {
            LOAD(PRIMES) R0.x, n
            STORE(out) 0, R0.x
        }
    }
    on_all_but_catalyst(LOADS, |device| {
        let mut out = device.zeros(1)?;
        for n in [5, -1] {
            prime(device, 1, 4, &mut out)?;
            assert_eq!(out.to_vec()?, [11]);
            prime(device, 1, n, &mut out)?;
            let FaultKind::OutOfRange { slot, index, len, .. } = fault(device).kind else { panic!("another fault") };
            assert_eq!((slot.as_str(), index, len, out.to_vec()?), ("PRIMES", Some(n.into()), 5, vec![0]));
        }
        Ok(())
    });
}
