//! Handing a launch to a driver.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use amdil_core::ir::SlotId;

use super::allocation::{Allocation, memory};
use super::binding::{Binding, Given};
use super::kernels::Built;
use super::packing::BLOCK_BYTES;
use super::queue::Queued;
use super::{Bound, Driver, DriverQueue, Grid, Residency};
use crate::argument::{Argument, Region, Storage};
use crate::error::Result;
use crate::kernel::Kernel;
use crate::queue::Launch;
use crate::signal::Ticket;
use crate::timing::Clock;

/// Timed launches whose stopwatches are kept before they are added up.
const STOPWATCHES_KEPT: usize = 4096;

/// A launch with all the memory that it needs.
pub(super) struct Prepared<'a, 'l, D: Driver> {
    pub built: &'l Arc<Built<D>>,
    binding: Binding<'a, 'l>,
    /// The memory of each of its slots of GDS.
    pub gds: Vec<(SlotId, Arc<Storage>)>,
    log: Option<D::Memory>,
}

impl<D: Driver> Prepared<'_, '_, D> {
    pub fn is_empty(&self) -> bool {
        self.binding.range.contains(&0)
    }

    fn gds_of(&self, slot: SlotId) -> &D::Memory {
        let (_, storage) = self.gds.iter().find(|(own, _)| *own == slot).expect("each slot has its memory");
        &Allocation::<D>::of(storage).memory
    }
}

impl<D: Driver> DriverQueue<D> {
    /// Builds `kernel` if need be, and settles its range. It has no GDS and no log yet.
    #[inline(always)]
    pub(super) fn prepare<'a, 'l>(
        &'l self,
        kernel: &Kernel,
        launch: Launch<'a, 'l>,
        clock: &Clock,
    ) -> Result<Prepared<'a, 'l, D>> {
        let built = self.family.kernels.get(self.driver()?, kernel, clock)?;
        let binding = Binding::new(launch, built.lowered.program.group, || self.residency(built))?;
        Ok(Prepared { built, binding, gds: Vec::new(), log: None })
    }

    fn residency(&self, built: &Built<D>) -> Result<Residency> {
        let size = built.lowered.program.group_size();
        let guess = || Residency::guess(self.family.hardware.identity().kind, &self.family.limits, size);
        Ok(self.driver.residency(&built.function).unwrap_or_else(guess))
    }

    /// The GDS for a launch of `built`. The launches of one queue share it, as they are in order.
    pub(super) fn shared_gds(&self, queued: &mut Queued<D>, built: &Built<D>) -> Result<Vec<(SlotId, Arc<Storage>)>> {
        let mut gds = Vec::new();
        for &(slot, bytes) in &built.gds {
            let storage = match queued.gds.entry((built.id, slot)) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => new.insert(self.storage(self.driver.allocate(bytes)?, bytes)),
            };
            gds.push((slot, storage.clone()));
        }
        Ok(gds)
    }

    /// The same for a launch in a graph of the program's, which may run beside this queue.
    fn own_gds(&self, built: &Built<D>) -> Result<Vec<(SlotId, Arc<Storage>)>> {
        let allocate = |(slot, bytes)| Ok((slot, self.storage(self.driver.allocate(bytes)?, bytes)));
        built.gds.iter().copied().map(allocate).collect()
    }

    /// Launches the [short way](super::packing) if it can.
    #[inline(always)]
    pub(super) fn queue_launch(&self, kernel: &Kernel, launch: Launch, clock: &Clock) -> Result<Ticket> {
        let built = self.family.kernels.get(self.driver()?, kernel, clock)?;
        let (Some(packing), Some(range), false) = (&built.packing, launch.range, clock.is_running()) else {
            return self.queue_any_launch(kernel, launch, clock);
        };
        let grid = Grid::covering(range, &built.lowered.program);
        if !(0..3).all(|axis| (1..=self.driver.most_groups()[axis]).contains(&grid.groups[axis])) {
            return self.queue_any_launch(kernel, launch, clock);
        }
        let mut block = [0; BLOCK_BYTES];
        packing.fill::<D>(&mut block, launch.arguments, range, (&self.family.record.words, built.id));

        let mut turn = self.turn()?;
        let touches = turn.touches(launch.arguments.iter().filter_map(Argument::touched))?;
        turn.run(&touches, |queued| {
            queued.counts.fallible += u64::from(built.lowered.can_fault());
            self.driver.launch_block(&built.function, grid, &mut block[..packing.bytes])
        })?;
        Ok(turn.ticket())
    }

    #[inline(never)]
    fn queue_any_launch(&self, kernel: &Kernel, launch: Launch, clock: &Clock) -> Result<Ticket> {
        let mut prepared = self.prepare(kernel, launch, clock)?;
        if prepared.is_empty() {
            return Ok(self.turn()?.ticket());
        }
        if prepared.built.lowered.prints() {
            prepared.log = Some(self.new_log()?);
        }

        let mut turn = self.turn()?;
        if !prepared.built.gds.is_empty() {
            prepared.gds = match turn.is_captured {
                true => self.own_gds(prepared.built)?,
                false => self.shared_gds(&mut turn.queued, prepared.built)?,
            };
        }
        let gds = prepared.gds.iter().map(|(_, storage)| (Region::whole(storage), true));
        let touches = turn.touches(launch.arguments.iter().filter_map(Argument::touched).chain(gds))?;
        let is_timed = clock.is_running() && !turn.is_captured;
        turn.run(&touches, |queued| {
            queued.counts.fallible += u64::from(prepared.built.lowered.can_fault());
            if is_timed {
                self.start_timed(&prepared, queued, clock)
            } else {
                self.start(&self.driver, &prepared, None)
            }
        })?;
        if let Some(log) = prepared.log {
            self.logs.add(turn.queued.counts.commands, prepared.built.clone(), log);
        }
        Ok(turn.ticket())
    }

    fn start_timed(&self, prepared: &Prepared<D>, queued: &mut Queued<D>, clock: &Clock) -> Result<()> {
        let driver = &*self.driver;
        if !driver.has_clock() {
            driver.finish()?;
            let run = || self.start(driver, prepared, None).and_then(|()| driver.finish());
            return clock.charge(|timing| &mut timing.kernel, run);
        }
        self.start(driver, prepared, Some(&mut queued.stopwatches))?;
        if queued.stopwatches.len() >= STOPWATCHES_KEPT {
            self.charge(std::mem::take(&mut queued.stopwatches), clock)?;
        }
        Ok(())
    }

    pub(super) fn charge(&self, stopwatches: Vec<D::Stopwatch>, clock: &Clock) -> Result<()> {
        for stopwatch in stopwatches {
            clock.add(|timing| &mut timing.kernel, self.driver.elapsed(stopwatch)?);
        }
        Ok(())
    }

    /// Hands a launch to `driver`, in as many parts as that needs. It is timed if there are `stopwatches` to add to.
    pub(super) fn start(
        &self,
        driver: &D,
        prepared: &Prepared<D>,
        mut stopwatches: Option<&mut Vec<D::Stopwatch>>,
    ) -> Result<()> {
        for (slot, _) in &prepared.gds {
            driver.zero(prepared.gds_of(*slot))?;
        }
        let Built { lowered, sources, id, function, .. } = &**prepared.built;
        let whole = Grid::covering(prepared.binding.range, &lowered.program);
        let launch_part = |(first_group, groups)| {
            let mut binding = prepared.binding;
            binding.first_group = first_group;
            let arguments = binding.given(sources, *id).map(|given| match given {
                Given::Buffer(region) => Bound::Memory(memory::<D>(region)),
                Given::Map(view, rows) => Bound::Map(memory::<D>(view.region().expect("a view has one")), view, rows),
                Given::FaultRecord => Bound::Memory(&self.family.record.words),
                Given::Log => Bound::Memory(prepared.log.as_ref().expect("a kernel that prints has a log")),
                Given::Zeroed(slot) => Bound::Memory(prepared.gds_of(slot)),
                Given::Value(value) => Bound::Value(value),
            });
            let grid = Grid { groups, ..whole };
            let stopwatch = driver.launch(function, grid, arguments, stopwatches.is_some())?;
            if let Some(stopwatches) = &mut stopwatches {
                stopwatches.extend(stopwatch);
            }
            Ok(())
        };
        parts(whole.groups, driver.most_groups()).try_for_each(launch_part)
    }
}

/// The first group and the number of groups of each box in which `all` groups are launched, x fastest.
fn parts(all: [u32; 3], most: [u32; 3]) -> impl Iterator<Item = ([u32; 3], [u32; 3])> {
    let after = move |&first: &[u32; 3]| {
        let axis = (0..3).find(|&axis| all[axis] - first[axis] > most[axis])?;
        let mut next = first;
        next[..axis].fill(0);
        next[axis] += most[axis];
        Some(next)
    };
    let with_size = move |first: [u32; 3]| (first, [0, 1, 2].map(|axis| most[axis].min(all[axis] - first[axis])));
    std::iter::successors(Some([0; 3]), after).map(with_size)
}

#[cfg(test)]
mod tests {
    use super::parts;

    #[test]
    fn the_parts_of_a_launch_hold_each_group_once() {
        let found: Vec<_> = parts([3, 5, 1], [2, 4, 4]).collect();
        let expected = [([0, 0, 0], [2, 4, 1]), ([2, 0, 0], [1, 4, 1]), ([0, 4, 0], [2, 1, 1]), ([2, 4, 0], [1, 1, 1])];
        assert_eq!(found, expected);
        assert_eq!(parts([4, 4, 4], [4; 3]).count(), 1);
        let sizes: Vec<_> = parts([u32::MAX, 1, 1], [i32::MAX as u32; 3]).map(|(_, groups)| groups[0]).collect();
        assert_eq!(sizes, [i32::MAX as u32, i32::MAX as u32, 1]);
    }
}
