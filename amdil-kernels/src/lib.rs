#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod attention;
mod batch;
mod blas;
mod cholesky;
mod copy;
mod error;
mod gemm;
mod matrix;
mod number;
mod philox;
mod scan;
mod sort;
mod triangular;
mod tuner;
mod vectors;

pub use attention::{Attention, AttentionMethod, Half};
pub use batch::{Batch, BatchMut};
pub use blas::{Blas, Family};
pub use error::{Error, Result};
pub use gemm::{Activation, Epilogue, NarrowOutput};
pub use matrix::{Layout, Matrix, MatrixMut, Triangle};
pub use number::{Factor, Float, Output};
pub use philox::Philox;
pub use scan::{Scan, Term};
pub use sort::{Key, Order, Payload};
pub use tuner::Tuner;
pub use vectors::{Vector, VectorMut};
