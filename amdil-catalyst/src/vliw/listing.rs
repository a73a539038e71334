//! A program as text, in the style of AMD's own listings.

use std::fmt::{self, Write as _};

use amdil_core::diagnostic::counted;
use amdil_core::ir::Origin;
use amdil_core::types::lane_letter;

use super::formats::Format;
use super::rules::{cycles, slot_letter};
use super::{
    Alu, Bundle, CLAUSE_REGISTERS, Clause, Control, Executable, Fetch, Flow, FlowOp, Layout, Opcode, Place, Program,
    SLOT_T, Source, Write,
};

/// How well a stretch of a program uses the machine. Each instruction counts once, however often it runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    /// Its bundles.
    pub bundles: usize,
    /// The slots that those have.
    pub slots: usize,
    /// The slots that hold an instruction.
    pub filled: usize,
    /// The slots that hold a multiply-add of floats.
    pub multiply_adds: usize,
    /// Its fetches.
    pub fetches: usize,
}

impl Program {
    /// Counts these control-flow words and their clauses.
    pub fn tally(&self, words: std::ops::Range<usize>) -> Tally {
        use Opcode::*;
        let mut tally = Tally::default();
        for control in self.control.get(words).unwrap_or_default() {
            match control {
                Control::Alu(_, bundles) => {
                    let ops = || bundles.iter().flat_map(Bundle::filled).map(|(_, alu)| alu.op);
                    tally.bundles += bundles.len();
                    tally.filled += ops().count();
                    tally.multiply_adds += ops().filter(|op| matches!(op, MULADD | MULADD_IEEE | FMA | FMA_64)).count();
                }
                Control::Fetch(_, fetches) => tally.fetches += fetches.len(),
                _ => {}
            }
        }
        Tally { slots: tally.bundles * self.chip.family().slots(), ..tally }
    }

    /// The control-flow words of each loop that has no other in it.
    pub fn inner_loops(&self) -> Vec<std::ops::Range<usize>> {
        let (mut loops, mut start) = (Vec::new(), None);
        for (at, control) in self.control.iter().enumerate() {
            match control {
                Control::Flow(Flow { op: FlowOp::LOOP_START_DX10, .. }) => start = Some(at),
                Control::Flow(Flow { op: FlowOp::LOOP_END, .. }) => loops.extend(start.take().map(|it| it..at + 1)),
                _ => {}
            }
        }
        loops
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Tally { bundles, slots, filled, multiply_adds, fetches } = *self;
        let share = |part: usize| 100.0 * part as f64 / slots.max(1) as f64;
        write!(f, "{}, {filled} of {slots} slots filled ({:.1}%), ", counted(bundles, "bundle"), share(filled))?;
        write!(f, "{multiply_adds} with multiply-adds ({:.1}%), ", share(multiply_adds))?;
        match fetches {
            0 => write!(f, "no fetches"),
            _ => write!(f, "ALU:fetch {bundles}:{fetches} ({:.1})", bundles as f64 / fetches as f64),
        }
    }
}

impl Executable {
    /// Its listing. `describe` words the statement that a line came from, which is shown wherever that changes.
    pub fn listing(&self, describe: impl Fn(Origin) -> Option<String>) -> String {
        let Executable { program, registers, stack, lds_bytes } = self;
        let (mut out, mut shown, mut number) = (String::new(), None, 0);
        let _ = writeln!(
            out,
            "; {}: {}, stack {stack}, {lds_bytes} bytes of LDS",
            program.chip,
            counted(*registers as usize, "register")
        );
        let _ = writeln!(out, "; {}", program.tally(0..program.control.len()));
        let mut line = |text: String, origin: Option<Origin>| {
            let _ = match origin.filter(|&origin| shown.replace(origin) != Some(origin)).and_then(&describe) {
                Some(statement) => writeln!(out, "{text:<71} ; {statement}"),
                None => writeln!(out, "{text}"),
            };
        };
        let mut loops = program.inner_loops().into_iter().peekable();
        for (at, control) in program.control.iter().enumerate() {
            if let Some(words) = loops.next_if(|words| words.start == at) {
                line(format!("; inner loop: {}", program.tally(words)), None);
            }
            match control {
                Control::Alu(clause, bundles) => {
                    line(format!("{at:02} {clause}"), None);
                    for bundle in bundles {
                        for (position, (slot, alu)) in bundle.filled().enumerate() {
                            let label = if position == 0 { number.to_string() } else { String::new() };
                            let text = instruction(alu, slot, bundle, number);
                            line(format!("{label:>7}  {}: {text}", slot_letter(slot)), Some(alu.origin));
                        }
                        number += 1;
                    }
                }
                Control::Fetch(flow, fetches) => {
                    line(format!("{at:02} {:?}: ADDR({}) CNT({})", flow.op, flow.address, fetches.len()), None);
                    for fetch in fetches {
                        line(format!("{number:>7}  {fetch}"), Some(fetch.origin));
                        number += 1;
                    }
                }
                Control::Flow(flow) => line(format!("{at:02} {flow}"), Some(flow.origin)),
                Control::Write(write) => line(format!("{at:02} {write}"), Some(write.origin)),
                Control::Other(word) => line(format!("{at:02} CF_WORD {word:#018x}"), None),
            }
            if control.ends_program() {
                line("END_OF_PROGRAM".into(), None);
            }
        }
        out
    }
}

/// ` NAME` for each flag that is set, and ` NAME(value)` for each number that is not 0.
fn settings(numbers: &[(&str, u32)], flags: &[(&str, bool)]) -> String {
    let numbers = numbers.iter().filter(|(_, value)| *value != 0).map(|(name, value)| format!(" {name}({value})"));
    numbers.chain(flags.iter().filter(|(_, is_set)| *is_set).map(|(name, _)| format!(" {name}"))).collect()
}

fn register(number: u32, is_relative: bool) -> String {
    match number {
        _ if is_relative => format!("R{number}[AR]"),
        CLAUSE_REGISTERS.. => format!("T{}", 127 - number),
        _ => format!("R{number}"),
    }
}

/// `number` is the bundle's.
fn source(source: &Source, is_half_a_double: bool, bundle: &Bundle, number: usize) -> String {
    let (lane, previous) = (lane_letter(source.lane as usize), number.saturating_sub(1));
    let text = match source.place {
        Place::Register(number) => format!("{}.{lane}", register(number, source.is_relative)),
        Place::Constant(window, row) => {
            format!("KC{window}[{row}{}].{lane}", if source.is_relative { "+AR" } else { "" })
        }
        Place::LITERAL if is_half_a_double => format!("({:#010x})", bundle.literals[source.lane as usize]),
        Place::LITERAL => {
            let bits = bundle.literals[source.lane as usize];
            let as_float = Some(f32::from_bits(bits)).filter(|float| (1e-20..1e20).contains(&float.abs()));
            format!("({bits:#010x}, {})", as_float.map_or(bits.cast_signed().to_string(), |it| format!("{it:?}f")))
        }
        Place::PV => format!("PV{previous}.{lane}"),
        Place::PS => format!("PS{previous}"),
        Place::Special(code) => match code {
            219..=222 => ["QA", "QB", "QA.pop", "QB.pop"][code as usize - 219].into(),
            231..=233 => ["HW_WAVE_ID", "SIMD_ID", "SE_ID"][code as usize - 231].into(),
            248..=252 => ["0", "1.0f", "1", "-1", "0.5f"][code as usize - 248].into(),
            _ => format!("SRC({code})"),
        },
    };
    let bar = if source.is_absolute { "|" } else { "" };
    format!("{}{bar}{text}{bar}", if source.is_negated { "-" } else { "" })
}

fn instruction(alu: &Alu, slot: usize, bundle: &Bundle, number: usize) -> String {
    let name = format!("{:?}", alu.op);
    let dest = match alu.op.layout() {
        Layout::Lds => ["____", "QA", "QAB"][alu.op.queues()].into(),
        _ if alu.writes => format!("{}.{}", register(alu.dest, alu.dest_is_relative), lane_letter(alu.lane as usize)),
        _ => "____".into(),
    };
    let sources: String = alu
        .used()
        .iter()
        .map(|it| {
            format!(", {}", source(it, name.ends_with("_64") || alu.op == Opcode::FLT64_TO_FLT32, bundle, number))
        })
        .collect();
    let swizzle = match cycles(slot).get(alu.swizzle as usize) {
        _ if alu.swizzle == 0 => String::new(),
        Some([a, b, c]) => format!(" {}_{a}{b}{c}", if slot == SLOT_T { "SCL" } else { "VEC" }),
        None => format!(" BANK_SWIZZLE({})", alu.swizzle),
    };
    let offset = alu.lds_offset.iter().rev().fold(0, |offset, &bit| offset << 1 | u32::from(bit));
    let settings = settings(
        &[
            ("OMOD", alu.output_modifier),
            ("PRED_SEL", alu.predicate),
            ("INDEX_MODE", alu.index_mode),
            ("OFFSET", offset),
        ],
        &[("CLAMP", alu.clamps), ("UPDATE_EXEC_MASK", alu.updates_mask), ("UPDATE_PRED", alu.updates_predicate)],
    );
    format!("{name:<15} {dest}{sources}{swizzle}{settings}")
}

impl fmt::Display for Clause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: ADDR({}) CNT({})", self.op, self.address, self.count + 1)?;
        for (number, window) in self.windows().iter().enumerate().filter(|(_, window)| !window.rows.is_empty()) {
            write!(f, " KCACHE{number}(CB{}:{}-{})", window.buffer, window.rows.start, window.rows.end - 1)?;
        }
        f.write_str(&settings(&[], &[("WHOLE_QUAD", self.whole_quad_mode), ("NO_BARRIER", !self.barrier)]))
    }
}

impl fmt::Display for Flow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let numbers =
            [("ADDR", self.address), ("POP_CNT", self.pops), ("CF_CONST", self.constant), ("CND", self.condition)];
        write!(
            f,
            "{:?}{}",
            self.op,
            settings(&numbers, &[("VPM", self.valid_pixel_mode), ("NO_BARRIER", !self.barrier)])
        )
    }
}

impl fmt::Display for Write {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mask: String =
            (0..4).map(|lane| if self.mask >> lane & 1 == 1 { lane_letter(lane) } else { '_' }).collect();
        let (ack, data) = (if self.is_acknowledged { "_ACK" } else { "" }, register(self.data, self.is_relative));
        let settings = settings(
            &[("ARRAY_SIZE", self.array_size), ("ELEM_SIZE", self.element_size), ("BURST", self.burst)],
            &[("MARK", self.mark), ("VPM", self.valid_pixel_mode), ("NO_BARRIER", !self.barrier)],
        );
        write!(f, "{:?}_{:?}{ack}: RAT({})[R{}].{mask}, {data}{settings}", self.path, self.op, self.uav, self.index)
    }
}

impl fmt::Display for Fetch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.op != 0 {
            return write!(f, "FETCH_WORD {:#034x}", self.packed());
        }
        let picks: String = (0..4).map(|lane| char::from(b"xyzw01?_"[self.pick(lane) as usize])).collect();
        let (dest, index) = (register(self.dest, self.dest_is_relative), register(self.index, self.index_is_relative));
        write!(f, "VFETCH {dest}.{picks}, {index}.{}, fc{}", lane_letter(self.index_lane as usize), self.resource)?;
        match Fetch::FORMATS.iter().position(|&format| format == self.format) {
            _ if self.uses_resource_format => {}
            Some(last) => write!(f, " FORMAT(32{})", "_32".repeat(last))?,
            None => write!(f, " FORMAT({})", self.format)?,
        }
        let mega = if self.is_mega { self.mega_count + 1 } else { 0 };
        f.write_str(&settings(&[("OFFSET", self.offset), ("MEGA", mega), ("ENDIAN_SWAP", self.endian_swap)], &[]))?;
        if self.kind == Fetch::PLAIN_INDEX { Ok(()) } else { write!(f, " FETCH_TYPE({})", self.kind) }
    }
}
