//! What the sanitizer makes of waves that run apart, and of ordered accesses.

use amdil::{Argument, Device, FaultKind};

use crate::support::compile;

/// Runs `body` on two groups of two waves, with a buffer `x`, and LDS `t` that starts as zeros.
fn finding(body: &str) -> Option<FaultKind> {
    let kernel = compile(&format!(
        "#[group(64)] fn k(x: &mut [u32]) {{ LDS t: [u32; 64]  STORE(t) LID.x, 0  BARRIER\n{body} }}"
    ));
    let device = Device::simulator();
    kernel.launch(&device, &[128], &[Argument::write(&mut device.zeros::<u32>(8).unwrap())]).unwrap();
    device.take_fault().unwrap().map(|fault| fault.kind)
}

/// With `clean` for the `?` of `body` there is no finding, and with `racy` there is a race.
#[track_caller]
fn needs(body: &str, clean: &str, racy: &str) {
    assert_eq!(finding(&body.replace('?', clean)), None, "{body}");
    let found = finding(&body.replace('?', racy));
    assert!(matches!(found, Some(FaultKind::Race { .. })), "{body}: {found:?}");
}

#[test]
fn a_wave_barrier_orders_its_own_wave_only() {
    needs("STORE(t) LID.x, 1  ?  XOR R0.x, LID.x, 1  LOAD(t) R0.x, R0.x", "WAVE_BARRIER", "");
    needs("STORE(t) LID.x, 1  WAVE_BARRIER  XOR R0.x, LID.x, ?  LOAD(t) R0.x, R0.x", "31", "32");
    needs("XOR R0.x, LID.x, ?  LOAD(t) R0.x, R0.x  WAVE_BARRIER  STORE(t) LID.x, 1", "31", "32");
    needs("STORE(t) LID.x, 1  ?  XOR R0.x, LID.x, 1  LOAD(t) R0.x, R0.x", "WAVE_BARRIER", "WAVE_ADD R0.x, 1");
    needs("IF GID.x == 0 { STORE(x) 0, 1 }  WAVE_BARRIER  IF GID.x == ? { LOAD(x) R0.x, 0 }", "1", "65");
}

/// `sender` stores to element 1 of `slot` and sets element 0, for which `receiver` waits before it loads.
fn handoff(slot: &str, [sender, receiver]: [u32; 2], [set, look]: [&str; 2]) -> String {
    format!(
        "IF GID.x == {sender} {{ STORE({slot}) 1, 5  STORE{set}({slot}) 0, 1 }}
         IF GID.x == {receiver} {{ LOOP {{ LOAD{look}({slot}) R0.x, 0  IF R0.x == 1 {{ BREAK }} }}  LOAD({slot}) R0.x, 1 }}"
    )
}

#[test]
fn a_handoff_takes_both_a_release_and_an_acquire() {
    for (slot, pair) in [("t", [0, 32]), ("x", [0, 32]), ("x", [0, 64])] {
        needs(&handoff(slot, pair, ["?", ".acquire"]), ".release", ".relaxed");
        needs(&handoff(slot, pair, [".release", "?"]), ".acquire", ".relaxed");
        needs(&handoff(slot, pair, ["?", ".acquire"]), ".release", "");
    }
}

#[test]
fn a_release_covers_what_its_wave_did_before_a_wave_barrier() {
    let body = "IF WAVE == 1 { STORE(t) LID.x, 1  ?  IF LANE == 0 { STORE.release(t) 0, 1 } }
                ELSE { LOOP { LOAD.acquire(t) R0.x, 0  IF R0.x == 1 { BREAK } }  LOAD(t) R0.x, LID.x + 32 }";
    needs(body, "WAVE_BARRIER", "");
}

#[test]
fn waves_that_wait_for_each_other_are_stopped() {
    let body =
        "LOOP { LOAD.acquire(t) R0.x, WAVE  IF R0.x == 1 { BREAK } }  SUB R0.x, 1, WAVE  STORE.release(t) R0.x, 1";
    assert!(matches!(finding(body), Some(FaultKind::StepLimit(_))));
}

#[test]
fn two_types_of_one_lds_race_by_their_bytes() {
    needs("LDS b: [u8; 256] IN t  STORE(t) LID.x, 1  MAD R0.x, LID.x, 4, ?  LOAD.clip(b) R0.x, R0.x", "3", "4");
    let fields = "STRUCT S { a: u16, b: u16 }  LDS s: [S; 64] IN t  STORE(s.a) LID.x, 1  XOR R0.x, LID.x, 1  LOAD(s.?) R0.x, R0.x";
    needs(fields, "b", "a");
}
