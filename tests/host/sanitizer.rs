//! What the simulator reports, and what it must not.

use amdil::Argument;
use amdil::{Device, Fault, FaultKind, Sanitizer, kernel};

use crate::support::{compile, fault};

/// Runs `body` on two groups of four, with a buffer `x` and LDS `t`. Its lines count from 1.
fn finding(body: &str, sanitizer: Sanitizer) -> Option<Fault> {
    let kernel = compile(&format!("#[group(4)] fn k(x: &mut [u32]) {{ LDS t: [u32; 16] {body} }}"));
    let device = Device::simulator();
    device.set_sanitizer(sanitizer);
    let mut x = device.zeros::<u32>(3000).unwrap();
    kernel.launch(&device, &[8], &[Argument::write(&mut x.slice_mut(5..).unwrap())]).unwrap();
    device.take_fault().unwrap()
}

/// `body` races on `element`, between the two `lines`. Without the sanitizer it has no fault.
#[track_caller]
fn races(body: &str, element: u64, lines: [u32; 2], within_group: bool) {
    let found = finding(body, Sanitizer::ON).expect("a race");
    let FaultKind::Race { element: at, ref other, within_group: within, .. } = found.kind else { panic!("{found}") };
    let (first, second) = (found.at.line.min(other.line), found.at.line.max(other.line));
    assert_eq!((at, [first, second], within), (element, lines, within_group), "{found}");
    assert_ne!(found.at.work_item, other.work_item);
    assert_eq!(finding(body, Sanitizer::OFF), None);
}

#[track_caller]
fn is_clean(body: &str) {
    assert_eq!(finding(body, Sanitizer::ON), None, "{body}");
}

const ACCESSES: [&str; 3] =
    ["LOAD(m) R0.x, 1500 % m.len", "STORE(m) 1500 % m.len, 1", "ATOMIC_ADD(m) _, 1500 % m.len, 1"];

#[test]
fn every_pair_of_accesses_races_unless_ordered_or_alike() {
    for (a, b) in (0..9).map(|pair| (pair / 3, pair % 3)) {
        let is_harmless = a == b && a != 1;
        for (slot, element) in [("t", 12), ("x", 1500)] {
            let [first, second] = [a, b].map(|which| {
                ACCESSES[which].replace("1500 % m.len", &element.to_string()).replace("(m)", &format!("({slot})"))
            });
            let pair = |between: &str, other: u32| {
                format!(
                    "IF LID.x == 0 {{ STORE(t) 12, 0 }} BARRIER\nIF GID.x == 1 {{ {first} }} {between}\nIF GID.x == {other} {{ {second} }}"
                )
            };
            is_clean(&pair("", 1));
            is_clean(&pair("BARRIER", 2));
            for (between, other) in [("", 2), ("UNIFORM R1.x, 0", 2), ("BARRIER", 5)] {
                // Each group has its own LDS.
                if is_harmless || (slot == "t" && other == 5) {
                    is_clean(&pair(between, other));
                } else {
                    races(&pair(between, other), element, [2, 3], other < 4);
                }
            }
        }
    }
}

#[test]
fn a_race_is_not_hidden_by_later_harmless_accesses() {
    races("IF GID.x < 2 { LOAD(x) R0.x, 0 }\nIF GID.x == 0 { STORE(x) 0, 1 }", 0, [1, 2], true);
    races("IF GID.x < 2 { LOAD(x) R0.x, 0 }\nIF GID.x == 1 { LOAD(x) R0.x, 0  STORE(x) 0, 1 }", 0, [1, 2], true);
    // More loads than the sanitizer notes down before it records them.
    let many = "FOR i IN 0..20000 { LOAD(t) R0.x, 1 }";
    races(
        &format!(
            "IF LID.x == 0 {{ STORE(t) 0, [0, 0] }} BARRIER LOAD(t) R0.x, 0 {many}\nIF LID.x == 0 {{ STORE(t) 0, 1 }}"
        ),
        0,
        [1, 2],
        true,
    );
    for writer in [0, 4] {
        let body = format!("FOR i IN 0..3 {{ LOAD(x) R0.x, 0  BARRIER }}\nIF GID.x == {writer} {{ STORE(x) 0, 1 }}");
        races(&body, 0, [1, 2], false);
    }
}

#[test]
fn one_instruction_can_race_with_itself() {
    races("STORE(t) 3, 1", 3, [1, 1], true);
    races("IF GID.x < 2 { MUL R0.x, GID.x, 3  STORE(x) R0.x + 1020, [1, 2, 3, 4] }", 1023, [1, 1], true);
    races("IF LID.x == 0 { STORE(x) 0, 1 }", 0, [1, 1], false);
}

#[test]
fn disjoint_and_skipped_accesses_do_not_race() {
    is_clean("MUL R0.x, GID.x, 4  STORE(x) R0.x + 1020, [1, 2, 3, 4]  LOAD(x) R1, R0.x + 1020");
    is_clean("STORE.clip(x) -1, 1  STORE.clip(t) 16, 1  LOAD.clip(t) R0.x, 16");
    kernel! {
        fn bytes(x: &mut [u8], y: &mut [u8]) {
            STORE(x) GID.x, 1
            SUB R0.x, 6, GID.x
            STORE(y) R0.x, 2
        }
    }
    let device = Device::simulator();
    let mut buffer = device.zeros(14).unwrap();
    let (mut x, mut y) = buffer.split_at_mut(7).unwrap();
    bytes(&device, 7, &mut x, &mut y).unwrap();
    bytes(&device, 7, &mut y, &mut x).unwrap().wait().unwrap();
}

#[test]
fn a_race_report_gives_both_accesses() {
    let line = line!();
    kernel! {
        #[group(2)]
        fn swap(out: &mut [u32]) {
            LDS pair: [u32; 2]
            STORE(pair) LID.x, GID.x
            XOR R0.x, LID.x, 1
            LOAD(pair) R0.y, R0.x
            STORE(out) GID.x, R0.y
        }
    }
    let device = Device::simulator();
    let mut out = device.zeros(2).unwrap();
    swap(&device, 2, &mut out).unwrap();
    assert!(out.to_vec().is_err());
    let (file, store, load) = (file!(), line + 5, line + 7);
    let expected = format!(
        "kernel `swap` faulted: a data race on element 1 of `pair`\n  \
         at {file}:{load}: `LOAD(pair) R0.y, R0.x`, work-item [0, 0, 0]\n  \
         and {file}:{store}: `STORE(pair) LID.x, GID.x`, work-item [1, 0, 0]\n  \
         with no `BARRIER` between them"
    );
    assert_eq!(fault(&device).to_string(), expected);
}

#[test]
fn unwritten_lds_is_reported_in_each_group() {
    for (body, work_item, wanted) in [
        ("STORE(t) LID.x, 1  BARRIER\nLOAD(t) R0.xy, LID.x", 3, 4),
        ("IF GROUP.x == 0 { STORE(t) LID.x, 1 }\nLOAD(t) R0.x, LID.x", 4, 0),
        ("\nATOMIC_ADD(t) _, 7, 1", 0, 7),
    ] {
        let found = finding(body, Sanitizer::ON).unwrap();
        assert!(matches!(found.kind, FaultKind::Unwritten { element, .. } if element == wanted), "{found}");
        assert_eq!((found.at.line, found.at.work_item[0]), (2, work_item));
    }
    is_clean("ATOMIC_XCHG(t) _, 0, 1  BARRIER  LOAD(t) R0.x, 0");
}

#[test]
fn a_loop_that_never_ends_is_stopped_and_named() {
    let found = finding("LOOP {\nFOR i IN 0..3 { BARRIER } }", Sanitizer::ON).unwrap();
    assert_eq!((&found.kind, found.at.line), (&FaultKind::StepLimit(5_000_000), 1));
    assert!(found.to_string().contains("with_step_limit"));
    let line = |body| finding(body, Sanitizer::ON).unwrap().at.line;
    assert_eq!(line("LOOP {\nFOR i IN 0..10000 { MOV R1.x, i } }"), 1);
    assert_eq!(line("FOR i IN 0..9 {\nWHILE i == 5 { MOV R1.x, i } }"), 2);
    let long = "FOR i IN 0..2000000 { MOV R0.x, i }";
    assert!(finding(long, Sanitizer::ON).is_some());
    assert_eq!(finding(long, Sanitizer::ON.with_step_limit(20_000_000)), None);
}
