//! Runs of accesses that share the work of their checks.
//!
//! A *run* is the accesses of one straight stretch that have the same index, in slots of the same length, and differ
//! only in their constant parts. Each keeps a guard of its own, so each does just what it would do alone. But:
//!
//! - The *room* that the slot has from the index on is worked out once, and a guard is then one compare with a constant.
//! - Those with no other check between them note one fault together. They are all in range if the two outermost are, and
//!   from the index and the length the host can tell which was the first to be refused.

use std::collections::HashMap;

use super::{Lowering, Subject};
use crate::emit::Emit;
use crate::ir::{self, Access, Action, Check, Input, Lanes, Operand, Origin, SlotId, Statement};
use crate::table::Op;
use crate::types::Scalar;

/// A room is capped at this, so that it fits 32 bits. No constant part of a run that has one comes near it.
const MOST_ROOM: i128 = 1 << 31;
/// The most runs that are looked for at once, which keeps the search linear.
const OPEN_RUNS: usize = 32;

#[derive(Default)]
pub(super) struct Runs {
    all: Vec<Run>,
    /// Set while an access of a run is being lowered.
    pub current: Option<Member>,
}

#[derive(Default)]
struct Run {
    /// Whether its accesses end at different places, all a short way past an unsigned index.
    uses_room: bool,
    room: Option<Lanes>,
    is_aligned: Option<Lanes>,
    /// Whether so many elements are in range from this constant part on.
    in_range: HashMap<(i64, usize), Lanes>,
}

pub(super) struct Member {
    run: usize,
    /// The accesses whose fault it notes: itself and those that follow it, or none if an earlier one has.
    notes: Vec<(Origin, Access)>,
}

/// What the accesses of a run have in common.
#[derive(PartialEq)]
struct Key {
    owner: SlotId,
    len: Option<u64>,
    index: Option<(ir::RegisterId, u8)>,
    /// If their alignment is checked, what makes that the same test for all.
    alignment: Option<(SlotId, usize, i64)>,
}

/// A run as it is being found: for each of its notes, the positions of the accesses that share it.
type Notes = Vec<Vec<usize>>;

fn can_fault(action: &Action) -> bool {
    let is_fallible = |access: &Access| access.alignment == Check::Needed || (access.is_checked() && !access.clip);
    matches!(action, Action::Assert { .. }) || action.accesses().any(is_fallible)
}

fn access_of(statement: &Statement) -> &Access {
    statement.action.accesses().next().expect("a run is of accesses")
}

impl Lowering<'_> {
    fn key(&self, action: &Action) -> Option<Key> {
        let (Action::Load { access, .. } | Action::Store { access, .. } | Action::Atomic { access, .. }) = action
        else {
            return None;
        };
        let index = match access.index {
            _ if access.bounds != Check::Needed => return None,
            None => None,
            Some(Operand::Register { lanes, negated: false, .. }) if lanes.scalar.is_integer() => {
                Some((lanes.register, lanes.picks[0]))
            }
            Some(_) => return None,
        };
        let phase = (access.slot, access.count, access.offset.rem_euclid(access.count as i64));
        let alignment = (access.alignment == Check::Needed).then_some(phase);
        Some(Key {
            owner: self.program.owner(access.slot),
            len: self.program.slots[access.slot.0].fixed_len(),
            index,
            alignment,
        })
    }

    /// The members of the runs of `block`, by their positions in it.
    pub(super) fn find_runs(&mut self, block: &[Statement]) -> HashMap<usize, Member> {
        let mut open: Vec<(Key, Notes)> = Vec::new();
        let mut ended = Vec::new();
        // The last access that can fault, unless something else that can has come since.
        let mut last_fallible = None;
        for (position, statement) in block.iter().enumerate() {
            let action = &statement.action;
            if let Some(key) = self.key(action) {
                let known = open.iter().position(|(own, _)| *own == key).unwrap_or_else(|| {
                    ended.extend((open.len() == OPEN_RUNS).then(|| open.remove(0)));
                    open.push((key, Vec::new()));
                    open.len() - 1
                });
                match open[known].1.last_mut() {
                    Some(shared) if shared.last().copied() == last_fallible && !access_of(statement).clip => {
                        shared.push(position)
                    }
                    _ => open[known].1.push(vec![position]),
                }
            }
            let inside = std::slice::from_ref(statement);
            // A jump, even from inside a branch or a loop, may skip the rest of a run.
            let is_control = matches!(
                action,
                Action::If { .. } | Action::Loop { .. } | Action::Break | Action::Continue | Action::Return
            );
            if is_control || ir::any(inside, can_fault) {
                last_fallible = action.accesses().all(|access| !access.clip).then_some(position);
            }
            let mut written = Vec::new();
            if !is_control {
                ir::walk(inside, &mut |statement| written.extend(statement.action.defs()));
            }
            let is_written =
                |(register, lane)| written.iter().any(|it: &Lanes| it.register == register && it.picks.contains(&lane));
            ended.extend(open.extract_if(.., |(key, _)| is_control || key.index.is_some_and(is_written)));
        }
        let mut members = HashMap::new();
        for (_, notes) in ended.into_iter().chain(open).filter(|(_, notes)| notes.iter().flatten().count() > 1) {
            self.add_run(block, notes, &mut members);
        }
        members
    }

    fn add_run(&mut self, block: &[Statement], notes: Notes, members: &mut HashMap<usize, Member>) {
        let accesses: Vec<_> = notes.iter().flatten().map(|&position| access_of(&block[position])).collect();
        let first = accesses[0];
        let index = first.index.as_ref().map(|index| index.ty().scalar);
        let uses_room = self.program.slots[first.slot.0].fixed_len().is_none()
            && (index == Some(Scalar::U32) || index == Some(self.conventions.length))
            && accesses.iter().all(|access| (0..MOST_ROOM / 2).contains(&access.offset.into()))
            && accesses.iter().any(|access| end_of(access) != end_of(first));
        let run = self.runs.all.len();
        self.runs.all.push(Run { uses_room, ..Run::default() });
        for shared in notes {
            let noted = shared.iter().map(|&position| (block[position].origin, access_of(&block[position]).clone()));
            members.extend(shared.iter().map(|&position| (position, Member { run, notes: Vec::new() })));
            members.insert(shared[0], Member { run, notes: noted.collect() });
        }
    }

    /// Whether `access`, which is of the run of `member`, is in range.
    fn in_range_within(&mut self, member: &Member, access: &Access) -> Lanes {
        let place = (access.offset, access.count);
        if let Some(&known) = self.runs.all[member.run].in_range.get(&place) {
            return known;
        }
        let in_range = if self.runs.all[member.run].uses_room {
            let room = self.runs.all[member.run].room.unwrap_or_else(|| self.room(access));
            self.runs.all[member.run].room = Some(room);
            self.with(Op::Ge, room, end_of(access).into())
        } else {
            self.in_range(access)
        };
        self.runs.all[member.run].in_range.insert(place, in_range);
        in_range
    }

    /// How many elements the buffer of `access` has from its index on, as a `u32`.
    fn room(&mut self, access: &Access) -> Lanes {
        let (owner, index) = (self.program.owner(access.slot), access.index.clone().expect("such a run has an index"));
        let short_len = self.short_lens.get(&owner).copied().filter(|_| index.ty().scalar == Scalar::U32);
        let len = short_len.unwrap_or_else(|| self.provided(Input::Len64(owner)));
        let index = self.retype(Op::Cvt, len.scalar, index);
        let at_least = self.op(Op::Max, [len.into(), index.clone()]);
        let room = self.op(Op::Sub, [at_least.into(), index]);
        if room.scalar == Scalar::U32 {
            return room;
        }
        let capped = self.with(Op::Min, room, MOST_ROOM);
        let word = self.temporary(Scalar::U32.into());
        self.compute(Op::Cvt, word, vec![capped.into()]);
        word
    }

    /// As `guarded`, for an access of a run. It also notes the faults that are this member's to note.
    pub(super) fn guarded_within(
        &mut self,
        member: Member,
        written: &Access,
    ) -> (Access, Option<Lanes>, Option<Lanes>) {
        let in_range = self.in_range_within(&member, written);
        let known = self.runs.all[member.run].is_aligned;
        let aligned = known.or_else(|| (written.alignment == Check::Needed).then(|| self.is_aligned(written)));
        self.runs.all[member.run].is_aligned = aligned;
        let guard = self.both(Some(in_range), aligned);
        // If any is misaligned then all are, and so the first is the one that faults.
        if member.notes.len() == 1 || (aligned.is_some() && !member.notes.is_empty()) {
            self.note_own_fault(written, guard, aligned);
        }
        if member.notes.len() > 1 {
            let accesses = || member.notes.iter().map(|(_, access)| access);
            let highest = accesses().max_by_key(|access| end_of(access)).expect("there are some");
            let lowest = accesses().min_by_key(|access| access.offset).expect("there are some");
            let mut holds = self.in_range_within(&member, highest);
            let may_be_negative =
                lowest.offset < 0 || lowest.index.as_ref().is_some_and(|it| it.ty().scalar.is_signed());
            if may_be_negative {
                let starts_inside = self.in_range_within(&member, lowest);
                holds = self.op(Op::And, [holds.into(), starts_inside.into()]);
            }
            self.note_fault(Subject::Accesses(member.notes), holds.into());
        }
        (Access { guard, ..written.clone() }, Some(in_range), aligned)
    }
}

fn end_of(access: &Access) -> i64 {
    access.offset + access.count as i64
}
