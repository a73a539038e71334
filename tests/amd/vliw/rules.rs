//! The simulator refuses each way of breaking a rule. Every case starts from a program that it takes.

use amdil::{Chip, Sanitizer};
use amdil_catalyst::simulator::{Dispatch, Segment, Stop};
use amdil_catalyst::vliw::Opcode::*;
use amdil_catalyst::vliw::*;
use amdil_core::types::Scalar;
use amdil_sim::Memory;

use super::{chips, read_back};
use crate::support::compile;

fn from(place: Place, lane: u32) -> Source {
    Source { place, lane, ..Source::default() }
}

fn r(register: u32, lane: u32) -> Source {
    from(Place::Register(register), lane)
}

/// An instruction that writes `lane` of R2, if it can write.
fn alu(op: Opcode, lane: u32, sources: &[Source]) -> Alu {
    let mut alu = Alu { op, dest: 2, lane, writes: op.layout() != Layout::Lds, ..Alu::default() };
    alu.sources[..sources.len()].copy_from_slice(sources);
    alu
}

fn run(executable: &Executable) -> Result<Vec<u8>, String> {
    let (memory, mut bytes) = (Memory::zeros(Scalar::U32, 128).unwrap(), vec![0; 512]);
    let segments = vec![Segment { memory: &memory, address: 0, bytes: 0..512, is_writable: true }];
    // For a kernel with one buffer: its pointer, its start, its length and the range.
    let constants = [vec![[0; 4]; 15], vec![[0; 4], [0; 4], [128; 4], [128, 1, 1, 0], [0; 4], [0; 4], [0; 4]]];
    let dispatch = Dispatch { group: [128, 1, 1], groups: [1; 3], constants, segments };
    match amdil_catalyst::simulator::run(executable, &dispatch, Sanitizer::ON.with_step_limit(10_000)) {
        Err(Stop::Refused(problem)) => return Err(problem),
        outcome => outcome.unwrap(),
    }
    memory.read(0, &mut bytes);
    Ok(bytes)
}

/// Runs one clause. Each instruction comes with its slot.
fn clause(chip: Chip, bundles: &[&[(usize, Alu)]]) -> Result<(), String> {
    let bundle = |placed: &&[(usize, Alu)]| {
        let mut bundle = Bundle { literals: vec![0; 2], ..Bundle::default() };
        placed.iter().for_each(|&(slot, alu)| bundle.slots[slot] = Some(alu));
        bundle
    };
    let clause = Control::Alu(Clause { lines_0: 1, ..Clause::default() }, bundles.iter().map(bundle).collect());
    let program =
        Program { chip, control: vec![clause, Control::Flow(Flow { ends_program: true, ..Flow::default() })] };
    run(&Executable { program, registers: 5, stack: 0, lds_bytes: 512 }).map(drop)
}

#[track_caller]
fn differ(chip: Chip, good: &[&[(usize, Alu)]], bad: &[&[(usize, Alu)]], says: &str) {
    assert_eq!(clause(chip, good), Ok(()));
    let problem = clause(chip, bad).unwrap_err();
    assert!(problem.contains(says), "{problem}");
}

#[test]
fn slots() {
    let [five, four] = chips();
    let lacks = "lacks the slots";
    let (add, root, product) =
        (alu(ADD, 0, &[r(0, 0); 2]), alu(SQRT_IEEE, 0, &[r(0, 0)]), alu(MULLO_INT, 0, &[r(0, 0); 2]));
    let spread = |alu: Alu, count: u32| (0..count).map(|lane| (lane as usize, Alu { lane, ..alu })).collect::<Vec<_>>();
    let beside = Alu { dest: 3, sources: [from(Place::LITERAL, 0); 3], ..add };
    differ(five, &[&[(0, add)]], &[&[(1, add)]], lacks);
    differ(five, &[&[(0, add), (SLOT_T, beside)]], &[&[(SLOT_T, beside)]], lacks);
    differ(
        five,
        &[&[(0, add), (SLOT_T, beside)]],
        &[&[(0, add), (SLOT_T, Alu { dest: 2, ..beside })]],
        "another slot writes",
    );
    differ(four, &[&[(0, add)]], &[&[(0, add), (SLOT_T, beside)]], lacks);
    differ(five, &[&[(SLOT_T, root)]], &[&[(0, root)]], lacks);
    differ(four, &[&spread(root, 3)], &[&spread(root, 2)], lacks);
    differ(four, &[&spread(product, 4)], &[&spread(product, 3)], lacks);
    differ(five, &[&spread(Alu { op: ADD_64, ..add }, 2)], &[&spread(Alu { op: ADD_64, ..add }, 3)], lacks);
    differ(four, &[&spread(Alu { op: MUL_64, ..add }, 4)], &[&spread(Alu { op: MUL_64, ..add }, 2)], lacks);
}

#[test]
fn read_ports_and_constants() {
    let five = chips()[0];
    let (first, second) = (alu(ADD, 0, &[r(0, 0), r(1, 0)]), alu(MOV, 1, &[r(3, 0)]));
    differ(five, &[&[(0, first), (1, Alu { swizzle: 4, ..second })]], &[&[(0, first), (1, second)]], "no read port");
    let scaled = alu(MULLO_INT, 0, &[r(0, 0), from(Place::LITERAL, 0)]);
    let swapped = alu(MULLO_INT, 0, &[from(Place::LITERAL, 0), r(0, 0)]);
    differ(five, &[&[(SLOT_T, scaled)]], &[&[(SLOT_T, Alu { swizzle: 4, ..swapped })]], "no read port");
    let with_constants = |count| {
        let mut sources = [r(0, 1); 3];
        sources[..count].fill(from(Place::LITERAL, 0));
        [(0, first), (SLOT_T, Alu { dest: 3, swizzle: 1, ..alu(CNDE_INT, 0, &sources) })]
    };
    differ(five, &[&with_constants(2)], &[&with_constants(3)], "no read port");
    let picked =
        |lanes: [(u32, u32); 3]| [(0, alu(CNDE_INT, 0, &lanes.map(|(row, lane)| from(Place::Constant(0, row), lane))))];
    differ(five, &[&picked([(0, 0), (0, 1), (1, 2)])], &[&picked([(0, 0), (0, 2), (1, 2)])], "two half rows");
    differ(five, &[&picked([(14, 0); 3])], &[&picked([(16, 0); 3])], "outside the clause's windows");
}

#[test]
fn registers_forwarding_and_queues() {
    let five = chips()[0];
    let copy = |source| [(0, alu(MOV, 0, &[source]))];
    let start = &copy(r(0, 0));
    differ(five, &[&copy(r(4, 0))], &[&copy(r(5, 0))], "a register that the kernel lacks");
    differ(five, &[start, &copy(from(Place::PV, 0))], &[&copy(from(Place::PV, 0))], "PV of a slot that was empty");
    differ(five, &[start], &[start, &copy(from(Place::PV, 1))], "PV of a slot that was empty");
    differ(five, &[start], &[start, &copy(from(Place::PS, 0))], "t was empty");
    let kept = [(0, Alu { dest: 127, ..start[0].1 })];
    differ(five, &[&kept, &copy(r(127, 0))], &[&kept, &copy(r(127, 1))], "before it is written");
    let (read, pop) = (&[(0, alu(LDS_READ_RET, 0, &[r(0, 1)]))], &copy(from(Place::QUEUES[0], 0)));
    differ(five, &[read, pop], &[read], "leaves words in an LDS queue");
    differ(five, &[read, pop], &[read, pop, pop], "has no word for it");
    differ(five, &[read, pop], &[&[(0, alu(LDS_READ_RET, 0, &[r(0, 0)]))], pop], "is not aligned");
    let test = &[(0, Alu { updates_mask: true, ..alu(PRED_SETE_INT, 0, &[r(0, 0); 2]) })];
    differ(five, &[start, test], &[test, start], "before its clause ends");
}

#[test]
fn a_missing_wait_barrier_or_stack_entry_shows() {
    let kernel = compile(
        "#[group(128)] fn k(x: &mut [u32]) {
            STORE(x) LID.x, LID.x
            BARRIER
            SUB R0.x, 127, LID.x
            LOAD(x) R0.y, R0.x
            BARRIER
            IF LID.x > 2 { STORE(x) LID.x, R0.y }
        }",
    );
    for chip in chips() {
        let whole = read_back(&kernel, chip);
        let expected: Vec<_> = (0..128u32).flat_map(|at| if at > 2 { 127 - at } else { at }.to_ne_bytes()).collect();
        let changed = |change: fn(&mut Control)| {
            let mut changed = whole.clone();
            changed.program.control.iter_mut().for_each(change);
            run(&changed)
        };
        assert_eq!(changed(|_| ()), Ok(expected.clone()));
        let without_waits = changed(|control| match control {
            Control::Flow(flow) if flow.op == FlowOp::WAIT_ACK => flow.op = FlowOp::NOP,
            _ => {}
        });
        let without_barriers = changed(|control| {
            let Control::Alu(_, bundles) = control else { return };
            bundles
                .iter_mut()
                .flat_map(|it| &mut it.slots)
                .flatten()
                .filter(|it| it.op == GROUP_BARRIER)
                .for_each(|it| it.op = NOP);
        });
        assert!(without_waits.unwrap() != expected && without_barriers.unwrap() != expected);
        assert!(run(&Executable { stack: 0, ..whole }).unwrap_err().contains("entries of the stack"));
    }
}

#[test]
fn every_opcode_comes_back_from_its_bits() {
    let mut random = fastrand::Rng::with_seed(3);
    let [five, four] = chips();
    for op in Opcode::all() {
        let chip = if op.slots(five.family()) == Slots::None { four } else { five };
        let sources = [(); 3].map(|()| Source { is_relative: random.bool(), ..r(random.u32(..128), random.u32(..4)) });
        let (mut bundle, slot) = (Bundle::default(), if op.slots(chip.family()) == Slots::T { SLOT_T } else { 0 });
        bundle.slots[slot] = Some(Alu { swizzle: random.u32(..6), ..alu(op, 0, &sources[..op.sources()]) });
        let end = Control::Flow(Flow { ends_program: true, ..Flow::default() });
        let mut program = Program { chip, control: vec![Control::Alu(Clause::default(), vec![bundle]), end] };
        program.lay_out();
        let Control::Alu(_, bundles) = &Program::decode(&program.encode(), chip).unwrap().control[0] else { panic!() };
        let found = bundles[0].slots[slot].unwrap();
        assert_eq!((found.op, found.used()), (op, &sources[..op.sources()]));
    }
}

#[test]
fn no_corruption_panics() {
    let kernel = compile(
        "#[group(128)] fn k(x: &mut [u32]) {
            LDS t: [u32; 128]
            FOR i IN 0..3 { LOAD(x) R0.x, LID.x  STORE(t) LID.x, R0.x  BARRIER  LOAD(t) R0.y, i  IF R0.y == 0 { ATOMIC_ADD(x) R0.z, 0, 1 } }
        }",
    );
    let (mut random, mut outcomes) = (fastrand::Rng::with_seed(5), [0; 3]);
    for whole in chips().map(|chip| read_back(&kernel, chip)) {
        let code = whole.program.encode();
        for _ in 0..4000 {
            let mut bytes = code.clone();
            (0..random.usize(1..4)).for_each(|_| bytes[random.usize(..code.len())] ^= 1 << random.u8(..8));
            let changed = Program::decode(&bytes, whole.program.chip).map(|program| Executable { program, ..whole });
            changed.iter().for_each(|executable| assert!(executable.listing(|_| None).contains("END_OF_PROGRAM")));
            outcomes[changed.map_or(0, |executable| 1 + usize::from(run(&executable).is_ok()))] += 1;
        }
    }
    assert!(outcomes.iter().all(|&count| count > 500), "{outcomes:?}");
}
