//! What a wrong shape gives.

use amdil::Device;
use amdil_kernels::{Blas, Error, Layout, Matrix, MatrixMut, Result, Triangle};

#[track_caller]
fn assert_refused<T>(outcome: Result<T>, words: &str) {
    assert!(matches!(&outcome, Err(Error::Shape(message)) if message.contains(words)), "{:?}", outcome.err());
}

#[test]
fn a_view_must_fit_its_buffer() -> Result<()> {
    let buffer = Device::simulator().zeros::<f32>(12)?;
    assert_refused(Matrix::row_major(&buffer, 3, 3), "a 3 × 3 matrix has 9 elements, and the buffer 12");
    assert_refused(Matrix::column_major(&buffer, 5, 3), "15 elements");
    assert_refused(Matrix::padded(&buffer, 3, 4, Layout::RowMajor, 3), "would overlap");
    assert_refused(Matrix::padded(&buffer, 3, 3, Layout::ColumnMajor, 5), "needs 13 elements");
    assert_refused(Matrix::padded(&buffer, 3, 3, Layout::RowMajor, usize::MAX), "and the buffer has 12");
    assert_refused(Matrix::row_major(&buffer, usize::MAX, 0), "at most 2147483647");
    assert_refused(Matrix::row_major(&buffer, 3, 4)?.part(1..4, 0..2), "no part of a 3 × 4");
    let last_row_is_short = Matrix::padded(&buffer, 3, 2, Layout::RowMajor, 5)?.transposed().part(1..2, 1..3)?;
    assert_eq!([last_row_is_short.rows(), last_row_is_short.columns()], [1, 2]);
    Ok(())
}

#[test]
fn operands_must_fit_one_another_and_nothing_changes_if_not() -> Result<()> {
    let device = Device::simulator();
    let (mut blas, input, mut output) =
        (Blas::new(&device), device.upload(&[1.0f32; 6])?, device.upload(&[5.0f32; 6])?);
    let (a, mut c) = (Matrix::row_major(&input, 2, 3)?, MatrixMut::row_major(&mut output, 2, 3)?);
    assert_refused(blas.gemm(1.0, a, a, 0.0, &mut c), "cannot multiply a 2 × 3 matrix by a 2 × 3");
    assert_refused(blas.gemm(1.0, a, a.transposed(), 0.0, &mut c), "the product is 2 × 2, and C is 2 × 3");
    assert_refused(blas.syrk(Triangle::Lower, 1.0, a, 0.0, &mut c), "the product is 2 × 2");
    assert_refused(blas.cholesky(&mut c), "needs a square matrix");
    assert_refused(blas.trsm(Triangle::Lower, 1.0, a, &mut c), "needs a square matrix");
    assert_refused(blas.cholesky_solve(a.part(0..1, 0..1)?, &mut c), "cannot solve for a 2 × 3");
    assert_refused(blas.transpose(a, &mut c), "the transpose of a 2 × 3 matrix is not 2 × 3");
    assert_refused(blas.copy(a.transposed(), &mut c), "cannot copy");
    assert_refused(Blas::new(&Device::simulator()).copy(a, &mut c), "another `Device`");
    assert_refused(blas.gemv(1.0, a, &input, 0.0, &mut output), "takes 3 elements to 2, not 6 to 6");
    assert_refused(blas.axpy(1.0, &input.slice(1..)?, &mut output), "5 and 6 elements");
    assert_refused(blas.dot(&input.slice(1..)?, &input), "5 and 6 elements");
    assert_eq!(output.to_vec()?, [5.0; 6]);
    Ok(())
}
