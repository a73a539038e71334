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

/// The byte at which each work-item's piece starts, by its `LANE`, or else `IDLE`.
pub type Addresses = [usize; WAVE];
pub const IDLE: usize = usize::MAX;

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

/// The `addresses` that are in use, in order. Each is there once unless it `keeps_repeats`.
fn in_order<'a>(addresses: &[usize], room: &'a mut Addresses, keeps_repeats: bool) -> &'a [usize] {
    let room = &mut room[..addresses.len()];
    room.copy_from_slice(addresses);
    room.sort_unstable();
    let mut kept = 0;
    for at in 0..room.len() {
        if room[at] != IDLE && (keeps_repeats || kept == 0 || room[at] != room[kept - 1]) {
            room[kept] = room[at];
            kept += 1;
        }
    }
    &room[..kept]
}

/// Counts the sectors that hold pieces of so many `bytes` at these `addresses`.
pub fn count_sectors(counts: &mut Counts, addresses: &Addresses, bytes: usize) {
    // In a group that is 16 wide, the second half of a wave often repeats the first. Sorting that would take long.
    let (first, second) = addresses.split_at(WAVE / 2);
    let addresses = if first == second { first } else { addresses };
    count_ordered_sectors(counts, in_order(addresses, &mut [0; WAVE], false), bytes);
}

/// The same for any number of pieces, which differ and are in order.
pub fn count_ordered_sectors(counts: &mut Counts, pieces: &[usize], bytes: usize) {
    counts.sectors += pieces.chunk_by(|a, b| a / SECTOR_BYTES == b / SECTOR_BYTES).count() as u64;
    counts.fewest_sectors += (pieces.len() * bytes).div_ceil(SECTOR_BYTES) as u64;
    counts.bytes_used += (pieces.len() * bytes) as u64;
}

/// Whether each work-item wants the same as its neighbour, or each the same as the next but one.
fn is_paired(addresses: &Addresses) -> bool {
    let agrees = |lane: usize, partner: usize| {
        let pair = [addresses[lane], addresses[partner]];
        pair[0] == pair[1] || pair.contains(&IDLE)
    };
    [1, 2].into_iter().any(|distance| (0..WAVE).all(|lane| agrees(lane, lane ^ distance)))
}

/// The most pieces of so many `bytes`, which are whole words, that the work-items of one `phase` want of one bank.
fn ways(phase: &[usize], bytes: usize, sharing: Sharing) -> u8 {
    let piece = |address: usize| address >> bytes.trailing_zeros();
    let bank = |piece: usize| piece & ((PASS_BYTES >> bytes.trailing_zeros()) - 1);
    let mut pieces = [IDLE; WAVE];
    // Most accesses have no conflict, which shows without sorting.
    let (mut of_banks, mut clashes) = ([IDLE; WAVE], false);
    for (own, &address) in pieces.iter_mut().zip(phase).filter(|(_, address)| **address != IDLE) {
        *own = piece(address);
        let before = std::mem::replace(&mut of_banks[bank(*own) % WAVE], *own);
        clashes |= before != IDLE && (before != *own || sharing == Sharing::InTurn);
    }
    if !clashes {
        return phase.iter().any(|&address| address != IDLE).into();
    }
    let mut counts = [0u8; WAVE];
    in_order(&pieces, &mut [0; WAVE], sharing == Sharing::InTurn).iter().for_each(|&own| counts[bank(own)] += 1);
    counts.into_iter().max().unwrap_or(0)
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
        let ways = ways(phase, bytes, sharing);
        counts.lds_passes += u64::from(ways);
        counts.bank_conflicts += u64::from(ways.saturating_sub(1));
        counts.worst_conflict = counts.worst_conflict.max(ways.into());
    }
}
