//! What can go wrong.

use std::fmt;

/// The result of anything here that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What happened. `Debug` prints the same message as `Display`, so `main` can return it.
#[derive(Clone, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The device, or a launch on it, failed.
    #[error(transparent)]
    Device(#[from] amdil::Error),
    /// A matrix does not fit its buffer, or the operands do not fit one another. Nothing was changed.
    #[error("{0}")]
    Shape(String),
    /// A matrix has no Cholesky factor.
    #[error("the matrix is not positive definite: pivot {pivot}, counting from 0, is not a positive finite number")]
    #[non_exhaustive]
    NotPositiveDefinite {
        /// The row and column of the first such pivot.
        pivot: usize,
    },
    /// Every variant that a [`Tuner`](crate::Tuner) tried was wrong or could not run.
    #[error("{0}")]
    NoVariant(String),
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

pub(crate) fn require(holds: bool, problem: impl FnOnce() -> String) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::Shape(problem())) }
}
