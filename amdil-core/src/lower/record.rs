//! The fault record: how a kernel writes it, and how the host reads it.
//!
//! A branch at every check would keep the driver from overlapping loads. So a work-item keeps its first failed
//! check in registers, without branching, and reports it when it ends. The first to report claims the record.

use super::{Argument, Lowered, Lowering};
use crate::check::Checked;
use crate::emit::Emit;
use crate::fault::{self, Fault, FaultKind};
use crate::ir::{Access, Action, Input, Lanes, Operand, Origin, Passing, SlotId, Space};
use crate::table::{AtomicOp, Op};
use crate::types::{Scalar, Type};

/// The words of the record: the kernel's number (0 while there is no fault), the site, the index lane and the
/// length (low word first), and `GID`.
pub const RECORD_WORDS: usize = 9;

/// A site's code is its number, then this many bits that say which slot's length to report.
const SLOT_BITS: u32 = 7;
const _: () = assert!(crate::limits::PARAMETERS < 1 << SLOT_BITS && crate::limits::LIFTED_BUFFERS < 1 << SLOT_BITS);

/// A place where a check can fail.
#[derive(Debug)]
pub(super) struct Site {
    origin: Origin,
    subject: Subject,
}

/// What a check is about.
#[derive(Debug)]
pub(super) enum Subject {
    /// One access, or several with one index, in order.
    Accesses(Vec<(Origin, Access)>),
    Assertion(Option<&'static str>),
}

pub(super) struct Record {
    /// Whether every check so far has held. Until one fails, `site` and `index` follow the latest.
    is_clean: Lanes,
    site: Lanes,
    index: Lanes,
    sites: Vec<Site>,
}

impl Lowering<'_> {
    fn new_record(&mut self) -> Record {
        let is_wide = |access: &Access| access.index.as_ref().is_some_and(|index| index.ty().scalar.bytes() == 8);
        let index =
            if self.kernel.program().any(|action| action.accesses().any(is_wide)) { Scalar::U64 } else { Scalar::U32 };
        let [is_clean, site, index] =
            [("clean", Scalar::Bool, 1), ("site", Scalar::U32, 0), ("index", index, 0)].map(|(name, scalar, value)| {
                let lanes = self.variable(name, scalar.into());
                self.assign(lanes, Operand::splat(lanes.ty(), value));
                lanes
            });
        Record { is_clean, site, index, sites: Vec::new() }
    }

    /// Notes a fault unless `holds`.
    pub(super) fn note_fault(&mut self, subject: Subject, holds: Operand) {
        let access = if let Subject::Accesses(all) = &subject { Some(&all[0].1) } else { None };
        let mut record = self.record.take().unwrap_or_else(|| self.hoisted(Self::new_record));
        let Record { is_clean, site, index, .. } = record;
        let slot = access.map_or(0, |access| self.program.owner(access.slot).0);
        let code = record.sites.len() << SLOT_BITS | slot.min((1 << SLOT_BITS) - 1);
        self.compute(Op::Select, site, vec![is_clean.into(), Operand::splat(site.ty(), code as i128), site.into()]);
        if let Some(lane) = access.and_then(|access| access.index.clone()) {
            let bits = self.retype(Op::Bitcast, lane.ty().scalar.unsigned(), lane);
            let bits = self.retype(Op::Cvt, index.scalar, bits);
            self.compute(Op::Select, index, vec![is_clean.into(), bits, index.into()]);
        }
        self.compute(Op::And, is_clean, vec![is_clean.into(), holds]);
        record.sites.push(Site { origin: self.origin, subject });
        self.record = Some(record);
    }

    /// Emits the epilogue, if any check can fail.
    pub(super) fn report_fault(&mut self) -> Vec<Site> {
        let Some(record) = self.record.take() else { return Vec::new() };
        let word = Type::from(Scalar::U32);
        let slot = self.own_buffer("fault", Space::Buffer(Passing::ReadWrite), Argument::FaultRecord);
        let kernel = self.argument("kernel", Input::KernelId, word);
        let has_failed = self.op(Op::Not, [record.is_clean.into()]);
        let claim = |this: &mut Self| {
            let owner = this.temporary(word);
            let (access, values) = (Access::fixed(slot, 0, 1), vec![Operand::splat(word, 0), kernel.into()]);
            this.emit(Action::Atomic { op: AtomicOp::Cas, old: Some(owner), access, values });
            let is_first = this.with(Op::Eq, owner, 0);
            this.branch(is_first, |this| this.fill_record(slot, &record), |_| ());
        };
        self.branch(has_failed, claim, |_| ());
        record.sites
    }

    fn fill_record(&mut self, slot: SlotId, record: &Record) {
        let which = self.with(Op::And, record.site, (1 << SLOT_BITS) - 1);
        let mut len = Operand::splat(self.conventions.length.into(), 0);
        for argument in self.arguments.clone() {
            if let Argument::Buffer(buffer, _) = argument {
                let is_it = self.with(Op::Eq, which, buffer.0 as i128);
                len = self.op(Op::Select, [is_it.into(), self.provided(Input::Len64(buffer)).into(), len]).into();
            }
        }
        let mut words = vec![record.site.into()];
        for number in [record.index.into(), len] {
            words.extend(self.words(number).into_iter().chain([Operand::splat(Scalar::U32.into(), 0)]).take(2));
        }
        let id = self.global_id();
        words.extend((0..3).map(|axis| id.lane(axis).into()));
        for (offset, value) in (1..).zip(words) {
            self.emit(Action::Store { access: Access::fixed(slot, offset, 1), value });
        }
    }
}

impl Lowered {
    /// Whether a launch can write the fault record.
    pub fn can_fault(&self) -> bool {
        !self.sites.is_empty()
    }

    /// The fault that `kernel`, lowered as `self`, wrote to `record`; `None` if it cannot have written that.
    pub fn read_fault(&self, kernel: &Checked, record: &[u32; RECORD_WORDS]) -> Option<Fault> {
        let &[_, code, index_low, index_high, len_low, len_high, x, y, z] = record;
        let Site { origin, subject } = self.sites.get((code >> SLOT_BITS) as usize)?;
        let accesses = match subject {
            Subject::Accesses(accesses) => accesses,
            Subject::Assertion(rule) => {
                return Some(fault::fault(kernel, *origin, [x, y, z], FaultKind::assertion(*rule)));
            }
        };
        let wide = |low: u32, high: u32| u64::from(high) << 32 | u64::from(low);
        let len = self.program.slots[accesses[0].1.slot.0].fixed_len().unwrap_or(wide(len_low, len_high));
        let first_element = |access: &Access| fault::first_element(access, wide(index_low, index_high));
        let is_inside = |access: &Access| {
            first_element(access).is_some_and(|first| first >= 0 && first + access.count as i128 <= len.into())
        };
        // One that is inside has been refused only if it is alone, and misaligned.
        let (origin, access) = accesses.iter().find(|(_, access)| !is_inside(access)).unwrap_or(&accesses[0]);
        let index = first_element(access);
        Some(fault::fault(kernel, *origin, [x, y, z], fault::refused_access(kernel, access, index, len)))
    }
}
