//! Writing out an instruction that stands for several, so that the proofs, the simulator and the targets need to
//! know only those.

use super::expander::{Expander, Outcome};
use crate::emit::Emit;
use crate::ir::{Access, Action, Block, Input, Lanes, Operand, Origin, Program, Role};
use crate::table::Op;
use crate::types::Type;

pub(super) struct Sequence<'a> {
    program: &'a mut Program,
    accesses: &'a mut usize,
    block: Block,
    origin: Origin,
    /// `LANE`.
    pub lane: Lanes,
}

impl Expander<'_, '_> {
    /// What `write` emits, and what it returns.
    pub fn sequence<T>(&mut self, write: impl FnOnce(&mut Sequence) -> T) -> Outcome<(Block, T)> {
        let (lane, origin, registers) =
            (self.input(Input::Lane, |_| "LANE".into()), self.origin, self.program.registers.len());
        let mut sequence =
            Sequence { program: &mut self.program, accesses: &mut self.accesses, block: Vec::new(), origin, lane };
        let result = write(&mut sequence);
        let block = sequence.block;
        // Nearly every statement has a temporary of its own.
        self.spend(self.program.registers.len() - registers, origin.span)?;
        Ok((block, result))
    }

    /// Emits what `write` does, and returns the last action, which it leaves to the caller.
    pub fn leading_up_to(&mut self, write: impl FnOnce(&mut Sequence) -> Action) -> Outcome<Action> {
        let (block, last) = self.sequence(write)?;
        self.append(block);
        Ok(last)
    }

    pub fn require_multiple_of(&mut self, size: u32, what: &str) -> Outcome<()> {
        match self.program.group_size() {
            items if items.is_multiple_of(size) => Ok(()),
            items => {
                self.fail(self.origin.span, format!("{what} needs a group that is a multiple of {size}, not {items}"))
            }
        }
    }
}

impl Sequence<'_> {
    /// `access` as a new one of its own.
    pub fn another(&mut self, access: Access) -> Access {
        *self.accesses += 1;
        Access { id: *self.accesses - 1, ..access }
    }

    pub fn shuffle(&mut self, value: impl Into<Operand>, lane: impl Into<Operand>) -> Lanes {
        let value = value.into();
        let dest = self.temporary(value.ty());
        self.emit(Action::Shuffle { dest, value, lane: lane.into() });
        dest
    }
}

impl Emit for Sequence<'_> {
    fn cursor(&mut self) -> (&mut Block, Origin) {
        (&mut self.block, self.origin)
    }

    fn temporary(&mut self, ty: Type) -> Lanes {
        self.program.add_register(String::new(), ty, Role::Variable)
    }

    fn compute(&mut self, op: Op, dest: Lanes, sources: Vec<Operand>) {
        self.emit(Action::Compute { op, dest, sources });
    }
}
