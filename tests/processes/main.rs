//! What can be seen only from outside a process: its environment, its output and its end.
//!
//! Each case is an ignored test that another runs in a child. The parent never loads OpenCL, since some loaders
//! cut `OCL_ICD_FILENAMES` short in place, which would hide devices from the children.

mod abandoned;
mod catalyst;
mod choice;
mod logging;
mod old_driver;
mod printing;
#[path = "../support/mod.rs"]
mod support;

/// Runs the ignored test `name` in a process of its own, and returns what it printed.
fn in_child(name: &str, variables: &[(&str, &str)]) -> String {
    let mut command = std::process::Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", name, "--ignored", "--nocapture"]).env_remove("AMDIL_DEVICE").env_remove("AMDIL_ROUTE");
    command.env_remove("AMDIL_CHIP");
    let output = command.envs(variables.iter().copied()).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}
