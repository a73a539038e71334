//! Barriers, plainly or through one place.
//!
//! PoCL turns the code between two barriers into a loop over work-items. Where a barrier is under a branch, even
//! one that the whole group takes together, it can send every work-item the way that the first went at a later
//! branch, and that includes the guard of a bounds check. So for PoCL a kernel has a single barrier, at the end of
//! a loop around its whole body. `BARRIER` notes where to resume, and jumps there.
//!
//! Resuming inside a loop gives it a second entry, on which PoCL's compiler recurses for ever. So a loop that holds
//! a barrier goes round by the same jump, which leaves no other cycle. The whole group goes round it together.
//!
//! A kernel in which nothing can skip or repeat a barrier needs none of this, and runs several times faster without it.

use super::Writer;
use crate::ir::{self, Action, Statement};

const BARRIER: &str = "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);";

fn count(block: &[Statement], test: impl Fn(&Action) -> bool) -> usize {
    let mut count = 0;
    ir::walk(block, &mut |statement| count += usize::from(test(&statement.action)));
    count
}

fn holds_barrier(block: &[Statement]) -> bool {
    count(block, Action::is_collective) > 0
}

/// Whether each barrier is passed exactly once.
fn has_only_sure_barriers(body: &[Statement], epilogue: &[Statement]) -> bool {
    let at_top = body.iter().filter(|statement| statement.action.is_collective()).count();
    let last = body.iter().rposition(|statement| statement.action.is_collective()).unwrap_or(0);
    let may_leave_early = ir::any(&body[..last], |action| matches!(action, Action::Return));
    at_top == count(body, Action::is_collective) && !holds_barrier(epilogue) && !may_leave_early
}

impl Writer<'_> {
    pub(super) fn open_barrier_loop(&mut self, epilogue: &[Statement]) {
        if has_only_sure_barriers(&self.program.body, epilogue) {
            return;
        }
        let resumes = count(epilogue, Action::is_collective)
            + count(&self.program.body, |action| match action {
                Action::Loop { body, .. } => holds_barrier(body),
                other => other.is_collective(),
            });
        self.resumes = Some(0);
        // Being volatile keeps the compiler from seeing through the jumps and rebuilding what they replace.
        self.code.line("volatile uint resume = 0;");
        self.code.line("again: switch (resume) {");
        (1..=resumes).for_each(|number| self.code.line(format!("    case {number}: goto resume{number};")));
        self.code.line("}");
    }

    /// A new place to resume at: the jump that leads there, and its label.
    fn resume_point(&mut self) -> Option<(String, String)> {
        let number = self.resumes.as_mut()?;
        *number += 1;
        Some((format!("resume = {number}; goto meet;"), format!("resume{number}:;")))
    }

    pub(super) fn barrier(&mut self) -> String {
        self.resume_point().map_or(BARRIER.into(), |(jump, label)| format!("{jump} {label}"))
    }

    /// Marks the head of a loop that must go round through the barrier, and returns the jump that does so.
    pub(super) fn loop_head(&mut self, body: &[Statement]) -> Option<String> {
        let (jump, label) = holds_barrier(body).then(|| self.resume_point())??;
        self.code.line(label);
        Some(jump)
    }

    pub(super) fn close_barrier_loop(&mut self) {
        if self.resumes.is_some() {
            self.code.line("resume = 0;");
            self.code.line(format!("meet: {BARRIER}"));
            self.code.line("if (resume != 0) goto again;");
        }
    }
}
