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
         with no `BARRIER`, wait or gate between them"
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

/// Launches `body` with a buffer `y`, GDS `g` and zeroed LDS `t`, on four groups. Its lines count from 1.
fn run_waits(attributes: &str, body: &str, step_limit: u64) -> (Option<Fault>, Vec<u32>) {
    let kernel = compile(&format!(
        "{attributes} fn k(y: &mut [u32]) {{ \
            GDS g: [u32; 4]  LDS t: [u32; 4]  IF LID.x < 4 {{ STORE(t) LID.x, 0 }}  BARRIER  VECMOV R0, 0  {body} }}"
    ));
    let device = Device::simulator();
    device.set_sanitizer(Sanitizer::ON.with_step_limit(step_limit));
    let mut y = device.zeros::<u32>(5000).unwrap();
    let range: &[usize] = if attributes.contains("resident") { &[] } else { &[4 * kernel.group()[0] as usize] };
    kernel.launch(&device, range, &[Argument::write(&mut y)]).unwrap();
    (device.take_fault().unwrap(), y.to_vec().unwrap())
}

/// No test could run to this limit, so a report under it shows that the wait was recognised.
const OUT_OF_REACH: u64 = 1 << 50;

#[track_caller]
fn is_endless(attributes: &str, body: &str, line: u32) {
    let found = run_waits(attributes, body, OUT_OF_REACH).0.expect(body);
    assert!(matches!(found.kind, FaultKind::StepLimit(_)) && found.is_endless, "{body}\n{found}");
    assert_eq!(found.at.line, line, "{body}\n{found}");
}

#[test]
fn a_wait_that_nothing_can_end_is_reported_at_its_line() {
    let extras = [
        "",
        "FENCE",
        "BARRIER FENCE",
        "ADD R0.y, R0.y, 1",
        "FENCE ATOMIC_ADD(y) _, 1, 1",
        "ADD R0.y, R0.y, 1  STORE(y) GID.x + 1, R0.y",
        // It backs off, and it goes round a ring.
        "ADD R0.y, R0.y, 1  MIN R0.y, R0.y, 20  FOR i IN 0..R0.y { FENCE }",
        "ADD R0.y, R0.y, 1  REM R0.y, R0.y, 100  IF R0.y == 0 { FENCE }",
    ];
    for attributes in ["", "#[group(1024)]", "#[resident]", "#[resident] #[group(256)]"] {
        for poll in ["ATOMIC_ADD(y) R0.x, 0, 0", "ATOMIC_CAS(g) R0.x, 0, 1, 2", "LOAD(t) R0.x, 0", "LOAD(y) R0.x, 0"] {
            for extra in extras {
                let body = format!("\nLOOP {{ {extra}\n{poll}  UNIFORM R0.x, R0.x  IF R0.x != 0 {{ BREAK }} }}");
                is_endless(attributes, &body, 2);
            }
        }
    }
}

#[test]
fn the_report_of_an_endless_wait_says_that_no_limit_helps() {
    let body = "\nLOOP { FENCE ATOMIC_ADD(y) R0.x, 0, 0 IF R0.x != 0 { BREAK } }";
    assert_eq!(
        run_waits("#[resident]", body, 5_000_000).0.unwrap().to_string(),
        "kernel `k` faulted: this loop waits for something that nothing will do\n  \
         at test.kernel:2: `LOOP`, work-item [0, 0, 0]\n  \
         neither its own work-items nor any running group can change what it tests\n  \
         so it would pass the limit of 20000000 steps, and any that `with_step_limit` sets"
    );
}

#[test]
fn a_wait_is_endless_whatever_the_other_groups_wait_at() {
    let test = "ATOMIC_OR(g) R0.x, 0, 0  UNIFORM R0.x, R0.x  IF R0.x != 0 { BREAK }";
    for body in [
        format!("\nLOOP {{ GRID_BARRIER {test} }}"),
        format!("IF GROUP.x == 0 {{ FOR i IN 0..500 {{ GRID_BARRIER }} RET }}\nLOOP {{ GRID_BARRIER {test} }}"),
        // What the others do once the launch is stopped is no finding.
        format!("IF GROUP.x == 2 {{\nLOOP {{ {test} }} }}\nGRID_BARRIER  ASSERT GROUP.x == 2"),
        format!("IF GROUP.x == 2 {{\nLOOP {{ {test} }} }}\nLOOP {{ GRID_BARRIER {test} }}"),
        // Whoever takes the lock keeps it.
        "\nLOOP { ATOMIC_XCHG(g) R0.x, 0, 1  IF R0.x == 0 { BREAK } }".to_owned(),
    ] {
        is_endless("#[resident]", &body, 2);
    }
}

#[test]
fn a_wait_that_gives_up_is_reported_only_if_that_is_past_the_limit() {
    let test = "FENCE ATOMIC_OR(g) R0.x, 0, 0  IF R0.x != 0 { BREAK }";
    let waits = |rounds: u32| {
        [
            format!("FOR i IN 0..{rounds} {{ {test}  MOV R0.y, i }}  ADD R0.y, R0.y, 1"),
            format!("LOOP {{ {test}  ADD R0.y, R0.y, 1  IF R0.y == {rounds} {{ BREAK }} }}"),
            format!("MOV R0.z, {rounds}  WHILE R0.z > 0 {{ {test}  SUB R0.z, R0.z, 1  ADD R0.y, R0.y, 1 }}"),
        ]
    };
    for wait in waits(4_000_000_000) {
        let found = run_waits("#[resident] #[group(1024)]", &format!("\n{wait}"), 1 << 32).0.unwrap();
        assert_eq!((found.kind, found.is_endless, found.at.line), (FaultKind::StepLimit(1 << 34), false, 2));
    }
    // Group 0 gives up in time, and then ends the wait of the others.
    for wait in waits(70_000) {
        let body =
            format!("IF GID.x == 0 {{ {wait}  STORE(y) 0, R0.y  ATOMIC_OR(g) _, 0, 1 }} BARRIER LOOP {{ {test} }}");
        let (found, y) = run_waits("#[resident]", &body, 200_000);
        assert_eq!((found, y[0]), (None, 70_000), "{wait}");
    }
}

#[test]
fn a_wait_that_ends_is_not_reported() {
    for body in [
        // The groups pass a turn round, and their steps would not do for the time that they wait.
        "IF LID.x == 0 { FOR turn IN GROUP.x..2000 STEP GROUPS.x {
            LOOP { FENCE ATOMIC_OR(g) R0.x, 0, 0  ADD R0.y, R0.y, 1  IF R0.x == turn { BREAK } }
            FENCE LOAD(y) R1.x, 0  ADD R1.x, R1.x, 1  STORE(y) 0, R1.x  FENCE ATOMIC_ADD(g) _, 0, 1 } }",
        // The work-items of one loop take a lock in turn.
        "IF LID.x < 50 { FOR i IN 0..10 { LOOP { ATOMIC_CAS(g) R0.x, 0, 0, 1  IF R0.x == 0 {
            FENCE LOAD(y) R1.x, 0  ADD R1.x, R1.x, 1  STORE(y) 0, R1.x  FENCE ATOMIC_XCHG(g) _, 0, 0  BREAK } } } }",
        // One waiter's count of its rounds is what the others wait for.
        "IF LID.x == 0 { LOOP {
            IF GROUP.x == 0 { ATOMIC_ADD(g) _, 1, 1 }
            ELSE { ATOMIC_OR(g) R0.x, 1, 0  IF R0.x > 3000 { ATOMIC_MAX(y) _, 0, 2000 } }
            ATOMIC_OR(y) R0.x, 0, 0  IF R0.x != 0 { BREAK } } }",
        // Only memory tells one round from the next.
        "IF GID.x == 0 { LOOP { LOAD(t) R0.x, 0  IF R0.x == 2000 { BREAK }
            ADD R0.x, R0.x, 1  STORE(t) 0, R0.x  STORE(y) 0, R0.x  MOV R0.x, 0 } }",
        // Three groups circle through grid barriers while the fourth counts them.
        "IF GROUP.x == 3 { FOR i IN 0..1000 { GRID_BARRIER }  ATOMIC_MAX(y) _, 0, 2000 }
         LOOP { GRID_BARRIER ATOMIC_OR(y) R0.x, 0, 0  UNIFORM R0.x, R0.x  IF R0.x != 0 { BREAK } }",
    ] {
        let (found, y) = run_waits("#[resident]", body, 25_000);
        assert_eq!((found, y[0]), (None, 2000), "{body}");
    }
}

#[test]
fn a_group_may_wait_for_an_earlier_one_whose_steps_are_slower() {
    let body = "IF GROUP.x == 0 { FOR i IN 0..4000 { ATOMIC_ADD(y) _, LID.x + 1, 1 }  ATOMIC_OR(y) _, 0, 1 }
        IF LID.x == 0 { LOOP { ATOMIC_OR(y) R0.x, 0, 0  IF R0.x != 0 { BREAK } } }";
    let (found, y) = run_waits("#[group(32)]", body, 25_000);
    assert_eq!((found, y[1]), (None, 4000));
}

#[test]
fn a_fault_that_an_endless_loop_comes_to_late_is_still_found() {
    let found = run_waits("#[group(1)]", "LOOP { LOAD(y) R0.x, R0.y  ADD R0.y, R0.y, 1 }", 100_000).0.unwrap();
    assert!(matches!(found.kind, FaultKind::OutOfRange { index: Some(5000), .. }), "{found}");
}

#[test]
fn hand_offs_still_order_once_old_releases_are_merged() {
    let wait = |flag: u32| format!("LOOP {{ ATOMIC_OR(g) R0.x, {flag}, 0  IF R0.x != 0 {{ BREAK }} }}");
    // The receiver acquires only the first release at flag 0, which a hundred more push out of the list.
    let finding = |late_store: &str| {
        let body = format!(
            "IF GID.x == 0 {{
                STORE(y) 0, 1  FENCE ATOMIC_OR(g) _, 0, 1  {}
                FOR i IN 0..100 {{ IF i == 95 {{ {late_store} }}  FENCE ATOMIC_OR(g) _, 0, 1 }}
                ATOMIC_OR(g) _, 2, 1
            }}
            IF GID.x == 64 {{ {} FENCE ATOMIC_OR(g) _, 1, 1  {} LOAD(y) R0.xy, 0 }}",
            wait(1),
            wait(0),
            wait(2)
        );
        run_waits("#[resident] #[group(64)]", &body, OUT_OF_REACH).0.map(|found| found.kind)
    };
    assert_eq!(finding(""), None);
    assert!(matches!(finding("STORE(y) 1, 1"), Some(FaultKind::Race { element: 1, .. })));
}
