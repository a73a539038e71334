//! The kernel, and the sum that defines it.

use std::f64::consts::TAU;

use amdil::f32x2;

amdil::include_kernel!("fft.kernel");

/// The work-items for so many `transforms`.
pub fn range(transforms: usize) -> usize {
    32 * transforms.next_multiple_of(WAVES)
}

pub fn random_points(transforms: usize) -> Vec<f32x2> {
    let mut random = fastrand::Rng::with_seed(1);
    (0..transforms * POINTS).map(|_| [random.f32() - 0.5, random.f32() - 0.5]).collect()
}

/// Whether `found` is the transform of those `points`.
pub fn is_transform(found: &[f32x2], points: &[f32x2]) -> bool {
    let turns: Vec<_> = (0..POINTS).map(|step| (-TAU * step as f64 / POINTS as f64).sin_cos()).collect();
    (0..POINTS).all(|frequency| {
        let [mut real, mut imaginary] = found[frequency].map(f64::from);
        for (time, point) in points.iter().enumerate() {
            let ([x, y], (sin, cos)) = (point.map(f64::from), turns[time * frequency % POINTS]);
            real -= x * cos - y * sin;
            imaginary -= x * sin + y * cos;
        }
        real.hypot(imaginary) < 2e-5
    })
}
