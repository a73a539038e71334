//! Types as written, and what `REG`, `LDS`, `GDS` and `PRIVATE` declare.

use super::expander::{Expander, Outcome, Reported};
use super::values::Value;
use crate::constant::Constant;
use crate::diagnostic::Diagnostic;
use crate::ir::{RegisterId, Role, Slot, SlotId, Space, View};
use crate::limits;
use crate::shape::alignment_unit;
use crate::source::Span;
use crate::syntax::{ArrayItem, Expr, Name, SpecialType, TypeExpr};
use crate::types::{Scalar, Type, VECTOR_WIDTHS};

impl<'m> Expander<'m, '_> {
    pub fn type_named(&mut self, name: Name) -> Outcome<Type> {
        match self.declared(name.text) {
            Some((Value::Type(ty), _)) => return Ok(*ty),
            Some((Value::Struct(_), _)) if Type::named(name.text).is_none() => {
                return self.fail(name.span, format!("expected a lane or a vector, found the struct `{}`", name.text));
            }
            Some((Value::Spoiled, _)) if Type::named(name.text).is_none() => return Err(Reported),
            _ => {}
        }
        Type::named(name.text).ok_or_else(|| {
            let error = Diagnostic::new(name.span, format!("unknown type `{}`", name.text));
            self.report(match name.text.split_once('x') {
                Some((scalar, _)) if Scalar::named(scalar).is_some() => error.help("a vector has 2, 4, 8 or 16 lanes"),
                _ if name.text.starts_with(char::is_uppercase) && name.text.contains(char::is_lowercase) => error
                    .help("a kernel cannot see Rust's types; declare it above with `STRUCT`, or `USE` another block's"),
                _ => error.help(
                    "lanes are `u32`, `i32`, `u64`, `i64`, `f32`, `f64`, `bool`, `f16`, `bf16`, `f8e4m3` and `f8e5m2`",
                ),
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

    pub fn lengths(&mut self, ty: &'m TypeExpr<'m>) -> Outcome<Vec<usize>> {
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
        if self.struct_named(written.base).is_some() {
            let shape = self.shape(written)?;
            return self.compound(name, &shape, |_| Role::Variable);
        }
        let fragment = if let Some(SpecialType::Fragment(it)) = written.special { Some(it) } else { None };
        let base = match fragment {
            Some(fragment) => self.fragment_type(fragment, written.base)?,
            None => self.plain_base(written)?,
        };
        let lengths = self.lengths(written)?;
        let (ty, lengths) = Self::vector_within(base, &lengths);
        self.require_lane(ty.scalar, written.base.span)?;
        let count = lengths.iter().fold(1usize, |count, &length| count.saturating_mul(length));
        self.spend_registers(ty, count, written.span)?;
        if let Some(fragment) = fragment {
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

    /// Declares LDS, GDS or private memory, as `space` makes of its length.
    pub fn declare_array(&mut self, item: &'m ArrayItem<'m>, space: fn(u64) -> Space) {
        let value = match (&item.ty.special, space(0)) {
            (Some(SpecialType::Tile(size)), Space::Lds(_)) => self.declare_tiles(item, size),
            (Some(SpecialType::Gate(arrivals)), Space::Lds(_)) => self.declare_gates(item, arrivals),
            _ => self.array(item, space),
        };
        self.declare(item.name, value.unwrap_or(Value::Spoiled));
    }

    /// How many tiles or gates are declared.
    pub fn count_of(&mut self, written: &'m TypeExpr<'m>) -> Outcome<u64> {
        match self.lengths(written)?[..] {
            [count] => Ok(count as u64),
            _ => self.fail_with(
                written.span,
                "tiles and gates are declared as an array of one dimension",
                "write `[Tile<T, ROWS, COLUMNS>; N]` or `[Gate<ARRIVALS>; N]`",
            ),
        }
    }

    fn array(&mut self, item: &'m ArrayItem<'m>, space: fn(u64) -> Space) -> Outcome<Value<'m>> {
        let (name, written) = (item.name, &item.ty);
        let record = self.struct_named(written.base);
        let base = record.as_ref().map_or_else(|| self.plain_base(written), |own| Ok(alignment_unit(own.bytes)))?;
        let lengths = self.lengths(written)?;
        let word = match space(0) {
            Space::Lds(_) => "LDS",
            Space::Gds(_) => "GDS",
            _ => "PRIVATE",
        };
        let Some((&len, inner)) = lengths.split_last() else {
            let help = format!("write `{word} {}: [{}; 1]`", name.text, written.base.text);
            return self.fail_with(written.span, format!("{word} is declared as an array"), help);
        };
        let (element, []) = (if record.is_some() { (base, inner) } else { Self::vector_within(base, inner) }) else {
            let help = "multiply the lengths, and index with `row * WIDTH + column`";
            return self.fail_with(
                written.span,
                format!("{word} has one dimension, of lanes, vectors or structs"),
                help,
            );
        };
        let space = space(len as u64);
        let bytes = (len as u64).saturating_mul(record.as_ref().map_or(element.bytes(), |own| own.bytes) as u64);
        let view = match (&item.within, space) {
            (None, _) => self.spend_memory(space, bytes, written.span).map(|()| None)?,
            (Some((other, _)), Space::Gds(_) | Space::Private(_)) => {
                return self.fail(other.span, "only LDS can be `IN` other LDS");
            }
            (Some((other, offset)), _) => Some(self.view(*other, offset.as_ref(), element, bytes, written.span)?),
        };
        if let Some(own) = record {
            return Ok(self.add_records(name, own, space, view));
        }
        self.program.slots.push(Slot { view, is_punned: view.is_some(), ..Slot::new(name.text, element, space) });
        Ok(Value::Slot(SlotId(self.program.slots.len() - 1)))
    }

    /// Where `bytes` of `element`s lie that are declared `IN other + offset`.
    pub fn view(
        &mut self,
        other: Name,
        offset: Option<&'m Expr<'m>>,
        element: Type,
        bytes: u64,
        span: Span,
    ) -> Outcome<View> {
        let slot = match self.lookup(other.text, other.span) {
            Some(Value::Spoiled) => return Err(Reported),
            Some(Value::Slot(slot)) => Some(slot),
            Some(Value::Records(records)) => Some(records.slot),
            _ => None,
        };
        let Some(slot) = slot.filter(|slot| self.program.slots[slot.0].is_lds()) else {
            return self.fail(other.span, format!("`{}` is not LDS", other.text));
        };
        if self.program.slots[slot.0].arrivals().is_some() {
            return self.fail(other.span, "nothing can be `IN` gates");
        }
        let elements = offset.map_or(Ok(0), |offset| self.integer(offset))?;
        let within = &self.program.slots[slot.0];
        let room = i128::from(within.fixed_len().unwrap_or(0) * within.stride);
        let start = elements.saturating_mul(within.stride.into());
        if start < 0 || start.saturating_add(bytes.into()) > room {
            return self
                .fail(span, format!("this has {bytes} bytes from byte {start} on, but `{}` has {room}", other.text));
        }
        let offset = within.view.map_or(0, |view| view.offset) + start as u64;
        if !offset.is_multiple_of(element.bytes() as u64) {
            return self
                .fail(span, format!("this would start at byte {offset}, and must be aligned to {}", element.bytes()));
        }
        let owner = self.program.owner(slot);
        self.program.slots[owner.0].is_punned = true;
        Ok(View { owner, offset, is_field: false })
    }

    /// Counts `bytes` in `space` against the limits.
    pub fn spend_memory(&mut self, space: Space, bytes: u64, span: Span) -> Outcome<()> {
        let is_gds = |slot: &&Slot| matches!(slot.space, Space::Gds(_)) && slot.view.is_none();
        let is_lds = matches!(space, Space::Lds(_));
        if is_lds {
            self.lds_bytes = self.lds_bytes.saturating_add(bytes);
            if self.lds_bytes > limits::LDS_BYTES {
                return self
                    .past_limit(span, format!("the kernel declares more than {} bytes of LDS", limits::LDS_BYTES));
            }
        } else if let Space::Private(_) = space {
            if self.program.private_bytes().saturating_add(bytes) > limits::PRIVATE_BYTES {
                let message = format!("the kernel declares more than {} `PRIVATE` bytes", limits::PRIVATE_BYTES);
                return self.past_limit(span, message);
            }
        } else if bytes > limits::GDS_BYTES || self.program.slots.iter().filter(is_gds).count() == limits::GDS_SLOTS {
            let message = format!(
                "a kernel has at most {} arrays in GDS, each of at most {} bytes",
                limits::GDS_SLOTS,
                limits::GDS_BYTES
            );
            return self.past_limit(span, message);
        }
        Ok(())
    }

    pub fn plain_base(&mut self, written: &TypeExpr) -> Outcome<Type> {
        match written.special {
            Some(SpecialType::Fragment(_)) => self.fail(written.span, "only a register holds a fragment"),
            Some(SpecialType::Tile(_)) => self.fail(written.span, "only LDS holds tiles"),
            Some(SpecialType::Gate(_)) => self.fail(written.span, "only LDS holds gates"),
            None => self.type_named(written.base),
        }
    }

    pub fn add_slot(&mut self, name: Name, element: Type, space: Space) -> Value<'m> {
        self.program.slots.push(Slot::new(name.text, element, space));
        Value::Slot(SlotId(self.program.slots.len() - 1))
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
