//! Rust's methods on numbers, for constant expressions.
//!
//! Those on floats are worked out in `f64` by `libm`, and not by the host's library. So a kernel that is checked on one
//! machine and run on another has the same constants on both.

use super::Number::{Bool, Float, Integer};
use super::{Constant, Number, Outcome, float};
use crate::diagnostic::counted;
use crate::types::Scalar;

/// A method's name, and how many arguments it takes.
type Methods = &'static [(&'static str, usize)];

#[rustfmt::skip]
const ON_FLOATS: Methods = &[
    ("abs", 0), ("acos", 0), ("asin", 0), ("atan", 0), ("atan2", 1), ("cbrt", 0), ("ceil", 0), ("clamp", 2), ("cos", 0),
    ("cosh", 0), ("exp", 0), ("exp2", 0), ("floor", 0), ("fract", 0), ("hypot", 1), ("ln", 0), ("log10", 0), ("log2", 0),
    ("max", 1), ("min", 1), ("powf", 1), ("powi", 1), ("recip", 0), ("round", 0), ("signum", 0), ("sin", 0), ("sinh", 0),
    ("sqrt", 0), ("tan", 0), ("tanh", 0), ("to_bits", 0), ("to_degrees", 0), ("to_radians", 0), ("trunc", 0),
];

#[rustfmt::skip]
const ON_INTEGERS: Methods = &[
    ("abs", 0), ("abs_diff", 1), ("clamp", 2), ("div_ceil", 1), ("div_euclid", 1), ("ilog2", 0), ("is_multiple_of", 1),
    ("is_power_of_two", 0), ("isqrt", 0), ("max", 1), ("min", 1), ("next_multiple_of", 1), ("next_power_of_two", 0),
    ("pow", 1), ("rem_euclid", 1), ("signum", 0),
];

/// Those whose result can depend on the integer's width.
#[rustfmt::skip]
const ON_BITS: Methods = &[
    ("count_ones", 0), ("count_zeros", 0), ("leading_zeros", 0), ("reverse_bits", 0), ("rotate_left", 1), ("rotate_right", 1),
    ("swap_bytes", 0), ("trailing_zeros", 0), ("wrapping_add", 1), ("wrapping_mul", 1), ("wrapping_neg", 0), ("wrapping_sub", 1),
];

impl Constant {
    /// The name of each method that it has, and how many arguments that takes.
    pub(crate) fn methods(self) -> impl Iterator<Item = (&'static str, usize)> {
        let lists: &[Methods] = match self.number {
            Integer(_) => &[ON_INTEGERS, ON_BITS],
            Float(..) => &[ON_FLOATS],
            Bool(_) => &[],
        };
        lists.iter().copied().flatten().copied()
    }

    /// `name` is one of its [`methods`](Self::methods).
    pub(crate) fn call(self, name: &str, arguments: &[Constant]) -> Outcome<Constant> {
        let wanted = self.methods().find(|&(own, _)| own == name).map_or(0, |(_, wanted)| wanted);
        if arguments.len() != wanted {
            return Err(format!("`{name}` takes {}, found {}", counted(wanted, "argument"), arguments.len()));
        }
        let undefined = || format!("`{name}` of `{self}` is not defined for these values, or overflows");
        let Integer(value) = self.number else { return self.on_float(name, arguments)?.ok_or_else(undefined) };
        let mut others = [0; 2];
        for (other, argument) in others.iter_mut().zip(arguments) {
            let Integer(integer) = argument.number else {
                return Err(format!("expected an integer, found `{argument}`"));
            };
            *other = integer;
        }
        if ON_BITS.iter().any(|&(own, _)| own == name) {
            return self.on_bits(name, value, others[0]);
        }
        match on_integer(name, value, others).ok_or_else(undefined)? {
            Bool(holds) => Ok(holds.into()),
            number if name == "ilog2" => Ok(Constant { number, ty: None }),
            number if name == "abs_diff" => Constant { ty: self.ty.map(Scalar::unsigned), ..self }.holding(number),
            number => self.holding(number),
        }
    }

    /// `number` in the type of `self`, if that has one.
    fn holding(self, number: Number) -> Outcome<Constant> {
        let untyped = Constant { number, ty: None };
        self.ty.map_or(Ok(untyped), |ty| untyped.with_type(ty))
    }

    /// It gives `None` where finite numbers have no finite result.
    fn on_float(self, name: &str, arguments: &[Constant]) -> Outcome<Option<Constant>> {
        if name == "to_bits" {
            let ty = self.ty.ok_or("`to_bits` needs to know the type; write it as in `1.5f32.to_bits()`")?;
            return Ok(Some(i128::from(self.bits(ty)?).into()));
        }
        let mut values = [0.0; 3];
        for (value, constant) in values.iter_mut().zip([&self].into_iter().chain(arguments)) {
            *value = f64::from_bits(constant.cast(Scalar::F64)?.bits(Scalar::F64)?);
        }
        let result = float_method(name, values);
        if !result.is_finite() && values.iter().all(|value| value.is_finite()) {
            return Ok(None);
        }
        self.holding(float(result)).map(Some)
    }

    fn on_bits(self, name: &str, value: i128, other: i128) -> Outcome<Constant> {
        let count = |count: u32| Ok(i128::from(count).into());
        let ty = match (self.ty, name) {
            (Some(ty), _) => ty,
            (None, "count_ones") if value >= 0 => return count(value.count_ones()),
            (None, "trailing_zeros") if value != 0 => return count(value.trailing_zeros()),
            (None, _) => return Err(format!("`{name}` needs to know the width; write it as in `(i as u32).{name}()`")),
        };
        let (bits, width) = (self.bits(ty)?, ty.bits());
        let spare = 64 - width;
        let rotated = |left: i128| {
            let shifted = u128::from(bits) << left.rem_euclid(width.into());
            (shifted | shifted >> width) as u64
        };
        let result = match name {
            "count_ones" => return count(bits.count_ones()),
            "count_zeros" => return count(width - bits.count_ones()),
            "leading_zeros" => return count(bits.leading_zeros() - spare),
            "trailing_zeros" => return count(bits.trailing_zeros().min(width)),
            "reverse_bits" => bits.reverse_bits() >> spare,
            "swap_bytes" => bits.swap_bytes() >> spare,
            "rotate_left" => rotated(other),
            "rotate_right" => rotated(other.wrapping_neg()),
            "wrapping_add" => bits.wrapping_add(other as u64),
            "wrapping_sub" => bits.wrapping_sub(other as u64),
            "wrapping_mul" => bits.wrapping_mul(other as u64),
            "wrapping_neg" => bits.wrapping_neg(),
            _ => unreachable!("`{name}` is listed"),
        };
        Ok(Constant::from_bits(ty, result))
    }
}

fn on_integer(name: &str, a: i128, [b, c]: [i128; 2]) -> Option<Number> {
    let unsigned = |value: i128| u128::try_from(value).ok();
    Some(Integer(match name {
        "abs" => a.checked_abs()?,
        "abs_diff" => a.abs_diff(b).try_into().ok()?,
        "clamp" => (b <= c).then(|| a.clamp(b, c))?,
        "div_ceil" => unsigned(a)?.checked_next_multiple_of(unsigned(b)?)?.checked_div(unsigned(b)?)? as i128,
        "div_euclid" => a.checked_div_euclid(b)?,
        "ilog2" => a.checked_ilog2()?.into(),
        "is_multiple_of" => return Some(Bool(a.unsigned_abs().is_multiple_of(b.unsigned_abs()))),
        "is_power_of_two" => return Some(Bool(unsigned(a).is_some_and(u128::is_power_of_two))),
        "isqrt" => a.checked_isqrt()?,
        "max" => a.max(b),
        "min" => a.min(b),
        "next_multiple_of" => unsigned(a)?.checked_next_multiple_of(unsigned(b)?)?.try_into().ok()?,
        "next_power_of_two" => unsigned(a)?.checked_next_power_of_two()?.try_into().ok()?,
        "pow" => a.checked_pow(b.try_into().ok()?)?,
        "rem_euclid" => a.checked_rem_euclid(b)?,
        "signum" => a.signum(),
        _ => unreachable!("`{name}` is listed"),
    }))
}

fn float_method(name: &str, [a, b, c]: [f64; 3]) -> f64 {
    match name {
        "abs" => a.abs(),
        "acos" => libm::acos(a),
        "asin" => libm::asin(a),
        "atan" => libm::atan(a),
        "atan2" => libm::atan2(a, b),
        "cbrt" => libm::cbrt(a),
        "ceil" => a.ceil(),
        "clamp" if b <= c => a.clamp(b, c),
        "clamp" => f64::NAN,
        "cos" => libm::cos(a),
        "cosh" => libm::cosh(a),
        "exp" => libm::exp(a),
        "exp2" => libm::exp2(a),
        "floor" => a.floor(),
        "fract" => a.fract(),
        "hypot" => libm::hypot(a, b),
        "ln" => libm::log(a),
        "log10" => libm::log10(a),
        "log2" => libm::log2(a),
        "max" => libm::fmax(a, b),
        "min" => libm::fmin(a, b),
        "powf" | "powi" => libm::pow(a, b),
        "recip" => a.recip(),
        "round" => a.round(),
        "signum" => a.signum(),
        "sin" => libm::sin(a),
        "sinh" => libm::sinh(a),
        "sqrt" => a.sqrt(),
        "tan" => libm::tan(a),
        "tanh" => libm::tanh(a),
        "to_degrees" => a.to_degrees(),
        "to_radians" => a.to_radians(),
        "trunc" => a.trunc(),
        _ => unreachable!("`{name}` is listed"),
    }
}
