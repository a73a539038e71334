//! OpenCL C 1.2: a statement for each instruction, on real vector types.
//!
//! A `bool` lane is an `int` that is 0 or -1, as vector compares give it. A 16-bit float is a `ushort`, and an 8-bit
//! one a `uchar`.

mod arithmetic;
mod barriers;
mod memory;
mod volatile;

use std::collections::HashSet;

use super::text::{Text, register_name, slot_name};
use super::{Code, Target};
use crate::check::Checked;
use crate::ir::{
    self, Action, Input, Lanes, Operand, Origin, Program, RegisterId, Role, Scope, SlotId, Statement, WAVE_SIZE,
};
use crate::lower::{Argument, Conventions, Feature, Lowered, Machine};
use crate::table::Op;
use crate::types::{Scalar, Type};

/// OpenCL C, with what one driver needs or offers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct OpenClC {
    /// Whose faults it works round.
    pub dialect: Dialect,
    /// Whether waves are sub-groups, by `cl_intel_subgroups` and `cl_intel_required_subgroup_size`.
    pub has_sub_groups: bool,
}

/// OpenCL C, plain or in the form that one driver needs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    /// For any driver that is not named here.
    Plain,
    /// With a single barrier, or else with volatile loads. The `barriers` and `memory` modules say why.
    ForPocl,
    /// With some registers volatile where there is a barrier. The `volatile` module says why.
    ForIntelCpu,
}

impl Dialect {
    /// Whether it may call `convert_*_sat`, which Intel's CPU driver lacks for sub-groups of 32.
    fn saturates(self) -> bool {
        self != Dialect::ForIntelCpu
    }
}

/// The constant memory that every driver has. That of a CPU has far more.
const CONSTANT_BYTES: u64 = 64 << 10;

impl Machine for OpenClC {
    fn has_instruction(&self, op: Op, from: Scalar, to: Scalar) -> bool {
        arithmetic::has_instruction(op, from, to)
    }

    fn has_feature(&self, feature: Feature) -> bool {
        match feature {
            Feature::Images | Feature::Prefetch => true,
            Feature::SubGroups => self.has_sub_groups,
            // Intel's CPU driver can take minutes to build such a kernel.
            Feature::SubGroupsWithBarriers => self.has_sub_groups && self.dialect != Dialect::ForIntelCpu,
            _ => false,
        }
    }

    fn conventions(&self) -> Conventions {
        Conventions {
            barriers_keep_all_registers: self.dialect == Dialect::ForPocl,
            saturates: self.dialect.saturates(),
            ..Conventions::UNRESTRICTED
        }
    }
}

impl Target for OpenClC {
    fn name(&self) -> &'static str {
        match (self.dialect, self.has_sub_groups) {
            (Dialect::Plain, false) => "opencl-c",
            (Dialect::Plain, true) => "sub-group-c",
            (Dialect::ForPocl, _) => "pocl-c",
            (Dialect::ForIntelCpu, false) => "intel-cpu-c",
            (Dialect::ForIntelCpu, true) => "intel-cpu-sub-group-c",
        }
    }

    fn require_support(&self, kernel: &Checked) -> Result<(), String> {
        let slots = kernel.program().slots.iter();
        let bytes: u64 = slots.map(|slot| (slot.contents.len() * slot.element.scalar.bytes()) as u64).sum();
        if self.dialect == Dialect::Plain && bytes > CONSTANT_BYTES {
            return Err(format!(
                "its tables have {bytes} bytes, and OpenCL C has {CONSTANT_BYTES}; pass a buffer instead"
            ));
        }
        Ok(())
    }

    fn write(&self, _: &Checked, lowered: &Lowered) -> Result<Box<dyn Code>, String> {
        Ok(Box::new(write(lowered, self.dialect)))
    }
}

/// A fence or a barrier with these orders both LDS and buffers.
const ALL_MEMORY: &str = "CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE";

/// A fence that other groups observe. OpenCL C 1.2 has none: its `mem_fence` may order only within the group, as it
/// does on ROCm and rusticl. The text chooses for itself, so that an exported kernel is right wherever it is built:
/// 1. On AMD's CDNA 3 and 4 a fence writes the cache back, and LLVM 19 can leave out the wait for that.
/// 2. AMD's compiler has the fence by a name of its own, whatever the version of the language.
/// 3. OpenCL C 2.0 has it, and 3.0 may.
/// 4. NVIDIA's compiler makes a full fence of `write_mem_fence`, and an x86 CPU needs no more.
const FENCE_DEFINITION: &str = "\
#if defined(__gfx940__) || defined(__gfx941__) || defined(__gfx942__) || defined(__gfx950__)
#define DEVICE_FENCE __builtin_amdgcn_fence(__ATOMIC_ACQ_REL, \"agent\"); __builtin_amdgcn_s_waitcnt(0)
#elif defined(__AMDGCN__)
#define DEVICE_FENCE __builtin_amdgcn_fence(__ATOMIC_ACQ_REL, \"agent\")
#elif __OPENCL_C_VERSION__ == 200 || (__OPENCL_C_VERSION__ >= 300 && __opencl_c_atomic_scope_device && __opencl_c_atomic_order_acq_rel)
#define DEVICE_FENCE atomic_work_item_fence(CLK_GLOBAL_MEM_FENCE | CLK_LOCAL_MEM_FENCE, memory_order_acq_rel, memory_scope_device)
#else
#define DEVICE_FENCE mem_fence(CLK_GLOBAL_MEM_FENCE | CLK_LOCAL_MEM_FENCE); write_mem_fence(CLK_GLOBAL_MEM_FENCE)
#endif";

struct Writer<'a> {
    program: &'a Program,
    code: Text,
    zero: Lanes,
    /// Whether the kernel has a fence, after which it must not read a buffer from a stale cache.
    is_fenced: bool,
    has_barrier: bool,
    dialect: Dialect,
    /// How many places to resume at have been written, if barriers all go through one place.
    resumes: Option<usize>,
    labels: usize,
    /// The label number of each enclosing loop.
    loops: Vec<usize>,
}

fn type_name(ty: Type) -> String {
    let scalar = match ty.scalar {
        Scalar::U32 => "uint",
        Scalar::I32 | Scalar::Bool => "int",
        Scalar::U64 => "ulong",
        Scalar::I64 => "long",
        Scalar::F32 => "float",
        Scalar::F64 => "double",
        Scalar::U8 | Scalar::F8e4m3 | Scalar::F8e5m2 => "uchar",
        Scalar::I8 => "char",
        Scalar::U16 | Scalar::F16 | Scalar::Bf16 => "ushort",
        Scalar::I16 => "short",
    };
    if ty.lanes == 1 { scalar.into() } else { format!("{scalar}{}", ty.lanes) }
}

fn literal(scalar: Scalar, bits: u64) -> String {
    let is_plain = match scalar {
        Scalar::F32 | Scalar::F64 => scalar.float(bits).is_finite(),
        // The least integer has no literal of its type.
        _ => !scalar.is_signed() || scalar.integer(bits) != scalar.range().0,
    };
    let text = match scalar {
        _ if !is_plain => format!("as_{}({})", type_name(scalar.into()), literal(scalar.unsigned(), bits)),
        Scalar::Bool => (-(bits as i64)).to_string(),
        _ if scalar.is_small_float() => format!("({}){bits}", type_name(scalar.into())),
        Scalar::F32 => scalar.show(bits) + "f",
        Scalar::U32 => scalar.show(bits) + "u",
        Scalar::U64 => scalar.show(bits) + "ul",
        Scalar::I64 => scalar.show(bits) + "l",
        _ => scalar.show(bits),
    };
    if text.starts_with('-') { format!("({text})") } else { text }
}

fn write(lowered: &Lowered, dialect: Dialect) -> Text {
    let program = &lowered.program;
    let is_fenced = program.any(|action| matches!(action, Action::Fence));
    let mut writer = Writer {
        is_fenced,
        has_barrier: program.any(Action::is_collective),
        dialect,
        program,
        code: Text::new(program),
        zero: lowered.zero,
        resumes: None,
        labels: 0,
        loops: Vec::new(),
    };
    writer.heading(&lowered.arguments);
    writer.code.depth = 1;
    writer.declare(&lowered.arguments, &volatile::volatile_registers(lowered, dialect));
    if dialect == Dialect::ForPocl {
        writer.open_barrier_loop(&lowered.epilogue);
    }
    writer.block(&program.body);
    writer.code.origin = Origin::default();
    writer.code.line("end:;");
    writer.block(&lowered.epilogue);
    writer.close_barrier_loop();
    writer.code.depth = 0;
    writer.code.line("}");
    writer.code
}

impl Writer<'_> {
    fn heading(&mut self, arguments: &[Argument]) {
        self.code.line("#pragma OPENCL FP_CONTRACT OFF");
        let doubles = self.program.uses_f64().then_some("cl_khr_fp64");
        let atomics = ["cl_khr_int64_base_atomics", "cl_khr_int64_extended_atomics"];
        for extension in doubles.into_iter().chain(atomics.into_iter().filter(|_| self.program.uses_wide_atomics())) {
            self.code.line(format!("#pragma OPENCL EXTENSION {extension} : enable"));
        }
        if arguments.iter().any(|argument| matches!(argument, Argument::Image(_))) {
            self.code.line("__constant sampler_t clamped = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;");
        }
        if self.is_fenced {
            for line in FENCE_DEFINITION.lines() {
                self.code.line(line);
            }
        }
        self.tables();
        if self.program.any(|action| action.scope() == Some(Scope::Wave)) {
            self.code.line("#pragma OPENCL EXTENSION cl_intel_subgroups : enable");
            self.code.line(format!("__attribute__((intel_reqd_sub_group_size({WAVE_SIZE})))"));
        }
        let [x, y, z] = self.program.group;
        self.code
            .line(format!("__kernel __attribute__((reqd_work_group_size({x}, {y}, {z}))) void {}(", self.code.entry));
        for (position, argument) in arguments.iter().enumerate() {
            let declaration = match *argument {
                Argument::Buffer(id, _) | Argument::FaultRecord(id) | Argument::Log(id) | Argument::Zeroed(id) => {
                    let (slot, name) = (&self.program.slots[id.0], slot_name(self.program, id));
                    // `restrict` would let a compiler carry a written buffer's values across a barrier.
                    let (constant, restrict) = if slot.is_read_only() { ("const ", "restrict ") } else { ("", "") };
                    format!("__global {constant}{} *{restrict}{name}", type_name(slot.element.scalar.into()))
                }
                Argument::Image(id) => {
                    let access = if self.program.slots[id.0].is_read_only() { "read" } else { "write" };
                    format!("__{access}_only image2d_t {}", slot_name(self.program, id))
                }
                Argument::Map(..) => unreachable!("OpenCL C has no copy engine"),
                Argument::Value(lanes, _) => format!("{} {}", type_name(lanes.ty()), self.lanes(lanes)),
            };
            self.code.line(format!("    {declaration}{}", if position + 1 < arguments.len() { "," } else { ")" }));
        }
        self.code.line("{");
    }

    /// They are written as bits, since not every float has a literal.
    fn tables(&mut self) {
        for (id, slot) in self.program.slots.iter().enumerate().filter(|(_, slot)| !slot.contents.is_empty()) {
            let (scalar, name) = (slot.element.scalar.unsigned(), slot_name(self.program, SlotId(id)));
            let (ty, align) = (type_name(scalar.into()), 16 * scalar.bytes());
            self.code.line(format!(
                "__constant {ty} {name}[{}] __attribute__((aligned({align}))) = {{",
                slot.contents.len()
            ));
            for line in slot.contents.chunks(8) {
                self.code.line(line.iter().fold("   ".to_owned(), |text, bits| format!("{text} {bits:#x},")));
            }
            self.code.line("};");
        }
    }

    fn declare(&mut self, arguments: &[Argument], volatile: &HashSet<RegisterId>) {
        for (id, slot) in self.program.slots.iter().enumerate() {
            if let Some((bytes, align)) = slot.lds_layout().or(slot.private_layout()) {
                let (scalar, name) = (slot.element.scalar, slot_name(self.program, SlotId(id)));
                let (ty, len) = (type_name(scalar.into()), bytes / scalar.bytes() as u64);
                let array = format!("{ty} {name}[{len}] __attribute__((aligned({align})))");
                self.code.line(if slot.is_lds() { format!("__local {array};") } else { format!("{array} = {{0}};") });
            }
        }
        for (id, register) in self.program.registers.iter().enumerate() {
            let ty = type_name(register.ty);
            let axes = |query: &str| format!("({ty})((uint){query}(0), (uint){query}(1), (uint){query}(2))");
            let value = match register.role {
                Role::Input(Input::Lid) => axes("get_local_id"),
                Role::Input(Input::Group) => axes("get_group_id"),
                Role::Input(_) => continue,
                _ => "0".into(),
            };
            let qualifier = if volatile.contains(&RegisterId(id)) { "volatile " } else { "" };
            self.code.line(format!("{qualifier}{ty} {} = {value};", register_name(self.program, RegisterId(id))));
        }
        for argument in arguments {
            if let Argument::Buffer(slot, start) = *argument {
                let lanes = self.program.slots[slot.0].element.lanes;
                self.code.line(format!("{} += {} * {lanes};", slot_name(self.program, slot), self.lanes(start)));
            }
        }
    }

    /// `lanes`, to read or to assign.
    fn lanes(&self, lanes: Lanes) -> String {
        let name = register_name(self.program, lanes.register);
        match self.program.registers[lanes.register.0].ty.lanes {
            width if *lanes.picks == *ir::Swizzle::first(width) => name,
            1 => format!("(({}){name})", type_name(lanes.ty())),
            _ => lanes.picks.iter().fold(name + ".s", |text, lane| format!("{text}{lane:x}")),
        }
    }

    fn value(&self, operand: &Operand) -> String {
        match operand {
            Operand::Register { lanes, negated: false, .. } => self.lanes(*lanes),
            Operand::Register { lanes, .. } => arithmetic::negation(lanes.ty(), &self.lanes(*lanes)),
            Operand::Constant(scalar, bits) if bits.len() == 1 => literal(*scalar, bits[0]),
            Operand::Constant(scalar, bits) => {
                let distinct = if bits.iter().all(|lane| *lane == bits[0]) { &bits[..1] } else { bits };
                let lanes: Vec<_> = distinct.iter().map(|&lane| literal(*scalar, lane)).collect();
                format!("(({})({}))", type_name(operand.ty()), lanes.join(", "))
            }
        }
    }

    fn block(&mut self, block: &[Statement]) {
        for statement in block {
            self.code.origin = statement.origin;
            let line = match &statement.action {
                Action::Compute { op, dest, sources } => {
                    format!("{} = {};", self.lanes(*dest), self.compute(*op, dest.ty(), sources))
                }
                Action::Load { dest, access } => self.load(*dest, access),
                Action::Store { access, value } => self.store(access, value),
                Action::Atomic { op, old, access, values } => self.atomic(*op, *old, access, values),
                Action::Native { form, .. } => self.prefetch(form),
                Action::Barrier => self.barrier(),
                Action::Fence => "DEVICE_FENCE;".into(),
                Action::GroupFence => format!("mem_fence({ALL_MEMORY});"),
                Action::WaveBarrier => format!("sub_group_barrier({ALL_MEMORY});"),
                Action::Shuffle { dest, value, lane } => {
                    format!(
                        "{} = intel_sub_group_shuffle({}, {});",
                        self.lanes(*dest),
                        self.value(value),
                        self.value(lane)
                    )
                }
                Action::Ballot { dest, condition } => {
                    let bit = format!("{} ? 1u << get_sub_group_local_id() : 0u", self.value(condition));
                    format!("{} = sub_group_reduce_add({bit});", self.lanes(*dest))
                }
                Action::Carry { .. }
                | Action::Wave { .. }
                | Action::GridBarrier
                | Action::Copy { .. }
                | Action::Commit
                | Action::Wait(_)
                | Action::Pipeline(_)
                | Action::Uniform { .. }
                | Action::Print { .. }
                | Action::Assert { .. } => {
                    unreachable!("lowering removes these")
                }
                Action::If { condition, then, otherwise } => self.fork(condition, then, otherwise),
                Action::Loop { body, latch, .. } => self.cycle(body, latch),
                Action::Break => "break;".into(),
                Action::Continue => format!("goto next{};", self.loops.last().unwrap_or(&0)),
                Action::Return => "goto end;".into(),
            };
            self.code.line(line);
        }
    }

    fn indented(&mut self, block: &[Statement]) {
        self.code.depth += 1;
        self.block(block);
        self.code.depth -= 1;
    }

    /// Writes all but the last line, and returns that.
    fn fork(&mut self, condition: &Operand, then: &[Statement], otherwise: &[Statement]) -> String {
        self.code.line(format!("if ({}) {{", self.value(condition)));
        self.indented(then);
        if !otherwise.is_empty() {
            self.code.line("} else {");
            self.indented(otherwise);
        }
        "}".into()
    }

    /// Writes all but the last line, and returns that.
    fn cycle(&mut self, body: &[Statement], latch: &[Statement]) -> String {
        self.labels += 1;
        let label = self.labels;
        self.loops.push(label);
        let go_round = self.loop_head(body);
        self.code.line("for (;;) {");
        self.indented(body);
        self.code.line(format!("next{label}:;"));
        self.indented(latch);
        if let Some(jump) = go_round {
            self.code.line(format!("    {jump}"));
        }
        self.loops.pop();
        "}".into()
    }
}
