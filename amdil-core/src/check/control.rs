//! Conditions, branches and loops.

use super::expander::{Expander, Outcome, Reported};
use super::numbered::Snapshot;
use super::operands::{Content, Source};
use super::values::Value;
use crate::constant::Number;
use crate::diagnostic::Diagnostic;
use crate::emit::Emit;
use crate::ir::{Action, Block, Counter, Operand, Role};
use crate::limits;
use crate::source::Span;
use crate::syntax::{Arm, BinaryOp, Counted, Expr, ExprKind, Statement, UnaryOp};
use crate::table::Op;
use crate::types::{Scalar, Type};

/// The `R` registers at the first `BREAK` and the first `CONTINUE` of a loop.
#[derive(Default)]
pub(super) struct LoopExits {
    at_break: Option<Snapshot>,
    at_continue: Option<Snapshot>,
}

fn truth(value: bool) -> Operand {
    Operand::Constant(Scalar::Bool, vec![value.into()])
}

fn decided(condition: &Operand) -> Option<bool> {
    match condition {
        Operand::Constant(_, bits) => Some(bits[0] != 0),
        Operand::Register { .. } => None,
    }
}

impl<'m> Expander<'m, '_> {
    /// One `bool` lane or constant. Conditions have no effects, so both sides of `&&` and `||` are computed.
    pub fn condition(&mut self, expr: &'m Expr<'m>) -> Outcome<Operand> {
        let span = expr.span;
        let (op, left, right) = match &expr.kind {
            ExprKind::Unary(UnaryOp::Not, inner) => {
                let inner = self.condition(inner)?;
                return Ok(
                    decided(&inner).map_or_else(|| self.computed(Op::Not, vec![inner], span), |value| truth(!value))
                );
            }
            ExprKind::Binary(op, left, right) => (*op, &**left, &**right),
            _ => return self.bool_lane(expr),
        };
        let compare = match op {
            BinaryOp::And | BinaryOp::Or => return self.connective(op == BinaryOp::Or, left, right, span),
            BinaryOp::Eq => Op::Eq,
            BinaryOp::Ne => Op::Ne,
            BinaryOp::Lt => Op::Lt,
            BinaryOp::Le => Op::Le,
            BinaryOp::Gt => Op::Gt,
            BinaryOp::Ge => Op::Ge,
            _ => return self.bool_lane(expr),
        };
        let sources = self.sources([left, right])?;
        if let ([a], [b]) = (sources[0].constants(), sources[1].constants()) {
            return Ok(truth(self.folded(a.binary(op, *b), span)?.number == Number::Bool(true)));
        }
        sources.iter().try_for_each(|source| self.require_width(source, 1, "a condition compares"))?;
        let operands = self.alike(compare.row(), &sources, None, 1)?;
        Ok(self.computed(compare, operands, span))
    }

    fn connective(&mut self, is_or: bool, left: &'m Expr<'m>, right: &'m Expr<'m>, span: Span) -> Outcome<Operand> {
        let left = self.condition(left);
        match left.as_ref().map(decided) {
            Ok(Some(value)) if value == is_or => left,
            Ok(Some(_)) => self.condition(right),
            _ => {
                let right = self.condition(right);
                Ok(self.computed(if is_or { Op::Or } else { Op::And }, vec![left?, right?], span))
            }
        }
    }

    fn bool_lane(&mut self, expr: &'m Expr<'m>) -> Outcome<Operand> {
        let source = self.source(expr)?;
        self.require_width(&source, 1, "a condition has")?;
        match self.own_type(&source)? {
            Some(found) if found != Scalar::Bool => {
                let help = match found.is_quarter() {
                    true => "convert it with `CVT.f32`, and compare that".into(),
                    false => format!("compare it, as in `{} != 0`", self.source.spelling(expr.span)),
                };
                let error = self.wrong_type(&source, "`bool`", found).help(help);
                Err(self.report(error))
            }
            _ => self.operand(&source, Scalar::Bool, 1),
        }
    }

    /// Emits an `If`, and leaves the `R` registers as a side that reaches its end has them.
    pub fn fork(&mut self, condition: Operand, then: impl FnOnce(&mut Self), otherwise: impl FnOnce(&mut Self)) {
        let (origin, reachable, before) = (self.origin, self.reachable, self.numbered.snapshot());
        let then = self.captured(then);
        let after_then = self.reachable.then(|| self.numbered.snapshot());
        self.reachable = reachable;
        self.numbered.follow(&before);
        let otherwise = self.captured(otherwise);
        self.rejoin(after_then);
        self.origin = origin;
        self.emit(Action::If { condition, then, otherwise });
    }

    /// Lets the path that was left at `other` arrive here too.
    fn rejoin(&mut self, other: Option<Snapshot>) {
        if let Some(other) = other.filter(|_| !self.reachable) {
            self.numbered.follow(&other);
            self.reachable = true;
        }
    }

    pub fn branches(&mut self, arms: &'m [Arm<'m>], otherwise: &'m [Statement<'m>]) -> Outcome<()> {
        for (position, arm) in arms.iter().enumerate() {
            self.origin.span = arm.span;
            self.spend(usize::from(position > 0) + arm.span.tokens().len() / limits::TOKENS_PER_STATEMENT, arm.span)?;
            let Ok(condition) = self.condition(&arm.condition).or_else(|_| self.stand_in(arm.condition.span)) else {
                // The condition may have been meant as a constant, so the arms need not both make sense.
                arms[position..].iter().for_each(|arm| self.spoil_block(&arm.body));
                self.spoil_block(otherwise);
                return Err(Reported);
            };
            match decided(&condition) {
                Some(false) => continue,
                Some(true) => self.nested(&arm.body),
                None => {
                    let later_arms = &arms[position + 1..];
                    self.fork(condition, |this| this.nested(&arm.body), |this| this.rest_of_if(later_arms, otherwise));
                }
            }
            return Ok(());
        }
        self.nested(otherwise);
        Ok(())
    }

    /// What follows an arm that is decided at run time. An `ELSE IF` is a level of nesting besides its block, and a
    /// plain `ELSE` is not.
    fn rest_of_if(&mut self, arms: &'m [Arm<'m>], otherwise: &'m [Statement<'m>]) {
        if arms.is_empty() {
            self.nested(otherwise);
        } else {
            _ = self.scoped(|this| this.branches(arms, otherwise));
        }
    }

    /// A condition in place of one with an error, if that names something known only at run time.
    fn stand_in(&mut self, span: Span) -> Outcome<Operand> {
        let names_a_register = span.tokens().any(|token| {
            let value = self.lookup(self.source.text(token), Span::at(token));
            matches!(value, Some(Value::Place(_) | Value::Array(..) | Value::Compound(..)))
        });
        if names_a_register { Ok(self.computed(Op::Mov, vec![truth(true)], span)) } else { Err(Reported) }
    }

    /// Spoils what `body` may write, in place of expanding it.
    fn spoil_block(&mut self, body: &[Statement]) {
        if let Some(first) = body.first() {
            let start = first.span.start as usize;
            let open = (0..start).rev().find(|&token| self.source.text(token) == "{").unwrap_or(start);
            self.spoil_tokens(Span { start: open as u32, end: self.source.tokens[open].next as u32 });
        }
    }

    pub fn leave(&mut self, action: Action) -> Outcome<()> {
        if let Some(what) = self.enclosure.filter(|_| matches!(action, Action::Return) || self.loops.is_empty()) {
            return self.fail(self.origin.span, format!("{what} cannot `{}`", self.source.spelling(self.origin.span)));
        }
        let snapshot = match (&action, self.loops.last_mut()) {
            (Action::Break, Some(exits)) => Some(&mut exits.at_break),
            (Action::Continue, Some(exits)) => Some(&mut exits.at_continue),
            (Action::Return, _) => None,
            _ => {
                let message = format!("`{}` is outside a loop", self.source.spelling(self.origin.span));
                return self.fail_with(
                    self.origin.span,
                    message,
                    "it applies to `FOR`, `WHILE` and `LOOP`; `UNROLL` only repeats text",
                );
            }
        };
        if let Some(snapshot) = snapshot.filter(|snapshot| self.reachable && snapshot.is_none()) {
            *snapshot = Some(self.numbered.snapshot());
        }
        self.reachable = false;
        self.emit(action);
        Ok(())
    }

    /// Expands `body`, which is `what`, and which control may leave only by its end.
    pub fn without_exit(&mut self, body: &'m [Statement<'m>], what: &'static str) -> Block {
        let outer = (std::mem::take(&mut self.loops), self.enclosure.replace(what));
        let block = self.captured(|this| this.nested(body));
        (self.loops, self.enclosure) = outer;
        block
    }

    fn break_if(&mut self, condition: Operand) {
        self.fork(condition, |this| _ = this.leave(Action::Break), |_| ());
    }

    fn cycle(&mut self, counter: Option<Box<Counter>>, body: impl FnOnce(&mut Self), latch: impl FnOnce(&mut Self)) {
        self.loops.push(LoopExits::default());
        let body: Block = self.captured(body);
        let at_continue = self.loops.last_mut().and_then(|exits| exits.at_continue.take());
        self.rejoin(at_continue);
        let latch = self.captured(latch);
        self.reachable = false;
        let at_break = self.loops.pop().and_then(|exits| exits.at_break);
        self.rejoin(at_break);
        self.emit(Action::Loop { body, latch, counter });
    }

    pub fn repeat(&mut self, condition: Option<&'m Expr<'m>>, body: &'m [Statement<'m>]) {
        let test_then_body = |this: &mut Self| {
            if let Some(expr) = condition {
                let holds = this.condition(expr).unwrap_or(truth(false));
                if decided(&holds) != Some(true) {
                    let fails = this.computed(Op::Not, vec![holds], expr.span);
                    this.break_if(fails);
                }
            }
            this.nested(body);
        };
        self.cycle(None, test_then_body, |_| ());
    }

    fn warn_of_step(&mut self, counted: &Counted) {
        let Some(step) = &counted.step else { return };
        let warning = Diagnostic::new(step.span, "with a step below 1 the body never runs");
        self.warn(warning.help(format!("to count down from 7 to 0, write `{} IN (0..8).rev()`", counted.counter.text)));
    }

    /// The start, end and step of a `FOR`, in one integer type.
    fn bounds(&mut self, counted: &'m Counted<'m>) -> Outcome<[Operand; 3]> {
        let mut sources = self.sources([&counted.start, &counted.end].into_iter().chain(&counted.step))?;
        let constant_step =
            |step: i128| Source { content: Content::Constants(vec![step.into()]), span: counted.end.span };
        match sources.get(2).map(Source::constants) {
            None => sources.push(constant_step(1)),
            Some([step]) if matches!(step.number, Number::Integer(..=0)) => {
                self.warn_of_step(counted);
                sources[2] = constant_step(0);
            }
            Some(_) => {}
        }
        sources.iter().try_for_each(|source| self.require_width(source, 1, "a bound has"))?;
        let scalar = self.common_type(&sources, None)?;
        if !scalar.is_integer() {
            return self.fail(
                counted.start.span.to(counted.end.span),
                format!("a `FOR` counts in integers, not in `{scalar}`"),
            );
        }
        let [start, end, step] = [0, 1, 2].map(|at| self.operand(&sources[at], scalar, 1));
        Ok([start?, end?, step?])
    }

    pub fn counted(&mut self, counted: &'m Counted<'m>) -> Outcome<()> {
        let (bounds, span) =
            (self.bounds(counted), counted.start.span.to(counted.step.as_ref().unwrap_or(&counted.end).span));
        self.scoped_on_this_level(|this| {
            let Ok([start, end, step]) = bounds else {
                this.declare(counted.counter, Value::Spoiled);
                this.cycle(None, |this| this.nested(&counted.body), |this| this.break_if(truth(true)));
                return Err(Reported);
            };
            let ty = start.ty();
            this.spend_registers(ty, 1, counted.counter.span)?;
            let lane = this.program.add_register(counted.counter.text.to_owned(), ty, Role::Counter);
            let [end, step] = [end, step].map(|bound| this.read_once(bound, span));
            let first = if counted.is_reversed {
                this.read_once(start, span)
            } else {
                this.assign(lane, start.clone());
                if matches!(start, Operand::Constant(..)) { start } else { lane.into() }
            };
            let tests =
                [this.less(first.clone(), end.clone(), span), this.less(Operand::splat(ty, 0), step.clone(), span)];
            let runs = match tests {
                [always, other] | [other, always] if decided(&always) == Some(true) => other,
                tests => this.computed(Op::And, tests.into(), span),
            };
            this.declare(counted.counter, lane.into());
            let run = |this: &mut Self| {
                let is_reversed = counted.is_reversed;
                if is_reversed {
                    this.compute(Op::Sub, lane, vec![end.clone(), Operand::splat(ty, 1)]);
                }
                let counter = Counter { lane, end: if is_reversed { first } else { end }, step, is_reversed };
                let latch = |this: &mut Self| match is_reversed {
                    true => this.retreat(counter.clone(), span),
                    false => this.advance(counter.clone(), span),
                };
                this.cycle(Some(Box::new(counter.clone())), |this| this.nested(&counted.body), latch)
            };
            if decided(&runs) == Some(true) {
                run(this)
            } else {
                this.fork(runs, run, |_| ())
            }
            Ok(())
        })
    }

    /// `bound` as something that the loop cannot change.
    fn read_once(&mut self, bound: Operand, span: Span) -> Operand {
        match bound {
            Operand::Constant(..) => bound,
            Operand::Register { .. } => self.computed(Op::Mov, vec![bound], span),
        }
    }

    fn less(&mut self, a: Operand, b: Operand, span: Span) -> Operand {
        match (&a, &b) {
            (Operand::Constant(scalar, a), Operand::Constant(_, b)) => {
                truth(scalar.integer(a[0]) < scalar.integer(b[0]))
            }
            _ => self.computed(Op::Lt, vec![a, b], span),
        }
    }

    /// The latch of a `FOR`: steps the counter, and leaves when it reaches `end` or would wrap.
    fn advance(&mut self, Counter { lane, end, step, .. }: Counter, span: Span) {
        let Type { scalar, .. } = lane.ty();
        let largest = |bound: &Operand| match bound {
            Operand::Constant(_, bits) => scalar.integer(bits[0]),
            Operand::Register { .. } => scalar.range().1,
        };
        let may_wrap = largest(&end) - 1 + largest(&step) > scalar.range().1;
        let previous = may_wrap.then(|| self.computed(Op::Mov, vec![lane.into()], span));
        self.emit(Action::Compute { op: Op::Add, dest: lane, sources: vec![lane.into(), step] });
        let mut done = self.computed(Op::Ge, vec![lane.into(), end], span);
        if let Some(previous) = previous {
            let wrapped = self.computed(Op::Lt, vec![lane.into(), previous], span);
            done = self.computed(Op::Or, vec![done, wrapped], span);
        }
        self.break_if(done);
    }

    /// The same for one that counts down. It leaves when less than a step is left, which no sign can confuse.
    fn retreat(&mut self, Counter { lane, end, step, .. }: Counter, span: Span) {
        let left = self.op(Op::Sub, [lane.into(), end]);
        let unsigned = [left.into(), step.clone()].map(|it| self.retype(Op::Bitcast, lane.scalar.unsigned(), it));
        let done = self.computed(Op::Lt, unsigned.into(), span);
        self.compute(Op::Sub, lane, vec![lane.into(), step]);
        self.break_if(done);
    }

    pub fn unroll(&mut self, counted: &'m Counted<'m>) -> Outcome<()> {
        let bounds = [Some(&counted.start), Some(&counted.end), counted.step.as_ref()].map(|bound| {
            let Some(bound) = bound else { return Ok(1) };
            match self.value(bound)? {
                Value::Constant(constant) => self.whole_number(constant, bound.span),
                _ => self.fail_with(bound.span, "`UNROLL` needs compile-time bounds", "use `FOR` to count at run time"),
            }
        });
        let [Ok(start), Ok(end), Ok(step)] = bounds else {
            self.spoil_block(&counted.body);
            return Err(Reported);
        };
        if step < 1 {
            self.warn_of_step(counted);
        }
        let rounds = if start < end && step > 0 { end.abs_diff(start).div_ceil(step as u128) } else { 0 };
        let span = counted.start.span.to(counted.end.span);
        if rounds > limits::STATEMENTS as u128 {
            return self.spend(usize::MAX, span);
        }
        let (start, step) =
            if counted.is_reversed { (end.wrapping_sub(1), step.wrapping_neg()) } else { (start, step) };
        for round in 0..rounds as i128 {
            self.spend(usize::from(counted.body.is_empty()), span)?;
            self.scoped(|this| {
                this.declare(counted.counter, Value::Constant(start.wrapping_add(round.wrapping_mul(step)).into()));
                this.statements(&counted.body);
                if this.abandoned { Err(Reported) } else { Ok(()) }
            })?;
        }
        Ok(())
    }
}
