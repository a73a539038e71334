//! Types as written, and what `REG`, `LDS`, `GDS` and `CONST` declare.

use super::expander::{Expander, Outcome, Reported};
use super::values::Value;
use crate::constant::Constant;
use crate::diagnostic::Diagnostic;
use crate::ir::{RegisterId, Role, Slot, SlotId, Space};
use crate::limits;
use crate::source::Span;
use crate::syntax::{Expr, Name, TypeExpr};
use crate::types::{Scalar, Type, VECTOR_WIDTHS};

impl<'m> Expander<'m, '_> {
    pub fn type_named(&mut self, name: Name) -> Outcome<Type> {
        match self.declared(name.text) {
            Some((Value::Type(ty), _)) => return Ok(*ty),
            Some((Value::Spoiled, _)) if Type::named(name.text).is_none() => return Err(Reported),
            _ => {}
        }
        Type::named(name.text).ok_or_else(|| {
            let error = Diagnostic::new(name.span, format!("unknown type `{}`", name.text));
            self.report(match name.text.split_once('x') {
                Some((scalar, _)) if Scalar::named(scalar).is_some() => error.help("a vector has 2, 4, 8 or 16 lanes"),
                _ => error.help("lanes are `u32`, `i32`, `u64`, `i64`, `f32`, `f64`, `bool`, `f16` and `bf16`"),
            })
        })
    }

    pub fn scalar_named(&mut self, name: Name) -> Outcome<Scalar> {
        match self.type_named(name)? {
            Type { scalar, lanes: 1 } => Ok(scalar),
            ty => self.fail(name.span, format!("expected the type of one lane, such as `{}`, found `{ty}`", ty.scalar)),
        }
    }

    /// The range of `usize` or `isize`. They are no lane types, so a constant of one takes any type that it fits.
    pub fn pointer_sized(&self, name: Name) -> Option<Scalar> {
        match name.text {
            "usize" => Some(Scalar::U64),
            "isize" => Some(Scalar::I64),
            _ => None,
        }
    }

    fn lengths(&mut self, ty: &'m TypeExpr<'m>) -> Outcome<Vec<usize>> {
        let length = |length: &'m Expr<'m>| match self.integer(length)? {
            ..=0 => self.fail(length.span, "an array needs at least one element"),
            value => Ok(value.try_into().unwrap_or(usize::MAX)),
        };
        ty.lengths.iter().map(length).collect()
    }

    /// Splits `base` inside `lengths` into a lane or vector, and the lengths of the arrays around that.
    fn vector_within(base: Type, lengths: &[usize]) -> (Type, &[usize]) {
        match lengths {
            [lanes, outer @ ..] if base.lanes == 1 && VECTOR_WIDTHS.contains(lanes) => {
                (Type::new(base.scalar, *lanes), outer)
            }
            _ => (base, lengths),
        }
    }

    fn only_vector(&mut self, base: Type, lengths: &[usize], span: Span) -> Outcome<Type> {
        match Self::vector_within(base, lengths) {
            (ty, []) => Ok(ty),
            _ => self.fail(span, "expected a lane, or a vector of 2, 4, 8 or 16 lanes, found an array"),
        }
    }

    /// A type that is a lane or a vector.
    pub fn vector_type(&mut self, ty: &'m TypeExpr<'m>) -> Outcome<Type> {
        let (base, lengths) = (self.plain_base(ty)?, self.lengths(ty)?);
        self.only_vector(base, &lengths, ty.span)
    }

    pub fn require_lane(&mut self, scalar: Scalar, span: Span) -> Outcome<()> {
        if scalar.lane() == scalar {
            return Ok(());
        }
        self.fail_with(
            span,
            format!("only memory holds `{scalar}`"),
            format!("use `{}`, which it loads as", scalar.lane()),
        )
    }

    pub fn declare_registers(&mut self, name: Name<'m>, ty: &'m TypeExpr<'m>) {
        let value = self.registers(name, ty).unwrap_or(Value::Spoiled);
        self.declare(name, value);
    }

    fn registers(&mut self, name: Name, written: &'m TypeExpr<'m>) -> Outcome<Value<'m>> {
        let base = match written.fragment {
            Some(fragment) => self.fragment_type(fragment, written.base)?,
            None => self.type_named(written.base)?,
        };
        let lengths = self.lengths(written)?;
        let (ty, lengths) = Self::vector_within(base, &lengths);
        self.require_lane(ty.scalar, written.base.span)?;
        let count = lengths.iter().fold(1usize, |count, &length| count.saturating_mul(length));
        self.spend_registers(ty, count, written.span)?;
        if let Some(fragment) = written.fragment {
            self.fragments
                .extend((0..count).map(|element| (RegisterId(self.program.registers.len() + element), fragment)));
        }
        if lengths.is_empty() {
            return Ok(self.program.add_register(name.text.to_owned(), ty, Role::Variable).into());
        }
        let first = RegisterId(self.program.registers.len());
        for element in 0..count {
            let mut stride = count;
            let indexes = lengths.iter().rev().map(|length| {
                stride /= length;
                format!("[{}]", element / stride % length)
            });
            self.program.add_register(name.text.to_owned() + &indexes.collect::<String>(), ty, Role::Variable);
        }
        Ok(Value::Array(first, lengths.iter().rev().copied().collect()))
    }

    /// Declares LDS or GDS, as `space` makes of its length.
    pub fn declare_array(&mut self, name: Name<'m>, ty: &'m TypeExpr<'m>, space: fn(u64) -> Space) {
        let value = self.array(name, ty, space).unwrap_or(Value::Spoiled);
        self.declare(name, value);
    }

    fn array(&mut self, name: Name, written: &'m TypeExpr<'m>, space: fn(u64) -> Space) -> Outcome<Value<'m>> {
        let (base, lengths) = (self.plain_base(written)?, self.lengths(written)?);
        let is_lds = matches!(space(0), Space::Lds(_));
        let word = if is_lds { "LDS" } else { "GDS" };
        let Some((&len, inner)) = lengths.split_last() else {
            let help = format!("write `{word} {}: [{base}; 1]`", name.text);
            return self.fail_with(written.span, format!("{word} is declared as an array"), help);
        };
        let (element, []) = Self::vector_within(base, inner) else {
            let help = "multiply the lengths, and index with `row * WIDTH + column`";
            return self.fail_with(written.span, format!("{word} has one dimension, of lanes or vectors"), help);
        };
        let bytes = (len as u64).saturating_mul(element.bytes() as u64);
        if is_lds {
            self.lds_bytes = self.lds_bytes.saturating_add(bytes);
            if self.lds_bytes > limits::LDS_BYTES {
                return self.past_limit(
                    written.span,
                    format!("the kernel declares more than {} bytes of LDS", limits::LDS_BYTES),
                );
            }
        } else if bytes > limits::GDS_BYTES
            || self.program.slots.iter().filter(|it| matches!(it.space, Space::Gds(_))).count() == limits::GDS_SLOTS
        {
            let message = format!(
                "a kernel has at most {} arrays in GDS, each of at most {} bytes",
                limits::GDS_SLOTS,
                limits::GDS_BYTES
            );
            return self.past_limit(written.span, message);
        }
        Ok(self.add_slot(name, element, space(len as u64)))
    }

    fn plain_base(&mut self, written: &TypeExpr) -> Outcome<Type> {
        match written.fragment {
            Some(_) => self.fail(written.span, "only a register holds a fragment"),
            None => self.type_named(written.base),
        }
    }

    pub fn add_slot(&mut self, name: Name, element: Type, space: Space) -> Value<'m> {
        self.program.slots.push(Slot::new(name.text, element, space));
        Value::Slot(SlotId(self.program.slots.len() - 1))
    }

    pub fn declare_constant(&mut self, name: Name<'m>, ty: Option<Name<'m>>, expr: &'m Expr<'m>) {
        let value = self.value(expr).and_then(|value| match (value, ty) {
            (Value::Constant(constant), Some(ty)) => self.ascribe(constant, ty, expr.span).map(Value::Constant),
            (Value::Vector(lanes), Some(written)) => {
                let ty = self.type_named(written)?;
                if ty.lanes != lanes.len() {
                    return self.fail(expr.span, format!("expected `{ty}`, found a vector of {} lanes", lanes.len()));
                }
                self.folded(lanes.iter().map(|lane| lane.with_type(ty.scalar)).collect(), expr.span).map(Value::Vector)
            }
            (value @ (Value::Constant(_) | Value::Vector(_)), None) => Ok(value),
            (other, _) => self.mismatch(expr.span, "a constant", &other),
        });
        self.declare(name, value.unwrap_or(Value::Spoiled));
    }

    /// `constant` as the Rust type `ty`.
    pub fn ascribe(&mut self, constant: Constant, ty: Name, span: Span) -> Outcome<Constant> {
        let typed = match self.pointer_sized(ty) {
            Some(scalar) => constant.with_type(scalar).map(|fitted| Constant { ty: None, ..fitted }),
            None => constant.with_type(self.scalar_named(ty)?),
        };
        self.folded(typed, span)
    }
}
