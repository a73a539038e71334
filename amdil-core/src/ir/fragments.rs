//! The layout of fragments.
//!
//! A fragment is a vector register in each work-item of a wave. Its elements come in *runs* of neighbours: four if they
//! are bytes, and otherwise two. With `g = LANE / 4` and `t = LANE % 4`, a work-item's runs are in line `g` or `g + 8`,
//! and are run `t` or `t + 4` of that line. A line of B is a column, and one of A or C a row.
//!
//! This is the layout of NVIDIA's 8-bit and 16-bit tiles. It serves `f32` and `f64` too, since A and B may share any
//! order along the sum.

use crate::types::{Scalar, Type};

/// Which matrix of `MMA` a register holds a wave's share of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "each is the matrix of that name")]
pub enum Fragment {
    A,
    B,
    C,
    /// Two Bs side by side, which makes it *square*, as an A is.
    B16,
    /// The same of Cs.
    C16,
}

/// The type of the elements of an A or a B whose lanes are `scalar`s. A word holds four bytes, as for `DOT4`.
pub fn fragment_element(scalar: Scalar) -> Scalar {
    match scalar {
        Scalar::I32 => Scalar::I8,
        Scalar::U32 => Scalar::U8,
        float => float,
    }
}

/// How many neighbouring `element`s a work-item has.
pub fn run_length(element: Scalar) -> usize {
    if element.bytes() == 1 { 4 } else { 2 }
}

/// The type in which products of `factor`s are summed.
pub fn sum_type(factor: Scalar) -> Scalar {
    match factor {
        Scalar::F64 => Scalar::F64,
        _ if factor.is_integer() => Scalar::I32,
        _ => Scalar::F32,
    }
}

impl Fragment {
    /// How many runs a work-item has.
    pub fn runs(self) -> usize {
        if self.is_square() { 4 } else { 2 }
    }

    /// Whether it has as many columns as an A of 16-bit numbers has rows.
    pub fn is_square(self) -> bool {
        !matches!(self, Fragment::B | Fragment::C)
    }

    /// Whether its lines are columns.
    pub fn is_in_columns(self) -> bool {
        matches!(self, Fragment::B | Fragment::B16)
    }

    /// The type of its register.
    pub fn register(self, element: Scalar) -> Type {
        match element {
            Scalar::I8 | Scalar::U8 => Type::new(element.lane(), self.runs()),
            _ => Type::new(element, self.runs() * run_length(element)),
        }
    }

    /// The type of its elements, if its lanes are `scalar`s.
    pub fn element(self, scalar: Scalar) -> Scalar {
        if matches!(self, Fragment::C | Fragment::C16) { scalar } else { fragment_element(scalar) }
    }

    /// How many lines and how many runs along them a work-item's run of this `number` is from its first.
    pub fn place(self, number: usize) -> [usize; 2] {
        match self {
            Fragment::A | Fragment::C | Fragment::C16 => [8 * (number % 2), 4 * (number / 2)],
            Fragment::B | Fragment::B16 => [8 * (number / 2), 4 * (number % 2)],
        }
    }
}
