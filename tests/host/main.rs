//! The host side: devices, buffers, launches, faults and timing.

mod buffers;
mod choice;
mod faults;
mod launches;
#[path = "../support/mod.rs"]
mod support;

amdil::kernel! {
    /// Adds `amount` to each element.
    fn add(amount: u32, x: &mut [u32]) {
        LOAD(x) R0.x, GID.x
        ADD R0.x, R0.x, amount
        STORE(x) GID.x, R0.x
    }

    /// Steps a random generator `rounds` times, which takes a while.
    fn churn(rounds: u32, x: &mut [u32]) {
        LOAD(x) R0.x, GID.x
        FOR i IN 0..rounds {
            SHR R0.y, R0.x, 7
            MAD R0.x, R0.x, 1664525, R0.y
        }
        STORE(x) GID.x, R0.x
    }
}

/// Runs the ignored test `name` in a process of its own, and returns what it printed.
fn in_child(name: &str, variables: &[(&str, &str)]) -> String {
    let mut command = std::process::Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", name, "--ignored", "--nocapture"]).env_remove("AMDIL_DEVICE").env_remove("AMDIL_ROUTE");
    let output = command.envs(variables.iter().copied()).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}
