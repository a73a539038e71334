#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod attention;
mod blas;
mod cholesky;
mod copy;
mod error;
mod gemm;
mod matrix;
mod number;
mod philox;
mod triangular;
mod tuner;
mod vectors;

pub use attention::{Attention, AttentionMethod, Half};
pub use blas::{Blas, Family};
pub use error::{Error, Result};
pub use gemm::NarrowOutput;
pub use matrix::{Layout, Matrix, MatrixMut, Triangle};
pub use number::{Factor, Float, Output};
pub use philox::Philox;
pub use tuner::Tuner;
