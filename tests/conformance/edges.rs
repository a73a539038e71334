//! The values at which instructions go wrong.

use amdil::{bf16, f16};
use amdil_core::types::Scalar;

/// The few that are also tried as literals, in every pair.
pub fn extremes(scalar: Scalar) -> Vec<u64> {
    match scalar {
        Scalar::Bool => vec![0, 1],
        _ if scalar.is_integer() => {
            [0, 1, -1, scalar.range().0, scalar.range().1].map(|value| value as u64 & scalar.mask()).into()
        }
        Scalar::F16 | Scalar::Bf16 => floats(scalar, &[0.0, -1.0, 2.5, 65504.0]),
        Scalar::F8e4m3 | Scalar::F8e5m2 => vec![0x00, 0xb8, 0x42, 0x7b],
        _ => floats(scalar, &[-0.0, -1.0, 2.5, 4294967296.0, f64::INFINITY, f64::NAN]),
    }
}

fn floats(scalar: Scalar, values: &[f64]) -> Vec<u64> {
    let bits = |&value: &f64| match scalar {
        Scalar::F16 => f16::from_f64(value).to_bits().into(),
        Scalar::Bf16 => bf16::from_f64(value).to_bits().into(),
        Scalar::F32 => (value as f32).to_bits().into(),
        _ => value.to_bits(),
    };
    values.iter().map(bits).collect()
}

/// The extremes, the values that are special to some instruction, and a few of no note.
pub fn values(scalar: Scalar) -> Vec<u64> {
    let mut values = extremes(scalar);
    let mut random = fastrand::Rng::with_seed(scalar as u64);
    if scalar.is_integer() {
        // Shift counts; then ties and near ties for f32, f16 and bf16, which two roundings get wrong.
        let special = [
            2,
            7,
            -7,
            31,
            32,
            33,
            63,
            64,
            255,
            2049,
            65520,
            (1 << 24) + 1,
            (257 << 22) + 1,
            -(257 << 22) - 1,
            (257 << 54) + 1,
        ];
        values.extend(special.map(|value: i128| value as u64 & scalar.mask()));
        values.push(scalar.mask() / 2 + 1);
    } else if scalar.is_quarter() {
        values.extend([0x01, 0x03, 0x04, 0x07, 0x08, 0x80, 0x7c, 0x7e, 0xfe, 0x7f]);
    } else if scalar != Scalar::Bool {
        let two = |power| 2f64.powi(power);
        let near_ties = [
            1.0 + two(-11),
            1.0 + two(-11) + two(-40),
            -1.0 - two(-8) - two(-40),
            1.0 + 3.0 * two(-8),
            two(-25),
            1.5 * two(-24),
            1.0 + two(-4) + two(-40),
            1.0 + two(-3),
            two(-10),
            464.0,
        ];
        let whole = [two(31), -two(31) - 256.0, two(63), -two(63), two(64), 65520.0, 1e30, -1e300];
        let ordinary =
            [0.0, 1.0, 0.5, -0.5, 1.5, -2.5, 3.0, 0.1, 0.999, 1.001, 10.0, -87.5, 88.5, -140.25, 700.0, -1050.5];
        values.extend(floats(scalar, &[&near_ties[..], &whole, &ordinary, &[f64::NEG_INFINITY, f64::NAN]].concat()));
        let infinity = floats(scalar, &[f64::INFINITY])[0];
        // The least subnormal, the least normal and its neighbour below, the greatest, and a signalling NaN.
        let least_normal = 1 << infinity.trailing_zeros();
        values.extend([1, least_normal - 1, least_normal, infinity - 1, infinity, infinity + 1]);
    }
    if scalar != Scalar::Bool {
        values.extend((0..4).map(|_| random.u64(..) & scalar.mask()));
    }
    values
}

/// `bits` as a kernel writes a constant of type `scalar`.
pub fn literal(scalar: Scalar, bits: u64) -> String {
    match scalar.show(bits).as_str() {
        "NaN" => format!("{scalar}::NAN"),
        "inf" => format!("{scalar}::INFINITY"),
        text if scalar == Scalar::Bool => text.into(),
        text => format!("{text}{scalar}"),
    }
}
