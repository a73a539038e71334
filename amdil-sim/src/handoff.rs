//! The order that fences and atomics make between work-items.
//!
//! A `FENCE` and then an atomic release what the work-item has done and seen, at that atomic's element. An atomic
//! there and then a `FENCE` acquire every release so far. An element's releases are a list that only grows, so what
//! a work-item knows is a length for each list, however many groups took part.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::shadow::Stamp;

/// An element that atomics touch: its slot, and its place there.
type Channel = (usize, usize);

/// The most channels that a work-item keeps track of. Each fence and atomic takes time in proportion.
const CHANNELS: usize = 128;

/// How many of each channel's releases are known.
#[derive(Clone, Default)]
struct Knowledge {
    counts: BTreeMap<Channel, usize>,
    /// Whether there were too many channels, so that it is taken to know of every release.
    is_boundless: bool,
}

impl Knowledge {
    fn learn(&mut self, other: &Knowledge) {
        for (&channel, &count) in other.counts.iter().take_while(|_| !self.is_boundless) {
            self.counts.entry(channel).and_modify(|own| *own = count.max(*own)).or_insert(count);
        }
        if self.is_boundless || other.is_boundless || self.counts.len() > CHANNELS {
            *self = Knowledge { counts: BTreeMap::new(), is_boundless: true };
        }
    }
}

/// It covers what its group did before `barrier`, and what `item` did before `fence`.
#[derive(Clone, Copy, PartialEq)]
struct Release {
    barrier: u32,
    item: u16,
    fence: u32,
}

#[derive(Default)]
pub struct Releases {
    count: usize,
    /// Each with its position in the list.
    by_group: HashMap<u32, Vec<(usize, Release)>>,
    /// What the releasers knew.
    inherited: Knowledge,
}

/// The releases of a whole launch.
#[derive(Default)]
pub struct Channels(Mutex<HashMap<Channel, Releases>>);

#[derive(Default)]
struct Item {
    /// What its atomics have found, which its next fence makes known.
    seen: Knowledge,
    known: Knowledge,
    /// What its last fence lets its atomics release.
    offered: Option<(Release, Knowledge)>,
}

/// What the work-items of one group know.
#[derive(Default)]
pub struct Handoffs {
    shared: Knowledge,
    items: HashMap<u16, Item>,
}

impl Channels {
    /// Held round an atomic, so that the lists are in the order in which memory changed.
    pub fn lock(&self) -> MutexGuard<'_, HashMap<Channel, Releases>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Handoffs {
    pub fn fence(&mut self, item: u16, barrier: u32, fence: u32) {
        let own = self.items.entry(item).or_default();
        own.known.learn(&std::mem::take(&mut own.seen));
        let mut known = self.shared.clone();
        known.learn(&own.known);
        own.offered = Some((Release { barrier, item, fence }, known));
    }

    pub fn atomic(&mut self, channels: &mut HashMap<Channel, Releases>, channel: Channel, group: u32, item: u16) {
        if let Some((release, known)) = self.items.get(&item).and_then(|own| own.offered.as_ref()) {
            let releases = channels.entry(channel).or_default();
            let own = releases.by_group.entry(group).or_default();
            // A loop that polls would repeat its release without end.
            if own.last().is_none_or(|(_, last)| last != release) {
                own.push((releases.count, *release));
                releases.count += 1;
                releases.inherited.learn(known);
            }
        }
        if let Some(releases) = channels.get(&channel) {
            let seen = &mut self.items.entry(item).or_default().seen;
            if seen.counts.insert(channel, releases.count) != Some(releases.count) {
                seen.learn(&releases.inherited);
            }
        }
    }

    pub fn pass_barrier(&mut self) {
        self.items.values_mut().for_each(|item| self.shared.learn(&std::mem::take(&mut item.known)));
    }

    /// Whether `item` has acquired a release that covers `earlier`.
    pub fn orders(&self, channels: &Channels, earlier: Stamp, item: u16) -> bool {
        let covers = |release: &Release| {
            earlier.time < if earlier.item() == release.item.into() { release.fence } else { release.barrier }
        };
        let sources = || self.items.get(&item).map(|own| &own.known).into_iter().chain([&self.shared]);
        if sources().any(|known| known.is_boundless) {
            return true;
        }
        let (known, channels) = (sources().flat_map(|known| &known.counts), channels.lock());
        known.filter_map(|(channel, count)| Some((channels.get(channel)?.by_group.get(&earlier.group)?, *count))).any(
            |(releases, count)| releases.iter().rev().any(|(position, release)| *position < count && covers(release)),
        )
    }
}
