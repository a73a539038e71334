//! `ROLE`: the rest of the kernel for some teams, which may have more or fewer machine registers than the others.
//!
//! A team that wants more registers waits until others have given theirs up. So the rules here make sure that they will.

use super::expander::{Expander, Outcome};
use crate::emit::Emit;
use crate::ir::{Action, Input, Pipeline, REGISTER_STEP, TEAM_SIZE};
use crate::source::Span;
use crate::syntax::TeamRole;
use crate::table::Op;

/// The machine registers that a role may ask for.
const REGISTERS: std::ops::RangeInclusive<i128> = 24..=256;

/// The roles of a kernel so far.
#[derive(Default)]
pub(super) struct Roles {
    /// For each team that has one, in order, the registers that it asks for.
    registers: Vec<Option<u32>>,
    /// Where the last is written.
    last: Option<Span>,
    /// Whether one had an error, so that nothing is known of them all.
    is_spoiled: bool,
    /// The registers of the one being expanded.
    pub current_registers: Option<u32>,
}

impl<'m> Expander<'m, '_> {
    pub fn role(&mut self, role: &'m TeamRole<'m>) -> Outcome<()> {
        let admitted = self.admit_role(role);
        self.roles.is_spoiled |= admitted.is_err();
        let (end, registers) = admitted.unwrap_or((0, None));
        // The earlier teams have gone to their own roles.
        let team = self.input(Input::Team, |_| "TEAM".into());
        let is_member = self.with(Op::Lt, team, end.into());
        let play = |this: &mut Self| {
            if let Some(count) = registers {
                this.emit(Pipeline::Registers(count).into());
            }
            let outer = std::mem::replace(&mut this.roles.current_registers, registers);
            let loops = std::mem::take(&mut this.loops);
            this.nested(&role.body);
            (this.roles.current_registers, this.loops) = (outer, loops);
            if this.reachable {
                _ = this.leave(Action::Return);
            }
        };
        self.fork(is_member.into(), play, |_| ());
        Ok(())
    }

    /// The number of the first team after those of `role`, and its registers.
    fn admit_role(&mut self, role: &'m TeamRole<'m>) -> Outcome<(u32, Option<u32>)> {
        self.require_multiple_of(TEAM_SIZE, "`ROLE`")?;
        let (first, end) = (self.integer(&role.first)?, self.integer(&role.end)?);
        let (next, teams) = (self.roles.registers.len(), self.program.group_size() / TEAM_SIZE);
        if !self.roles.is_spoiled && (first != next as i128 || end <= first || end > teams.into()) {
            let message = format!("roles take the teams in order; the next is {next}, and the group has {teams}");
            return self.fail(role.first.span.to(role.end.span), message);
        }
        let previous = self.cursor().0.last().filter(|statement| matches!(statement.action, Action::If { .. }));
        let previous = previous.map(|statement| statement.origin.span);
        match self.roles.last.replace(self.origin.span) {
            // No team can then have left, and all start from the same memory.
            None => self.emit(Action::Barrier),
            last if last == previous || self.roles.is_spoiled => {}
            _ => return self.fail(self.origin.span, "a `ROLE` must come straight after the one before"),
        }
        let mut registers = None;
        if let Some(expr) = &role.registers {
            let count = self.integer(expr)?;
            if !REGISTERS.contains(&count) || count % i128::from(REGISTER_STEP) != 0 {
                return self.fail(expr.span, "a role has a multiple of 8 registers, from 24 to 256");
            }
            registers = Some(count as u32);
        }
        let end = end.clamp(0, teams.into()) as u32;
        self.roles.registers.resize(end as usize, registers);
        Ok((end, registers))
    }

    /// Refuses roles that want more registers than the group has.
    pub fn finish_roles(&mut self) {
        let Some(span) = self.roles.last.filter(|_| !self.roles.is_spoiled) else { return };
        let (each, teams) = (self.program.registers_before_roles(), self.program.group_size() / TEAM_SIZE);
        let asked = &self.roles.registers;
        let wanted: u32 = (0..teams as usize).map(|team| asked.get(team).copied().flatten().unwrap_or(each)).sum();
        if wanted > each * teams {
            let message = format!("the teams' registers add up to {wanted}, and there are {}", each * teams);
            _ = self.fail_with::<()>(span, message, format!("each team starts with {each}; let another give some up"));
        }
    }
}
