//! One wave's 16 rows of a team's product.

use amdil_core::ir::{Factor, Fragment, Lanes, LeftFactor, Product, TEAM_WAVES, run_length};
use amdil_core::types::Scalar;

use crate::group::Group;
use crate::registers::Active;
use crate::tile_history::Reader;
use crate::tiles::FoundTile;
use crate::waves::WAVE;

const ROWS: usize = 16;

/// The type of the sums.
trait Sum: Copy {
    /// The `element` with these `bits`, as the matrix units see it.
    fn term(element: Scalar, bits: u64) -> Self;
    fn from_lane(bits: u64) -> Self;
    fn to_lane(self) -> u64;
    fn plus_product(self, a: Self, b: Self) -> Self;
}

impl Sum for f32 {
    fn term(element: Scalar, bits: u64) -> f32 {
        const BELOW_TF32: u32 = (1 << 13) - 1;
        if element == Scalar::F32 { f32::from_bits(bits as u32 & !BELOW_TF32) } else { element.float(bits) as f32 }
    }

    fn from_lane(bits: u64) -> f32 {
        f32::from_bits(bits as u32)
    }

    fn to_lane(self) -> u64 {
        self.to_bits().into()
    }

    fn plus_product(self, a: f32, b: f32) -> f32 {
        self + a * b
    }
}

impl Sum for i32 {
    fn term(element: Scalar, bits: u64) -> i32 {
        element.integer(bits) as i32
    }

    fn from_lane(bits: u64) -> i32 {
        bits as i32
    }

    fn to_lane(self) -> u64 {
        self.cast_unsigned().into()
    }

    fn plus_product(self, a: i32, b: i32) -> i32 {
        self.wrapping_add(a * b)
    }
}

/// The row and the column of the element at this `position` in the share that `lane` has of an A or a C.
fn place_in_fragment(lane: usize, position: usize, run: usize) -> [usize; 2] {
    let [rows, runs] = Fragment::A.place(position / run);
    [lane / 4 + rows, (lane % 4 + runs) * run + position % run]
}

impl Group<'_> {
    pub fn product(&mut self, product: &Product, wave: &Active) {
        let tiles: Vec<_> = product.tiles().map(|factor| self.find_tile(&factor.lds, wave)).collect();
        self.watch_reader(Reader::Product, &tiles, wave);
        match product.sums[0].scalar {
            Scalar::I32 => self.multiply::<i32>(product, &tiles, wave),
            _ => self.multiply::<f32>(product, &tiles, wave),
        }
    }

    /// All three matrices are kept with a row for each place along the sum, or for each row of the sums.
    fn multiply<S: Sum>(&mut self, product: &Product, tiles: &[FoundTile], wave: &Active) {
        let [depth, columns] = product.b.size().map(|size| size as usize);
        let first_row = usize::from(wave[0]) / WAVE % TEAM_WAVES as usize * ROWS;
        let a = match &product.a {
            LeftFactor::Tile(factor) => self.terms_in_tile::<S>(factor, &tiles[0], first_row..first_row + ROWS),
            LeftFactor::Fragments(fragments) => self.terms_in_registers(fragments, product.factors()[0], wave),
        };
        let b = self.terms_in_tile::<S>(&product.b, &tiles[tiles.len() - 1], 0..columns);

        let mut sums = vec![S::from_lane(0); ROWS * columns];
        let mut each_sum = |sums: &mut [S], visit: fn(&mut S, &mut u64)| {
            for (number, &fragment) in product.sums.iter().enumerate() {
                for position in 0..fragment.picks.len() {
                    let lanes = &mut self.registers.row_mut(fragment, position)[usize::from(wave[0])..][..WAVE];
                    for (lane, bits) in lanes.iter_mut().enumerate() {
                        let [row, column] = place_in_fragment(lane, position, 2);
                        visit(&mut sums[row * columns + 8 * number + column], bits);
                    }
                }
            }
        };
        if !product.overwrites {
            each_sum(&mut sums, |sum, bits| *sum = S::from_lane(*bits));
        }
        for (row, sums) in sums.chunks_exact_mut(columns).enumerate() {
            for k in 0..depth {
                let left = a[k * ROWS + row];
                sums.iter_mut().zip(&b[k * columns..]).for_each(|(sum, &right)| *sum = sum.plus_product(left, right));
            }
        }
        each_sum(&mut sums, |sum, bits| *bits = sum.to_lane());
    }

    /// For each place along the sum, the terms of `factor` in these `lines` across it.
    fn terms_in_tile<S: Sum>(&mut self, factor: &Factor, found: &FoundTile, lines: std::ops::Range<usize>) -> Vec<S> {
        self.places.clear();
        for k in 0..factor.size()[0] as usize {
            let place = |line| if factor.has_rows_along_sum { found.place(line, k) } else { found.place(k, line) };
            self.places.extend(lines.clone().map(place));
        }
        self.results.resize(self.places.len(), 0);
        let element = found.tile.scalar;
        self.slots.memory(self.launch, found.access.slot).gather(element, &self.places, 0, &mut self.results);
        self.results.iter().map(|&bits| S::term(element, bits)).collect()
    }

    /// The same for an A whose `fragments` hold `element`s.
    fn terms_in_registers<S: Sum>(&self, fragments: &[Lanes], element: Scalar, wave: &Active) -> Vec<S> {
        let (run, in_lane) = (run_length(element), if element.is_integer() { 4 } else { 1 });
        let mut terms = vec![S::from_lane(0); fragments.len() * 8 * run * ROWS];
        for (number, fragment) in fragments.iter().enumerate() {
            for position in 0..4 * run {
                let lanes = &self.registers.row((fragment.register, fragment.picks[position / in_lane]));
                for (lane, bits) in lanes[usize::from(wave[0])..][..WAVE].iter().enumerate() {
                    let [row, column] = place_in_fragment(lane, position, run);
                    terms[(number * 8 * run + column) * ROWS + row] =
                        S::term(element, bits >> (position % in_lane * 8));
                }
            }
        }
        terms
    }
}
