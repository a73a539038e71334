//! PTX for the units beside the ALUs: waves, textures, the copy engine and the tensor cores.

use super::versions::VOLTA;
use super::{Writer, braced, slot_name, type_name};
use crate::ir::{Access, BLOCK, Blocks, Lanes, Language, Native, Operand, SlotId};
use crate::lower::Feature;
use crate::types::Scalar;

/// Hopper. Later chips have another instruction in place of `wgmma`.
pub const HOPPER: u32 = 90;
pub(super) const SAMPLER: &str = "clamped";

/// The first architecture that has `feature`, if any has.
pub(super) fn first_with(feature: Feature) -> Option<u32> {
    match feature {
        Feature::Waves | Feature::Images | Feature::FloatAtomic(Scalar::F32) | Feature::Raw(Language::Ptx) => Some(50),
        Feature::SymmetricF32 | Feature::Carries | Feature::Regroup => Some(50),
        Feature::FloatAtomic(_) => Some(60),
        Feature::WaveMatch | Feature::Ordered => Some(VOLTA),
        Feature::Mma(Scalar::F64) | Feature::GroupMma => Some(HOPPER),
        Feature::AsyncCopy | Feature::Mma(_) => Some(80),
        Feature::Raw(Language::Il) | Feature::SubGroups | Feature::SubGroupsWithBarriers => None,
    }
}

pub(super) fn has_feature(architecture: u32, feature: Feature) -> bool {
    first_with(feature)
        .is_some_and(|first| first <= architecture && (feature != Feature::GroupMma || first == architecture))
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
            Native::GroupMma { sums, a, b, quad } => self.group_mma(sums, a, b, *quad),
            Native::GroupMmaEnd => {
                self.uses(Feature::GroupMma);
                self.code.line("wgmma.wait_group.sync.aligned 0;");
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

    fn mma(&mut self, d: Lanes, a: Lanes, b: Lanes, c: Lanes) {
        self.uses(Feature::Mma(a.scalar));
        let [a_registers, b_registers] = [a, b].map(|fragment| {
            let lanes = self.registers(fragment);
            braced(&match (fragment.scalar, lanes.len()) {
                // The hardware takes the two rows in turn.
                (Scalar::F64, 8) => [0, 2, 1, 3, 4, 6, 5, 7].map(|lane| lanes[lane].clone()).into(),
                (Scalar::F64, _) => lanes,
                _ => lanes.chunks(2).map(|pair| self.computed("mov.b32", Scalar::U32, &[&braced(pair)])).collect(),
            })
        });
        let instruction = format!("mma.sync.aligned.m16n8k16.row.col.{0}.{1}.{1}.{0}", d.scalar, a.scalar);
        self.emit(
            &instruction,
            &[&braced(&self.registers(d)), &a_registers, &b_registers, &braced(&self.registers(c))],
        );
    }

    /// A descriptor has an address in 16-byte units, the distances between blocks and between runs of eight rows, and
    /// the mode for rows of 128 bytes.
    fn descriptor(&mut self, blocks: &Blocks, quad: Option<Lanes>) -> String {
        const BLOCK_BYTES: u64 = 2 * (BLOCK * BLOCK) as u64;
        const FIELDS: u64 = (BLOCK_BYTES >> 4) << 16 | (1024 >> 4) << 32 | 1 << 62;
        let base = self.computed("mov.u32", Scalar::U32, &[&self.lds_address(blocks.slot)]);
        let mut address = self.computed("mad.lo.u32", Scalar::U32, &[&self.register(blocks.start, 0), "2", &base]);
        if let Some(quad) = quad {
            // The shuffle tells the assembler that a wave agrees on it, which lets it use uniform registers.
            let quad = self.computed("shfl.sync.idx.b32", Scalar::U32, &[&self.register(quad, 0), "0", "31", "-1"]);
            address = self.computed("mad.lo.u32", Scalar::U32, &[&quad, &BLOCK_BYTES.to_string(), &address]);
        }
        let units = self.computed("bfe.u32", Scalar::U32, &[&address, "4", "14"]);
        let units = self.computed("cvt.u64.u32", Scalar::U64, &[&units]);
        self.computed("or.b64", Scalar::U64, &[&units, &FIELDS.to_string()])
    }

    fn group_mma(&mut self, sums: &[Lanes], a: &Blocks, b: &Blocks, quad: Lanes) {
        const DEPTH: u32 = 16;
        self.uses(Feature::GroupMma);
        let factor = self.program.slots[a.slot.0].element.scalar;
        let instruction = format!("wgmma.mma_async.sync.aligned.m64n{}k{DEPTH}.f32.{factor}.{factor}", 8 * sums.len());
        let sums = braced(&sums.iter().flat_map(|&fragment| self.registers(fragment)).collect::<Vec<_>>());
        let descriptors = [(a, Some(quad)), (b, None)].map(|(blocks, quad)| {
            let (first, bytes) =
                (self.descriptor(blocks, quad), 2 * DEPTH * if blocks.has_rows_along_sum { 1 } else { BLOCK });
            let steps = (0..BLOCK / DEPTH)
                .map(|step| self.computed("add.u64", Scalar::U64, &[&first, &(step * bytes / 16).to_string()]));
            steps.collect::<Vec<_>>()
        });
        let [a_across, b_across] = [a, b].map(|blocks| if blocks.has_rows_along_sum { "0" } else { "1" });
        self.code.line("wgmma.fence.sync.aligned;");
        for (a, b) in descriptors[0].iter().zip(&descriptors[1]) {
            self.emit(&instruction, &[&sums, a, b, "1", "1", "1", a_across, b_across]);
        }
        self.code.line("wgmma.commit_group.sync.aligned;");
    }
}
