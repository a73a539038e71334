//! Turns the IR of a lifted program into kernel source, for a person to carry on with.
//!
//! IL's registers hold words that have no type, so that IR casts each operand on its way in and each result on its way
//! out. Printed as it is, one `add` would take five lines. These passes take the casts out again:
//!
//! | Pass | Does |
//! |---|---|
//! | [`buffers`] | gives each access the type of its parameter |
//! | [`words`] | makes every move and cast a plain copy of words |
//! | [`propagation`] | reads each operand from where it was copied from |
//! | [`pruning`] | drops what nothing reads, and writes each result where it would be copied to |
//! | [`views`] | keeps a register in each type in which it is read, and casts only where that changes |
//! | [`printing`] | writes the text, with the [`names`] |
//!
//! Between the second and the last, the type of a `Lanes` is not its register's. It says how the words are seen.

mod buffers;
mod liveness;
mod names;
mod printing;
mod propagation;
mod pruning;
mod views;
mod words;

use std::sync::Arc;

use amdil_core::check::{self, Checked};
use amdil_core::ir::{self, Action};
use amdil_core::source::Source;

/// Each round can uncover work for the next, but little is left after these.
const ROUNDS: usize = 3;

/// The most branches times registers. The backward passes take time in proportion to that.
const BRANCHES_TIMES_REGISTERS: usize = 1 << 28;

/// The source of `kernel`, which [`lift`](crate::lift) has made. It has been checked.
pub fn rewrite(kernel: &Checked) -> Result<String, String> {
    let mut program = kernel.program().clone();
    let refused =
        |why: String| format!("the language cannot hold `{}`:\n{why}", kernel.program().name.escape_default());
    let (mut branches, registers) = (0usize, program.registers.len());
    ir::walk(&program.body, &mut |it| {
        branches += usize::from(matches!(it.action, Action::If { .. } | Action::Loop { .. }))
    });
    if branches.saturating_mul(registers) > BRANCHES_TIMES_REGISTERS {
        return Err(refused(format!("its {branches} branches times its {registers} registers are more than 2^28")));
    }
    buffers::retype(&mut program);
    words::make_copies(&mut program);
    for _ in 0..ROUNDS {
        program.body = propagation::propagated(&program);
        program.body = pruning::pruned(&program);
    }
    program.body = views::typed(&program);
    let text = printing::print(&program, kernel.source());

    let source = Source::from_text("<its source>", &text).map_err(|error| refused(error.to_string()))?;
    let block = check::compile_block(&Arc::new(source)).map_err(refused)?;
    // IL often loads a whole row and uses a part.
    Ok(if block.warnings.is_empty() { text } else { format!("#[allow(deprecated)]\n{text}") })
}
