//! Quick and slow work for a queue.

amdil::kernel! {
    /// Adds `amount` to each element.
    pub fn add(amount: u32, x: &mut [u32]) {
        LOAD(x) R0.x, GID.x
        ADD R0.x, R0.x, amount
        STORE(x) GID.x, R0.x
    }

    /// Steps a random generator `rounds` times, which takes a while.
    pub fn churn(rounds: u32, x: &mut [u32]) {
        LOAD(x) R0.x, GID.x
        FOR i IN 0..rounds {
            SHR R0.y, R0.x, 7
            MAD R0.x, R0.x, 1664525, R0.y
        }
        STORE(x) GID.x, R0.x
    }
}

/// What `churn` makes of `value`.
pub fn churned(rounds: u32, value: u32) -> u32 {
    (0..rounds).fold(value, |value, _| value.wrapping_mul(1_664_525).wrapping_add(value >> 7))
}

/// Rounds of `churn` that outlast many launches on a device that has queues, and are few on one that has none.
pub fn slow_rounds(device: &amdil::Device) -> u32 {
    let has_queues = matches!(device.route(), amdil::Route::Ptx | amdil::Route::OpenClC);
    if has_queues { 1 << 20 } else { 10 }
}

/// Asserts that `work` ends although some queue is held up, and then lets that go on by `release`.
pub fn ends_while_held_up(work: impl FnOnce() + Send, release: impl FnOnce()) {
    let (sender, receiver) = std::sync::mpsc::channel();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            work();
            _ = sender.send(());
        });
        // Work that does wait would never end. This only keeps such a failure from hanging the tests.
        let outcome = receiver.recv_timeout(std::time::Duration::from_secs(60));
        release();
        assert!(outcome.is_ok(), "it failed, or waited for the queue that was held up");
    });
}
