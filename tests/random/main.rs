//! Seeded random kernels, bit for bit between the simulator and every other device and route.
//!
//! `AMDIL_SEEDS=1000..2000` picks the kernels; the default is a quick set, and one alone is printed. The kernels are free of races, so any
//! finding of the sanitizer is a false one, and the simulator also tests every check that was proved away.

mod compounds;
mod exactness;
mod generator;
mod hardware;
mod memory;
mod relations;
mod rewriting;
mod statements;
#[path = "../support/mod.rs"]
mod support;

use std::error::Error;
use std::sync::Mutex;

use amdil::{Argument, Device, FaultKind, Kernel};
use amdil_core::types::Scalar;
use exactness::Exactness;
use generator::{Case, MARGIN, PICTURE_WIDTH};
use support::{column, compile, devices, ptxas};

type Tried<T> = Result<T, Box<dyn Error>>;

fn seeds(default: std::ops::Range<u64>) -> std::ops::Range<u64> {
    let Ok(range) = std::env::var("AMDIL_SEEDS") else { return default };
    let (start, end) = range.split_once("..").expect("AMDIL_SEEDS is a range such as 0..100");
    start.parse().unwrap()..end.parse().unwrap()
}

/// Whether the kernel faulted, and each buffer afterwards with one NaN standing for all.
fn outcome(device: &Device, case: &Case, kernel: &Kernel) -> Tried<(bool, Vec<Vec<u64>>)> {
    let columns = case.buffers.iter().map(|(scalar, bits)| column::upload(device, *scalar, bits));
    let mut columns = columns.collect::<amdil::Result<Vec<_>>>()?;
    let (picture, mut canvas) = (device.image(PICTURE_WIDTH, &case.picture)?, device.blank_image::<u16>(20, 30)?);
    let others = vec![Argument::value(&case.value), Argument::image(&picture), Argument::image_mut(&mut canvas)];
    column::launch_with(device, kernel, &case.range, &mut columns, MARGIN, others)?;
    let faulted = match device.take_fault()? {
        None => false,
        Some(fault)
            if matches!(
                fault.kind,
                FaultKind::OutOfRange { .. } | FaultKind::Misaligned { .. } | FaultKind::Assertion
            ) =>
        {
            true
        }
        Some(finding) => return Err(finding.into()),
    };
    let mut buffers = Vec::new();
    for (column, (scalar, before)) in columns.iter().zip(&case.buffers) {
        let (after, end) = (column.bits()?, before.len() - MARGIN);
        if after[..MARGIN] != before[..MARGIN] || after[end..] != before[end..] {
            return Err("it wrote outside a slice".into());
        }
        let is_nan = |bits| !scalar.is_integer() && *scalar != Scalar::Bool && scalar.float(bits).is_nan();
        buffers.push(after.into_iter().map(|bits| if is_nan(bits) { u64::MAX } else { bits }).collect());
    }
    buffers.push(canvas.to_vec()?.into_iter().map(u64::from).collect());
    Ok((faulted, buffers))
}

/// How `text` differs between `device` and the simulator. The error is one that the simulator alone finds.
fn difference(text: &str, case: &Case, simulator: &Device, device: &Device) -> Tried<Option<String>> {
    let kernel = Kernel::from_text("random", text, "k", 0)?;
    let (faulted, expected) = outcome(simulator, case, &kernel)?;
    let (also_faulted, buffers) = match outcome(device, case, &kernel) {
        Ok(outcome) => outcome,
        Err(error) => return Ok(Some(error.to_string())),
    };
    if buffers.last() != expected.last() {
        return Ok(Some("`canvas` differs".into()));
    }
    let in_buffers =
        buffers.iter().zip(&expected).zip(kernel.parameters()).find_map(|((found, expected), parameter)| {
            let at = found.iter().zip(expected).position(|(found, expected)| found != expected)?;
            Some(format!("{}[{}] is {:#x}, not {:#x}", parameter.name, at - MARGIN, found[at], expected[at]))
        });
    Ok(in_buffers.or((faulted != also_faulted).then(|| format!("faulted is {also_faulted}"))))
}

/// Takes lines and blocks out of `text` for as long as it `still_fails`.
fn shrunk(text: &str, still_fails: impl Fn(&str) -> bool) -> String {
    let mut lines: Vec<_> = text.lines().collect();
    for start in (1..lines.len() - 1).rev() {
        let mut depths = lines[start..].iter().scan(0, |depth, line| {
            *depth += line.matches('{').count() as isize - line.matches('}').count() as isize;
            Some(*depth)
        });
        let Some(length) = depths.position(|depth| depth == 0) else { continue };
        let rest = [&lines[..start], &lines[start + length + 1..]].concat();
        if still_fails(&rest.join("\n")) {
            lines = rest;
        }
    }
    lines.join("\n")
}

/// How `seed`'s kernel differs between each of `devices` and the last, which is the simulator.
fn disagreements(seed: u64, devices: &[Device]) -> Vec<String> {
    let simulator = &devices[devices.len() - 1];
    let report = |device: &Device| {
        let case = generator::generate(seed, Exactness::of(device));
        let (what, text) = match difference(&case.text, &case, simulator, device) {
            Ok(what) => {
                (what?, shrunk(&case.text, |text| matches!(difference(text, &case, simulator, device), Ok(Some(_)))))
            }
            Err(error) => (error.to_string(), case.text.clone()),
        };
        Some(format!("seed {seed} on {device:?}: {what}\nrange {:?}\n{text}", case.range))
    };
    devices.iter().filter_map(report).collect()
}

/// Tries `seeds` on every core. Each thread has devices of its own, since a fault belongs to a device.
fn compare(seeds: std::ops::Range<u64>, devices: fn() -> Vec<Device>) {
    let (count, seeds, found) = (seeds.end - seeds.start, Mutex::new(seeds), Mutex::new(Vec::new()));
    let work = || {
        let devices = devices();
        for seed in std::iter::from_fn(|| seeds.lock().unwrap().next()) {
            // A driver that crashes or hangs leaves only this behind.
            println!("seed {seed}");
            if count == 1 {
                println!("{}", generator::generate(seed, Exactness::of(&devices[0])).text);
            }
            let new = disagreements(seed, &devices);
            new.iter().for_each(|report| println!("{report}"));
            found.lock().unwrap().extend(new.iter().filter_map(|report| report.lines().next().map(str::to_owned)));
        }
    };
    std::thread::scope(|scope| {
        (0..std::thread::available_parallelism().map_or(1, usize::from)).for_each(|_| _ = scope.spawn(work))
    });
    let found = found.into_inner().unwrap();
    assert!(found.is_empty(), "{} disagreements in {count} kernels:\n{}", found.len(), found.join("\n"));
}

#[test]
fn every_route_agrees_with_the_simulator() {
    compare(seeds(0..150), devices);
}

#[test]
fn every_proof_holds_and_the_sanitizer_is_silent() {
    compare(seeds(0..3000), || vec![Device::simulator()]);
}

#[test]
fn ptxas_takes_them() {
    for (seed, architecture) in seeds(0..60).zip(ptxas::ARCHITECTURES.into_iter().cycle()) {
        let case = generator::generate(seed, Exactness::of(&Device::simulator()));
        ptxas::assemble_for(&compile(&case.text), architecture);
    }
}
