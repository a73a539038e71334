//! A safe kernel has hardly more machine instructions on Hopper than its unsafe twin.

use amdil::{Kernel, Module, PtxOptions, Result, Target};
use object::{Object, ObjectSection, SectionKind};

use crate::support::{ptxas, skip};
use crate::twins;

const INSTRUCTION_BYTES: u64 = 16;

fn at_most(times: f64, text: &str, name: &str, twin: fn(&str, &str) -> Result<Kernel>) {
    let Some(ptxas) = ptxas::all().last() else { return skip("the path has no `ptxas`") };
    let instructions = |kernel: Result<Kernel>| {
        let listing = kernel.unwrap().listing(Target::PtxWith(PtxOptions::new(90).for_cuda())).unwrap();
        let binary = ptxas.binary(name, &listing, 90, "-O3");
        let file = object::File::parse(&*binary).unwrap();
        let code = file.sections().filter(|section| section.kind() == SectionKind::Text);
        code.map(|section| section.size() / INSTRUCTION_BYTES).sum::<u64>() as f64
    };
    let (safe, other) = (instructions(Module::compile(text).unwrap().kernel(name)), instructions(twin(text, name)));
    println!("`{name}` has {safe} instructions, and its twin {other}");
    assert!(other > 100.0 && safe <= times * other);
}

const FFT: &str = include_str!("../../examples/fft/fft.kernel");

#[test]
fn checks_that_are_proved_cost_nothing() {
    at_most(1.0, FFT, "fft", twins::unchecked);
}

#[test]
fn checks_that_are_not_proved_are_shared() {
    let untested = FFT.replace("IF own >= count { RET }", "");
    assert_eq!(Module::compile(&untested).unwrap().kernel("fft").unwrap().checked_lines().len(), 2);
    at_most(1.1, &untested, "fft", twins::unchecked);
}

#[test]
fn carries_stay_in_the_flag() {
    at_most(1.03, include_str!("../../examples/montgomery/field.kernel"), "scale", twins::raw);
}
