//! Wave instructions. A target that has waves gets shuffles of single words, and any other the `mailbox`.

use super::{Feature, Lowering, Machine};
use crate::emit::Emit;
use crate::ir::{Action, Lanes, Operand, Program, Scope, WAVE_SIZE};
use crate::table::{Op, WaveOp};
use crate::types::Scalar;

/// How far apart the two terms of each round of a sum are. A scan takes them from the last to the first.
pub(super) const DISTANCES: [usize; 5] = [16, 8, 4, 2, 1];

/// Whether `machine` can run the waves of `program` as its own.
pub(super) fn are_native(program: &Program, machine: &dyn Machine) -> bool {
    let has_barriers = program.any(|action| action.scope() == Some(Scope::Group));
    let sub_groups = if has_barriers { Feature::SubGroupsWithBarriers } else { Feature::SubGroups };
    let size = machine.conventions().sub_group_size;
    let suits_sub_groups = || program.group[0].is_multiple_of(size) && !program.has_waiting_waves();
    machine.has_feature(Feature::Waves) || (machine.has_feature(sub_groups) && suits_sub_groups())
}

/// The instruction by which a wave's sum, least or greatest combines two values.
pub(super) fn combiner(op: WaveOp) -> Op {
    match op {
        WaveOp::Min => Op::Min,
        WaveOp::Max => Op::Max,
        _ => Op::Add,
    }
}

impl Lowering<'_> {
    pub(super) fn lane_in_wave(&mut self) -> Lanes {
        let place = self.place_in_group();
        self.with(Op::And, place, (WAVE_SIZE - 1).into())
    }

    /// While all the waves of a group take one way, the group's barrier will do for each.
    pub(super) fn wave_barrier(&mut self) {
        self.emit(if self.has_waves || self.needs_rounds() { Action::WaveBarrier } else { Action::Barrier });
    }

    pub(super) fn shuffle(&mut self, dest: Lanes, value: Operand, lane: Operand) {
        let lane = self.with(Op::And, lane, (WAVE_SIZE - 1).into());
        let words: Vec<_> = (0..dest.picks.len()).flat_map(|at| self.words(value.lane(at))).collect();
        let results: Vec<_> = words.iter().map(|_| self.temporary(Scalar::U32.into())).collect();
        if self.has_waves {
            for (value, &dest) in words.into_iter().zip(&results) {
                self.emit(Action::Shuffle { dest, value, lane: lane.into() });
            }
        } else {
            self.shuffle_by_mail(&results, &words, lane);
        }
        for (at, words) in results.chunks(dest.scalar.bytes().div_ceil(4)).enumerate() {
            self.rebuild(dest.lane(at), words);
        }
    }

    fn shuffled(&mut self, value: Operand, lane: impl Into<Operand>) -> Operand {
        let dest = self.temporary(value.ty());
        self.shuffle(dest, value, lane.into());
        dest.into()
    }

    /// The reverse of `words`.
    pub(super) fn rebuild(&mut self, dest: Lanes, words: &[Lanes]) {
        match *words {
            [word] if dest.scalar == Scalar::Bool => self.convert_stored(dest, word),
            [low, high] => {
                let [low, high] = [low, high].map(|word| self.retype(Op::Cvt, Scalar::U64, word));
                let high = self.with(Op::Shl, high, 32);
                let bits = self.op(Op::Or, [low, high.into()]);
                self.compute(Op::Bitcast, dest, vec![bits.into()]);
            }
            _ => self.compute(Op::Bitcast, dest, vec![words[0].into()]),
        }
    }

    pub(super) fn ballot(&mut self, dest: Lanes, condition: Operand) {
        if self.has_waves {
            return self.emit(Action::Ballot { dest, condition });
        }
        let (bit, lane) = (self.retype(Op::Cvt, Scalar::U32, condition), self.lane_in_wave());
        let bit = self.op(Op::Shl, [bit, lane.into()]);
        self.fold_by_mail(Op::Or, dest, bit.into());
    }

    pub(super) fn wave(&mut self, op: WaveOp, dest: Lanes, value: Operand) {
        match (op, self.has_waves) {
            (WaveOp::Match, true) if self.machine.has_feature(Feature::WaveMatch) => {
                self.emit(Action::Wave { op, dest, value });
            }
            (WaveOp::Match, true) => self.match_by_shuffles(dest, value),
            (WaveOp::Match, false) => self.match_by_mail(dest, value),
            (WaveOp::Scan, true) => self.scan_by_shuffles(dest, value),
            (WaveOp::Scan, false) => self.scan_by_mail(dest, value),
            (_, true) => self.fold_by_shuffles(combiner(op), dest, value),
            (_, false) => self.fold_by_mail(combiner(op), dest, value),
        }
    }

    fn fold_by_shuffles(&mut self, op: Op, dest: Lanes, mut value: Operand) {
        let lane = self.lane_in_wave();
        for distance in DISTANCES {
            let partner = self.with(Op::Xor, lane, distance as i128);
            let other = self.shuffled(value.clone(), partner);
            value = self.op(op, [value, other]).into();
        }
        // The checker takes the result to be uniform, so not even the sign of a zero may differ.
        let is_symmetric = dest.scalar == Scalar::F32 && self.machine.has_feature(Feature::SymmetricF32);
        if dest.scalar.is_float() && !is_symmetric {
            value = self.shuffled(value, Operand::splat(lane.ty(), 0));
        }
        self.assign(dest, value);
    }

    fn scan_by_shuffles(&mut self, dest: Lanes, mut value: Operand) {
        let lane = self.lane_in_wave();
        for distance in DISTANCES.into_iter().rev().map(|distance| distance as i128) {
            let (earlier, has_one) = (self.with(Op::Sub, lane, distance), self.with(Op::Ge, lane, distance));
            let other = self.shuffled(value.clone(), earlier);
            let sum = self.op(Op::Add, [value.clone(), other]);
            let has_one = Operand::from(has_one).pick(std::iter::repeat_n(0, dest.picks.len()));
            value = self.op(Op::Select, [has_one, sum.into(), value]).into();
        }
        self.assign(dest, value);
    }

    fn match_by_shuffles(&mut self, dest: Lanes, value: Operand) {
        let [mask, lane] = [0, 0].map(|zero| self.op(Op::Mov, [Operand::splat(dest.ty(), zero)]));
        self.repeat(|this| {
            let other = this.shuffled(value.clone(), lane);
            let is_equal = this.op(Op::Eq, [other, value]);
            let bit = this.retype(Op::Cvt, Scalar::U32, is_equal);
            let bit = this.op(Op::Shl, [bit, lane.into()]);
            this.compute(Op::Or, mask, vec![mask.into(), bit.into()]);
            this.compute(Op::Add, lane, vec![lane.into(), Operand::splat(lane.ty(), 1)]);
            let is_done = this.with(Op::Eq, lane, WAVE_SIZE.into());
            this.break_if(is_done);
        });
        self.assign(dest, mask);
    }
}
