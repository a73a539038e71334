//! Barriers, plainly or through one place.
//!
//! PoCL turns the code between two barriers into a loop over work-items. Where a barrier is under a branch, even
//! one that the whole group takes together, it can send every work-item the way that the first went at a later
//! branch, and that includes the guard of a bounds check. So for PoCL a kernel has a single barrier, at the end of
//! a loop around its whole body. `BARRIER` notes where to resume, and jumps there.

use super::Writer;
use crate::ir::{self, Action};

const BARRIER: &str = "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);";

impl Writer<'_> {
    pub(super) fn open_barrier_loop(&mut self) {
        let mut count = 0;
        ir::walk(&self.program.body, &mut |statement| {
            count += usize::from(matches!(statement.action, Action::Barrier))
        });
        if count == 0 {
            return;
        }
        self.routed_barriers = Some(0);
        // Being volatile keeps the compiler from seeing through the jumps and rebuilding what they replace.
        self.code.line("volatile uint resume = 0;");
        self.code.line("again: switch (resume) {");
        (1..=count).for_each(|number| self.code.line(format!("    case {number}: goto resume{number};")));
        self.code.line("}");
    }

    pub(super) fn barrier(&mut self) -> String {
        let Some(number) = &mut self.routed_barriers else { return BARRIER.into() };
        *number += 1;
        format!("resume = {number}; goto meet; resume{number}:;")
    }

    pub(super) fn close_barrier_loop(&mut self) {
        if self.routed_barriers.is_some() {
            self.code.line("resume = 0;");
            self.code.line(format!("meet: {BARRIER}"));
            self.code.line("if (resume != 0) goto again;");
        }
    }
}
