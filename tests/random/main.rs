//! Seeded random kernels, bit for bit between the simulator and every other device and route.
//!
//! `AMDIL_SEEDS=1000..2000` picks the kernels; the default is a quick set. The kernels are free of races, so any
//! finding of the sanitizer is a false one, and the simulator also tests every check that was proved away.

mod generator;
mod memory;
mod statements;
#[path = "../support/mod.rs"]
mod support;

use std::sync::Mutex;

use amdil::{Device, FaultKind, Kernel, Result};
use amdil_core::types::Scalar;
use generator::{Case, MARGIN};
use support::{column, compile, devices};

fn seeds(default: std::ops::Range<u64>) -> std::ops::Range<u64> {
    let Ok(range) = std::env::var("AMDIL_SEEDS") else { return default };
    let (start, end) = range.split_once("..").expect("AMDIL_SEEDS is a range such as 0..100");
    start.parse().unwrap()..end.parse().unwrap()
}

/// Whether the kernel faulted, and each buffer afterwards with one NaN standing for all.
fn outcome(device: &Device, case: &Case, kernel: &Kernel) -> Result<(bool, Vec<Vec<u64>>)> {
    let mut columns =
        case.buffers.iter().map(|(scalar, bits)| column::upload(device, *scalar, bits)).collect::<Result<Vec<_>>>()?;
    column::launch(device, kernel, &case.range, &mut columns, MARGIN)?;
    let fault = device.take_fault()?;
    if let Some(fault) = &fault {
        let is_meant =
            matches!(fault.kind, FaultKind::OutOfRange { .. } | FaultKind::Misaligned { .. } | FaultKind::Assertion);
        assert!(is_meant, "{fault}\n{}", case.text);
    }
    let mut buffers = Vec::new();
    for (column, (scalar, before)) in columns.iter().zip(&case.buffers) {
        let (after, end) = (column.bits()?, before.len() - MARGIN);
        assert!(
            after[..MARGIN] == before[..MARGIN] && after[end..] == before[end..],
            "{device:?} wrote outside a slice:\n{}",
            case.text
        );
        let is_nan = |bits| !scalar.is_integer() && *scalar != Scalar::Bool && scalar.float(bits).is_nan();
        buffers.push(after.into_iter().map(|bits| if is_nan(bits) { u64::MAX } else { bits }).collect());
    }
    Ok((fault.is_some(), buffers))
}

/// How `seed`'s kernel differs between the last of `devices` and each of the others.
fn disagreements(seed: u64, devices: &[Device]) -> Result<Vec<String>> {
    let case = generator::generate(seed);
    let kernel = compile(&case.text);
    let (simulator, others) = devices.split_last().unwrap();
    let (faulted, expected) = outcome(simulator, &case, &kernel)?;
    let mut found = Vec::new();
    // A device that lacks one of these may rightly differ.
    let is_exact = |limits: &amdil::Limits| {
        limits.has_f64 && limits.has_64_bit_atomics && limits.has_f32_subnormals && limits.has_exact_f32_division
    };
    for device in others.iter().filter(|device| is_exact(device.limits())) {
        let (also_faulted, buffers) = outcome(device, &case, &kernel)?;
        let difference =
            buffers.iter().zip(&expected).zip(kernel.parameters()).find_map(|((found, expected), parameter)| {
                let at = found.iter().zip(expected).position(|(found, expected)| found != expected)?;
                Some(format!("{}[{}] is {:#x}, not {:#x}", parameter.name, at - MARGIN, found[at], expected[at]))
            });
        let difference = difference.or((faulted != also_faulted).then(|| format!("faulted is {also_faulted}")));
        found.extend(
            difference.map(|what| format!("seed {seed} on {device:?}: {what}\nrange {:?}\n{}", case.range, case.text)),
        );
    }
    Ok(found)
}

/// Tries `seeds` on every core. Each thread has devices of its own, since a fault belongs to a device.
fn compare(seeds: std::ops::Range<u64>, devices: fn() -> Vec<Device>) {
    let (count, seeds, found) = (seeds.end - seeds.start, Mutex::new(seeds), Mutex::new(Vec::new()));
    let work = || {
        let devices = devices();
        for seed in std::iter::from_fn(|| seeds.lock().unwrap().next()) {
            // A driver that crashes or hangs leaves only this behind.
            println!("seed {seed}");
            let new = disagreements(seed, &devices).unwrap_or_else(|error| vec![format!("seed {seed}: {error}")]);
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
    seeds(0..60).for_each(|seed| support::assemble(&compile(&generator::generate(seed).text)));
}
