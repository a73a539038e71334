//! One wavefront's way through the control-flow words, and the stack of masks that says who runs.

use amdil_sim::host_memory::{self, OutOfMemory};
use amdil_sim::unflatten;

use super::bundles::Results;
use super::memory::Pending;
use super::{Dispatch, RUBBISH, Stop};
use crate::Family;
use crate::vliw::{ClauseOp, Control, Executable, Flow, FlowOp, WAVEFRONT, rules};

/// One lane of a register, for each work-item.
pub type Row = [u32; WAVEFRONT];

/// How many times round its loops a wavefront goes before the others have a turn.
const TURN: usize = 1024;

/// Why a wavefront stopped running.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pause {
    Turn,
    Barrier,
    End,
}

/// Who was running when a branch or a loop began.
#[derive(Clone, Copy)]
struct Frame {
    active: u64,
    /// For a loop, what `has_left` and `has_continued` were outside it.
    outer: Option<[u64; 2]>,
}

pub struct Wavefront<'a> {
    pub executable: &'a Executable,
    pub dispatch: &'a Dispatch<'a>,
    pub number: usize,
    /// How many work-items it has.
    pub width: usize,
    /// Four for each register.
    pub rows: Vec<Row>,
    pub results: Results,
    /// The control-flow word that it is at, and the bundle of that if a barrier has parted the clause.
    pub at: usize,
    pub bundle: usize,
    pub active: u64,
    /// Those that have left the innermost loop, and those that wait for its next round.
    has_left: u64,
    has_continued: u64,
    stack: Vec<Frame>,
    pub pending: Pending,
    pub steps: u64,
}

/// The work-items of a mask.
pub fn members(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let first = (mask != 0).then_some(mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        first
    })
}

impl<'a> Wavefront<'a> {
    pub fn new(
        executable: &'a Executable,
        dispatch: &'a Dispatch<'a>,
        number: usize,
    ) -> Result<Wavefront<'a>, OutOfMemory> {
        Ok(Wavefront {
            executable,
            dispatch,
            number,
            width: (dispatch.group.iter().product::<u32>() as usize - number * WAVEFRONT).min(WAVEFRONT),
            rows: host_memory::filled(4 * 128, || [RUBBISH; WAVEFRONT], OutOfMemory::Storage)?,
            results: Results::default(),
            at: 0,
            bundle: 0,
            active: 0,
            has_left: 0,
            has_continued: 0,
            stack: Vec::new(),
            pending: Pending::default(),
            steps: 0,
        })
    }

    pub fn family(&self) -> Family {
        self.executable.program.chip.family()
    }

    /// R0 starts as `LID`, and R1 as the group's place.
    pub fn start(&mut self, group: [u32; 3]) {
        self.rows[..4 * self.executable.registers as usize].fill([RUBBISH; WAVEFRONT]);
        for item in 0..self.width {
            let lid = unflatten((self.number * WAVEFRONT + item) as u32, self.dispatch.group);
            (0..3).for_each(|axis| (self.rows[axis][item], self.rows[4 + axis][item]) = (lid[axis], group[axis]));
        }
        (self.at, self.steps, self.active) = (0, 0, u64::MAX >> (WAVEFRONT - self.width));
    }

    pub fn run(&mut self, lds: &mut [u8]) -> Result<Pause, Stop> {
        let mut rounds = 0;
        while rounds < TURN {
            let control = self.executable.program.control.get(self.at).ok_or("it is past the end")?;
            let mut next = self.at + 1;
            match control {
                Control::Alu(clause, bundles) => {
                    if clause.op == ClauseOp::ALU_PUSH_BEFORE && self.bundle == 0 {
                        self.push(None)?;
                    }
                    let Some(kept) = self.clause(clause, bundles, lds)? else { return Ok(Pause::Barrier) };
                    self.end_clause(clause.op, kept)?;
                }
                Control::Fetch(flow, fetches) if flow.op == FlowOp::TEX => {
                    fetches.iter().try_for_each(|it| self.fetch(it))?
                }
                Control::Flow(flow) => next = if self.jumps(flow)? { flow.address as usize } else { next },
                Control::Write(write) => self.write(write)?,
                Control::Fetch(..) | Control::Other(_) => return Err("the simulator does not have it".into()),
            }
            if control.ends_program() {
                self.settle(true)?;
                return if self.stack.is_empty() {
                    Ok(Pause::End)
                } else {
                    Err("it ends within a branch or a loop".into())
                };
            }
            rounds += usize::from(next <= self.at);
            (self.at, self.steps) = (next, self.steps + 1);
        }
        // No write waits for ever.
        self.settle(true).map(|()| Pause::Turn)
    }

    /// `kept` are those that the clause left in the mask.
    fn end_clause(&mut self, op: ClauseOp, kept: u64) -> Result<(), String> {
        let dropped = std::mem::replace(&mut self.active, kept) & !kept;
        match (op, self.family()) {
            (ClauseOp::ALU | ClauseOp::ALU_PUSH_BEFORE, _) => {}
            (ClauseOp::ALU_POP_AFTER, _) => self.pop(1)?,
            (ClauseOp::ALU_POP2_AFTER, _) => self.pop(2)?,
            (ClauseOp::ALU_BREAK, Family::Vliw5) => self.has_left |= dropped,
            (ClauseOp::ALU_CONTINUE, Family::Vliw5) => self.has_continued |= dropped,
            _ => return Err(format!("the simulator does not have {op:?} on this chip")),
        }
        Ok(())
    }

    fn push(&mut self, outer: Option<[u64; 2]>) -> Result<(), String> {
        self.stack.push(Frame { active: self.active, outer });
        let loops = self.stack.iter().filter(|frame| frame.outer.is_some()).count() as u32;
        match rules::stack_entries(self.family(), loops, self.stack.len() as u32 - loops) {
            needed if needed > self.executable.stack => {
                Err(format!("it needs {needed} entries of the stack, and has fewer"))
            }
            _ => Ok(()),
        }
    }

    /// Those that were running when the innermost branch began, and are still in this round of the loop.
    fn before_branch(&self) -> Result<u64, String> {
        let frame = self.stack.last().filter(|frame| frame.outer.is_none()).ok_or("no branch is open")?;
        Ok(frame.active & !self.has_left & !self.has_continued)
    }

    fn pop(&mut self, count: u32) -> Result<(), String> {
        for _ in 0..count {
            self.active = self.before_branch()?;
            self.stack.pop();
        }
        Ok(())
    }

    /// Does what `flow` says, and tells whether control goes to its address.
    fn jumps(&mut self, flow: &Flow) -> Result<bool, Stop> {
        match flow.op {
            _ if flow.condition != 0 => return Err("the simulator does not have its condition".into()),
            FlowOp::NOP | FlowOp::CF_END => {}
            FlowOp::WAIT_ACK => self.settle(false)?,
            FlowOp::PUSH => self.push(None)?,
            FlowOp::POP => self.pop(flow.pops)?,
            FlowOp::JUMP | FlowOp::ELSE => {
                if flow.op == FlowOp::ELSE {
                    self.active = self.before_branch()? & !self.active;
                }
                if self.active == 0 {
                    self.pop(flow.pops)?;
                    return Ok(true);
                }
            }
            FlowOp::LOOP_START_DX10 if self.active == 0 => return Ok(true),
            FlowOp::LOOP_START_DX10 => {
                let outer = [&mut self.has_left, &mut self.has_continued].map(std::mem::take);
                self.push(Some(outer))?;
            }
            FlowOp::LOOP_BREAK | FlowOp::LOOP_CONTINUE => {
                let set = if flow.op == FlowOp::LOOP_BREAK { &mut self.has_left } else { &mut self.has_continued };
                *set |= std::mem::take(&mut self.active);
                let depth = self.stack.iter().rposition(|frame| frame.outer.is_some()).ok_or("no loop is open")?;
                if self.stack[depth].active & !self.has_left & !self.has_continued == 0 {
                    self.stack.truncate(depth + 1);
                    return Ok(true);
                }
            }
            FlowOp::LOOP_END => {
                let Some(&Frame { active, outer: Some(outer) }) = self.stack.last() else {
                    return Err("no loop is open, or a branch still is".into());
                };
                self.active |= std::mem::take(&mut self.has_continued);
                if self.active != 0 {
                    return Ok(true);
                }
                (self.active, [self.has_left, self.has_continued]) = (active, outer);
                self.stack.pop();
            }
            op => return Err(format!("the simulator does not have {op:?}").into()),
        }
        Ok(false)
    }
}
