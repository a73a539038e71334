//! Runs statements. Work-items that take different paths take turns, and meet again after them.

use std::sync::PoisonError;

use amdil_core::fault::FaultKind;
use amdil_core::ir::{Action, Lanes, Native, Operand, Statement, WAVE_SIZE};
use amdil_core::print::{Format, OUTPUT_WORDS, line_words};
use amdil_core::table::Op;
use amdil_core::types::Type;

use crate::alu::{self, Rows};
use crate::group::Group;
use crate::host_memory::{self, OutOfMemory};
use crate::registers::Active;

const WAVE: usize = WAVE_SIZE as usize;

/// Who has left the current round of a loop.
#[derive(Default)]
pub struct Departed {
    pub broke: Vec<u16>,
    pub continued: Vec<u16>,
}

pub fn rejoin(active: &mut Vec<u16>, others: &mut Vec<u16>) {
    if !others.is_empty() {
        active.append(others);
        active.sort();
    }
}

impl<'a> Group<'a> {
    /// Runs `block`, and leaves in `active` those who reach its end.
    pub fn block(&mut self, block: &'a [Statement], active: &mut Vec<u16>, departed: &mut Departed) {
        for statement in block {
            if active.is_empty() {
                return;
            }
            self.origin = statement.origin;
            self.steps += active.len().div_ceil(WAVE) as u64;
            let is_whole = active.len() == self.program.group_size() as usize;
            if statement.action.is_collective() && !is_whole {
                self.fail(active[0], || FaultKind::CheckerBug("only some of the group reached this".into()));
            }
            match &statement.action {
                Action::Compute { op: Op::Dot, dest, sources } => self.dot(*dest, sources, active),
                Action::Compute { op, dest, sources } => {
                    self.compute(*op, dest.ty(), sources, active);
                    self.registers.write(*dest, active, &self.results);
                }
                Action::Load { dest, access } => self.load(*dest, access, active),
                Action::Store { access, value } => self.store(access, value, active),
                Action::Atomic { op, old, access, values } => self.atomic(*op, *old, access, values, active),
                // The group runs in step, so only the sanitizer has anything to do.
                Action::Barrier => {
                    self.pass_barrier();
                    self.reread_factors(active);
                }
                Action::GridBarrier => {
                    self.pass_grid_barrier();
                    self.reread_factors(active);
                }
                Action::Fence => self.fence(active),
                // Only a launch that has been stopped brings less than the whole group here.
                Action::Shuffle { .. } | Action::Ballot { .. } if !is_whole => {}
                Action::Shuffle { dest, value, lane } => self.shuffle(*dest, value, lane, active),
                Action::Ballot { dest, condition } => {
                    self.compute(Op::Mov, condition.ty(), std::slice::from_ref(condition), active);
                    let bits = |wave: &[u64]| wave.iter().rev().fold(0, |bits, holds| bits << 1 | holds);
                    self.results.chunks_exact_mut(WAVE).for_each(|wave| wave.fill(bits(wave)));
                    self.registers.write(*dest, active, &self.results);
                }
                // The data moves at once, and the sanitizer sees to it that nobody can tell.
                Action::Copy { to, from, staging } => {
                    self.load(*staging, from, active);
                    self.store(to, &(*staging).into(), active);
                    self.start_flights(to, active);
                }
                Action::Commit => active.iter().for_each(|&item| self.batches[item as usize] += 1),
                Action::Wait(left) => self.land_flights(*left, active),
                Action::Native { form, fallback } => {
                    self.block(fallback, active, departed);
                    match &**form {
                        Native::GroupMma { sums, .. } => self.product = Some((sums, fallback)),
                        Native::GroupMmaEnd => self.product = None,
                        Native::Mma { .. } | Native::Raw { .. } => {}
                    }
                }
                Action::Print { format, values } => self.launch.stop_if_short(self.print(format, values, active)),
                Action::Assert { condition, rule } => {
                    if let Some(at) = self
                        .registers
                        .read(condition, 0, active, &mut self.spare[0])
                        .iter()
                        .position(|&holds| holds == 0)
                    {
                        self.fail(active[at], || FaultKind::assertion(*rule));
                    }
                }
                Action::Uniform { dest, value } => {
                    self.compute(Op::Mov, dest.ty(), std::slice::from_ref(value), active);
                    self.results.chunks_exact_mut(active.len()).for_each(|row| row.fill(row[0]));
                    self.registers.write(*dest, active, &self.results);
                }
                Action::If { condition, then, otherwise } => {
                    let mut holds = self.registers.read(condition, 0, active, &mut self.spare[0]).iter();
                    let mut others: Vec<_> = active.extract_if(.., |_| holds.next() == Some(&0)).collect();
                    self.block(then, active, departed);
                    self.block(otherwise, &mut others, departed);
                    rejoin(active, &mut others);
                }
                Action::Loop { .. } => self.run_loop(statement, active),
                Action::Break => departed.broke.append(active),
                Action::Continue => departed.continued.append(active),
                Action::Return => active.clear(),
            }
        }
    }

    /// Hardware reads the blocks of a product until its end, so the sanitizer must see them read after each barrier.
    fn reread_factors(&mut self, active: &mut Vec<u16>) {
        let Some((sums, statements)) = self.product else { return };
        let values = |this: &mut Self, sum: Lanes| -> Vec<u64> {
            this.compute(Op::Mov, sum.ty(), &[sum.into()], active);
            this.results.clone()
        };
        let kept: Vec<_> = sums.iter().map(|&sum| values(self, sum)).collect();
        self.block(statements, active, &mut Departed::default());
        for (&sum, values) in sums.iter().zip(&kept).filter(|_| !active.is_empty()) {
            self.registers.write(sum, active, values);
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
    fn compute(&mut self, op: Op, to: Type, sources: &[Operand], active: &Active) {
        let from = sources[0].ty().scalar;
        self.results.resize(to.lanes * active.len(), 0);
        for (lane, results) in self.results.chunks_exact_mut(active.len()).enumerate() {
            let mut rows: [&[u64]; 3] = [&[]; 3];
            for ((row, source), spare) in rows.iter_mut().zip(sources).zip(&mut self.spare) {
                *row = self.registers.read(source, lane, active, spare);
            }
            alu::apply(op, from, to.scalar, Rows { sources: rows, results });
        }
    }

    fn shuffle(&mut self, dest: Lanes, value: &Operand, lane: &Operand, active: &Active) {
        self.compute(Op::Mov, dest.ty(), std::slice::from_ref(value), active);
        let lanes = self.registers.read(lane, 0, active, &mut self.spare[0]);
        for (wave, lanes) in self.results.as_chunks_mut::<WAVE>().0.iter_mut().zip(lanes.chunks(WAVE).cycle()) {
            *wave = std::array::from_fn(|own| wave[lanes[own] as usize % WAVE]);
        }
        self.registers.write(dest, active, &self.results);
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
