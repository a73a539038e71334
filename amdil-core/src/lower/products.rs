//! A team's product, on a target that has no instruction for it. Each wave makes its own 16 rows, at once.

use super::{Feature, Lowering};
use crate::emit::{Emit, word};
use crate::ir::{
    self, Access, Action, CHUNK_BYTES, Factor, Fragment, LINE_BYTES, Lanes, LeftFactor, MatrixMove, Native, Operand,
    PRODUCT_ROWS, Pipeline, Product, SlotId, TEAM_WAVES, TWIST_ROWS, TileAt, WAVE_SIZE, run_length,
};
use crate::matrix_code::MatrixCode;
use crate::table::Op;
use crate::types::{Scalar, Type};

/// The rows of a product that one wave makes.
const WAVE_ROWS: u32 = PRODUCT_ROWS / TEAM_WAVES;

/// Where one work-item points a `ldmatrix` in a factor: at its own line of one of four squares.
///
/// A square is eight rows of one chunk. The four are two along the sum and two across it.
struct Reader<'f> {
    factor: &'f Factor,
    /// The index of that line, for the first four squares.
    first: Lanes,
}

impl Lowering<'_> {
    pub(super) fn product(&mut self, product: Product) {
        if self.machine.has_feature(Feature::GroupMma) {
            return self.emit(Pipeline::Product(product).into());
        }
        self.note_emulated();
        for &sum in product.sums.iter().filter(|_| product.overwrites) {
            self.assign(sum, Operand::splat(sum.ty(), 0));
        }
        if self.has_mma(product.b.lds.tile.scalar.lane()) {
            self.product_by_mma(&product);
        } else {
            self.product_by_lanes(&product);
        }
    }

    /// The index of the tile's first element.
    pub(super) fn first_element(&mut self, lds: &TileAt) -> Lanes {
        let apart = self.program.slots[lds.access.slot.0].stride / lds.tile.scalar.bytes() as u64;
        self.with(Op::Mul, lds.access.index.clone().expect("it has been confined"), apart.into())
    }

    /// The first row of the product that is the work-item's wave's.
    fn first_row_of_wave(&mut self) -> Lanes {
        let wave = self.wave_in_group();
        let in_team = self.with(Op::Rem, wave, TEAM_WAVES.into());
        self.with(Op::Mul, in_team, WAVE_ROWS.into())
    }

    fn product_by_mma(&mut self, product: &Product) {
        // The words of an A go down first and then along the sum. Those of two Bs go along the sum first.
        let of_a = match &product.a {
            LeftFactor::Tile(factor) => {
                let first_row = self.first_row_of_wave();
                Some(self.reader(factor, first_row.into(), [4, 3]))
            }
            LeftFactor::Fragments(_) => None,
        };
        let of_b = self.reader(&product.b, word(0), [3, 4]);
        for step in 0..product.steps() {
            let a = match &of_a {
                Some(reader) => self.read_squares(reader, step, 0, 4),
                None => product.fragments()[step as usize],
            };
            for (pair, sums) in (0..).zip(product.sums.chunks(2)) {
                let both = self.read_squares(&of_b, step, 2 * pair, 2 * sums.len());
                let lanes = both.picks.len() / sums.len();
                for (which, &sum) in sums.iter().enumerate() {
                    self.mma(sum, a, both.part(which * lanes..(which + 1) * lanes), sum);
                }
            }
        }
    }

    /// `bits` are those of `LANE` that pick the second square along the sum, and across it.
    fn reader<'f>(&mut self, factor: &'f Factor, first_across: Operand, bits: [i128; 2]) -> Reader<'f> {
        let (tile, lane) = (factor.lds.tile, self.lane_in_wave());
        let [along, across] = [(bits[0], tile.chunk()), (bits[1], TWIST_ROWS)].map(|(bit, distance)| {
            let shifted = self.with(Op::Shr, lane, bit);
            let is_second = self.with(Op::And, shifted, 1);
            self.with(Op::Mul, is_second, distance.into())
        });
        let across = self.op(Op::Add, [across.into(), first_across]);
        let [row, column] = if factor.has_rows_along_sum { [across, along] } else { [along, across] };
        let in_square = self.with(Op::And, lane, (TWIST_ROWS - 1).into());
        let row = self.op(Op::Add, [row.into(), in_square.into()]);
        let (start, within) = (self.first_element(&factor.lds), self.place_in_tile(tile, row.into(), column.into()));
        Reader { factor, first: self.op(Op::Add, [start.into(), within.into()]) }
    }

    /// Loads `count` squares of this `step`, from the one that is `across` squares from the reader's first.
    fn read_squares(&mut self, reader: &Reader, step: u32, across: u32, count: usize) -> Lanes {
        const CHUNKS: u32 = LINE_BYTES / CHUNK_BYTES;
        let (tile, is_along) = (reader.factor.lds.tile, reader.factor.has_rows_along_sum);
        let [squares_down, chunk] = if is_along { [across, 2 * step] } else { [2 * step, across] };
        // Rows eight apart are permuted alike, so only the chunk within the line needs an instruction.
        let index = self.with(Op::Xor, reader.first, (chunk % CHUNKS * tile.chunk()).into());
        let offset = (chunk / CHUNKS * tile.rows + squares_down * TWIST_ROWS) * tile.line();
        let line = Access { aligned: true, ..Access::at(tile.elements, index, offset.into(), tile.chunk() as usize) };
        let lanes = 4 / tile.scalar.lane().bytes();
        let dest = self.temporary(Type::new(tile.scalar.lane(), count * lanes));
        let words = (0..count).map(|number| dest.part(number * lanes..(number + 1) * lanes)).collect();
        self.emit_native(Native::MatrixMove(MatrixMove {
            is_load: true,
            words,
            line,
            is_transposed: !is_along,
            witness: None,
        }));
        dest
    }

    /// For each place along the sum, a work-item reads the terms of its two rows, and of its two columns in each C.
    fn product_by_lanes(&mut self, product: &Product) {
        let lane = self.lane_in_wave();
        let [g, column] = self.corner(lane, Scalar::F32);
        let two = |this: &mut Self, lane: Lanes, amounts: [u64; 2]| {
            this.op(Op::Add, [twice(lane), Operand::Constant(Scalar::U32, amounts.into())])
        };
        let first_row = self.first_row_of_wave();
        let row = self.op(Op::Add, [first_row.into(), g.into()]);
        let rows = two(self, row, [0, 8]);
        let spread = (!product.fragments().is_empty()).then(|| self.spread_out(product));
        self.count_to(product.b.size()[0], |this, k| {
            let from_a = match (&product.a, spread) {
                (LeftFactor::Tile(factor), _) => this.terms_of(factor, rows, k),
                (_, Some((slot, starts))) => {
                    let indexes = this.op(Op::Add, [starts.into(), twice(k)]);
                    this.two_terms(slot, indexes)
                }
                (_, None) => unreachable!("fragments have been spread out"),
            };
            for (first, &sum) in (0..).step_by(8).zip(&product.sums) {
                let columns = two(this, column, [first, first + 1]);
                let from_b = this.terms_of(&product.b, columns, k);
                this.accumulate(sum, from_a.clone(), from_b);
            }
        });
        if spread.is_some() {
            self.wave_barrier();
        }
    }

    /// Writes an A that is in registers to LDS, row by row. It gives that, and where the work-item's two rows start.
    fn spread_out(&mut self, product: &Product) -> (SlotId, Lanes) {
        let element = product.factors()[0];
        // Other waves may be at other products, so all use the same pitch.
        let mut pitch = 0;
        ir::walk(&self.kernel.program().body, &mut |statement| {
            if let Action::Pipeline(step) = &statement.action
                && let Pipeline::Product(other) = &**step
                && !other.fragments().is_empty()
            {
                pitch = pitch.max(other.b.size()[0]);
            }
        });
        let len = self.program.group_size() / WAVE_SIZE * WAVE_ROWS * pitch;
        let slot =
            self.left_factors.get(&element).copied().unwrap_or_else(|| self.add_lds("rows", element, len.into()));
        self.left_factors.insert(element, slot);

        let (wave, lane) = (self.wave_in_group(), self.lane_in_wave());
        let [g, along] = self.corner(lane, element);
        let row = self.op(Op::Mad, [wave.into(), word(WAVE_ROWS), g.into()]);
        let start = self.with(Op::Mul, row, pitch.into());
        let own = self.op(Op::Add, [start.into(), along.into()]);
        let run = run_length(element);
        for (number, &fragment) in product.fragments().iter().enumerate() {
            let elements = self.unpacked(fragment.into());
            for which in 0..Fragment::A.runs() {
                let [lines, runs] = Fragment::A.place(which);
                let offset = lines * pitch as usize + (8 * number + runs) * run;
                let value = elements.pick(which * run..(which + 1) * run);
                self.emit(Action::Store { access: Access::at(slot, own, offset as i64, run), value });
            }
        }
        self.wave_barrier();
        (slot, self.op(Op::Add, [twice(start), Operand::Constant(Scalar::U32, vec![0, (8 * pitch).into()])]))
    }

    /// The terms of `factor` at `k` along the sum, and at each of two `lines` across it.
    fn terms_of(&mut self, factor: &Factor, lines: Lanes, k: Lanes) -> Operand {
        let [rows, columns] =
            if factor.has_rows_along_sum { [lines.into(), twice(k)] } else { [twice(k), lines.into()] };
        let (start, within) = (self.first_element(&factor.lds), self.place_in_tile(factor.lds.tile, rows, columns));
        let indexes = self.op(Op::Add, [within.into(), twice(start)]);
        self.two_terms(factor.lds.tile.elements, indexes)
    }

    fn two_terms(&mut self, slot: SlotId, indexes: Lanes) -> Operand {
        let pair = self.temporary(Type::new(self.program.slots[slot.0].element.scalar.lane(), 2));
        for lane in 0..2 {
            self.emit(Action::Load { dest: pair.lane(lane), access: Access::at(slot, indexes.lane(lane), 0, 1) });
        }
        self.as_terms(pair.into())
    }
}

fn twice(lane: Lanes) -> Operand {
    Operand::from(lane).pick([0, 0].into_iter())
}
