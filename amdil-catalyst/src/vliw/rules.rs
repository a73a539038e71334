//! What the hardware asks of a program. It tests none of this, and computes nonsense where a rule is broken.

use amdil_core::types::lane_letter;

use super::{Alu, Bundle, CLAUSE_REGISTERS, Clause, Control, Executable, Fetch, FlowOp, Place, SLOT_T, Slots, Source};
use crate::Family;

/// The 64-bit units of an ALU clause.
pub const CLAUSE_SIZE: usize = 128;
/// The fetches of a clause.
pub const CLAUSE_FETCHES: usize = 16;
/// The literals of a bundle.
pub const LITERALS: usize = 4;
/// For each bank swizzle of x, y, z and w, the cycle in which each source is read.
pub const VECTOR_CYCLES: [[usize; 3]; 6] = [[0, 1, 2], [0, 2, 1], [1, 2, 0], [1, 0, 2], [2, 0, 1], [2, 1, 0]];
/// The same for t.
pub const SCALAR_CYCLES: [[usize; 3]; 4] = [[2, 1, 0], [1, 2, 2], [2, 1, 2], [2, 2, 1]];
/// AMD's compiler sends here the results that it cannot mask. No work-item has to own it.
const SINK: u32 = CLAUSE_REGISTERS - 1;

/// For each cycle, what is read through the port of each lane, and through that of the LDS queues.
type Ports = [[Option<Place>; 5]; 3];

/// The entries of the stack of masks that this nest of loops and branches takes.
pub fn stack_entries(family: Family, loops: u32, branches: u32) -> u32 {
    let spare = u32::from(branches > 0) + if family == Family::Vliw4 && loops + branches > 0 { 2 } else { 0 };
    (4 * loops + branches + spare).div_ceil(4)
}

/// The bank swizzles of `slot`.
pub fn cycles(slot: usize) -> &'static [[usize; 3]] {
    if slot == SLOT_T { &SCALAR_CYCLES } else { &VECTOR_CYCLES }
}

/// `ports` with the reads of `alu` added, unless they do not fit.
fn reserved(mut ports: Ports, slot: usize, alu: &Alu) -> Option<Ports> {
    let (cycles, sources) = (cycles(slot).get(alu.swizzle as usize)?, alu.used());
    let is_constant =
        |it: &&Source| matches!(it.place, Place::Constant(..) | Place::LITERAL) || it.place.inline().is_some();
    // t reads its constants in its first cycles.
    let first_cycle = if slot == SLOT_T { sources.iter().filter(is_constant).count() } else { 0 };
    for (position, (source, &cycle)) in sources.iter().zip(cycles).enumerate() {
        if first_cycle > 2 || (cycle < first_cycle && !is_constant(&source)) {
            return None;
        }
        let repeats =
            slot != SLOT_T && position == 1 && (source.place, source.lane) == (sources[0].place, sources[0].lane);
        let port = match source.place {
            Place::Register(_) if !repeats => source.lane as usize,
            place if place.queue().is_some() => 4,
            _ => continue,
        };
        if *ports[cycle][port].get_or_insert(source.place) != source.place {
            return None;
        }
    }
    Some(ports)
}

/// Gives `bundle` bank swizzles under which it can read its sources, if there are any.
pub fn choose_swizzles(bundle: &mut Bundle) -> bool {
    fn search(slots: &mut [Option<Alu>], slot: usize, ports: Ports) -> bool {
        let Some((first, rest)) = slots.split_first_mut() else { return true };
        let Some(alu) = first else { return search(rest, slot + 1, ports) };
        let mut tried = Vec::new();
        (0..cycles(slot).len() as u32).any(|swizzle| {
            alu.swizzle = swizzle;
            let new = reserved(ports, slot, alu).filter(|ports| !tried.contains(ports));
            tried.extend(new);
            new.is_some_and(|ports| search(rest, slot + 1, ports))
        })
    }
    search(&mut bundle.slots, 0, Ports::default())
}

/// Whether `bundle` reads at most two half rows of constants.
pub fn has_ports_for_constants(bundle: &Bundle) -> bool {
    let half =
        |it: &Source| if let Place::Constant(window, row) = it.place { Some((window, row, it.lane / 2)) } else { None };
    let mut halves: Vec<_> = bundle.filled().flat_map(|(_, alu)| alu.used()).filter_map(half).collect();
    halves.sort_unstable();
    halves.dedup();
    halves.len() <= 2
}

fn has_its_slots(bundle: &Bundle, slot: usize, alu: &Alu, family: Family) -> bool {
    let is_in = |slot: usize| bundle.slots[slot].is_some_and(|other| other.op == alu.op);
    let is_copy = |slot: usize| is_in(slot) && bundle.slots[slot].is_some_and(|other| other.used() == alu.used());
    let is_own_lane = slot == alu.lane as usize;
    slot < family.slots()
        && match alu.op.slots(family) {
            Slots::Any => is_own_lane || (slot == SLOT_T && bundle.slots[alu.lane as usize].is_some()),
            Slots::Lane => is_own_lane,
            Slots::T => slot == SLOT_T,
            Slots::Three => is_own_lane && (0..3).all(is_copy),
            Slots::Four => is_own_lane && (0..4).all(is_copy),
            Slots::Pair => is_own_lane && is_in(slot ^ 1),
            Slots::Quad => is_own_lane && (0..4).all(is_in),
            Slots::Lds => is_own_lane && slot == 0,
            Slots::None => false,
        }
}

fn require(holds: bool, problem: impl FnOnce() -> String) -> Result<(), String> {
    if holds { Ok(()) } else { Err(problem()) }
}

/// What a clause's bundles leave for the next.
#[derive(Default)]
struct Carried<'a> {
    previous: Option<&'a Bundle>,
    queued: [usize; 2],
    /// A bit for each lane of the clause's own registers that has been written.
    temporaries: u32,
}

impl Executable {
    /// Says which rule is broken first, and where.
    pub fn check(&self) -> Result<(), String> {
        let control = &self.program.control;
        require(self.registers <= CLAUSE_REGISTERS, || format!("it asks for {} registers", self.registers))?;
        for (at, word) in control.iter().enumerate() {
            let outcome = match word {
                Control::Alu(clause, bundles) => self.check_clause(clause, bundles),
                Control::Fetch(flow, fetches) => require(flow.address % 2 == 0, || "its clause is not aligned".into())
                    .and_then(|()| self.check_fetches(fetches)),
                Control::Flow(flow) => {
                    require(flow.op == FlowOp::WAIT_ACK || (flow.address as usize) < control.len(), || {
                        "it jumps past the end".into()
                    })
                }
                Control::Write(write) => self.owns(write.data).and_then(|()| self.owns(write.index)),
                Control::Other(_) => Ok(()),
            };
            outcome.map_err(|problem| format!("control-flow word {at}: {problem}"))?;
        }
        Ok(())
    }

    fn owns(&self, register: u32) -> Result<(), String> {
        require(register < self.registers, || format!("R{register} is past the kernel's {} registers", self.registers))
    }

    fn check_fetches(&self, fetches: &[Fetch]) -> Result<(), String> {
        require(fetches.len() <= CLAUSE_FETCHES, || format!("it has more than {CLAUSE_FETCHES} fetches"))?;
        fetches.iter().enumerate().try_for_each(|(at, fetch)| {
            require(!fetches[..at].iter().any(|it| fetch.depends_on(it)), || {
                format!("fetch {at} takes its index from its own clause")
            })?;
            self.owns(fetch.dest).and_then(|()| self.owns(fetch.index))
        })
    }

    fn check_clause(&self, clause: &Clause, bundles: &[Bundle]) -> Result<(), String> {
        let mut carried = Carried::default();
        for (at, bundle) in bundles.iter().enumerate() {
            let updates_mask = bundle.filled().any(|(_, alu)| alu.updates_mask);
            require(!updates_mask || at + 1 == bundles.len(), || "it changes the mask before its clause ends".into())
                .and_then(|()| self.check_bundle(clause, bundle, &mut carried))
                .map_err(|problem| format!("bundle {at}: {problem}"))?;
        }
        require(carried.queued == [0; 2], || "it leaves words in an LDS queue".into())
    }

    fn check_bundle<'a>(&self, clause: &Clause, bundle: &'a Bundle, carried: &mut Carried<'a>) -> Result<(), String> {
        let (family, mut ports, mut popped) = (self.program.chip.family(), Ports::default(), [false; 2]);
        require(has_ports_for_constants(bundle), || "it reads more than two half rows of constants".into())?;
        for (slot, alu) in bundle.filled() {
            let named = |problem: &str| format!("{:?} in {} {problem}", alu.op, slot_letter(slot));
            require(has_its_slots(bundle, slot, alu, family), || named("lacks the slots that it needs"))?;
            ports = reserved(ports, slot, alu).ok_or_else(|| named("has no read port under its bank swizzle"))?;
            let collides =
                |(other, it): (usize, &Alu)| other < slot && it.writes && (it.dest, it.lane) == (alu.dest, alu.lane);
            require(!(alu.writes && bundle.filled().any(collides)), || {
                named("writes a lane that another slot writes")
            })?;
            require(!alu.writes || alu.dest >= SINK || alu.dest < self.registers, || {
                named("writes a register that the kernel lacks")
            })?;
            for source in alu.used() {
                let was_filled = |slot: usize| carried.previous.is_some_and(|it| it.slots[slot].is_some());
                let (is_there, what) = match source.place {
                    Place::Register(register @ CLAUSE_REGISTERS..) => (
                        carried.temporaries & temporary_bit(register, source.lane) != 0,
                        "a clause's register before it is written",
                    ),
                    Place::Register(register) => (register < self.registers, "a register that the kernel lacks"),
                    Place::Constant(window, row) => (
                        clause.windows()[window as usize].rows.len() > row as usize,
                        "a constant outside the clause's windows",
                    ),
                    Place::PV => (was_filled(source.lane as usize), "PV of a slot that was empty"),
                    Place::PS => (was_filled(SLOT_T), "PS, but t was empty"),
                    place => {
                        let mut takes =
                            |queue: usize| carried.queued[queue] > 0 && !std::mem::replace(&mut popped[queue], true);
                        (place.queue().is_none_or(&mut takes), "an LDS queue that has no word for it")
                    }
                };
                require(is_there, || named(&format!("reads {what}")))?;
            }
        }
        for (_, alu) in bundle.filled() {
            carried.queued[..alu.op.queues()].iter_mut().for_each(|words| *words += 1);
            if alu.writes && alu.dest >= CLAUSE_REGISTERS {
                carried.temporaries |= temporary_bit(alu.dest, alu.lane);
            }
        }
        carried.queued = [0, 1].map(|queue| carried.queued[queue] - usize::from(popped[queue]));
        carried.previous = Some(bundle);
        Ok(())
    }
}

fn temporary_bit(register: u32, lane: u32) -> u32 {
    1 << (4 * (register - CLAUSE_REGISTERS) + lane)
}

pub(super) fn slot_letter(slot: usize) -> char {
    if slot == SLOT_T { 't' } else { lane_letter(slot) }
}
