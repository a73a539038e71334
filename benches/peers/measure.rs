//! Timing two contenders fairly, and reporting it.

use std::time::Instant;

pub type Outcome<T> = Result<T, Box<dyn std::error::Error>>;

/// It waits for its work before it returns. If it first has something to prepare, it then sets the time of its start.
pub type Contender<'a> = &'a mut dyn FnMut(&mut Instant) -> Outcome<()>;

/// The median seconds of each contender, by the host's clock.
///
/// They take turns, so that a change in the device's clock or heat falls on both.
pub fn race(contenders: [Contender; 2]) -> Outcome<[f64; 2]> {
    race_for(21, contenders)
}

/// The same over fewer rounds, for a slow peer.
pub fn race_for(rounds: usize, contenders: [Contender; 2]) -> Outcome<[f64; 2]> {
    let warm_ups = rounds.div_ceil(7);
    let mut lanes = contenders.map(|contender| (contender, Vec::new()));
    for _ in 0..warm_ups + rounds {
        for (contender, times) in &mut lanes {
            let mut start = Instant::now();
            contender(&mut start)?;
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

/// The peer, unless it cannot run, which is reported.
pub fn available<P>(case: &str, name: &str, peer: Outcome<P>) -> Option<P> {
    peer.inspect_err(|reason| println!("# {case} is not compared with {name}: {reason}")).ok()
}

/// Prints a row of the table, given amdil's rate and then the peer's.
pub fn report(case: &str, size: &str, peer: &str, [ours, theirs]: [f64; 2], unit: &str) {
    let digits = if theirs < 100.0 { 1 } else { 0 };
    println!("{case}\t{size}\t{ours:.digits$} {unit}\t{peer}\t{theirs:.digits$} {unit}\t{:.3}", ours / theirs);
}

/// The same, given the seconds that each takes.
pub fn report_time(case: &str, size: &str, peer: &str, seconds: [f64; 2]) {
    let [ours, theirs] = seconds.map(|seconds| seconds * 1e6);
    println!("{case}\t{size}\t{ours:.2} µs\t{peer}\t{theirs:.2} µs\t{:.3}", theirs / ours);
}
