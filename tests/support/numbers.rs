//! Small whole numbers in each type that the matrix units take. Their sums are exact in any order.

use amdil::{Scalar, bf16, f8e4m3, f8e5m2, f16};

pub trait Whole: Scalar {
    const NAME: &str;
    /// The least of those that are tried. The greatest is 7.
    const LEAST: i8 = -7;

    fn of(value: i8) -> Self;
    fn value(self) -> f64;
}

macro_rules! wholes {
    ($($ty:ident: $of:expr, $value:expr $(, from $least:literal)?;)*) => {$(
        impl Whole for $ty {
            const NAME: &str = stringify!($ty);
            $(const LEAST: i8 = $least;)?

            fn of(value: i8) -> $ty {
                $of(value)
            }

            fn value(self) -> f64 {
                $value(self)
            }
        }
    )*};
}

wholes! {
    f16: f16::from, f64::from;
    bf16: bf16::from, f64::from;
    f32: f32::from, f64::from;
    f8e4m3: |value: i8| f8e4m3::from_f32(value.into()), |it: f8e4m3| it.to_f32().into();
    f8e5m2: |value: i8| f8e5m2::from_f32(value.into()), |it: f8e5m2| it.to_f32().into();
    i8: i8::from, f64::from;
    u8: |value: i8| value.cast_unsigned() * 36, f64::from, from 0;
    i32: i32::from, f64::from;
}

pub fn random<T: Whole>(len: usize, seed: u64) -> Vec<T> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..len).map(|_| T::of(random.i8(T::LEAST..=7))).collect()
}

pub fn values<T: Whole>(numbers: &[T]) -> Vec<f64> {
    numbers.iter().map(|number| number.value()).collect()
}

/// The product of an m × k matrix and a k × n one, all row by row.
pub fn product([m, n, k]: [usize; 3], a: &[f64], b: &[f64]) -> Vec<f64> {
    (0..m * n).map(|at| (0..k).map(|i| a[at / n * k + i] * b[i * n + at % n]).sum()).collect()
}

pub fn transposed<T: Copy>(columns: usize, matrix: &[T]) -> Vec<T> {
    let rows = matrix.len() / columns;
    (0..matrix.len()).map(|at| matrix[at % rows * columns + at / rows]).collect()
}
