//! Passing values within a group: `UNIFORM`, and shuffles and ballots where a target has no waves.
//!
//! All go through a mailbox in LDS, between two barriers. The second keeps the next use from overwriting a value
//! before everyone has read it.

use super::{Feature, Lowering};
use crate::emit::Emit;
use crate::ir::{Access, Action, Lanes, Operand, Slot, SlotId, Space, WAVE_SIZE};
use crate::table::Op;
use crate::types::{Scalar, Type};

/// The most words that a work-item posts at once.
const POSTED: usize = 8;

impl Lowering<'_> {
    /// LDS of at least `len` elements of `scalar`.
    fn mailbox(&mut self, scalar: Scalar, len: u64) -> SlotId {
        let slots = &mut self.program.slots;
        let mailbox = *self.mailboxes.entry(scalar).or_insert_with(|| {
            slots.push(Slot::new("mailbox", scalar.into(), Space::Lds(0)));
            SlotId(slots.len() - 1)
        });
        slots[mailbox.0].space = Space::Lds(slots[mailbox.0].fixed_len().unwrap_or(0).max(len));
        mailbox
    }

    pub(super) fn if_first(&mut self, inside: impl FnOnce(&mut Self)) {
        let place = self.place_in_group();
        let is_first = self.with(Op::Eq, place, 0);
        self.branch(is_first, inside, |_| ());
    }

    pub(super) fn uniform(&mut self, dest: Lanes, value: Operand) {
        let mailbox = self.mailbox(if dest.scalar == Scalar::Bool { Scalar::U8 } else { dest.scalar }, 16);
        let access = Access::fixed(mailbox, 0, dest.picks.len());
        self.if_first(|this| this.memory(Action::Store { access: access.clone(), value }));
        self.emit(Action::Barrier);
        self.memory(Action::Load { dest, access });
        self.emit(Action::Barrier);
    }

    /// Posts `words`, and lets `read` fetch any work-item's. It is given the place of the wave's first.
    fn exchange(&mut self, words: &[Operand], read: impl FnOnce(&mut Self, Lanes, &dyn Fn(Lanes, usize) -> Access)) {
        let size = self.program.group_size() as usize;
        let (mailbox, place) = (self.mailbox(Scalar::U32, (size * words.len()) as u64), self.place_in_group());
        let at = |place: Lanes, word: usize| Access {
            index: Some(place.into()),
            ..Access::fixed(mailbox, (word * size) as i64, 1)
        };
        words
            .iter()
            .enumerate()
            .for_each(|(word, value)| self.emit(Action::Store { access: at(place, word), value: value.clone() }));
        self.emit(Action::Barrier);
        let first = self.with(Op::And, place, -i128::from(WAVE_SIZE));
        read(self, first, &at);
        self.emit(Action::Barrier);
    }

    /// Targets shuffle single `u32`s, by a lane below the wave's size.
    pub(super) fn shuffle(&mut self, dest: Lanes, value: Operand, lane: Operand) {
        let lane = self.with(Op::And, lane, (WAVE_SIZE - 1).into());
        let words: Vec<_> = (0..dest.picks.len()).flat_map(|at| self.words(value.lane(at))).collect();
        let results: Vec<_> = words.iter().map(|_| self.temporary(Scalar::U32.into())).collect();
        for (words, results) in words.chunks(POSTED).zip(results.chunks(POSTED)) {
            if self.machine.has_feature(Feature::Waves) {
                let shuffle =
                    |(value, &dest): (&Operand, _)| Action::Shuffle { dest, value: value.clone(), lane: lane.into() };
                words.iter().zip(results).map(shuffle).for_each(|action| self.emit(action));
                continue;
            }
            self.exchange(words, |this, first, at| {
                let other = this.op(Op::Add, [first.into(), lane.into()]);
                results
                    .iter()
                    .enumerate()
                    .for_each(|(word, &dest)| this.emit(Action::Load { dest, access: at(other, word) }));
            });
        }
        for (at, words) in results.chunks(dest.scalar.bytes().div_ceil(4)).enumerate() {
            self.rebuild(dest.lane(at), words);
        }
    }

    /// The reverse of `words`.
    fn rebuild(&mut self, dest: Lanes, words: &[Lanes]) {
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
        if self.machine.has_feature(Feature::Waves) {
            return self.emit(Action::Ballot { dest, condition });
        }
        let (bit, place) = (self.retype(Op::Cvt, Scalar::U32, condition), self.place_in_group());
        let bit = self.op(Op::Shl, [bit, place.into()]);
        self.exchange(&[bit.into()], |this, first, at| {
            let halves = [0, 16].map(|offset| {
                let dest = this.temporary(Type::new(Scalar::U32, 16));
                this.emit(Action::Load { dest, access: Access { offset, count: 16, ..at(first, 0) } });
                dest.into()
            });
            let mut bits = this.op(Op::Or, halves);
            for half in [8, 4, 2, 1] {
                bits = this.op(Op::Or, [bits.part(0..half).into(), bits.part(half..2 * half).into()]);
            }
            this.assign(dest, bits);
        });
    }
}
