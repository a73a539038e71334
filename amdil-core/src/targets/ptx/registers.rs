//! How many machine registers a work-item has on an NVIDIA GPU, and refusing a matrix product that needs more.

use crate::check::Checked;
use crate::diagnostic::Diagnostic;
use crate::ir::{self, Action, Program};

/// The registers that the work-items of a group share.
const PER_GROUP: u32 = 1 << 16;
/// The most that one work-item can name.
const PER_WORK_ITEM: u32 = 255;
/// Registers are given out to this many work-items at a time.
const WORK_ITEM_STEP: u32 = 128;
/// Each of them gets a multiple of this many.
const REGISTER_STEP: u32 = 8;

/// The most machine registers that a work-item of `program` can have.
pub(super) fn budget(program: &Program) -> u32 {
    let share = PER_GROUP / program.group_size().next_multiple_of(WORK_ITEM_STEP);
    let whole_steps = share / REGISTER_STEP * REGISTER_STEP;
    whole_steps.min(program.max_registers.unwrap_or(PER_WORK_ITEM))
}

/// Fails at the first product that does not fit, since a matrix unit cannot work on fragments that have been spilled.
pub(super) fn require_room_for_products(kernel: &Checked) -> Result<(), String> {
    let available = budget(kernel.program());
    let mut first = None;
    ir::walk(&kernel.program().body, &mut |statement| {
        if let Action::Native { form, .. } = &statement.action
            && form.registers_needed() > available
        {
            first.get_or_insert((statement.origin, form.registers_needed()));
        }
    });
    let Some((origin, needed)) = first else { return Ok(()) };
    let message = format!("this product needs {needed} machine registers, and a work-item has {available}");
    let error = Diagnostic::new(origin.span, message).help("make the group or the product smaller");
    Err(error.within(origin.call).render(kernel.source()))
}
