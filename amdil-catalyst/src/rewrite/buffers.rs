//! Lifted IR sees every buffer as unsigned bits. In source a buffer has one type, which should be its parameter's.

use amdil_core::emit::Emit;
use amdil_core::ir::{self, Action, Block, Lanes, Operand, Origin, Passing, Program, Role, Statement};
use amdil_core::table::{AtomicOp, Op};
use amdil_core::types::{Scalar, Type};

struct Retyper<'a> {
    program: &'a mut Program,
    block: Block,
    origin: Origin,
}

/// Gives each buffer's slot the type of its parameter, unless an atomic needs the slot's own.
pub(super) fn retype(program: &mut Program) {
    let parameters = program.parameters.iter().filter(|parameter| parameter.passing != Passing::Value);
    let mut types: Vec<_> = parameters.map(|parameter| parameter.ty).collect();
    ir::walk(&program.body, &mut |statement| {
        if let Action::Atomic { op, access, .. } = &statement.action
            && let Some(ty) = types.get_mut(access.slot.0)
            && (ty.scalar.is_float() || matches!(op, AtomicOp::Min | AtomicOp::Max))
        {
            *ty = program.slots[access.slot.0].element;
        }
    });
    program.slots.iter_mut().zip(types).for_each(|(slot, ty)| slot.element = ty);
    let body = std::mem::take(&mut program.body);
    program.body = Retyper { program, block: Vec::new(), origin: Origin::default() }.retyped(body);
}

impl Retyper<'_> {
    fn retyped(&mut self, block: Block) -> Block {
        self.captured(|this| block.into_iter().for_each(|statement| this.statement(statement)))
    }

    fn statement(&mut self, Statement { mut action, origin }: Statement) {
        if let Action::If { then: first, otherwise: second, .. } | Action::Loop { body: first, latch: second, .. } =
            &mut action
        {
            *first = self.retyped(std::mem::take(first));
            *second = self.retyped(std::mem::take(second));
        }
        self.origin = origin;
        let element = action.accesses().next().map(|access| self.program.slots[access.slot.0].element.scalar);
        let Some(element) = element else { return self.emit(action) };
        let (result, values) = match &mut action {
            Action::Load { dest, .. } => (Some(dest), &mut [][..]),
            Action::Store { value, .. } => (None, std::slice::from_mut(value)),
            Action::Atomic { old, values, .. } => (old.as_mut(), &mut values[..]),
            _ => unreachable!("IL has no other access"),
        };
        for value in values {
            *value = self.retype(Op::Bitcast, element.lane(), value.clone());
        }
        let Some(result) = result.filter(|result| result.scalar != element.lane()) else { return self.emit(action) };
        let typed = self.temporary(Type::new(element.lane(), result.picks.len()));
        let dest = std::mem::replace(result, typed);
        self.emit(action);
        self.compute(Op::Bitcast, dest, vec![typed.into()]);
        if matches!(element, Scalar::I8 | Scalar::I16) {
            // The load has copied the sign into the bits above.
            self.compute(Op::And, dest, vec![dest.into(), Operand::splat(dest.ty(), element.mask().into())]);
        }
    }
}

impl Emit for Retyper<'_> {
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
