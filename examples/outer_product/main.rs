//! An SGEMM as Cayman's machine code: run in the simulator, and its listing's totals.

mod product;

use amdil::{Device, Target};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let chip = "cayman".parse()?;
    let device = Device::simulator().with_target(Target::Vliw(chip))?;
    assert!(product::is_right(&device, [128; 3])?);
    println!("128 × 128 × 128 is right on {device:?}");
    let listing = product::outer_product_description()?.listing(Target::Vliw(chip))?;
    listing.lines().filter(|line| line.starts_with(';')).for_each(|line| println!("{line}"));
    Ok(())
}
