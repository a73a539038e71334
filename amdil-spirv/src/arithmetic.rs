//! Instructions on registers, a lane at a time.

use amdil_core::ir::{Lanes, Operand};
use amdil_core::table::Op;
use amdil_core::types::Scalar::{self, Bool, F32, U32, U64};
use spirv::{Capability, Decoration, GlslStd450Op as Library, Op as Spv, PackedVectorFormat};

use crate::SpirvOptions;
use crate::instruction::{self, Instruction};
use crate::module::{Id, ids};
use crate::registers::held_as;
use crate::writer::Writer;

pub fn has_instruction(options: &SpirvOptions, op: Op, from: Scalar, to: Scalar) -> bool {
    let is_word = from.bytes() == 4;
    match op {
        _ if from.is_half() && !op.only_moves() => false,
        // Vulkan leaves open how a small float is rounded, and what a float becomes that is too large for its integer.
        Op::Cvt => !(from.is_small_float() || to.is_small_float() || (from.is_float() && to.is_integer())),
        // Its quotients and roots are only near, its sines are far, and on `f64` it promises no more than on `f32`.
        Op::Div | Op::Rem => from.is_integer(),
        Op::Sqrt | Op::Sin | Op::Cos | Op::Exp | Op::Log | Op::Tanh | Op::FastTanh => false,
        Op::Rcp | Op::Rsqrt | Op::Exp2 | Op::Log2 => from == F32,
        Op::FastDiv | Op::FastSqrt | Op::FastRcp | Op::FastRsqrt | Op::FastExp2 | Op::FastLog2 => from == F32,
        Op::Fma => from != F32 || options.has_fused_fma,
        Op::Dot4 => options.has_dot4,
        Op::MulHi | Op::Popcnt | Op::Clz | Op::Brev => is_word,
        Op::Rotr | Op::Ctz | Op::Bswap | Op::Permute | Op::Dot => false,
        Op::Mov | Op::Bitcast | Op::Select | Op::Add | Op::Sub | Op::Mul | Op::Mad | Op::Neg | Op::Abs => true,
        // Without AVX-512, lavapipe rounds an `f64` wrongly.
        Op::Round | Op::Floor | Op::Ceil | Op::Trunc => from == F32,
        Op::Min | Op::Max => true,
        Op::And | Op::Or | Op::Xor | Op::Not | Op::Shl | Op::Shr | Op::Rotl => true,
        Op::Eq | Op::Ne | Op::Lt | Op::Le | Op::Gt | Op::Ge => true,
    }
}

impl Writer<'_> {
    pub fn compute(&mut self, op: Op, dest: Lanes, sources: &[Operand]) {
        let types: Vec<_> = sources.iter().map(|source| source.ty().scalar).collect();
        let mut results = Vec::new();
        for lane in 0..dest.picks.len() {
            let values: Vec<_> = sources.iter().map(|source| self.read(source, lane)).collect();
            results.push(match (op, types[0]) {
                (Op::Mov, _) => values[0],
                (Op::Select, _) => self.module.op(Spv::Select, held_as(dest.scalar), &values),
                (Op::Bitcast, from) => self.same_bits(from, dest.scalar, values[0]),
                (Op::Cvt, from) => self.convert(from, dest.scalar, values[0]),
                (_, Bool) => self.on_bools(op, &values),
                _ if op.precise().is_some() => self.fast(op, &values),
                (_, from) if from.is_float() => self.on_floats(op, from, &values),
                _ => self.on_integers(op, &types, &values),
            });
        }
        self.write_all(dest, &results);
    }

    pub fn negated(&mut self, scalar: Scalar, value: Id) -> Id {
        match scalar {
            _ if scalar.is_float() => self.exactly(Spv::FNegate, scalar, &[value]),
            _ if scalar.is_small_float() => self.module.with(Spv::BitwiseXor, U32, value, 1 << (scalar.bits() - 1)),
            _ => self.module.op(Spv::SNegate, held_as(scalar), &[value]),
        }
    }

    pub fn same_bits(&mut self, from: Scalar, to: Scalar, value: Id) -> Id {
        match to {
            _ if to.bytes() < from.bytes() => self.module.with(Spv::BitwiseAnd, U32, value, to.mask()),
            _ if held_as(from) == held_as(to) => value,
            _ => self.module.op(Spv::Bitcast, held_as(to), &[value]),
        }
    }

    pub fn convert(&mut self, from: Scalar, to: Scalar, value: Id) -> Id {
        let op = match (from.is_float(), to.is_float()) {
            _ if held_as(from) == held_as(to) => return value,
            (true, true) => Spv::FConvert,
            (true, false) => return self.truncate(from, to, value),
            (false, true) if from.is_signed() => Spv::ConvertSToF,
            (false, true) => return self.unsigned_to_float(from, to, value),
            (false, false) if from.is_signed() => Spv::SConvert,
            (false, false) => Spv::UConvert,
        };
        // Otherwise Mesa drops a rounding to `f32` that is followed by a widening.
        if to.is_float() { self.exactly(op, to, &[value]) } else { self.module.op(op, held_as(to), &[value]) }
    }

    /// NVIDIA's compiler converts it as signed if it sees that it was extended by its sign. So that is hidden.
    fn unsigned_to_float(&mut self, from: Scalar, to: Scalar, value: Id) -> Id {
        let zero = self.hidden_zero();
        let zero = self.convert(U32, from, zero);
        let hidden = self.module.op(Spv::BitwiseOr, held_as(from), &[value, zero]);
        self.exactly(Spv::ConvertUToF, to, &[hidden])
    }

    /// A float as an integer. One that does not fit is undefined even if the result is not used, so it is made to fit.
    fn truncate(&mut self, from: Scalar, to: Scalar, value: Id) -> Id {
        let (least, most) = to.range();
        let just_short_of_the_end = from.round_integer(most + 1) - 1;
        let [low, high] =
            [from.round_integer(least), just_short_of_the_end].map(|bits| self.module.constant(from, bits));
        let above_low = self.on_floats(Op::Max, from, &[value, low]);
        let within = self.on_floats(Op::Min, from, &[above_low, high]);
        self.module.op(if to.is_signed() { Spv::ConvertFToS } else { Spv::ConvertFToU }, held_as(to), &[within])
    }

    /// An instruction on floats that the driver may neither fuse with another nor simplify.
    fn exactly(&mut self, op: Spv, scalar: Scalar, sources: &[Id]) -> Id {
        let result = self.module.op(op, scalar, sources);
        self.module.decorate(result, Decoration::NoContraction, None);
        result
    }

    fn call(&mut self, function: Library, scalar: Scalar, sources: &[Id]) -> Id {
        let module = &mut self.module;
        let library = *self.library.get_or_insert_with(|| {
            let (id, name) = (module.new_id(), instruction::Operand::Text("GLSL.std.450".into()));
            module.head.imports.push(Instruction::new(Spv::ExtInstImport, None, Some(id), vec![name]));
            id
        });
        let which = vec![instruction::Operand::Id(library), function.into()];
        let ty = module.ty(scalar);
        module.give(Spv::ExtInst, ty, [which, ids(sources)].concat())
    }

    fn on_bools(&mut self, op: Op, values: &[Id]) -> Id {
        let op = match op {
            Op::And => Spv::LogicalAnd,
            Op::Or => Spv::LogicalOr,
            Op::Not => Spv::LogicalNot,
            Op::Eq => Spv::LogicalEqual,
            Op::Xor | Op::Ne => Spv::LogicalNotEqual,
            _ => unreachable!("`{}` takes no `bool`", op.row().mnemonic),
        };
        self.module.op(op, Bool, values)
    }

    /// A `.fast` instruction takes subnormals as zeros. Even a device that is not told to keep them need not do that.
    fn fast(&mut self, op: Op, values: &[Id]) -> Id {
        let normal: Vec<_> = values.iter().map(|&value| self.flushed(value)).collect();
        let result = self.on_floats(op, F32, &normal);
        self.flushed(result)
    }

    fn flushed(&mut self, single: Id) -> Id {
        let bits = self.same_bits(F32, U32, single);
        let [exponent, sign] =
            [0x7f80_0000, 0x8000_0000].map(|mask| self.module.with(Spv::BitwiseAnd, U32, bits, mask));
        let zero = self.module.word(0);
        let is_subnormal = self.module.op(Spv::IEqual, Bool, &[exponent, zero]);
        let flushed = self.module.op(Spv::Select, U32, &[is_subnormal, sign, bits]);
        self.same_bits(U32, F32, flushed)
    }

    fn on_floats(&mut self, op: Op, scalar: Scalar, values: &[Id]) -> Id {
        let function = match op {
            Op::Add => return self.exactly(Spv::FAdd, scalar, values),
            Op::Sub => return self.exactly(Spv::FSub, scalar, values),
            Op::Mul => return self.exactly(Spv::FMul, scalar, values),
            Op::Neg => return self.negated(scalar, values[0]),
            // lavapipe can lose an `FAbs` of a value whose sign it knows.
            Op::Abs if scalar == F32 => {
                let bits = self.same_bits(F32, U32, values[0]);
                let size = self.module.with(Spv::BitwiseAnd, U32, bits, 0x7fff_ffff);
                return self.same_bits(U32, F32, size);
            }
            Op::Rcp | Op::FastRcp => {
                let one = self.module.constant(F32, 1f32.to_bits().into());
                return self.exactly(Spv::FDiv, scalar, &[one, values[0]]);
            }
            Op::FastDiv => {
                let inverse = self.fast(Op::FastRcp, &values[1..]);
                return self.exactly(Spv::FMul, scalar, &[values[0], inverse]);
            }
            Op::Eq => return self.module.op(Spv::FOrdEqual, Bool, values),
            Op::Ne => return self.module.op(Spv::FUnordNotEqual, Bool, values),
            Op::Lt => return self.module.op(Spv::FOrdLessThan, Bool, values),
            Op::Le => return self.module.op(Spv::FOrdLessThanEqual, Bool, values),
            Op::Gt => return self.module.op(Spv::FOrdGreaterThan, Bool, values),
            Op::Ge => return self.module.op(Spv::FOrdGreaterThanEqual, Bool, values),
            Op::Mad | Op::Fma => Library::Fma,
            Op::Min => Library::NMin,
            Op::Max => Library::NMax,
            Op::Abs => Library::FAbs,
            Op::Floor => Library::Floor,
            Op::Ceil => Library::Ceil,
            Op::Trunc => Library::Trunc,
            Op::Round => Library::RoundEven,
            Op::FastSqrt => Library::Sqrt,
            Op::Rsqrt | Op::FastRsqrt => Library::InverseSqrt,
            Op::Exp2 | Op::FastExp2 => Library::Exp2,
            Op::Log2 | Op::FastLog2 => Library::Log2,
            _ => unreachable!("lowering removes `{}` on floats", op.row().mnemonic),
        };
        let result = self.call(function, scalar, values);
        self.module.decorate(result, Decoration::NoContraction, None);
        result
    }

    fn on_integers(&mut self, op: Op, types: &[Scalar], values: &[Id]) -> Id {
        let (scalar, is_signed, a) = (held_as(types[0]), types[0].is_signed(), values[0]);
        let by_sign = |signed, unsigned| if is_signed { signed } else { unsigned };
        let (plain, result) = match op {
            Op::Add => (Spv::IAdd, scalar),
            Op::Sub => (Spv::ISub, scalar),
            Op::Mul => (Spv::IMul, scalar),
            Op::Div => (by_sign(Spv::SDiv, Spv::UDiv), scalar),
            Op::Rem if !is_signed => (Spv::UMod, scalar),
            Op::Neg => (Spv::SNegate, scalar),
            Op::And => (Spv::BitwiseAnd, scalar),
            Op::Or => (Spv::BitwiseOr, scalar),
            Op::Xor => (Spv::BitwiseXor, scalar),
            Op::Not => (Spv::Not, scalar),
            Op::Popcnt => (Spv::BitCount, scalar),
            Op::Brev => (Spv::BitReverse, scalar),
            Op::Eq => (Spv::IEqual, Bool),
            Op::Ne => (Spv::INotEqual, Bool),
            Op::Lt => (by_sign(Spv::SLessThan, Spv::ULessThan), Bool),
            Op::Le => (by_sign(Spv::SLessThanEqual, Spv::ULessThanEqual), Bool),
            Op::Gt => (by_sign(Spv::SGreaterThan, Spv::UGreaterThan), Bool),
            Op::Ge => (by_sign(Spv::SGreaterThanEqual, Spv::UGreaterThanEqual), Bool),
            Op::Min => return self.call(if is_signed { Library::SMin } else { Library::UMin }, scalar, values),
            Op::Max => return self.call(if is_signed { Library::SMax } else { Library::UMax }, scalar, values),
            Op::Abs => return if is_signed { self.call(Library::SAbs, scalar, values) } else { a },
            Op::Shl | Op::Shr | Op::Rotl => return self.shift(op, types, values),
            Op::Dot4 => return self.byte_products(types, values),
            Op::MulHi => {
                let word = self.module.ty(U32);
                let pair = self.module.declare(Spv::TypeStruct, None, ids(&[word, word]));
                let halves = self.module.give(by_sign(Spv::SMulExtended, Spv::UMulExtended), pair, ids(values));
                return self.module.word_of(halves, 1);
            }
            Op::Mad | Op::Fma => {
                let product = self.module.op(Spv::IMul, scalar, &values[..2]);
                return self.module.op(Spv::IAdd, scalar, &[product, values[2]]);
            }
            // Vulkan's own remainder is undefined for negative numbers.
            Op::Rem => {
                let quotient = self.module.op(Spv::SDiv, scalar, values);
                let multiple = self.module.op(Spv::IMul, scalar, &[quotient, values[1]]);
                return self.module.op(Spv::ISub, scalar, &[a, multiple]);
            }
            // The highest bit of 0 is taken to be -1.
            Op::Clz => {
                let [last, highest] = [self.module.word(31), self.call(Library::FindUMsb, scalar, values)];
                return self.module.op(Spv::ISub, scalar, &[last, highest]);
            }
            _ => unreachable!("lowering removes `{}` on integers", op.row().mnemonic),
        };
        self.module.op(plain, result, values)
    }

    /// A shift by the width or more is undefined.
    fn shift(&mut self, op: Op, types: &[Scalar], values: &[Id]) -> Id {
        let (scalar, most) = (held_as(types[0]), u64::from(types[0].bits() - 1));
        let count = if held_as(types[1]) == U64 { self.convert(U64, U32, values[1]) } else { values[1] };
        let module = &mut self.module;
        let mut shifted = |op, count| {
            let count = module.with(Spv::BitwiseAnd, U32, count, most);
            module.op(op, scalar, &[values[0], count])
        };
        match op {
            Op::Shl => shifted(Spv::ShiftLeftLogical, count),
            Op::Shr if types[0].is_signed() => shifted(Spv::ShiftRightArithmetic, count),
            Op::Shr => shifted(Spv::ShiftRightLogical, count),
            _ => {
                let back = self.negated(U32, count);
                let high = self.shift(Op::Shl, &[scalar, U32], &[values[0], count]);
                let low = self.shift(Op::Shr, &[scalar, U32], &[values[0], back]);
                self.module.op(Spv::BitwiseOr, scalar, &[high, low])
            }
        }
    }

    fn byte_products(&mut self, types: &[Scalar], values: &[Id]) -> Id {
        let module = &mut self.module;
        module.need_extension("SPV_KHR_integer_dot_product");
        module.need(Capability::DotProduct);
        module.need(Capability::DotProductInput4x8BitPacked);
        let (op, factors) = match (types[0].is_signed(), types[1].is_signed()) {
            (true, true) => (Spv::SDot, [values[0], values[1]]),
            (false, false) => (Spv::UDot, [values[0], values[1]]),
            (true, false) => (Spv::SUDot, [values[0], values[1]]),
            (false, true) => (Spv::SUDot, [values[1], values[0]]),
        };
        let (word, bytes) = (module.ty(U32), PackedVectorFormat::PackedVectorFormat4x8Bit);
        let sum = module.give(op, word, [ids(&factors), vec![bytes.into()]].concat());
        module.op(Spv::IAdd, U32, &[sum, values[2]])
    }
}
