//! The command as a user runs it.

use std::process::Command;

const KERNEL: &str = "/// Adds one.\nfn bump(x: &mut [u32]) {\n    LOAD(x) R0.x, GID.x // fetch\n    ADD R0.x, R0.x, 1\n    STORE(x) GID.x, R0.x\n}\n";

/// Whether it succeeded, its output, and its errors.
fn amdil(arguments: &[&str], file: impl AsRef<[u8]>) -> (bool, String, String) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("a.kernel"), file).unwrap();
    let output = Command::new(env!("CARGO_BIN_EXE_amdil")).current_dir(folder.path()).args(arguments).output().unwrap();
    (output.status.success(), String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap())
}

#[test]
fn the_simulator_is_listed_last() {
    assert!(amdil(&["devices"], "").1.ends_with("amdil simulator (sim, route sim)\n"));
}

#[test]
fn a_file_saved_on_any_system_gives_the_same_listing() {
    let emit = |text: String| amdil(&["emit", "a.kernel", "--target", "ptx"], text);
    let clean = emit(KERNEL.into());
    assert!(clean.0 && clean.1.contains("// 4: ADD R0.x, R0.x, 1\n    add.u32"), "{clean:?}");
    assert_eq!(emit(KERNEL.replace('\n', "\r\n")), clean);
    assert_eq!(emit(KERNEL.replace('\n', "\r")), clean);
    assert_eq!(emit(format!("\u{feff}{}\n\n", KERNEL.replace("    ", "\t"))), clean);
    assert_eq!(emit(KERNEL.to_lowercase()).1.to_lowercase(), clean.1.to_lowercase());
}

#[test]
fn an_error_has_its_file_line_and_excerpt() {
    let (succeeded, output, errors) = amdil(&["check", "a.kernel"], KERNEL.replace("ADD", "ADDD"));
    assert!(!succeeded && output.is_empty());
    assert_eq!(
        errors,
        "error: unknown instruction `ADDD`\n --> a.kernel:4:5\n4 | ADDD R0.x, R0.x, 1\n  | ^^^^\nhelp: did you mean `ADD`?\n"
    );
}

#[test]
fn an_unreadable_file_says_why() {
    assert!(amdil(&["check", "b.kernel"], "").2.starts_with("error: cannot read b.kernel"));
    assert!(amdil(&["check", "a.kernel"], b"\xff\xfef\0n\0").2.contains("UTF-8"));
    assert!(amdil(&["check", "a.kernel"], "// nothing").2.contains("has no kernels"));
}
