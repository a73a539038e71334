//! Instructions on lanes of one word, and what only moves words.

use amdil_core::ir::{Lanes, Operand};
use amdil_core::table::Op;
use amdil_core::types::Scalar::{self, *};

use super::select::{Inputs, Selector, words_in};
use super::steps::{Input, Value, literal};
use crate::Chip;
use crate::vliw::Opcode::{self, *};

/// The machine has what IL has, but for division and for converting an integer to `f64`.
pub fn has_instruction(chip: Chip, op: Op, from: Scalar, to: Scalar) -> bool {
    let is_only_in_il = matches!(op, Op::Div | Op::Rem) || (op == Op::Cvt && from.is_integer() && to == F64);
    !is_only_in_il && crate::targets::il::has_instruction(chip, op, from, to)
}

/// The opcode for `scalar`, from those for `u32`, `i32` and `f32`.
pub fn by_type(scalar: Scalar, [unsigned, signed, float]: [Opcode; 3]) -> Opcode {
    match scalar {
        F32 => float,
        _ if scalar.is_signed() => signed,
        _ => unsigned,
    }
}

impl Selector<'_> {
    pub fn compute(&mut self, op: Op, dest: Lanes, operands: &[Operand]) {
        let (from, to) = (operands[usize::from(op == Op::Select)].ty().scalar, dest.scalar);
        let takes_negation = from.is_float() && op != Op::Select && (op, from, to.is_integer()) != (Op::Cvt, F64, true);
        let mut sources: Vec<_> =
            operands.iter().map(|it| if takes_negation { self.source(it) } else { self.read(it) }).collect();
        if matches!(op, Op::Shl | Op::Shr | Op::Rotl) {
            sources[1] = sources[1].iter().copied().step_by(words_in(operands[1].ty().scalar)).collect();
        }
        // The machine compares only one way round.
        let op = match op {
            Op::Lt | Op::Le => {
                sources.reverse();
                if op == Op::Lt { Op::Gt } else { Op::Ge }
            }
            _ => op,
        };
        let (a, last) = (&sources[0], &sources[sources.len() - 1]);
        let values = match op {
            Op::Bitcast if to.is_half() && from == U32 => self.alu(AND_INT, &[a, &literal(0xffff)]),
            Op::Mov | Op::Bitcast => a.clone(),
            Op::Select => {
                let conditions: Inputs = a.iter().flat_map(|&lane| [lane].repeat(words_in(to))).collect();
                self.alu(CNDE_INT, &[&conditions, last, &sources[1]])
            }
            Op::Neg => self.negate(from, a),
            Op::Abs if from.is_float() => with_sign(from, a, |word| Input { is_absolute: true, ..word.value.into() }),
            Op::Abs => a.clone(),
            Op::And => self.alu(AND_INT, &[a, last]),
            Op::Or => self.alu(OR_INT, &[a, last]),
            Op::Xor => self.alu(XOR_INT, &[a, last]),
            Op::Not => self.alu(NOT_INT, &[a]),
            _ if from == F64 || to == F64 => self.on_doubles(op, from, dest, &sources),
            _ if from.bytes() == 8 || to.bytes() == 8 => self.on_wide(op, from, to, &sources),
            _ => self.on_words(op, from, to, &sources),
        };
        self.set(dest, &values);
    }

    pub fn negate(&mut self, scalar: Scalar, words: &[Input]) -> Inputs {
        match scalar {
            F32 | F64 => with_sign(scalar, words, Input::negated),
            U64 | I64 => self.on_wide(Op::Sub, scalar, scalar, &[literal(0).repeat(words.len()), words.into()]),
            _ => self.alu(SUB_INT, &[&literal(0), words]),
        }
    }

    /// A product by a power of two is a shift, which any slot can do.
    fn multiply(&mut self, a: &[Input], b: &[Input]) -> Inputs {
        let lane = |(&a, &b): (&Input, &Input)| match b.value {
            Value::Literal(factor) if factor.is_power_of_two() => {
                self.derive(LSHL_INT, &[&[a], &literal(factor.ilog2())])
            }
            _ => self.alu(MULLO_INT, &[&[a], &[b]]),
        };
        a.iter().zip(b).flat_map(lane).collect()
    }

    fn on_words(&mut self, op: Op, from: Scalar, to: Scalar, sources: &[Inputs]) -> Inputs {
        let (a, last) = (&sources[0], &sources[sources.len() - 1]);
        let opcode = match (op, from) {
            (Op::Cvt, F32) => {
                let whole = self.alu(TRUNC, &[a]);
                return self.alu(if to == U32 { FLT_TO_UINT } else { FLT_TO_INT }, &[&whole]);
            }
            (Op::Cvt, _) if to != F32 => return a.clone(),
            (Op::Cvt, U32) => UINT_TO_FLT,
            (Op::Cvt, _) => INT_TO_FLT,
            (Op::Add, _) => by_type(from, [ADD_INT, ADD_INT, ADD]),
            (Op::Sub, F32) => return self.alu(ADD, &[a, &with_sign(F32, last, Input::negated)]),
            (Op::Sub, _) => SUB_INT,
            (Op::Mul, F32) => MUL_IEEE,
            (Op::Mul, _) => return self.multiply(a, last),
            (Op::Mad, F32) => MULADD_IEEE,
            (Op::Fma, F32) => FMA,
            (Op::Mad | Op::Fma, _) => {
                let product = self.multiply(a, &sources[1]);
                return self.alu(ADD_INT, &[&product, last]);
            }
            (Op::MulHi, U32) => MULHI_UINT,
            (Op::MulHi, _) => MULHI_INT,
            (Op::Min, _) => by_type(from, [MIN_UINT, MIN_INT, MIN_DX10]),
            (Op::Max, _) => by_type(from, [MAX_UINT, MAX_INT, MAX_DX10]),
            (Op::Shl, _) => LSHL_INT,
            (Op::Shr, U32) => LSHR_INT,
            (Op::Shr, _) => ASHR_INT,
            (Op::Rotl, _) => {
                let to_the_right = self.derive(SUB_INT, &[&literal(32), last]);
                return self.alu(BIT_ALIGN_INT, &[a, a, &to_the_right]);
            }
            (Op::Popcnt, _) => BCNT_INT,
            // It gives all ones for 0.
            (Op::Clz, _) => {
                let first = self.alu(FFBH_UINT, &[a]);
                return self.alu(MIN_UINT, &[&first, &literal(32)]);
            }
            (Op::Brev, _) => BFREV_INT,
            (Op::Eq, _) => by_type(from, [SETE_INT, SETE_INT, SETE_DX10]),
            (Op::Ne, _) => by_type(from, [SETNE_INT, SETNE_INT, SETNE_DX10]),
            (Op::Gt, _) => by_type(from, [SETGT_UINT, SETGT_INT, SETGT_DX10]),
            (Op::Ge, _) => by_type(from, [SETGE_UINT, SETGE_INT, SETGE_DX10]),
            (Op::Sqrt, _) => SQRT_IEEE,
            (Op::Rcp, _) => RECIP_IEEE,
            (Op::Rsqrt, _) => RECIPSQRT_IEEE,
            (Op::Floor, _) => FLOOR,
            (Op::Ceil, _) => CEIL,
            (Op::Trunc, _) => TRUNC,
            (Op::Round, _) => RNDNE,
            (Op::Exp2, _) => EXP_IEEE,
            (Op::Log2, _) => LOG_IEEE,
            // They take a fraction of a turn.
            (Op::Sin | Op::Cos, _) => {
                let turns = self.alu(MUL_IEEE, &[a, &literal((0.5 * std::f32::consts::FRAC_1_PI).to_bits())]);
                let whole = self.alu(RNDNE, &[&turns]);
                let fraction = self.alu(ADD, &[&turns, &with_sign(F32, &whole, Input::negated)]);
                return self.alu(if op == Op::Sin { SIN } else { COS }, &[&fraction]);
            }
            _ => unreachable!("`{}` is dealt with earlier", op.row().mnemonic),
        };
        self.alu(opcode, &sources.iter().map(Vec::as_slice).collect::<Vec<_>>())
    }
}

/// The words of floats, with `change` made to each that has a sign.
pub fn with_sign(scalar: Scalar, words: &[Input], change: impl Fn(Input) -> Input) -> Inputs {
    let size = words_in(scalar);
    words.iter().enumerate().map(|(at, &word)| if at % size == size - 1 { change(word) } else { word }).collect()
}
