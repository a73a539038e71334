//! Mistakes planted in a pipeline. The checker or the simulator must catch each, at its line.

use amdil::{Argument, Device, Error, Fault, FaultKind, Kernel, Result, TileView, TileViewMut, f16};

const RIGHT: &str = include_str!("pipeline.kernel");

fn run(text: &str) -> Result<Vec<f16>> {
    let (kernel, device) = (Kernel::from_text("pipeline.kernel", text, "k", 0)?, Device::simulator());
    let (ones, mut c) = (device.upload(&[f16::ONE; 64 * 320])?, device.zeros(4 * 64 * 64)?);
    let (a, b) = (TileView::new(&ones, [64, 320])?, TileView::new(&ones, [320, 64])?);
    let mut view = TileViewMut::new(&mut c, [4 * 64, 64])?;
    kernel.launch(&device, &[512], &[Argument::view(&a), Argument::view(&b), Argument::view_mut(&mut view)])?;
    c.to_vec()
}

#[track_caller]
fn planted(right: &str, wrong: &str) -> Error {
    assert_eq!(RIGHT.matches(right).count(), 1, "{right}");
    let error = run(&RIGHT.replace(right, wrong)).expect_err("the mistake should be caught");
    println!("{error}");
    error
}

#[track_caller]
fn fault(right: &str, wrong: &str) -> Box<Fault> {
    match planted(right, wrong) {
        Error::Fault(fault) => fault,
        other => panic!("{other}"),
    }
}

fn line_of(text: &str) -> u32 {
    RIGHT.lines().position(|line| line.contains(text)).expect("the kernel has it") as u32 + 1
}

/// The fault is a race between the lines that have these two texts, in either order.
#[track_caller]
fn assert_race(fault: &Fault, texts: [&str; 2]) {
    let FaultKind::Race { other, .. } = &fault.kind else { panic!("{fault}") };
    let lines = texts.map(line_of);
    assert!([fault.at.line, other.line] == lines || [other.line, fault.at.line] == lines, "{fault}");
}

#[track_caller]
fn assert_out_of_turn(fault: &Fault, text: &str) {
    assert!(matches!(fault.kind, FaultKind::OutOfTurn { .. }) && fault.at.line == line_of(text), "{fault}");
}

/// The lines at which the loading wave and each of the four others wait.
#[track_caller]
fn assert_deadlock(fault: &Fault, [loader, others]: [&str; 2]) {
    let FaultKind::Deadlock { waits, .. } = &fault.kind else { panic!("{fault}") };
    assert_eq!(
        Vec::from_iter(waits.iter().map(|wait| wait.line)),
        [loader, others, others, others, others].map(line_of)
    );
}

#[track_caller]
fn assert_refused(error: &Error, text: &str, says: &str) {
    let message = error.to_string();
    assert!(
        message.contains(says) && message.contains(&format!("--> pipeline.kernel:{}:", line_of(text))),
        "{message}"
    );
}

#[test]
fn as_written_it_is_right() {
    assert_eq!(run(RIGHT).unwrap(), [f16::from_f32(320.0); 4 * 64 * 64]);
}

#[test]
fn a_stage_is_read_before_it_is_full() {
    assert_race(&fault("AWAIT full[stage], lap + 1", ""), ["TEAM_MMA", "TILE_LOAD left"]);
}

#[test]
fn a_stage_is_refilled_with_no_wait() {
    assert_race(&fault("AWAIT empty[stage], lap", ""), ["TILE_LOAD left", "TILE_LOAD left"]);
}

#[test]
fn a_reader_awaits_the_phase_before() {
    assert_out_of_turn(&fault("AWAIT full[stage], lap + 1", "AWAIT full[stage], lap"), "AWAIT full");
}

#[test]
fn a_reader_awaits_two_phases_on() {
    assert_out_of_turn(&fault("AWAIT full[stage], lap + 1", "AWAIT full[stage], lap + 3"), "AWAIT full");
}

#[test]
fn the_loader_awaits_the_phase_after() {
    assert_deadlock(&fault("AWAIT empty[stage], lap", "AWAIT empty[stage], lap + 1"), ["AWAIT empty", "AWAIT full"]);
}

#[test]
fn a_gate_expects_too_few_bytes() {
    assert_out_of_turn(&fault("full: [Gate<2>", "full: [Gate<1>"), "TILE_LOAD right");
}

#[test]
fn a_gate_expects_too_many_bytes() {
    let fault = fault("full: [Gate<2>", "full: [Gate<3>");
    assert_deadlock(&fault, ["AWAIT empty", "AWAIT full"]);
    assert!(fault.to_string().contains("`full[0]` has opened 0 times, and since had 2 of 3 arrivals"));
}

#[test]
fn a_gate_expects_too_few_readers() {
    assert_out_of_turn(&fault("empty: [Gate<4>", "empty: [Gate<2>"), "ARRIVE empty[previous]");
}

#[test]
fn a_stage_is_released_while_its_product_runs() {
    assert_race(&fault("TEAM_WAIT 1", "TEAM_WAIT 2"), ["TILE_LOAD left", "TEAM_MMA"]);
}

#[test]
fn the_last_stage_is_never_released() {
    assert_deadlock(&fault("ARRIVE empty[stage]", ""), ["AWAIT empty", "AWAIT full"]);
}

#[test]
fn the_sums_are_used_before_their_wait() {
    assert_refused(&planted("TEAM_WAIT 0", "TEAM_WAIT 1"), "MATRIX_CVT", "may still be being summed");
}

#[test]
fn a_tile_is_stored_before_all_have_written_it() {
    assert_race(&fault("TEAM_BARRIER // It is whole.", ""), ["TILE_STORE", "MATRIX_STORE"]);
}

#[test]
fn a_tile_is_overwritten_while_it_is_stored() {
    assert_race(&fault("TILE_WAIT 0", ""), ["MATRIX_STORE", "TILE_STORE"]);
}

#[test]
fn two_stores_go_to_one_place() {
    assert_race(&fault("MAD R0.x, GROUP.x, 2, copy", "MUL R0.x, GROUP.x, 2"), ["TILE_STORE", "TILE_STORE"]);
}

#[test]
fn a_product_is_started_by_part_of_a_team() {
    let error = planted("TEAM_WAIT 1", "IF WAVE == 4 { TEAM_WAIT 1 }");
    assert_refused(&error, "TEAM_WAIT 1", "only some of a team may reach");
}
