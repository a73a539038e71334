//! Statements, one at a time: control, barriers and waves here, and the rest in the other modules.

use std::collections::{HashMap, HashSet};

use amdil_core::ir::{Action, Lanes, Operand, Program, RegisterId, SlotId, Statement, WAVE_SIZE};
use amdil_core::lower::Lowered;
use amdil_core::types::Scalar;
use spirv::{Capability, LoopControl, Op, Scope, SelectionControl};

use crate::SpirvOptions;
use crate::arrays::Arrays;
use crate::module::{Id, Module, ids};
use crate::registers::{self, Lane};

pub struct Writer<'a> {
    pub options: SpirvOptions,
    pub lowered: &'a Lowered,
    pub program: &'a Program,
    pub module: Module,
    pub variables: HashSet<Lane>,
    /// The variable or the value of each lane so far.
    pub lanes: HashMap<Lane, Id>,
    /// The variables of each fragment whose layout is hidden.
    pub matrices: HashMap<RegisterId, Vec<Id>>,
    /// Where each buffer starts.
    pub addresses: HashMap<SlotId, Id>,
    pub arrays: Arrays,
    /// The work-item's place in its subgroup, if the kernel has those.
    pub subgroup_lane: Option<Id>,
    /// See [`SpirvOptions::has_visibility_chains`].
    pub barriers_reach_all_groups: bool,
    /// The extended instructions, once one is used.
    pub library: Option<Id>,
    /// Where a `Continue` and a `Break` go in each enclosing loop.
    loops: Vec<[Id; 2]>,
}

impl<'a> Writer<'a> {
    pub fn new(options: SpirvOptions, lowered: &'a Lowered) -> Writer<'a> {
        Writer {
            options,
            lowered,
            program: &lowered.program,
            module: Module::default(),
            variables: registers::variables(lowered),
            lanes: HashMap::new(),
            matrices: HashMap::new(),
            addresses: HashMap::new(),
            arrays: Arrays::of(&lowered.program),
            subgroup_lane: None,
            barriers_reach_all_groups: !options.has_visibility_chains && crate::atomics::orders_groups(lowered),
            library: None,
            loops: Vec::new(),
        }
    }

    /// Says whether its end is reached, or a jump comes first.
    pub fn block(&mut self, block: &[Statement]) -> bool {
        for statement in block {
            self.module.origin = statement.origin;
            match &statement.action {
                Action::Compute { op, dest, sources } if self.lowered.hidden.contains_key(&dest.register) => {
                    self.compute_square(*op, *dest, sources)
                }
                Action::Compute { op, dest, sources } => self.compute(*op, *dest, sources),
                Action::Load { dest, access } => self.load(*dest, access),
                Action::Store { access, value } => self.store(access, value),
                Action::Atomic { op, old, access, values } => self.atomic(*op, *old, access, values),
                Action::Barrier => self.barrier(Scope::Workgroup),
                Action::WaveBarrier => self.barrier(Scope::Subgroup),
                Action::Fence => self.fence(),
                Action::Shuffle { dest, value, lane } => self.shuffle(*dest, value, lane),
                Action::Ballot { dest, condition } => self.ballot(*dest, condition),
                Action::Native { form, .. } => self.square(form),
                Action::If { condition, then, otherwise } => self.fork(condition, then, otherwise),
                Action::Loop { body, .. } => self.cycle(body),
                jump @ (Action::Continue | Action::Break) => {
                    let exits = self.loops.last().expect("it is in a loop");
                    self.module.act(Op::Branch, ids(&[exits[usize::from(matches!(jump, Action::Break))]]));
                    return false;
                }
                other => unreachable!("lowering removes {other:?}"),
            }
        }
        true
    }

    /// Writes `block` under `label`, and goes on to `next` from its end.
    fn labelled(&mut self, label: Id, block: &[Statement], next: Id) {
        self.module.begin_block(label);
        if self.block(block) {
            self.module.act(Op::Branch, ids(&[next]));
        }
    }

    fn fork(&mut self, condition: &Operand, then: &[Statement], otherwise: &[Statement]) {
        let condition = self.read(condition, 0);
        let [first, after] = [(); 2].map(|()| self.module.new_id());
        let second = if otherwise.is_empty() { after } else { self.module.new_id() };
        self.module.act(Op::SelectionMerge, [ids(&[after]), vec![SelectionControl::NONE.into()]].concat());
        self.module.act(Op::BranchConditional, ids(&[condition, first, second]));
        self.labelled(first, then, after);
        if second != after {
            self.labelled(second, otherwise, after);
        }
        self.module.begin_block(after);
    }

    fn cycle(&mut self, body: &[Statement]) {
        let [head, first, again, after] = [(); 4].map(|()| self.module.new_id());
        self.module.act(Op::Branch, ids(&[head]));
        self.module.begin_block(head);
        self.module.act(Op::LoopMerge, [ids(&[after, again]), vec![LoopControl::NONE.into()]].concat());
        self.module.act(Op::Branch, ids(&[first]));
        self.loops.push([again, after]);
        self.labelled(first, body, again);
        self.loops.pop();
        self.labelled(again, &[], head);
        self.module.begin_block(after);
    }

    /// If a subgroup has two waves, the first lane of this work-item's.
    fn start_of_wave(&mut self) -> Option<Id> {
        let lane = self.subgroup_lane.filter(|_| self.options.subgroup_size > Some(WAVE_SIZE))?;
        Some(self.module.with(Op::BitwiseAnd, Scalar::U32, lane, WAVE_SIZE.into()))
    }

    fn shuffle(&mut self, dest: Lanes, value: &Operand, lane: &Operand) {
        self.module.need(Capability::GroupNonUniformShuffle);
        let (value, mut lane) = (self.read(value, 0), self.read(lane, 0));
        if let Some(start) = self.start_of_wave() {
            lane = self.module.op(Op::BitwiseOr, Scalar::U32, &[start, lane]);
        }
        let subgroup = self.module.word(Scope::Subgroup as u32);
        let shuffled = self.module.op(Op::GroupNonUniformShuffle, Scalar::U32, &[subgroup, value, lane]);
        self.write_all(dest, &[shuffled]);
    }

    fn ballot(&mut self, dest: Lanes, condition: &Operand) {
        self.module.need(Capability::GroupNonUniformBallot);
        let (condition, subgroup) = (self.read(condition, 0), self.module.word(Scope::Subgroup as u32));
        let ty = self.module.words_type(4);
        let votes = self.module.give(Op::GroupNonUniformBallot, ty, ids(&[subgroup, condition]));
        let own = match self.start_of_wave() {
            Some(start) => {
                let wave = self.module.with(Op::UDiv, Scalar::U32, start, WAVE_SIZE.into());
                self.module.op(Op::VectorExtractDynamic, Scalar::U32, &[votes, wave])
            }
            None => self.module.word_of(votes, 0),
        };
        self.write_all(dest, &[own]);
    }
}
