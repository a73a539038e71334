//! A driver's memory, with what its queues must know to share it.

use super::{Driver, StreamName};
use crate::argument::{Region, Storage};
use crate::uses::{Access, Uses};

/// What the [`Storage`] of a `DriverQueue` holds.
pub(super) struct Allocation<D: Driver> {
    pub memory: D::Memory,
    pub sharing: Sharing,
}

pub(super) enum Sharing {
    /// Any queue of the family may use it, after the uses that it conflicts with.
    Tracked(Uses),
    /// It is the program's own, and is in the order of this stream alone.
    Borrowed(Option<StreamName>),
}

impl<D: Driver> Allocation<D> {
    pub fn of(storage: &Storage) -> &Allocation<D> {
        storage.memory()
    }

    /// The access that stands for reading or writing the bytes of `region`.
    pub fn access(region: Region, is_write: bool) -> Access {
        let bytes = if D::CAN_SHARE_PARTS { region.start..region.start + region.len } else { 0..usize::MAX };
        Access { bytes, is_write }
    }
}

/// The driver's memory that `region` is in.
pub(super) fn memory<'a, D: Driver>(region: Region<'a>) -> &'a D::Memory {
    &Allocation::<D>::of(region.storage).memory
}

impl<D: Driver> Drop for Allocation<D> {
    fn drop(&mut self) {
        if let Sharing::Tracked(uses) = &mut self.sharing {
            D::outlast(&mut self.memory, uses.take());
        }
    }
}
