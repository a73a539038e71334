//! Structs: their declarations, their registers, and moving them to and from memory.
//!
//! The IR has no structs. In registers, each field is a register of its own. In memory, a struct is cut into *pieces*,
//! each the widest aligned run of lanes of one type, and each piece has a slot that is a [`View`]. No piece covers
//! padding. All have one index, so lowering gives them one check.

use std::collections::HashMap;
use std::sync::Arc;

use super::expander::{Expander, Outcome, Reported, declared_twice};
use super::memory::{Modifiers, slot_span};
use super::values::Value;
use crate::diagnostic::Diagnostic;
use crate::emit::Emit;
use crate::ir::{Action, Lanes, Operand, Order, RegisterId, Role, Slot, SlotId, Space, View};
use crate::limits;
use crate::shape::{Shape, Struct, alignment_unit};
use crate::source::Span;
use crate::syntax::{Expr, InstructionUse, Name, StructItem, TypeExpr};
use crate::table::{Kind, Op};
use crate::types::{LANE_LETTERS, Scalar, Type};

/// The slot of each piece, by the slot of its structs, its first byte and its type.
pub(super) type Views = HashMap<(SlotId, usize, Type), SlotId>;

/// A slot of structs, or one field of each.
#[derive(Clone)]
pub(super) struct Records {
    pub slot: SlotId,
    /// The field's first byte in the struct, and its type.
    pub offset: usize,
    pub shape: Shape,
}

impl Records {
    /// One element of a field that is an array or a vector.
    pub fn element(self, position: usize) -> Records {
        let shape = match &self.shape {
            Shape::Array(element, _) => (**element).clone(),
            Shape::Lanes(ty) => Shape::Lanes(ty.scalar.into()),
            Shape::Struct(_) => unreachable!("a struct has no elements"),
        };
        Records { offset: self.offset + position * shape.bytes(), shape, ..self }
    }
}

/// One lane of a struct: its first byte, and its type in memory.
type Cell = (usize, Scalar);

fn cells_of(shape: &Shape, first_byte: usize) -> Vec<Cell> {
    let mut cells = Vec::new();
    for leaf in shape.leaves() {
        let scalar = leaf.ty.scalar;
        cells.extend((0..leaf.ty.lanes).map(|lane| (first_byte + leaf.offset + lane * scalar.bytes(), scalar)));
    }
    cells
}

/// How many of `cells` the first piece takes, in a struct that is aligned to `unit` bytes.
fn piece_len(cells: &[Cell], unit: usize) -> usize {
    let (first, scalar) = cells[0];
    let alignment = 1 << (first | unit).trailing_zeros();
    let follows = |&(position, &cell): &(usize, &Cell)| cell == (first + position * scalar.bytes(), scalar);
    let run = cells.iter().enumerate().take(alignment / scalar.bytes()).take_while(follows).count();
    1 << run.ilog2()
}

/// The one-lane `operands` as one operand, if they are all of one register.
fn joined(operands: &[Operand]) -> Option<Operand> {
    let &Operand::Register { lanes, negated, span } = &operands[0] else { return None };
    let pick = |operand: &Operand| operand.lanes().filter(|own| own.register == lanes.register).map(|own| own.picks[0]);
    let picks = operands.iter().map(pick).collect::<Option<_>>()?;
    Some(Operand::Register { lanes: Lanes { picks, ..lanes }, negated, span })
}

impl<'m> Expander<'m, '_> {
    pub fn declare_struct(&mut self, item: &'m StructItem<'m>) {
        let value = self.structure(item).map_or(Value::Spoiled, |own| Value::Struct(Arc::new(own)));
        self.declare(item.name, value);
    }

    fn structure(&mut self, item: &'m StructItem<'m>) -> Outcome<Struct> {
        let Name { text: name, span } = item.name;
        if item.fields.is_empty() {
            return self.fail(span, "a struct needs at least one field");
        }
        let too_large = || format!("a struct has at most {} bytes", limits::STRUCT_BYTES);
        self.spend(item.fields.len(), span)?;
        let mut names = HashMap::new();
        let mut fields = Vec::new();
        let mut text_bytes = 0;
        for (_, field, ty) in &item.fields {
            if let Some(first) = names.insert(field.text, field.span) {
                return Err(self.report(declared_twice(*field, first)));
            }
            let shape = self.shape(ty)?;
            if shape.bytes() > limits::STRUCT_BYTES {
                return self.fail(ty.span, too_large());
            }
            text_bytes += field.text.len() + shape.signature().len();
            if text_bytes > limits::STRUCT_TEXT_BYTES {
                let most = limits::STRUCT_TEXT_BYTES;
                return self
                    .fail(span, format!("written out with all that it holds, a struct has at most {most} characters"));
            }
            fields.push((field.text.to_owned(), shape));
        }
        let own = Struct::new(name, fields);
        if nesting(&own.signature) > limits::NESTING {
            return self.fail(span, crate::diagnostic::too_deep());
        }
        if own.bytes > limits::STRUCT_BYTES { self.fail(span, too_large()) } else { Ok(own) }
    }

    pub fn struct_named(&self, name: Name) -> Option<Arc<Struct>> {
        if let Some((Value::Struct(own), _)) = self.declared(name.text) { Some(own.clone()) } else { None }
    }

    pub fn shape(&mut self, written: &'m TypeExpr<'m>) -> Outcome<Shape> {
        let base = match self.struct_named(written.base).filter(|_| written.special.is_none()) {
            Some(own) => Shape::Struct(own),
            None => Shape::Lanes(self.plain_base(written)?),
        };
        Ok(self.lengths(written)?.into_iter().fold(base, Shape::repeated))
    }

    /// Declares the registers of a `shape`. `role` is given the first byte of each.
    pub fn compound(&mut self, name: Name, shape: &Shape, role: impl Fn(usize) -> Role) -> Outcome<Value<'m>> {
        if shape.registers() > limits::LIVE_LANES {
            self.spend_registers(Scalar::U32.into(), shape.registers(), name.span)?;
        }
        self.has_structs = true;
        let first = RegisterId(self.program.registers.len());
        for leaf in shape.leaves() {
            let ty = Type::new(leaf.ty.scalar.lane(), leaf.ty.lanes);
            self.spend_registers(ty, 1, name.span)?;
            self.program.add_register(name.text.to_owned() + &leaf.path, ty, role(leaf.offset));
        }
        Ok(self.in_registers(shape, first))
    }

    pub fn in_registers(&self, shape: &Shape, first: RegisterId) -> Value<'m> {
        match shape {
            Shape::Lanes(_) => self.program.whole(first).into(),
            _ => Value::Compound(shape.clone(), first),
        }
    }

    /// Adds a slot that holds structs. It is a `view` if it is LDS that is `IN` other LDS.
    pub fn add_records(&mut self, name: Name, own: Arc<Struct>, space: Space, view: Option<View>) -> Value<'m> {
        self.has_structs = true;
        let slot = SlotId(self.program.slots.len());
        let plain = Slot::new(name.text, alignment_unit(own.bytes), space);
        self.program.slots.push(Slot { stride: own.bytes as u64, view, is_punned: view.is_some(), ..plain });
        Value::Records(Records { slot, offset: 0, shape: Shape::Struct(own) })
    }

    /// The position of `field` in `shape`.
    fn position_of<'s>(&mut self, shape: &'s Shape, field: Name) -> Outcome<(&'s Struct, usize)> {
        let error = Diagnostic::new(field.span, format!("`{shape}` has no field `{}`", field.text));
        let Shape::Struct(own) = shape else { return Err(self.report(error.help("pick an element with `[i]`"))) };
        match own.fields.iter().position(|it| it.name == field.text) {
            Some(position) => Ok((own, position)),
            None => Err(self.report(error.suggest(field.text, own.fields.iter().map(|it| &it.name)))),
        }
    }

    pub fn field_in_registers(&mut self, shape: &Shape, first: RegisterId, field: Name) -> Outcome<Value<'m>> {
        let (own, position) = self.position_of(shape, field)?;
        let before: usize = own.fields[..position].iter().map(|it| it.shape.registers()).sum();
        Ok(self.in_registers(&own.fields[position].shape, RegisterId(first.0 + before)))
    }

    pub fn field_in_memory(&mut self, records: &Records, field: Name) -> Outcome<Value<'m>> {
        let is_field =
            matches!(&records.shape, Shape::Struct(own) if own.fields.iter().any(|it| it.name == field.text));
        if !is_field && ["len", "len64"].iter().any(|word| word.eq_ignore_ascii_case(field.text)) {
            return self.length(records.slot, field);
        }
        if let Shape::Lanes(ty) = records.shape
            && let Some(lane) = LANE_LETTERS.find(field.text).filter(|&lane| field.text.len() == 1 && lane < ty.lanes)
        {
            return Ok(Value::Records(records.clone().element(lane)));
        }
        let (own, position) = self.position_of(&records.shape, field)?;
        let field = &own.fields[position];
        Ok(Value::Records(Records {
            slot: records.slot,
            offset: records.offset + field.offset,
            shape: field.shape.clone(),
        }))
    }

    /// The slot of the piece of type `ty` that starts at this byte of each struct of `structs`.
    pub fn piece(&mut self, structs: SlotId, first_byte: usize, ty: Type) -> SlotId {
        let owner = self.program.owner(structs);
        let slots = &mut self.program.slots;
        *self.views.entry((structs, first_byte, ty)).or_insert_with(|| {
            let whole = slots[structs.0].clone();
            let offset = whole.view.map_or(0, |view| view.offset) + first_byte as u64;
            slots.push(Slot { element: ty, view: Some(View { owner, offset, is_field: true }), ..whole });
            SlotId(slots.len() - 1)
        })
    }

    /// The structs or fields that a `LOAD` or a `STORE` names, unless that is one lane, which moves as any other does.
    pub fn records_in(&mut self, written: &'m InstructionUse<'m>) -> Outcome<Option<Records>> {
        let Some(slot) = written.slot.as_ref().filter(|_| self.has_structs) else { return Ok(None) };
        Ok(match self.value(slot)? {
            Value::Records(records) if !matches!(records.shape, Shape::Lanes(Type { lanes: 1, .. })) => Some(records),
            _ => None,
        })
    }

    /// Each lane of the registers that `expr` names, which hold a `shape`.
    fn lanes_of(&mut self, expr: &'m Expr<'m>, shape: &Shape, is_written: bool) -> Outcome<Vec<Operand>> {
        let whole = match shape {
            &Shape::Lanes(ty) => vec![self.vector_of(expr, Type::new(ty.scalar.lane(), ty.lanes), is_written)?],
            _ => self.registers_of(expr, shape, is_written)?,
        };
        Ok(whole.iter().flat_map(|operand| (0..operand.ty().lanes).map(|lane| operand.lane(lane))).collect())
    }

    fn vector_of(&mut self, expr: &'m Expr<'m>, ty: Type, is_written: bool) -> Outcome<Operand> {
        if !is_written {
            let source = self.source(expr)?;
            self.require_width(&source, ty.lanes, "the field has")?;
            return self.operand(&source, ty.scalar, ty.lanes);
        }
        let dest = self.dest(expr)?;
        if dest.width() != ty.lanes {
            return self.fail(dest.span, format!("the field has {} lanes, and this has {}", ty.lanes, dest.width()));
        }
        self.write(dest, ty.scalar).map(Operand::from)
    }

    fn registers_of(&mut self, expr: &'m Expr<'m>, shape: &Shape, is_written: bool) -> Outcome<Vec<Operand>> {
        let lane_types = |shape: &Shape| -> Vec<_> {
            shape.leaves().iter().map(|leaf| Type::new(leaf.ty.scalar.lane(), leaf.ty.lanes)).collect()
        };
        let value = self.value(expr)?;
        let first = match &value {
            Value::Compound(own, first) if own.signature() == shape.signature() => *first,
            Value::Compound(own, _) => return self.fail(expr.span, format!("expected `{shape}`, found `{own}`")),
            // An array that was declared by itself will do for an array in a struct.
            Value::Array(first, lengths)
                if !shape.signature().contains('{')
                    && lane_types(shape) == vec![self.program.registers[first.0].ty; lengths.iter().product()] =>
            {
                *first
            }
            other => return self.mismatch(expr.span, &format!("a `{shape}`"), other),
        };
        if is_written && self.program.registers[first.0].role != Role::Variable {
            return self
                .fail(expr.span, format!("`{}` is read-only: it is a parameter", self.source.spelling(expr.span)));
        }
        self.spend(shape.registers(), expr.span)?;
        let registers = (first.0..first.0 + shape.registers()).map(RegisterId);
        Ok(registers
            .map(|id| Operand::Register { lanes: self.program.whole(id), negated: false, span: expr.span })
            .collect())
    }

    /// A `LOAD` or a `STORE` of `records`, as one of each piece.
    pub fn move_records(&mut self, written: &'m InstructionUse<'m>, records: Records) -> Outcome<()> {
        let is_load = written.row.kind == Kind::Load;
        let [register, index] = if is_load { [0, 1] } else { [1, 0] };
        self.require_permission(records.slot, slot_span(written), is_load, !is_load)?;
        let (modifiers, (index, offset)) = (self.modifiers(written)?, self.index(&written.operands[index])?);
        if modifiers.order != Order::Plain {
            return self
                .fail(slot_span(written), format!("an ordered access moves one integer, not `{}`", records.shape));
        }
        // A piece that is loaded must not change the index of the next.
        let index = index.map(|index| self.op(Op::Mov, [index]).into());
        let lanes = self.lanes_of(&written.operands[register], &records.shape, is_load)?;
        let cells = cells_of(&records.shape, records.offset);
        let unit = self.program.slots[records.slot.0].element.bytes();
        let mut done = 0;
        while done < cells.len() {
            let len = piece_len(&cells[done..], unit);
            let (first_byte, scalar) = cells[done];
            let slot = self.piece(records.slot, first_byte, Type::new(scalar, len));
            let access = self.new_access(slot, (index.clone(), offset), Modifiers { aligned: false, ..modifiers });
            let parts = &lanes[done..done + len];
            if is_load {
                self.load_into(parts, access)?;
            } else {
                let value = joined(parts).unwrap_or_else(|| self.gathered(parts));
                self.emit(Action::Store { access, value });
            }
            done += len;
        }
        Ok(())
    }

    fn load_into(&mut self, parts: &[Operand], access: crate::ir::Access) -> Outcome<()> {
        if let Some(dest) = joined(parts).and_then(|operand| operand.lanes()) {
            self.emit(Action::Load { dest, access });
            return Ok(());
        }
        let dest = self.temporary(Type::new(parts[0].ty().scalar, parts.len()));
        self.emit(Action::Load { dest, access });
        for (lane, part) in parts.iter().enumerate() {
            self.assign(part.lanes().ok_or(Reported)?, dest.lane(lane));
        }
        Ok(())
    }

    fn gathered(&mut self, parts: &[Operand]) -> Operand {
        let all = self.temporary(Type::new(parts[0].ty().scalar, parts.len()));
        for (lane, part) in parts.iter().enumerate() {
            self.assign(all.lane(lane), part.clone());
        }
        all.into()
    }

    /// Does a `MOV` whose destination is a struct. It says whether this is one.
    pub fn copy_struct(&mut self, written: &'m InstructionUse<'m>) -> Outcome<bool> {
        let Value::Compound(shape, _) = self.value(&written.operands[0])? else { return Ok(false) };
        self.no_modifiers(written, 0)?;
        let dests = self.registers_of(&written.operands[0], &shape, true)?;
        for (dest, source) in dests.into_iter().zip(self.registers_of(&written.operands[1], &shape, false)?) {
            self.assign(dest.lanes().ok_or(Reported)?, source);
        }
        Ok(true)
    }

    /// The slot of a field that is one lane, for an instruction that takes no other.
    pub fn lane_field(&mut self, records: &Records, span: Span) -> Outcome<SlotId> {
        match records.shape {
            Shape::Lanes(ty) if ty.lanes == 1 => Ok(self.piece(records.slot, records.offset, ty)),
            _ => {
                self.fail(span, format!("only `LOAD` and `STORE` move a `{}`; pick a field of one lane", records.shape))
            }
        }
    }
}

/// How deep the structs and arrays of a signature lie inside one another.
fn nesting(signature: &str) -> usize {
    let step = |depth: &mut usize, letter| {
        *depth = *depth + usize::from(matches!(letter, '{' | '[')) - usize::from(matches!(letter, '}' | ']'));
        Some(*depth)
    };
    signature.chars().scan(0, step).max().unwrap_or(0)
}
