//! Images. A target that has them sees only pixels of `u32`s, since the hardware may flush a float and saturates a
//! narrow integer. Coordinates are `i32`s, or whole `f32`s for a load. For any other, an image is a buffer of its rows.

use super::{Feature, Lowering};
use crate::emit::Emit;
use crate::ir::{Access, Action, Input, Lanes, Operand};
use crate::table::Op;
use crate::types::{Scalar, Type};

/// Beyond any image. A sampler may take a coordinate through `f32`, and overflow on one near `i32::MAX`.
const FAR: u32 = 1 << 24;

impl Lowering<'_> {
    fn coordinates(&mut self, access: &Access) -> Operand {
        let at = access.index.clone().unwrap_or(Operand::splat(Type::new(Scalar::I32, 2), 0));
        let whole = match at.ty().scalar {
            Scalar::F32 => self.op(Op::Floor, [at]),
            _ => self.with(Op::Min, at, FAR.into()),
        };
        self.retype(Op::Cvt, Scalar::I32, whole)
    }

    /// A sampler leaves open what a NaN or an infinity does, and how a fraction just short of 1 rounds.
    fn for_sampler(&mut self, at: Operand) -> Operand {
        let [least, most] =
            [0.0, FAR as f32].map(|end| Operand::Constant(Scalar::F32, [end.to_bits().into(); 2].into()));
        let at = self.op(Op::Max, [at, least]);
        let at = self.op(Op::Min, [at.into(), most]);
        self.op(Op::Floor, [at.into()]).into()
    }

    /// `access` as one to the buffer that stands in for an image.
    fn in_rows(&mut self, access: Access, at: Operand) -> Access {
        let (at, width) = (self.retype(Op::Cvt, Scalar::U32, at), self.provided(Input::Size(access.slot)).lane(0));
        Access { index: Some(self.op(Op::Mad, [at.lane(1), width.into(), at.lane(0)]).into()), ..access }
    }

    pub(super) fn load_pixel(&mut self, dest: Lanes, access: Access) {
        let scalar = self.program.slots[access.slot.0].element.scalar;
        if !self.machine.has_feature(Feature::Images) {
            let at = self.coordinates(&access);
            let size = self.retype(Op::Cvt, Scalar::I32, self.provided(Input::Size(access.slot)));
            let (last, at) = (self.with(Op::Sub, size, 1), self.with(Op::Max, at, 0));
            let at = self.op(Op::Min, [at.into(), last.into()]);
            let access = self.in_rows(access, at.into());
            return self.emit(Action::Load { dest, access });
        }
        let at = match access.index.clone().filter(|at| at.ty().scalar == Scalar::F32) {
            Some(at) => self.for_sampler(at),
            None => self.coordinates(&access),
        };
        let bits = self.temporary(Type::new(Scalar::U32, dest.picks.len()));
        self.emit(Action::Load { dest: bits, access: Access { index: Some(at), ..access } });
        self.compute(Op::Bitcast, dest, vec![bits.into()]);
        if scalar.is_signed() && scalar.bytes() < 4 {
            let spare = Operand::splat(dest.ty(), (32 - scalar.bits()).into());
            [Op::Shl, Op::Shr].into_iter().for_each(|op| self.compute(op, dest, vec![dest.into(), spare.clone()]));
        }
    }

    pub(super) fn store_pixel(&mut self, access: Access, mut value: Operand) {
        let (at, scalar) = (self.coordinates(&access), self.program.slots[access.slot.0].element.scalar);
        let unsigned = self.retype(Op::Cvt, Scalar::U32, at.clone());
        let is_inside = self.op(Op::Lt, [unsigned, self.provided(Input::Size(access.slot)).into()]);
        let mut access =
            Access { guard: Some(self.op(Op::And, [0, 1].map(|axis| is_inside.lane(axis).into()))), ..access };
        if self.machine.has_feature(Feature::Images) {
            (access.index, value) = (Some(at), self.retype(Op::Bitcast, Scalar::U32, value));
            if scalar.bytes() < 4 {
                value = self.with(Op::And, value, scalar.mask().into()).into();
            }
        } else {
            access = self.in_rows(access, at);
        }
        self.emit(Action::Store { access, value });
    }
}
