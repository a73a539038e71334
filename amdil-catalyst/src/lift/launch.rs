//! What every kernel is told of its launch: the size of its group, its ids, and its LDS and other memory of its own.

use std::collections::{BTreeMap, HashMap, HashSet};

use amdil_core::emit::Emit;
use amdil_core::ir::{Input, Lanes, Operand, Parameter, Passing, Role, Slot, SlotId, Space};
use amdil_core::limits;
use amdil_core::table::Op;
use amdil_core::types::{Scalar, Type};

use super::images::Image;
use super::{Format, Lifter, Outcome, REGISTER};

/// Memory that a UAV's addresses can be in.
#[derive(Clone)]
pub(super) struct Buffer {
    pub slot: SlotId,
    pub uav: u32,
    /// The address of its first byte.
    pub base: Lanes,
    pub is_read_only: bool,
}

/// What the names and numbers in the IL stand for.
#[derive(Default)]
pub(super) struct Launch {
    /// The ids, and the rows of `cb0` and `cb1` that OpenCL fills, by name.
    pub values: HashMap<String, Lanes>,
    /// In the order of their addresses.
    pub buffers: Vec<Buffer>,
    /// The address at which another could start.
    pub free_address: Option<Lanes>,
    /// The rest are by their numbers.
    pub constant_buffers: BTreeMap<u32, SlotId>,
    pub counters: BTreeMap<u32, SlotId>,
    pub lds: BTreeMap<u32, SlotId>,
    pub gds: BTreeMap<u32, SlotId>,
    pub resources: BTreeMap<u32, Image>,
    pub image_uavs: BTreeMap<u32, Image>,
    pub outputs: BTreeMap<u32, Image>,
    /// The state of each sampler, as `sampling` reads it.
    pub samplers: BTreeMap<u32, Operand>,
    /// The UAV that is each work-item's own memory.
    pub private: Option<(u32, SlotId)>,
    /// CAL's global buffer, `g`.
    pub global: Option<SlotId>,
    /// The slots that something stores to.
    pub written: HashSet<SlotId>,
}

impl Lifter<'_> {
    pub(super) fn receive_launch(&mut self) -> Outcome<()> {
        self.choose_group()?;
        self.describe_ids();
        if self.is_cal {
            self.receive_declared()?
        } else {
            self.receive_arguments()?
        }
        let is_parameter =
            |name: &String| self.program.parameters.iter().any(|it| it.name == *name && it.passing != Passing::Value);
        if let Some(name) = self.shape.formats.keys().find(|name| !is_parameter(name)) {
            return self.fail(format!("a type is given for `{name}`, which is no buffer or image of this kernel"));
        }
        self.declare_gds()?;
        self.declare_private_memory()
    }

    fn choose_group(&mut self) -> Outcome<()> {
        let own = self.declarations.group.or(self.metadata.group);
        let most = self.declarations.largest_group.unwrap_or(limits::GROUP_SIZE).min(limits::GROUP_SIZE);
        let default = own.unwrap_or(if self.il.is_pixel_shader { [8, 8, 1] } else { [most.min(64), 1, 1] });
        let axes = default.iter().rposition(|&size| size > 1).map_or(1, |last| last + 1);
        let sizes = if self.shape.group.is_empty() { &default[..axes] } else { &self.shape.group };
        let group = [0, 1, 2].map(|axis| sizes.get(axis).copied().unwrap_or(1));
        if sizes.len() > 3 || !(1..=most).contains(&group.iter().fold(1, |all: u32, &size| all.saturating_mul(size))) {
            return self
                .fail(format!("a group has 1 to {most} work-items on up to three axes, so it cannot be {sizes:?}"));
        }
        if let Some(own) = own.filter(|&own| own != group) {
            return self.fail(format!("the kernel's group is {own:?}, so it cannot be {sizes:?}"));
        }
        (self.program.group, self.program.dimensions) = (group, sizes.len());
        Ok(())
    }

    /// The register for a row of a constant buffer or an id, which starts as zeros.
    pub(super) fn row(&mut self, name: &str) -> Lanes {
        self.launch.values.get(name).copied().unwrap_or_else(|| {
            let row = self.variable(name, REGISTER);
            self.assign(row, Operand::splat(REGISTER, 0));
            self.launch.values.insert(name.to_owned(), row);
            row
        })
    }

    /// The register for `input`, which has this `name` if it is new.
    pub(super) fn input(&mut self, name: &str, input: Input) -> Lanes {
        let known = self.inputs.get(&input).copied();
        let lanes = known.unwrap_or_else(|| self.program.add_register(name.to_owned(), input.ty(), Role::Input(input)));
        self.inputs.insert(input, lanes);
        lanes
    }

    pub(super) fn built_in(&mut self, input: Input) -> Lanes {
        let (name, _) = Input::BUILT_IN.into_iter().find(|&(_, other)| other == input).expect("it is built in");
        self.input(name, input)
    }

    pub(super) fn group_sizes(&self) -> Operand {
        Operand::Constant(Scalar::U32, self.program.group.map(u64::from).into())
    }

    fn describe_ids(&mut self) {
        let (groups, range) = (self.built_in(Input::Groups).into(), self.built_in(Input::Range).into());
        // The second name of each is the one that the flat id had at first.
        let ids = [
            ("vtidingrp", "vtid", Input::Lid, self.group_sizes()),
            ("vthreadgrpid", "vtgroupid", Input::Group, groups),
            ("vabstid", "vatid", Input::Gid, range),
        ];
        for (name, old_name, input, extent) in ids {
            let id = self.built_in(input);
            let mut place = id.lane(self.program.dimensions - 1);
            for axis in (0..self.program.dimensions - 1).rev() {
                place = self.op(Op::Mad, [place.into(), extent.lane(axis), id.lane(axis).into()]);
            }
            let (row, flat) = (self.row(name), self.row(&format!("{name}flat")));
            self.assign(row.part(0..3), id);
            self.assign(flat, Operand::from(place).pick([0; 4].into_iter()));
            self.launch.values.insert(old_name.to_owned(), flat);
        }
    }

    pub(super) fn add_slot(&mut self, name: &str, element: Type, space: Space) -> SlotId {
        self.program.slots.push(Slot::new(name, element, space));
        SlotId(self.program.slots.len() - 1)
    }

    /// Adds a parameter that is a buffer or an image of `ty`. Its slot holds `element`s.
    pub(super) fn add_slot_parameter(&mut self, name: &str, ty: Type, element: Type, space: Space) -> Outcome<SlotId> {
        let (Space::Buffer(passing) | Space::Image(passing)) = space else { unreachable!("it is a parameter") };
        if self.program.slots.len() == limits::LIFTED_BUFFERS {
            return self.fail(format!("an IL kernel has at most {} buffers and images", limits::LIFTED_BUFFERS));
        }
        self.program.parameters.push(Parameter { name: name.to_owned(), passing, ty, record: None });
        Ok(self.add_slot(name, element, space))
    }

    /// Adds a buffer of the type that the user has given for `name`, or else of `default`. The IL sees only its bits.
    pub(super) fn add_buffer(&mut self, name: &str, default: Scalar) -> Outcome<SlotId> {
        let scalar = match self.shape.formats.get(name) {
            None => default,
            Some(&Format { ty: Type { scalar, lanes: 1 }, is_normalised: false }) if scalar != Scalar::Bool => scalar,
            Some(format) => return self.fail(format!("the buffer `{name}` takes a single number, not {format}")),
        };
        self.add_slot_parameter(name, scalar.into(), scalar.unsigned().into(), Space::Buffer(Passing::ReadWrite))
    }

    /// Adds a value parameter, and returns its register.
    pub(super) fn add_value(&mut self, name: &str, ty: Type) -> Lanes {
        let role = Role::Input(Input::Value(self.program.parameters.len()));
        self.program.parameters.push(Parameter { name: name.to_owned(), passing: Passing::Value, ty, record: None });
        self.program.add_register(name.to_owned(), ty.as_argument(), role)
    }

    /// Adds each LDS that has a number and a size in `sizes`.
    pub(super) fn declare_lds(&mut self, sizes: BTreeMap<u32, u64>) -> Outcome<()> {
        if sizes.values().sum::<u64>() > limits::LDS_BYTES || sizes.len() > limits::LIFTED_BUFFERS {
            return self.fail(format!("the kernel has more than {} bytes of LDS", limits::LDS_BYTES));
        }
        let scalar = if self.survey.has_wide_lds_atomics { Scalar::U64 } else { Scalar::U32 };
        for (&id, &bytes) in sizes.iter().filter(|&(_, &bytes)| bytes > 0) {
            let name = if sizes.len() == 1 { "LDS".into() } else { format!("LDS{id}") };
            let slot = self.add_slot(&name, scalar.into(), Space::Lds(bytes.div_ceil(scalar.bytes() as u64)));
            self.launch.lds.insert(id, slot);
        }
        Ok(())
    }

    fn declare_gds(&mut self) -> Outcome<()> {
        for (&id, &bytes) in self.declarations.gds.iter().filter(|&(_, &bytes)| bytes > 0) {
            if u64::from(bytes) > limits::GDS_BYTES || self.launch.gds.len() == limits::GDS_SLOTS {
                let (slots, bytes) = (limits::GDS_SLOTS, limits::GDS_BYTES);
                return self.fail(format!("a kernel has at most {slots} arrays in GDS, each of at most {bytes} bytes"));
            }
            let slot = self.add_slot(&format!("GDS{id}"), Scalar::U32.into(), Space::Gds(bytes.div_ceil(4).into()));
            self.launch.gds.insert(id, slot);
        }
        Ok(())
    }

    fn declare_private_memory(&mut self) -> Outcome<()> {
        let Some((id, bytes)) = self.declarations.private.filter(|&(_, bytes)| bytes > 0) else { return Ok(()) };
        if bytes > limits::PRIVATE_BYTES {
            return self.fail(format!("the kernel has more than {} bytes of private memory", limits::PRIVATE_BYTES));
        }
        self.launch.private = Some((id, self.add_slot("stack", Scalar::U32.into(), Space::Private(bytes.div_ceil(4)))));
        Ok(())
    }

    /// Takes a buffer that nothing stores to as `&[T]`. Old metadata does not say.
    pub(super) fn settle_passing(&mut self) {
        let parameters = self.program.parameters.iter_mut().filter(|parameter| parameter.passing != Passing::Value);
        for (id, (parameter, slot)) in parameters.zip(&mut self.program.slots).enumerate() {
            if parameter.passing == Passing::ReadWrite && !self.launch.written.contains(&SlotId(id)) {
                (parameter.passing, slot.space) = (Passing::Read, Space::Buffer(Passing::Read));
            }
        }
    }
}
