//! Softmax and RMSNorm on `bf16`, with a group to each row. The kernels are in `rows.kernel`.

mod rows;

use std::error::Error;

const ROWS: usize = 20;
const WIDTH: usize = 3000;
const PARTS: usize = WIDTH.div_ceil(8 * rows::GROUP_SIZE).next_power_of_two();

fn main() -> Result<(), Box<dyn Error>> {
    let device = amdil::Device::best()?;
    let (numbers, gains) = (rows::random_numbers(ROWS * WIDTH, 1), rows::random_numbers(WIDTH, 2));
    let (x, mut y, range) = (device.upload(&numbers)?, device.zeros(ROWS * WIDTH)?, ROWS * rows::GROUP_SIZE);

    rows::softmax::<PARTS>(&device, range, WIDTH as u32 / 8, &x.view()?, &mut y.view_mut()?)?;
    if !y.to_vec()?.chunks(WIDTH).zip(numbers.chunks(WIDTH)).all(|(found, row)| rows::is_softmax(found, row)) {
        return Err("a softmax is wrong".into());
    }
    rows::rms_norm::<PARTS>(
        &device,
        range,
        rows::EPSILON,
        &device.upload(&gains)?.view()?,
        &x.view()?,
        &mut y.view_mut()?,
    )?;
    if !y.to_vec()?.chunks(WIDTH).zip(numbers.chunks(WIDTH)).all(|(found, row)| rows::is_rms_norm(found, &gains, row)) {
        return Err("a norm is wrong".into());
    }
    println!("both are right for {ROWS} rows of {WIDTH} on {device:?}");
    Ok(())
}
