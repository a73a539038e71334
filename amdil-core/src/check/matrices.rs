//! The products of `MMA` and `GROUP_MMA`, each with the plain instructions that do the same.

use super::compute::one_of;
use super::expander::{Expander, Outcome};
use super::fragments::has_modifier;
use super::sequence::Sequence;
use super::values::Value;
use crate::emit::Emit;
use crate::ir::{Access, Action, BLOCK, Blocks, Check, Input, Lanes, Native, Operand, RegisterId, Slot, WAVE_SIZE};
use crate::syntax::{Expr, Fragment, InstructionUse};
use crate::table::Op;
use crate::types::{Scalar, Type};

/// Waves that share a block's 64 rows.
const QUAD: u32 = 4;
/// A block's number is capped at this. That is far outside any LDS, and keeps its start from wrapping.
const FAR_BLOCK: i128 = 1 << 18;

/// The type in which products of `factor` are summed.
fn sum_type(factor: Scalar) -> Scalar {
    if factor == Scalar::F64 { Scalar::F64 } else { Scalar::F32 }
}

impl<'m> Expander<'m, '_> {
    pub fn mma(&mut self, written: &'m InstructionUse<'m>) -> Outcome<Action> {
        self.no_modifiers(written, 0)?;
        let [d, a, b, c] = [0, 1, 2, 3].map(|at| &written.operands[at]);
        let spans = [a, b, c].map(|operand| operand.span);
        let (_, a) = self.fragment(a, Some(Fragment::A), None)?;
        if !written.row.types.contains(&a.scalar) {
            return self.fail(spans[0], format!("`MMA` multiplies {}, not `{}`", one_of(written.row.types), a.scalar));
        }
        let sum = Some(sum_type(a.scalar));
        let (b, c, d) = (
            self.fragment(b, Some(Fragment::B), Some(a.scalar)),
            self.fragment(c, Some(Fragment::C), sum),
            self.fragment(d, Some(Fragment::C), sum),
        );
        let (b, c, d) = (b?.1, c?.1, d?.1);
        self.require_multiple_of(WAVE_SIZE, "`MMA`")?;
        let form = Box::new(Native::Mma { d, a, b, c });
        self.require_registers(&form)?;
        let sources = [0, 1, 2].map(|at| Operand::Register { lanes: [a, b, c][at], negated: false, span: spans[at] });
        let (fallback, ()) = self.sequence(|it| it.multiply_fragments(d, sources))?;
        Ok(Action::Native { form, fallback })
    }

    /// Emits a product's start and what runs meanwhile, and returns its end.
    pub fn group_mma(&mut self, written: &'m InstructionUse<'m>) -> Outcome<Action> {
        let sums = self.start_group_mma(written);
        let outer = self.busy_sums.replace(sums.as_ref().map_or(Vec::new(), Vec::clone));
        let meanwhile = self.without_exit(&written.meanwhile, "`MEANWHILE`");
        self.busy_sums = outer;
        self.append(meanwhile);
        sums.map(|_| Action::Native { form: Box::new(Native::GroupMmaEnd), fallback: Vec::new() })
    }

    /// Returns the registers of its sums.
    fn start_group_mma(&mut self, written: &'m InstructionUse<'m>) -> Outcome<Vec<RegisterId>> {
        const MODIFIERS: [&str; 2] = ["transposed_a", "transposed_b"];
        if let Some(name) =
            written.modifiers.iter().find(|name| !MODIFIERS.iter().any(|it| it.eq_ignore_ascii_case(name.text)))
        {
            return self.fail(name.span, "`GROUP_MMA` takes `.transposed_a` and `.transposed_b`");
        }
        if self.busy_sums.is_some() {
            return self.fail(written.mnemonic.span, "a `GROUP_MMA` cannot start in the `MEANWHILE` of another");
        }
        let [transposed_a, transposed_b] = MODIFIERS.map(|word| has_modifier(written, word));
        let (sums, a, b) = (
            self.sums(&written.operands[0]),
            self.blocks(written, 1, !transposed_a),
            self.blocks(written, 3, transposed_b),
        );
        let (sums, a, b) = (sums?, a?, b?);
        let [factor, other] = [&a, &b].map(|blocks| self.program.slots[blocks.slot.0].element.scalar);
        if factor != other {
            return self.fail(written.operands[3].span, format!("expected LDS of `{factor}`, found one of `{other}`"));
        }
        self.require_multiple_of(QUAD * WAVE_SIZE, "`GROUP_MMA`")?;
        let wave = self.input(Input::Wave, |_| "WAVE".into());
        let (before, quad) = self.sequence(|it| it.with(Op::Div, wave, QUAD.into()))?;
        self.append(before);
        let span = written.operands[0].span;
        let (fallback, ()) = self.sequence(|it| it.multiply_blocks(&sums, span, [&a, &b], factor, [wave, quad]))?;
        let registers = sums.iter().map(|fragment| fragment.register).collect();
        let form = Box::new(Native::GroupMma { sums, a, b, quad });
        self.require_registers(&form)?;
        self.emit(Action::Native { form, fallback });
        Ok(registers)
    }

    /// Refuses a product that the kernel's own `#[max_registers]` leaves no room for.
    fn require_registers(&mut self, product: &Native) -> Outcome<()> {
        let Some(available) = self.program.max_registers else { return Ok(()) };
        let needed = product.registers_needed();
        if needed <= available {
            return Ok(());
        }
        let message = format!("this product needs {needed} machine registers, and a work-item has {available}");
        self.fail_with(self.origin.span, message, "raise `max_registers`, or make the product smaller")
    }

    fn sums(&mut self, expr: &'m Expr<'m>) -> Outcome<Vec<Lanes>> {
        if let Value::Array(first, lengths) = self.value(expr)?
            && let [count @ (8 | 16 | 24 | 32)] = lengths[..]
            && self.fragments.get(&first) == Some(&Fragment::C)
            && self.program.whole(first).scalar == Scalar::F32
        {
            return Ok((0..count).map(|at| self.program.whole(RegisterId(first.0 + at))).collect());
        }
        self.fail(expr.span, "expected an array of 8, 16, 24 or 32 `FragC<f32>`")
    }

    /// The operands at `position` and after it: LDS, and the number of a block there.
    fn blocks(
        &mut self,
        written: &'m InstructionUse<'m>,
        position: usize,
        has_rows_along_sum: bool,
    ) -> Outcome<Blocks> {
        let (expr, number) = (&written.operands[position], &written.operands[position + 1]);
        let (slot, index) = (self.slot(expr, true, false), self.index(number));
        let (slot, (lane, offset)) = (slot?, index?);
        let lds = &self.program.slots[slot.0];
        if lds.view.is_some_and(|view| view.is_field || !view.offset.is_multiple_of(Slot::BLOCK_ALIGNMENT)) {
            return self.fail(expr.span, format!("blocks must start at a multiple of {} bytes", Slot::BLOCK_ALIGNMENT));
        }
        if !lds.is_lds() || lds.element.lanes > 1 || !lds.element.scalar.is_half() {
            return self.fail(expr.span, "expected LDS of `f16` or `bf16`");
        }
        let owner = self.program.owner(slot);
        self.program.slots[owner.0].holds_blocks = true;
        let lane = lane.unwrap_or(Operand::splat(Scalar::U32.into(), 0));
        if lane.ty().scalar != Scalar::U32 || u32::try_from(offset).is_err() {
            return self.fail(number.span, "a block's number is a `u32`, or that plus a constant");
        }
        let (before, start) = self.sequence(|it| {
            let lane = it.with(Op::Min, lane, FAR_BLOCK);
            let block = it.with(Op::Add, lane, FAR_BLOCK.min(offset.into()));
            it.with(Op::Mul, block, (BLOCK * BLOCK).into())
        })?;
        self.append(before);
        Ok(Blocks { slot, start, has_rows_along_sum })
    }
}

impl Sequence<'_> {
    /// Adds to `sums` the products of two rows' elements `a` with two columns' elements `b`.
    fn accumulate(&mut self, dest: Lanes, sums: Operand, a: Operand, b: Operand) {
        // A product of 16-bit floats is exact in `f32`, so it need not be fused.
        let op = if dest.scalar == Scalar::F64 { Op::Fma } else { Op::Mad };
        self.compute(op, dest, vec![a.pick([0, 0, 1, 1].into_iter()), b.pick([0, 1, 0, 1].into_iter()), sums]);
    }

    /// Each of four rounds fetches a quarter of the work-item's two rows of A and two columns of B.
    fn multiply_fragments(&mut self, d: Lanes, [a, b, c]: [Operand; 3]) {
        let [a, b] = [a, b].map(|factor| self.retype(Op::Cvt, d.scalar, factor));
        let (sums, [g, column]) = (self.op(Op::Mov, [c]), self.corner());
        let columns = self.temporary(Type::new(d.scalar, 8));
        self.count(4, |it, round| {
            let holder =
                |it: &mut Self, line: Lanes| it.op(Op::Mad, [line.into(), Operand::splat(line.ty(), 4), round.into()]);
            let (of_rows, of_column) = (holder(it, g), holder(it, column));
            let (rows, of_next) = (it.shuffle(a, of_rows), it.with(Op::Add, of_column, 4));
            for (first, lane) in [(0, of_column), (4, of_next)] {
                it.emit(Action::Shuffle { dest: columns.part(first..first + 4), value: b.clone(), lane: lane.into() });
            }
            for step in 0..4 {
                let row = step % 2 + step / 2 * 4;
                let (a, b) = (
                    Operand::from(rows).pick([row, row + 2].into_iter()),
                    Operand::from(columns).pick([step, step + 4].into_iter()),
                );
                it.accumulate(sums, sums.into(), a, b);
            }
        });
        self.assign(d, sums);
    }

    /// Two elements of `blocks` as `f32`s: those at `k` along the sum and at each of `lines` across it.
    fn two_elements(&mut self, blocks: &Blocks, start: Lanes, factor: Scalar, lines: Lanes, k: Lanes) -> Operand {
        let (both, pair) =
            (|lane: Lanes| Operand::from(lane).pick([0, 0].into_iter()), self.temporary(Type::new(factor, 2)));
        let [row, column] = if blocks.has_rows_along_sum { [lines.into(), both(k)] } else { [both(k), lines.into()] };
        let twist = self.with(Op::And, row.clone(), 7);
        let twist = self.with(Op::Shl, twist, 3);
        let column = self.op(Op::Xor, [column, twist.into()]);
        let within = self.op(Op::Mad, [row, Operand::splat(column.ty(), BLOCK.into()), column.into()]);
        let indexes = self.op(Op::Add, [within.into(), both(start)]);
        for lane in 0..2 {
            let access = Access {
                index: Some(indexes.lane(lane).into()),
                bounds: Check::Needed,
                ..Access::fixed(blocks.slot, 0, 1)
            };
            let access = self.another(access);
            self.emit(Action::Load { dest: pair.lane(lane), access });
        }
        self.retype(Op::Cvt, Scalar::F32, pair)
    }

    fn multiply_blocks(
        &mut self,
        sums: &[Lanes],
        span: crate::source::Span,
        [a, b]: [&Blocks; 2],
        factor: Scalar,
        [wave, quad]: [Lanes; 2],
    ) {
        let ([g, column], word) = (self.corner(), |value: u32| Operand::splat(Scalar::U32.into(), value.into()));
        let plus = |it: &mut Self, lane: Lanes, amounts: [usize; 2]| {
            it.op(
                Op::Add,
                [
                    Operand::from(lane).pick([0, 0].into_iter()),
                    Operand::Constant(Scalar::U32, amounts.map(|it| it as u64).into()),
                ],
            )
        };
        let in_quad = self.with(Op::Rem, wave, QUAD.into());
        let row = self.op(Op::Mad, [in_quad.into(), word(BLOCK / QUAD), g.into()]);
        let (rows, own_block) =
            (plus(self, row, [0, 8]), self.op(Op::Mad, [quad.into(), word(BLOCK * BLOCK), a.start.into()]));
        self.count(BLOCK, |it, k| {
            let from_a = it.two_elements(a, own_block, factor, rows, k);
            for (number, &sum) in sums.iter().enumerate() {
                let columns = plus(it, column, [number % 8 * 8, number % 8 * 8 + 1]);
                let block = it.with(Op::Add, b.start, (number / 8) as i128 * i128::from(BLOCK * BLOCK));
                let from_b = it.two_elements(b, block, factor, columns, k);
                it.accumulate(sum, Operand::Register { lanes: sum, negated: false, span }, from_a.clone(), from_b);
            }
        });
    }
}
