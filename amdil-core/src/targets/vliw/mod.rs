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

use super::amd_abi;
use super::code::Code;
use crate::amd::Chip;
use crate::amd::vliw::Executable;
use crate::check::Checked;
use crate::lower::{self, Lowered, Machine};
use crate::types::Scalar;

/// The widths of the fields that hold these.
const STACK_ENTRIES: u64 = 255;
const CODE_BYTES: u64 = 8 << 22;

pub(super) fn generate(kernel: &Checked, chip: Chip) -> Result<(Lowered, Code), String> {
    chip.require_vliw()?;
    amd_abi::refuse_instructions(kernel, chip)?;
    let machine = Machine {
        has: &arithmetic::has,
        offers: &|_| false,
        length: Scalar::U32,
        saturates: false,
        returns: false,
        routine_lanes: 4,
    };
    let mut lowered = lower::lower(kernel, machine);
    amd_abi::require_room(&lowered.program, chip, &[])?;
    let zeros = memory::add_zeros(&mut lowered);
    let metadata = amd_abi::describe(&lowered, chip, |_| crate::amd::vliw::resource::UAV);
    let mut code = select::select(kernel, &lowered, &metadata, chip.family(), zeros);
    tidy::tidy(&mut code);
    let (mut program, stack) = clauses::assemble(&mut code, chip);
    let registers = registers::assign(&mut program, &code.words, kernel, &lowered.program)?;
    let amounts = [
        (stack.into(), STACK_ENTRIES, "entries of the stack of masks"),
        (8 * program.lay_out() as u64, CODE_BYTES, "bytes of code"),
    ];
    amd_abi::require_room(&lowered.program, chip, &amounts)?;
    let executable = Executable { program, registers, stack, lds_bytes: metadata.lds_bytes };
    let code = Code::machine(&lowered.program, metadata, executable);
    Ok((lowered, code))
}
