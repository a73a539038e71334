//! `LOAD`, `STORE` and the atomics: slots, indexes and modifiers.

use super::compute::one_of;
use super::expander::{Expander, Outcome, Reported};
use super::operands::{Content, Source};
use super::values::Value;
use crate::diagnostic::{Diagnostic, counted};
use crate::ir::{Access, Action, Check, Holds, Native, Operand, Order, Passing, SlotId, Space};
use crate::limits;
use crate::source::Span;
use crate::syntax::{Expr, ExprKind, InstructionUse};
use crate::table::{AtomicOp, Kind};
use crate::types::{Scalar, Type};

const MODIFIERS: [&str; 6] = ["clip", "aligned", "unchecked", "relaxed", "acquire", "release"];

#[derive(Clone, Copy)]
pub(super) struct Modifiers {
    pub clip: bool,
    pub aligned: bool,
    pub unchecked: bool,
    pub order: Order,
}

impl Modifiers {
    pub const NONE: Modifiers = Modifiers { clip: false, aligned: false, unchecked: false, order: Order::Plain };
}

impl<'m> Expander<'m, '_> {
    pub fn load(&mut self, written: &'m InstructionUse<'m>) -> Outcome<Action> {
        let (access, dest) = (self.access(written, 1, true, false), self.dest(&written.operands[0]));
        let (mut access, dest) = (access?, dest?);
        let element = self.fill(&mut access, dest.width(), dest.span)?;
        Ok(Action::Load { dest: self.write(dest, element.scalar.lane())?, access })
    }

    pub fn store(&mut self, written: &'m InstructionUse<'m>) -> Outcome<Action> {
        let (access, source) = (self.access(written, 0, false, true), self.source(&written.operands[1]));
        let (mut access, source) = (access?, source?);
        let width = if source.width() == 1 { self.program.slots[access.slot.0].element.lanes } else { source.width() };
        let element = self.fill(&mut access, width, source.span)?;
        Ok(Action::Store { access, value: self.operand(&source, element.scalar.lane(), width)? })
    }

    pub fn prefetch(&mut self, written: &'m InstructionUse<'m>) -> Outcome<Action> {
        self.no_modifiers(written, 0)?;
        let access = self.access(written, 0, false, false)?;
        let slot = &self.program.slots[access.slot.0];
        if !matches!(slot.space, Space::Buffer(_)) {
            return self.fail(slot_span(written), format!("`PREFETCH` takes a buffer, and `{}` is none", slot.name));
        }
        Ok(Action::Native { form: Box::new(Native::Prefetch(Access { clip: true, ..access })), fallback: Vec::new() })
    }

    pub fn atomic(&mut self, op: AtomicOp, written: &'m InstructionUse<'m>) -> Outcome<Action> {
        let dest = self.optional_dest(&written.operands[0]);
        let (access, sources) = (self.access(written, 1, true, true), self.sources(&written.operands[2..]));
        let (dest, access, sources) = (dest?, access?, sources?);
        let slot = &self.program.slots[access.slot.0];
        let Type { scalar, lanes } = slot.element;
        if lanes != 1 || !written.row.types.contains(&scalar) {
            let message =
                format!("atomics work on {}, but `{}` holds `{}`", one_of(written.row.types), slot.name, slot.element);
            return self.fail(slot_span(written), message);
        }
        dest.map_or(Ok(()), |dest| self.require_one_lane(dest, "an atomic"))?;
        let mut values = Vec::new();
        for source in &sources {
            self.require_width(source, 1, "an atomic takes")?;
            values.push(self.operand(source, scalar, 1)?);
        }
        Ok(Action::Atomic { op, old: dest.map(|dest| self.write(dest, scalar)).transpose()?, access, values })
    }

    /// Sets how many elements `lanes` lanes take, and returns the element's type.
    pub fn fill(&mut self, access: &mut Access, lanes: usize, span: Span) -> Outcome<Type> {
        let slot = &self.program.slots[access.slot.0];
        let element = slot.element;
        if !lanes.is_multiple_of(element.lanes) {
            let (text, has) = (self.source.spelling(span), counted(lanes, "lane"));
            return self
                .fail(span, format!("`{text}` has {has}, but `{}` holds `{element}`, which moves whole", slot.name));
        }
        access.count = lanes / element.lanes;
        if access.count > 1 && matches!(slot.space, Space::Image(_)) {
            return self.fail(span, format!("this has {lanes} lanes, but a pixel of `{}` is `{element}`", slot.name));
        }
        if access.count > 1 && slot.view.is_some_and(|view| view.is_field) {
            return self.fail(span, format!("this has {lanes} lanes, but the field is one `{element}`"));
        }
        if access.order != Order::Plain && (lanes > 1 || !element.scalar.is_integer() || element.bytes() < 4) {
            let moved = Type::new(element.scalar, lanes);
            return self.fail(span, format!("an ordered access moves one integer of 32 or 64 bits, not `{moved}`"));
        }
        if slot.is_read_only() {
            // Nothing writes it, so there is nothing to be in order with.
            access.order = Order::Plain;
        }
        if access.aligned && !access.count.is_power_of_two() {
            return self.fail(span, format!("`.aligned` needs 1, 2, 4, 8 or 16 lanes, not {lanes}"));
        }
        if access.aligned && access.count > 1 {
            access.alignment = access.bounds;
        }
        Ok(element)
    }

    /// An access to one element, at the operand in position `index`.
    pub fn access(
        &mut self,
        written: &'m InstructionUse<'m>,
        index: usize,
        reads: bool,
        writes: bool,
    ) -> Outcome<Access> {
        let (modifiers, slot) = (self.modifiers(written), written.slot.as_ref().ok_or(Reported));
        let slot = slot.and_then(|slot| self.slot(slot, reads, writes));
        if let Ok(slot) = slot
            && let Space::Image(_) = self.program.slots[slot.0].space
        {
            return self.pixel(written, slot, index);
        }
        // With no slot, nothing says whether two lanes were meant.
        if slot.is_err() && self.program.slots.iter().any(|slot| matches!(slot.space, Space::Image(_))) {
            return Err(Reported);
        }
        let index = self.index(&written.operands[index])?;
        let (slot, modifiers) = (slot?, modifiers?);
        let is_plain = matches!(written.row.kind, Kind::Load | Kind::Store) && modifiers.order == Order::Plain;
        if self.program.slots[slot.0].is_private() && !is_plain {
            let message = "no other work-item sees `PRIVATE` memory, so it takes only a plain `LOAD` or `STORE`";
            return self.fail(slot_span(written), message);
        }
        Ok(self.new_access(slot, index, modifiers))
    }

    pub fn new_access(
        &mut self,
        slot: SlotId,
        (index, offset): (Option<Operand>, i64),
        Modifiers { clip, aligned, unchecked, order }: Modifiers,
    ) -> Access {
        let bounds = if unchecked { Check::Waived } else { Check::Needed };
        self.accesses += 1;
        Access { id: self.accesses - 1, index, clip, aligned, order, bounds, ..Access::fixed(slot, offset, 1) }
    }

    /// An access to an image, which needs no check: a load is clamped to the edge, and a store outside is dropped.
    fn pixel(&mut self, written: &'m InstructionUse<'m>, slot: SlotId, index: usize) -> Outcome<Access> {
        if !matches!(written.row.kind, Kind::Load | Kind::Store) || !written.modifiers.is_empty() {
            return self.fail(slot_span(written), "an image takes only `LOAD` and `STORE`, with no modifier");
        }
        let source = self.source(&written.operands[index])?;
        let scalar = self.common_type(std::slice::from_ref(&source), None)?;
        if source.width() != 2 || !matches!(scalar, Scalar::U32 | Scalar::I32 | Scalar::F32) {
            let found = Type::new(scalar, source.width());
            let message = format!("a pixel is found by two lanes of `u32`, `i32` or `f32`, not by `{found}`");
            return self.fail_with(source.span, message, "pick x and y, as in `GID.xy`");
        }
        let at = self.operand(&source, scalar, 2)?;
        Ok(Access { bounds: Check::Proved, ..self.new_access(slot, (Some(at), 0), Modifiers::NONE) })
    }

    /// A fragment's `.transposed` is left to the caller.
    pub fn modifiers(&mut self, written: &InstructionUse) -> Outcome<Modifiers> {
        let mut present = [false; MODIFIERS.len()];
        let is_fragment = matches!(written.row.kind, Kind::MatrixLoad | Kind::MatrixStore);
        for name in
            written.modifiers.iter().filter(|name| !(is_fragment && name.text.eq_ignore_ascii_case("transposed")))
        {
            let Some(which) = MODIFIERS.iter().position(|known| known.eq_ignore_ascii_case(name.text)) else {
                let error = Diagnostic::new(name.span, format!("unknown modifier `.{}`", name.text));
                let error = error.help("memory instructions take `.clip`, `.aligned` and `.unchecked`, and some `.relaxed`, `.acquire` and `.release`");
                return Err(self.report(error.suggest(name.text, MODIFIERS)));
            };
            if std::mem::replace(&mut present[which], true) {
                return self.fail(name.span, format!("`.{}` is written twice", name.text));
            }
            let takes_it = match (MODIFIERS[which], written.row.kind) {
                ("relaxed" | "acquire", Kind::Load) | ("relaxed" | "release", Kind::Store) | (_, Kind::Atomic(_)) => {
                    true
                }
                (word, _) => !["relaxed", "acquire", "release"].contains(&word),
            };
            if !takes_it {
                let message = format!("`{}` has no modifier `.{}`", written.mnemonic.text, name.text);
                return self.fail_with(
                    name.span,
                    message,
                    "a `LOAD` can acquire, a `STORE` can release, and an atomic can do both",
                );
            }
            match present {
                [true, _, true, ..] => {
                    return self.fail(name.span, "`.clip` needs the check that `.unchecked` removes");
                }
                [.., true, true, _] | [.., true, _, true] => {
                    return self.fail(name.span, "`.relaxed` neither acquires nor releases");
                }
                [_, _, true, ..] if MODIFIERS[which] == "unchecked" => {
                    self.require_unsafe(name.span, "`.unchecked`")?
                }
                _ => {}
            }
        }
        let [clip, aligned, unchecked, relaxed, acquire, release] = present;
        let order = match (acquire, release) {
            (true, true) => Order::AcquireRelease,
            (true, false) => Order::Acquire,
            (false, true) => Order::Release,
            (false, false) if relaxed => Order::Relaxed,
            (false, false) => Order::Plain,
        };
        Ok(Modifiers { clip, aligned, unchecked, order })
    }

    pub fn require_unsafe(&mut self, span: Span, what: &str) -> Outcome<()> {
        if self.program.is_unsafe {
            return Ok(());
        }
        let help = "declare the kernel `unsafe fn`, which makes its launcher `unsafe` too";
        self.fail_with(span, format!("{what} is not allowed in a safe kernel"), help)
    }

    pub fn slot(&mut self, expr: &'m Expr<'m>, reads: bool, writes: bool) -> Outcome<SlotId> {
        let span = expr.span;
        let id = match self.value(expr)? {
            Value::Slot(slot) => slot,
            Value::Records(records) => self.lane_field(&records, span)?,
            Value::Vector(lanes) => self.table_slot(&lanes, 1, span)?,
            Value::Rows(lanes, width) => self.table_slot(&lanes, width, span)?,
            Value::Constant(_) if self.lacks_a_buffer => return Err(Reported),
            Value::Constant(constant) => {
                let number = self.whole_number(constant, span)?;
                let buffers = self
                    .program
                    .slots
                    .iter()
                    .take_while(|slot| slot.fixed_len().is_none() && slot.view.is_none())
                    .count();
                if !(0..buffers as i128).contains(&number) {
                    let message = format!("there is no slot {number}: the kernel has {}", counted(buffers, "buffer"));
                    return self.fail_with(span, message, "slot numbers count the buffer parameters from 0");
                }
                if self.structs_in_buffer(number as usize) {
                    return self.fail(span, format!("slot {number} holds structs, so write its name"));
                }
                SlotId(number as usize)
            }
            other => return self.mismatch(span, "a buffer or LDS", &other),
        };
        self.require_permission(id, span, reads, writes).map(|()| id)
    }

    fn structs_in_buffer(&self, number: usize) -> bool {
        let mut buffers = self.program.parameters.iter().filter(|parameter| parameter.passing != Passing::Value);
        buffers.nth(number).is_some_and(|parameter| parameter.record.is_some())
    }

    pub fn require_permission(&mut self, id: SlotId, span: Span, reads: bool, writes: bool) -> Outcome<()> {
        let slot = &self.program.slots[id.0];
        let usage = match slot.holds {
            Holds::Tiles(_) => {
                Some(("holds tiles", "use `MATRIX_LOAD` and `MATRIX_STORE`, or declare other LDS `IN` it"))
            }
            Holds::Gates(_) => Some(("holds gates", "use `ARRIVE` and `AWAIT`")),
            Holds::Elements => slot.is_tile_view().then_some(("is a `TileView`", "use `TILE_LOAD` or `TILE_STORE`")),
        };
        if let Some((what, help)) = usage {
            return self.fail_with(span, format!("`{}` {what}", slot.name), help);
        }
        match slot.space {
            Space::Table(_) if writes => self.fail(span, format!("`{}` is a constant", slot.name)),
            Space::Buffer(Passing::Read) if writes => {
                let parameter = self.program.parameters.iter().find(|parameter| parameter.name == slot.name);
                let element = parameter.map_or(slot.element.to_string(), |parameter| parameter.type_name());
                let help = format!("declare it `{}: &mut [{element}]`", slot.name);
                self.fail_with(span, format!("`{}` is read-only", slot.name), help)
            }
            Space::Buffer(Passing::WriteOnly) if reads => {
                self.fail_with(span, format!("`{}` is write-only", slot.name), "remove its `#[write_only]`")
            }
            Space::Image(passing) if reads != (passing == Passing::Image) || writes == reads => {
                self.fail(span, format!("`{}` is an image, which `&` only loads and `&mut` only stores", slot.name))
            }
            _ => Ok(()),
        }
    }

    pub fn index(&mut self, expr: &'m Expr<'m>) -> Outcome<(Option<Operand>, i64)> {
        let value = self.value(expr)?;
        self.index_of(value, expr)
    }

    /// The same for the `value` that `expr` has, or has as a part.
    pub fn index_of(&mut self, value: Value<'m>, expr: &'m Expr<'m>) -> Outcome<(Option<Operand>, i64)> {
        let (place, offset) = match value {
            Value::Constant(constant) => (None, self.whole_number(constant, expr.span)?),
            Value::Place(place) => (Some(place), 0),
            Value::Offset(place, offset) => (Some(place), offset),
            other => return self.mismatch(expr.span, "an index", &other),
        };
        if !(-limits::INDEX_OFFSET..=limits::INDEX_OFFSET).contains(&offset) {
            return self.fail(expr.span, "the constant part of an index is at most 2^56 in magnitude");
        }
        let Some(place) = place else { return Ok((None, offset as i64)) };
        let source = Source { content: Content::Place(place), span: expr.span };
        if source.width() > 1 {
            // The lane to pick is the register's, not the sum's.
            let span = self.register_in(expr).unwrap_or(expr.span);
            self.require_width(&Source { content: Content::Place(place), span }, 1, "an index has")?;
        }
        let scalar = self.common_type(std::slice::from_ref(&source), None)?;
        if !scalar.is_integer() && scalar != Scalar::F32 {
            let error = self.wrong_type(&source, "an integer or an `f32` as an index", scalar);
            return Err(self.report(super::operands::with_conversion(error, scalar, Scalar::U32, 1)));
        }
        if place.negated {
            return self.fail_with(
                expr.span,
                "an index is a lane plus or minus a constant",
                "negate it first with `NEG d, a`",
            );
        }
        Ok((Some(self.operand(&source, scalar, 1)?), offset as i64))
    }

    /// The term of a sum that is a register.
    fn register_in(&mut self, expr: &'m Expr<'m>) -> Option<Span> {
        match &expr.kind {
            ExprKind::Binary(_, left, right) => self.register_in(left).or_else(|| self.register_in(right)),
            _ => matches!(self.value(expr), Ok(Value::Place(_))).then_some(expr.span),
        }
    }
}

pub(super) fn slot_span(written: &InstructionUse) -> Span {
    written.slot.as_ref().map_or(written.mnemonic.span, |slot| slot.span)
}
