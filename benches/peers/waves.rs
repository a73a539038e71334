//! What wave instructions cost where they must be made up, beside the simulator. Both should grow in step with their number.

use std::time::Instant;

use amdil::{Argument, Device, Kernel, Sanitizer};

use crate::measure::{Outcome, race_for, report_time, require};

const ITEMS: usize = 65536;

/// `salt` keeps a driver's cache from knowing it.
fn chain(mnemonic: &str, count: usize, salt: u32) -> Outcome<Kernel> {
    let text = format!(
        "fn k(out: &mut [u32]) {{
            XOR R0.x, GID.x, {salt}
            UNROLL i IN 0..{count} {{ {mnemonic} R0.x, R0.x  ADD R0.x, R0.x, LID.x }}
            STORE(out) GID.x, R0.x
        }}"
    );
    Ok(Kernel::from_text("waves", &text, "k", 0)?)
}

pub fn run(device: &Device) -> Outcome<()> {
    let simulator = Device::simulator();
    simulator.set_sanitizer(Sanitizer::OFF);
    for (mnemonic, count) in
        ["WAVE_SCAN", "WAVE_ADD"].into_iter().flat_map(|name| [8, 16, 32].map(|count| (name, count)))
    {
        let kernel = chain(mnemonic, count, fastrand::u32(..))?;
        let (mut ours, mut theirs) = (device.zeros::<u32>(ITEMS)?, simulator.zeros::<u32>(ITEMS)?);
        let start = Instant::now();
        kernel.launch(device, &[ITEMS], &[Argument::write(&mut ours)])?.wait()?;
        println!("# the first launch of {count} × {mnemonic}, with its build, took {:.2?}", start.elapsed());
        let seconds = race_for(
            5,
            [&mut |_| Ok(kernel.launch(device, &[ITEMS], &[Argument::write(&mut ours)])?.wait()?), &mut |_| {
                Ok(kernel.launch(&simulator, &[ITEMS], &[Argument::write(&mut theirs)])?.wait()?)
            }],
        )?;
        require(ours.to_vec()? == theirs.to_vec()?, mnemonic)?;
        report_time("waves", &format!("{count} × {mnemonic}"), "the simulator", seconds);
    }
    Ok(())
}
