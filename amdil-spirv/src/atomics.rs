//! Atomics, ordered accesses, fences and barriers, in the Vulkan memory model.

use amdil_core::ir::{Access, Action, Lanes, Operand, Order};
use amdil_core::lower::Lowered;
use amdil_core::table::AtomicOp;
use amdil_core::types::Scalar;
use spirv::{Capability, MemorySemantics, Op, Scope, StorageClass};

use crate::arrays::Unit;
use crate::module::{Id, ids};
use crate::registers::held_as;
use crate::writer::Writer;

/// It takes in every group of a launch, and unlike `Device` needs no feature of its own.
const ALL_GROUPS: Scope = Scope::QueueFamily;

/// Whether `access`, which is one of `action`'s, becomes an atomic instruction.
pub fn is_atomic(action: &Action, access: &Access) -> bool {
    matches!(action, Action::Atomic { .. }) || access.order != Order::Plain
}

/// Any order is of LDS and buffers both.
fn semantics(order: Order) -> u32 {
    let own = match order {
        Order::Plain | Order::Relaxed => return 0,
        Order::Acquire => MemorySemantics::ACQUIRE | MemorySemantics::MAKE_VISIBLE,
        Order::Release => MemorySemantics::RELEASE | MemorySemantics::MAKE_AVAILABLE,
        Order::AcquireRelease => {
            MemorySemantics::ACQUIRE_RELEASE | MemorySemantics::MAKE_VISIBLE | MemorySemantics::MAKE_AVAILABLE
        }
    };
    (own | MemorySemantics::UNIFORM_MEMORY | MemorySemantics::WORKGROUP_MEMORY).bits()
}

/// Whether any work-item hands data to another group, or takes it from one.
pub fn orders_groups(lowered: &Lowered) -> bool {
    lowered.program.has_orders_between_groups() || lowered.program.any(|action| matches!(action, Action::Fence))
}

impl Writer<'_> {
    pub fn barrier(&mut self, scope: Scope) {
        let reach = if self.barriers_reach_all_groups { ALL_GROUPS } else { scope };
        let operands =
            [scope as u32, reach as u32, semantics(Order::AcquireRelease)].map(|word| self.module.word(word));
        self.module.act(Op::ControlBarrier, ids(&operands));
    }

    pub fn fence(&mut self) {
        let operands = [ALL_GROUPS as u32, semantics(Order::AcquireRelease)].map(|word| self.module.word(word));
        self.module.act(Op::MemoryBarrier, ids(&operands));
    }

    /// The pointer, the scope and the semantics, with which each atomic instruction starts.
    fn atomic_operands(&mut self, access: &Access, scalar: Scalar) -> Vec<Id> {
        if scalar == Scalar::U64 {
            self.module.need(Capability::Int64Atomics);
        }
        let place = self.place(access);
        let scope = if place.class == StorageClass::Workgroup { Scope::Workgroup } else { ALL_GROUPS };
        let pointer = self.pointer(place, Unit::One(scalar));
        vec![pointer, self.module.word(scope as u32), self.module.word(semantics(access.order))]
    }

    pub fn ordered_load(&mut self, dest: Lanes, access: &Access) {
        let operands = self.atomic_operands(access, held_as(dest.scalar));
        let value = self.module.op(Op::AtomicLoad, held_as(dest.scalar), &operands);
        self.write_all(dest, &[value]);
    }

    pub fn ordered_store(&mut self, access: &Access, value: &Operand) {
        let mut operands = self.atomic_operands(access, held_as(value.ty().scalar));
        operands.push(self.read(value, 0));
        self.module.act(Op::AtomicStore, ids(&operands));
    }

    pub fn atomic(&mut self, op: AtomicOp, old: Option<Lanes>, access: &Access, values: &[Operand]) {
        let scalar = values[0].ty().scalar;
        let instruction = match op {
            AtomicOp::Add if scalar.is_float() => Op::AtomicFAddEXT,
            AtomicOp::Add => Op::AtomicIAdd,
            AtomicOp::Min if scalar.is_signed() => Op::AtomicSMin,
            AtomicOp::Min => Op::AtomicUMin,
            AtomicOp::Max if scalar.is_signed() => Op::AtomicSMax,
            AtomicOp::Max => Op::AtomicUMax,
            AtomicOp::And => Op::AtomicAnd,
            AtomicOp::Or => Op::AtomicOr,
            AtomicOp::Xor => Op::AtomicXor,
            AtomicOp::Xchg => Op::AtomicExchange,
            AtomicOp::Cas => Op::AtomicCompareExchange,
        };
        // A float is exchanged as its bits.
        let worked_as = if instruction == Op::AtomicFAddEXT {
            self.module.need_extension("SPV_EXT_shader_atomic_float_add");
            self.module.need(Capability::AtomicFloat32AddEXT);
            scalar
        } else {
            scalar.unsigned()
        };
        let mut operands = self.atomic_operands(access, worked_as);
        if op == AtomicOp::Cas {
            // One that fails stores nothing, so it cannot release.
            let on_failure = if access.order.acquires() { Order::Acquire } else { Order::Relaxed };
            operands.push(self.module.word(semantics(on_failure)));
        }
        // SPIR-V has the new value before the expected one.
        for value in values.iter().rev() {
            let lane = self.read(value, 0);
            operands.push(self.same_bits(scalar, worked_as, lane));
        }
        let found = self.module.op(instruction, worked_as, &operands);
        if let Some(old) = old {
            let found = self.same_bits(worked_as, scalar, found);
            self.write_all(old, &[found]);
        }
    }
}
