//! Random inputs in each type of number.

use amdil::{bf16, f16};

/// A type that the cases compute in.
pub trait Number: amdil_kernels::Factor + Default {
    const EPSILON: f64;
    /// Its `cudaDataType`.
    const CUDA_TYPE: std::ffi::c_int;

    fn of(value: f64) -> Self;
}

macro_rules! numbers {
    ($($ty:ty: $cuda:literal, $round:expr;)*) => {$(
        impl Number for $ty {
            const EPSILON: f64 = 1.0 / (1u64 << (<$ty>::MANTISSA_DIGITS - 1)) as f64;
            const CUDA_TYPE: std::ffi::c_int = $cuda;

            fn of(value: f64) -> $ty {
                $round(value)
            }
        }
    )*};
}

numbers! {
    f32: 0, |value| value as f32;
    f64: 1, |value| value;
    f16: 2, f16::from_f64;
    bf16: 14, bf16::from_f64;
}

/// Numbers spread evenly between -1 and 1.
pub fn random<T: Number>(len: usize, seed: u64) -> Vec<T> {
    // Streams from seeds that are close together are correlated.
    let mut random = fastrand::Rng::with_seed(seed).fork();
    (0..len).map(|_| T::of(2.0 * random.f64() - 1.0)).collect()
}

/// The sum of the products in about twice the precision of `f64`, and the root of the sum of their squares.
pub fn precise_dot(pairs: impl Iterator<Item = (f64, f64)>) -> (f64, f64) {
    let (mut sum, mut lost, mut squares) = (0.0, 0.0, 0.0);
    for (a, b) in pairs {
        let product = a * b;
        let next = sum + product;
        let added = next - sum;
        lost += a.mul_add(b, -product) + (sum - (next - added)) + (product - added);
        (sum, squares) = (next, squares + product * product);
    }
    (sum + lost, f64::sqrt(squares))
}

/// The four corners of a matrix, and some hundreds of places in it.
pub fn samples([rows, columns]: [usize; 2]) -> impl Iterator<Item = [usize; 2]> {
    let mut random = fastrand::Rng::with_seed(0);
    let corners = [[0, 0], [0, columns - 1], [rows - 1, 0], [rows - 1, columns - 1]];
    corners.into_iter().chain((0..500).map(move |_| [random.usize(..rows), random.usize(..columns)]))
}
