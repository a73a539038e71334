//! Declaring tiles, and copying them to and from views.

use super::expander::{Expander, Outcome};
use super::values::Value;
use crate::emit::Emit;
use crate::ir::{
    Action, CHUNK_BYTES, Holds, LINE_BYTES, Lanes, Operand, Passing, Pipeline, Slot, SlotId, Space, TWIST_ROWS, Tile,
    TileAt, TileCopy, View, ViewShape, WAVE_SIZE,
};
use crate::limits;
use crate::source::Span;
use crate::syntax::{ArrayItem, Expr, InstructionUse};
use crate::table::Op;
use crate::types::{Scalar, Type};

/// The most stores that a wait may leave unfinished.
const STORES_LEFT: u32 = 32;
const UNALIGNED_COLUMN: &str = "a tile must start at a column that is a multiple of 16 bytes";

impl<'m> Expander<'m, '_> {
    pub fn declare_tiles(&mut self, item: &'m ArrayItem<'m>, size: &'m [Expr<'m>; 2]) -> Outcome<Value<'m>> {
        let (scalar, count) = (self.scalar_named(item.ty.base)?, self.count_of(&item.ty)?);
        let (rows, columns) = (self.integer(&size[0])?, self.integer(&size[1])?);
        let line = i128::from(LINE_BYTES) / scalar.bytes() as i128;
        if scalar == Scalar::Bool {
            return self.fail(item.ty.base.span, "a tile holds numbers, not `bool`");
        }
        if !(1..=Tile::MOST_ROWS.into()).contains(&rows) || rows % i128::from(TWIST_ROWS) != 0 {
            return self.fail(size[0].span, format!("a tile has a multiple of 8 rows, up to 256, not {rows}"));
        }
        if !(1..=limits::LDS_BYTES.into()).contains(&columns) || columns % line != 0 {
            let message = format!("a tile of `{scalar}` has a multiple of {line} columns, not {columns}");
            return self.fail_with(size[1].span, message, "its rows are cut into lines of 128 bytes");
        }
        let len = count.saturating_mul((rows * columns) as u64);
        let (space, bytes) = (Space::Lds(len), len.saturating_mul(scalar.bytes() as u64));
        let view = match &item.within {
            None => self.spend_memory(space, bytes, item.ty.span).map(|()| None)?,
            Some((other, offset)) => Some(self.view(*other, offset.as_ref(), scalar.into(), bytes, item.ty.span)?),
        };
        self.program.slots.push(Slot {
            view,
            is_punned: view.is_some(),
            ..Slot::new(item.name.text, scalar.into(), space)
        });
        let elements = SlotId(self.program.slots.len() - 1);
        let tile = Tile { scalar, rows: rows as u32, columns: columns as u32, elements };
        self.tiles_over(tile, item.ty.span).map(Value::Slot)
    }

    /// The slot that numbers the tiles of this shape in `tile.elements`.
    pub fn tiles_over(&mut self, tile: Tile, span: Span) -> Outcome<SlotId> {
        if let Some(known) = self.program.slots.iter().position(|slot| slot.tile() == Some(tile)) {
            return Ok(SlotId(known));
        }
        let (elements, owner) = (&self.program.slots[tile.elements.0], self.program.owner(tile.elements));
        let offset = elements.view.map_or(0, |view| view.offset);
        if elements.view.is_some_and(|view| view.is_field) || !offset.is_multiple_of(Slot::TILE_ALIGNMENT) {
            return self.fail(span, format!("tiles must start at a multiple of {} bytes", Slot::TILE_ALIGNMENT));
        }
        let count = elements.fixed_len().unwrap_or(0) / u64::from(tile.rows * tile.columns);
        let tiles = Slot {
            stride: tile.bytes().into(),
            holds: Holds::Tiles(tile),
            view: Some(View { owner, offset, is_field: false }),
            ..Slot::new(&elements.name, elements.element, Space::Lds(count))
        };
        self.program.slots[owner.0].has_tiles = true;
        self.program.slots.push(tiles);
        Ok(SlotId(self.program.slots.len() - 1))
    }

    pub fn tile_at(&mut self, expr: &'m Expr<'m>) -> Outcome<TileAt> {
        let access = self.member(expr, "a tile", |slot| slot.tile().is_some())?;
        let tile = self.program.slots[access.slot.0].tile().expect("the slot was wanted for that");
        Ok(TileAt { access, tile })
    }

    pub fn tile_load(&mut self, written: &'m InstructionUse<'m>) -> Outcome<Action> {
        let [tile, view, at, gate] = [0, 1, 2, 3].map(|position| &written.operands[position]);
        self.no_modifiers(written, 0)?;
        let (copy, gate) = (self.tile_copy(tile, view, at, Passing::View), self.gate(gate));
        Ok(Pipeline::Load { copy: copy?, gate: gate? }.into())
    }

    pub fn tile_store(&mut self, written: &'m InstructionUse<'m>) -> Outcome<Action> {
        self.no_modifiers(written, 0)?;
        let [view, at, tile] = [0, 1, 2].map(|position| &written.operands[position]);
        Ok(Pipeline::Store { copy: self.tile_copy(tile, view, at, Passing::WriteView)? }.into())
    }

    pub fn tile_wait(&mut self, written: &'m InstructionUse<'m>) -> Outcome<Action> {
        let left = self.left_by_wait(written, STORES_LEFT, "stores")?;
        self.require_multiple_of(WAVE_SIZE, "`TILE_WAIT`").map(|()| Pipeline::StoreWait(left).into())
    }

    fn tile_copy(
        &mut self,
        tile: &'m Expr<'m>,
        view: &'m Expr<'m>,
        at: &'m Expr<'m>,
        passing: Passing,
    ) -> Outcome<TileCopy> {
        let lds = self.tile_at(tile)?;
        let wanted =
            format!("a `&{}TileView<{}>`", if passing == Passing::View { "" } else { "mut " }, lds.tile.scalar);
        let suits = |slot: &Slot| slot.space == Space::Buffer(passing) && slot.element == lds.tile.scalar.into();
        let slot = match self.value(view)? {
            Value::Slot(slot) if suits(&self.program.slots[slot.0]) => slot,
            Value::Slot(slot) => {
                return self
                    .fail(view.span, format!("expected {wanted}, which `{}` is not", self.program.slots[slot.0].name));
            }
            other => return self.mismatch(view.span, &wanted, &other),
        };
        self.require_multiple_of(WAVE_SIZE, "a copy of a tile")?;
        let at = self.coordinates(at, lds.tile)?;
        Ok(TileCopy { lds, view: slot, at })
    }

    /// All four coordinates, in the form that the copy engine takes without trapping.
    fn coordinates(&mut self, expr: &'m Expr<'m>, tile: Tile) -> Outcome<Lanes> {
        let source = self.source(expr)?;
        if !(2..=4).contains(&source.width()) {
            return self.fail(expr.span, "a place in a view has two to four lanes: the column, the row, and two more");
        }
        let written = self.operand(&source, Scalar::U32, source.width())?;
        let at = self.op(Op::Mov, [Operand::splat(Type::new(Scalar::U32, 4), 0)]);
        let longest = Operand::splat(written.ty(), ViewShape::LONGEST.into());
        self.compute(Op::Min, at.part(0..source.width()), vec![written.clone(), longest]);
        let (column, excess) = (at.lane(0), i128::from(tile.elements_in(CHUNK_BYTES) - 1));
        match written {
            Operand::Constant(_, bits) if i128::from(bits[0]) & excess == 0 => {}
            Operand::Constant(..) => return self.fail(expr.span, UNALIGNED_COLUMN),
            Operand::Register { .. } => {
                let past_chunk = self.with(Op::And, column, excess);
                let condition = self.with(Op::Eq, past_chunk, 0).into();
                self.emit(Action::Assert { condition, rule: Some(UNALIGNED_COLUMN) });
                self.compute(Op::Xor, column, vec![column.into(), past_chunk.into()]);
            }
        }
        Ok(at)
    }
}
