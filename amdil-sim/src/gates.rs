//! The gates of one group, and the order that they make between its waves.
//!
//! Each wave has a *clock*, which says what it knows to have happened: for each wave, a time before which all that wave's
//! accesses lie, and for each gate, how often it has opened. An arrival gives the wave's clock to the gate. A wait takes
//! all that was given up to the opening.
//!
//! Hardware keeps only whether a gate has opened an odd or an even number of times. So in every order in which the waves
//! might run, a wave must find the gate at the opening that it means or at the one before. The clocks show whether that is
//! sure, whichever order the simulator happened to take.

use amdil_core::ir::{Pipeline, Program, SlotId, TEAM_SIZE, TEAM_WAVES, WAVE_SIZE};

use crate::shadow::Stamp;

/// A time for each wave, and then a count for each gate.
type Clock = Vec<u32>;

fn learn(own: &mut Clock, other: &Clock) {
    own.iter_mut().zip(other).for_each(|(own, &other)| *own = other.max(*own));
}

#[derive(Clone)]
pub struct Gate {
    /// Its slot and its number there, unless it is a team's barrier.
    pub name: Option<(SlotId, u64)>,
    /// The arrivals that open it, and how many it has had since it last opened.
    pub needed: u32,
    pub arrived: u32,
    pub openings: u32,
    /// What the arrivals have given it so far, and what they had at its last opening.
    gathered: Clock,
    passed_on: Clock,
    /// The arrival that last opened it, and each wave's wait for that opening.
    opener: Option<Stamp>,
    waits: Vec<Option<Stamp>>,
}

/// Why a wave is out of turn at a gate, and the other instruction that has a part in that.
pub struct OutOfTurn(pub String, pub Option<Stamp>);

/// Whether a hand-off orders an earlier access before the wave that is asking.
pub type IsHanded<'a> = &'a dyn Fn(Stamp) -> bool;

#[derive(Clone, Default)]
pub struct Gates {
    all: Vec<Gate>,
    /// Each wave's clock. There are none if there are no gates.
    clocks: Vec<Clock>,
}

impl Gates {
    pub fn new(program: &Program) -> Gates {
        let mut kinds = Vec::new();
        if program.any_in_pipeline(|step| matches!(step, Pipeline::TeamBarrier)) {
            kinds.extend((0..program.group_size() / TEAM_SIZE).map(|_| (None, TEAM_WAVES)));
        }
        for (id, slot) in program.slots.iter().enumerate() {
            let (Some(needed), Some(count)) = (slot.arrivals(), slot.fixed_len()) else { continue };
            kinds.extend((0..count).map(|number| (Some((SlotId(id), number)), needed)));
        }
        let waves = if kinds.is_empty() { 0 } else { program.group_size().div_ceil(WAVE_SIZE) as usize };
        let clock = vec![0; waves + kinds.len()];
        let gate = |(name, needed)| Gate {
            name,
            needed,
            arrived: 0,
            openings: 0,
            gathered: clock.clone(),
            passed_on: clock.clone(),
            opener: None,
            waits: vec![None; waves],
        };
        Gates { all: kinds.into_iter().map(gate).collect(), clocks: vec![clock; waves] }
    }

    /// Where the gate of this `number` in `slot` is among them all. The teams' barriers come first.
    pub fn find(&self, slot: SlotId, number: u64) -> usize {
        self.all.iter().position(|gate| gate.name == Some((slot, number))).expect("the number is in range")
    }

    pub fn get(&self, gate: usize) -> &Gate {
        &self.all[gate]
    }

    /// Whether gates order the access `earlier`, which is of this group, before all that `wave` does from now on.
    pub fn order(&self, earlier: Stamp, wave: usize) -> bool {
        self.clocks.get(wave).is_some_and(|clock| earlier.time < clock[earlier.wave()])
    }

    /// The latest time up to which `wave` knows of any other's accesses.
    pub fn latest_known_to(&self, wave: usize) -> u32 {
        let others = (0..self.clocks.len()).filter(|&other| other != wave);
        others.map(|other| self.clocks[wave][other]).max().unwrap_or(0)
    }

    /// Whether `wave` knows that `gate` has opened so many times.
    pub fn is_known_open(&self, gate: usize, openings: u32, wave: usize, is_handed: IsHanded) -> bool {
        let own = &self.all[gate];
        let was_told = || own.openings >= openings && own.waits.iter().flatten().any(|&wait| is_handed(wait));
        self.clocks[wave][self.clocks.len() + gate] >= openings || was_told()
    }

    /// Makes what any wave knows, and all that any has done before `time`, known to them all.
    pub fn pass_barrier(&mut self, time: u32) {
        let Some(mut together) = self.clocks.first().cloned() else { return };
        self.clocks.iter().for_each(|clock| learn(&mut together, clock));
        together[..self.clocks.len()].fill(time);
        self.clocks.fill(together);
    }

    /// Counts the arrival `now`, whose wave has just passed a barrier of its own.
    pub fn arrive(&mut self, gate: usize, now: Stamp, is_handed: IsHanded) -> Option<OutOfTurn> {
        let wave = now.wave();
        let is_early = !self.is_known_open(gate, self.all[gate].openings, wave, is_handed);
        let own = &mut self.all[gate];
        let early = is_early.then(|| {
            let problem = format!(
                "may get this arrival before it has opened {}: it needs only {}",
                times(own.openings),
                own.needed
            );
            OutOfTurn(problem, own.opener)
        });
        self.clocks[wave][wave] = now.time;
        learn(&mut own.gathered, &self.clocks[wave]);
        own.arrived += 1;
        if own.arrived < own.needed {
            return early;
        }
        let is_over = |wait: &Stamp| wait.time < own.gathered[wait.wave()] || is_handed(*wait);
        let overtaken = own.waits.iter().flatten().find(|wait| !is_over(wait)).map(|&wait| {
            OutOfTurn(
                format!("may open again before a wait until it has opened {} is over", times(own.openings)),
                Some(wait),
            )
        });
        (own.arrived, own.opener) = (0, Some(now));
        own.openings += 1;
        own.gathered[self.clocks.len() + gate] = own.openings;
        own.passed_on.clone_from(&own.gathered);
        own.waits.fill(None);
        early.or(overtaken)
    }

    /// Judges the start of a wait by `wave` until `gate` has opened so many times.
    pub fn start_wait(&self, gate: usize, openings: u32, wave: usize, is_handed: IsHanded) -> Option<OutOfTurn> {
        let before = openings.saturating_sub(1);
        (!self.is_known_open(gate, before, wave, is_handed)).then(|| {
            let problem = format!(
                "is awaited until it has opened {}, and may not yet have opened {}",
                times(openings),
                times(before)
            );
            OutOfTurn(problem, None)
        })
    }

    /// Ends the wait `now`, for so many `openings` of a gate that has had them.
    pub fn end_wait(&mut self, gate: usize, openings: u32, now: Stamp) -> Option<OutOfTurn> {
        let own = &mut self.all[gate];
        if own.openings == openings {
            learn(&mut self.clocks[now.wave()], &own.passed_on);
        }
        own.waits[now.wave()] = Some(now);
        (own.openings > openings).then(|| {
            let problem =
                format!("is awaited until it has opened {}, and has opened {}", times(openings), times(own.openings));
            OutOfTurn(problem, own.opener)
        })
    }
}

pub fn times(count: u32) -> String {
    if count == 1 { "once".into() } else { format!("{count} times") }
}
