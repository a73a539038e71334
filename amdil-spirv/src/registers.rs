//! Where each lane of a register is kept.
//!
//! SPIR-V gives each value one name. A lane that one statement writes, and that is read only where that statement has
//! surely run, simply is that value. Any other is a variable, which the driver turns into values itself.

use std::collections::{HashMap, HashSet};

use amdil_core::ir::{Action, Lanes, Operand, RegisterId, Statement};
use amdil_core::lower::Lowered;
use amdil_core::targets::register_name;
use amdil_core::types::Scalar;
use spirv::{Op, StorageClass};

use crate::module::{Id, ids};
use crate::writer::Writer;

/// A register, and one of its lanes.
pub type Lane = (RegisterId, u8);

/// The type that holds a lane of `scalar`. A small float is the low bits of a word.
pub fn held_as(scalar: Scalar) -> Scalar {
    match scalar {
        Scalar::Bool | Scalar::F32 | Scalar::F64 => scalar,
        _ if scalar.bytes() == 8 => Scalar::U64,
        _ => Scalar::U32,
    }
}

fn each_lane(all: impl IntoIterator<Item = Lanes>) -> impl Iterator<Item = Lane> {
    all.into_iter().flat_map(|lanes| (0..lanes.picks.len()).map(move |at| (lanes.register, lanes.picks[at])))
}

/// The lanes of `lowered` that must be variables.
pub fn variables(lowered: &Lowered) -> HashSet<Lane> {
    let mut survey = Survey::default();
    survey.written_in.extend(each_lane(lowered.program.inputs().map(|(lanes, _)| lanes)).map(|lane| (lane, 0)));
    survey.is_open.push(true);
    survey.statements(&lowered.program.body, 0);
    survey.statements(&lowered.epilogue, 0);
    survey.variables
}

#[derive(Default)]
struct Survey {
    /// The number of the block that first writes each lane.
    written_in: HashMap<Lane, usize>,
    /// For each block so far, whether the survey is still inside it.
    is_open: Vec<bool>,
    variables: HashSet<Lane>,
}

impl Survey {
    fn statements(&mut self, block: &[Statement], number: usize) {
        for Statement { action, .. } in block {
            for lane in each_lane(action.uses()) {
                if !self.written_in.get(&lane).is_some_and(|&block| self.is_open[block]) {
                    self.variables.insert(lane);
                }
            }
            for lane in each_lane(action.defs()) {
                if self.written_in.insert(lane, number).is_some() {
                    self.variables.insert(lane);
                }
            }
            if let Action::If { then: first, otherwise: second, .. } | Action::Loop { body: first, latch: second, .. } =
                action
            {
                self.inner_block(first);
                self.inner_block(second);
            }
        }
    }

    fn inner_block(&mut self, block: &[Statement]) {
        let number = self.is_open.len();
        self.is_open.push(true);
        self.statements(block, number);
        self.is_open[number] = false;
    }
}

impl Writer<'_> {
    /// The variable of `lane`. It starts as 0, so that a driver takes nothing for undefined.
    fn variable_of(&mut self, lane @ (register, position): Lane, scalar: Scalar) -> Id {
        if !self.lanes.contains_key(&lane) {
            let (ty, zero) = (self.module.ty(scalar), self.module.constant(scalar, 0));
            let name = format!("{}_{position}", register_name(self.program, register));
            self.lanes.insert(lane, self.module.variable(name, StorageClass::Function, ty, Some(zero)));
        }
        self.lanes[&lane]
    }

    /// The lane of `operand` at this `position`.
    pub fn read(&mut self, operand: &Operand, position: usize) -> Id {
        let scalar = operand.ty().scalar;
        let (lane, is_negated) = match operand {
            Operand::Constant(_, bits) => return self.module.constant(held_as(scalar), bits[position]),
            Operand::Register { lanes, negated, .. } => ((lanes.register, lanes.picks[position]), *negated),
        };
        let value = if self.variables.contains(&lane) {
            let variable = self.variable_of(lane, held_as(scalar));
            self.module.op(Op::Load, held_as(scalar), &[variable])
        } else {
            self.lanes[&lane]
        };
        if is_negated { self.negated(scalar, value) } else { value }
    }

    pub fn read_all(&mut self, operand: &Operand) -> Vec<Id> {
        (0..operand.ty().lanes).map(|position| self.read(operand, position)).collect()
    }

    pub fn write_all(&mut self, dest: Lanes, values: &[Id]) {
        for (lane, &value) in each_lane([dest]).zip(values) {
            if self.variables.contains(&lane) {
                let variable = self.variable_of(lane, held_as(dest.scalar));
                self.module.act(Op::Store, ids(&[variable, value]));
            } else {
                self.lanes.insert(lane, value);
            }
        }
    }
}
