//! What LLVM's R600 back end writes must decode to what it lists, keep the rules, and run.

use std::process::Command;

use amdil::{Chip, Sanitizer};
use amdil_catalyst::simulator::{Dispatch, Segment};
use amdil_catalyst::vliw::*;
use amdil_core::types::{Scalar, lane_letter};
use amdil_sim::Memory;
use object::{Object, ObjectSection, ObjectSymbol};

use super::chips;
use crate::support::skip;

const KERNELS: [&str; 3] = ["steps", "floats", "integers"];

/// The machine code of `kernel`, and the lines of its listing.
fn compile(chip: Chip, kernel: &str) -> Option<(Vec<u8>, Vec<String>)> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, include_str!("kernels.ll")).unwrap();
    let llc = |kind| {
        let options = ["-march=r600", "-mcpu", &chip.to_string(), "-filetype", kind, "-o", "-"];
        let output = Command::new("llc-19").args(options).arg(file.path()).output();
        let output = output.inspect_err(|_| skip("`llc-19` is not on the path")).ok()?;
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        Some(output.stdout)
    };
    let (bytes, text) = (llc("obj")?, String::from_utf8(llc("asm")?).unwrap());
    let object = object::File::parse(&bytes[..]).unwrap();
    let symbol = object.symbol_by_name(kernel).unwrap();
    let code = object.section_by_name(".text").unwrap().data_range(symbol.address(), symbol.size()).unwrap().unwrap();
    let lines = text.lines().skip_while(|line| !line.starts_with(&format!("{kernel}:"))).skip(1);
    let lines = lines.take_while(|line| !line.starts_with(".Lfunc_end")).filter(|line| !line.starts_with(';'));
    // A literal is given as an integer, and again in brackets as a float.
    let words = |line: &str| {
        let words = line.split([' ', '\t', ',']).filter(|word| !word.is_empty());
        words
            .map(|word| {
                word.split_once('(').filter(|(before, _)| before.parse::<i32>().is_ok()).map_or(word, |it| it.0)
            })
            .collect::<Vec<_>>()
            .join(" ")
    };
    Some((code.into(), lines.map(words).filter(|line| line != "PAD").collect()))
}

fn letter(lane: u32) -> char {
    lane_letter(lane as usize).to_ascii_uppercase()
}

fn source(source: &Source) -> String {
    let lane = letter(source.lane);
    let text = match source.place {
        Place::Register(register) => format!("T{register}.{lane}"),
        Place::Constant(window, row) => format!("KC{window}[{row}].{lane}"),
        Place::LITERAL => format!("literal.{}", lane.to_ascii_lowercase()),
        Place::PV => format!("PV.{lane}"),
        Place::PS => "PS".into(),
        place if place.queue() == Some(0) => "OQAP".into(),
        Place::Special(code) => ["0.0", "1.0", "1", "-1", "0.5"][code as usize - 248].into(),
    };
    let bar = if source.is_absolute { "|" } else { "" };
    format!("{}{bar}{text}{bar}", if source.is_negated { "-" } else { "" })
}

fn instruction(alu: &Alu) -> String {
    let name = match alu.op {
        Opcode::GROUP_BARRIER => return "GROUP_BARRIER".into(),
        Opcode::LSHL_INT | Opcode::LSHR_INT | Opcode::ASHR_INT => format!("{:?}", alu.op).replace("_INT", ""),
        Opcode::MULHI_UINT => "MULHI".into(),
        Opcode::LDS_XCHG_RET => "LDS_WRXCHG_RET".into(),
        op => format!("{op:?}"),
    };
    let dest = match (alu.op.layout(), alu.updates_mask, alu.updates_predicate) {
        (Layout::Lds, ..) => ["", "OQAP"][alu.op.queues()].into(),
        (_, true, _) => "ExecMask PredicateBit".into(),
        (_, _, true) => "Pred PredicateBit".into(),
        _ => format!("T{}.{}", alu.dest, letter(alu.lane)),
    };
    let swizzles = ["", "BS:VEC_021/SCL_122", "BS:VEC_120/SCL_212", "BS:VEC_102/SCL_221", "BS:VEC_201", "BS:VEC_210"];
    let masked = if alu.writes || alu.op.layout() == Layout::Lds { "" } else { "(MASKED)" };
    let words = [name, ["", "*"][usize::from(alu.is_last)].into(), dest, masked.into()]
        .into_iter()
        .chain(alu.used().iter().map(source));
    let words = words.chain(
        [["", "", "Pred_sel_zero", "Pred_sel_one"][alu.predicate as usize], swizzles[alu.swizzle as usize]]
            .map(String::from),
    );
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}

fn write(write: &Write, family_is_five: bool) -> String {
    let Write { path, op, data, index, .. } = write;
    let mask: String = (0..4).filter(|lane| write.mask >> lane & 1 == 1).map(letter).collect();
    match op {
        WriteOp::MSKOR => format!("{path:?} {op:?} T{data}.XW T{index}.X"),
        _ if op.is_store() && family_is_five => {
            format!("{path:?} {op:?} T{data}.{mask} T{index}.X {}", u32::from(write.ends_program))
        }
        _ if op.is_store() && write.mask != 1 => format!("{path:?} {op:?} T{data} T{index}.X"),
        _ if op.is_store() => format!("{path:?} {op:?} T{data}.{mask} T{index}.X"),
        // LLVM drops an old value by not fetching it, and its name does not say that the opcode returns one.
        _ => format!("{path:?} ATOMIC_{op:?} T{data} T{index}.X").replace("_RTN", ""),
    }
}

/// `program` in LLVM's words.
fn listed(program: &Program) -> Vec<String> {
    let (mut lines, mut clauses) = (Vec::new(), std::collections::BTreeMap::new());
    for control in &program.control {
        lines.push(match control {
            Control::Alu(clause, bundles) => {
                let mut body = vec![format!("ALU clause starting at {}:", clause.address)];
                for bundle in bundles {
                    body.extend(bundle.filled().map(|(_, alu)| instruction(alu)));
                    body.extend(bundle.literals.chunks(2).map(|pair| format!("{} {}", pair[0] as i32, pair[1] as i32)));
                }
                clauses.insert(clause.address, body);
                let [first, second] = clause.windows().map(|Window { buffer, rows }| {
                    if rows.is_empty() { String::new() } else { format!("CB{buffer}:{}-{}", rows.start, rows.end) }
                });
                format!("{:?} {} @{} KC0[{first}] KC1[{second}]", clause.op, clause.count, clause.address)
            }
            Control::Fetch(flow, fetches) => {
                let line = |fetch: &Fetch| {
                    let (lanes, index) = (fetch.written().map(letter).collect::<String>(), letter(fetch.index_lane));
                    let bits = 32 * (Fetch::FORMATS.iter().position(|&format| format == fetch.format).unwrap() + 1);
                    format!(
                        "VTX_READ_{bits} T{}.{lanes} T{}.{index} {} #{}",
                        fetch.dest, fetch.index, fetch.offset, fetch.resource
                    )
                };
                let heading = format!("Fetch clause starting at {}:", flow.address);
                clauses.insert(flow.address, [heading].into_iter().chain(fetches.iter().map(line)).collect());
                format!("TEX {} @{}", flow.count, flow.address)
            }
            Control::Flow(_) if control.ends_program() => "CF_END".into(),
            Control::Flow(Flow { op: FlowOp::NOP, .. }) => continue,
            Control::Flow(Flow { op: FlowOp::LOOP_END, address, .. }) => format!("END_LOOP @{address}"),
            Control::Flow(Flow { op: op @ (FlowOp::LOOP_START_DX10 | FlowOp::LOOP_BREAK), address, .. }) => {
                format!("{op:?} @{address}")
            }
            Control::Flow(Flow { op, address, pops, .. }) => format!("{op:?} @{address} POP:{pops}"),
            Control::Write(word) => write(word, program.chip == Chip::CYPRESS),
            Control::Other(word) => panic!("{word:#x} was not decoded"),
        });
    }
    lines.into_iter().chain(clauses.into_values().flatten()).collect()
}

#[test]
fn its_code_decodes_to_its_listing_and_keeps_the_rules() {
    for (chip, kernel) in chips().into_iter().flat_map(|chip| KERNELS.map(|kernel| (chip, kernel))) {
        let Some((code, lines)) = compile(chip, kernel) else { return };
        let program = Program::decode(&code, chip).unwrap();
        let ours = listed(&program);
        let differences: Vec<_> = ours.iter().zip(&lines).filter(|(ours, theirs)| ours != theirs).collect();
        assert!(differences.is_empty() && ours.len() == lines.len(), "`{kernel}` for {chip}: {differences:#?}");
        assert_eq!(program.encode(), code);
        assert_eq!(
            Executable { program, registers: 124, stack: 0, lds_bytes: 0 }.check(),
            Ok(()),
            "`{kernel}` for {chip}"
        );
    }
}

fn steps(item: u32, limit: u32) -> u32 {
    (0..=item % 8).fold(item, |x, round| {
        let y = (x % 128).wrapping_mul(2654435761);
        let turned = y.rotate_right(round);
        let new = match y.cast_signed() > 0 {
            true => (1..).map(|times| y / limit.pow(times)).find(|&z| z <= 1000).unwrap(),
            false => ((((turned.cast_signed() >> 20) as f32 * -2.75) as i32) - turned.count_ones() as i32) as u32,
        };
        x.wrapping_mul(3) ^ new
    })
}

/// It is another's idea of what the opcodes and the stack of masks do, and the only one for Cayman.
#[test]
fn its_code_runs() {
    for chip in chips() {
        let Some((code, _)) = compile(chip, "steps") else { return };
        let mut program = Program::decode(&code, chip).unwrap();
        for control in &mut program.control {
            if let Control::Write(write) = control {
                write.uav = resource::UAV;
            }
        }
        let (memory, mut bytes) = (Memory::zeros(Scalar::U32, 128).unwrap(), [0; 512]);
        let segments = vec![Segment { memory: &memory, address: 256, bytes: 0..512, is_writable: true }];
        // Its arguments follow nine words of sizes.
        let constants = [vec![[0; 4], [0; 4], [0, 256, 7, 0]], Vec::new()];
        let dispatch = Dispatch { group: [128, 1, 1], groups: [1; 3], constants, segments };
        let executable = Executable { program, registers: 124, stack: 8, lds_bytes: 512 };
        amdil_catalyst::simulator::run(&executable, &dispatch, Sanitizer::ON).unwrap();
        memory.read(0, &mut bytes);
        let found: Vec<_> = bytes.as_chunks().0.iter().copied().map(u32::from_ne_bytes).collect();
        assert_eq!(found, (0..128).map(|item| steps(item, 7)).collect::<Vec<_>>(), "for {chip}");
    }
}
