//! A matrix of 4-bit weights times a vector, on 18-byte blocks just as a GGUF file has them. The kernel is in `q4.kernel`.

mod q4;

use std::error::Error;

const ROWS: usize = 101;
const COLUMNS: usize = 11 * 256;

fn main() -> Result<(), Box<dyn Error>> {
    let device = amdil::Device::best()?;
    let (blocks, (inputs, x)) = (q4::random_blocks(ROWS * COLUMNS / 32), q4::random_vector(COLUMNS));
    let (weights, mut y) = (device.upload(&blocks)?, device.zeros(ROWS)?);
    q4::multiply(&device, q4::range(ROWS), &weights.cast()?, &device.upload(&inputs)?, &mut y)?;
    if !y.to_vec()?.into_iter().zip(blocks.chunks(COLUMNS / 32)).all(|(found, row)| q4::is_product(found, row, &x)) {
        return Err("the product is wrong".into());
    }
    println!("the product of {ROWS} × {COLUMNS} weights is right on {device:?}");
    Ok(())
}
