//! Branches, loops and exits: which merges they make, and what the control depends on after them.
//!
//! Each place where paths meet has a [`Join`]. A path is added to it where that path ends or jumps. When the builder
//! comes to the place itself, it makes a merge for each lane on which the paths disagree.
//!
//! The head of a loop is the exception, as the path that comes round has not been built yet. So every lane that the loop
//! writes gets a `Carried` node at once, and that gets its second input when the loop has been built.
//!
//! An *exit* is a `Break`, a `Continue` or a `Return`. What follows one runs only for the work-items that did not take
//! it, so its control depends on the exit's. That lasts until they meet again: at the latch for a `Continue`, after the
//! loop for a `Break`, and never for a `Return`.

use std::collections::BTreeSet;

use super::Builder;
use super::cells::{Cell, Join};
use crate::flow::graph::{Event, Id, Kind};
use crate::ir::{self, Counter, Operand, Statement};
use crate::types::Scalar;

/// Where the exits of a loop lead.
pub(super) struct LoopJoins {
    for_break: Join,
    for_continue: Join,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum ExitKind {
    Break,
    Continue,
    Return,
}

pub(super) struct Exit {
    kind: ExitKind,
    control: Id,
}

impl Builder<'_> {
    pub(super) fn build_if(&mut self, condition: &Operand, then: &[Statement], otherwise: &[Statement]) {
        let log_start = self.cells.log_len();
        let outer_control = self.control;
        let first_exit = self.exits.len();

        let value = self.read(condition, 0);
        self.graph.critical_operands.push(value);
        let kind = match condition {
            Operand::Register { span, lanes, .. } => Kind::Branch { span: *span, register: Some(lanes.register) },
            Operand::Constant(..) => Kind::Branch { span: self.origin.span, register: None },
        };
        let branch = self.add_node(kind, Scalar::Bool, vec![value], outer_control);

        // The second arm starts from the values before the first. A join with that one path brings them back.
        let mut before_arms = self.cells.new_join();
        self.add_path_to(&mut before_arms);
        let mut after_arms = self.cells.new_join();

        self.build_scope(then, branch, Some(Event::Assume { condition: value, holds: true }));
        let then_falls_through = self.is_reachable;
        self.add_path_to(&mut after_arms);

        self.go_on_from(before_arms, Kind::Merge);
        self.build_scope(otherwise, branch, Some(Event::Assume { condition: value, holds: false }));
        let otherwise_falls_through = self.is_reachable;
        self.add_path_to(&mut after_arms);

        self.go_on_from(after_arms, Kind::Chosen);
        self.graph.events.push(Event::JoinArms);
        if then_falls_through != otherwise_falls_through {
            // Whoever gets here took the one arm that leads here.
            self.graph.events.push(Event::Assume { condition: value, holds: then_falls_through });
        }
        self.restore_control(outer_control, first_exit);
        self.compact_log(log_start);
    }

    pub(super) fn build_loop(&mut self, body: &[Statement], latch: &[Statement], counter: Option<&Counter>) {
        let log_start = self.cells.log_len();
        let outer_control = self.control;
        let first_exit = self.exits.len();

        let carried = self.carry_written_lanes([body, latch]);
        if let Some(Counter { lane, end, step, is_reversed }) = counter {
            let counter = self.read(&Operand::from(*lane), 0);
            let end = self.read(end, 0);
            let step = self.read(step, 0);
            self.graph.events.push(Event::Count { counter, end, step, is_reversed: *is_reversed });
        }
        let head = self.add_untyped_node(Kind::Control, vec![outer_control]);

        let mut after_loop = self.cells.new_join();
        after_loop = self.build_loop_block(body, head, after_loop);
        after_loop = self.build_loop_block(latch, head, after_loop);

        let comes_round = self.is_reachable;
        if comes_round {
            for (cell, node) in carried {
                self.graph.nodes[node].inputs.push(self.cells.get(cell));
            }
        }
        for exit in self.exits.split_off(first_exit) {
            // Whoever has left the loop misses all later rounds, if there are any.
            if comes_round && exit.kind != ExitKind::Continue {
                self.graph.nodes[head].inputs.push(exit.control);
            }
            // Whoever has left the kernel misses what follows the loop too.
            if exit.kind == ExitKind::Return {
                self.exits.push(exit);
            }
        }
        self.go_on_from(after_loop, Kind::Merge);
        self.restore_control(outer_control, first_exit);
        self.compact_log(log_start);
    }

    pub(super) fn take_exit(&mut self, kind: ExitKind) {
        if let Some(joins) = self.loops.last_mut() {
            match kind {
                ExitKind::Break => self.cells.add_path(&mut joins.for_break),
                ExitKind::Continue => self.cells.add_path(&mut joins.for_continue),
                ExitKind::Return => {}
            }
        }
        self.exits.push(Exit { kind, control: self.control });
        self.is_reachable = false;
    }

    /// Builds `block` under `control`, with an assumption if it is an arm of an `If`.
    fn build_scope(&mut self, block: &[Statement], control: Id, assumption: Option<Event>) {
        self.control = control;
        self.graph.events.push(Event::OpenScope);
        let is_arm = assumption.is_some();
        self.graph.events.extend(assumption);
        let first_exit = self.exits.len();
        self.block(block);
        // If all who enter an arm end in it, then it does not matter where each does.
        let own_exits = &self.exits[first_exit..];
        if is_arm && !self.is_reachable && own_exits.len() > 1 && own_exits.iter().all(|it| it.kind == ExitKind::Return)
        {
            self.exits.truncate(first_exit);
            self.exits.push(Exit { kind: ExitKind::Return, control });
        }
        self.graph.events.push(if is_arm { Event::CloseArm } else { Event::CloseScope });
    }

    /// Builds a loop's body or its latch. It returns `after_loop` with the path of each `Break` added.
    fn build_loop_block(&mut self, block: &[Statement], head: Id, after_loop: Join) -> Join {
        self.loops.push(LoopJoins { for_break: after_loop, for_continue: self.cells.new_join() });
        self.build_scope(block, head, None);
        let LoopJoins { for_break, mut for_continue } = self.loops.pop().expect("it was pushed above");
        self.add_path_to(&mut for_continue);
        self.go_on_from(for_continue, Kind::Merge);
        for_break
    }

    /// Puts a `Carried` node in each cell that the `blocks` write, and returns those cells with their nodes.
    fn carry_written_lanes(&mut self, blocks: [&[Statement]; 2]) -> Vec<(Cell, Id)> {
        let mut written = BTreeSet::new();
        for block in blocks {
            ir::walk_plain(block, &mut |statement| {
                for dest in statement.action.defs() {
                    written.extend(dest.picks.iter().map(|&lane| self.cells.of(dest.register, lane)));
                }
            });
        }
        self.merges += written.len();
        let mut carried = Vec::new();
        for cell in written {
            let node = self.add_untyped_node(Kind::Carried, vec![self.cells.get(cell)]);
            self.cells.set(cell, node);
            carried.push((cell, node));
        }
        carried
    }

    /// Says that the current path, if there is one, leads to `join`.
    fn add_path_to(&self, join: &mut Join) {
        if self.is_reachable && !self.is_past_limit() {
            self.cells.add_path(join);
        }
    }

    /// Moves to the place of `join`. Each lane then holds what the paths bring, merged where they differ.
    fn go_on_from(&mut self, join: Join, kind: Kind) {
        if self.is_past_limit() {
            return;
        }
        self.is_reachable = join.is_reached;
        for (cell, values) in self.cells.incoming(join) {
            if let [only] = values[..] {
                self.cells.set(cell, only);
            } else {
                self.merges += 1;
                let merge = self.add_untyped_node(kind, values);
                self.cells.set(cell, merge);
            }
        }
    }

    /// Goes back to `outer_control`, less the work-items that took one of the exits from `first_exit` on.
    fn restore_control(&mut self, outer_control: Id, first_exit: usize) {
        let mut inputs: Vec<_> = self.exits[first_exit..].iter().map(|exit| exit.control).collect();
        if inputs.is_empty() {
            self.control = outer_control;
        } else {
            inputs.push(outer_control);
            self.control = self.add_untyped_node(Kind::Control, inputs);
        }
    }

    /// Compacts the log from `start` on, so that a nest does not read its innermost changes again at every level.
    fn compact_log(&mut self, mut start: usize) {
        // An exit may have shown a join part of this stretch. That part must stay, since the join counts it.
        if let Some(joins) = self.loops.last() {
            start = start.max(joins.for_break.seen).max(joins.for_continue.seen);
        }
        self.cells.compact_log(start);
    }
}
