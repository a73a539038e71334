//! What wave instructions cost where they must be made up, beside the simulator. Both should grow in step with their number.

use std::time::Instant;

use amdil::{Argument, Device, Kernel};

use crate::measure::{Outcome, race, report_time, require};

const ITEMS: usize = 65536;

/// `salt` keeps a driver's cache from knowing it.
fn chain(mnemonic: &str, count: usize, condition: &str, salt: u32) -> Outcome<Kernel> {
    let text = format!(
        "fn k(out: &mut [u32]) {{
            XOR R0.x, GID.x, {salt}
            IF {condition} {{ UNROLL i IN 0..{count} {{ {mnemonic} R0.x, R0.x  ADD R0.x, R0.x, LID.x }} }}
            STORE(out) GID.x, R0.x
        }}"
    );
    Ok(Kernel::from_text("waves", &text, "k", 0)?)
}

fn compare(device: &Device, simulator: &Device, mnemonic: &str, count: usize, condition: &str) -> Outcome<()> {
    let (kernel, size) =
        (chain(mnemonic, count, condition, fastrand::u32(..))?, format!("{count} × {mnemonic} if {condition}"));
    let (mut ours, mut theirs) = (device.zeros::<u32>(ITEMS)?, simulator.zeros::<u32>(ITEMS)?);
    let start = Instant::now();
    kernel.launch(device, &[ITEMS], &[Argument::write(&mut ours)])?.wait()?;
    println!("# the first launch of {size}, with its build, took {:.2?}", start.elapsed());
    let seconds =
        race([&mut |_| Ok(kernel.launch(device, &[ITEMS], &[Argument::write(&mut ours)])?.wait()?), &mut |_| {
            Ok(kernel.launch(simulator, &[ITEMS], &[Argument::write(&mut theirs)])?.wait()?)
        }])?;
    require(ours.to_vec()? == theirs.to_vec()?, mnemonic)?;
    report_time("waves", &size, "the simulator", seconds);
    Ok(())
}

pub fn run(device: &Device) -> Outcome<()> {
    let simulator = Device::simulator();
    // In the last, the waves of a group run apart.
    let cases = [("WAVE_SCAN", "true"), ("WAVE_ADD", "true"), ("WAVE_ADD", "out.len > 0"), ("WAVE_ADD", "WAVE == 0")];
    for (mnemonic, condition) in cases {
        [8, 16, 32].into_iter().try_for_each(|count| compare(device, &simulator, mnemonic, count, condition))?;
    }
    Ok(())
}
