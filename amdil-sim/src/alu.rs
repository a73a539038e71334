//! What each instruction computes, in Rust's own arithmetic, on one lane of many work-items.

use amdil_core::table::{AtomicOp, CarryOp, Op};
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

/// Runs `op` on sources of type `from`. The caller makes `DOT` of `MUL` and `ADD`, and `DOT4` by [`byte_products`].
pub fn apply(op: Op, from: Scalar, to: Scalar, rows: Rows) {
    if from.is_half() && !op.only_moves() {
        return on_halves(op, from, rows);
    }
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
        Op::Dot | Op::Dot4 => unreachable!("the caller makes `{}`", op.row().mnemonic),
        Op::And => rows.two(|a: u64, b| a & b),
        Op::Or => rows.two(|a: u64, b| a | b),
        Op::Xor => rows.two(|a: u64, b| a ^ b),
        Op::Not if from == Scalar::Bool => rows.one(|a: bool| !a),
        Op::Not => integer!(one |a: T| !a),
        Op::Shl => integer!(two |a: T, count| a.wrapping_shl(count.to_row() as u32)),
        Op::Shr => integer!(two |a: T, count| a.wrapping_shr(count.to_row() as u32)),
        Op::Rotl => integer!(two |a: T, count| a.rotate_left(count.to_row() as u32)),
        Op::Rotr => integer!(two |a: T, count| a.rotate_right(count.to_row() as u32)),
        Op::Ctz => integer!(one T::trailing_zeros),
        Op::Bswap => integer!(one T::swap_bytes),
        Op::Permute => rows.three(permute),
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
        Op::Tanh => float!(one T::tanh),
        Op::FastDiv => rows.two(|a, b| flush(flush(a) * flush(flush(b).recip()))),
        Op::FastSqrt => rows.one(|a| flush(a).sqrt()),
        Op::FastRcp => rows.one(|a| flush(flush(a).recip())),
        Op::FastRsqrt => rows.one(|a| flush(a).sqrt().recip()),
        Op::FastExp2 => rows.one(|a: f32| flush(a.exp2())),
        Op::FastLog2 => rows.one(|a| flush(a).log2()),
        Op::FastTanh => rows.one(|a| flush(a).tanh()),
    }
}

fn flush(value: f32) -> f32 {
    if value.is_subnormal() { 0f32.copysign(value) } else { value }
}

fn permute(a: u32, b: u32, selector: u32) -> u32 {
    let bytes = (u64::from(b) << 32 | u64::from(a)).to_le_bytes();
    u32::from_le_bytes([0, 4, 8, 12].map(|shift| bytes[(selector >> shift) as usize % 8]))
}

/// `DOT4`, whose first two sources have these types.
pub fn byte_products(types: [Scalar; 2], rows: Rows) {
    let bytes = |word: u32, scalar: Scalar| {
        word.to_le_bytes().map(|byte| if scalar.is_signed() { i32::from(byte.cast_signed()) } else { byte.into() })
    };
    rows.three(|a: u32, b, c| {
        let products = bytes(a, types[0]).into_iter().zip(bytes(b, types[1])).map(|(a, b)| a * b);
        c.wrapping_add_signed(products.sum())
    });
}

/// Arithmetic on 16-bit floats. An `f64` holds their products exactly, and their sums near enough to round again.
fn on_halves(op: Op, scalar: Scalar, rows: Rows) {
    for (position, result) in rows.results.iter_mut().enumerate() {
        let [a, b, c] = rows.sources.map(|row| row.get(position).map_or(0.0, |&bits| scalar.float(bits)));
        let rounded = |value: f64| scalar.round_float(value);
        *result = match op {
            Op::Add => rounded(a + b),
            Op::Sub => rounded(a - b),
            Op::Mul => rounded(a * b),
            Op::Fma => rounded(sum_to_odd(a * b, c)),
            Op::Min => rounded(if a.is_nan() || b < a { b } else { a }),
            Op::Max => rounded(if a.is_nan() || b > a { b } else { a }),
            Op::Neg => rounded(-a),
            Op::Abs => rounded(a.abs()),
            Op::Eq => (a == b).into(),
            Op::Ne => (a != b).into(),
            Op::Lt => (a < b).into(),
            Op::Le => (a <= b).into(),
            Op::Gt => (a > b).into(),
            Op::Ge => (a >= b).into(),
            _ => unreachable!("`{}` does not work on `{scalar}`", op.row().mnemonic),
        };
    }
}

/// `a + b`, or if that is not exact, its neighbour whose last bit is odd. So it never falls on a tie that the true sum misses.
fn sum_to_odd(a: f64, b: f64) -> f64 {
    let sum = a + b;
    let (larger, smaller) = if a.abs() >= b.abs() { (a, b) } else { (b, a) };
    let lost = smaller - (sum - larger);
    match sum.to_bits() % 2 {
        0 if lost > 0.0 => sum.next_up(),
        0 if lost < 0.0 => sum.next_down(),
        _ => sum,
    }
}

/// The result of an instruction with carries, and its carry out.
pub fn with_carry(op: CarryOp, scalar: Scalar, [a, b, c]: [u64; 3], carry: u64) -> [u64; 2] {
    let [a, b, c, carry, mask] = [a, b, c, carry, scalar.mask()].map(u128::from);
    let whole = match op {
        CarryOp::Add => a + b + carry,
        CarryOp::Sub => a.wrapping_sub(b + carry),
        CarryOp::MadLow => ((a * b) & mask) + c + carry,
        CarryOp::MadHigh => ((a * b) >> scalar.bits()) + c + carry,
    };
    [(whole & mask) as u64, (whole > mask).into()]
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
