//! Makes the control-flow words: clauses, stores, branches and loops. Registers still have the numbers of the steps.

use amdil_core::ir::Origin;

use super::bundles::Packer;
use super::steps::{Action, Operation, Step, Steps, WordId};
use crate::vliw::rules::{self, CLAUSE_FETCHES};
use crate::vliw::{ClauseOp, Control, Fetch, Flow, FlowOp, Opcode, Program, Write};
use crate::{Chip, Family};

/// What AMD's compiler writes in the unused word of a fetch.
const PADDING: u32 = 0x0dea_dfec;

struct Assembler<'a> {
    packer: Packer<'a>,
    family: Family,
    control: Vec<Control>,
    origin: Origin,
    /// The word of each open branch that jumps to its end.
    branches: Vec<usize>,
    /// The start of each open loop, and the words that jump to its end.
    loops: Vec<(usize, Vec<usize>)>,
    stack: u32,
    /// Whether anything waits for writes.
    waits: bool,
}

/// The program, and the entries of the stack of masks that it needs.
pub fn assemble(steps: &mut Steps, chip: Chip) -> (Program, u32) {
    let (list, family) = (std::mem::take(&mut steps.list), chip.family());
    let mut assembler = Assembler {
        packer: Packer::new(steps, &list, family),
        family,
        control: Vec::new(),
        origin: Origin::default(),
        branches: Vec::new(),
        loops: Vec::new(),
        stack: 0,
        waits: list.iter().any(|step| matches!(step.action, Action::Wait)),
    };
    for (at, step) in list.iter().enumerate() {
        assembler.packer.advance(at);
        assembler.step(step);
    }
    assembler.origin = Origin::default();
    let end = assembler.flow(if family == Family::Vliw4 { FlowOp::CF_END } else { FlowOp::NOP });
    assembler.word(end).ends_program = family != Family::Vliw4;
    (Program { chip, control: assembler.control }, assembler.stack)
}

impl Assembler<'_> {
    fn end_clause(&mut self, op: ClauseOp) {
        if let Some((mut clause, bundles)) = self.packer.finish() {
            clause.op = op;
            self.control.push(Control::Alu(clause, bundles));
        }
    }

    /// Adds a word, and says where it is.
    fn flow(&mut self, op: FlowOp) -> usize {
        self.end_clause(ClauseOp::ALU);
        self.control.push(Control::Flow(Flow { op, barrier: true, origin: self.origin, ..Flow::default() }));
        self.control.len() - 1
    }

    fn word(&mut self, at: usize) -> &mut Flow {
        let Control::Flow(flow) = &mut self.control[at] else { unreachable!("`flow` added it") };
        flow
    }

    fn aim(&mut self, at: usize, target: usize) {
        self.word(at).address = target as u32;
    }

    fn step(&mut self, step: &Step) {
        self.origin = step.origin;
        match &step.action {
            Action::Alu(operations) => self.alu(operations),
            &Action::Together(count) if !self.packer.has_room(count) => self.end_clause(ClauseOp::ALU),
            Action::Together(_) => {}
            Action::Fetch { resource, index, offset, dests } => self.fetch(*resource, *index, *offset, dests),
            Action::Write { write, index, data } => {
                self.end_clause(ClauseOp::ALU);
                let (index, data) = (self.packer.place(*index).0, self.packer.place(data[0]).0);
                self.control.push(Control::Write(Write {
                    index,
                    data,
                    is_acknowledged: self.waits,
                    origin: self.origin,
                    ..*write
                }));
            }
            Action::Wait => _ = self.flow(FlowOp::WAIT_ACK),
            Action::If => self.begin_branch(),
            Action::Else => {
                let (jump, turn) = (self.branches.pop().expect("branches nest"), self.flow(FlowOp::ELSE));
                self.aim(jump, turn);
                self.branches.push(turn);
            }
            Action::EndIf => self.end_branch(),
            Action::Loop => {
                let start = self.flow(FlowOp::LOOP_START_DX10);
                self.loops.push((start, Vec::new()));
            }
            Action::EndLoop => {
                let ((start, exits), end) = (self.loops.pop().expect("loops nest"), self.flow(FlowOp::LOOP_END));
                self.aim(start, end + 1);
                self.aim(end, start + 1);
                exits.into_iter().for_each(|exit| self.aim(exit, end));
            }
            Action::Break | Action::Continue => {
                let exit = self.flow(if matches!(step.action, Action::Break) {
                    FlowOp::LOOP_BREAK
                } else {
                    FlowOp::LOOP_CONTINUE
                });
                self.loops.last_mut().expect("it is in a loop").1.push(exit);
            }
            Action::BreakUnless => self.end_clause(ClauseOp::ALU_BREAK),
        }
        // A clause that leaves a loop may push while it does.
        let branches = self.branches.len() as u32 + u32::from(matches!(step.action, Action::BreakUnless));
        self.stack = self.stack.max(rules::stack_entries(self.family, self.loops.len() as u32, branches));
    }

    fn alu(&mut self, operations: &[Operation]) {
        if !self.packer.add(operations, self.origin) {
            if self.packer.is_too_much(operations) {
                let (copies, operations) = self.packer.with_copies(operations);
                copies.into_iter().for_each(|copy| self.alu(&[copy]));
                return self.alu(&operations);
            }
            self.end_clause(ClauseOp::ALU);
            assert!(self.packer.add(operations, self.origin), "an empty clause takes {operations:?}");
        }
        if operations[0].op == Opcode::GROUP_BARRIER {
            self.end_clause(ClauseOp::ALU);
        }
    }

    fn fetch(&mut self, resource: u32, index: WordId, offset: u32, dests: &[Option<WordId>]) {
        self.end_clause(ClauseOp::ALU);
        let ((index, index_lane), is_one, is_mega) =
            (self.packer.place(index), dests.len() == 1, self.family == Family::Vliw5);
        let mut fetch = Fetch {
            kind: Fetch::PLAIN_INDEX,
            resource,
            index,
            index_lane,
            offset,
            is_mega,
            mega_count: if is_mega { 4 * dests.len() as u32 - 1 } else { 0 },
            uses_resource_format: is_one,
            format: if is_one { 0 } else { Fetch::FORMATS[dests.len() - 1] },
            // Integers, which are not converted.
            number_format: u32::from(!is_one),
            srf_mode: !is_one,
            padding: PADDING,
            origin: self.origin,
            ..Fetch::default()
        };
        (0..4).for_each(|lane| fetch.set_pick(lane, Fetch::MASKED));
        for (pick, word) in (0..).zip(dests).filter_map(|(pick, word)| Some((pick, (*word)?))) {
            let (register, lane) = self.packer.place(word);
            fetch.dest = register;
            fetch.set_pick(lane, pick);
        }
        match self.control.last_mut() {
            Some(Control::Fetch(_, fetches))
                if fetches.len() < CLAUSE_FETCHES && !fetches.iter().any(|earlier| fetch.depends_on(earlier)) =>
            {
                fetches.push(fetch)
            }
            _ => self
                .control
                .push(Control::Fetch(Flow { op: FlowOp::TEX, barrier: true, ..Flow::default() }, vec![fetch])),
        }
    }

    fn begin_branch(&mut self) {
        // In a loop within a loop, Cayman's clauses push wrongly after a break.
        if self.family == Family::Vliw4 && self.loops.len() > 1 {
            let address = self.control.len() as u32 + 1;
            self.control.push(Control::Flow(Flow {
                op: FlowOp::PUSH,
                address,
                barrier: true,
                origin: self.origin,
                ..Flow::default()
            }));
        } else {
            self.end_clause(ClauseOp::ALU_PUSH_BEFORE);
        }
        let jump = self.flow(FlowOp::JUMP);
        self.branches.push(jump);
    }

    fn end_branch(&mut self) {
        let before = self.control.len();
        self.end_clause(ClauseOp::ALU_POP_AFTER);
        if self.control.len() == before {
            let pop = self.flow(FlowOp::POP);
            self.leave(pop);
        }
        let jump = self.branches.pop().expect("branches nest");
        self.leave(jump);
    }

    /// Makes the word `at` pop, and go to the word that comes next.
    fn leave(&mut self, at: usize) {
        self.word(at).pops = 1;
        self.aim(at, self.control.len());
    }
}
