//! Each proof removes a check, and stops doing so one step past where it is true.

use std::sync::Arc;

use amdil_core::check::compile;
use amdil_core::ir::{self, Access, Check};
use amdil_core::source::Source;

/// The last access of `body`.
fn last_access(body: &str) -> Access {
    let text = format!(
        "fn k(n: u32, s: i32, x: &[u32], bytes: &[u8], y: &mut [u32]) {{ LDS t: [u32; 128] REG i: u32 {body} }}"
    );
    let kernel =
        compile(&Arc::new(Source::from_text("test", &text).unwrap()), "k", 0).unwrap_or_else(|error| panic!("{error}"));
    let mut last = None;
    ir::walk(&kernel.program().body, &mut |statement| last = statement.action.accesses().next().or(last));
    last.unwrap().clone()
}

/// With `holds` for the `?` of `body`, its last access needs no check. With `fails` it needs one.
#[track_caller]
fn tight(body: &str, holds: impl ToString, fails: impl ToString) {
    let is_proved = |text: String| {
        let access = last_access(&body.replace('?', &text));
        [access.bounds, access.alignment] == [Check::Proved; 2]
    };
    assert_eq!((is_proved(holds.to_string()), is_proved(fails.to_string())), (true, false), "{body}");
}

#[test]
fn arithmetic() {
    tight("STORE(t) ?, 1", 127, 128);
    tight("STORE(t) LID.x + ?, [1, 2]", 63, 64);
    tight("STORE(t) LID.x - ?, 1", 0, 1);
    tight("MAD i, WAVE, ?, LANE STORE(t) i, 1", 96, 97);
    tight("AND i, n, ? STORE(t) i, 1", 127, 128);
    tight("AND R0.x, s, ? STORE(t) R0.x, 1", 127, -2);
    tight("SHR i, n, ? STORE(t) i, 1", 25, 24);
    tight("SHR i, n, ? STORE(t) i, 1", 57, 32);
    tight("SHL i, LID.x, ? STORE(t) i, 1", 1, 2);
    tight("REM i, n, ? STORE(t) i, 1", 128, 129);
    tight("REM i, n, ? STORE(t) i, 1", 1, 0);
    tight("REM R0.x, s, 64 STORE(t) R0.x + ?, 1", 63, 62);
    tight("DIV i, LID.x, ? STORE(t) i, 1", 1, "n");
    tight("MIN R0.x, s, 127 MAX R0.x, R0.x, ? STORE(t) R0.x, 1", 0, -1);
    tight("SUB i, ?, LID.x STORE(t) i, 1", 63, 62);
    tight("XOR i, LID.x, ? STORE(t) i, 1", 127, 128);
    tight("AND i, n, 1 MAD i, i, ?, LID.x STORE(t) i, 1", 64, 65);
    tight("LOAD(bytes) i, 0 SHR i, i, ? STORE(t) i, 1", 1, 0);
    tight("LT R0.x, n, 4 SELECT i, R0.x, ?, 0 STORE(t) i, 1", 127, 128);
    tight("AND R0.x, s, 1 SUB R0.x, R0.x, ? CVT.u64 R0.x, R0.x STORE(t) R0.x + 1, 1", 0, 1);
}

#[test]
fn conditions() {
    tight("IF n ? 128 { STORE(t) n, 1 }", "<", "<=");
    tight("IF n >= ? { RET } STORE(t) n, 1", 128, 129);
    tight("IF n > 127 { } ? { STORE(t) n, 1 }", "ELSE", "");
    tight("IF s >= 0 ? s < 128 { STORE(t) s, 1 }", "&&", "||");
    tight("IF !(s < ? || 127 < s) { STORE(t) s, 1 }", 0, -1);
    tight("MOV i, n LT R0.x, i, 128 ? IF R0.x { STORE(t) i, 1 }", "", "ADD i, i, 1");
    tight("IF LID.x != ? { STORE(t) LID.x - 1, 1 }", 0, 1);
    tight("FOR j IN 0..n { IF n > 127 { CONTINUE } ? STORE(t) n, 1 }", "", "} {");
}

#[test]
fn loops() {
    tight("FOR j IN 0..? { STORE(t) j, 1 }", 128, 129);
    tight("FOR j IN LID.x..? STEP n { STORE(t) j, 1 }", 128, "n");
    tight("FOR j IN 0..128 STEP ? { STORE(t) j + 3, 1 }", 4, 3);
    tight("MOV i, 0 WHILE i < ? { STORE(t) i, 1 ADD i, i, 1 }", 128, 129);
    tight("MOV i, ? WHILE i > 0 { ADD R0.x, LID.x, i STORE(t) R0.x, 1 SHR i, i, 1 }", 64, 65);
    tight("MOV i, 0 LOOP { SUB i, ?, i ADD R0.x, i, LID.x STORE(t) R0.x, 1 }", 64, 65);
    tight("MOV i, 0 LOOP { STORE(t) i, 1 ADD i, i, ? }", 0, 1);
    tight("MOV i, 0 LOOP { STORE(t) i, 1 ADD i, i, 1 REM i, i, ? }", 128, 129);
    tight("VECMOV R0, 0 LOOP { STORE(t) R0.y, 1 MOV R0.y, R0.x ADD R0.x, R0.x, 1 MIN R0.x, R0.x, ? }", 127, 128);
    tight("VECMOV R0, ? LOOP { STORE(t) R0.y, 1 MOV R0.y, R0.x ADD R0.x, R0.x, 1 REM R0.x, R0.x, 9 }", 127, 128);
    // Each register is one round behind the one before, so a wrong guess takes many passes to show.
    let delayed = "REG d: [u32; 40] UNROLL j IN 0..40 { MOV d[j], 0 } \
                   LOOP { STORE(t) d[0], 1 UNROLL j IN 0..39 { MOV d[j], d[j + 1] } MOV d[39], ? }";
    tight(delayed, 0, 128);
}

#[test]
fn lengths() {
    tight("IF GID.x < ?.len { STORE(y) GID.x, 1 }", "y", "x");
    tight("IF GID.x < y.len && GID.x < x.len { STORE(y) GID.x + ?, 1 }", 0, 1);
    tight("FOR j IN ?..y.len { STORE(y) j - 1, 1 }", 1, 0);
    tight("MIN i, x.len, y.len FOR j IN 0..i { STORE(y) j, ? }", 1, "[1, 2]");
    tight("IF y.len >= ? { SUB i, y.len, 3 FOR j IN 0..i { STORE(y) j, [1, 2, 3, 4] } }", 3, 2);
    tight("IF y.len > ? { STORE(y) 3, 1 }", 3, 2);
    tight("IF y.len ? 0 { REM i, n, y.len STORE(y) i, 1 }", ">", ">=");
}

#[test]
fn alignment() {
    tight("AND i, n, ? STORE.aligned(t) i, [1, 2, 3, 4]", 124, 122);
    tight("MUL i, WAVE, 8 STORE.aligned(t) i + ?, [1, 2, 3, 4]", 4, 2);
    tight("IF y.len > 4 { STORE.aligned(?) 0, [1, 2] }", "t", "y");
}

#[test]
fn a_load_that_may_race_is_volatile_only_if_safety_depends_on_it() {
    let is_volatile = |slot: &str, usage: &str| {
        let text = format!(
            "fn k(x: &[u32], y: &mut [u32]) {{ LDS t: [u32; 4] LOAD({slot}) R0.x, 0 ADD R0.y, R0.x, 1 {usage} }}"
        );
        let kernel = compile(&Arc::new(Source::from_text("test", &text).unwrap()), "k", 0).unwrap();
        kernel.program().body[0].action.accesses().next().unwrap().is_volatile
    };
    for usage in ["STORE(y) R0.y, 1", "IF R0.y > 0 { RET }", "DIV R0.z, 1, R0.y"] {
        assert_eq!(["t", "y", "x"].map(|slot| is_volatile(slot, usage)), [true, true, false], "{usage}");
    }
    assert!(!is_volatile("t", "STORE(y) 0, R0.y"));
}

#[test]
fn a_test_of_a_sum_bounds_its_terms() {
    tight("AND i, n, 0xffff ADD R0.x, i, 32 IF R0.x < y.len { STORE(y) i + ?, 1 }", 32, 33);
    // The sum may have wrapped.
    tight("AND i, n, ? ADD R0.x, i, 32 IF R0.x < y.len { STORE(y) i, 1 }", 0xffff, "u32::MAX");
    tight("ADD R0.x, n, 32 IF R0.x < y.len && ? { STORE(y) n + 32, 1 }", "n < R0.x", "n > R0.x");
    tight("ADD R0.x, n, 32 IF n < R0.x && R0.x < y.len { STORE(y) n + ?, 1 }", 32, 33);
    tight("ADD R0.x, n, 32 IF ? < R0.x && R0.x < y.len { STORE(y) n + 32, 1 }", "n", "GID.x");
    tight("AND i, n, 0xffff MUL R0.x, i, 4 IF R0.x < ? { STORE(t) i, 1 }", 512, 513);
    tight("AND i, n, 0xffff ADD R0.x, i, 32 ? IF R0.x < y.len { STORE(y) i, 1 }", "", "ADD i, i, 33");
}

#[test]
fn a_later_test_bounds_what_was_made_before_it() {
    tight("MAD i, n, 2, 1 IF n < ? { STORE(t) i, 1 }", 64, 65);
    tight("ADD i, n, 1 ? IF n < 127 { STORE(t) i, 1 }", "", "ADD i, i, i");
}

#[test]
fn a_ring_counter_stays_in_its_ring() {
    let ring = |wrap: &str| format!("MOV i, 0 LOOP {{ MUL R0.x, i, 32 STORE(t) R0.x + 31, 1 {wrap} }}");
    tight(&ring("ADD i, i, 1 IF i == ? { MOV i, 0 }"), 4, 5);
    tight(&ring("ADD i, i, ? IF i == 3 { MOV i, 0 }"), 1, 2);
    tight(&ring("IF i == ? { MOV i, 0 } ELSE { ADD i, i, 1 }"), 3, 4);
    tight(&ring("ADD i, i, 1 IF i >= ? { MOV i, 0 }"), 4, 5);
    tight(&ring("ADD i, i, 1 EQ R1.x, i, ? SELECT i, R1.x, 0, i"), 4, 5);
}

#[test]
fn a_row_and_a_column_that_are_inside_make_an_index_that_is() {
    let cell = |tests: &str| format!("DIV R0.x, y.len, n IF {tests} {{ MAD i, GID.y, n, GID.x STORE(y) i, 1 }}");
    tight(&cell("GID.y ? R0.x && GID.x < n"), "<", "<=");
    tight(&cell("GID.y < R0.x && GID.x ? n"), "<", "<=");
    tight("DIV R0.x, ?.len, n MAD i, GID.y, n, GID.x IF GID.y < R0.x && GID.x < n { STORE(y) i, 1 }", "y", "x");
    tight("SHR R0.x, y.len, 10 IF n < R0.x { MAD i, n, 1024, LANE STORE(y) i + ?, 1 }", 992, 993);
    // The product of the sides may have wrapped.
    let area = "AND R0.x, n, ? LOAD.clip(x) R0.y, 0 AND R0.y, R0.y, 0xffff MUL R0.z, R0.x, R0.y \
                IF R0.z <= y.len && GID.y < R0.x && GID.x < R0.y { MAD i, GID.y, R0.y, GID.x STORE(y) i, 1 }";
    tight(area, 0xffff, 0x1_ffff);
}

#[test]
fn counting_down_and_tables() {
    tight("FOR j IN (0..?).rev() { STORE(t) j, 1 }", 128, 129);
    tight("FOR j IN (?..y.len).rev() STEP 3 { STORE(y) j - 1, 1 }", 1, 0);
    tight("CONST K: [u32; ?] = |k| k LOAD(K) i, LID.x", 64, 63);
}
