//! IL that AMD's compiler printed. `docs/amd.md` says where it is published.

use amdil::{Argument, Device, Element, FaultKind, Kernel, Module, Result};

use crate::{natively, rewritten, sample, with_its_source};

fn module(name: &str) -> Option<Module> {
    Some(Module::from_il_named(name, &String::from_utf8(sample(name)?).unwrap()).unwrap())
}

/// Checks column-major `C = 2·A·B - 3·C` with padded columns, in small integers so that it is exact.
/// `B` has `spare` columns more than it needs.
fn multiply<T>(device: &Device, kernel: &Kernel, [m, n, k]: [usize; 3], range: [usize; 2], spare: usize) -> Result<()>
where
    T: Element + From<i16> + PartialEq + std::fmt::Debug,
{
    let mut random = fastrand::Rng::with_seed(4);
    let [lda, ldb, ldc] = [m + 3, k + 1, m + 2];
    let [a, b, mut c] =
        [lda * k, ldb * (n + spare), ldc * n].map(|len| (0..len).map(|_| random.i16(-4..5)).collect::<Vec<_>>());
    let typed = |values: &[i16]| values.iter().map(|&value| T::from(value)).collect::<Vec<_>>();
    let (on_a, on_b, mut on_c) = (device.upload(&typed(&a))?, device.upload(&typed(&b))?, device.upload(&typed(&c))?);
    let (numbers, alpha, beta) = ([m, n, k, lda, ldb, ldc].map(|number| number as i32), T::from(2), T::from(-3));
    let [rows, columns, depth, a_stride, b_stride, c_stride] = numbers.each_ref().map(Argument::value);
    let (a_and_b, scales) =
        ([Argument::read(&on_a), a_stride, Argument::read(&on_b), b_stride], [&alpha, &beta].map(Argument::value));
    let [alpha, beta] = scales;
    let arguments =
        [rows, columns, depth, alpha].into_iter().chain(a_and_b).chain([beta, Argument::write(&mut on_c), c_stride]);
    let mut arguments: Vec<_> = arguments.collect();
    if kernel.parameters()[0].name == "n" {
        arguments.swap(0, 1);
    }
    kernel.launch(device, &range, &arguments)?;
    for (row, column) in (0..m).flat_map(|row| (0..n).map(move |column| (row, column))) {
        let sum: i16 = (0..k).map(|at| a[row + at * lda] * b[at + column * ldb]).sum();
        c[row + column * ldc] = 2 * sum - 3 * c[row + column * ldc];
    }
    assert_eq!(on_c.to_vec()?, typed(&c));
    Ok(())
}

#[test]
fn the_plain_sgemm_is_right() {
    let Some(module) = module("sgemmNN_reference_Tahiti.il") else { return };
    let kernel = module.kernel_with("sgemmNN_reference", &[8, 8], &[]).unwrap();
    with_its_source(&kernel, |device, kernel| multiply::<f32>(device, kernel, [37, 21, 19], [40, 24], 0));
}

#[test]
fn the_plain_dgemm_is_right() {
    let Some(module) = module("dgemmNN_reference_Tahiti.il") else { return };
    let kernel = module.kernel_with("dgemmNN_reference", &[16, 4], &[]).unwrap();
    with_its_source(&kernel, |device, kernel| multiply::<f64>(device, kernel, [37, 21, 19], [48, 24], 0));
}

#[test]
fn the_tiled_sgemm_is_right_and_checked() {
    let Some(module) = module("sgemmNN_Tahiti.il") else { return };
    let kernel = module.kernel("sgemmNN").unwrap();
    assert_eq!((kernel.group(), kernel.lds_bytes()), (&[16, 16][..], 14848));
    // A group makes 112 rows by 96 columns, 16 steps of the sum at a time. It loads 112 columns of `B`, so the last
    // group reads 16 that are not there.
    with_its_source(&kernel, |device, kernel| multiply::<f32>(device, kernel, [224, 288, 48], [32, 48], 16));
    natively(|device| {
        let error = multiply::<f32>(device, &kernel, [112, 96, 16], [16, 16], 0).unwrap_err();
        let fault = device.take_fault()?.unwrap_or_else(|| panic!("{error}"));
        assert!(matches!(&fault.kind, FaultKind::OutOfRange { slot, .. } if slot == "b"), "{fault}");
        assert!(fault.at.instruction.starts_with("uav_raw_load_id(10)_cached"), "{fault}");
        Ok(())
    });
}

#[test]
fn the_juniper_programs_are_lifted_and_those_with_atomics_count_right() {
    let Some(text) = sample("juniper.il") else { return };
    let text = String::from_utf8(text).unwrap();
    let modules: Vec<_> = text
        .split_inclusive("\nend\n")
        .filter(|it| it.contains("il_cs"))
        .map(|it| Module::from_il(it).unwrap())
        .collect();
    let mut ran = 0;
    assert!(Module::from_il(&text).unwrap().names().contains(&"copyImage2D#2".into()));
    assert_eq!(modules.len(), 48);
    for (module, name) in modules.iter().flat_map(|module| module.names().iter().map(move |name| (module, name))) {
        match name.as_str() {
            "test_thread_dimension_atomic" => {
                let (kernel, device) = (module.kernel_with(name, &[4, 2, 1], &[]).unwrap(), Device::simulator());
                // It adds 1 at the flat place of each work-item, where that is from 5 to 90.
                let mut counts = device.zeros::<i32>(85).unwrap();
                let sizes = [&8, &4, &3].map(Argument::value);
                let arguments =
                    [Argument::write(&mut counts)].into_iter().chain(sizes).chain([&5i64, &90].map(Argument::value));
                kernel.launch(&device, &[8, 4, 3], &arguments.collect::<Vec<_>>()).unwrap();
                assert_eq!(counts.to_vec().unwrap(), [1; 85]);
                ran += 1;
            }
            "clear_memory" => assert_eq!(module.kernel(name).unwrap().parameters().len(), 1),
            _ => assert!(rewritten(&module.kernel(name).unwrap()).parameters().iter().any(|it| it.passing.is_image())),
        }
    }
    assert_eq!(ran, 12);
}
