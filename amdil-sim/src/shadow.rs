//! What the sanitizer remembers about each element, and the rule by which two accesses race.
//!
//! Two accesses are ordered if one work-item made both, or one wave or group did with its barrier between them, or
//! a grid barrier, a [gate](crate::gates) or a [hand-off](crate::handoff) lies between. Unordered accesses race unless both only read or both
//! are atomic.
//!
//! An element keeps its latest store, and two witnesses of each other kind of access. That is enough. While there has
//! been no race, stores are all ordered, so the latest stands for them all. A load that is ordered after the first
//! witness replaces it, since whatever comes unordered with the old is unordered with the new. Of the other loads,
//! the second witness is one that is farthest from the first: in another group, or else in another wave. So no later
//! access can be ordered with both unless it is with all. The same goes for atomics.
//!
//! Gates and hand-offs can order both witnesses and not a third load, so with them a race can be missed, but none is invented.

use std::sync::{Mutex, PoisonError};

use amdil_core::ir::WAVE_SIZE;

use crate::host_memory::{self, OutOfMemory};

/// What an access does.
#[derive(Clone, Copy, PartialEq)]
pub enum Touch {
    Load,
    Store,
    Atomic,
    /// An ordered load, which races only with a plain store.
    AtomicLoad,
}

/// Who made an access, and when. All zeros stands for none.
#[derive(Clone, Copy, Default)]
pub struct Stamp {
    pub group: u32,
    /// The group's clock, which moves at each barrier and fence.
    pub time: u32,
    /// One more than the access's `id`, above the work-item's place in its group.
    who: u32,
}

const ITEM_BITS: u32 = amdil_core::limits::GROUP_SIZE.ilog2();
const _: () = assert!(amdil_core::limits::LIFTED_STATEMENTS + amdil_core::limits::STATEMENTS < 1 << (32 - ITEM_BITS));

impl Stamp {
    pub fn new(group: u32, time: u32, access: usize) -> Stamp {
        Stamp { group, time, who: (access as u32 + 1) << ITEM_BITS }
    }

    pub fn by(self, item: u16) -> Stamp {
        Stamp { who: self.who | u32::from(item), ..self }
    }

    pub fn at(self, time: u32) -> Stamp {
        Stamp { time, ..self }
    }

    pub fn access(self) -> usize {
        (self.who >> ITEM_BITS) as usize - 1
    }

    pub fn item(self) -> usize {
        self.who as usize % (1 << ITEM_BITS)
    }

    pub fn wave(self) -> usize {
        self.item() / WAVE_SIZE as usize
    }

    /// Whether it is of another group than `other`, and whether of another wave.
    fn distance(self, other: Stamp) -> (bool, bool) {
        (self.group != other.group, self.group != other.group || self.wave() != other.wave())
    }

    fn is_some(self) -> bool {
        self.who != 0
    }

    /// Whether this is an access that no barrier orders before `now`.
    fn is_beside(self, now: Stamp, since: &Barriers) -> bool {
        let is_unordered = match self.group == now.group {
            true => {
                let is_before_wave_barrier = || self.wave() == now.wave() && self.time < since.waves[self.wave()];
                self.time >= since.group && self.item() != now.item() && !is_before_wave_barrier()
            }
            false => self.time >= since.grid,
        };
        self.is_some() && is_unordered
    }
}

/// The times of a group's last barrier and last grid barrier, and of each wave's last barrier.
#[derive(Clone, Copy, Default)]
pub struct Barriers {
    pub group: u32,
    pub grid: u32,
    pub waves: [u32; (amdil_core::limits::GROUP_SIZE / WAVE_SIZE) as usize],
}

/// A stamp for each element, with no memory until one is set.
#[derive(Default)]
struct Layer(Vec<Stamp>);

impl Layer {
    fn get(&self, element: usize) -> Stamp {
        self.0.get(element).copied().unwrap_or_default()
    }

    #[inline(always)]
    fn set(&mut self, element: usize, len: usize, stamp: Stamp) -> Result<(), OutOfMemory> {
        if self.0.is_empty() {
            self.allocate(len)?;
        }
        self.0[element] = stamp;
        Ok(())
    }

    #[cold]
    fn allocate(&mut self, len: usize) -> Result<(), OutOfMemory> {
        host_memory::grow(&mut self.0, len, Stamp::default, OutOfMemory::History)
    }
}

/// The history of a run of elements.
#[derive(Default)]
pub struct Shadow {
    len: usize,
    store: Layer,
    loads: [Layer; 2],
    atomics: [Layer; 2],
    atomic_loads: [Layer; 2],
}

impl Shadow {
    pub fn new(len: usize) -> Shadow {
        Shadow { len, ..Shadow::default() }
    }

    pub fn clear(&mut self) {
        let witnesses = [&mut self.loads, &mut self.atomics, &mut self.atomic_loads].into_iter().flatten();
        witnesses.chain([&mut self.store]).for_each(|layer| layer.0.clear());
    }

    /// Makes `stamp` the element's latest store, when nothing has touched it since that began.
    pub fn restamp_store(&mut self, element: usize, stamp: Stamp) -> Result<(), OutOfMemory> {
        self.store.set(element, self.len, stamp)
    }

    /// Records an access, unless it races with an earlier one, which it then returns.
    #[inline(always)]
    pub fn record(
        &mut self,
        element: usize,
        touch: Touch,
        now: Stamp,
        since: &Barriers,
        is_handed: &dyn Fn(Stamp, Stamp) -> bool,
    ) -> Result<Option<Stamp>, OutOfMemory> {
        let rival = |layer: &Layer| {
            Some(layer.get(element)).filter(|stamp| stamp.is_beside(now, since) && !is_handed(*stamp, now))
        };
        let among = |[first, second]: &[Layer; 2], conflicts: bool| {
            if conflicts { rival(first).or_else(|| rival(second)) } else { None }
        };
        let earlier = rival(&self.store)
            .or_else(|| among(&self.atomics, matches!(touch, Touch::Load | Touch::Store)))
            .or_else(|| among(&self.loads, matches!(touch, Touch::Atomic | Touch::Store)))
            .or_else(|| among(&self.atomic_loads, touch == Touch::Store));
        let [first, second] = match touch {
            _ if earlier.is_some() => return Ok(earlier),
            Touch::Load => &mut self.loads,
            Touch::Atomic => &mut self.atomics,
            Touch::AtomicLoad => &mut self.atomic_loads,
            Touch::Store => {
                self.store.set(element, self.len, now)?;
                return Ok(None);
            }
        };
        let (one, two) = (first.get(element), second.get(element));
        if !one.is_beside(now, since) || is_handed(one, now) {
            first.set(element, self.len, now)?;
        } else if !two.is_beside(now, since) || (two.group == one.group && two.distance(one) <= now.distance(one)) {
            second.set(element, self.len, now)?;
        }
        Ok(None)
    }
}

/// Elements in a page of a buffer's history.
pub const PAGE: usize = 1024;

/// The history of a buffer, which all groups share. Only pages that are touched take memory.
pub struct Pages(Vec<Mutex<Option<Box<Shadow>>>>);

impl Pages {
    pub fn new(len: usize) -> Result<Pages, OutOfMemory> {
        host_memory::filled(len.div_ceil(PAGE), Mutex::default, OutOfMemory::History).map(Pages)
    }

    /// Has `work` done on a page, unless that is past the end.
    #[inline(always)]
    pub fn on_page<T>(
        &self,
        page: usize,
        work: impl FnOnce(&mut Shadow) -> Result<Option<T>, OutOfMemory>,
    ) -> Result<Option<T>, OutOfMemory> {
        let Some(page) = self.0.get(page) else { return Ok(None) };
        let mut shadow = page.lock().unwrap_or_else(PoisonError::into_inner);
        if shadow.is_none() {
            host_memory::claim(size_of::<Shadow>(), OutOfMemory::History)?;
        }
        work(shadow.get_or_insert_with(|| Box::new(Shadow::new(PAGE))))
    }

    /// Records a store that races with any other to its element, and returns that one if there is one.
    pub fn store_once(&self, element: usize, stamp: Stamp) -> Result<Option<Stamp>, OutOfMemory> {
        self.on_page(element / PAGE, |shadow| {
            let earlier = shadow.store.get(element % PAGE);
            shadow.store.set(element % PAGE, PAGE, stamp)?;
            Ok(earlier.is_some().then_some(earlier))
        })
    }
}
