//! Recorded commands as one graph of the driver's, where it has such a thing.

use std::collections::HashSet;
use std::sync::Arc;

use super::allocation::memory;
use super::filling::fill;
use super::{Driver, DriverQueue};
use crate::argument::Region;
use crate::command::{Command, KeptRegion};
use crate::error::Result;
use crate::queue::{Launch, Queue, run_each};
use crate::signal::Ticket;
use crate::sync::lock;
use crate::timing::Clock;

pub(super) struct DriverGraph<D: Driver> {
    graph: D::Graph,
    /// Each run of bytes that it works on, its GDS included, and whether it writes them.
    touched: Vec<(KeptRegion, bool)>,
    can_fault: bool,
}

impl<D: Driver> DriverQueue<D> {
    /// `None` if the commands must be queued one by one.
    pub(super) fn make_graph(&self, commands: &[Command], clock: &Clock) -> Result<Option<DriverGraph<D>>> {
        let launches = commands.iter().filter_map(|command| match command {
            Command::Launch(launch) => Some(launch),
            Command::Copy { .. } | Command::Fill { .. } => None,
        });
        let mut touched: Vec<_> = commands.iter().flat_map(Command::touched).collect();
        touched.iter().try_for_each(|&(region, _)| self.require_in_order(region))?;
        let mut can_fault = false;
        let mut gds = Vec::new();
        for launch in launches {
            let built = self.family.kernels.get(self.driver()?, &launch.kernel, clock)?;
            // Each launch of such a kernel needs a log of its own.
            if built.lowered.prints() {
                return Ok(None);
            }
            can_fault |= built.lowered.can_fault();
            let own = self.shared_gds(&mut lock(&self.queued), built)?;
            gds.extend(own.into_iter().map(|(_, storage)| storage));
        }
        touched.extend(gds.iter().map(|storage| (Region::whole(storage), true)));
        let mut seen = HashSet::new();
        touched.retain(|&(region, is_write)| {
            seen.insert((Arc::as_ptr(region.storage), region.start, region.len, is_write))
        });
        let touched = touched.into_iter().map(|(region, is_write)| (KeptRegion::of(region), is_write)).collect();
        let add_all = |recorder: &D| commands.iter().try_for_each(|command| self.add(recorder, command, clock));
        Ok(self.driver()?.record(add_all)?.map(|graph| DriverGraph { graph, touched, can_fault }))
    }

    fn add(&self, recorder: &D, command: &Command, clock: &Clock) -> Result<()> {
        match command {
            Command::Launch(kept) => {
                let arguments = kept.arguments();
                let mut prepared =
                    self.prepare(&kept.kernel, Launch { range: kept.range, arguments: &arguments }, clock)?;
                prepared.gds = self.shared_gds(&mut lock(&self.queued), prepared.built)?;
                if prepared.is_empty() { Ok(()) } else { self.start(recorder, &prepared, None) }
            }
            Command::Copy { from, to } => {
                let (from, to) = (from.region(), to.region());
                recorder.copy((memory::<D>(from), from.start), (memory::<D>(to), to.start), to.len)
            }
            Command::Fill { pattern, to } => {
                let to = to.region();
                fill(recorder, memory::<D>(to), to.start, to.len, pattern)
            }
        }
    }

    pub(super) fn queue_replay(
        &self,
        commands: &[Command],
        graph: Option<&DriverGraph<D>>,
        clock: &Clock,
    ) -> Result<Ticket> {
        let driver = self.driver()?;
        let mut turn = self.turn()?;
        // Only a launch can be timed, or be captured again.
        let Some(graph) = graph.filter(|_| !clock.is_running() && !turn.is_captured) else {
            drop(turn);
            run_each(self, commands, clock)?;
            return self.mark();
        };
        let touches = turn.touches(graph.touched.iter().map(|(kept, is_write)| (kept.region(), *is_write)))?;
        turn.run(&touches, |queued| {
            queued.counts.fallible += u64::from(graph.can_fault);
            driver.replay(&graph.graph)
        })?;
        Ok(turn.ticket())
    }
}
