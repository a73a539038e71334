//! Fragments, and the products of `MMA` and `GROUP_MMA`.
//!
//! A fragment is a vector register in each work-item of a wave. With `g = LANE / 4` and `t = LANE % 4`, a lane holds
//! the element at `g` plus 0 or 8 along one axis, and at `2 * t` plus 0, 1, 8 or 9 along the other. This is the
//! layout of NVIDIA's 16-bit tiles. It serves `f64` too, since A and B may share any order along the sum.

use super::compute::one_of;
use super::expander::{Expander, Outcome};
use super::memory::slot_span;
use super::operands::{Content, Dest, Source};
use super::sequence::Sequence;
use super::values::{Place, Storage, Value};
use crate::emit::Emit;
use crate::ir::{Access, Action, BLOCK, Blocks, Check, Input, Lanes, Native, Operand, RegisterId, Space, WAVE_SIZE};
use crate::syntax::{Expr, Fragment, InstructionUse, Name};
use crate::table::{Kind, Op};
use crate::types::{Scalar, Type};

/// Waves that share a block's 64 rows.
const QUAD: u32 = 4;
/// A block's number and a fragment's index or stride are capped at these. That is far outside any slot, and keeps the
/// sums made of them from wrapping.
const FAR_BLOCK: i128 = 1 << 18;
const FAR_INDEX: i128 = 1 << 58;
/// The machine registers that a product needs beside its fragments.
const SPARE_REGISTERS: usize = 32;

impl Fragment {
    fn lanes(self) -> usize {
        if self == Fragment::A { 8 } else { 4 }
    }

    /// What a lane adds to `g`, and to `2 * t`. For B the first is a column, and for the others a row.
    fn place(self, lane: usize) -> [i64; 2] {
        let bit = |bit: usize| (lane >> bit & 1) as i64;
        match self {
            Fragment::A | Fragment::C => [8 * bit(1), bit(0) + 8 * bit(2)],
            Fragment::B => [0, bit(0) + 8 * bit(1)],
        }
    }
}

fn has_modifier(written: &InstructionUse, word: &str) -> bool {
    written.modifiers.iter().any(|name| name.text.eq_ignore_ascii_case(word))
}

/// The type in which products of `factor` are summed.
fn sum_type(factor: Scalar) -> Scalar {
    if factor == Scalar::F64 { Scalar::F64 } else { Scalar::F32 }
}

impl<'m> Expander<'m, '_> {
    pub fn fragment_type(&mut self, fragment: Fragment, name: Name) -> Outcome<Type> {
        match self.scalar_named(name)? {
            scalar if scalar.is_float() || scalar.is_half() => Ok(Type::new(scalar, fragment.lanes())),
            scalar => self.fail(name.span, format!("a fragment holds floats, not `{scalar}`")),
        }
    }

    /// Which fragment `place` is, if it is a whole one.
    fn layout(&self, place: Place) -> Option<(Fragment, Lanes)> {
        let Storage::Declared(register) = place.storage else { return None };
        let whole = self.program.whole(register);
        Some((*self.fragments.get(&register)?, whole)).filter(|_| *place.picks == *whole.picks)
    }

    /// Lanes of different fragments are different elements, so no instruction may match them up.
    pub fn require_one_layout(&mut self, dest: Dest, sources: &[Source]) -> Outcome<()> {
        let mut known = self.layout(dest.place).map(|(fragment, _)| fragment);
        for source in sources {
            let Content::Place(place) = source.content else { continue };
            let Some((own, _)) = self.layout(place) else { continue };
            match *known.get_or_insert(own) {
                other if other != own => {
                    return self.fail(source.span, format!("a `Frag{own:?}` is not laid out as a `Frag{other:?}` is"));
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// The whole fragment that `expr` names, which is of the `wanted` kind and type where those are given.
    fn fragment(
        &mut self,
        expr: &'m Expr<'m>,
        wanted: Option<Fragment>,
        scalar: Option<Scalar>,
    ) -> Outcome<(Fragment, Lanes)> {
        let found = match self.value(expr)? {
            Value::Place(place) if !place.negated => self.layout(place),
            _ => None,
        };
        let is_wanted = |(own, lanes): &(Fragment, Lanes)| {
            wanted.is_none_or(|it| it == *own) && scalar.is_none_or(|it| it == lanes.scalar)
        };
        found.filter(is_wanted).map_or_else(
            || {
                let (kind, ty) =
                    (wanted.unwrap_or(Fragment::A), scalar.map_or("T".into(), |scalar| scalar.to_string()));
                let what =
                    if wanted.is_some() { format!("a `Frag{kind:?}<{ty}>`") } else { format!("a fragment of `{ty}`") };
                let found =
                    found.map_or(String::new(), |(own, lanes)| format!(", found a `Frag{own:?}<{}>`", lanes.scalar));
                self.fail_with(
                    expr.span,
                    format!("expected {what}{found}"),
                    format!("declare one with `REG name: Frag{kind:?}<{ty}>`"),
                )
            },
            Ok,
        )
    }

    /// `MATRIX_LOAD` and `MATRIX_STORE`, as ordinary accesses: pairs of elements where those lie together.
    pub fn move_fragment(&mut self, written: &'m InstructionUse<'m>) -> Outcome<Action> {
        let is_load = written.row.kind == Kind::MatrixLoad;
        let [register, index, stride] = if is_load { [0, 1, 2] } else { [2, 0, 1] };
        let (access, stride) = (self.access(written, index, is_load, !is_load), self.source(&written.operands[stride]));
        let (access, stride) = (access?, stride?);
        let element = self.program.slots[access.slot.0].element;
        if element.lanes > 1 || !written.row.types.contains(&element.scalar) {
            return self.fail(
                slot_span(written),
                format!("a fragment is kept as {}, not as `{element}`", one_of(written.row.types)),
            );
        }
        let (fragment, lanes) = self.fragment(&written.operands[register], None, Some(element.scalar))?;
        self.require_multiple_of(WAVE_SIZE, "a fragment")?;
        self.require_width(&stride, 1, "a stride has")?;
        let scalar = access
            .index
            .as_ref()
            .map_or(Ok(self.own_type(&stride)?.unwrap_or(Scalar::U32)), |it| Ok(it.ty().scalar))?;
        if !matches!(scalar, Scalar::U32 | Scalar::U64) {
            return self.fail(
                written.operands[index].span,
                format!("a fragment's index and stride are `u32` or `u64`, not `{scalar}`"),
            );
        }
        let stride = self.operand(&stride, scalar, 1)?;
        let is_in_pairs = (fragment == Fragment::B) == has_modifier(written, "transposed");
        let span = written.operands[register].span;
        self.leading_up_to(|it| {
            let mut pieces = it.pieces(fragment, is_in_pairs, access, stride).into_iter().map(|(lane, access)| {
                let part = lanes.part(lane..lane + access.count);
                if is_load {
                    Action::Load { dest: part, access }
                } else {
                    Action::Store { access, value: Operand::Register { lanes: part, negated: false, span } }
                }
            });
            let first = pieces.next().expect("a fragment has lanes");
            pieces.fold(first, |earlier, piece| {
                it.emit(earlier);
                piece
            })
        })
    }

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
        let fragments = [a, b, c].into_iter().chain((d.register != c.register).then_some(d));
        self.require_registers(fragments.map(|fragment| fragment.ty().bytes()).sum())?;
        let sources = [0, 1, 2].map(|at| Operand::Register { lanes: [a, b, c][at], negated: false, span: spans[at] });
        let (fallback, ()) = self.sequence(|it| it.multiply_fragments(d, sources))?;
        Ok(Action::Native { form: Box::new(Native::Mma { d, a, b, c }), fallback })
    }

    pub fn group_mma(&mut self, written: &'m InstructionUse<'m>) -> Outcome<Action> {
        const MODIFIERS: [&str; 2] = ["transposed_a", "transposed_b"];
        if let Some(name) =
            written.modifiers.iter().find(|name| !MODIFIERS.iter().any(|it| it.eq_ignore_ascii_case(name.text)))
        {
            return self.fail(name.span, "`GROUP_MMA` takes `.transposed_a` and `.transposed_b`");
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
        self.require_registers(sums.iter().map(|fragment| fragment.ty().bytes()).sum())?;
        let wave = self.input(Input::Wave, |_| "WAVE".into());
        let (before, quad) = self.sequence(|it| it.with(Op::Div, wave, QUAD.into()))?;
        self.append(before);
        let span = written.operands[0].span;
        let (fallback, ()) = self.sequence(|it| it.multiply_blocks(&sums, span, [&a, &b], factor, [wave, quad]))?;
        Ok(Action::Native { form: Box::new(Native::GroupMma { sums, a, b, quad }), fallback })
    }

    /// A matrix unit cannot work on fragments that have been spilled.
    fn require_registers(&mut self, bytes: usize) -> Outcome<()> {
        let (needed, available) = (bytes / 4 + SPARE_REGISTERS, self.program.register_budget());
        if needed <= available as usize {
            return Ok(());
        }
        let message = format!("this product needs {needed} machine registers, and a work-item has {available}");
        self.fail_with(self.origin.span, message, "raise `max_registers`, or make the group or the product smaller")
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
        let lds = &mut self.program.slots[slot.0];
        if !matches!(lds.space, Space::Lds(_)) || lds.element.lanes > 1 || !lds.element.scalar.is_half() {
            return self.fail(expr.span, "expected LDS of `f16` or `bf16`");
        }
        lds.holds_blocks = true;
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
    /// `g` and `2 * t`.
    fn corner(&mut self) -> [Lanes; 2] {
        let (g, t) = (self.with(Op::Shr, self.lane, 2), self.with(Op::And, self.lane, 3));
        [g, self.with(Op::Shl, t, 1)]
    }

    fn widened(&mut self, index: Operand) -> Operand {
        match index {
            Operand::Constant(_, bits) => Operand::splat(Scalar::U64.into(), FAR_INDEX.min(bits[0].into())),
            _ if index.ty().scalar == Scalar::U64 => self.with(Op::Min, index, FAR_INDEX).into(),
            _ => self.retype(Op::Cvt, Scalar::U64, index),
        }
    }

    /// The first lane and the access of each piece of a fragment that starts where `whole` does.
    fn pieces(
        &mut self,
        fragment: Fragment,
        is_in_pairs: bool,
        whole: Access,
        stride: Operand,
    ) -> Vec<(usize, Access)> {
        let (ty, stride) = (Type::from(Scalar::U64), self.widened(stride));
        let index = whole.index.clone().map_or(Operand::splat(ty, 0), |index| self.widened(index));
        let order = |[major, minor]: [i64; 2]| if is_in_pairs { [major, minor] } else { [minor, major] };
        let mut corner = self.corner().map(|lane| self.retype(Op::Cvt, ty.scalar, lane));
        corner.rotate_left(usize::from(!is_in_pairs));
        let [line, along] = corner;
        let start = self.op(Op::Add, [index, along]);
        let first = self.op(Op::Mad, [line, stride.clone(), start.into()]);
        let count = if is_in_pairs { 2 } else { 1 };
        let piece = |lane| {
            let [lines, along] = order(fragment.place(lane));
            let (index, offset) = match &stride {
                _ if lines == 0 => (first, along),
                // A constant part costs no instruction.
                Operand::Constant(_, bits) if bits[0] < 1 << 32 => (first, lines * bits[0] as i64 + along),
                _ => (self.op(Op::Mad, [Operand::splat(ty, lines.into()), stride.clone(), first.into()]), along),
            };
            let alignment = if whole.aligned && is_in_pairs { whole.bounds } else { Check::Proved };
            (
                lane,
                self.another(Access {
                    index: Some(index.into()),
                    offset: whole.offset + offset,
                    count,
                    alignment,
                    ..whole.clone()
                }),
            )
        };
        (0..fragment.lanes()).step_by(count).map(piece).collect()
    }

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
