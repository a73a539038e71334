//! PTX, in the conventions of NVIDIA's OpenCL driver. Each lane is a register of its own.

mod arithmetic;
mod memory;
mod registers;
mod special;
mod versions;

use std::collections::BTreeMap;

pub use special::HOPPER;
pub use versions::PtxSupport;
use versions::{OLDEST, STATIC_LDS_BYTES};

use super::text::{Text, register_name, slot_name};
use super::{Code, Target};
use crate::check::Checked;
use crate::ir::{Action, Input, Lanes, Operand, Origin, Program, RegisterId, SlotId, Space, Statement};
use crate::lower::{Argument, Conventions, Feature, Lowered, Machine};
use crate::table::Op;
use crate::types::Scalar;

/// What PTX is written for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PtxOptions {
    architecture: u32,
}

impl PtxOptions {
    /// For NVIDIA's OpenCL driver, and a chip of this compute capability, such as 80 for 8.0.
    pub const fn new(architecture: u32) -> PtxOptions {
        PtxOptions { architecture }
    }

    /// The compute capability.
    pub const fn architecture(self) -> u32 {
        self.architecture
    }
}

impl Machine for PtxOptions {
    fn has_instruction(&self, op: Op, from: Scalar, to: Scalar) -> bool {
        arithmetic::has_instruction(self.architecture, op, from, to)
    }

    fn has_feature(&self, feature: Feature) -> bool {
        special::has_feature(self.architecture, feature)
    }

    fn conventions(&self) -> Conventions {
        Conventions::UNRESTRICTED
    }
}

impl Target for PtxOptions {
    fn name(&self) -> &'static str {
        "ptx"
    }

    fn require_support(&self, kernel: &Checked) -> Result<(), String> {
        registers::require_room_for_products(kernel)
    }

    fn write(&self, _: &Checked, lowered: &Lowered) -> Result<Box<dyn Code>, String> {
        Ok(Box::new(write(lowered, self.architecture)))
    }
}

struct Writer<'a> {
    /// The device's architecture, and the earliest that has all that has been written.
    architecture: u32,
    needed: u32,
    program: &'a Program,
    code: Text,
    /// The type of each `%t` register.
    temporaries: Vec<Scalar>,
    labels: usize,
    /// The label number of each enclosing loop.
    loops: Vec<usize>,
}

/// The type of a register that holds `scalar`, and of most instructions on it.
fn type_name(scalar: Scalar) -> String {
    let letter = match scalar {
        Scalar::Bool => return "pred".into(),
        _ if scalar.is_half() => 'b',
        _ if scalar.is_float() => 'f',
        _ if scalar.is_signed() => 's',
        _ => 'u',
    };
    format!("{letter}{}", scalar.bits())
}

fn braced(registers: &[String]) -> String {
    format!("{{{}}}", registers.join(", "))
}

fn write(lowered: &Lowered, architecture: u32) -> Text {
    let program = &lowered.program;
    let needed = if program.lds_bytes() > STATIC_LDS_BYTES { HOPPER } else { OLDEST };
    let mut writer = Writer {
        architecture,
        needed,
        program,
        code: Text::new(program),
        temporaries: Vec::new(),
        labels: 0,
        loops: Vec::new(),
    };
    writer.code.depth = 1;
    writer.receive(&lowered.arguments);
    writer.block(&program.body);
    writer.code.origin = Origin::default();
    writer.code.line("$end:");
    writer.block(&lowered.epilogue);
    writer.code.line("ret;");

    let mut code = Text::new(program);
    let (version, earliest) = versions::header(writer.needed, lowered.argument_bytes());
    code.line(format!(".version {version}"));
    let suffix = if (earliest, architecture) == (HOPPER, HOPPER) { "a" } else { "" };
    code.line(format!(".target sm_{earliest}{suffix}, texmode_independent"));
    code.line(".address_size 64");
    if program.slots.iter().any(|slot| matches!(slot.space, Space::Image(_))) {
        let edges: String = (0..3).map(|axis| format!("addr_mode_{axis} = clamp_to_edge, ")).collect();
        code.line(format!(
            ".global .samplerref {} = {{ {edges}filter_mode = nearest, force_unnormalized_coords = 1 }};",
            special::SAMPLER
        ));
    }
    code.line("");
    code.line(format!(".entry {}(", code.entry));
    for (position, argument) in lowered.arguments.iter().enumerate() {
        let declaration = match argument {
            Argument::Buffer(slot, _) | Argument::FaultRecord(slot) | Argument::Log(slot) | Argument::Zeroed(slot) => {
                format!(".u64 .ptr .global .align {} p{position}", program.slots[slot.0].element.bytes())
            }
            Argument::Image(slot) => {
                format!(
                    "{} {}",
                    if program.slots[slot.0].is_read_only() { ".texref" } else { ".surfref" },
                    slot_name(program, *slot)
                )
            }
            Argument::Value(lanes, _) if lanes.picks.len() == 1 => format!(".{} p{position}", type_name(lanes.scalar)),
            Argument::Value(lanes, _) => format!(".align {0} .b8 p{position}[{0}]", lanes.ty().bytes()),
        };
        code.line(format!("    .param {declaration}{}", if position + 1 < lowered.arguments.len() { "," } else { "" }));
    }
    let [x, y, z] = program.group;
    code.line(format!(") .reqntid {x}, {y}, {z}"));
    if program.max_registers.is_some() {
        code.line(format!(".maxnreg {}", registers::budget(program)));
    }
    code.line("{");
    code.depth = 1;
    writer.declare(&mut code);
    code.append(writer.code);
    code.depth = 0;
    code.line("}");
    code
}

impl Writer<'_> {
    fn declare(&self, code: &mut Text) {
        for (id, slot) in self.program.slots.iter().enumerate() {
            let name = slot_name(self.program, SlotId(id));
            match slot.lds_layout() {
                Some((bytes, align)) => code.line(format!(".shared .align {align} .b8 {name}[{bytes}];")),
                None => code.line(format!(".reg .u64 %{name};")),
            }
        }
        let mut by_type: BTreeMap<Scalar, Vec<String>> = BTreeMap::new();
        for lanes in (0..self.program.registers.len()).map(|id| self.program.whole(RegisterId(id))) {
            by_type.entry(lanes.scalar).or_default().extend(self.registers(lanes));
        }
        for (number, &scalar) in self.temporaries.iter().enumerate() {
            by_type.entry(scalar).or_default().push(format!("%t{number}"));
        }
        for (scalar, names) in by_type {
            // `mma` takes a pair of `f16`s only in a register of no type.
            let ty = if scalar == Scalar::U32 { "b32".into() } else { type_name(scalar) };
            names.chunks(8).for_each(|names| code.line(format!(".reg .{ty} {};", names.join(", "))));
        }
    }

    fn receive(&mut self, arguments: &[Argument]) {
        for (position, argument) in arguments.iter().enumerate() {
            match *argument {
                Argument::Buffer(slot, _)
                | Argument::FaultRecord(slot)
                | Argument::Log(slot)
                | Argument::Zeroed(slot) => {
                    self.emit(
                        "ld.param.u64",
                        &[&format!("%{}", slot_name(self.program, slot)), &format!("[p{position}]")],
                    );
                }
                Argument::Image(_) => {}
                Argument::Value(lanes, _) => {
                    for (lane, register) in self.registers(lanes).iter().enumerate() {
                        let address = format!("[p{position}+{}]", lane * lanes.scalar.bytes());
                        self.emit(&format!("ld.param.{}", type_name(lanes.scalar)), &[register, &address]);
                    }
                }
            }
        }
        for argument in arguments {
            if let Argument::Buffer(slot, start) = *argument {
                let (base, size) =
                    (format!("%{}", slot_name(self.program, slot)), self.program.slots[slot.0].element.bytes());
                self.emit("mad.lo.u64", &[&base, &self.register(start, 0), &size.to_string(), &base]);
            }
        }
        for (lanes, input) in self.program.inputs().filter(|(_, input)| matches!(input, Input::Lid | Input::Group)) {
            for (axis, letter) in ['x', 'y', 'z'].into_iter().enumerate() {
                let register = self.register(lanes, axis);
                if axis >= self.program.dimensions {
                    self.emit("mov.u32", &[&register, "0"]);
                } else if input == Input::Lid {
                    self.emit("mov.u32", &[&register, &format!("%tid.{letter}")]);
                } else {
                    // The driver splits a large launch, and says in `%envreg` where each part begins.
                    let part = self.computed("mov.b32", Scalar::U32, &[&format!("%envreg{axis}")]);
                    self.emit("mov.u32", &[&register, &format!("%ctaid.{letter}")]);
                    self.emit("add.u32", &[&register, &register, &part]);
                }
            }
        }
    }

    fn emit(&mut self, instruction: &str, operands: &[&str]) {
        self.code.line(format!("{instruction} {};", operands.join(", ")));
    }

    fn temporary(&mut self, scalar: Scalar) -> String {
        self.temporaries.push(scalar);
        format!("%t{}", self.temporaries.len() - 1)
    }

    /// Emits `instruction` into a new register.
    fn computed(&mut self, instruction: &str, scalar: Scalar, sources: &[&str]) -> String {
        let dest = self.temporary(scalar);
        self.emit(instruction, &[&[dest.as_str()], sources].concat());
        dest
    }

    fn register(&self, lanes: Lanes, position: usize) -> String {
        let name = register_name(self.program, lanes.register);
        match self.program.registers[lanes.register.0].ty.lanes {
            1 => format!("%{name}"),
            _ => format!("%{name}_{}", lanes.picks[position]),
        }
    }

    fn registers(&self, lanes: Lanes) -> Vec<String> {
        (0..lanes.picks.len()).map(|position| self.register(lanes, position)).collect()
    }

    /// One lane of `operand`, as an instruction can read it.
    fn value(&mut self, operand: &Operand, position: usize) -> String {
        let scalar = operand.ty().scalar;
        match operand {
            Operand::Register { lanes, negated: false, .. } => self.register(*lanes, position),
            Operand::Register { lanes, .. } => {
                self.computed(&arithmetic::negation(scalar), scalar, &[&self.register(*lanes, position)])
            }
            Operand::Constant(_, bits) => match (scalar, bits[position]) {
                (Scalar::F32, bits) => format!("0f{bits:08X}"),
                (Scalar::F64, bits) => format!("0d{bits:016X}"),
                (_, bits) if scalar.is_integer() => scalar.integer(bits).to_string(),
                (_, bits) => self.computed(&format!("mov.{}", type_name(scalar)), scalar, &[&bits.to_string()]),
            },
        }
    }

    fn block(&mut self, block: &[Statement]) {
        for statement in block {
            self.code.origin = statement.origin;
            match &statement.action {
                Action::Compute { op, dest, sources } => self.compute(*op, *dest, sources),
                Action::Load { dest, access } => self.load(*dest, access),
                Action::Store { access, value } => self.store(access, value),
                Action::Atomic { op, old, access, values } => self.atomic(*op, *old, access, values),
                Action::Barrier => {
                    // The tensor cores read LDS by another path than the one that wrote it.
                    if self.architecture == HOPPER && self.program.slots.iter().any(|slot| slot.holds_blocks) {
                        self.uses(Feature::GroupMma);
                        self.code.line("fence.proxy.async.shared::cta;");
                    }
                    self.code.line("bar.sync 0;");
                }
                Action::Fence => self.fence(),
                Action::Shuffle { dest, value, lane } => self.shuffle(*dest, value, lane),
                Action::Ballot { dest, condition } => self.ballot(*dest, condition),
                Action::Copy { to, from, .. } => self.copy(to, from),
                Action::Commit | Action::Wait(_) => {
                    self.uses(Feature::AsyncCopy);
                    self.code.line(match statement.action {
                        Action::Wait(batches) => format!("cp.async.wait_group {batches};"),
                        _ => "cp.async.commit_group;".into(),
                    });
                }
                Action::Native { form, .. } => self.native(form),
                Action::GridBarrier | Action::Uniform { .. } | Action::Print { .. } | Action::Assert { .. } => {
                    unreachable!("lowering removes these")
                }
                Action::If { condition, then, otherwise } => self.fork(condition, then, otherwise),
                Action::Loop { body, latch, .. } => self.cycle(body, latch),
                Action::Break | Action::Continue | Action::Return => {
                    let label = self.exit_label(&statement.action).unwrap_or_default();
                    self.emit("bra", &[&label]);
                }
            }
        }
    }

    fn exit_label(&self, action: &Action) -> Option<String> {
        match action {
            Action::Break => Some(format!("$after{}", self.loops.last()?)),
            Action::Continue => Some(format!("$next{}", self.loops.last()?)),
            Action::Return => Some("$end".into()),
            _ => None,
        }
    }

    fn label(&mut self) -> usize {
        self.labels += 1;
        self.labels
    }

    fn fork(&mut self, condition: &Operand, then: &[Statement], otherwise: &[Statement]) {
        let condition = self.value(condition, 0);
        if let ([only], []) = (then, otherwise)
            && let Some(label) = self.exit_label(&only.action)
        {
            self.code.origin = only.origin;
            return self.emit(&format!("@{condition} bra"), &[&label]);
        }
        let label = self.label();
        self.code.line(format!("@!{condition} bra ${}{label};", if otherwise.is_empty() { "after" } else { "else" }));
        self.block(then);
        if !otherwise.is_empty() {
            self.code.line(format!("bra $after{label};"));
            self.code.line(format!("$else{label}:"));
            self.block(otherwise);
        }
        self.code.line(format!("$after{label}:"));
    }

    fn cycle(&mut self, body: &[Statement], latch: &[Statement]) {
        let label = self.label();
        self.loops.push(label);
        self.code.line(format!("$loop{label}:"));
        self.block(body);
        self.code.line(format!("$next{label}:"));
        self.block(latch);
        self.code.line(format!("bra $loop{label};"));
        self.code.line(format!("$after{label}:"));
        self.loops.pop();
    }
}
