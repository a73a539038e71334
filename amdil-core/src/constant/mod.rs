//! Compile-time values: literals, Rust's operators on them, and their fit to a lane type.

mod methods;

use std::fmt;

use crate::syntax::{BinaryOp, UnaryOp};
use crate::types::Scalar;

/// The value of a constant.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    /// A whole number.
    Integer(i128),
    /// A float, and the `f32` nearest to it. A literal's is rounded from its digits, as Rust's is.
    Float(f64, f32),
    /// `true` or `false`.
    Bool(bool),
}

use Number::*;

/// A compile-time value. Without a type it takes the one that its use needs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Constant {
    /// The value.
    pub number: Number,
    /// The type that a suffix, a cast or a declaration gave it.
    pub ty: Option<Scalar>,
}

type Outcome<T> = Result<T, String>;

fn float(value: f64) -> Number {
    Float(value, value as f32)
}

impl From<i128> for Constant {
    fn from(value: i128) -> Constant {
        Constant { number: Integer(value), ty: None }
    }
}

impl From<bool> for Constant {
    fn from(value: bool) -> Constant {
        Constant { number: Bool(value), ty: Some(Scalar::Bool) }
    }
}

impl Constant {
    /// Reads a Rust number literal.
    pub(crate) fn parse(literal: &str) -> Outcome<Constant> {
        let text = literal.replace('_', "").to_ascii_lowercase();
        let (radix, text) = match text.split_at_checked(2) {
            Some(("0x", digits)) => (16, digits),
            Some(("0o", digits)) => (8, digits),
            Some(("0b", digits)) if digits != "f16" => (2, digits),
            _ => (10, text.as_str()),
        };
        let starts_suffix = |c| matches!(c, 'u' | 'i') || (radix == 10 && matches!(c, 'f' | 'b'));
        let (digits, suffix) = text.split_at(text.find(starts_suffix).unwrap_or(text.len()));
        let malformed = || format!("`{literal}` is not a number that a kernel can use");
        let ty = match suffix {
            "" | "usize" | "isize" => None,
            _ => Some(Scalar::named(suffix).ok_or_else(malformed)?),
        };
        let number = if radix == 10 && (digits.contains(['.', 'e']) || suffix.contains('f')) {
            let double = digits.parse().ok().filter(|value: &f64| value.is_finite()).ok_or_else(malformed)?;
            Float(double, digits.parse().map_err(|_| malformed())?)
        } else {
            Integer(i128::from_str_radix(digits, radix).map_err(|_| malformed())?)
        };
        match (number, ty) {
            // Whether an integer fits is judged at its use, so that `-2147483648i32` can be written.
            (Float(..), Some(ty)) => Constant { number, ty: None }.with_type(ty),
            _ => Ok(Constant { number, ty }),
        }
    }

    /// `PI`, `TAU` or `E`.
    pub(crate) fn named(name: &str) -> Option<Constant> {
        let value = match name {
            "PI" => std::f64::consts::PI,
            "TAU" => std::f64::consts::TAU,
            "E" => std::f64::consts::E,
            _ => return None,
        };
        Some(Constant { number: float(value), ty: None })
    }

    /// A constant such as `u32::MAX` or `f32::INFINITY`.
    pub(crate) fn associated(ty: Scalar, name: &str) -> Option<Constant> {
        let epsilon = || ty.float(ty.round_float(1.0) + 1) - 1.0;
        // Rounding gives the greatest value, or the infinity just after it.
        let greatest = || {
            let rounded = ty.round_float(f64::INFINITY);
            ty.float(rounded - u64::from(ty.float(rounded).is_infinite()))
        };
        let number = match name {
            "BITS" => return Some(i128::from(ty.bits()).into()),
            "MIN" if ty.is_integer() => Integer(ty.range().0),
            "MAX" if ty.is_integer() => Integer(ty.range().1),
            _ if !ty.is_float() && !ty.is_small_float() => return None,
            "MIN" => float(-greatest()),
            "MAX" => float(greatest()),
            "EPSILON" => float(epsilon()),
            // Its bits are those of the fraction, plus one.
            "MIN_POSITIVE" => float(ty.float(epsilon().recip() as u64)),
            // No conversion to an 8-bit float gives an infinity.
            "INFINITY" | "NEG_INFINITY" if ty.is_quarter() => return None,
            "INFINITY" => float(f64::INFINITY),
            "NEG_INFINITY" => float(f64::NEG_INFINITY),
            "NAN" => float(f64::NAN),
            _ => return None,
        };
        Some(Constant { number, ty: Some(ty) })
    }

    pub(crate) fn is_integer(&self) -> bool {
        matches!(self.number, Integer(_))
    }

    /// Its bits as a `ty`, which it must fit exactly; a float rounds.
    pub fn bits(self, ty: Scalar) -> Outcome<u64> {
        let bits = match self.number {
            _ if self.ty.is_some_and(|own| own.lane() != ty.lane()) => None,
            Bool(value) => Some(value.into()),
            _ if ty == Scalar::Bool => None,
            Integer(value) if ty.is_integer() => {
                let fits = |ty: Scalar| (ty.range().0..=ty.range().1).contains(&value);
                (fits(ty) && self.ty.is_none_or(fits)).then_some(value as u64 & ty.mask())
            }
            Integer(value) => Some(ty.round_integer(value))
                .filter(|&bits| ty.float(bits).abs() < i128::MAX as f64 && ty.float(bits) as i128 == value),
            Float(value, _) if ty.is_integer() => {
                Constant::from(value as i128).bits(ty).ok().filter(|_| value.fract() == 0.0)
            }
            Float(value, single) => {
                let bits = if ty == Scalar::F32 { single.to_bits().into() } else { ty.round_float(value) };
                // An 8-bit float would saturate where another becomes infinite.
                let is_saturated = ty.is_quarter() && value.abs() > ty.float(ty.round_float(f64::MAX));
                (!is_saturated && (ty.float(bits).is_finite() || !value.is_finite())).then_some(bits)
            }
        };
        bits.ok_or_else(|| match self.ty {
            Some(own) if own.lane() != ty.lane() => format!("expected `{ty}`, found a constant of type `{own}`"),
            own => format!("`{self}` does not fit in `{}`", own.unwrap_or(ty)),
        })
    }

    fn from_bits(ty: Scalar, bits: u64) -> Constant {
        let number = match ty {
            Scalar::Bool => Bool(bits != 0),
            _ if ty.is_integer() => Integer(ty.integer(bits)),
            _ => float(ty.float(bits)),
        };
        Constant { number, ty: Some(ty) }
    }

    /// The same value as a `ty`, which it must fit.
    pub(crate) fn with_type(self, ty: Scalar) -> Outcome<Constant> {
        Ok(Constant::from_bits(ty, self.bits(ty)?))
    }

    /// The same for a `CONST` that is declared a `ty`. There an `f64` is rounded to any other float.
    pub(crate) fn declared_as(self, ty: Scalar) -> Outcome<Constant> {
        let is_rounded = self.ty == Some(Scalar::F64) && (ty.is_float() || ty.is_small_float());
        Constant { ty: self.ty.filter(|_| !is_rounded), ..self }.with_type(ty)
    }

    /// Rust's `as`.
    pub(crate) fn cast(self, ty: Scalar) -> Outcome<Constant> {
        let bits = match self.number {
            Bool(value) if ty.is_integer() || ty == Scalar::Bool => value.into(),
            Integer(value) if ty.is_integer() => value as u64,
            Float(value, _) if ty.is_integer() => (value as i128).clamp(ty.range().0, ty.range().1) as u64,
            Integer(value) if ty != Scalar::Bool => ty.round_integer(value),
            Float(value, _) if ty != Scalar::Bool => ty.round_float(value),
            _ => return Err(format!("`{self}` cannot be cast to `{ty}`")),
        };
        Ok(Constant::from_bits(ty, bits))
    }

    pub(crate) fn unary(self, op: UnaryOp) -> Outcome<Constant> {
        let number = match (op, self.number) {
            (UnaryOp::Negate, Integer(value)) => Integer(value.checked_neg().ok_or("this constant overflows")?),
            (UnaryOp::Negate, Float(double, single)) => Float(-double, -single),
            (UnaryOp::Not, Integer(value)) => Integer(self.ty.map_or(!value, |ty| ty.integer(!value as u64))),
            (UnaryOp::Not, Bool(value)) => Bool(!value),
            (UnaryOp::Negate, Bool(_)) => return Err("a `bool` cannot be negated; `!` inverts it".into()),
            (UnaryOp::Not, Float(..)) => return Err("`!` takes an integer or a `bool`, not a float".into()),
        };
        Ok(Constant { number, ..self })
    }

    pub(crate) fn binary(self, op: BinaryOp, right: Constant) -> Outcome<Constant> {
        let ty = match (self.ty, right.ty) {
            _ if matches!(op, BinaryOp::Shl | BinaryOp::Shr) => self.ty,
            (Some(a), Some(b)) if a != b => return Err(format!("this mixes constants of type `{a}` and `{b}`")),
            (a, b) => a.or(b),
        };
        let number = match (self.number, right.number) {
            (Integer(a), Integer(b)) => integer_operation(op, a, b)?,
            (Bool(a), Bool(b)) => bool_operation(op, a, b),
            _ => {
                let widen = |side: Constant| match (side.number, ty) {
                    (_, Some(ty)) if !ty.is_integer() && ty != Scalar::Bool => side.bits(ty).map(|bits| ty.float(bits)),
                    _ => side.bits(Scalar::F64).map(f64::from_bits),
                };
                float_operation(op, widen(self)?, widen(right)?)?
            }
        };
        match (number, ty) {
            (None, _) => Err(format!("`{}` does not apply to `{self}` and `{right}`", op.spelling())),
            (Some(Bool(value)), _) => Ok(value.into()),
            (Some(number), Some(ty)) => Constant { number, ty: None }.with_type(ty),
            (Some(number), None) => Ok(Constant { number, ty }),
        }
    }
}

fn comparison<T: PartialOrd>(op: BinaryOp, a: T, b: T) -> Option<Number> {
    Some(Bool(match op {
        BinaryOp::Eq => a == b,
        BinaryOp::Ne => a != b,
        BinaryOp::Lt => a < b,
        BinaryOp::Le => a <= b,
        BinaryOp::Gt => a > b,
        BinaryOp::Ge => a >= b,
        _ => return None,
    }))
}

fn integer_operation(op: BinaryOp, a: i128, b: i128) -> Outcome<Option<Number>> {
    let count = u32::try_from(b).ok();
    let value = match op {
        BinaryOp::Div | BinaryOp::Rem if b == 0 => return Err("this constant divides by zero".into()),
        BinaryOp::Add => a.checked_add(b),
        BinaryOp::Sub => a.checked_sub(b),
        BinaryOp::Mul => a.checked_mul(b),
        BinaryOp::Div => a.checked_div(b),
        BinaryOp::Rem => a.checked_rem(b),
        BinaryOp::Shl => count.and_then(|count| a.checked_shl(count).filter(|shifted| shifted >> count == a)),
        BinaryOp::Shr => count.and_then(|count| a.checked_shr(count)),
        BinaryOp::BitAnd => Some(a & b),
        BinaryOp::BitOr => Some(a | b),
        BinaryOp::BitXor => Some(a ^ b),
        _ => return Ok(comparison(op, a, b)),
    };
    Ok(Some(Integer(value.ok_or("this constant overflows")?)))
}

fn float_operation(op: BinaryOp, a: f64, b: f64) -> Outcome<Option<Number>> {
    let value = match op {
        BinaryOp::Add => a + b,
        BinaryOp::Sub => a - b,
        BinaryOp::Mul => a * b,
        BinaryOp::Div => a / b,
        BinaryOp::Rem => a % b,
        _ => return Ok(comparison(op, a, b)),
    };
    if !value.is_finite() && a.is_finite() && b.is_finite() {
        return Err("this constant is not finite; write `f32::INFINITY` or `f32::NAN` if that is meant".into());
    }
    Ok(Some(float(value)))
}

fn bool_operation(op: BinaryOp, a: bool, b: bool) -> Option<Number> {
    match op {
        BinaryOp::And | BinaryOp::BitAnd => Some(Bool(a & b)),
        BinaryOp::Or | BinaryOp::BitOr => Some(Bool(a | b)),
        BinaryOp::BitXor => Some(Bool(a ^ b)),
        _ => comparison(op, a, b),
    }
}

impl fmt::Display for Constant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.number {
            Integer(value) => write!(f, "{value}"),
            Float(value, _) => write!(f, "{value:?}"),
            Bool(value) => write!(f, "{value}"),
        }
    }
}
