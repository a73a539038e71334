//! Allocation on random programs, judged by running each before and after.

use std::collections::HashMap;

use amdil_catalyst::allocation::{Instruction, Lane, Liveness, allocate};
use fastrand::Rng;

fn lane(register: usize, lane: usize) -> Lane {
    Lane { register, lane }
}

fn step(reads: &[Lane], writes: &[Lane]) -> Instruction {
    Instruction { reads: reads.into(), writes: writes.into(), successors: None }
}

/// For each read on one path, the step that wrote what it finds.
fn trace(program: &[Instruction], mut path: Rng, rename: impl Fn(Lane) -> Lane) -> Vec<Option<usize>> {
    let (mut at, mut writers, mut found) = (0, HashMap::new(), Vec::new());
    for time in 0..300 {
        let Some(instruction) = program.get(at) else { break };
        found.extend(instruction.reads.iter().map(|&read| writers.get(&rename(read)).copied()));
        writers.extend(instruction.writes.iter().map(|&write| (rename(write), time)));
        at = instruction.successors.as_ref().map_or(at + 1, |targets| targets[path.usize(..targets.len())]);
    }
    found
}

#[test]
fn every_read_finds_the_same_write() {
    let mut saved = 0;
    for seed in 0..500 {
        let mut random = Rng::with_seed(seed);
        let instruction = |at: usize| {
            let mut near = |_| lane(at / 2 + random.usize(..3), random.usize(..2));
            let (reads, writes) = ((0..at % 2).map(&mut near).collect(), (0..2).map(&mut near).collect());
            let successors =
                (random.u8(..8) == 0).then(|| vec![at + 1, random.usize(at.saturating_sub(9)..60.min(at + 9))]);
            Instruction { reads, writes, successors }
        };
        let program: Vec<_> = (0..60).map(instruction).collect();
        let numbers = allocate(&Liveness::of(&program, usize::MAX), 0, 40).unwrap();
        saved += numbers.len() - numbers.values().max().unwrap() - 1;
        for path in (0..8).map(Rng::with_seed) {
            let renamed = |old: Lane| lane(numbers[&old.register], old.lane);
            assert_eq!(trace(&program, path.clone(), renamed), trace(&program, path, |same| same), "seed {seed}");
        }
    }
    assert!(saved > 500 * 10, "{saved}");
}

#[test]
fn a_value_lives_round_its_loop_and_the_peak_is_found() {
    let (kept, passing, dropped) = (lane(1, 0), lane(2, 0), lane(3, 1));
    let back = Instruction { successors: Some(vec![1, 4]), ..step(&[passing], &[]) };
    let program =
        [step(&[lane(0, 0)], &[kept]), step(&[kept], &[dropped]), step(&[], &[passing]), back, step(&[], &[])];
    let liveness = Liveness::of(&program, usize::MAX);
    assert!(liveness.is_unread(1, dropped) && !liveness.is_unread(0, kept));
    assert_eq!(Vec::from_iter(allocate(&liveness, 1, 2).unwrap().into_values()), [0, 0, 1, 0]);
    let pressure = allocate(&liveness, 1, 1).unwrap_err();
    assert_eq!((pressure.registers, pressure.peak, pressure.live), (2, 2, vec![kept, passing]));
}
