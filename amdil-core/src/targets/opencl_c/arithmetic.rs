//! OpenCL C for instructions on registers. Signed overflow is undefined in C, so what wraps is done unsigned.

use super::{Dialect, Writer, type_name};
use crate::ir::Operand;
use crate::table::Op;
use crate::types::{Scalar, Type};

pub(super) fn has_instruction(op: Op, from: Scalar, to: Scalar) -> bool {
    match op {
        _ if from.is_half() && !op.only_moves() => false,
        // `convert_*_sat` should take NaN to 0, but not every driver's does.
        Op::Cvt => !(from.is_small_float() || to.is_small_float() || (from.is_float() && to.is_integer())),
        // `fmod` should be exact, but some drivers give up when the operands are far apart.
        Op::Rem => from.is_integer(),
        Op::Brev | Op::Rotr | Op::Ctz | Op::Bswap | Op::Permute | Op::Dot4 | Op::Tanh => false,
        // The `native_` functions promise no bound.
        Op::FastDiv | Op::FastSqrt | Op::FastRcp | Op::FastRsqrt | Op::FastExp2 | Op::FastLog2 | Op::FastTanh => false,
        Op::Div | Op::Min | Op::Max | Op::Abs | Op::MulHi | Op::Rotl | Op::Popcnt | Op::Clz => true,
        Op::Sqrt | Op::Rcp | Op::Rsqrt | Op::Floor | Op::Ceil | Op::Trunc | Op::Round => true,
        Op::Exp2 | Op::Log2 | Op::Exp | Op::Log | Op::Sin | Op::Cos => true,
        Op::Mov | Op::Bitcast | Op::Select | Op::Add | Op::Sub | Op::Mul | Op::Mad | Op::Fma | Op::Neg => true,
        Op::And | Op::Or | Op::Xor | Op::Not | Op::Shl | Op::Shr => true,
        Op::Eq | Op::Ne | Op::Lt | Op::Le | Op::Gt | Op::Ge => true,
        // Lowering writes it out for every target.
        Op::Dot => false,
    }
}

/// `value`, a `from`, with its bits read as `scalar`s.
pub(super) fn reinterpreted(value: &str, from: Type, scalar: Scalar) -> String {
    if from.scalar == scalar {
        value.into()
    } else {
        format!("as_{}({value})", type_name(Type::new(scalar, from.lanes)))
    }
}

pub(super) fn converted(value: &str, from: Type, scalar: Scalar) -> String {
    let to = type_name(Type::new(scalar, from.lanes));
    if from.scalar.is_integer() && scalar.is_integer() && from.scalar.is_signed() != scalar.is_signed() {
        // The size changes apart from the signedness, since NVIDIA's compiler can get the two together wrong.
        let is_between =
            |between: &Scalar| between.is_integer() && between.bits() == scalar.bits() && *between != scalar;
        let between = Scalar::ALL.into_iter().find(is_between).unwrap_or(scalar);
        return reinterpreted(&converted(value, from, between), Type::new(between, from.lanes), scalar);
    }
    if to == type_name(from) { value.into() } else { format!("convert_{to}({value})") }
}

/// `expression` of `values`, computed on unsigned lanes if `ty` is a signed integer.
fn wrapping(ty: Type, values: &[&str], expression: impl FnOnce(&[String]) -> String) -> String {
    let working = Type::new(if ty.scalar.is_signed() { ty.scalar.unsigned() } else { ty.scalar }, ty.lanes);
    let values: Vec<_> = values.iter().map(|value| reinterpreted(value, ty, working.scalar)).collect();
    reinterpreted(&expression(&values), working, ty.scalar)
}

pub(super) fn negation(ty: Type, value: &str) -> String {
    wrapping(ty, &[value], |values| format!("(-{})", values[0]))
}

impl Writer<'_> {
    /// `value`, mixed with a zero that the driver's compiler cannot see.
    ///
    /// Library functions cast their argument to an integer on the way. If the compiler knows it to be NaN or
    /// huge, it takes that cast as undefined, and may delete the code around it.
    fn opaque(&self, value: &str, ty: Type) -> String {
        let bits = Type::new(ty.scalar.unsigned(), ty.lanes);
        let mixed = format!(
            "{} ^ ({}){}",
            reinterpreted(value, ty, bits.scalar),
            type_name(bits.scalar.into()),
            self.lanes(self.zero)
        );
        reinterpreted(&mixed, bits, ty.scalar)
    }

    pub(super) fn compute(&self, op: Op, to: Type, sources: &[Operand]) -> String {
        let values: Vec<_> = sources.iter().map(|source| self.value(source)).collect();
        let values: Vec<_> = values.iter().map(String::as_str).collect();
        let (from, a, last) = (sources[0].ty(), values[0], values[values.len() - 1]);
        let is_float = from.scalar.is_float();
        let call = |function: &str| format!("{function}({})", values.join(", "));
        let infix = |operator: &str| format!("{a} {operator} {last}");
        let wrapped = |operator: &str| wrapping(from, &values, |values| values.join(&format!(" {operator} ")));
        let count = |scalar| converted(last, sources[1].ty(), scalar);
        let compare = |operator: &str| match (from.lanes, from.scalar.bytes()) {
            (1, _) => format!("-({})", infix(operator)),
            (_, 8) => format!("convert_{}({})", type_name(to), infix(operator)),
            _ => infix(operator),
        };
        let library = |function: &str| format!("{function}({})", self.opaque(a, from));
        let by_lane = || {
            let lane =
                |lane| self.compute(op, to.scalar.into(), &sources.iter().map(|it| it.lane(lane)).collect::<Vec<_>>());
            format!("({})({})", type_name(to), (0..to.lanes).map(lane).collect::<Vec<_>>().join(", "))
        };
        match op {
            // PoCL's vector sine gets small lanes wrong when another lane is huge.
            Op::Sin | Op::Cos if to.lanes > 1 => by_lane(),
            // If one lane's result is unused, NVIDIA's compiler can take the whole division as undefined.
            Op::Div | Op::Rem if to.lanes > 1 && !is_float => by_lane(),
            Op::Mov => a.into(),
            Op::Cvt if is_float && to.scalar.is_integer() && self.dialect.saturates() => {
                library(&format!("convert_{}_sat", type_name(to)))
            }
            Op::Bitcast if from.bytes() == to.bytes() => reinterpreted(a, from, to.scalar),
            Op::Cvt | Op::Bitcast => converted(a, from, to.scalar),
            Op::Select if to.lanes == 1 => format!("{a} ? {} : {last}", values[1]),
            Op::Select => {
                let mask = [Scalar::I8, Scalar::I16, Scalar::I64]
                    .into_iter()
                    .find(|mask| mask.bytes() == to.scalar.bytes() && to.scalar != Scalar::Bool);
                format!("select({last}, {}, {})", values[1], converted(a, from, mask.unwrap_or(Scalar::I32)))
            }
            Op::Add => wrapped("+"),
            Op::Sub => wrapped("-"),
            Op::Mul => wrapped("*"),
            Op::Div => infix("/"),
            Op::Rem => infix("%"),
            // `fmin` and `fmax` may return a signalling NaN rather than ignore it.
            Op::Min if is_float => format!("({a} != {a} | {last} < {a}) ? {last} : {a}"),
            Op::Max if is_float => format!("({a} != {a} | {last} > {a}) ? {last} : {a}"),
            Op::Min => call("min"),
            Op::Max => call("max"),
            Op::Neg => negation(from, a),
            Op::Abs if is_float => call("fabs"),
            Op::Abs if from.scalar.is_signed() => format!("max({a}, {})", negation(from, a)),
            Op::Abs => a.into(),
            // Intel's signed form can be wrong for a negated `MIN`. The unsigned one counts a sign bit as 2⁶³ and not
            // as minus that, so for each negative factor it is too large by the other.
            Op::MulHi if from.scalar == Scalar::I64 && self.dialect == Dialect::ForIntelCpu => {
                wrapping(from, &values, |values| {
                    let (a, b) = (&values[0], &values[1]);
                    format!("mul_hi({a}, {b}) - ({a} >> 63) * {b} - ({b} >> 63) * {a}")
                })
            }
            Op::MulHi => call("mul_hi"),
            Op::Mad if is_float => call("mad"),
            Op::Fma if is_float => call("fma"),
            Op::Mad | Op::Fma => {
                wrapping(from, &values, |values| format!("{} * {} + {}", values[0], values[1], values[2]))
            }
            Op::And => infix("&"),
            Op::Or => infix("|"),
            Op::Xor => infix("^"),
            Op::Not => format!("~{a}"),
            Op::Shl => wrapping(from, &[a], |values| format!("{} << {}", values[0], count(from.scalar.unsigned()))),
            Op::Shr => format!("{a} >> {}", count(from.scalar)),
            Op::Rotl => {
                wrapping(from, &[a], |values| format!("rotate({}, {})", values[0], count(from.scalar.unsigned())))
            }
            Op::Popcnt => call("popcount"),
            Op::Clz => call("clz"),
            Op::Eq => compare("=="),
            Op::Ne => compare("!="),
            Op::Lt => compare("<"),
            Op::Le => compare("<="),
            Op::Gt => compare(">"),
            Op::Ge => compare(">="),
            Op::Sqrt => call("sqrt"),
            Op::Rcp => format!("({})1 / {a}", type_name(from)),
            Op::Rsqrt => call("rsqrt"),
            Op::Floor => library("floor"),
            Op::Ceil => library("ceil"),
            Op::Trunc => library("trunc"),
            Op::Round => library("rint"),
            Op::Exp2 => library("exp2"),
            Op::Log2 => library("log2"),
            Op::Exp => library("exp"),
            Op::Log => library("log"),
            Op::Sin => library("sin"),
            Op::Cos => library("cos"),
            _ => unreachable!("lowering removes `{}`", op.row().mnemonic),
        }
    }
}
