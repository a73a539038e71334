//! A clean debug build of the README's program, beside that of an empty crate with the same outside dependencies.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

const ROUNDS: usize = 3;
const OUTSIDE: &str = r#"
ash = { version = "0.38", default-features = false, features = ["std"] }
bytemuck = { version = "1", features = ["derive", "extern_crate_alloc", "zeroable_atomics"] }
half = { version = "2", features = ["bytemuck"] }
libloading = "0.9"
libm = { version = "0.2", default-features = false }
log = "0.4"
opencl3 = "0.12"
rustc-literal-escaper = "0.0.8"
spirv = "0.4"
strsim = "0.11"
thiserror = "2"
"#;

fn cargo(project: &Path, arguments: &[&str]) -> String {
    let mut cargo = Command::new(env!("CARGO"));
    let output =
        cargo.args(arguments).current_dir(project).env("CARGO_TARGET_DIR", project.join("target")).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn project(dependencies: &str, main: &str) -> tempfile::TempDir {
    let (folder, manifest) =
        (tempfile::tempdir().unwrap(), "[package]\nname = \"first\"\nedition = \"2024\"\n[dependencies]\n");
    std::fs::create_dir(folder.path().join("src")).unwrap();
    for (name, text) in [("Cargo.toml", format!("{manifest}{dependencies}")), ("src/main.rs", main.into())] {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    cargo(folder.path(), &["fetch"]);
    folder
}

/// The name and version of each crate that `project` pulls in.
fn crates(project: &Path) -> BTreeSet<String> {
    let tree = cargo(project, &["tree", "--prefix", "none"]);
    tree.lines().skip(1).filter_map(|line| line.split(" (").next()).map(String::from).collect()
}

fn main() {
    let program = include_str!("../README.md").split("```").find_map(|block| block.strip_prefix("rust")).unwrap();
    let projects =
        [project(&format!("amdil.path = {:?}", env!("CARGO_MANIFEST_DIR")), program), project(OUTSIDE, "fn main() {}")];
    let [ours, outside] = projects.each_ref().map(|project| crates(project.path()));
    assert!(ours.symmetric_difference(&outside).all(|name| name.starts_with("amdil")), "{ours:?} is not {outside:?}");
    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..ROUNDS {
        for (project, times) in projects.iter().zip(&mut times) {
            cargo(project.path(), &["clean"]);
            let start = Instant::now();
            cargo(project.path(), &["build"]);
            times.push(start.elapsed());
            times.sort();
        }
    }
    let [first, empty] = times.map(|times| times[ROUNDS / 2]);
    println!(
        "the first program: {} crates, {first:.1?}\nan empty crate: {} crates, {empty:.1?}",
        ours.len(),
        outside.len()
    );
    println!("ratio {:.2}", first.div_duration_f64(empty));
}
