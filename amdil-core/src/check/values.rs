//! What an expression stands for at compile time: a constant, some lanes, a slot.

use std::rc::Rc;
use std::sync::Arc;

use super::expander::{Expander, Outcome, Reported};
use super::numbered::{Held, register_number};
use super::structs::Records;
use crate::constant::{Constant, Number};
use crate::diagnostic::{Diagnostic, counted, nearest};
use crate::ir::{Holds, Input, Lanes, RegisterId, SlotId, Space, Swizzle};
use crate::shape::{Shape, Struct};
use crate::source::Span;
use crate::syntax::{self, BinaryOp, Def, Expr, ExprKind, Name, UnaryOp};
use crate::types::{LANE_LETTERS, Scalar, Type, lane_letter};
use crate::{hints, limits};

#[derive(Clone)]
pub(super) enum Value<'m> {
    Constant(Constant),
    /// A vector, or a table of numbers.
    Vector(Rc<[Constant]>),
    /// A table whose entries each have this many lanes.
    Rows(Rc<[Constant]>, usize),
    Place(Place),
    /// An index such as `i + 4`.
    Offset(Place, i128),
    /// Consecutive registers from this one, with these lengths, outermost first.
    Array(RegisterId, Rc<[usize]>),
    /// A struct or an array in one, in consecutive registers from this one.
    Compound(Shape, RegisterId),
    Slot(SlotId),
    /// The tile or the gate with this number.
    Member(SlotId, Rc<Value<'m>>),
    Records(Records),
    Type(Type),
    Struct(Arc<Struct>),
    /// A `DEF` and the scope that it was defined in.
    Def(&'m Def<'m>, usize),
    /// `_`.
    Discard,
    /// Something whose declaration had an error.
    Spoiled,
}

/// Lanes that can be read or written, before their type is asked for.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub storage: Storage,
    pub picks: Swizzle,
    pub negated: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Storage {
    Declared(RegisterId),
    Numbered(usize),
}

impl From<Lanes> for Value<'_> {
    fn from(lanes: Lanes) -> Self {
        Value::Place(Place { storage: Storage::Declared(lanes.register), picks: lanes.picks, negated: false })
    }
}

impl Value<'_> {
    pub fn is_compile_time(&self) -> bool {
        matches!(
            self,
            Value::Constant(_)
                | Value::Vector(_)
                | Value::Rows(..)
                | Value::Type(_)
                | Value::Struct(_)
                | Value::Def(..)
                | Value::Spoiled
        )
    }

    fn describe(&self) -> &'static str {
        match self {
            Value::Constant(_) | Value::Spoiled => "a constant",
            Value::Vector(_) => "a constant vector",
            Value::Place(_) => "a register",
            Value::Offset(..) => "a sum",
            Value::Rows(..) => "a table",
            Value::Compound(Shape::Struct(_), _) => "a struct",
            Value::Array(..) | Value::Compound(..) => "an array of registers",
            Value::Slot(_) | Value::Records(_) => "a slot",
            Value::Member(..) => "a tile or a gate",
            Value::Type(_) | Value::Struct(_) => "a type",
            Value::Def(..) => "a `DEF`",
            Value::Discard => "`_`",
        }
    }
}

const COMPUTE_FIRST: &str = "only constants are computed in place; use an instruction such as `ADD` first";

impl<'m> Expander<'m, '_> {
    pub fn mismatch<T>(&mut self, span: Span, wanted: &str, found: &Value) -> Outcome<T> {
        let error = Diagnostic::new(span, format!("expected {wanted}, found {}", found.describe()));
        Err(self.report(match found {
            Value::Offset(..) => error.help(COMPUTE_FIRST),
            Value::Compound(Shape::Struct(own), _) => {
                error.help(format!("pick a field, as in `{}.{}`", self.source.spelling(span), own.fields[0].name))
            }
            Value::Array(..) | Value::Compound(..) | Value::Rows(..) => {
                error.help(format!("pick one with `{}[0]`", self.source.spelling(span)))
            }
            Value::Slot(_) | Value::Records(_) => error.help("memory is read with `LOAD` and written with `STORE`"),
            _ => error,
        }))
    }

    /// What `name` means here, if anything.
    pub fn lookup(&mut self, name: &str, span: Span) -> Option<Value<'m>> {
        let outer = match self.declared(name) {
            Some((value, false)) => return Some(value.clone()),
            found => found.map(|(value, _)| value.clone()),
        };
        let Some(built_in) = self.built_in(name, span) else {
            return outer.or_else(|| Constant::named(name).map(Value::Constant));
        };
        if outer.is_some() {
            let message = format!("in a `DEF`, `{name}` is the built-in name, and not what is declared outside");
            self.warn(Diagnostic::new(span, message).help("give that another name, or pass it as an argument"));
        }
        Some(built_in)
    }

    fn built_in(&mut self, name: &str, span: Span) -> Option<Value<'m>> {
        if let Some(number) = register_number(name) {
            let (entry, is_new) = self.numbered.entry(number.try_into().ok()?);
            if is_new {
                self.spend_registers(Type::new(Scalar::U32, 4), 1, span).ok()?;
            }
            let storage = Storage::Numbered(entry);
            return Some(Value::Place(Place { storage, picks: Swizzle::first(4), negated: false }));
        }
        if let Some(&(spelling, input)) = Input::BUILT_IN.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)) {
            return Some(self.input(input, |_| spelling.to_owned()).into());
        }
        match name.to_ascii_lowercase().as_str() {
            "_" => Some(Value::Discard),
            "true" => Some(Value::Constant(true.into())),
            "false" => Some(Value::Constant(false.into())),
            _ => Type::named(name).map(Value::Type),
        }
    }

    fn named(&mut self, name: &'m str, span: Span) -> Outcome<Value<'m>> {
        match self.lookup(name, span) {
            Some(Value::Spoiled) => Err(Reported),
            Some(value) => Ok(value),
            None => {
                let error = Diagnostic::new(span, format!("unknown name `{name}`"));
                let error = if self.is_a_callers(name) {
                    let help = "pass it as an argument, or declare the `DEF` where that is in scope";
                    Diagnostic::new(span, format!("this `DEF` cannot see `{name}`")).help(help)
                } else if let Some(answer) = hints::for_operand(name) {
                    error.help(answer)
                } else if !name.contains(char::is_lowercase) && crate::table::Instruction::named(name).is_some() {
                    error.help(format!("`{name}` is an instruction. To pass one to a `DEF`, wrap it in another"))
                } else if register_number(name).is_some() {
                    error.help("the numbered registers are `R0` to `R255`")
                } else {
                    let built_in = Input::BUILT_IN.map(|(spelling, _)| spelling);
                    let meant = nearest(name, self.visible_names(span).into_iter().chain(built_in));
                    // The statement may have been meant to write it.
                    if let Some(value) = meant.as_ref().and_then(|meant| self.lookup(meant, span)) {
                        self.spoil(&value);
                    }
                    let looks_like_constant = name.len() > 1 && !name.contains(char::is_lowercase);
                    match meant {
                        None if looks_like_constant => error.help(
                            "a kernel cannot see Rust's constants; declare it here with `CONST`, or `USE` another block's",
                        ),
                        _ => error.suggest(name, meant),
                    }
                };
                let reported = self.report(error);
                self.declare(Name { text: name, span }, Value::Spoiled);
                Err(reported)
            }
        }
    }

    pub fn spoil(&mut self, value: &Value) {
        match *value {
            Value::Place(Place { storage: Storage::Declared(register), .. }) => _ = self.spoiled.insert(register),
            Value::Place(Place { storage: Storage::Numbered(entry), picks, .. }) => {
                self.numbered.hold(entry, &picks, Held::Spoiled);
            }
            Value::Array(first, ref lengths) => {
                let registers = (first.0..first.0 + lengths.iter().product::<usize>()).map(RegisterId);
                if self.spoiled_arrays.insert((first, lengths.len())) {
                    self.spoiled.extend(registers);
                }
            }
            Value::Compound(ref shape, first)
                if self.spoiled_arrays.insert((first, usize::MAX - shape.registers())) =>
            {
                self.spoiled.extend((first.0..first.0 + shape.registers()).map(RegisterId));
            }
            _ => {}
        }
    }

    pub fn value(&mut self, expr: &'m Expr<'m>) -> Outcome<Value<'m>> {
        match self.evaluate(expr)? {
            Value::Place(Place { storage: Storage::Declared(register), .. })
                if self.busy_sums.as_ref().is_some_and(|sums| sums.contains(&register)) =>
            {
                let message = format!("`{}` is still being summed", self.source.spelling(expr.span));
                self.fail_with(expr.span, message, "use it after the `MEANWHILE` block")
            }
            value => Ok(value),
        }
    }

    fn evaluate(&mut self, expr: &'m Expr<'m>) -> Outcome<Value<'m>> {
        let span = expr.span;
        match &expr.kind {
            ExprKind::Literal(constant) => Ok(Value::Constant(*constant)),
            ExprKind::Name(name) => self.named(name, span),
            ExprKind::Associated(ty, _) if self.declared(ty.text).is_none() && Type::named(ty.text).is_none() => {
                Err(self.report(syntax::rust_item_is_invisible(self.source, span)))
            }
            ExprKind::Associated(ty, name) => match Constant::associated(self.scalar_named(*ty)?, name.text) {
                Some(constant) => Ok(Value::Constant(constant)),
                None => self.fail(name.span, format!("`{}` has no constant `{}`", ty.text, name.text)),
            },
            ExprKind::Vector(entries) => self.table(entries.len(), span, |this, at| this.value(&entries[at])),
            ExprKind::Repeat(entry, count) => {
                let (entry, count) = (self.value(entry)?, self.integer(count)?);
                self.table(count.clamp(0, limits::TABLE_LANES as i128 + 1) as usize, span, |_, _| Ok(entry.clone()))
            }
            ExprKind::Closure(..) => {
                self.fail_with(span, "a closure needs the table's length", "write `CONST K: [u32; 64] = |i| ..`")
            }
            ExprKind::Method(base, name, arguments) => self.method(base, *name, arguments, span),
            ExprKind::Field(base, field) => self.field(base, *field),
            ExprKind::Index(base, index) => self.element(base, index),
            ExprKind::Cast(operand, ty) => self.cast(operand, *ty, span),
            ExprKind::Unary(op, operand) => self.unary(*op, operand, span),
            ExprKind::Binary(op, left, right) => self.binary(*op, left, right, span),
        }
    }

    pub fn constant(&mut self, expr: &'m Expr<'m>) -> Outcome<Constant> {
        match self.value(expr)? {
            Value::Constant(constant) => Ok(constant),
            other => self.mismatch(expr.span, "a constant", &other),
        }
    }

    pub fn integer(&mut self, expr: &'m Expr<'m>) -> Outcome<i128> {
        let constant = self.constant(expr)?;
        self.whole_number(constant, expr.span)
    }

    pub fn whole_number(&mut self, constant: Constant, span: Span) -> Outcome<i128> {
        match constant.number {
            Number::Integer(value) => Ok(value),
            _ => self.fail(span, format!("expected an integer, found `{constant}`")),
        }
    }

    pub fn folded<T>(&mut self, result: Result<T, String>, span: Span) -> Outcome<T> {
        result.or_else(|message| self.fail(span, message))
    }

    fn method(&mut self, base: &'m Expr<'m>, name: Name, arguments: &'m [Expr<'m>], span: Span) -> Outcome<Value<'m>> {
        let constant = match self.value(base)? {
            Value::Constant(constant) => constant,
            _ if name.text == "len" => return self.fail(span, "write `.len` without brackets"),
            _ => return self.fail_with(span, "only a constant has methods", COMPUTE_FIRST),
        };
        if constant.methods().all(|(own, _)| own != name.text) {
            let error = Diagnostic::new(name.span, format!("`{constant}` has no method `{}` in a kernel", name.text));
            let names: Vec<_> = constant.methods().map(|(own, _)| own).collect();
            let error = if names.is_empty() { error } else { error.help(format!("it has {}", names.join(", "))) };
            return Err(self.report(error));
        }
        let arguments = arguments.iter().map(|argument| self.constant(argument)).collect::<Outcome<Vec<_>>>()?;
        self.folded(constant.call(name.text, &arguments), span).map(Value::Constant)
    }

    fn cast(&mut self, operand: &'m Expr<'m>, ty: Name<'m>, span: Span) -> Outcome<Value<'m>> {
        let Value::Constant(constant) = self.value(operand)? else {
            return self.fail_with(span, "`as` converts constants only", format!("use `CVT.{} d, a`", ty.text));
        };
        let cast = match self.pointer_sized(ty) {
            Some(scalar) => constant.cast(scalar).map(|cast| Constant { ty: None, ..cast }),
            None => constant.cast(self.scalar_named(ty)?),
        };
        self.folded(cast, span).map(Value::Constant)
    }

    fn unary(&mut self, op: UnaryOp, operand: &'m Expr<'m>, span: Span) -> Outcome<Value<'m>> {
        match (op, self.value(operand)?) {
            (_, Value::Constant(constant)) => self.folded(constant.unary(op), span).map(Value::Constant),
            (_, Value::Vector(lanes)) => {
                self.spend_on_table(lanes.len(), span)?;
                self.folded(lanes.iter().map(|lane| lane.unary(op)).collect(), span).map(Value::Vector)
            }
            (UnaryOp::Negate, Value::Place(place)) => Ok(Value::Place(Place { negated: !place.negated, ..place })),
            (UnaryOp::Not, Value::Place(_)) => {
                self.fail_with(span, "`!` inverts a register only in a condition", "use `NOT d, a`")
            }
            (_, other) => self.mismatch(operand.span, "a register or a constant", &other),
        }
    }

    fn binary(&mut self, op: BinaryOp, left: &'m Expr<'m>, right: &'m Expr<'m>, span: Span) -> Outcome<Value<'m>> {
        let left_value = self.value(left);
        if let Ok(Value::Constant(decided)) = left_value
            && matches!((op, decided.number), (BinaryOp::And, Number::Bool(false)) | (BinaryOp::Or, Number::Bool(true)))
        {
            return left_value;
        }
        let right_value = self.value(right);
        let (base, constant) = match (op, left_value?, right_value?) {
            (_, Value::Constant(a), Value::Constant(b)) => {
                return self.folded(a.binary(op, b), span).map(Value::Constant);
            }
            (BinaryOp::Add | BinaryOp::Sub, base, Value::Constant(constant)) => (base, constant),
            (BinaryOp::Add, Value::Constant(constant), base) => (base, constant),
            _ => (Value::Discard, 0.into()),
        };
        let (place, offset) = match base {
            Value::Place(place) => (place, 0),
            Value::Offset(place, offset) => (place, offset),
            _ => return self.fail_with(span, format!("`{}` needs constants here", op.spelling()), COMPUTE_FIRST),
        };
        let Number::Integer(amount) = constant.number else {
            return self.fail_with(span, format!("`{}` needs constants here", op.spelling()), COMPUTE_FIRST);
        };
        Ok(Value::Offset(
            place,
            if op == BinaryOp::Add { offset.saturating_add(amount) } else { offset.saturating_sub(amount) },
        ))
    }

    fn field(&mut self, base: &'m Expr<'m>, field: Name<'m>) -> Outcome<Value<'m>> {
        let value = self.value(base)?;
        let width = match &value {
            Value::Slot(slot) => return self.length(*slot, field),
            Value::Compound(shape, first) => return self.field_in_registers(shape, *first, field),
            Value::Records(records) => return self.field_in_memory(records, field),
            Value::Vector(lanes) if field.text == "len" => return Ok(Value::Constant((lanes.len() as i128).into())),
            Value::Rows(lanes, width) if field.text == "len" => {
                return Ok(Value::Constant(((lanes.len() / width) as i128).into()));
            }
            Value::Place(place) => place.picks.len(),
            Value::Vector(lanes) => lanes.len(),
            other => return self.mismatch(base.span, "a vector", other),
        };
        let picks: Option<Vec<usize>> =
            field.text.chars().map(|lane| LANE_LETTERS.find(lane.to_ascii_lowercase())).collect();
        let Some(picks) = picks.filter(|picks| (1..=4).contains(&picks.len())) else {
            let help = "pick lanes with one to four of `x`, `y`, `z` and `w`, or one lane with `[i]`";
            return self.fail_with(field.span, format!("`.{}` does not name lanes", field.text), help);
        };
        if let Some(&lane) = picks.iter().find(|&&lane| lane >= width) {
            let (base, lanes) = (self.source.spelling(base.span), counted(width, "lane"));
            return self.fail(field.span, format!("`{base}` has {lanes}, so it has no `.{}`", lane_letter(lane)));
        }
        Ok(picked(value, &picks))
    }

    pub fn length(&mut self, slot: SlotId, field: Name) -> Outcome<Value<'m>> {
        if let Space::Image(_) = self.program.slots[slot.0].space {
            let size = self.input(Input::Size(slot), |program| format!("{}.size", program.slots[slot.0].name));
            return match field.text.to_ascii_lowercase().as_str() {
                "width" => Ok(size.lane(0).into()),
                "height" => Ok(size.lane(1).into()),
                _ => self.fail(field.span, format!("an image has `.width` and `.height`, but no `.{}`", field.text)),
            };
        }
        if self.program.slots[slot.0].is_tile_view() {
            if !field.text.eq_ignore_ascii_case("size") {
                return self.fail(field.span, format!("a `TileView` has `.size`, but no `.{}`", field.text));
            }
            return Ok(self
                .input(Input::Extent(slot), |program| format!("{}.size", program.slots[slot.0].name))
                .into());
        }
        let input = match field.text.to_ascii_lowercase().as_str() {
            "len" => Input::Len(slot),
            "len64" => Input::Len64(slot),
            _ => return self.fail(field.span, format!("a slot has `.len` and `.len64`, but no `.{}`", field.text)),
        };
        Ok(match self.program.slots[slot.0].fixed_len() {
            Some(len) => Value::Constant(Constant { number: Number::Integer(len.into()), ty: Some(input.ty().scalar) }),
            None => self.input(input, |program| format!("{}.len", program.slots[slot.0].name)).into(),
        })
    }

    fn element(&mut self, base: &'m Expr<'m>, index: &'m Expr<'m>) -> Outcome<Value<'m>> {
        let value = self.value(base)?;
        let len = match &value {
            Value::Slot(slot) if self.program.slots[slot.0].holds != Holds::Elements => {
                return Ok(Value::Member(*slot, Rc::new(self.value(index)?)));
            }
            Value::Array(_, lengths) => lengths[0],
            Value::Place(place) => place.picks.len(),
            Value::Vector(lanes) => lanes.len(),
            Value::Rows(lanes, width) => lanes.len() / width,
            Value::Compound(Shape::Array(_, len), _) => *len,
            Value::Records(Records { shape: Shape::Array(_, len), .. }) => *len,
            Value::Records(Records { shape: Shape::Lanes(ty), .. }) => ty.lanes,
            other => return self.mismatch(base.span, "an array or a vector", other),
        };
        let Value::Constant(position) = self.value(index)? else {
            if value.is_compile_time() {
                let help = format!("read it with `LOAD({}) d, index`", self.source.spelling(base.span));
                return self.fail_with(index.span, "`[..]` takes compile-time values only", help);
            }
            if matches!(value, Value::Records(_)) {
                let help = "to index at run time, see the memory as lanes: by `cast` on the host, or by `LDS .. IN`";
                return self.fail_with(index.span, "a field is indexed by compile-time values only", help);
            }
            let help = "index with the counter of an `UNROLL`, or keep the array in `LDS`";
            return self.fail_with(index.span, "registers are indexed by compile-time values only", help);
        };
        let position = self.whole_number(position, index.span)?;
        let Some(position) = usize::try_from(position).ok().filter(|&position| position < len) else {
            let base = self.source.spelling(base.span);
            return self.fail(index.span, format!("index {position} is out of range: `{base}` has length {len}"));
        };
        let (first, lengths) = match value {
            Value::Array(first, lengths) => (first, lengths),
            Value::Rows(lanes, width) => return Ok(Value::Vector(lanes[position * width..][..width].into())),
            Value::Compound(Shape::Array(element, _), first) => {
                return Ok(self.in_registers(&element, RegisterId(first.0 + position * element.registers())));
            }
            Value::Records(records) => return Ok(Value::Records(records.element(position))),
            _ => return Ok(picked(value, &[position])),
        };
        let first = RegisterId(first.0 + position * lengths[1..].iter().product::<usize>());
        Ok(if lengths.len() == 1 { self.program.whole(first).into() } else { Value::Array(first, lengths[1..].into()) })
    }
}

fn picked<'m>(value: Value<'m>, picks: &[usize]) -> Value<'m> {
    match (value, picks) {
        (Value::Place(place), _) => {
            Value::Place(Place { picks: picks.iter().map(|&at| place.picks[at]).collect(), ..place })
        }
        (Value::Vector(lanes), &[lane]) => Value::Constant(lanes[lane]),
        (Value::Vector(lanes), _) => Value::Vector(picks.iter().map(|&at| lanes[at]).collect()),
        (other, _) => other,
    }
}
