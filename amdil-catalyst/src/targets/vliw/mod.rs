//! Machine code for Cypress and Cayman, in the conventions of AMD's OpenCL driver.
//!
//! Each statement becomes [`steps`] on words that have no register yet. They are tidied, put in bundles and clauses in
//! the order of the source, and only then given registers, so that reusing one never parts a bundle.
//!
//! A 64-bit lane is two words, low word first; a `bool` is 0 or all ones; a 16-bit float is the low half of a word.

mod abi;
mod arithmetic;
mod bundles;
mod clauses;
mod control;
mod doubles;
mod lds;
mod memory;
mod pairs;
mod registers;
mod select;
mod steps;
mod tidy;
mod wide;

use amdil_core::check::Checked;
use amdil_core::lower::{Conventions, Feature, Guards, Latches, Lowered, Machine};
use amdil_core::source::Source;
use amdil_core::table::Op;
use amdil_core::targets::{Code, Payload, Target, heading};
use amdil_core::types::Scalar;

use super::driver;
use crate::Chip;
use crate::metadata::Metadata;
use crate::vliw::{Executable, resource};

/// The widths of the fields that hold these.
const STACK_ENTRIES: u64 = 255;
const CODE_BYTES: u64 = 8 << 22;

/// The target: machine code for Cypress or Cayman.
#[derive(Clone, Copy)]
pub struct Vliw(pub Chip);

impl Machine for Vliw {
    fn has_instruction(&self, op: Op, from: Scalar, to: Scalar) -> bool {
        arithmetic::has_instruction(self.0, op, from, to)
    }

    fn has_feature(&self, _: Feature) -> bool {
        false
    }

    fn conventions(&self) -> Conventions {
        Conventions {
            length: Scalar::U32,
            saturates: false,
            returns: false,
            latches: Latches::Repeated,
            guards: Guards::BufferLoads { zero_words: memory::ZEROS },
            routine_lanes: 4,
            divides_by_multiplying: true,
            ..Conventions::UNRESTRICTED
        }
    }
}

impl Target for Vliw {
    fn name(&self) -> &'static str {
        "vliw"
    }

    fn description(&self) -> String {
        format!("{} for {}", self.name(), self.0)
    }

    fn require_support(&self, kernel: &Checked) -> Result<(), String> {
        self.0.require_vliw()?;
        driver::refuse_instructions(kernel, self.0)
    }

    fn write(&self, kernel: &Checked, lowered: &Lowered) -> Result<Box<dyn Code>, String> {
        let chip = self.0;
        driver::require_room(&lowered.program, chip, &[])?;
        let metadata = driver::describe(lowered, chip, |_| resource::UAV);
        let mut code = select::select(kernel, lowered, &metadata, chip.family());
        tidy::tidy(&mut code);
        let (mut program, stack) = clauses::assemble(&mut code, chip);
        let registers = registers::assign(&mut program, &code.words, kernel, &lowered.program)?;
        let amounts = [
            (stack.into(), STACK_ENTRIES, "entries of the stack of masks"),
            (8 * program.lay_out() as u64, CODE_BYTES, "bytes of code"),
        ];
        driver::require_room(&lowered.program, chip, &amounts)?;
        let executable = Executable { program, registers, stack, lds_bytes: metadata.lds_bytes };
        Ok(Box::new(MachineCode { chip, metadata, executable }))
    }
}

struct MachineCode {
    chip: Chip,
    metadata: Metadata,
    executable: Executable,
}

impl Code for MachineCode {
    fn entry(&self) -> &str {
        &self.metadata.name
    }

    fn payload(&self) -> Result<Payload, String> {
        super::payload(self.chip, |binary| binary.add_machine_code(&self.metadata, &self.executable))
    }

    fn listing(&self, source: &Source) -> String {
        self.executable.listing(|origin| Some(heading(source, origin).unwrap_or("amdil's own".into())))
    }
}
