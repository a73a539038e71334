//! Accesses from one base share a check. Each must still do what it would do alone, and fault as it would.

use amdil::{Argument, Device, FaultKind};

use crate::support::{compile, on_every_device};

const LEN: i64 = 12;

/// An access: its modifiers, its offset and its width. Those at even places in a run load, and the others store.
type Member = (&'static str, i64, usize);

const RUNS: [&[Member]; 5] = [
    &[("", 0, 1), ("", 4, 1), ("", 8, 1), ("", 2, 1)],
    &[("", 9, 2), ("", 0, 4), ("", 5, 1)],
    &[("", 1, 1), ("", -3, 1), ("", 6, 2), ("", -1, 2)],
    &[("", 0, 1), (".clip", 5, 4), ("", 7, 1), ("", 3, 1)],
    &[(".aligned", 0, 2), (".aligned", 6, 2), (".aligned", 2, 2)],
];

/// The line and first element of the first fault, the slot afterwards, and what was loaded.
type Outcome = (Option<(u32, i128)>, Vec<u32>, Vec<u32>);

fn model(run: &[Member], base: i64) -> Outcome {
    let (mut fault, mut slot, mut loaded) = (None, Vec::from_iter(1..=LEN as u32), vec![0; 4 * run.len()]);
    for (place, &(modifiers, offset, width)) in run.iter().enumerate() {
        let first = base + offset;
        let is_inside = first >= 0 && first + width as i64 <= LEN;
        if (!is_inside && modifiers != ".clip") || (modifiers == ".aligned" && first % 2 != 0) {
            fault = fault.or(Some((place as u32 + 2, first.into())));
            continue;
        }
        for lane in (0..width).filter(|&lane| (0..LEN).contains(&(first + lane as i64))) {
            let element = &mut slot[(first + lane as i64) as usize];
            if place % 2 == 0 { loaded[4 * place + lane] = *element } else { *element = 100 + place as u32 }
        }
    }
    (fault, slot, loaded)
}

fn text(run: &[Member], index: &str, slot: &str) -> String {
    let (mut accesses, mut stores) = (String::new(), String::new());
    for (place, (modifiers, offset, width)) in run.iter().enumerate() {
        let lanes = format!("R{place}.{}", &"xyzw"[..*width]);
        if place % 2 == 0 {
            accesses += &format!("LOAD{modifiers}({slot}) {lanes}, base + {offset}\n");
            stores += &format!("STORE(out) {}, {lanes} ", 4 * place);
        } else {
            accesses += &format!("VECMOV {lanes}, {} STORE{modifiers}({slot}) base + {offset}, {lanes}\n", 100 + place);
        }
    }
    let copy = |from, to| format!("FOR i IN 0..{LEN} {{ LOAD({from}) R9.x, i STORE({to}) i, R9.x }}");
    format!(
        "fn k(at: i64, x: &mut [u32], out: &mut [u32]) {{ LDS t: [u32; {LEN}] REG base: {index} CVT.{index} base, at {}
         {accesses} {stores} {} }}",
        copy("x", "t"),
        copy(slot, "x")
    )
}

fn outcome(device: &Device, kernel: &amdil::Kernel, base: i64, loads: usize) -> amdil::Result<Outcome> {
    let (mut x, mut out) = (device.upload(&Vec::from_iter(1..=LEN as u32))?, device.zeros::<u32>(4 * loads)?);
    kernel.launch(device, &[1], &[Argument::value(&base), Argument::write(&mut x), Argument::write(&mut out)])?;
    let fault = device.take_fault()?.map(|fault| match fault.kind {
        FaultKind::OutOfRange { index: Some(index), .. } | FaultKind::Misaligned { index, .. } => {
            (fault.at.line, index)
        }
        _ => panic!("{fault}"),
    });
    Ok((fault, x.to_vec()?, out.to_vec()?))
}

#[test]
fn a_run_does_what_its_accesses_would_do_alone() {
    let bases = [("u32", 0, u32::MAX.into()), ("i32", -10, i32::MIN.into()), ("u64", 0, 1 << 32)];
    for (run, (index, least, far)) in RUNS.into_iter().flat_map(|run| bases.map(|base| (run, base))) {
        for slot in ["x", "t"] {
            let kernel = compile(&text(run, index, slot));
            on_every_device(|device| {
                for base in (least..LEN + 4).chain([far]) {
                    let found = outcome(device, &kernel, base, run.len())?;
                    assert_eq!(found, model(run, base), "{run:?} in `{slot}` from {base} as {index}");
                }
                Ok(())
            });
        }
    }
}
