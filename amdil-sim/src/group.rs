//! The state of one group, which a thread sets up again for each group that it runs.

use amdil_core::fault::{self, Fault, FaultKind};
use amdil_core::ir::{Input, Lanes, Origin, Program, SlotId, TEAM_SIZE, WAVE_SIZE};

use crate::gates::Gates;
use crate::handoff::Handoffs;
use crate::host_memory::OutOfMemory;
use crate::launch::Launch;
use crate::lds::LdsHistory;
use crate::loops::Progress;
use crate::profile::Tally;
use crate::registers::Registers;
use crate::shadow::Barriers;
use crate::tile_history::TileHistory;
use crate::{Argument, Memory, Window, unflatten};

/// For each slot that owns LDS or private memory, that memory and its history.
pub struct Lds(Vec<Option<(Memory, LdsHistory)>>);

impl Lds {
    fn new(launch: &Launch) -> Result<Lds, OutOfMemory> {
        let mut all = Vec::new();
        for (slot, layout) in launch.kernel.program().slots.iter().zip(&launch.layouts) {
            let is_watched = launch.sanitizer.watches_memory && slot.is_lds();
            let watched_len = if is_watched { layout.history_len(slot) } else { 0 };
            let copies = if slot.is_private() { launch.kernel.program().group_size() } else { 1 };
            let own = || Ok((Memory::for_slot(slot, copies)?, LdsHistory::new(watched_len)?));
            all.push(slot.lds_layout().or(slot.private_layout()).is_some().then(own).transpose()?);
        }
        Ok(Lds(all))
    }

    /// The memory that `slot` is in, which is the launch's unless it is LDS or private.
    pub fn memory<'a>(&'a self, launch: &Launch<'a>, slot: SlotId) -> &'a Memory {
        let owner = launch.layouts[slot.0].owner;
        match (&self.0[owner], launch.windows[owner]) {
            (Some((memory, _)), _) | (_, Some(Window { memory, .. })) => memory,
            (None, None) => unreachable!("every slot has memory"),
        }
    }

    pub fn history(&mut self, owner: usize) -> Option<&mut LdsHistory> {
        self.0[owner].as_mut().map(|(_, history)| history)
    }

    pub fn histories(&mut self) -> impl Iterator<Item = &mut LdsHistory> {
        self.0.iter_mut().flatten().map(|(_, history)| history)
    }
}

pub struct Group<'a> {
    pub launch: &'a Launch<'a>,
    pub program: &'a Program,
    pub registers: Registers,
    pub slots: Lds,
    /// Room for an instruction's sources, its results, and the places that it touches.
    pub spare: [Vec<u64>; 3],
    pub results: Vec<u64>,
    pub places: Vec<usize>,
    pub grains: Vec<usize>,
    pub origin: Origin,
    /// The group's number in the launch, its clock, and the steps that it has taken.
    pub number: u32,
    pub time: u32,
    pub steps: u64,
    /// How often it has run out of steps and been given more.
    pub stalls: u32,
    pub barriers: Barriers,
    pub handoffs: Handoffs,
    /// How many batches of copies each work-item has made.
    pub batches: Vec<u32>,
    pub progress: Progress<'a>,
    pub gates: Gates,
    /// The same before the first statement.
    fresh_gates: Gates,
    pub tiles: TileHistory,
    /// The access whose read of unwritten LDS is the group's fault, if it is.
    pub early_read: Option<usize>,
    /// Set if the launch is profiled.
    pub tally: Option<Box<Tally>>,
    inputs: Vec<(Lanes, Input)>,
    local_ids: Vec<[u32; 3]>,
    id: [u32; 3],
    pub fault: Option<Fault>,
}

impl<'a> Group<'a> {
    pub fn new(launch: &'a Launch<'a>) -> Result<Group<'a>, OutOfMemory> {
        let program = launch.kernel.program();
        let mut group = Group {
            launch,
            program,
            registers: Registers::new(program)?,
            slots: Lds::new(launch)?,
            spare: Default::default(),
            results: Vec::new(),
            places: Vec::new(),
            grains: Vec::new(),
            origin: Origin::default(),
            inputs: program.inputs().collect(),
            local_ids: (0..program.group_size()).map(|item| unflatten(item, program.group)).collect(),
            number: 0,
            time: 0,
            barriers: Barriers::default(),
            handoffs: Handoffs::default(),
            batches: vec![0; program.group_size() as usize],
            steps: 0,
            stalls: 0,
            progress: Progress::default(),
            gates: Gates::default(),
            fresh_gates: Gates::new(program),
            tiles: TileHistory::default(),
            early_read: None,
            tally: launch.counter.map(|_| Box::new(Tally::new(program, launch.kernel.source().token_count()))),
            id: [0; 3],
            fault: None,
        };
        group.set_inputs();
        Ok(group)
    }

    /// Runs the group with this number, and returns its first fault.
    pub fn run(&mut self, number: u32) -> Option<Fault> {
        (self.number, self.time, self.steps, self.stalls, self.id) = (number, 0, 0, 0, self.launch.group_id(number));
        (self.barriers, self.handoffs, self.early_read) = Default::default();
        self.gates.clone_from(&self.fresh_gates);
        if self.program.slots.iter().any(|slot| slot.has_tiles) {
            self.tiles = TileHistory::new(self.program);
        }
        if let Some(tally) = &mut self.tally {
            tally.groups += 1;
        }
        self.batches.fill(0);
        self.set_ids();
        for (memory, history) in self.slots.0.iter_mut().flatten() {
            history.clear();
            memory.clear();
        }
        let left = [0, 1, 2].map(|axis| self.launch.range[axis] - self.id[axis] * self.program.group[axis]);
        let in_range = |item: &u16| self.local_ids[*item as usize].iter().zip(left).all(|(&local, left)| local < left);
        let active: Vec<_> = (0..self.local_ids.len() as u16).filter(in_range).collect();
        self.run_strands(&self.program.body, &active);
        self.announce_changes();
        self.fault.take()
    }

    pub fn global_id(&self, item: usize) -> [u32; 3] {
        self.global_id_in(self.id, item)
    }

    pub fn global_id_in(&self, group: [u32; 3], item: usize) -> [u32; 3] {
        [0, 1, 2].map(|axis| (group[axis] * self.program.group[axis]).wrapping_add(self.local_ids[item][axis]))
    }

    /// Sets the inputs that differ from one group to the next.
    fn set_ids(&mut self) {
        for &(lanes, input) in self.inputs.iter().filter(|(_, input)| matches!(input, Input::Gid | Input::Group)) {
            for (axis, (id, size)) in self.id.into_iter().zip(self.program.group).enumerate() {
                for (value, local) in self.registers.row_mut(lanes, axis).iter_mut().zip(&self.local_ids) {
                    *value = if input == Input::Gid { (id * size).wrapping_add(local[axis]) } else { id }.into();
                }
            }
        }
    }

    fn set_inputs(&mut self) {
        for &(lanes, input) in &self.inputs {
            for lane in 0..lanes.picks.len() {
                let mut row = std::mem::take(&mut self.results);
                row.clear();
                match input {
                    Input::Value(position) => row.resize(self.local_ids.len(), self.value(position, None, lane)),
                    Input::Field(position, offset) => {
                        row.resize(self.local_ids.len(), self.value(position, Some(offset), lane))
                    }
                    _ => row.extend((0..self.local_ids.len()).map(|item| self.input(input, lane, item))),
                }
                self.registers.row_mut(lanes, lane).copy_from_slice(&row);
                self.results = row;
            }
        }
    }

    /// One lane of the value parameter at `position`, or of the `field` that starts at this byte of it.
    fn value(&self, position: usize, field: Option<usize>, lane: usize) -> u64 {
        let Argument::Value(bytes) = self.launch.arguments[position] else {
            unreachable!("arguments match parameters")
        };
        let parameter = &self.program.parameters[position];
        let scalar = field.and_then(|offset| parameter.field_at(offset)).unwrap_or(parameter.ty).scalar;
        let mut bits = [0; 8];
        bits[..scalar.bytes()].copy_from_slice(&bytes[field.unwrap_or(0) + lane * scalar.bytes()..][..scalar.bytes()]);
        let bits = u64::from_le_bytes(bits);
        if field.is_some() && scalar.is_signed() { scalar.integer(bits) as u64 & scalar.lane().mask() } else { bits }
    }

    fn input(&self, input: Input, lane: usize, item: usize) -> u64 {
        match input {
            Input::Gid | Input::Group => 0,
            Input::Lid => self.local_ids[item][lane].into(),
            Input::Groups => self.launch.groups[lane].into(),
            Input::Range => self.launch.range[lane].into(),
            Input::Wave => item as u64 / u64::from(WAVE_SIZE),
            Input::Lane => item as u64 % u64::from(WAVE_SIZE),
            Input::Team => item as u64 / u64::from(TEAM_SIZE),
            Input::Extent(slot) => {
                let shape = self.launch.windows[slot.0].and_then(|window| window.shape).expect("a view is an argument");
                shape.sizes[lane].into()
            }
            Input::Len(slot) | Input::Len64(slot) => self.launch.layouts[slot.0].len as u64,
            Input::Size(slot) => {
                let Window { len, width, .. } = self.launch.windows[slot.0].expect("an image is an argument");
                [width, len / width][lane] as u64
            }
            Input::Value(_) | Input::Field(..) => unreachable!("it is the same for all"),
            Input::Start(_)
            | Input::Strides(_)
            | Input::Bytes(..)
            | Input::KernelId
            | Input::IdlePolls
            | Input::FirstGroup => {
                unreachable!("only lowering asks for {input:?}")
            }
        }
    }

    /// Keeps the fault that `kind` describes, if it is the group's first. Once the launch is stopped, loops are cut
    /// short, so what follows is not the kernel's fault.
    pub fn fail(&mut self, item: u16, kind: impl FnOnce() -> FaultKind) {
        if self.fault.is_none() && !self.launch.grid.is_stopped() {
            self.fault = Some(fault::fault(self.launch.kernel, self.origin, self.global_id(item.into()), kind()));
        }
    }
}
