//! How many machine registers a work-item has on an NVIDIA GPU, and refusing a matrix product that needs more.

use crate::check::Checked;
use crate::diagnostic::Diagnostic;
use crate::ir::{self, Action, Pipeline, Program};

/// The most that a work-item of `program` starts with.
fn budget(program: &Program) -> u32 {
    program.group_share_of_registers().min(program.max_registers.unwrap_or(ir::MOST_REGISTERS))
}

/// What the assembler is told that a work-item of the lowered `program` has, if it is told.
pub(super) fn cap(program: &Program) -> Option<u32> {
    if program.any_in_pipeline(|step| matches!(step, Pipeline::Registers(_))) {
        return Some(program.registers_before_roles());
    }
    program.max_registers.map(|_| budget(program))
}

/// Fails at the first product that does not fit, since a matrix unit cannot work on fragments that have been spilled.
///
/// If the chip `moves_registers` between teams, the checker has judged those in a role that has its own.
pub(super) fn require_room_for_products(kernel: &Checked, moves_registers: bool) -> Result<(), String> {
    let available = budget(kernel.program());
    let mut judged = Vec::new();
    let mut first = None;
    ir::walk(&kernel.program().body, &mut |statement| {
        if let Action::If { then, .. } = &statement.action
            && let Some(Action::Pipeline(step)) = then.first().map(|it| &it.action)
            && moves_registers
            && matches!(**step, Pipeline::Registers(_))
        {
            ir::walk(then, &mut |inner| judged.extend((inner.action.registers_needed() > 0).then_some(inner)));
        }
        let needed = statement.action.registers_needed();
        if needed > available && !judged.iter().any(|&other| std::ptr::eq(other, statement)) {
            first.get_or_insert((statement.origin, needed));
        }
    });
    let Some((origin, needed)) = first else { return Ok(()) };
    let message = format!("this product needs {needed} machine registers, and a work-item has {available}");
    let error = Diagnostic::new(origin.span, message).help("make the group or the product smaller");
    Err(error.within(origin.call).render(kernel.source()))
}
