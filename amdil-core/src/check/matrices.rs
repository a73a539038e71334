//! `MMA`, with the plain instructions that do the same.

use super::compute::one_of;
use super::expander::{Expander, Outcome};
use super::sequence::Sequence;
use crate::emit::{Emit, word};
use crate::ir::{
    Action, Fragment, Lanes, Native, Operand, Statement, WAVE_SIZE, fragment_element, run_length, sum_type,
};
use crate::matrix_code::MatrixCode;
use crate::source::Span;
use crate::syntax::InstructionUse;
use crate::table::Op;
use crate::types::{Scalar, Type};

/// Whether the matrix units multiply an `a` by a `b`. Among 8-bit numbers, the two kinds of float or of integer mix.
pub(super) fn can_mix(a: Scalar, b: Scalar) -> bool {
    a == b || (a.bytes() == 1 && b.bytes() == 1 && a.is_integer() == b.is_integer())
}

impl<'m> Expander<'m, '_> {
    pub fn mma(&mut self, written: &'m InstructionUse<'m>) -> Outcome<Action> {
        let [is_tf32] = self.flags(written, ["tf32"])?;
        let [d, a, b, c] = [0, 1, 2, 3].map(|at| &written.operands[at]);
        let spans = [a, b, c].map(|operand| operand.span);
        let (_, a) = self.fragment(a, Some(Fragment::A), None)?;
        let factor = fragment_element(a.scalar);
        self.require_factor(written, factor, is_tf32, spans[0])?;
        if self.fragment_kind(b)? == Some(Fragment::B16) {
            return self.mma_of_squares(written, a);
        }
        let other = match factor.bytes() {
            1 => fragment_element(self.fragment(b, Some(Fragment::B), None)?.1.scalar),
            _ => factor,
        };
        let sum = Some(sum_type(factor));
        let (b, c, d) = (
            self.fragment(b, Some(Fragment::B), Some(if can_mix(factor, other) { other } else { factor })),
            self.fragment(c, Some(Fragment::C), sum),
            self.fragment(d, Some(Fragment::C), sum),
        );
        let (b, c, d) = (b?.1, c?.1, d?.1);
        self.product_of(d, [a, b, c], spans)
    }

    /// It is two products, one for each half of the columns.
    fn mma_of_squares(&mut self, written: &'m InstructionUse<'m>, a: Lanes) -> Outcome<Action> {
        let [d, _, b, c] = [0, 1, 2, 3].map(|at| &written.operands[at]);
        let spans = [1, 2, 3].map(|at| written.operands[at].span);
        let b = self.fragment(b, Some(Fragment::B16), Some(a.scalar));
        let [c, d] = [c, d].map(|sums| self.fragment(sums, Some(Fragment::C16), Some(Scalar::F32)));
        let (b, c, d) = (b?.1, c?.1, d?.1);
        let mut fallback = Vec::new();
        for half in [0..4, 4..8] {
            let [d, b, c] = [d, b, c].map(|square| square.part(half.clone()));
            fallback.push(Statement { action: self.product_of(d, [a, b, c], spans)?, origin: self.origin });
        }
        Ok(Action::Native { form: Box::new(Native::SquareMma { d, a, b, c }), fallback })
    }

    fn product_of(&mut self, d: Lanes, [a, b, c]: [Lanes; 3], spans: [Span; 3]) -> Outcome<Action> {
        self.require_multiple_of(WAVE_SIZE, "`MMA`")?;
        let sources = [0, 1, 2].map(|at| Operand::Register { lanes: [a, b, c][at], negated: false, span: spans[at] });
        let (fallback, ()) = self.sequence(|it| it.multiply_fragments(d, sources))?;
        self.with_room(Action::Native { form: Box::new(Native::Mma { d, a, b, c }), fallback })
    }

    /// Fails unless `written` multiplies `factor`s. It must say `.tf32` if they lose bits, and only then.
    pub fn require_factor(
        &mut self,
        written: &InstructionUse,
        factor: Scalar,
        is_tf32: bool,
        span: Span,
    ) -> Outcome<()> {
        let name = written.row.mnemonic;
        match (factor == Scalar::F32, is_tf32) {
            _ if !written.row.types.contains(&factor) => {
                self.fail(span, format!("`{name}` multiplies {}, not `{factor}`", one_of(written.row.types)))
            }
            (true, false) => self.fail_with(
                span,
                "the matrix units keep only 11 bits of an `f32`",
                format!("write `{name}.tf32` if that will do"),
            ),
            (false, true) => self.fail(span, format!("`.tf32` multiplies `f32`, not `{factor}`")),
            _ => Ok(()),
        }
    }

    /// Refuses a `product` that its role or the kernel's own `#[max_registers]` leaves no room for.
    pub fn with_room(&mut self, product: Action) -> Outcome<Action> {
        let needed = product.registers_needed();
        let (available, limit) = match (self.roles.current_registers, self.program.max_registers) {
            (Some(count), _) => (count, "the role's `REGISTERS`"),
            (None, count) => (count.unwrap_or(u32::MAX), "`max_registers`"),
        };
        if needed <= available {
            return Ok(product);
        }
        let message = format!("this product needs {needed} machine registers, and a work-item has {available}");
        self.fail_with(self.origin.span, message, format!("raise {limit}, or make the product smaller"))
    }
}

impl Sequence<'_> {
    /// Each of four rounds fetches a quarter of the work-item's two rows of A and two columns of B.
    fn multiply_fragments(&mut self, d: Lanes, [a, b, c]: [Operand; 3]) {
        let run = run_length(fragment_element(a.ty().scalar));
        let [a, b] = [a, b].map(|factor| {
            let elements = self.unpacked(factor);
            self.as_terms(elements)
        });
        let (sums, [g, column]) = (self.op(Op::Mov, [c]), self.corner(self.lane, d.scalar));
        let depth = 2 * run;
        let columns = self.temporary(Type::new(d.scalar, 2 * depth));
        self.count_to(4, |it, round| {
            let holder = |it: &mut Self, line: Lanes| it.op(Op::Mad, [line.into(), word(4), round.into()]);
            let (of_rows, of_column) = (holder(it, g), holder(it, column));
            let (rows, of_next) = (it.shuffle(a, of_rows), it.with(Op::Add, of_column, 4));
            for (first, lane) in [(0, of_column), (depth, of_next)] {
                let dest = columns.part(first..first + depth);
                it.emit(Action::Shuffle { dest, value: b.clone(), lane: lane.into() });
            }
            for step in 0..depth {
                // The runs of A are in its two rows in turn.
                let upper = step % run + step / run * 2 * run;
                let a = Operand::from(rows).pick([upper, upper + run].into_iter());
                it.accumulate(sums, a, Operand::from(columns).pick([step, step + depth].into_iter()));
            }
        });
        self.assign(d, sums);
    }
}
