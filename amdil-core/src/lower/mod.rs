//! Rewrites checked IR into the smaller IR that targets translate one statement at a time.
//!
//! All policy lives here, once for every target. In the result:
//! - no access has a check left, only a `guard`, and no index but a pixel's is a float;
//! - no slot or argument holds `bool`, and there is no `UNIFORM`, `GRID_BARRIER`, `DOT`, `PRINT` or `ASSERT`, nor a
//!   wave's sum or scan;
//! - there is no [`Feature`] but those that the target has, and no fallback;
//! - the only inputs are `LID`, `GROUP` and the [`Lowered::arguments`];
//! - integer `DIV` and `REM` never see a divisor of 0, or -1;
//! - every `Compute` is one that the target said it has;
//! - `Return` goes to the epilogue, on a target that has it;
//! - latches and guards are left only where the target's [`Conventions`] keep them.
//!
//! In the tests, `promises` holds each result to this list.

mod arithmetic;
mod carries;
mod checks;
mod division;
mod exits;
mod gates;
mod group;
mod guards;
mod images;
mod latches;
mod late_stores;
mod launch;
mod log;
mod mailbox;
mod matrices;
mod ordered;
mod pipeline;
mod products;
mod promises;
mod record;
mod resident;
mod rounds;
mod routines;
mod runs;
mod sharing;
mod squares;
mod tile_copies;
mod waves;

use std::collections::HashMap;

pub use guards::Guards;
pub use latches::Latches;
pub use log::LOG_WORDS;
pub use record::RECORD_WORDS;
use record::Subject;
pub use resident::RESIDENT_GROUPS;
pub use squares::Hidden;

use crate::check::Checked;
use crate::emit::Emit;
use crate::ir::{
    Action, Block, Input, Lanes, Language, Operand, Origin, Program, RegisterId, Role, Scope, SlotId, WAVE_SIZE, verify,
};
use crate::table::Op;
use crate::types::{Scalar, Type};

/// What lowering must know of a target.
pub trait Machine {
    /// Whether it has `op` from sources of type `from` to a result of type `to`, with the table's meaning.
    /// For an integer `DIV` or `REM` that leaves out the divisors 0 and -1.
    fn has_instruction(&self, op: Op, from: Scalar, to: Scalar) -> bool;

    /// Whether it has that hardware.
    fn has_feature(&self, feature: Feature) -> bool;

    /// The form in which it takes everything else.
    fn conventions(&self) -> Conventions;
}

/// The choices that a target has in how a kernel is lowered for it.
#[derive(Clone, Copy)]
pub struct Conventions {
    /// The type of a buffer's start and length. With `u32`, no buffer may have 2^31 elements.
    pub length: Scalar,
    /// Whether a `CVT` from a float to an integer that it does not have is still right for all but NaN. If not, it is
    /// right only for 32-bit integers, and only within their range.
    pub saturates: bool,
    /// Whether a work-item can leave the body from anywhere. If not, `Return` becomes `Break`s.
    pub returns: bool,
    /// Where its loops have their latches.
    pub latches: Latches,
    /// Which accesses keep their guards. Any other stands in a branch.
    pub guards: Guards,
    /// The most lanes that a routine works on at once. Each takes registers of its own.
    pub routine_lanes: usize,
    /// Whether a large launch reaches the driver as several. The target's `GROUP` then counts from 0 in each.
    pub is_launched_in_parts: bool,
    /// Whether each barrier costs as much as there are registers that live across any. They are then made few.
    pub barriers_keep_all_registers: bool,
    /// Whether an asynchronous copy that it lacks is a load now and a store later. That takes registers.
    pub has_late_stores: bool,
    /// Whether a `u32` is divided by a constant with a multiplication. It is set where nothing later would do that:
    /// a driver's compiler does, but an assembler does not.
    pub divides_by_multiplying: bool,
    /// The work-items in one of its sub-groups. Those of [`Feature::SubGroups`] are one wave or two.
    pub sub_group_size: u32,
}

impl Conventions {
    /// For a 64-bit machine that can jump anywhere and guard any access.
    pub const UNRESTRICTED: Conventions = Conventions {
        length: Scalar::U64,
        saturates: true,
        returns: true,
        latches: Latches::Kept,
        guards: Guards::All,
        routine_lanes: 16,
        is_launched_in_parts: false,
        barriers_keep_all_registers: false,
        has_late_stores: false,
        divides_by_multiplying: false,
        sub_group_size: WAVE_SIZE,
    };
}

/// Hardware that lowering makes up for where a target lacks it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Feature {
    /// Shuffles, ballots and wave barriers, in waves that each make progress by themselves.
    Waves,
    /// The same instructions, but only for waves that lie in one row of their group, and that never wait for another.
    SubGroups,
    /// Those also in a kernel that has a barrier for the whole group.
    SubGroupsWithBarriers,
    /// `WAVE_MATCH`.
    WaveMatch,
    /// `ADD`, `MIN` and `MAX` of `f32` that give the same bits with their operands swapped, even for zeros and NaNs.
    SymmetricF32,
    /// Accesses that acquire and release.
    Ordered,
    /// Instructions with carries.
    Carries,
    /// `BITCAST` between lanes of 16 bits or more and of different sizes.
    Regroup,
    /// An atomic sum of this float.
    FloatAtomic(Scalar),
    /// Images that are not buffers.
    Images,
    /// `PREFETCH`.
    Prefetch,
    /// Copies, with their commits and waits.
    AsyncCopy,
    /// `MMA` on fragments whose lanes have this type.
    Mma(Scalar),
    /// Square fragments of `f16`s and their sums, in a layout that only it knows. See `squares`.
    Squares,
    /// A [`MatrixMove`](crate::ir::MatrixMove) from LDS.
    MatrixLoad,
    /// One to LDS.
    MatrixStore,
    /// A team's products and their waits, and registers that move between teams.
    GroupMma,
    /// A barrier for one team.
    TeamBarrier,
    /// Gates.
    Gates,
    /// Copies of tiles, for one group or for a pair. A target that has these has gates too.
    TileCopy,
    /// `RAW` in this language.
    Raw(Language),
}

/// A kernel ready for a target.
#[derive(Debug)]
pub struct Lowered {
    /// The kernel.
    pub program: Program,
    /// What each work-item runs last.
    pub epilogue: Block,
    /// What the driver is given at each launch, in order: the kernel's own parameters, and then amdil's.
    pub arguments: Vec<Argument>,
    /// A `u32` lane that is 0 in every launch, which a driver's compiler cannot know.
    pub zero: Lanes,
    /// The buffer of zeros that [`Guards::BufferLoads`] asks for, if any load needs it.
    pub zeros: Option<SlotId>,
    /// The registers that say where each work-item is, if the kernel runs in rounds.
    pub round_state: Vec<RegisterId>,
    /// The statements that are built from plainer ones, since they did not get the hardware that is meant for them.
    pub emulated: Vec<Origin>,
    /// The wave instructions that go through LDS, and the arithmetic that is a routine.
    pub expanded: Vec<Origin>,
    /// The fragments that are left to [`Feature::Squares`]. A `MOV` or a `MUL` writes one whole.
    pub hidden: Hidden,
    sites: Vec<record::Site>,
    prints: log::Prints,
}

/// One argument of the kernel as the driver sees it.
#[derive(Clone, Copy, Debug)]
pub enum Argument {
    /// The allocation that a buffer parameter lies in, and the lane that says at which element.
    Buffer(SlotId, Lanes),
    /// The device's fault record: [`RECORD_WORDS`] of `u32`.
    FaultRecord(SlotId),
    /// A log for this launch alone: [`LOG_WORDS`] of `u32`, all zero.
    Log(SlotId),
    /// An image, on a target that has them.
    Image(SlotId),
    /// What tells the copy engine where a view is, and that it moves this many of its lines at once.
    Map(SlotId, u32),
    /// GDS: a buffer of the slot's length, which is zeroed before each launch.
    Zeroed(SlotId),
    /// A value. A `bool` or a narrow integer lane is a `u32`, and `RANGE` and the first group have a fourth lane,
    /// which is 0.
    Value(Lanes, Input),
}

impl Argument {
    /// The size of a [`Map`](Self::Map).
    pub const MAP_BYTES: usize = 128;
    /// In a block of arguments each is aligned to its size, or to this if that is less.
    pub const MOST_ALIGNMENT: usize = 16;

    /// Its size, on a machine whose pointers have 64 bits.
    pub fn bytes(self) -> usize {
        match self {
            Argument::Value(lanes, _) => lanes.ty().bytes(),
            Argument::Map(..) => Argument::MAP_BYTES,
            _ => size_of::<u64>(),
        }
    }
}

impl Lowered {
    /// The bytes that the arguments take together, each aligned to its own size.
    pub fn argument_bytes(&self) -> u64 {
        let mut end = 0u64;
        for argument in &self.arguments {
            let size = argument.bytes() as u64;
            end = end.next_multiple_of(size) + size;
        }
        end
    }

    /// Where each argument starts in a block of them all, as CUDA and Vulkan take it, and where the last ends.
    ///
    /// NVIDIA's assembler places a map as it likes, so a kernel that has one must be given its arguments one by one.
    pub fn argument_offsets(&self) -> (Vec<usize>, usize) {
        let mut starts = Vec::new();
        let mut end = 0usize;
        for argument in &self.arguments {
            let start = end.next_multiple_of(argument.bytes().min(Argument::MOST_ALIGNMENT));
            starts.push(start);
            end = start + argument.bytes();
        }
        (starts, end)
    }

    /// The slot and the size in bytes of each [`Argument::Zeroed`].
    pub fn zeroed(&self) -> impl Iterator<Item = (SlotId, usize)> {
        self.arguments.iter().filter_map(|&argument| {
            let Argument::Zeroed(id) = argument else { return None };
            let slot = &self.program.slots[id.0];
            Some((id, (slot.fixed_len()? * slot.stride) as usize))
        })
    }
}

/// Lowers `kernel` for `machine`. It fails if the machine lacks an instruction for which no routine stands in.
pub fn lower(kernel: &Checked, machine: &dyn Machine) -> Result<Lowered, String> {
    let conventions = machine.conventions();
    let mut lowered = Lowering::new(kernel, machine).run()?;
    verify::after("lowering", &lowered.program, || promises::of_first_pass(&lowered, machine));
    guards::lower(&mut lowered, conventions.guards);
    verify::after("lowering guards", &lowered.program, || promises::of_first_pass(&lowered, machine));
    latches::lower(&mut lowered, conventions.latches);
    verify::after("lowering latches", &lowered.program, || promises::of_all_passes(&lowered, machine));
    Ok(lowered)
}

/// The first pass. What it emits through [`Emit::compute`] is lowered in turn.
struct Lowering<'k> {
    kernel: &'k Checked,
    program: Program,
    machine: &'k dyn Machine,
    conventions: Conventions,
    /// The block being written, and the source statement that is being lowered.
    block: Block,
    origin: Origin,
    /// What each work-item runs before the body.
    prologue: Block,
    arguments: Vec<Argument>,
    inputs: HashMap<Input, Lanes>,
    /// The LDS through which the group passes each type.
    mailboxes: HashMap<Scalar, SlotId>,
    /// Whether this kernel's waves are the target's own. If not, they pass words through `wave_mailbox`.
    has_waves: bool,
    wave_mailbox: Option<SlotId>,
    /// Whether its waves can take different ways to their instructions, or wait for one another.
    has_waves_apart: bool,
    round_state: Vec<RegisterId>,
    gates: gates::Gates,
    /// The LDS in which each type of A is spread out, on a target with no matrix units.
    left_factors: HashMap<Scalar, SlotId>,
    emulated: Vec<Origin>,
    expanded: Vec<Origin>,
    hidden: Hidden,
    late_stores: Vec<late_stores::LateStore>,
    runs: runs::Runs,
    grid: Option<resident::Grid>,
    /// For a buffer and a count, the first index at which that many elements no longer fit.
    limits: HashMap<(SlotId, usize), Lanes>,
    /// Each `len` that the kernel reads as a `u32`.
    short_lens: HashMap<SlotId, Lanes>,
    record: Option<record::Record>,
    prints: log::Prints,
    routines: HashMap<(String, Type), routines::Routine>,
    /// Why the kernel cannot be lowered. The pass runs on to its end, and its result is dropped.
    failure: Option<String>,
}

impl<'k> Lowering<'k> {
    fn new(kernel: &'k Checked, machine: &'k dyn Machine) -> Lowering<'k> {
        let has_waves = waves::are_native(kernel.program(), machine);
        let has_waves_apart = kernel.program().waves_run_apart || kernel.program().has_waiting_waves();
        // Sub-groups that are smaller than a wave each do all its products, unless the kernel runs in rounds.
        let has_whole_sub_groups = kernel.program().group[0].is_multiple_of(machine.conventions().sub_group_size);
        // They are then kept in step by the group's barriers.
        let in_step = if has_waves { Scope::Wave } else { Scope::Group };
        let has_squares =
            machine.has_feature(Feature::Squares) && has_whole_sub_groups && (has_waves || !has_waves_apart);
        Lowering {
            kernel,
            program: kernel.program().clone(),
            machine,
            conventions: machine.conventions(),
            block: Vec::new(),
            origin: Origin::default(),
            prologue: Vec::new(),
            arguments: Vec::new(),
            inputs: HashMap::new(),
            mailboxes: HashMap::new(),
            has_waves,
            wave_mailbox: None,
            has_waves_apart,
            round_state: Vec::new(),
            gates: gates::Gates::default(),
            left_factors: HashMap::new(),
            emulated: Vec::new(),
            expanded: Vec::new(),
            hidden: if has_squares { squares::hidden_fragments(kernel.program(), in_step) } else { Hidden::new() },
            late_stores: Vec::new(),
            runs: runs::Runs::default(),
            grid: None,
            limits: HashMap::new(),
            short_lens: HashMap::new(),
            record: None,
            prints: Vec::new(),
            routines: HashMap::new(),
            failure: None,
        }
    }

    fn run(mut self) -> Result<Lowered, String> {
        let mut body = std::mem::take(&mut self.program.body);
        if !self.hidden.is_empty() {
            squares::order_moves(&mut body, &self.hidden);
        }
        self.prologue = self.captured(Lowering::receive_launch);
        self.hoisted(Lowering::set_up_gates);
        let mut body = self.lowered(body);

        self.origin = Origin::default();
        let mut sites = Vec::new();
        let mut epilogue = self.captured(|this| {
            this.finish_copies();
            this.finish_tile_stores();
            this.drain_gates();
            this.leave_grid();
            sites = this.report_fault();
        });
        let mut range_test = self.captured(Lowering::skip_past_range);
        let needs_rounds = self.needs_rounds();
        let has_barriers = self.kernel.program().needs_whole_groups();
        if needs_rounds || (has_barriers && self.conventions.barriers_keep_all_registers) {
            sharing::share_registers(
                &mut self.program,
                [&mut self.prologue, &mut range_test, &mut body, &mut epilogue],
            );
        }
        if needs_rounds {
            body = self.in_rounds(std::mem::take(&mut range_test).into_iter().chain(body).collect());
        }
        let body = if self.conventions.returns {
            range_test.into_iter().chain(body).collect()
        } else {
            self.without_returns(range_test, body)
        };

        let zero = self.provided(Input::Range).lane(3);
        let Lowering {
            mut program, prologue, arguments, prints, failure, round_state, emulated, expanded, hidden, ..
        } = self;
        if let Some(reason) = failure {
            return Err(reason);
        }
        program.body = prologue;
        program.body.extend(body);
        Ok(Lowered {
            program,
            epilogue,
            arguments,
            zero,
            zeros: None,
            round_state,
            emulated,
            expanded,
            hidden,
            sites,
            prints,
        })
    }

    fn lowered(&mut self, block: Block) -> Block {
        let outer_stores = std::mem::take(&mut self.late_stores);
        let lowered = self.captured(|this| {
            let mut members = this.find_runs(&block);
            for (position, statement) in block.into_iter().enumerate() {
                this.make_due_stores(Some(&statement));
                this.origin = statement.origin;
                this.runs.current = members.remove(&position);
                this.action(statement.action);
            }
            this.make_due_stores(None);
        });
        self.late_stores = outer_stores;
        lowered
    }

    fn action(&mut self, action: Action) {
        let origin = self.origin;
        if !self.has_waves && matches!(action, Action::Shuffle { .. } | Action::Ballot { .. } | Action::Wave { .. }) {
            self.expanded.push(origin);
        }
        let action = match action {
            Action::Compute { op, dest, sources } => return self.compute(op, dest, sources),
            Action::Carry { op, dest, out, sources, carry } if !self.machine.has_feature(Feature::Carries) => {
                return self.carry(op, dest, out, &sources, carry);
            }
            Action::Load { .. } | Action::Store { .. } | Action::Atomic { .. } => return self.ordered(action),
            Action::Uniform { dest, value } => return self.uniform(dest, value),
            Action::Shuffle { dest, value, lane } => return self.shuffle(dest, value, lane),
            Action::Ballot { dest, condition } => return self.ballot(dest, condition),
            Action::Wave { op, dest, value } => return self.wave(op, dest, value),
            Action::WaveBarrier => return self.wave_barrier(),
            Action::GridBarrier => return self.grid_barrier(),
            Action::Copy { to, from, staging } => return self.copy(to, from, staging),
            Action::Commit | Action::Wait(_) if !self.machine.has_feature(Feature::AsyncCopy) => return,
            Action::Pipeline(step) => return self.pipeline(*step),
            Action::Native { form, fallback } => return self.native(*form, fallback),
            Action::Carry { .. } | Action::Fence | Action::GroupFence | Action::Commit | Action::Wait(_) => action,
            Action::Print { format, values } => return self.print(format, values),
            Action::Assert { condition, rule } => return self.note_fault(Subject::Assertion(rule), condition),
            Action::If { condition, then, otherwise } => {
                Action::If { condition, then: self.lowered(then), otherwise: self.lowered(otherwise) }
            }
            Action::Loop { body, latch, .. } => {
                Action::Loop { body: self.lowered(body), latch: self.lowered(latch), counter: None }
            }
            Action::Barrier | Action::Break | Action::Continue | Action::Return => action,
        };
        self.origin = origin;
        self.emit(action);
    }

    /// A copy must not land in LDS that has gone to another group.
    fn finish_copies(&mut self) {
        if self.kernel.program().any(|action| matches!(action, Action::Copy { .. })) {
            self.action(Action::Commit);
            self.action(Action::Wait(0));
        }
    }

    /// Emits what `inside` does before the body, so that it runs once.
    fn hoisted<T>(&mut self, inside: impl FnOnce(&mut Self) -> T) -> T {
        let origin = std::mem::take(&mut self.origin);
        std::mem::swap(&mut self.block, &mut self.prologue);
        let result = inside(self);
        std::mem::swap(&mut self.block, &mut self.prologue);
        self.origin = origin;
        result
    }

    fn variable(&mut self, name: &str, ty: Type) -> Lanes {
        self.program.add_register(name.to_owned(), ty, Role::Variable)
    }
}

impl Emit for Lowering<'_> {
    fn cursor(&mut self) -> (&mut Block, Origin) {
        (&mut self.block, self.origin)
    }

    fn temporary(&mut self, ty: Type) -> Lanes {
        self.variable("", ty)
    }

    fn compute(&mut self, op: Op, dest: Lanes, sources: Vec<Operand>) {
        self.legalize(op, dest, sources);
    }
}
