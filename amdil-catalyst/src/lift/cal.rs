//! Programs for CAL, the interface that came before OpenCL. They have no metadata: the host binds memory to the names
//! that the program declares, so each of those becomes a parameter of the same name.

use amdil_core::emit::Emit;
use amdil_core::ir::{Input, Operand, Passing};
use amdil_core::table::Op;
use amdil_core::types::{Scalar, Type};

use super::launch::Buffer;
use super::{Lifter, Outcome, word};

impl Lifter<'_> {
    /// The parameters are the resources `iN`, the constant buffers, the UAVs, `g`, and the outputs `oN`, in that order.
    pub(super) fn receive_declared(&mut self) -> Outcome<()> {
        let declared = self.declarations;
        if !self.shape.lds_bytes.is_empty() {
            return self
                .fail("a program with no metadata has no `local` pointer argument, so it takes no size for one");
        }
        if declared.uavs.is_empty() && declared.outputs.is_empty() && !declared.has_global_buffer {
            return self.fail(
                "this does not list a kernel's arguments, in comments from `;ARGSTART:__OpenCL_NAME_kernel` to \
                 `;ARGEND:__OpenCL_NAME_kernel`, and has no `g[]`, output or UAV either",
            );
        }
        for (&id, shape) in &declared.resources {
            let image = self.add_image(&format!("i{id}"), shape, Passing::Image)?;
            self.launch.resources.insert(id, image);
        }
        for &id in declared.constants.keys() {
            let slot = self.add_buffer(&format!("cb{id}"), Scalar::U32)?;
            self.launch.constant_buffers.insert(id, slot);
        }
        self.receive_uavs()?;
        if declared.has_global_buffer {
            self.launch.global = Some(self.add_buffer("g", Scalar::U32)?);
        }
        for &id in &declared.outputs {
            let image = self.add_image(&format!("o{id}"), "2d", Passing::WriteImage)?;
            self.launch.outputs.insert(id, image);
        }
        if self.il.is_pixel_shader {
            self.describe_pixel();
        }
        self.declare_lds(declared.lds_sizes())
    }

    fn receive_uavs(&mut self) -> Outcome<()> {
        let declared = self.declarations;
        for &uav in declared.uavs.iter().filter(|&&uav| declared.private.is_none_or(|(private, _)| private != uav)) {
            let name = format!("uav{uav}");
            if let Some(shape) = declared.image_uavs.get(&uav) {
                let image = self.add_image(&name, shape, Passing::WriteImage)?;
                self.launch.image_uavs.insert(uav, image);
            } else {
                let (slot, base) = (self.add_buffer(&name, Scalar::U32)?, self.kept(word(0)));
                self.launch.buffers.push(Buffer { slot, uav, base, is_read_only: false });
            }
        }
        Ok(())
    }

    /// CAL runs a pixel shader on each pixel of a rectangle, and tells it where the centre of its own is.
    fn describe_pixel(&mut self) {
        let place = self.built_in(Input::Gid).part(0..2);
        let corner = self.retype(Op::Cvt, Scalar::F32, place);
        let half = Operand::splat(Type::new(Scalar::F32, 2), 0.5f32.to_bits().into());
        let centre = self.op(Op::Add, [corner, half]);
        let (centre, row) = (self.retype(Op::Bitcast, Scalar::U32, centre), self.row("vwincoord"));
        self.assign(row.part(0..2), centre);
        self.assign(row.lane(3), word(1f32.to_bits()));
        self.launch.values.insert("v".into(), row);
    }

    /// Writes each output register to this work-item's pixel.
    pub(super) fn store_outputs(&mut self) -> Outcome<()> {
        self.origin.span = self.il.main.span;
        for (id, image) in self.launch.outputs.clone() {
            let (place, words) = (self.built_in(Input::Gid).part(0..2), self.register(&format!("o{id}"), true)?);
            self.store_pixel(&image, place.into(), words.into());
        }
        Ok(())
    }
}
