//! Lets registers that are never needed together be one.
//!
//! Where all barriers go through one place, a compiler must keep there every register that lives across any of them. A
//! kernel with twice the barriers would then take four times as long. But what grows with a kernel is the number of
//! temporaries, and of the copies that `UNROLL` and `DEF` make of a local. So registers with one name and one type are
//! shared, which also keeps the names in the listing true.
//!
//! A register is needed from its first mention to its last. If it comes into a loop from before, it is needed to that
//! loop's end. One that is first mentioned in a loop cannot be carried round it, since no path reads before it writes.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};

use crate::ir::{self, Action, Block, Lanes, Native, Operand, Program, RegisterId, Role, Statement};

/// The statements in which a register is needed, by their numbers in the order of the text.
#[derive(Clone, Copy)]
struct Life {
    first: usize,
    last: usize,
}

struct Survey {
    lives: Vec<Option<Life>>,
    statements: usize,
    /// The first and the last statement of each enclosing loop, outermost first.
    loops: Vec<Life>,
}

impl Survey {
    fn block(&mut self, block: &[Statement]) {
        for statement in block {
            self.statements += 1;
            for lanes in statement.action.uses().into_iter().chain(statement.action.defs()) {
                self.mention(lanes.register);
            }
            match &statement.action {
                Action::If { then, otherwise, .. } => [then, otherwise].into_iter().for_each(|arm| self.block(arm)),
                Action::Loop { body, latch, .. } => {
                    let mut last = self.statements;
                    ir::walk(std::slice::from_ref(statement), &mut |_| last += 1);
                    self.loops.push(Life { first: self.statements, last: last - 1 });
                    [body, latch].into_iter().for_each(|part| self.block(part));
                    self.loops.pop();
                }
                _ => {}
            }
        }
    }

    fn mention(&mut self, register: RegisterId) {
        let now = self.statements;
        let life = self.lives[register.0].get_or_insert(Life { first: now, last: now });
        let entered = self.loops.iter().find(|it| it.first > life.first);
        life.last = life.last.max(entered.map_or(now, |it| it.last));
    }
}

/// `blocks` are the whole of a lowered kernel, in order.
pub(super) fn share_registers(program: &mut Program, blocks: [&mut Block; 4]) {
    let mut survey = Survey { lives: vec![None; program.registers.len()], statements: 0, loops: Vec::new() };
    blocks.iter().for_each(|block| survey.block(block));
    let is_written = |id: usize| !matches!(program.registers[id].role, Role::Input(_));
    let mut lives: Vec<_> = survey.lives.iter().enumerate().filter_map(|(id, life)| Some((id, (*life)?))).collect();
    lives.retain(|&(id, _)| is_written(id));
    lives.sort_by_key(|(_, life)| life.first);

    let mut stand_ins: Vec<_> = (0..program.registers.len()).collect();
    let mut free_after = HashMap::<_, BinaryHeap<_>>::new();
    for (id, life) in lives {
        let alike = free_after.entry((&program.registers[id].name, program.registers[id].ty)).or_default();
        if let Some(&Reverse((last, other))) = alike.peek()
            && last < life.first
        {
            alike.pop();
            stand_ins[id] = other;
        }
        alike.push(Reverse((life.last, stand_ins[id])));
    }
    for register in &mut program.registers {
        register.uniform_in = None;
    }
    for block in blocks {
        ir::walk_mut(block, &mut |statement| {
            each_mention(&mut statement.action, |lanes| lanes.register = RegisterId(stand_ins[lanes.register.0]));
        });
    }
}

fn each_mention(action: &mut Action, mut visit: impl FnMut(&mut Lanes)) {
    let mut read = |operand: &mut Operand| {
        if let Operand::Register { lanes, .. } = operand {
            visit(lanes);
        }
    };
    for access in action.accesses_mut() {
        access.index.iter_mut().for_each(&mut read);
    }
    match action {
        Action::Compute { sources: values, .. } | Action::Atomic { values, .. } => {
            values.iter_mut().for_each(&mut read)
        }
        Action::Store { value, .. } | Action::If { condition: value, .. } | Action::Ballot { condition: value, .. } => {
            read(value)
        }
        Action::Shuffle { value, lane, .. } => [value, lane].into_iter().for_each(&mut read),
        Action::Native { form, .. } => match &mut **form {
            Native::Raw { operands, .. } => operands.iter_mut().for_each(&mut read),
            Native::Prefetch(_) => {}
            other => unreachable!("a target that has {other:?} has waves too"),
        },
        Action::Carry { .. } | Action::Wave { .. } | Action::Copy { .. } | Action::Pipeline(_) => {
            unreachable!("only a target that has waves has these")
        }
        _ => {}
    }
    for access in action.accesses_mut() {
        access.guard.iter_mut().for_each(&mut visit);
    }
    if let Action::Compute { dest, .. }
    | Action::Load { dest, .. }
    | Action::Atomic { old: Some(dest), .. }
    | Action::Shuffle { dest, .. }
    | Action::Ballot { dest, .. } = action
    {
        visit(dest);
    }
}
