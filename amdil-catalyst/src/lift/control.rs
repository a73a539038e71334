//! Branches, loops, calls and barriers.
//!
//! A routine that can return early is put in a loop that runs once, which a return breaks out of. A return from
//! within the routine's own loops sets a flag, and breaks out of each in turn.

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
    /// How many of its own loops are open.
    loops: usize,
    /// How many returns there have been, and the flag that those within a loop set.
    returns: usize,
    has_returned: Option<Lanes>,
}

type Cursor<'a> = std::slice::Iter<'a, Instruction>;

fn truth(value: bool) -> Operand {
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
            loops: 0,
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

    /// Lifts up to one of `closers`, and says which it was. With none, it lifts all that is left.
    fn block_until(&mut self, rest: &mut Cursor<'a>, closers: &[&str]) -> Outcome<(Block, &'a str)> {
        if self.depth == limits::LIFTED_NESTING {
            return self.fail(format!("blocks and calls are nested more than {} deep", limits::LIFTED_NESTING));
        }
        let (opener, outer) = (self.origin.span, std::mem::take(&mut self.block));
        self.depth += 1;
        let closer = loop {
            let Some(instruction) = rest.next() else {
                let unclosed = |closer| Diagnostic::new(opener, format!("this has no `{closer}`"));
                break closers.last().map_or(Ok(""), |closer| Err(unclosed(closer)))?;
            };
            self.begin(instruction)?;
            match instruction.mnemonic.as_str() {
                "else" | "endif" | "endloop" | "whileloop" if !instruction.operands.is_empty() => {
                    self.require_operands(instruction, 0)?
                }
                closer if closers.contains(&closer) => break closer,
                "else" | "endif" | "endloop" => return self.fail("this closes nothing"),
                "if_logicalnz" | "if_logicalz" => self.fork(instruction, rest)?,
                "whileloop" => self.cycle(rest)?,
                _ => self.instruction(instruction)?,
            }
        };
        self.depth -= 1;
        Ok((std::mem::replace(&mut self.block, outer), closer))
    }

    /// The test of an instruction that ends in `_logicalz` or `_logicalnz`. Each branch has a register of its own,
    /// by which `uniformity` knows it.
    fn condition(&mut self, instruction: &Instruction) -> Outcome<Lanes> {
        self.require_operands(instruction, 1)?;
        let (value, holds) =
            (self.read(&instruction.operands[0], &[0], Scalar::U32)?, self.variable("", Scalar::Bool.into()));
        let op = if instruction.mnemonic.ends_with("nz") { Op::Ne } else { Op::Eq };
        self.compute(op, holds, vec![value, super::word(0)]);
        Ok(holds)
    }

    fn fork(&mut self, instruction: &Instruction, rest: &mut Cursor<'a>) -> Outcome<()> {
        let condition = self.condition(instruction)?.into();
        let (then, closer) = self.block_until(rest, &["else", "endif"])?;
        let otherwise = if closer == "else" { self.block_until(rest, &["endif"])?.0 } else { Vec::new() };
        self.origin.span = instruction.span;
        self.emit(Action::If { condition, then, otherwise });
        Ok(())
    }

    fn cycle(&mut self, rest: &mut Cursor<'a>) -> Outcome<()> {
        let (origin, returns) = (self.origin, self.frame().returns);
        self.frame().loops += 1;
        let (body, _) = self.block_until(rest, &["endloop"])?;
        self.frame().loops -= 1;
        self.origin = origin;
        self.emit(Action::Loop { body, latch: Vec::new(), counter: None });
        if let Some(flag) = self.frame().has_returned.filter(|_| self.frame().returns > returns) {
            let has_returned = self.kept(flag);
            self.break_if(has_returned);
        }
        Ok(())
    }

    /// A call, or an exit from a loop or a routine.
    pub(super) fn transfer(&mut self, instruction: &'a Instruction) -> Outcome<()> {
        let (kind, ending) = instruction.mnemonic.split_once('_').unwrap_or((&instruction.mnemonic, ""));
        let condition = match (kind, ending) {
            ("call", "") => return self.expand(self.il.callee(instruction)?, None),
            ("mcall", "") => return self.call_macro(instruction),
            ("ret", "dyn") | (_, "") => self.require_operands(instruction, 0).map(|()| None)?,
            ("ret" | "break" | "continue", "logicalz" | "logicalnz") => Some(self.condition(instruction)?),
            _ => return self.unsupported(instruction),
        };
        let is_in_loop = self.frame().loops > 0;
        if kind != "ret" && !is_in_loop {
            return self.fail("this is outside a loop");
        }
        self.frame().returns += usize::from(kind == "ret");
        let flag = (kind == "ret" && is_in_loop).then(|| {
            let flag = self.frame().has_returned.unwrap_or_else(|| self.variable("returned", Scalar::Bool.into()));
            *self.frame().has_returned.insert(flag)
        });
        let leave = |this: &mut Self| {
            if let Some(flag) = flag {
                this.assign(flag, truth(true));
            }
            this.emit(if kind == "continue" { Action::Continue } else { Action::Break });
        };
        match condition {
            Some(condition) => self.branch(condition, leave, |_| ()),
            None => leave(self),
        }
        Ok(())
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

    /// A group that fits in one wavefront runs in step on AMD's chips, so there a fence can serve as a barrier.
    pub(super) fn fence(&mut self, instruction: &Instruction) -> Outcome<()> {
        const SUFFIXES: [&str; 9] = ["fence", "threads", "lds", "memory", "gds", "mem", "read", "write", "only"];
        if !instruction.mnemonic.split('_').all(|suffix| SUFFIXES.contains(&suffix)) {
            return self.unsupported(instruction);
        }
        self.require_operands(instruction, 0)?;
        let has = |suffix| instruction.mnemonic.split('_').any(|own| own == suffix);
        // AMD's compiler writes the other forms for `mem_fence` alone, and these also for a barrier that it has cut down.
        let is_in_step = self.program.group_size() <= self.wavefront() && !has("gds") && !has("only");
        if !has("threads") && has("memory") && !(is_in_step && has("lds")) {
            self.emit(Action::Fence);
        }
        if has("threads") || is_in_step {
            self.emit(Action::Barrier);
        } else if !has("memory") {
            return self.fail("amdil can run a fence on LDS alone only in a group that fits in one wavefront");
        }
        Ok(())
    }
}
