//! Timing two contenders fairly.

use std::time::Instant;

pub type Outcome<T> = Result<T, Box<dyn std::error::Error>>;

/// The median seconds of each contender, by the host's clock. Each must wait for its work before it returns.
///
/// They take turns, so that a change in the device's clock or heat falls on both.
pub fn race(contenders: [&mut dyn FnMut() -> Outcome<()>; 2]) -> Outcome<[f64; 2]> {
    race_for(21, contenders)
}

/// The same over fewer rounds, for a slow peer.
pub fn race_for(rounds: usize, contenders: [&mut dyn FnMut() -> Outcome<()>; 2]) -> Outcome<[f64; 2]> {
    let warm_ups = rounds.div_ceil(7);
    let mut lanes = contenders.map(|contender| (contender, Vec::new()));
    for _ in 0..warm_ups + rounds {
        for (contender, times) in &mut lanes {
            let start = Instant::now();
            contender()?;
            times.push(start.elapsed().as_secs_f64());
        }
    }
    Ok(lanes.map(|(_, mut times)| {
        times[warm_ups..].sort_by(f64::total_cmp);
        times[warm_ups + rounds / 2]
    }))
}

pub fn require(holds: bool, what: &str) -> Outcome<()> {
    if holds { Ok(()) } else { Err(format!("wrong result: {what}").into()) }
}
