//! The instructions of a pipeline: gates, copies of tiles, and products that run while their team goes on.
//!
//! A whole wave or team does each of them, with the same operands. The index of an access here is the number of a tile
//! or of a gate. One that is out of range is a fault, and 0 is used in its place, so the instruction always runs.

use super::{Access, Lanes, Scope, SlotId, Tile, WAVE_SIZE};
use crate::types::Scalar;

/// Waves in a team, on every device.
pub const TEAM_WAVES: u32 = 4;
/// Work-items in a team.
pub const TEAM_SIZE: u32 = TEAM_WAVES * WAVE_SIZE;
/// The rows of a team's product. Each wave has a quarter.
pub const PRODUCT_ROWS: u32 = 64;
/// The bytes of each row of A that the matrix units take at once.
pub const STEP_BYTES: u32 = 32;

/// One instruction of a pipeline.
#[derive(Clone, Debug)]
#[expect(missing_docs, reason = "the fields are the operands of the instruction table")]
pub enum Pipeline {
    /// Counts the wave as having come to the gate.
    Arrive { gate: Access },
    /// Waits until the gate has opened so many times.
    Await { gate: Access, openings: Lanes },
    /// Waits for the team.
    TeamBarrier,
    /// Starts to copy from a view to a tile. That arrives at `gate` once it has ended.
    Load { copy: TileCopy, gate: Access },
    /// Starts to copy from a tile to a view.
    Store { copy: TileCopy },
    /// Waits until at most this many of the wave's stores are still reading their tiles.
    StoreWait(u32),
    /// Starts a product.
    Product(Product),
    /// Waits until at most this many of the team's products are running.
    ProductWait(u32),
    /// Gives each of the team's work-items this many machine registers.
    Registers(u32),
    /// Makes a gate ready for its first use. Only lowering makes it, for one work-item.
    Reset { gate: Access },
}

/// One tile in LDS, or for `GROUP_MMA` some consecutive blocks that are read as one.
#[derive(Clone, Debug)]
pub struct TileAt {
    /// Which.
    pub access: Access,
    /// Its shape.
    pub tile: Tile,
}

/// The two ends of a copy.
#[derive(Clone, Debug)]
pub struct TileCopy {
    /// The end in LDS.
    pub lds: TileAt,
    /// The parameter at the other end.
    pub view: SlotId,
    /// The four coordinates there of the tile's first element. The first is at the start of a chunk.
    pub at: Lanes,
}

/// A factor of a product that is in LDS.
#[derive(Clone, Debug)]
pub struct Factor {
    /// Where it is.
    pub lds: TileAt,
    /// Whether a row of the tile runs along the dimension that is summed over.
    pub has_rows_along_sum: bool,
}

impl Factor {
    /// Its length along the sum, and across it.
    pub fn size(&self) -> [u32; 2] {
        let Tile { rows, columns, .. } = self.lds.tile;
        if self.has_rows_along_sum { [columns, rows] } else { [rows, columns] }
    }
}

/// Where a product's A is.
#[derive(Clone, Debug)]
pub enum LeftFactor {
    /// In LDS.
    Tile(Factor),
    /// In each wave's `FragA`s, from left to right.
    Fragments(Vec<Lanes>),
}

/// `sums += a * b`, for the 64 rows of one team. A factor of `f32` is taken as TF32.
#[derive(Clone, Debug)]
pub struct Product {
    /// Each wave's `FragC`s, from left to right.
    pub sums: Vec<Lanes>,
    /// A.
    pub a: LeftFactor,
    /// B.
    pub b: Factor,
    /// Whether `sums` start as zeros, whatever they held.
    pub overwrites: bool,
}

impl Product {
    /// The types of the elements of A and of B.
    pub fn factors(&self) -> [Scalar; 2] {
        let a = match &self.a {
            LeftFactor::Tile(a) => a.lds.tile.scalar,
            LeftFactor::Fragments(fragments) => super::fragment_element(fragments[0].scalar),
        };
        [a, self.b.lds.tile.scalar]
    }

    /// How many times the matrix units take [`STEP_BYTES`] of it.
    pub fn steps(&self) -> u32 {
        self.b.size()[0] / self.b.lds.tile.elements_in(STEP_BYTES)
    }

    /// The fragments of A, if it is in registers.
    pub fn fragments(&self) -> &[Lanes] {
        match &self.a {
            LeftFactor::Tile(_) => &[],
            LeftFactor::Fragments(fragments) => fragments,
        }
    }

    /// The factors that are in LDS.
    pub fn tiles(&self) -> impl Iterator<Item = &Factor> {
        let a = if let LeftFactor::Tile(a) = &self.a { Some(a) } else { None };
        a.into_iter().chain([&self.b])
    }
}

impl Pipeline {
    /// Who must reach it together.
    pub fn scope(&self) -> Option<Scope> {
        match self {
            Pipeline::Arrive { .. }
            | Pipeline::Await { .. }
            | Pipeline::Load { .. }
            | Pipeline::Store { .. }
            | Pipeline::StoreWait(_) => Some(Scope::Wave),
            Pipeline::TeamBarrier | Pipeline::Product(_) | Pipeline::ProductWait(_) | Pipeline::Registers(_) => {
                Some(Scope::Team)
            }
            Pipeline::Reset { .. } => None,
        }
    }

    /// Whether a wave may have to wait at it for another that is doing something else.
    pub fn waits_for_others(&self) -> bool {
        matches!(self, Pipeline::Await { .. } | Pipeline::TeamBarrier)
    }

    /// The copy that it starts, if it does.
    pub fn copy(&self) -> Option<&TileCopy> {
        if let Pipeline::Load { copy, .. } | Pipeline::Store { copy } = self { Some(copy) } else { None }
    }

    /// The lanes that it reads and that all who do it must agree on, beside those of its accesses.
    pub fn shared_lanes(&self) -> Option<Lanes> {
        match self {
            Pipeline::Await { openings, gate: _ } => Some(*openings),
            Pipeline::Load { copy, gate: _ } | Pipeline::Store { copy } => Some(copy.at),
            Pipeline::Arrive { gate: _ }
            | Pipeline::Reset { gate: _ }
            | Pipeline::Product(_)
            | Pipeline::TeamBarrier
            | Pipeline::StoreWait(_)
            | Pipeline::ProductWait(_)
            | Pipeline::Registers(_) => None,
        }
    }

    /// The lanes that it reads and that are each work-item's own.
    pub fn own_lanes(&self) -> Vec<Lanes> {
        let Pipeline::Product(product) = self else { return Vec::new() };
        let sums = if product.overwrites { &[] } else { product.sums.as_slice() };
        [sums, product.fragments()].concat()
    }

    pub(super) fn defs(&self) -> Vec<Lanes> {
        if let Pipeline::Product(product) = self { product.sums.clone() } else { Vec::new() }
    }

    pub(super) fn accesses(&self) -> [Option<&Access>; 2] {
        match self {
            Pipeline::Arrive { gate } | Pipeline::Await { gate, .. } | Pipeline::Reset { gate } => [Some(gate), None],
            Pipeline::Load { copy, gate } => [Some(&copy.lds.access), Some(gate)],
            Pipeline::Store { copy } => [Some(&copy.lds.access), None],
            Pipeline::Product(Product { a: LeftFactor::Tile(a), b, .. }) => [Some(&a.lds.access), Some(&b.lds.access)],
            Pipeline::Product(Product { b, .. }) => [Some(&b.lds.access), None],
            Pipeline::TeamBarrier | Pipeline::StoreWait(_) | Pipeline::ProductWait(_) | Pipeline::Registers(_) => {
                [None, None]
            }
        }
    }

    pub(crate) fn accesses_mut(&mut self) -> [Option<&mut Access>; 2] {
        match self {
            Pipeline::Arrive { gate } | Pipeline::Await { gate, .. } | Pipeline::Reset { gate } => [Some(gate), None],
            Pipeline::Load { copy, gate } => [Some(&mut copy.lds.access), Some(gate)],
            Pipeline::Store { copy } => [Some(&mut copy.lds.access), None],
            Pipeline::Product(Product { a: LeftFactor::Tile(a), b, .. }) => {
                [Some(&mut a.lds.access), Some(&mut b.lds.access)]
            }
            Pipeline::Product(Product { b, .. }) => [Some(&mut b.lds.access), None],
            Pipeline::TeamBarrier | Pipeline::StoreWait(_) | Pipeline::ProductWait(_) | Pipeline::Registers(_) => {
                [None, None]
            }
        }
    }
}
