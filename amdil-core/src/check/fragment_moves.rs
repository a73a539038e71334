//! `MATRIX_LOAD` and `MATRIX_STORE`.
//!
//! Each is written out as ordinary accesses: whole runs where a fragment's lines lie along those of memory, and else
//! single elements. In LDS it is also a [`MatrixMove`], if the hardware has one for its type, and a square
//! fragment's is a [`SquareMove`] too.

use super::compute::one_of;
use super::expander::{Expander, Outcome};
use super::fragments::has_modifier;
use super::memory::slot_span;
use super::sequence::Sequence;
use super::values::Value;
use crate::emit::{Emit, word};
use crate::ir::{
    Access, Action, CHUNK_BYTES, Check, Fragment, Lanes, MatrixMove, Native, Operand, SquareMove, TWIST_ROWS, Tile,
    WAVE_SIZE, run_length,
};
use crate::matrix_code::MatrixCode;
use crate::source::Span;
use crate::syntax::{Expr, InstructionUse};
use crate::table::{Kind, Op};
use crate::types::{Scalar, Type};

/// A fragment's index and stride are capped at this. That is far outside any slot, and keeps their sums from wrapping.
const FAR_INDEX: i128 = 1 << 58;
/// The same for a row of tiles.
const FAR_ROW: i128 = 1 << 16;
/// The lines in each square of a [`MatrixMove`], and in a B.
const SQUARE: usize = 8;

/// One fragment, or two Bs side by side, on its way to or from memory.
struct Moved {
    is_load: bool,
    fragment: Fragment,
    registers: Vec<Lanes>,
    span: Span,
    element: Scalar,
    /// Whether its lines lie along those of memory.
    is_in_runs: bool,
}

/// How the lines of memory lie.
enum Memory {
    /// A stride apart, from an index.
    Strided { index: Operand, stride: Operand },
    /// In an array of tiles, from a row of them all and a column.
    Tiles { tile: Tile, row: Operand, column: u32 },
}

impl Moved {
    /// From a work-item's first element to the start of each of its runs, as lines of memory and elements along them.
    fn runs(&self) -> Vec<[usize; 2]> {
        let runs = self.fragment.runs();
        let place = |number: usize| {
            let [lines, along] = self.fragment.place(number % runs);
            self.in_memory([lines + number / runs * SQUARE, along * run_length(self.element)])
        };
        (0..runs * self.registers.len()).map(place).collect()
    }

    /// Turns a place in the fragment into one in memory.
    fn in_memory<T>(&self, [line, along]: [T; 2]) -> [T; 2] {
        if self.is_in_runs { [line, along] } else { [along, line] }
    }

    /// The elements that it covers of each line of memory.
    fn width(&self) -> usize {
        let square = if self.is_in_runs { 4 * run_length(self.element) } else { SQUARE };
        self.runs().iter().map(|[_, along]| along + square).max().unwrap_or(0)
    }

    /// The stride, if a [`SquareMove`] could do it.
    fn stride_of_square(&self, memory: &Memory) -> Option<u32> {
        let Memory::Strided { stride: Operand::Constant(_, bits), .. } = memory else { return None };
        let is_square = self.fragment == Fragment::C16 || (self.fragment.is_square() && self.element == Scalar::F16);
        let is_aligned = |stride: &u32| stride.is_multiple_of(CHUNK_BYTES / self.element.bytes() as u32);
        u32::try_from(bits[0]).ok().filter(|stride| is_square && is_aligned(stride))
    }

    /// Whether a [`MatrixMove`] could do it.
    fn suits_hardware(&self, memory: &Memory) -> bool {
        let bytes = self.element.bytes();
        let has_unaligned_lines = matches!(memory, Memory::Strided { stride: Operand::Constant(_, bits), .. }
            if !bits[0].is_multiple_of(u64::from(CHUNK_BYTES) / bytes as u64));
        (bytes == 2 || (bytes == 1 && self.is_in_runs)) && !has_unaligned_lines
    }
}

impl<'m> Expander<'m, '_> {
    pub fn move_fragment(&mut self, written: &'m InstructionUse<'m>) -> Outcome<Action> {
        let is_load = written.row.kind == Kind::MatrixLoad;
        let [register, first, second] = if is_load { [0, 1, 2] } else { [2, 0, 1] };
        let tile = match written.slot.as_ref().map(|slot| self.value(slot)).transpose()? {
            Some(Value::Slot(slot)) => self.program.slots[slot.0].tile(),
            _ => None,
        };
        let (whole, memory) = match tile {
            Some(tile) => self.in_tiles(written, tile, [first, second])?,
            None => self.strided(written, [first, second], is_load)?,
        };
        let slot = &self.program.slots[whole.slot.0];
        let (element, is_in_lds) = (slot.element, slot.is_lds());
        if slot.view.is_some_and(|view| view.is_field) {
            return self.fail(slot_span(written), "a fragment cannot be kept in the fields of structs");
        }
        if element.lanes > 1 || !written.row.types.contains(&element.scalar) {
            let message = format!("a fragment is kept as {}, not as `{element}`", one_of(written.row.types));
            return self.fail(slot_span(written), message);
        }
        let expr = &written.operands[register];
        let (fragment, registers) = self.one_or_two(expr, element.scalar)?;
        self.require_multiple_of(WAVE_SIZE, "a fragment")?;
        let is_in_runs = fragment.is_in_columns() == has_modifier(written, "transposed");
        let moved = Moved { is_load, fragment, registers, span: expr.span, element: element.scalar, is_in_runs };
        if let Memory::Tiles { tile, column, .. } = memory
            && column as usize + moved.width() > tile.columns as usize
        {
            let message = format!("this fragment is {} wide, and the tile has {} columns", moved.width(), tile.columns);
            return self.fail(written.operands[second].span, message);
        }
        let (mut block, ()) = self.sequence(|it| it.move_pieces(&moved, &memory, &whole))?;
        if is_in_lds && moved.suits_hardware(&memory) {
            let fallback = block;
            (block, ()) = self.sequence(|it| {
                let form = Box::new(Native::MatrixMove(it.move_squares(&moved, &memory, &whole)));
                it.emit(Action::Native { form, fallback });
            })?;
        }
        if let Some(stride) = moved.stride_of_square(&memory).filter(|_| is_in_lds) {
            let count = CHUNK_BYTES as usize / element.bytes();
            let first = Access { count, aligned: true, bounds: Check::Needed, alignment: Check::Needed, ..whole };
            let (is_transposed, register) = (has_modifier(written, "transposed"), moved.registers[0]);
            return self.leading_up_to(|it| {
                let moved = SquareMove { is_load, fragment, register, first: it.another(first), stride, is_transposed };
                Action::Native { form: Box::new(Native::SquareMove(moved)), fallback: block }
            });
        }
        let last = block.pop().expect("a fragment has lanes");
        self.append(block);
        Ok(last.action)
    }

    fn one_or_two(&mut self, expr: &'m Expr<'m>, element: Scalar) -> Outcome<(Fragment, Vec<Lanes>)> {
        let value = self.value(expr)?;
        match self.fragments_in(&value, Fragment::B) {
            Some(pair) if pair.len() == 2 && Fragment::B.element(pair[0].scalar) == element => Ok((Fragment::B, pair)),
            _ => self.fragment(expr, None, Some(element)).map(|(fragment, lanes)| (fragment, vec![lanes])),
        }
    }

    fn strided(
        &mut self,
        written: &'m InstructionUse<'m>,
        [index, stride]: [usize; 2],
        is_load: bool,
    ) -> Outcome<(Access, Memory)> {
        let (access, stride) = (self.access(written, index, is_load, !is_load), self.source(&written.operands[stride]));
        let (access, stride) = (access?, stride?);
        self.require_width(&stride, 1, "a stride has")?;
        let scalar = match &access.index {
            Some(lane) => lane.ty().scalar,
            None => self.own_type(&stride)?.unwrap_or(Scalar::U32),
        };
        if !matches!(scalar, Scalar::U32 | Scalar::U64) {
            let message = format!("a fragment's index and stride are `u32` or `u64`, not `{scalar}`");
            return self.fail(written.operands[index].span, message);
        }
        let stride = self.operand(&stride, scalar, 1)?;
        let index = access.index.clone().unwrap_or(Operand::splat(scalar.into(), 0));
        Ok((access, Memory::Strided { index, stride }))
    }

    fn in_tiles(
        &mut self,
        written: &'m InstructionUse<'m>,
        tile: Tile,
        positions: [usize; 2],
    ) -> Outcome<(Access, Memory)> {
        self.flags(written, ["transposed"])?;
        let [row_expr, column_expr] = positions.map(|position| &written.operands[position]);
        let (row, column) = (self.index(row_expr), self.integer(column_expr));
        let ((lane, more), column) = (row?, column?);
        self.require_word(&lane, row_expr)?;
        if more < 0 {
            return self.fail(row_expr.span, "the constant part of a row cannot be negative");
        }
        if !(0..tile.columns.into()).contains(&column) || column % i128::from(tile.chunk()) != 0 {
            let message = format!("expected a multiple of {} below {}, found {column}", tile.chunk(), tile.columns);
            return self.fail(column_expr.span, message);
        }
        let capped = self.with(Op::Min, lane.unwrap_or(word(0)), FAR_ROW);
        // The layout repeats after this many rows, so those are a constant part of the index, which costs no instruction.
        let period = i128::from(if tile.panels() == 1 { TWIST_ROWS } else { tile.rows });
        let more = FAR_ROW.min(more.into());
        let row = self.with(Op::Add, capped, more % period).into();
        let skipped = (more - more % period) as i64 * i64::from(tile.columns);
        let whole = Access { aligned: true, bounds: Check::Needed, ..Access::fixed(tile.elements, skipped, 1) };
        Ok((whole, Memory::Tiles { tile, row, column: column as u32 }))
    }
}

impl Sequence<'_> {
    fn widened(&mut self, index: Operand) -> Operand {
        match index {
            Operand::Constant(_, bits) => Operand::splat(Scalar::U64.into(), FAR_INDEX.min(bits[0].into())),
            _ if index.ty().scalar == Scalar::U64 => self.with(Op::Min, index, FAR_INDEX).into(),
            _ => self.retype(Op::Cvt, Scalar::U64, index),
        }
    }

    /// The index and the offset of each of `places`, which count lines and elements from the work-item's `own`.
    fn indexes(&mut self, memory: &Memory, own: [Lanes; 2], places: &[[usize; 2]]) -> Vec<(Lanes, i64)> {
        match memory {
            Memory::Strided { index, stride } => {
                let (index, stride) = (self.widened(index.clone()), self.widened(stride.clone()));
                let [line, along] = own.map(|lane| self.retype(Op::Cvt, Scalar::U64, lane));
                let start = self.op(Op::Add, [index, along]);
                let first = self.op(Op::Mad, [line, stride.clone(), start.into()]);
                let index_of = |&[lines, along]: &[usize; 2]| match &stride {
                    _ if lines == 0 => (first, along as i64),
                    // A constant part costs no instruction.
                    Operand::Constant(_, bits) if bits[0] < 1 << 32 => {
                        (first, lines as i64 * bits[0] as i64 + along as i64)
                    }
                    _ => {
                        let lines = Operand::splat(first.ty(), lines as i128);
                        (self.op(Op::Mad, [lines, stride.clone(), first.into()]), along as i64)
                    }
                };
                places.iter().map(index_of).collect()
            }
            &Memory::Tiles { tile, ref row, column } => {
                let first_row = self.op(Op::Add, [row.clone(), own[0].into()]);
                let index_of = |&[lines, along]: &[usize; 2]| {
                    let row = self.with(Op::Add, first_row, lines as i128);
                    let column = self.with(Op::Add, own[1], i128::from(column) + along as i128);
                    if tile.panels() == 1 {
                        return (self.place_in_tile(tile, row.into(), column.into()), 0);
                    }
                    let [number, row] = [Op::Div, Op::Rem].map(|op| self.with(op, row, tile.rows.into()));
                    let within = self.place_in_tile(tile, row.into(), column.into());
                    // With this cap the index is still far outside, and cannot wrap.
                    let number = self.with(Op::Min, number, i128::from(u32::MAX / 2 / (tile.rows * tile.columns)));
                    (self.op(Op::Mad, [number.into(), word(tile.rows * tile.columns), within.into()]), 0)
                };
                places.iter().map(index_of).collect()
            }
        }
    }

    /// Moves it by ordinary accesses, which take their modifiers from `whole`.
    fn move_pieces(&mut self, moved: &Moved, memory: &Memory, whole: &Access) {
        let run = run_length(moved.element);
        let count = if moved.is_in_runs { run } else { 1 };
        let singles = |[line, along]: [usize; 2]| (0..run).step_by(count).map(move |within| [line + within, along]);
        let places: Vec<_> = moved.runs().into_iter().flat_map(singles).collect();
        let own = moved.in_memory(self.corner(self.lane, moved.element));
        let mut indexes = self.indexes(memory, own, &places).into_iter();
        let alignment = if whole.aligned && moved.is_in_runs { whole.bounds } else { Check::Proved };
        let is_packed = matches!(moved.element, Scalar::I8 | Scalar::U8);
        for &register in &moved.registers {
            let loaded = match is_packed && moved.is_load {
                true => self.temporary(Type::new(register.scalar, 4 * register.picks.len())),
                false => register,
            };
            let stored = Operand::Register { lanes: register, negated: false, span: moved.span };
            let stored = if is_packed && !moved.is_load { self.unpacked(stored) } else { stored };
            for (lane, (index, offset)) in (0..moved.fragment.runs() * run).step_by(count).zip(&mut indexes) {
                let (index, offset) = (Some(index.into()), whole.offset + offset);
                let access = self.another(Access { index, offset, count, alignment, ..whole.clone() });
                self.emit(match moved.is_load {
                    true => Action::Load { dest: loaded.part(lane..lane + count), access },
                    false => Action::Store { access, value: stored.pick(lane..lane + count) },
                });
            }
            if is_packed && moved.is_load {
                self.pack(register, loaded);
            }
        }
    }

    /// The same move by the hardware. Each run of a work-item is in a square of its own.
    fn move_squares(&mut self, moved: &Moved, memory: &Memory, whole: &Access) -> MatrixMove {
        let runs = moved.runs();
        // Bit 3 of `LANE` picks the second square, and bit 4 the third. The fourth is as far again from that.
        let mut own = [self.with(Op::And, self.lane, SQUARE as i128 - 1), self.op(Op::Mov, [word(0)])];
        for (bit, place) in [(3, runs.get(1)), (4, runs.get(2))] {
            let Some(place) = place else { break };
            let shifted = self.with(Op::Shr, self.lane, bit);
            let is_picked = self.with(Op::And, shifted, 1);
            own = [0, 1].map(|axis| self.op(Op::Mad, [is_picked.into(), word(place[axis] as u32), own[axis].into()]));
        }
        let (index, _) = self.indexes(memory, own, &[[0, 0]])[0];
        let count = CHUNK_BYTES as usize / moved.element.bytes();
        let (index, bounds, alignment) = (Some(index.into()), Check::Needed, Check::Needed);
        let line =
            self.another(Access { index, count, bounds, alignment, aligned: true, clip: false, ..whole.clone() });
        let witness = match memory {
            Memory::Strided { index, stride } => self.op(Op::Or, [index.clone(), stride.clone()]),
            Memory::Tiles { row, .. } => self.op(Op::Mov, [row.clone()]),
        };
        let lanes_in_word = 4 / moved.registers[0].scalar.bytes();
        let words_of = |&register: &Lanes| {
            (0..moved.fragment.runs())
                .map(move |number| register.part(number * lanes_in_word..(number + 1) * lanes_in_word))
        };
        let words = moved.registers.iter().flat_map(words_of).collect();
        MatrixMove { is_load: moved.is_load, words, line, is_transposed: !moved.is_in_runs, witness: Some(witness) }
    }
}
