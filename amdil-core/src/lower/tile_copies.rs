//! Copies between tiles and views. Where there is no copy engine, the wave moves the tile at once, a chunk each.
//!
//! The host has checked that every element of a view is in its slice, and that each row is whole aligned chunks. So a
//! chunk is moved if its coordinates are within the view's sizes, and needs no other check.

use super::{Argument, Feature, Lowering};
use crate::emit::{Emit, word};
use crate::ir::{Access, Action, Input, Operand, Pipeline, TileCopy, WAVE_SIZE};
use crate::matrix_code::MatrixCode;
use crate::table::Op;
use crate::types::{Scalar, Type};

impl Lowering<'_> {
    pub(super) fn load_tile(&mut self, copy: TileCopy, gate: Access) {
        if !self.machine.has_feature(Feature::TileCopy) {
            self.copy_by_wave(&copy, true);
            return self.arrive_at_gate(gate);
        }
        self.ask_for_map(&copy);
        self.emit(Pipeline::Load { copy, gate: gate.clone() }.into());
        self.add_to_tally(&gate);
    }

    pub(super) fn store_tile(&mut self, copy: TileCopy) {
        if !self.machine.has_feature(Feature::TileCopy) {
            return self.copy_by_wave(&copy, false);
        }
        self.ask_for_map(&copy);
        self.emit(Pipeline::Store { copy }.into());
    }

    /// A store must not read LDS that has gone to another group.
    pub(super) fn finish_tile_stores(&mut self) {
        let has_stores = self.kernel.program().any_in_pipeline(|step| matches!(step, Pipeline::Store { .. }));
        if has_stores && self.machine.has_feature(Feature::TileCopy) {
            self.emit(Pipeline::StoreWait(0).into());
        }
    }

    fn ask_for_map(&mut self, copy: &TileCopy) {
        let wanted = (copy.view, copy.lds.tile.rows);
        if !self
            .arguments
            .iter()
            .any(|argument| matches!(*argument, Argument::Map(view, rows) if (view, rows) == wanted))
        {
            self.arguments.push(Argument::Map(wanted.0, wanted.1));
        }
    }

    fn copy_by_wave(&mut self, copy: &TileCopy, is_load: bool) {
        self.note_emulated();
        self.wave_barrier();
        let (tile, lane) = (copy.lds.tile, self.lane_in_wave());
        let (count, chunks_in_row) = (tile.chunk() as usize, tile.columns / tile.chunk());
        let start = self.first_element(&copy.lds);
        self.count_to(tile.rows * chunks_in_row / WAVE_SIZE, |this, round| {
            let chunk = this.op(Op::Mad, [round.into(), word(WAVE_SIZE), lane.into()]);
            let [row, column] = [Op::Div, Op::Rem].map(|op| this.with(op, chunk, chunks_in_row.into()));
            let column = this.with(Op::Mul, column, tile.chunk().into());
            let within = this.place_in_tile(tile, row.into(), column.into());
            let index = this.op(Op::Add, [start.into(), within.into()]);
            let in_tile = Access { aligned: true, ..Access::at(tile.elements, index, 0, count) };
            let in_view = this.chunk_in_view(copy, [column.into(), row.into()]);
            let (from, to) = if is_load { (in_view, in_tile) } else { (in_tile, in_view) };
            let elements = this.temporary(Type::new(tile.scalar.lane(), count));
            this.emit(Action::Load { dest: elements, access: from });
            this.emit(Action::Store { access: to, value: elements.into() });
        });
    }

    /// The access to the chunk that is this far from the corner of `copy`, guarded by whether that is in the view.
    fn chunk_in_view(&mut self, copy: &TileCopy, from_corner: [Operand; 2]) -> Access {
        let at = self.op(Op::Mov, [copy.at.into()]);
        for (axis, distance) in from_corner.into_iter().enumerate() {
            self.compute(Op::Add, at.lane(axis), vec![at.lane(axis).into(), distance]);
        }
        let are_inside = self.op(Op::Lt, [at.into(), self.provided(Input::Extent(copy.view)).into()]);
        let guard = (0..4).fold(None, |all, axis| self.both(all, Some(are_inside.lane(axis))));
        let (wide, index) = (self.retype(Op::Cvt, Scalar::U64, at), self.temporary(Scalar::U64.into()));
        self.compute(Op::Dot, index, vec![wide, self.provided(Input::Strides(copy.view)).into()]);
        Access { aligned: true, guard, ..Access::at(copy.view, index, 0, copy.lds.tile.chunk() as usize) }
    }
}
