//! PTX, for NVIDIA's CUDA and OpenCL drivers. Each lane is a register of its own.

mod arithmetic;
mod carries;
mod entry;
mod lines;
mod matrices;
mod memory;
mod negated_sums;
mod options;
mod pipeline;
mod proxies;
mod registers;
mod small_floats;
mod special;
mod versions;
mod words;

pub use options::PtxOptions;
pub use special::HOPPER;
pub use versions::PtxSupport;

use super::text::{Text, register_name, slot_name};
use crate::ir::{Action, Lanes, Operand, Program, RegisterId, Statement};
use crate::lower::Feature;
use crate::types::Scalar;

struct Writer<'a> {
    options: PtxOptions,
    /// The earliest architecture that has all that has been written.
    needed: u32,
    /// Whether the launch brings the LDS, which the kernel then does not declare.
    has_launch_lds: bool,
    program: &'a Program,
    code: Text,
    /// The type of each `%t` register.
    temporaries: Vec<Scalar>,
    labels: usize,
    /// The label number of each enclosing loop.
    loops: Vec<usize>,
    flag: Option<carries::Flag>,
    negated_sums: std::collections::HashSet<RegisterId>,
    /// The fragments that are kept as words too.
    with_words: std::collections::BTreeSet<RegisterId>,
    hazards: proxies::Hazards,
    /// Whether an ordinary access has touched a tile since the last fence for that.
    has_touched_tiles: bool,
    is_in_loop_that_tells: bool,
    /// A `u32` that is 0, which the assembler cannot know.
    zero: Lanes,
    /// The latest addresses of guarded accesses, while they hold.
    addresses: Vec<memory::KnownAddress>,
}

/// The type of a register that holds `scalar`, and of most instructions on it.
fn type_name(scalar: Scalar) -> String {
    let letter = match scalar {
        Scalar::Bool => return "pred".into(),
        // There are no instructions on registers of 8 bits.
        _ if scalar.is_small_float() => return "b16".into(),
        _ if scalar.is_float() => 'f',
        _ if scalar.is_signed() => 's',
        _ => 'u',
    };
    format!("{letter}{}", scalar.bits())
}

fn braced(registers: &[String]) -> String {
    format!("{{{}}}", registers.join(", "))
}

impl Writer<'_> {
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
        self.flag = None;
        self.addresses.clear();
        // The block may not run, so it cannot fence for what came before it.
        let had_touched_tiles = std::mem::take(&mut self.has_touched_tiles);
        for (position, statement) in block.iter().enumerate() {
            self.code.origin = statement.origin;
            self.fence_tiles_before(statement);
            match &statement.action {
                Action::Carry { .. } => {
                    self.carry(&block[position..]);
                    self.addresses.retain(|address| address.outlasts(&statement.action));
                    continue;
                }
                Action::Compute { op, dest, sources } => self.compute(*op, *dest, sources),
                Action::Load { dest, access } => self.load(*dest, access),
                Action::Store { access, value } => self.store(access, value),
                Action::Atomic { op, old, access, values } => self.atomic(*op, *old, access, values),
                Action::Barrier => self.code.line("bar.sync 0;"),
                Action::WaveBarrier => self.code.line("bar.warp.sync -1;"),
                Action::Fence => self.fence(),
                Action::GroupFence => self.code.line("membar.cta;"),
                Action::Wave { dest, value, .. } => self.wave_match(*dest, value),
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
                Action::Pipeline(step) => self.pipeline(step),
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
            self.follow_lanes(&statement.action);
            self.note_touch_of_tiles(&statement.action);
            self.flag = self.flag.filter(|flag| flag.outlasts(&statement.action));
            self.addresses.retain(|address| address.outlasts(&statement.action));
        }
        self.has_touched_tiles |= had_touched_tiles;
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
        let is_uniform = condition.lanes().is_some_and(|it| self.program.registers[it.register.0].uniform_in.is_some());
        // The assembler then need not prepare for a wave that splits.
        let branch = if is_uniform { "bra.uni" } else { "bra" };
        let condition = self.value(condition, 0);
        if let ([only], []) = (then, otherwise)
            && let Some(label) = self.exit_label(&only.action)
        {
            self.code.origin = only.origin;
            return self.emit(&format!("@{condition} {branch}"), &[&label]);
        }
        let label = self.label();
        self.code
            .line(format!("@!{condition} {branch} ${}{label};", if otherwise.is_empty() { "after" } else { "else" }));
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
        self.part_of_loop(body, [body, latch]);
        self.code.line(format!("$next{label}:"));
        self.part_of_loop(latch, [body, latch]);
        self.code.line(format!("bra $loop{label};"));
        self.code.line(format!("$after{label}:"));
        self.loops.pop();
    }
}
