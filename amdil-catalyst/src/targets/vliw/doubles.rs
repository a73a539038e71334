//! Instructions on `f64`, each of which takes two slots or four.

use amdil_core::ir::Lanes;
use amdil_core::table::Op;
use amdil_core::types::Scalar;

use super::arithmetic::with_sign;
use super::select::{Inputs, Selector, inputs, words_in};
use super::steps::{Action, Input, Operation, literal};
use super::wide::halves;
use crate::vliw::Opcode::*;
use crate::vliw::Slots;

impl Selector<'_> {
    pub fn on_doubles(&mut self, op: Op, from: Scalar, dest: Lanes, sources: &[Inputs]) -> Inputs {
        let mut sources = sources.to_vec();
        let opcode = match op {
            Op::Cvt if dest.scalar.is_integer() => return self.truncate(&sources[0]),
            Op::Cvt if from == Scalar::F64 => FLT64_TO_FLT32,
            // It stands where a high word would.
            Op::Cvt => {
                sources[0] = sources[0].iter().flat_map(|&single| [literal(0)[0], single]).collect();
                FLT32_TO_FLT64
            }
            Op::Add => ADD_64,
            Op::Sub => {
                sources[1] = with_sign(from, &sources[1], Input::negated);
                ADD_64
            }
            Op::Mul => MUL_64,
            Op::Mad | Op::Fma => FMA_64,
            Op::Eq => SETE_64,
            Op::Ne => SETNE_64,
            Op::Gt => SETGT_64,
            Op::Ge => SETGE_64,
            _ => unreachable!("lowering replaces `{}` on `f64`", op.row().mnemonic),
        };
        let (size, mut results) = (words_in(dest.scalar), Vec::new());
        for (lane, words) in self.words(dest).chunks(size).enumerate() {
            let first = self.steps.words[words[0].0].lane.map_or(0, |lane| lane & 2);
            let slots = if opcode.slots(self.family) == Slots::Quad { 0..4 } else { first..first + 2 };
            let dests = self.steps.in_lanes(slots.clone());
            let operation = |(at, &word)| {
                let is_high = at + 1 < dests.len();
                Operation::new(
                    opcode,
                    Some(word),
                    sources.iter().map(|it| it[2 * lane + usize::from(is_high)]).collect(),
                )
            };
            self.push(Action::Alu(dests.iter().enumerate().map(operation).collect()));
            results.extend(inputs(&dests[(first - slots.start) as usize..][..size]));
        }
        results
    }

    /// The whole part of doubles that are within 32 bits. The machine would round them to `f32` on the way.
    fn truncate(&mut self, words: &[Input]) -> Inputs {
        let [low, high] = &halves(words);
        let (exponent, top) = (
            self.alu(BFE_UINT, &[high, &literal(20), &literal(11)]),
            self.alu(BIT_ALIGN_INT, &[high, low, &literal(21)]),
        );
        let (count, top) =
            (self.alu(SUB_INT, &[&literal(1023 + 31), &exponent]), self.alu(OR_INT, &[&top, &literal(1 << 31)]));
        let (is_fraction, size) = (self.alu(SETGT_INT, &[&count, &literal(31)]), self.alu(LSHR_INT, &[&top, &count]));
        let size = self.alu(CNDE_INT, &[&is_fraction, &size, &literal(0)]);
        let negated = self.alu(SUB_INT, &[&literal(0), &size]);
        self.alu(CNDGE_INT, &[high, &size, &negated])
    }
}
