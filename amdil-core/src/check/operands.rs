//! Sources and destinations: their widths, their types, and the errors when those disagree.

use super::expander::{Expander, Outcome, Reported};
use super::numbered::Held;
use super::values::{Place, Storage, Value};
use crate::constant::{Constant, Number};
use crate::diagnostic::{Diagnostic, counted};
use crate::emit::Emit;
use crate::ir::{Input, Lanes, Operand, Role};
use crate::source::Span;
use crate::syntax::{Expr, ExprKind};
use crate::table::{Op, can_retype};
use crate::types::{LANE_LETTERS, Scalar, VECTOR_WIDTHS, lane_letter};

/// A source whose constants have not been given a type yet.
pub(super) struct Source {
    pub content: Content,
    pub span: Span,
}

pub(super) enum Content {
    Place(Place),
    Constants(Vec<Constant>),
}

/// Lanes that may be written.
#[derive(Clone, Copy)]
pub(super) struct Dest {
    pub place: Place,
    pub span: Span,
    /// The type of a declared register. An `R` register takes any.
    pub scalar: Option<Scalar>,
}

impl Dest {
    pub fn width(&self) -> usize {
        self.place.picks.len()
    }
}

impl Source {
    pub fn width(&self) -> usize {
        match &self.content {
            Content::Place(place) => place.picks.len(),
            Content::Constants(constants) => constants.len(),
        }
    }

    pub fn constants(&self) -> &[Constant] {
        match &self.content {
            Content::Place(_) => &[],
            Content::Constants(constants) => constants,
        }
    }
}

impl<'m> Expander<'m, '_> {
    pub fn source(&mut self, expr: &'m Expr<'m>) -> Outcome<Source> {
        let content = match self.value(expr)? {
            Value::Place(place) => Content::Place(place),
            Value::Constant(constant) => Content::Constants(vec![constant]),
            Value::Vector(lanes) if lanes.len() != 3 && !VECTOR_WIDTHS.contains(&lanes.len()) => {
                return self.fail(expr.span, format!("a vector has 2, 4, 8 or 16 lanes, not {}", lanes.len()));
            }
            Value::Vector(lanes) => Content::Constants(lanes.to_vec()),
            other => return self.mismatch(expr.span, "a register or a constant", &other),
        };
        Ok(Source { content, span: expr.span })
    }

    /// Every one of `exprs`, so that each reports its own error.
    pub fn sources(&mut self, exprs: impl IntoIterator<Item = &'m Expr<'m>>) -> Outcome<Vec<Source>> {
        exprs.into_iter().map(|expr| self.source(expr)).collect::<Vec<_>>().into_iter().collect()
    }

    pub fn dest(&mut self, expr: &'m Expr<'m>) -> Outcome<Dest> {
        let span = expr.span;
        let place = match self.value(expr)? {
            Value::Place(place) => place,
            other => return self.mismatch(span, "a register to write", &other),
        };
        if place.negated {
            return self.fail(span, "only a source can be negated");
        }
        if (1..place.picks.len()).any(|at| place.picks[..at].contains(&place.picks[at])) {
            return self.fail(span, "a destination names each lane at most once");
        }
        let Storage::Declared(register) = place.storage else { return Ok(Dest { place, span, scalar: None }) };
        let register = &self.program.registers[register.0];
        let what = match register.role {
            Role::Variable | Role::SharesWith(_) => return Ok(Dest { place, span, scalar: Some(register.ty.scalar) }),
            Role::Counter => "the counter of a `FOR`",
            Role::Input(Input::Value(_) | Input::Field(..)) => "a parameter",
            Role::Input(_) => "set by the launch",
        };
        let message = format!("`{}` is read-only: it is {what}", register.name);
        self.fail_with(span, message, "copy it to a register with `MOV`, and change the copy")
    }

    /// The same for a result that may be dropped with `_`.
    pub fn optional_dest(&mut self, expr: &'m Expr<'m>) -> Outcome<Option<Dest>> {
        let is_dropped =
            matches!(expr.kind, ExprKind::Name(name) if matches!(self.lookup(name, expr.span), Some(Value::Discard)));
        (!is_dropped).then(|| self.dest(expr)).transpose()
    }

    /// Fails unless `dest` is one lane, which is all that `what` writes.
    pub fn require_one_lane(&mut self, dest: Dest, what: &str) -> Outcome<()> {
        if dest.width() == 1 {
            return Ok(());
        }
        let text = self.source.spelling(dest.span);
        let message = format!("{what} writes one lane, but `{text}` has {}", dest.width());
        self.fail_with(dest.span, message, format!("pick one lane with `{text}.x`"))
    }

    /// Records that the current statement writes a `scalar` to `dest`.
    pub fn write(&mut self, dest: Dest, scalar: Scalar) -> Outcome<Lanes> {
        let picks = dest.place.picks;
        match (dest.place.storage, dest.scalar) {
            (Storage::Numbered(entry), _) => {
                self.numbered.hold(entry, &picks, Held::Value(scalar, self.origin.span));
                Ok(self.numbered.lanes(&mut self.program, entry, scalar, picks))
            }
            (Storage::Declared(_), Some(declared)) if declared != scalar => {
                let name = self.source.spelling(dest.span);
                let error =
                    Diagnostic::new(dest.span, format!("`{name}` is `{declared}`, but the result is `{scalar}`"));
                Err(self.report(with_conversion(error, scalar, declared, picks.len())))
            }
            (Storage::Declared(register), _) => Ok(Lanes { register, scalar, picks }),
        }
    }

    fn read(&mut self, place: Place, span: Span) -> Outcome<Lanes> {
        let entry = match place.storage {
            Storage::Declared(register) => return Ok(Lanes { picks: place.picks, ..self.program.whole(register) }),
            Storage::Numbered(entry) => entry,
        };
        let lane_name = |this: &Self, lane: u8| format!("{}.{}", this.numbered.name(entry), lane_letter(lane.into()));
        let mut first = None;
        for &lane in place.picks.iter() {
            let error = match (self.numbered.held(entry, lane), first) {
                (Held::Spoiled, _) => return Err(Reported),
                (Held::Nothing, _) => {
                    let error =
                        Diagnostic::new(span, format!("`{}` is read before it is written", lane_name(self, lane)));
                    match first {
                        Some((written, _)) => {
                            error.help(format!("if one lane is meant, write `{}`", lane_name(self, written)))
                        }
                        None if self.origin.call.is_some() => {
                            error.help("a `DEF` has its own `R` registers; pass the caller's as an argument")
                        }
                        None => error,
                    }
                }
                (Held::Value(scalar, at), Some((other, wanted))) if scalar != wanted => {
                    let (name, other) = (lane_name(self, lane), lane_name(self, other));
                    Diagnostic::new(
                        span,
                        format!("an operand has one type, but `{other}` is `{wanted}` and `{name}` is `{scalar}`"),
                    )
                    .cause(at, format!("`{name}` becomes `{scalar}` here"))
                }
                (Held::Value(scalar, _), _) => {
                    first = first.or(Some((lane, scalar)));
                    continue;
                }
            };
            self.numbered.hold(entry, &place.picks, Held::Spoiled);
            return Err(self.report(error));
        }
        let (_, scalar) = first.ok_or(Reported)?;
        Ok(self.numbered.lanes(&mut self.program, entry, scalar, place.picks))
    }

    /// The type that `source` has of itself, if any.
    pub fn own_type(&mut self, source: &Source) -> Outcome<Option<Scalar>> {
        Ok(match &source.content {
            Content::Place(place) => Some(self.read(*place, source.span)?.scalar),
            Content::Constants(constants) => constants.iter().find_map(|constant| constant.ty).map(Scalar::lane),
        })
    }

    /// The type that `sources` share: that of the first with a type, else `hint`, else the default for constants.
    pub fn common_type(&mut self, sources: &[Source], hint: Option<Scalar>) -> Outcome<Scalar> {
        let types: Vec<_> = sources.iter().map(|source| self.own_type(source)).collect();
        let types: Vec<_> = types.into_iter().collect::<Outcome<Vec<_>>>()?.into_iter().flatten().collect();
        let any_float =
            || sources.iter().flat_map(Source::constants).any(|constant| matches!(constant.number, Number::Float(..)));
        let declared = hint.filter(|hint| types.is_empty() || types.contains(hint));
        Ok(declared.or(types.first().copied()).unwrap_or_else(|| if any_float() { Scalar::F32 } else { Scalar::U32 }))
    }

    /// Checks that `source` has `width` lanes or one. `owner` is what asks for that many.
    pub fn require_width(&mut self, source: &Source, width: usize, owner: &str) -> Outcome<()> {
        if source.width() == width || source.width() == 1 {
            return Ok(());
        }
        let text = self.source.spelling(source.span);
        let message = format!("`{text}` has {}, but {owner} {width}", counted(source.width(), "lane"));
        if width < source.width() && width <= 4 {
            return self.fail_with(
                source.span,
                message,
                format!("pick lanes, as in `{text}.{}`", &LANE_LETTERS[..width]),
            );
        }
        self.fail_with(source.span, message, "a source has that many lanes, or one to broadcast")
    }

    /// `source` as `width` lanes of `scalar`. It has that many lanes, or one.
    pub fn operand(&mut self, source: &Source, scalar: Scalar, width: usize) -> Outcome<Operand> {
        let span = source.span;
        let operand = match &source.content {
            Content::Constants(constants) => {
                let bits = constants.iter().map(|&constant| self.constant_bits(constant, scalar, span));
                Operand::Constant(scalar, bits.collect::<Outcome<_>>()?)
            }
            Content::Place(place) => {
                let lanes = self.read(*place, span)?;
                if lanes.scalar != scalar {
                    let error = self.wrong_type(source, &format!("`{scalar}`"), lanes.scalar);
                    return Err(self.report(with_conversion(error, lanes.scalar, scalar, source.width())));
                }
                if place.negated && scalar.is_half() {
                    // Most targets keep these as bits, and could not negate one as they read it.
                    let negated = self.op(Op::Neg, [Operand::Register { lanes, negated: false, span }]);
                    return Ok(Operand::from(negated).pick((0..width).map(|lane| lane % source.width())));
                }
                if place.negated && !(scalar.is_integer() || scalar.is_float()) {
                    return self.fail(span, format!("a `{scalar}` cannot be negated"));
                }
                Operand::Register { lanes, negated: place.negated, span }
            }
        };
        Ok(if source.width() == width { operand } else { operand.pick(std::iter::repeat_n(0, width)) })
    }

    fn constant_bits(&mut self, constant: Constant, scalar: Scalar, span: Span) -> Outcome<u64> {
        constant.bits(scalar).or_else(|message| match constant.number {
            Number::Integer(value @ ..0) if constant.ty.is_none() && scalar.is_integer() && !scalar.is_signed() => {
                let signed = if i32::try_from(value).is_ok() { Scalar::I32 } else { Scalar::I64 };
                let mut help = format!("for signed arithmetic every operand must be signed, as `{value}{signed}` is");
                if !value <= scalar.range().1 {
                    help = format!("write `!{}{scalar}` for its bits; {help}", !value);
                }
                self.fail_with(span, message, help)
            }
            _ => self.fail(span, message),
        })
    }

    /// The error for a `source` of type `found`, which shows where an `R` register got that type.
    pub fn wrong_type(&self, source: &Source, wanted: &str, found: Scalar) -> Diagnostic {
        let text = self.source.spelling(source.span);
        let error = Diagnostic::new(source.span, format!("expected {wanted}, but `{text}` is `{found}`"));
        match source.content {
            Content::Place(Place { storage: Storage::Numbered(entry), picks, .. }) => {
                match self.numbered.held(entry, picks[0]) {
                    Held::Value(_, at) => error.cause(at, format!("it becomes `{found}` here")),
                    _ => error,
                }
            }
            _ => error,
        }
    }
}

pub(super) fn with_conversion(error: Diagnostic, from: Scalar, to: Scalar, width: usize) -> Diagnostic {
    let prefix = if width > 1 { "VEC" } else { "" };
    match to {
        _ if can_retype(Op::Cvt, from, to) => {
            error.help(format!("nothing converts silently; use `{prefix}CVT.{to} d, a`"))
        }
        Scalar::Bool if !from.is_quarter() => error.help(format!("compare it, as in `{prefix}NE d, a, 0`")),
        _ => error,
    }
}
