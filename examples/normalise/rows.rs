//! The kernels, and the same in `f64`.

use amdil::bf16;

amdil::include_kernel!("rows.kernel");

pub const EPSILON: f32 = 1e-5;

pub fn random_numbers(count: usize, seed: u64) -> Vec<bf16> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..count).map(|_| bf16::from_f32(16.0 * random.f32() - 8.0)).collect()
}

/// Whether each of `found` is no further from its true value than rounding to `bf16` can take it, or hardly.
fn are_rounded(found: &[bf16], exact: impl Iterator<Item = f64>) -> bool {
    found.iter().zip(exact).all(|(found, exact)| (found.to_f64() - exact).abs() <= exact.abs() / 255.0)
}

pub fn is_softmax(found: &[bf16], row: &[bf16]) -> bool {
    let total: f64 = row.iter().map(|x| x.to_f64().exp()).sum();
    are_rounded(found, row.iter().map(|x| x.to_f64().exp() / total))
}

pub fn is_rms_norm(found: &[bf16], gains: &[bf16], row: &[bf16]) -> bool {
    let mean_square = row.iter().map(|x| x.to_f64().powi(2)).sum::<f64>() / row.len() as f64;
    let root = (mean_square + f64::from(EPSILON)).sqrt();
    are_rounded(found, row.iter().zip(gains).map(|(x, gain)| x.to_f64() * gain.to_f64() / root))
}
