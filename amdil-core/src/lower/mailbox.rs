//! Wave instructions for a target that has no waves. Each is one exchange through LDS, between two wave barriers.
//!
//! The mailbox has a few *planes*, each with a word for every work-item. A work-item posts only to its own words.
//! - For a shuffle or a match, it then reads those of others. The second barrier keeps them from being overwritten.
//! - For a sum or a scan, the first work-item of the wave does all the work, on two vectors of 16 lanes. It puts each
//!   one's result in that one's own words, where it is read after the second barrier. So a CPU, which runs the
//!   work-items in turn, does that work once for a wave and not 32 times.

use super::Lowering;
use super::waves::DISTANCES;
use crate::emit::Emit;
use crate::ir::{Access, Action, Lanes, Operand, Space, WAVE_SIZE};
use crate::table::Op;
use crate::types::{Scalar, Type};

/// The most words that a work-item posts at once.
const PLANES: usize = 8;
/// The lanes of each of the two vectors that hold a wave's values.
const HALF: usize = WAVE_SIZE as usize / 2;

fn words_in(scalar: Scalar) -> usize {
    scalar.bytes().div_ceil(4)
}

impl Lowering<'_> {
    /// `count` words of a `plane`, from that of the work-item at `place`.
    fn mail(&mut self, plane: usize, place: Lanes, count: usize) -> Access {
        let size = u64::from(self.program.group_size());
        let mailbox = self.wave_mailbox.unwrap_or_else(|| self.add_lds("waves", Scalar::U32, 0));
        self.wave_mailbox = Some(mailbox);
        let slot = &mut self.program.slots[mailbox.0];
        slot.space = Space::Lds(slot.fixed_len().unwrap_or(0).max((plane as u64 + 1) * size));
        Access { index: Some(place.into()), aligned: true, ..Access::fixed(mailbox, plane as i64 * size as i64, count) }
    }

    /// Posts `words` and waits for the wave. It gives the work-item's place in the group, and that of its wave's first.
    fn post(&mut self, words: &[Operand]) -> [Lanes; 2] {
        let place = self.place_in_group();
        for (plane, value) in words.iter().enumerate() {
            let access = self.mail(plane, place, 1);
            self.emit(Action::Store { access, value: value.clone() });
        }
        self.wave_barrier();
        // Working these out again is cheaper than keeping them across a barrier.
        let place = self.place_in_group();
        [place, self.with(Op::And, place, -i128::from(WAVE_SIZE))]
    }

    /// Reads a value of type `ty` from the planes that start at `plane`.
    fn fetch(&mut self, ty: Type, plane: usize, place: Lanes) -> Lanes {
        let mut words = Vec::new();
        for plane in plane..plane + words_in(ty.scalar) {
            let (dest, access) = (self.temporary(Type::new(Scalar::U32, ty.lanes)), self.mail(plane, place, ty.lanes));
            self.emit(Action::Load { dest, access });
            words.push(dest);
        }
        let value = self.temporary(ty);
        self.rebuild(value, &words);
        value
    }

    /// The places of the two halves of the wave that starts at `first`.
    fn halves(&mut self, first: Lanes) -> [Lanes; 2] {
        [first, self.with(Op::Add, first, HALF as i128)]
    }

    pub(super) fn shuffle_by_mail(&mut self, results: &[Lanes], words: &[Operand], lane: Lanes) {
        for (words, results) in words.chunks(PLANES).zip(results.chunks(PLANES)) {
            let [_, first] = self.post(words);
            let other = self.op(Op::Add, [first.into(), lane.into()]);
            for (plane, &dest) in results.iter().enumerate() {
                let access = self.mail(plane, other, 1);
                self.emit(Action::Load { dest, access });
            }
            self.wave_barrier();
        }
    }

    pub(super) fn match_by_mail(&mut self, dest: Lanes, value: Operand) {
        let words = self.words(value.clone());
        let [_, first] = self.post(&words);
        let own = value.pick(std::iter::repeat_n(0, HALF));
        let mut masks = Vec::new();
        for (half, place) in self.halves(first).into_iter().enumerate() {
            let others = self.fetch(own.ty(), 0, place);
            let is_equal = self.op(Op::Eq, [others.into(), own.clone()]);
            let bits = Operand::Constant(Scalar::U32, (0..HALF).map(|lane| 1 << (half * HALF + lane)).collect());
            let none = Operand::splat(bits.ty(), 0);
            masks.push(self.op(Op::Select, [is_equal.into(), bits, none]));
        }
        let mask = self.folded(Op::Or, [masks[0], masks[1]]);
        self.assign(dest, mask);
        self.wave_barrier();
    }

    /// Has the first work-item of each wave turn the wave's values of each lane into its results, by `work`.
    fn through_first(&mut self, dest: Lanes, value: Operand, work: impl Fn(&mut Self, [Lanes; 2]) -> [Operand; 2]) {
        let scalar = dest.scalar;
        // `dest` may be among the lanes that are posted later.
        let words: Vec<_> = (0..dest.picks.len()).flat_map(|lane| self.words(value.lane(lane))).collect();
        let results = self.temporary(dest.ty());
        for (chunk, words) in words.chunks(PLANES).enumerate() {
            let planes = (0..words.len()).step_by(words_in(scalar));
            let [place, first] = self.post(words);
            let is_first = self.op(Op::Eq, [place.into(), first.into()]);
            let serve = |this: &mut Self| planes.clone().for_each(|plane| this.serve(scalar, plane, first, &work));
            self.branch(is_first, serve, |_| ());
            self.wave_barrier();
            let place = self.place_in_group();
            for plane in planes {
                let result = self.fetch(scalar.into(), plane, place);
                self.assign(results.lane((chunk * PLANES + plane) / words_in(scalar)), result);
            }
        }
        self.assign(dest, results);
    }

    fn serve(
        &mut self,
        scalar: Scalar,
        plane: usize,
        first: Lanes,
        work: impl Fn(&mut Self, [Lanes; 2]) -> [Operand; 2],
    ) {
        let places = self.halves(first);
        let values = places.map(|place| self.fetch(Type::new(scalar, HALF), plane, place));
        for (place, results) in places.into_iter().zip(work(self, values)) {
            for (plane, value) in (plane..).zip(self.words(results)) {
                let access = self.mail(plane, place, HALF);
                self.emit(Action::Store { access, value });
            }
        }
    }

    /// Combines all 32 values in the order in which a wave's first work-item would.
    fn folded(&mut self, op: Op, [low, high]: [Lanes; 2]) -> Lanes {
        let mut values = self.op(op, [low.into(), high.into()]);
        for distance in DISTANCES.into_iter().skip(1) {
            values = self.op(op, [values.part(0..distance).into(), values.part(distance..2 * distance).into()]);
        }
        values
    }

    pub(super) fn fold_by_mail(&mut self, op: Op, dest: Lanes, value: Operand) {
        self.through_first(dest, value, |this, values| {
            let total = Operand::from(this.folded(op, values)).pick(std::iter::repeat_n(0, HALF));
            [total.clone(), total]
        });
    }

    pub(super) fn scan_by_mail(&mut self, dest: Lanes, value: Operand) {
        self.through_first(dest, value, |this, [mut low, mut high]| {
            for distance in DISTANCES.into_iter().rev() {
                // A lane finds its term in its own half if it is far enough along, and else at the end of the one before.
                let is_in_own =
                    Operand::Constant(Scalar::Bool, (0..HALF).map(|lane| (lane >= distance).into()).collect());
                let rotated =
                    |half: Lanes| Operand::from(half).pick((0..HALF).map(|lane| (lane + HALF - distance) % HALF));
                let terms = this.op(Op::Select, [is_in_own.clone(), rotated(high), rotated(low)]);
                high = this.op(Op::Add, [high.into(), terms.into()]);
                let sums = this.op(Op::Add, [low.into(), rotated(low)]);
                low = this.op(Op::Select, [is_in_own, sums.into(), low.into()]);
            }
            [low.into(), high.into()]
        });
    }
}
