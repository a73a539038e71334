//! Structs: their fields, and where those lie in memory. The layout is that of Rust's `#[repr(C)]`.

use std::fmt;
use std::sync::Arc;

use crate::types::{Scalar, Type};

/// No machine access is wider than this many bytes.
const WIDEST_ACCESS: usize = 16;

/// The type of a struct or of one of its fields.
#[derive(Clone, Debug)]
pub enum Shape {
    /// What one register holds: a lane, a vector, or an array of three.
    Lanes(Type),
    /// So many of one shape.
    Array(Arc<Shape>, usize),
    /// A struct.
    Struct(Arc<Struct>),
}

/// What a `STRUCT` declares.
#[derive(Debug)]
pub struct Struct {
    /// Its name.
    pub name: String,
    /// Its fields in order.
    pub fields: Vec<Field>,
    /// Its size, padding included.
    pub bytes: usize,
    /// Its name and the names and types of its fields. Two structs are the same if these are.
    pub signature: String,
    alignment: usize,
    registers: usize,
}

/// One field of a struct.
#[derive(Debug)]
pub struct Field {
    /// Its name.
    pub name: String,
    /// Its type.
    pub shape: Shape,
    /// Its first byte.
    pub offset: usize,
}

/// The part of a shape that one register holds.
#[derive(Clone, Debug)]
pub struct Leaf {
    /// The way to it, such as `.points[2]`.
    pub path: String,
    /// Its type in memory.
    pub ty: Type,
    /// Its first byte.
    pub offset: usize,
}

/// What a buffer's start is counted in, for structs of this size. A kernel's accesses rely on that much alignment.
pub const fn alignment_unit(struct_bytes: usize) -> Type {
    let greatest_power_of_two = 1 << struct_bytes.trailing_zeros();
    Type::new(Scalar::U8, if greatest_power_of_two < WIDEST_ACCESS { greatest_power_of_two } else { WIDEST_ACCESS })
}

impl Struct {
    pub(crate) fn new(name: &str, fields: Vec<(String, Shape)>) -> Struct {
        let listed: Vec<_> = fields.iter().map(|(name, shape)| format!("{name}: {}", shape.signature())).collect();
        let signature = format!("{name} {{ {} }}", listed.join(", "));
        let alignment = fields.iter().map(|(_, shape)| shape.alignment()).max().unwrap_or(1);
        let registers = fields.iter().map(|(_, shape)| shape.registers()).sum();
        let mut end = 0usize;
        let mut placed = Vec::new();
        for (name, shape) in fields {
            let offset = end.next_multiple_of(shape.alignment());
            end = offset + shape.bytes();
            placed.push(Field { name, shape, offset });
        }
        let bytes = end.next_multiple_of(alignment);
        Struct { name: name.to_owned(), fields: placed, bytes, signature, alignment, registers }
    }
}

impl Shape {
    /// `len` of `self`.
    pub(crate) fn repeated(self, len: usize) -> Shape {
        match self {
            Shape::Lanes(Type { scalar, lanes: 1 }) if matches!(len, 2 | 3 | 4 | 8 | 16) => {
                Shape::Lanes(Type::new(scalar, len))
            }
            _ => Shape::Array(Arc::new(self), len),
        }
    }

    /// Its size, padding included.
    pub fn bytes(&self) -> usize {
        match self {
            Shape::Lanes(ty) => ty.bytes(),
            Shape::Array(element, len) => element.bytes().saturating_mul(*len),
            Shape::Struct(own) => own.bytes,
        }
    }

    /// To Rust a vector is an array, and so is aligned as its lanes are.
    fn alignment(&self) -> usize {
        match self {
            Shape::Lanes(ty) => ty.scalar.bytes(),
            Shape::Array(element, _) => element.alignment(),
            Shape::Struct(own) => own.alignment,
        }
    }

    /// How many [`leaves`](Self::leaves) it has.
    pub fn registers(&self) -> usize {
        match self {
            Shape::Lanes(_) => 1,
            Shape::Array(element, len) => element.registers().saturating_mul(*len),
            Shape::Struct(own) => own.registers,
        }
    }

    /// Its registers, in the order of memory.
    pub fn leaves(&self) -> Vec<Leaf> {
        let mut leaves = Vec::new();
        self.add_leaves("", 0, &mut leaves);
        leaves
    }

    fn add_leaves(&self, path: &str, offset: usize, leaves: &mut Vec<Leaf>) {
        match self {
            Shape::Lanes(ty) => leaves.push(Leaf { path: path.to_owned(), ty: *ty, offset }),
            Shape::Array(element, len) => {
                for index in 0..*len {
                    element.add_leaves(&format!("{path}[{index}]"), offset + index * element.bytes(), leaves);
                }
            }
            Shape::Struct(own) => {
                for field in &own.fields {
                    field.shape.add_leaves(&format!("{path}.{}", field.name), offset + field.offset, leaves);
                }
            }
        }
    }

    /// Its spelling, with each struct written out.
    pub fn signature(&self) -> String {
        match self {
            Shape::Lanes(_) => self.to_string(),
            Shape::Array(element, len) => format!("[{}; {len}]", element.signature()),
            Shape::Struct(own) => own.signature.clone(),
        }
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Shape::Lanes(Type { scalar, lanes: 3 }) => write!(f, "[{scalar}; 3]"),
            Shape::Lanes(ty) => write!(f, "{ty}"),
            Shape::Array(element, len) => write!(f, "[{element}; {len}]"),
            Shape::Struct(own) => f.write_str(&own.name),
        }
    }
}
