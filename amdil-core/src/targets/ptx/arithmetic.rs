//! PTX for instructions on registers. Float arithmetic names its rounding, which keeps ptxas from fusing it.

use super::versions::{AMPERE, TURING};
use super::{Writer, small_floats, type_name};
use crate::ir::{Lanes, Operand};
use crate::table::{Form, Op};
use crate::types::Scalar::{self, *};

/// The first architecture that has `dp4a`.
const LATER_PASCAL: u32 = 61;

/// The first architecture that has an instruction which is not in all.
fn first_with(op: Op, to: Scalar) -> Option<u32> {
    match op {
        Op::Cvt if to == Bf16 => Some(AMPERE),
        Op::Dot4 => Some(LATER_PASCAL),
        Op::FastTanh => Some(TURING),
        _ => None,
    }
}

pub(super) fn has_instruction(architecture: u32, op: Op, from: Scalar, to: Scalar) -> bool {
    let is_new_enough = first_with(op, to).is_none_or(|first| first <= architecture);
    match op {
        _ if small_floats::is_for_them(op, from, to) => {
            small_floats::first_with(op, from, to).is_some_and(|first| first <= architecture)
        }
        Op::Dot4 | Op::FastTanh => is_new_enough,
        Op::Cvt if (from, to) == (F32, Bf16) => is_new_enough,
        Op::Cvt if from.is_half() || to.is_half() => matches!((from, to), (F16, F32) | (F32, F16)),
        // Only these take NaN to 0.
        Op::Cvt if from.is_float() && to.is_integer() => from == F32 && to.bits() == 32,
        Op::Rem => from.is_integer(),
        Op::Exp | Op::Log | Op::Tanh | Op::Ctz | Op::Bswap => false,
        Op::Permute | Op::FastDiv | Op::FastSqrt | Op::FastRcp | Op::FastRsqrt | Op::FastExp2 | Op::FastLog2 => true,
        Op::Rotl | Op::Rotr | Op::Exp2 | Op::Log2 | Op::Sin | Op::Cos => from.bits() == 32,
        Op::Cvt | Op::Div | Op::Min | Op::Max | Op::Abs | Op::MulHi | Op::Popcnt | Op::Clz | Op::Brev => true,
        Op::Sqrt | Op::Rcp | Op::Rsqrt | Op::Floor | Op::Ceil | Op::Trunc | Op::Round => true,
        Op::Mov | Op::Bitcast | Op::Select | Op::Add | Op::Sub | Op::Mul | Op::Mad | Op::Fma | Op::Neg => true,
        Op::And | Op::Or | Op::Xor | Op::Not | Op::Shl | Op::Shr => true,
        Op::Eq | Op::Ne | Op::Lt | Op::Le | Op::Gt | Op::Ge => true,
        // Lowering writes it out for every target.
        Op::Dot => false,
    }
}

fn bits_name(scalar: Scalar) -> String {
    if scalar == Bool { "pred".into() } else { format!("b{}", scalar.bits().max(16)) }
}

pub(super) fn negation(scalar: Scalar) -> String {
    format!("neg.{}{}", if scalar.is_float() { 'f' } else { 's' }, scalar.bits())
}

fn conversion(from: Scalar, to: Scalar) -> String {
    let rounding = match (from, to) {
        (F16, _) => return "cvt.f32.f16".into(),
        (_, F16 | Bf16) => return format!("cvt.rn.{to}.f32"),
        _ if from.is_integer() && to.is_integer() && from.bits() == to.bits() => {
            return format!("mov.{}", bits_name(to));
        }
        // With one signedness on both sides. ptxas can extend `cvt.s64.u32` by the sign when a shift follows.
        _ if from.is_integer() && to.is_integer() => {
            let letter = if from.is_signed() { 's' } else { 'u' };
            return format!("cvt.{letter}{}.{letter}{}", to.bits(), from.bits());
        }
        (F32, F64) => "",
        (_, F32 | F64) => ".rn",
        _ => ".rzi",
    };
    format!("cvt{rounding}.{}.{}", type_name(to), type_name(from))
}

/// The instruction for `op` on sources of type `from`.
fn instruction(op: Op, from: Scalar, to: Scalar) -> String {
    let (ty, bits) = (type_name(from), bits_name(from));
    let either = |float: &str, integer: &str| format!("{}.{ty}", if from.is_float() { float } else { integer });
    let typed = |name: &str| format!("{name}.{ty}");
    let bitwise = |name: &str| format!("{name}.{bits}");
    let whole = |rounding: &str| format!("cvt.{rounding}.{ty}.{ty}");
    match op {
        Op::Mov => typed("mov"),
        Op::Cvt => conversion(from, to),
        Op::Bitcast if from.bits() == to.bits() => bitwise("mov"),
        Op::Bitcast => format!("cvt.u{}.u{}", to.bits(), from.bits()),
        Op::Select => typed("selp"),
        Op::Add => either("add.rn", "add"),
        Op::Sub => either("sub.rn", "sub"),
        Op::Mul => either("mul.rn", "mul.lo"),
        Op::Div => either("div.rn", "div"),
        Op::Rem => typed("rem"),
        Op::Min => typed("min"),
        Op::Max => typed("max"),
        Op::Neg => negation(from),
        Op::Abs => typed(if matches!(from, U32 | U64) { "mov" } else { "abs" }),
        Op::MulHi => typed("mul.hi"),
        Op::Mad | Op::Fma => either("fma.rn", "mad.lo"),
        Op::And => bitwise("and"),
        Op::Or => bitwise("or"),
        Op::Xor => bitwise("xor"),
        Op::Not => bitwise("not"),
        Op::Shl => bitwise("shl"),
        Op::Shr => typed("shr"),
        Op::Rotl => bitwise("shf.l.wrap"),
        Op::Rotr => bitwise("shf.r.wrap"),
        Op::Permute => bitwise("prmt"),
        Op::Popcnt => bitwise("popc"),
        Op::Clz => bitwise("clz"),
        Op::Brev => bitwise("brev"),
        Op::Eq | Op::Ne if from == Bool => bitwise("xor"),
        Op::Eq => typed("setp.eq"),
        Op::Ne => either("setp.neu", "setp.ne"),
        Op::Lt => typed("setp.lt"),
        Op::Le => typed("setp.le"),
        Op::Gt => typed("setp.gt"),
        Op::Ge => typed("setp.ge"),
        Op::Sqrt => typed("sqrt.rn"),
        Op::Rcp => typed(if from == F32 { "rcp.approx" } else { "rcp.rn" }),
        Op::Rsqrt => typed("rsqrt.approx"),
        Op::Floor => whole("rmi"),
        Op::Ceil => whole("rpi"),
        Op::Trunc => whole("rzi"),
        Op::Round => whole("rni"),
        Op::Exp2 => typed("ex2.approx"),
        Op::Log2 => typed("lg2.approx"),
        Op::Sin => typed("sin.approx"),
        Op::Cos => typed("cos.approx"),
        Op::FastDiv => typed("div.approx.ftz"),
        Op::FastSqrt => typed("sqrt.approx.ftz"),
        Op::FastRcp => typed("rcp.approx.ftz"),
        Op::FastRsqrt => typed("rsqrt.approx.ftz"),
        Op::FastExp2 => typed("ex2.approx.ftz"),
        Op::FastLog2 => typed("lg2.approx.ftz"),
        Op::FastTanh => typed("tanh.approx"),
        // The type of its second operand follows.
        Op::Dot4 => typed("dp4a"),
        Op::Dot | Op::Exp | Op::Log | Op::Tanh | Op::Ctz | Op::Bswap => {
            unreachable!("lowering removes `{}`", op.row().mnemonic)
        }
    }
}

impl Writer<'_> {
    pub(super) fn compute(&mut self, op: Op, dest: Lanes, sources: &[Operand]) {
        let from = sources[usize::from(op == Op::Select)].ty().scalar;
        if small_floats::is_for_them(op, from, dest.scalar) {
            return self.on_small_floats(op, dest, sources);
        }
        if (op, from) == (Op::Cvt, F32) && self.rounds_in_pairs(dest) {
            return self.round_pairs(dest, &sources[0]);
        }
        self.needed = self.needed.max(first_with(op, dest.scalar).unwrap_or(0));
        let lanes = dest.picks.len();
        let overwrites_a_source = sources.iter().any(|source| match source {
            Operand::Register { lanes: read, .. } if read.register == dest.register => {
                (1..lanes).any(|later| dest.picks[..later].contains(&read.picks[later]))
            }
            _ => false,
        });
        let registers = self.registers(dest);
        let results = if overwrites_a_source {
            (0..lanes).map(|_| self.temporary(dest.scalar)).collect()
        } else {
            registers.clone()
        };
        for (lane, result) in results.iter().enumerate() {
            let mut values: Vec<_> = sources.iter().map(|source| self.value(source, lane)).collect();
            if op.form() == Form::Shift {
                values[1] = self.count(&sources[1], lane, &values[1], from);
            }
            if op == Op::Permute {
                values[2] = self.selector(&sources[2], lane, &values[2]);
            }
            let mut name = instruction(op, from, dest.scalar);
            if op == Op::Dot4 {
                name += &format!(".{}", type_name(sources[1].ty().scalar));
            }
            self.lane(op, from, &name, result, &values.iter().map(String::as_str).collect::<Vec<_>>());
        }
        for (register, result) in registers.iter().zip(&results).filter(|_| overwrites_a_source) {
            self.emit(&instruction(Op::Mov, dest.scalar, dest.scalar), &[register, result]);
        }
    }

    /// A shift count as 32 bits, modulo the width. PTX would clamp it.
    fn count(&mut self, count: &Operand, lane: usize, value: &str, shifted: Scalar) -> String {
        let mask = u64::from(shifted.bits() - 1);
        if let Operand::Constant(_, bits) = count {
            return (bits[lane] & mask).to_string();
        }
        let narrow =
            if count.ty().scalar.bits() == 64 { self.computed("cvt.u32.u64", U32, &[value]) } else { value.into() };
        self.computed("and.b32", U32, &[&narrow, &mask.to_string()])
    }

    /// The top bit of each nibble would ask for the byte's sign.
    fn selector(&mut self, selector: &Operand, lane: usize, value: &str) -> String {
        const NIBBLES: u64 = 0x7777;
        match selector {
            Operand::Constant(_, bits) => format!("{:#x}", bits[lane] & NIBBLES),
            Operand::Register { .. } => self.computed("and.b32", U32, &[value, &format!("{NIBBLES:#x}")]),
        }
    }

    fn lane(&mut self, op: Op, from: Scalar, name: &str, dest: &str, sources: &[&str]) {
        match (op, sources) {
            (Op::Select, &[condition, a, b]) if from == Bool => {
                let differ = self.computed("xor.pred", Bool, &[a, b]);
                let flip = self.computed("and.pred", Bool, &[condition, &differ]);
                self.emit("xor.pred", &[dest, b, &flip]);
            }
            (Op::Select, &[condition, a, b]) => self.emit(name, &[dest, a, b, condition]),
            (Op::Eq, _) if from == Bool => {
                let differ = self.computed(name, Bool, sources);
                self.emit("not.pred", &[dest, &differ]);
            }
            (Op::Rotl | Op::Rotr, &[a, count]) => self.emit(name, &[dest, a, a, count]),
            (Op::Popcnt | Op::Clz, _) if from.bits() == 64 => {
                let count = self.computed(name, U32, sources);
                self.emit("cvt.u64.u32", &[dest, &count]);
            }
            _ => self.emit(name, &[&[dest], sources].concat()),
        }
    }
}
