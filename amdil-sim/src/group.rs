//! Runs one group at a time. Work-items that take different paths take turns, and meet again after them.

use amdil_core::fault::{self, Fault, FaultKind};
use amdil_core::ir::{Action, Input, Lanes, Operand, Origin, Program, Space, Statement, WAVE_SIZE};
use amdil_core::table::Op;

use crate::alu::{self, Rows};
use crate::registers::{Active, Registers};
use crate::{Argument, Launch, Memory, Window};

/// Where a slot's elements are.
pub enum Storage<'a> {
    Buffer(Window<'a>),
    Lds(Memory, usize),
}

impl Storage<'_> {
    pub fn window(&self) -> Window<'_> {
        match self {
            Storage::Buffer(window) => *window,
            Storage::Lds(memory, len) => Window { memory, start: 0, len: *len },
        }
    }
}

/// Who has left the current round of a loop.
#[derive(Default)]
struct Departed {
    broke: Vec<u16>,
    continued: Vec<u16>,
}

pub struct Group<'a> {
    pub launch: &'a Launch<'a>,
    pub program: &'a Program,
    pub registers: Registers,
    pub slots: Vec<Storage<'a>>,
    /// Room for an instruction's sources, its results, and the places that it touches.
    pub spare: [Vec<u64>; 3],
    pub results: Vec<u64>,
    pub places: Vec<usize>,
    pub origin: Origin,
    inputs: Vec<(Lanes, Input)>,
    local_ids: Vec<[u32; 3]>,
    id: [u32; 3],
    fault: Option<Fault>,
}

fn unflatten(number: u64, sizes: [u32; 3]) -> [u32; 3] {
    let [x, y, _] = sizes.map(u64::from);
    [number % x, number / x % y, number / x / y].map(|axis| axis as u32)
}

fn rejoin(active: &mut Vec<u16>, others: &mut Vec<u16>) {
    if !others.is_empty() {
        active.append(others);
        active.sort();
    }
}

impl<'a> Group<'a> {
    pub fn new(launch: &'a Launch<'a>) -> Group<'a> {
        let program = launch.kernel.program();
        let buffers = launch.arguments.iter().filter_map(|argument| match argument {
            Argument::Buffer(window) => Some(Storage::Buffer(*window)),
            Argument::Value(_) => None,
        });
        let lds = program.slots.iter().filter_map(|slot| {
            let Space::Lds(len) = slot.space else { return None };
            let memory = Memory::zeros(slot.element.scalar, len as usize * slot.element.lanes);
            Some(Storage::Lds(memory.expect("LDS is at most a mebibyte"), len as usize))
        });
        let mut group = Group {
            launch,
            program,
            registers: Registers::new(program),
            slots: buffers.chain(lds).collect(),
            spare: Default::default(),
            results: Vec::new(),
            places: Vec::new(),
            origin: Origin::default(),
            inputs: program.inputs().collect(),
            local_ids: (0..program.group_size()).map(|item| unflatten(item.into(), program.group)).collect(),
            id: [0; 3],
            fault: None,
        };
        group.set_inputs(|_| true);
        group
    }

    /// Runs the group with this number, and returns its first fault.
    pub fn run(&mut self, number: u64) -> Option<Fault> {
        self.id = unflatten(number, self.launch.groups);
        self.set_inputs(|input| matches!(input, Input::Gid | Input::Group));
        for slot in &self.slots {
            if let Storage::Lds(memory, _) = slot {
                memory.clear();
            }
        }
        let left = [0, 1, 2].map(|axis| self.launch.range[axis] - self.id[axis] * self.program.group[axis]);
        let in_range = |item: &u16| self.local_ids[*item as usize].iter().zip(left).all(|(&local, left)| local < left);
        let mut active = (0..self.local_ids.len() as u16).filter(in_range).collect();
        self.block(&self.program.body, &mut active, &mut Departed::default());
        self.fault.take()
    }

    pub fn global_id(&self, item: usize) -> [u32; 3] {
        [0, 1, 2].map(|axis| (self.id[axis] * self.program.group[axis]).wrapping_add(self.local_ids[item][axis]))
    }

    fn set_inputs(&mut self, wanted: impl Fn(Input) -> bool) {
        for &(lanes, input) in self.inputs.iter().filter(|(_, input)| wanted(*input)) {
            for lane in 0..lanes.picks.len() {
                let mut row = std::mem::take(&mut self.results);
                row.clear();
                row.extend((0..self.local_ids.len()).map(|item| self.input(input, lanes, lane, item)));
                self.registers.row_mut(lanes, lane).copy_from_slice(&row);
                self.results = row;
            }
        }
    }

    fn input(&self, input: Input, lanes: Lanes, lane: usize, item: usize) -> u64 {
        match input {
            Input::Gid => self.global_id(item)[lane].into(),
            Input::Lid => self.local_ids[item][lane].into(),
            Input::Group => self.id[lane].into(),
            Input::Groups => self.launch.groups[lane].into(),
            Input::Range => self.launch.range[lane].into(),
            Input::Wave => item as u64 / u64::from(WAVE_SIZE),
            Input::Lane => item as u64 % u64::from(WAVE_SIZE),
            Input::Len(slot) | Input::Len64(slot) => self.slots[slot.0].window().len as u64,
            Input::Value(position) => match self.launch.arguments[position] {
                Argument::Value(bytes) => match bytes[lane * lanes.scalar.bytes()..][..lanes.scalar.bytes()] {
                    [a] => a.into(),
                    [a, b] => u16::from_ne_bytes([a, b]).into(),
                    [a, b, c, d] => u32::from_ne_bytes([a, b, c, d]).into(),
                    ref eight => bytemuck::pod_read_unaligned(eight),
                },
                Argument::Buffer(_) => unreachable!("arguments match parameters"),
            },
            Input::Start(_) | Input::KernelId => unreachable!("only lowering asks for {input:?}"),
        }
    }

    /// Keeps the fault that `kind` describes, if it is the group's first.
    pub fn fail(&mut self, item: u16, kind: impl FnOnce() -> FaultKind) {
        if self.fault.is_none() {
            self.fault = Some(fault::fault(self.launch.kernel, self.origin, self.global_id(item.into()), kind()));
        }
    }

    /// Runs `block`, and leaves in `active` those who reach its end.
    fn block(&mut self, block: &[Statement], active: &mut Vec<u16>, departed: &mut Departed) {
        for statement in block {
            if active.is_empty() {
                return;
            }
            self.origin = statement.origin;
            match &statement.action {
                Action::Compute { op: Op::Dot, dest, sources } => self.dot(*dest, sources, active),
                Action::Compute { op, dest, sources } => {
                    self.compute(*op, dest.ty(), sources, active);
                    self.registers.write(*dest, active, &self.results);
                }
                Action::Load { dest, access } => self.load(*dest, access, active),
                Action::Store { access, value } => self.store(access, value, active),
                Action::Atomic { op, old, access, values } => self.atomic(*op, *old, access, values, active),
                // The checker has shown that the whole group is here, in step.
                Action::Barrier => {}
                Action::Uniform { dest, value } => {
                    self.compute(Op::Mov, dest.ty(), std::slice::from_ref(value), active);
                    self.results.chunks_exact_mut(active.len()).for_each(|row| row.fill(row[0]));
                    self.registers.write(*dest, active, &self.results);
                }
                Action::If { condition, then, otherwise } => {
                    let mut holds = self.registers.read(condition, 0, active, &mut self.spare[0]).iter();
                    let mut others: Vec<_> = active.extract_if(.., |_| holds.next() == Some(&0)).collect();
                    self.block(then, active, departed);
                    self.block(otherwise, &mut others, departed);
                    rejoin(active, &mut others);
                }
                Action::Loop { body, latch, .. } => self.cycle(body, latch, active),
                Action::Break => departed.broke.append(active),
                Action::Continue => departed.continued.append(active),
                Action::Return => active.clear(),
            }
        }
    }

    fn cycle(&mut self, body: &[Statement], latch: &[Statement], active: &mut Vec<u16>) {
        let mut departed = Departed::default();
        while !active.is_empty() {
            self.block(body, active, &mut departed);
            rejoin(active, &mut departed.continued);
            self.block(latch, active, &mut departed);
        }
        rejoin(active, &mut departed.broke);
    }

    /// Leaves every lane of the result in `results`.
    fn compute(&mut self, op: Op, to: amdil_core::types::Type, sources: &[Operand], active: &Active) {
        let from = sources[0].ty().scalar;
        self.results.resize(to.lanes * active.len(), 0);
        for (lane, results) in self.results.chunks_exact_mut(active.len()).enumerate() {
            let mut rows: [&[u64]; 3] = [&[]; 3];
            for ((row, source), spare) in rows.iter_mut().zip(sources).zip(&mut self.spare) {
                *row = self.registers.read(source, lane, active, spare);
            }
            alu::apply(op, from, to.scalar, Rows { sources: rows, results });
        }
    }

    fn dot(&mut self, dest: Lanes, sources: &[Operand], active: &Active) {
        self.compute(Op::Mul, sources[0].ty(), sources, active);
        let (sum, products) = self.results.split_at_mut(active.len());
        for product in products.chunks_exact(active.len()) {
            sum.clone_into(&mut self.spare[0]);
            alu::apply(
                Op::Add,
                dest.scalar,
                dest.scalar,
                Rows { sources: [&self.spare[0], product, &[]], results: sum },
            );
        }
        self.registers.write(dest, active, sum);
    }
}
