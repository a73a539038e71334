//! Finding the registers that may hold the negation of a sum with a carry in it.
//!
//! NVIDIA's assembler merges two such sums into one instruction with three terms and two carries. If the first is negated on
//! its way into the second, it negates that one's terms but not its carry, and the result is off by two. So such a value
//! must reach the second sum in a way that the assembler cannot see through.
//!
//! This looks at whole registers, and not at the order of statements. To find too many costs an instruction for each.

use std::collections::{HashMap, HashSet};

use crate::ir::{self, Action, Operand, Program, RegisterId};
use crate::table::Form;

/// For each register, those that are computed from it, and whether that is only a copy.
type Users = HashMap<RegisterId, Vec<(RegisterId, bool)>>;

/// `found`, and every register that is made from one of those. With `by_copies`, only copies count.
fn spread(mut found: HashSet<RegisterId>, users: &Users, by_copies: bool) -> HashSet<RegisterId> {
    let mut pending = Vec::from_iter(found.iter().copied());
    while let Some(register) = pending.pop() {
        for &(user, is_copy) in users.get(&register).into_iter().flatten() {
            if (is_copy || !by_copies) && found.insert(user) {
                pending.push(user);
            }
        }
    }
    found
}

pub(super) fn find(program: &Program) -> HashSet<RegisterId> {
    let mut sums = HashSet::new();
    ir::walk(&program.body, &mut |statement| {
        if let Action::Carry { dest, .. } = statement.action {
            sums.insert(dest.register);
        }
    });
    if sums.is_empty() {
        return sums;
    }

    let mut users = Users::new();
    ir::walk(&program.body, &mut |statement| {
        let Action::Compute { op, dest, sources } = &statement.action else { return };
        for source in sources {
            let &Operand::Register { lanes, negated, .. } = source else { continue };
            let is_copy = op.only_moves() && !negated;
            // A compare cannot give a number.
            if op.form() != Form::Compare {
                users.entry(lanes.register).or_default().push((dest.register, is_copy));
            }
        }
    });
    let from_sums = spread(sums, &users, false);
    let changed = from_sums.iter().flat_map(|register| users.get(register)).flatten().filter(|(_, is_copy)| !is_copy);
    spread(changed.map(|&(user, _)| user).collect(), &users, true)
}
