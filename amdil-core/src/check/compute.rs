//! Instructions on registers, typed by their row of the table.

use super::expander::{Expander, Outcome};
use super::operands::{Dest, Source, with_conversion};
use crate::constant::Constant;
use crate::diagnostic::Diagnostic;
use crate::diagnostic::counted;
use crate::ir::{Action, Operand, Pipeline, TEAM_SIZE, WAVE_SIZE};
use crate::print::Format;
use crate::source::Span;
use crate::syntax::{Expr, InstructionUse};
use crate::table::{CarryOp, Form, Instruction, Kind, Op, can_retype};
use crate::types::Scalar;

impl<'m> Expander<'m, '_> {
    pub fn instruction(&mut self, written: &'m InstructionUse<'m>) {
        if self.try_instruction(written).is_err() {
            let results = written.row.operands.iter().take_while(|name| ["d", "old", "out"].contains(name)).count();
            written.operands[..results].iter().for_each(|dest| self.spoil_tokens(dest.span));
        }
    }

    fn try_instruction(&mut self, written: &'m InstructionUse<'m>) -> Outcome<()> {
        let kind = written.row.kind;
        if matches!(kind, Kind::Load | Kind::Store)
            && let Some(records) = self.records_in(written)?
        {
            return self.move_records(written, records);
        }
        if kind == Kind::Compute(Op::Mov) && self.has_structs && self.copy_struct(written)? {
            return Ok(());
        }
        let plain = |this: &mut Self, action| this.no_modifiers(written, 0).map(|()| action);
        let action = match kind {
            Kind::Compute(op) => self.computation(op, written),
            Kind::Carry(op) => self.carry(op, written),
            Kind::Load => self.load(written),
            Kind::Store => self.store(written),
            Kind::Prefetch => self.prefetch(written),
            Kind::Atomic(op) => self.atomic(op, written),
            Kind::Barrier => plain(self, Action::Barrier),
            Kind::Uniform => self.uniform(written),
            Kind::Wave(op) => self.wave(op, written),
            Kind::WaveBarrier => self
                .require_multiple_of(WAVE_SIZE, "a wave instruction")
                .and_then(|()| plain(self, Action::WaveBarrier)),
            Kind::Fence => plain(self, Action::Fence),
            Kind::GridBarrier if !self.program.is_resident => {
                let help = "mark the kernel `#[resident]`";
                self.fail_with(
                    written.mnemonic.span,
                    "only groups that are running together can wait for one another",
                    help,
                )
            }
            Kind::GridBarrier => plain(self, Action::GridBarrier),
            Kind::Copy => self.copy(written),
            Kind::Commit => plain(self, Action::Commit),
            Kind::Wait => self.wait(written),
            Kind::MatrixLoad | Kind::MatrixStore => self.move_fragment(written),
            Kind::Mma => self.mma(written),
            Kind::GroupMma => self.group_mma(written),
            Kind::MatrixConvert => self.convert_sums(written),
            Kind::TeamMma => self.team_mma(written),
            Kind::TeamWait => self.team_wait(written),
            Kind::TeamBarrier => self
                .require_multiple_of(TEAM_SIZE, "`TEAM_BARRIER`")
                .and_then(|()| plain(self, Pipeline::TeamBarrier.into())),
            Kind::Arrive => self.arrive(written),
            Kind::Await => self.await_gate(written),
            Kind::TileLoad => self.tile_load(written),
            Kind::TileStore => self.tile_store(written),
            Kind::TileWait => self.tile_wait(written),
        };
        action.map(|action| self.emit(action))
    }

    pub fn no_modifiers(&mut self, written: &InstructionUse, allowed: usize) -> Outcome<()> {
        let Some(extra) = written.modifiers.get(allowed) else { return Ok(()) };
        let message = format!("`{}` has no modifier `.{}`", written.mnemonic.text, extra.text);
        let error = Diagnostic::new(extra.span, message);
        let is_type = Scalar::named(extra.text).is_some()
            || extra.text.starts_with(['s', 'b']) && extra.text[1..].parse::<u8>().is_ok();
        let error = match crate::hints::for_modifier(written.row.mnemonic, extra.text) {
            Some(answer) => error.help(answer),
            None if is_type => {
                error.help(format!("write `{}`; types come from the operands", written.row.usage(written.is_vector)))
            }
            None => error,
        };
        Err(self.report(error))
    }

    /// For each of the `known` modifiers, whether it is there. Any other is an error.
    pub fn flags<const N: usize>(&mut self, written: &InstructionUse, known: [&str; N]) -> Outcome<[bool; N]> {
        let is_known = |name: &str| known.iter().any(|word| word.eq_ignore_ascii_case(name));
        if let Some(other) = written.modifiers.iter().find(|name| !is_known(name.text)) {
            let message = format!("`{}` has no modifier `.{}`", written.mnemonic.text, other.text);
            return self.fail_with(other.span, message, format!("it takes `.{}`", known.join("`, `.")));
        }
        Ok(known.map(|word| super::fragments::has_modifier(written, word)))
    }

    /// The constant that is the only operand of a wait, which may leave at most `most` of `what` unfinished.
    pub fn left_by_wait(&mut self, written: &'m InstructionUse<'m>, most: u32, what: &str) -> Outcome<u32> {
        self.no_modifiers(written, 0)?;
        match u32::try_from(self.integer(&written.operands[0])?) {
            Ok(left) if left <= most => Ok(left),
            _ => self.fail(written.operands[0].span, format!("a wait leaves from 0 to {most} {what}")),
        }
    }

    fn computation(&mut self, op: Op, written: &'m InstructionUse<'m>) -> Outcome<Action> {
        let target = self.target_type(written);
        let (dest, sources) = (self.dest(&written.operands[0]), self.sources(&written.operands[1..]));
        let (target, dest, sources) = (target?, dest?, sources?);
        if let (Op::Bitcast, Some(to)) = (op, target)
            && let Some(action) = self.regrouping(written, dest, &sources[0], to)?
        {
            return Ok(action);
        }
        let width = self.width_of(written, dest, &sources)?;
        self.require_one_layout(dest, &sources)?;
        let (mut operands, result) = match (op.form(), target) {
            (_, Some(to)) => (vec![self.retyped(op, &sources[0], to, width)?], to),
            (Form::Compare, _) => (self.alike(written.row, &sources, None, width)?, Scalar::Bool),
            (form, None) => {
                let alike = match form {
                    Form::Select => &sources[1..],
                    Form::Shift => &sources[..1],
                    Form::Packed => &sources[2..],
                    _ => &sources[..],
                };
                let operands = self.alike(written.row, alike, dest.scalar, width)?;
                let scalar = operands[0].ty().scalar;
                (operands, scalar)
            }
        };
        match op.form() {
            Form::Select => operands.insert(0, self.operand(&sources[0], Scalar::Bool, width)?),
            Form::Shift => operands.push(self.shift_count(written.row, &sources[1], width)?),
            Form::Packed => {
                let [a, b] = [0, 1].map(|at| self.alike(written.row, &sources[at..=at], None, width));
                operands = [a?, b?, operands].concat();
            }
            _ => {}
        }
        let op = op.precise().filter(|_| result == Scalar::F64).unwrap_or(op);
        Ok(Action::Compute { op, dest: self.write(dest, result)?, sources: operands })
    }

    /// The type after `CVT.` or `BITCAST.`.
    fn target_type(&mut self, written: &InstructionUse) -> Outcome<Option<Scalar>> {
        self.no_modifiers(written, written.row.takes_type().into())?;
        match written.modifiers.first() {
            Some(&name) => {
                let scalar = self.scalar_named(name)?;
                self.require_lane(scalar, name.span).map(|()| Some(scalar))
            }
            None if written.row.takes_type() => {
                let message = format!("`{}` needs the type to make", written.mnemonic.text);
                self.fail_with(
                    written.mnemonic.span,
                    message,
                    format!("write `{}`", written.row.usage(written.is_vector)),
                )
            }
            None => Ok(None),
        }
    }

    /// How many lanes of each source the instruction reads.
    fn width_of(&mut self, written: &InstructionUse, dest: Dest, sources: &[Source]) -> Outcome<usize> {
        let widest = sources.iter().map(Source::width).max().unwrap_or(1);
        if dest.width() > 1 && !written.is_vector {
            let (mnemonic, text) = (written.row.mnemonic, self.source.spelling(dest.span));
            let message = format!("`{mnemonic}` writes one lane, but `{text}` has {}", dest.width());
            let pick = format!("pick one lane with `{text}.x`");
            let help = if written.row.is_lanewise() { format!("use `VEC{mnemonic}`, or {pick}") } else { pick };
            return self.fail_with(dest.span, message, help);
        }
        let (width, owner) = if written.row.is_lanewise() {
            (dest.width(), "the destination has")
        } else {
            (widest, "the other source has")
        };
        sources.iter().try_for_each(|source| self.require_width(source, width, owner))?;
        Ok(width)
    }

    /// `sources` as operands of one type, which `row` works on.
    pub fn alike(
        &mut self,
        row: &Instruction,
        sources: &[Source],
        hint: Option<Scalar>,
        width: usize,
    ) -> Outcome<Vec<Operand>> {
        let mut scalar = self.common_type(sources, hint)?;
        if !row.types.contains(&scalar) {
            let typed = sources.iter().find(|source| matches!(self.own_type(source), Ok(Some(own)) if own == scalar));
            let wanted = format!("{} for `{}`", one_of(row.types), row.mnemonic);
            match typed {
                None if hint.is_none() && scalar == Scalar::U32 => scalar = row.types[0],
                None => return self.fail(sources[0].span, format!("expected {wanted}, found `{scalar}`")),
                Some(source) => {
                    let fitting = if scalar.is_small_float() { Scalar::F32 } else { row.types[0] };
                    let error = self.wrong_type(source, &wanted, scalar);
                    return Err(self.report(with_conversion(error, scalar, fitting, source.width())));
                }
            }
        }
        let operands: Vec<_> = sources.iter().map(|source| self.operand(source, scalar, width)).collect();
        operands.into_iter().collect()
    }

    /// A count of any integer type. An untyped one is an `i64` if it is negative.
    pub fn shift_count(&mut self, row: &Instruction, count: &Source, width: usize) -> Outcome<Operand> {
        let fits = |scalar: &Scalar| count.constants().iter().all(|constant| constant.bits(*scalar).is_ok());
        let hint = [Scalar::U32, Scalar::I64, Scalar::U64].into_iter().find(fits);
        Ok(self.alike(row, std::slice::from_ref(count), hint, width)?.remove(0))
    }

    fn retyped(&mut self, op: Op, source: &Source, to: Scalar, width: usize) -> Outcome<Operand> {
        // A bare constant has the size that a bit cast needs.
        let hint = (op == Op::Bitcast && to.bytes() == 8)
            .then(|| if source.constants().iter().all(Constant::is_integer) { Scalar::U64 } else { Scalar::F64 });
        let from = self.common_type(std::slice::from_ref(source), hint)?;
        if can_retype(op, from, to) {
            return self.operand(source, from, width);
        }
        let help = match (op, to) {
            (Op::Cvt, Scalar::Bool) => "compare it, as in `NE d, a, 0`".to_owned(),
            _ if from == Scalar::Bool => "choose between two values with `SELECT d, cond, a, b`".to_owned(),
            _ => format!(
                "`{from}` has {} and `{to}` has {}; `CVT` converts the value",
                counted(from.bytes(), "byte"),
                to.bytes()
            ),
        };
        self.fail_with(source.span, format!("`{}` cannot turn `{from}` into `{to}`", op.row().mnemonic), help)
    }

    fn carry(&mut self, op: CarryOp, written: &'m InstructionUse<'m>) -> Outcome<Action> {
        self.no_modifiers(written, 0)?;
        let (dest, out) = (self.dest(&written.operands[0]), self.optional_dest(&written.operands[1]));
        let sources = self.sources(&written.operands[2..]);
        let (dest, out, sources) = (dest?, out?, sources?);
        let what = format!("`{}`", written.row.mnemonic);
        [dest].into_iter().chain(out).try_for_each(|result| self.require_one_lane(result, &what))?;
        sources.iter().try_for_each(|source| self.require_width(source, 1, &format!("{what} takes")))?;
        if let Some(out) =
            out.filter(|out| out.place.storage == dest.place.storage && *out.place.picks == *dest.place.picks)
        {
            return self.fail(out.span, "the result and its carry need a lane each");
        }
        let (carry, terms) = sources.split_last().expect("each row has a carry");
        let (sources, carry) = (self.alike(written.row, terms, dest.scalar, 1), self.operand(carry, Scalar::Bool, 1));
        let (sources, carry) = (sources?, carry?);
        let dest = self.write(dest, sources[0].ty().scalar)?;
        let out = out.map(|out| self.write(out, Scalar::Bool)).transpose()?;
        Ok(Action::Carry { op, dest, out, sources, carry })
    }

    fn uniform(&mut self, written: &'m InstructionUse<'m>) -> Outcome<Action> {
        self.no_modifiers(written, 0)?;
        let (dest, source) = (self.dest(&written.operands[0]), self.source(&written.operands[1]));
        let (dest, source) = (dest?, source?);
        self.require_width(&source, dest.width(), "the destination has")?;
        self.require_one_layout(dest, std::slice::from_ref(&source))?;
        let value = self.alike(written.row, &[source], dest.scalar, dest.width())?.remove(0);
        Ok(Action::Uniform { dest: self.write(dest, value.ty().scalar)?, value })
    }

    pub fn print(&mut self, format: &Format, values: &'m [Expr<'m>]) -> Outcome<()> {
        let mut operands = Vec::new();
        for source in self.sources(values)? {
            // Nothing here asks for a type, so a constant takes one that shows it whole.
            let fits = |scalar: &Scalar| source.constants().iter().all(|constant| constant.bits(*scalar).is_ok());
            let hint = [Scalar::I64, Scalar::U64]
                .into_iter()
                .find(fits)
                .filter(|_| source.constants().iter().all(Constant::is_integer));
            let scalar = self.common_type(std::slice::from_ref(&source), hint)?;
            operands.push(self.operand(&source, scalar, source.width())?);
        }
        self.emit(Action::Print { format: format.clone(), values: operands });
        Ok(())
    }

    /// Emits `op` on one lane of each of `sources` into a new register. `span` is what it stands for.
    pub fn computed(&mut self, op: Op, sources: Vec<Operand>, span: Span) -> Operand {
        let scalar = if op.form() == Form::Compare { Scalar::Bool } else { sources[0].ty().scalar };
        let dest = self.temporary(scalar.into());
        self.emit(Action::Compute { op, dest, sources });
        Operand::Register { lanes: dest, negated: false, span }
    }
}

pub(super) fn one_of(types: &[Scalar]) -> String {
    let names: Vec<_> = types.iter().map(|scalar| format!("`{scalar}`")).collect();
    match names.split_last() {
        Some((last, others)) if !others.is_empty() => format!("{} or {last}", others.join(", ")),
        _ => names.concat(),
    }
}
