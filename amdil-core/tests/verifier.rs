//! The IR's verifier. Each test spoils a sound kernel in one way, as a faulty pass might.

use std::sync::Arc;

use amdil_core::check;
use amdil_core::ir::verify::verify;
use amdil_core::ir::{Action, Input, Lanes, Operand, Program, RegisterId, SlotId};
use amdil_core::source::Source;
use amdil_core::types::Scalar;

fn sound() -> Program {
    let text = "fn k(x: &[f32x4], y: &mut [f32x4]) { LOAD(x) R0, GID.x  VECADD R0, R0, 1.0  STORE(y) GID.x, R0 }";
    let source = Arc::new(Source::from_text("test.kernel", text).unwrap());
    let program = check::compile(&source, "k", 0).unwrap().program().clone();
    assert_eq!(verify(&program, &program.body), Ok(()));
    program
}

#[track_caller]
fn assert_found(program: &Program, words: &str) {
    let finding = verify(program, &program.body).unwrap_err();
    assert!(finding.starts_with(words), "{finding}");
}

/// The sound kernel after `spoil` has changed the destination and the sources of its `VECADD`.
fn with_sum(spoil: impl FnOnce(&mut Lanes, &mut Vec<Operand>)) -> Program {
    let mut program = sound();
    let Action::Compute { dest, sources, .. } = &mut program.body[1].action else { panic!("{program:?}") };
    spoil(dest, sources);
    program
}

#[test]
fn a_register_or_lane_that_does_not_exist_is_found() {
    assert_found(&with_sum(|dest, _| dest.register = RegisterId(99)), "there is no such register");
    assert_found(&with_sum(|dest, _| dest.picks = [0, 1, 2, 4].into_iter().collect()), "a `f32x4` has no such lane");
    assert_found(&with_sum(|dest, _| dest.scalar = Scalar::U32), "a `u32` stands where a `f32` belongs");
}

#[test]
fn operands_that_the_table_does_not_allow_are_found() {
    assert_found(&with_sum(|_, sources| _ = sources.pop()), "it takes 2 sources");
    assert_found(&with_sum(|_, sources| sources[1] = sources[1].lane(0)), "a `f32` stands where a `f32x4` belongs");
    let too_wide = Operand::Constant(Scalar::F32, vec![1 << 32; 4]);
    assert_found(&with_sum(|_, sources| sources[1] = too_wide), "a constant has stray bits");
}

#[test]
fn a_write_that_must_not_happen_is_found() {
    assert_found(&with_sum(|dest, _| dest.picks = [0, 1, 1, 2].into_iter().collect()), "a lane is written twice");
    let (gid, _) = sound().inputs().find(|(_, input)| *input == Input::Gid).unwrap();
    assert_found(&with_sum(|dest, _| *dest = gid), "an input is written");

    let mut program = sound();
    program.body[2].action.accesses_mut().for_each(|access| access.slot = SlotId(0));
    assert_found(&program, "a read-only slot is written");
}

#[test]
fn an_access_that_does_not_fill_its_register_is_found() {
    let mut program = sound();
    program.body[0].action.accesses_mut().for_each(|access| access.count = 2);
    assert_found(&program, "a `f32x4` stands where a `f32x8` belongs");
}

#[test]
fn a_jump_with_nowhere_to_go_is_found() {
    let mut program = sound();
    program.body[2].action = Action::Break;
    assert_found(&program, "there is no loop to leave");

    program.body[2].action = Action::Continue;
    let latch = vec![program.body[2].clone()];
    program.body[2].action = Action::Loop { body: Vec::new(), latch, counter: None };
    assert_found(&program, "there is no latch to go to");
}
