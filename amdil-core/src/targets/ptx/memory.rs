//! PTX for loads, stores and atomics. A guard becomes a predicate, so a check adds no branch.

use super::carries::is_opaque;
use super::{Writer, braced, slot_name, type_name};
use crate::ir::{Access, Action, Lanes, Operand, Order, SlotId, Space};
use crate::lower::{Feature, Machine};
use crate::table::{AtomicOp, Op};
use crate::types::Scalar;

/// The widest machine access, in bytes and in lanes.
const WIDEST: (usize, usize) = (16, 4);
/// Offsets below this fit in the instruction.
const NEAR: i64 = 1 << 22;
/// How many addresses are kept for the accesses that follow.
const KNOWN_ADDRESSES: usize = 4;

/// The register that has the address of an index in a slot.
///
/// If guarded accesses each worked it out anew, the assembler would give each a copy, under its guard.
pub(super) struct KnownAddress {
    slot: SlotId,
    index: Lanes,
    register: String,
}

impl KnownAddress {
    pub fn outlasts(&self, action: &Action) -> bool {
        !is_opaque(action) && !action.defs().iter().any(|lanes| lanes.overlaps(&self.index))
    }
}

/// Where an access is, and how its instructions begin.
pub(super) struct Address {
    base: String,
    offset: i64,
    predicate: String,
    space: &'static str,
}

impl Address {
    pub fn at(&self, bytes: usize) -> String {
        format!("[{}+{}]", self.base, self.offset + bytes as i64)
    }
}

impl Writer<'_> {
    /// A register with the address of the index of `access`. The sum wraps, which does no harm where the guard holds.
    pub(super) fn indexed(&mut self, access: &Access, pointer: Scalar) -> String {
        let slot = &self.program.slots[access.slot.0];
        let start = match slot.is_lds() {
            true => self.computed("mov.u32", pointer, &[&self.lds_address(access.slot)]),
            false => format!("%{}", slot_name(self.program, self.program.owner(access.slot))),
        };
        let Some(index) = &access.index else { return start };
        let (scalar, mut lane) = (index.ty().scalar, self.value(index, 0));
        if scalar.bits() > pointer.bits() {
            lane = self.computed("cvt.u32.u64", pointer, &[&lane]);
        }
        let scale = if scalar.bits() < pointer.bits() {
            format!("mad.wide.{}", type_name(scalar))
        } else {
            format!("mad.lo.{pointer}")
        };
        self.computed(&scale, pointer, &[&lane, &slot.stride.to_string(), &start])
    }

    /// The same, shared between guarded accesses.
    fn indexed_once(&mut self, access: &Access, pointer: Scalar) -> String {
        let (Some(Operand::Register { lanes: index, negated: false, .. }), Some(_)) = (&access.index, access.guard)
        else {
            return self.indexed(access, pointer);
        };
        if let Some(known) =
            self.addresses.iter().find(|known| known.slot == access.slot && known.index.overlaps(index))
        {
            return known.register.clone();
        }
        let register = self.indexed(access, pointer);
        self.addresses.insert(0, KnownAddress { slot: access.slot, index: *index, register: register.clone() });
        self.addresses.truncate(KNOWN_ADDRESSES);
        register
    }

    pub(super) fn address(&mut self, access: &Access) -> Address {
        let slot = &self.program.slots[access.slot.0];
        let (space, pointer) = match slot.space {
            Space::Lds(_) => ("shared", Scalar::U32),
            Space::Private(_) => ("local", Scalar::U64),
            _ => ("global", Scalar::U64),
        };
        let (size, mut base) = (slot.stride as i64, self.indexed_once(access, pointer));
        let within = slot.view.filter(|_| !slot.is_lds()).map_or(0, |view| view.offset as i64);
        let mut offset = access.offset.wrapping_mul(size).wrapping_add(within);
        if !(-NEAR..NEAR).contains(&offset) {
            let far = std::mem::take(&mut offset) as u64 & pointer.mask();
            base = self.computed(&format!("add.{pointer}"), pointer, &[&base, &far.to_string()]);
        }
        Address { base, offset, predicate: self.predicate(access), space }
    }

    pub(super) fn predicate(&self, access: &Access) -> String {
        access.guard.map_or(String::new(), |guard| format!("@{} ", self.register(guard, 0)))
    }

    /// The order of `access` and its scope. Before Volta, lowering has put fences round it instead.
    fn order(&mut self, access: &Access) -> String {
        let order = match access.order {
            _ if !self.options.has_feature(Feature::Ordered) => return String::new(),
            Order::Plain => return String::new(),
            Order::Relaxed => "relaxed",
            Order::Acquire => "acquire",
            Order::Release => "release",
            Order::AcquireRelease => "acq_rel",
        };
        self.uses(Feature::Ordered);
        format!(".{order}.{}", if self.program.slots[access.slot.0].is_lds() { "cta" } else { "gpu" })
    }

    fn aligned_lanes(&self, access: &Access) -> usize {
        self.program.slots[access.slot.0].element.lanes * if access.aligned { access.count } else { 1 }
    }

    /// Whether it moves 16-bit floats two to a word, since so many are more than one access takes.
    fn is_paired(&self, access: &Access) -> bool {
        self.program.slots[access.slot.0].element.scalar.is_half() && self.aligned_lanes(access) > WIDEST.1
    }

    /// The machine accesses that move `lanes`, or their pairs: each one's type suffix, registers and address.
    fn pieces(&self, access: &Access, address: &Address, lanes: &[String]) -> Vec<(String, String, String)> {
        let scalar =
            if self.is_paired(access) { Scalar::U32 } else { self.program.slots[access.slot.0].element.scalar };
        let width = self.aligned_lanes(access).min(WIDEST.0 / scalar.bytes()).min(WIDEST.1);
        let piece = |(number, lanes): (usize, &[String])| {
            let stored = if scalar.is_quarter() { Scalar::U8 } else { scalar };
            let (ty, at) = (type_name(stored), address.at(number * width * scalar.bytes()));
            match lanes {
                [lane] => (ty, lane.clone(), at),
                _ => (format!("v{width}.{ty}"), braced(lanes), at),
            }
        };
        lanes.chunks(width).enumerate().map(piece).collect()
    }

    pub(super) fn load(&mut self, dest: Lanes, access: &Access) {
        if let Some(at) = access.pixel() {
            return self.load_pixel(dest, access, at);
        }
        let address = self.address(access);
        let lanes = self.registers(dest);
        let pairs = self
            .is_paired(access)
            .then(|| lanes.chunks(2).map(|_| self.computed("mov.b32", Scalar::U32, &["0"])).collect::<Vec<_>>());
        if access.guard.is_some() && pairs.is_none() {
            self.compute(Op::Mov, dest, &[Operand::splat(dest.ty(), 0)]);
        }
        let order =
            if access.is_volatile && access.order == Order::Plain { ".volatile".into() } else { self.order(access) };
        let cached = if self.program.slots[access.slot.0].is_read_only() { ".nc" } else { "" };
        for (ty, registers, at) in self.pieces(access, &address, pairs.as_ref().unwrap_or(&lanes)) {
            self.emit(&format!("{}ld{order}.{}{cached}.{ty}", address.predicate, address.space), &[&registers, &at]);
        }
        for (pair, lanes) in pairs.iter().flatten().zip(lanes.chunks(2)) {
            self.emit("mov.b32", &[&braced(lanes), pair]);
        }
    }

    pub(super) fn store(&mut self, access: &Access, value: &Operand) {
        if let Some(at) = access.pixel() {
            return self.store_pixel(access, at, value);
        }
        let address = self.address(access);
        let ty = value.ty();
        let mut lanes: Vec<_> = (0..ty.lanes)
            .map(|lane| match (value, self.value(value, lane)) {
                // A narrow store takes its value from a register only.
                (Operand::Constant(..), constant) if ty.scalar.is_integer() => {
                    self.computed(&format!("mov.{}", type_name(ty.scalar)), ty.scalar, &[&constant])
                }
                (_, lane) => lane,
            })
            .collect();
        if self.is_paired(access) {
            lanes = lanes.chunks(2).map(|pair| self.computed("mov.b32", Scalar::U32, &[&braced(pair)])).collect();
        }
        let order = self.order(access);
        for (ty, registers, at) in self.pieces(access, &address, &lanes) {
            self.emit(&format!("{}st{order}.{}.{ty}", address.predicate, address.space), &[&at, &registers]);
        }
    }

    pub(super) fn atomic(&mut self, op: AtomicOp, old: Option<Lanes>, access: &Access, values: &[Operand]) {
        let (address, scalar) = (self.address(access), values[0].ty().scalar);
        let (ty, bits) = (type_name(scalar), scalar.bits());
        let operation = match op {
            AtomicOp::Add if scalar.is_float() => {
                self.uses(Feature::FloatAtomic(scalar));
                format!("add.{ty}")
            }
            AtomicOp::Add => format!("add.u{bits}"),
            AtomicOp::Min => format!("min.{ty}"),
            AtomicOp::Max => format!("max.{ty}"),
            AtomicOp::And => format!("and.b{bits}"),
            AtomicOp::Or => format!("or.b{bits}"),
            AtomicOp::Xor => format!("xor.b{bits}"),
            AtomicOp::Xchg => format!("exch.b{bits}"),
            AtomicOp::Cas => format!("cas.b{bits}"),
        };
        let values = values.iter().map(|value| self.value(value, 0)).collect::<Vec<_>>().join(", ");
        // The result goes through a new register, since `old` may also be one of the values.
        let zero = self.value(&Operand::splat(scalar.into(), 0), 0);
        let found = self.computed(&format!("mov.{ty}"), scalar, &[&zero]);
        let order = self.order(access);
        self.emit(
            &format!("{}atom{order}.{}.{operation}", address.predicate, address.space),
            &[&found, &address.at(0), &values],
        );
        if let Some(old) = old {
            self.emit(&format!("mov.{ty}"), &[&self.register(old, 0), &found]);
        }
    }
}
