//! Control flow, and the order in which the waves of a group run.
//!
//! A *strand* is some work-items that run in step: each instruction is done for all of them before the next. Those that
//! take different paths take turns, and meet again after them. A strand keeps its place in a stack of [`Frame`]s, and not
//! in the host's own stack, so it can be paused and resumed.
//!
//! A group is one strand, which is fastest, unless the kernel has a gate or a loop with an ordered read. Then each wave is a
//! strand, and one that waits at a gate or has gone round such a loop lets the others run. Every strand pauses at an instruction that needs
//! the whole group, which is run once all are there.

use amdil_core::fault::FaultKind;
use amdil_core::ir::{Action, Scope, Statement};

use crate::grid::Wait;
use crate::group::Group;
use crate::loops::{Loop, Rest};
use crate::pipeline::GateWait;
use crate::registers::Active;
use crate::waves::WAVE;

/// Something that a strand has yet to do.
enum Frame<'a> {
    /// These statements.
    Block(&'a [Statement]),
    /// The second arm of an `If`, for these work-items.
    Otherwise(&'a [Statement], Vec<u16>),
    /// Take back those who have finished the first arm.
    Join(Vec<u16>),
    /// Start a round of the innermost loop, or leave it if nobody is left in it.
    Round,
    /// Run its latch.
    Latch,
    /// Count statements again, after a fallback that the hardware would not run.
    Count,
}

/// Why a strand is not running.
pub enum Pause<'a> {
    /// It can go on at once.
    Ready,
    /// It has come to this instruction, which needs the whole group.
    AtCollective(&'a Statement),
    /// It is one wave, and waits at a gate.
    AtGate(GateWait),
    /// It would repeat its last rounds until memory changes.
    Idle(Rest),
    Ended,
}

pub struct Strand<'a> {
    /// The work-items that run its next statement.
    pub active: Vec<u16>,
    frames: Vec<Frame<'a>>,
    /// The loops that it is in, outermost first.
    pub loops: Vec<Loop<'a>>,
    /// How many of the group's steps other strands have taken.
    pub steps_of_others: u64,
    /// Whether it is in such a fallback. Only a profile tells.
    is_replaced: bool,
    pause: Pause<'a>,
}

impl<'a> Strand<'a> {
    fn new(block: &'a [Statement], active: &Active) -> Strand<'a> {
        let frames = vec![Frame::Block(block)];
        Strand {
            active: active.into(),
            frames,
            loops: Vec::new(),
            steps_of_others: 0,
            is_replaced: false,
            pause: Pause::Ready,
        }
    }

    fn innermost(&mut self) -> &mut Loop<'a> {
        self.loops.last_mut().expect("it is in a loop")
    }
}

fn rejoin(active: &mut Vec<u16>, others: &mut Vec<u16>) {
    if !others.is_empty() {
        active.append(others);
        active.sort();
    }
}

impl<'a> Group<'a> {
    /// Runs `block` to its end for `active`.
    pub fn run_strands(&mut self, block: &'a [Statement], active: &Active) {
        let is_together =
            |a: &u16, b: &u16| !self.launch.has_waiting_waves || usize::from(*a) / WAVE == usize::from(*b) / WAVE;
        let mut strands: Vec<_> = active.chunk_by(is_together).map(|items| Strand::new(block, items)).collect();
        loop {
            let mut has_run = false;
            for position in 0..strands.len() {
                if self.can_run(&strands[position].pause) {
                    has_run = true;
                    self.give_turn(&mut strands, position);
                }
            }
            if !has_run && !self.wait_together(&mut strands) {
                return;
            }
        }
    }

    fn can_run(&self, pause: &Pause) -> bool {
        match pause {
            Pause::Ready => true,
            Pause::AtGate(wait) => self.is_over(wait),
            Pause::Idle(rest) => self.has_changed_since(rest),
            Pause::AtCollective(_) | Pause::Ended => false,
        }
    }

    fn give_turn(&mut self, strands: &mut [Strand<'a>], position: usize) {
        let before = self.steps;
        if let Pause::AtGate(wait) = strands[position].pause {
            self.end_wait(wait);
        }
        strands[position].pause = self.resume(&mut strands[position]);
        for (_, other) in strands.iter_mut().enumerate().filter(|&(other, _)| other != position) {
            // An idle strand gets steps back, so the difference may be negative.
            other.steps_of_others = other.steps_of_others.wrapping_add(self.steps.wrapping_sub(before));
        }
    }

    /// Does what is due when no strand can run. It says whether any has yet to end.
    fn wait_together(&mut self, strands: &mut [Strand<'a>]) -> bool {
        let rests = strands.iter().filter_map(|it| if let Pause::Idle(rest) = &it.pause { Some(rest) } else { None });
        if let Some(rest) = rests.copied().reduce(Rest::together) {
            if self.sleep(rest) == Wait::Stuck {
                self.report_stuck(rest);
            }
            return true;
        }
        if self.find_deadlock(strands) {
            return true;
        }
        let mut collective = None;
        let mut active = Vec::new();
        for strand in strands.iter_mut() {
            if let Pause::AtCollective(statement) = strand.pause {
                collective = Some(statement);
                active.extend(&strand.active);
                strand.pause = Pause::Ready;
            }
        }
        let Some(statement) = collective else { return false };
        self.origin = statement.origin;
        if active.len() != self.program.group_size() as usize {
            self.fail(active[0], || FaultKind::CheckerBug("only some of the group reached this".into()));
        }
        self.collective(statement, &active);
        true
    }

    /// Reports a deadlock if any of `strands`, none of which can run, is at a gate.
    fn find_deadlock(&mut self, strands: &[Strand<'a>]) -> bool {
        let (mut at_gates, mut at_barriers) = (Vec::new(), Vec::new());
        for strand in strands.iter().filter(|_| self.launch.has_gates) {
            match strand.pause {
                Pause::AtGate(wait) => at_gates.push(wait),
                Pause::AtCollective(statement) => at_barriers.push((strand.active[0], statement.origin)),
                Pause::Ready | Pause::Idle(_) | Pause::Ended => {}
            }
        }
        if !at_gates.is_empty() {
            self.report_deadlock(&at_gates, &at_barriers);
        }
        !at_gates.is_empty()
    }

    /// Runs `strand` until it must pause.
    fn resume(&mut self, strand: &mut Strand<'a>) -> Pause<'a> {
        while let Some(frame) = strand.frames.pop() {
            let pause = match frame {
                Frame::Block(block) => self.block(block, strand),
                Frame::Otherwise(block, others) => {
                    let finished = std::mem::replace(&mut strand.active, others);
                    strand.frames.extend([Frame::Join(finished), Frame::Block(block)]);
                    None
                }
                Frame::Join(mut others) => {
                    rejoin(&mut strand.active, &mut others);
                    None
                }
                Frame::Round => self.round(strand),
                Frame::Count => {
                    strand.is_replaced = false;
                    None
                }
                Frame::Latch => {
                    let own = strand.loops.last_mut().expect("it is in a loop");
                    rejoin(&mut strand.active, &mut own.continued);
                    strand.frames.extend([Frame::Round, Frame::Block(own.latch)]);
                    None
                }
            };
            if let Some(pause) = pause {
                return pause;
            }
        }
        Pause::Ended
    }

    fn round(&mut self, strand: &mut Strand<'a>) -> Option<Pause<'a>> {
        if strand.active.is_empty() {
            let mut own = strand.loops.pop().expect("it is in a loop");
            rejoin(&mut strand.active, &mut own.broke);
            return None;
        }
        let pause = self.start_round(strand);
        if self.launch.grid.is_stopped() {
            strand.active.clear();
            strand.innermost().broke.clear();
        }
        let body = strand.innermost().body;
        strand.frames.extend([Frame::Latch, Frame::Block(body)]);
        pause
    }

    /// Runs `block` up to its first branch, loop or pause, and leaves the rest on the stack.
    fn block(&mut self, mut block: &'a [Statement], strand: &mut Strand<'a>) -> Option<Pause<'a>> {
        while let ([statement, rest @ ..], false) = (block, strand.active.is_empty()) {
            block = rest;
            self.origin = statement.origin;
            self.steps += strand.active.len().div_ceil(WAVE) as u64;
            let active = &mut strand.active;
            let has_hardware = self.tally.is_some() && self.count_statement(statement, active, strand.is_replaced);
            match &statement.action {
                action if action.scope() == Some(Scope::Group) => {
                    strand.frames.push(Frame::Block(rest));
                    return Some(Pause::AtCollective(statement));
                }
                Action::If { condition, then, otherwise } => {
                    let mut holds = self.registers.read(condition, 0, active, &mut self.spare[0]).iter();
                    let others = active.extract_if(.., |_| holds.next() == Some(&0)).collect();
                    strand.frames.extend([Frame::Block(rest), Frame::Otherwise(otherwise, others), Frame::Block(then)]);
                    break;
                }
                Action::Loop { .. } => {
                    strand.loops.push(self.enter_loop(statement, active[0]));
                    strand.frames.extend([Frame::Block(rest), Frame::Round]);
                    break;
                }
                Action::Pipeline(step) => {
                    if let Some(wait) = self.pipeline(step, active) {
                        strand.frames.push(Frame::Block(rest));
                        return Some(Pause::AtGate(wait));
                    }
                }
                Action::Native { fallback, .. } if has_hardware => {
                    strand.is_replaced = true;
                    strand.frames.extend([Frame::Block(rest), Frame::Count, Frame::Block(fallback)]);
                    break;
                }
                Action::Native { fallback, .. } => {
                    strand.frames.extend([Frame::Block(rest), Frame::Block(fallback)]);
                    break;
                }
                Action::Break => strand.loops.last_mut().expect("it is in a loop").broke.append(active),
                Action::Continue => strand.loops.last_mut().expect("it is in a loop").continued.append(active),
                Action::Return => active.clear(),
                action => self.instruction(action, active),
            }
        }
        None
    }
}
