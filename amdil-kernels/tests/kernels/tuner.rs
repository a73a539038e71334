//! The tuner, on a kernel of a user's.

use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};

use amdil::{Argument, Buffer, Device, Kernel, Module};
use amdil_kernels::{Error, Result, Tuner};

/// Of its variants one writes nothing, one faults, one is for another type, and two are right.
const TEXT: &str = "fn fill<T in [u32, f32], const STYLE in [0, 1, 2, 3]>(out: &mut [T]) {
    IF STYLE == 0 { FOR i IN 0..2000 { STORE(out) GID.x, 7 } }
    IF STYLE == 1 || STYLE == 3 { STORE(out) GID.x, 7 }
    IF STYLE == 3 { STORE(out) GID.x + 1000, 7 }
}";

fn variants(text: &str) -> Vec<Kernel> {
    Module::compile(text).and_then(|module| module.kernel("fill<u32, 0>")?.variants()).unwrap()
}

/// The winner's name, and the lines of progress.
fn tune(device: &Device, folder: &Path, problem: &str, variants: &[Kernel]) -> Result<(String, Vec<String>)> {
    let lines = Arc::new(Mutex::new(Vec::new()));
    let shown = lines.clone();
    let tuner = Tuner::new().in_folder(folder).on_progress(move |line| shown.lock().unwrap().push(line.to_owned()));
    let run = |kernel: &Kernel, out: &mut Buffer<u32>| Ok(kernel.launch(device, &[64], &[Argument::write(out)])?);
    let winner =
        tuner.tune(device, problem, variants, || Ok(device.zeros(64)?), run, |out| Ok(out.to_vec()? == [7; 64]))?;
    Ok((winner.variant_name(), lines.lock().unwrap().clone()))
}

fn records(folder: &Path) -> Vec<std::path::PathBuf> {
    folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect()
}

#[test]
fn wrong_variants_are_rejected_and_the_least_time_wins() -> Result<()> {
    for device in crate::support::devices() {
        let (winner, lines) = tune(&device, tempfile::tempdir().unwrap().path(), "sevens", &variants(TEXT))?;
        assert_eq!(lines.len(), 9);
        assert!(lines[2].contains("3 of 8: `fill<u32, 2>` rejected: its result is wrong"), "{}", lines[2]);
        assert!(lines[3].contains("rejected") && lines[3].contains("out of range"), "{}", lines[3]);
        assert!(lines[4..8].iter().all(|line| line.contains("rejected") && line.contains("`f32`")));
        let micros = |line: &str| line.rsplit(' ').nth(1).unwrap().parse::<f64>().unwrap();
        let shown = lines[..2].iter().find(|line| line.contains(&winner)).expect("a right variant wins");
        assert_eq!(micros(shown), micros(&lines[0]).min(micros(&lines[1])));
        device.finish()?;
    }
    Ok(())
}

#[test]
fn no_right_variant_is_an_error_that_gives_each_reason() {
    let folder = tempfile::tempdir().unwrap();
    let error = tune(&Device::simulator(), folder.path(), "sevens", &variants(TEXT)[2..4]).unwrap_err();
    assert!(matches!(&error, Error::NoVariant(text) if text.contains("is wrong") && text.contains("out of range")));
    assert!(records(folder.path()).is_empty());
}

#[test]
fn an_earlier_fault_is_left_for_the_caller() -> Result<()> {
    let (device, variants) = (Device::simulator(), variants(TEXT));
    variants[3].launch(&device, &[1], &[Argument::write(&mut device.zeros::<u32>(1)?)])?;
    let outcome = tune(&device, tempfile::tempdir().unwrap().path(), "sevens", &variants);
    assert!(matches!(outcome, Err(Error::Device(amdil::Error::Fault(_)))));
    assert!(device.take_fault()?.is_some());
    Ok(())
}

#[test]
fn a_winner_is_remembered_until_something_changes() -> Result<()> {
    let (device, folder, kernels) = (Device::simulator(), tempfile::tempdir().unwrap(), variants(TEXT));
    let is_timed =
        |problem, variants: &[Kernel]| !tune(&device, folder.path(), problem, variants).unwrap().1.is_empty();
    let (winner, _) = tune(&device, folder.path(), "sevens", &kernels)?;
    assert_eq!(tune(&Device::simulator(), folder.path(), "sevens", &variants(TEXT))?, (winner.clone(), vec![]));

    let [path] = &records(folder.path())[..] else { panic!("there should be one record") };
    let text = std::fs::read_to_string(path).unwrap();
    std::fs::write(path, text.replace('\n', "\r\n") + "\r\n").unwrap();
    assert!(!is_timed("sevens", &kernels));
    let other_winner = format!("{} fill<u32, 2>\n", text.strip_suffix(&format!(" {winner}\n")).unwrap());
    let other_driver = text.replace(device.driver(), "amdil 0.0.0");
    for damaged in
        [&b""[..], b"\xff\x00", &text.as_bytes()[..text.len() - 4], other_winner.as_bytes(), other_driver.as_bytes()]
    {
        std::fs::write(path, damaged).unwrap();
        assert!(is_timed("sevens", &kernels) && !is_timed("sevens", &kernels));
    }
    assert!(is_timed("sevens", &variants(&TEXT.replace("2000", "2001"))));
    assert_eq!(records(folder.path()).len(), 1);
    assert!(is_timed("../other\nsevens", &kernels) && is_timed("sevens", &kernels[..2]));
    assert_eq!(records(folder.path()).len(), 3);
    let mut others = crate::support::devices();
    // Two targets of one route share a record.
    others.dedup_by_key(|other| (other.driver().to_owned(), other.route()));
    for other in others.iter().filter(|other| other.name() != device.name()) {
        assert!(!tune(other, folder.path(), "sevens", &kernels[..2])?.1.is_empty());
    }
    Ok(())
}

#[test]
fn a_folder_that_cannot_be_written_only_costs_the_record() -> Result<()> {
    let file = tempfile::NamedTempFile::new().unwrap();
    let (winner, lines) = tune(&Device::simulator(), file.path(), "sevens", &variants(TEXT)[1..3])?;
    assert_eq!(winner, "fill<u32, 1>");
    assert!(lines[2].contains("cannot be remembered"), "{}", lines[2]);
    Ok(())
}

#[test]
fn two_processes_share_a_folder() -> Result<()> {
    const FOLDER: &str = "AMDIL_TEST_TUNING_FOLDER";
    let (device, kernels) = (Device::simulator(), &variants(TEXT)[1..3]);
    let tune_all =
        |folder: &Path| (0..100).map(|size| tune(&device, folder, &format!("size {size}"), kernels)).collect();
    if let Some(folder) = std::env::var_os(FOLDER) {
        let results: Result<Vec<_>> = tune_all(folder.as_ref());
        assert!(results?.iter().flat_map(|(_, lines)| lines).all(|line| !line.contains("cannot")));
        return Ok(());
    }
    let folder = tempfile::tempdir().unwrap();
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", "tuner::two_processes_share_a_folder"]).env(FOLDER, folder.path()).stdout(Stdio::null());
    for mut child in [command.spawn().unwrap(), command.spawn().unwrap()] {
        assert!(child.wait().unwrap().success());
    }
    assert_eq!(tune_all(folder.path())?, vec![("fill<u32, 1>".to_owned(), vec![]); 100]);
    assert_eq!(records(folder.path()).len(), 100);
    Ok(())
}
