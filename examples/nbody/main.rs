//! One step of gravity, on a buffer of structs that Rust and the kernel share. The kernel is in `bodies.kernel`.

mod bodies;

use std::error::Error;

const COUNT: usize = 1000;

fn main() -> Result<(), Box<dyn Error>> {
    let device = amdil::Device::best()?;
    let (before, mut after) = (bodies::random_bodies(COUNT), device.zeros(COUNT)?);
    bodies::step(
        &device,
        COUNT.next_multiple_of(bodies::TILE),
        bodies::SETTINGS,
        &device.upload(&before)?,
        &mut after,
    )?;
    if !after.to_vec()?.into_iter().zip(&before).all(|(found, &own)| bodies::has_moved(found, own, &before)) {
        return Err("a body is in the wrong place".into());
    }
    println!("{COUNT} bodies have moved rightly on {device:?}");
    Ok(())
}
