//! Programs that must not compile, with what rustc prints for each. `TRYBUILD=overwrite` records it anew.

mod support;

/// rustc's own wording changes between releases, so the records belong to one.
const RECORDED_WITH: &str = "rustc 1.95.";

#[test]
fn the_readme_shows_the_error_that_its_program_gives() {
    let block =
        |language| include_str!("../README.md").split("```").find_map(|block| block.strip_prefix(language)).unwrap();
    let (program, recorded) = (include_str!("ui/kernels/readme.rs"), include_str!("ui/kernels/readme.stderr"));
    assert!(block("rust").trim().replace("VECMUL ", "MUL    ").lines().eq(program.lines()));
    assert!(block("text").trim().replace("src/main.rs", "tests/ui/kernels/readme.rs").lines().eq(recorded.lines()));
}

#[test]
fn wrong_kernels_and_launches_do_not_compile() {
    let version = std::process::Command::new("rustc").arg("--version").output().unwrap().stdout;
    if !version.starts_with(RECORDED_WITH.as_bytes()) {
        return support::skip(&format!("the compile errors are recorded with {RECORDED_WITH}x"));
    }
    trybuild::TestCases::new().compile_fail("tests/ui/*/*.rs");
}
