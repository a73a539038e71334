//! Arithmetic on 256-bit numbers by chains of carries. The kernel is in `field.kernel`.

mod field;

use std::error::Error;

const COUNT: usize = 1000;
const TIMES: u32 = 20;

fn main() -> Result<(), Box<dyn Error>> {
    let device = amdil::Device::best()?;
    let (start, factors) = (field::numbers(COUNT, 1), field::numbers(COUNT, 2));
    let mut x = device.upload(&start)?;
    field::scale(&device, COUNT, TIMES, &device.upload(&factors)?, &mut x)?;
    let found = x.to_vec()?;
    if !(0..COUNT).all(|i| field::is_scaled(found[i], TIMES, factors[i], start[i])) {
        return Err("a product is wrong".into());
    }
    println!("{COUNT} chains of {TIMES} products are exact on {device:?}");
    Ok(())
}
