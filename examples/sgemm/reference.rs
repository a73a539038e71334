//! Random matrices, and the error of a product against `f64`.

/// The most that [`worst_error`] may be. It is far below what a wrong or missing term gives.
pub const TOLERANCE: f64 = 1e-6;

/// An `n` × `n` matrix of numbers between -1 and 1.
pub fn random_matrix(n: usize, seed: u64) -> Vec<f32> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..n * n).map(|_| random.f32() * 2.0 - 1.0).collect()
}

/// The worst error in `c` = `a`·`b`, relative to the sum of the terms' magnitudes. NaN anywhere makes it infinite.
///
/// It compares whole rows: all of them up to 512, and beyond that 128, one at each position in a tile.
pub fn worst_error(n: usize, a: &[f32], b: &[f32], c: &[f32]) -> f64 {
    if c.iter().any(|value| !value.is_finite()) {
        return f64::INFINITY;
    }
    let rows: Vec<usize> = if n <= 512 { (0..n).collect() } else { (0..128).map(|i| (i * 37 * 128 + i) % n).collect() };
    let mut worst = 0.0f64;
    for row in rows {
        let mut sums = vec![(0.0, 0.0); n];
        for (&a, b) in a[row * n..][..n].iter().zip(b.chunks(n)) {
            for ((sum, magnitude), &b) in sums.iter_mut().zip(b) {
                let term = f64::from(a) * f64::from(b);
                (*sum, *magnitude) = (*sum + term, *magnitude + term.abs());
            }
        }
        let errors =
            sums.iter().zip(&c[row * n..]).map(|((sum, magnitude), &c)| (f64::from(c) - sum).abs() / magnitude);
        worst = errors.fold(worst, f64::max);
    }
    worst
}
