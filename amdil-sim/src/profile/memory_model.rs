//! What one access of one wave costs.
//!
//! Each work-item moves a *piece* of 1 to 16 bytes, which is aligned to its size. So two pieces are the same or lie apart.

use super::Counts;
use crate::waves::WAVE;

pub const SECTOR_BYTES: usize = 32;
/// The most that a work-item moves in one access.
pub const WIDEST_PIECE: usize = 16;
const WORD_BYTES: usize = 4;
/// What LDS moves in a pass: a word of each bank.
const PASS_BYTES: usize = 32 * WORD_BYTES;

/// The byte at which each work-item's piece starts, by its `LANE`.
pub type Addresses = [Option<usize>; WAVE];

/// How LDS serves work-items that want the same piece.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sharing {
    /// A load: at once, and neighbours that agree take up one place in a pass.
    InPairs,
    /// A store, or a move of fragments: at once.
    AtOnce,
    /// An atomic: one after another.
    InTurn,
}

/// Puts the `numbers` in order at the start of `room`, each once unless it `keeps_repeats`.
fn in_order(numbers: impl Iterator<Item = usize>, room: &mut [usize; WAVE], keeps_repeats: bool) -> &[usize] {
    let count = room.iter_mut().zip(numbers).map(|(place, number)| *place = number).count();
    room[..count].sort_unstable();
    let mut kept = 0;
    for at in 0..count {
        if keeps_repeats || kept == 0 || room[at] != room[kept - 1] {
            room[kept] = room[at];
            kept += 1;
        }
    }
    &room[..kept]
}

/// Counts the sectors that hold pieces of so many `bytes` at these `addresses`.
pub fn count_sectors(counts: &mut Counts, addresses: &Addresses, bytes: usize) {
    count_ordered_sectors(counts, in_order(addresses.iter().flatten().copied(), &mut [0; WAVE], false), bytes);
}

/// The same for any number of pieces, which differ and are in order.
pub fn count_ordered_sectors(counts: &mut Counts, pieces: &[usize], bytes: usize) {
    counts.sectors += pieces.chunk_by(|a, b| a / SECTOR_BYTES == b / SECTOR_BYTES).count() as u64;
    counts.fewest_sectors += (pieces.len() * bytes).div_ceil(SECTOR_BYTES) as u64;
    counts.bytes_used += (pieces.len() * bytes) as u64;
}

/// Whether each work-item wants the same as its neighbour, or each the same as the next but one.
fn is_paired(addresses: &Addresses) -> bool {
    let agrees = |lane: usize, partner: usize| addresses[lane].zip(addresses[partner]).is_none_or(|(a, b)| a == b);
    [1, 2].into_iter().any(|distance| (0..WAVE).all(|lane| agrees(lane, lane ^ distance)))
}

/// Counts the passes in which LDS moves pieces of so many `bytes` at these `addresses`.
///
/// LDS serves a wave in *phases*, each of as many consecutive work-items as one pass has room for: 32 with pieces of up to
/// a word, 16 with two words, and 8 with four. A phase takes as many passes as the most pieces that it wants of one bank.
pub fn count_passes(counts: &mut Counts, addresses: &Addresses, bytes: usize, sharing: Sharing) {
    let bytes = bytes.max(WORD_BYTES);
    let in_pass = PASS_BYTES / bytes;
    let is_doubled = in_pass < WAVE && sharing == Sharing::InPairs && is_paired(addresses);
    for phase in addresses.chunks(if is_doubled { 2 * in_pass } else { in_pass }) {
        let pieces = phase.iter().flatten().map(|address| address >> bytes.trailing_zeros());
        let mut of_banks = [0u8; WAVE];
        for piece in in_order(pieces, &mut [0; WAVE], sharing == Sharing::InTurn) {
            of_banks[piece & (in_pass - 1)] += 1;
        }
        let ways = of_banks.into_iter().max().unwrap_or(0);
        counts.lds_passes += u64::from(ways);
        counts.bank_conflicts += u64::from(ways.saturating_sub(1));
        counts.worst_conflict = counts.worst_conflict.max(ways.into());
    }
}
