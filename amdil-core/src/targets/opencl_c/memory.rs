//! OpenCL C for loads, stores and atomics. Every slot is a pointer to its scalar type.

use super::arithmetic::{converted, reinterpreted};
use super::{Dialect, Writer, slot_name, type_name};
use crate::ir::{Access, Lanes, Native, Operand, Slot, Space};
use crate::table::AtomicOp;
use crate::types::Type;

fn address_space(slot: &Slot) -> &'static str {
    match slot.space {
        Space::Lds(_) => "__local",
        Space::Private(_) => "__private",
        Space::Table(_) => "__constant",
        _ if slot.is_read_only() => "__global const",
        _ => "__global",
    }
}

impl Writer<'_> {
    fn pointer(&self, access: &Access) -> String {
        let mut terms: Vec<_> = access.index.iter().map(|index| format!("(long){}", self.value(index))).collect();
        if access.offset != 0 || terms.is_empty() {
            terms.push(format!("{}l", access.offset));
        }
        let (slot, mut sum) = (&self.program.slots[access.slot.0], terms.join(" + "));
        if slot.is_punned && self.dialect == Dialect::ForIntelCpu {
            // Given indexes that it can follow, that driver moves even a volatile load past a store of another size.
            sum = format!("({sum}) ^ (long){}", self.lanes(self.zero));
        }
        let name = slot_name(self.program, self.program.owner(access.slot));
        // A view's owner and a table are declared with another type.
        if slot.view.is_some() || !slot.contents.is_empty() {
            let (space, scalar) = (address_space(slot), type_name(slot.element.scalar.into()));
            let offset = slot.view.map_or(0, |view| view.offset);
            return format!("({space} {scalar} *)(({space} uchar *){name} + ({sum}) * {} + {offset})", slot.stride);
        }
        match slot.element.lanes {
            1 => format!("{name} + ({sum})"),
            lanes => format!("{name} + ({sum}) * {lanes}"),
        }
    }

    /// The type of all the elements together, and whether their address is aligned for it.
    fn moved(&self, access: &Access) -> (Type, bool) {
        let element = self.program.slots[access.slot.0].element;
        (Type::new(element.scalar, element.lanes * access.count), access.aligned || access.count == 1)
    }

    fn is_volatile(&self, access: &Access) -> bool {
        let slot = &self.program.slots[access.slot.0];
        // C lets a compiler take it that accesses of two types never overlap.
        let is_between_groups = !slot.is_read_only() && !slot.is_lds() && !slot.is_private();
        access.is_volatile || slot.is_punned || (self.is_fenced && is_between_groups)
    }

    /// Whether PoCL 7 might load again after a barrier, to save keeping the value. It does not look whether the memory has
    /// changed meanwhile, but it leaves a volatile load alone.
    ///
    /// It does that only to a value that is defined in one place. So a kernel with a single barrier is safe: there each
    /// value that outlives the barrier goes round a loop, and is also defined before that loop.
    fn may_be_loaded_again(&self, access: &Access) -> bool {
        let slot = &self.program.slots[access.slot.0];
        let has_plain_barriers = self.has_barrier && self.resumes.is_none();
        self.dialect == Dialect::ForPocl && has_plain_barriers && !slot.is_read_only() && !slot.is_private()
    }

    /// The access's address, as a pointer to `ty`.
    fn cast(&self, access: &Access, ty: Type) -> String {
        let space = address_space(&self.program.slots[access.slot.0]);
        let qualifier = if self.is_volatile(access) { " volatile" } else { "" };
        format!("(({space}{qualifier} {} *)({}))", type_name(ty), self.pointer(access))
    }

    fn guarded(&self, access: &Access, dest: Option<Lanes>, effect: String) -> String {
        let guard = access.guard.map(|guard| self.lanes(guard));
        match (guard, dest.map(|dest| self.lanes(dest))) {
            (None, None) => format!("{effect};"),
            (None, Some(dest)) => format!("{dest} = {effect};"),
            (Some(guard), None) => format!("if ({guard}) {effect};"),
            (Some(guard), Some(dest)) => format!("if ({guard}) {dest} = {effect}; else {dest} = 0;"),
        }
    }

    pub(super) fn load(&self, dest: Lanes, access: &Access) -> String {
        if let Some(at) = access.pixel() {
            let (image, channels) =
                (slot_name(self.program, access.slot), if dest.picks.len() == 1 { ".x" } else { "" });
            return format!("{} = read_imageui({image}, clamped, {}){channels};", self.lanes(dest), self.value(at));
        }
        let access = &Access { is_volatile: access.is_volatile || self.may_be_loaded_again(access), ..access.clone() };
        let value = match self.moved(access) {
            (ty, true) => format!("*{}", self.cast(access, ty)),
            (ty, false) if self.is_volatile(access) => {
                let lanes: Vec<_> =
                    (0..ty.lanes).map(|lane| format!("{}[{lane}]", self.cast(access, ty.scalar.into()))).collect();
                format!("({})({})", type_name(ty), lanes.join(", "))
            }
            (ty, false) => format!("vload{}(0, {})", ty.lanes, self.pointer(access)),
        };
        self.guarded(access, Some(dest), converted(&value, self.moved(access).0, dest.scalar))
    }

    pub(super) fn prefetch(&self, form: &Native) -> String {
        let Native::Prefetch(access) = form else { unreachable!("OpenCL C has no other native form") };
        let pointer = self.pointer(access);
        let call = match self.dialect {
            // Its `prefetch` does nothing.
            Dialect::ForPocl => format!("__builtin_prefetch((const void *)(size_t)({pointer}))"),
            Dialect::Plain | Dialect::ForIntelCpu => format!("prefetch({pointer}, 1)"),
        };
        self.guarded(access, None, call)
    }

    pub(super) fn store(&self, access: &Access, value: &Operand) -> String {
        if let Some(at) = access.pixel() {
            let image = slot_name(self.program, access.slot);
            return self.guarded(
                access,
                None,
                format!("write_imageui({image}, {}, (uint4)({}))", self.value(at), self.value(value)),
            );
        }
        let (ty, is_aligned) = self.moved(access);
        let value = converted(&self.value(value), value.ty(), ty.scalar);
        let effect = if is_aligned {
            format!("*{} = {value}", self.cast(access, ty))
        } else if self.program.slots[access.slot.0].is_punned {
            let pointer = self.cast(access, ty.scalar.into());
            let lanes: String = (0..ty.lanes).map(|lane| format!(" {pointer}[{lane}] = stored.s{lane:x};")).collect();
            format!("{{ {} stored = {value};{lanes} }}", type_name(ty))
        } else {
            format!("vstore{}({value}, 0, {})", ty.lanes, self.pointer(access))
        };
        self.guarded(access, None, effect)
    }

    pub(super) fn atomic(&self, op: AtomicOp, old: Option<Lanes>, access: &Access, values: &[Operand]) -> String {
        let operation = match op {
            AtomicOp::Add => "add",
            AtomicOp::Min => "min",
            AtomicOp::Max => "max",
            AtomicOp::And => "and",
            AtomicOp::Or => "or",
            AtomicOp::Xor => "xor",
            AtomicOp::Xchg => "xchg",
            AtomicOp::Cas => "cmpxchg",
        };
        let family = if values[0].ty().bytes() == 8 { "atom" } else { "atomic" };
        // A float is exchanged as its bits.
        let ty = values[0].ty();
        let bits = Type::from(if ty.scalar.is_float() { ty.scalar.unsigned() } else { ty.scalar });
        let values: Vec<_> = values.iter().map(|value| reinterpreted(&self.value(value), ty, bits.scalar)).collect();
        let pointer = if bits == ty { self.pointer(access) } else { self.cast(access, bits) };
        let call = format!("{family}_{operation}({pointer}, {})", values.join(", "));
        self.guarded(access, old, reinterpreted(&call, bits, ty.scalar))
    }
}
