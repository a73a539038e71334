//! What each instruction computes, in Rust's own arithmetic, on one lane of many work-items.

use amdil_core::table::{AtomicOp, Op};
use amdil_core::types::Scalar;

/// A number as the bits that a register holds.
trait Bits: Copy {
    fn from_row(bits: u64) -> Self;
    fn to_row(self) -> u64;
}

macro_rules! bits {
    ($($ty:ty: |$bits:ident| $from:expr, |$value:ident| $to:expr;)*) => {$(
        impl Bits for $ty {
            fn from_row($bits: u64) -> Self { $from }
            fn to_row(self) -> u64 { let $value = self; $to }
        }
    )*};
}

bits! {
    u32: |bits| bits as u32, |value| value.into();
    i32: |bits| bits as i32, |value| (value as u32).into();
    u64: |bits| bits, |value| value;
    i64: |bits| bits as i64, |value| value as u64;
    f32: |bits| f32::from_bits(bits as u32), |value| value.to_bits().into();
    f64: |bits| f64::from_bits(bits), |value| value.to_bits();
    bool: |bits| bits != 0, |value| value.into();
}

/// The sources and results of one lane of an instruction, an entry for each work-item.
pub struct Rows<'a> {
    pub sources: [&'a [u64]; 3],
    pub results: &'a mut [u64],
}

impl Rows<'_> {
    fn one<A: Bits, R: Bits>(self, f: impl Fn(A) -> R) {
        for (result, &a) in self.results.iter_mut().zip(self.sources[0]) {
            *result = f(A::from_row(a)).to_row();
        }
    }

    fn two<A: Bits, R: Bits>(self, f: impl Fn(A, A) -> R) {
        for ((result, &a), &b) in self.results.iter_mut().zip(self.sources[0]).zip(self.sources[1]) {
            *result = f(A::from_row(a), A::from_row(b)).to_row();
        }
    }

    fn three<A: Bits>(self, f: impl Fn(A, A, A) -> A) {
        let [a, b, c] = self.sources;
        for (((result, &a), &b), &c) in self.results.iter_mut().zip(a).zip(b).zip(c) {
            *result = f(A::from_row(a), A::from_row(b), A::from_row(c)).to_row();
        }
    }
}

/// Runs `op` on sources of type `from`. `DOT` is not lane-wise, so the caller makes it of `MUL` and `ADD`.
pub fn apply(op: Op, from: Scalar, to: Scalar, rows: Rows) {
    macro_rules! integer {
        ($method:ident $f:expr) => {
            match from {
                Scalar::U32 => {
                    type T = u32;
                    rows.$method($f)
                }
                Scalar::I32 => {
                    type T = i32;
                    rows.$method($f)
                }
                Scalar::I64 => {
                    type T = i64;
                    rows.$method($f)
                }
                _ => {
                    type T = u64;
                    rows.$method($f)
                }
            }
        };
    }
    macro_rules! float {
        ($method:ident $f:expr) => {
            if from == Scalar::F32 {
                type T = f32;
                rows.$method($f)
            } else {
                type T = f64;
                rows.$method($f)
            }
        };
    }
    macro_rules! number {
        ($method:ident $both:expr) => { number!($method $both, $both) };
        ($method:ident $integer:expr, $float:expr) => {
            if from.is_float() { float!($method $float) } else { integer!($method $integer) }
        };
    }
    match op {
        Op::Mov => rows.one(|a: u64| a),
        Op::Bitcast => rows.one(|a: u64| a & to.mask()),
        Op::Cvt => rows.one(|a: u64| convert(a, from, to)),
        Op::Select => rows.three(|condition: u64, a, b| if condition != 0 { a } else { b }),
        Op::Add => number!(two T::wrapping_add, |a: T, b| a + b),
        Op::Sub => number!(two T::wrapping_sub, |a: T, b| a - b),
        Op::Mul => number!(two T::wrapping_mul, |a: T, b| a * b),
        Op::Div => number!(two |a: T, b| if b == 0 { !0 } else { a.wrapping_div(b) }, |a: T, b| a / b),
        Op::Rem => number!(two |a: T, b| if b == 0 { a } else { a.wrapping_rem(b) }, |a: T, b| a % b),
        Op::Min => number!(two T::min, |a: T, b| if a.is_nan() || b < a { b } else { a }),
        Op::Max => number!(two T::max, |a: T, b| if a.is_nan() || b > a { b } else { a }),
        Op::Neg => number!(one T::wrapping_neg, |a: T| -a),
        Op::Abs => number!(one |a: T| if from.is_signed() { a.max(a.wrapping_neg()) } else { a }, T::abs),
        Op::MulHi => integer!(two |a: T, b| (i128::from(a).wrapping_mul(b.into()) >> T::BITS) as T),
        Op::Mad => number!(three |a: T, b, c| a.wrapping_mul(b).wrapping_add(c), |a: T, b, c| a * b + c),
        Op::Fma => number!(three |a: T, b, c| a.wrapping_mul(b).wrapping_add(c), T::mul_add),
        Op::Dot => unreachable!("`DOT` is not lane-wise"),
        Op::And => rows.two(|a: u64, b| a & b),
        Op::Or => rows.two(|a: u64, b| a | b),
        Op::Xor => rows.two(|a: u64, b| a ^ b),
        Op::Not if from == Scalar::Bool => rows.one(|a: bool| !a),
        Op::Not => integer!(one |a: T| !a),
        Op::Shl => integer!(two |a: T, count| a.wrapping_shl(count.to_row() as u32)),
        Op::Shr => integer!(two |a: T, count| a.wrapping_shr(count.to_row() as u32)),
        Op::Rotl => integer!(two |a: T, count| a.rotate_left(count.to_row() as u32)),
        Op::Popcnt => integer!(one T::count_ones),
        Op::Clz => integer!(one T::leading_zeros),
        Op::Brev => integer!(one T::reverse_bits),
        Op::Eq => number!(two |a: T, b| a == b),
        Op::Ne => number!(two |a: T, b| a != b),
        Op::Lt => number!(two |a: T, b| a < b),
        Op::Le => number!(two |a: T, b| a <= b),
        Op::Gt => number!(two |a: T, b| a > b),
        Op::Ge => number!(two |a: T, b| a >= b),
        Op::Sqrt => float!(one T::sqrt),
        Op::Rcp => float!(one T::recip),
        Op::Rsqrt => float!(one |a: T| a.sqrt().recip()),
        Op::Floor => float!(one T::floor),
        Op::Ceil => float!(one T::ceil),
        Op::Trunc => float!(one T::trunc),
        Op::Round => float!(one T::round_ties_even),
        Op::Exp2 => float!(one T::exp2),
        Op::Log2 => float!(one T::log2),
        Op::Exp => float!(one T::exp),
        Op::Log => float!(one T::ln),
        Op::Sin => float!(one T::sin),
        Op::Cos => float!(one T::cos),
    }
}

fn convert(bits: u64, from: Scalar, to: Scalar) -> u64 {
    let is_whole = |scalar: Scalar| scalar.is_integer() || scalar == Scalar::Bool;
    match (is_whole(from), is_whole(to)) {
        _ if from == to => bits,
        (true, true) => from.integer(bits) as u64 & to.mask(),
        (true, false) => to.round_integer(from.integer(bits)),
        (false, true) => (from.float(bits) as i128).clamp(to.range().0, to.range().1) as u64 & to.mask(),
        (false, false) => to.round_float(from.float(bits)),
    }
}

/// What an element holding `old` holds after `op` with `values`.
pub fn atomic(op: AtomicOp, scalar: Scalar, old: u64, [value, new]: [u64; 2]) -> u64 {
    let is_less = scalar.integer(value) < scalar.integer(old);
    match op {
        AtomicOp::Add if scalar == Scalar::F32 => (f32::from_row(old) + f32::from_row(value)).to_row(),
        AtomicOp::Add if scalar == Scalar::F64 => (f64::from_row(old) + f64::from_row(value)).to_row(),
        AtomicOp::Add => old.wrapping_add(value),
        AtomicOp::Min => {
            if is_less {
                value
            } else {
                old
            }
        }
        AtomicOp::Max => {
            if is_less {
                old
            } else {
                value
            }
        }
        AtomicOp::And => old & value,
        AtomicOp::Or => old | value,
        AtomicOp::Xor => old ^ value,
        AtomicOp::Xchg => value,
        AtomicOp::Cas => {
            if old == value {
                new
            } else {
                old
            }
        }
    }
}
