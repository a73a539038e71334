//! What each instruction must give, in plain Rust. It shares no code with the simulator.

use std::cmp::Ordering;

use amdil::{Limits, bf16, f16};
use amdil_core::table::Op;
use amdil_core::types::Scalar;

use crate::support::column::Bits;

#[derive(Debug)]
pub enum Expected {
    /// One of these, any NaN standing for another.
    OneOf(Vec<u64>),
    /// The true value, and how far from it the result may be.
    Near(f64, f64),
}

fn exactly(value: impl Bits) -> Expected {
    Expected::OneOf(vec![value.bits()])
}

fn as_f64(scalar: Scalar, bits: u64) -> Option<f64> {
    match scalar {
        Scalar::F16 => Some(f16::of(bits).into()),
        Scalar::Bf16 => Some(bf16::of(bits).into()),
        Scalar::F8e5m2 => Some(f16::of(bits << 8).into()),
        Scalar::F8e4m3 if bits & 0x7f == 0x7f => Some(f64::NAN),
        // Its fields fit in those of an `f16`, whose bias is 8 more.
        Scalar::F8e4m3 => Some(f64::from(f16::of((bits & 0x80) << 8 | (bits & 0x7f) << 7)) * 256.0),
        Scalar::F32 => Some(f32::of(bits).into()),
        Scalar::F64 => Some(f64::of(bits)),
        _ => None,
    }
}

impl Expected {
    pub fn admits(&self, scalar: Scalar, bits: u64) -> bool {
        let is_nan = |bits| as_f64(scalar, bits).is_some_and(f64::is_nan);
        match (self, as_f64(scalar, bits)) {
            (Expected::OneOf(all), _) => all.iter().any(|&one| one == bits || (is_nan(one) && is_nan(bits))),
            (&Expected::Near(truth, slack), Some(found)) => {
                let rounded = if scalar == Scalar::F32 { f64::from(truth as f32) } else { truth };
                found == rounded
                    || (found.is_nan() && truth.is_nan())
                    || (truth.is_finite() && (found - truth).abs() <= slack)
            }
            (Expected::Near(..), None) => false,
        }
    }

    /// Whether a device with these limits is excused, as its `Limits` say, for want of subnormals.
    pub fn is_excused(&self, limits: &Limits, (from, sources): (Scalar, [u64; 3]), to: Scalar) -> bool {
        let is_tiny = |scalar, &bits: &u64| match scalar {
            Scalar::F32 => !limits.has_f32_subnormals && f32::of(bits).is_subnormal(),
            Scalar::Bf16 => !limits.has_f32_subnormals && f32::from(bf16::of(bits)).is_subnormal(),
            Scalar::F64 => !limits.has_f64_subnormals && f64::of(bits).is_subnormal(),
            _ => false,
        };
        // The least normal `bf16` may be what a subnormal `f32` rounds to.
        let was_tiny = |&bits: &u64| to == Scalar::Bf16 && bits & 0x7fff == 0x80 && !limits.has_f32_subnormals;
        let result_is_tiny = match self {
            Expected::OneOf(all) => all.iter().any(|bits| is_tiny(to, bits) || was_tiny(bits)),
            Expected::Near(truth, _) => is_tiny(to, &to.round_float(*truth)),
        };
        result_is_tiny || sources.iter().any(|bits| is_tiny(from, bits))
    }
}

/// The small float nearest to a value, found by search. `excess(x)` has the sign of the value's magnitude less `x`.
fn nearest_small(to: Scalar, is_negative: bool, excess: impl Fn(f64) -> Ordering) -> Expected {
    // The bits at which results stop. For rounding, an infinity stands at the next power of two.
    let (last, last_value) = match to {
        Scalar::F16 => (0x7c00, 65536.0),
        Scalar::Bf16 => (0x7f80, 2f64.powi(128)),
        Scalar::F8e4m3 => (0x7e, 448.0),
        _ => (0x7b, 57344.0),
    };
    let value = |bits: u64| if bits == last { last_value } else { as_f64(to, bits).unwrap() };
    let (mut low, mut high) = (0, last);
    while high - low > 1 {
        let middle = (low + high) / 2;
        if excess(value(middle)).is_lt() { high = middle } else { low = middle }
    }
    let tie = if low % 2 == 0 { Ordering::Less } else { Ordering::Greater };
    let magnitude = if excess((value(low) + value(high)) / 2.0).then(tie).is_lt() { low } else { high };
    exactly(magnitude | u64::from(is_negative) << (to.bits() - 1))
}

/// The small float nearest to the exact sum of `x` and `y`.
fn nearest_sum(to: Scalar, x: f64, y: f64) -> Expected {
    let sum = x + y;
    if sum.is_nan() {
        return exactly(to.mask() >> 1);
    }
    // What the `f64` sum has lost, by Knuth's method, with the sign that makes it add to the magnitude.
    let y_part = sum - x;
    let lost = ((x - (sum - y_part)) + (y - y_part)) * sum.signum();
    let beyond = lost.partial_cmp(&0.0).unwrap_or(Ordering::Equal);
    nearest_small(to, sum.is_sign_negative(), |bound| sum.abs().total_cmp(&bound).then(beyond))
}

macro_rules! cast {
    ($value:expr, $to:expr, $half:expr) => {
        match $to {
            Scalar::U32 => exactly($value as u32),
            Scalar::I32 => exactly($value as i32),
            Scalar::U64 => exactly($value as u64),
            Scalar::I64 => exactly($value as i64),
            Scalar::F32 => exactly($value as f32),
            Scalar::F64 => exactly($value as f64),
            _ => $half,
        }
    };
}

fn convert(from: Scalar, to: Scalar, bits: u64) -> Expected {
    let whole = |value: i128| {
        let excess = |x: f64| value.unsigned_abs().cmp(&(x as u128)).then(0.0f64.total_cmp(&x.fract()));
        cast!(value, to, nearest_small(to, value < 0, excess))
    };
    match (from, as_f64(from, bits)) {
        _ if from == to => exactly(bits),
        (_, Some(value)) => cast!(value, to, nearest_sum(to, value, -0.0)),
        (Scalar::I32, _) => whole(i32::of(bits).into()),
        (Scalar::I64, _) => whole(i64::of(bits).into()),
        _ => whole(bits.into()),
    }
}

macro_rules! compare {
    ($op:expr, $a:expr, $b:expr) => {
        match $op {
            Op::Eq => exactly($a == $b),
            Op::Ne => exactly($a != $b),
            Op::Lt => exactly($a < $b),
            Op::Le => exactly($a <= $b),
            Op::Gt => exactly($a > $b),
            Op::Ge => exactly($a >= $b),
            other => panic!("the table gives {other:?} a type that has no expected result here"),
        }
    };
}

macro_rules! integers {
    ($($name:ident: $ty:ty, $wide:ty;)*) => {$(
        fn $name(op: Op, sources: [u64; 3]) -> Expected {
            let ([a, b, c], count) = (sources.map(<$ty>::of), (sources[1] % u64::from(<$ty>::BITS)) as u32);
            exactly(match op {
                Op::Add => a.wrapping_add(b),
                Op::Sub => a.wrapping_sub(b),
                Op::Mul => a.wrapping_mul(b),
                Op::Div => a.checked_div(b).unwrap_or(if b == 0 { !0 } else { <$ty>::MIN }),
                Op::Rem => a.checked_rem(b).unwrap_or(if b == 0 { a } else { 0 }),
                Op::Min => a.min(b),
                Op::Max => a.max(b),
                Op::Neg => a.wrapping_neg(),
                Op::Abs => a.abs_diff(0) as $ty,
                Op::MulHi => ((a as $wide * b as $wide) >> <$ty>::BITS) as $ty,
                Op::Mad | Op::Fma => (a as $wide * b as $wide + c as $wide) as $ty,
                Op::And => a & b,
                Op::Or => a | b,
                Op::Xor => a ^ b,
                Op::Not => !a,
                Op::Shl => a << count,
                Op::Shr => a >> count,
                Op::Rotl => a.rotate_left(count),
                Op::Popcnt => a.count_ones() as $ty,
                Op::Clz => a.leading_zeros() as $ty,
                Op::Rotr => a.rotate_right(count),
                Op::Ctz => a.trailing_zeros() as $ty,
                Op::Brev => a.reverse_bits(),
                Op::Bswap => a.swap_bytes(),
                _ => return compare!(op, a, b),
            })
        }
    )*};
}

integers! {
    on_u32: u32, u64;
    on_i32: i32, i64;
    on_u64: u64, u128;
    on_i64: i64, i128;
}

macro_rules! floats {
    ($($name:ident: $ty:ty;)*) => {$(
        fn $name(op: Op, sources: [u64; 3], is_division_exact: bool) -> Expected {
            let [a, b, c] = sources.map(<$ty>::of);
            let (x, epsilon) = (f64::from(a), f64::from(<$ty>::EPSILON));
            let ulp = |truth: f64| {
                let size = (truth.abs() as $ty).min(<$ty>::MAX.next_down());
                f64::from(size.next_up() - size)
            };
            let within = |ulps: f64, truth: f64| Expected::Near(truth, ulps * ulp(truth));
            let logarithm = |truth: f64| Expected::Near(truth, 4.0 * ulp(truth).max(epsilon));
            let wave = |truth: f64| Expected::Near(truth, 8.0 * epsilon * x.abs().max(1.0));
            exactly(match op {
                Op::Add => a + b,
                Op::Sub => a - b,
                Op::Mul => a * b,
                Op::Div if !is_division_exact => return within(3.0, x / f64::from(b)),
                Op::Sqrt if !is_division_exact => return within(3.0, x.sqrt()),
                Op::Div => a / b,
                Op::Sqrt => a.sqrt(),
                Op::Rem => a % b,
                Op::Min | Op::Max if a == b => return Expected::OneOf(sources[..2].into()),
                Op::Min | Op::Max if a.is_nan() || b.is_nan() => if a.is_nan() { b } else { a },
                Op::Min => a.min(b),
                Op::Max => a.max(b),
                Op::Neg => -a,
                Op::Abs => a.abs(),
                Op::Mad => return Expected::OneOf(vec![(a * b + c).bits(), a.mul_add(b, c).bits()]),
                Op::Fma => a.mul_add(b, c),
                Op::Floor => a.floor(),
                Op::Ceil => a.ceil(),
                Op::Trunc => a.trunc(),
                Op::Round => a.round_ties_even(),
                Op::Rcp => return within(3.0, 1.0 / x),
                Op::Rsqrt => return within(3.0, 1.0 / x.sqrt()),
                Op::Exp2 => return within(4.0, x.exp2()),
                Op::Exp => return within(4.0 + 2.0 * x.abs().min(1e3), x.exp()),
                Op::Log2 => return logarithm(x.log2()),
                Op::Log => return logarithm(x.ln()),
                Op::Sin => return wave(x.sin()),
                Op::Cos => return wave(x.cos()),
                Op::Tanh => return within(8.0, x.tanh()),
                _ => return compare!(op, a, b),
            })
        }
    )*};
}

floats! {
    on_f32: f32;
    on_f64: f64;
}

/// Products of two such numbers are exact as `f64`s.
fn on_halves(op: Op, scalar: Scalar, sources: [u64; 3]) -> Expected {
    let [a, b, c] = sources.map(|bits| as_f64(scalar, bits).unwrap());
    match op {
        Op::Add => nearest_sum(scalar, a, b),
        Op::Sub => nearest_sum(scalar, a, -b),
        Op::Mul => nearest_sum(scalar, a * b, -0.0),
        Op::Fma => nearest_sum(scalar, a * b, c),
        Op::Neg => exactly(sources[0] ^ 0x8000),
        Op::Abs => exactly(sources[0] & 0x7fff),
        Op::Min | Op::Max if a == b => Expected::OneOf(sources[..2].into()),
        Op::Min | Op::Max if b.is_nan() => exactly(sources[0]),
        Op::Min => exactly(sources[usize::from(a.is_nan() || b < a)]),
        Op::Max => exactly(sources[usize::from(a.is_nan() || b > a)]),
        _ => compare!(op, a, b),
    }
}

/// A `.fast` instruction on `f32`.
fn approximation(op: Op, sources: [u64; 3]) -> Expected {
    let flushed = |value: f32| if value.is_subnormal() { 0f32.copysign(value) } else { value };
    let [a, b, _] = sources.map(|bits| f64::from(flushed(f32::of(bits))));
    let (ulps, truth) = match op {
        Op::FastDiv if b.abs() > 2f64.powi(126) => (4.0, a * 0f64.copysign(b)),
        Op::FastDiv => (4.0, a / b),
        Op::FastSqrt => (3.0, a.sqrt()),
        Op::FastRcp => (3.0, 1.0 / a),
        Op::FastRsqrt => (3.0, 1.0 / a.sqrt()),
        Op::FastExp2 => (4.0, a.exp2()),
        Op::FastLog2 => return on_f32(Op::Log2, [(a as f32).bits(), 0, 0], true),
        _ => return Expected::Near(a.tanh(), (a.tanh().abs() / 1024.0).max(f32::MIN_POSITIVE.into())),
    };
    let size = (truth.abs() as f32).min(f32::MAX.next_down());
    let (slack, least_normal) = (ulps * f64::from(size.next_up() - size), f64::from(f32::MIN_POSITIVE));
    if truth.abs() + slack < least_normal {
        return exactly(0f32.copysign(truth as f32));
    }
    // An answer that is within the bound may itself be a subnormal, and so be flushed.
    let may_be_flushed = truth.abs() - slack < least_normal;
    Expected::Near(truth, if may_be_flushed { truth.abs() } else { slack })
}

/// `DOT4`, whose first two sources have these `types`.
pub fn byte_products(types: [Scalar; 2], [a, b, c]: [u64; 3]) -> Expected {
    let bytes = |scalar: Scalar, bits: u64| {
        u32::of(bits).to_le_bytes().map(|byte| if scalar == Scalar::I32 { i32::from(byte as i8) } else { byte.into() })
    };
    let products = std::iter::zip(bytes(types[0], a), bytes(types[1], b)).map(|(a, b)| a * b);
    exactly(products.fold(i32::of(c), i32::wrapping_add))
}

fn permuted([a, b, selector]: [u64; 3]) -> Expected {
    let bytes = (b << 32 | a).to_le_bytes();
    exactly(u32::from_le_bytes([0, 4, 8, 12].map(|shift| bytes[(selector >> shift) as usize % 8])))
}

/// One lane of `op`, from sources of type `from`.
pub fn expected(op: Op, from: Scalar, to: Scalar, sources: [u64; 3], limits: &Limits) -> Expected {
    let [a, b, c] = sources;
    match (op, from) {
        (Op::Mov, _) => exactly(a),
        (Op::Bitcast, _) => exactly(a & to.mask()),
        (Op::Cvt, _) => convert(from, to, a),
        (Op::Select, _) => exactly(if a != 0 { b } else { c }),
        (Op::Not, Scalar::Bool) => exactly(a == 0),
        (Op::Permute, _) => permuted(sources),
        (_, Scalar::F16 | Scalar::Bf16) => on_halves(op, from, sources),
        (_, Scalar::F32) if op.precise().is_some() => approximation(op, sources),
        (_, Scalar::U32 | Scalar::Bool) => on_u32(op, sources),
        (_, Scalar::I32) => on_i32(op, sources),
        (_, Scalar::U64) => on_u64(op, sources),
        (_, Scalar::I64) => on_i64(op, sources),
        (_, Scalar::F32) => on_f32(op, sources, limits.has_exact_f32_division),
        _ => on_f64(op.precise().unwrap_or(op), sources, true),
    }
}

/// The bits of an instruction that has one right answer.
pub fn result(op: Op, scalar: Scalar, a: u64, b: u64, limits: &Limits) -> u64 {
    match expected(op, scalar, scalar, [a, b, 0], limits) {
        Expected::OneOf(all) => all[0],
        near => panic!("{op:?} is approximate: {near:?}"),
    }
}
