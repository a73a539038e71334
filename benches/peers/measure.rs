//! Timing two contenders fairly.

use std::time::Instant;

pub type Outcome<T> = Result<T, Box<dyn std::error::Error>>;

const WARM_UPS: usize = 3;
const ROUNDS: usize = 21;

/// The median seconds of each contender, by the host's clock. Each must wait for its work before it returns.
///
/// They take turns, so that a change in the device's clock or heat falls on both.
pub fn race(contenders: [&mut dyn FnMut() -> Outcome<()>; 2]) -> Outcome<[f64; 2]> {
    let mut lanes = contenders.map(|contender| (contender, Vec::new()));
    for _ in 0..WARM_UPS + ROUNDS {
        for (contender, times) in &mut lanes {
            let start = Instant::now();
            contender()?;
            times.push(start.elapsed().as_secs_f64());
        }
    }
    Ok(lanes.map(|(_, mut times)| {
        times[WARM_UPS..].sort_by(f64::total_cmp);
        times[WARM_UPS + ROUNDS / 2]
    }))
}

pub fn require(holds: bool, what: &str) -> Outcome<()> {
    if holds { Ok(()) } else { Err(format!("wrong result: {what}").into()) }
}
