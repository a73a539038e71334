//! Lifts compute IL into checked IR, so that it runs on any device with every access checked.
//!
//! An IL register becomes four `u32` lanes that start as 0, and each instruction casts what it reads. Functions and
//! macros are expanded in place. Two facts that IL leaves to run time are worked out from the IR's own flow graph:
//! which buffer an address is in (`memory`), and which branches the group must take together (`uniformity`).

mod abi;
mod arithmetic;
mod atomics;
mod control;
mod memory;
mod operands;
mod uniformity;

use std::collections::{BTreeMap, HashMap, HashSet};

use amdil_core::check::Checked;
use amdil_core::diagnostic::Diagnostic;
use amdil_core::emit::Emit;
use amdil_core::flow::Graph;
use amdil_core::ir::{Action, Block, Lanes, Operand, Origin, Program, Role};
use amdil_core::limits;
use amdil_core::table::Op;
use amdil_core::types::{Scalar, Type};

use super::Chip;
use super::declarations::{self, Declarations};
use super::metadata::Metadata;
use super::text::{self, Instruction, Text};

/// What OpenCL settles at each launch, and amdil when it builds a kernel.
#[derive(Clone, Copy, Debug, Default)]
pub struct Shape<'a> {
    /// The size of a group along each axis of the range. If empty, the kernel's own, or else 64.
    pub group: &'a [u32],
    /// The bytes for each `local` pointer argument.
    pub lds_bytes: &'a [u32],
}

type Outcome<T> = Result<T, Diagnostic>;

const WORD: Type = Type::new(Scalar::U32, 1);
const REGISTER: Type = Type::new(Scalar::U32, 4);

struct Lifter<'a> {
    il: &'a text::Program,
    metadata: &'a Metadata,
    declarations: &'a Declarations,
    /// The literals of the main program and its functions.
    literals: &'a BTreeMap<u32, [u32; 4]>,
    program: Program,
    block: Block,
    origin: Origin,
    /// What runs before the main program: it clears the registers and fills the constant buffers.
    prologue: Block,
    launch: abi::Launch,
    /// By the macro that they belong to, and their name.
    registers: HashMap<(Option<u32>, String), Lanes>,
    /// Temporaries of each type, and how many of them this instruction has taken.
    temporaries: HashMap<Type, (Vec<Lanes>, usize)>,
    frames: Vec<control::Frame>,
    /// Whether this is an `iadd`, the one instruction on integers that is known to take `_neg`.
    is_adding: bool,
    depth: usize,
    statements: usize,
    accesses: usize,
    survey: memory::Survey,
}

/// The kernel that `metadata` describes, from the program `il` of `text`. The error is rendered.
pub fn lift(text: &Text, il: &text::Program, metadata: &Metadata, shape: Shape) -> Result<Checked, String> {
    let lifted = || {
        // Old compilers leave it to the runtime to write the call into the main program.
        let entry = Some(metadata.function).filter(|it| il.entries().next().is_none() && il.functions.contains_key(it));
        let routines = il.reachable(entry)?;
        let macros: HashSet<_> = il.macros.values().map(|definition| definition.span).collect();
        let literals =
            declarations::literals(routines.iter().copied().filter(|routine| !macros.contains(&routine.span)))?;
        let declarations = Declarations::of(&routines)?;
        let pass = |survey| Lifter::new(il, metadata, &declarations, &literals, survey).run(entry, shape);
        let (sketch, survey) = pass(memory::Survey::default())?;
        let (mut program, _) = pass(survey.completed(&Graph::of(&sketch, &HashSet::new())?))?;
        uniformity::make_barriers_uniform(&mut program)?;
        Checked::from_ir(program, text.source.clone())
    };
    lifted().map_err(|error| error.render(&text.source))
}

impl<'a> Lifter<'a> {
    fn new(
        il: &'a text::Program,
        metadata: &'a Metadata,
        declarations: &'a Declarations,
        literals: &'a BTreeMap<u32, [u32; 4]>,
        survey: memory::Survey,
    ) -> Lifter<'a> {
        Lifter {
            il,
            metadata,
            declarations,
            literals,
            program: Program { name: metadata.name.clone(), stores_by_exchanges: true, ..Program::default() },
            block: Vec::new(),
            origin: Origin { span: il.main.span, call: None },
            prologue: Vec::new(),
            launch: abi::Launch::default(),
            registers: HashMap::new(),
            temporaries: HashMap::new(),
            frames: Vec::new(),
            is_adding: false,
            depth: 0,
            statements: 0,
            accesses: 0,
            survey,
        }
    }

    fn run(mut self, entry: Option<u32>, shape: Shape) -> Outcome<(Program, memory::Survey)> {
        self.receive_launch(shape)?;
        self.prologue = std::mem::take(&mut self.block);
        self.expand(&self.il.main, None)?;
        entry.into_iter().try_for_each(|entry| self.expand(&self.il.functions[&entry], None))?;
        self.settle_passing();
        // Only what is kept over barriers is held for each work-item, and the runtime counts that itself.
        self.program.register_bytes = self.registers.len() * REGISTER.bytes() / self.program.group_size() as usize;
        self.program.body = [self.prologue, self.block].into_iter().flatten().collect();
        Ok((self.program, self.survey))
    }

    fn fail<T>(&self, message: impl Into<String>) -> Outcome<T> {
        Err(Diagnostic::new(self.origin.span, message))
    }

    fn wavefront(&self) -> u32 {
        self.metadata.device.parse().unwrap_or(Chip::CYPRESS).wavefront()
    }

    /// A register that outlives the instruction.
    fn variable(&mut self, name: &str, ty: Type) -> Lanes {
        self.program.add_register(name.to_owned(), ty, Role::Variable)
    }

    /// `source` in a register that outlives the instruction.
    fn kept(&mut self, source: impl Into<Operand>) -> Lanes {
        let source = source.into();
        let lanes = self.variable("", source.ty());
        self.assign(lanes, source);
        lanes
    }

    fn select(&mut self, condition: impl Into<Operand>, a: impl Into<Operand>, b: impl Into<Operand>) -> Operand {
        self.op(Op::Select, [condition.into(), a.into(), b.into()]).into()
    }

    fn require(&mut self, condition: Lanes, rule: &'static str) {
        self.emit(Action::Assert { condition: condition.into(), rule: Some(rule) });
    }

    /// Starts on `instruction`, whose temporaries may be those of the one before.
    fn begin(&mut self, instruction: &Instruction) -> Outcome<()> {
        (self.origin.span, self.is_adding) = (instruction.span, instruction.mnemonic == "iadd");
        self.temporaries.values_mut().for_each(|(_, taken)| *taken = 0);
        self.statements += 1;
        if self.statements > limits::LIFTED_STATEMENTS {
            return self.fail(format!("the IL expands to more than {} statements", limits::LIFTED_STATEMENTS));
        }
        Ok(())
    }

    /// Any instruction but those that open and close blocks.
    fn instruction(&mut self, instruction: &'a Instruction) -> Outcome<()> {
        const HARMLESS: [&str; 10] = [
            "nop",
            "dcl_literal",
            "dcl_cb",
            "dcl_num_thread_per_group",
            "dcl_max_thread_per_group",
            "dcl_lds_id",
            "dcl_indexed_temp_array",
            "dcl_raw_uav_id",
            "dcl_arena_uav_id",
            "dcl_typeless_uav_id_stride_length_access",
        ];
        match instruction.mnemonic.split('_').next().unwrap_or_default() {
            _ if HARMLESS.contains(&instruction.mnemonic.as_str()) => Ok(()),
            "uav" | "lds" => self.memory(instruction),
            stem if instruction.has_options() && !matches!(stem, "mcall" | "div") => self.unsupported(instruction),
            "fence" => self.fence(instruction),
            "call" | "mcall" | "ret" | "break" | "continue" => self.transfer(instruction),
            _ => self.arithmetic(instruction),
        }
    }

    fn unsupported<T>(&self, instruction: &Instruction) -> Outcome<T> {
        let written = instruction.mnemonic.split("_id").next().unwrap_or_default();
        self.fail(format!("`{written}` is not an IL instruction that amdil can run"))
    }

    fn require_operands(&self, instruction: &Instruction, count: usize) -> Outcome<()> {
        match instruction.operands.len() {
            found if found == count => Ok(()),
            found => {
                self.fail(format!("this takes {}, found {found}", amdil_core::diagnostic::counted(count, "operand")))
            }
        }
    }
}

impl Emit for Lifter<'_> {
    fn cursor(&mut self) -> (&mut Block, Origin) {
        (&mut self.block, self.origin)
    }

    fn temporary(&mut self, ty: Type) -> Lanes {
        let (pool, taken) = self.temporaries.entry(ty).or_default();
        if *taken == pool.len() {
            pool.push(self.program.add_register(String::new(), ty, Role::Variable));
        }
        *taken += 1;
        pool[*taken - 1]
    }

    fn compute(&mut self, op: Op, dest: Lanes, sources: Vec<Operand>) {
        self.statements += 1;
        self.emit(Action::Compute { op, dest, sources });
    }
}

fn word(value: u32) -> Operand {
    Operand::splat(WORD, value.into())
}
