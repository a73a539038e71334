//! IL for instructions on registers.

use amdil_core::ir::{Lanes, Operand};
use amdil_core::table::Op;
use amdil_core::types::Scalar::{self, *};

use super::Writer;
use super::words::{Source, Word, literal, words_in};
use crate::{Chip, Family};

pub(crate) fn has_instruction(chip: Chip, op: Op, from: Scalar, to: Scalar) -> bool {
    match op {
        _ if from.is_half() && !op.only_moves() => false,
        Op::Cvt if from.is_half() || to.is_half() => false,
        Op::Cvt if from.is_float() => to.is_float(),
        Op::Cvt if from.bits() == 64 => to.is_integer(),
        Op::Cvt => true,
        // AMD's own compiler trusts `ddiv` on GCN only.
        Op::Div if from == F64 => chip.family() == Family::Gcn,
        Op::Div => !matches!(from, I32 | I64),
        Op::Rem => matches!(from, U32 | U64),
        Op::Abs => !matches!(from, I32 | I64),
        Op::MulHi | Op::Rotl | Op::Popcnt | Op::Clz | Op::Brev => from.bits() == 32,
        Op::Min | Op::Max | Op::Sqrt | Op::Rcp | Op::Rsqrt | Op::Exp2 | Op::Log2 | Op::Sin | Op::Cos => from != F64,
        Op::Floor | Op::Ceil | Op::Trunc | Op::Round => from != F64,
        Op::Exp | Op::Log | Op::Tanh | Op::Rotr | Op::Ctz | Op::Bswap | Op::Permute | Op::Dot4 => false,
        Op::FastDiv | Op::FastSqrt | Op::FastRcp | Op::FastRsqrt | Op::FastExp2 | Op::FastLog2 | Op::FastTanh => false,
        Op::Mov | Op::Bitcast | Op::Select | Op::Add | Op::Sub | Op::Mul | Op::Mad | Op::Fma | Op::Neg => true,
        Op::And | Op::Or | Op::Xor | Op::Not | Op::Shl | Op::Shr => true,
        Op::Eq | Op::Ne | Op::Lt | Op::Le | Op::Gt | Op::Ge => true,
        // Lowering writes it out for every target.
        Op::Dot => false,
    }
}

/// The mnemonic for `scalar`, from those for `u32`, `i32`, `u64`, `i64`, `f32` and `f64`.
fn by_type(scalar: Scalar, mnemonics: &'static str) -> &'static str {
    let column = [U32, I32, U64, I64, F32, F64].iter().position(|other| *other == scalar).unwrap_or(0);
    mnemonics.split(' ').nth(column).filter(|mnemonic| *mnemonic != "-").expect("lowering leaves only what IL has")
}

/// Each of `words` twice, to serve both halves of a 64-bit lane.
fn doubled(words: &[Word]) -> Vec<Word> {
    words.iter().flat_map(|&word| [word; 2]).collect()
}

fn low_words(words: &[Word], scalar: Scalar) -> Vec<Word> {
    words.iter().copied().step_by(words_in(scalar)).collect()
}

impl Writer<'_> {
    pub(super) fn compute(&mut self, op: Op, dest: Lanes, sources: &[Operand]) {
        let places = self.places(dest);
        let is_shuffled = |source: &Operand| matches!(source, Operand::Register { lanes, .. } if lanes.register == dest.register && *lanes.picks != *dest.picks);
        let ty = self.program.registers[dest.register.0].ty;
        // Where it takes several instructions, an early one must not overwrite what a later one reads.
        if (ty.lanes > 4 || ty.scalar.bytes() == 8) && dest.picks.len() > 1 && sources.iter().any(is_shuffled) {
            let result = self.scratch(places.len());
            self.operate(op, dest.scalar, &result, sources);
            return self.instruction("mov", &places, &[result.into()]);
        }
        self.operate(op, dest.scalar, &places, sources);
    }

    pub(super) fn negate(&mut self, scalar: Scalar, dest: &[Word], words: Vec<Word>) {
        match scalar {
            F32 => self.instruction("mov", dest, &[Source::from(words).negate()]),
            F64 => self.instruction("ixor", dest, &[words.into(), literal(F64, 1 << 63, dest.len() / 2).into()]),
            _ => self.instruction(by_type(scalar, "inegate inegate i64negate i64negate"), dest, &[words.into()]),
        }
    }

    fn operate(&mut self, op: Op, to: Scalar, dest: &[Word], operands: &[Operand]) {
        let ty = operands[usize::from(op == Op::Select)].ty();
        let (from, lanes) = (ty.scalar, ty.lanes);
        let moves_bits = matches!(op, Op::Mov | Op::Bitcast | Op::Select | Op::Neg | Op::Abs);
        let takes_negation = match from {
            F32 => op == Op::Mov || !moves_bits,
            F64 => !moves_bits,
            _ => matches!(op, Op::Add | Op::Sub) && from.bytes() == 4,
        };
        let mut sources: Vec<_> = operands
            .iter()
            .map(|operand| if takes_negation { self.source(operand) } else { self.read(operand).into() })
            .collect();
        let (a, last) = (sources[0].clone(), sources[sources.len() - 1].clone());
        let constant = |bits: u64| Source::from(literal(from, bits, lanes));
        let mnemonic = match op {
            Op::Bitcast if to.is_half() && from == U32 => {
                return self.instruction("iand", dest, &[a, constant(0xffff)]);
            }
            Op::Mov | Op::Bitcast => return self.instruction("mov", dest, &[a]),
            Op::Cvt => return self.convert(from, to, dest, a),
            Op::Select => {
                sources[0].words = if to.bytes() == 8 { doubled(&a.words) } else { a.words };
                return self.instruction("cmov_logical", dest, &sources);
            }
            Op::Neg => return self.negate(from, dest, a.words),
            Op::Abs if from.is_float() => return self.instruction("iand", dest, &[a, constant(from.mask() >> 1)]),
            Op::Abs => "mov",
            Op::Add => by_type(from, "iadd iadd i64add i64add add dadd"),
            Op::Sub if matches!(from, U64 | I64) => "i64sub",
            Op::Sub => {
                sources[1] = last.negate();
                by_type(from, "iadd iadd - - add dadd")
            }
            Op::Mul => by_type(from, "umul imul i64mul i64mul mul_ieee dmul"),
            Op::Div => by_type(from, "udiv - u64div - div_precise ddiv"),
            Op::Rem => by_type(from, "umod - u64mod"),
            Op::Min => by_type(from, "umin imin u64min i64min min_ieee"),
            Op::Max => by_type(from, "umax imax u64max i64max max_ieee"),
            Op::MulHi => by_type(from, "umul_high imul_high"),
            Op::Mad | Op::Fma if matches!(from, U64 | I64) => {
                sources = vec![self.computed("i64mul", &sources[..2]).into(), last];
                "i64add"
            }
            Op::Mad => by_type(from, "umad imad - - mad_ieee dmad"),
            Op::Fma => by_type(from, "umad imad - - fma dmad"),
            Op::And => "iand",
            Op::Or => "ior",
            Op::Xor => "ixor",
            Op::Not => "inot",
            Op::Shl | Op::Shr | Op::Rotl => {
                let counts = low_words(&last.words, operands[1].ty().scalar);
                return self.shift(op, from, dest, a, counts);
            }
            Op::Popcnt => "icbits",
            // `ffb_hi` gives all ones for 0.
            Op::Clz => {
                sources = vec![self.computed("ffb_hi", &[a]).into(), constant(32)];
                "umin"
            }
            Op::Brev => "ubit_reverse",
            Op::Eq => by_type(from, "ieq ieq i64eq i64eq eq deq"),
            Op::Ne => by_type(from, "ine ine i64ne i64ne ne dne"),
            Op::Lt | Op::Gt => by_type(from, "ult ilt u64lt i64lt lt dlt"),
            Op::Ge | Op::Le => by_type(from, "uge ige u64ge i64ge ge dge"),
            Op::Sqrt => "sqrt_vec",
            Op::Rcp => {
                sources.insert(0, constant(1f32.to_bits().into()));
                "div_zeroop(infinity)"
            }
            Op::Rsqrt => "rsq_vec",
            Op::Floor => "round_neginf",
            Op::Ceil => "round_plusinf",
            Op::Trunc => "round_z",
            Op::Round => "round_nearest",
            Op::Exp2 => "exp_vec",
            Op::Log2 => "log_vec",
            Op::Sin => "sin_vec",
            Op::Cos => "cos_vec",
            _ => unreachable!("lowering removes `{}`", op.row().mnemonic),
        };
        if matches!(op, Op::Gt | Op::Le) {
            sources.reverse();
        }
        match (from, to) {
            (F64 | U64 | I64, Bool) => self.narrowing(mnemonic, dest, &sources),
            (F64, _) => self.each_lane(mnemonic, lanes, dest, &sources),
            _ => self.instruction(mnemonic, dest, &sources),
        }
    }

    /// An instruction from 64-bit lanes to 32-bit ones. AMD's compiler takes such a result from `x`, so this does too.
    fn narrowing(&mut self, mnemonic: &str, dest: &[Word], sources: &[Source]) {
        if matches!(dest, [Word::Register(_, 0)]) {
            return self.each_lane(mnemonic, 1, dest, sources);
        }
        let results: Vec<_> = dest.iter().flat_map(|_| self.scratch(1)).collect();
        self.each_lane(mnemonic, dest.len(), &results, sources);
        dest.iter().zip(results).for_each(|(&dest, result)| self.instruction("mov", &[dest], &[vec![result].into()]));
    }

    fn shift(&mut self, op: Op, scalar: Scalar, dest: &[Word], a: Source, counts: Vec<Word>) {
        if op == Op::Rotl {
            let known = |word: &Word| {
                if let Word::Literal(count) = word { Some(Word::Literal(count.wrapping_neg() % 32)) } else { None }
            };
            let to_the_right = counts.iter().map(known).collect::<Option<_>>();
            let to_the_right: Vec<_> = to_the_right.unwrap_or_else(|| self.computed("inegate", &[counts.into()]));
            return self.instruction("bitalign", dest, &[a.clone(), a, to_the_right.into()]);
        }
        let mnemonic =
            by_type(scalar, if op == Op::Shl { "ishl ishl i64shl i64shl" } else { "ushr ishr u64shr i64shr" });
        match scalar.bytes() {
            8 => self.each_lane(mnemonic, counts.len(), dest, &[a, counts.into()]),
            _ => self.instruction(mnemonic, dest, &[a, counts.into()]),
        }
    }

    pub(super) fn convert(&mut self, from: Scalar, to: Scalar, dest: &[Word], a: Source) {
        let lanes = dest.len() / words_in(to);
        match (from, to) {
            (F64, _) => self.narrowing(by_type(to, "dtou dtoi - - d2f"), dest, &[a]),
            (F32, F64) if a.negated => {
                let negated = self.computed("mov", &[a]);
                self.convert(from, to, dest, negated.into());
            }
            (_, F64) => self.each_lane(by_type(from, "utod itod - - f2d"), lanes, dest, &[a]),
            (F32, _) => self.instruction(by_type(to, "ftou ftoi"), dest, &[a]),
            (_, F32) => self.instruction(by_type(from, "utof itof"), dest, &[a]),
            (I32, U64 | I64) => {
                let counts = [Word::Literal(0), Word::Literal(31)].repeat(lanes);
                self.instruction("ishr", dest, &[doubled(&a.words).into(), counts.into()]);
            }
            (U32, U64 | I64) => {
                let words: Vec<_> = a.words.iter().flat_map(|&word| [word, Word::Literal(0)]).collect();
                self.instruction("mov", dest, &[words.into()]);
            }
            (_, U32 | I32) => self.instruction("mov", dest, &[low_words(&a.words, from).into()]),
            _ => self.instruction("mov", dest, &[a]),
        }
    }
}
