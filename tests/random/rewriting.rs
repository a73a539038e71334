//! The IL of random kernels, against the source that `amdil lift` prints for it.

use amdil::{Argument, Device, Kernel, Module, Passing, Route, Sanitizer, Target};
use amdil_core::types::Scalar;

use crate::exactness::Exactness;
use crate::generator::{self, Case};
use crate::seeds;
use crate::support::{column, compile};

/// The bits of each buffer after `kernel` has run, with one NaN standing for all. It is `il`, or the source of that.
///
/// The kernel takes all that amdil's IL target adds to the case's own parameters. It checks its accesses itself.
fn outcome(case: &Case, kernel: &Kernel, il: &Kernel) -> Vec<Vec<u64>> {
    let device = Device::simulator();
    device.set_sanitizer(Sanitizer::OFF);
    let parameters = || kernel.program().parameters.iter().zip(&il.program().parameters);
    let mut contents = case.buffers.iter().map(|(_, bits)| bits.clone());
    let (mut columns, mut lengths, mut values) = (Vec::new(), Vec::new(), Vec::new());
    for (own, original) in parameters().filter(|(own, _)| own.passing != Passing::Value) {
        let bits = contents.next().unwrap_or(vec![0; 600]);
        columns.push(column::upload(&device, own.ty.scalar, &bits).unwrap());
        lengths.push((format!("{}.len", original.name), bits.len() as u32));
    }
    let range = [0, 1, 2, 3].map(|axis| case.range.get(axis).map_or(1, |&size| size as u32));
    for (_, original) in parameters().filter(|(own, _)| own.passing == Passing::Value) {
        // An element has at most 16 lanes.
        let length = lengths.iter().find(|(name, _)| *name == original.name).map(|(_, lanes)| lanes / 16);
        values.push(match original.name.as_str() {
            "amdil.RANGE" => range.into(),
            "value" => vec![case.value],
            name if name.ends_with(".size") => vec![3, 2],
            _ => vec![length.unwrap_or(1)],
        });
    }
    let mut windows: Vec<_> = columns.iter_mut().map(|column| column.window(0)).collect();
    let (mut buffers, mut values) = (windows.iter_mut(), values.iter());
    let arguments: Vec<_> = parameters()
        .map(|(own, _)| match own.passing {
            Passing::Value => Argument::lanes(values.next().unwrap()),
            _ => buffers.next().unwrap().argument(),
        })
        .collect();
    kernel.launch(&device, &case.range, &arguments).unwrap();
    drop(arguments);
    drop(windows);
    // The fault record comes last. It names whichever work-item was first, so it is left out.
    let compared = il.program().parameters.iter().filter(|it| it.passing != Passing::Value && it.name != "amdil.fault");
    let types = compared.map(|it| it.ty.scalar);
    let canonical =
        |scalar: Scalar, bits| if scalar.is_float() && scalar.float(bits).is_nan() { u64::MAX } else { bits };
    let buffers = columns.iter().map(|column| column.bits().unwrap()).zip(types);
    buffers.map(|(lanes, scalar)| lanes.into_iter().map(|bits| canonical(scalar, bits)).collect()).collect()
}

#[test]
fn il_and_its_source_agree() {
    let chip = "tahiti".parse().unwrap();
    let exactness = Exactness::of(&Device::simulator().with_route(Route::AmdIl(chip)).unwrap());
    let (seeds, mut too_wide) = (seeds(0..100), 0);
    for seed in seeds.clone() {
        let case = generator::generate(seed, exactness);
        let binary = compile(&case.text).binary(Target::AmdIl(chip)).unwrap();
        let module = Module::from_binary(&binary).unwrap();
        let il = module.kernel(&module.names()[0]).unwrap();
        if il.parameters().len() > amdil_core::limits::PARAMETERS {
            too_wide += 1;
            continue;
        }
        let source = il.rewritten().unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        let rewritten = Module::compile(&source).unwrap().kernel(il.name()).unwrap();
        let [found, expected] = [&rewritten, &il].map(|kernel| outcome(&case, kernel, &il));
        for (buffer, (found, expected)) in found.iter().zip(&expected).enumerate() {
            let difference = found.iter().zip(expected).enumerate().find(|(_, (found, expected))| found != expected);
            assert_eq!(difference, None, "in buffer {buffer} of seed {seed}:\n{source}");
        }
    }
    assert!(too_wide <= seeds.count() / 2, "{too_wide} have more parameters than source can");
}
