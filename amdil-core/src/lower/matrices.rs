//! Chooses between a [`Native`] form and its fallback.

use super::{Feature, Lowering};
use crate::emit::Emit;
use crate::ir::{Action, Block, Lanes, MatrixMove, Native, Operand};
use crate::table::Op;
use crate::types::Scalar;

impl Lowering<'_> {
    pub(super) fn native(&mut self, form: Native, fallback: Block) {
        let has = |feature| self.machine.has_feature(feature);
        match form {
            Native::Mma { d, a, b, c } if self.has_mma(a.scalar) => return self.mma(d, a, b, c),
            Native::MatrixMove(moved) if self.can_move(&moved) => return self.matrix_move(moved, fallback),
            Native::Mma { .. } | Native::MatrixMove(_) => self.note_emulated(),
            Native::Regroup { dest, source } => {
                if has(Feature::Regroup) && !dest.scalar.is_quarter() && !source.scalar.is_quarter() {
                    return self.emit_native(form);
                }
            }
            Native::Raw { language, .. } if has(Feature::Raw(language)) => return self.emit_native(form),
            Native::Prefetch(access) if has(Feature::Prefetch) => {
                let guarded = self.guarded(&access).0;
                return self.emit_native(Native::Prefetch(guarded));
            }
            Native::SquareMma { .. } | Native::SquareMove(_) if self.hides(&form) => return self.emit_native(form),
            Native::Raw { .. } | Native::Prefetch(_) | Native::SquareMma { .. } | Native::SquareMove(_) => {}
        }
        self.fall_back(fallback);
    }

    pub(super) fn emit_native(&mut self, form: Native) {
        self.emit(Action::Native { form: Box::new(form), fallback: Vec::new() });
    }

    fn fall_back(&mut self, fallback: Block) {
        let lowered = self.lowered(fallback);
        self.block.extend(lowered);
    }

    /// Whether the matrix units take fragments whose lanes are `scalar`s.
    pub(super) fn has_mma(&self, scalar: Scalar) -> bool {
        self.machine.has_feature(Feature::Mma(if scalar.is_quarter() { Scalar::F16 } else { scalar }))
    }

    /// Every 8-bit float is an `f16` too, so a product of those is two of these. Each takes one run of each line.
    pub(super) fn mma(&mut self, d: Lanes, a: Lanes, b: Lanes, mut c: Lanes) {
        if !a.scalar.is_quarter() {
            return self.emit_native(Native::Mma { d, a, b, c });
        }
        for half in 0..2 {
            let rows = Operand::from(a).pick([0, 1, 4, 5, 2, 3, 6, 7].into_iter().map(|lane| 8 * half + lane));
            let [a, b] =
                [rows, b.part(4 * half..4 * half + 4).into()].map(|bytes| self.retype(Op::Cvt, Scalar::F16, bytes));
            let [a, b] = [a, b].map(|halves| halves.lanes().expect("they were converted"));
            self.emit_native(Native::Mma { d, a, b, c });
            c = d;
        }
    }

    fn can_move(&self, moved: &MatrixMove) -> bool {
        let is_together = moved.witness.is_some_and(|it| self.program.registers[it.register.0].uniform_in.is_some());
        let feature = if moved.is_load { Feature::MatrixLoad } else { Feature::MatrixStore };
        self.machine.has_feature(feature) && is_together && self.kernel.program().needs_whole_groups()
    }

    /// If its lines are not proved in range and aligned, the wave tests them once, and falls back only if one is not.
    fn matrix_move(&mut self, mut moved: MatrixMove, fallback: Block) {
        (moved.line, _, _) = self.guarded(&moved.line);
        let Some(is_good) = moved.line.guard.take() else { return self.emit_native(Native::MatrixMove(moved)) };
        let (votes, origin) = (self.temporary(Scalar::U32.into()), self.origin);
        self.ballot(votes, is_good.into());
        let are_all_good = self.with(Op::Eq, votes, -1);
        let otherwise = |this: &mut Self| {
            this.fall_back(fallback);
            this.origin = origin;
        };
        self.branch(are_all_good, |this| this.emit_native(Native::MatrixMove(moved)), otherwise);
    }
}
