//! One thread's counts.

use amdil_core::ir::{Access, Action, Lanes, MatrixMove, Native, Pipeline, Program, Space, Statement};
use amdil_core::source::Span;
use amdil_core::table::Op;
use amdil_core::types::Scalar;

use super::Counts;
use super::memory_model::{self, Addresses, IDLE, Sharing, WIDEST_PIECE};
use crate::access::NOWHERE;
use crate::group::Group;
use crate::registers::Active;
use crate::shadow::Touch;
use crate::waves::WAVE;

pub struct Tally {
    pub groups: u64,
    pub statements: Vec<(Span, Counts)>,
    /// For each token at which a statement starts, the place of that in `statements`.
    places: Vec<Option<u32>>,
    /// That of the one that is running. There is none within a fallback that the hardware would not run.
    current: Option<usize>,
    /// The byte of LDS at which each slot that owns some starts.
    lds_offsets: Vec<Option<u64>>,
}

impl Tally {
    pub fn new(program: &Program, tokens: usize) -> Tally {
        let lds_offsets = program.lds_offsets().collect();
        Tally { groups: 0, statements: Vec::new(), places: vec![None; tokens + 1], current: None, lds_offsets }
    }

    fn enter(&mut self, span: Span) -> &mut Counts {
        let place = *self.places[span.start as usize].get_or_insert_with(|| {
            self.statements.push((span, Counts::default()));
            self.statements.len() as u32 - 1
        });
        self.current = Some(place as usize);
        &mut self.statements[place as usize].1
    }

    fn current(&mut self) -> Option<&mut Counts> {
        Some(&mut self.statements[self.current?].1)
    }
}

/// Those of the `active` work-items that are in each wave.
fn waves(mut active: &Active) -> impl Iterator<Item = &Active> {
    std::iter::from_fn(move || {
        let own = usize::from(*active.first()?) / WAVE;
        let is_own = |item: &u16| usize::from(*item) / WAVE == own;
        let count = if active.get(WAVE - 1).is_some_and(is_own) { WAVE } else { active.partition_point(is_own) };
        active.split_off(..count)
    })
}

/// What a work-item's share of a wave's product takes, if it has so many lanes of the sums `d` and of the factor `a`.
fn product_operations(d: Lanes, a: Lanes) -> (Scalar, usize) {
    let in_lane = if a.scalar.is_integer() { 4 } else { 1 };
    // A has 16 rows, so a row has as many elements as two work-items.
    let depth = 2 * a.picks.len() * in_lane;
    (d.scalar, 2 * d.picks.len() * depth)
}

/// The type that `action` computes in, and its operations for each work-item.
fn operations(action: &Action) -> Option<(Scalar, usize)> {
    Some(match action {
        Action::Compute { op, sources, .. } if !op.only_moves() => {
            let each = match op {
                Op::Fma | Op::Mad | Op::Dot => 2,
                Op::Dot4 => 8,
                _ => 1,
            };
            (sources[0].ty().scalar, each * sources[0].ty().lanes)
        }
        Action::Carry { dest, sources, .. } => (dest.scalar, sources.len() - 1),
        Action::Wave { dest, .. } => (dest.scalar, dest.picks.len()),
        Action::Atomic { values, .. } => (values[0].ty().scalar, 1),
        Action::Native { form, .. } => match **form {
            Native::Mma { d, a, .. } | Native::SquareMma { d, a, .. } => product_operations(d, a),
            _ => return None,
        },
        Action::Pipeline(step) => {
            let Pipeline::Product(product) = &**step else { return None };
            let sums: usize = product.sums.iter().map(|fragment| fragment.picks.len()).sum();
            (product.sums[0].scalar, 2 * sums * product.b.size()[0] as usize)
        }
        _ => return None,
    })
}

impl Group<'_> {
    /// Counts `statement`, unless it `is_replaced` by the hardware. Says whether its own fallback is.
    #[cold]
    pub fn count_statement(&mut self, statement: &Statement, active: &Active, is_replaced: bool) -> bool {
        let action = &statement.action;
        let form = if let Action::Native { form, .. } = action { Some(&**form) } else { None };
        let lines = if let Some(Native::MatrixMove(moved)) = form { self.lines_moved(moved, active) } else { None };
        let has_hardware = lines.is_some() || matches!(form, Some(Native::Mma { .. } | Native::SquareMma { .. }));
        let Some(tally) = &mut self.tally else { return false };
        // The statements inside these are counted, and they themselves are no instruction.
        let only_holds_others = match action {
            Action::Native { fallback, .. } => !has_hardware && !fallback.is_empty(),
            _ => matches!(action, Action::Loop { .. }),
        };
        if is_replaced || only_holds_others {
            tally.current = None;
            return false;
        }

        let (counts, runs) = (tally.enter(statement.origin.span), waves(active).count() as u64);
        counts.runs += runs;
        counts.lanes += active.len() as u64;
        if action.accesses().any(Access::is_checked) {
            counts.checks += runs;
        }
        if let Some((scalar, each)) = operations(action) {
            let own = if scalar.is_float() { &mut counts.float_operations } else { &mut counts.integer_operations };
            *own += (each * active.len()) as u64;
        }
        for addresses in lines.iter().flatten() {
            memory_model::count_passes(counts, addresses, WIDEST_PIECE, Sharing::AtOnce);
        }
        has_hardware
    }

    /// Where each wave's lines of a move of fragments start, if the hardware can make the move.
    fn lines_moved(&mut self, moved: &MatrixMove, active: &Active) -> Option<Vec<Addresses>> {
        const LINES_IN_SQUARE: usize = 8;
        let (line, layout) = (&moved.line, self.launch.layouts[moved.line.slot.0]);
        let scalar_bytes = self.program.slots[line.slot.0].element.scalar.bytes();
        let indexes = self.registers.read(line.index.as_ref()?, 0, active, &mut self.spare[0]);
        let is_whole = waves(active).all(|wave| wave.len() == WAVE);
        let address = |bits: u64| {
            let first = usize::try_from(amdil_core::fault::first_element(line, bits)?).ok()?;
            let is_inside = first.checked_add(line.count)? <= layout.len;
            is_inside.then(|| layout.place(first) * scalar_bytes).filter(|byte| byte.is_multiple_of(WIDEST_PIECE))
        };
        let of_wave = |indexes: &[u64]| {
            let mut addresses = [IDLE; WAVE];
            for (own, &bits) in addresses.iter_mut().zip(indexes).take(LINES_IN_SQUARE * moved.words.len()) {
                *own = address(bits)?;
            }
            Some(addresses)
        };
        is_whole.then(|| indexes.chunks(WAVE).map(of_wave).collect())?
    }

    /// Counts the `access` whose elements have just been located.
    #[cold]
    pub fn count_access(&mut self, access: &Access, touch: Touch, active: &Active) {
        let (slot, owner) = (&self.program.slots[access.slot.0], self.program.owner(access.slot));
        let Some(tally) = &mut self.tally else { return };
        let lds_offset = tally.lds_offsets[owner.0].map(|offset| offset as usize);
        let is_in_buffer = matches!(self.program.slots[owner.0].space, Space::Buffer(_) | Space::Gds(_));
        let Some(counts) = tally.current().filter(|_| is_in_buffer || lds_offset.is_some()) else { return };
        let sharing = match touch {
            Touch::Load | Touch::AtomicLoad => Sharing::InPairs,
            Touch::Store => Sharing::AtOnce,
            _ => Sharing::InTurn,
        };

        // Only `.aligned` joins elements into one piece, and a wide vector is several.
        let (element_bytes, scalar_bytes) = (slot.element.bytes(), slot.element.scalar.bytes());
        let piece = WIDEST_PIECE.min(if access.aligned { access.count * element_bytes } else { element_bytes });
        for start in (0..access.count * element_bytes).step_by(piece) {
            let mut places = self.places[start / element_bytes * active.len()..].iter();
            let further = lds_offset.unwrap_or(0) + start % element_bytes;
            for wave in waves(active) {
                let mut addresses = [IDLE; WAVE];
                for (&item, &place) in wave.iter().zip(&mut places).filter(|(_, place)| **place != NOWHERE) {
                    addresses[usize::from(item) % WAVE] = place * scalar_bytes + further;
                }
                match is_in_buffer {
                    true => memory_model::count_sectors(counts, &addresses, piece),
                    false => memory_model::count_passes(counts, &addresses, piece, sharing),
                }
            }
        }
    }

    /// Counts a copy of a tile that has its `scalar`s at these `places` of a view.
    #[cold]
    pub fn count_tile(&mut self, places: &[usize], scalar: Scalar) {
        let Some(counts) = self.tally.as_mut().and_then(|tally| tally.current()) else { return };
        let inside = places.iter().filter(|&&place| place != NOWHERE);
        let mut addresses: Vec<_> = inside.map(|place| place * scalar.bytes()).collect();
        addresses.sort_unstable();
        addresses.dedup();
        memory_model::count_ordered_sectors(counts, &addresses, scalar.bytes());
    }
}
