//! Between a [`Program`] and its bytes.

use super::formats::{ENDS_PROGRAM, FLOW_OPCODE, Format, cut};
use super::{Alu, Bundle, Clause, Control, Fetch, Flow, FlowOp, Place, Program, SLOT_T, Slots, Write};
use crate::{Chip, Family};

/// The control-flow opcodes of exports and of scratch memory.
const EXPORTS: std::ops::Range<u32> = 64..95;
/// The control-flow opcodes of the word that gives the next ALU clause two more windows.
const MORE_WINDOWS: std::ops::Range<u32> = 192..208;

struct Reader<'a> {
    units: &'a [[u8; 8]],
    family: Family,
    /// Clauses that overlapped could make a small file fill the memory.
    room: usize,
    first_clause: usize,
}

impl Program {
    /// Reads the code of a kernel for `chip`, which is not GCN.
    pub fn decode(bytes: &[u8], chip: Chip) -> Result<Program, String> {
        let (units, []) = bytes.as_chunks() else { return Err("its length is no multiple of 8 bytes".into()) };
        let mut reader = Reader { units, family: chip.family(), room: units.len(), first_clause: units.len() };
        let (mut control, mut has_ended) = (Vec::new(), false);
        while control.len() < reader.first_clause {
            let (at, word) = (control.len(), u64::from_le_bytes(units[control.len()]));
            // Subroutines may follow the end.
            if has_ended && word == 0 {
                break;
            }
            control.push(reader.control(word).map_err(|problem| format!("control-flow word {at}: {problem}"))?);
            has_ended |= control[at].ends_program();
        }
        if has_ended { Ok(Program { chip, control }) } else { Err("it has no end".into()) }
    }

    /// Gives each clause its place as AMD's compiler does: ALU clauses from a multiple of 32 units, then fetches from
    /// a multiple of 16. Returns where they end.
    pub fn lay_out(&mut self) -> usize {
        let mut end = self.control.len().next_multiple_of(32);
        for control in &mut self.control {
            if let Control::Alu(clause, bundles) = control {
                let size: usize = bundles.iter().map(Bundle::size).sum();
                (clause.address, clause.count) = (end as u32, size as u32 - 1);
                end += size;
            }
        }
        end = end.next_multiple_of(16);
        for control in &mut self.control {
            if let Control::Fetch(flow, fetches) = control {
                (flow.address, flow.count) = (end as u32, fetches.len() as u32 - 1);
                end += 2 * fetches.len();
            }
        }
        end
    }

    /// The bytes, with zeros between the clauses.
    pub fn encode(&self) -> Vec<u8> {
        let mut units = vec![0; self.control.len()];
        for (at, control) in self.control.iter().enumerate() {
            let (word, address, clause): (_, _, Vec<_>) = match control {
                Control::Alu(clause, bundles) => {
                    (clause.packed(), clause.address, bundles.iter().flat_map(encode_bundle).collect())
                }
                Control::Fetch(flow, fetches) => {
                    let halves = fetches.iter().map(Fetch::packed).flat_map(|word| [word as u64, (word >> 64) as u64]);
                    (flow.packed(), flow.address, halves.collect())
                }
                Control::Flow(flow) => (flow.packed(), 0, Vec::new()),
                Control::Write(write) => (write.packed(), 0, Vec::new()),
                &Control::Other(word) => (word.into(), 0, Vec::new()),
            };
            let place = address as usize..address as usize + clause.len();
            units.resize(units.len().max(place.end), 0);
            units[place].copy_from_slice(&clause);
            units[at] = word as u64;
        }
        units.into_iter().flat_map(u64::to_le_bytes).collect()
    }
}

impl Control {
    /// Whether the program ends after it.
    pub fn ends_program(&self) -> bool {
        match self {
            Control::Alu(..) => false,
            Control::Fetch(flow, _) | Control::Flow(flow) => flow.ends_program || flow.op == FlowOp::CF_END,
            Control::Write(write) => write.ends_program,
            &Control::Other(word) => {
                EXPORTS.contains(&cut(word.into(), FLOW_OPCODE)) && cut(word.into(), ENDS_PROGRAM) == 1
            }
        }
    }
}

fn encode_bundle(bundle: &Bundle) -> Vec<u64> {
    let last = bundle.filled().last().map(|(slot, _)| slot);
    let slots = bundle.filled().map(|(slot, alu)| Alu { is_last: Some(slot) == last, ..*alu }.packed() as u64);
    let pair = |pair: &[u32]| pair.iter().rev().fold(0, |unit, &word| unit << 32 | u64::from(word));
    slots.chain(bundle.literals.chunks(2).map(pair)).collect()
}

impl Reader<'_> {
    fn control(&mut self, word: u64) -> Result<Control, String> {
        use FlowOp::*;
        let (wide, op) = (u128::from(word), cut(word.into(), FLOW_OPCODE));
        if let Some(clause) = Clause::default().unpacked(wide) {
            let units = self.clause(clause.address, clause.count + 1)?;
            return Ok(Control::Alu(clause, self.bundles(&units)?));
        }
        let known = if [MEM_RAT, MEM_RAT_CACHELESS].iter().any(|&path| path as u32 == op) {
            Write::default().unpacked(wide).map(Control::Write)
        } else if EXPORTS.contains(&op) || MORE_WINDOWS.contains(&op) {
            Some(Control::Other(word))
        } else {
            match Flow::default().unpacked(wide) {
                Some(flow @ Flow { op: TEX | VTX | GDS | TEX_ACK | VTX_ACK, .. }) => {
                    let units = self.clause(flow.address, 2 * (flow.count + 1))?;
                    let fetch =
                        |&[low, high]: &[u64; 2]| Fetch::default().unpacked(u128::from(high) << 64 | u128::from(low));
                    let fetches: Option<_> = units.as_chunks().0.iter().map(fetch).collect();
                    fetches.map(|fetches| Control::Fetch(flow, fetches))
                }
                flow => flow.map(Control::Flow),
            }
        };
        known.ok_or_else(|| format!("{word:#018x} is no instruction"))
    }

    fn clause(&mut self, address: u32, size: u32) -> Result<Vec<u64>, String> {
        let units = self.units.get(address as usize..(address + size) as usize).ok_or("its clause is past the end")?;
        self.room = self.room.checked_sub(units.len()).ok_or("the clauses overlap")?;
        self.first_clause = self.first_clause.min(address as usize);
        Ok(units.iter().copied().map(u64::from_le_bytes).collect())
    }

    fn bundles(&self, units: &[u64]) -> Result<Vec<Bundle>, String> {
        let (mut units, mut bundles, mut bundle) = (units.iter(), Vec::new(), Bundle::default());
        while let Some(&word) = units.next() {
            let alu = Alu::decode(word.into()).ok_or_else(|| format!("{word:#018x} is no ALU instruction"))?;
            // No bit names the slot. It is that of the lane, unless only t will do or that one is taken.
            let takes_t = alu.op.slots(self.family) == Slots::T || bundle.slots[alu.lane as usize].is_some();
            let slot = if takes_t { SLOT_T } else { alu.lane as usize };
            if slot >= self.family.slots() || bundle.slots[slot..].iter().any(Option::is_some) {
                return Err(format!("bundle {} has no slot for {:?}", bundles.len(), alu.op));
            }
            bundle.slots[slot] = Some(alu);
            if alu.is_last {
                let literals = bundle.filled().flat_map(|(_, alu)| alu.used()).filter(|it| it.place == Place::LITERAL);
                for _ in 0..literals.map(|source| source.lane / 2 + 1).max().unwrap_or(0) {
                    let &pair = units.next().ok_or("the clause ends before a bundle's literals")?;
                    bundle.literals.extend([pair as u32, (pair >> 32) as u32]);
                }
                bundles.push(std::mem::take(&mut bundle));
            }
        }
        if bundle.size() == 0 { Ok(bundles) } else { Err("the clause ends within a bundle".into()) }
    }
}
