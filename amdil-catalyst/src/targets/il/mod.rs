//! AMD IL, in the conventions of AMD's OpenCL driver.
//!
//! IL registers have four untyped words. A 64-bit lane is two of them, low word first; a `bool` is 0 or all ones;
//! a 16-bit float is the low half of one. The body is a function of its own, so that `Return` reaches the epilogue.

mod abi;
mod arithmetic;
mod memory;
mod words;

use std::collections::HashMap;

use amdil_core::check::Checked;
use amdil_core::ir::{Action, Language, Native, Operand, Origin, Program, RegisterId, Statement};
use amdil_core::lower::{Conventions, Feature, Guards, Latches, Lowered, Machine};
use amdil_core::source::Source;
use amdil_core::table::Op;
use amdil_core::targets::{Code, Payload, Target, Text};
use amdil_core::types::{Scalar, lane_letter};
pub(crate) use arithmetic::has_instruction;
use words::Word;

use super::driver::{self, KERNEL_FUNCTION};
use crate::Chip;
use crate::metadata::function_name;

const BODY_FUNCTION: u32 = 1025;
/// A register's or literal's number has 16 bits in IL's binary form.
const NUMBERS: usize = 1 << 16;

struct Writer<'a> {
    program: &'a Program,
    chip: Chip,
    code: Text,
    /// Where each slot is.
    homes: Vec<memory::Home>,
    /// The first IL register of each register that has been named.
    numbers: HashMap<RegisterId, u32>,
    registers: u32,
    /// Registers that live for one statement, and how many of them it has taken.
    scratch: Vec<u32>,
    scratch_taken: usize,
    literals: HashMap<[u32; 4], usize>,
}

/// The target: AMD IL for one chip.
#[derive(Clone, Copy)]
pub struct AmdIl(pub Chip);

impl Machine for AmdIl {
    fn has_instruction(&self, op: Op, from: Scalar, to: Scalar) -> bool {
        has_instruction(self.0, op, from, to)
    }

    fn has_feature(&self, feature: Feature) -> bool {
        feature == Feature::Raw(Language::Il)
    }

    fn conventions(&self) -> Conventions {
        Conventions {
            length: if self.0.is_64_bit() { Scalar::U64 } else { Scalar::U32 },
            saturates: false,
            latches: Latches::AtHead,
            guards: Guards::None,
            ..Conventions::UNRESTRICTED
        }
    }
}

impl Target for AmdIl {
    fn name(&self) -> &'static str {
        "amd-il"
    }

    fn description(&self) -> String {
        format!("{} for {}", self.name(), self.0)
    }

    fn require_support(&self, kernel: &Checked) -> Result<(), String> {
        driver::refuse_instructions(kernel, self.0)
    }

    fn write(&self, _: &Checked, lowered: &Lowered) -> Result<Box<dyn Code>, String> {
        Ok(Box::new(Il { chip: self.0, text: write(lowered, self.0)? }))
    }
}

struct Il {
    chip: Chip,
    text: Text,
}

impl Code for Il {
    fn entry(&self) -> &str {
        &self.text.entry
    }

    fn payload(&self) -> Result<Payload, String> {
        super::payload(self.chip, |binary| binary.add_il(&self.text.plain()))
    }

    fn listing(&self, source: &Source) -> String {
        self.text.listing(source)
    }
}

fn write(lowered: &Lowered, chip: Chip) -> Result<Text, String> {
    let program = &lowered.program;
    let mut writer = Writer {
        program,
        chip,
        code: Text::new(program),
        homes: Vec::new(),
        numbers: HashMap::new(),
        registers: 0,
        scratch: Vec::new(),
        scratch_taken: 0,
        literals: HashMap::new(),
    };
    let code = writer.write(lowered);
    let amounts = [
        (writer.registers.into(), NUMBERS as u64, "IL registers"),
        (writer.literals.len() as u64, NUMBERS as u64, "IL literals"),
    ];
    driver::require_room(program, chip, &amounts)?;
    Ok(code)
}

impl Writer<'_> {
    fn write(&mut self, lowered: &Lowered) -> Text {
        let metadata = self.place_arguments(lowered);
        let function = function_name(&metadata.name);
        self.code.line(format!("func {KERNEL_FUNCTION} ; {function}"));
        self.code.depth = 1;
        self.declare(&metadata);
        self.receive(&lowered.arguments, &metadata);
        self.code.line(format!("call {BODY_FUNCTION} ; body"));
        self.block(&lowered.epilogue);
        self.end_function(&function);
        metadata.to_string().lines().for_each(|record| self.code.line(record));
        self.code.line(format!("func {BODY_FUNCTION} ; body"));
        self.code.depth = 1;
        self.block(&lowered.program.body);
        self.end_function("body");
        self.code.line("end");

        let mut code = Text::new(self.program);
        (code.entry, code.comment) = (metadata.name, ";");
        code.line("il_cs_2_0");
        code.line("dcl_cb cb0[15]");
        let mut literals: Vec<_> = self.literals.iter().map(|(words, number)| (number, words)).collect();
        literals.sort();
        for (number, [x, y, z, w]) in literals {
            code.line(format!("dcl_literal l{number}, 0x{x:08X}, 0x{y:08X}, 0x{z:08X}, 0x{w:08X}"));
        }
        code.line(format!("call {KERNEL_FUNCTION}"));
        code.line("endmain");
        code.append(std::mem::replace(&mut self.code, Text::new(self.program)));
        code
    }

    fn end_function(&mut self, name: &str) {
        self.code.origin = Origin::default();
        self.code.line("ret");
        self.code.depth = 0;
        self.code.line(format!("endfunc ; {name}"));
    }

    fn block(&mut self, block: &[Statement]) {
        for statement in block {
            (self.code.origin, self.scratch_taken) = (statement.origin, 0);
            match &statement.action {
                Action::Compute { op, dest, sources } => self.compute(*op, *dest, sources),
                Action::Load { dest, access } => self.load(*dest, access),
                Action::Store { access, value } => self.store(access, value),
                Action::Atomic { op, old, access, values } => self.atomic(*op, *old, access, values),
                // One wavefront runs in step, so it has nobody to wait for.
                Action::Barrier if self.program.group_size() <= self.chip.wavefront() => {
                    self.code.line("fence_lds_memory")
                }
                Action::Barrier => self.code.line("fence_threads_memory_lds"),
                // What AMD's compiler writes for `mem_fence`.
                Action::Fence | Action::GroupFence => self.code.line("fence_lds_memory_gds"),
                Action::Native { form, .. } => self.raw(form),
                Action::Shuffle { .. }
                | Action::Ballot { .. }
                | Action::Wave { .. }
                | Action::WaveBarrier
                | Action::Carry { .. }
                | Action::GridBarrier
                | Action::Copy { .. }
                | Action::Commit
                | Action::Wait(_)
                | Action::Uniform { .. }
                | Action::Pipeline(_)
                | Action::Print { .. }
                | Action::Assert { .. } => {
                    unreachable!("lowering removes these")
                }
                Action::If { condition, then, otherwise } => self.fork(condition, then, otherwise),
                Action::Loop { body, .. } => {
                    self.code.line("whileloop");
                    self.indented(|this| this.block(body));
                    self.code.line("endloop");
                }
                Action::Break => self.code.line("break"),
                Action::Continue => self.code.line("continue"),
                Action::Return => self.code.line("ret_dyn"),
            }
        }
    }

    /// An operand's letters serve as a mask and as a swizzle alike.
    fn raw(&mut self, form: &Native) {
        let Native::Raw { format, operands, .. } = form else { unreachable!("IL has no matrix unit") };
        let spell = |operand| match self.read(operand)[..] {
            [Word::Register(number, low), Word::Register(_, high)] => {
                format!("r{number}.{}{}", lane_letter(low), lane_letter(high))
            }
            ref words => self.repeated(words),
        };
        let line = format.filled(operands.iter().map(spell));
        self.code.line(line);
    }

    fn indented(&mut self, inside: impl FnOnce(&mut Self)) {
        self.code.depth += 1;
        inside(self);
        self.code.depth -= 1;
    }

    fn fork(&mut self, condition: &Operand, then: &[Statement], otherwise: &[Statement]) {
        let condition = self.read(condition);
        let condition = self.repeated(&condition);
        let (test, then, otherwise) = if then.is_empty() { ("z", otherwise, then) } else { ("nz", then, otherwise) };
        if let ([Statement { action: Action::Break, .. }], []) = (then, otherwise) {
            return self.code.line(format!("break_logical{test} {condition}"));
        }
        self.code.line(format!("if_logical{test} {condition}"));
        self.indented(|this| this.block(then));
        if !otherwise.is_empty() {
            self.code.line("else");
            self.indented(|this| this.block(otherwise));
        }
        self.code.line("endif");
    }
}
