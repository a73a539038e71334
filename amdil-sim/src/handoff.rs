//! The order that fences and atomics make between work-items.
//!
//! A *flag* is an element that atomics or ordered accesses touch. A `FENCE` and then an atomic *release* at that flag
//! what the work-item has done and seen. An atomic there and then a `FENCE` *acquire* every release so far. An
//! access with `.release` or `.acquire` does the same by itself, for its own flag alone. A flag
//! numbers its releases in order, so the [`Knowledge`] of a work-item is one count for each flag, however many groups
//! took part. An earlier access is ordered before a work-item if a release that it knows of *covers* that access.
//!
//! A loop can release without end, so three limits keep the memory in proportion to the number of work-items. Each
//! only adds order. So past a limit a race can be missed, but none is invented.
//!
//! - A flag keeps [`KEPT_RELEASES`] of each work-item, and merges older ones.
//! - A work-item that has released at [`FLAGS`] flags goes on at [`EVERY_FLAG`], which every atomic reads.
//! - A work-item that knows of more than [`FLAGS`] flags is taken to know of every release.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, VecDeque};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::host_memory::{self, OutOfMemory};
use crate::shadow::Stamp;
use crate::waves::WAVE;

/// An element that atomics touch.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Flag {
    pub slot: usize,
    /// Its first byte.
    pub place: usize,
    /// For LDS, the number of the group that has it.
    pub group: u32,
}

/// The most flags that a work-item keeps track of. Each fence and atomic takes time in proportion.
const FLAGS: usize = 128;
/// Stands for all flags at once. No slot has its number.
const EVERY_FLAG: Flag = Flag { slot: usize::MAX, place: 0, group: 0 };
/// How many releases of one work-item a flag tells apart.
const KEPT_RELEASES: usize = 16;

/// Which releases are known.
#[derive(Default)]
struct Knowledge {
    /// For each flag, in order, how many of its first releases.
    counts: Vec<(Flag, u64)>,
    /// Whether there were too many flags, so that it is taken to know of every release.
    is_boundless: bool,
}

impl Knowledge {
    fn clear(&mut self) {
        self.counts.clear();
        self.is_boundless = false;
    }

    fn become_boundless(&mut self) {
        self.counts.clear();
        self.is_boundless = true;
    }

    /// Learns of the first `count` releases at `flag`. Returns whether any of them is new.
    fn learn_count(&mut self, flag: Flag, count: u64) -> Result<bool, OutOfMemory> {
        if self.is_boundless {
            return Ok(false);
        }
        match self.counts.binary_search_by_key(&flag, |&(flag, _)| flag) {
            Ok(index) if self.counts[index].1 >= count => return Ok(false),
            Ok(index) => self.counts[index].1 = count,
            Err(_) if self.counts.len() == FLAGS => self.become_boundless(),
            Err(index) => {
                host_memory::reserve(&mut self.counts, 1, OutOfMemory::History)?;
                self.counts.insert(index, (flag, count));
            }
        }
        Ok(true)
    }

    fn learn(&mut self, other: &Knowledge) -> Result<(), OutOfMemory> {
        if other.is_boundless {
            self.become_boundless();
        }
        // Both lists are in order, and mostly have the same flags, so one walk saves a search for each.
        let mut index = 0;
        for &(flag, count) in &other.counts {
            while self.counts.get(index).is_some_and(|&(own_flag, _)| own_flag < flag) {
                index += 1;
            }
            match self.counts.get_mut(index) {
                Some((own_flag, own_count)) if *own_flag == flag => *own_count = count.max(*own_count),
                _ => _ = self.learn_count(flag, count)?,
            }
        }
        Ok(())
    }
}

/// What a release covers: all that its group did before `barrier`, its wave before `wave_barrier`, and its work-item
/// before `fence`. These are times on the group's clock.
#[derive(Clone, Copy, PartialEq)]
pub struct Coverage {
    pub barrier: u32,
    pub wave_barrier: u32,
    pub fence: u32,
}

struct Release {
    /// How many releases its flag had before it.
    number: u64,
    coverage: Coverage,
}

/// A work-item of the launch: its group's number, and its place in the group.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct WorkItem {
    pub group: u32,
    pub item: u16,
}

/// The releases at one flag.
#[derive(Default)]
pub struct Releases {
    count: u64,
    /// The latest of each work-item, oldest first. Each covers at least what the one before it does.
    latest: BTreeMap<WorkItem, VecDeque<Release>>,
    /// What the releasers knew.
    inherited: Knowledge,
}

impl Releases {
    /// Adds a release by a work-item that knows `known`. Returns whether it is that work-item's first here.
    fn add(&mut self, by: WorkItem, coverage: Coverage, known: &[&Knowledge]) -> Result<bool, OutOfMemory> {
        let own = entry(&mut self.latest, by)?;
        let is_first = own.is_empty();
        if own.back().is_some_and(|last| last.coverage.fence >= coverage.fence) {
            // It has not fenced since its last release here.
            return Ok(false);
        }
        if own.len() == KEPT_RELEASES {
            // Whoever knew of only the oldest now gains what the next one covers.
            own[1].number = own[0].number;
            own.pop_front();
        } else if own.len() == own.capacity() {
            host_memory::claim(KEPT_RELEASES * size_of::<Release>(), OutOfMemory::History)?;
        }
        own.push_back(Release { number: self.count, coverage });
        self.count += 1;
        known.iter().try_for_each(|known| self.inherited.learn(known))?;
        Ok(is_first)
    }

    /// Whether one of the first `count` releases covers `access`.
    fn cover(&self, access: Stamp, count: u64) -> bool {
        let group = access.group;
        for (by, releases) in self.latest.range(WorkItem { group, item: 0 }..=WorkItem { group, item: u16::MAX }) {
            let Some(Release { coverage, .. }) = releases.iter().rfind(|release| release.number < count) else {
                continue;
            };
            let is_own = usize::from(by.item) == access.item();
            let end = match usize::from(by.item) / WAVE == access.wave() {
                _ if is_own => coverage.fence,
                true => coverage.wave_barrier.max(coverage.barrier),
                false => coverage.barrier,
            };
            if access.time < end {
                return true;
            }
        }
        false
    }
}

/// The value at `key`, which is made if there is none. A B-tree grows by small nodes, so a claim is enough for it.
fn entry<K: Ord, V: Default>(map: &mut BTreeMap<K, V>, key: K) -> Result<&mut V, OutOfMemory> {
    match map.entry(key) {
        Entry::Occupied(entry) => Ok(entry.into_mut()),
        Entry::Vacant(entry) => {
            host_memory::claim(size_of::<(K, V)>(), OutOfMemory::History)?;
            Ok(entry.insert(V::default()))
        }
    }
}

/// The releases of a whole launch.
#[derive(Default)]
pub struct Flags(Mutex<BTreeMap<Flag, Releases>>);

impl Flags {
    /// Held round an atomic, so that releases are numbered in the order in which memory changed.
    pub fn lock(&self) -> MutexGuard<'_, BTreeMap<Flag, Releases>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// What one work-item knows.
#[derive(Default)]
struct Item {
    /// What its atomics have found, which its next fence acquires.
    seen: Knowledge,
    /// What it has acquired since the last barrier.
    known: Knowledge,
    /// What its atomics release, once it has fenced: its own past, and what it knew at that fence.
    coverage: Option<Coverage>,
    offered: Knowledge,
    /// How many flags it has released at.
    flags_used: usize,
}

/// What the work-items of one group know.
#[derive(Default)]
pub struct Handoffs {
    /// What barriers have made known to them all.
    shared: Knowledge,
    /// By place in the group, up to the last that has made a fence or an atomic.
    items: Vec<Item>,
}

impl Handoffs {
    fn include(&mut self, item: u16) -> Result<(), OutOfMemory> {
        if usize::from(item) < self.items.len() {
            return Ok(());
        }
        host_memory::grow(&mut self.items, usize::from(item) + 1, Item::default, OutOfMemory::History)
    }

    /// Acquires what `item` has seen, and sets what its atomics release from now on.
    pub fn fence(&mut self, item: u16, coverage: Coverage) -> Result<(), OutOfMemory> {
        self.include(item)?;
        let own = &mut self.items[usize::from(item)];
        own.known.learn(&own.seen)?;
        own.seen.clear();
        own.coverage = Some(coverage);
        // Knowledge only grows, so what it offered before can stay.
        own.offered.learn(&self.shared)?;
        own.offered.learn(&own.known)
    }

    /// Releases at `flag`. An access that does not release by itself, with its `own_coverage`, may follow a fence.
    pub fn release(
        &mut self,
        flags: &mut BTreeMap<Flag, Releases>,
        flag: Flag,
        by: WorkItem,
        own_coverage: Option<Coverage>,
    ) -> Result<(), OutOfMemory> {
        self.include(by.item)?;
        let own = &mut self.items[usize::from(by.item)];
        let Some(coverage) = own_coverage.or(own.coverage) else { return Ok(()) };
        let known: &[_] = if own_coverage.is_some() { &[&self.shared, &own.known] } else { &[&own.offered] };
        let target = if own.flags_used < FLAGS { flag } else { EVERY_FLAG };
        let is_first = entry(flags, target)?.add(by, coverage, known)?;
        own.flags_used += usize::from(is_first);
        Ok(())
    }

    /// Sees the releases at `flag`. Unless it `acquires` them at once, its next fence does.
    pub fn see(
        &mut self,
        flags: &BTreeMap<Flag, Releases>,
        flag: Flag,
        item: u16,
        acquires: bool,
    ) -> Result<(), OutOfMemory> {
        self.include(item)?;
        let own = &mut self.items[usize::from(item)];
        let knowledge = if acquires { &mut own.known } else { &mut own.seen };
        for source in [flag, EVERY_FLAG] {
            if let Some(releases) = flags.get(&source)
                && knowledge.learn_count(source, releases.count)?
            {
                knowledge.learn(&releases.inherited)?;
            }
        }
        Ok(())
    }

    /// Makes what any work-item of `wave` has acquired known to all of it.
    pub fn pass_wave_barrier(&mut self, wave: usize) -> Result<(), OutOfMemory> {
        let mut together = Knowledge::default();
        for item in self.items.iter().skip(wave * WAVE).take(WAVE) {
            together.learn(&item.known)?;
        }
        if together.counts.is_empty() && !together.is_boundless {
            return Ok(());
        }
        self.include(((wave + 1) * WAVE - 1) as u16)?;
        self.items[wave * WAVE..][..WAVE].iter_mut().try_for_each(|item| item.known.learn(&together))
    }

    /// Makes what any work-item of `wave` has acquired known to the whole group.
    pub fn share(&mut self, wave: usize) -> Result<(), OutOfMemory> {
        self.items.iter().skip(wave * WAVE).take(WAVE).try_for_each(|item| self.shared.learn(&item.known))
    }

    /// Makes what any work-item has acquired known to them all.
    pub fn pass_barrier(&mut self) -> Result<(), OutOfMemory> {
        for item in &mut self.items {
            self.shared.learn(&item.known)?;
            item.known.clear();
        }
        Ok(())
    }

    /// Whether `item` has acquired a release that covers `earlier`.
    pub fn orders(&self, flags: &Flags, earlier: Stamp, item: u16) -> bool {
        let knows_of_cover = |knowledge: &Knowledge| {
            let covers = |flags: MutexGuard<BTreeMap<Flag, Releases>>| {
                knowledge.counts.iter().any(|(flag, count)| flags[flag].cover(earlier, *count))
            };
            knowledge.is_boundless || (!knowledge.counts.is_empty() && covers(flags.lock()))
        };
        let own = self.items.get(usize::from(item));
        own.is_some_and(|own| knows_of_cover(&own.known)) || knows_of_cover(&self.shared)
    }
}
