//! Where each slot's elements lie in memory, and in the sanitizer's history of that memory.
//!
//! A *place* counts the slot's own scalars from the start of the memory. A history counts *grains* from the start of the
//! slot that owns the memory. A grain is an element, unless there are views: then it is the most bytes that no
//! element of any of them splits.

use amdil_core::ir::{Program, Slot, SlotId};

use crate::Window;

#[derive(Clone, Copy)]
pub struct Layout {
    pub owner: usize,
    /// How many elements it has, and how many count towards the alignment of its first.
    pub len: usize,
    pub start: usize,
    /// The place of its first element, and how far apart those of two are.
    pub first_place: usize,
    pub step: usize,
    /// Set if its memory has views.
    pub grains: Option<Grains>,
}

#[derive(Clone, Copy)]
pub struct Grains {
    pub bytes: usize,
    /// The byte of the memory at which the owner starts.
    pub origin: usize,
}

/// The size of a grain in the memory of `owner`, if that has views.
fn grain_bytes(program: &Program, owner: SlotId) -> Option<usize> {
    let mut sizes = 0;
    // A tile is touched whole.
    for slot in program.slots.iter().filter(|slot| slot.tile().is_none()) {
        if let Some(view) = slot.view.filter(|view| view.owner == owner) {
            sizes |= slot.element.bytes() | view.offset as usize | slot.stride as usize;
        }
    }
    (sizes > 0).then(|| 1 << (sizes | program.slots[owner.0].element.bytes()).trailing_zeros())
}

/// The layout of each slot. `windows` has one for each slot that owns memory outside LDS.
pub fn layouts(program: &Program, windows: &[Option<Window>]) -> Vec<Layout> {
    let has_views = program.slots.iter().any(|slot| slot.view.is_some());
    let own = |id| has_views.then(|| grain_bytes(program, SlotId(id))).flatten();
    let grains: Vec<_> =
        program.slots.iter().enumerate().map(|(id, slot)| slot.view.map_or_else(|| own(id), |_| None)).collect();
    let layout = |(id, slot): (usize, &Slot)| {
        let owner = program.owner(SlotId(id)).0;
        let (start, len) = windows[owner].map_or((0, 0), |window| (window.start, window.len));
        let origin = start * program.slots[owner].element.bytes();
        let scalar_bytes = slot.element.scalar.bytes();
        Layout {
            owner,
            len: slot.fixed_len().map_or(len, |len| len as usize),
            start: start + slot.elements_before() as usize,
            first_place: (origin + slot.view.map_or(0, |view| view.offset as usize)) / scalar_bytes,
            step: slot.stride as usize / scalar_bytes,
            grains: grains[owner].map(|bytes| Grains { bytes, origin }),
        }
    };
    program.slots.iter().enumerate().map(layout).collect()
}

impl Layout {
    pub fn place(&self, element: usize) -> usize {
        self.first_place + element * self.step
    }

    /// How many entries the history of `owner`, whose layout this is, has.
    pub fn history_len(&self, owner: &Slot) -> usize {
        self.grains.map_or(self.len, |grains| self.len * owner.stride as usize / grains.bytes)
    }

    /// The element of `slot`, whose layout this is, that an entry of the history belongs to.
    pub fn element_of(&self, slot: &Slot, entry: usize) -> u64 {
        let Some(grains) = self.grains else { return entry as u64 };
        ((entry * grains.bytes) as u64 - slot.view.map_or(0, |view| view.offset)) / slot.stride
    }
}
