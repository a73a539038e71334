//! What instructions read and write.

use super::RegisterId;
use crate::source::Span;
use crate::types::{Scalar, Type};

/// Up to 16 lane numbers, in order.
#[derive(Clone, Copy, Debug)]
pub struct Swizzle {
    picks: [u8; 16],
    len: u8,
}

impl Swizzle {
    /// Lanes `0..lanes`.
    pub fn first(lanes: usize) -> Swizzle {
        Swizzle { picks: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15], len: lanes as u8 }
    }
}

impl FromIterator<u8> for Swizzle {
    fn from_iter<I: IntoIterator<Item = u8>>(lanes: I) -> Swizzle {
        let mut swizzle = Swizzle::first(0);
        for lane in lanes {
            swizzle.picks[swizzle.len as usize] = lane;
            swizzle.len += 1;
        }
        swizzle
    }
}

impl std::ops::Deref for Swizzle {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.picks[..self.len as usize]
    }
}

/// Some lanes of one register.
#[derive(Clone, Copy, Debug)]
pub struct Lanes {
    /// The register.
    pub register: RegisterId,
    /// The register's lane type.
    pub scalar: Scalar,
    /// Which of its lanes.
    pub picks: Swizzle,
}

impl Lanes {
    /// The type of these lanes together.
    pub fn ty(&self) -> Type {
        Type::new(self.scalar, self.picks.len())
    }

    /// A run of these lanes.
    pub fn part(self, range: std::ops::Range<usize>) -> Lanes {
        Lanes { picks: self.picks[range].iter().copied().collect(), ..self }
    }

    /// Whether any of these lanes is among `other`.
    pub fn overlaps(&self, other: &Lanes) -> bool {
        self.register == other.register && self.picks.iter().any(|lane| other.picks.contains(lane))
    }

    /// One of these lanes.
    pub fn lane(self, lane: usize) -> Lanes {
        self.part(lane..lane + 1)
    }
}

/// What an instruction reads.
#[derive(Clone, Debug)]
pub enum Operand {
    /// Lanes of a register.
    Register {
        /// The lanes.
        lanes: Lanes,
        /// Whether they are read negated.
        negated: bool,
        /// Where the user wrote them.
        span: Span,
    },
    /// The bits of each lane of a constant.
    Constant(Scalar, Vec<u64>),
}

impl From<Lanes> for Operand {
    fn from(lanes: Lanes) -> Operand {
        Operand::Register { lanes, negated: false, span: Span::default() }
    }
}

impl Operand {
    /// `lanes` copies of an integer, wrapped to fit, or of a float's bits.
    pub fn splat(ty: Type, value: i128) -> Operand {
        Operand::Constant(ty.scalar, vec![value as u64 & ty.scalar.mask(); ty.lanes])
    }

    /// Its type.
    pub fn ty(&self) -> Type {
        match self {
            Operand::Register { lanes, .. } => lanes.ty(),
            Operand::Constant(scalar, bits) => Type::new(*scalar, bits.len()),
        }
    }

    /// The lanes that it reads, unless it is a constant.
    pub fn lanes(&self) -> Option<Lanes> {
        match self {
            Operand::Register { lanes, .. } => Some(*lanes),
            Operand::Constant(..) => None,
        }
    }

    /// The lanes at these positions.
    pub fn pick(&self, positions: impl Iterator<Item = usize>) -> Operand {
        match *self {
            Operand::Register { lanes, negated, span } => {
                let picks = positions.map(|position| lanes.picks[position]).collect();
                Operand::Register { lanes: Lanes { picks, ..lanes }, negated, span }
            }
            Operand::Constant(scalar, ref bits) => Operand::Constant(scalar, positions.map(|at| bits[at]).collect()),
        }
    }

    /// One of its lanes.
    pub fn lane(&self, lane: usize) -> Operand {
        self.pick(lane..lane + 1)
    }
}
