//! The types of lanes, vectors and memory elements, and the ways to pass them to a kernel.

use std::fmt;

use half::{bf16, f16};

use crate::quarters;

/// The type of one lane, or of one number in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[expect(missing_docs, reason = "each is the type of the same name")]
pub enum Scalar {
    U32,
    I32,
    U64,
    I64,
    F32,
    F64,
    Bool,
    F16,
    Bf16,
    U8,
    I8,
    U16,
    I16,
    F8e4m3,
    F8e5m2,
}

use Scalar::*;

impl Scalar {
    /// Every scalar type.
    pub const ALL: [Scalar; 15] = [U32, I32, U64, I64, F32, F64, Bool, F16, Bf16, U8, I8, U16, I16, F8e4m3, F8e5m2];

    /// The spelling, in kernels as in Rust.
    pub const fn name(self) -> &'static str {
        ["u32", "i32", "u64", "i64", "f32", "f64", "bool", "f16", "bf16", "u8", "i8", "u16", "i16", "f8e4m3", "f8e5m2"]
            [self as usize]
    }

    /// The type with this spelling.
    pub fn named(name: &str) -> Option<Scalar> {
        Scalar::ALL.into_iter().find(|scalar| scalar.name().eq_ignore_ascii_case(name))
    }

    /// Size in memory.
    pub const fn bytes(self) -> usize {
        match self {
            Bool | U8 | I8 | F8e4m3 | F8e5m2 => 1,
            F16 | Bf16 | U16 | I16 => 2,
            U32 | I32 | F32 => 4,
            U64 | I64 | F64 => 8,
        }
    }

    /// Size in memory, in bits.
    pub const fn bits(self) -> u32 {
        self.bytes() as u32 * 8
    }

    /// All of this type's bits set. Values travel as a `u64` whose other bits are zero.
    pub const fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }

    /// The type that a register has after loading this one.
    pub const fn lane(self) -> Scalar {
        match self {
            U8 | U16 => U32,
            I8 | I16 => I32,
            other => other,
        }
    }

    /// The unsigned integer of the same size.
    pub const fn unsigned(self) -> Scalar {
        match self.bytes() {
            1 => U8,
            2 => U16,
            4 => U32,
            _ => U64,
        }
    }

    /// Whether this is an integer of any size.
    pub const fn is_integer(self) -> bool {
        matches!(self.lane(), U32 | I32 | U64 | I64)
    }

    /// Whether this is a signed integer.
    pub const fn is_signed(self) -> bool {
        matches!(self.lane(), I32 | I64)
    }

    /// Whether this is `f32` or `f64`.
    pub const fn is_float(self) -> bool {
        matches!(self, F32 | F64)
    }

    /// Whether this is a 16-bit float.
    pub const fn is_half(self) -> bool {
        matches!(self, F16 | Bf16)
    }

    /// Whether this is an 8-bit float.
    pub const fn is_quarter(self) -> bool {
        matches!(self, F8e4m3 | F8e5m2)
    }

    /// Whether this is a float of 8 or 16 bits.
    pub const fn is_small_float(self) -> bool {
        self.is_half() || self.is_quarter()
    }

    /// The least and greatest value of an integer type.
    pub const fn range(self) -> (i128, i128) {
        let mask = self.mask() as i128;
        if self.is_signed() { (-(mask / 2) - 1, mask / 2) } else { (0, mask) }
    }

    /// The integer that `bits` stand for in this type.
    pub const fn integer(self, bits: u64) -> i128 {
        let spare = 64 - self.bits();
        if self.is_signed() { ((bits << spare) as i64 >> spare) as i128 } else { (bits & self.mask()) as i128 }
    }

    /// The number that `bits` stand for in this float type.
    pub fn float(self, bits: u64) -> f64 {
        match self {
            F16 => f16::from_bits(bits as u16).to_f64(),
            Bf16 => bf16::from_bits(bits as u16).to_f64(),
            F8e4m3 => quarters::E4M3.value(bits as u8),
            F8e5m2 => quarters::E5M2.value(bits as u8),
            F32 => f32::from_bits(bits as u32).into(),
            _ => f64::from_bits(bits),
        }
    }

    /// The bits of the value of this float type that is nearest to `value`, ties to even.
    pub fn round_float(self, value: f64) -> u64 {
        let single = value as f32;
        self.round_from(value, single, f64::from(single).abs().partial_cmp(&value.abs()))
    }

    /// The bits of the value of this float type that is nearest to `value`, ties to even.
    pub fn round_integer(self, value: i128) -> u64 {
        let single = value as f32;
        self.round_from(value as f64, single, Some((single.abs() as u128).cmp(&value.unsigned_abs())))
    }

    /// `excess` compares the magnitude of `single` with that of the exact value.
    fn round_from(self, double: f64, single: f32, excess: Option<std::cmp::Ordering>) -> u64 {
        // Rounding to odd on the way to a smaller float keeps two roundings equal to one.
        let odd = f32::from_bits(match excess {
            Some(std::cmp::Ordering::Greater) => (single.to_bits() - 1) | 1,
            Some(std::cmp::Ordering::Less) => single.to_bits() | 1,
            _ => single.to_bits(),
        });
        match self {
            F16 => f16::from_f32(odd).to_bits().into(),
            Bf16 => bf16::from_f32(odd).to_bits().into(),
            F8e4m3 => quarters::E4M3.nearest(odd.into()).into(),
            F8e5m2 => quarters::E5M2.nearest(odd.into()).into(),
            F32 => single.to_bits().into(),
            _ => double.to_bits(),
        }
    }

    /// `bits` as Rust's `{:?}` writes a value of this type.
    pub fn show(self, bits: u64) -> String {
        match self {
            Bool => (bits != 0).to_string(),
            F64 => format!("{:?}", self.float(bits)),
            F32 | F16 | Bf16 | F8e4m3 | F8e5m2 => format!("{:?}", self.float(bits) as f32),
            _ => self.integer(bits).to_string(),
        }
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// The lane counts that a declared vector may have.
pub const VECTOR_WIDTHS: [usize; 4] = [2, 4, 8, 16];

/// The letters of the first four lanes.
pub const LANE_LETTERS: &str = "xyzw";

/// The letter of one of the first four lanes.
pub fn lane_letter(lane: usize) -> char {
    LANE_LETTERS.as_bytes()[lane].into()
}

/// A lane or a vector.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Type {
    /// The type of every lane.
    pub scalar: Scalar,
    /// The number of lanes.
    pub lanes: usize,
}

impl Type {
    /// `lanes` lanes of `scalar`.
    pub const fn new(scalar: Scalar, lanes: usize) -> Type {
        Type { scalar, lanes }
    }

    /// The type spelled `f32` or `f32x4`.
    pub fn named(name: &str) -> Option<Type> {
        let Some((scalar, lanes)) = name.split_once(['x', 'X']) else {
            return Scalar::named(name).map(Type::from);
        };
        let lanes = lanes.parse().ok().filter(|lanes| VECTOR_WIDTHS.contains(lanes))?;
        Some(Type::new(Scalar::named(scalar)?, lanes))
    }

    /// Size in memory.
    pub const fn bytes(self) -> usize {
        self.scalar.bytes() * self.lanes
    }

    /// How a value parameter of this type reaches a driver: a `bool`, a narrow integer or an 8-bit float is padded with zeros.
    pub const fn as_argument(self) -> Type {
        if self.scalar.bytes() < 4 && !self.scalar.is_half() { Type::new(U32, self.lanes) } else { self }
    }
}

impl From<Scalar> for Type {
    fn from(scalar: Scalar) -> Type {
        Type::new(scalar, 1)
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.lanes {
            1 => write!(f, "{}", self.scalar),
            lanes => write!(f, "{}x{lanes}", self.scalar),
        }
    }
}

/// How a kernel takes a parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Passing {
    /// A lane or vector, by value.
    Value,
    /// `&[T]`.
    Read,
    /// `&mut [T]`.
    ReadWrite,
    /// `#[write_only] &mut [T]`.
    WriteOnly,
    /// `&Image2D<T>`.
    Image,
    /// `&mut Image2D<T>`.
    WriteImage,
    /// `&TileView<T>`.
    View,
    /// `&mut TileView<T>`.
    WriteView,
}

impl Passing {
    /// Whether it is an image.
    pub fn is_image(self) -> bool {
        matches!(self, Passing::Image | Passing::WriteImage)
    }

    /// Whether it is a `TileView`.
    pub fn is_view(self) -> bool {
        matches!(self, Passing::View | Passing::WriteView)
    }
}
