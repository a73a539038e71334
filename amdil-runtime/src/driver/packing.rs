//! The short way to launch, for a driver that takes all arguments as one block of bytes.
//!
//! A launch costs the driver a few microseconds, so every hundred instructions here show. Most kernels take only buffers
//! and plain values. For those, the places in the block are worked out once, and a launch only fills them in.

use amdil_core::lower::Lowered;

use super::Driver;
use super::allocation::memory;
use super::binding::Source;
use crate::argument::{Argument, Content};

/// The largest block that goes this way.
pub(super) const BLOCK_BYTES: usize = 320;

/// Where each thing goes in the block. All else there is 0.
#[derive(Default)]
pub(super) struct Packing {
    pub bytes: usize,
    /// One for each of the user's arguments.
    places: Vec<Place>,
    range: usize,
    /// The places of the record's address and of the kernel's id, if the kernel can fault.
    fault: Option<[usize; 2]>,
}

#[derive(Clone, Copy, Default)]
struct Place {
    /// Of a value's bytes, or of a buffer's address.
    own: usize,
    start: usize,
    len: usize,
}

impl Packing {
    /// `None` if a launch of `lowered`, whose arguments have these `sources`, needs more than this can do.
    pub fn of(lowered: &Lowered, sources: &[Source]) -> Option<Packing> {
        let (offsets, bytes) = lowered.argument_offsets();
        let parameters = &lowered.program.parameters;
        let mut packing = Packing { bytes, places: vec![Place::default(); parameters.len()], ..Packing::default() };
        for (source, offset) in sources.iter().zip(offsets) {
            match *source {
                // A narrow lane must be widened.
                Source::Value(position, ty) if ty != parameters[position].ty => return None,
                Source::Memory(position) | Source::Value(position, _) | Source::Bytes(position, 0) => {
                    packing.places[position].own = offset
                }
                // The later parts of a struct follow its first, and a whole launch starts at group 0.
                Source::Bytes(..) | Source::FirstGroup => {}
                Source::Start(position, _) => packing.places[position].start = offset,
                Source::Len(position, _) => packing.places[position].len = offset,
                Source::Range => packing.range = offset,
                Source::FaultRecord => packing.fault.get_or_insert_default()[0] = offset,
                Source::KernelId => packing.fault.get_or_insert_default()[1] = offset,
                Source::Log
                | Source::Zeroed(_)
                | Source::Size(_)
                | Source::Map(..)
                | Source::Extent(_)
                | Source::Strides(_)
                | Source::IdlePolls => return None,
            }
        }
        (bytes <= BLOCK_BYTES).then_some(packing)
    }

    /// Fills in a `block` of zeros. The `arguments` suit the kernel, whose id is `id`.
    #[inline(always)]
    pub fn fill<D: Driver>(
        &self,
        block: &mut [u8; BLOCK_BYTES],
        arguments: &[Argument],
        range: [u32; 3],
        (record, id): (&D::Memory, u32),
    ) {
        let mut put = |at: usize, bytes: &[u8]| block[at..at + bytes.len()].copy_from_slice(bytes);
        for (place, argument) in self.places.iter().zip(arguments) {
            match &argument.content {
                // A copy of a known length needs no call.
                Content::Value(bytes) if bytes.len() == 4 => put(place.own, &bytes[..4]),
                Content::Value(bytes) => put(place.own, bytes),
                Content::Buffer(region) => {
                    put(place.own, &D::address(memory::<D>(*region)).to_ne_bytes());
                    put(place.start, &(region.start as u64).to_ne_bytes());
                    put(place.len, &(region.len as u64).to_ne_bytes());
                }
            }
        }
        put(self.range, bytemuck::bytes_of(&range));
        if let Some([of_record, of_id]) = self.fault {
            put(of_record, &D::address(record).to_ne_bytes());
            put(of_id, &id.to_ne_bytes());
        }
    }
}
