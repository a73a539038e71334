//! The kernel, its data, and the same product in `f64`.

use amdil::f16;

amdil::include_kernel!("q4.kernel");

/// The work-items for so many `rows`.
pub fn range(rows: usize) -> usize {
    rows.div_ceil(ROWS_PER_WAVE * WAVES) * WAVES * 32
}

pub fn random_blocks(count: usize) -> Vec<Block> {
    let mut random = fastrand::Rng::with_seed(1);
    (0..count)
        .map(|_| Block { scale: f16::from_f32(random.f32() - 0.5), bits: random.u128(..).to_le_bytes() })
        .collect()
}

/// A random vector, as the kernel takes it and as the numbers that this stands for.
pub fn random_vector(len: usize) -> (Vec<Inputs>, Vec<f64>) {
    let mut random = fastrand::Rng::with_seed(2);
    let (mut all, mut numbers) = (Vec::new(), Vec::new());
    for _ in 0..len / 64 {
        let (bytes, scales) = ([0; 64].map(|_| random.i8(..)), [0; 2].map(|_| random.f32()));
        let word = |first: usize| i32::from_le_bytes(std::array::from_fn(|at| bytes[first + at].cast_unsigned()));
        let offset = |half: usize| bytes[32 * half..][..32].iter().map(|&byte| -8 * i32::from(byte)).sum();
        let words = [0, 16, 32, 48].map(|first| [0, 4, 8, 12].map(|at| word(first + at)));
        all.push(Inputs { bytes: words, scales, offsets: [0, 1].map(offset) });
        numbers.extend((0..64).map(|at| f64::from(bytes[at]) * f64::from(scales[at / 32])));
    }
    (all, numbers)
}

/// Whether `found` is the product of `row` and `x`.
pub fn is_product(found: f32, row: &[Block], x: &[f64]) -> bool {
    let weight = |at: usize| {
        let Block { scale, bits } = row[at / 32];
        scale.to_f64() * (f64::from(bits[at % 16] >> (at % 32 / 16 * 4) & 15) - 8.0)
    };
    let products: Vec<_> = x.iter().enumerate().map(|(at, x)| weight(at) * x).collect();
    let typical = products.iter().map(|product| product * product).sum::<f64>().sqrt();
    (f64::from(found) - products.iter().sum::<f64>()).abs() <= 1e-5 * typical
}
