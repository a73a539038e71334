//! The host side: devices, buffers, launches, faults and timing.

mod buffers;
mod faults;
mod hardware;
mod interop;
mod launches;
mod modules;
mod sanitizer;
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
