//! Waves that run apart, on a target whose only way to wait is a barrier that the whole group reaches together.
//!
//! The kernel is cut into *pieces* at each place where a work-item may have to wait: a barrier, a wave barrier, or the
//! end of a round of a loop that has an ordered read. A work-item's place in the kernel is then only a number, and
//! the group runs in rounds:
//!
//! ```text
//! LOOP {
//!     run pieces until the work-item pauses or ends
//!     post why it did, for its wave and for the group
//!     BARRIER
//!     read what the others have posted
//!     BARRIER
//!     leave if all have ended, and else go on unless someone is still to come to its barrier
//! }
//! ```
//!
//! So the target sees two barriers, which are under no branch. The posts go to two sets of words in turn, and one set is
//! cleared while the other is read.

use super::Lowering;
use crate::emit::{Emit, word};
use crate::ir::{self, Access, Action, Block, Lanes, Operand, Origin, SlotId, Statement, WAVE_SIZE};
use crate::table::{AtomicOp, Op};
use crate::types::Scalar;

/// Why a work-item has paused. Each has a bit in what is posted.
#[derive(Clone, Copy)]
enum Pause {
    Ended = 0,
    /// It has looked for something in a loop, and can go on at once.
    Polling = 1,
    AtWaveBarrier = 2,
    AtBarrier = 4,
}

/// Names the start of a piece before that has its number.
type Label = usize;

/// What follows a piece.
enum Next {
    Piece(Label),
    Either(Operand, [Label; 2]),
    Paused(Pause, Label),
}

struct Piece {
    statements: Block,
    next: Next,
    origin: Origin,
}

/// Where the exits of a loop that has been cut lead.
#[derive(Clone, Copy)]
struct Exits {
    latch: Label,
    after: Label,
}

/// The label of no piece, at which a work-item runs nothing.
const NOWHERE: Label = 0;

struct Cutter {
    pieces: Vec<Piece>,
    /// The statements of the piece that has not ended yet.
    open: Block,
    /// For each label, the number of its piece.
    numbers: Vec<usize>,
}

/// Whether `statement` pauses, or jumps out of itself.
fn must_be_cut(statement: &Statement) -> bool {
    let pauses = |action: &Action| {
        matches!(action, Action::Barrier | Action::WaveBarrier | Action::Return) || action.is_waiting_loop()
    };
    ir::any(std::slice::from_ref(statement), pauses) || leaves_its_loop(statement)
}

fn leaves_its_loop(statement: &Statement) -> bool {
    match &statement.action {
        Action::If { then, otherwise, .. } => then.iter().chain(otherwise).any(leaves_its_loop),
        action => matches!(action, Action::Break | Action::Continue),
    }
}

impl Cutter {
    fn label(&mut self) -> Label {
        self.numbers.push(usize::MAX);
        self.numbers.len() - 1
    }

    /// Ends the open piece, and starts that of `label`.
    fn cut(&mut self, next: Next, label: Label, origin: Origin) {
        self.pieces.push(Piece { statements: std::mem::take(&mut self.open), next, origin });
        self.numbers[label] = self.pieces.len();
    }

    fn block(&mut self, block: Block, exits: Option<Exits>) {
        for statement in block {
            if must_be_cut(&statement) {
                self.statement(statement, exits);
            } else {
                self.open.push(statement);
            }
        }
    }

    fn statement(&mut self, Statement { action, origin }: Statement, exits: Option<Exits>) {
        let (after, is_waiting) = (self.label(), action.is_waiting_loop());
        let next = match action {
            Action::Barrier => Next::Paused(Pause::AtBarrier, after),
            Action::WaveBarrier => Next::Paused(Pause::AtWaveBarrier, after),
            Action::Return => Next::Paused(Pause::Ended, NOWHERE),
            Action::Break => Next::Piece(exits.expect("it is in a loop").after),
            Action::Continue => Next::Piece(exits.expect("it is in a loop").latch),
            Action::If { condition, then, otherwise } => {
                let arms = [self.label(), self.label()];
                self.cut(Next::Either(condition, arms), arms[0], origin);
                self.block(then, exits);
                self.cut(Next::Piece(after), arms[1], origin);
                self.block(otherwise, exits);
                Next::Piece(after)
            }
            Action::Loop { body, latch, .. } => {
                let (head, own) = (self.label(), Exits { latch: self.label(), after });
                self.cut(Next::Piece(head), head, origin);
                self.block(body, Some(own));
                self.cut(Next::Piece(own.latch), own.latch, origin);
                self.block(latch, Some(own));
                if is_waiting { Next::Paused(Pause::Polling, head) } else { Next::Piece(head) }
            }
            other => unreachable!("{other:?} needs no cut"),
        };
        self.cut(next, after, origin);
    }
}

/// A work-item's place in the kernel.
#[derive(Clone, Copy)]
struct Place<'a> {
    /// The piece to run next, and the one to run after its pause.
    piece: Lanes,
    resume: Lanes,
    pause: Lanes,
    numbers: &'a [usize],
}

impl Place<'_> {
    fn number(&self, label: Label) -> Operand {
        word(self.numbers[label] as u32)
    }
}

impl Lowering<'_> {
    pub(super) fn needs_rounds(&self) -> bool {
        !self.has_waves && self.has_waves_apart
    }

    /// `body` as a loop of rounds, with no `Return` and no wave barrier.
    pub(super) fn in_rounds(&mut self, body: Block) -> Block {
        let mut cutter = Cutter { pieces: Vec::new(), open: Vec::new(), numbers: vec![usize::MAX] };
        cutter.block(body, None);
        cutter.cut(Next::Paused(Pause::Ended, NOWHERE), NOWHERE, Origin::default());
        let Cutter { pieces, numbers, .. } = cutter;

        let [piece, resume, pause, set] =
            ["piece", "resume", "pause", "set"].map(|name| self.variable(name, Scalar::U32.into()));
        self.round_state = [piece, resume, pause, set].map(|lanes| lanes.register).into();
        let place = Place { piece, resume, pause, numbers: &numbers };
        // A set has a word for each wave, and then one for the group.
        let set_words = self.program.group_size().div_ceil(WAVE_SIZE) + 1;
        let posts = self.add_lds("pauses", Scalar::U32, (2 * set_words).into());
        self.captured(|this| {
            [piece, resume, pause, set].into_iter().for_each(|register| this.assign(register, word(0)));
            this.clear_posts(posts, set);
            this.emit(Action::Barrier);
            this.repeat(|this| {
                this.repeat(|this| {
                    let has_paused = this.op(Op::Eq, [piece.into(), place.number(NOWHERE)]);
                    this.break_if(has_paused);
                    this.run_pieces(pieces, 0, place);
                });
                for access in this.posts(posts, set) {
                    this.emit(Action::Atomic { op: AtomicOp::Or, old: None, access, values: vec![pause.into()] });
                }
                this.emit(Action::Barrier);
                let [of_wave, of_group] = this.posts(posts, set).map(|access| {
                    let dest = this.temporary(pause.ty());
                    this.emit(Action::Load { dest, access });
                    dest
                });
                this.compute(Op::Sub, set, vec![word(set_words), set.into()]);
                this.clear_posts(posts, set);
                this.emit(Action::Barrier);
                let have_all_ended = this.with(Op::Eq, of_group, 0);
                this.break_if(have_all_ended);
                this.resume_if_free(place, of_wave, of_group);
            });
        })
    }

    /// The words of the work-item's wave and of its group, in the set that starts at `set`.
    fn posts(&mut self, posts: SlotId, set: Lanes) -> [Access; 2] {
        let place = self.place_in_group();
        let wave = self.with(Op::Div, place, WAVE_SIZE.into());
        let of_wave = self.op(Op::Add, [set.into(), wave.into()]);
        let waves = self.program.group_size().div_ceil(WAVE_SIZE);
        [(of_wave, 0), (set, waves.into())].map(|(index, offset)| Access {
            index: Some(index.into()),
            is_volatile: true,
            ..Access::fixed(posts, offset, 1)
        })
    }

    fn clear_posts(&mut self, posts: SlotId, set: Lanes) {
        let [of_wave, of_group] = self.posts(posts, set).map(|access| Action::Store { access, value: word(0) });
        let lane = self.lane_in_wave();
        let leads_wave = self.with(Op::Eq, lane, 0);
        self.branch(leads_wave, |this| this.emit(of_wave), |_| ());
        self.if_first(|this| this.emit(of_group));
    }

    /// A barrier holds a work-item while any other that must reach it has paused for a lesser reason.
    fn resume_if_free(&mut self, place: Place, of_wave: Lanes, of_group: Lanes) {
        let is_at_barrier = self.with(Op::Eq, place.pause, Pause::AtBarrier as i128);
        let others = self.op(Op::Select, [is_at_barrier.into(), of_group.into(), of_wave.into()]);
        let lesser_reasons = self.with(Op::Sub, place.pause, 1);
        let awaited = self.op(Op::And, [others.into(), lesser_reasons.into()]);
        let is_free = self.with(Op::Eq, awaited, 0);
        self.compute(Op::Select, place.piece, vec![is_free.into(), place.resume.into(), place.piece.into()]);
    }

    /// Runs whichever of `pieces` the work-item comes to, in order. Halving the list lets it skip the rest quickly.
    fn run_pieces(&mut self, mut pieces: Vec<Piece>, first: usize, place: Place) {
        self.origin = Origin::default();
        let from_first = self.with(Op::Sub, place.piece, first as i128);
        let is_among = self.with(Op::Lt, from_first, pieces.len() as i128);
        let run = |this: &mut Self| {
            if pieces.len() == 1 {
                return this.run_piece(pieces.remove(0), place);
            }
            let later = pieces.split_off(pieces.len() / 2);
            let middle = first + pieces.len();
            this.run_pieces(pieces, first, place);
            this.run_pieces(later, middle, place);
        };
        self.branch(is_among, run, |_| ());
    }

    fn run_piece(&mut self, Piece { statements, next, origin }: Piece, place: Place) {
        self.block.extend(statements);
        self.origin = origin;
        match next {
            Next::Piece(label) => self.assign(place.piece, place.number(label)),
            Next::Either(condition, [then, otherwise]) => {
                self.compute(Op::Select, place.piece, vec![condition, place.number(then), place.number(otherwise)]);
            }
            Next::Paused(pause, label) => {
                self.assign(place.piece, place.number(NOWHERE));
                self.assign(place.resume, place.number(label));
                self.assign(place.pause, word(pause as u32));
            }
        }
        self.origin = Origin::default();
    }
}
