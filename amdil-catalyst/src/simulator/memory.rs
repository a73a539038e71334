//! Fetches, stores and atomics on the UAV that holds the buffers.

use std::collections::HashMap;
use std::ops::Range;

use amdil_sim::Memory;
use amdil_sim::host_memory::{self, OutOfMemory};

use super::wavefront::{Wavefront, members};
use super::{RUBBISH, Stop};
use crate::vliw::{Fetch, Write, WriteOp, resource};

/// With this many writes held back, they all reach memory. A loop need never wait for them, and they must not pile up.
const PENDING_WRITES: usize = 1 << 16;

/// Part of an allocation, at its place in the UAV.
pub struct Segment<'a> {
    /// The allocation.
    pub memory: &'a Memory,
    /// Where its first byte would be. That is a multiple of 8.
    pub address: u64,
    /// Its bytes that the kernel was given.
    pub bytes: Range<usize>,
    /// Whether the kernel may change them.
    pub is_writable: bool,
}

/// The writes that have not reached memory, and the old values of those that have.
#[derive(Default)]
pub struct Pending {
    updates: Vec<Update>,
    returns: HashMap<u32, u32>,
}

/// One work-item's write of one word.
struct Update {
    op: WriteOp,
    is_acknowledged: bool,
    address: u64,
    value: u32,
    /// What a compare-and-swap expects, or the mask of `MSKOR`.
    other: u32,
    /// Where the old value goes.
    answer: u32,
}

impl Update {
    /// `None` for an opcode that the simulator does not have.
    fn applied(&self, old: u32) -> Option<u32> {
        use WriteOp::*;
        let Update { value, other, .. } = *self;
        Some(match self.op {
            STORE_RAW | STORE_DWORD | XCHG_RTN => value,
            ADD | ADD_RTN => old.wrapping_add(value),
            SUB | SUB_RTN => old.wrapping_sub(value),
            MIN_INT | MIN_INT_RTN => old.cast_signed().min(value.cast_signed()).cast_unsigned(),
            MAX_INT | MAX_INT_RTN => old.cast_signed().max(value.cast_signed()).cast_unsigned(),
            MIN_UINT | MIN_UINT_RTN => old.min(value),
            MAX_UINT | MAX_UINT_RTN => old.max(value),
            AND | AND_RTN => old & value,
            OR | OR_RTN => old | value,
            XOR | XOR_RTN => old ^ value,
            MSKOR | MSKOR_RTN => old & !other | value,
            CMPXCHG_INT | CMPXCHG_INT_RTN => {
                if old == other {
                    value
                } else {
                    old
                }
            }
            _ => return None,
        })
    }
}

impl Wavefront<'_> {
    /// The segment with a byte of the word at `address`, the word's offset in its allocation, and the bits that are in it.
    fn locate(&self, address: u64) -> Result<(&Segment<'_>, usize, u32), String> {
        let within = |segment| {
            let Segment { address: first, bytes, .. }: &Segment = segment;
            let offset = usize::try_from(address.checked_sub(*first)?).ok()?;
            let bits =
                u32::from_le_bytes([0, 1, 2, 3].map(|byte| if bytes.contains(&(offset + byte)) { 0xff } else { 0 }));
            (bits != 0 && offset % 4 == 0).then_some((segment, offset, bits))
        };
        self.dispatch
            .segments
            .iter()
            .find_map(within)
            .ok_or_else(|| format!("byte {address} of the UAV is in no buffer"))
    }

    pub fn fetch(&mut self, fetch: &Fetch) -> Result<(), String> {
        let own_words = match fetch.resource {
            resource::CACHED | resource::UNCACHED | resource::RETURNS => 1,
            resource::CACHED_PAIRS => 2,
            resource::CACHED_QUADS => 4,
            other => return Err(format!("nothing is bound as fc{other}")),
        };
        let named_words = Fetch::FORMATS.iter().position(|&format| format == fetch.format).map(|last| last as u32 + 1);
        let words = if fetch.uses_resource_format { Some(own_words) } else { named_words };
        let is_plain = (fetch.op, fetch.kind, fetch.endian_swap) == (0, Fetch::PLAIN_INDEX, 0)
            && !(fetch.index_is_relative || fetch.dest_is_relative || fetch.has_no_stride);
        if !is_plain || !words.is_some_and(|words| fetch.written().all(|lane| fetch.pick(lane) < words)) {
            return Err(format!("the simulator does not have `{fetch}`"));
        }
        let indexes = self.rows[4 * fetch.index as usize + fetch.index_lane as usize];
        for lane in fetch.written() {
            for item in members(self.active) {
                let word = u64::from(indexes[item]) * u64::from(own_words) + u64::from(fetch.pick(lane));
                self.rows[4 * fetch.dest as usize + lane as usize][item] = match fetch.resource {
                    resource::RETURNS => self.pending.returns.remove(&indexes[item]).unwrap_or(RUBBISH),
                    _ => {
                        let (segment, offset, bits) = self.locate(4 * word + u64::from(fetch.offset))?;
                        segment.memory.word(offset) & bits
                    }
                };
            }
        }
        Ok(())
    }

    pub fn write(&mut self, write: &Write) -> Result<(), Stop> {
        let is_plain = (write.uav, write.index_mode, write.element_size, write.burst) == (resource::UAV, 0, 0, 0);
        if !is_plain || !write.is_indexed || write.is_relative {
            return Err(format!("the simulator does not have `{write}`").into());
        }
        if self.pending.updates.len() >= PENDING_WRITES {
            self.settle(true)?;
        }
        let Write { op, is_acknowledged, .. } = *write;
        let other =
            if matches!(op, WriteOp::MSKOR | WriteOp::MSKOR_RTN) { 3 } else { Write::expected_lane(self.family()) };
        for item in members(self.active) {
            let [index, data] = [write.index, write.data].map(|register| &self.rows[4 * register as usize..][..4]);
            for lane in (0..4).filter(|lane| if op.is_store() { write.mask >> lane & 1 == 1 } else { *lane == 0 }) {
                let address = 4 * (u64::from(index[0][item]) + lane as u64);
                self.locate(address)?;
                let [value, other, answer] = [lane, other as usize, 1].map(|lane| data[lane][item]);
                host_memory::reserve(&mut self.pending.updates, 1, OutOfMemory::Storage)?;
                self.pending.updates.push(Update { op, is_acknowledged, address, value, other, answer });
            }
        }
        Ok(())
    }

    /// Lets the acknowledged writes reach memory, or else `all`.
    pub fn settle(&mut self, all: bool) -> Result<(), Stop> {
        let last = self.pending.updates.iter().rposition(|update| all || update.is_acknowledged);
        let count = last.map_or(0, |last| last + 1);
        for index in 0..count {
            let update = &self.pending.updates[index];
            let (segment, offset, bits) = self.locate(update.address)?;
            let old = segment.memory.word(offset);
            let new = update.applied(old).ok_or_else(|| format!("the simulator does not have {:?}", update.op))?;
            if !segment.is_writable || (old ^ new) & !bits != 0 {
                let address = update.address;
                return Err(format!("it writes at byte {address} of the UAV, which it was not given to write").into());
            }
            segment.memory.set_word(offset, new);
            if update.op.returns() {
                self.pending.returns.try_reserve(1).map_err(|_| OutOfMemory::Storage)?;
                self.pending.returns.insert(update.answer, old);
            }
        }
        self.pending.updates.drain(..count);
        Ok(())
    }
}
