//! Fragments as types and as operands. `ir/fragments.rs` has their layout.

use super::expander::{Expander, Outcome};
use super::operands::{Content, Dest, Source};
use super::values::{Place, Storage, Value};
use crate::emit::Emit;
use crate::ir::{Action, Fragment, Lanes, Operand, RegisterId};
use crate::syntax::{Expr, InstructionUse, Name};
use crate::table::Op;
use crate::types::{Scalar, Type};

pub(super) fn has_modifier(written: &InstructionUse, word: &str) -> bool {
    written.modifiers.iter().any(|name| name.text.eq_ignore_ascii_case(word))
}

impl<'m> Expander<'m, '_> {
    pub fn fragment_type(&mut self, fragment: Fragment, name: Name) -> Outcome<Type> {
        let scalar = self.scalar_named(name)?;
        let (is_allowed, others) = match fragment {
            Fragment::B16 if !scalar.is_half() => return self.fail(name.span, "a `FragB16` holds `f16` or `bf16`"),
            Fragment::C16 if scalar != Scalar::F32 => return self.fail(name.span, "a `FragC16` holds `f32`"),
            Fragment::C => (scalar == Scalar::I32, "`i32`"),
            _ => (scalar.bytes() == 1 && scalar != Scalar::Bool, "8-bit numbers"),
        };
        if is_allowed || scalar.is_float() || scalar.is_half() {
            return Ok(fragment.register(scalar));
        }
        self.fail(
            name.span,
            format!("a `Frag{fragment:?}` holds floats of 16 bits or more, or {others}, not `{scalar}`"),
        )
    }

    /// Which fragment `place` is, if it is a whole one.
    fn layout(&self, place: Place) -> Option<(Fragment, Lanes)> {
        let Storage::Declared(register) = place.storage else { return None };
        let whole = self.program.whole(register);
        Some((*self.fragments.get(&register)?, whole)).filter(|_| *place.picks == *whole.picks)
    }

    /// Which fragment `expr` names, if it names a whole one.
    pub fn fragment_kind(&mut self, expr: &'m Expr<'m>) -> Outcome<Option<Fragment>> {
        let Value::Place(place) = self.value(expr)? else { return Ok(None) };
        Ok(self.layout(place).map(|(fragment, _)| fragment))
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
            wanted.is_none_or(|it| it == *own) && scalar.is_none_or(|it| it == own.element(lanes.scalar))
        };
        found.filter(is_wanted).map_or_else(
            || {
                let (kind, ty) =
                    (wanted.unwrap_or(Fragment::A), scalar.map_or("T".into(), |scalar| scalar.to_string()));
                let what =
                    if wanted.is_some() { format!("a `Frag{kind:?}<{ty}>`") } else { format!("a fragment of `{ty}`") };
                let found = found.map_or(String::new(), |(own, lanes)| {
                    format!(", found a `Frag{own:?}<{}>`", own.element(lanes.scalar))
                });
                self.fail_with(
                    expr.span,
                    format!("expected {what}{found}"),
                    format!("declare one with `REG name: Frag{kind:?}<{ty}>`"),
                )
            },
            Ok,
        )
    }

    /// The fragments of the `wanted` kind in `value`, if it is an array of those with one dimension.
    pub fn fragments_in(&self, value: &Value, wanted: Fragment) -> Option<Vec<Lanes>> {
        let Value::Array(first, lengths) = value else { return None };
        let &[count] = &lengths[..] else { return None };
        let all = (first.0..first.0 + count).map(|register| self.program.whole(RegisterId(register)));
        (self.fragments.get(first) == Some(&wanted)).then(|| all.collect())
    }

    /// `MATRIX_CVT`. The first half of an A is laid out as a C is, and so is the second.
    pub fn convert_sums(&mut self, written: &'m InstructionUse<'m>) -> Outcome<Action> {
        self.no_modifiers(written, 0)?;
        let (_, dest) = self.fragment(&written.operands[0], Some(Fragment::A), None)?;
        if !dest.scalar.is_half() {
            return self.fail(written.operands[0].span, "expected a `FragA` of `f16` or `bf16`");
        }
        let [left, right] = [1, 2].map(|position| {
            let expr = &written.operands[position];
            let (_, lanes) = self.fragment(expr, Some(Fragment::C), Some(Scalar::F32))?;
            Ok(Operand::Register { lanes, negated: false, span: expr.span })
        });
        self.compute(Op::Cvt, dest.part(0..4), vec![left?]);
        Ok(Action::Compute { op: Op::Cvt, dest: dest.part(4..8), sources: vec![right?] })
    }
}
