//! Plain instructions for what both the checker and lowering do with fragments and tiles.

use crate::emit::{Emit, word};
use crate::ir::{Lanes, Operand, TWIST_ROWS, Tile, run_length, sum_type};
use crate::table::Op;
use crate::types::{Scalar, Type};

/// The bits of an `f32` that TF32 keeps.
const TF32_BITS: i128 = 0xffff_e000;

pub(crate) trait MatrixCode: Emit {
    /// The line of the first run of the work-item whose `LANE` is `lane`, and how many `element`s along it that is.
    fn corner(&mut self, lane: Lanes, element: Scalar) -> [Lanes; 2] {
        let (line, run) = (self.with(Op::Shr, lane, 2), self.with(Op::And, lane, 3));
        [line, self.with(Op::Shl, run, run_length(element).ilog2().into())]
    }

    /// An A or a B with a lane for each element. One of integers has four in each word.
    fn unpacked(&mut self, fragment: Operand) -> Operand {
        let Type { scalar, lanes } = fragment.ty();
        if !scalar.is_integer() {
            return fragment;
        }
        let words = fragment.pick((0..4 * lanes).map(|byte| byte / 4));
        let to_top = Operand::Constant(Scalar::U32, (0..4 * lanes as u64).map(|byte| 24 - byte % 4 * 8).collect());
        let at_top = self.op(Op::Shl, [words, to_top]);
        // This extends each by its sign, if it has one.
        self.with(Op::Shr, at_top, 24).into()
    }

    /// The reverse of `unpacked`, for integers.
    fn pack(&mut self, fragment: Lanes, bytes: Lanes) {
        let bytes = Operand::from(self.with(Op::And, bytes, 0xff));
        let byte_of_each_word = |byte: usize| bytes.pick((byte..bytes.ty().lanes).step_by(4));
        self.assign(fragment, byte_of_each_word(0));
        for byte in 1..4 {
            let shifted = self.with(Op::Shl, byte_of_each_word(byte), 8 * byte as i128);
            self.compute(Op::Or, fragment, vec![fragment.into(), shifted.into()]);
        }
    }

    /// The `elements` of a factor as the matrix units see them, in the type of their sums.
    fn as_terms(&mut self, elements: Operand) -> Operand {
        let scalar = elements.ty().scalar;
        if scalar != Scalar::F32 {
            return self.retype(Op::Cvt, sum_type(scalar), elements);
        }
        let bits = self.retype(Op::Bitcast, Scalar::U32, elements);
        let kept = self.with(Op::And, bits, TF32_BITS);
        self.retype(Op::Bitcast, Scalar::F32, kept)
    }

    /// Adds to the C `sums` the products of two rows' terms `a` with two columns' terms `b`.
    fn accumulate(&mut self, sums: Lanes, a: Operand, b: Operand) {
        // A product of narrower floats is exact in `f32`, so it need not be fused.
        let op = if sums.scalar == Scalar::F64 { Op::Fma } else { Op::Mad };
        self.compute(op, sums, vec![a.pick([0, 0, 1, 1].into_iter()), b.pick([0, 1, 0, 1].into_iter()), sums.into()]);
    }

    /// How far into a `tile` its elements at `rows` and `columns` are. Those have the same number of lanes.
    fn place_in_tile(&mut self, tile: Tile, rows: Operand, columns: Operand) -> Lanes {
        let each = |value: u32| word(value).pick(std::iter::repeat_n(0, rows.ty().lanes));
        let twist = self.with(Op::And, rows.clone(), (TWIST_ROWS - 1).into());
        let twist = self.with(Op::Mul, twist, tile.chunk().into());
        let along = self.with(Op::And, columns.clone(), (tile.line() - 1).into());
        let along = self.op(Op::Xor, [along.into(), twist.into()]);
        let in_panel = self.op(Op::Mad, [rows.clone(), each(tile.line()), along.into()]);
        if tile.panels() == 1 {
            return in_panel;
        }
        let panel = self.with(Op::Shr, columns, tile.line().ilog2().into());
        self.op(Op::Mad, [panel.into(), each(tile.rows * tile.line()), in_panel.into()])
    }
}

impl<E: Emit> MatrixCode for E {}
