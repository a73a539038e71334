//! `sample` and `load`: what a sampler does between a coordinate and the pixels that it reads.

use amdil_core::emit::Emit;
use amdil_core::ir::Operand;
use amdil_core::table::Op;
use amdil_core::types::{Scalar, Type};

use super::images::Image;
use super::{Lifter, Outcome, float, word};
use crate::text::Instruction;

/// A setting of a sampler: which bits of its state have it, and their value. The numbers are those of AMD's OpenCL.
#[derive(Clone, Copy)]
struct Mode {
    mask: u32,
    value: u32,
}

/// What lies outside the image. With none of these three it is zeros.
const REPEAT: Mode = Mode { mask: 0xe, value: 2 };
const EDGE: Mode = Mode { mask: 0xe, value: 4 };
const MIRROR: Mode = Mode { mask: 0xe, value: 8 };
const LINEAR: Mode = Mode { mask: 0x30, value: 0x20 };

/// The state of a sampler that no metadata describes.
const CAL_STATE: u32 = EDGE.value;
/// The state by which `load` works.
const LOAD_STATE: u32 = 0;

/// The hardware rounds a coordinate to this many parts of a pixel. Programs rely on that: `x * (1 / width)` times the
/// width can fall just short of `x`.
const PARTS_OF_A_PIXEL: f64 = 256.0;

impl<'a> Lifter<'a> {
    pub(super) fn sample(&mut self, instruction: &'a Instruction) -> Outcome<()> {
        let id = instruction.numbered("resource").or_else(|error| instruction.numbered("id").or(Err(error)))?;
        let Some(image) = self.launch.resources.get(&id).cloned() else {
            return self.fail(format!("no image is in resource {id}"));
        };
        let dest = self.dest(&instruction.operands[0])?;
        let scalar = if instruction.name() == "load" { Scalar::I32 } else { Scalar::F32 };
        let mut place = self.read(&instruction.operands[1], &[0, 1, 2][..image.axes], scalar)?;
        let is_normalised = match instruction.option("coordtype") {
            Some(kind) => kind == "normalized",
            None => self.declarations.resources.get(&id).is_none_or(|shape| !shape.ends_with("unnorm")),
        };
        if scalar == Scalar::F32 && is_normalised {
            place = self.in_pixels(&image, place);
        }
        if let Some(offsets) = self.offsets(instruction, place.ty())? {
            place = self.op(Op::Add, [place, offsets]).into();
        }
        let words = if scalar == Scalar::I32 {
            self.texel(&image, &word(LOAD_STATE), place)
        } else {
            let state = self.sampler(instruction.numbered("sampler")?)?;
            self.filtered(&image, &state, place)
        };
        self.write(&dest, words.pick(dest.positions.iter().copied()))
    }

    fn sampler(&self, id: u32) -> Outcome<Operand> {
        match self.launch.samplers.get(&id) {
            Some(state) => Ok(state.clone()),
            None if self.is_cal => Ok(word(CAL_STATE)),
            None => self.fail(format!("the metadata has no sampler {id}")),
        }
    }

    /// What `_aoffimmi(x,y,z)` adds to each coordinate, unless that is nothing.
    fn offsets(&self, instruction: &Instruction, ty: Type) -> Outcome<Option<Operand>> {
        let Some(list) = instruction.option("aoffimmi") else { return Ok(None) };
        let offsets: Option<Vec<f64>> = list.split(',').map(|it| it.trim_end_matches('f').parse().ok()).collect();
        let Some(offsets) = offsets.filter(|all| all.len() == 3 && all.iter().all(|it| it.abs() <= 64.0)) else {
            return self.fail("`_aoffimmi` takes three numbers from -64 to 64");
        };
        let bits = |&offset: &f64| match ty.scalar {
            Scalar::F32 => Scalar::F32.round_float(offset),
            _ => (offset as i32).cast_unsigned().into(),
        };
        let offsets = &offsets[..ty.lanes];
        Ok(offsets
            .iter()
            .any(|&it| it != 0.0)
            .then(|| Operand::Constant(ty.scalar, offsets.iter().map(bits).collect())))
    }

    /// From coordinates that run from 0 to 1 across the image.
    fn in_pixels(&mut self, image: &Image, place: Operand) -> Operand {
        let ty = place.ty();
        let size = self.retype(Op::Cvt, Scalar::F32, image.size.part(0..image.axes));
        let pixels = self.op(Op::Mul, [place, size]);
        let parts = self.op(Op::Mul, [pixels.into(), float(ty, PARTS_OF_A_PIXEL)]);
        let parts = self.op(Op::Round, [parts.into()]);
        self.op(Op::Mul, [parts.into(), float(ty, 1.0 / PARTS_OF_A_PIXEL)]).into()
    }

    /// What `if_so` makes where `state` has `mode`, and else what `if_not` does. A constant state needs only one of them.
    fn by_mode(
        &mut self,
        (state, mode): (&Operand, Mode),
        if_so: impl FnOnce(&mut Self) -> Operand,
        if_not: impl FnOnce(&mut Self) -> Operand,
    ) -> Operand {
        if let Operand::Constant(_, bits) = state {
            return if bits[0] as u32 & mode.mask == mode.value { if_so(self) } else { if_not(self) };
        }
        let bits = self.with(Op::And, state.clone(), mode.mask.into());
        let has_mode = Operand::from(self.with(Op::Eq, bits, mode.value.into()));
        let (first, second) = (if_so(self), if_not(self));
        self.select(has_mode.pick(std::iter::repeat_n(0, first.ty().lanes)), first, second)
    }

    fn filtered(&mut self, image: &Image, state: &Operand, place: Operand) -> Operand {
        let nearest = |this: &mut Self| {
            // This is just what amdil's own images do.
            if image.axes == 2
                && matches!(state, Operand::Constant(_, bits) if bits[0] as u32 & EDGE.mask == EDGE.value)
            {
                let pixel = this.load_pixel(image, place.clone());
                return this.expanded(image, pixel);
            }
            let corner = this.op(Op::Floor, [place.clone()]);
            let corner = this.retype(Op::Cvt, Scalar::I32, corner);
            this.texel(image, state, corner)
        };
        if !image.format.reads_as_floats() {
            return nearest(self);
        }
        self.by_mode((state, LINEAR), |this| this.interpolated(image, state, place.clone()), nearest)
    }

    /// The pixels whose centres lie round `place`, each weighted by how near it is along every axis.
    fn interpolated(&mut self, image: &Image, state: &Operand, place: Operand) -> Operand {
        let ty = place.ty();
        let place = self.op(Op::Sub, [place, float(ty, 0.5)]);
        let before = self.op(Op::Floor, [place.into()]);
        let weights_after = self.op(Op::Sub, [place.into(), before.into()]);
        let weights = [self.op(Op::Sub, [float(ty, 1.0), weights_after.into()]), weights_after];
        let before = self.retype(Op::Cvt, Scalar::I32, before);
        let mut sum = float(Type::new(Scalar::F32, 4), 0.0);
        for corner in 0..1usize << image.axes {
            let step = |axis: usize| corner >> axis & 1;
            let steps = Operand::Constant(Scalar::I32, (0..image.axes).map(|axis| step(axis) as u64).collect());
            let at = self.op(Op::Add, [before.clone(), steps]);
            let words = self.texel(image, state, at.into());
            let mut term = self.retype(Op::Bitcast, Scalar::F32, words);
            for axis in 0..image.axes {
                let weight = Operand::from(weights[step(axis)]).pick([axis; 4].into_iter());
                term = self.op(Op::Mul, [term, weight]).into();
            }
            sum = self.op(Op::Add, [sum, term]).into();
        }
        self.retype(Op::Bitcast, Scalar::U32, sum)
    }

    /// The words of the pixel at the integers `place`, which may be outside the image.
    fn texel(&mut self, image: &Image, state: &Operand, place: Operand) -> Operand {
        let size = self.retype(Op::Bitcast, Scalar::I32, image.size.part(0..image.axes));
        let place = self.by_mode(
            (state, REPEAT),
            |this| this.modulo(place.clone(), size.clone()),
            |this| this.by_mode((state, MIRROR), |this| this.mirrored(place.clone(), size.clone()), |_| place.clone()),
        );
        let mut nearest = place.clone();
        // A load stops at the edges of the whole image, but not at those of a slice.
        if image.axes == 3 {
            let (last, raised) = (self.with(Op::Sub, size, 1), self.with(Op::Max, nearest, 0));
            nearest = self.op(Op::Min, [raised.into(), last.into()]).into();
        }
        let pixel = self.load_pixel(image, nearest);
        let with_border = |this: &mut Self| {
            let is_inside = Operand::from(this.is_inside(image, place)).pick(std::iter::repeat_n(0, pixel.ty().lanes));
            this.select(is_inside, pixel.clone(), Operand::splat(pixel.ty(), 0))
        };
        let pixel = self.by_mode((state, EDGE), |_| pixel.clone(), with_border);
        self.expanded(image, pixel)
    }

    /// The remainder that is never negative.
    fn modulo(&mut self, place: Operand, size: Operand) -> Operand {
        let signed = self.op(Op::Rem, [place, size.clone()]);
        let (is_negative, raised) = (self.with(Op::Lt, signed, 0), self.op(Op::Add, [signed.into(), size]));
        self.select(is_negative, raised, signed)
    }

    /// Every other copy of the image runs backwards.
    fn mirrored(&mut self, place: Operand, size: Operand) -> Operand {
        let period = self.with(Op::Shl, size, 1);
        let forwards = self.modulo(place, period.into());
        let last = self.with(Op::Sub, period, 1);
        let backwards = self.op(Op::Sub, [last.into(), forwards.clone()]);
        self.op(Op::Min, [forwards, backwards.into()]).into()
    }
}
