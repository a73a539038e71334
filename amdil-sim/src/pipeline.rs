//! Runs the instructions of a pipeline, a wave at a time.
//!
//! A copy or a product does all its work at once, and the sanitizer sees to it that nobody can tell.

use amdil_core::fault::{FaultKind, Location};
use amdil_core::ir::{Access, Lanes, Origin, Pipeline, TEAM_WAVES};

use crate::access::NOWHERE;
use crate::gates::{OutOfTurn, times};
use crate::group::Group;
use crate::registers::Active;
use crate::shadow::Stamp;
use crate::tile_history::Reader;
use crate::waves::{WAVE, are_whole_waves};

/// A wave's wait until a gate has opened so many times.
#[derive(Clone, Copy)]
pub struct GateWait {
    gate: usize,
    openings: u32,
    /// The wave's first work-item, and its access to the gate.
    item: u16,
    access: usize,
    origin: Origin,
}

impl Group<'_> {
    /// Runs `step`, and gives the wait that must follow it, if any must. Then `active` is one wave.
    pub fn pipeline(&mut self, step: &Pipeline, active: &Active) -> Option<GateWait> {
        if !are_whole_waves(active) {
            self.fail(active[0], || FaultKind::CheckerBug("only some of a wave reached this".into()));
            return None;
        }
        self.note_work();
        let mut wait = None;
        for wave in active.chunks(WAVE) {
            match step {
                Pipeline::Arrive { gate } => {
                    let number = self.gate(gate, wave);
                    self.arrive(number, gate.id, wave);
                }
                Pipeline::Await { gate, openings } => wait = Some(self.start_wait(gate, *openings, wave)),
                Pipeline::TeamBarrier => wait = Some(self.come_to_team_barrier(wave)),
                Pipeline::Load { copy, gate } => self.load_tile(copy, gate, wave),
                Pipeline::Store { copy } => self.store_tile(copy, wave),
                Pipeline::StoreWait(left) => self.end_readings(Reader::Store, *left, wave),
                Pipeline::Product(product) => self.product(product, wave),
                Pipeline::ProductWait(left) => self.end_readings(Reader::Product, *left, wave),
                Pipeline::Registers(_) => {}
                Pipeline::Reset { .. } => {
                    unreachable!("only lowering makes it")
                }
            }
        }
        let over = wait.take_if(|wait| self.is_over(wait));
        over.into_iter().for_each(|wait| self.end_wait(wait));
        wait
    }

    /// The number of the tile or gate that `wave` names by `access`. It is 0 if that is out of range, which is a fault.
    pub fn number(&mut self, access: &Access, wave: &Active) -> usize {
        self.locate(access, wave);
        let (place, layout) = (self.places[0], self.launch.layouts[access.slot.0]);
        if self.places[..WAVE].iter().any(|&other| other != place) {
            self.fail(wave[0], || FaultKind::CheckerBug("a wave does not agree on this".into()));
        }
        if place == NOWHERE { 0 } else { (place - layout.first_place) / layout.step }
    }

    pub fn gate(&mut self, access: &Access, wave: &Active) -> usize {
        let number = self.number(access, wave);
        self.gates.find(access.slot, number as u64)
    }

    /// What `wave` holds in the lane of `lanes` at `position`, on which it agrees.
    pub fn shared_word(&self, lanes: Lanes, position: usize, wave: &Active) -> u32 {
        self.registers.row((lanes.register, lanes.picks[position]))[usize::from(wave[0])] as u32
    }

    pub fn stamp(&self, access: usize, item: u16) -> Stamp {
        Stamp::new(self.number, self.time, access).by(item)
    }

    pub fn arrive(&mut self, gate: usize, access: usize, wave: &Active) {
        self.pass_wave_barrier(wave);
        let now = self.stamp(access, wave[0]);
        // The clocks do not hold what came by hand-offs. To tell the whole group of that may hide a race, but invents none.
        self.launch.stop_if_short(self.handoffs.share(now.wave()));
        let finding =
            self.gates.arrive(gate, now, &|earlier| self.handoffs.orders(&self.launch.flags, earlier, wave[0]));
        self.report_turn(gate, wave[0], finding);
    }

    fn start_wait(&mut self, access: &Access, openings: Lanes, wave: &Active) -> GateWait {
        let (gate, openings, item) = (self.gate(access, wave), self.shared_word(openings, 0, wave), wave[0]);
        let is_handed = |earlier| self.handoffs.orders(&self.launch.flags, earlier, item);
        let finding = self.gates.start_wait(gate, openings, usize::from(item) / WAVE, &is_handed);
        self.report_turn(gate, item, finding);
        GateWait { gate, openings, item, access: access.id, origin: self.origin }
    }

    fn come_to_team_barrier(&mut self, wave: &Active) -> GateWait {
        let gate = usize::from(wave[0]) / WAVE / TEAM_WAVES as usize;
        let openings = self.gates.get(gate).openings + 1;
        self.arrive(gate, 0, wave);
        GateWait { gate, openings, item: wave[0], access: 0, origin: self.origin }
    }

    pub fn is_over(&self, wait: &GateWait) -> bool {
        self.gates.get(wait.gate).openings >= wait.openings || self.launch.grid.is_stopped()
    }

    pub fn end_wait(&mut self, wait: GateWait) {
        self.origin = wait.origin;
        let finding = self.gates.end_wait(wait.gate, wait.openings, self.stamp(wait.access, wait.item));
        self.report_turn(wait.gate, wait.item, finding);
    }

    fn end_readings(&mut self, reader: Reader, left: u32, wave: &Active) {
        self.tiles.end_readings(reader, usize::from(wave[0]) / WAVE, left, self.time);
        self.pass_wave_barrier(wave);
    }

    fn report_turn(&mut self, gate: usize, item: u16, finding: Option<OutOfTurn>) {
        let (Some(OutOfTurn(problem, other)), Some((slot, number))) = (finding, self.gates.get(gate).name) else {
            return;
        };
        if self.launch.sanitizer.watches_memory && self.fault.is_none() {
            let (slot, other) = (self.program.slots[slot.0].name.clone(), other.map(|stamp| self.location(stamp)));
            self.fail(item, || FaultKind::out_of_turn(slot, number, problem, other));
        }
    }

    /// Stops the launch, since these waves wait `at_gates` and the rest of those that have not ended `at_barriers`.
    pub fn report_deadlock(&mut self, at_gates: &[GateWait], at_barriers: &[(u16, Origin)]) {
        let mut waves: Vec<_> =
            at_gates.iter().map(|wait| (wait.item, wait.origin)).chain(at_barriers.iter().copied()).collect();
        waves.sort_by_key(|&(item, _)| item);
        let locate =
            |(item, origin): (u16, Origin)| Location::new(self.launch.kernel, origin, self.global_id(item.into()));
        let waits = waves.into_iter().map(locate).collect();
        let mut states = Vec::new();
        for gate in at_gates.iter().map(|wait| self.gates.get(wait.gate)) {
            let Some((slot, number)) = gate.name else { continue };
            let (name, opened) = (&self.program.slots[slot.0].name, times(gate.openings));
            let state = format!(
                "`{name}[{number}]` has opened {opened}, and since had {} of {} arrivals",
                gate.arrived, gate.needed
            );
            states.extend((!states.contains(&state)).then_some(state));
        }
        self.origin = at_gates[0].origin;
        self.fail(at_gates[0].item, || FaultKind::deadlock(waits, states));
        self.launch.grid.stop();
    }
}
