//! Builds the [`Graph`] of a kernel, in one pass over its IR.

use std::collections::{BTreeMap, HashSet};

use super::graph::{Event, Graph, Id, Kind, Node, Read, START, UNWRITTEN};
use crate::diagnostic::Diagnostic;
use crate::ir::{self, Access, Action, Counter, Lanes, Native, Operand, Origin, Program, RegisterId, Role, Statement};
use crate::limits;
use crate::table::{Form, Op};
use crate::types::Scalar;

impl Graph {
    /// Nothing is said of the `spoiled` registers, whose writes may be missing because of errors.
    pub fn of(program: &Program, spoiled: &HashSet<RegisterId>) -> Result<Graph, Diagnostic> {
        let mut builder = Builder::new(program, spoiled);
        builder.block(&program.body);
        if builder.merges > limits::MERGES {
            let message = format!("the kernel's branches and loops change more than {} lanes in all", limits::MERGES);
            return Err(Diagnostic::new(builder.origin.span, message).within(builder.origin.call));
        }
        let mut graph = builder.graph;
        graph.mutable_slots = program.slots.iter().map(|slot| !slot.is_read_only()).collect();
        graph.users = vec![Vec::new(); graph.nodes.len()];
        for (id, node) in graph.nodes.iter().enumerate() {
            for &input in &node.inputs {
                graph.users[input].push(id);
            }
            if node.control != START {
                graph.users[node.control].push(id);
            }
        }
        Ok(graph)
    }
}

/// A point that several paths lead to. It looks only at lanes that changed, so its cost does not grow with the
/// number of registers.
struct Join {
    /// How much of the log it has seen.
    seen: usize,
    is_reached: bool,
    arriving: BTreeMap<usize, Vec<Id>>,
}

struct LoopJoins {
    exit: Join,
    latch: Join,
}

#[derive(Clone, Copy, PartialEq)]
enum Exit {
    Break,
    Continue,
    Return,
}

struct Builder<'a> {
    graph: Graph,
    spoiled: &'a HashSet<RegisterId>,
    /// The lanes that have been looked at where paths meet. Past the limit, nothing more is built.
    merges: usize,
    /// The position in `current` of each register's first lane.
    first_cell: Vec<usize>,
    current: Vec<Id>,
    /// Every change to `current`: the cell and what it held before.
    log: Vec<(usize, Id)>,
    reachable: bool,
    control: Id,
    origin: Origin,
    loops: Vec<LoopJoins>,
    /// Exits that may skip the current statement, with their control.
    exits: Vec<(Exit, Id)>,
}

impl<'a> Builder<'a> {
    fn new(program: &Program, spoiled: &'a HashSet<RegisterId>) -> Builder<'a> {
        let mut builder = Builder {
            graph: Graph::default(),
            spoiled,
            merges: 0,
            first_cell: Vec::new(),
            current: Vec::new(),
            log: Vec::new(),
            reachable: true,
            control: START,
            origin: Origin::default(),
            loops: Vec::new(),
            exits: Vec::new(),
        };
        builder.free_node(Kind::Unwritten, Vec::new());
        builder.free_node(Kind::Control, Vec::new());
        for register in &program.registers {
            let first = match register.role {
                Role::SharesWith(other) => builder.first_cell[other.0],
                _ => builder.current.len(),
            };
            builder.first_cell.push(first);
            for lane in 0..register.ty.lanes as u8 {
                let value = match register.role {
                    Role::Input(input) => builder.node(Kind::Input(input, lane), register.ty.scalar, Vec::new(), START),
                    _ => UNWRITTEN,
                };
                builder.current.push(value);
            }
        }
        builder
    }

    fn node(&mut self, kind: Kind, scalar: Scalar, inputs: Vec<Id>, control: Id) -> Id {
        let id = self.graph.nodes.len();
        self.graph.nodes.push(Node {
            kind,
            scalar,
            inputs,
            control,
            epoch: self.graph.collectives.len(),
            origin: self.origin,
        });
        self.graph.events.push(Event::Define(id));
        id
    }

    /// A node that no statement makes, so that it has neither a type nor a control of its own.
    fn free_node(&mut self, kind: Kind, inputs: Vec<Id>) -> Id {
        self.node(kind, Scalar::Bool, inputs, START)
    }

    fn set(&mut self, cell: usize, value: Id) {
        if self.current[cell] != value {
            self.log.push((cell, std::mem::replace(&mut self.current[cell], value)));
        }
    }

    fn read(&mut self, operand: &Operand, position: usize) -> Id {
        match *operand {
            Operand::Constant(scalar, ref bits) => self.node(Kind::Constant(bits[position]), scalar, Vec::new(), START),
            Operand::Register { lanes, .. } if self.spoiled.contains(&lanes.register) => UNWRITTEN,
            Operand::Register { lanes, negated, span } => {
                let (register, lane) = (lanes.register, lanes.picks[position]);
                let value = self.current[self.first_cell[register.0] + lane as usize];
                self.graph.reads.push(Read {
                    value,
                    register,
                    lane,
                    epoch: self.graph.collectives.len(),
                    origin: Origin { span, ..self.origin },
                });
                if negated { self.node(Kind::Compute(Op::Neg), lanes.scalar, vec![value], START) } else { value }
            }
        }
    }

    fn read_all(&mut self, operand: &Operand) -> Vec<Id> {
        (0..operand.ty().lanes).map(|position| self.read(operand, position)).collect()
    }

    /// Makes each lane of `dest`, and only then writes them.
    fn write(&mut self, dest: Lanes, mut make: impl FnMut(&mut Self, usize) -> (Kind, Vec<Id>)) {
        let mut values = [UNWRITTEN; 16];
        for (position, value) in values[..dest.picks.len()].iter_mut().enumerate() {
            let (kind, inputs) = make(self, position);
            *value = self.node(kind, dest.scalar, inputs, self.control);
        }
        for (&lane, value) in dest.picks.iter().zip(values) {
            self.set(self.first_cell[dest.register.0] + lane as usize, value);
        }
    }

    fn access(&mut self, access: &Access) -> Option<Id> {
        let lanes = access.index.as_ref().map_or(Vec::new(), |index| self.read_all(index));
        // What is read from an image depends on both coordinates.
        let index =
            if lanes.len() > 1 { Some(self.free_node(Kind::Compute(Op::Dot), lanes)) } else { lanes.first().copied() };
        let &Access { id, slot, offset, count, .. } = access;
        self.graph.steering.extend(index);
        self.graph.events.push(Event::Access { id, slot, index, offset, count });
        index
    }

    fn block(&mut self, block: &[Statement]) {
        for statement in block {
            if self.reachable && self.merges <= limits::MERGES {
                self.origin = statement.origin;
                let logged = self.log.len();
                self.action(&statement.action);
                if matches!(statement.action, Action::If { .. } | Action::Loop { .. }) {
                    self.compact_log(logged);
                }
            }
        }
    }

    /// Keeps each cell's first change from `start` on, so that a nest does not read its innermost changes again at
    /// every level. What a join has seen stays, since the join counts it.
    fn compact_log(&mut self, start: usize) {
        let start = self.loops.last().map_or(start, |joins| start.max(joins.exit.seen).max(joins.latch.seen));
        let mut changes = self.log.split_off(start);
        changes.sort_by_key(|&(cell, _)| cell);
        changes.dedup_by_key(|&mut (cell, _)| cell);
        self.log.append(&mut changes);
    }

    fn action(&mut self, action: &Action) {
        match action {
            Action::Compute { op, dest, sources } => self.write(*dest, |this, position| {
                let inputs: Vec<_> = if op.form() == Form::Reduce {
                    sources.iter().flat_map(|source| this.read_all(source)).collect()
                } else {
                    sources.iter().map(|source| this.read(source, position)).collect()
                };
                if matches!(op, Op::Div | Op::Rem) {
                    this.graph.steering.extend(&inputs);
                }
                (Kind::Compute(*op), inputs)
            }),
            Action::Load { dest, access } => {
                let index = self.access(access);
                self.write(*dest, |_, position| {
                    let (register, lane) = (dest.register, dest.picks[position]);
                    (Kind::Loaded { slot: access.slot, access: access.id, register, lane }, index.into_iter().collect())
                });
            }
            Action::Store { access, value } => {
                self.access(access);
                self.read_all(value);
            }
            Action::Atomic { old, access, values, .. } => {
                self.access(access);
                values.iter().for_each(|value| _ = self.read_all(value));
                old.iter().for_each(|&old| self.write(old, |_, _| (Kind::Exchanged, Vec::new())));
            }
            Action::Barrier | Action::GridBarrier => self.meet(),
            Action::Fence | Action::Commit | Action::Wait(_) => {}
            Action::Shuffle { dest, value, lane } => {
                self.meet();
                let lane = self.read(lane, 0);
                self.write(*dest, |this, position| (Kind::Shuffled, vec![this.read(value, position), lane]));
            }
            Action::Ballot { dest, condition } => {
                self.meet();
                self.write(*dest, |this, _| (Kind::Shuffled, vec![this.read(condition, 0)]));
            }
            Action::Copy { to, from, .. } => [from, to].into_iter().for_each(|access| _ = self.access(access)),
            Action::Native { form, fallback } => self.native(form, fallback),
            Action::Uniform { dest, value } => {
                self.meet();
                self.write(*dest, |this, position| (Kind::Shared, vec![this.read(value, position)]));
            }
            Action::Print { values, .. } => values.iter().for_each(|value| _ = self.read_all(value)),
            Action::Assert { condition, .. } => {
                let value = self.read(condition, 0);
                self.graph.steering.push(value);
            }
            Action::If { condition, then, otherwise } => self.fork(condition, then, otherwise),
            Action::Loop { body, latch, counter } => self.cycle(body, latch, counter.as_deref()),
            Action::Break => self.leave(Exit::Break),
            Action::Continue => self.leave(Exit::Continue),
            Action::Return => self.leave(Exit::Return),
        }
    }

    fn meet(&mut self) {
        self.graph.collectives.push((self.origin, self.control));
    }

    /// The fallback says what it does. The native form may need more of its operands.
    fn native(&mut self, form: &Native, fallback: &[Statement]) {
        match form {
            Native::GroupMma { a, b, .. } => {
                self.meet();
                for blocks in [a, b] {
                    let start = self.read(&blocks.start.into(), 0);
                    self.graph.uniform_operands.push((self.origin, start));
                }
            }
            Native::Raw { operands, .. } => {
                for operand in operands {
                    let Operand::Register { lanes, .. } = operand else { continue };
                    let writes = |dest: Lanes| dest.register == lanes.register && dest.picks.contains(&lanes.picks[0]);
                    let mut is_result = false;
                    ir::walk_plain(fallback, &mut |it| is_result |= it.action.defs().into_iter().any(writes));
                    if !is_result {
                        self.read(operand, 0);
                    }
                }
            }
            Native::Mma { .. } | Native::GroupMmaEnd => {}
        }
        self.block(fallback);
    }

    fn join(&self) -> Join {
        Join { seen: self.log.len(), is_reached: false, arriving: BTreeMap::new() }
    }

    fn arrive(&mut self, join: &mut Join) {
        if !self.reachable || self.merges > limits::MERGES {
            return;
        }
        for &(cell, before) in &self.log[join.seen..] {
            // A lane that changes for the first time had its old value on every path that arrived earlier.
            let values =
                join.arriving.entry(cell).or_insert_with(|| if join.is_reached { vec![before] } else { Vec::new() });
            if values.last() != Some(&self.current[cell]) {
                values.push(self.current[cell]);
            }
        }
        (join.seen, join.is_reached) = (self.log.len(), true);
    }

    fn land(&mut self, mut join: Join) {
        if self.merges > limits::MERGES {
            return;
        }
        for &(cell, before) in &self.log[join.seen..] {
            join.arriving.entry(cell).or_insert_with(|| vec![before]);
        }
        for (cell, values) in join.arriving {
            self.merges += usize::from(values.len() > 1);
            let value = if let [only] = values[..] { only } else { self.free_node(Kind::Merge, values) };
            self.set(cell, value);
        }
        self.reachable = join.is_reached;
    }

    fn leave(&mut self, exit: Exit) {
        if let Some(mut joins) = self.loops.pop() {
            match exit {
                Exit::Break => self.arrive(&mut joins.exit),
                Exit::Continue => self.arrive(&mut joins.latch),
                Exit::Return => {}
            }
            self.loops.push(joins);
        }
        self.exits.push((exit, self.control));
        self.reachable = false;
    }

    /// Sets the control to `outer`, tainted by the exits from `first_exit` on.
    fn resume_control(&mut self, outer: Id, first_exit: usize) {
        let inputs: Vec<_> = self.exits[first_exit..].iter().map(|&(_, control)| control).chain([outer]).collect();
        self.control = if inputs.len() == 1 { outer } else { self.free_node(Kind::Control, inputs) };
    }

    fn fork(&mut self, condition: &Operand, then: &[Statement], otherwise: &[Statement]) {
        let value = self.read(condition, 0);
        self.graph.steering.push(value);
        let kind = match condition {
            Operand::Register { span, lanes, .. } => Kind::Branch(*span, Some(lanes.register)),
            Operand::Constant(..) => Kind::Branch(self.origin.span, None),
        };
        let (outer, first_exit) = (self.control, self.exits.len());
        let branch = self.node(kind, Scalar::Bool, vec![value], outer);
        let (mut end, mut start) = (self.join(), self.join());
        self.arrive(&mut start);
        let mut start = Some(start);
        let reaches_end = [(then, true), (otherwise, false)].map(|(block, holds)| {
            self.control = branch;
            self.graph.events.extend([Event::Open, Event::Assume(value, holds)]);
            self.block(block);
            self.graph.events.push(Event::Close);
            self.arrive(&mut end);
            let reaches_end = self.reachable;
            start.take().into_iter().for_each(|start| self.land(start));
            reaches_end
        });
        self.land(end);
        if reaches_end[0] != reaches_end[1] {
            self.graph.events.push(Event::Assume(value, reaches_end[0]));
        }
        self.resume_control(outer, first_exit);
    }

    fn cycle(&mut self, body: &[Statement], latch: &[Statement], counter: Option<&Counter>) {
        let mut carried = BTreeMap::new();
        for block in [body, latch] {
            ir::walk_plain(block, &mut |statement| {
                for dest in statement.action.defs() {
                    carried.extend(
                        dest.picks.iter().map(|&lane| (self.first_cell[dest.register.0] + lane as usize, UNWRITTEN)),
                    );
                }
            });
        }
        self.merges += carried.len();
        for (&cell, value) in &mut carried {
            *value = self.free_node(Kind::Carried, vec![self.current[cell]]);
            self.set(cell, *value);
        }
        if let Some(counter) = counter {
            let [counter, end, step] =
                [&counter.lane.into(), &counter.end, &counter.step].map(|operand| self.read(operand, 0));
            self.graph.events.push(Event::Count { counter, end, step });
        }
        let (outer, first_exit) = (self.control, self.exits.len());
        let head = self.free_node(Kind::Control, vec![outer]);
        self.loops.push(LoopJoins { exit: self.join(), latch: self.join() });
        for block in [body, latch] {
            self.control = head;
            self.graph.events.push(Event::Open);
            self.block(block);
            self.graph.events.push(Event::Close);
            let Some(mut joins) = self.loops.pop() else { return };
            self.arrive(&mut joins.latch);
            self.land(joins.latch);
            self.loops.push(LoopJoins { exit: joins.exit, latch: self.join() });
        }
        if self.reachable {
            carried.into_iter().for_each(|(cell, value)| self.graph.nodes[value].inputs.push(self.current[cell]));
        }
        // Who has left the loop misses all later rounds, if there are any. Who has left the kernel misses what follows
        // it too.
        let exits = self.exits.split_off(first_exit);
        let leavers = exits.iter().filter(|(exit, _)| *exit != Exit::Continue && self.reachable);
        self.graph.nodes[head].inputs.extend(leavers.map(|exit| exit.1));
        self.exits.extend(exits.into_iter().filter(|(exit, _)| *exit == Exit::Return));
        self.loops.pop().into_iter().for_each(|joins| self.land(joins.exit));
        self.resume_control(outer, first_exit);
    }
}
