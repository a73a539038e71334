//! Branches, loops, calls and barriers.
//!
//! A routine that can return early is put in a loop that runs once, which a return breaks out of. A return from
//! within the routine's own loops sets a flag, and breaks out of each in turn. A `switch` is such a loop too, and a
//! `continue` gets out of it in the same way.

use std::collections::BTreeMap;

use amdil_core::diagnostic::Diagnostic;
use amdil_core::emit::Emit;
use amdil_core::ir::{Action, Block, Lanes, Operand};
use amdil_core::limits;
use amdil_core::source::Span;
use amdil_core::table::Op;
use amdil_core::types::Scalar;

use super::{Lifter, Outcome};
use crate::declarations;
use crate::text::{Instruction, Routine};

/// A routine being expanded.
pub(super) struct Frame {
    span: Span,
    /// The number of the macro, if it is one. Its registers and `literals` are its own.
    macro_number: Option<u32>,
    pub literals: BTreeMap<u32, [u32; 4]>,
    /// Its own loops and switches that are open, the innermost last.
    enclosures: Vec<Enclosure>,
    /// How many returns there have been, and the flag that those within a loop set.
    returns: usize,
    has_returned: Option<Lanes>,
}

/// What a `break` can leave.
pub(super) enum Enclosure {
    Loop,
    /// With the flag that a `continue` in it sets, once there has been one.
    Switch {
        continues: Option<Lanes>,
    },
}

pub(super) type Cursor<'a> = std::slice::Iter<'a, Instruction>;

pub(super) fn truth(value: bool) -> Operand {
    Operand::splat(Scalar::Bool.into(), value.into())
}

impl<'a> Lifter<'a> {
    pub(super) fn macro_number(&self) -> Option<u32> {
        self.frames.last().and_then(|frame| frame.macro_number)
    }

    fn frame(&mut self) -> &mut Frame {
        self.frames.last_mut().expect("instructions are lifted within a routine")
    }

    pub(super) fn expand(&mut self, routine: &'a Routine, macro_number: Option<u32>) -> Outcome<()> {
        self.within(routine, macro_number, |this| this.run_body(routine))
    }

    fn within<T>(
        &mut self,
        routine: &Routine,
        macro_number: Option<u32>,
        inside: impl FnOnce(&mut Self) -> Outcome<T>,
    ) -> Outcome<T> {
        if self.frames.iter().any(|frame| frame.span == routine.span) {
            return self.fail("this call is recursive");
        }
        let literals = declarations::literals(macro_number.map(|_| routine).into_iter())?;
        self.frames.push(Frame {
            span: routine.span,
            macro_number,
            literals,
            enclosures: Vec::new(),
            returns: 0,
            has_returned: None,
        });
        let result = inside(self);
        self.frames.pop();
        result
    }

    fn run_body(&mut self, routine: &'a Routine) -> Outcome<()> {
        let (mut body, _) = self.block_until(&mut routine.body.iter(), &[])?;
        if self.frame().returns == 0 {
            self.block.append(&mut body);
            return Ok(());
        }
        if let Some(flag) = self.frame().has_returned {
            self.assign(flag, truth(false));
        }
        body.extend(self.captured(|this| this.emit(Action::Break)));
        self.emit(Action::Loop { body, latch: Vec::new(), counter: None });
        Ok(())
    }

    /// Lifts up to one of `closers`, and returns that too. With none, it lifts all that is left.
    pub(super) fn block_until(
        &mut self,
        rest: &mut Cursor<'a>,
        closers: &[&str],
    ) -> Outcome<(Block, Option<&'a Instruction>)> {
        if self.depth == limits::LIFTED_NESTING {
            return self.fail(format!("blocks and calls are nested more than {} deep", limits::LIFTED_NESTING));
        }
        let (opener, outer) = (self.origin.span, std::mem::take(&mut self.block));
        self.depth += 1;
        let closer = loop {
            let Some(instruction) = rest.next() else {
                let unclosed = |closer| Diagnostic::new(opener, format!("this has no `{closer}`"));
                break closers.last().map_or(Ok(None), |closer| Err(unclosed(closer)))?;
            };
            self.begin(instruction)?;
            match instruction.name() {
                closer if closers.contains(&closer) => break Some(instruction),
                "else" | "endif" | "endloop" | "endswitch" => return self.fail("this closes nothing"),
                "case" | "default" => return self.fail("this is not directly in a `switch`"),
                "if_logicalnz" | "if_logicalz" | "ifc" => self.fork(instruction, rest)?,
                "whileloop" => self.cycle(rest)?,
                "switch" => self.switch(instruction, rest)?,
                _ => self.instruction(instruction)?,
            }
        };
        self.depth -= 1;
        Ok((std::mem::replace(&mut self.block, outer), closer))
    }

    /// The test of an instruction that ends in `_logicalz` or `_logicalnz`, or that compares two floats. Each branch has
    /// a register of its own, by which `uniformity` knows it.
    fn condition(&mut self, instruction: &Instruction) -> Outcome<Lanes> {
        let (op, sources) = match (&instruction.operands[..], instruction.option("relop")) {
            ([value], _) => {
                let op = if instruction.name().ends_with("nz") { Op::Ne } else { Op::Eq };
                (op, vec![self.read(value, &[0], Scalar::U32)?, super::word(0)])
            }
            ([a, b], Some(relation)) => {
                let ops = [Op::Eq, Op::Ne, Op::Lt, Op::Le, Op::Gt, Op::Ge];
                let op = ops.into_iter().find(|op| op.row().mnemonic.eq_ignore_ascii_case(relation));
                let sources = vec![self.read(a, &[0], Scalar::F32)?, self.read(b, &[0], Scalar::F32)?];
                (op.expect("the table has only these relations"), sources)
            }
            _ => return self.fail("this needs a relation, as in `_relop(lt)`"),
        };
        let holds = self.variable("", Scalar::Bool.into());
        self.compute(op, holds, sources);
        Ok(holds)
    }

    fn fork(&mut self, instruction: &Instruction, rest: &mut Cursor<'a>) -> Outcome<()> {
        let condition = self.condition(instruction)?.into();
        let (then, closer) = self.block_until(rest, &["else", "endif"])?;
        let has_else = closer.is_some_and(|closer| closer.name() == "else");
        let otherwise = if has_else { self.block_until(rest, &["endif"])?.0 } else { Vec::new() };
        self.origin.span = instruction.span;
        self.emit(Action::If { condition, then, otherwise });
        Ok(())
    }

    fn cycle(&mut self, rest: &mut Cursor<'a>) -> Outcome<()> {
        self.enclosed(Enclosure::Loop, |this| {
            this.block = this.block_until(rest, &["endloop"])?.0;
            Ok(())
        })
    }

    /// Puts what `inside` emits in a loop. After that, an exit that was meant for something further out goes on.
    pub(super) fn enclosed(
        &mut self,
        enclosure: Enclosure,
        inside: impl FnOnce(&mut Self) -> Outcome<()>,
    ) -> Outcome<()> {
        let (origin, returns, outer) = (self.origin, self.frame().returns, std::mem::take(&mut self.block));
        self.frame().enclosures.push(enclosure);
        inside(self)?;
        let continues = match self.frame().enclosures.pop() {
            Some(Enclosure::Switch { continues }) => continues,
            _ => None,
        };
        let body = std::mem::replace(&mut self.block, outer);
        self.origin = origin;
        if let Some(flag) = continues {
            self.assign(flag, truth(false));
        }
        self.emit(Action::Loop { body, latch: Vec::new(), counter: None });
        if let Some(flag) = self.frame().has_returned.filter(|_| self.frame().returns > returns) {
            let has_returned = self.kept(flag);
            self.break_if(has_returned);
        }
        if let Some(flag) = continues {
            let has_continued = self.kept(flag);
            self.branch(has_continued, Self::next_round, |_| ());
        }
        Ok(())
    }

    /// A call, or an exit from a loop, a routine or the whole program.
    pub(super) fn transfer(&mut self, instruction: &'a Instruction) -> Outcome<()> {
        let enclosures = &self.frame().enclosures;
        let is_enclosed = !enclosures.is_empty();
        let is_in_loop = enclosures.iter().any(|enclosure| matches!(enclosure, Enclosure::Loop));
        let name = instruction.name();
        let leave: fn(&mut Self) = match name.split('_').next().unwrap_or(name) {
            "call" if name == "call" => return self.expand(self.il.callee(instruction)?, None),
            "mcall" => return self.call_macro(instruction),
            "ret" => Self::leave_routine,
            "break" | "breakc" if is_enclosed => |this| this.emit(Action::Break),
            "continue" | "continuec" if is_in_loop => Self::next_round,
            "break" | "breakc" | "continue" | "continuec" => return self.fail("this is outside a loop"),
            "discard" if self.il.is_pixel_shader => |this| this.emit(Action::Return),
            _ => return self.unsupported(instruction),
        };
        if instruction.operands.is_empty() {
            leave(self);
        } else {
            let condition = self.condition(instruction)?;
            self.branch(condition, leave, |_| ());
        }
        Ok(())
    }

    fn leave_routine(&mut self) {
        self.frame().returns += 1;
        if !self.frame().enclosures.is_empty() {
            let flag = self.frame().has_returned.unwrap_or_else(|| self.variable("returned", Scalar::Bool.into()));
            self.frame().has_returned = Some(flag);
            self.assign(flag, truth(true));
        }
        self.emit(Action::Break);
    }

    fn next_round(&mut self) {
        let Some(&Enclosure::Switch { continues }) = self.frame().enclosures.last() else {
            return self.emit(Action::Continue);
        };
        let flag = continues.unwrap_or_else(|| self.variable("continued", Scalar::Bool.into()));
        self.frame().enclosures.pop();
        self.frame().enclosures.push(Enclosure::Switch { continues: Some(flag) });
        self.assign(flag, truth(true));
        self.emit(Action::Break);
    }

    fn call_macro(&mut self, call: &'a Instruction) -> Outcome<()> {
        let (definition, number) = (self.il.callee(call)?, call.numbered("mcall")?);
        let (results, arguments) = call.operands.split_at(call.results);
        let values = arguments.iter().map(|argument| self.read_words(argument, &[0, 1, 2, 3], Scalar::F32));
        let values = values.collect::<Outcome<Vec<_>>>()?;
        let outputs = self.within(definition, Some(number), |this| {
            for (position, value) in values.into_iter().enumerate() {
                let input = this.register(&format!("in{position}"), false)?;
                this.assign(input, value);
            }
            this.run_body(definition)?;
            (0..results.len())
                .map(|position| this.register(&format!("out{position}"), false))
                .collect::<Outcome<Vec<_>>>()
        })?;
        self.origin.span = call.span;
        results.iter().zip(outputs).try_for_each(|(result, output)| {
            let dest = self.dest(result)?;
            self.write(&dest, Operand::from(output).pick(dest.positions.iter().copied()))
        })
    }

    /// A wavefront runs in step on AMD's chips, so within one a fence can serve as a barrier, and programs use it so.
    pub(super) fn fence(&mut self, instruction: &Instruction) -> Outcome<()> {
        let has = |option| instruction.has(option);
        if has("gws") || has("sr") {
            return self.unsupported(instruction);
        }
        // AMD's compiler writes the other forms for `mem_fence` alone, and these also for a barrier that it has cut down.
        let is_in_step = self.program.group_size() <= self.wavefront() && !has("gds") && !has("only");
        let is_between_groups = has("memory") || has("gds");
        if !has("threads") && is_between_groups && !(is_in_step && has("lds")) {
            self.emit(Action::Fence);
        }
        // amdil has nothing weaker than a barrier that orders LDS alone.
        if has("threads") || is_in_step || !is_between_groups {
            self.emit(Action::Barrier);
        }
        Ok(())
    }
}
