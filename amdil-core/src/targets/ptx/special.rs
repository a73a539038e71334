//! PTX for the units beside the ALUs: waves, textures and asynchronous copies.

use super::versions::{AMPERE, TURING, VOLTA};
use super::{PtxOptions, Writer, braced, slot_name, type_name};
use crate::ir::{Access, Lanes, Language, Native, Operand, SlotId};
use crate::lower::Feature;
use crate::types::Scalar;

/// Hopper. Later chips have another instruction in place of `wgmma`.
pub const HOPPER: u32 = 90;
pub(super) const SAMPLER: &str = "clamped";

/// The first architecture that has `feature`, if any has.
pub(super) fn first_with(feature: Feature) -> Option<u32> {
    match feature {
        Feature::Waves | Feature::Images | Feature::FloatAtomic(Scalar::F32) | Feature::Raw(Language::Ptx) => Some(50),
        Feature::SymmetricF32 | Feature::Carries | Feature::Regroup | Feature::Prefetch => Some(50),
        Feature::FloatAtomic(_) => Some(60),
        Feature::WaveMatch | Feature::Ordered => Some(VOLTA),
        Feature::TeamBarrier => Some(50),
        Feature::MatrixLoad => Some(TURING),
        Feature::Mma(Scalar::F64) | Feature::MatrixStore => Some(HOPPER),
        Feature::GroupMma | Feature::Gates | Feature::TileCopy => Some(HOPPER),
        Feature::AsyncCopy | Feature::Mma(_) => Some(AMPERE),
        Feature::Raw(Language::Il) | Feature::Squares | Feature::SubGroups | Feature::SubGroupsWithBarriers => None,
    }
}

pub(super) fn has_feature(options: PtxOptions, feature: Feature) -> bool {
    let is_hopper = options.architecture() == HOPPER;
    match feature {
        Feature::GroupMma | Feature::Gates => is_hopper,
        // OpenCL has no call that makes the copy engine's maps.
        Feature::TileCopy => is_hopper && options.is_for_cuda(),
        _ => first_with(feature).is_some_and(|first| first <= options.architecture()),
    }
}

impl Writer<'_> {
    pub(super) fn uses(&mut self, feature: Feature) {
        self.needed = self.needed.max(first_with(feature).unwrap_or(0));
    }

    pub(super) fn fence(&mut self) {
        if self.options.architecture() < VOLTA {
            return self.code.line("membar.gl;");
        }
        self.needed = self.needed.max(VOLTA);
        self.code.line("fence.acq_rel.gpu;");
    }

    pub(super) fn shuffle(&mut self, dest: Lanes, value: &Operand, lane: &Operand) {
        let (value, lane) = (self.value(value, 0), self.value(lane, 0));
        self.emit("shfl.sync.idx.b32", &[&self.register(dest, 0), &value, &lane, "31", "-1"]);
    }

    pub(super) fn ballot(&mut self, dest: Lanes, condition: &Operand) {
        let condition = self.value(condition, 0);
        self.emit("vote.sync.ballot.b32", &[&self.register(dest, 0), &condition, "-1"]);
    }

    pub(super) fn wave_match(&mut self, dest: Lanes, value: &Operand) {
        self.uses(Feature::WaveMatch);
        let (bits, value) = (value.ty().scalar.bits(), self.value(value, 0));
        self.emit(&format!("match.any.sync.b{bits}"), &[&self.register(dest, 0), &value, "-1"]);
    }

    /// `count` registers that start with the lanes of `operand`.
    fn padded(&mut self, operand: &Operand, count: usize) -> String {
        let scalar = operand.ty().scalar;
        let lanes = (0..count).map(|lane| {
            let value = self.value(operand, lane.min(operand.ty().lanes - 1));
            self.computed(&format!("mov.{}", type_name(scalar)), scalar, &[&value])
        });
        braced(&lanes.collect::<Vec<_>>())
    }

    /// OpenCL passes an image by name, and CUDA as a number in a register.
    fn image(&self, slot: SlotId) -> String {
        let name = slot_name(self.program, slot);
        if self.options.is_for_cuda() { format!("%{name}") } else { name }
    }

    /// Under CUDA, integer coordinates bypass the sampler, and give zeros beyond the edge.
    fn texture_coordinates(&mut self, at: &Operand) -> (Scalar, String) {
        let scalar = at.ty().scalar;
        if scalar.is_float() || !self.options.is_for_cuda() {
            return (scalar, self.padded(at, 2));
        }
        let floats = [0, 1].map(|axis| {
            let integer = self.value(at, axis);
            self.computed("cvt.rn.f32.s32", Scalar::F32, &[&integer])
        });
        (Scalar::F32, braced(&floats))
    }

    pub(super) fn load_pixel(&mut self, dest: Lanes, access: &Access, at: &Operand) {
        let (scalar, at) = self.texture_coordinates(at);
        let instruction = format!("tex.2d.v4.u32.{}", type_name(scalar));
        let mut channels = self.registers(dest);
        channels.resize_with(4, || self.temporary(Scalar::U32));
        let image = self.image(access.slot);
        let sampler = if self.options.is_for_cuda() { String::new() } else { format!("{SAMPLER}, ") };
        self.emit(&instruction, &[&braced(&channels), &format!("[{image}, {sampler}{at}]")]);
    }

    pub(super) fn store_pixel(&mut self, access: &Access, at: &Operand, value: &Operand) {
        let (at, channels, image) = (self.padded(at, 2), self.padded(value, 4), self.image(access.slot));
        self.emit(
            &format!("{}sust.p.2d.v4.b32.trap", self.predicate(access)),
            &[&format!("[{image}, {at}]"), &channels],
        );
    }

    pub(super) fn copy(&mut self, to: &Access, from: &Access) {
        self.uses(Feature::AsyncCopy);
        let bytes = to.count * self.program.slots[to.slot.0].element.bytes();
        // Only a 16-byte copy can go round the first-level cache.
        let instruction = if bytes == 16 { "cp.async.cg.shared.global" } else { "cp.async.ca.shared.global" };
        let mut operands = vec![self.address(to).at(0), self.address(from).at(0), bytes.to_string()];
        if let Some(guard) = from.guard {
            // Where this holds, nothing is read and zeros arrive.
            operands.push(self.computed("not.pred", Scalar::Bool, &[&self.register(guard, 0)]));
        }
        self.emit(instruction, &operands.iter().map(String::as_str).collect::<Vec<_>>());
    }

    pub(super) fn native(&mut self, form: &Native) {
        match form {
            Native::Mma { d, a, b, c } => self.mma(*d, *a, *b, *c),
            Native::MatrixMove(moved) => self.matrix_move(moved),
            Native::SquareMma { .. } | Native::SquareMove(_) => unreachable!("PTX has the layout of fragments"),
            Native::Prefetch(access) => {
                let (address, predicate) = (self.address(access).at(0), self.predicate(access));
                self.code.line(format!("{predicate}prefetch.global.L2 {address};"));
            }
            Native::Regroup { dest, source } => self.regroup(*dest, *source),
            Native::Raw { format, operands, .. } => {
                // The line may use anything that the device has.
                self.needed = self.needed.max(self.options.architecture().min(HOPPER));
                let values: Vec<_> = operands.iter().map(|operand| self.value(operand, 0)).collect();
                self.code.line(format.filled(values.into_iter()));
            }
        }
    }
}
