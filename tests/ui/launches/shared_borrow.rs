use amdil::{Buffer, Device, Result};

amdil::kernel! {
    fn copy(x: &[f32], y: &mut [f32]) {
        LOAD(x) R0.x, GID.x
        STORE(y) GID.x, R0.x
    }
}

fn launch(device: &Device, x: Buffer<f32>, y: Buffer<f32>) -> Result<()> {
    copy(device, 1, &x, &y)?;
    copy(device, 1, &x, &mut y.slice(..)?)?;
    Ok(())
}

fn main() {}
