//! The simulator while it makes a profile, against the same with only its sanitizer.

use amdil::Device;

use crate::measure::{Outcome, report_time};
use crate::nsight::{launch, launches};

const ROUNDS: usize = 21;

pub fn run(_: &Device) -> Outcome<()> {
    let simulator = Device::simulator();
    for (kernel, range) in launches()? {
        let (mut profiled, mut plain) = (Vec::new(), Vec::new());
        for _ in 0..ROUNDS {
            profiled.push(simulator.profile(|| launch(&simulator, &kernel, &range))?.0);
            plain.push(launch(&simulator, &kernel, &range)?);
        }
        let medians = [profiled, plain].map(|mut times| times.select_nth_unstable(ROUNDS / 2).1.as_secs_f64());
        report_time("profile", &kernel.variant_name(), "the sanitizer alone", medians);
    }
    Ok(())
}
