//! Launches that nobody waits for.

use crate::in_child;
use crate::support::devices;

amdil::kernel! {
    fn churn(rounds: u32, x: &mut [u32]) {
        FOR i IN 0..rounds { ATOMIC_ADD(x) _, GID.x, i }
    }
}

#[test]
#[ignore = "another test runs it in a child process"]
fn abandon_a_slow_launch() {
    let orders = [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]];
    for model in devices() {
        // The last round forgets everything, and the process ends with its kernel still running.
        for (order, forgotten) in (0..8).flat_map(|forgotten| orders.map(|order| (order, forgotten))) {
            let device = model.with_route(model.route()).unwrap();
            let mut x = device.upload(&[1; 64]).unwrap();
            let event = churn(&device, 64, 20_000, &mut x).unwrap();
            let mut parts: [Option<Box<dyn Send>>; 3] =
                [Some(Box::new(device)), Some(Box::new(x)), Some(Box::new(event))];
            for part in order {
                if forgotten >> part & 1 == 1 { std::mem::forget(parts[part].take()) } else { drop(parts[part].take()) }
            }
        }
    }
}

#[test]
fn dropping_or_forgetting_in_any_order_is_harmless() {
    assert!(in_child("abandoned::abandon_a_slow_launch", &[]).contains("1 passed"));
}
