//! Walks over nested blocks.

use super::{Action, Statement};

/// Calls `visit` on every statement, each before those inside it.
pub fn walk<'a>(block: &'a [Statement], visit: &mut impl FnMut(&'a Statement)) {
    for statement in block {
        visit(statement);
        match &statement.action {
            Action::If { then: first, otherwise: second, .. } | Action::Loop { body: first, latch: second, .. } => {
                walk(first, visit);
                walk(second, visit);
            }
            Action::Native { fallback, .. } => walk(fallback, visit),
            _ => {}
        }
    }
}

/// Calls `visit` on every statement, each before those inside it.
pub fn walk_mut(block: &mut [Statement], visit: &mut impl FnMut(&mut Statement)) {
    for statement in block {
        visit(statement);
        match &mut statement.action {
            Action::If { then: first, otherwise: second, .. } | Action::Loop { body: first, latch: second, .. } => {
                walk_mut(first, visit);
                walk_mut(second, visit);
            }
            Action::Native { fallback, .. } => walk_mut(fallback, visit),
            _ => {}
        }
    }
}

/// The same as [`walk`], but a `Native` is left out and its fallback speaks for it. That is how the proofs and the
/// simulator read checked IR.
pub fn walk_plain<'a>(block: &'a [Statement], visit: &mut impl FnMut(&'a Statement)) {
    walk(block, &mut |statement| {
        if !matches!(statement.action, Action::Native { .. }) {
            visit(statement);
        }
    });
}

/// Whether any statement of `block` passes `test`.
pub fn any(block: &[Statement], test: impl Fn(&Action) -> bool) -> bool {
    let mut found = false;
    walk(block, &mut |statement| found |= test(&statement.action));
    found
}
