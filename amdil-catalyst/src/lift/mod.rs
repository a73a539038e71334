//! Lifts IL into checked IR, so that it runs on any device with every access checked.
//!
//! An IL register becomes four `u32` lanes that start as 0, and each instruction casts what it reads. Functions and
//! macros are expanded in place. Two facts that IL leaves to run time are worked out from the IR's own flow graph:
//! which buffer an address is in (`memory`), and which branches the group must take together (`uniformity`).

mod arithmetic;
mod atomics;
mod cal;
mod control;
mod exponents;
mod images;
mod launch;
mod memory;
mod opencl;
mod operands;
mod rows;
mod sampling;
mod switches;
mod uniformity;

use std::collections::{BTreeMap, HashMap, HashSet};

use amdil_core::check::Checked;
use amdil_core::diagnostic::{Diagnostic, counted};
use amdil_core::emit::Emit;
use amdil_core::flow::Graph;
use amdil_core::ir::{Action, Block, Input, Lanes, Operand, Origin, Program, Role, SlotId};
use amdil_core::limits;
use amdil_core::table::Op;
use amdil_core::types::{Scalar, Type};

use super::Chip;
use super::declarations::{self, Declarations};
use super::metadata::Metadata;
use super::text::{self, Instruction, Text};

/// What a host settles at each launch, and amdil when it builds a kernel.
#[derive(Clone, Debug, Default)]
pub struct Shape {
    /// The size of a group along each axis of the range. If empty, the kernel's own, or else 64 work-items.
    pub group: Vec<u32>,
    /// The bytes for each `local` pointer argument.
    pub lds_bytes: Vec<u32>,
    /// What some buffers and images hold, by their names.
    pub formats: BTreeMap<String, Format>,
}

/// The elements of a buffer or the pixels of an image.
#[derive(Clone, Copy, Debug)]
pub struct Format {
    /// Their type on the host.
    pub ty: Type,
    /// Whether the kernel sees an image's integers as floats from 0 to 1.
    pub is_normalised: bool,
}

impl std::fmt::Display for Format {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}`{}`", if self.is_normalised { "normalised " } else { "" }, self.ty)
    }
}

/// The name of the kernel in a program with no metadata.
pub const CAL_KERNEL: &str = "main";

type Outcome<T> = Result<T, Diagnostic>;

const WORD: Type = Type::new(Scalar::U32, 1);
const REGISTER: Type = Type::new(Scalar::U32, 4);

struct Lifter<'a> {
    il: &'a text::Program,
    /// It is empty but for the name if the program `is_cal`.
    metadata: &'a Metadata,
    is_cal: bool,
    shape: &'a Shape,
    declarations: &'a Declarations,
    /// The literals of the main program and its functions.
    literals: &'a BTreeMap<u32, [u32; 4]>,
    program: Program,
    block: Block,
    origin: Origin,
    /// What runs before the main program: it clears the registers and fills the constant buffers.
    prologue: Block,
    launch: launch::Launch,
    inputs: HashMap<Input, Lanes>,
    /// The table that `dtrig_preop` reads, once one has.
    two_over_pi: Option<SlotId>,
    /// By the macro that they belong to, and their name.
    registers: HashMap<(Option<u32>, String), Lanes>,
    /// Temporaries of each type, and how many of them this instruction has taken.
    temporaries: HashMap<Type, (Vec<Lanes>, usize)>,
    frames: Vec<control::Frame>,
    /// Whether this is one of the instructions on integers that are known to take `_neg`.
    negates_integers: bool,
    depth: usize,
    statements: usize,
    accesses: usize,
    survey: memory::Survey,
}

/// The kernel that `metadata` describes, from the program `il` of `text`. With none, the program is one for CAL.
///
/// The error is rendered.
pub fn lift(text: &Text, il: &text::Program, metadata: Option<&Metadata>, shape: &Shape) -> Result<Checked, String> {
    let lifted = || {
        // Old compilers leave it to the runtime to write the call into the main program.
        let is_uncalled = |function: &u32| il.entries().next().is_none() && il.functions.contains_key(function);
        let entry = metadata.map(|metadata| metadata.function).filter(is_uncalled);
        let routines = il.reachable(entry)?;
        let macros: HashSet<_> = il.macros.values().map(|definition| definition.span).collect();
        let literals =
            declarations::literals(routines.iter().copied().filter(|routine| !macros.contains(&routine.span)))?;
        let declarations = Declarations::of(&routines)?;
        let bare = Metadata { name: CAL_KERNEL.into(), ..Metadata::default() };
        let (is_cal, metadata) = (metadata.is_none(), metadata.unwrap_or(&bare));
        let pass = |survey| {
            let lifter = Lifter {
                il,
                metadata,
                is_cal,
                shape,
                declarations: &declarations,
                literals: &literals,
                program: Program { name: metadata.name.clone(), stores_by_exchanges: true, ..Program::default() },
                block: Vec::new(),
                origin: Origin { span: il.main.span, call: None },
                prologue: Vec::new(),
                launch: launch::Launch::default(),
                inputs: HashMap::new(),
                two_over_pi: None,
                registers: HashMap::new(),
                temporaries: HashMap::new(),
                frames: Vec::new(),
                negates_integers: false,
                depth: 0,
                statements: 0,
                accesses: 0,
                survey,
            };
            lifter.run(entry)
        };
        let (sketch, survey) = pass(memory::Survey::default())?;
        let (mut program, _) = pass(survey.completed(&Graph::of(&sketch, &HashSet::new())?))?;
        uniformity::make_barriers_uniform(&mut program)?;
        Checked::from_ir(program, text.source.clone())
    };
    lifted().map_err(|error| error.render(&text.source))
}

impl<'a> Lifter<'a> {
    fn run(mut self, entry: Option<u32>) -> Outcome<(Program, memory::Survey)> {
        // The parameters come from the declarations, so one that is not known would otherwise be missed as a parameter.
        if let Some(unknown) =
            self.il.main.body.iter().find(|it| it.opcode.is_none() && it.mnemonic.starts_with("dcl_"))
        {
            self.begin(unknown)?;
        }
        self.receive_launch()?;
        self.prologue = std::mem::take(&mut self.block);
        self.expand(&self.il.main, None)?;
        entry.into_iter().try_for_each(|entry| self.expand(&self.il.functions[&entry], None))?;
        self.store_outputs()?;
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
        self.origin.span = instruction.span;
        self.negates_integers = matches!(instruction.name(), "iadd" | "imul" | "imad" | "imin" | "imax");
        self.temporaries.values_mut().for_each(|(_, taken)| *taken = 0);
        self.statements += 1;
        if self.statements > limits::LIFTED_STATEMENTS {
            return self.fail(format!("the IL expands to more than {} statements", limits::LIFTED_STATEMENTS));
        }
        let Some(opcode) = instruction.opcode else { return self.unsupported(instruction) };
        match (opcode.operands.map(str::len), instruction.operands.len()) {
            (Some(count), found) if count != found && !opcode.name.starts_with("dcl_") => {
                self.fail(format!("this takes {}, found {found}", counted(count, "operand")))
            }
            _ => Ok(()),
        }
    }

    /// Any instruction but those that open and close blocks.
    fn instruction(&mut self, instruction: &'a Instruction) -> Outcome<()> {
        /// Those that `Declarations` has read, and those that mean nothing here.
        const DECLARATIONS: &str = "literal cb num_thread_per_group max_thread_per_group total_num_thread_group wavesize \
            lds gds indexed_temp_array raw_uav arena_uav typeless_uav uav typed_uav resource input output";
        let name = instruction.name();
        match name.split_once('_').unwrap_or((name, "")) {
            ("nop", _) => Ok(()),
            ("dcl", what) if DECLARATIONS.split_whitespace().any(|known| known == what) => Ok(()),
            ("uav", "store") => self.write_image(instruction),
            ("uav" | "lds" | "gds", _) => self.memory(instruction),
            ("append", _) => self.count(instruction),
            ("sample" | "load", "") => self.sample(instruction),
            ("fence", _) => self.fence(instruction),
            ("call" | "mcall" | "ret" | "break" | "breakc" | "continue" | "continuec" | "discard", _) => {
                self.transfer(instruction)
            }
            _ => self.arithmetic(instruction),
        }
    }

    fn unsupported<T>(&self, instruction: &Instruction) -> Outcome<T> {
        let written = match instruction.opcode {
            Some(_) => instruction.mnemonic.split("_id").next().unwrap_or_default(),
            None => &instruction.mnemonic,
        };
        let has_options = instruction.opcode.is_none() || written != instruction.name();
        let remark = if has_options { ", or not with these options" } else { "" };
        self.fail(format!("`{written}` is not an IL instruction that amdil can run{remark}"))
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

/// `value` in each lane of the float type `ty`.
fn float(ty: Type, value: f64) -> Operand {
    Operand::splat(ty, ty.scalar.round_float(value).into())
}
