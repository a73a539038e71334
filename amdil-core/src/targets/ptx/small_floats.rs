//! PTX for arithmetic on 16-bit floats, two lanes to an instruction, and for converting 8-bit ones.

use super::versions::{ADA, AMPERE};
use super::{HOPPER, Writer, braced};
use crate::ir::{Lanes, Operand};
use crate::table::{Form, Op};
use crate::types::Scalar::{self, *};

/// The first architecture that has arithmetic on `f16`.
const LATER_MAXWELL: u32 = 53;

pub(super) fn is_for_them(op: Op, from: Scalar, to: Scalar) -> bool {
    (from.is_half() && !op.only_moves()) || (op == Op::Cvt && (from.is_quarter() || to.is_quarter()))
}

/// The first architecture that has such an instruction, if any has.
pub(super) fn first_with(op: Op, from: Scalar, to: Scalar) -> Option<u32> {
    match (op, from) {
        (Op::Cvt, _) => (from == F32 || matches!(to, F16 | F32)).then_some(ADA),
        (_, Bf16) if op.form() == Form::Compare => Some(HOPPER),
        (_, Bf16) | (Op::Min | Op::Max, _) => Some(AMPERE),
        _ => Some(LATER_MAXWELL),
    }
}

/// `op` as an instruction and its operands. Before Hopper, the only arithmetic on `bf16` is `fma`.
fn instruction(op: Op, sources: &[Operand]) -> (String, Vec<Operand>) {
    let ty = sources[0].ty();
    let constant = |value: f64| Operand::splat(ty, ty.scalar.round_float(value).into());
    let (a, last) = (sources[0].clone(), sources[sources.len() - 1].clone());
    let (name, operands) = match (op, ty.scalar) {
        (Op::Add, Bf16) => ("fma.rn".into(), vec![a, constant(1.0), last]),
        (Op::Sub, Bf16) => ("fma.rn".into(), vec![last, constant(-1.0), a]),
        (Op::Mul, Bf16) => ("fma.rn".into(), vec![a, last, constant(-0.0)]),
        (Op::Ne, _) => ("setp.neu".into(), sources.into()),
        _ => {
            let mnemonic = op.row().mnemonic.to_ascii_lowercase();
            let name = match op {
                Op::Add | Op::Sub | Op::Mul | Op::Fma => mnemonic + ".rn",
                _ if op.form() == Form::Compare => format!("setp.{mnemonic}"),
                _ => mnemonic,
            };
            (name, sources.into())
        }
    };
    (format!("{name}.{}", ty.scalar), operands)
}

impl Writer<'_> {
    pub(super) fn on_small_floats(&mut self, op: Op, dest: Lanes, sources: &[Operand]) {
        let mut first =
            first_with(op, sources[0].ty().scalar, dest.scalar).expect("lowering leaves only what there is");
        if first == ADA {
            // Hopper had these in an earlier version of PTX than Ada did.
            first = self.options.architecture().min(HOPPER);
        }
        self.needed = self.needed.max(first);
        if op == Op::Cvt {
            return self.convert_quarters(dest, &sources[0]);
        }
        let (name, sources) = instruction(op, sources);
        let registers = self.registers(dest);
        // Every source is read before any result is put in place, since `dest` may be among them.
        let mut moves = Vec::new();
        for (number, targets) in registers.chunks(2).enumerate() {
            let values: Vec<_> =
                sources.iter().map(|source| self.one_or_two(source, 2 * number, targets.len())).collect();
            let values: Vec<_> = values.iter().map(String::as_str).collect();
            match targets {
                [target] if dest.scalar == Bool => self.emit(&name, &[&[target.as_str()], &values[..]].concat()),
                [_, _] if dest.scalar == Bool => {
                    self.emit(&format!("{name}x2"), &[&[targets.join("|").as_str()], &values[..]].concat())
                }
                [target] => moves.push(("mov.b16", target.clone(), self.computed(&name, dest.scalar, &values))),
                _ => moves.push(("mov.b32", braced(targets), self.computed(&format!("{name}x2"), U32, &values))),
            }
        }
        for (instruction, target, result) in moves {
            self.emit(instruction, &[&target, &result]);
        }
    }

    /// Whether `f32`s can be rounded to `dest` two at a time.
    pub(super) fn rounds_in_pairs(&self, dest: Lanes) -> bool {
        dest.scalar.is_half() && dest.picks.len().is_multiple_of(2) && self.options.architecture() >= AMPERE
    }

    pub(super) fn round_pairs(&mut self, dest: Lanes, source: &Operand) {
        self.needed = self.needed.max(AMPERE);
        for (number, pair) in self.registers(dest).chunks(2).enumerate() {
            let [low, high] = [0, 1].map(|lane| self.value(source, 2 * number + lane));
            let word = self.computed(&format!("cvt.rn.{}x2.f32", dest.scalar), U32, &[&high, &low]);
            self.emit("mov.b32", &[&braced(pair), &word]);
        }
    }

    /// A register that holds `count` lanes of `operand`, from `first` on.
    fn one_or_two(&mut self, operand: &Operand, first: usize, count: usize) -> String {
        let lanes: Vec<_> = (first..first + count).map(|lane| self.value(operand, lane)).collect();
        match &lanes[..] {
            [only] => only.clone(),
            both => self.computed("mov.b32", U32, &[&braced(both)]),
        }
    }

    /// The instructions take pairs, of which the upper lane is left 0.
    fn convert_quarters(&mut self, dest: Lanes, source: &Operand) {
        let format = |scalar| if scalar == F8e4m3 { "e4m3x2" } else { "e5m2x2" };
        for (lane, target) in self.registers(dest).iter().enumerate() {
            let value = self.value(source, lane);
            if dest.scalar.is_quarter() {
                self.emit(&format!("cvt.rn.satfinite.{}.f32", format(dest.scalar)), &[target, "0f00000000", &value]);
                continue;
            }
            let pair = self.computed(&format!("cvt.rn.f16x2.{}", format(source.ty().scalar)), U32, &[&value]);
            let half = self.computed("cvt.u16.u32", F16, &[&pair]);
            self.emit(if dest.scalar == F16 { "mov.b16" } else { "cvt.f32.f16" }, &[target, &half]);
        }
    }

    pub(super) fn regroup(&mut self, dest: Lanes, source: Lanes) {
        let is_split = source.scalar.bytes() > dest.scalar.bytes();
        let (wide, narrow) = if is_split { (source, dest) } else { (dest, source) };
        let parts = self.registers(narrow);
        for (whole, parts) in self.registers(wide).iter().zip(parts.chunks(wide.scalar.bytes() / narrow.scalar.bytes()))
        {
            let parts = braced(parts);
            self.emit(
                &format!("mov.b{}", wide.scalar.bits()),
                &if is_split { [&parts[..], whole] } else { [whole, &parts[..]] },
            );
        }
    }
}
