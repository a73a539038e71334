//! Builds the [`Graph`] of a kernel, in one pass over its IR.
//!
//! The builder steps through the statements in the order of the text, and keeps the node that each lane holds. To read
//! a lane is to look that up, and to write one is to make a node and put it there. Control is structured, so the places
//! where paths meet are known beforehand, and no dominators are needed.
//!
//! The invariant, at any statement that can be reached: each lane's node stands for every value that the lane can hold
//! there, and `control` depends on every condition that decides whether a work-item gets there.
//!
//! This file turns instructions into nodes. `control` follows branches and loops, and `cells` keeps the lanes.

mod cells;
mod control;

use std::collections::HashSet;

use cells::Cells;
use control::{Exit, ExitKind, LoopJoins};

use super::graph::{Collective, Event, Graph, Id, Kind, Node, Read, START, UNWRITTEN};
use crate::diagnostic::Diagnostic;
use crate::ir::{
    self, Access, Action, Lanes, Native, Operand, Origin, Pipeline, Program, RegisterId, Statement, WAVE_SIZE,
};
use crate::limits;
use crate::table::{Form, Op, WaveOp};
use crate::types::Scalar;

impl Graph {
    /// Nothing is said of the `spoiled` registers, whose writes may be missing because of errors.
    pub fn of(program: &Program, spoiled: &HashSet<RegisterId>) -> Result<Graph, Diagnostic> {
        let mut builder = Builder::new(program, spoiled);
        builder.block(&program.body);
        if builder.is_past_limit() {
            let message = format!("the kernel's branches and loops change more than {} lanes in all", limits::MERGES);
            return Err(Diagnostic::new(builder.origin.span, message).within(builder.origin.call));
        }
        let mut graph = builder.graph;
        graph.mutable_slots = program.slots.iter().map(|slot| !slot.is_read_only() && !slot.is_private()).collect();
        graph.private_slots = program.slots.iter().map(|slot| slot.is_private()).collect();
        graph.has_waves_in_rows = program.group[0].is_multiple_of(WAVE_SIZE);
        graph.users = users_of(&graph.nodes);
        Ok(graph)
    }
}

fn users_of(nodes: &[Node]) -> Vec<Vec<Id>> {
    let mut users = vec![Vec::new(); nodes.len()];
    for (id, node) in nodes.iter().enumerate() {
        for &input in &node.inputs {
            users[input].push(id);
        }
        if node.control != START {
            users[node.control].push(id);
        }
    }
    users
}

struct Builder<'a> {
    graph: Graph,
    spoiled: &'a HashSet<RegisterId>,
    cells: Cells,
    /// How many merges have been made. Past the limit, nothing more is built.
    merges: usize,
    /// Whether any path leads to the current statement.
    is_reachable: bool,
    /// The control and the origin of the current statement.
    control: Id,
    origin: Origin,
    /// The enclosing loops, innermost last.
    loops: Vec<LoopJoins>,
    /// The earlier exits by which a work-item may have skipped the current statement.
    exits: Vec<Exit>,
}

impl<'a> Builder<'a> {
    fn new(program: &Program, spoiled: &'a HashSet<RegisterId>) -> Builder<'a> {
        let mut builder = Builder {
            graph: Graph::default(),
            spoiled,
            cells: Cells::new(&program.registers),
            merges: 0,
            is_reachable: true,
            control: START,
            origin: Origin::default(),
            loops: Vec::new(),
            exits: Vec::new(),
        };
        // These two are `UNWRITTEN` and `START`.
        builder.add_untyped_node(Kind::Unwritten, Vec::new());
        builder.add_untyped_node(Kind::Control, Vec::new());
        for (lanes, input) in program.inputs() {
            builder.write(lanes, |_, position| (Kind::Input(input, lanes.picks[position]), Vec::new()));
        }
        builder
    }

    fn is_past_limit(&self) -> bool {
        self.merges > limits::MERGES
    }

    fn add_node(&mut self, kind: Kind, scalar: Scalar, inputs: Vec<Id>, control: Id) -> Id {
        let id = self.graph.nodes.len();
        let collectives_before = self.graph.collectives.len();
        self.graph.nodes.push(Node { kind, scalar, inputs, control, collectives_before, origin: self.origin });
        self.graph.events.push(Event::Define(id));
        id
    }

    /// Adds a node that no statement makes, so that it has neither a type nor a control of its own.
    fn add_untyped_node(&mut self, kind: Kind, inputs: Vec<Id>) -> Id {
        self.add_node(kind, Scalar::Bool, inputs, START)
    }

    /// The value of one lane of `operand`.
    fn read(&mut self, operand: &Operand, position: usize) -> Id {
        match *operand {
            Operand::Constant(scalar, ref bits) => {
                self.add_node(Kind::Constant(bits[position]), scalar, Vec::new(), START)
            }
            Operand::Register { lanes, .. } if self.spoiled.contains(&lanes.register) => UNWRITTEN,
            Operand::Register { lanes, negated, span } => {
                let lane = lanes.picks[position];
                let value = self.cells.get(self.cells.of(lanes.register, lane));
                self.graph.reads.push(Read {
                    value,
                    register: lanes.register,
                    lane,
                    collectives_before: self.graph.collectives.len(),
                    origin: Origin { span, ..self.origin },
                });
                if negated { self.add_node(Kind::Compute(Op::Neg), lanes.scalar, vec![value], START) } else { value }
            }
        }
    }

    /// The values of all the lanes of all the `operands`.
    fn read_all<'o>(&mut self, operands: impl IntoIterator<Item = &'o Operand>) -> Vec<Id> {
        let mut values = Vec::new();
        for operand in operands {
            for position in 0..operand.ty().lanes {
                values.push(self.read(operand, position));
            }
        }
        values
    }

    /// Writes each lane of `dest` with a new node. `describe` gives its kind and its inputs, from its position.
    ///
    /// An instruction reads all its operands before it writes, so every node is made before any lane is set. For the
    /// same reason, an instruction with several results must do its reading before the first call of this.
    fn write(&mut self, dest: Lanes, mut describe: impl FnMut(&mut Self, usize) -> (Kind, Vec<Id>)) {
        let mut values = [UNWRITTEN; 16];
        for (position, value) in values[..dest.picks.len()].iter_mut().enumerate() {
            let (kind, inputs) = describe(self, position);
            *value = self.add_node(kind, dest.scalar, inputs, self.control);
        }
        for (&lane, value) in dest.picks.iter().zip(values) {
            self.cells.set(self.cells.of(dest.register, lane), value);
            self.graph.writes.push((dest.register, value));
        }
    }

    fn block(&mut self, block: &[Statement]) {
        for statement in block {
            if !self.is_reachable || self.is_past_limit() {
                return;
            }
            self.origin = statement.origin;
            if let Some(scope) = statement.action.scope() {
                let (origin, control) = (self.origin, self.control);
                self.graph.collectives.push(Collective { origin, control, scope, shared: Vec::new() });
            }
            self.action(&statement.action);
        }
    }

    fn action(&mut self, action: &Action) {
        match action {
            Action::Compute { op, dest, sources } => self.compute(*op, *dest, sources),
            Action::Carry { op: _, dest, out, sources, carry } => {
                // `DOT` serves, since no analysis concludes more from it than that it depends on its inputs.
                let inputs = self.read_all(sources.iter().chain([carry]));
                for result in [*dest].into_iter().chain(*out) {
                    self.write(result, |_, _| (Kind::Compute(Op::Dot), inputs.clone()));
                }
            }
            Action::Load { dest, access } => self.load(*dest, access),
            Action::Store { access, value } => {
                self.access(access);
                self.read_all([value]);
            }
            Action::Atomic { op: _, old, access, values } => {
                self.access(access);
                self.read_all(values);
                if let Some(old) = old {
                    self.write(*old, |_, _| (Kind::Exchanged, Vec::new()));
                }
            }
            // No other statement reads `staging`, so it needs no value.
            Action::Copy { to, from, staging: _ } => {
                self.access(from);
                self.access(to);
            }
            Action::Uniform { dest, value } => {
                self.write(*dest, |this, position| (Kind::Uniform, vec![this.read(value, position)]));
            }
            Action::Shuffle { dest, value, lane } => {
                let lane = self.read(lane, 0);
                self.write(*dest, |this, position| (Kind::Shuffled, vec![this.read(value, position), lane]));
            }
            Action::Ballot { dest, condition } => {
                self.write(*dest, |this, _| (Kind::Folded, vec![this.read(condition, 0)]));
            }
            Action::Wave { op, dest, value } => {
                let kind = if matches!(op, WaveOp::Scan | WaveOp::Match) { Kind::Scanned } else { Kind::Folded };
                self.write(*dest, |this, position| (kind, vec![this.read(value, position)]));
            }
            Action::Barrier
            | Action::WaveBarrier
            | Action::GridBarrier
            | Action::Fence
            | Action::GroupFence
            | Action::Commit
            | Action::Wait(_) => {}
            Action::Pipeline(step) => self.pipeline(action, step),
            Action::Native { form, fallback } => {
                action.accesses().for_each(|access| _ = self.access(access));
                self.native(form, fallback);
            }
            Action::Print { format: _, values } => _ = self.read_all(values),
            Action::Assert { condition, rule: _ } => {
                let value = self.read(condition, 0);
                self.graph.critical_operands.push(value);
            }
            Action::If { condition, then, otherwise } => self.build_if(condition, then, otherwise),
            Action::Loop { body, latch, counter } => self.build_loop(body, latch, counter.as_deref()),
            Action::Break => self.take_exit(ExitKind::Break),
            Action::Continue => self.take_exit(ExitKind::Continue),
            Action::Return => self.take_exit(ExitKind::Return),
        }
    }

    fn compute(&mut self, op: Op, dest: Lanes, sources: &[Operand]) {
        self.write(dest, |this, position| {
            let inputs = match op.form() {
                Form::Reduce => this.read_all(sources),
                _ => sources.iter().map(|source| this.read(source, position)).collect(),
            };
            if matches!(op, Op::Div | Op::Rem) {
                this.graph.critical_operands.extend(&inputs);
            }
            (Kind::Compute(op), inputs)
        });
    }

    fn load(&mut self, dest: Lanes, access: &Access) {
        let index = self.access(access);
        self.write(dest, |_, position| {
            let lane = dest.picks[position];
            let kind = Kind::Loaded { slot: access.slot, access: access.id, register: dest.register, lane };
            (kind, Vec::from_iter(index))
        });
    }

    /// Records `access`, and returns the value of its index unless that is constant.
    fn access(&mut self, access: &Access) -> Option<Id> {
        let coordinates = self.read_all(&access.index);
        let index = match coordinates[..] {
            [] => None,
            [only] => Some(only),
            // A pixel depends on both coordinates. `DOT` serves, since no analysis concludes more from it than that.
            _ => Some(self.add_untyped_node(Kind::Compute(Op::Dot), coordinates)),
        };
        let &Access { id, slot, offset, count, .. } = access;
        self.graph.critical_operands.extend(index);
        self.graph.events.push(Event::Access { id, slot, index, offset, count });
        index
    }

    /// All that is known of it is what it declares.
    fn pipeline(&mut self, action: &Action, step: &Pipeline) {
        let span = self.origin.span;
        let operand = |lanes| Operand::Register { lanes, negated: false, span };
        let mut shared = self.read_all(&step.shared_lanes().map(operand));
        self.graph.critical_operands.extend(&shared);
        shared.extend(action.accesses().filter_map(|access| self.access(access)));
        self.graph.collectives.last_mut().expect("it is a collective").shared = shared;
        self.read_all(&Vec::from_iter(step.own_lanes().into_iter().map(operand)));
        for dest in action.defs() {
            self.write(dest, |_, _| (Kind::Summed, Vec::new()));
        }
    }

    /// The fallback says what it does. An operand of a `RAW` that it does not write is taken to be an input of the line.
    fn native(&mut self, form: &Native, fallback: &[Statement]) {
        if let Native::Raw { operands, .. } = form {
            for operand in operands {
                if operand.lanes().is_some_and(|lane| !writes_lane(fallback, lane)) {
                    self.read(operand, 0);
                }
            }
        }
        self.block(fallback);
    }
}

/// Whether any statement of `block` writes the one lane of `lane`.
fn writes_lane(block: &[Statement], lane: Lanes) -> bool {
    let mut is_written = false;
    ir::walk_plain(block, &mut |statement| {
        for dest in statement.action.defs() {
            is_written |= dest.register == lane.register && dest.picks.contains(&lane.picks[0]);
        }
    });
    is_written
}
