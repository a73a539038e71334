use amdil::{Buffer, Device, Result};

amdil::kernel! {
    fn copy(x: &[f32], y: &mut [f32]) {
        LOAD(x) R0.x, GID.x
        STORE(y) GID.x, R0.x
    }
}

fn launch(device: &Device, mut x: Buffer<f32>) -> Result<()> {
    copy(device, 1, &x, &mut x)?;
    copy(device, 1, &x.slice(..1)?, &mut x.slice_mut(1..)?)?;
    Ok(())
}

fn main() {}
