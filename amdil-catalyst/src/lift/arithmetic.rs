//! IL's instructions on registers. Where its meaning at an edge is unknown, they have that of amdil's instruction.

use amdil_core::emit::Emit;
use amdil_core::ir::Operand;
use amdil_core::table::{Form, Op};
use amdil_core::types::Scalar::{self, *};

use super::{Lifter, Outcome, exponents, float};
use crate::text::Instruction;

/// What an instruction computes from its sources.
#[derive(Clone, Copy)]
enum Meaning {
    /// One of amdil's instructions.
    Like(Op),
    /// `CVT` to this type.
    Convert(Scalar),
    /// The function writes it in amdil's instructions.
    Made(Make),
    /// The same, where any second source has the first of these types, and the result the second.
    Mixed(Scalar, Scalar, Make),
    /// The sum of the products at this many positions, which the function multiplies.
    Dot(usize, Make),
}

type Make = fn(&mut Lifter, &[Operand]) -> Operand;

use Meaning::*;

/// The type that an instruction reads its sources as, and its meaning.
fn meaning(mnemonic: &str) -> Option<(Scalar, Meaning)> {
    let alike = |op, columns: &str| {
        let column =
            columns.split(' ').position(|names| names.split('|').any(|name| name == mnemonic && name != "-"))?;
        Some(([U32, I32, U64, I64, F32, F64][column], Like(op)))
    };
    // The columns are `u32`, `i32`, `u64`, `i64`, `f32` and `f64`.
    let rows = [
        (Op::Add, "iadd - i64add - add dadd"),
        (Op::Sub, "isub - i64sub - sub"),
        (Op::Mul, "umul|imul - i64mul|u64mul - mul_ieee dmul"),
        (Op::Div, "udiv - u64div i64div div_precise ddiv"),
        (Op::Rem, "umod - u64mod i64mod"),
        (Op::Min, "umin imin u64min i64min min_ieee|min dmin"),
        (Op::Max, "umax imax u64max i64max max_ieee|max dmax"),
        (Op::Neg, "inegate - i64negate"),
        (Op::Abs, "- - - - abs dabs"),
        (Op::MulHi, "umul_high imul_high"),
        (Op::Fma, "umad|imad - - - fma dmad"),
        (Op::And, "iand|and"),
        (Op::Or, "ior"),
        (Op::Xor, "ixor"),
        (Op::Not, "inot"),
        (Op::Shl, "ishl - i64shl"),
        (Op::Shr, "ushr ishr u64shr i64shr"),
        (Op::Popcnt, "icbits"),
        (Op::Brev, "ubit_reverse"),
        (Op::Eq, "ieq - i64eq - eq deq"),
        (Op::Ne, "ine - i64ne - ne dne"),
        (Op::Lt, "ult ilt u64lt i64lt lt dlt"),
        (Op::Ge, "uge ige u64ge i64ge ge dge"),
        (Op::Sqrt, "- - - - sqrt_vec dsqrt"),
        (Op::Rsqrt, "- - - - rsq_vec drsq_zeroop(infinity)"),
        (Op::Mov, "- - - - - dmov"),
        (Op::Floor, "- - - - flr|round_neginf dround_neginf"),
        (Op::Ceil, "- - - - round_plusinf dround_plusinf"),
        (Op::Trunc, "- - - - round_z dround_z"),
        (Op::Round, "- - - - round_nearest dround_nearest"),
        (Op::Exp2, "- - - - exp_vec"),
        (Op::Log2, "- - - - log_vec"),
        (Op::Sin, "- - - - sin_vec"),
        (Op::Cos, "- - - - cos_vec"),
    ];
    Some(match mnemonic {
        "itof" => (I32, Convert(F32)),
        "utof" => (U32, Convert(F32)),
        "itod" => (I32, Convert(F64)),
        "utod" => (U32, Convert(F64)),
        "ftoi" => (F32, Convert(I32)),
        "ftou" => (F32, Convert(U32)),
        "f2d" => (F32, Convert(F64)),
        "dtoi" => (F64, Convert(I32)),
        "dtou" => (F64, Convert(U32)),
        "d2f" => (F64, Convert(F32)),
        "f162f" => (U32, Mixed(U32, F32, from_half)),
        "f2f16_near" => (F32, Mixed(F32, U32, to_half)),
        "div_zeroop(infinity)" => (F32, Like(Op::Div)),
        "div_zeroop(zero)" => (F32, Made(|it, s| divide(it, s, 0.0))),
        "div_zeroop(fltmax)" => (F32, Made(|it, s| divide(it, s, f32::MAX.into()))),
        "rcp_vec_zeroop(infinity)" => (F32, Made(reciprocal)),
        "drcp_zeroop(infinity)" => (F64, Made(reciprocal)),
        "drcp_zeroop(zero)" => (F64, Made(|it, s| divide(it, &[float(s[0].ty(), 1.0), s[0].clone()], 0.0))),
        "dp2" => (F32, Dot(2, legacy_product)),
        "dp3" => (F32, Dot(3, legacy_product)),
        "dp4" => (F32, Dot(4, legacy_product)),
        "dp2_ieee" => (F32, Dot(2, product)),
        "dp3_ieee" => (F32, Dot(3, product)),
        "dp4_ieee" => (F32, Dot(4, product)),
        "fldexp" => (F32, Mixed(I32, F32, exponents::scale)),
        "dldexp" => (F64, Mixed(I32, F64, exponents::scale)),
        "frexp_mant" => (F32, Made(|it, s| exponents::split(it, s[0].clone())[0].clone())),
        "dfrexp_mant" => (F64, Made(|it, s| exponents::split(it, s[0].clone())[0].clone())),
        "frexp_exp" => (F32, Mixed(F32, I32, |it, s| exponents::split(it, s[0].clone())[1].clone())),
        "dfrexp_exp" => (F64, Mixed(F64, I32, |it, s| exponents::split(it, s[0].clone())[1].clone())),
        "dfrexp" => (F64, Mixed(F64, U32, exponents::both_parts)),
        "class" => (F32, Mixed(U32, Bool, exponents::is_in_class)),
        "dclass" => (F64, Mixed(U32, Bool, exponents::is_in_class)),
        "dtrig_preop" => (F64, Mixed(I32, F64, exponents::part_of_two_over_pi)),
        "mul" => (F32, Made(legacy_product)),
        "mad" => (F32, Made(|it, s| plus_last(legacy_product(it, s), it, s))),
        "mad_ieee" => (F32, Made(|it, s| plus_last(product(it, s), it, s))),
        "umul24" => (U32, Made(short_product)),
        "imul24" => (I32, Made(short_product)),
        "umad24" => (U32, Made(|it, s| plus_last(short_product(it, s), it, s))),
        "imad24" => (I32, Made(|it, s| plus_last(short_product(it, s), it, s))),
        "frc" => (F32, Made(fraction)),
        "dfrac" => (F64, Made(fraction)),
        "ubit_extract" => (U32, Made(extract)),
        "ibit_extract" => (I32, Made(extract)),
        "ubit_insert" => (U32, Made(insert)),
        "bfm" => (U32, Made(ones)),
        "bfi" => (U32, Made(blend)),
        "bitalign" => (U32, Made(funnel)),
        "bytealign" => (U32, Made(funnel_of_bytes)),
        "icarry" => (U32, Made(carry)),
        "iborrow" => (U32, Made(borrow)),
        "ffb_hi" => (U32, Made(|it, s| first_one(it, s[0].clone()))),
        "ffb_lo" => (U32, Made(first_one_from_below)),
        "ffb_shi" => (I32, Made(first_after_sign)),
        _ => return rows.into_iter().find_map(|(op, columns)| alike(op, columns)),
    })
}

fn choose(it: &mut Lifter, s: &[Operand]) -> Operand {
    let is_set = it.with(Op::Ne, s[0].clone(), 0);
    it.select(is_set, s[1].clone(), s[2].clone())
}

/// A quotient that is `for_zero`, with the dividend's sign, where the divisor is 0.
fn divide(it: &mut Lifter, s: &[Operand], for_zero: f64) -> Operand {
    let (quotient, is_zero, is_negative) =
        (it.op(Op::Div, s), it.with(Op::Eq, s[1].clone(), 0), it.with(Op::Lt, s[0].clone(), 0));
    let [above, below] = [for_zero, 0.0 - for_zero].map(|value| float(s[0].ty(), value));
    let instead = it.select(is_negative, below, above);
    it.select(is_zero, instead, quotient)
}

fn reciprocal(it: &mut Lifter, s: &[Operand]) -> Operand {
    it.op(Op::Div, [float(s[0].ty(), 1.0), s[0].clone()]).into()
}

/// From the low half of each word.
fn from_half(it: &mut Lifter, s: &[Operand]) -> Operand {
    let half = it.retype(Op::Bitcast, F16, s[0].clone());
    it.retype(Op::Cvt, F32, half)
}

fn to_half(it: &mut Lifter, s: &[Operand]) -> Operand {
    let half = it.retype(Op::Cvt, F16, s[0].clone());
    it.retype(Op::Bitcast, U32, half)
}

fn product(it: &mut Lifter, s: &[Operand]) -> Operand {
    it.op(Op::Mul, &s[..2]).into()
}

/// Direct3D's product, in which 0 times anything is 0.
fn legacy_product(it: &mut Lifter, s: &[Operand]) -> Operand {
    let zeros = [0, 1].map(|at| it.with(Op::Eq, s[at].clone(), 0).into());
    let (has_zero, product) = (it.op(Op::Or, zeros), it.op(Op::Mul, &s[..2]));
    it.select(has_zero, Operand::splat(product.ty(), 0), product)
}

fn plus_last(product: Operand, it: &mut Lifter, s: &[Operand]) -> Operand {
    it.op(Op::Add, [product, s[2].clone()]).into()
}

fn short_product(it: &mut Lifter, s: &[Operand]) -> Operand {
    let factors = [0, 1].map(|at| {
        let raised = it.with(Op::Shl, s[at].clone(), 8);
        it.with(Op::Shr, raised, 8).into()
    });
    it.op(Op::Mul, factors).into()
}

fn fraction(it: &mut Lifter, s: &[Operand]) -> Operand {
    let whole = it.op(Op::Floor, s);
    it.op(Op::Sub, [s[0].clone(), whole.into()]).into()
}

/// `width, offset, value`.
fn extract(it: &mut Lifter, s: &[Operand]) -> Operand {
    let (lowered, spare) = (it.op(Op::Shr, [s[2].clone(), s[1].clone()]), it.op(Op::Neg, [s[0].clone()]));
    let raised = it.op(Op::Shl, [lowered.into(), spare.into()]);
    let (field, width) = (it.op(Op::Shr, [raised.into(), spare.into()]), it.with(Op::And, s[0].clone(), 31));
    choose(it, &[width.into(), field.into(), Operand::splat(field.ty(), 0)])
}

/// `width, offset`.
fn ones(it: &mut Lifter, s: &[Operand]) -> Operand {
    let power = it.op(Op::Shl, [Operand::splat(s[0].ty(), 1), s[0].clone()]);
    let low = it.with(Op::Sub, power, 1);
    it.op(Op::Shl, [low.into(), s[1].clone()]).into()
}

/// `mask, where set, elsewhere`.
pub(super) fn blend(it: &mut Lifter, s: &[Operand]) -> Operand {
    let different = it.op(Op::Xor, &s[1..]);
    let changed = it.op(Op::And, [different.into(), s[0].clone()]);
    it.op(Op::Xor, [changed.into(), s[2].clone()]).into()
}

/// `width, offset, field, base`.
fn insert(it: &mut Lifter, s: &[Operand]) -> Operand {
    let (mask, field) = (ones(it, s), it.op(Op::Shl, [s[2].clone(), s[1].clone()]));
    blend(it, &[mask, field.into(), s[3].clone()])
}

/// `high, low, count`.
fn funnel(it: &mut Lifter, s: &[Operand]) -> Operand {
    let (doubled, rest) = (it.with(Op::Shl, s[0].clone(), 1), it.op(Op::Not, [s[2].clone()]));
    let (high, low) = (it.op(Op::Shl, [doubled.into(), rest.into()]), it.op(Op::Shr, &s[1..]));
    it.op(Op::Or, [high.into(), low.into()]).into()
}

/// `high, low, bytes`.
fn funnel_of_bytes(it: &mut Lifter, s: &[Operand]) -> Operand {
    let bits = it.with(Op::Shl, s[2].clone(), 3);
    funnel(it, &[s[0].clone(), s[1].clone(), bits.into()])
}

fn carry(it: &mut Lifter, s: &[Operand]) -> Operand {
    let sum = it.op(Op::Add, s);
    borrow(it, &[sum.into(), s[0].clone()])
}

fn borrow(it: &mut Lifter, s: &[Operand]) -> Operand {
    let is_less = it.op(Op::Lt, s);
    it.retype(Op::Cvt, U32, is_less)
}

/// The number of zeros above the first one, or all ones if there is none.
fn first_one(it: &mut Lifter, bits: Operand) -> Operand {
    let zeros = it.op(Op::Clz, [bits.clone()]);
    choose(it, &[bits, zeros.into(), Operand::splat(zeros.ty(), -1)])
}

fn first_one_from_below(it: &mut Lifter, s: &[Operand]) -> Operand {
    let reversed = it.op(Op::Brev, s);
    first_one(it, reversed.into())
}

fn first_after_sign(it: &mut Lifter, s: &[Operand]) -> Operand {
    let sign = it.with(Op::Shr, s[0].clone(), 31);
    let different = it.op(Op::Xor, [s[0].clone(), sign.into()]);
    first_one(it, different.into())
}

impl<'a> Lifter<'a> {
    pub(super) fn arithmetic(&mut self, instruction: &'a Instruction) -> Outcome<()> {
        if matches!(instruction.name(), "mov" | "cmov_logical") {
            return self.copy(instruction);
        }
        let option = instruction.option("zeroop").map_or(String::new(), |option| format!("({option})"));
        let Some((from, meaning)) = meaning(&format!("{}{option}", instruction.mnemonic)) else {
            return self.unsupported(instruction);
        };
        let is_shift = matches!(meaning, Like(op) if op.form() == Form::Shift);
        let (second, to) = match meaning {
            Like(op) if op.form() == Form::Compare => (from, Bool),
            Like(_) if is_shift => (U32, from),
            Like(_) | Made(_) | Dot(..) => (from, from),
            Convert(to) => (from, to),
            Mixed(second, to, _) => (second, to),
        };
        let dest = self.dest(&instruction.operands[0])?;
        let is_paired = dest.positions.chunks(2).all(|pair| matches!(pair, [0, 1] | [2, 3]));
        // Doubles, compares and conversions work on the first lane alone. A 64-bit integer has a lane for each pair.
        let is_one_lane = [from, to].contains(&F64) || (from.bytes() == 8 && (to == Bool || is_shift));
        if to.bytes() == 8 && !is_paired {
            return self.fail("a 64-bit result goes to `xy`, `zw` or both");
        }
        // A compare may write its one result to both words of a pair.
        let most = if is_paired { 2 } else { to.bytes().div_ceil(4) };
        if is_one_lane && from.bytes() == 8 && from != F64 && dest.positions.len() > most {
            return self.fail("amdil runs this on one 64-bit lane at a time");
        }
        let mut sources = Vec::new();
        for (position, text) in instruction.operands[1..].iter().enumerate() {
            let scalar = if position == 1 { second } else { from };
            let positions = match meaning {
                Dot(count, _) => &[0, 1, 2, 3][..count],
                _ if is_one_lane => &[0, 1][..scalar.bytes() / 4],
                _ => &dest.positions,
            };
            sources.push(self.read(text, positions, scalar)?);
        }
        let result = match meaning {
            Like(op) => self.op(op, sources).into(),
            Convert(to) => self.retype(Op::Cvt, to, sources.remove(0)),
            Made(make) | Mixed(_, _, make) => make(self, &sources),
            Dot(count, multiply) => {
                let terms = multiply(self, &sources);
                (1..count).fold(terms.lane(0), |sum, at| self.op(Op::Add, [sum, terms.lane(at)]).into())
            }
        };
        let words = self.unpacked(result);
        let is_repeated = is_one_lane || matches!(meaning, Dot(..));
        if is_repeated { self.write_repeated(&dest, words) } else { self.write(&dest, words) }
    }

    /// `mov` and `cmov_logical` keep the bits of what they copy. A modifier treats those as a float's.
    fn copy(&mut self, instruction: &'a Instruction) -> Outcome<()> {
        let dest = self.dest(&instruction.operands[0])?;
        let sources = instruction.operands[1..].iter().map(|text| self.read_words(text, &dest.positions, F32));
        let mut sources = sources.collect::<Outcome<Vec<_>>>()?;
        let words = if sources.len() == 1 { sources.remove(0) } else { choose(self, &sources) };
        self.write(&dest, words)
    }
}
