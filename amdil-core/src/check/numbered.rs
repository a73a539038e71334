//! `R0`..`R255`, whose lanes have the type of what was last written to them.
//!
//! The expander needs a lane's type as soon as it reads it, before it has seen the rest of a loop. So this
//! module follows one path that reaches the read. If the kernel is right, every path agrees with that one;
//! `flow` checks that they do.

use crate::ir::{Lanes, Program, RegisterId, Role, Swizzle};
use crate::source::Span;
use crate::types::{Scalar, Type};

/// What a lane holds on the path followed.
#[derive(Clone, Copy)]
pub(super) enum Held {
    Nothing,
    /// A value of this type, from the statement at this span.
    Value(Scalar, Span),
    Spoiled,
}

/// What every lane holds at one point.
#[derive(Clone, Default)]
pub(super) struct Snapshot(Vec<[Held; 4]>);

struct Entry {
    number: u8,
    /// The IR register for each type that it has had.
    typed: Vec<RegisterId>,
    is_spoiled: bool,
}

#[derive(Default)]
pub(super) struct Numbered {
    entries: Vec<Entry>,
    held: Snapshot,
    /// The first entry of the innermost `DEF`, whose `R` registers are its own.
    bank: usize,
    /// IR registers whose entry a statement with an error may have written.
    pub spoiled: Vec<RegisterId>,
}

/// The number in a name such as `R12`, however large.
pub(super) fn register_number(name: &str) -> Option<u64> {
    let digits = name.strip_prefix(['R', 'r'])?;
    digits.starts_with(|c: char| c.is_ascii_digit()).then(|| digits.parse().ok())?
}

impl Numbered {
    /// The entry for `R<number>`, and whether it is new.
    pub fn entry(&mut self, number: u8) -> (usize, bool) {
        if let Some(found) = self.entries[self.bank..].iter().position(|entry| entry.number == number) {
            return (self.bank + found, false);
        }
        self.entries.push(Entry { number, typed: Vec::new(), is_spoiled: false });
        self.held.0.push([Held::Nothing; 4]);
        (self.entries.len() - 1, true)
    }

    pub fn name(&self, entry: usize) -> String {
        format!("R{}", self.entries[entry].number)
    }

    pub fn held(&self, entry: usize, lane: u8) -> Held {
        self.held.0[entry][lane as usize]
    }

    pub fn hold(&mut self, entry: usize, picks: &[u8], held: Held) {
        picks.iter().for_each(|&lane| self.held.0[entry][lane as usize] = held);
        let entry = &mut self.entries[entry];
        if matches!(held, Held::Spoiled) && !std::mem::replace(&mut entry.is_spoiled, true) {
            self.spoiled.extend(&entry.typed);
        }
    }

    /// The IR lanes that stand for `picks` of an entry while they hold a `scalar`.
    pub fn lanes(&mut self, program: &mut Program, entry: usize, scalar: Scalar, picks: Swizzle) -> Lanes {
        let existing = self.entries[entry].typed.iter().find(|id| program.registers[id.0].ty.scalar == scalar).copied();
        let register = existing.unwrap_or_else(|| {
            let role = self.entries[entry].typed.first().map_or(Role::Variable, |&first| Role::SharesWith(first));
            let register = program.add_register(self.name(entry), Type::new(scalar, 4), role).register;
            self.entries[entry].typed.push(register);
            self.spoiled.extend(self.entries[entry].is_spoiled.then_some(register));
            register
        });
        Lanes { register, scalar, picks }
    }

    pub fn snapshot(&self) -> Snapshot {
        self.held.clone()
    }

    /// Follows the path on which `snapshot` was taken, for the lanes that it had written.
    pub fn follow(&mut self, snapshot: &Snapshot) {
        for (now, then) in self.held.0.iter_mut().flatten().zip(snapshot.0.iter().flatten()) {
            if !matches!(then, Held::Nothing) {
                *now = *then;
            }
        }
    }

    pub fn enter_def(&mut self) -> usize {
        std::mem::replace(&mut self.bank, self.entries.len())
    }

    pub fn leave_def(&mut self, outer_bank: usize) {
        self.entries.truncate(self.bank);
        self.held.0.truncate(self.bank);
        self.bank = outer_bank;
    }
}
