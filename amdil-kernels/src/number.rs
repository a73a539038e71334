//! The types that the operations work on. The traits are sealed, by bounds that only this crate can name.

use std::fmt::Debug;

use amdil::{Element, Scalar, bf16, f16};

use crate::Matrix;
use crate::cholesky::CholeskyKernels;
use crate::copy::CopiesTo;
use crate::gemm::{PanelKernels, Product};
use crate::philox::PhiloxGenerics;
use crate::triangular::SolveKernels;
use crate::vectors::{GemvKernels, GemvResult, VectorKernels};

/// What matrices that are multiplied can hold: `f32`, `f64`, `bf16` or `f16`.
pub trait Factor:
    Number
    + CopiesTo<Self>
    + CopiesTo<<Self as Factor>::Sum>
    + PanelKernels<<Self as Factor>::Sum>
    + GemvKernels<<Self as Factor>::Sum>
{
    /// The type of the sums, and of α and β: `f64` for `f64`, and otherwise `f32`.
    type Sum: Float;

    /// The matrix itself, if it holds that type.
    #[doc(hidden)]
    fn as_sums(matrix: Matrix<Self>) -> Option<Matrix<Self::Sum>>;
}

/// `f32` or `f64`.
pub trait Float:
    Factor<Sum = Self>
    + Output<Self>
    + VectorKernels<false>
    + VectorKernels<true>
    + SolveKernels
    + CholeskyKernels
    + PhiloxGenerics
{
}

/// What a product of `T`s can be stored as: `T`, or the type of its sums.
#[diagnostic::on_unimplemented(message = "a product of `{T}`s cannot be stored as `{Self}`")]
pub trait Output<T: Factor>: Product<T> + GemvResult<T::Sum> {}

/// A bound on `Factor` brings these names into scope, so they are ones that other crates' traits do not have.
pub trait Number: Scalar + Debug + PartialEq + Into<f64> {
    const NOUGHT: Self;
    const UNITY: Self;
    /// Sixteen bytes of it, which a GPU moves at once.
    type GpuVector: Element<Scalar = Self>;

    fn nearest_to(value: f64) -> Self;
}

macro_rules! factors {
    ($($ty:ty: $sum:ty, $zero:expr, $one:expr, $round:expr, $as_sums:expr;)*) => {$(
        impl Number for $ty {
            const NOUGHT: $ty = $zero;
            const UNITY: $ty = $one;
            type GpuVector = [$ty; 16 / size_of::<$ty>()];

            fn nearest_to(value: f64) -> $ty {
                $round(value)
            }
        }

        impl Factor for $ty {
            type Sum = $sum;

            fn as_sums(matrix: Matrix<$ty>) -> Option<Matrix<$sum>> {
                $as_sums(matrix)
            }
        }

        impl Output<$ty> for $ty {}
    )*};
}

factors! {
    f32: f32, 0.0, 1.0, |value| value as f32, Some;
    f64: f64, 0.0, 1.0, |value| value, Some;
    bf16: f32, bf16::ZERO, bf16::ONE, bf16::from_f64, |_| None;
    f16: f32, f16::ZERO, f16::ONE, f16::from_f64, |_| None;
}

impl Float for f32 {}
impl Float for f64 {}
impl Output<bf16> for f32 {}
impl Output<f16> for f32 {}
