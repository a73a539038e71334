//! Keeps the group together at barriers.
//!
//! OpenCL asks only that a group does take the same way to a barrier, which IL gives no means to prove. So where the
//! checker cannot prove it, the group takes its first work-item's way, and any that would have gone another faults.

use std::collections::HashSet;

use amdil_core::flow::{self, Graph};
use amdil_core::ir::{Action, Block, Operand, Program, RegisterId, Role, Statement};
use amdil_core::table::Op;
use amdil_core::types::Scalar;

use super::Outcome;

const RULE: &str = "work-items of one group went different ways here, and only one leads to a barrier";

pub(super) fn make_barriers_uniform(program: &mut Program) -> Outcome<()> {
    if program.needs_whole_groups() {
        let conditions = flow::divergent_conditions(&Graph::of(program, &HashSet::new())?);
        let body = std::mem::take(&mut program.body);
        program.body = with_uniform_branches(program, body, &conditions);
    }
    Ok(())
}

/// `block`, with each branch on one of `conditions` going the way of the group's first work-item.
fn with_uniform_branches(program: &mut Program, block: Block, conditions: &HashSet<RegisterId>) -> Block {
    let mut result = Vec::new();
    for Statement { mut action, origin } in block {
        if let Action::If { then: first, otherwise: second, .. } | Action::Loop { body: first, latch: second, .. } =
            &mut action
        {
            for inner in [first, second] {
                *inner = with_uniform_branches(program, std::mem::take(inner), conditions);
            }
        }
        if let Action::If { condition, .. } = &mut action
            && matches!(condition, Operand::Register { lanes, .. } if conditions.contains(&lanes.register))
        {
            let shared = program.add_register(String::new(), Scalar::Bool.into(), Role::Variable);
            let agrees = program.add_register(String::new(), Scalar::Bool.into(), Role::Variable);
            let own = std::mem::replace(condition, shared.into());
            let actions = [
                Action::Uniform { dest: shared, value: own.clone() },
                Action::Compute { op: Op::Eq, dest: agrees, sources: vec![own, shared.into()] },
                Action::Assert { condition: agrees.into(), rule: Some(RULE) },
            ];
            result.extend(actions.map(|action| Statement { action, origin }));
        }
        result.push(Statement { action, origin });
    }
    result
}
