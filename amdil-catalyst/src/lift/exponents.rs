//! IL's instructions that take a float apart or scale it, of which AMD's library makes its powers and its sines.

use amdil_core::emit::Emit;
use amdil_core::ir::{Access, Action, Operand, Space};
use amdil_core::table::Op;
use amdil_core::types::Scalar::{self, *};
use amdil_core::types::Type;

use super::{Lifter, REGISTER, float, word};

/// The first 1,201 bits of 2/π, which are those that the hardware has.
#[rustfmt::skip]
const TWO_OVER_PI: [u64; 19] = [
    0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041, 0xfe5163abdebbc561, 0xb7246e3a424dd2e0,
    0x06492eea09d1921c, 0xfe1deb1cb129a73e, 0xe88235f52ebb4484, 0xe99c7026b45f7e41, 0x3991d639835339f4,
    0x9c845f8bbdf9283b, 0x1ff897ffde05980f, 0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7, 0x4f463f669e5fea2d,
    0x7527bac7ebe5f17b, 0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b0000,
];

/// How a float's bits are divided.
#[derive(Clone, Copy)]
struct Fields {
    fraction_bits: i128,
    /// The exponent's field for the number 1.
    bias: i128,
}

impl Fields {
    fn of(scalar: Scalar) -> Fields {
        if scalar == F64 { Fields { fraction_bits: 52, bias: 1023 } } else { Fields { fraction_bits: 23, bias: 127 } }
    }

    /// The exponent's field for infinity.
    fn all_ones(self) -> i128 {
        2 * self.bias + 1
    }
}

fn bits_of(it: &mut Lifter, value: Operand) -> Operand {
    it.retype(Op::Bitcast, value.ty().scalar.unsigned(), value)
}

/// The field of the exponent of `value`, as an `i32`.
fn exponent_field(it: &mut Lifter, value: Operand) -> Operand {
    let fields = Fields::of(value.ty().scalar);
    let bits = bits_of(it, value);
    let lowered = it.with(Op::Shr, bits, fields.fraction_bits);
    let field = it.with(Op::And, lowered, fields.all_ones());
    it.retype(Op::Cvt, I32, field)
}

/// C's `frexp`: a fraction from 0.5 up to 1 with the sign of `value`, and the power of two that scales it back.
/// A zero, an infinity or a NaN is its own fraction, and has the exponent 0.
pub(super) fn split(it: &mut Lifter, value: Operand) -> [Operand; 2] {
    let (ty, fields) = (value.ty(), Fields::of(value.ty().scalar));
    let integers = Type::new(I32, ty.lanes);
    // A subnormal is first scaled up until it is normal.
    let boost = fields.fraction_bits + 1;
    let field = exponent_field(it, value.clone());
    let is_small = it.with(Op::Eq, field, 0);
    let boosted = it.op(Op::Mul, [value.clone(), float(ty, (1u64 << boost) as f64)]);
    let normal = it.select(is_small, boosted, value.clone());
    let field_of_half = fields.bias - 1;
    let excess =
        it.select(is_small, Operand::splat(integers, field_of_half + boost), Operand::splat(integers, field_of_half));

    let field = exponent_field(it, normal.clone());
    let (is_not_zero, is_finite) =
        (it.with(Op::Ne, field.clone(), 0), it.with(Op::Ne, field.clone(), fields.all_ones()));
    let is_plain = it.op(Op::And, [is_not_zero.into(), is_finite.into()]);
    let exponent = it.op(Op::Sub, [field, excess]);

    let bits = bits_of(it, normal);
    let cleared = it.with(Op::And, bits, !(fields.all_ones() << fields.fraction_bits));
    let fraction = it.with(Op::Or, cleared, field_of_half << fields.fraction_bits);
    let fraction = it.retype(Op::Bitcast, ty.scalar, fraction);
    [it.select(is_plain, fraction, value), it.select(is_plain, exponent, Operand::splat(integers, 0))]
}

/// `dfrexp`, which gives 0, the exponent, and the two words of the fraction.
pub(super) fn both_parts(it: &mut Lifter, s: &[Operand]) -> Operand {
    let ([fraction, exponent], row) = (split(it, s[0].clone()), it.temporary(REGISTER));
    let (fraction, exponent) = (it.unpacked(fraction), it.retype(Op::Bitcast, U32, exponent));
    it.assign(row.lane(0), word(0));
    it.assign(row.lane(1), exponent);
    it.assign(row.part(2..4), fraction);
    row.into()
}

/// C's `ldexp`, rounded once.
///
/// The power of two may be no float itself, so it is applied in two halves. They start from the value's fraction, which
/// the first half cannot take out of the normal range.
pub(super) fn scale(it: &mut Lifter, s: &[Operand]) -> Operand {
    let (scalar, fields) = (s[0].ty().scalar, Fields::of(s[0].ty().scalar));
    let clamped = |it: &mut Lifter, power: Operand, most: i128| {
        let raised = it.with(Op::Max, power, -most);
        it.with(Op::Min, raised, most)
    };
    // Any fraction times 2 to the power of this overflows, and divided by that it vanishes.
    let far = fields.bias + fields.fraction_bits + 2;
    let [mut value, exponent] = split(it, s[0].clone());
    let wanted = clamped(it, s[1].clone(), 2 * far);
    let power = it.op(Op::Add, [exponent, wanted.into()]);
    let power = clamped(it, power.into(), far);
    let first = it.with(Op::Shr, power, 1);
    for half in [first, it.op(Op::Sub, [power.into(), first.into()])] {
        let field = it.with(Op::Add, half, fields.bias);
        let field = it.retype(Op::Cvt, scalar.unsigned(), field);
        let bits = it.with(Op::Shl, field, fields.fraction_bits);
        let factor = it.retype(Op::Bitcast, scalar, bits);
        value = it.op(Op::Mul, [value, factor]).into();
    }
    value
}

/// Whether a float is of a kind whose bit is set in a mask. From bit 0 on those are: a signalling NaN, a quiet one,
/// then infinite, normal, subnormal and zero if negative, and the same four in reverse if positive.
pub(super) fn is_in_class(it: &mut Lifter, s: &[Operand]) -> Operand {
    let (scalar, fields) = (s[0].ty().scalar, Fields::of(s[0].ty().scalar));
    let bits = bits_of(it, s[0].clone());
    let magnitude = it.with(Op::And, bits.clone(), i128::from(scalar.mask() >> 1));
    let infinity = fields.all_ones() << fields.fraction_bits;
    let quiet_nan = infinity | 1 << (fields.fraction_bits - 1);
    let [is_some, is_normal, is_infinite, is_nan, is_quiet] =
        [1, 1 << fields.fraction_bits, infinity, infinity + 1, quiet_nan]
            .map(|least| it.with(Op::Ge, magnitude, least));

    let mut rank = Operand::splat(s[1].ty(), 0);
    for test in [is_some, is_normal, is_infinite] {
        let step = it.retype(Op::Cvt, U32, test);
        rank = it.op(Op::Add, [rank, step]).into();
    }
    let is_negative = it.op(Op::Ne, [bits, magnitude.into()]);
    let (below, above) = (it.op(Op::Sub, [Operand::splat(rank.ty(), 5), rank.clone()]), it.with(Op::Add, rank, 6));
    let (of_number, of_nan) = (it.select(is_negative, below, above), it.retype(Op::Cvt, U32, is_quiet));
    let class = it.select(is_nan, of_nan, of_number);
    let lowered = it.op(Op::Shr, [s[1].clone(), class]);
    let bit = it.with(Op::And, lowered, 1);
    it.with(Op::Ne, bit, 0).into()
}

/// `dtrig_preop angle, part`: 53 bits of 2/π, at their own scale, for reducing a huge angle to a quarter turn.
///
/// Part 0 starts at the first bit that can change the angle's quadrant, and each later part follows on. For the very
/// largest angles the result is 2¹²⁸ times as large, so that it does not vanish.
pub(super) fn part_of_two_over_pi(it: &mut Lifter, s: &[Operand]) -> Operand {
    const DIGITS: i128 = 53;
    const LAST_FIELD_THAT_NEEDS_EVERY_BIT: i128 = 1077;
    const FIRST_SCALED_FIELD: i128 = 1968;
    let field = exponent_field(it, s[0].clone());
    let excess = it.with(Op::Sub, field.clone(), LAST_FIELD_THAT_NEEDS_EVERY_BIT);
    let (excess, part) = (it.with(Op::Max, excess, 0), it.with(Op::And, s[1].clone(), 31));
    let skipped = it.op(Op::Mad, [part.into(), Operand::splat(I32.into(), DIGITS), excess.into()]);

    let table = it
        .two_over_pi
        .unwrap_or_else(|| it.add_slot("TWO_OVER_PI", U64.into(), Space::Table(TWO_OVER_PI.len() as u64)));
    (it.two_over_pi, it.program.slots[table.0].contents) = (Some(table), TWO_OVER_PI.into());
    let (index, pair) = (it.with(Op::Shr, skipped, 6), it.temporary(Type::new(U64, 2)));
    let access = Access { index: Some(index.into()), clip: true, ..it.access(table, None, 2) };
    it.emit(Action::Load { dest: pair, access });
    // A shift counts modulo 64, so the second word moves by 1 and then by the rest.
    let (high, halved) = (it.op(Op::Shl, [pair.lane(0).into(), skipped.into()]), it.with(Op::Shr, pair.lane(1), 1));
    let rest = it.op(Op::Not, [skipped.into()]);
    let low = it.op(Op::Shr, [halved.into(), rest.into()]);
    let window = it.op(Op::Or, [high.into(), low.into()]);
    let digits = it.with(Op::Shr, window, 64 - DIGITS);
    let digits = it.retype(Op::Cvt, F64, digits);

    let is_scaled = it.with(Op::Ge, field, FIRST_SCALED_FIELD);
    let unit = it.select(is_scaled, Operand::splat(I32.into(), 128 - DIGITS), Operand::splat(I32.into(), -DIGITS));
    let power = it.op(Op::Sub, [unit, skipped.into()]);
    scale(it, &[digits, power.into()])
}
