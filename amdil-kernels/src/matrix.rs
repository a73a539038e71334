//! Views of a buffer as a matrix.

use std::fmt;
use std::ops::Range;

use amdil::{AsSlice, AsSliceMut, Scalar, Slice, SliceMut};

use crate::error::{Result, require};

/// Kernels count rows and columns in 32 bits, with room for a tile past the edge.
const LONGEST_SIDE: usize = i32::MAX as usize;

/// Which elements of a matrix are neighbours in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Layout {
    /// Those of a row, as in C and `ndarray`.
    RowMajor,
    /// Those of a column, as in Fortran, `nalgebra` and `faer`.
    ColumnMajor,
}

/// Half of a square matrix, with the diagonal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Triangle {
    /// On and below the diagonal.
    Lower,
    /// On and above it.
    Upper,
}

impl Triangle {
    /// Where these elements are in the transposed matrix.
    pub fn transposed(self) -> Triangle {
        if self == Triangle::Lower { Triangle::Upper } else { Triangle::Lower }
    }
}

/// A line is a row or a column, whichever is unbroken in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Shape {
    pub size: [usize; 2],
    pub layout: Layout,
    /// From one line to the next. No more than the buffer's length, unless the matrix is empty.
    pub stride: usize,
}

impl Shape {
    pub fn new(size: [usize; 2], layout: Layout, stride: Option<usize>, len: usize) -> Result<Shape> {
        let tight = Shape { size, layout, stride: 0 };
        let ([lines, line], [rows, columns]) = (tight.lines(), size);
        require(rows.max(columns) <= LONGEST_SIDE, || {
            format!("a matrix has at most {LONGEST_SIDE} rows and columns, and this is {tight}")
        })?;
        let Some(stride) = stride else {
            let elements = rows as u64 * columns as u64;
            require(elements == len as u64, || {
                format!("a {tight} matrix has {elements} elements, and the buffer {len}; take a slice, or use `padded`")
            })?;
            return Ok(Shape { stride: line, ..tight });
        };
        let kind = if layout == Layout::RowMajor { "rows" } else { "columns" };
        require(stride >= line, || format!("the {kind} of a {tight} matrix would overlap at a stride of {stride}"))?;
        let end = if size.contains(&0) { 0 } else { (lines as u128 - 1) * stride as u128 + line as u128 };
        require(end <= len as u128, || {
            format!("a {tight} matrix whose {kind} are {stride} apart needs {end} elements, and the buffer has {len}")
        })?;
        Ok(Shape { stride: if lines > 1 && end > 0 { stride } else { line }, ..tight })
    }

    /// The number of lines, and the length of each.
    pub fn lines(self) -> [usize; 2] {
        if self.layout == Layout::RowMajor { self.size } else { self.transposed().size }
    }

    /// How far apart neighbouring rows are, and neighbouring columns.
    pub fn steps(self) -> [u64; 2] {
        if self.layout == Layout::RowMajor { [self.stride as u64, 1] } else { [1, self.stride as u64] }
    }

    pub fn is_empty(self) -> bool {
        self.size.contains(&0)
    }

    /// The elements from its first to its last.
    pub fn span(self) -> usize {
        let [lines, line] = self.lines();
        if self.is_empty() { 0 } else { (lines - 1) * self.stride + line }
    }

    fn transposed(self) -> Shape {
        let layout = if self.layout == Layout::RowMajor { Layout::ColumnMajor } else { Layout::RowMajor };
        Shape { size: [self.size[1], self.size[0]], layout, ..self }
    }

    /// Where a part starts, and its shape.
    fn part(self, rows: Range<usize>, columns: Range<usize>) -> Result<(usize, Shape)> {
        let fits = |range: &Range<usize>, len| range.start <= range.end && range.end <= len;
        require(fits(&rows, self.size[0]) && fits(&columns, self.size[1]), || {
            format!("rows {rows:?} and columns {columns:?} are no part of a {self} matrix")
        })?;
        let (part, [down, across]) = (Shape { size: [rows.len(), columns.len()], ..self }, self.steps());
        Ok((if part.is_empty() { 0 } else { rows.start * down as usize + columns.start * across as usize }, part))
    }

    pub fn require_square(self, operation: &str) -> Result<usize> {
        require(self.size[0] == self.size[1], || format!("{operation} needs a square matrix, and this is {self}"))?;
        Ok(self.size[0])
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} × {}", self.size[0], self.size[1])
    }
}

/// A matrix in a buffer or slice, to read.
#[derive(Clone, Copy, Debug)]
pub struct Matrix<'a, T: Scalar> {
    /// From its first element to the end of what it was made from.
    pub(crate) data: Slice<'a, T>,
    pub(crate) shape: Shape,
}

/// A matrix in a buffer or slice, to read and write.
#[derive(Debug)]
pub struct MatrixMut<'a, T: Scalar> {
    pub(crate) data: SliceMut<'a, T>,
    pub(crate) shape: Shape,
}

macro_rules! view {
    ($name:ident, $data:ty, $borrow:ident) => {
        impl<'a, T: Scalar> $name<'a, T> {
            fn new(data: $data, size: [usize; 2], layout: Layout, stride: Option<usize>) -> Result<Self> {
                let data = data.$borrow();
                Ok($name { shape: Shape::new(size, layout, stride, data.len())?, data })
            }

            /// All of `data`, row after row. Another number of elements is an error.
            pub fn row_major(data: $data, rows: usize, columns: usize) -> Result<Self> {
                Self::new(data, [rows, columns], Layout::RowMajor, None)
            }

            /// All of `data`, column after column. Another number of elements is an error.
            pub fn column_major(data: $data, rows: usize, columns: usize) -> Result<Self> {
                Self::new(data, [rows, columns], Layout::ColumnMajor, None)
            }

            /// A matrix at the start of `data` whose rows, or columns, start `stride` apart: BLAS's leading dimension.
            pub fn padded(data: $data, rows: usize, columns: usize, layout: Layout, stride: usize) -> Result<Self> {
                Self::new(data, [rows, columns], layout, Some(stride))
            }

            /// The number of rows.
            pub fn rows(&self) -> usize {
                self.shape.size[0]
            }

            /// The number of columns.
            pub fn columns(&self) -> usize {
                self.shape.size[1]
            }

            /// The same elements with rows and columns swapped. Nothing moves.
            pub fn transposed(self) -> Self {
                $name { shape: self.shape.transposed(), ..self }
            }
        }
    };
}

view!(Matrix, &'a impl AsSlice<T>, as_slice);
view!(MatrixMut, &'a mut impl AsSliceMut<T>, as_slice_mut);

impl<'a, T: Scalar> Matrix<'a, T> {
    /// The block in these rows and columns.
    pub fn part(self, rows: Range<usize>, columns: Range<usize>) -> Result<Matrix<'a, T>> {
        let (start, shape) = self.shape.part(rows, columns)?;
        Ok(Matrix { data: self.data.slice(start..)?, shape })
    }
}

impl<T: Scalar> MatrixMut<'_, T> {
    /// The block in these rows and columns.
    pub fn part(&mut self, rows: Range<usize>, columns: Range<usize>) -> Result<MatrixMut<'_, T>> {
        let (start, shape) = self.shape.part(rows, columns)?;
        Ok(MatrixMut { data: self.data.slice_mut(start..)?, shape })
    }

    /// The same matrix, to read.
    pub fn as_matrix(&self) -> Matrix<'_, T> {
        Matrix { data: self.data.as_slice(), shape: self.shape }
    }

    /// The same matrix for a shorter time, so that [`transposed`](Self::transposed) need not use this view up.
    pub fn reborrow(&mut self) -> MatrixMut<'_, T> {
        MatrixMut { data: self.data.as_slice_mut(), shape: self.shape }
    }
}
