//! Gives a program its machine registers, and masks the writes that only PV or PS carry on.

use std::collections::{BTreeMap, BTreeSet};

use amdil_core::check::Checked;
use amdil_core::diagnostic::{Diagnostic, counted};
use amdil_core::ir::{Origin, Program};
use amdil_core::types::lane_letter;

use super::steps::{LAUNCH_REGISTERS, Word};
use crate::allocation::{self, Instruction, Lane, Liveness, Pressure};
use crate::vliw::{
    self, CLAUSE_REGISTERS, ClauseOp, Control, Fetch, Flow, FlowOp, Layout, Place, SIMD_REGISTERS, WAVEFRONT,
};

/// How many registers of the user's an error names.
const NAMED: usize = 12;
/// More live words than any work-item has room for.
const CROWD: usize = 5 * CLAUSE_REGISTERS as usize;

fn lane(register: u32, lane: u32) -> Lane {
    Lane { register: register as usize, lane: lane as usize }
}

/// The paths that one work-item can take: an instruction for each bundle, each fetch and each other word.
fn instructions(program: &vliw::Program) -> (Vec<Instruction>, Vec<Origin>) {
    let (mut all, mut firsts, mut loop_ends) = (Vec::new(), Vec::new(), Vec::new());
    for (at, control) in program.control.iter().enumerate() {
        firsts.push(all.len());
        let plain = |reads, writes, origin| (Instruction { reads, writes, successors: None }, origin);
        match control {
            Control::Alu(clause, bundles) => {
                all.extend(bundles.iter().map(|bundle| {
                    let slots = || bundle.filled().map(|(_, alu)| alu);
                    let reads = slots().flat_map(|alu| alu.used()).filter_map(|source| match source.place {
                        Place::Register(register) => Some(lane(register, source.lane)),
                        _ => None,
                    });
                    let writes = slots().filter(|alu| alu.writes).map(|alu| lane(alu.dest, alu.lane));
                    plain(reads.collect(), writes.collect(), slots().last().map(|alu| alu.origin).unwrap_or_default())
                }));
                if let (ClauseOp::ALU_BREAK, Some((last, _))) = (clause.op, all.last_mut()) {
                    last.successors = Some(loop_ends.last().copied().into_iter().chain([at + 1]).collect());
                }
            }
            Control::Fetch(_, fetches) => all.extend(fetches.iter().map(|fetch| {
                let writes = fetch.written().map(|written| lane(fetch.dest, written));
                plain(vec![lane(fetch.index, fetch.index_lane)], writes.collect(), fetch.origin)
            })),
            Control::Write(write) => {
                let data = write.data_lanes(program.chip.family()).map(|read| lane(write.data, read));
                all.push(plain(data.chain([lane(write.index, 0)]).collect(), Vec::new(), write.origin));
            }
            Control::Flow(flow) => {
                let target = flow.address as usize;
                let is_else = || matches!(program.control[target], Control::Flow(Flow { op: FlowOp::ELSE, .. }));
                let successors = match flow.op {
                    FlowOp::JUMP => Some(vec![at + 1, target + usize::from(flow.pops == 0 && is_else())]),
                    FlowOp::ELSE | FlowOp::LOOP_END | FlowOp::LOOP_CONTINUE => Some(vec![target]),
                    FlowOp::LOOP_BREAK => Some(vec![target + 1]),
                    _ => None,
                };
                match flow.op {
                    FlowOp::LOOP_START_DX10 => loop_ends.push(target),
                    FlowOp::LOOP_END => _ = loop_ends.pop(),
                    _ => {}
                }
                all.push((Instruction { successors, ..Instruction::default() }, flow.origin));
            }
            Control::Other(_) => unreachable!("amdil writes none"),
        }
    }
    let targets = all.iter_mut().flat_map(|(instruction, _)| instruction.successors.iter_mut().flatten());
    targets.for_each(|target| *target = firsts[*target]);
    all.into_iter().unzip()
}

fn mask_unread(program: &mut vliw::Program) {
    let (liveness, mut at) = (Liveness::of(&instructions(program).0, CROWD), 0);
    for control in &mut program.control {
        match control {
            Control::Alu(_, bundles) => {
                for bundle in bundles {
                    for alu in bundle.slots.iter_mut().flatten().filter(|alu| alu.op.layout() == Layout::Two) {
                        alu.writes &= !liveness.is_unread(at, lane(alu.dest, alu.lane));
                    }
                    at += 1;
                }
            }
            Control::Fetch(_, fetches) => at += fetches.len(),
            _ => at += 1,
        }
    }
}

fn renumber(program: &mut vliw::Program, numbers: &BTreeMap<usize, usize>) {
    let renumber = |register: &mut u32| *register = numbers[&(*register as usize)] as u32;
    for control in &mut program.control {
        match control {
            Control::Alu(_, bundles) => {
                for alu in bundles.iter_mut().flat_map(|bundle| &mut bundle.slots).flatten() {
                    if alu.writes {
                        renumber(&mut alu.dest)
                    } else {
                        alu.dest = 0
                    }
                    for source in &mut alu.sources[..alu.op.sources()] {
                        if let Place::Register(register) = &mut source.place {
                            renumber(register);
                        }
                    }
                }
            }
            Control::Fetch(_, fetches) => {
                fetches.iter_mut().flat_map(|Fetch { index, dest, .. }| [index, dest]).for_each(renumber)
            }
            Control::Write(write) => [&mut write.index, &mut write.data].into_iter().for_each(renumber),
            Control::Flow(_) | Control::Other(_) => {}
        }
    }
}

/// Returns how many registers it takes.
pub fn assign(program: &mut vliw::Program, words: &[Word], kernel: &Checked, lowered: &Program) -> Result<u32, String> {
    mask_unread(program);
    let (instructions, origins) = instructions(program);
    // All the wavefronts of a group run on one SIMD.
    let budget = CLAUSE_REGISTERS.min(SIMD_REGISTERS / lowered.group_size().div_ceil(WAVEFRONT as u32));
    match allocation::allocate(&Liveness::of(&instructions, CROWD), LAUNCH_REGISTERS as usize, budget as usize) {
        Ok(numbers) => {
            renumber(program, &numbers);
            Ok(numbers.values().fold(LAUNCH_REGISTERS, |count, &number| count.max(number as u32 + 1)))
        }
        Err(pressure) => {
            let (before, after) = origins.split_at(pressure.peak + 1);
            let origin = before.iter().rev().chain(after).find(|&&origin| origin != Origin::default());
            let Origin { span, call } = origin.copied().unwrap_or_default();
            let (message, fix) = explain(&pressure, budget, words, lowered);
            Err(Diagnostic::new(span, message).help(fix).within(call).render(kernel.source()))
        }
    }
}

/// What is live at the peak, and what to do about it.
fn explain(
    Pressure { registers, live, .. }: &Pressure,
    budget: u32,
    words: &[Word],
    lowered: &Program,
) -> (String, String) {
    let is_live = |word: &&Word| word.lane.is_some_and(|own| live.binary_search(&lane(word.register, own)).is_ok());
    let owners: BTreeSet<_> = words.iter().filter(is_live).filter(|it| it.is_users).filter_map(|it| it.owner).collect();
    let mut names: Vec<_> = owners.iter().filter_map(|id| lowered.registers[id.0].name.split('[').next()).collect();
    names.dedup();
    let mut listed: String = names.iter().take(NAMED).map(|name| format!("`{name}`, ")).collect();
    listed += if names.len() > NAMED { "others, " } else { "" };
    let message = format!(
        "it needs at least {registers} registers of four words, and in a group of {} each work-item has {budget}\n\
         the pressure peaks here, where at least {} are live: those of {listed}and amdil's own",
        lowered.group_size(),
        counted(live.len(), "word"),
    );
    let fullest = (0..4).max_by_key(|&own| live.iter().filter(|it| it.lane == own).count()).unwrap_or(0);
    let fix = if live.len() < 3 * budget as usize {
        format!(
            "most are in lane {}, and a lane of a vector cannot move; use its other lanes, or `REG`s of one",
            lane_letter(fullest)
        )
    } else {
        format!(
            "keep fewer values live here{}",
            if budget < CLAUSE_REGISTERS { ", or use a smaller group" } else { "" }
        )
    };
    (message, format!("amdil never spills: {fix}"))
}
