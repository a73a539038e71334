//! PTX for the matrix units.

use super::{Writer, braced};
use crate::ir::{Factor, LINE_BYTES, Lanes, LeftFactor, MatrixMove, Product, STEP_BYTES, TWIST_ROWS, fragment_element};
use crate::lower::Feature;
use crate::types::Scalar;

/// What the instructions call a factor's or a sum's type.
fn name_of(scalar: Scalar, is_factor: bool) -> &'static str {
    match scalar {
        Scalar::F32 if is_factor => "tf32",
        Scalar::F8e4m3 => "e4m3",
        Scalar::F8e5m2 => "e5m2",
        Scalar::I8 => "s8",
        Scalar::I32 => "s32",
        other => other.name(),
    }
}

/// The types of a product's sums and factors, as an instruction lists them.
fn types(sum: Scalar, [a, b]: [Scalar; 2]) -> String {
    format!("{}.{}.{}", name_of(sum, false), name_of(a, true), name_of(b, true))
}

impl Writer<'_> {
    pub(super) fn mma(&mut self, d: Lanes, a: Lanes, b: Lanes, c: Lanes) {
        self.uses(Feature::Mma(a.scalar));
        let factors = [a, b].map(|fragment| fragment_element(fragment.scalar));
        let [mut rows, mut columns] = [a, b].map(|fragment| self.words(fragment));
        if rows.len() == 8 {
            // The hardware takes the two rows in turn.
            rows = [0, 2, 1, 3, 4, 6, 5, 7].map(|lane| rows[lane].clone()).into();
        }
        if a.scalar == Scalar::F32 {
            for register in rows.iter_mut().chain(&mut columns) {
                *register = self.computed("mov.b32", Scalar::U32, &[register]);
            }
        }
        let depth = if a.scalar == Scalar::F64 { 16 } else { STEP_BYTES as usize / factors[0].bytes() };
        let instruction =
            format!("mma.sync.aligned.m16n8k{depth}.row.col.{}.{}", types(d.scalar, factors), name_of(d.scalar, false));
        // An A of 16 x 16 `f32`s is two steps.
        let words_at_once = if a.scalar == Scalar::F64 { 8 } else { 4 };
        let (result, mut sums) = (braced(&self.registers(d)), braced(&self.registers(c)));
        for (rows, columns) in rows.chunks(words_at_once).zip(columns.chunks(words_at_once / 2)) {
            self.emit(&instruction, &[&result, &braced(rows), &braced(columns), &sums]);
            sums.clone_from(&result);
        }
    }

    pub(super) fn matrix_move(&mut self, moved: &MatrixMove) {
        self.uses(if moved.is_load { Feature::MatrixLoad } else { Feature::MatrixStore });
        let at = self.address(&moved.line).at(0);
        let words = braced(&moved.words.iter().flat_map(|&word| self.words(word)).collect::<Vec<_>>());
        let transposed = if moved.is_transposed { ".trans" } else { "" };
        let form = format!("matrix.sync.aligned.m8n8.x{}{transposed}.shared.b16", moved.words.len());
        if moved.is_load {
            self.emit(&format!("ld{form}"), &[&words, &at]);
            moved.words.iter().for_each(|&word| self.split(word));
        } else {
            self.emit(&format!("st{form}"), &[&at, &words]);
        }
    }

    /// The descriptor of each of the `steps` of `factor`.
    ///
    /// Its low word has an address and the distance between panels. Its high word has the distance between runs of eight
    /// rows, and the mode for lines of 128 bytes. All of those count units of 16 bytes.
    fn descriptors(&mut self, factor: &Factor, steps: u32) -> Vec<String> {
        const UNIT: u32 = 16;
        const HIGH: u32 = (TWIST_ROWS * LINE_BYTES / UNIT) | 1 << 30;
        let (tile, access) = (factor.lds.tile, &factor.lds.access);
        let panel_bytes = tile.rows * LINE_BYTES;
        let base = self.computed("mov.u32", Scalar::U32, &[&self.lds_address(access.slot)]);
        let base = self.computed("bfe.u32", Scalar::U32, &[&base, "4", "14"]);
        let number = self.value(access.index.as_ref().expect("lowering leaves one lane"), 0);
        let apart = self.program.slots[access.slot.0].stride / u64::from(UNIT);
        let first = self.computed("mad.lo.u32", Scalar::U32, &[&number, &apart.to_string(), &base]);
        let descriptor = |step: u32| {
            let along = step * STEP_BYTES;
            let bytes = match factor.has_rows_along_sum {
                true => along / LINE_BYTES * panel_bytes + along % LINE_BYTES,
                false => tile.elements_in(along) * LINE_BYTES,
            };
            let low = self.computed(
                "add.u32",
                Scalar::U32,
                &[&first, &(bytes / UNIT + ((panel_bytes / UNIT) << 16)).to_string()],
            );
            self.computed("mov.b64", Scalar::U64, &[&braced(&[low, HIGH.to_string()])])
        };
        (0..steps).map(descriptor).collect()
    }

    pub(super) fn product(&mut self, product: &Product) {
        let (factors, steps) = (product.factors(), product.steps());
        let (columns, depth) = (product.b.size()[1], product.b.size()[0] / steps);
        let instruction =
            format!("wgmma.mma_async.sync.aligned.m64n{columns}k{depth}.{}", types(product.sums[0].scalar, factors));
        let sums = braced(&product.sums.iter().flat_map(|&fragment| self.registers(fragment)).collect::<Vec<_>>());
        let a = match &product.a {
            LeftFactor::Tile(factor) => self.descriptors(factor, steps),
            LeftFactor::Fragments(fragments) => fragments.iter().map(|&it| braced(&self.words(it))).collect(),
        };
        let b = self.descriptors(&product.b, steps);
        // Floats have a sign for each factor, and 16-bit ones then say which of the tiles run across the sum.
        let mut rest = if factors[0].is_integer() { Vec::new() } else { vec!["1", "1"] };
        if factors[0].is_half() {
            rest.extend(product.tiles().map(|factor| if factor.has_rows_along_sum { "0" } else { "1" }));
        }
        self.code.line("wgmma.fence.sync.aligned;");
        for (step, (a, b)) in a.iter().zip(&b).enumerate() {
            let adds = if step == 0 && product.overwrites { "0" } else { "1" };
            self.emit(&instruction, &[&[&sums, a.as_str(), b, adds], &rest[..]].concat());
        }
        self.code.line("wgmma.commit_group.sync.aligned;");
    }
}
