//! Fragments: their layout, and moving them to and from memory.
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
use crate::ir::{Access, Action, Check, Lanes, Operand, WAVE_SIZE};
use crate::syntax::{Expr, Fragment, InstructionUse, Name};
use crate::table::{Kind, Op};
use crate::types::{Scalar, Type};

/// A fragment's index and stride are capped at this. That is far outside any slot, and keeps their sums from wrapping.
const FAR_INDEX: i128 = 1 << 58;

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

pub(super) fn has_modifier(written: &InstructionUse, word: &str) -> bool {
    written.modifiers.iter().any(|name| name.text.eq_ignore_ascii_case(word))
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
    pub fn fragment(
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
        if self.program.slots[access.slot.0].view.is_some_and(|view| view.is_field) {
            return self.fail(slot_span(written), "a fragment cannot be kept in the fields of structs");
        }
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
}

impl Sequence<'_> {
    /// `g` and `2 * t`.
    pub fn corner(&mut self) -> [Lanes; 2] {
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
}
