//! Takes memory from the host in such a way that running out is an error, and not the end of the process.
//!
//! Whatever follows the size of a buffer, a kernel or a launch is allocated here, or announced by [`claim`]. That is
//! not enough by itself. If a history took the very last bytes, the next small allocation would abort, even that of
//! the error's message. So as a thread takes memory it also checks that some `HEADROOM` is left.

use std::cell::Cell;
use std::fmt;

/// What must stay free for the small allocations that cannot report a failure.
const HEADROOM: usize = 8 << 20;
/// How much a thread takes between two checks of the headroom.
const CHECK_INTERVAL: usize = 256 << 10;
/// What a small allocation can cost. Short of address space, glibc maps a page for each.
const SMALLEST_CLAIM: usize = 4096;
/// What must be free before a thread is started. A thread that gets its stack but not its signal stack aborts. Only a
/// request this large shows that there is address space for both, since glibc can serve a smaller one from its heaps.
const THREAD_ROOM: usize = 64 << 20;

thread_local! {
    /// The bytes that this thread has claimed since it last checked the headroom.
    static UNCHECKED: Cell<usize> = const { Cell::new(0) };
}

/// What the host had no memory for. The launch was abandoned, and its message says what to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum OutOfMemory {
    /// What the sanitizer remembers of accesses and hand-offs.
    History,
    /// Registers, LDS or GDS.
    Storage,
    /// A thread for each group of a resident kernel.
    Threads,
    /// The lines of `PRINT`.
    Output,
}

impl fmt::Display for OutOfMemory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (what, advice) = match self {
            OutOfMemory::History => (
                "the sanitizer's history",
                "use smaller buffers, or turn race detection off with `device.set_sanitizer(Sanitizer::OFF)`",
            ),
            OutOfMemory::Storage => ("its registers, LDS and GDS", "use a smaller group, or fewer of those"),
            OutOfMemory::Threads => ("a thread for each resident group", "free some memory, or raise the limit on it"),
            OutOfMemory::Output => ("the lines that it prints", "print less"),
        };
        write!(f, "the host has no memory for {what}; {advice}")
    }
}

impl std::error::Error for OutOfMemory {}

/// Whether an allocation of `bytes` would succeed now. It touches none of them.
fn has_room_for(bytes: usize) -> bool {
    let mut probe = Vec::<u8>::new();
    let has_room = probe.try_reserve_exact(bytes).is_ok();
    // The optimiser would remove an allocation that nothing uses, and take it to succeed.
    std::hint::black_box(&mut probe);
    has_room
}

/// Whether another thread can be started safely.
pub fn has_room_for_thread() -> bool {
    has_room_for(THREAD_ROOM)
}

/// Forgets this thread's earlier claims, so that a small launch never has to show headroom for another's sake.
pub fn start_launch() {
    UNCHECKED.set(0);
}

/// Announces that about `bytes` will be allocated for `purpose`. After a failure it checks on every call, so that a
/// launch that is winding down does not use up the headroom.
pub fn claim(bytes: usize, purpose: OutOfMemory) -> Result<(), OutOfMemory> {
    UNCHECKED.set(UNCHECKED.get().saturating_add(bytes.max(SMALLEST_CLAIM)));
    if UNCHECKED.get() < CHECK_INTERVAL {
        return Ok(());
    }
    if !has_room_for(bytes.saturating_add(HEADROOM)) {
        return Err(purpose);
    }
    UNCHECKED.set(0);
    Ok(())
}

/// Makes sure that `list` can take `additional` more entries without allocating.
#[inline]
pub fn reserve<T>(list: &mut Vec<T>, additional: usize, purpose: OutOfMemory) -> Result<(), OutOfMemory> {
    if additional <= list.capacity() - list.len() {
        return Ok(());
    }
    // A list that grows at least doubles.
    let capacity = list.len().saturating_add(additional).max(2 * list.capacity());
    claim(capacity.saturating_mul(size_of::<T>()), purpose)?;
    list.try_reserve(additional).map_err(|_| purpose)
}

/// Lengthens `list` to `len` entries, each new one being made by `entry`.
pub fn grow<T>(
    list: &mut Vec<T>,
    len: usize,
    entry: impl FnMut() -> T,
    purpose: OutOfMemory,
) -> Result<(), OutOfMemory> {
    reserve(list, len - list.len(), purpose)?;
    list.resize_with(len, entry);
    Ok(())
}

/// A list of `len` entries, each made by `entry`.
pub fn filled<T>(len: usize, entry: impl FnMut() -> T, purpose: OutOfMemory) -> Result<Vec<T>, OutOfMemory> {
    let mut list = Vec::new();
    grow(&mut list, len, entry, purpose)?;
    Ok(list)
}
