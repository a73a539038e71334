//! Runs one instruction for the work-items that have come to it.

use std::sync::PoisonError;

use amdil_core::fault::FaultKind;
use amdil_core::ir::{Action, Lanes, Operand, Statement};
use amdil_core::print::{Format, OUTPUT_WORDS, line_words};
use amdil_core::table::{CarryOp, Op};
use amdil_core::types::Type;

use crate::alu::{self, Rows};
use crate::group::Group;
use crate::host_memory::{self, OutOfMemory};
use crate::registers::Active;

impl<'a> Group<'a> {
    /// Runs an `action` that is no control flow, and does not need the whole group.
    pub fn instruction(&mut self, action: &Action, active: &Active) {
        match action {
            Action::Compute { op: Op::Dot, dest, sources } => self.dot(*dest, sources, active),
            Action::Compute { op, dest, sources } => {
                self.compute(*op, dest.ty(), sources, active);
                self.registers.write(*dest, active, &self.results);
            }
            Action::Carry { op, dest, out, sources, carry } => self.carry(*op, (*dest, *out), sources, carry, active),
            Action::Load { dest, access } => self.load(*dest, access, active),
            Action::Store { access, value } => self.store(access, value, active),
            Action::Atomic { op, old, access, values } => self.atomic(*op, *old, access, values, active),
            Action::Fence => self.fence(active),
            Action::Shuffle { .. } | Action::Ballot { .. } | Action::Wave { .. } | Action::WaveBarrier => {
                self.wave_instruction(action, active);
            }
            // The data moves at once, and the sanitizer sees to it that nobody can tell.
            Action::Copy { to, from, staging } => {
                self.load(*staging, from, active);
                self.store(to, &(*staging).into(), active);
                self.start_flights(to, active);
            }
            Action::Commit => active.iter().for_each(|&item| self.batches[item as usize] += 1),
            Action::Wait(left) => self.land_flights(*left, active),
            Action::Print { format, values } => self.launch.stop_if_short(self.print(format, values, active)),
            Action::Assert { condition, rule } => {
                let holds = self.registers.read(condition, 0, active, &mut self.spare[0]);
                if let Some(position) = holds.iter().position(|&holds| holds == 0) {
                    self.fail(active[position], || FaultKind::assertion(*rule));
                }
            }
            Action::GroupFence => unreachable!("only lowering makes it"),
            Action::Barrier
            | Action::GridBarrier
            | Action::Uniform { .. }
            | Action::Pipeline(_)
            | Action::Native { .. }
            | Action::If { .. }
            | Action::Loop { .. }
            | Action::Break
            | Action::Continue
            | Action::Return => unreachable!("a strand deals with these"),
        }
    }

    /// Runs a `statement` that the whole group has come to.
    pub fn collective(&mut self, statement: &'a Statement, active: &Active) {
        match &statement.action {
            Action::Barrier => self.pass_barrier(),
            Action::GridBarrier => self.pass_grid_barrier(),
            Action::Uniform { dest, value } => {
                self.compute(Op::Mov, dest.ty(), std::slice::from_ref(value), active);
                self.results.chunks_exact_mut(active.len()).for_each(|row| row.fill(row[0]));
                self.registers.write(*dest, active, &self.results);
            }
            other => unreachable!("{other:?} does not need the whole group"),
        }
    }

    fn carry(
        &mut self,
        op: CarryOp,
        (dest, out): (Lanes, Option<Lanes>),
        sources: &[Operand],
        carry: &Operand,
        active: &Active,
    ) {
        self.compute(Op::Mov, carry.ty(), std::slice::from_ref(carry), active);
        self.results.resize(2 * active.len(), 0);
        let mut rows: [&[u64]; 3] = [&[]; 3];
        for ((row, source), spare) in rows.iter_mut().zip(sources).zip(&mut self.spare) {
            *row = self.registers.read(source, 0, active, spare);
        }
        let (carries, sums) = self.results.split_at_mut(active.len());
        for (position, (carry, sum)) in carries.iter_mut().zip(&mut *sums).enumerate() {
            [*sum, *carry] =
                alu::with_carry(op, dest.scalar, rows.map(|row| row.get(position).copied().unwrap_or(0)), *carry);
        }
        self.registers.write(dest, active, sums);
        if let Some(out) = out {
            self.registers.write(out, active, carries);
        }
    }

    fn print(&self, format: &Format, values: &[Operand], active: &Active) -> Result<(), OutOfMemory> {
        let (output, words) = &mut *self.launch.output.lock().unwrap_or_else(PoisonError::into_inner);
        for &item in active {
            *words = words.saturating_add(line_words(values.iter().map(Operand::ty)));
            if *words > OUTPUT_WORDS {
                output.is_cut = true;
                break;
            }
            let lanes = |value: &Operand| {
                (0..value.ty().lanes)
                    .map(|lane| self.registers.read(value, lane, &[item], &mut Vec::new())[0])
                    .collect()
            };
            let line = format.line(values.iter().map(|value| (value.ty().scalar, lanes(value))));
            host_memory::claim(line.capacity(), OutOfMemory::Output)?;
            host_memory::reserve(&mut output.lines, 1, OutOfMemory::Output)?;
            output.lines.push((self.global_id(item.into()), line));
        }
        Ok(())
    }

    /// Leaves every lane of the result in `results`.
    pub fn compute(&mut self, op: Op, to: Type, sources: &[Operand], active: &Active) {
        let from = sources[0].ty().scalar;
        self.results.resize(to.lanes * active.len(), 0);
        for (lane, results) in self.results.chunks_exact_mut(active.len()).enumerate() {
            let mut rows: [&[u64]; 3] = [&[]; 3];
            for ((row, source), spare) in rows.iter_mut().zip(sources).zip(&mut self.spare) {
                *row = self.registers.read(source, lane, active, spare);
            }
            match op {
                Op::Dot4 => alu::byte_products([from, sources[1].ty().scalar], Rows { sources: rows, results }),
                _ => alu::apply(op, from, to.scalar, Rows { sources: rows, results }),
            }
        }
    }

    fn dot(&mut self, dest: Lanes, sources: &[Operand], active: &Active) {
        self.compute(Op::Mul, sources[0].ty(), sources, active);
        let (sum, products) = self.results.split_at_mut(active.len());
        for product in products.chunks_exact(active.len()) {
            sum.clone_into(&mut self.spare[0]);
            alu::apply(
                Op::Add,
                dest.scalar,
                dest.scalar,
                Rows { sources: [&self.spare[0], product, &[]], results: sum },
            );
        }
        self.registers.write(dest, active, sum);
    }
}
