//! Wave instructions. The work-items that run one are whole waves, so each 32 entries of a row are one wave's.

use amdil_core::fault::FaultKind;
use amdil_core::ir::{Action, Lanes, Operand, WAVE_SIZE};
use amdil_core::table::{Op, WaveOp};
use amdil_core::types::Scalar;

use crate::alu::{self, Rows};
use crate::group::Group;
use crate::registers::Active;

pub const WAVE: usize = WAVE_SIZE as usize;

type Wave = [u64; WAVE];

pub fn are_whole_waves(active: &Active) -> bool {
    let (waves, rest) = active.as_chunks::<WAVE>();
    let is_whole =
        |wave: &[u16; WAVE]| usize::from(wave[0]).is_multiple_of(WAVE) && usize::from(wave[WAVE - 1] - wave[0]) < WAVE;
    rest.is_empty() && waves.iter().all(is_whole)
}

/// Combines each value with the one 16 after it, then 8, 4, 2 and 1, and gives all the first one's result.
fn fold(op: Op, scalar: Scalar, wave: &mut Wave) {
    for distance in [16, 8, 4, 2, 1] {
        let before = *wave;
        alu::apply(
            op,
            scalar,
            scalar,
            Rows { sources: [&before, &before[distance..], &[]], results: &mut wave[..distance] },
        );
    }
    *wave = [wave[0]; WAVE];
}

fn scan(scalar: Scalar, wave: &mut Wave) {
    for distance in [1, 2, 4, 8, 16] {
        let before = *wave;
        alu::apply(
            Op::Add,
            scalar,
            scalar,
            Rows { sources: [&before[distance..], &before, &[]], results: &mut wave[distance..] },
        );
    }
}

fn mask(wave: &Wave, is_set: impl Fn(u64) -> bool) -> u64 {
    wave.iter().rev().fold(0, |bits, &value| bits << 1 | u64::from(is_set(value)))
}

fn matches(wave: &Wave) -> Wave {
    wave.map(|own| mask(wave, |other| other == own))
}

impl Group<'_> {
    pub fn wave_instruction(&mut self, action: &Action, active: &Active) {
        if !are_whole_waves(active) {
            return self.fail(active[0], || FaultKind::CheckerBug("only some of a wave reached this".into()));
        }
        match action {
            Action::WaveBarrier => self.pass_wave_barrier(active),
            Action::Shuffle { dest, value, lane } => self.shuffle(*dest, value, lane, active),
            Action::Ballot { dest, condition } => {
                self.each_wave(*dest, condition, active, |wave| *wave = [mask(wave, |holds| holds != 0); WAVE]);
            }
            Action::Wave { op, dest, value } => self.each_wave(*dest, value, active, |wave| match op {
                WaveOp::Add => fold(Op::Add, dest.scalar, wave),
                WaveOp::Min => fold(Op::Min, dest.scalar, wave),
                WaveOp::Max => fold(Op::Max, dest.scalar, wave),
                WaveOp::Scan => scan(dest.scalar, wave),
                WaveOp::Match => *wave = matches(wave),
                WaveOp::Shuffle | WaveOp::Ballot | WaveOp::Any | WaveOp::All => {
                    unreachable!("{op:?} is another action")
                }
            }),
            other => unreachable!("{other:?} is no wave instruction"),
        }
    }

    /// Has `change` turn each wave's values of each lane into its results.
    fn each_wave(&mut self, dest: Lanes, value: &Operand, active: &Active, change: impl FnMut(&mut Wave)) {
        self.compute(Op::Mov, value.ty(), std::slice::from_ref(value), active);
        self.results.as_chunks_mut::<WAVE>().0.iter_mut().for_each(change);
        self.registers.write(dest, active, &self.results);
    }

    fn shuffle(&mut self, dest: Lanes, value: &Operand, lane: &Operand, active: &Active) {
        self.compute(Op::Mov, dest.ty(), std::slice::from_ref(value), active);
        let lanes = self.registers.read(lane, 0, active, &mut self.spare[0]);
        for (wave, lanes) in self.results.as_chunks_mut::<WAVE>().0.iter_mut().zip(lanes.chunks(WAVE).cycle()) {
            *wave = std::array::from_fn(|own| wave[lanes[own] as usize % WAVE]);
        }
        self.registers.write(dest, active, &self.results);
    }
}
