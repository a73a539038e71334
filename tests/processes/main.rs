//! What can be seen only from outside a process: its environment, its output and its end.
//!
//! Each case is an ignored test that another runs in a child. The parent never loads OpenCL, since some loaders
//! cut `OCL_ICD_FILENAMES` short in place, which would hide devices from the children.

mod abandoned;
mod catalyst;
mod choice;
mod cuda;
mod exhaustion;
mod forking;
mod logging;
mod mock;
mod nvidia;
mod old_driver;
mod printing;
mod ready_kernels;
mod sanitizer_memory;
#[path = "../support/mod.rs"]
mod support;
mod vendors;

use std::process::Command;

/// The command that runs the ignored test `name` in a process of its own, with at most `memory_bytes` of addresses.
fn child(name: &str, memory_bytes: Option<usize>) -> Command {
    let program = std::env::current_exe().unwrap();
    let mut command = Command::new(&program);
    if let Some(bytes) = memory_bytes {
        command = Command::new("sh");
        command.args(["-c", &format!(r#"ulimit -v {} && exec "$@""#, bytes >> 10), "sh"]).arg(program);
    }
    command.args(["--exact", name, "--ignored", "--nocapture"]);
    command.env_remove("AMDIL_DEVICE").env_remove("AMDIL_DRIVER").env_remove("AMDIL_ROUTE").env_remove("AMDIL_CHIP");
    // A GPU that only Vulkan has would come before the devices that these tests set up.
    command.env("VK_DRIVER_FILES", "none.json");
    command
}

/// What `command` prints. It must succeed.
fn output_of(mut command: Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

/// Runs the ignored test `name` in a process of its own, and returns what it printed.
fn in_child(name: &str, variables: &[(&str, &str)]) -> String {
    let mut command = child(name, None);
    command.envs(variables.iter().copied());
    output_of(command)
}
