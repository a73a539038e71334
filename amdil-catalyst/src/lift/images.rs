//! Images as parameters, and the way between a pixel and the four words of a register.
//!
//! IL does not say what an image holds: the hardware converts whatever the host has bound. So the user says, and the
//! conversion is written out here. An image of three dimensions comes as one of two, with its slices one below another.

use amdil_core::emit::Emit;
use amdil_core::ir::{Access, Action, Check, Input, Lanes, Operand, Passing, SlotId, Space};
use amdil_core::table::Op;
use amdil_core::types::{Scalar, Type};

use super::{Format, Lifter, Outcome, REGISTER, float, word};
use crate::metadata::Argument;
use crate::text::Instruction;

const DEFAULT_FORMAT: Format = Format { ty: Type::new(Scalar::F32, 4), is_normalised: false };

#[derive(Clone)]
pub(super) struct Image {
    pub slot: SlotId,
    pub format: Format,
    /// How many coordinates find a pixel.
    pub axes: usize,
    /// Its width, height and depth.
    pub size: Lanes,
}

impl Format {
    /// Whether a register gets floats from it.
    pub(super) fn reads_as_floats(self) -> bool {
        self.is_normalised || self.ty.scalar.is_float()
    }

    fn suits_an_image(self) -> bool {
        let Type { scalar, lanes } = self.ty;
        let can_be_normalised = matches!(scalar, Scalar::U8 | Scalar::U16);
        matches!(lanes, 1 | 4)
            && matches!(scalar.lane(), Scalar::U32 | Scalar::I32 | Scalar::F32)
            && (can_be_normalised || !self.is_normalised)
    }

    /// OpenCL's numbers for the type of its channels and for their order.
    fn opencl_codes(self) -> [u32; 2] {
        let first = match self.ty.scalar {
            _ if self.is_normalised => 0x10d2,
            Scalar::F32 => 0x10dc,
            scalar if scalar.is_signed() => 0x10d7,
            _ => 0x10da,
        };
        [first + self.ty.scalar.bytes().ilog2(), if self.ty.lanes == 1 { 0x10b0 } else { 0x10b5 }]
    }
}

impl<'a> Lifter<'a> {
    /// Adds an image parameter of a `shape` such as `2d`, and after one of three dimensions its depth.
    pub(super) fn add_image(&mut self, name: &str, shape: &str, passing: Passing) -> Outcome<Image> {
        let axes = match shape.to_ascii_lowercase().trim_end_matches(",unnorm") {
            "1d" | "1db" | "buffer" => 1,
            "2d" => 2,
            "3d" => 3,
            _ => return self.fail(format!("`{name}` is a `{shape}` image, and amdil has those of 1 to 3 dimensions")),
        };
        let format = self.shape.formats.get(name).copied().unwrap_or(DEFAULT_FORMAT);
        if !format.suits_an_image() {
            return self.fail(format!(
                "the image `{name}` cannot hold {format}: a pixel has one or four lanes of `f32` or of integers of up \
                 to 32 bits, and only `u8` and `u16` can be normalised"
            ));
        }
        let slot = self.add_slot_parameter(name, format.ty, format.ty, Space::Image(passing))?;
        let plane = self.input(&format!("{name}.size"), Input::Size(slot));
        let size = self.variable(&format!("{name}_size"), Type::new(Scalar::U32, 3));
        self.assign(size.lane(0), plane.lane(0));
        if axes == 3 {
            let depth = self.add_value(&format!("{name}_depth"), Scalar::U32.into());
            self.compute(Op::Max, size.lane(2), vec![depth.into(), word(1)]);
            self.compute(Op::Div, size.lane(1), vec![plane.lane(1).into(), size.lane(2).into()]);
            let rows = self.op(Op::Mul, [size.lane(1).into(), depth.into()]);
            let is_whole = self.op(Op::Eq, [rows.into(), plane.lane(1).into()]);
            self.require(is_whole, "the rows of an image do not make as many slices as its depth says");
        } else {
            self.assign(size.lane(1), plane.lane(1));
            self.assign(size.lane(2), word(1));
        }
        Ok(Image { slot, format, axes, size })
    }

    /// An OpenCL kernel's image, whose record has these `fields`. Its two rows have its size and the reciprocals of that.
    pub(super) fn receive_image(&mut self, argument: &Argument, fields: &str) -> Outcome<()> {
        let (passing, id) = match fields.to_ascii_uppercase().split_once(':').map(|(use_, id)| (use_, id.parse())) {
            Some(("RO", Ok(id))) => (Passing::Image, id),
            Some(("WO", Ok(id))) => (Passing::WriteImage, id),
            _ => return self.refuse(argument),
        };
        let image = self.add_image(&argument.name, &argument.ty, passing)?;
        let sizes = self.retype(Op::Cvt, Scalar::F32, image.size);
        let reciprocals = self.op(Op::Div, [float(sizes.ty(), 1.0), sizes]);
        let reciprocals = self.retype(Op::Bitcast, Scalar::U32, reciprocals);
        for (number, (first, last)) in
            (0..).zip([image.size.into(), reciprocals].into_iter().zip(image.format.opencl_codes()))
        {
            let row = self.argument_row(argument, number);
            self.assign(row.part(0..3), first);
            self.assign(row.lane(3), word(last));
        }
        let bound = if passing == Passing::Image { &mut self.launch.resources } else { &mut self.launch.image_uavs };
        bound.insert(id, image);
        Ok(())
    }

    /// An access to the pixel at `place`, which has a lane for each axis. With three, they are inside the image.
    fn pixel_access(&mut self, image: &Image, place: Operand) -> Access {
        let scalar = place.ty().scalar;
        let index = if image.axes == 2 {
            place
        } else {
            let flat = self.temporary(Type::new(scalar, 2));
            self.assign(flat.lane(0), place.lane(0));
            if image.axes == 1 {
                self.assign(flat.lane(1), Operand::splat(scalar.into(), 0));
            } else {
                let height = self.retype(Op::Cvt, scalar, image.size.lane(1));
                self.compute(Op::Mad, flat.lane(1), vec![place.lane(2), height, place.lane(1)]);
            }
            flat.into()
        };
        Access { index: Some(index), bounds: Check::Proved, ..self.access(image.slot, None, 1) }
    }

    /// The lanes of the pixel at `place`, as the image holds them.
    pub(super) fn load_pixel(&mut self, image: &Image, place: Operand) -> Operand {
        let Type { scalar, lanes } = image.format.ty;
        let (dest, access) = (self.temporary(Type::new(scalar.lane(), lanes)), self.pixel_access(image, place));
        self.emit(Action::Load { dest, access });
        dest.into()
    }

    /// The words that a register gets for `pixel`. One lane is red, and the pixel is then opaque.
    pub(super) fn expanded(&mut self, image: &Image, mut pixel: Operand) -> Operand {
        if image.format.is_normalised {
            let whole = self.retype(Op::Cvt, Scalar::F32, pixel);
            let greatest = float(whole.ty(), image.format.ty.scalar.mask() as f64);
            pixel = self.op(Op::Div, [whole, greatest]).into();
        }
        let words = self.retype(Op::Bitcast, Scalar::U32, pixel);
        if image.format.ty.lanes == 4 {
            return words;
        }
        let (row, one) = (self.temporary(REGISTER), if image.format.reads_as_floats() { 1f32.to_bits() } else { 1 });
        self.assign(row.lane(0), words);
        self.assign(row.part(1..4), Operand::Constant(Scalar::U32, vec![0, 0, one.into()]));
        row.into()
    }

    /// Stores `words`, brought into the range of the image's lanes. A store outside the image is dropped.
    pub(super) fn store_pixel(&mut self, image: &Image, place: Operand, words: Operand) {
        let Type { scalar, lanes } = image.format.ty;
        let read_as = if image.format.is_normalised { Scalar::F32 } else { scalar.lane() };
        let mut value = self.retype(Op::Bitcast, read_as, words.pick(0..lanes));
        if image.format.is_normalised {
            let scaled = self.op(Op::Mul, [value.clone(), float(value.ty(), scalar.mask() as f64)]);
            let nearest = self.op(Op::Round, [scaled.into()]);
            value = self.retype(Op::Cvt, Scalar::U32, nearest);
        }
        if scalar.bytes() < 4 {
            let (least, greatest) = scalar.range();
            let raised = self.with(Op::Max, value, least);
            value = self.with(Op::Min, raised, greatest).into();
        }
        let store = |this: &mut Self| {
            let access = this.pixel_access(image, place.clone());
            this.emit(Action::Store { access, value });
        };
        if image.axes < 3 {
            return store(self);
        }
        // A row past the end of its slice would be one of the next.
        let is_inside = self.is_inside(image, place.clone());
        let is_inside = self.kept(is_inside);
        self.branch(is_inside, store, |_| ());
    }

    /// Whether the integers `place` are those of a pixel.
    pub(super) fn is_inside(&mut self, image: &Image, place: Operand) -> Lanes {
        let place = self.retype(Op::Bitcast, Scalar::U32, place);
        let each = self.op(Op::Lt, [place, image.size.part(0..image.axes).into()]);
        (1..image.axes).fold(each.lane(0), |all, axis| self.op(Op::And, [all.into(), each.lane(axis).into()]))
    }

    /// `uav_store`, which writes a pixel.
    pub(super) fn write_image(&mut self, instruction: &'a Instruction) -> Outcome<()> {
        let id = instruction.numbered("id")?;
        let Some(image) = self.launch.image_uavs.get(&id).cloned() else {
            return self.fail(format!("no image is in UAV {id}"));
        };
        let place = self.read(&instruction.operands[0], &[0, 1, 2][..image.axes], Scalar::U32)?;
        let words = self.read_words(&instruction.operands[1], &[0, 1, 2, 3], Scalar::F32)?;
        self.store_pixel(&image, place, words);
        Ok(())
    }
}
