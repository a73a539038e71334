//! Memory that instructions index.

use std::sync::Arc;

use super::{SlotId, Tile};
use crate::types::{Passing, Type};

/// Memory that instructions index.
///
/// A slot of structs is never accessed itself. Each run of fields that moves together has a [`View`] of it.
#[derive(Clone, Debug)]
pub struct Slot {
    /// The user's name for it.
    pub name: String,
    /// What an access moves one or more of. For a slot of structs, the unit that its start is aligned to.
    pub element: Type,
    /// The bytes from one index to the next.
    pub stride: u64,
    /// Where it lives.
    pub space: Space,
    /// Set if its memory is another slot's.
    pub view: Option<View>,
    /// Whether work-items write parts of an element, as IL can. The sanitizer cannot judge such a slot.
    pub is_written_in_parts: bool,
    /// What an index counts.
    pub holds: Holds,
    /// Whether there are tiles in its memory, whose hardware needs more alignment than a vector does.
    pub has_tiles: bool,
    /// Whether it is LDS that another declaration is `IN`, so that its bytes have more than one type.
    pub is_punned: bool,
    /// The bits of each lane, if it is a table.
    pub contents: Arc<[u64]>,
}

/// What the index of a slot counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holds {
    /// Lanes, vectors or structs.
    Elements,
    /// Tiles. The slot is a view of their elements, and only the instructions of a pipeline name it.
    Tiles(Tile),
    /// Gates, each of which opens after so many arrivals.
    Gates(u32),
}

/// Where in another slot's memory a slot lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct View {
    /// That slot, which is no view itself.
    pub owner: SlotId,
    /// The byte at which index 0 starts.
    pub offset: u64,
    /// Whether it is a part of each struct.
    pub is_field: bool,
}

/// Where a slot lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    /// A buffer on the device.
    Buffer(Passing),
    /// This many elements shared by the group.
    Lds(u64),
    /// This many elements shared by the launch, and zero at its start.
    Gds(u64),
    /// This many elements for each work-item, and zero at its start.
    Private(u64),
    /// An image, which is only read or only written.
    Image(Passing),
    /// This many constant elements, which are part of the code.
    Table(u64),
}

impl Slot {
    /// The alignment in bytes of a tile.
    pub const TILE_ALIGNMENT: u64 = 1024;
    /// That of the widest vector.
    const WIDEST_ALIGNMENT: u64 = 128;

    /// A slot whose elements are written whole.
    pub fn new(name: &str, element: Type, space: Space) -> Slot {
        Slot {
            name: name.to_owned(),
            element,
            stride: element.bytes() as u64,
            space,
            view: None,
            is_written_in_parts: false,
            holds: Holds::Elements,
            has_tiles: false,
            is_punned: false,
            contents: Arc::default(),
        }
    }

    /// The size and alignment in bytes of LDS that is not a view.
    pub fn lds_layout(&self) -> Option<(u64, u64)> {
        self.layout().filter(|_| self.is_lds())
    }

    /// The same for one work-item's private memory.
    pub fn private_layout(&self) -> Option<(u64, u64)> {
        self.layout().filter(|_| self.is_private())
    }

    /// An array is aligned for the widest vector that fits in it.
    fn layout(&self) -> Option<(u64, u64)> {
        let bytes = self.fixed_len().filter(|_| self.view.is_none())? * self.stride;
        let widest = if self.is_punned { Slot::WIDEST_ALIGNMENT } else { 16 * self.element.scalar.bytes() as u64 };
        Some((bytes, if self.has_tiles { Slot::TILE_ALIGNMENT } else { bytes.next_power_of_two().min(widest) }))
    }

    /// Its length, if the kernel declares that.
    pub fn fixed_len(&self) -> Option<u64> {
        match self.space {
            Space::Lds(len) | Space::Gds(len) | Space::Private(len) | Space::Table(len) => Some(len),
            Space::Buffer(_) | Space::Image(_) => None,
        }
    }

    /// How many elements of its own type would fit before it in its owner. Alignment is counted from there.
    pub fn elements_before(&self) -> u64 {
        self.view.map_or(0, |view| view.offset / self.stride)
    }

    /// The shape of its tiles, if it holds those.
    pub fn tile(&self) -> Option<Tile> {
        if let Holds::Tiles(tile) = self.holds { Some(tile) } else { None }
    }

    /// The arrivals that open one of its gates, if it holds those.
    pub fn arrivals(&self) -> Option<u32> {
        if let Holds::Gates(arrivals) = self.holds { Some(arrivals) } else { None }
    }

    /// Whether it is a `TileView`.
    pub fn is_tile_view(&self) -> bool {
        matches!(self.space, Space::Buffer(passing) if passing.is_view())
    }

    /// Whether it is in LDS.
    pub fn is_lds(&self) -> bool {
        matches!(self.space, Space::Lds(_))
    }

    /// Whether each work-item has its own.
    pub fn is_private(&self) -> bool {
        matches!(self.space, Space::Private(_))
    }

    /// Whether no work-item can change it.
    pub fn is_read_only(&self) -> bool {
        matches!(
            self.space,
            Space::Buffer(Passing::Read | Passing::View) | Space::Image(Passing::Image) | Space::Table(_)
        )
    }
}
