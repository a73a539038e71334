//! Loads, stores and atomics, with the meaning of a failed check and of `.clip`.

use amdil_core::fault::{self, FaultKind};
use amdil_core::ir::{Access, Check, Lanes, Operand, Order};
use amdil_core::table::AtomicOp;
use amdil_core::types::Scalar;

use crate::alu;
use crate::group::Group;
use crate::registers::Active;
use crate::shadow::Touch;
use crate::slots::Layout;

/// The place of an element that is skipped: past the end of any memory, and far from overflow.
pub const NOWHERE: usize = usize::MAX / 2;

impl Group<'_> {
    /// Fills `places` with where each element is in its memory, in scalars: the first element of every active
    /// work-item, then the second, and so on.
    pub fn locate(&mut self, access: &Access, active: &Active) {
        if let Some(at) = access.pixel() {
            return self.locate_pixels(access, at, active);
        }
        self.locate_elements(access, active);
        // The private memory of a group's work-items lies end to end.
        if let Some((bytes, _)) = self.program.slots[self.program.owner(access.slot).0].private_layout() {
            let apart = bytes as usize / self.program.slots[access.slot.0].element.scalar.bytes();
            for (place, &item) in self.places.iter_mut().zip(active.iter().cycle()) {
                if *place != NOWHERE {
                    *place += usize::from(item) * apart;
                }
            }
        }
    }

    fn locate_and_count(&mut self, access: &Access, touch: Touch, active: &Active) {
        self.locate(access, active);
        if self.tally.is_some() {
            self.count_access(access, touch, active);
        }
    }

    fn locate_elements(&mut self, access: &Access, active: &Active) {
        let layout = self.launch.layouts[access.slot.0];
        let Layout { start, len, .. } = layout;
        let constant = Operand::Constant(Scalar::U32, if access.index.is_none() { vec![0] } else { Vec::new() });
        let index = access.index.as_ref().unwrap_or(&constant);
        let is_unsigned = index.ty().scalar == Scalar::U32;
        let indexes = self.registers.read(index, 0, active, &mut self.spare[0]);
        let misalignment = if access.aligned { access.count - 1 } else { 0 };
        let limit = (len + 1).saturating_sub(access.count) as u64;
        // Nearly every access is unsigned and good for all work-items, which needs no 128-bit arithmetic.
        let quick = |bits: &u64| bits.wrapping_add_signed(access.offset);
        let is_good = |first: u64| (first < limit) & (start.wrapping_add(first as usize) & misalignment == 0);
        if is_unsigned && indexes.iter().map(quick).fold(true, |all, first| all & is_good(first)) {
            self.places.clear();
            for element in 0..access.count {
                self.places.extend(indexes.iter().map(|bits| layout.place(element + quick(bits) as usize)));
            }
            return;
        }
        self.places.resize(access.count * active.len(), NOWHERE);
        let mut refused = None;
        for (position, &bits) in indexes.iter().enumerate() {
            let places = self.places[position..].iter_mut().step_by(active.len());
            let first = fault::first_element(access, bits);
            let is_aligned = first.is_none_or(|first| (start as i128 + first) & misalignment as i128 == 0);
            let is_whole = first.is_some_and(|first| (0..limit.into()).contains(&first));
            let is_allowed = is_aligned && (is_whole || access.clip);
            let is_disproved =
                (!is_whole && access.bounds == Check::Proved) || (!is_aligned && access.alignment == Check::Proved);
            if is_disproved || (!is_allowed && refused.is_none()) {
                refused = Some((active[position], first, is_disproved));
            }
            for (place, step) in places.zip(0..) {
                let element = first.filter(|_| is_allowed).and_then(|first| usize::try_from(first + step).ok());
                *place = element.filter(|&element| element < len).map_or(NOWHERE, |element| layout.place(element));
            }
        }
        if let Some((item, first, is_disproved)) = refused {
            let kernel = self.launch.kernel;
            let kind = || fault::refused_access(kernel, access, first, len as u64);
            if is_disproved && !self.launch.grid.is_stopped() {
                // It outranks any earlier fault of the kernel's own.
                self.fault = None;
            }
            self.fail(item, || {
                if is_disproved { FaultKind::CheckerBug(format!("it removed a check, yet {}", kind())) } else { kind() }
            });
        }
    }

    /// A load is clamped to the edge, and a store outside goes nowhere.
    fn locate_pixels(&mut self, access: &Access, at: &Operand, active: &Active) {
        let (slot, scalar) = (&self.program.slots[access.slot.0], at.ty().scalar);
        let window = self.launch.windows[access.slot.0].expect("an image is an argument");
        let inside = |bits: u64, size: usize| {
            let whole = if scalar.is_float() { scalar.float(bits).floor() as i128 } else { scalar.integer(bits) };
            let nearest = whole.clamp(0, size as i128 - 1);
            (slot.is_read_only() || nearest == whole).then_some(nearest as usize)
        };
        let [first, second, _] = &mut self.spare;
        let (xs, ys) = (self.registers.read(at, 0, active, first), self.registers.read(at, 1, active, second));
        let place = |(&x, &y)| {
            Some((inside(y, window.len / window.width)? * window.width + inside(x, window.width)?) * slot.element.lanes)
        };
        self.places.clear();
        self.places.extend(xs.iter().zip(ys).map(|pair| place(pair).unwrap_or(NOWHERE)));
    }

    pub fn load(&mut self, dest: Lanes, access: &Access, active: &Active) {
        if access.order != Order::Plain {
            // It is an atomic that changes nothing.
            let nothing = [Operand::splat(dest.ty(), 0)];
            return self.update(Touch::AtomicLoad, AtomicOp::Or, Some(dest), access, &nothing, active);
        }
        self.locate_and_count(access, Touch::Load, active);
        self.watch(access, Touch::Load, true, active);
        let (element, memory) =
            (self.program.slots[access.slot.0].element, self.slots.memory(self.launch, access.slot));
        self.results.resize(dest.picks.len() * active.len(), 0);
        for (lane, values) in self.results.chunks_exact_mut(active.len()).enumerate() {
            memory.gather(
                element.scalar,
                &self.places[lane / element.lanes * active.len()..],
                lane % element.lanes,
                values,
            );
        }
        if matches!(element.scalar, Scalar::I8 | Scalar::I16) {
            self.results.iter_mut().for_each(|bits| *bits = element.scalar.integer(*bits) as u64 & dest.scalar.mask());
        }
        // The byte may have been stored as another type.
        if element.scalar == Scalar::Bool {
            self.results.iter_mut().for_each(|bits| *bits = u64::from(*bits != 0));
        }
        self.registers.write(dest, active, &self.results);
    }

    pub fn store(&mut self, access: &Access, value: &Operand, active: &Active) {
        if access.order != Order::Plain {
            return self.atomic(AtomicOp::Xchg, None, access, std::slice::from_ref(value), active);
        }
        self.locate_and_count(access, Touch::Store, active);
        self.watch(access, Touch::Store, false, active);
        let (element, memory) =
            (self.program.slots[access.slot.0].element, self.slots.memory(self.launch, access.slot));
        let is_polled = self.launch.polled.includes(access);
        let mut changes_polled = false;
        for lane in 0..value.ty().lanes {
            let values = self.registers.read(value, lane, active, &mut self.spare[0]);
            let places = &self.places[lane / element.lanes * active.len()..];
            let shift = lane % element.lanes;
            changes_polled |= is_polled && memory.differs(element.scalar, places, shift, values);
            memory.scatter(element.scalar, places, shift, values);
        }
        if changes_polled {
            self.note_change(access);
        }
    }

    pub fn atomic(&mut self, op: AtomicOp, old: Option<Lanes>, access: &Access, values: &[Operand], active: &Active) {
        self.update(Touch::Atomic, op, old, access, values, active);
    }

    fn update(
        &mut self,
        touch: Touch,
        op: AtomicOp,
        old: Option<Lanes>,
        access: &Access,
        values: &[Operand],
        active: &Active,
    ) {
        self.locate_and_count(access, touch, active);
        let reads = op != AtomicOp::Xchg || (old.is_some() && !self.program.stores_by_exchanges);
        // What it acquires is ordered before the access itself, so such a one is judged afterwards.
        if !access.order.acquires() {
            self.watch(access, touch, reads, active);
        }
        if access.order != Order::Plain {
            std::sync::atomic::fence(std::sync::atomic::Ordering::SeqCst);
        }
        let launch = self.launch;
        let mut flags = launch.follows_handoffs.then(|| launch.flags.lock());
        if let Some(flags) = &mut flags {
            self.hand_off(flags, access, touch, active);
        }
        let (scalar, memory) = (values[0].ty().scalar, self.slots.memory(self.launch, access.slot));
        let [first, last, _] = &mut self.spare;
        let first = self.registers.read(&values[0], 0, active, first);
        let last = self.registers.read(&values[values.len() - 1], 0, active, last);
        self.results.clear();
        let mut has_changed = false;
        for ((&place, &first), &last) in self.places.iter().zip(first).zip(last) {
            let (old, new) = memory.update(scalar, place, |old| alu::atomic(op, scalar, old, [first, last]));
            has_changed |= new != old;
            self.results.push(old);
        }
        drop(flags);
        if access.order.acquires() {
            std::sync::atomic::fence(std::sync::atomic::Ordering::SeqCst);
            self.watch(access, touch, reads, active);
        }
        if has_changed && self.launch.polled.includes(access) {
            self.note_change(access);
        }
        if let Some(old) = old {
            self.registers.write(old, active, &self.results);
        }
    }
}
